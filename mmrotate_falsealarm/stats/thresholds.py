"""Choosing the score threshold that meets limits on the rates."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Sequence

import numpy as np

from .bounds import Evidence, upper_bound
from .counts import RATES, Counts
from .parts import Part
from .verdicts import ROUNDING, Requirement, status_of, worst

FEWEST_OBJECTS = 10  # That a class needs for a threshold of its own.
_BLOCK = 2048  # Bounds are costly, so they are computed for this many points at a time.


@dataclass(frozen=True)
class OperatingPoint:
    """The threshold that meets the limits or, when none does, the one that comes nearest."""

    status: str  # 'pass', 'fail' or 'unproven'
    score_thr: float  # NaN when there is no detection to put a threshold on.
    counts: Counts
    bounds: dict[str, float] = field(default_factory=dict)  # Upper bounds, with `confidence`.
    scenes: dict[str, int] = field(default_factory=dict)  # The scenes behind each bound.
    pooled: bool = False  # For a class: whether it takes the threshold of all classes.

    @property
    def met(self) -> bool:
        return self.status == 'pass'


class Search:
    """Requirements on a part of the table, which can be tried at any score threshold."""

    def __init__(
        self, part: Part, required: Sequence[Requirement], confidence: float | None
    ) -> None:
        self.part, self.required, self.confidence = part, required, confidence
        self._evidence: dict[Requirement, Evidence] = {}

    def measured(self, requirement: Requirement, thresholds: np.ndarray) -> np.ndarray:
        return requirement.part_of(self.part).curve.at(thresholds).rate(requirement.rate)

    def _evidence_at(self, requirement: Requirement, thresholds: np.ndarray) -> Evidence:
        own = requirement.part_of(self.part)
        if requirement not in self._evidence:
            self._evidence[requirement] = own.evidence_on_curve(requirement.rate)
        return self._evidence[requirement].take(own.curve.points_kept(thresholds))

    def bound(self, requirement: Requirement, thresholds: np.ndarray) -> np.ndarray:
        assert self.confidence
        return upper_bound(
            requirement.rate, self._evidence_at(requirement, thresholds), self.confidence
        )

    def _excess(self, points: np.ndarray, of_bounds: bool = False) -> np.ndarray:
        """How far the worst figure is over its limit. An undefined figure meets none."""
        thresholds, excess = self.part.curve.scores[points], np.full(len(points), -np.inf)
        for requirement in self.required:
            values = (self.bound if of_bounds else self.measured)(requirement, thresholds)
            excess = np.maximum(
                excess, np.where(np.isnan(values), np.inf, values - requirement.limit)
            )
        return excess

    def best_point(self) -> int:
        """The point of the curve that meets the limits best, or comes nearest; -1 without any."""
        curve = self.part.curve
        # A lower threshold is only worth its false alarms where it finds more.
        audible = np.flatnonzero(curve.tp + curve.fp > 0)
        by_whole = any(own.rate in ('escape_rate', 'overkill_rate') for own in self.required)
        found = (curve.tp + curve.bad_flagged * by_whole)[audible]
        points = audible[np.diff(found, prepend=-1) > 0]
        if len(points) == 0:
            return -1
        if all(RATES[own.rate].falls for own in self.required):
            # The fewest false alarms, and among those points the fewest misses.
            points = points[np.diff(curve.fp[points], append=-1) != 0]
        else:  # The fewest misses.
            points = points[::-1]

        over = self._excess(points)
        passing = points[over <= ROUNDING]  # A bound is never below the measured rate.
        for start in range(0, len(passing), _BLOCK):
            block = passing[start : start + _BLOCK]
            if self.confidence:
                block = block[self._excess(block, of_bounds=True) <= ROUNDING]
            if len(block):
                return int(block[0])
        nearest = int(points[over.argmin()])
        if len(
            passing
        ):  # Only the bounds fail. With few scenes they can be lowest at a useless point.
            sample = np.append(nearest, passing[:: len(passing) // _BLOCK + 1])
            nearest = int(sample[self._excess(sample, of_bounds=True).argmin()])
        return nearest

    def best(self) -> OperatingPoint:
        point = self.best_point()
        return self.at(self.part.curve.threshold(point) if point >= 0 else math.nan)

    def at(self, score_thr: float) -> OperatingPoint:
        if math.isnan(score_thr):
            return OperatingPoint('fail', score_thr, self.part.curve.first(0))
        thresholds, statuses, bounds, scenes = np.array([score_thr]), ['pass'], {}, {}
        for own in self.required:
            bound = self.bound(own, thresholds).item() if self.confidence else None
            statuses.append(status_of(self.measured(own, thresholds).item(), bound, own.limit))
            if bound is not None and own.label is None:
                bounds[own.rate] = bound
                scenes[own.rate] = int(self._evidence_at(own, thresholds).scenes[0])
        return OperatingPoint(
            worst(statuses), score_thr, self.part.curve.at(score_thr), bounds, scenes
        )


def class_targets(
    whole: Part, required: Sequence[Requirement], confidence: float | None, pooled_thr: float
) -> list[OperatingPoint]:
    """For each class, the threshold at which it meets the limits by itself.

    A threshold that is fitted to a few objects would drop most of the class on other images, so
    such a class takes the pooled threshold. So does a class that no limit is about.
    """
    by_label: dict[int | None, list[Requirement]] = {}
    for requirement in required:
        by_label.setdefault(requirement.label, []).append(requirement._replace(label=None))
    points = []
    for label, part in enumerate(whole.classes):
        search = Search(part, [*by_label.get(None, []), *by_label.get(label, [])], confidence)
        has_own = search.required and part.curve.objects >= FEWEST_OBJECTS and len(part.curve)
        points.append(search.best() if has_own else replace(search.at(pooled_thr), pooled=True))
    return points
