"""Every kind of requirement together, against plain oracles."""

import itertools
import math

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from simulate_confidence import Synthetic, scenes_for_half
from support import CLASSES, found, random_set, seeds, ship, spread_set, truth, write_dota

from mmrotate_falsealarm import InputError, compare, evaluate, formats

KEYS = st.sampled_from(['all', '*', 'ship', 'shore:in'])
SHARES, COUNTS = st.sampled_from([0.1, 0.4, 0.6, 0.8, 1]), st.sampled_from([0.3, 1, 3])
RATES = dict.fromkeys(['miss_rate', 'false_alarm_rate', 'escape_rate', 'overkill_rate'], SHARES)
mixes = st.fixed_dictionaries(
    {},
    optional={
        f'max_{rate}': st.dictionaries(KEYS, values, min_size=1, max_size=2)
        for rate, values in {**RATES, 'fppi': COUNTS}.items()
    },
).filter(lambda limits: 0 < len(limits) < 4)


def shores(truths):
    return {t['img_id']: {'shore': ('in', 'off')[k % 2]} for k, t in enumerate(truths)}


@settings(max_examples=40)
@given(seeds, mixes, st.sampled_from([None, 0.6]))
def test_the_search_equals_judging_every_threshold(seed, limits, confidence):
    predictions, truths = random_set(seed, images=9, ties=True, ignored=False)
    truths[-3:] = [truth([], img_id=record['img_id']) for record in truths[-3:]]
    options = dict(limits, level='image', attributes=shores(truths), confidence=confidence)
    scores = np.unique(np.concatenate([record['scores'] for record in predictions]))
    every = [evaluate(predictions, truths, CLASSES, score_thr=float(s), **options) for s in scores]
    passing = [result.metrics for result in every if result.verdict.status == 'pass']
    target = every[0].target
    assert target.met == bool(passing)
    order = ['fn', 'fp']
    if set(limits) <= {'max_miss_rate', 'max_escape_rate'}:
        order = ['fp', 'fn']
    elif 'max_overkill_rate' in limits and 'max_escape_rate' not in limits:
        order = ['fn', 'escape_rate', 'fp']
    if passing:
        best = min([metrics[key] for key in order] for metrics in passing)
        assert [target.counts.figure(key) for key in order] == best


@given(seeds)
def test_a_limit_on_a_slice_is_that_on_its_images_alone(seed):
    data = *random_set(seed), CLASSES
    limits = dict(max_miss_rate={'all': 0.5, 'Shore:IN': 0.5}, max_fppi={'shore:in': 1})
    pooled, *of_slice = evaluate(
        *data, attributes=shores(data[1]), score_thr=0.3, **limits
    ).verdict[1]
    alone = evaluate(*data, only_images=['P000', 'P002', 'P004'], score_thr=0.3).metrics
    assert [row.measured for row in of_slice] == [alone['miss_rate'], alone['fppi']]
    assert pooled.measured == evaluate(*data, score_thr=0.3).metrics['miss_rate']


@pytest.mark.parametrize(
    ('options', 'message'),
    [
        (dict(max_miss_rate={'shore:inn': 0.1}), "did you mean 'in'"),
        (dict(max_miss_rate={'shor:in': 0.1}), "did you mean 'shore'"),
        (dict(score_thr='lowest_cost'), 'needs miss_cost'),
        (dict(tolerance=0.1), 'is for compare'),
    ],
)
def test_a_requirement_that_means_nothing_is_refused(options, message):
    predictions, truths = random_set(0)
    with pytest.raises(InputError, match=message):
        evaluate(predictions, truths, CLASSES, attributes=shores(truths), **options)


@given(seeds, st.sampled_from([0, 0.5, 1, 7, {'ship': 9}, {'*': 2, 'plane': 0.1}]))
def test_the_lowest_cost_equals_trying_every_threshold(seed, miss_cost):
    data = *random_set(seed, ties=True), CLASSES
    by_name = miss_cost if isinstance(miss_cost, dict) else {'*': miss_cost}

    def cost(result):
        rows = result.per_class.items()
        return sum(row['fp'] + by_name.get(k, by_name.get('*', 1)) * row['fn'] for k, row in rows)

    best = evaluate(*data, miss_cost=miss_cost, score_thr='lowest_cost')
    lowest = min(cost(evaluate(*data, score_thr=k / 10)) for k in range(12))
    assert best.metrics['cost'] == pytest.approx(cost(best)) == pytest.approx(lowest)


def test_min_map_is_one_more_requirement():
    data = *spread_set(0), CLASSES
    mean_ap = evaluate(*data).metrics['mAP']
    for lowest, status in ((mean_ap, 'pass'), (mean_ap + 1e-6, 'fail')):
        assert evaluate(*data, min_map=lowest).verdict.status == status
        assert evaluate(*data, min_map=lowest, max_fppi=9, confidence=0.9).target.status == status


