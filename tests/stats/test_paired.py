import csv
import itertools
import json
import re
import signal
import threading
import time

import numpy as np
import pytest
import simulate_comparison as simulation
from hypothesis import given
from support import (
    CLASSES,
    found,
    peak_memory,
    random_set,
    seeds,
    ship,
    spread_set,
    truth,
    write,
    write_dota,
)

from mmrotate_falsealarm import InputError, compare, evaluate
from mmrotate_falsealarm.results import evaluation_of
from mmrotate_falsealarm.stats import paired
from mmrotate_falsealarm.stats.subsets import Subset

GOOD, TRUTHS = spread_set(1, images=60, recall=0.95)


def without(records, chance, seed=0):
    """A worse model, which overlooks some of what the good one is sure of."""
    rng = np.random.default_rng(seed)
    keeps = [(own['scores'] < 0.6) | (rng.random(len(own['scores'])) > chance) for own in records]
    return [
        {k: v if k == 'img_id' else v[keep] for k, v in own.items()}
        for own, keep in zip(records, keeps)
    ]


POOR = without(GOOD, 0.3)


@pytest.fixture(autouse=True)
def few_resamples(monkeypatch):
    monkeypatch.setattr(paired, 'RESAMPLES', 200)


@pytest.mark.parametrize(
    'options',
    [
        {},
        dict(score_thr=0.4),
        dict(score_thr='best_f1'),
        dict(max_fppi=0.3),
        dict(max_fppi=0.5, confidence=0.9),
    ],
)
def test_the_better_model_is_named_from_either_side(options):
    up, down = (
        compare(POOR, GOOD, TRUTHS, CLASSES, **options),
        compare(GOOD, POOR, TRUTHS, CLASSES, **options),
    )
    for name in ('miss_rate', 'mAP'):
        own = up.differences[name]
        assert (own['verdict'], down.differences[name]['verdict']) == ('better', 'worse')
        assert (own['a'], own['b']) == (up.a.metrics[name], up.b.metrics[name])
        assert own['low'] < own['difference'] == own['b'] - own['a'] < own['high']
    assert (
        len(up.gained['class']) - len(up.lost['class']) == up.a.metrics['fn'] - up.b.metrics['fn']
    )
    assert list(up.gained) == list(up.a.objects)
    assert re.match(
        r'At .*, the miss rate of B differs from that of A by -[\d.]+ points '
        r'\(95% interval -[\d.]+ to -[\d.]+\): better\.\n',
        str(up),
    )


def test_a_stands_at_its_best_f1_and_b_at_as_many_false_alarms():
    squared = [{**own, 'scores': own['scores'] ** 2} for own in GOOD]
    comparison = compare(GOOD, squared, TRUTHS, CLASSES)
    assert comparison.a.metrics['f1'] == comparison.a.metrics['best_f1']
    assert comparison.b.metrics['score_thr'] < comparison.a.metrics['score_thr']
    unseen = 1 - 0.05 ** (1 / len(TRUTHS))  # So common a kind of scene may not have been drawn.
    for name, own in comparison.differences.items():
        assert (own['difference'], own['verdict']) == (0, 'unclear')
        assert -own['low'] == own['high'] == pytest.approx(0 if name == 'fppi' else unseen)


def test_b_may_have_to_keep_nothing():
    b = [{**own, 'bboxes': own['bboxes'] + [9000, 0, 0, 0, 0]} for own in GOOD]
    exact = [{**own, 'scores': np.ones(len(own['labels']))} for own in TRUTHS]
    comparison = compare(exact, b, TRUTHS, CLASSES)
    assert (comparison.b.metrics['fp'], comparison.differences['miss_rate']['difference']) == (0, 1)


def test_the_same_inputs_give_the_same_interval():
    again = compare(POOR[::-1], GOOD[::-1], TRUTHS[::-1], CLASSES)
    assert compare(POOR, GOOD, TRUTHS, CLASSES).differences == again.differences


