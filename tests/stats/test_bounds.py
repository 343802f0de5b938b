import math

import numpy as np
import pytest
import simulate_confidence as simulation
from scipy import stats
from support import found, ship, truth

from mmrotate_falsealarm import evaluate
from mmrotate_falsealarm.results import evaluation_of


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
    assert width(alone) < width(together) < 1.2 * width(alone)  # More, by the imagined scene.
    assert width(together) > 2.5 * width(scenes([[0] * 2 + [1] * 8] * 40))


def test_patches_of_one_scene_count_as_one():
    hits = [[0]] * 80 + [[1]] * 320
    patches = scenes(hits, [f'P{k // 10}__1024__{k % 10}___0' for k in range(400)])
    assert evaluation_of(patches).facts.scenes == 40
    assert patches.intervals == scenes([[0] * 10] * 8 + [[1] * 10] * 32).intervals


def test_one_scene_gives_no_interval():
    result = scenes([[1, 0, 1] * 100])
    assert all(map(math.isnan, result.intervals['miss_rate']))
    assert 'too little data' in str(result)


def test_showing_a_miss_rate_of_5_percent_takes_59_objects():
    short, enough = (scenes([[1]] * n, max_miss_rate=0.05, confidence=0.95) for n in (58, 59))
    assert (short.target.met, enough.target.met) == (False, True)
    assert short.target.verdict.findings[0].scenes_needed == 59
    assert 'at least 59 scenes' in ' '.join(str(short).split())


def test_many_objects_in_few_scenes_are_too_little_data():
    result = scenes([[1] * 200] * 5, max_miss_rate=0.05, confidence=0.95)
    assert not result.target.met
    assert 'Too little data' in str(result)


def plain_bound(errors, trials, confidence):
    """Korn and Graubard's bound as the textbook has it, with each scene really left out."""
    rate, n = errors.sum() / trials.sum(), len(trials)
    left_out = (errors.sum() - errors) / (trials.sum() - trials)
    variance = (n - 1) / n * ((left_out - rate) ** 2).sum()
    even_scenes = trials.sum() ** 2 / (trials**2).sum()
    t_trials, t_scenes = stats.t.ppf(confidence, [trials.sum() - 1, even_scenes - 1])
    size = min(rate * (1 - rate) / variance, trials.sum()) * (t_trials / t_scenes) ** 2
    return stats.beta.ppf(confidence, rate * size + 1, size - rate * size)


def test_the_lower_end_has_all_three_corrections_for_few_scenes():
    """They are the weight of a large scene, (n - 1) / n, and Student's t for equal scenes."""
    objects, misses = (
        np.array([60, 25, 20, 12, 9, 8, 8, 5] * 2),
        np.array([48, 9, 15, 2, 7, 1, 5, 2] * 2),
    )
    result = scenes([[0] * fn + [1] * (n - fn) for n, fn in zip(objects, misses)])
    expected = 1 - plain_bound(objects - misses, objects, 0.975)
    assert result.intervals['miss_rate'][0] == pytest.approx(expected, abs=1e-9)


def test_the_upper_end_allows_for_a_scene_worse_than_any_seen():
    objects, misses = np.array([40] + [10] * 99), np.array([21] + [1, 0, 2] * 33)
    high = scenes([[0] * fn + [1] * (n - fn) for n, fn in zip(objects, misses)]).intervals[
        'miss_rate'
    ][1]
    with_it = plain_bound(np.append(misses, 45), np.append(objects, 40 * 1.5 * 20 / 21), 0.975)
    assert plain_bound(misses, objects, 0.975) + 0.04 < high == pytest.approx(with_it, abs=0.01)


@pytest.mark.parametrize(
    ('detections', 'objects', 'words'),
    [([], [ship(50)], 'no detections'), ([ship(50)], [], 'no objects')],
)
def test_an_absent_interval_gives_its_true_reason(detections, objects, words):
    predictions = [found(detections, [0.9] * len(detections), img_id=k) for k in range(9)]
    text = str(evaluate(predictions, [truth(objects, img_id=k) for k in range(9)], ['ship']))
    assert (words in text, 'too few' in text) == (True, False)


def test_limits_hold_where_dense_scenes_are_the_hard_ones():
    for shares in simulation.simulate(simulation.Synthetic(1.2, 0.5), 200, 0.95, 200).values():
        assert len(shares) == 200
        assert (shares <= 1).mean() >= 0.93
        assert shares.mean() > 0.5


def test_limits_hold_on_resampled_dota_scenes(real_data):
    for shares in simulation.simulate(
        simulation.real_populations(real_data)[0], 100, 0.95, 150
    ).values():
        assert len(shares) > 75
        assert (shares <= 1).mean() >= 0.93


@pytest.mark.parametrize(('limit', 'status'), [(0.15, 'unproven'), (0.05, 'fail')])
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
