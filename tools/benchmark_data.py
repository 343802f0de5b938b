"""Seeded data for the benchmark, shaped like DOTA's patches, like one huge scene and like COCO."""

from __future__ import annotations

import json
import math
from pathlib import Path
from typing import Any, Dict, List, Tuple

import numpy as np

from mmrotate_falsealarm.geometry.shapes import corners

CLASSES = [f'class-{label:02}' for label in range(15)]
COCO_CLASSES = [f'class-{label:02}' for label in range(80)]
Records = List[Dict[str, Any]]
Data = Tuple[Records, Records]  # predictions, ground truths

_SHARES = 1 / np.arange(1, 16) ** 1.3 / (1 / np.arange(1, 16) ** 1.3).sum()


def _boxes(rng: np.random.Generator, count: int, side: float, length: float) -> np.ndarray:
    lengths = length * rng.lognormal(0, 0.3, count)
    widths = lengths * rng.uniform(0.25, 0.8, count)
    angles = rng.uniform(-np.pi / 2, np.pi / 2, count)
    return np.column_stack([rng.uniform(0, side, (count, 2)), lengths, widths, angles])


def _image(
    rng: np.random.Generator, img_id: str, objects: np.ndarray, clutter: np.ndarray
) -> tuple[dict[str, Any], dict[str, Any]]:
    """Each object gets a good box nine times in ten, and two sloppy ones of any class."""
    main = rng.choice(15, p=_SHARES)
    labels = np.where(rng.random(len(objects)) < 0.8, main, rng.choice(15, len(objects), p=_SHARES))
    found = np.flatnonzero(rng.random(len(objects)) < 0.9)
    source = np.concatenate([found, np.tile(np.arange(len(objects)), 2)])
    good = np.arange(len(source)) < len(found)
    noise = rng.normal(size=(len(source), 5)) * np.where(good, 0.06, 0.2)[:, None]
    boxes = objects[source]
    boxes[:, :2] += noise[:, :2] * boxes[:, 3:4]
    boxes[:, 2:4] *= np.exp(noise[:, 2:4])
    boxes[:, 4] += noise[:, 4]
    guesses = rng.choice(15, len(source) + len(clutter), p=_SHARES)
    right = np.flatnonzero(good | (rng.random(len(source)) < 0.5))
    guesses[right] = labels[source[right]]
    scores = 0.05 + 0.95 * rng.beta(0.8, 6, len(guesses))
    scores[: len(found)] = 0.05 + 0.95 * rng.beta(4, 1.5, len(found))
    order = np.argsort(-scores)
    prediction = {
        'img_id': img_id,
        'bboxes': np.vstack([boxes, clutter])[order].astype(np.float32),
        'scores': scores[order].astype(np.float32),
        'labels': guesses[order],
    }
    return prediction, {'img_id': img_id, 'bboxes': objects.astype(np.float32), 'labels': labels}


def patches(times: int = 1) -> Data:
    """5,297 images, 40% of them empty, with about 56,000 objects and 345,000 detections."""
    rng = np.random.default_rng(0)
    counts = np.ceil(rng.lognormal(1.76, 1.5, 5297)).clip(max=900) * (rng.random(5297) > 0.4)
    images = []
    for number, count in enumerate(np.tile(counts.astype(int), times)):
        length = min(450 / np.sqrt(count + 1), 120)
        objects, clutter = (_boxes(rng, n, 1024, length) for n in (count, rng.poisson(34.5)))
        img_id = f'P{number // 12:05}__1024__{number % 4 * 824}___{number // 4 % 3 * 824}'
        images.append(_image(rng, img_id, objects, clutter))
    predictions, truths = map(list, zip(*images))
    return predictions, truths


def without_ties(data: Data) -> Data:
    """DOTAMetric's AP depends on the order of tied scores, so comparing needs distinct ones."""
    scores = np.concatenate([prediction['scores'] for prediction in data[0]])
    order = scores.argsort()
    steps = np.arange(len(scores), dtype=np.int32)
    spread = np.maximum.accumulate(scores[order].view(np.int32) - steps) + steps
    scores[order] = spread.view(np.float32)
    ends = np.cumsum([len(prediction['scores']) for prediction in data[0]])
    return [{**p, 'scores': s} for p, s in zip(data[0], np.split(scores, ends))], data[1]