@given(seeds)
def test_a_resample_equals_copies_of_its_scenes(seed):
    data = random_set(seed, images=7)
    draws = np.bincount(np.random.default_rng(seed).integers(0, 7, 7), minlength=7)
    copies = [
        [{**own, 'img_id': f'{own["img_id"]}-{k}'} for own, n in zip(side, draws) for k in range(n)]
        for side in data
    ]
    options = dict(score_thr=0.3, level='image', eval_mode='area')
    expected = evaluation_of(evaluate(*copies, CLASSES, **options)).kept
    rows = evaluation_of(evaluate(*data, CLASSES, **options)).kept.rows
    resample = Subset(rows.resampled(draws), 'area')
    assert vars(resample.counts) == vars(expected.counts)
    np.testing.assert_allclose(resample.tally.ap, expected.tally.ap)


def test_memory_does_not_grow_with_the_resamples(monkeypatch):
    peaks, (predictions, truths) = [], spread_set(0, images=1500)
    for resamples in (10, 10, 200):
        monkeypatch.setattr(paired, 'RESAMPLES', resamples)
        with peak_memory() as peak:
            assert compare(predictions, predictions, truths, CLASSES).differences
        peaks.append(peak())
    assert peaks[2] < 1.1 * peaks[1]


def test_ctrl_c_leaves_the_other_resamples_undone(monkeypatch):
    calls, figures = itertools.count(), paired._Resampler.figures

    def interrupted(*arguments):
        if next(calls) == 30:
            signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)
        time.sleep(0.002)
        return figures(*arguments)

    monkeypatch.setattr(paired, 'RESAMPLES', 1000)
    monkeypatch.setattr(paired, 'thread_count', lambda _: 2)
    monkeypatch.setattr(paired._Resampler, 'figures', interrupted)
    handler = signal.signal(signal.SIGINT, signal.default_int_handler)  # A shell may have set none.
    with pytest.raises(KeyboardInterrupt):
        str(compare(POOR, GOOD, TRUTHS, CLASSES))
    signal.signal(signal.SIGINT, handler)
    assert next(calls) < 1000


def test_few_scenes_give_no_verdict():
    comparison = compare(POOR[:5], GOOD[:5], TRUTHS[:5], CLASSES)
    assert {own['verdict'] for own in comparison.differences.values()} == {'unclear'}
    assert 'an interval takes 10 scenes' in str(comparison)


def test_models_tested_on_different_images_are_an_error():
    talkative = [own for own in GOOD if len(own['scores'])]
    for a, b in ((talkative, talkative[:30]), ([found([], [], img_id='P000'), *GOOD[1:-1]], GOOD)):
        with pytest.raises(InputError, match='tested on different images'):
            compare(a, b, TRUTHS, CLASSES)
    assert compare(talkative, talkative[2:], TRUTHS, CLASSES).b.metrics['tp'] > 0


@pytest.mark.parametrize('cut', [0.6, 0.8, 0.9])
def test_a_model_that_is_cut_at_a_higher_score_is_worse_and_not_refused(cut):
    cuts = [{k: v if k == 'img_id' else v[r['scores'] >= cut] for k, v in r.items()} for r in GOOD]
    comparison = compare(GOOD, [r for r in cuts if len(r['scores'])], TRUTHS, CLASSES)
    assert comparison.differences['miss_rate']['verdict'] == 'worse'


def test_equal_models_are_seldom_told_apart_and_a_hidden_gain_is_found():
    equal = simulation.simulate(100, gain=0, repeats=40)
    better = simulation.simulate(200, gain=0.25, repeats=10, squared=True)
    assert equal.told_apart['miss_rate'] <= 0.1
    assert better.found >= 0.7 > 0.3 >= better.separate


