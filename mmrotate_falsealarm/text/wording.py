"""The number formats and sentences that the text and the page share."""

from __future__ import annotations

import math
import os
from typing import Any, Callable, Sequence

import numpy as np

from ..messages import Note, decimal, note, some, warning
from ..option_types import split_confirm, split_criterion
from ..stats.agreement import Agreed
from ..stats.evaluation import Evaluation
from ..stats.figures import FIGURES
from ..stats.paired import FEWEST_SCENES, PairedEvaluation, models_in
from ..stats.subsets import INTERVAL_LEVEL, Interval
from ..stats.verdicts import Finding

_STYLES: dict[str, Callable[[float], str]] = {
    'percent': '{:.2%}'.format,
    'fixed': '{:.3f}'.format,
    'significant': lambda value: decimal(float(f'{value:.4g}')),
    'plain': decimal,
}


def figure(name: str, value: float) -> str | Note:
    """A figure in the format that its name calls for."""
    if name in FIGURES:
        style = FIGURES[name].style
    else:
        style = 'fixed' if name.startswith(('mAP', 'AP', 'AR')) else 'plain'
    return note('undefined') if math.isnan(value) else _STYLES[style](value)


def against(name: str, value: float, limit: float) -> str | Note:
    """A figure, with enough digits to show on which side of its limit it lies.

    >>> against('miss_rate', 0.08901, 0.089), against('mAP', 0.6999, 0.7)
    ('8.901%', '0.6999')
    """
    shown = figure(name, value)
    if isinstance(shown, Note):
        return shown
    scale, sign = (100, '%') if shown.endswith('%') else (1, '')
    places = len(shown.rstrip('%').partition('.')[2])
    side = np.sign(round(value - limit, 12))
    if not side:
        return (
            shown if float(shown.rstrip('%')) == round(limit * scale, 10) else _limit(name, limit)
        )
    while np.sign(round(float(shown.rstrip('%')) / scale - limit, 12)) != side and places < 14:
        places += 1
        shown = f'{value * scale:.{places}f}{sign}'
    return shown


def _limit(name: str, limit: float) -> str:
    is_share = name in FIGURES and FIGURES[name].is_share
    return f'{decimal(round(limit * 100, 10))}%' if is_share else decimal(limit)


def change(name: str, value: float) -> str | Note:
    """A difference with its sign. That of a share is in percentage points."""
    if math.isnan(value):
        return note('undefined')
    if name in FIGURES and FIGURES[name].is_share:
        return f'{value * 100 + 0.0:+.2f}'
    return f'{"-" if value < 0 else "+"}{figure(name, abs(value))}'


def interval(name: str, ends: Interval) -> str | Note:
    if not math.isnan(ends.high):
        return f'{ends.low * 100:.1f}-{ends.high:.1%}'
    return note('too_few_scenes') if ends.scenes else note('no_trials', of=name)


def joined(parts: list[Any], code: str = 'comma') -> Any:
    """Words or notes as one, with a separator from the catalogue."""
    if len(parts) < 2:
        return parts[0] if parts else ''
    middle = len(parts) // 2
    return note(code, first=joined(parts[:middle], code), second=joined(parts[middle:], code))


def _per_class(values: dict[str, Any], rest: Any, show: Callable[[Any], str] = decimal) -> Any:
    named = [f'{name} {show(value)}' for name, value in values.items() if name != '*']
    others = show(values['*']) if '*' in values else rest
    for_others = note('others', value=others)
    return joined([some(named, 20), for_others]) if named else for_others


def threshold(evaluation: Evaluation) -> Note:
    """The score threshold in force."""
    thr, given = evaluation.score_thr, evaluation.options.score_thr
    if isinstance(thr, dict):
        return note('score_from', value=_per_class(thr, note('any')))
    if thr is None or math.isnan(thr):
        return note('all_scores')
    if isinstance(given, str):
        return note('score_from_aim', of=given, value=decimal(thr))
    return note('score_from', value=decimal(thr))


