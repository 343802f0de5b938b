from collections import Counter

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLASSES, found, quad, random_set, rules, seeds, ship, truth

from mmrotate_falsealarm import evaluate
from mmrotate_falsealarm.results import evaluation_of

ONE_SHIP = truth([ship(50)])


def errors(prediction, objects=ONE_SHIP, **options):
    result = evaluate([prediction], [objects], ['ship', 'plane'], score_thr=0.5, **options)
    return result.errors


@pytest.mark.parametrize(
    ('prediction', 'objects', 'expected'),
    [
        (found([ship(50), ship(51)], [0.9, 0.8]), ONE_SHIP, ['duplicate']),
        (found([ship(50)], [0.9], [1]), ONE_SHIP, ['wrong_class', 'miss wrong_class']),
        (found([ship(62)], [0.9]), ONE_SHIP, ['poor_overlap', 'miss poor_overlap']),  # IoU 0.25
        (found([ship(68)], [0.9]), ONE_SHIP, ['background', 'miss undetected']),  # IoU 0.05
        (found([ship(50, w=2, h=2)], [0.9]), ONE_SHIP, ['poor_overlap', 'miss poor_overlap']),
        (found([ship(59.5, w=2, h=2)], [0.9]), ONE_SHIP, ['background', 'miss undetected']),
        (found([ship(50)], [0.4]), ONE_SHIP, ['miss low_score']),
        (found([ship(50)], [0.4], [1]), ONE_SHIP, ['miss undetected']),
        (found([ship(51)], [0.9]), truth([ship(50), ship(54)]), ['miss shared_box']),
        # Where two causes apply, the earlier one wins.
        (found([ship(50)] * 2, [0.9, 0.4], [1, 0]), ONE_SHIP, ['wrong_class', 'miss low_score']),
        (
            found([ship(54)] * 2, [0.9, 0.8]),
            truth([ship(50), ship(54)], [0, 1]),
            ['duplicate', 'miss wrong_class'],
        ),
    ],
)
def test_each_cause(prediction, objects, expected):
    rows = errors(prediction, objects)
    assert [('miss ' if row['kind'] == 'miss' else '') + row['cause'] for row in rows] == expected


def test_a_row_shows_the_other_box():
    alarm, miss = errors(found([ship(55)], np.float32([0.7]), [1]))
    shared = ['wrong_class', 'a']
    assert list(alarm.values()) == [
        'false_alarm',
        *shared,
        'plane',
        0.7,
        0.6,
        'ship',
        *quad(ship(55)),
    ]
    assert list(miss.values()) == ['miss', *shared, 'ship', 0.7, 0.6, 'plane', *quad(ship(50))]


def test_the_confusion_matrix_counts_a_duplicate_as_unmatched():
    prediction = found([ship(50), ship(51), ship(150)], [0.9, 0.8, 0.7], [0, 0, 1])
    objects = [truth([ship(50), ship(150), ship(250)], [0, 0, 1]), truth([], img_id='empty')]
    matrix = evaluate([prediction], objects, ['ship', 'plane']).confusion_matrix
    assert matrix.tolist() == [[1, 1, 0], [0, 0, 1], [1, 0, 0]]


@given(seeds, rules, st.booleans(), st.sampled_from([0.05, 0.5]), st.sampled_from([None, 0.4]))
def test_causes_sum_to_the_errors_of_each_class(seed, matching, merge, iou_thrs, score_thr):
    predictions, truths = random_set(seed, ties=True)
    if merge:
        predictions = [
            {**own, 'img_id': f'{own["img_id"]}__1024__{x}___0'}
            for own in predictions
            for x in (0, 9)
        ]
    options = dict(matching=matching, merge_patches=merge, iou_thrs=iou_thrs, score_thr=score_thr)
    result = evaluate(predictions, truths, CLASSES, **options)
    counts, matrix = evaluation_of(result).class_counts, result.confusion_matrix
    rows = Counter((row['kind'], row['class']) for row in result.errors)
    for kind, expected in (('false_alarm', counts.fp), ('miss', counts.fn)):
        assert [rows[kind, name] for name in CLASSES] == expected.tolist()
        causes = Counter(row['cause'] for row in result.errors if row['kind'] == kind)
        assert causes == +Counter(result.causes[kind])
    np.testing.assert_array_equal(matrix.sum(axis=1)[:-1], counts.tp + counts.fn)
    np.testing.assert_array_equal(matrix.sum(axis=0)[:-1], counts.tp + counts.fp)
    np.testing.assert_array_equal(matrix.diagonal(), [*counts.tp, 0])


def test_a_neighbours_hit_is_not_the_cause_of_a_miss():
    pair = truth([ship(50), ship(62)])  # IoU 0.25
    assert [row['cause'] for row in errors(found([ship(50)], [0.9]), pair)] == ['undetected']
