import numpy as np
import pytest
from hypothesis import given
from support import counts, random_set, seeds, ship

from mmrotate_falsealarm import InputError, evaluate, tpfp_default, tpfpfn


def verdicts(*arguments, **options):
    return [part.tolist() for part in tpfpfn(*arguments, **options)]


def test_the_higher_score_takes_the_object_even_with_a_worse_fit():
    detections = [[*ship(50), 0.8], [*ship(54), 0.9]]
    assert verdicts(detections, [ship(50)]) == [[[0, 1]], [[1, 0]], [0]]


def test_equal_scores_go_by_position():
    assert verdicts([[*ship(54), 0.5], [*ship(50), 0.5]], [ship(50)])[0] == [[1, 0]]


def test_any_number_of_detections_may_lie_on_an_ignored_box():
    assert verdicts([[*ship(50), 0.9]] * 2, [], [ship(50)]) == [[[0, 0]], [[0, 0]], [0]]


def test_an_ordinary_box_wins_a_tie_with_an_ignored_one():
    assert verdicts([[*ship(50), 0.9]], [ship(52)], [ship(48)]) == [[[1]], [[0]], [0]]


def test_empty_sides():
    assert verdicts([], [ship(50)]) == [[[]], [[]], [1]]
    assert verdicts([[*ship(50), 0.9]], np.empty((0, 5))) == [[[0]], [[1]], [0]]


def test_area_ranges():
    small, large = ship(50, w=10, h=10), ship(150, w=40, h=40)
    detections = [
        [*ship(150, w=30, h=30), 0.9],  # Small itself, but it finds the large ship.
        [*ship(150, w=31, h=31), 0.8],  # A duplicate counts where its object does.
        [*ship(300, w=5, h=5), 0.7],  # It finds nothing, so its own area decides.
    ]
    ranges = [(0, 32**2), (32**2, 1e9)]
    expected = [[[0, 0, 0], [1, 0, 0]], [[0, 0, 1], [0, 1, 0]], [1, 0]]
    assert verdicts(detections, [small, large], area_ranges=ranges) == expected
    assert verdicts(detections, [small, large], None, 0.5, ranges) == expected  # As 0.3.4 calls.


def test_a_turned_box_on_the_edge_of_a_range_is_in_the_upper_one():
    boxes = [[500 + 99 * k, 700, 32, 32, k / 10] for k in range(30)]
    assert verdicts([], boxes, area_ranges=[(0, 1024), (1024, None)])[2] == [0, 30]


@given(seeds)
def test_evaluate_runs_the_same_rule(seed):
    predictions, truths = random_set(seed, ties=True)
    totals = np.zeros((3, 3))
    for prediction, truth in zip(predictions, truths):
        rows = np.column_stack([prediction['bboxes'], prediction['scores']])
        for label in range(3):
            own = [truth[f'bboxes{s}'][truth[f'labels{s}'] == label] for s in ('', '_ignore')]
            totals[:, label] += [n.sum() for n in tpfpfn(rows[prediction['labels'] == label], *own)]
    per_class = evaluate(predictions, truths, list('abc')).per_class
    np.testing.assert_array_equal(totals.T, [counts(row) for row in per_class.values()])


@pytest.mark.parametrize(
    ('detections', 'options', 'message'),
    [
        ([ship(50)], {}, 'with the score last'),
        ([[*ship(50), np.nan]], {}, 'score is not a finite'),
        ([[*ship(50), 1]], {'box_type': 'obb'}, 'box_type'),
        ([[*ship(50), 1]], {'iou_thr': 50}, 'iou_thr'),
    ],
)
def test_bad_arguments(detections, options, message):
    with pytest.raises(InputError, match=message):
        tpfp_default(detections, [ship(50)], **options)