def scene(count: int, layout: str = 'spread') -> Data:
    """One image with five detections for each object.

    Args:
        layout: 'spread'; 'huge', with one object and one detection that cover the scene; or
            'row', with the objects side by side in a line.
    """
    rng = np.random.default_rng(0)
    side = 63 * np.sqrt(count)
    objects, clutter = (_boxes(rng, n, side, 30) for n in (count, int(count * 2.1)))
    if layout == 'huge':
        objects[0] = clutter[0] = side / 2, side / 2, side, side, 0
    if layout == 'row':
        for boxes in (objects, clutter):
            boxes[:, 0], boxes[:, 1] = np.linspace(0, 16 * count, len(boxes)), 500
            boxes[:, 4] = np.pi / 2
    prediction, truth = _image(rng, 'S', objects, clutter)
    return [prediction], [truth]


def cut(data: Data) -> Data:
    """A scene's detections as patches of 1,024 pixels, every 824, would report them."""
    (whole,), truths = data
    last, first = (np.floor((whole['bboxes'][:, :2] - back) / 824).clip(0) for back in (0, 200))
    cells = np.vstack(
        [np.column_stack([x[:, 0], y[:, 1]]) for x in (first, last) for y in (first, last)]
    )
    rows = np.unique(
        np.column_stack([cells, np.tile(np.arange(len(first)), 4)]).astype(int), axis=0
    )
    predictions = []
    for group in np.split(rows, np.flatnonzero(np.diff(rows[:, :2], axis=0).any(axis=1)) + 1):
        (x, y), own = group[0, :2] * 824, group[:, 2]
        patch = {name: whole[name][own] for name in ('bboxes', 'scores', 'labels')}
        patch['bboxes'][:, :2] -= x, y
        predictions.append({'img_id': f'S__1024__{x}___{y}', **patch})
    return predictions, truths


def write_text(folder: Path) -> None:
    """A labelTxt folder for 5,297 images, and a Task1 folder with a million lines."""
    predictions, truths = patches()
    rng, coordinates = np.random.default_rng(1), ' '.join(['%.1f'] * 8)
    for name in ('labelTxt', 'Task1'):
        (folder / name).mkdir()
    for truth in truths:
        rows = zip(corners(truth['bboxes']).tolist(), truth['labels'])
        text = ''.join(f'{coordinates % tuple(quad)} {CLASSES[label]} 0\n' for quad, label in rows)
        (folder / 'labelTxt' / f'{truth["img_id"]}.txt').write_text(text)
    lines: list[list[str]] = [[] for _ in CLASSES]
    total = sum(len(prediction['labels']) for prediction in predictions)
    repeats = iter(np.bincount(np.arange(1_000_000) % total).tolist())
    for found in predictions:
        for quad, score, label in zip(corners(found['bboxes']), found['scores'], found['labels']):
            for k in range(next(repeats)):
                moved = coordinates % tuple((quad + k * rng.normal(0, 2)).tolist())
                lines[label].append(f'{found["img_id"]} {score / (k + 1):.6f} {moved}\n')
    for name, own in zip(CLASSES, lines):
        (folder / 'Task1' / f'Task1_{name}.txt').write_text(''.join(own))


def write_lots(folder: Path) -> None:
    """Three CSV files about 50,000 images in 1,000 lots. Two in three have a defect."""
    rng = np.random.default_rng(0)
    files = {
        'labels': ['image,class,x1,y1,x2,y2'],
        'results': ['image,class,score,x1,y1,x2,y2'],
        'lots': ['image,lot'],
    }
    for k, (x, y) in enumerate(rng.integers(0, 900, (50_000, 2)).tolist()):
        files['labels'].append(f'i{k},dent,{x},{y},{x + 30},{y + 30}' if k % 3 else f'i{k}')
        files['results'].append(f'i{k},dent,{rng.random():.3f},{x + k % 15},{y},{x + 30},{y + 30}')
        files['lots'].append(f'i{k},L{k % 1000}')
    for name, rows in files.items():
        (folder / f'{name}.csv').write_text('\n'.join(rows))


def as_points(data: Data) -> Data:
    predictions, truths = (
        [{**own, 'bboxes': own['bboxes'][:, :2].copy()} for own in side] for side in data
    )
    return predictions, truths


