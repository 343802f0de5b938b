"""Public data sets, against the figures of an independent evaluator and the published ones."""

import json
from pathlib import Path

import numpy as np
import pytest
from support import assert_figures, counts, quad, write

from mmrotate_falsealarm import evaluate, formats

ROWS = 24


def flags(options, folder):
    for name, value in options.items():
        flag = '--' + name.replace('_', '-')
        if isinstance(value, bool):
            yield from [flag] * value
        else:
            yield flag
            value = folder / value if name in ('image_list', 'attributes') else value
            yield from value if isinstance(value, list) else [value]


@pytest.mark.parametrize('number', range(ROWS))
def test_expected_figures(real_data, command, number):
    row = json.loads((real_data / 'expected.json').read_text())[number]
    labels, results = real_data / row['ground_truth'], real_data / row['predictions']
    if labels.parent.name == 'horizontal':
        runs = [evaluate(**json.loads(labels.read_text()), **row['options']).metrics]
    else:
        inputs = [[results]] if labels == results else []
        inputs += [[labels, p] for p in (results, results.with_suffix('.zip')) if p.exists()]
        runs = [command.json(*p, *flags(row['options'], real_data))['metrics'] for p in inputs]
    if 'protocol' in row['options']:  # Through Python too, where `load` is not told of it.
        loaded = formats.load(labels, results)
        sides = loaded.predictions, loaded.ground_truths, loaded.classes
        runs.append(evaluate(*sides, **row['options']).metrics)
    for metrics in runs:
        assert_figures(metrics, row['expected'])
        for key, value in row.get('published', {}).items():  # To the last digit published.
            assert metrics[key] == pytest.approx(value, abs=10.0 ** -len(str(value)[2:]))


def test_kaists_published_day_and_night(real_data):
    data = json.loads((real_data / 'horizontal/kaist-mlpd.json').read_text())
    ids = [own['img_id'] for own in data['ground_truths']]
    attributes = {k: {'time': 'day' if int(k) < 1455 else 'night'} for k in ids}
    metrics = evaluate(**data, matching='coco', attributes=attributes, by='time').metrics
    assert_figures(metrics, {'time_day/lamr': 0.0795, 'time_night/lamr': 0.0695}, 1e-4)


def test_the_absurd_gsd_of_one_dota_scene_is_left_out(real_data, command, tmp_path):
    folder = real_data / 'dota-val'
    rows = ''.join(f'{path.stem},1000,1000\n' for path in (folder / 'labelTxt').iterdir())
    sizes = write(tmp_path / 'sizes.csv', f'image,width,height\n{rows}')
    words = '--unlabelled', 'skip', '--gsd', 'labels', '--attributes', sizes
    notes = command.json(folder / 'labelTxt', folder / 'pred/gliding-vertex', *words)['notes']
    assert any('absurd' in note and 'P0168' in note for note in notes)


@pytest.mark.parametrize(
    ('path', 'exact', 'slack'),
    [
        ('voc', False, 1),
        ('ultralytics-det/data.yaml', False, 0.01),
        ('rolabelimg', True, 0.01),
        ('x-anylabeling', True, 0.01),
        ('cvat/rotated.xml', True, 0.02),
        ('coco-rotation/instances_val.json', True, 0.02),
        ('ultralytics-obb/data.yaml', True, 0.01),
        ('labelme', False, 1),
        ('cvat/mixed.xml', False, 0.01),
    ],
)
def test_each_tools_labels_give_the_true_boxes(real_data, tmp_path, path, exact, slack):
    """Without `exact`, the file holds the horizontal box around some objects, or their centres."""
    truth = json.loads((real_data / 'tools/truth.json').read_text())
    classes = ['scratch', 'pit', 'stain']
    loaded = formats.load(real_data / 'tools' / path, tmp_path, classes=classes)
    read = {Path(own['img_path'] or own['img_id']).stem: own for own in loaded.ground_truths}
    assert sum(len(own['labels']) for own in read.values()) == 6
    for name, own in read.items():
        assert own['labels'].tolist() == [row[5] for row in truth[name]['g']]
        assert own.get('width', truth[name]['W']) == truth[name]['W']
        for box, row in zip(own['bboxes'], truth[name]['g']):
            ours, true = (np.reshape(quad(box), (4, 2)) for box in (box, row[:5]))
            if exact:
                assert abs(ours[:, None] - true).max(axis=2).min(axis=1).max() < slack
            elif row[5] == 1 and path in ('labelme', 'cvat/mixed.xml'):  # A circle, or a point.
                np.testing.assert_allclose(ours.mean(axis=0), row[:2], atol=0.01)
            else:
                ends = [[*own.min(axis=0), *own.max(axis=0)] for own in (ours, true)]
                np.testing.assert_allclose(*ends, atol=slack)


@pytest.mark.parametrize('task', ['det', 'obb'])
def test_a_whole_ultralytics_run(real_data, command, task):
    folder = real_data / f'tools/ultralytics-{task}'
    metrics = command.json(folder / 'data.yaml', folder / 'runs')['metrics']
    assert (*counts(metrics), metrics['fppi']) == (2, 9, 4, 1.5)


@pytest.mark.parametrize(
    ('folder', 'objects'),
    [
        ('crlf-floats-header', 55),
        ('difficulty-2-zero-area', 295),
        ('empty-annfile', 0),
        ('no-difficulty', 536),
        ('self-crossing-mmrotate-fixture', 4),
        ('yolo-obb-normalised', 8),
        ('hrsc2016', 1),
        ('dior-r', 1),
        ('cvat-rotated', 38),
    ],
)
def test_labels_as_people_saved_them(real_data, command, tmp_path, folder, objects):
    assert command.json(real_data / 'as-saved' / folder, tmp_path)['metrics']['fn'] == objects


def test_results_as_people_saved_them(real_data, tmp_path):
    folder = real_data / 'as-saved'
    contents = formats.read_dota_results(folder / 'task1-underscore-class-numeric-id')
    assert (contents.classes, len(contents.boxes)) == (['3_wheeler', 'heavy_vehicle'], 1849)
    for task, shape in ((1, (399, 8)), (2, (450, 4))):
        path = folder / 'official-submission-examples' / f'example_task{task}.zip'
        contents = formats.read_dota_results(path)
        assert (len(contents.classes), contents.boxes.coords.shape) == (15, shape)
    assert formats.read_dota_results(folder / 'voc-comp4').classes == ['bus', 'truck']

    labels = write(tmp_path / 'P0032.txt', '0 0 9 0 9 9 0 9 plane 0')
    how = dict(classes='dota-v1.5', unlabelled='background')
    loaded = formats.load(labels, folder / 'yolov5-obb-json', **how)
    assert sum(len(own['scores']) for own in loaded.predictions) == 24
    first = loaded.predictions[0]
    assert (loaded.classes[first['labels'][0]], first['bboxes'].shape[1]) == ('swimming-pool', 8)