def settings(evaluation: Evaluation, with_threshold: bool = True) -> list[Note]:
    """What the figures depend on, as short phrases."""
    options, phrases = evaluation.options, []
    if evaluation.data.has_masks:
        phrases.append(note('of_masks'))
    if evaluation.data.images.plane:
        phrases.append(note('in_metres'))
    if options.protocol:
        phrases.append(note('protocol', name=options.protocol))
    if isinstance(options.criterion, dict):
        phrases.append(note('criteria', value=_per_class(options.criterion, 'iou', str)))
    elif options.criterion != 'iou':
        kind, amount = split_criterion(options.criterion)
        kind = 'metres' if kind == 'distance' and evaluation.data.images.plane else kind
        phrases.append(note('criterion', of=kind, name=options.criterion, amount=decimal(amount)))
    if 'iou' in options.criteria:
        iou = decimal(options.iou_thrs[0])
        value = _per_class(options.class_iou_thrs, iou) if options.class_iou_thrs else iou
        phrases.append(note('iou_above' if options.protocol == 'dota' else 'iou_from', value=value))
    further = (
        (with_threshold, threshold(evaluation)),
        ('iou' in options.criteria, note('matching', name=options.matching)),
        (True, note('ap_by', of=options.eval_mode)),
        (len(options.iou_thrs) > 1, note('map_over', thresholds=_iou_range(options.iou_thrs))),
        (options.ignore_duplicates, note('duplicates_ignored')),
        (options.use_legacy_coordinate, note('legacy_pixel')),
    )
    phrases += [phrase for applies, phrase in further if applies]
    return phrases + _what_counts(evaluation)


def _iou_range(thrs: Sequence[float]) -> str:
    """
    >>> _iou_range([0.5, 0.55, 0.6]), _iou_range([0.3, 0.5])
    ('0.5:0.6', '0.3, 0.5')
    """
    if len(thrs) > 2 and np.allclose(np.diff(thrs), 0.05):
        return f'{decimal(thrs[0])}:{decimal(thrs[-1])}'
    return some(list(map(decimal, thrs)), 12)


def _what_counts(evaluation: Evaluation) -> list[Note]:
    options = evaluation.options
    groups = [f'{group} = {" + ".join(own)}' for group, own in (options.class_groups or {}).items()]
    chosen = (
        (options.only_classes, note('only_classes', names=some(options.only_classes or (), 20))),
        (groups, note('class_groups', names=some(groups, 20))),
        (options.ignore_classes, note('regions_ignored', names=some(options.ignore_classes, 20))),
        (options.ignore_where, note('ignoring_where', conditions=some(options.ignore_where, 20))),
        (options.only_images, note('only_images')),
    )
    phrases = [phrase for applies, phrase in chosen if applies]
    phrases += [
        note('zone', of=k, name=os.path.basename(z.origin)) for k, z in options.zones.items()
    ]
    images, video = evaluation.data.images.count, evaluation.facts.video
    if video is not None:
        frames = note('frames_of_videos', count=images, videos=int(video.max()) + 1)
        return [*phrases, *_event_rule(evaluation), frames]
    if options.merge_patches:
        return [*phrases, note('scenes_merged', count=images, iou=decimal(options.iou_thr))]
    code = 'images_from_scenes' if evaluation.facts.scenes < images else 'images'
    return [*phrases, note(code, count=images, scenes=evaluation.facts.scenes)]


def _event_rule(evaluation: Evaluation) -> list[Note]:
    options, events = evaluation.options, evaluation.all_scores.rows.events
    if events is None:
        return []
    needed, last = split_confirm(options.confirm)
    rates = [f'{fps:.5g}' for fps in np.unique(evaluation.data.images.get('fps')).tolist()]
    phrases = [
        note('events_are', of='tracks' if events.has_tracks[0] else 'classes'),
        note('alarms_by', of='tracks' if events.has_tracks[1] else 'classes'),
        note('confirmed_by', needed=needed, last=last),
        note('cooldown_of', value=decimal(options.cooldown)),
    ]
    if options.deadline is not None:
        phrases.append(note('deadline_of', value=decimal(options.deadline)))
    return [*phrases, note('fps_of', value=some(rates))]