def second_model(predictions: Records) -> Records:
    """The same detections, a little moved and with other scores."""
    rng = np.random.default_rng(2)
    return [
        {
            **own,
            'bboxes': own['bboxes'] * rng.normal(1, 0.001, own['bboxes'].shape).astype(np.float32),
            'scores': own['scores'] ** rng.lognormal(0, 0.2, len(own['scores'])).astype(np.float32),
        }
        for own in predictions
    ]


def coco_sized() -> Data:
    """5,000 images with 100 detections each, and about 37,000 objects, of which 1% are crowds."""
    rng, predictions, truths = np.random.default_rng(3), [], []
    shares = 1 / np.arange(1, 81) / (1 / np.arange(1, 81)).sum()

    def boxes(count: int) -> np.ndarray:
        sides = (rng.lognormal(4, 0.9, (count, 1)) * rng.lognormal(0, 0.3, (count, 2))).clip(2, 470)
        corner = rng.random((count, 2)) * ((640, 480) - sides)
        return np.hstack([corner, corner + sides])

    for img_id in range(1, 5001):
        objects = boxes(min(rng.geometric(1 / 7.4), 60)).round(2)
        labels = rng.choice(rng.choice(80, 3, p=shares), len(objects))
        source = np.concatenate([np.arange(len(objects)), rng.integers(0, len(objects), 30)])
        good = np.arange(len(source)) < len(objects)
        sides = np.tile(objects[source, 2:] - objects[source, :2], 2)
        noise = rng.normal(size=sides.shape) * np.where(good, 0.07, 0.16)[:, None]
        found = np.vstack([objects[source] + sides * noise.clip(-0.45, 0.45), boxes(100)])[:100]
        guesses, scores = rng.choice(80, 100, p=shares), 0.05 + 0.95 * rng.beta(0.8, 6, 100)
        right = np.flatnonzero(good | (rng.random(len(source)) < 0.5))
        guesses[right], scores[: len(objects)] = labels[source[right]], rng.beta(3, 2, len(objects))
        order = np.argsort(-scores)
        predictions.append(
            {
                'img_id': img_id,
                'bboxes': found[order].astype(np.float32),
                'scores': scores[order].astype(np.float32),
                'labels': guesses[order],
            }
        )
        crowd = rng.random(len(objects)) < 0.01
        truths.append({'img_id': img_id, 'bboxes': objects, 'labels': labels, 'iscrowd': crowd})
    return predictions, truths


def write_masks(folder: Path) -> None:
    """``labels.json`` and ``results.json``: :func:`coco_sized`, with an octagon in each box."""
    from pycocotools import mask

    octagon = (1 + np.exp(2j * np.pi * np.arange(8) / 8) + 1j).view(float) / 2

    def entries(records: Records, field: str, key: str) -> list[dict[str, Any]]:
        rows = []
        for record in records:
            corner, end = np.hsplit(record['bboxes'], 2)
            polygons = np.tile(corner, 8) + np.tile(end - corner, 8) * octagon
            rles = mask.frPyObjects(polygons.tolist(), 480, 640)
            for rle, label, value in zip(rles, record['labels'].tolist(), record[field].tolist()):
                rle['counts'] = rle['counts'].decode()
                about = {'image_id': record['img_id'], 'category_id': label, key: +value}
                rows.append({**about, 'segmentation': rle})
        return rows

    predictions, truths = coco_sized()
    objects = entries(truths, 'iscrowd', 'iscrowd')
    for number, entry in enumerate(objects, 1):
        rle = entry['segmentation']
        entry.update(id=number, area=float(mask.area(rle)), bbox=mask.toBbox(rle).tolist())
    labels = {
        'info': {},
        'images': [{'id': truth['img_id'], 'width': 640, 'height': 480} for truth in truths],
        'categories': [{'id': k, 'name': name} for k, name in enumerate(COCO_CLASSES)],
        'annotations': objects,
    }
    (folder / 'labels.json').write_text(json.dumps(labels))
    (folder / 'results.json').write_text(json.dumps(entries(predictions, 'scores', 'score')))


