"""Two sets of results without labels, and deploying a threshold for each class."""

import json

import numpy as np
import pytest
from hypothesis import given
from support import CLASSES, found, quad, random_set, seeds, ship, spread_set, write, write_dota

from mmrotate_falsealarm import InputError, agree, evaluate, passes_threshold
from mmrotate_falsealarm.geometry.shapes import enclosing


def changed(records, **changes):
    """With the noise of a lower precision, and with a function applied to some fields."""
    rng, noisy = np.random.default_rng(1), []
    for own in records:
        own = dict(own, scores=own['scores'] + rng.normal(0, 1e-4, len(own['scores'])))
        own['bboxes'] = own['bboxes'] * rng.normal(1, 1e-4, own['bboxes'].shape)
        noisy.append({**own, **{key: change(own[key]) for key, change in changes.items()}})
    return noisy


def thrice(boxes):
    return np.vstack([boxes, boxes + np.eye(5)[0], boxes + 2 * np.eye(5)[1]])


FAULTS = [
    ('shift', '+24 in x and -16 in y', dict(bboxes=lambda b: np.add(b, [24, -16, 0, 0, 0]))),
    ('scale', 'factor 0.625', dict(bboxes=lambda b: b * [0.625, 0.625, 0.625, 0.625, 1])),
    ('scale', 'factor 1.05', dict(bboxes=lambda b: b * [1.05, 1.05, 1.05, 1.05, 1])),
    ('scale', ' to ', dict(bboxes=lambda b: b * [*[1.2 + len(b) / 5] * 4, 1])),
    (
        'padding',
        'factor 0.5,',
        dict(bboxes=lambda b: b * [0.5, 0.5, 0.5, 0.5, 1] + [0, 80, 0, 0, 0]),
    ),
    ('angle', 'in degrees.', dict(bboxes=lambda b: b * [1, 1, 1, 1, 180 / np.pi])),
    ('angle', 'other way.', dict(bboxes=lambda b: b * [1, 1, 1, 1, -1])),
    ('angle', '90 degrees', dict(bboxes=lambda b: b[:, [0, 1, 3, 2, 4]])),
    (
        'angle',
        'do not',
        dict(bboxes=lambda b: np.reshape([quad(x) for x in b * [1, 1, 1, 1, -1]], (-1, 8))),
    ),
    ('classes', 'plane -> ship, ship -> plane', dict(labels=lambda k: np.array([1, 0, 2])[k])),
    ('classes', '? -> small-vehicle', dict(labels=lambda k: k + 1)),
    ('scores', 'shifted', dict(scores=lambda s: s - 0.1)),
    ('scores', 'shifted', dict(scores=lambda s: s**0.7)),
    ('scores', 'shifted', dict(scores=lambda s: s / 10)),
    ('threshold', 'both', dict(scores=lambda s: s + 0.05 * np.sin(999 * s))),
    (
        'nms',
        'missing in B',
        dict(
            bboxes=thrice,
            scores=lambda s: np.r_[s, s - 0.01, s - 0.02],
            labels=lambda k: np.tile(k, 3),
        ),
    ),
    ('unknown', 'None', dict(bboxes=lambda b: b[::-1] + 5000 * np.sin(len(b)) * np.eye(5)[1])),
]


@pytest.mark.parametrize(('name', 'words', 'changes'), FAULTS)
@pytest.mark.parametrize('images', [10, 300])
def test_each_fault_is_named(name, words, changes, images):
    a = spread_set(0, images, clutter=3)[0]
    result = agree(a, changed(a, **changes), CLASSES, score_thr=0.45)
    assert (result.verdict.status, result.cause['name']) == ('fail', name), result.cause
    assert words in result.cause['text']


def test_horizontal_boxes_stretched_along_one_axis_and_images_that_one_side_lacks():
    a = spread_set(0, width=4)[0]
    cause = agree(a, changed(a, bboxes=lambda b: b * [1, 0.75, 1, 0.75]), CLASSES).cause
    assert 'factor 1 in x and 0.75 in y' in cause['text']
    assert (
        agree(a, a[:20], CLASSES).cause['name']
        == agree(a[9:], a, CLASSES).cause['name']
        == 'images'
    )


def cut(records, keep):
    return [{k: v if k == 'img_id' else v[keep(own)] for k, v in own.items()} for own in records]


