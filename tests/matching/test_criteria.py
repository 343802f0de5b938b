"""Each criterion, against a plain version that is written with Shapely."""

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from shapely import Point
from support import CLASSES, counts, found, polygon, quad, random_set, rules, seeds, ship, truth

from mmrotate_falsealarm import InputError, evaluate

criteria = st.sampled_from(['centre', 'distance:4', 'distance:25', 'cover:0.3', 'cover:0.9'])


def closeness(criterion, box, other):
    """Higher is closer, and None does not fit."""
    kind, _, amount = criterion.partition(':')
    if kind == 'cover':
        share = polygon(box).intersection(polygon(other)).area / polygon(box).area
        return round(share, 9) if share >= float(amount) else None
    own, centre = (Point(np.reshape(quad(b), (4, 2)).mean(axis=0)) for b in (box, other))
    fits = polygon(other).covers(own) if kind == 'centre' else own.distance(centre) < float(amount)
    return -own.distance(centre) if fits else None


def plain_counts(predictions, truths, label, criterion, ignore_duplicates):
    tp = fp = objects = 0
    for prediction, own in zip(predictions, truths):
        ordinary, ignored = (own[f'bboxes{s}'][own[f'labels{s}'] == label] for s in ('', '_ignore'))
        taken, objects = set(), objects + len(ordinary)
        for k in np.argsort(-prediction['scores'], kind='stable'):
            if prediction['labels'][k] != label:
                continue
            box = prediction['bboxes'][k]
            fits = [
                (c, n)
                for n, b in enumerate(ordinary)
                if (c := closeness(criterion, box, b)) is not None
            ]
            if free := [entry for entry in fits if entry[1] not in taken]:
                taken.add(max(free)[1])
                tp += 1
            elif all(closeness(criterion, box, other) is None for other in ignored):
                fp += not (fits and ignore_duplicates)
    return tp, fp, objects - tp


@given(seeds, st.tuples(criteria, criteria), st.sampled_from([4, 5, 8]), st.booleans())
def test_each_criterion_equals_the_plain_loop(seed, chosen, width, ignore_duplicates):
    data = random_set(seed, width=width, dtype=np.float64)
    options = dict(ignore_duplicates=ignore_duplicates, classwise=True)
    result = evaluate(*data, CLASSES, criterion=dict(zip(CLASSES, chosen)), **options)
    for label, criterion in enumerate(chosen):
        expected = plain_counts(*data, label, criterion, ignore_duplicates)
        assert counts(result.metrics, f'{CLASSES[label]}/') == expected
    by_iou = evaluate(*data, CLASSES, **options)
    assert result.per_class[CLASSES[2]] == pytest.approx(by_iou.per_class[CLASSES[2]], nan_ok=True)
    assert sum(result.causes['false_alarm'].values()) == result.metrics['fp']


@pytest.mark.parametrize(
    ('criterion', 'x', 'hits'),
    [('centre', 60, 1), ('centre', 60.01, 0), ('distance:5', 54.99, 1), ('distance:5', 55, 0)],
)
def test_the_edge_is_inside_and_the_distance_is_not(criterion, x, hits):
    result = evaluate([found([[x, 50]], [0.9])], [truth([ship(50)])], ['ship'], criterion=criterion)
    assert result.metrics['tp'] == hits
    assert criterion in str(result).splitlines()[0]


def test_points_on_both_sides_have_causes():
    marks = found([[10, 10], [11, 10], [37, 10], [90, 90]], [0.9, 0.8, 0.7, 0.6])
    result = evaluate(
        [marks], [truth([[10, 11], [30, 10], [60, 60]])], ['ship'], criterion='distance:5'
    )
    causes = ['duplicate', 'poor_overlap', 'background', 'poor_overlap', 'undetected']
    assert [row['cause'] for row in result.errors] == causes


@pytest.mark.parametrize(
    ('detection', 'target', 'criterion'),
    [([1, 1], ship(1), 'iou'), ([1, 1], ship(1), 'cover:0.5'), (ship(1), [1, 1], 'centre')],
)
def test_points_are_refused_where_an_area_is_needed(detection, target, criterion):
    with pytest.raises(InputError, match=r"class 'ship' are points.*distance:5"):
        evaluate([found([detection], [0.9])], [truth([target])], ['ship'], criterion=criterion)


def test_a_scratch_in_three_pieces_is_one_hit():
    data = (
        [found([ship(x, w=30, h=4) for x in (20, 50, 80)], [0.9] * 3)],
        [truth([ship(50, w=100, h=5)])],
    )
    assert counts(evaluate(*data, ['scratch']).metrics) == (0, 3, 1)
    options = dict(criterion='cover:0.5', ignore_duplicates=True)
    assert counts(evaluate(*data, ['scratch'], **options).metrics) == (1, 0, 0)


@pytest.mark.parametrize(
    ('criterion', 'absorbed'),
    [('iou', []), ('cover:0.005', [0, 1]), ('centre', [0]), ('distance:8', [0, 1])],
)
def test_what_a_small_crowd_absorbs_follows_the_criterion(criterion, absorbed):
    boxes = [ship(x, w=20, h=20) for x in (50, 57, 70)]  # Each of the first two covers the crowd.
    crowd = truth([ship(50, w=2, h=2)], iscrowd=[1])
    result = evaluate([found(boxes, [0.9, 0.8, 0.7])], [crowd], ['ship'], criterion=criterion)
    assert [k for k in range(3) if result.detections['verdict'][k] == 'neither'] == absorbed


@given(rules, st.sampled_from(['iou', 'centre', 'distance:3', 'cover:0.5']))
def test_a_crowd_absorbs_what_would_be_a_false_alarm(matching, criterion):
    boxes = [
        ship(50),
        ship(51),
        ship(150),
        ship(900),
    ]  # A hit, a duplicate, one inside, one outside.
    objects = truth([ship(50), ship(100, w=300, h=300)], iscrowd=[0, 1])
    result = evaluate(
        [found(boxes, [0.9, 0.8, 0.7, 0.6])],
        [objects],
        ['ship'],
        matching=matching,
        criterion=criterion,
    )
    assert result.detections['verdict'].tolist() == ['hit', 'neither', 'neither', 'false_alarm']


def test_under_coco_a_tie_goes_to_the_later_object_and_under_voc_to_the_earlier():
    data = [found([ship(52)], [0.9])], [truth([ship(50), ship(54)])], ['ship']
    verdicts = [
        evaluate(*data, matching=rule).objects['verdict'].tolist() for rule in ('coco', 'voc')
    ]
    assert verdicts == [['missed', 'found'], ['found', 'missed']]


def test_the_devkit_needs_more_than_the_threshold_and_ignores_the_difficult():
    objects = truth([[0, 0, 10, 10], [50, 0, 60, 10]], difficult=[0, 1])
    data = [found([[0, 0, 10, 5]], [0.9])], [objects], ['ship']
    assert counts(evaluate(*data).metrics) == (1, 0, 1)
    assert counts(evaluate(*data, protocol='dota').metrics) == (0, 1, 1)


@pytest.mark.parametrize(('length', 'expected'), [(10, (1, 0, 0)), (40.04, (0, 1, 1))])
def test_full_cover_takes_a_detection_that_lies_wholly_on_its_object(length, expected):
    data = [found([[50, 50, length, 5, 0.3]], [0.9])], [truth([[50, 50, 40, 10, 0.3]])]
    metrics = evaluate(*data, ['scratch'], criterion='cover:1').metrics
    assert (metrics['tp'], metrics['fp'], metrics['fn']) == expected
