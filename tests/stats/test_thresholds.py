import ast
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import CLASSES, counts, found, random_set, rules, seeds, ship, truth

from mmrotate_falsealarm import evaluate
from mmrotate_falsealarm.stats import thresholds

RATES = ['miss_rate', 'false_alarm_rate', 'fppi']
precisions = st.sampled_from([np.float32, np.float64])
limit_sets = st.fixed_dictionaries(
    {},
    optional={
        'miss_rate': st.sampled_from([0.3, 0.5, 0.75]),
        'false_alarm_rate': st.sampled_from([0.25, 0.5, 0.7]),
        'fppi': st.sampled_from([0, 1, 2.5]),
    },
).filter(bool)


@pytest.fixture
def small_classes(monkeypatch):
    monkeypatch.setattr(thresholds, 'FEWEST_OBJECTS', 2)


def as_options(limits):
    return {f'max_{name}': limit for name, limit in limits.items()}


def brute_force(rows, limits):
    """The counts of the best row that meets the limits, or None."""
    fit = [r for r in rows if r['tp'] + r['fp'] and all(r[k] <= v for k, v in limits.items())]
    order = ('fp', 'fn') if list(limits) == ['miss_rate'] else ('fn', 'fp')
    return counts(min(fit, key=lambda row: [row[key] for key in order])) if fit else None


@pytest.mark.usefixtures('small_classes')
@given(seeds, st.booleans(), precisions, rules, limit_sets)
def test_the_search_equals_trying_every_threshold(seed, ties, dtype, matching, limits):
    data = *random_set(seed, images=3, ties=ties, dtype=dtype), CLASSES
    thrs = np.unique(np.concatenate([own['scores'] for own in data[0]]))[::-1]
    every = [evaluate(*data, matching=matching, score_thr=float(thr)) for thr in thrs]
    result = evaluate(*data, matching=matching, score_thr=0.5, **as_options(limits))

    assert result.metrics['best_f1'] == max(other.metrics['f1'] for other in every)
    np.testing.assert_array_equal(result.curve.scores, thrs)
    for name in RATES:
        np.testing.assert_equal(getattr(result.curve, name), [r.metrics[name] for r in every])
    searches = [(result.target, [other.metrics for other in every])]
    own = [name for name in CLASSES if not result.class_targets[name].pooled]
    searches += [(result.class_targets[n], [r.per_class[n] for r in every]) for n in own]
    for point, rows in searches:
        chosen = (point.counts.tp, point.counts.fp, point.counts.fn) if point.met else None
        assert chosen == brute_force(rows, limits)
    assert math.isnan(result.metrics['target_score_thr']) != result.target.met


@given(seeds, st.booleans(), precisions, limit_sets)
def test_every_printed_threshold_gives_its_printed_counts(seed, ties, dtype, limits):
    data = *random_set(seed, ties=ties, dtype=dtype), CLASSES
    result = evaluate(*data, **as_options(limits))
    _, trade_off, targets = str(result).split('\n\n')
    row = r'([\d.]+)(?: \(best F1\))? +(\d+) +(\d+) +(\d+) '
    printed = [('all', *cells) for cells in re.findall(f'^{row}', trade_off, re.M)]
    assert min(float(row[1]) for row in printed) > result.curve.scores[-1] - 1e-3
    printed += re.findall(rf'^(\S+) +{row}', targets, re.M)
    for name, thr, *cells in printed:
        again = evaluate(*data, score_thr=float(thr))
        assert counts(again.per_class.get(name, again.metrics)) == tuple(map(int, cells))

    lines = re.findall(r'^score_thr=(\{[^}]*\}|\S+)', targets, re.M)
    assert len(lines) == result.target.met + bool(result.class_thresholds)
    for value in map(ast.literal_eval, lines):
        again = evaluate(*data, score_thr=value, **as_options(limits))
        assert again.verdict.status == 'pass'
        row = r'thresholds.* +as \w+' if isinstance(value, dict) else r'all +\S+'
        assert re.search(
            row + ' +{:.0f} +{:.0f} +{:.0f} .* yes'.format(*counts(again.metrics)), targets
        )


@pytest.mark.parametrize(
    ('lowest', 'expected'), [(0.8, 0.8), (0.81234, 0.812), (0.00042, 0.00042), (0, 0)]
)
@pytest.mark.parametrize('dtype', [np.float32, np.float64])
def test_no_threshold_lies_far_below_the_lowest_score(lowest, expected, dtype):
    predictions = [found([ship(50), ship(90)], np.array([0.9, lowest], dtype))]
    result = evaluate(predictions, [truth([ship(50), ship(90)])], ['ship'], max_miss_rate=0)
    assert result.target.score_thr == result.metrics['best_f1_score_thr'] == expected


def test_a_class_with_few_objects_takes_the_pooled_threshold():
    boxes, labels = [ship(50 * k) for k in range(22)], [0] * 20 + [1] * 2
    scores = [*np.linspace(0.3, 0.9, 20), 1, 1]
    result = evaluate(
        [found(boxes, scores, labels)], [truth(boxes, labels)], ['ship', 'rare'], max_miss_rate=0.1
    )
    ships, rare = result.class_targets.values()
    assert (ships.pooled, rare.pooled, rare.score_thr) == (False, True, result.target.score_thr)
    assert re.search(r'^rare .* yes \(pooled\)$', str(result), re.M)


@pytest.mark.parametrize(
    ('scores', 'expected'),
    [
        ([0.87654, 0.31], 0.8),
        ([0.87654, 0.87], 0.876),
        (np.float32([0.7, 0.69]), 0.7),
        (np.float16([0.7, 0.69]), 0.7),
        ([-0.25, -0.5], -0.3),
        ([0.30000000000000004, 0.3], 0.30000000000000004),
    ],
)
def test_a_threshold_is_the_shortest_decimal(scores, expected):
    result = evaluate([found([ship(50), ship(90)], scores)], [truth([ship(50)])], ['ship'])
    assert result.metrics['best_f1_score_thr'] == expected


def test_unmet_limits_show_the_nearest_point():
    predictions = [found([ship(90), ship(50), ship(130)], [0.9, 0.8, 0.7])]
    result = evaluate(predictions, [truth([ship(50)])], ['ship'], max_false_alarm_rate=0.2)
    assert not result.target.met
    assert (result.target.score_thr, result.target.counts.false_alarm_rate) == (0.8, 0.5)
    assert all(math.isnan(v) for key, v in result.metrics.items() if key.startswith('target'))
    assert 'No threshold meets the limits' in str(result)


@pytest.mark.parametrize('seed', range(3))
@pytest.mark.parametrize('figure', RATES)
def test_confidence_picks_a_point_whose_bound_meets_the_limit(seed, figure):
    data = *random_set(seed, images=80), CLASSES
    limit = {'miss_rate': 0.7, 'false_alarm_rate': 0.8, 'fppi': 2}[figure]
    plain, sure = (
        evaluate(*data, **as_options({figure: limit}), confidence=c) for c in (None, 0.95)
    )
    assert sure.target.met
    assert getattr(sure.target.counts, figure) < sure.target.bounds[figure] <= limit
    assert getattr(sure.target.counts, figure) <= getattr(plain.target.counts, figure)
