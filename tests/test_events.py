"""Events and raised alarms, against a plain walk through the frames."""

import csv
import math
from collections import defaultdict
from pathlib import Path
from statistics import median

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from simulate_events import coverage
from support import as_samples, assert_figures, needs, run_metric, seeds

from mmrotate_falsealarm import Evaluator, InputError, compare, evaluate, report

CLASSES = ['person', 'drone']
FPS, FRAMES = 4, 60


def box(lane, frame=0):
    return [100.0 * lane + frame, 0, 100.0 * lane + frame + 40, 40]


def videos(seed, count=3, tracked=(True, True), flips=0.0, recall=0.6):
    """Objects keep to lanes, so that the outcome of each detection is known: a hit has ``of``."""
    rng, objects, detections = np.random.default_rng(seed), [], []
    for video, lane in np.ndindex(count, 4):
        label, start = int(rng.integers(2)), rng.integers(1, FRAMES)
        there = [
            f for f in range(start, min(start + 25, FRAMES + 1)) if lane < 2 and rng.random() < 0.7
        ]
        for frame in range(1, FRAMES + 1):
            kind = 1 - label if rng.random() < flips else label
            place = dict(video=f'v{video}', frame=frame, label=kind, box=box(lane, frame))
            if frame in there:
                objects.append(dict(place, track=lane if tracked[0] else -1, lane=lane))
            if rng.random() < (recall if frame in there else 0.3 * (lane > 0)):
                of = objects[-1] if frame in there else None
                score = float(rng.integers(1, 12)) / 12
                detections.append(dict(place, track=lane if tracked[1] else -1, score=score, of=of))
    return objects, detections


def as_records(rows, *fields):
    by_frame = defaultdict(list)
    for row in rows:
        by_frame[row['video'], row['frame']].append(row)
    names = dict(box='bboxes', label='labels', score='scores', track='track', lane='attributes')
    records = [
        dict(video=video, frame=frame, **{names[k]: [row[k] for row in own] for k in fields})
        for (video, frame), own in by_frame.items()
    ]
    return [
        dict(r, attributes=dict(lane=r['attributes'])) if 'lane' in fields else r for r in records
    ]


def sides(objects, detections):
    found = as_records(detections, 'box', 'label', 'score', 'track')
    return found, as_records(objects, 'box', 'label', 'track', 'lane'), CLASSES


def about(count=3, **more):
    lengths = {f'v{k}': dict(frames=FRAMES, site=f's{k % 2}') for k in range(count)}
    return dict(level='event', fps=FPS, attributes=lengths, **more)


def source_of(row):
    return row['video'], row['track'], row['label'] if row['track'] < 0 else None


def walk(objects, detections, thresholds, confirm, cooldown, deadline, step=1, count=3):
    needed, last = map(int, confirm.split('/'))
    kept = [row for row in detections if row['score'] >= thresholds[row['label']]]

    def confirmed(marked):
        for frame in range(1, FRAMES + 1, step):
            if frame in marked and sum(frame - k * step in marked for k in range(last)) >= needed:
                yield frame

    by_source, events, alarms, delays = defaultdict(list), [], 0, []
    for row in sorted(objects, key=lambda row: row['frame']):
        own = by_source[source_of(row)]
        if not own or (row['track'] < 0 and row['frame'] - own[-1][-1]['frame'] > cooldown * FPS):
            own.append([])
            events.append(own[-1])
        own[-1].append(row)
    for event in events:
        marked = {row['frame'] for row in kept if any(row['of'] is own for own in event)}
        delay = (next(confirmed(marked), math.inf) - event[0]['frame']) / FPS
        if delay <= (FRAMES if deadline is None else deadline):
            delays.append(delay)
    for source in set(map(source_of, kept)):
        raised = -math.inf
        for frame in confirmed(
            {r['frame'] for r in kept if source_of(r) == source and not r['of']}
        ):
            if frame - raised >= cooldown * FPS:
                alarms, raised = alarms + 1, frame
    return dict(
        events=len(events),
        missed_events=len(events) - len(delays),
        raised_false_alarms=alarms,
        false_alarms_per_hour=alarms / (count * FRAMES / FPS / 3600),
        fppi=sum(not row['of'] for row in kept) / (count * len(range(0, FRAMES, step))),
        median_delay=median(delays) if delays else None,
    )


rules = st.fixed_dictionaries(
    dict(
        confirm=st.sampled_from(['1/1', '2/2', '2/3', '3/5', '1/4']),
        cooldown=st.sampled_from([0, 0.5, 1.1, 3, 100]),
        deadline=st.sampled_from([None, 0, 1.5]),
    )
)


