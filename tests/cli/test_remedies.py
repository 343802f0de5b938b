"""From errors back to the data: mended labels, hard negatives and a map."""

import json
import shutil
from pathlib import Path

import numpy as np
import pytest
import writers
from PIL import Image
from support import (
    CLASSES,
    counts,
    found,
    needs,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
    write_image,
)

from mmrotate_falsealarm import evaluate, formats
from mmrotate_falsealarm.data.patches import parse_patch
from mmrotate_falsealarm.files import pictures

pytestmark = pytest.mark.usefixtures('here')
KINDS = ['dota', 'yolo', 'yolo-obb', 'coco', 'voc', 'labelme']


def write_labels(kind, truths):
    """The path of the labels."""
    shutil.rmtree('gt', ignore_errors=True)
    rows = [(t['img_id'], list(zip(t['bboxes'].tolist(), t['labels'].tolist()))) for t in truths]
    if kind == 'dota':
        write_dota([], truths)
        return shutil.move('labels', 'gt')
    if kind == 'coco':
        entries = [
            dict(
                image_id=k,
                category_id=2 * label + 1,
                bbox=[x, y, x2 - x, y2 - y],
                note='kept',
                iscrowd=0,
                area=9,
            )
            for k, (_, boxes) in enumerate(rows)
            for (x, y, x2, y2), label in boxes
        ]
        images = [
            dict(id=k, file_name=f'{name}.png', width=1000, height=1000)
            for k, (name, _) in enumerate(rows)
        ]
        categories = [dict(id=2 * k + 1, name=name) for k, name in enumerate(CLASSES)]
        annotations = [dict(entry, id=k + 1) for k, entry in enumerate(entries)]
        return write(
            'gt/gt.json', dict(images=images, annotations=annotations, categories=categories)
        )
    for name, boxes in rows:
        if kind == 'voc':
            ends = 'xmin', 'ymin', 'xmax', 'ymax'
            objects = (
                writers.tags(
                    name=CLASSES[k], pose='Left', bndbox=writers.tags(**dict(zip(ends, box)))
                )
                for box, k in boxes
            )
            write(
                f'gt/{name}.xml',
                writers.tags(annotation=''.join(f'<object>{o}</object>\r\n' for o in objects)),
            )
        elif kind == 'labelme':
            shapes = [dict(label='edge', shape_type='line', points=[[0, 0], [5, 5]])]
            for (x, y, x2, y2), k in boxes:
                points = [[x, y], [x2, y], [x2, y2], [(x + x2) / 2, y2 - 2], [x, y2]]
                shapes.append(
                    dict(label=CLASSES[k], points=points, description='mine', flags={'seen': True})
                )
            write(
                f'gt/{name}.json',
                dict(shapes=shapes, imagePath=f'../images/{name}.png', imageData=None),
            )
        else:
            numbers = [
                (
                    k,
                    writers.corners(b)
                    if len(b) == 5
                    else [(b[0] + b[2]) / 2, (b[1] + b[3]) / 2, b[2] - b[0], b[3] - b[1]],
                )
                for b, k in boxes
            ]
            write(
                f'gt/{name}.txt',
                '\r\n'.join(' '.join(map(str, [k, *np.ravel(v) / 1000])) for k, v in numbers),
            )
    return 'gt'


def prepared(kind, clutter=0):
    predictions, truths = spread_set(1, 8, 1, clutter, 5 if kind in ('dota', 'yolo-obb') else 4)
    rows = [
        'image,class,score,'
        + ('cx,cy,w,h,angle' if predictions[0]['bboxes'].shape[1] == 5 else 'x1,y1,x2,y2')
    ]
    for record in predictions:
        write_image(f'images/{record["img_id"]}.png', (1000, 1000))
        for label, score, box in zip(record['labels'], record['scores'], record['bboxes']):
            rows.append(','.join(map(str, [record['img_id'], CLASSES[label], score, *box])))
    write('found.csv', '\n'.join(rows))
    return truths, ['found.csv', '--images', 'images', '--classes', *CLASSES]


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


def edit(change):
    for path in Path('fixes').iterdir():
        document = json.loads(path.read_text())
        change(document['shapes'])
        write(path, document)


def mend(command, labels, out):
    done = command(labels, 'fixes', out, '--classes', *CLASSES, verb='mend')
    assert done.status == 0, done.err
    return done.out


