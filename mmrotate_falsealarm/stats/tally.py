"""Each class's counts and average precision."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..matching.outcomes import Outcomes
from ..tpfp import FP, TP
from .counts import Counts, defined_mean

_RECALL_LEVELS = {
    # Not linspace: the levels 0.3, 0.6 and 0.7 come out a hair high, as in the DOTA devkit and
    # DOTAMetric, and AP has to stay comparable with published figures.
    '11points': np.arange(0, 1.001, 0.1),
    '101points': np.linspace(0, 1, 101),
    'area': np.empty(0),  # Every recall that occurs.
}


class Tally(NamedTuple):
    """Arrays with an entry for each class."""

    counts: Counts  # Among the kept detections.
    detections: np.ndarray  # Those kept, whatever their outcome.
    ap: np.ndarray  # Over all detections, kept or not.

    @property
    def mean_ap(self) -> float:
        """The mean over the classes that have objects."""
        return defined_mean(self.ap)


def tally(rows: Outcomes, eval_mode: str) -> Tally:
    ordinary = ~rows.ignored
    weights = rows.image_weight.take(rows.object_image[ordinary])
    objects = np.bincount(rows.object_label[ordinary], weights, rows.classes).astype(np.int64)
    starts = np.append(0, np.cumsum(objects))
    kept, precisions = _count(rows.outcome, rows.label, rows.kept, rows.in_ap, rows.weight, starts)
    images = int(rows.image_weight.sum()) if rows.facts.complete else np.nan
    counts = Counts(kept[:, TP], kept[:, FP], objects, images)
    ap = average_precisions(precisions, starts, eval_mode)
    return Tally(counts, kept.sum(axis=1), ap)


def average_precisions(precisions: np.ndarray, starts: np.ndarray, eval_mode: str) -> np.ndarray:
    """Each class's AP, from its precision at each object found, which begin at its start."""
    return _average_precisions(precisions, starts, _RECALL_LEVELS[eval_mode])


@kernel
def _count(
    outcome: np.ndarray,
    labels: np.ndarray,
    kept: np.ndarray,
    in_ap: np.ndarray,
    weight: np.ndarray,
    starts: np.ndarray,
) -> tuple[np.ndarray, np.ndarray]:
    """Count each class's outcomes, and note its precision at the 1st, 2nd, … object found."""
    seen = np.zeros((len(starts) - 1, 3), np.int64)
    seen_kept, precisions = np.zeros((len(starts) - 1, 3), np.int64), np.zeros(starts[-1])
    for det in range(len(outcome)):
        label, times = labels[det], weight[det] * in_ap[det]
        seen_kept[label, outcome[det]] += weight[det] * kept[det]
        if outcome[det] == TP:
            for hits in range(seen[label, TP] + 1, seen[label, TP] + times + 1):
                precisions[starts[label] + hits - 1] = hits / (hits + seen[label, FP])
        seen[label, outcome[det]] += times
    return seen_kept, precisions


@kernel
def _average_precisions(
    precisions: np.ndarray, starts: np.ndarray, levels: np.ndarray
) -> np.ndarray:
    """AP is the mean, over recall levels, of the best precision at that recall or beyond."""
    ap = np.full(len(starts) - 1, np.nan)
    for label in range(len(ap)):
        objects, level = starts[label + 1] - starts[label], len(levels) - 1
        best = total = 0.0
        for hits in range(objects, 0, -1):
            best = max(best, precisions[starts[label] + hits - 1])
            total += best * (len(levels) == 0)
            while level >= 0 and (hits == 1 or (hits - 1) / objects < levels[level]):
                total, level = total + best, level - 1  # One hit fewer would not reach this level.
        if objects:
            ap[label] = total / (len(levels) or objects)
    return ap
