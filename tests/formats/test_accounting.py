"""Whatever an input holds is used, is known to be harmless, or is refused by name."""

import json
import os
import re
import shlex
import shutil
from pathlib import Path

import numpy as np
import pytest
import writers
from hypothesis import given, settings
from hypothesis import strategies as st
from support import (
    CLASSES,
    assert_figures,
    counts,
    found,
    seeds,
    spread_set,
    truth,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import InputError, evaluate, formats
from mmrotate_falsealarm.files import source

pytestmark = pytest.mark.usefixtures('here')
NAMES = '--classes', ','.join(CLASSES), '--trust-inputs'
GT = 'image,class,xmin,ymin,xmax,ymax\na,dent,0,0,10,20\na,pit,50,0,60,20\n'
PRED = 'image,class,score,xmin,ymin,xmax,ymax\na,dent,0.9,0,0,10,20\n'


def clear():
    for path in Path().iterdir():
        shutil.rmtree(path) if path.is_dir() else path.unlink()


def horizontal(records):
    return [
        {**r, 'bboxes': np.reshape([*map(writers.upright, r['bboxes'])], (-1, 4))} for r in records
    ]


@settings(max_examples=40)
@given(seeds, st.sampled_from(writers.LABELS), st.sampled_from(list(writers.RESULTS)))
def test_seeded_boxes_come_back_from_every_pair_of_formats(command, seed, labels, results):
    clear()
    data = spread_set(seed, images=4, recall=0.95)
    paths = labels(data[1]), writers.RESULTS[results](data[0])
    assert_figures(command.json(*paths, *NAMES)['metrics'], evaluate(*data, CLASSES).metrics)


@pytest.mark.parametrize('writer', [writers.named_rows, writers.kitti, writers.visdrone])
@settings(max_examples=10)
@given(seed=seeds)
def test_seeded_boxes_come_back_from_a_text_file_for_each_image(command, writer, seed):
    clear()
    data = spread_set(seed, images=4)
    metrics = command.json(writer(data[1], 'gt'), writer(data[0], 'pred'), '--trust-inputs')[
        'metrics'
    ]
    assert_figures(metrics, evaluate(*map(horizontal, data), CLASSES).metrics)


@given(seeds, st.sampled_from(['class', 'angle', 'score', 'clip', None]), st.booleans())
def test_a_column_under_an_unknown_name_gives_the_same_figures_or_a_refusal(
    command, seed, hidden, in_labels
):
    rng, sides = np.random.default_rng(seed), list(map(rows_of, spread_set(seed, images=6)))
    extra = rng.choice(
        [rng.random, lambda: rng.integers(3), lambda: rng.choice(['', 'x y']), lambda: 'k']
    )
    stated = []
    for path, rows in zip(('p.csv', 'gt.csv'), sides):
        stated.append(f'{path}=' + ','.join(rows[0]).replace('clip', 'image'))
        write(path, '\n'.join(','.join(map(str, row.values())) for row in rows))
    expected = command.json('gt.csv', 'p.csv', '--trust-inputs', '--columns', *stated)['metrics']
    for path, rows in zip(('p.csv', 'gt.csv'), sides):
        is_changed = (path == 'gt.csv') == in_labels or hidden in ('clip', 'class')
        if hidden != 'clip':
            rows = [dict(row, image=f'{row["clip"]}_{row["image"]}') for row in rows]
            rows = [{k: v for k, v in row.items() if k != 'clip'} for row in rows]
        rows = [{**row, 'other': extra()} if is_changed and not hidden else row for row in rows]
        header = ['zq' if key == hidden and is_changed else key for key in rows[0]]
        write(path, '\n'.join(','.join(map(str, row)) for row in (header, *map(dict.values, rows))))
    done = command('gt.csv', 'p.csv', '--trust-inputs', '--json', '-')
    if done.status:
        assert (done.status, '--columns' in done.err) == (2, True), done.err
    else:
        assert json.loads(done.out)['metrics'] == expected


def rows_of(records):
    rows = []
    for k, record in enumerate(records):
        for n, (box, name) in enumerate(writers.boxes_of(record)):
            rows.append({'clip': k % 2, 'image': k // 2, 'class': name})
            rows[-1].update(zip(['cx', 'cy', 'w', 'h', 'angle'], box))
            rows[-1].update(
                {'score': record['scores'][n]} if 'scores' in record else {'ignore': n % 2}
            )
    return rows


@given(seeds, st.sampled_from(['angle', 'rotation', 'theta', 'checked', 'track_id']), st.booleans())
def test_a_further_json_field_gives_the_same_figures_or_a_refusal(command, seed, field, in_labels):
    entry = dict(image_id=1, category_id=1, bbox=[0, 0, 50, 10])
    labels = dict(images=[dict(id=1)], categories=[dict(id=1, name='a')], annotations=[dict(entry)])
    results = [dict(entry, score=1)]
    (labels['annotations'] if in_labels else results)[0][field] = seed % 90 + 1
    done = command(write('gt.json', labels), write('p.json', results))
    turns = field in ('angle', 'rotation', 'theta')
    assert (done.status, f'{field} turns the bbox' in done.err) == (2 * turns, turns)


def test_the_columns_that_a_refusal_offers_can_be_pasted(command):
    write('my gt.csv', GT.replace('class', 'defect'))
    message = command.error('my gt.csv', write('p.csv', PRED))
    flag = shlex.split(message[message.index('--columns') :])
    assert counts(command.json('my gt.csv', 'p.csv', *flag)['metrics']) == (1, 0, 1)
    assert 'not one of the inputs' in command.error(
        'my gt.csv', 'p.csv', '--columns', 'x.csv=image'
    )
    assert "did you mean 'xmin'" in command.error('my gt.csv', 'p.csv', '--columns', 'image,xmim')


@pytest.mark.parametrize('first', ['c', 'c,,,,,', 'a,1px,1px,5px,5px,car', 'a,NA,NA,NA,NA,car'])
def test_the_first_row_is_not_lost_as_a_title(command, first):
    write('gt.csv', f'{first}\nb,0,0,9,9,car\n')
    write('found/b.txt', 'car 0.9 0 0 9 9\n')
    words = '--columns', 'gt.csv=image,xmin,ymin,xmax,ymax,class'
    assert 'gt.csv, line 1' in command.error('gt.csv', 'found', *words)


@pytest.mark.parametrize('confidence', ['', ' 0.9'])
def test_the_poses_of_large_objects_are_not_taken_for_polygons(command, confidence):
    corners = [f'{x} {y}{confidence}' for x in (0.16, 0.31) for y in (0.14, 0.54)]
    write('labels/a.txt', '0 0.235 0.34 0.2 0.5\n')
    write('found/a.txt', f'0 0.235 0.34 0.2 0.5 {" ".join(corners)} 0.8\n')
    assert 'key points' in command.error('labels', 'found')


def test_two_columns_for_one_role(command):
    rows = 'image,class_id,class_name,score,xmin,ymin,xmax,ymax\na,7,dent,0.9,0,0,10,20\n'
    document = command.json(write('gt.csv', GT), write('p.csv', rows))
    assert (document['metrics']['tp'], 'class_id' in str(document['notes'])) == (1, True)
    write('p.csv', rows.replace('class_id', 'label').replace(',7,', ',pit,'))
    assert "both 'label' and 'class_name' could be the class" in command.error('gt.csv', 'p.csv')


@pytest.mark.parametrize('header', ['', 'what left top width height\n', '0 1 2 3 4\n'])
def test_columns_serve_a_file_for_each_image(command, header):
    write('gt/a.txt', header + 'dent 0 0 10 20\n\npit 50 0 10 20\n')
    write('gt/b.txt', header)
    words = 'gt', write('p.csv', PRED), '--columns', 'class,xmin,ymin,w,h'
    assert counts(command.json(*words)['metrics']) == (1, 0, 1)
    write('gt/b.txt', 'dent 1 O 1 2 3 4\n')
    assert 'b.txt, line 1' in command.error(*words)


@pytest.mark.parametrize('width', ['1.200', '1,200', '1.000', '640.5'])
def test_a_width_with_a_mark_gives_no_area(command, width):
    paths = write('gt.csv', GT), write('p.csv', PRED)
    write('sizes.csv', f'image;width;height\na;{width};800\n')
    assert 'line 2: width' in command.error(*paths, '--attributes', 'sizes.csv', '--gsd', 1)
    write('gt.csv', f'image;class;xmin;ymin;xmax;ymax;width;height\na;dent;0;0;9;9;{width};800\n')
    assert 'line 2: expected a whole number' in command.error(*paths, '--gsd', 1)


def test_the_size_of_a_box_is_not_taken_for_the_images(command):
    write('gt.csv', 'image,class,xmin,ymin,xmax,ymax,width,height\na,dent,0,0,10,20,10,20\n')
    assert 'needs the sizes' in command.error('gt.csv', write('p.csv', PRED), '--gsd', 1)


@pytest.mark.parametrize('encoding', ['gbk', 'utf-16', 'utf-8'])
def test_xml_is_read_in_the_encoding_that_it_declares(command, encoding):
    box = writers.tags(xmin=0, ymin=0, xmax=10, ymax=20)
    text = writers.tags(annotation=writers.tags(object=writers.tags(name='划痕', bndbox=box)))
    write('gt/a.xml', f'<?xml version="1.0" encoding="{encoding}"?>{text}'.encode(encoding))
    write('p.csv', PRED.replace('dent', '划痕').encode('gbk'))
    assert command.json('gt', 'p.csv', '--encoding', 'gbk')['metrics']['tp'] == 1
    write('gt/a.xml', f'<?xml version="1.0" encoding="utf-8"?>{text}'.encode('gbk'))
    assert '--encoding gt=gbk' in command.error('gt', 'p.csv', '--encoding', 'gbk')
    assert command.json('gt', 'p.csv', '--encoding', 'gbk', 'gt=gbk')['metrics']['tp'] == 1


def test_sides_without_a_class_in_common_are_refused_unless_a_group_joins_them(command):
    paths = write('gt.csv', GT), write('p.csv', PRED.replace('dent', 'defect'))
    assert 'nothing could be found' in command.error(*paths)
    assert command.json(*paths, '--class-groups', 'defect=dent,pit,defect')['metrics']['tp'] == 1


@pytest.mark.parametrize('name', ['no-dent', 'undent', 'dent B'])
def test_a_class_that_only_resembles_another_is_scored(command, name):
    write('gt.csv', GT + f'a,{name},90,0,99,9\na,{name},70,0,79,9\n')
    assert counts(command.json('gt.csv', write('p.csv', PRED))['metrics']) == (1, 0, 3)


def test_groups_regions_and_ellipses_of_cvat_and_labelme(command):
    box = '<box label="{}" xtl="{}" ytl="0" xbr="{}" ybr="20" group_id="{}"/>'
    shapes = (
        box.format('dent', 0, 3, 1)
        + box.format('dent', 7, 10, 1)
        + box.format('__ignore__', 500, 900, 0)
    )
    shapes += '<ellipse label="dent" cx="200" cy="200" rx="50" ry="50" rotation="45"/>'
    write('gt.xml', f'<annotations><image name="a.png">{shapes}</image></annotations>')
    write('p.csv', PRED + 'a,dent,0.8,150,150,250,250\na,dent,0.7,600,5,610,15\n')
    document = command.json('gt.xml', 'p.csv', '--iou-thrs', 0.99)
    assert (counts(document['metrics']), list(document['per_class'])) == ((2, 0, 0), ['dent'])
    region = dict(label='__ignore__', points=[[0, 0], [900, 900]], shape_type='rectangle')
    write('gt/a.json', dict(shapes=[region]))
    loaded = formats.load('gt', 'p.csv')
    assert counts(evaluate(loaded.predictions, loaded.ground_truths, loaded.classes).metrics) == (
        0,
        0,
        0,
    )
    assert command.json('gt', 'p.csv', '--ignore-classes', '__ignore__')['metrics']['fp'] == 0


def test_a_data_yaml_as_ultralytics_takes_it(command):
    for folder, name in (('elsewhere', 'a.mpo'), ('set/images/val', 'b.jpg')):
        write_image(f'{folder}/{name}', format='JPEG')
    os.symlink('../../../elsewhere', 'set/images/val/linked')
    write('set/labels/val/linked/a.txt', '1 0.5 0.5 0.2 0.2\n')
    write('run/a.txt', '1 0.5 0.5 0.2 0.2 0.9 7\n')  # With a score and a track id.
    write('set/list.txt', 'set/images/val/linked/a.mpo\nset/images/val/b.jpg\n')
    for val in ('images/val', 'list.txt'):
        document = command.json(write('set/data.yaml', f'nc: 2\nval: {val}\n'), 'run')
        assert (document['per_class']['class_1']['tp'], document['inputs']['images']) == (1, 2)
    write('run/a.txt', '1 0.5 0.5 0.2 0.2 0.9\n' * 2)
    assert 'into an empty folder' in command.error('set/data.yaml', 'run')


@pytest.mark.parametrize('points', ['0.78 0.79 0.82 0.81', '0.78 0.79 2 0.82 0.81 2'])
def test_poses_without_their_data_yaml_are_not_taken_for_polygons(command, points):
    write('gt/a.txt', f'0 0.8 0.8 0.1 0.1 {points}\n')
    assert 'kpt_shape' in command.error('gt', write('run/a.txt', '0 0.8 0.8 0.1 0.1 0.9\n').parent)


@pytest.mark.parametrize(
    ('name', 'content', 'message'),
    [
        ('gt.csv', 'ImageID,LabelName,Confidence,XMin,XMax,YMin,YMax,IsGroupOf\n', 'Open Images'),
        ('gt.json', [dict(image='a.png', annotations=[dict(label='a')])], 'JSON of another kind'),
        ('gt.json', [dict(data=dict(image='a.png'), annotations=[{}, {}])], 'task 1: it has 2'),
    ],
)
def test_other_benchmarks_and_layouts_are_refused_by_name(command, name, content, message):
    assert message in command.error(write(name, content), write('p.csv', PRED))


def test_an_image_without_a_part_is_no_good_part():
    truths = [truth([], img_id=name) for name in ('p1_cam0', 'p1_cam1', 'p1-cam2')]
    with pytest.raises(InputError, match='no scene for p1-cam2'):
        evaluate([], truths, ['dent'], level='scene', scene_pattern='(.+)_cam')


def test_two_near_points_stay_two_when_two_patches_see_both():
    predictions = [
        found([[900, 100], [903, 100]], [0.9, 0.7], img_id='S__1024__0___0'),
        found([[76.5, 100], [79.5, 100]], [0.8, 0.6], img_id='S__1024__824___0'),
    ]
    truths = [truth([[900, 100], [903, 100]], img_id='S')]
    metrics = evaluate(
        predictions, truths, ['a'], merge_patches=True, criterion='distance:5'
    ).metrics
    assert counts(metrics) == (2, 0, 0)


@pytest.mark.parametrize('seed', range(40))
def test_crossed_boxes_on_three_crowded_images_are_scored(command, seed):
    rng, truths, entries = np.random.default_rng(seed), [], []
    for k in range(3):
        boxes = np.column_stack(
            [rng.uniform(40, 90, (6, 2)), [[60, 20]] * 6, rng.uniform(-1.5, 1.5, 6)]
        )
        truths.append(truth(boxes, img_id=k))
        crossed = (boxes + np.array([0, 0, 0, 0, np.pi / 2])).tolist()
        entries += [
            dict(image_id=k, category_name='plane', category_id=0, score=0.9, bbox=b)
            for b in crossed
        ]
    write_dota([], truths)
    assert 'another image' not in command('labels', write('p.json', entries)).err


NEW_READERS = [writers.named_rows, writers.kitti, writers.visdrone, writers.inferencer]


@pytest.mark.parametrize('writer', NEW_READERS)
def test_the_new_readers_refuse_too_many_rows(command, monkeypatch, writer):
    predictions, truths = spread_set(0)
    monkeypatch.setattr(source, 'MAX_ROWS', 50)
    write('gt.csv', GT)
    assert re.search('limit of 50 rows', command.error('gt.csv', writer(predictions, 'pred')))
    assert 'limit of 50 rows' in command.error(writers.label_studio(truths), write('p.csv', PRED))


@pytest.mark.parametrize(
    ('name', 'objects', 'others', 'images'),
    [
        ('visdrone', 82, 5, 1),
        ('kitti', 6, 4, 3),
        ('label-studio/export.json', 25, 0, 3),
        ('roboflow-csv/_annotations.csv', 502, 0, 85),
        ('cvat-yolo', 18, 0, 4),
    ],
)
def test_real_labels_give_their_counts(real_data, name, objects, others, images):
    path, columns = real_data / 'as-saved' / name, 'image,xmin,ymin,xmax,ymax,class'
    Path('nothing').mkdir()
    how = {'columns': columns} if 'roboflow' in name else {}
    truths = formats.load(path, 'nothing', **how).ground_truths
    counted = [sum(len(r.get(key, ())) for r in truths) for key in ('labels', 'labels_ignore')]
    assert (*counted, len(truths)) == (objects, others, images)


def test_the_real_file_of_the_inferencer(real_data):
    write('gt.csv', 'image,class,xmin,ymin,xmax,ymax\ndemo,0,0,0,9,9\n')
    (record,) = formats.load('gt.csv', real_data / 'as-saved/mmdet-inferencer').predictions
    assert len(record['scores']) == 300


def _kitti_row(name, x, score=''):
    return f'{name} 0 0 0 {x} 10 {x + 50} 60 -1 -1 -1 -1 -1 -1 -1 {score}\n'


@pytest.mark.parametrize('score', ['', 1.0], ids=['KITTI', 'Datumaro'])
def test_kittis_vans_and_sitting_people_are_neither_missed_nor_false_alarms(command, score):
    labels = ['Car', 'Van', 'Van', 'Person_sitting', 'Person_sitting', 'Pedestrian', 'Van']
    results = {0: 'Car', 1: 'Car', 3: 'Pedestrian', 6: 'Pedestrian'}
    write('gt/0.txt', ''.join(_kitti_row(name, 99 * k, score) for k, name in enumerate(labels)))
    write('pred/0.txt', ''.join(_kitti_row(n, 99 * k, 0.9 - k / 10) for k, n in results.items()))
    assert counts(command.json('gt', 'pred')['metrics']) == (1, 1, 1)
    with_vans = command.json('gt', 'pred', '--classes', 'Car,Pedestrian,Van')
    assert counts(with_vans['metrics']) == (1, 1, 4)


@pytest.mark.parametrize(
    'address',
    [
        '/storage-data/uploaded/?filepath=upload/3/0a1b2c3d-P000.png',
        '/data/local-files/?d=images%2FP000.png',
        '/tasks/5/resolve/?fileuri=czM6Ly9iL1AwMDAucG5n',
        '/images/P000.png?Expires=1',
    ],
)
def test_label_studios_addresses_name_their_image(command, address):
    truths = spread_set(0, images=1)[1]
    path = writers.label_studio(truths)
    (task,) = json.loads(Path(path).read_text())
    write(path, [dict(task, data=dict(image=address))])
    own = truths[0]
    row = ','.join(map(str, ['P000', CLASSES[own['labels'][0]], 0.9, *own['bboxes'][0]]))
    results = write('r.csv', f'image,class,score,cx,cy,w,h,angle\n{row}')
    assert counts(command.json(path, results)['metrics']) == (1, 0, len(own['labels']) - 1)
