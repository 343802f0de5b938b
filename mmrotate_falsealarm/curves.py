"""From verdicts to counts, rates, AP and curves."""

from __future__ import annotations

import math
from dataclasses import dataclass
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import count
from typing import Any

import numpy as np

from .compiled import kernel
from .tpfp import FP, TP

# Not linspace: the levels 0.3, 0.6 and 0.7 come out a hair high, as in the DOTA devkit and
# DOTAMetric, and AP has to stay comparable with published figures.
_RECALL_LEVELS = np.arange(0, 1.001, 0.1)
_LAMR_FPPI = np.array([10 ** (k / 4) for k in range(-8, 1)])


def ratio(part: Any, whole: Any) -> Any:
    """``part / whole``, and NaN for 0 / 0."""
    with np.errstate(divide='ignore', invalid='ignore'):
        return np.true_divide(part, whole)


def defined_mean(values: np.ndarray) -> float:
    """The mean of the values that are not NaN; NaN if there are none."""
    defined = values[~np.isnan(values)]
    return float(ratio(defined.sum(), len(defined)))


@dataclass(frozen=True, eq=False)
class Counts:
    """TP and FP, as numbers or as arrays, and every figure that follows from them."""

    tp: Any
    fp: Any
    objects: Any  # Ordinary ground truths.
    images: int

    @property
    def fn(self) -> Any:
        return self.objects - self.tp

    @property
    def miss_rate(self) -> Any:
        return ratio(self.fn, self.objects)

    @property
    def false_alarm_rate(self) -> Any:
        return ratio(self.fp, self.tp + self.fp)

    @property
    def fppi(self) -> Any:
        return ratio(self.fp, self.images)

    @property
    def precision(self) -> Any:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> Any:
        return ratio(self.tp, self.objects)

    @property
    def f1(self) -> Any:
        return ratio(2 * self.tp, self.tp + self.fp + self.objects)

    def __getitem__(self, index: Any) -> Counts:
        objects = self.objects[index] if np.ndim(self.objects) else self.objects
        return Counts(self.tp[index], self.fp[index], objects, self.images)

    def pooled(self) -> Counts:
        """The sum over classes."""
        return Counts(self.tp.sum(), self.fp.sum(), self.objects.sum(), self.images)

    def figures(self, *names: str) -> dict[str, float]:
        """Some figures of a single point, by name."""
        return {name: float(getattr(self, name)) for name in names}


def in_precision(thresholds: Any, scores: np.ndarray) -> np.ndarray:
    """Thresholds in the scores' own precision, so that a float32 0.7 passes 0.7."""
    with np.errstate(over='ignore'):
        return np.asarray(thresholds, np.float64).astype(scores.dtype)


def tally(
    verdict: np.ndarray,
    labels: np.ndarray,
    kept: np.ndarray,
    objects: np.ndarray,
    images: int,
    eval_mode: str,
) -> tuple[Counts, np.ndarray, np.ndarray]:
    """Each class's counts among the kept detections, its AP over all, and how many are kept.

    Args:
        verdict, labels, kept: For each detection, by rank.
        objects: Each class's number of ordinary ground truths.
    """
    starts = np.cumsum(objects) - objects
    seen, seen_kept = np.zeros((2, len(objects), 3), np.int64)
    precisions = np.zeros(objects.sum())
    _count(verdict, labels, kept, starts, seen, seen_kept, precisions)
    ap = [
        _average_precision(precisions[start : start + n], eval_mode)
        for start, n in zip(starts.tolist(), objects.tolist())
    ]
    counts = Counts(seen_kept[:, TP], seen_kept[:, FP], objects, images)
    return counts, np.array(ap), seen_kept.sum(axis=1)


@kernel
def _count(
    verdict: np.ndarray,
    labels: np.ndarray,
    kept: np.ndarray,
    starts: np.ndarray,
    seen: np.ndarray,
    seen_kept: np.ndarray,
    precisions: np.ndarray,
) -> None:
    """Count each class's verdicts, noting its precision at every hit."""
    for det in range(len(verdict)):
        label = labels[det]
        seen[label, verdict[det]] += 1
        seen_kept[label, verdict[det]] += kept[det]
        if verdict[det] == TP:
            hits = seen[label, TP]
            precisions[starts[label] + hits - 1] = hits / (hits + seen[label, FP])


@kernel
def count_verdicts(
    verdict: np.ndarray, group: np.ndarray, kept: np.ndarray, seen: np.ndarray
) -> None:
    """Add each kept detection to ``seen[group, verdict]``."""
    for det in range(len(verdict)):
        seen[group[det], verdict[det]] += kept[det]


