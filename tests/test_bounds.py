import math

import numpy as np
import pytest
import simulate_confidence as simulation
from scipy import stats
from support import found, ship, truth

from mmrotate_falsealarm import evaluate


def scenes(hits, ids=None, **options):
    """One image for each row of ``hits``, with a ship for each entry."""
    predictions, truths = [], []
    for img_id, row in zip(ids or range(len(hits)), hits):
        boxes = np.array([ship(50 * k) for k in range(len(row))])
        kept = boxes[np.array(row, bool)]
        predictions.append(found(kept, [0.9] * len(kept), img_id=img_id))
        truths.append(truth(boxes, img_id=img_id))
    return evaluate(predictions, truths, ['ship'], **options)


def width(result):
    low, high = result.intervals['miss_rate']
    return high - low


def test_independent_objects_give_clopper_and_pearsons_interval():
    expected = stats.beta.ppf(0.025, 40, 361), stats.beta.ppf(0.975, 41, 360)
    interval = scenes([[0]] * 40 + [[1]] * 360).intervals['miss_rate']
    assert interval == pytest.approx(expected, abs=2e-4)


def test_objects_that_fail_together_count_as_one():
    together, alone = (scenes([[0] * n] * 8 + [[1] * n] * 32) for n in (10, 1))
    assert width(together) == pytest.approx(width(alone), rel=0.1)
    assert width(together) > 2.5 * width(scenes([[0] * 2 + [1] * 8] * 40))


def test_patches_of_one_scene_count_as_one():
    hits = [[0]] * 80 + [[1]] * 320
    patches = scenes(hits, [f'P{k // 10}__1024__{k % 10}___0' for k in range(400)])
    assert patches.scenes == 40
    assert patches.intervals == scenes([[0] * 10] * 8 + [[1] * 10] * 32).intervals


def test_one_scene_gives_no_interval():
    result = scenes([[1, 0, 1] * 100])
    assert all(map(math.isnan, result.intervals['miss_rate']))
    assert 'too little data' in str(result)


def test_showing_a_miss_rate_of_5_percent_takes_59_objects():
    short, enough = (scenes([[1]] * n, max_miss_rate=0.05, confidence=0.95) for n in (58, 59))
    assert (short.target.met, enough.target.met) == (False, True)
    assert 'at least 59 scenes' in str(short)


def test_many_objects_in_few_scenes_are_too_little_data():
    result = scenes([[1] * 200] * 5, max_miss_rate=0.05, confidence=0.95)
    assert not result.target.met
    assert 'Too little data' in str(result)


def test_limits_hold_on_the_population():
    rates = simulation.simulate(200, simulation.UNEVEN, 0.95, repeats=200)
    for figure, limit in simulation.LIMITS.items():
        assert len(rates[figure]) == 200
        assert (rates[figure] <= limit).mean() >= 0.92
    assert rates['miss_rate'].mean() >= 0.115


@pytest.mark.parametrize(('limit', 'status'), [(0.15, 'unproven'), (0.05, 'no')])
def test_the_nearest_threshold_is_not_one_that_only_narrows_the_bound(limit, status):
    """Missing half of every scene has a lower bound than missing most of one small scene."""
    predictions, truths = [], []
    for k, (objects, hits) in enumerate([(200, 200), (40, 20), (10, 5)]):
        boxes = [ship(50 * n) for n in range(objects)]
        scores = [0.9 if n < objects / 2 else 0.5 for n in range(hits)]
        predictions.append(found(boxes[:hits], scores, img_id=k))
        truths.append(truth(boxes, img_id=k))
    target = evaluate(predictions, truths, ['ship'], max_miss_rate=limit, confidence=0.95).target
    assert (target.status, target.counts.miss_rate) == (status, 0.1)
