"""Data for tests, and an IoU that shares nothing with ours."""

import importlib
import json
import math
import os
import socket
import subprocess
import sys
import tracemalloc
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
from hypothesis import strategies as st
from PIL import Image
from shapely import MultiPoint, Polygon

ROOT = Path(__file__).resolve().parents[1]
CLASSES = ['plane', 'ship', 'small-vehicle']
seeds = st.integers(0, 2**31)
rules = st.sampled_from(['voc', 'coco'])


def needs(module):
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        pytest.skip(f'this environment has no {error.name}', allow_module_level=True)


def cases(name):
    return json.loads((ROOT / 'tests' / 'cases' / f'{name}.json').read_text())


def quad(box):
    if len(box) == 4:
        x1, y1, x2, y2 = map(float, box)
        return [x1, y1, x2, y1, x2, y2, x1, y2]
    if len(box) == 5:
        x, y, w, h, angle = map(float, box)
        turn = complex(math.cos(angle), math.sin(angle))
        signs = [(-1, -1), (1, -1), (1, 1), (-1, 1)]
        points = [complex(x, y) + complex(i * w, j * h) / 2 * turn for i, j in signs]
        return [part for point in points for part in (point.real, point.imag)]
    return list(map(float, box))


def polygon(box):
    points = np.reshape(quad(box), (4, 2))
    shape = Polygon(points)
    return shape if shape.is_valid else MultiPoint(points).convex_hull


def shapely_iou(a, b):
    a, b = polygon(a), polygon(b)
    if a.area == 0 or b.area == 0:
        return 0.0
    # On a fixed grid, because GEOS's floating overlay can itself fail on collinear edges.
    shared = a.intersection(b, grid_size=1e-10).area
    return shared / (a.area + b.area - shared)


def random_boxes(rng, count, width=5, side=100):
    centres, sizes = rng.uniform(0, side, (count, 2)), rng.uniform(12, 45, (count, 2))
    boxes = np.column_stack([centres, sizes, rng.uniform(-1.5, 1.5, count)])
    return with_width(boxes, width)


def with_width(boxes, width):
    if width == 4:
        return np.hstack([boxes[:, :2] - boxes[:, 2:4] / 2, boxes[:, :2] + boxes[:, 2:4] / 2])
    return np.array([quad(box) for box in boxes]).reshape(-1, 8) if width == 8 else boxes


def random_set(seed, images=6, width=5, ignored=True, ties=False, dtype=np.float32):
    """Crowded images, some of them empty, with every kind of error."""
    rng = np.random.default_rng(seed)
    predictions, truths = [], []
    for number in range(images):
        count = rng.integers(0 if number else 3, 9)
        objects, labels = random_boxes(rng, count), rng.integers(0, 3, count)
        twins = rng.random(count) < 0.2
        objects[twins] = objects[:1] + rng.normal(0, [2, 2, 1, 1, 0.05], (twins.sum(), 5))
        source = np.repeat(np.arange(count), rng.integers(0, 4, count))
        near = objects[source] + rng.normal(0, [2.5, 2.5, 1.5, 1.5, 0.1], (len(source), 5))
        boxes = np.vstack([near, random_boxes(rng, rng.integers(0 if number else 1, 4))])
        guesses = rng.integers(0, 3, len(boxes))
        right = np.flatnonzero(rng.random(len(source)) < 0.8)
        guesses[right] = labels[source[right]]
        scores = rng.random(len(boxes)).round(1 if ties else 12)
        objects, boxes = (with_width(b, width).astype(dtype) for b in (objects, boxes))
        skip = (rng.random(count) < 0.2) & (np.arange(count) > 0) & ignored
        name = f'P{number:03}'
        predictions.append(
            dict(img_id=name, bboxes=boxes, scores=scores.astype(dtype), labels=guesses)
        )
        truth = dict(img_id=name, bboxes=objects[~skip], labels=labels[~skip])
        truths.append(dict(truth, bboxes_ignore=objects[skip], labels_ignore=labels[skip]))
    return predictions, truths


def ship(x, y=50, w=20, h=10):
    return [x, y, w, h, 0]


def found(boxes, scores, labels=None, img_id='a'):
    return dict(img_id=img_id, bboxes=boxes, scores=scores, labels=labels or [0] * len(boxes))


def truth(boxes, labels=None, img_id='a', **more):
    return dict(img_id=img_id, bboxes=boxes, labels=labels or [0] * len(boxes), **more)


def counts(metrics, prefix=''):
    return tuple(metrics[prefix + key] for key in ('tp', 'fp', 'fn'))


def assert_figures(metrics, expected, tolerance=1e-6):
    """``None`` stands for NaN on either side."""
    keys = sorted(expected)
    actual, wanted = (np.array([side[key] for key in keys], float) for side in (metrics, expected))
    np.testing.assert_allclose(actual, wanted, rtol=0, atol=tolerance, err_msg=str(keys))