def write_mask_images(folder: Path, images: int, side: int, objects: int) -> None:
    """``labels/`` and ``results/``, with round spots, of which every tenth is found elsewhere."""
    from PIL import Image, ImageDraw

    rng = np.random.default_rng(0)
    for number in range(images):
        corners, sizes = rng.uniform(0, side, (objects, 2)), rng.uniform(4, 40, (objects, 2))
        moved = corners + np.where(rng.random((objects, 1)) < 0.1, 50, 1)
        for name, places in (('labels', corners), ('results', moved)):
            image = Image.new('L', (side, side))
            for box in np.hstack([places, places + sizes]).tolist():
                ImageDraw.Draw(image).ellipse(box, 255)
            (folder / name).mkdir(parents=True, exist_ok=True)
            image.save(folder / name / f'{number}.png')


def write_training_set(folder: Path, objects: int) -> None:
    """One scene with DOTA's labels, and a tenth as many false alarms."""
    from PIL import Image

    rng, side = np.random.default_rng(0), round(60 * math.sqrt(objects))
    labelled, alarms = (
        corners(_boxes(rng, n, side, 20)).round(1) for n in (objects, objects // 10)
    )
    for name, form, quads in (
        ('labels/scene.txt', '{} ship 0\n', labelled),
        ('results/Task1_ship.txt', 'scene 0.9 {}\n', np.vstack([labelled, alarms])),
    ):
        (folder / name).parent.mkdir(parents=True)
        (folder / name).write_text(''.join(form.format(' '.join(map(str, q))) for q in quads))
    Image.new('L', (side, side)).save(folder / 'scene.png')


def with_columns(data: Data) -> Data:
    """Five about each object: a grade, a distance, a flag, a word and a share."""
    rng, (predictions, truths) = np.random.default_rng(0), data
    for truth in truths:
        count = len(truth['labels'])
        truth['attributes'] = {
            'occlusion': rng.integers(0, 3, count),
            'range_m': rng.uniform(0, 200, count),
            'night': rng.random(count) < 0.5,
            'severity': rng.choice(['minor', 'major'], count),
            'visibility': rng.random(count),
        }
    return predictions, truths


def coastline(side: float, corners: int) -> np.ndarray:
    """An island that fills half of a square, with bays of every size."""
    rng, waves = np.random.default_rng(0), np.arange(1, corners // 2 + 2)
    rough = np.fft.irfft(np.exp(2j * np.pi * rng.random(len(waves))) / waves**1.2, corners)
    radii = side * (0.38 + 0.1 * rough / abs(rough).max())
    return side / 2 + (radii * np.exp(2j * np.pi * np.arange(corners) / corners))[:, None].view(
        float
    )


def write_buildings(folder: Path, count: int) -> None:
    """``labels.geojson`` and ``results.geojson`` in UTM, with polygons of twelve corners."""
    rng = np.random.default_rng(0)
    centres = (5e5 + 4e6j) + 40 * math.sqrt(count) * (rng.random(count) + 1j * rng.random(count))
    for name, about in (('labels', {}), ('results', {'score': 0.5})):
        rings = rng.uniform(6, 10, (count, 12)) * np.exp(2j * np.pi * np.arange(12) / 12)
        rings = (
            (centres[:, None] + rings).take([*range(12), 0], axis=1)[..., None].view(float).round(2)
        )
        shapes = ({'type': 'Polygon', 'coordinates': [ring]} for ring in rings.tolist())
        features = [{'type': 'Feature', 'properties': about, 'geometry': own} for own in shapes]
        system = {'type': 'name', 'properties': {'name': 'urn:ogc:def:crs:EPSG::32616'}}
        document = {'type': 'FeatureCollection', 'crs': system, 'features': features}
        (folder / f'{name}.geojson').write_text(json.dumps(document))


def write_json(folder: Path, rotated: bool = False, images: int | None = None) -> None:
    """``labels.json`` and ``results.json``: :func:`coco_sized` as MMDetection writes it, or
    :func:`patches` with each box under ``obb``, where hotcoco looks for it."""

    def shape(box: list[float]) -> dict[str, list[float]]:
        return {'obb': box} if rotated else {'bbox': [*box[:2], box[2] - box[0], box[3] - box[1]]}

    def entries(records: Records, field: str, key: str) -> list[dict[str, Any]]:
        return [
            {'image_id': image, **shape(box), key: +value, 'category_id': label + 1}
            for image, record in enumerate(records, 1)
            for box, label, value in zip(
                record['bboxes'].tolist(),
                record['labels'].tolist(),
                record.get(field, 0 * record['labels']).tolist(),
            )
        ]

    data = without_ties(patches()) if rotated else coco_sized()
    predictions, truths = (side[:images] for side in data)
    width, height = (1024, 1024) if rotated else (640, 480)
    classes = CLASSES if rotated else COCO_CLASSES
    labels = {
        'info': {},
        'images': [
            {'id': k, 'file_name': f'{k:012}.jpg', 'width': width, 'height': height}
            for k in range(1, len(truths) + 1)
        ],
        'categories': [{'id': k, 'name': name} for k, name in enumerate(classes, 1)],
        'annotations': [
            {**entry, 'id': k, 'area': math.prod(entry['obb' if rotated else 'bbox'][2:4])}
            for k, entry in enumerate(entries(truths, 'iscrowd', 'iscrowd'), 1)
        ],
    }
    (folder / 'labels.json').write_text(json.dumps(labels))
    (folder / 'results.json').write_text(json.dumps(entries(predictions, 'scores', 'score')))


def write_day(folder: Path) -> None:
    """A day at 25 frames a second, with a million detections. ``frames/`` has tables with video,
    frame and track, and ``images/`` the same boxes on images."""
    rng, frames = np.random.default_rng(0), 24 * 3600 * 25
    track = np.arange(2000).repeat(125)
    frame = rng.integers(1, frames - 125, 2000)[track] + np.tile(np.arange(125), 2000)
    corner = rng.uniform(0, 1000, (2000, 2))[track] + (frame % 1000)[:, None] / 2
    seen = np.flatnonzero(rng.random(len(track)) < 0.8)
    clutter = 1_000_000 - len(seen)
    near = corner[seen] + rng.normal(0, 3, (len(seen), 2))
    sides = {
        'labels': ('track', track, frame, corner),
        'results': (
            'score',
            np.append(rng.beta(5, 2, len(seen)), rng.beta(2, 5, clutter)).round(4),
            np.append(frame[seen], rng.integers(1, frames, clutter)),
            np.vstack([near, rng.uniform(0, 1500, (clutter, 2))]),
        ),
    }
    for kind, mark in (('frames', ','), ('images', '_')):
        (folder / kind).mkdir()
        for name, (role, values, numbers, places) in sides.items():
            order = np.argsort(numbers, kind='stable')
            rows = zip(
                numbers[order].tolist(), values[order].tolist(), places[order].round(1).tolist()
            )
            head = f'{"video,frame" if kind == "frames" else "image"},class,{role},xmin,ymin,w,h\n'
            text = ''.join(f'gate{mark}{k},person,{v},{x},{y},40,90\n' for k, v, (x, y) in rows)
            (folder / kind / f'{name}.csv').write_text(head + text)
    (folder / 'frames/videos.csv').write_text(f'video,frames,fps\ngate,{frames},25\n')


def write_mot(folder: Path) -> None:
    """Four videos of the size of MOT20's training set: 9,000 frames and 1.1 million objects."""
    rng, frames, tracks, length = np.random.default_rng(0), 2250, 560, 500
    (folder / 'results').mkdir()
    for name in ('a', 'b', 'c', 'd'):
        track, age = np.arange(tracks).repeat(length), np.tile(np.arange(length), tracks)
        frame = rng.integers(1, frames - length, tracks)[track] + age
        corner = (
            rng.uniform(0, 1500, (tracks, 2))[track]
            + rng.normal(0, 0.5, (tracks, 2))[track] * age[:, None]
        )
        rows = np.column_stack(
            [frame, track + 1, corner, np.tile([40, 100, 1, 1, 1], (len(age), 1))]
        )
        (folder / 'gt' / name / 'gt').mkdir(parents=True)
        np.savetxt(folder / 'gt' / name / 'gt/gt.txt', rows, '%.6g', ',')
        about = f'[Sequence]\nname={name}\nframeRate=25\nseqLength={frames}\n'
        (folder / 'gt' / name / 'seqinfo.ini').write_text(about)
        found = np.column_stack([rows[:, :7], np.full((len(age), 3), -1)])[
            rng.random(len(age)) < 0.8
        ]
        found[:, 2:6] += rng.normal(0, 4, (len(found), 4))
        found[:, 6] = rng.random(len(found))
        np.savetxt(folder / f'results/{name}.txt', found[np.argsort(found[:, 0])], '%.6g', ',')