def test_silence_on_good_parts_passes_and_every_fail_says_why():
    good = [truth([], img_id=k) for k in range(400)]
    options = dict(level='image', max_overkill_rate=0.02, confidence=0.95)
    for alarms in ([], [found([ship(9)], [0.1], img_id=0)], [found([ship(9)], [0.9], img_id=0)]):
        assert evaluate(alarms, good, ['dent'], score_thr=0.5, **options).verdict.status == 'pass'
        assert evaluate(alarms, good, ['dent'], **options).target.met
    silent = evaluate([], [*good, truth([ship(9)], img_id=400)], ['dent'], score_thr=0.5, **options)
    assert (silent.verdict.status, silent.verdict.findings[0].reason) == ('fail', 'nothing_kept')
    assert 'no detection is kept' in ' '.join(str(silent).split())


@pytest.mark.parametrize(
    'limits',
    [
        dict(max_miss_rate={'*': 0}, max_false_alarm_rate={'*': 0}),
        dict(max_miss_rate=0, max_fppi=0),
        dict(max_miss_rate=0.1, max_fppi=3),
    ],
)
@pytest.mark.parametrize('count', [4, 20])
def test_a_threshold_for_each_class_is_offered_when_only_those_serve(limits, count):
    boxes = [ship(50 * k) for k in range(4 * count)]
    labels, scores = np.repeat([[0, 1, 0, 1], [0.9, 0.4, 0.6, 0.1]], count, axis=1).tolist()
    labels = list(map(int, labels))
    data = [found(boxes, scores, labels)], [truth(boxes[: 2 * count], labels[: 2 * count])], 'ab'
    result = evaluate(*data[:2], ['a', 'b'], **limits)
    assert not result.target.met and 'one for each class does' in str(result)
    again = evaluate(*data[:2], ['a', 'b'], score_thr=result.class_thresholds, **limits)
    assert again.verdict.status == 'pass'


def test_on_dota_no_thresholds_are_offered_that_break_the_limit(real_data, command):
    paths = real_data / 'dota-val/labelTxt-458.zip', real_data / 'dota-val/pred/gliding-vertex'
    done = command(*paths, '--max-fppi', 2)
    assert done.status == 0 and 'score_thr=0.' in done.out and 'score_thr={' not in done.out


def test_scenes_needed_is_near_the_number_at_which_half_of_the_draws_pass():
    population = Synthetic(1.0, 0)
    half, from_half, from_fifty = scenes_for_half(population, 'miss_rate', repeats=40)
    assert half / 2 < from_half < half * 2 and 50 < from_fifty < half * 2


def clips(lengths, speed, name='clip{}_{}'):
    rng, predictions, truths = np.random.default_rng(0), [], []
    for clip, length in enumerate(lengths):
        places = rng.uniform(0, 900, (3, 2))
        for frame in range(length):
            boxes, img_id = (
                [ship(x + speed * frame, y) for x, y in places],
                name.format(clip, frame),
            )
            truths.append(truth(boxes, img_id=img_id))
            predictions.append(found(boxes, [0.9] * 3, img_id=img_id))
    order = rng.permutation(len(truths))
    return predictions, [truths[k] for k in order], ['ship']


@pytest.mark.parametrize(
    ('lengths', 'speed'),
    [*itertools.product([(125, 125), (190, 60), [5] * 50], [0, 2]), ([250], 2)],
)
def test_frames_give_no_pass_until_the_scenes_are_named(lengths, speed):
    data, options = clips(lengths, speed), dict(max_miss_rate=0.1, confidence=0.95, score_thr=0.5)
    result = evaluate(*data, **options)
    assert result.verdict.status == 'unproven' and math.isnan(result.intervals['miss_rate'][1])
    assert 'scene_pattern' in str(result)
    assert math.isnan(compare(data[0], *data).differences['mAP']['low'])
    named = evaluate(*data, **options, scene_pattern=r'(.+)_')
    assert named.verdict.findings[0].scenes == len(lengths)


def test_frames_that_the_pattern_leaves_out_are_still_noticed():
    options = dict(max_miss_rate=0.1, confidence=0.95, score_thr=0.5, scene_pattern='(clip0)_')
    assert evaluate(*clips([50, 50], 2), **options).verdict.findings[0].scenes == 2