@given(seeds, rules, st.tuples(st.booleans(), st.booleans()), st.sampled_from([0, 0.2]))
def test_every_threshold_gives_what_a_walk_through_the_frames_does(seed, rule, tracked, flips):
    rows = videos(seed, tracked=tracked, flips=flips)
    curve = evaluate(*sides(*rows), **about(**rule), frame_step=1).curve
    for point in curve:
        expected = walk(*rows, [point['scores']] * 2, **rule)
        del expected['median_delay']
        assert_figures(point, expected)
    for thresholds in ([0.5, 0.5], [0.2, 0.7]):
        by_class = dict(zip(CLASSES, thresholds))
        result = evaluate(*sides(*rows), **about(**rule), score_thr=by_class, frame_step=1)
        assert_figures(result.metrics, expected := walk(*rows, thresholds, **rule))
        kinds = [error['kind'] for error in result.errors]
        assert kinds.count('missed_event') == expected['missed_events']
        assert kinds.count('raised_false_alarm') == expected['raised_false_alarms']


@given(seeds, rules, st.integers(1, 3))
def test_with_steps_zones_conditions_and_slices(seed, rule, step):
    objects, detections = videos(seed, tracked=(seed % 2, seed % 3))
    detections = [row for row in detections if row['frame'] % step == 1 % step]
    options = about(**rule, frame_step=step, ignore_where='lane=1', by='site', score_thr=0.3)
    zone = [[300, -9], [999, -9], [999, 99], [300, 99]]
    metrics = evaluate(*sides(objects, detections), **options, ignore_within=[zone]).metrics
    objects = [row for row in objects if row['lane'] == 0 and row['frame'] % step == 1 % step]
    detections = [r for r in detections if r['box'][0] < 280 and (r['of'] or {}).get('lane') != 1]
    assert_figures(metrics, walk(objects, detections, [0.3] * 2, **rule, step=step))
    of_site = ([row for row in rows if row['video'] == 'v1'] for rows in (objects, detections))
    expected = walk(*of_site, [0.3] * 2, **rule, step=step, count=1)
    del expected['median_delay']
    assert_figures(metrics, {f'site_s1/{key}': value for key, value in expected.items()})


@pytest.mark.parametrize(
    'limit', [dict(max_false_alarms_per_hour=900), dict(max_event_miss_rate=0.2)]
)
def test_the_target_is_the_best_threshold_that_meets_a_limit(limit):
    rule = dict(confirm='2/3', cooldown=3, deadline=2)
    rows = videos(0, count=12)
    metrics = evaluate(*sides(*rows), **about(12, **rule), **limit, score_thr='target').metrics
    tried = [walk(*rows, [k / 12] * 2, **rule, count=12) for k in range(1, 12)]
    if 'max_event_miss_rate' in limit:
        best = [own for own in tried if own['missed_events'] <= 0.2 * own['events']][-1]
    else:
        best = next(own for own in tried if own['false_alarms_per_hour'] <= 900)
    assert_figures(metrics, dict(best, limits_met=1))
    assert best not in (tried[0], tried[-1])


def test_a_comparison_resamples_videos():
    objects, detections = videos(1, count=30)
    quiet = [row for row in detections if row['of'] or row['track'] == 1]
    models = (sides(objects, own)[0] for own in (detections, quiet))
    comparison = compare(*models, *sides(objects, [])[1:], **about(30), score_thr=0.3)
    change = comparison.differences['false_alarms_per_hour']
    expected = [
        walk(objects, own, [0.3] * 2, '1/1', 10, None, count=30) for own in (detections, quiet)
    ]
    assert [change['a'], change['b']] == pytest.approx(
        [e['false_alarms_per_hour'] for e in expected]
    )
    assert (change['verdict'], comparison.differences['event_miss_rate']['difference']) == (
        'better',
        0,
    )


