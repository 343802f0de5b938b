"""The same data, in every format, gives the figures of ``evaluate``."""

import json
import re
import shutil
from unittest.mock import patch

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image
from support import (
    CLASSES,
    assert_figures,
    counts,
    quad,
    random_set,
    seeds,
    ship,
    write,
    write_dota,
)

from mmrotate_falsealarm import evaluate, formats
from mmrotate_falsealarm.files import source as files_source
from mmrotate_falsealarm.files.json_xml import decode_in_parts

pytestmark = pytest.mark.usefixtures('here')
SIZE = 200, 160
DATA = random_set(3, images=8, dtype=np.float64)
CROWDS = DATA[0], [{**own, 'iscrowd_ignore': own['labels_ignore'] >= 0} for own in DATA[1]]
PLAIN = random_set(3, images=8, dtype=np.float64, ignored=False)


def expected(data, **options):
    return evaluate(*data, CLASSES, **options).metrics


def write_yolo(folder, records):
    for own in records:
        points = np.reshape([quad(box) for box in own['bboxes']], (-1, 8)) / np.tile(SIZE, 4)
        rows = np.column_stack(
            [own['labels'], points, *([own['scores']] if 'scores' in own else [])]
        )
        text = ''.join(' '.join(f'{value:.15g}' for value in row) + '\n' for row in rows)
        write(f'{folder}/{own["img_id"]}.txt', text)
        Image.new('L', SIZE).save(write(f'images/{own["img_id"]}.jpg', ''))


def xywh(box):
    points = np.reshape(quad(box), (4, 2))
    return [*points.min(axis=0).tolist(), *np.ptp(points, axis=0).tolist()]


def write_coco(truths, polygon=quad):
    """Images count from 10 and categories from 1."""
    annotations = [
        dict(
            image_id=image,
            category_id=int(label) + 1,
            bbox=xywh(box),
            segmentation=[polygon(box)],
            iscrowd=crowd,
        )
        for image, own in enumerate(truths, 10)
        for crowd, suffix in enumerate(['', '_ignore'])
        for box, label in zip(own['bboxes' + suffix], own['labels' + suffix])
    ]
    images = [dict(id=k, file_name=f'val/{own["img_id"]}.jpg') for k, own in enumerate(truths, 10)]
    categories = [dict(id=k, name=name) for k, name in enumerate(CLASSES, 1)]
    return write('gt.json', dict(images=images, categories=categories, annotations=annotations))


def write_results(predictions, coco):
    """As COCO tools write them, or as DOTAMetric does."""
    entries = [
        dict(
            image_id=image if coco else own['img_id'],
            category_id=int(label) + coco,
            bbox=xywh(box) if len(box) == 4 else box.tolist(),
            score=float(score),
        )
        for image, own in enumerate(predictions, 10)
        for box, label, score in zip(own['bboxes'], own['labels'], own['scores'])
    ]
    return write('results.bbox.json', entries)


def test_dota_folders_and_zips(command):
    write_dota(*DATA)
    for labels, results in (('labels', 'results'), (zipped('labels'), zipped('results'))):
        assert command.json(labels, results, '--ignore-difficult')['metrics'] == expected(DATA)


def zipped(folder):
    write(f'mac/__MACOSX/{folder}/._Task1_ship.txt', b'\0\5\x16\7\xff')
    shutil.copytree(folder, f'mac/{folder}')
    path = shutil.make_archive(folder, 'zip', 'mac')
    shutil.rmtree('mac')
    return path


def test_difficult_objects_count_unless_told_otherwise(command):
    write_dota(*DATA)
    difficult = sum(len(own['labels_ignore']) for own in DATA[1])
    assert counts(command.json('labels', 'results')['metrics']) == counts(expected(PLAIN))
    assert f'Difficult objects: {difficult} (counted' in command('labels', 'results').out
    assert f'{difficult} (ignored)' in command('labels', 'results', '--ignore-difficult').out


def test_task2_is_scored_against_the_horizontal_box_around_each_object(command):
    write('labels/P1.txt', '50 0 100 50 50 100 0 50 ship 0\n')
    write('results/Task2_ship.txt', 'P1 0.9 0 0 100 100\n')
    assert counts(command.json('labels', 'results', '--iou-thrs', 1)['metrics']) == (1, 0, 0)


def test_yolo_on_both_sides_needs_sizes_for_size_ranges_alone(command):
    write_yolo('labels', PLAIN[1])
    write_yolo('results', PLAIN[0])
    assert_figures(command.json('labels', 'results')['metrics'], expected(PLAIN))
    ranges = 'labels', 'results', '--scale-ranges', '0,28'
    assert '--images' in command.error(*ranges)
    metrics = command.json(*ranges, '--images', 'images')['metrics']
    assert_figures(metrics, expected(PLAIN, scale_ranges=[(0, 28)]))


