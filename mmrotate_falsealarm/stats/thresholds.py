"""The one chooser of score thresholds. The judge says whether a choice meets the limits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import NamedTuple, Sequence

import numpy as np

from .bounds import Evidence, upper_bound
from .counts import Counts
from .curves import Curve
from .figures import FIGURES
from .subsets import Subset
from .verdicts import Requirement, Verdict, judge

FEWEST_OBJECTS = 10  # That a class needs for a threshold of its own.
_BLOCK = 2048  # Bounds are costly, so they are computed for this many points at a time.


class Aim(NamedTuple):
    """What a threshold is chosen for."""

    name: str  # 'best_f1', 'target' or 'same_false_alarms'
    required: Sequence[Requirement] = ()
    confidence: float | None = None
    false_alarms: int = 0


@dataclass(frozen=True)
class Target:
    """The threshold that meets the limits or, when none does, the one that comes nearest."""

    score_thr: float  # NaN when there is no detection to put a threshold on.
    counts: Counts
    verdict: Verdict
    pooled: bool = False  # For a class: whether it takes the threshold of all classes.

    @property
    def bounds(self) -> dict[str, float]:
        """The upper bounds of the pooled rates, with ``confidence``."""
        rows = self.verdict.findings if self.verdict.confidence else []
        return {row.rate: row.bound for row in rows if row.class_name is None}

    @property
    def status(self) -> str:
        return self.verdict.status

    @property
    def met(self) -> bool:
        return self.status == 'pass'


def choose_point(subset: Subset, aim: Aim) -> int:
    """The point of the curve that serves the aim best. The point -1 keeps no detection."""
    if len(subset.curve) == 0:
        return -1
    if aim.name == 'target':
        return _Search(subset, aim).best_point()
    if aim.name == 'same_false_alarms':
        return _most_hits(subset.curve, aim.false_alarms)
    return _best_f1(subset.curve)


def choose_threshold(subset: Subset, aim: Aim) -> float:
    """NaN where there is nothing to choose from."""
    point = choose_point(subset, aim)
    return math.nan if point < 0 and aim.name == 'target' else subset.curve.threshold(point)


def find_target(subset: Subset, aim: Aim) -> Target:
    score_thr = choose_threshold(subset, aim)
    kept = subset.at(score_thr)
    return Target(score_thr, kept.counts, judge(kept, aim.required, aim.confidence))


def class_targets(subset: Subset, aim: Aim, pooled_thr: float) -> list[Target]:
    """For each class, the threshold at which it meets the limits by itself.

    A threshold that is fitted to a few objects would drop most of the class on other images, so
    such a class takes the pooled threshold. So does a class that no limit is about.
    """
    by_label: dict[int | None, list[Requirement]] = {}
    for rate, limit, label, _ in aim.required:
        by_label.setdefault(label, []).append(Requirement(rate, limit))
    targets, kept = [], subset.at(pooled_thr)
    for label, rows in enumerate(subset.classes):
        required = [*by_label.get(None, []), *by_label.get(label, [])]
        if required and rows.curve.objects >= FEWEST_OBJECTS and len(rows.curve):
            targets.append(find_target(rows, aim._replace(required=required)))
            continue
        required = [requirement._replace(label=label) for requirement in required]
        verdict = judge(kept, required, aim.confidence) if required else Verdict('pass', [])
        targets.append(Target(pooled_thr, kept.classes[label].counts, verdict, pooled=True))
    return targets


def _best_f1(curve: Curve) -> int:
    """The earliest point with the highest F1."""
    if curve.objects == 0:  # F1 is undefined until the first false alarm, and then 0.
        return int((curve.fp > 0).argmax())
    hits = np.append(0, np.flatnonzero(curve.tp[1:] > curve.tp[:-1]) + 1)  # Only a hit raises it.
    return int(hits[curve[hits].f1.argmax()])


def _most_hits(curve: Curve, false_alarms: int) -> int:
    """The earliest point with the most hits that so many false alarms allow."""
    last = int(curve.fp.searchsorted(false_alarms, side='right')) - 1
    return int(curve.tp.searchsorted(curve.tp[last])) if last >= 0 else -1


class _Search:
    """Tries the requirements at many points of a curve at once."""

    def __init__(self, subset: Subset, aim: Aim) -> None:
        self._subset, self._required, self._confidence = subset, aim.required, aim.confidence
        self._evidence: dict[Requirement, Evidence] = {}

    def best_point(self) -> int:
        """The point that meets the limits best, or comes nearest."""
        points = self._worthwhile_points()
        if len(points) == 0:
            return -1
        are_met, excess = self._tried(points)
        passing = points[are_met]  # A bound is never below the measured rate.
        for start in range(0, len(passing), _BLOCK):
            block = passing[start : start + _BLOCK]
            if self._confidence:
                block = block[self._tried(block, self._confidence)[0]]
            if len(block):
                return int(block[0])
        nearest = points[excess.argmin()]
        if len(passing):
            # Only the bounds fail. With few scenes they can be lowest at a useless point.
            sample = np.append(nearest, passing[:: len(passing) // _BLOCK + 1])
            nearest = sample[self._tried(sample, self._confidence)[1].argmin()]
        return int(nearest)

    def _worthwhile_points(self) -> np.ndarray:
        """The best come first. A lower threshold is worth its false alarms if it finds more."""
        curve, rates = self._subset.curve, [FIGURES[rate] for rate, *_ in self._required]
        found = curve.tp
        if any(rate.needs == 'unit' for rate in rates):
            found = found + curve.bad_flagged
        audible = np.flatnonzero(curve.tp + curve.fp > 0)
        points = audible[np.diff(found[audible], prepend=-1) > 0]
        if all(rate.falls for rate in rates):
            # The fewest false alarms, and among those points the fewest misses.
            return points[np.diff(curve.fp[points], append=-1) != 0]
        return points[::-1]  # The fewest misses.

    def _tried(self, points: np.ndarray, confidence: float | None = None) -> tuple[np.ndarray, ...]:
        """Whether the rates, or their bounds, meet all limits, and how far the worst is over."""
        thresholds = self._subset.curve.scores[points]
        are_met, excess = np.ones(len(points), bool), np.full(len(points), -np.inf)
        for requirement in self._required:
            rate, rows = requirement.rate, requirement.rows_in(self._subset)
            if confidence:
                if requirement not in self._evidence:
                    self._evidence[requirement] = rows.evidence_on_curve(rate)
                evidence = self._evidence[requirement].take(rows.curve.points_kept(thresholds))
                values = upper_bound(rate, evidence, confidence)
            else:
                values = rows.curve.at(thresholds).figure(rate)
            are_met &= requirement.is_met_by(values)
            excess = np.maximum(excess, np.nan_to_num(values - requirement.limit, nan=np.inf))
        return are_met, excess
