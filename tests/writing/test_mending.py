"""Reading what ``mend`` writes gives the labels with exactly the changes that were made."""

import json
import os
import shutil
from pathlib import Path

import numpy as np
import pytest
import shapely
from labelled_sets import (
    KINDS,
    NAMES,
    Thing,
    random_things,
    thing,
    write_alarms,
    write_set,
)
from support import polygon, write, write_image

from mmrotate_falsealarm import formats

pytestmark = pytest.mark.usefixtures('here')
STEMS = ['a', 'part#2', 'part_2', '港口 1', 'e']


def files(folder):
    paths = (path for path in Path(folder).rglob('*') if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_bytes() for path in paths}


def corrections():
    """Each document of ``fixes``, which is saved afterwards as LabelMe saves it."""
    for path in sorted(Path('fixes').iterdir()):
        yield (document := json.loads(path.read_text()))
        write(path, json.dumps(document, ensure_ascii=False).encode())


def accept_alarms():
    for document in corrections():
        for shape in document['shapes']:
            shape['flags']['false_alarm'] = False


def edited_at_random(rng, kind, shapes, things):
    """Change the shapes, and return what the things then are."""
    *objects, alarm = shapes
    kept = []
    for shape, thing_ in zip(objects, things):
        action = rng.choice(['keep', 'keep', 'rename', 'move', 'remove', 'mark'])
        if action == 'remove':
            shapes.remove(shape)
            continue
        if action == 'rename':
            thing_ = thing_._replace(name=NAMES[NAMES.index(thing_.name) - 1])
            shape['label'] = thing_.name.upper() if kind != 'labelme' else thing_.name
        elif action == 'move' and kind != 'yolo-seg':
            thing_ = thing_._replace(box=np.add(thing_.box, (3, -2, 0, 0, 0)))
            shape['points'] = np.add(shape['points'], (3, -2)).tolist()
        elif action == 'mark' and not kind.startswith('yolo'):
            thing_ = thing_._replace(difficult=not thing_.difficult)
            shape['flags']['difficult'] = bool(thing_.difficult)
        kept.append(thing_)
    alarm['flags']['false_alarm'] = rng.random() < 0.4
    return kept, not alarm['flags']['false_alarm']


@pytest.mark.parametrize('seed', range(6))
@pytest.mark.parametrize('kind', KINDS)
def test_the_output_is_the_input_with_the_changes(command, kind, seed):
    rng, encoding = np.random.default_rng(seed), 'gbk' if seed % 2 else 'utf-8'
    things = random_things(rng, kind, STEMS)
    alarms = {stem: [thing(rng, kind, 27).box] for stem in STEMS}
    labels, words = write_set(kind, things, encoding), write_alarms(kind, alarms, encoding)
    assert command(labels, *words, '--encoding', encoding, '--labelme', 'fixes').status == 0
    expected, sizes = {}, {}
    for document in corrections():
        stem = Path(document['imagePath']).stem
        kept, is_accepted = edited_at_random(rng, kind, document['shapes'], things[stem])
        expected[stem], sizes[stem] = (
            kept + [Thing('plane', *alarms[stem])] * is_accepted,
            len(kept),
        )
    done = command(labels, 'fixes', 'new', '--classes', *NAMES, '--encoding', encoding, verb='mend')
    assert done.status == 0, done.err

    before, after = files('labels'), files('new')
    for name, content in before.items():
        own = things.get(Path(name).stem)
        if own is not None and list(map(repr, own)) == list(map(repr, expected[Path(name).stem])):
            assert after[name] == content
    whole = b''.join(after.values())
    assert whole.count(b'kept') == (0 if kind.startswith('yolo') else sum(sizes.values()))
    assert whole.count(b'<!-- mine -->') == b''.join(before.values()).count(b'<!-- mine -->')

    shutil.rmtree('labels'), os.rename('new', 'labels')
    how = dict(images='images', classes=NAMES, encoding=encoding, trust_inputs=True)
    loaded = formats.load(labels, 'found.csv', **how)
    assert 'were mended' in str(list(map(str, loaded.notes)))
    assert len(loaded.ground_truths) == len(STEMS)
    for record in loaded.ground_truths:
        own = expected[Path(record['img_path']).stem]
        assert [NAMES[k] for k in record['labels']] == [t.name for t in own]
        marks = record.get('difficult', [False] * len(own))
        assert list(marks) == [t.difficult for t in own]
        for box, wanted in zip(record['bboxes'], own):
            assert shapely.hausdorff_distance(polygon(box), polygon(wanted.box)) < 0.02


def mended(command, kind, things, change, *flags):
    labels = write_set(kind, things)
    words = write_alarms(kind, {stem: [(350, 250, 30, 10, 0.5)] for stem in things})
    assert command(labels, *words, *flags, '--labelme', 'fixes').status == 0
    for document in corrections():
        change(document['shapes'])
    return command(labels, 'fixes', 'new', '--classes', *NAMES, *flags, verb='mend')


def accept(shapes):
    shapes[-1]['flags'].clear()


ONE = {'a': [Thing('plane', (50, 50, 40, 20, 0))]}
TRIANGLE = dict(shape_type='polygon', points=[[200, 100], [260, 100], [200, 160]])


