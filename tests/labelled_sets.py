"""Small random sets of labels in each format that we write, with things in them to be kept."""

import json
from pathlib import Path
from typing import NamedTuple

import numpy as np
from support import quad, write, write_image
from writers import tags

SIZE = 400, 300
NAMES = ['plane', 'oil tank', '舰船']
KINDS = [
    *('dota', 'yolo', 'yolo-obb', 'yolo-seg', 'yolo-pose', 'voc', 'labelme'),
    *('coco', 'coco-seg', 'coco-pose', 'coco-cvat', 'coco-rbox'),
]
ROTATED = {'dota', 'yolo-obb', 'coco-cvat', 'coco-rbox'}


class Thing(NamedTuple):
    name: str
    box: tuple  # cx, cy, w, h, radians
    difficult: bool = False

    @property
    def corners(self):
        return np.reshape(quad(self.box), (4, 2))

    @property
    def outline(self):
        """With a notch, and still as large as the box."""
        a, b, c, d = self.corners
        return np.array([a, b, c, (c + d) / 2 + (a - d) / 3, d])

    @property
    def key_points(self):
        return np.array([[*self.corners[0] + 2, 2], [*self.corners[2] - 2, 1]])


def thing(rng, kind, cell):
    """Each has a cell of a grid to itself."""
    centre = np.array(divmod(cell, 5)) * (66, 60) + 32 + rng.integers(-3, 4, 2)
    angle = rng.uniform(-1.5, 1.5) * (kind in ROTATED)
    box = (*centre.tolist(), *(2 * rng.integers(6, 18, 2)).tolist(), angle)
    return Thing(NAMES[rng.integers(3)], box, rng.random() < 0.3 and not kind.startswith('yolo'))


def random_things(rng, kind, stems):
    """The first has one of each class, and some of the others have none."""
    things = {}
    for stem in stems:
        count = 3 if not things else rng.choice([0, 0, 4, 12])
        things[stem] = [thing(rng, kind, cell) for cell in rng.permutation(20)[:count].tolist()]
    things[stems[0]] = [t._replace(name=name) for t, name in zip(things[stems[0]], NAMES)]
    return things


def _yolo_row(kind, thing):
    numbers = np.divide(thing.box[:4], SIZE * 2).tolist()
    if kind in ('yolo-obb', 'yolo-seg'):
        numbers = ((thing.corners if kind == 'yolo-obb' else thing.outline) / SIZE).ravel().tolist()
    if kind == 'yolo-pose':
        numbers += (thing.key_points / (*SIZE, 1)).ravel().tolist()
    return ' '.join(map(str, [NAMES.index(thing.name), *numbers]))


def _coco_entry(kind, thing):
    x, y, width, height, angle = thing.box
    bbox = [x - width / 2, y - height / 2, width, height]
    entry = dict(category_id=2 * NAMES.index(thing.name) + 1, bbox=bbox, area=width * height)
    marks = dict(difficult=int(thing.difficult), iscrowd=0)
    if kind == 'coco-cvat':
        marks = dict(attributes=dict(difficult=bool(thing.difficult), rotation=np.degrees(angle)))
    if kind == 'coco-rbox':
        entry.update(rbox=thing.box)
    if kind == 'coco-seg':
        entry.update(segmentation=[thing.outline.ravel().tolist()])
    if kind == 'coco-pose':
        entry.update(keypoints=thing.key_points.ravel().tolist(), num_keypoints=2)
    return dict(entry, **marks, mine='kept')


def _file(kind, stem, things):
    if kind == 'dota':
        rows = ([*t.corners.ravel().tolist(), t.name, int(t.difficult)] for t in things)
        return '.txt', ''.join(' '.join(map(str, row)) + ' # kept\r\n' for row in rows)
    if kind.startswith('yolo'):
        return '.txt', '\n'.join(_yolo_row(kind, thing) for thing in things)
    if kind == 'voc':
        ends = (
            dict(zip(('xmin', 'ymin', 'xmax', 'ymax'), t.corners[::2].ravel().astype(int)))
            for t in things
        )
        objects = (
            tags(
                object=tags(name=t.name, pose='kept', difficult=int(t.difficult), bndbox=tags(**e))
            )
            for t, e in zip(things, ends)
        )
        size = tags(size=tags(width=SIZE[0], height=SIZE[1]))
        return '.xml', '\r\n  '.join(
            ['<annotation>', '<!-- mine -->', size, *objects]
        ) + '\r\n</annotation>'
    shapes = [
        dict(
            label=t.name,
            points=t.outline.tolist(),
            flags=dict(difficult=bool(t.difficult)),
            mine='kept',
        )
        for t in things
    ]
    document = dict(shapes=shapes, imagePath=f'../images/{stem}.png')
    return '.json', json.dumps(document, indent=2, ensure_ascii=False)


def write_set(kind, things, encoding='utf-8'):
    """``images/`` and ``labels/``. Returns the path that the command takes."""
    for stem in things:
        write_image(f'images/{stem}.png', SIZE)
    if kind.startswith('coco'):
        images = [
            dict(id=k, file_name=f'{stem}.png', width=SIZE[0], height=SIZE[1])
            for k, stem in enumerate(things)
        ]
        placed = [(k, thing) for k, own in enumerate(things.values()) for thing in own]
        entries = [
            dict(_coco_entry(kind, thing), id=n + 1, image_id=k)
            for n, (k, thing) in enumerate(placed)
        ]
        points = dict(keypoints=['bow', 'stern']) if kind == 'coco-pose' else {}
        categories = [dict(points, id=2 * k + 1, name=name) for k, name in enumerate(NAMES)]
        document = dict(images=images, annotations=entries, categories=categories)
        text = json.dumps(document, ensure_ascii=False)
        return str(write('labels/all.json', text.encode(encoding)))
    for stem, own in things.items():
        if own or kind != 'labelme':
            suffix, text = _file(kind, stem, own)
            write(f'labels/{stem}{suffix}', text.encode(encoding))
    return data_yaml(Path(), encoding) if kind == 'yolo-pose' else 'labels'


def data_yaml(folder, encoding='utf-8', pose=True):
    text = f'train: images\nval: images\nnames: {NAMES}\n' + 'kpt_shape: [2, 3]\n' * pose
    return str(write(folder / 'data.yaml', text.encode(encoding)))


def write_alarms(kind, boxes, encoding='utf-8'):
    """``boxes`` are by stem. Returns the words of the command after the labels."""
    header = 'image,class,score,cx,cy,w,h' + ',angle' * (kind in ROTATED)
    rows = [
        ','.join(map(str, [stem, 'plane', 0.9, *box[: 4 + (kind in ROTATED)]]))
        for stem, own in boxes.items()
        for box in own
    ]
    write('found.csv', '\n'.join([header, *rows]).encode(encoding))
    return ['found.csv', '--images', 'images', '--trust-inputs', '--classes', *NAMES]