def false_pixels(evaluation: Evaluation) -> Note:
    rate = evaluation.false_pixel_rate
    return note('false_pixels', value=note('undefined') if math.isnan(rate) else f'{rate:.3e}')


def scenes_behind(evaluation: Evaluation) -> Note:
    if evaluation.facts.scenes < 2:
        return note('one_scene')
    miss, alarm = (evaluation.intervals[name].scenes for name in ('miss_rate', 'false_alarm_rate'))
    return note('intervals_rest_on', miss=miss, alarm=alarm)


def method(evaluation: Evaluation) -> Note:
    """How the limited figures were counted. Those of whole parts need no matching."""
    options, phrases = evaluation.options, settings(evaluation, with_threshold=False)
    on_parts = [FIGURES[rate].needs == 'unit' for rate in options.limits]
    if all(on_parts) and options.min_map is None:
        phrases = _what_counts(evaluation)
    if any(on_parts):
        phrases += [note('part_is', of=options.level), note('part_flagged'), note('escape_is')]
    return joined(phrases, 'semicolon')


def requirement(rate: str, limit: float, about: str | None = None) -> Note:
    """``about`` is a class or a slice."""
    code = 'at_least' if rate == 'mAP' else 'at_most'
    stated = note(code, rate=note(rate), value=_limit(rate, limit))
    return stated if about is None else note('of_class', name=about, text=stated)


def limits(evaluation: Evaluation) -> Note:
    options, parts = evaluation.options, []
    for rate, limit in options.limits.items():
        by_name: dict[Any, float] = limit if isinstance(limit, dict) else {None: limit}
        parts += [requirement(rate, value, name) for name, value in by_name.items()]
    if options.min_map is not None:
        parts.append(requirement('mAP', options.min_map))
    code = 'limits_at_confidence' if options.confidence else 'limits'
    return note(
        code, limits=joined(parts, 'and'), confidence=f'{(options.confidence or 0) * 100:g}%'
    )


def explanation(finding: Finding, evaluation: Evaluation) -> list[Note]:
    """How a requirement was counted, and why it does not pass."""
    options, sentences = evaluation.options, []
    if finding.rate == 'mAP':
        sentences.append(note('counted', of='mAP'))
    elif finding.trials > 0:
        gsd = note('gsd_map' if evaluation.data.images.plane else 'gsd_stated')
        if isinstance(options.gsd, float) and 'gsd' not in options.columns:
            gsd = note('gsd_given', value=decimal(options.gsd))
        is_whole = finding.trials >= 100 or finding.trials % 1 == 0
        trials = f'{finding.trials:,.0f}' if is_whole else decimal(float(f'{finding.trials:.3g}'))
        counts = dict(errors=f'{finding.errors:,.0f}', alarms=int(finding.errors), trials=trials)
        sentences.append(note('counted', of=finding.rate, gsd=gsd, **counts))
    return [*sentences, *why_not(finding, evaluation.facts.scenes)]


def why_not(finding: Finding, scenes: int) -> list[Note]:
    sentences = [note('reason', of=finding.reason)] if finding.reason else []
    if needed := finding.scenes_needed:
        sentences.append(note('scenes_needed', needed=needed, scenes=scenes))
    elif finding.status == 'unproven':
        is_zero = finding.limit == 0
        sentences.append(
            note('never_shown' if is_zero else 'never_enough', rate=note(finding.rate))
        )
    return sentences


def other_threshold(evaluation: Evaluation) -> Note:
    """For a verdict that is no pass: which threshold would serve, or that none does."""
    if evaluation.target and evaluation.target.met:
        return note('would_meet', value=decimal(evaluation.target.score_thr))
    return note('only_by_class' if evaluation.class_thresholds else 'target_none')


