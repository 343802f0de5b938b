"""The counts at every score threshold."""

from __future__ import annotations

import math
from dataclasses import dataclass, field
from decimal import ROUND_FLOOR, Context, Decimal
from itertools import count
from typing import Any, Iterator

import numpy as np

from .counts import Counts
from .figures import EVENT_FIGURES, TOTAL, figure_names

_LAMR_FPPI = np.array([10 ** (k / 4) for k in range(-8, 1)])


def in_precision(thresholds: Any, scores: np.ndarray) -> np.ndarray:
    """Thresholds in the scores' own precision, so that a float32 0.7 passes 0.7."""
    with np.errstate(over='ignore'):
        return np.asarray(thresholds, np.float64).astype(scores.dtype)


def are_kept(scores: np.ndarray, labels: np.ndarray, thresholds: Any) -> np.ndarray:
    """At one threshold, or at one for each class."""
    needed = in_precision(thresholds, scores)
    return scores >= (needed.take(labels) if needed.ndim else needed)


def last_of_each_score(scores: np.ndarray) -> np.ndarray:
    """The ranks after which a threshold can cut: none can split a tie."""
    last = np.ones(len(scores), bool)
    np.not_equal(scores[:-1], scores[1:], out=last[:-1])
    return np.flatnonzero(last)


@dataclass(frozen=True, eq=False)
class Curve(Counts):
    """One point for each distinct score, highest first.

    ``scores``, ``tp``, ``fp``, ``fn``, ``miss_rate``, ``false_alarm_rate``, ``fppi``,
    ``precision``, ``recall`` and ``f1`` are arrays of one length.
    """

    scores: np.ndarray = field(default_factory=lambda: np.empty(0))

    def __len__(self) -> int:
        return len(self.scores)

    def __iter__(self) -> Iterator[dict[str, float]]:
        """A row for each point, which is how ``pandas.DataFrame`` takes a curve."""
        names = figure_names(TOTAL) + (EVENT_FIGURES if np.ndim(self.raised) else [])
        columns = {'scores': self.scores, **{name: self.figure(name) for name in names}}
        return (dict(zip(columns, row)) for row in zip(*np.broadcast_arrays(*columns.values())))

    def points_kept(self, score_thr: Any) -> Any:
        """How many points a score threshold keeps, or each of several."""
        return len(self) - self.scores[::-1].searchsorted(in_precision(score_thr, self.scores))

    def at(self, score_thr: Any) -> Counts:
        """The counts at a score threshold, or at each of several."""
        return self.first(self.points_kept(score_thr))

    def first(self, points: Any) -> Counts:
        """The counts when this many points are kept, which may be none."""
        if len(self) == 0:
            return self.mapped(lambda _: points * 0)
        return self.mapped(lambda column: column[points - 1] * (points > 0))

    def threshold(self, point: int) -> float:
        """The shortest decimal that, as ``score_thr``, keeps exactly this point's detections.

        The point -1 keeps none.
        """
        if point < 0:
            return math.floor(self.scores[0]) + 1.0 if len(self) else math.nan
        score = float(self.scores[point])
        if point + 1 < len(self):
            below = float(self.scores[point + 1])
        else:  # Nothing is known about the scores under the lowest, so only rounding may go there.
            below = float(np.nextafter(score - min(1e-3, abs(score) / 100), -math.inf))
        exact = Context(prec=800)  # Holds any float64.
        for places in count():
            step = Decimal(1).scaleb(-places)
            floor = Decimal(score).quantize(step, ROUND_FLOOR, exact)
            # One step up may round onto the score itself, as 0.7 does in float32.
            for candidate in (float(exact.add(floor, step)), float(floor)):
                if below < float(in_precision(candidate, self.scores)) <= score:
                    return candidate + 0.0
        raise AssertionError('unreachable: the score itself is such a decimal')

    def lamr(self) -> float:
        """The log-average miss rate over FPPI from 0.01 to 1."""
        if math.isnan(self.images):
            return math.nan
        allowed = np.floor(_LAMR_FPPI * self.images + 1e-9).astype(np.int64)
        miss_rates = self.first(self.fp.searchsorted(allowed, side='right')).miss_rate
        return float(np.exp(np.log(np.maximum(miss_rates, 1e-10)).mean()))

    def round_thresholds(self, steps: int) -> list[float]:
        """Round numbers in about this many steps from 0 to 1, or over the scores if wider."""
        low, high = float(self.scores.min(initial=0)), float(self.scores.max(initial=1))
        exact_step = high / steps - low / steps
        places = -math.floor(math.log10(exact_step) + 1e-9)
        step = next(k / 10**places for k in (1, 2, 5, 10) if k / 10**places >= exact_step * 0.999)
        span = range(math.floor(low / step), math.ceil(high / step - 1e-9) + 1)
        return [round(k * step, places) for k in span]

    def supports(self, score_thr: float) -> bool:
        """Whether the scores reach down to a threshold. Below them, the counts are not known."""
        return len(self) > 0 and score_thr >= self.threshold(len(self) - 1)