def test_the_tolerance_watches_overkill_too():
    truths = [truth([ship(9 * k)] * (k < 100), img_id=k) for k in range(130)]
    a, b = ([found([ship(9 * k)], [0.9], img_id=k) for k in range(n)] for n in (100, 104))
    options = dict(score_thr=0.5, tolerance=0.1)
    assert compare(a, b, truths, ['dent'], **options, scene_pattern='(.+)').within_tolerance
    assert not compare(
        a, b, truths, ['dent'], **options, scene_pattern='(.+)', level='image'
    ).within_tolerance


def test_parts_that_always_lie_in_one_place_are_independent():
    result = evaluate(*clips([250], 0), max_miss_rate=0.1, confidence=0.95, score_thr=0.5)
    assert result.verdict.status == 'pass'


@pytest.mark.parametrize(
    ('labels', 'results'),
    [
        ('ssdd/test/labelTxt', 'ssdd/pred/polar_eclipse'),
        ('dota-val/labelTxt-458.zip', 'dota-val/pred/gliding-vertex'),
    ],
)
def test_real_images_are_independent(real_data, labels, results):
    loaded = formats.load(real_data / labels, real_data / results)
    assert (
        evaluate(loaded.predictions, loaded.ground_truths, loaded.classes).intervals['miss_rate'][1]
        < 1
    )


@pytest.mark.parametrize(
    ('images', 'recall', 'words', 'status', 'said'),
    [
        (9, 0.1, ['--fail-if-worse'], 1, 'no interval'),
        (9, 0.9, ['--fail-if-worse'], 1, 'no interval'),
        (9, 0.9, ['--tolerance', 0.5], 1, 'no interval'),
        (9, 0.1, [], 0, 'unclear'),
        (60, 0.1, ['--fail-if-worse'], 1, 'it is worse in miss rate'),
        (60, 0.9, ['--fail-if-worse'], 0, 'unclear'),
        (60, 0.8, ['--tolerance', 0.01], 1, 'worse by more than 0.01'),
        (60, 0.8, ['--tolerance', 0.4, '--fail-if-worse'], 0, 'results passes'),
    ],
)
def test_a_gate_that_cannot_judge_does_not_pass(command, here, images, recall, words, status, said):
    write_dota(*spread_set(0, images, recall=0.9))
    (here / 'results').rename('old')
    write_dota(*spread_set(0, images, recall=recall))
    done = command.compare('labels', 'old', 'results', '--score-thr', 0.1, *words)
    assert (done.status, said in done.out) == (status, True), done.out + done.err


@pytest.mark.parametrize('value', [None, '', ' ', '?', 'TBD', 'unknown', 'inshroe', 'no row'])
def test_a_limit_on_a_slice_must_place_every_image(value):
    truths = [truth([ship(50)], img_id=k) for k in 'abc']
    attributes = dict(a={'shore': 'inshore'}, b={'shore': 'offshore'}, c={'shore': value})
    if value == 'no row':
        del attributes['c']
    given = [found([ship(50)], [0.9])], truths, ['ship']
    options = dict(attributes=attributes, score_thr=0.5, max_miss_rate={'shore:inshore': 0.1})
    with pytest.raises(InputError, match=r"may belong there .*: '?c"):
        evaluate(*given, **options)
    options['max_miss_rate'][f'shore:{value if value == "inshroe" else "unknown"}'] = 1
    assert evaluate(*given, **options).metrics['limits_met'] == 1


@pytest.mark.parametrize('value', ['in-shore', 'In Shore', 'in_shore'])
def test_another_spelling_is_in_the_limited_slice(value):
    truths = [truth([ship(50)], img_id=k) for k in 'ab']
    attributes = dict(a={'shore': 'inshore'}, b={'shore': value})
    options = dict(attributes=attributes, score_thr=0.5, max_miss_rate={'shore:inshore': 0.1})
    result = evaluate([found([ship(50)], [0.9])], truths, ['ship'], **options)
    assert result.metrics['limits_met'] == 0


def test_level_scene_needs_scenes():
    with pytest.raises(InputError, match='set scene_pattern'):
        evaluate(*spread_set(0, images=4), CLASSES, level='scene')


def test_a_target_beside_a_limit_on_map():
    options = dict(max_miss_rate=0.5, score_thr='target')
    plain = evaluate(*spread_set(0), CLASSES, **options).metrics
    for least, is_met in ((0.1, 1), (0.99, 0)):
        metrics = evaluate(*spread_set(0), CLASSES, min_map=least, **options).metrics
        assert (metrics['limits_met'], metrics['tp']) == (is_met, plain['tp'])


def test_compare_only_a_class_that_some_images_lack(here, command):
    truths = [truth([ship(50)], [k // 20], img_id=f'P{k:02}') for k in range(40)]
    write_dota([{**own, 'scores': [0.9]} for own in truths], truths)
    done = command.compare('labels', 'results', 'results', '--only-classes', CLASSES[0])
    assert done.status == 0, done.err