def as_samples(predictions, truths, dtype=None, device='cpu'):
    """What mmengine hands to a metric."""
    torch = needs('torch')

    def instances(record, suffix=''):
        names = [name for name in ('bboxes', 'scores', 'labels') if name + suffix in record]
        tensors = {name: torch.tensor(record[name + suffix], device=device) for name in names}
        return {k: v.to(dtype) if dtype and k != 'labels' else v for k, v in tensors.items()}

    return [
        dict(
            img_id=own['img_id'],
            pred_instances=instances(prediction),
            gt_instances=instances(own),
            ignored_instances=instances(own, '_ignore'),
        )
        for prediction, own in zip(predictions, truths)
    ]


def run_metric(metric, samples, classes=CLASSES, batch=1):
    from mmengine.evaluator import Evaluator

    evaluator = Evaluator(metric)
    evaluator.dataset_meta = dict(classes=classes)
    for start in range(0, len(samples), batch):
        evaluator.process(samples[start : start + batch])
    return evaluator.evaluate(len(samples))


def write(path, content):
    path = Path(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, (dict, list)):
        content = json.dumps(content)
    path.write_bytes(content.encode() if isinstance(content, str) else content)
    return path


def write_dota(predictions, truths, classes=CLASSES):
    """The folders ``labels`` and ``results``, with ignored objects marked difficult."""

    def text(box):
        return ' '.join(map(repr, quad(box)))

    for own in truths:
        rows = [
            f'{text(box)} {classes[label]} {difficult}\n'
            for difficult, suffix in enumerate(['', '_ignore'])
            for box, label in zip(own.get('bboxes' + suffix, []), own.get('labels' + suffix, []))
        ]
        write(f'labels/{own["img_id"]}.txt', ''.join(rows))
    for number, name in enumerate(classes):
        rows = [
            f'{own["img_id"]} {score} {text(box)}\n'
            for own in predictions
            for box, score, label in zip(own['bboxes'], own['scores'], own['labels'])
            if label == number
        ]
        write(f'results/Task1_{name}.txt', ''.join(rows))


def run_script(folder, *words):
    """Run Python in a folder, and return what it printed."""
    environment = {**os.environ, 'OMP_NUM_THREADS': '1', 'GLOO_SOCKET_IFNAME': 'lo'}
    command = [sys.executable, *map(str, words)]
    done = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr[-3000:]
    return done.stdout


@contextmanager
def peak_memory():
    """Yields a function that gives the most bytes that Python and NumPy held in the block."""
    tracemalloc.start()
    try:
        yield lambda: peak
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()


def spread_set(seed, images=40, recall=0.8, clutter=1.0, width=5):
    """Objects that lie apart, with a decent detector: what a sound input looks like."""
    rng = np.random.default_rng(seed)
    predictions, truths = [], []
    for number in range(images):
        count = rng.integers(1, 6)
        cells = rng.permutation(25)[: count + min(rng.poisson(clutter), 9)]
        centres = np.column_stack(np.divmod(cells, 5)) * 180 + rng.uniform(90, 150, (len(cells), 2))
        sizes = rng.uniform([40, 12], [90, 24], (len(cells), 2))
        boxes = np.column_stack([centres, sizes, rng.uniform(-1.5, 1.5, len(cells))])
        labels, is_real = rng.integers(0, 3, len(cells)), np.arange(len(cells)) < count
        seen = ~is_real | (rng.random(len(cells)) < recall)
        scores = np.where(
            is_real, rng.uniform(0.4, 1, len(cells)), rng.uniform(0.05, 0.6, len(cells))
        )
        guesses = with_width(boxes + rng.normal(0, [0.5, 0.5, 1, 0.5, 0.01], boxes.shape), width)
        name = f'P{number:03}'
        predictions.append(
            dict(img_id=name, bboxes=guesses[seen], scores=scores[seen], labels=labels[seen])
        )
        truths.append(
            dict(img_id=name, bboxes=with_width(boxes, width)[is_real], labels=labels[is_real])
        )
    return predictions, truths


def write_image(path, size=(120, 120), **how):
    Image.new('RGB', size, 'teal').save(write(path, ''), **how)
    return str(path)


def free_port():
    with socket.socket() as probe:
        probe.bind(('127.0.0.1', 0))
        return probe.getsockname()[1]


def write_mask(path, size=(200, 200), rects=(), mode='L', fill=0, palette=None, **how):
    """Each rectangle is x, y, width, height and a value."""

    def colour(value):
        return tuple(value) if isinstance(value, (list, tuple)) else value

    image = Image.new(mode, tuple(size), colour(fill))
    for x, y, width, height, value in rects:
        image.paste(Image.new(mode, (width, height), colour(value)), (x, y))
    if palette:
        image.putpalette(palette)
    image.save(write(path, ''), **how)
    return path


def write_case(case):
    for name, content in case['files'].items():
        if name.endswith('/'):
            Path(name).mkdir()
        elif isinstance(content, dict) and content.keys() == {'text', 'encoding'}:
            write(name, content['text'].encode(content['encoding']))
        elif isinstance(content, dict) and name.endswith('.png'):
            write_mask(name, **content)
        else:
            write_image(name, tuple(content)) if name.endswith('.png') else write(name, content)