def test_the_command(here, command):
    missing_label = found([ship(990, 990)], [0.99], img_id='extra')
    write_dota([*GOOD, missing_label], [*TRUTHS, truth([], img_id='extra')])
    rows = [
        ','.join(map(str, [own['img_id'], CLASSES[label], score, *box]))
        for own in (*POOR, missing_label)
        for box, score, label in zip(own['bboxes'], own['scores'], own['labels'])
    ]
    write('poor.csv', '\n'.join(['image,class,score,cx,cy,w,h,angle', *rows]))
    outputs = (
        '--json',
        'c.json',
        '--errors',
        'c.csv',
        '--table',
        'c.md',
        '--plots',
        'plots',
        '--by',
        'size',
    )
    assert command.compare('labels', 'poor.csv', 'results', '--fail-if-worse').status == 0
    assert command.compare('labels', 'results', 'poor.csv').status == 0
    done = command.compare('labels', 'results', 'poor.csv', '--fail-if-worse', *outputs)
    assert (done.status, done.out.splitlines()[0][-8:]) == (1, ': worse.')
    document = json.loads((here / 'c.json').read_text())
    assert document['differences']['miss_rate']['b'] == document['b']['metrics']['miss_rate']
    listed = list(csv.DictReader((here / 'c.csv').read_text('utf-8-sig').splitlines()))
    kinds = [row['kind'] for row in listed]
    assert (kinds.count('lost'), kinds.count('gained')) == (document['lost'], document['gained'])
    assert next(row for row in listed if row['kind'] == 'shared_alarm')['img_id'] == 'extra'
    assert '| size ' in (here / 'c.md').read_text()


def test_the_interval_is_that_of_a_plain_bootstrap_at_95_percent(monkeypatch):
    """Each of 400 scenes has one ship, and B misses a fifth of them."""
    monkeypatch.setattr(paired, 'RESAMPLES', 2000)
    truths = [truth([ship(50)], img_id=k) for k in range(400)]
    a = [found([ship(50)], [0.9], img_id=k) for k in range(400)]
    b = [found([ship(50)], [0.9 if k % 5 else 0.1], img_id=k) for k in range(400)]
    miss = compare(a, b, truths, ['ship'], score_thr=0.5).differences['miss_rate']
    # The binomial's 97.5% quantile is 96 misses, and its 95% quantile 93.
    assert round(miss['high'] * 400) in (95, 96, 97)


def test_with_confidence_the_resamples_keep_the_margin_of_the_bound():
    """A resample that draws each scene once must come to the threshold of the whole data."""
    predictions, truths = spread_set(2, images=200, recall=1, clutter=3)
    lower = [
        {**own, 'scores': own['scores'] * (0.9 + 0.1 * (own['labels'] > 0))} for own in predictions
    ]
    data = predictions, lower, truths, CLASSES
    sure = compare(*data, max_fppi=0.5, confidence=0.99)
    evaluation = evaluation_of(sure.a)
    resampled, _ = paired._Resampler(evaluation).figures(np.ones(200))
    assert resampled.fppi == sure.a.metrics['fppi'] < 0.45


def test_a_tolerance_sees_a_loss_of_map_alone_and_lets_a_gain_pass():
    """Without the low scores, the rates at 0.6 are the same and mAP is lower."""
    cut = [
        {k: v if k == 'img_id' else v[own['scores'] >= 0.6] for k, v in own.items()} for own in GOOD
    ]
    gain, loss = (
        compare(*two, TRUTHS, CLASSES, score_thr=0.6, tolerance=0.1)
        for two in ((cut, GOOD), (GOOD, cut))
    )
    assert loss.differences['mAP']['high'] < -0.1
    assert (gain.within_tolerance, loss.within_tolerance) == (True, False)


def test_a_model_that_fails_on_some_scenes_does_not_pass_a_tolerance_by_luck():
    assert simulation.passes_tolerance(12, failing=0.06, repeats=60) == 0
    assert simulation.passes_tolerance(148, failing=0, repeats=1) == 0
    assert simulation.passes_tolerance(170, failing=0, repeats=2) == 1


@pytest.mark.parametrize(('tolerance', 'passes'), [(0.02, False), (0.2, True)])
def test_a_gate_that_passes_calls_nothing_unclear(tolerance, passes):
    comparison = compare(GOOD, GOOD, TRUTHS, CLASSES, tolerance=tolerance)
    text = ' '.join(str(comparison).split())
    assert comparison.within_tolerance == passes
    assert ('unclear' in text, 'needs 149 scenes' in text) == (not passes, not passes)