@pytest.mark.parametrize('kind', KINDS)
def test_labels_that_were_removed_come_back(command, kind):
    truths, words = prepared(kind)
    whole = counts(command.json(write_labels(kind, truths), *words)['metrics'])
    fewer = [{k: v[1:] if k != 'img_id' else v for k, v in t.items()} for t in truths[:5]]
    labels = write_labels(kind, fewer + truths[5:])
    assert counts(command.json(labels, *words, '--labelme', 'fixes')['metrics'])[1] == 5
    assert '0 added, 0 changed, 0 removed' in mend(command, labels, 'same')
    assert contents('same') == contents('gt')
    edit(lambda shapes: [shape.get('flags', {}).update(false_alarm=False) for shape in shapes])
    assert '5 added, 0 changed, 0 removed' in mend(command, labels, 'new')
    assert counts(command.json('new', *words)['metrics']) == whole
    old, new = contents('gt'), contents('new')
    assert sum(old[name] != new[name] for name in old) == (1 if kind == 'coco' else 5)
    for word in (b'mine', b'seen', b'edge', b'Left', b'kept'):
        assert sum(text.count(word) for text in old.values()) == sum(
            t.count(word) for t in new.values()
        )
    assert 'exists already' in command(labels, 'fixes', 'new', verb='mend').err


@pytest.mark.parametrize('kind', KINDS)
def test_a_shape_can_be_renamed_moved_and_removed(command, kind):
    truths, words = prepared(kind, clutter=3)
    labels = write_labels(kind, truths)
    command(labels, *words, '--labelme', 'fixes')
    record = next(
        t for t in truths if len(t['labels']) > 3 and Path(f'fixes/{t["img_id"]}.json').exists()
    )
    document = json.loads((path := Path(f'fixes/{record["img_id"]}.json')).read_text())
    first, second, third = [shape for shape in document['shapes'] if shape['label'] != 'edge'][:3]
    first['label'] = CLASSES[(record['labels'][0] + 1) % 3]
    second['points'] = (np.array(second['points']) + 4).tolist()
    document['shapes'].remove(third)
    write(path, document)
    assert '0 added, 2 changed, 1 removed' in mend(command, labels, 'new')
    before, after = (
        next(
            t
            for t in formats.load(gt, 'found.csv', images='images', classes=CLASSES).ground_truths
            if record['img_id'] in str(t['img_path'])
        )
        for gt in (labels, 'new')
    )
    expected = np.delete(
        before['bboxes'] + 4 * (np.arange(len(before['labels'])) == 1)[:, None], 2, 0
    )
    np.testing.assert_allclose(after['bboxes'], expected, atol=0.51)
    assert after['labels'].tolist() == [
        CLASSES.index(first['label']),
        *np.delete(record['labels'], [0, 2]),
    ]


def test_the_files_of_an_earlier_version_lose_no_polygon(command):
    truths, _ = prepared('labelme', clutter=3)
    labels = write_labels('labelme', truths)
    boxes = zip(truths[0]['bboxes'].round(6).reshape(-1, 2, 2).tolist(), truths[0]['labels'])
    shapes = [
        dict(
            label=CLASSES[k],
            points=box,
            shape_type='rectangle',
            flags=dict(miss=False, false_alarm=False),
        )
        for box, k in boxes
    ]
    write(
        'fixes/P000.json',
        dict(shapes=[*shapes, dict(shapes[0], points=[[1, 1], [9, 9]])], imagePath='P000'),
    )
    assert '1 added, 0 changed, 0 removed' in mend(command, labels, 'new')
    old, new = (
        json.loads(Path(f'{folder}/P000.json').read_text())['shapes'] for folder in ('gt', 'new')
    )
    assert new[:-1] == old


@pytest.mark.parametrize('kind', KINDS)
def test_labels_that_changed_since_are_not_undone(command, kind):
    truths, words = prepared(kind, clutter=3)
    fewer = [{k: v[1:] if k != 'img_id' else v for k, v in t.items()} for t in truths]
    command(write_labels(kind, fewer), *words, '--labelme', 'fixes')
    done = command(write_labels(kind, truths), 'fixes', 'new', '--classes', *CLASSES, verb='mend')
    assert 'made from other labels' in done.err and not Path('new').exists()


def test_of_two_objects_with_one_box_the_deleted_one_goes(command):
    write('labels/a.txt', '0 0 9 0 9 9 0 9 ship 0\n0 0 9 0 9 9 0 9.0 ship 0\n')
    write('results/Task1_ship.txt', 'a 0.9 50 0 59 0 59 9 50 9\n')
    command('labels', 'results', '--labelme', 'fixes')
    edit(lambda shapes: shapes.pop(0))
    mend(command, 'labels', 'new')
    assert Path('new/a.txt').read_text() == '0 0 9 0 9 9 0 9.0 ship 0\n'


