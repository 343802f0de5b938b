"""The figures of an evaluation under the names of ``docs/options.md``. NaN means undefined."""

from __future__ import annotations

import math
import re
from collections import Counter
from typing import Sequence

import numpy as np

from ..option_types import percent_name
from .evaluation import Evaluation
from .figures import BOXES, MAIN_RATES, TOTAL, figure_names
from .slices import Breakdown
from .subsets import mean_ap

_NOT_IN_KEYS = re.compile(r'[^\w.\- /]|^\.|(?<!\w)/|/(?!\w)')
_SIGNS = {'<': 'lt', '>': 'gt', '=': 'eq', '≤': 'le', '≥': 'ge', '+': 'plus', '%': 'pct'}


def metrics_of(evaluation: Evaluation) -> dict[str, float]:
    options, curve, target = evaluation.options, evaluation.curve, evaluation.target
    first, *further = map(percent_name, options.iou_thrs)
    if evaluation.coco:
        metrics, further = dict(evaluation.coco.figures), []
    else:
        metrics = {'mAP': evaluation.mean_ap, f'AP{first}': evaluation.kept.tally.mean_ap}
    metrics.update(evaluation.kept.counts.figures(*figure_names(TOTAL, evaluation.facts)))
    best = evaluation.chosen('best_f1')
    metrics.update(lamr=curve.lamr(), best_f1=float(curve.at(best).f1), best_f1_score_thr=best)
    if isinstance(options.score_thr, str):
        metrics['score_thr'] = evaluation.chosen(options.score_thr)
    if evaluation.timeline:
        metrics['median_delay'] = evaluation.median_delay
    if evaluation.data.has_masks:
        metrics['false_pixel_rate'] = evaluation.false_pixel_rate
    if options.miss_cost is not None:
        metrics['cost'] = evaluation.cost
    for k, name in enumerate(further, 1):
        subset = evaluation.by_iou[k]
        metrics[f'AP{name}'] = subset.tally.mean_ap
        metrics.update({f'{k}_{name}': v for k, v in subset.counts.figures(*MAIN_RATES).items()})
    if options.classwise:
        for label, name in enumerate(loggable(evaluation.classes)):
            aps = {key: float(column[label]) for key, column in evaluation.class_aps.items()}
            figures = evaluation.class_counts[label].figures(*figure_names(BOXES))
            metrics.update(_prefixed(f'{name}/', {**aps, **figures}))
        metrics.update(_prefixed('mean_', evaluation.class_means))
    for breakdown in evaluation.breakdowns:
        slices = slice_figures(breakdown)
        for key, figures in zip(loggable(list(slices)), slices.values()):
            metrics.update(_prefixed(f'{key}/', figures))
    if target:
        figures = {'score_thr': target.score_thr, **target.counts.figures(*evaluation.rates)}
        metrics.update(
            _prefixed('target_', figures if target.met else dict.fromkeys(figures, math.nan))
        )
    if evaluation.verdict:
        metrics['limits_met'] = float(evaluation.limits_met)
    return metrics


def loggable(names: Sequence[str]) -> list[str]:
    """Users' names as parts of keys that MLflow and TensorBoard take. They stay different.

    >>> loggable(['sea state', 'wind_<5 m/s', 'rain (50%)', 'a?', 'a_'])
    ['sea state', 'wind_lt5 m/s', 'rain _50pct_', 'a__2', 'a_']
    """
    safe = [_NOT_IN_KEYS.sub(lambda sign: _SIGNS.get(sign[0], '_'), name)[:150] for name in names]
    uses = Counter(name for name in names if not _NOT_IN_KEYS.search(name))
    for k, name in enumerate(names):
        stem = safe[k]
        while safe[k] != name and uses[safe[k]]:
            uses[stem] += 1
            safe[k] = f'{stem}_{uses[stem]}'
        uses[safe[k]] = uses[safe[k]] or 1
    return safe


def withheld(metrics: dict[str, float]) -> dict[str, float]:
    """The same keys for figures that are in doubt: all undefined, and no limit is met."""
    return {key: 0.0 if key == 'limits_met' else math.nan for key in metrics}


def class_figures(evaluation: Evaluation) -> dict[str, dict[str, float]]:
    """Each class's objects, kept detections, counts, rates and AP."""
    tally = evaluation.kept.tally
    columns = {
        'ground_truths': tally.counts.objects,
        'detections': tally.detections,
        **{name: tally.counts.figure(name) for name in figure_names(TOTAL)},
        'AP': next(iter(evaluation.class_aps.values())),
        **(evaluation.class_aps if len(evaluation.options.iou_thrs) > 1 else {}),
    }
    rows = np.column_stack(list(columns.values())).tolist()
    return {name: dict(zip(columns, row)) for name, row in zip(evaluation.classes, rows)}


def slice_figures(breakdown: Breakdown) -> dict[str, dict[str, float]]:
    """The figures of each slice, by its key."""
    slices = {}
    for piece in breakdown.slices:
        names = figure_names(breakdown.scope, piece.kept.rows.facts)
        lamr = {'lamr': piece.kept.curve.lamr()} if breakdown.of_images else {}
        figures = piece.kept.counts.figures(*names)
        of_boxes = {'mAP': mean_ap(piece.by_iou)} if breakdown.scope >= BOXES else {}
        slices[breakdown.key(piece)] = {**of_boxes, **figures, **lamr}
    return slices


def _prefixed(prefix: str, figures: dict[str, float]) -> dict[str, float]:
    return {prefix + key: value for key, value in figures.items()}
