"""Limits that are judged at a threshold, and the rates of whole parts."""

import json
import math
import re

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from support import (
    CLASSES,
    as_samples,
    assert_figures,
    found,
    needs,
    random_set,
    run_metric,
    seeds,
    ship,
    spread_set,
    truth,
    write_dota,
)

from mmrotate_falsealarm import evaluate

DATA = spread_set(0, images=80, recall=0.95)
CASES = {
    'pass': dict(score_thr=0.4, max_miss_rate=0.15, confidence=0.95),
    'fail': dict(score_thr=0.7, max_miss_rate=0.15, confidence=0.95),
    'unproven': dict(score_thr=0.45, max_miss_rate=0.15, confidence=0.95),
}


@pytest.mark.parametrize('status', CASES)
def test_the_table_the_exit_status_the_json_and_the_log_agree(here, command, status, caplog):
    write_dota(*DATA)
    words = [
        word
        for name, value in CASES[status].items()
        for word in ('--' + name.replace('_', '-'), value)
    ]
    done = command('labels', 'results', *words, '--json', 'out.json')
    document = json.loads((here / 'out.json').read_text())
    (row,) = document['verdict']['requirements']
    line = f'Verdict at score >= {CASES[status]["score_thr"]}: {status}'
    assert (done.status, document['metrics']['limits_met']) == (
        (0, 1) if status == 'pass' else (1, 0)
    )
    assert document['verdict']['status'] == row['status'] == status
    assert row['measured'] == document['metrics']['miss_rate'] < row['bound']
    assert re.search(
        rf'miss rate <= 15% +{row["measured"]:.2%} +{row["bound"]:.2%} +80 +{status}', done.out
    )
    assert line in done.out
    assert 'yes' not in done.out
    assert document['metrics']['target_miss_rate'] < 0.15

    metric = needs('mmrotate_falsealarm.metric').FalseAlarmMetric(**CASES[status])
    needs('mmengine.logging').MMLogger.get_instance(here.name).addHandler(caplog.handler)
    assert run_metric(metric, as_samples(*DATA))['falsealarm/limits_met'] == (status == 'pass')
    assert line in caplog.text


limit_sets = st.sampled_from(
    [
        dict(max_miss_rate=0.3),
        dict(max_miss_rate={'ship': 0.4, '*': 0.5}, max_fppi=1),
        dict(max_false_alarm_rate={'plane': 0.3}),
        dict(max_escape_rate=0.2, level='image'),
        dict(max_overkill_rate={'ship': 0.3}, level='image'),
    ]
)


@given(seeds, limit_sets, st.sampled_from([None, 0.9]))
def test_the_target_passes_exactly_when_it_is_met(seed, limits, confidence):
    data = *spread_set(seed), CLASSES
    result = evaluate(*data, score_thr='target', confidence=confidence, **limits)
    again = evaluate(*data, score_thr=result.metrics['score_thr'], confidence=confidence, **limits)
    assert result.verdict.status == again.verdict.status == result.target.status
    assert_figures(result.metrics, again.metrics, 0)
    assert result.causes == again.causes


@given(seeds, limit_sets)
def test_the_search_finds_a_threshold_whenever_one_passes(seed, limits):
    data = *spread_set(seed, images=5), CLASSES
    result = evaluate(*data, **limits)
    every = [evaluate(*data, score_thr=float(thr), **limits) for thr in result.curve.scores]
    assert result.target.met == any(own.metrics['limits_met'] for own in every)


def test_each_named_class_must_meet_its_own_limit():
    data = (
        [found([ship(50), ship(90)], [0.9] * 2)],
        [truth([ship(50), ship(90), ship(150)], [0, 0, 1])],
    )
    classes = ['ship', 'plane', 'absent']

    def statuses(limit):
        verdict = evaluate(*data, classes, score_thr=0.5, max_miss_rate=limit).verdict
        return verdict.status, {own.class_name: own.status for own in verdict.findings}

    assert statuses(0.4) == ('pass', {None: 'pass'})
    assert statuses({'*': 0.4}) == ('fail', {'ship': 'pass', 'plane': 'fail'})
    assert statuses({'absent': 0.4}) == ('fail', {'absent': 'fail'})


def test_a_silenced_model_meets_no_limit():
    assert evaluate(*DATA, CLASSES, score_thr=2, max_fppi=1).metrics['limits_met'] == 0


def test_best_f1_puts_every_figure_at_its_threshold():
    result = evaluate(*DATA, CLASSES, score_thr='best_f1')
    metrics = result.metrics
    assert (metrics['score_thr'], metrics['f1']) == (
        metrics['best_f1_score_thr'],
        metrics['best_f1'],
    )
    assert result.errors == evaluate(*DATA, CLASSES, score_thr=metrics['score_thr']).errors
    assert math.isnan(evaluate([], DATA[1], CLASSES, score_thr='best_f1').metrics['score_thr'])


@given(seeds, st.sampled_from(['image', 'scene']))
def test_escapes_and_overkills_equal_a_plain_count(seed, level):
    predictions, truths = random_set(seed, images=24)
    for own in truths[::3]:  # Some good parts, and some with only an ignored object.
        own.update(bboxes=own['bboxes'][:0], labels=own['labels'][:0])
    thrs = np.float32([0.95, 0.7, 0.95])
    options = dict(score_thr={'ship': 0.7, '*': 0.95}, level=level, scene_pattern=r'P0\d(\d)')
    metrics = evaluate(predictions, truths, CLASSES, **options).metrics

    def wholes(records, has):
        return {own['img_id'][-1 if level == 'scene' else 0 :] for own in records if has(own)}

    flagged = wholes(predictions, lambda own: (own['scores'] >= thrs[own['labels']]).any())
    bad = wholes(truths, lambda own: len(own['labels']))
    good = wholes(truths, bool) - bad - wholes(truths, lambda own: len(own['labels_ignore']))
    expected = dict(
        escape_rate=len(bad - flagged) / len(bad),
        overkill_rate=len(good & flagged) / len(good) if good else None,
    )
    assert_figures(metrics, expected, 1e-12)


def test_whoever_sets_no_new_option_sees_none_of_their_output():
    text = str(evaluate(*DATA, CLASSES))
    assert not re.search('escape|overkill|km²|criterion|Verdict|protocol', text)
    more = str(evaluate(*DATA, CLASSES, level='image'))
    assert re.search(r'escape rate +\d\.\d\d% +[\d.]+-[\d.]+% +\d+ +80 images with an object', more)


def test_a_failed_requirement_outranks_an_unproven_one():
    verdict = evaluate(*DATA, CLASSES, **CASES['unproven'], max_fppi=0).verdict
    assert [row.status for row in verdict.findings] == ['unproven', 'fail']
    assert verdict.status == 'fail'
