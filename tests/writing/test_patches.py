"""Hard negatives hold what the image holds there, and the trainers' own loaders find it."""

import json
from pathlib import Path

import numpy as np
import pytest
import shapely
import tifffile
from labelled_sets import (
    KINDS,
    NAMES,
    ROTATED,
    SIZE,
    Thing,
    data_yaml,
    random_things,
    write_alarms,
    write_set,
)
from PIL import Image, ImageOps
from support import needs, polygon, write, write_image, write_mask

from mmrotate_falsealarm import formats
from mmrotate_falsealarm.data.patches import parse_patch

pytestmark = pytest.mark.usefixtures('here')
SIDE = 128
HAVE_OUTLINES = {'yolo-seg', 'coco-seg', 'labelme'}


def mined(command, kind, seed):
    """What was printed and, by its stem, what each patch must show of which thing."""
    rng = np.random.default_rng(seed)
    things = random_things(rng, kind, ['a', 'b 1', 'c', 'd'])
    places = {stem: rng.integers(0, 6, (6, 2)) * (66, 60) for stem in things}  # Between objects.
    alarms = {stem: [(x, y, 2, 2, 0) for x, y in own] for stem, own in places.items()}
    labels, words = write_set(kind, things), write_alarms(kind, alarms)
    done = command(labels, *words, '--hard-negatives', 'mined', '--patch-size', SIDE)
    assert done.status == 0, done.err
    shown = {}
    for path in Path('mined/images').glob('*.[pj][np]g'):
        scene, x, y, *_ = parse_patch(path.stem)
        shown[path.stem] = []
        for thing in things[scene]:
            whole = shapely.Polygon(
                (thing.outline if kind in HAVE_OUTLINES else thing.corners) - (x, y)
            )
            part = whole & shapely.box(0, 0, SIDE, SIDE)
            if part.area >= 0.25 * whole.area:
                shown[path.stem].append((thing, part, part.area / whole.area, (x, y)))
    return done.out, shown


def raw_entries(kind, stem):
    if kind.startswith('yolo'):
        return [list(map(float, row.split())) for row in Path(f'mined/labels/{stem}.txt').open()]
    if kind == 'labelme':
        return json.loads(Path(f'mined/images/{stem}.json').read_text('utf-8'))['shapes']
    document = json.loads(Path('mined/annotations.json').read_text())
    (number,) = (image['id'] for image in document['images'] if image['file_name'] == f'{stem}.png')
    return [entry for entry in document['annotations'] if entry['image_id'] == number]


@pytest.mark.parametrize('seed', range(4))
@pytest.mark.parametrize('kind', KINDS)
def test_a_patch_has_what_is_left_of_each_object(command, kind, seed):
    _, shown = mined(command, kind, seed)
    folder = dict(dota='labelTxt', voc='Annotations', labelme='images', coco='annotations.json')
    labels = f'mined/{folder.get(kind.split("-")[0], "labels")}'
    labels = data_yaml(Path('mined')) if kind == 'yolo-pose' else labels
    words = write_alarms(kind, {next(iter(shown)): [(5, 5, 2, 2, 0)]})
    loaded = formats.load(labels, words[0], images='mined/images', classes=NAMES, trust_inputs=True)
    assert len(loaded.ground_truths) == len(shown) > 8
    for record in loaded.ground_truths:
        own = shown[Path(record['img_path']).stem]
        assert [NAMES[k] for k in record['labels']] == [thing.name for thing, *_ in own]
        for k, (thing, part, share, _) in enumerate(own):
            is_cut = share < 0.7 and kind in ('dota', 'voc')
            assert kind.startswith('yolo') or record['difficult'][k] == (thing.difficult or is_cut)
            written = polygon(record['bboxes'][k])
            if kind not in ROTATED or share > 0.9999:
                wanted = part if kind in ROTATED else part.envelope
                assert shapely.hausdorff_distance(written, wanted) < 0.02
            elif not kind.startswith('coco'):  # Those fields hold only rectangles.
                assert part.buffer(0.02).contains(written)
            assert (written & part).area > 0.7 * part.area


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('kind', ['yolo-seg', 'coco-seg', 'labelme', 'yolo-pose', 'coco-pose'])
def test_outlines_and_key_points_come_along(command, kind, seed):
    _, shown = mined(command, kind, seed)
    for stem, own in shown.items():
        for entry, (thing, part, _, corner) in zip(raw_entries(kind, stem), own):
            assert kind.startswith('yolo') or entry['mine'] == 'kept'
            if kind.endswith('pose'):
                points = thing.key_points - (*corner, 0)
                points *= (abs(points[:, :2] - SIDE / 2) <= SIDE / 2).all(axis=1)[:, None]
                written = (
                    entry['keypoints']
                    if kind == 'coco-pose'
                    else np.multiply(entry[5:], [SIDE, SIDE, 1] * 2)
                )
                np.testing.assert_allclose(written, points.ravel(), atol=0.01)
                continue
            parts = (
                [np.multiply(entry[1:], SIDE)]
                if kind == 'yolo-seg'
                else entry.get('segmentation') or [entry['points']]
            )
            pieces = [shapely.make_valid(shapely.Polygon(np.reshape(p, (-1, 2)))) for p in parts]
            assert (shapely.union_all(pieces).buffer(0) ^ part).area < 0.5


