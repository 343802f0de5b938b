"""Seeded mixes of data and options, and each door as a function of them."""

import json
import logging
import math
import re
from typing import Any, NamedTuple

import numpy as np
from support import CLASSES, as_samples, needs, random_set, run_metric, spread_set, write

from mmrotate_falsealarm import Evaluator, InputError, evaluate, formats

CHOICES = {
    'iou_thrs': [[0.3], [0.5, 0.75]],
    'class_iou_thrs': [{'ship': 0.3}],
    'score_thr': [0.4, {'*': 0.2, 'ship': 0.6}, 'best_f1', 'target', 'lowest_cost', 2.0],
    'miss_cost': [3.0],
    'protocol': ['coco'],
    'eval_mode': ['area'],
    'matching': ['coco'],
    'criterion': ['centre', 'distance:8', 'cover:0.5', {'ship': 'distance:6'}],
    'ignore_duplicates': [True],
    'use_legacy_coordinate': [True],
    'level': ['image', 'scene', 'event'],
    'gsd': [10.0],
    'only_images': [['P000', 'P001', 'P003'], ['P999']],
    'only_classes': [['ship', 'plane'], ['boat']],
    'ignore_classes': [['plane']],
    'class_groups': [{'craft': ['ship', 'plane']}],
    'ignore_where': [['box_height<25'], ['grade>1', 'size>=40'], ['colour=red']],
    'only_within': ['zone.json'],
    'ignore_within': ['strip.json'],
    'scene_pattern': [r'(P\d\d)'],
    'by': [['size'], ['density', 'aspect'], ['grade', 'box_width']],
    'scale_ranges': [[(0.0, 30.0), (30.0, 1000.0)]],
    'classwise': [True],
    'max_miss_rate': [0.5, {'ship': 0.4}, {'grade:2': 0.4}],
    'max_false_alarm_rate': [0.6],
    'max_fppi': [2.0],
    'max_escape_rate': [0.5],
    'min_map': [0.2],
    'confidence': [0.9],
    'trust_inputs': [True],
}
DOUBT = 'looks misread'


class Mix(NamedTuple):
    predictions: list
    truths: list
    options: dict


class Answer(NamedTuple):
    figures: Any = None
    notes: Any = None
    refusal: Any = None


def mix(seed):
    rng = np.random.default_rng(seed)
    width = rng.choice([4, 5, 8])
    if rng.random() < 0.5:
        predictions, truths = random_set(seed, 8, width, rng.random() < 0.5, True, np.float64)
    else:
        predictions, truths = spread_set(seed, 24, width=width)
    fault = rng.choice(
        ['none', 'shifted', 'absent class', 'stray label', 'skewed'], p=[0.5, 0.1, 0.15, 0.1, 0.15]
    )
    for found, truth in zip(predictions, truths):
        truth.update(width=1000, height=1000)
        for end in ('', '_ignore')[: 1 + ('labels_ignore' in truth)]:
            truth[f'attributes{end}'] = dict(grade=np.arange(len(truth[f'labels{end}'])) % 3)
        found['bboxes'] = found['bboxes'].round(2)  # So that x y w h gives the corners back.
        if fault == 'shifted':
            found['labels'] = found['labels'] + 1
        elif fault == 'absent class':
            found['labels'] = found['labels'] % 2
        elif fault == 'stray label':
            found['labels'][:1] = 7
        elif fault == 'skewed' and width == 8:
            truth['bboxes'] = truth['bboxes'] + rng.normal(0, 3, truth['bboxes'].shape)
    names = rng.permutation(list(CHOICES))[: rng.integers(0, 5)].tolist()
    options = {name: CHOICES[name][rng.integers(len(CHOICES[name]))] for name in names}
    if options.get('level') == 'event':
        options.update(fps=2, scene_pattern=r'(P\d\d)', confirm='2/3', cooldown=1)
    write('zone.json', dict(shapes=[dict(points=[[0, 0], [700, 0], [60, 60], [0, 700]])]))
    write('strip.json', dict(shapes=[dict(shape_type='rectangle', points=[[0, 20], [999, 45]])]))
    return Mix(predictions, truths, options)


