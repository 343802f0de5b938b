"""The number formats and sentences that the text and the page share."""

from __future__ import annotations

import math
from typing import Any, Callable

from ..messages import Note, decimal, note, some
from ..stats.bounds import scenes_needed
from ..stats.counts import RATES
from ..stats.figures import Figures
from ..stats.paired import FEWEST_SCENES, Paired
from ..stats.parts import Interval
from ..stats.verdicts import Finding
from ..values import split_criterion

_FIXED = ('fppi', 'f1', 'best_f1', 'mAP')


def percent(rate: float) -> str:
    return 'n/a' if math.isnan(rate) else f'{rate:.2%}'


def fixed(value: float) -> str:
    return 'n/a' if math.isnan(value) else f'{value:.3f}'


def figure(name: str, value: float) -> str:
    """A figure in the format that its name calls for."""
    if name == 'fp_per_km2':  # It may be of any magnitude.
        return 'n/a' if math.isnan(value) else decimal(float(f'{value:.4g}'))
    if name in _FIXED or name.startswith(('AP', 'AR')):
        return fixed(value)
    if name in RATES or name == 'lamr':
        return percent(value)
    return 'n/a' if math.isnan(value) else decimal(value)


def change(name: str, value: float) -> str:
    """A difference with its sign. That of a share is in percentage points."""
    if math.isnan(value):
        return 'n/a'
    if name in RATES and RATES[name].is_share:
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
    return joined([some(named, 20), note('others', value=others)][not named :])


def threshold(result: Figures) -> Note:
    """The score threshold in force."""
    thr, given = result.score_thr, result.options.score_thr
    if isinstance(thr, dict):
        return note('score_from', value=_per_class(thr, note('any')))
    if thr is None or math.isnan(thr):
        return note('all_scores')
    return note(
        f'score_from_{given}' if isinstance(given, str) else 'score_from', value=decimal(thr)
    )


def settings(result: Figures, with_threshold: bool = True) -> list[Note]:
    """What the figures depend on, as short phrases."""
    options, phrases = result.options, []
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
    phrases += [threshold(result)] * with_threshold
    phrases += [note('matching', name=options.matching)] * ('iou' in options.criteria)
    phrases.append(note(f'ap_by_{options.eval_mode}'))
    phrases += [note('duplicates_ignored')] * options.ignore_duplicates
    phrases += [note('legacy_pixel')] * options.use_legacy_coordinate
    if options.ignore_classes:
        phrases.append(note('regions_ignored', names=some(options.ignore_classes)))
    images = len(result.data.images)
    if options.merge_patches:
        return [*phrases, note('scenes_merged', count=images, iou=decimal(options.iou_thr))]
    code = 'images_from_scenes' if result.scenes < images else 'images'
    return [*phrases, note(code, count=images, scenes=result.scenes)]


def scenes_behind(result: Figures) -> Note:
    if result.scenes < 2:
        return note('one_scene')
    miss, alarm = (result.bounded[name].scenes for name in ('miss_rate', 'false_alarm_rate'))
    return note('intervals_rest_on', miss=miss, alarm=alarm)


def requirement(rate: str, limit: float, class_name: str | None = None) -> Note:
    value = f'{limit * 100:g}%' if RATES[rate].is_share else f'{limit:g}'
    stated = note('at_most', rate=note(rate), value=value)
    return stated if class_name is None else note('of_class', name=class_name, text=stated)


def limits(result: Figures) -> Note:
    parts = []
    for rate, limit in result.options.limits.items():
        own: dict[Any, float] = limit if isinstance(limit, dict) else {None: limit}
        parts += [requirement(rate, value, name) for name, value in own.items()]
    confidence = result.options.confidence
    code = 'limits_at_confidence' if confidence else 'limits'
    return note(code, limits=joined(parts, 'and'), confidence=f'{(confidence or 0) * 100:g}%')


def shortage(findings: list[Finding], confidence: float | None) -> list[Note]:
    """Where too little data keeps a bound above its limit, say how much it would take."""
    for own in findings:
        if confidence and own.status != 'pass' and RATES[own.rate].is_share:
            needed, rate = scenes_needed(own.limit, confidence), note(own.rate)
            if math.isinf(needed):
                return [note('never_shown', rate=rate)]
            if own.scenes < needed:
                limit, kind = figure(own.rate, own.limit), note(f'scenes_with_{own.rate}')
                return [
                    note(
                        'too_little_data',
                        rate=rate,
                        limit=limit,
                        needed=needed,
                        kind=kind,
                        scenes=own.scenes,
                    )
                ]
    return []


def answer(comparison: Paired) -> list[Note]:
    """The comparison in one sentence, and then what else is clear."""
    a, miss = comparison.a, comparison.differences['miss_rate']
    counts, basis = a.whole.counts, comparison.basis
    if basis == 'same_false_alarms' and not math.isnan(counts.fppi):
        where = note('at_fppi', value=decimal(float(f'{counts.fppi:.2g}')))
    elif basis == 'given':
        where = note('at_threshold', threshold=threshold(a))
    elif basis == 'target' and not (a.limits_met and comparison.b.limits_met):
        where = note('at_nearest')
    else:
        where = note(f'at_{basis}', count=int(counts.fp))
    if math.isnan(miss['difference']):
        return [note('answer_no_objects')]
    is_noun = len(a.classes) == 1 and a.classes[0].isascii() and a.classes[0].isalpha()
    things = (
        note('plural', name=a.classes[0])
        if is_noun and a.classes[0][-1] not in 'shxy'
        else note('objects')
    )
    sign = 1 if miss['difference'] > 0 else -1
    low, high = sorted(f * sign * 100 + 0.0 for f in (miss['low'], miss['high']))
    sure = note('sure_within', low=low, high=high)
    sentences = [
        note(
            'answer_more' if sign > 0 else 'answer_fewer' if miss['difference'] else 'answer_same',
            where=where,
            points=abs(miss['difference']) * 100,
            things=things,
            sure=note('sure_too_few', count=FEWEST_SCENES) if math.isnan(low) else sure,
            verdict=note(miss['verdict']),
        )
    ]
    for verdict in ('worse', 'better'):
        names = [n for n, own in comparison.differences.items() if own['verdict'] == verdict]
        if others := [note(name) for name in names if name != 'miss_rate']:
            sentences.append(note('answer_other', verdict=note(verdict), figures=joined(others)))
    return sentences