@pytest.mark.parametrize('kind', ['dota', 'coco', 'coco-seg', 'voc'])
def test_the_printed_data_set_loads_every_patch_and_box(command, kind):
    needs('mmengine')
    datasets = needs('mmrotate.datasets' if kind == 'dota' else 'mmdet.datasets')
    out, shown = mined(command, kind, 1)
    line = next(line for line in out.splitlines() if 'filter_empty_gt' in line)
    config = eval(line[line.index('dict(type') :], dict(train_pipeline=[]))
    dataset = getattr(datasets, config.pop('type'))(**config)
    infos = list(map(dataset.get_data_info, range(len(dataset))))
    assert all(Image.open(info['img_path']).size == (SIDE, SIDE) for info in infos)
    found = {Path(i['img_path']).stem: [o['bbox_label'] for o in i['instances']] for i in infos}
    assert found == {s: [NAMES.index(thing.name) for thing, *_ in own] for s, own in shown.items()}
    assert [] in found.values() and any(found.values())


@pytest.mark.parametrize('kind', ['yolo', 'yolo-obb', 'yolo-seg', 'yolo-pose'])
def test_ultralytics_loads_every_patch_and_box(command, here, monkeypatch, kind):
    monkeypatch.setenv('YOLO_OFFLINE', 'true')
    monkeypatch.setenv('YOLO_CONFIG_DIR', str(here))
    make = needs('ultralytics.data.dataset').YOLODataset
    _, shown = mined(command, kind, 1)
    task = dict(obb='obb', seg='segment', pose='pose').get(kind[5:], 'detect')
    data = dict(names=dict(enumerate(NAMES)), channels=3)
    data.update(dict(kpt_shape=[2, 3]) if task == 'pose' else {})
    labels = make('mined/images', data=data, task=task, augment=False).labels
    found = {Path(entry['im_file']).stem: entry['cls'].ravel().tolist() for entry in labels}
    assert found == {s: [NAMES.index(thing.name) for thing, *_ in own] for s, own in shown.items()}


def one_patch(command, labels, *flags, out='mined'):
    """It spans 168 to 232, and 118 to 182."""
    write('found.csv', 'image,class,score,cx,cy,w,h\na,plane,0.9,200,150,2,2\n')
    words = labels, 'found.csv', '--images', '.', '--hard-negatives', out, '--patch-size', 64
    done = command(*words, *flags)
    assert done.status == 0, done.err
    return done.out


@pytest.mark.parametrize('kind', ['dota', 'yolo'])
@pytest.mark.parametrize(
    ('suffix', 'dtype', 'bands'),
    [
        ('png', 'uint16', 3),
        ('png', 'uint16', 1),
        ('png', 'uint8', 4),
        ('tif', 'uint8', 4),
        ('tif', 'uint16', 3),
        ('tif', 'float32', 5),
    ],
)
def test_a_patch_keeps_all_bands_and_bits(command, kind, suffix, dtype, bands):
    rasterio = needs('rasterio')
    labels = write_set(kind, {'a': [Thing('plane', (50, 50, 9, 9, 0))]})
    Path('images/a.png').unlink()
    planes = np.random.default_rng(0).integers(0, 65536, (bands, *SIZE[::-1])).astype(dtype)
    driver = dict(png='PNG', tif='GTiff')[suffix]
    with rasterio.open(f'images/a.{suffix}', 'w', driver, *SIZE, bands, dtype=dtype) as image:
        image.write(planes)
    out = one_patch(command, labels, '--classes', *NAMES)
    (path,) = Path('mined/images').iterdir()
    assert np.array_equal(rasterio.open(path).read(), planes[:, 118:182, 168:232])
    assert kind == 'yolo' or (path.suffix == '.png') != ('looks for .png' in out)