@given(seeds)
def test_the_counts_are_those_of_an_evaluation_against_a(seed):
    a, b = random_set(seed)[0], random_set(seed)[0]
    rng, thr = np.random.default_rng(seed), {'*': 0.3, 'ship': 0.5}
    b = changed(b[1:], scores=lambda s: s + rng.normal(0, 0.1, len(s)), bboxes=lambda x: x + 0.1)
    kept = cut(a, lambda own: passes_threshold(own['scores'], own['labels'], thr, CLASSES))
    expected = evaluate(
        b, [{**own, 'scores': None} for own in kept], CLASSES, score_thr=thr, trust_inputs=True
    )
    metrics, hits = agree(a, b, CLASSES, score_thr=thr).metrics, expected.detections
    assert [metrics[k] for k in ('same', 'new', 'lost')] == [
        expected.metrics[k] for k in ('tp', 'fp', 'fn')
    ]
    if metrics['same']:
        assert metrics['median_iou'] == pytest.approx(
            np.median(hits['iou'][hits['verdict'] == 'hit'])
        )
        scores = np.concatenate([own['scores'] for own in b])
        wanted = min(metrics['same'] + metrics['lost'], len(scores))
        assert (scores >= metrics['equal_count_score_thr']).sum() == wanted


def test_crossing_the_threshold_is_told_from_being_gone():
    a = [found([ship(50 * k) for k in range(5)], [0.9, 0.8, 0.52, 0.7, 0.45])]
    b = [found([ship(50 * k) for k in (0, 1, 2, 4, 9)], [0.88, 0.76, 0.48, 0.55, 0.6])]
    metrics = agree(a, b, CLASSES, score_thr=0.5).metrics
    expected = dict(same=2, lost=2, new=2, lost_by_score=1, new_by_score=1, changed_rate=2 / 3)
    assert {key: metrics[key] for key in expected} == expected
    assert metrics['median_score_shift'] == pytest.approx(-0.03)


def test_a_copy_agrees_even_with_twins_and_boxes_without_an_area():
    a = [found([ship(50), ship(50), ship(90, w=0)], [0.9, 0.8, 0.7])]
    assert agree(a, a, CLASSES, max_changed=0).verdict.status == 'pass'


def test_the_command(here, command):
    a = spread_set(0, 400)[0]
    for name, records in dict(a=a, b=changed(a), far=changed(a, **FAULTS[0][2])).items():
        write_dota(records, [])
        (here / 'results').rename(name)

    def run(*words):
        done = command(*words, '--json', '-', verb='agree')
        return done.status, json.loads(done.out), done.err

    status, document, _ = run('--score-thr', 0.3, 'a', 'b', '--confidence', 0.95)
    assert (status, document['cause'], document['metrics']['same'] > 1000) == (0, None, True)
    status, document, text = run('a', 'b', '--confidence', 0.95, '--max-changed', 0.001)
    assert (status, document['verdict']['status'], 'at least' in text) == (1, 'unproven', True)
    status, document, text = run('a', 'far')
    assert (status, document['cause']['name'], 'shift of +24' in text) == (1, 'shift', True)
    for words in (['a', 'b', '--score-thr', 2], [write('none.json', [])] * 2):
        status, document, text = run(*words, '--max-changed', 1)
        assert (status, 'nothing is proved' in text) == (1, True)
    assert command('a', 'b', '--score-thr', 'best_f1', verb='agree').status == 2


def test_thresholds_keep_what_an_evaluation_keeps():
    (predictions, truths), thr = random_set(0, ties=True), {'plane': 0.7, 'ship': 0.3}
    kept = cut(
        predictions, lambda own: passes_threshold(own['scores'], own['labels'], thr, CLASSES)
    )
    a, b = evaluate(kept, truths, CLASSES), evaluate(predictions, truths, CLASSES, score_thr=thr)
    assert [a.metrics[k] for k in ('tp', 'fp')] == [b.metrics[k] for k in ('tp', 'fp')]
    assert passes_threshold(np.float32([0.7]), [0], thr, CLASSES).all()
    assert passes_threshold([], [], thr, CLASSES).shape == (0,)
    with pytest.raises(InputError, match='from 0 to 2'):
        passes_threshold([0.5], [3], thr, CLASSES)


def test_an_export_that_has_lost_its_angles_does_not_pass():
    a = spread_set(0)[0]
    b = changed(a, bboxes=lambda x: enclosing(np.array(x).reshape(-1, 5)))
    for sides in ((a, b), (b, a)):
        assert 'only the horizontal boxes' in agree(*sides, CLASSES).cause['text']
    fewer = cut(a, lambda own: own['labels'] != 1)
    assert agree(a, fewer, CLASSES).cause['name'] == agree(a, [], CLASSES).cause['name'] == 'fewer'


def test_classes_that_count_from_1(here, command):
    write('a.json', [dict(image_id='x', category_id=3, score=1, bbox=[0, 0, 9, 9])])
    write('b/x.json', dict(labels=[2], scores=[1], bboxes=[[0, 0, 9, 9]]))
    words = 'a.json', 'b', '--classes', *CLASSES
    assert '--category-ids from-1' in command(*words, verb='agree').err
    assert command(*words, '--category-ids', 'from-1', verb='agree').status == 0