def flags(options):
    def words(value):
        if isinstance(value, dict):
            return [f'{key}={",".join(words(item))}' for key, item in value.items()]
        if isinstance(value, (list, tuple)):
            return [','.join(words(item)) for item in value]
        return [] if value is True else [str(value)]

    return [
        w for name, value in options.items() for w in ('--' + name.replace('_', '-'), *words(value))
    ]


def _shape(box):
    box = np.asarray(box).tolist()
    if len(box) == 4:
        return dict(bbox=[*box[:2], box[2] - box[0], box[3] - box[1]])
    return dict(bbox=box)


def write_files(predictions, truths):
    """As COCO's labels and results, and what it takes to read them."""
    images = [dict(id=t['img_id'], width=t['width'], height=t['height']) for t in truths]
    objects = [
        dict(
            image_id=t['img_id'], category_id=int(label), ignore=ignore, grade=k % 3, **_shape(box)
        )
        for t in truths
        for ignore, end in enumerate(['', '_ignore'])
        for k, (box, label) in enumerate(zip(t.get('bboxes' + end, []), t.get('labels' + end, [])))
    ]
    categories = [dict(id=label, name=name) for label, name in enumerate(CLASSES)]
    write('gt.json', dict(images=images, annotations=objects, categories=categories))
    found = [
        dict(image_id=p['img_id'], category_id=int(label), score=float(score), **_shape(box))
        for p in predictions
        for box, label, score in zip(p['bboxes'], p['labels'], p['scores'])
    ]
    write('found.json', found)
    return dict(classes=CLASSES, category_ids='from-0')


def _refusal(message):
    return Answer(refusal=DOUBT if re.search('trust.inputs', message) else message)


def _of_result(compute, less=()):
    try:
        result = compute()
        return Answer(result.metrics, set(result.notes) - set(map(str, less)))
    except InputError as error:
        return _refusal(str(error))


def by_evaluate(predictions, truths, options):
    return _of_result(lambda: evaluate(predictions, truths, CLASSES, **options))


def by_load(predictions, truths, options):
    inputs = formats.load('gt.json', 'found.json', **write_files(predictions, truths))
    sides = inputs.predictions, inputs.ground_truths, inputs.classes
    return _of_result(lambda: evaluate(*sides, **options), inputs.notes)


def by_evaluator(predictions, truths, options):
    def compute():
        evaluator = Evaluator(CLASSES, **options)
        for start in range(0, len(truths), 5):
            evaluator.update(predictions[start : start + 5], truths[start : start + 5])
        return evaluator.compute()

    return _of_result(compute)


def by_command(command, predictions, truths, options):
    reading = write_files(predictions, truths)
    done = command('gt.json', 'found.json', *flags({**reading, **options}), '--json', '-')
    if done.status == 2:
        return _refusal(done.err.strip().partition('falsealarm: error: ')[2])
    document = json.loads(done.out)
    figures = {key: math.nan if v is None else v for key, v in document['metrics'].items()}
    about_files = formats.load('gt.json', 'found.json', **reading).notes
    return Answer(figures, set(document['notes']) - set(map(str, about_files)))


def by_metric(predictions, truths, options):
    kind = needs('mmrotate_falsealarm.metric').FalseAlarmMetric
    if 'grade' in str(options) or 'colour' in str(options):  # A data set brings no such column.
        write_files(predictions, truths)
        options = dict(dict(ann_file='gt.json', protocol=None), **options)
    samples = [dict(one, ori_shape=(1000, 1000)) for one in as_samples(predictions, truths)]
    logger, lines = needs('mmengine').MMLogger.get_current_instance(), []
    handler = logging.Handler()
    handler.emit = lambda record: lines.append(record.getMessage())
    logger.addHandler(handler)
    try:
        metrics = run_metric(kind(**options), samples, batch=5)
    except InputError as error:
        return _refusal(str(error))
    finally:
        logger.removeHandler(handler)
    if 'trust_inputs=True' in lines[-1]:
        return Answer(refusal=DOUBT)
    figures = {key.partition('/')[2]: value for key, value in metrics.items()}
    ours = {key: v for key, v in figures.items() if not re.match(r'bbox_|.*_precision', key)}
    return Answer(ours, {line for line in lines if not line.startswith(('\n', 'The JSON is'))})
