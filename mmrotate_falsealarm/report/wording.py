"""The words and number formats that the table and the page share."""

from __future__ import annotations

import math
from typing import Any

from ..bounds import scenes_needed
from ..options import counted, decimal
from ..result import Result

FIGURE_NAMES = {'miss_rate': 'miss rate', 'false_alarm_rate': 'false alarm rate', 'fppi': 'FPPI'}
FORMULAS = {'miss_rate': 'FN / (TP + FN)', 'false_alarm_rate': 'FP / (TP + FP)'}


def percent(rate: float) -> str:
    return 'n/a' if math.isnan(rate) else f'{rate:.2%}'


def fixed(value: float) -> str:
    return 'n/a' if math.isnan(value) else f'{value:.3f}'


def figure(name: str, value: float) -> str:
    return fixed(value) if name == 'fppi' else percent(value)


def interval(ends: tuple[float, float]) -> str:
    return 'too few scenes' if math.isnan(ends[1]) else f'{ends[0] * 100:.1f}-{ends[1]:.1%}'


def _per_class(values: dict[str, float], rest: str) -> str:
    named = [f'{name} {decimal(value)}' for name, value in values.items() if name != '*']
    return ', '.join([*named, f'others {decimal(values["*"]) if "*" in values else rest}'])


def settings(result: Result) -> list[str]:
    """What the figures depend on, as short phrases."""
    options = result.options
    iou = decimal(options.iou_thrs[0])
    if options.class_iou_thrs:
        iou = _per_class(options.class_iou_thrs, iou)
    thr: Any = options.score_thr
    score = 'all scores'
    if thr is not None:
        score = f'score >= {_per_class(thr, "any") if isinstance(thr, dict) else decimal(thr)}'
    phrases = [f'IoU >= {iou}', score, f'{options.matching} matching', f'AP by {options.eval_mode}']
    if options.use_legacy_coordinate:
        phrases.append('legacy +1 pixel')
    images = len(result.data.ids)
    if options.merge_patches:
        merged = f'{counted(images, "scene")} merged at NMS IoU {decimal(options.iou_thr)}'
        return [*phrases, merged]
    scenes = f' from {counted(result.scenes, "scene")}' if result.scenes < images else ''
    return [*phrases, counted(images, 'image') + scenes]


def limits(result: Result) -> str:
    """The limits that a threshold was sought for."""
    options = result.options
    parts = [
        f'{FIGURE_NAMES[name]} <= {f"{limit:g}" if name == "fppi" else f"{limit * 100:g}%"}'
        for name, limit in options.limits.items()
    ]
    sure = f', at {options.confidence * 100:g}% confidence' if options.confidence else ''
    return ' and '.join(parts) + sure


def shortage(result: Result) -> str | None:
    """Why there is too little data for a bound, where that is what keeps the limits unmet."""
    confidence, target = result.options.confidence, result.target
    if not confidence or not target or target.met:
        return None
    for name, scenes in target.scenes.items():
        limit = result.options.limits[name]
        needed = scenes_needed(limit, confidence)
        if math.isinf(needed):
            return f'No amount of data can show that the {FIGURE_NAMES[name]} is 0.'
        if scenes < needed:
            holding = {'miss_rate': ' with objects', 'false_alarm_rate': ' with alarms'}
            return (
                f'Too little data: showing a {FIGURE_NAMES[name]} of {figure(name, limit)} takes '
                f'at least {needed} scenes{holding.get(name, "")}, and there are {scenes}.'
            )
    return None


def cautions(result: Result) -> list[str]:
    """What was left out, and signs in the numbers that they do not mean what the user thinks."""
    data, lines = result.data, []
    if data.left_out:
        left_out = counted(data.left_out, 'prediction')
        lines.append(f'Left out {left_out} with a label outside the class list.')
    if len(result.kept) and not result.kept.any():
        lines.append(f'score_thr keeps nothing: the highest score is {result.curve.scores[0]:.4g}.')
    for boxes in (data.objects.boxes, data.detections.boxes):
        sample = boxes[:: len(boxes) // 1000 + 1]
        if sample.shape[1] == 5 and len(sample) and abs(sample[:, 4]).mean() > 2 * math.pi:
            return [*lines, 'The angles look like degrees, and are read as radians.']
    return lines


def mismatches(result: Result) -> list[str]:
    """Signs that two inputs were paired wrongly. An untrained model shows them too."""
    pooled, alarms = result.counts.pooled(), result.causes['false_alarm']
    if result.causes['miss']['wrong_class'] > pooled.tp:
        return [
            'More objects were found under another class than under their own. Check the names '
            'and the order of the classes on both sides.'
        ]
    if pooled.objects and alarms['background'] and result.curve.at(-math.inf).recall < 0.2:
        return [
            'Few detections fit an object. Check that both sides are in pixels of the same images '
            'and, with --image-list, that its order is the one tested.'
        ]
    return []