@pytest.mark.parametrize(
    ('classes', 'content'),
    [
        (','.join(CLASSES), None),
        ('data.yaml', f'names: {CLASSES}'),
        ('data.yaml', 'names:\n  1: ship\n  0: plane\n  2: small vehicle\n'),
        ('names.txt', '\r\n'.join(CLASSES)),
    ],
)
def test_yolo_against_dota(command, classes, content):
    write_dota(*PLAIN)
    write_yolo('yolo_labels', PLAIN[1])
    write_yolo('yolo_results', PLAIN[0])
    if content:
        write(classes, content)
    for pair in (('yolo_labels', 'results'), ('labels', 'yolo_results')):
        assert '--classes' in command.error(*pair, '--images', 'images')
        metrics = command.json(*pair, '--images', 'images', '--classes', classes)['metrics']
        assert_figures(metrics, expected(PLAIN))


@pytest.mark.parametrize('coco', [True, False])
def test_coco_quads_with_json_results(command, coco):
    assert command.json(write_coco(DATA[1]), write_results(DATA[0], coco))['metrics'] == expected(
        CROWDS
    )


def test_coco_quads_with_task1_results_named_by_file(command):
    write_dota(*DATA)
    assert command.json(write_coco(DATA[1]), 'results')['metrics'] == expected(CROWDS)


def test_horizontal_coco(command):
    data = random_set(4, width=4, dtype=np.float64)
    files = write_coco(data[1]), write_results(data[0], coco=True)
    metrics = command.json(*files, '--matching', 'coco')['metrics']
    assert_figures(metrics, expected(data, matching='coco'))


def test_an_outline_with_many_points_becomes_its_smallest_rectangle(command):
    def outline(box):
        points = np.reshape(quad(box), (4, 2))
        middles = (points + np.roll(points, -1, axis=0)) / 2
        return np.hstack([points, middles]).ravel().tolist()

    files = write_coco(DATA[1], outline), write_results(DATA[0], coco=True)
    assert_figures(command.json(*files)['metrics'], expected(CROWDS))


def test_a_float32_score_in_json_passes_its_own_decimal(command):
    write('labels/a.txt', ' '.join(map(str, quad(ship(50)))) + ' ship')
    entry = dict(image_id='a', category_id=0, bbox=ship(50), score=float(np.float32(0.7)))
    assert (
        command.json('labels', write('r.json', [entry]), '--score-thr', 0.7)['metrics']['tp'] == 1
    )


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'bbox': [1, 2, 3]}, r'results\[1\]: bbox must have 4, 5 or 8 numbers'),
        ({'bbox': [1, 2, -3, 4]}, r'results\[1\]: the box has a negative width'),
        ({'score': float('nan')}, r'results\[1\]: the score is not a finite number'),
        ({'score': None}, r'Expected `float`, got `null` - at `\$\[1\]\.score`'),
        ({'image_id': None}, r'Expected .*got `null` - at `\$\[1\]\.image_id`'),
    ],
)
def test_a_bad_json_entry_is_named(command, change, message):
    entry = dict(image_id=10, category_id=1, bbox=[0, 0, 5, 5], score=0.5)
    files = write_coco(DATA[1]), write('r.json', [entry, {**entry, **change}])
    assert re.search(rf'r\.json[,:] {message}', command.error(*files))


@given(seeds, st.integers(40, 900), st.sampled_from([None, 0, 2]))
def test_a_json_list_is_the_same_in_parts_of_any_size(tmp_path_factory, seed, block, indent):
    rng = np.random.default_rng(seed)
    extras = [1, '}, {', [{'a': 1}, {'b': '"},{"'}], '船', float('nan')][: rng.integers(1, 6)]
    entries = [{'k': k, 'more': extras[rng.integers(len(extras))]} for k in range(rng.integers(60))]
    text = json.dumps(entries, indent=indent, ensure_ascii=False)
    source = files_source.Source(write(tmp_path_factory.mktemp('json') / 'r.json', text))
    with patch.object(files_source, '_BLOCK', block):
        parts = list(decode_in_parts(source, source.files[0], dict))
    assert repr([entry for part in parts for entry in part]) == repr(entries)


@pytest.mark.parametrize(
    ('last', 'message'),
    [
        ('"bbox": [1, 2, -3, 4], "score": 1', r'results\[9000\]: the box has a negative width'),
        ('"rbox": [1, 2, 3, 4], "score": 1', r'results\[9000\]: expected 8 numbers in poly or 5'),
        ('"bbox": [1, 2, 3, 4], "score": null', r'at `\$\[9000\]\.score`'),
        (
            '"bbox": [1, 2, 3, 4], "score": 1, "file_name": "a"',
            r'\[9000\]: has a file_name, unlike',
        ),
        ('"bbox": [1, 2, 3, 4] "score": 1', 'line 9001: not valid JSON'),
    ],
)
def test_a_bad_entry_far_into_a_json_file_is_named(command, last, message):
    rows = ['"bbox": [0, 0, 5, 5], "score": 0.5'] * 9000 + [last]
    text = ',\n'.join(f'{{"image_id": 10, "category_id": 1, {row}}}' for row in rows)
    assert re.search(message, command.error(write_coco(DATA[1]), write('r.json', f'[{text}]')))


