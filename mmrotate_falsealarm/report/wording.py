"""The number formats and sentences that the text and the page share."""

from __future__ import annotations

import math
from typing import Any, Callable

from ..messages import Note, decimal, note, some
from ..option_types import split_criterion
from ..stats.bounds import scenes_needed
from ..stats.evaluation import Evaluation
from ..stats.figures import FIGURES
from ..stats.paired import FEWEST_SCENES, PairedEvaluation
from ..stats.subsets import Interval
from ..stats.verdicts import Verdict

_STYLES: dict[str, Callable[[float], str]] = {
    'percent': '{:.2%}'.format,
    'fixed': '{:.3f}'.format,
    'significant': lambda value: decimal(float(f'{value:.4g}')),
    'plain': decimal,
}


def figure(name: str, value: float) -> str:
    """A figure in the format that its name calls for."""
    if name in FIGURES:
        style = FIGURES[name].style
    else:
        style = 'fixed' if name.startswith(('mAP', 'AP', 'AR')) else 'plain'
    return 'n/a' if math.isnan(value) else _STYLES[style](value)


def change(name: str, value: float) -> str:
    """A difference with its sign. That of a share is in percentage points."""
    if math.isnan(value):
        return 'n/a'
    if name in FIGURES and FIGURES[name].is_share:
        return f'{value * 100 + 0.0:+.2f}'
    return ('-' if value < 0 else '+') + figure(name, abs(value))


def interval(name: str, ends: Interval) -> str | Note:
    if not math.isnan(ends.high):
        return f'{ends.low * 100:.1f}-{ends.high:.1%}'
    return note('too_few_scenes' if ends.scenes else f'no_trials_{name}')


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
    code = f'score_from_{given}' if isinstance(given, str) else 'score_from'
    return note(code, value=decimal(thr))


def settings(evaluation: Evaluation, with_threshold: bool = True) -> list[Note]:
    """What the figures depend on, as short phrases."""
    options, phrases = evaluation.options, []
    if options.protocol:
        phrases.append(note('protocol', name=options.protocol))
    if isinstance(options.criterion, dict):
        phrases.append(note('criteria', value=_per_class(options.criterion, 'iou', str)))
    elif options.criterion != 'iou':
        kind, amount = split_criterion(options.criterion)
        phrases.append(note(f'criterion_{kind}', name=options.criterion, amount=decimal(amount)))
    if 'iou' in options.criteria:
        iou = decimal(options.iou_thrs[0])
        value = _per_class(options.class_iou_thrs, iou) if options.class_iou_thrs else iou
        phrases.append(note('iou_above' if options.protocol == 'dota' else 'iou_from', value=value))
    further = (
        (with_threshold, threshold(evaluation)),
        ('iou' in options.criteria, note('matching', name=options.matching)),
        (True, note(f'ap_by_{options.eval_mode}')),
        (options.ignore_duplicates, note('duplicates_ignored')),
        (options.use_legacy_coordinate, note('legacy_pixel')),
        (options.ignore_classes, note('regions_ignored', names=some(options.ignore_classes))),
    )
    phrases += [phrase for applies, phrase in further if applies]
    images = len(evaluation.data.images)
    if options.merge_patches:
        return [*phrases, note('scenes_merged', count=images, iou=decimal(options.iou_thr))]
    code = 'images_from_scenes' if evaluation.facts.scenes < images else 'images'
    return [*phrases, note(code, count=images, scenes=evaluation.facts.scenes)]


def scenes_behind(evaluation: Evaluation) -> Note:
    if evaluation.facts.scenes < 2:
        return note('one_scene')
    miss, alarm = (evaluation.intervals[name].scenes for name in ('miss_rate', 'false_alarm_rate'))
    return note('intervals_rest_on', miss=miss, alarm=alarm)


def requirement(rate: str, limit: float, class_name: str | None = None) -> Note:
    value = f'{limit * 100:g}%' if FIGURES[rate].is_share else f'{limit:g}'
    stated = note('at_most', rate=note(rate), value=value)
    return stated if class_name is None else note('of_class', name=class_name, text=stated)


def limits(evaluation: Evaluation) -> Note:
    parts = []
    for rate, limit in evaluation.options.limits.items():
        by_name: dict[Any, float] = limit if isinstance(limit, dict) else {None: limit}
        parts += [requirement(rate, value, name) for name, value in by_name.items()]
    confidence = evaluation.options.confidence
    code = 'limits_at_confidence' if confidence else 'limits'
    return note(code, limits=joined(parts, 'and'), confidence=f'{(confidence or 0) * 100:g}%')


def shortage(verdict: Verdict) -> list[Note]:
    """Where too little data keeps a bound above its limit, say how much it would take."""
    for row in verdict.findings:
        if verdict.confidence and row.status != 'pass' and FIGURES[row.rate].is_share:
            needed, rate = scenes_needed(row.limit, verdict.confidence), note(row.rate)
            if math.isinf(needed):
                return [note('never_shown', rate=rate)]
            if row.scenes < needed:
                stated = dict(rate=rate, limit=figure(row.rate, row.limit), scenes=row.scenes)
                kind = note(f'scenes_with_{row.rate}')
                return [note('too_little_data', needed=needed, kind=kind, **stated)]
    return []


def answer(paired: PairedEvaluation) -> list[Note]:
    """The comparison in one sentence, and then what else is clear."""
    miss, (first_class, *others) = paired.differences['miss_rate'], paired.a.classes
    if math.isnan(change := miss['difference']):
        return [note('answer_no_objects')]
    takes_s = first_class.isascii() and first_class.isalpha() and first_class[-1] not in 'shxy'
    things = note('plural', name=first_class) if takes_s and not others else note('objects')
    to_points = 100 if change > 0 else -100
    low, high = sorted(end * to_points + 0.0 for end in (miss['low'], miss['high']))
    sure = note('sure_within', low=low, high=high)
    if math.isnan(low):
        sure = note('sure_too_few', count=FEWEST_SCENES)
    code = 'answer_more' if change > 0 else 'answer_fewer' if change else 'answer_same'
    words = dict(where=_footing(paired), things=things, sure=sure, verdict=note(miss['verdict']))
    sentences = [note(code, points=abs(change) * 100, **words)]
    for trend in ('worse', 'better'):
        names = [name for name, row in paired.differences.items() if row['verdict'] == trend]
        if figures := [note(name) for name in names if name != 'miss_rate']:
            sentences.append(note('answer_other', verdict=note(trend), figures=joined(figures)))
    return sentences


def _footing(paired: PairedEvaluation) -> Note:
    """The thresholds at which the models are compared."""
    counts, basis = paired.a.kept.counts, paired.basis
    if basis == 'same_false_alarms' and not math.isnan(counts.fppi):
        return note('at_fppi', value=decimal(float(f'{counts.fppi:.2g}')))
    if basis == 'given':
        return note('at_threshold', threshold=threshold(paired.a))
    if basis == 'target' and not (paired.a.limits_met and paired.b.limits_met):
        return note('at_nearest')
    return note(f'at_{basis}', count=int(counts.fp))