def test_a_loop_and_a_host_count_the_same():
    needs('mmengine')
    rule, rows = dict(confirm='2/3', cooldown=2, deadline=None), videos(2, tracked=(False, False))
    expected, every = walk(*rows, [0, 0], **rule), []
    for records in sides(*rows)[:2]:
        known = {(own['video'], own['frame']): own for own in records}
        blank = dict(bboxes=np.empty((0, 4)), labels=np.empty(0, int))
        blank.update(scores=[]) if not every else None
        frames = [(f'v{video}', frame + 1) for video, frame in np.ndindex(3, FRAMES)]
        every.append([known.get(key, dict(blank, video=key[0], frame=key[1])) for key in frames])
    evaluator = Evaluator(CLASSES, level='event', fps=FPS, **rule)
    evaluator.update(*every)
    assert_figures(evaluator.compute().metrics, expected)

    from mmrotate_falsealarm import FalseAlarmMetric

    samples = as_samples(every[0], [dict(own, img_id=k) for k, own in enumerate(every[1])])
    for sample, own in zip(samples, every[1]):
        sample['img_path'] = f'data/{own["video"]}/img1/{own["frame"]:06}.jpg'
    options = dict(level='event', fps=FPS, prefix='x', **rule)
    metrics = run_metric(FalseAlarmMetric(scene_pattern=r'(v\d)/', **options), samples, CLASSES)
    assert_figures(metrics, {f'x/{key}': value for key, value in expected.items()})
    with pytest.raises(InputError, match='Set a scene_pattern'):
        run_metric(FalseAlarmMetric(scene_pattern='(data)/', **options), samples, CLASSES)


def test_the_list_and_the_report_give_times(here):
    objects = [
        dict(video='=gate', frame=f, label=0, box=box(lane), track=lane, lane=0)
        for lane in range(3)
        for f in range(14_901, 14_921)
    ]
    hits = [row for row in objects if row['frame'] > 14_912 and row['track'] == 0] + objects[20:21]
    wrong = [dict(objects[0], box=box(5), frame=frame, track=5) for frame in (41, 42)]
    options = dict(level='event', confirm='2/2', deadline=1, max_event_miss_rate=0.5, score_thr=0)
    result = evaluate(
        *sides(objects, [dict(row, score=1) for row in hits + wrong]),
        attributes={'=gate.mp4': dict(frames=20_000, fps=4)},
        **options,
    )
    report.write_errors(result, 'e.csv'), report.write_report(result, 'r.html')
    rows = csv.DictReader(Path('e.csv').read_text('utf-8-sig').splitlines())
    assert [[row[k] for k in ('kind', 'cause', 'video', 'time', 'end')] for row in rows] == [
        ['raised_false_alarm', 'background', "'=gate", '00:00:10', ''],
        *(
            ['missed_event', c, "'=gate", '01:02:05', '01:02:09']
            for c in ('late', 'unconfirmed', 'undetected')
        ),
    ]
    page = Path('r.html').read_text('utf-8')
    for words in ('confirmed by 2 of 2 frames', '3 of 3 events missed, 1 false alarm', '01:23:20'):
        assert words in page
    assert '<rect class="missed_event" x="745"' in page


@pytest.mark.parametrize(
    ('change', 'options', 'cause'),
    [
        (lambda row: [dict(row, frame=row['frame'] - 1)], {}, 'count from 0|Add 1 to the frames'),
        (lambda row: [row] * (row['frame'] % 5 == 1), {}, 'frame_step to 5'),
        (lambda row: [row] * (row['frame'] % 5 in (1, 3)), {}, 'only_images'),
        (lambda row: [row, row], {}, 'the track . is twice in the frame'),
        (lambda row: [dict(row, video=row['video'] + 'x')], {}, "'v0x' is not known"),
        (lambda row: [dict(row, frame=1.5)], {}, 'repeated|whole number'),
        (lambda row: [row], dict(frame_step=5), 'not so far apart'),
        (lambda row: [row], dict(level=None, confirm='2/3'), 'is about events'),
        (lambda row: [row], dict(confirm='5/3'), "must be 'M/N'"),
    ],
)
def test_a_slip_is_named(change, options, cause):
    objects, detections = videos(3, count=6, recall=1)
    changed = [new for row in detections for new in change(row)]
    with pytest.raises(InputError, match=cause):
        evaluate(*sides(objects, changed), **{**about(6), **options})


def test_the_bounds_keep_their_confidence():
    ((held, ratios),) = coverage(sigma=0.7, sizes=[20], repeats=60, population=400)
    assert (held >= 0.93).all() and (ratios < 4).all()


def test_a_table_takes_only_runs_with_one_rule(here, command):
    for name, confirm in (('a', '1/1'), ('b', '2/3')):
        result = evaluate(*sides(*videos(0)), **about(confirm=confirm), name=name)
        report.write_json(result, f'{name}.json')
    assert 'false alarms per hour' in command('a.json', verb='table').out
    assert 'their confirm differs' in command('a.json', 'b.json', verb='table').err
