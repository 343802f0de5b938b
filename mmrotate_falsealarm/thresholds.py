"""Choosing the score threshold that meets limits on the rates."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Mapping

import numpy as np

from .bounds import Evidence, upper_bound
from .curves import Counts, Curve

_BLOCK = 2048  # Bounds are costly, so they are computed for this many points at a time.
_ROUNDING = 1e-12


@dataclass(frozen=True)
class OperatingPoint:
    """The threshold that meets the limits or, when none does, the one that comes nearest."""

    met: bool
    score_thr: float  # NaN when there is no detection to put a threshold on.
    counts: Counts
    bounds: dict[str, float] = field(default_factory=dict)  # Upper bounds, with `confidence`.
    scenes: dict[str, int] = field(default_factory=dict)  # The scenes behind each bound.
    unproven: bool = False  # The observed figures meet the limits, and their bounds do not.

    @property
    def status(self) -> str:
        return 'yes' if self.met else 'unproven' if self.unproven else 'no'


def choose(
    curve: Curve,
    limits: Mapping[str, float],
    confidence: float | None = None,
    evidence: Mapping[str, Evidence] | None = None,
) -> OperatingPoint:
    """Pick a point of the curve. A threshold that silences the model meets no limit.

    Args:
        evidence: With ``confidence``, for each limited figure, at each point of the curve.
    """
    points = np.flatnonzero(curve.tp + curve.fp > 0)
    if len(points) == 0:
        return OperatingPoint(False, np.nan, curve.at(np.inf))
    known = evidence or {}

    def observed(at: np.ndarray) -> dict[str, np.ndarray]:
        return {figure: getattr(curve[at], figure) for figure in limits}

    def bounds(at: np.ndarray) -> dict[str, np.ndarray]:
        return {f: upper_bound(f, e.take(at), confidence) for f, e in known.items() if confidence}

    def excess(values: Mapping[str, np.ndarray]) -> np.ndarray:
        """How far the worst figure is over its limit. An undefined figure meets none."""
        worst = np.max([values[figure] - limit for figure, limit in limits.items()], axis=0)
        return np.where(np.isnan(worst), np.inf, worst)

    def result(met: bool, point: int, unproven: bool = False) -> OperatingPoint:
        upper = {figure: value.item() for figure, value in bounds(np.array([point])).items()}
        scenes = {figure: int(e.scenes[point]) for figure, e in known.items()}
        return OperatingPoint(met, curve.threshold(point), curve[point], upper, scenes, unproven)

    fn, fp = curve.fn[points], curve.fp[points]
    points = points[np.lexsort((fn, fp) if list(limits) == ['miss_rate'] else (fp, fn))]
    over = excess(observed(points))
    passing = points[over <= _ROUNDING]  # A bound is never below the observed rate.
    for start in range(0, len(passing), _BLOCK):
        block = passing[start : start + _BLOCK]
        if confidence:
            block = block[excess(bounds(block)) <= _ROUNDING]
        if len(block):
            return result(True, int(block[0]))

    nearest = int(points[over.argmin()])
    if len(passing):  # Only the bounds fail. With few scenes they can be lowest at a useless point.
        sample = np.append(nearest, passing[:: len(passing) // _BLOCK + 1])
        nearest = int(sample[excess(bounds(sample)).argmin()])
    return result(False, nearest, unproven=len(passing) > 0)