def test_a_data_yaml_keeps_its_subfolders_and_its_polygons(command):
    write('set/data.yaml', 'val: images/val\nnames: [ship]\n')
    (
        write_image('set/images/val/x/a.png', (100, 100)),
        write_image('set/images/val/y/b.png', (100, 100)),
    )
    write('set/labels/val/x/a.txt', '0 0.1 0.1 0.2 0.1 0.25 0.3 0.15 0.4 0.1 0.3\n')
    write(
        'found.csv', 'image,class,score,x1,y1,x2,y2\na,ship,1,10,10,25,40\nb,ship,1,50,50,70,60\n'
    )
    command('set/data.yaml', 'found.csv', '--labelme', 'fixes')
    edit(lambda shapes: shapes[0]['flags'].clear())
    assert command('set/data.yaml', 'fixes', 'new', verb='mend').status == 0
    assert Path('new/y/b.txt').read_text() == '0 0.5 0.5 0.7 0.5 0.7 0.6 0.5 0.6\n'
    assert Path('new/x/a.txt').exists()


def test_rotation_shapes_and_the_difficult_key(command):
    write_dota([found([ship(150)], [0.9])], [truth([])], ['ship'])
    write('labels/a.txt', '0 0 10 10 5 15 -5 5 ship 2\n')
    assert (
        'were not found'
        in command('labels', 'results', '--labelme', 'fixes', '--rotation-shapes').out
    )
    document = json.loads(Path('fixes/a.json').read_text())
    shape = document['shapes'][0]
    assert (shape['shape_type'], shape['difficult'], document['imagePath']) == (
        'rotation',
        True,
        'a.png',
    )
    assert shape['direction'] == pytest.approx(np.pi / 4)
    edit(lambda shapes: shapes[0].update(difficult=False))
    mend(command, 'labels', 'new')
    assert Path('new/a.txt').read_text() == '0 0 10 10 5 15 -5 5 ship 0\n'


@pytest.mark.parametrize('kind', KINDS)
def test_hard_negatives_have_their_place_and_all_their_objects(command, kind):
    truths, words = prepared(kind, clutter=2)
    noise = np.random.default_rng(0).integers(0, 255, (1000, 1000), np.uint8)
    for record in truths:
        Image.fromarray(noise).save(f'images/{record["img_id"]}.png', compress_level=0)
    command.json(
        write_labels(kind, truths), *words, '--hard-negatives', 'hard', '--patch-size', 400
    )
    folder = {
        'dota': 'labelTxt',
        'coco': 'annotations.json',
        'voc': 'Annotations',
        'labelme': 'images',
    }
    names = sorted(path.stem for path in Path('hard/images').glob('*.[pj][np]g'))
    write('none.csv', f'image,class,score,x1,y1,x2,y2\n{names[0]},ship,1,0,0,9,9\n')
    loaded = formats.load(
        f'hard/{folder.get(kind, "labels")}', 'none.csv', images='hard/images', classes=CLASSES
    )
    assert len(loaded.ground_truths) == len(names) > 3
    for patch in loaded.ground_truths:
        scene, x, y, *_ = parse_patch(Path(patch['img_path']).stem)
        pixels = np.asarray(Image.open(patch['img_path']), int)
        assert abs(pixels - noise[y : y + 400, x : x + 400]).max() <= (2 if kind == 'voc' else 0)
        boxes = next(t['bboxes'] for t in truths if t['img_id'] == scene)
        centres = boxes[:, :2] if boxes.shape[1] == 5 else (boxes[:, :2] + boxes[:, 2:]) / 2
        reach = abs(centres - (x + 200, y + 200)).max(axis=1)
        assert (reach < 200).sum() <= len(patch['labels']) <= (reach < 250).sum()
    scores = [
        float(line.split(',')[-1]) for line in Path('hard/patches.csv').read_text().split()[1:]
    ]
    assert scores == sorted(scores, reverse=True)


@pytest.mark.parametrize(
    ('img_id', 'x', 'y'), [('atlanta', 100, 200), ('atlanta__512__60___150', 40, 50)]
)
def test_an_error_lands_on_the_map(real_data, command, img_id, x, y):
    needs('rasterio')
    write('gt.csv', f'image,class,x1,y1,x2,y2\n{img_id},roof,{x},{y},{x + 9},{y + 9}\n')
    write('found.csv', f'image,class,score,x1,y1,x2,y2\n{img_id},roof,0.5,0,0,5,5\n')
    words = 'gt.csv', 'found.csv', '--errors', 'e.geojson', '--unlabelled', 'skip'
    assert (
        f'{img_id!r} has no georeference' in command(*words).err and not Path('e.geojson').exists()
    )
    assert command(*words, '--images', real_data / 'geo').status == 0
    alarm, miss = json.loads(Path('e.geojson').read_text())['features']
    assert (alarm['properties']['score'], miss['properties']['cause']) == (0.5, 'undetected')
    ring = (np.array(miss['geometry']['coordinates'][0]) - (-84.480789, 33.639561)) * (
        92_700,
        110_900,
    )
    assert np.hypot(*ring.T).min() < 0.1
    assert needs('shapely').LinearRing(ring).is_ccw