@pytest.mark.parametrize('orientation', range(1, 9))
@pytest.mark.parametrize('suffix', ['png', 'tif'])
def test_a_patch_is_cut_from_the_image_as_detectors_see_it(command, suffix, orientation):
    write('labels/a.txt', '0 0 9 0 9 9 0 9 plane 0\n')
    stored = np.random.default_rng(0).integers(0, 256, (300, 320), np.uint8)
    (exif := Image.Exif()).update({0x0112: orientation})
    Image.fromarray(stored).save('a.png', exif=exif)
    seen = np.asarray(ImageOps.exif_transpose(Image.open('a.png')))
    if suffix == 'tif':
        Path('a.png').unlink()
        tifffile.imwrite(
            'a.tif', stored.astype(np.uint16), extratags=[(0x0112, 'H', 1, orientation)]
        )
    one_patch(command, 'labels')
    assert np.array_equal(Image.open(*Path('mined/images').iterdir()), seen[118:182, 168:232])


def test_a_region_to_ignore_becomes_crowds_and_patches_are_not_read_again(command):
    rows = 'plane 0 0 0 10 10 40 40', 'DontCare -1 -1 -10 150 100 180 130'
    (
        write('labels/a.txt', ''.join(f'{row} 1 1 1 0 0 0 0\n' for row in rows)),
        write_image('a.png', SIZE),
    )
    one_patch(command, 'labels')
    (entry,) = json.loads(Path('mined/annotations.json').read_text())['annotations']
    assert (entry['bbox'], entry['iscrowd']) == ([0, 0, 12, 12], 1)
    words = 'labels', 'found.csv', '--images', '.', '--unlabelled', 'background'
    assert command.json(*words)['metrics']['fppi'] == 1


def test_a_patch_whose_labels_cannot_be_held_is_left_out(command):
    shapes = '<box label="plane" xtl="1" ytl="1" xbr="30" ybr="9" rotation="20"/>'
    shapes += '<box label="__ignore__" xtl="150" ytl="100" xbr="180" ybr="130"/>'
    write('gt.xml', f'<annotations><image name="a.png">{shapes}</image></annotations>')
    write_image('a.png', SIZE)
    assert "1 patch: DOTA's format cannot hold a region" in one_patch(command, 'gt.xml')
    assert not list(Path('mined/images').iterdir())


def test_masks_stay_masks(command):
    decode = needs('pycocotools.mask').decode
    write_mask('gt/a.png', SIZE, [[160, 120, 20, 10, 255], [160, 120, 12, 40, 255]])
    write_image('a.jpg', SIZE)
    one_patch(command, 'gt')
    (entry,) = json.loads(Path('mined/annotations.json').read_text())['annotations']
    assert (
        decode(entry['segmentation']) * 255 == np.array(Image.open('gt/a.png'))[118:182, 168:232]
    ).all()
    assert (entry['bbox'], entry['area']) == ([0, 2, 12, 40], 240)


def test_a_key_point_outside_the_patch_is_unlabelled(command):
    one_patch(command, write_set('coco-pose', {'a': [Thing('plane', (170, 130, 20, 10, 0))]}))
    (entry,) = json.loads(Path('mined/annotations.json').read_text())['annotations']
    assert (entry['keypoints'], entry['num_keypoints']) == ([0, 0, 0, 10, 15, 1], 1)


@pytest.mark.parametrize('text', ['', 'imagesource:GoogleEarth\ngsd:0.2\n'])
def test_blank_labels_of_dota_give_patches_in_its_format(command, text):
    write('labels/a.txt', text), write_image('a.png', SIZE)
    write('found/Task1_plane.txt', 'a 0.9 20 20 40 25 38 35 18 30\n')
    done = command('labels', 'found', '--images', '.', '--hard-negatives', 'mined')
    assert "type='DOTADataset'" in done.out and len(list(Path('mined/labelTxt').iterdir())) == 1
