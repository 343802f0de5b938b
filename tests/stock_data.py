"""Small seeded data sets in the layouts of the stock configs, and detections on them."""

import os
import re
from pathlib import Path

import numpy as np
import pytest
from support import ROOT, quad, write, write_image
from writers import tags

SIZE = 640, 600
IDS = [f'{k:06}' for k in range(1, 7)]


def readme_lines(start):
    blocks = re.findall(r'```python\n(.*?)```', (ROOT / 'README.md').read_text('utf-8'), re.S)
    (block,) = (block for block in blocks if block.startswith(start))
    return block


def scenes(classes, rotated):
    """By id: objects of all sizes, and detections. One image has over 100 of a class."""
    rng, made = np.random.default_rng(0), {}
    for img_id in IDS:
        count, side = (140, 50) if img_id == IDS[0] else (9, 170)
        centres = np.column_stack(np.divmod(np.arange(count), 600 // side)) * side + side / 2 + 8
        sizes = rng.uniform(0.15, 0.7, (count, 1)) * rng.uniform(0.7, 1, (count, 2)) * side + 6
        angles = rng.uniform(-1.5, 1.5, count) * rotated
        objects = np.column_stack([centres.round(), 2 * (sizes / 2).round(), angles])
        labels = rng.integers(0, 1 if img_id == IDS[0] else min(classes, 3), count)
        seen = np.repeat(np.arange(count), rng.choice(3, count, p=[0.1, 0.75, 0.15]))
        noise = rng.normal(0, 0.06, (len(seen), 5)) * objects[seen][:, [2, 3, 2, 3, 4]]
        boxes = objects[seen] + noise
        if not rotated:
            boxes = np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])
        scores = rng.uniform(0.05, 1, len(seen)).astype(np.float32)
        detections = dict(bboxes=boxes.astype(np.float32), scores=scores, labels=labels[seen])
        made[img_id] = list(zip(objects.tolist(), labels.tolist())), detections
    return made


def upright(box):
    points = np.reshape(quad(box), (4, 2))
    return [*points.min(axis=0).tolist(), *points.max(axis=0).tolist()]


def masks_of(detections):
    """An ellipse in each horizontal box."""
    y, x = np.mgrid[: SIZE[1], : SIZE[0]]
    x1, y1, x2, y2 = detections['bboxes'].T[:, :, None, None]
    return ((2 * x - x1 - x2) / (x2 - x1)) ** 2 + ((2 * y - y1 - y2) / (y2 - y1)) ** 2 < 1


def write_images(folder, suffix):
    for img_id in IDS:
        write_image(os.path.join(folder, img_id + suffix), SIZE)


def write_dota(folder, made, classes):
    for img_id, (objects, _) in made.items():
        rows = [f'{" ".join(map(str, quad(box)))} {classes[label]} 0\n' for box, label in objects]
        write(Path(folder, f'{img_id}.txt'), ''.join(rows))


def write_coco(path, made, classes, crowds):
    annotations = []
    for number, (objects, _) in enumerate(made.values()):
        for box, label in objects:
            x, y, right, bottom = upright(box)
            entry = dict(id=len(annotations) + 1, image_id=number + 1, category_id=2 * label + 1)
            entry.update(bbox=[x, y, right - x, bottom - y], area=box[2] * box[3] * 0.8)
            is_crowd = crowds and len(annotations) % 17 == 5
            annotations.append(dict(entry, segmentation=[quad(box)], iscrowd=int(is_crowd)))
    images = [
        dict(id=k + 1, file_name=f'a/b/{img_id}.jpg', width=SIZE[0], height=SIZE[1], segm_file='')
        for k, img_id in enumerate(made)
    ]
    categories = [dict(id=2 * k + 1, name=name) for k, name in enumerate(classes)]
    write(path, dict(info={}, images=images, annotations=annotations, categories=categories))


def write_xml(folder, list_file, made, classes, kind):
    """``kind`` is 'voc', 'dior' or 'hrsc'."""
    write(list_file, '\n'.join(made))
    for img_id, (objects, _) in made.items():
        entries = ''.join(
            _xml_object(box, classes[label], k % 7 == 3, kind)
            for k, (box, label) in enumerate(objects)
        )
        if kind == 'hrsc':
            size = tags(Img_SizeWidth=SIZE[0], Img_SizeHeight=SIZE[1])
            text = tags(HRSC_Image=size + tags(HRSC_Objects=entries))
        else:
            size = tags(folder='faces', size=tags(width=SIZE[0], height=SIZE[1]))
            text = tags(annotation=size + entries)
        write(Path(folder, f'{img_id}.xml'), text)


def _xml_object(box, name, difficult, kind):
    if kind == 'hrsc':
        numbers = dict(zip([f'mbox_{key}' for key in ('cx', 'cy', 'w', 'h', 'ang')], box))
        return tags(HRSC_Object=tags(**numbers, Class_ID=100000001, header_x=0, header_y=0))
    if kind == 'dior':
        corners = 'left_top', 'right_top', 'right_bottom', 'left_bottom'
        keys = [f'{axis}_{corner}' for corner in corners for axis in 'xy']
        return tags(object=tags(name=name, robndbox=tags(**dict(zip(keys, quad(box))))))
    corners = dict(zip(['xmin', 'ymin', 'xmax', 'ymax'], upright(box)))
    return tags(object=tags(name=name, difficult=int(difficult), bndbox=tags(**corners)))


def assert_same_keys(stock, ours):
    """Each of the stock evaluator's figures, which it may have rounded to three decimals."""
    assert 0.05 < max(value for value in stock.values() if not isinstance(value, str)) < 1
    for key, value in stock.items():
        if isinstance(value, str):
            pairs = zip(map(float, value.split()), map(float, ours[key].split()))
        else:
            pairs = [(value, ours[key])]
        for theirs, figure in pairs:
            if theirs != -1:  # So pycocotools marks a figure that it lacks.
                assert figure == pytest.approx(theirs, abs=5.1e-4, nan_ok=True), key
