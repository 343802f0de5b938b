"""Public data sets, against the figures of an independent evaluator and the published ones."""

import json

import pytest
from support import assert_figures

from mmrotate_falsealarm import evaluate, formats

ROWS = 14


def flags(options, folder):
    for name, value in options.items():
        flag = '--' + name.replace('_', '-')
        if isinstance(value, bool):
            yield from [flag] * value
        else:
            yield flag
            value = folder / value if name == 'image_list' else value
            yield from value if isinstance(value, list) else [value]


@pytest.mark.parametrize('number', range(ROWS))
def test_expected_figures(real_data, command, number):
    rows = json.loads((real_data / 'expected.json').read_text())
    row = rows[number]
    labels, results = real_data / row['ground_truth'], real_data / row['predictions']
    if labels.suffix == '.json':
        runs = [evaluate(**json.loads(labels.read_text()), **row['options']).metrics]
    else:
        inputs = [[results]] if labels == results else []
        inputs += [[labels, p] for p in (results, results.with_suffix('.zip')) if p.exists()]
        runs = [command.json(*p, *flags(row['options'], real_data))['metrics'] for p in inputs]
    for metrics in runs:
        assert_figures(metrics, row['expected'])
        for key, value in row.get('published', {}).items():  # To the last digit published.
            assert metrics[key] == pytest.approx(value, abs=10.0 ** -len(str(value)[2:]))


@pytest.mark.parametrize(
    ('folder', 'objects'),
    [
        ('crlf-floats-header', 55),
        ('difficulty-2-zero-area', 295),
        ('empty-annfile', 0),
        ('no-difficulty', 536),
        ('self-crossing-mmrotate-fixture', 4),
        ('yolo-obb-normalised', 8),
    ],
)
def test_labels_as_people_saved_them(real_data, command, tmp_path, folder, objects):
    (tmp_path / 'P0.txt').touch()
    metrics = command.json(real_data / 'as-saved' / folder, tmp_path, '--classes', 'dota-v1.0')
    assert metrics['metrics']['fn'] == objects


def test_results_as_people_saved_them(real_data):
    folder = real_data / 'as-saved'
    contents = formats.read_dota_results(folder / 'task1-underscore-class-numeric-id')
    assert (contents.classes, len(contents.scores)) == (['3_wheeler', 'heavy_vehicle'], 1849)
    for task, shape in ((1, (399, 8)), (2, (450, 4))):
        path = folder / 'official-submission-examples' / f'example_task{task}.zip'
        contents = formats.read_dota_results(path)
        assert (len(contents.classes), contents.boxes.shape) == (15, shape)