def gate(paired: PairedEvaluation) -> list[Note]:
    """Why B does not pass the tolerance or ``--fail-if-worse``, or that it is within tolerance."""
    objections, tolerance = paired.objections(), paired.options.tolerance
    words = dict(paired.names, tolerance=decimal(tolerance or 0), count=FEWEST_SCENES)
    if tolerance is not None and not objections:
        return [note('gate', of='within_tolerance', **words)]
    figures = {reason: joined(list(map(note, names))) for reason, names in objections.items()}
    told = [note('gate', of=reason, figures=names, **words) for reason, names in figures.items()]
    if 'beyond_tolerance' in objections and tolerance and tolerance < 1:
        needed = math.ceil(math.log(1 - INTERVAL_LEVEL) / math.log(1 - tolerance))
        if paired.a.intervals['miss_rate'].scenes < needed:
            told.append(note('tolerance_needs', count=needed))
    return told


def trend_of(paired: PairedEvaluation, name: str) -> Note:
    """Under a tolerance, a figure without a trend is told by what the gate makes of it."""
    trend, tolerance = paired.differences[name]['verdict'], paired.options.tolerance
    if trend != 'unclear' or tolerance is None:
        return note(trend)
    if (most := paired.most_lost(name)) is None:
        return note('not_judged')
    return note('within_tolerance' if most <= tolerance + 1e-12 else trend)


def answer(paired: PairedEvaluation) -> list[Note]:
    """The comparison in one sentence, and then what else is clear."""
    miss = paired.differences['miss_rate']
    if math.isnan(miss['difference']):
        return [note('answer_no_objects')]
    points, low, high = (f'{miss[key] * 100 + 0.0:+.1f}' for key in ('difference', 'low', 'high'))
    sure = note('sure_within', low=low, high=high)
    if math.isnan(miss['low']):
        sure = note('sure_too_few', count=FEWEST_SCENES)
    words = dict(
        where=_footing(paired), points=points, sure=sure, verdict=trend_of(paired, 'miss_rate')
    )
    sentences = [note('answer', **paired.names, **words)]
    for trend in ('worse', 'better'):
        names = [name for name, row in paired.differences.items() if row['verdict'] == trend]
        if figures := [note(name) for name in names if name != 'miss_rate']:
            sentences.append(
                note('answer_other', **paired.names, verdict=note(trend), figures=joined(figures))
            )
    return sentences


def resamples(paired: PairedEvaluation) -> list[Note]:
    widened = [note('widened', count=paired.comparisons)] if paired.comparisons > 1 else []
    return [note('resamples', scenes=paired.a.facts.scenes), *widened]


def _footing(paired: PairedEvaluation) -> Note:
    """The thresholds at which the models are compared."""
    counts, basis = paired.a.kept.counts, paired.basis
    if basis == 'same_false_alarms' and not math.isnan(counts.fppi):
        return note('at_fppi', value=decimal(float(f'{counts.fppi:.2g}')))
    if basis == 'given':
        return note('at_threshold', threshold=threshold(paired.a))
    if basis == 'target' and not (paired.a.limits_met and paired.b.limits_met):
        return note('at_nearest')
    return note('at', of=basis, count=int(counts.fp))


def notes_of(
    scored: Evaluation | Sequence[PairedEvaluation], in_record: bool = False
) -> list[Note]:
    """All that the user should be told about one model, or about those of a comparison. In a
    record, a note with figures names their threshold."""

    def caveats(model: Evaluation) -> list[Note]:
        if not in_record:
            return model.caveats
        at = dict(threshold=threshold(model))
        return [Note('note_at', dict(at, text=own), own.is_warning) for own in model.caveats]

    if isinstance(scored, Evaluation):
        notes = [scored.data.doubt] if scored.data.doubt else [*scored.notes, *caveats(scored)]
    else:
        models = models_in(scored)
        notes = [sentence for model in models.values() for sentence in model.notes]
        for name, model in models.items():
            notes += [warning('of_class', name=name, text=text) for text in caveats(model)]
    return list({str(sentence): sentence for sentence in notes}.values())


def notes_of_agreement(agreed: Agreed) -> list[Note]:
    return list({str(told): told for told in (*agreed.data.notes, *agreed.facts.notes)}.values())