@pytest.mark.parametrize(
    ('kind', 'change', 'cause'),
    [
        ('yolo', dict(flags=dict(difficult=True)), "cannot mark 'plane' as difficult"),
        ('dota', dict(flags=dict(iscrowd=True)), "cannot mark 'plane' as crowd"),
        ('dota', dict(label='__ignore__'), 'cannot hold a region to ignore'),
        ('voc', dict(shape_type='point', points=[[9, 9]]), 'as a point'),
        ('voc', dict(TRIANGLE, points=[[0, 9], [9, 0], [18, 9], [9, 18]]), 'is turned'),
        ('yolo-seg', dict(points=[[31, 41], [71, 61]]), 'cannot stand for the polygon'),
        ('coco-seg', dict(points=[[131, 41], [171, 61]]), 'has left its outline'),
        ('coco', dict(label='plan'), "did you mean 'plane'"),
    ],
)
def test_what_a_format_cannot_hold_is_refused(command, kind, change, cause):
    done = mended(command, kind, ONE, lambda shapes: shapes[0].update(change))
    assert (done.status, cause in done.err, Path('new').exists()) == (2, True, False), done.err


def test_a_polygon_that_is_drawn_stays_one(command):
    def draw(shapes):
        shapes[0].update(TRIANGLE)

    assert 'new figures are too good' in mended(command, 'yolo-seg', ONE, draw).out
    assert Path('new/a.txt').read_text() == '0 0.5 0.333333 0.65 0.333333 0.5 0.533333'


def test_a_polygon_that_is_drawn_gets_the_box_around_it(command):
    points = [[0, 0], [100, 20], [30, 80]]
    mended(command, 'coco-seg', ONE, lambda shapes: shapes[0].update(TRIANGLE, points=points))
    (entry,) = json.loads(Path('new/all.json').read_text())['annotations']
    assert (entry['bbox'], entry['area']) == ([0, 0, 100, 80], 3700)


def test_cocos_outlines_key_points_and_crowds(command):
    def change(shapes):
        shapes[0].update(points=[[31, 41], [71, 61]]), shapes[0]['flags'].update(iscrowd=True)
        accept(shapes)

    for kind, key in ('coco-seg', 'segmentation'), ('coco-pose', 'keypoints'):
        shutil.rmtree('fixes', True), shutil.rmtree('new', True)
        assert mended(command, kind, ONE, change).status == 0
        (old,), (moved, added) = (
            json.loads(Path(f'{d}/all.json').read_text())['annotations'] for d in ('labels', 'new')
        )
        assert moved == dict(old, bbox=[31, 41, 40, 20], iscrowd=1)
        assert len(np.ravel(added[key])) == (8 if kind == 'coco-seg' else 6)
    assert (added['keypoints'], added['num_keypoints'], added['id']) == ([0] * 6, 0, 2)


@pytest.mark.parametrize('name', ['dota', 'yolo'])
def test_rotated_boxes_stay_rotated_among_blank_files(command, name):
    assert 'all files are blank' in mended(command, 'dota', {'a': []}, accept).err
    done = command('labels', 'fixes', 'new', '--classes', *NAMES, '--format', name, verb='mend')
    assert done.status == 0, done.err
    (record,) = formats.load('new', 'found.csv', images='images', classes=NAMES).ground_truths
    assert (
        shapely.hausdorff_distance(polygon(*record['bboxes']), polygon((350, 250, 30, 10, 0.5)))
        < 0.02
    )


@pytest.mark.parametrize('is_of_release_823fdd7', [False, True])
def test_images_that_share_a_name(command, is_of_release_823fdd7):
    images = [dict(id=k, file_name=f'{day}/1.png') for k, day in enumerate(['may', 'june'])]
    write('gt.json', dict(images=images, annotations=[], categories=[dict(id=1, name='x')]))
    write('found.json', [dict(image_id=1, category_id=1, score=1, bbox=[5, 5, 9, 9])])
    write_image('images/may/1.png'), write_image('images/june/1.png')
    assert command('gt.json', 'found.json', '--images', 'images', '--labelme', 'fixes').status == 0
    accept_alarms()
    if is_of_release_823fdd7:
        os.rename('fixes/1_2.json', 'fixes/1.json')
        for document in corrections():
            del document['falsealarm_image']
    assert command('gt.json', 'fixes', 'new', verb='mend').status == 0
    assert [e['image_id'] for e in json.loads(Path('new/gt.json').read_text())['annotations']] == [
        1
    ]


def test_new_files_lie_where_their_images_do(command):
    shapes = [dict(label='x', shape_type='rectangle', points=[[1, 1], [9, 9]])]
    for name in ('east/a', 'east/b', 'west/c', 'north/d'):
        write_image(f'set/photos/{name}.png')
    for name in ('east/a', 'west/c'):
        write(f'set/marks/{name}.json', dict(shapes=shapes, imagePath=f'../../photos/{name}.png'))
    write('found.csv', 'image,class,score,x1,y1,x2,y2\nb,x,1,1,1,9,9\nd,x,1,1,1,9,9\n')
    assert command('set/marks', 'found.csv', '--images', 'set', '--labelme', 'fixes').status == 0
    accept_alarms()
    assert command('set/marks', 'fixes', 'set/new', verb='mend').status == 0
    paths = {name: json.loads(text)['imagePath'] for name, text in files('set/new').items()}
    names = 'east/a', 'east/b', 'west/c', 'north/d'
    assert paths == {f'{name}.json': f'../../photos/{name}.png' for name in names}