def _average_precision(precisions: np.ndarray, eval_mode: str) -> float:
    """AP from the precision at the 1st, 2nd, … object found, with 0 for those never found."""
    n = len(precisions)
    if n == 0:
        return math.nan
    best_from_here = np.maximum.accumulate(precisions[::-1])[::-1]
    if eval_mode == '11points':
        best_from_here = best_from_here[(np.arange(1, n + 1) / n).searchsorted(_RECALL_LEVELS)]
    return best_from_here.sum() / len(best_from_here)


@dataclass(frozen=True, eq=False)
class Curve(Counts):
    """The counts at every score threshold: one point per distinct score, highest first.

    ``scores``, ``tp``, ``fp``, ``fn``, ``miss_rate``, ``false_alarm_rate``, ``fppi``,
    ``precision``, ``recall`` and ``f1`` are arrays of one length.
    """

    scores: np.ndarray

    @classmethod
    def of(cls, scores: np.ndarray, verdict: np.ndarray, objects: int, images: int) -> Curve:
        """Accumulate ranked verdicts."""
        last = last_of_each_score(scores)
        tp, fp = np.empty((2, len(last)), np.int64)
        _accumulate(verdict, last, tp, fp)
        return cls(tp, fp, objects, images, scores.take(last))

    def __len__(self) -> int:
        return len(self.scores)

    def at(self, score_thr: Any) -> Counts:
        """The counts at a score threshold, or at each of several."""
        below = self.scores[::-1].searchsorted(in_precision(score_thr, self.scores))
        return self._first(len(self) - below)

    def _first(self, points: Any) -> Counts:
        """The counts when this many points are kept, which may be none."""
        if len(self) == 0:
            return Counts(points * 0, points * 0, self.objects, self.images)
        tp, fp = (column[points - 1] * (points > 0) for column in (self.tp, self.fp))
        return Counts(tp, fp, self.objects, self.images)

    def threshold(self, point: int) -> float:
        """The shortest decimal that, as ``score_thr``, keeps exactly this point's detections."""
        score = self.scores[point]
        below = self.scores[point + 1] if point + 1 < len(self) else -math.inf
        exact = Context(prec=800)  # Holds any float64.
        for places in count():
            step = Decimal(1).scaleb(-places)
            floor = Decimal(float(score)).quantize(step, ROUND_FLOOR, exact)
            # One step up may round onto the score itself, as 0.7 does in float32.
            for candidate in (float(exact.add(floor, step)), float(floor)):
                if below < in_precision(candidate, self.scores) <= score:
                    return candidate + 0.0
        raise AssertionError('unreachable: the score itself is such a decimal')

    def lamr(self) -> float:
        """The log-average miss rate over FPPI from 0.01 to 1."""
        allowed = np.floor(_LAMR_FPPI * self.images + 1e-9).astype(np.int64)
        miss_rates = self._first(self.fp.searchsorted(allowed, side='right')).miss_rate
        return float(np.exp(np.log(np.maximum(miss_rates, 1e-10)).mean()))

    def best_f1(self) -> tuple[float, float]:
        """The highest F1, and the highest threshold that gives it."""
        if len(self) == 0:
            return float(self._first(0).f1), math.nan
        if self.objects == 0:  # F1 is undefined until the first false alarm, and then 0.
            point = int((self.fp > 0).argmax())
        else:  # Only a hit can raise it.
            hits = np.append(0, np.flatnonzero(self.tp[1:] > self.tp[:-1]) + 1)
            point = int(hits[self[hits].f1.argmax()])
        return float(self[point].f1), self.threshold(point)

    def round_thresholds(self, steps: int) -> list[float]:
        """Round numbers in about this many steps from 0 to 1, or over the scores if wider."""
        low, high = float(self.scores.min(initial=0)), float(self.scores.max(initial=1))
        exact_step = high / steps - low / steps
        places = -math.floor(math.log10(exact_step) + 1e-9)
        step = next(k / 10**places for k in (1, 2, 5, 10) if k / 10**places >= exact_step * 0.999)
        span = range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)
        return [round(k * step, places) for k in span]


def last_of_each_score(scores: np.ndarray) -> np.ndarray:
    """The ranks after which a threshold can cut: none can split a tie."""
    last = np.ones(len(scores), bool)
    np.not_equal(scores[:-1], scores[1:], out=last[:-1])
    return np.flatnonzero(last)


@kernel
def _accumulate(verdict: np.ndarray, last: np.ndarray, tp: np.ndarray, fp: np.ndarray) -> None:
    hits = alarms = point = 0
    for det in range(len(verdict)):
        hits += verdict[det] == TP
        alarms += verdict[det] == FP
        tp[point], fp[point] = hits, alarms
        point += det == last[point]