@pytest.mark.parametrize('border', [0, 65535, 7777])
@pytest.mark.parametrize('by_window', [False, True])
def test_a_border_does_not_spoil_the_stretch(monkeypatch, border, by_window):
    needs('rasterio')
    monkeypatch.setattr(pictures, '_WHOLE_PIXELS', 10 if by_window else 10**9)
    scene = np.full((200, 200), border, np.uint16)
    scene[50:150, 50:150] = np.linspace(3000, 3400, 100)
    needs('tifffile').imwrite('a.tif', scene, extratags=[(42113, 's', 0, '7777')])
    middle = np.asarray(pictures.read_image('a.tif').crop((50, 50, 150, 150)).convert('L'))
    np.testing.assert_allclose(middle[9], np.linspace(0, 255, 100), atol=5)


def test_a_box_of_another_class_is_not_blamed():
    track, field = ship(100, 100, 100, 60), ship(100, 100, 80, 50)
    result = evaluate(
        [found([track, ship(100, 100)], [0.9] * 2, [0, 2])],
        [truth([track, field], [0, 1])],
        CLASSES,
    )
    assert [error['cause'] for error in result.errors] == ['background', 'undetected']


def test_labels_that_have_only_moved_since_are_not_moved_back(command):
    write_dota([found([ship(300)], [0.9])], [truth([ship(50)])], ['ship'])
    assert command('labels', 'results', '--labelme', 'fix').status == 0
    write_dota([], [truth([ship(53)])], ['ship'])
    done = command('labels', 'fix', 'out', verb='mend')
    assert (done.status, 'made from other labels' in done.err, Path('out').exists()) == (
        2,
        True,
        False,
    )


def test_an_object_that_a_patch_cuts_is_difficult(command):
    """The patch spans 468 to 532. It has all of one ship, 60% of another, and 20% of a third."""
    ships = [ship(490, 480), ship(530, 520), ship(538, 490)]
    write_dota([found([ship(500, 500)], [0.9])], [truth(ships)], ['ship'])
    write_image('images/a.png', (1000, 1000))
    command(
        'labels', 'results', '--images', 'images', '--hard-negatives', 'mined', '--patch-size', 64
    )
    (rows,) = (path.read_text().splitlines() for path in Path('mined/labelTxt').iterdir())
    assert [row[-6:] for row in rows] == ['ship 0', 'ship 1']


@pytest.mark.parametrize(('lon', 'lat'), [(12, 45), (179.2, -17), (-100, 86)])
def test_ground_control_points_place_an_error_as_the_swath_lies(command, lon, lat):
    rasterio = needs('rasterio')
    from rasterio import control, warp

    def on_swath(x, y):
        """250 km wide, and bent."""
        metres = 250 * x + 0.004 * y**2, -250 * y + 0.01 * x**2
        return np.array(
            warp.transform(f'+proj=aeqd +lon_0={lon} +lat_0={lat}', 'EPSG:4326', *metres)
        )

    x, y = np.mgrid[0:1001:50, 0:1001:100].reshape(2, -1)
    points = [control.GroundControlPoint(*row) for row in zip(y, x, *on_swath(x, y))]
    how = dict(dtype='uint8', gcps=points, crs='EPSG:4326')
    rasterio.open(write('images/a.tif', ''), 'w', 'GTiff', 1000, 1000, 1, **how).close()
    write('gt.csv', 'image,class,x,y\na,ship,630,470\n')
    write('found.csv', 'image,class,score,x,y\na,ship,1,320,725\n')
    words = 'gt.csv', 'found.csv', '--criterion', 'distance:3', '--images', 'images'
    assert command(*words, '--errors', 'e.geojson').status == 0
    features = json.loads(Path('e.geojson').read_text())['features']
    placed = np.array([feature['geometry']['coordinates'] for feature in features])
    gaps = (placed - on_swath(np.array([320, 630]), np.array([725, 470])).T) * 111_000
    assert np.hypot(gaps[:, 0] * np.cos(np.radians(lat)), gaps[:, 1]).max() < 5  # Metres.