@pytest.mark.parametrize(
    ('change', 'message'),
    [
        ({'bbox': [1, 2, -3, 4]}, 'the box has a negative width'),
        ({'bbox': [1, 2, float('nan'), 4]}, 'the box has a coordinate that is not a finite'),
        ({'image_id': 'x'}, 'image_id x is not in images'),
        ({'category_id': 77}, 'category_id 77 is not in categories'),
    ],
)
def test_a_bad_coco_object_is_named(command, change, message):
    labels = json.loads(write_coco(DATA[1]).read_text())
    labels['annotations'][2].update(change, segmentation=[])
    error = command.error(write('gt.json', labels), write_results(DATA[0], coco=True))
    assert f'gt.json, annotations[2]: {message}' in error


@pytest.mark.parametrize('field', ['file_name', 'category_name'])
def test_a_name_that_only_some_entries_have_is_not_dropped(command, field):
    entry = dict(image_id=10, category_id=1, bbox=[0, 0, 5, 5], score=0.5)
    for word, step in (('a', 1), ('no', -1)):
        results = write('r.json', [entry, {**entry, field: 'ship'}][::step])
        assert f'results[1]: has {word} {field}' in command.error(write_coco(DATA[1]), results)


def test_coco_categories_may_be_padded_and_share_a_name(command):
    labels = json.loads(write_coco(DATA[1]).read_text())
    labels['categories'].insert(0, dict(id=0, name=' plane '))
    document = command.json(write('gt.json', labels), write_results(DATA[0], coco=True))
    assert (list(document['per_class']), document['metrics']) == (CLASSES, expected(CROWDS))


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('names.txt', '\n', 'names.txt: expected one name on each line'),
        ('data.yaml', 'names: []', "data.yaml: expected 'names'"),
        ('data.yaml', 'names:\n\t0: ship', 'data.yaml, line 2: not valid YAML'),
    ],
)
def test_a_bad_class_file_is_named(command, name, content, message):
    write_dota(*DATA)
    assert message in command.error('labels', 'results', '--classes', write(name, content))


def test_the_readers_in_python():
    write_dota(*DATA)
    inputs = formats.load('labels', 'results', ignore_difficult=True)
    assert evaluate(inputs.predictions, inputs.ground_truths, inputs.classes).metrics == expected(
        DATA
    )
    labels = formats.read_dota_labels('labels', CLASSES, ignore_difficult=True)
    results = formats.read_dota_results('results').labelled_as(CLASSES)
    assert evaluate(results.records(), labels.records(), CLASSES).metrics == expected(DATA)


def test_the_user_can_say_what_a_folder_holds(command):
    write('gt/a.txt', '10 10 30 10 30 20 10 20 ship 0\n')
    box = '<bndbox><xmin>50</xmin><ymin>50</ymin><xmax>70</xmax><ymax>60</ymax></bndbox>'
    write('gt/a.xml', f'<annotation><object><name>ship</name>{box}</object></annotation>')
    write('found/Task2_ship.txt', 'a 0.9 50 50 70 60\n')
    for name, hits in (('voc', 1), ('dota', 0)):
        assert command.json('gt', 'found', '--format', f'gt={name}')['metrics']['tp'] == hits
        inputs = formats.load('gt', 'found', format=name.upper())
        assert evaluate(inputs.predictions, inputs.ground_truths, ['ship']).metrics['tp'] == hits


def test_a_named_format_is_read_where_it_is_not_recognised(command):
    write('gt/a.txt', '0 20 15 20 10\n')  # In pixels, these could be corners too.
    write('found/a.txt', '0 20 15 20 10 0.9\n')
    assert '--format' in command.error('gt', 'found')
    assert command.json('gt', 'found', '--format', 'yolo')['metrics']['tp'] == 1


@pytest.mark.parametrize(
    ('words', 'message'),
    [
        ('yollo', "did you mean 'yolo'"),
        ('coco', 'gt: holds no labels of the format coco'),
        ('found=cvat', 'found: holds no results of the format cvat'),
        ('other=yolo', 'other is not one of the inputs'),
        ('gt=kitti', 'a.txt, line 1: expected 15 fields'),
    ],
)
def test_a_named_format_that_does_not_fit(command, words, message):
    write('gt/a.txt', '0 0.2 0.1 0.2 0.1\n')
    write('found/a.txt', '0 0.2 0.1 0.2 0.1 0.9\n')
    assert message in command.error('gt', 'found', '--format', words)


def test_a_named_format_needs_no_usual_suffix_and_chooses_within_a_run(command):
    write('gt.dat', 'image,class,xmin,ymin,xmax,ymax\na,0,10,10,30,20\n')
    write('run/labels/a.txt', '0 20 15 20 10 0.9\n')
    write('run/predictions.json', [])
    assert command.json('gt.dat', 'run', '--format', 'gt.dat=csv', 'run=yolo')['metrics']['tp'] == 1
