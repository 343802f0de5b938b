"""Counts that can be added up, and the rates that follow from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable, NamedTuple

import numpy as np

from ..tpfp import count_fn


def ratio(part: Any, whole: Any) -> Any:
    """``part / whole``, and NaN for 0 / 0."""
    with np.errstate(divide='ignore', invalid='ignore'):
        return np.true_divide(part, whole)


def defined_mean(values: Any) -> float:
    """The mean of the values that are not NaN; NaN if there are none."""
    values = np.asarray(values)
    defined = values[~np.isnan(values)]
    return float(ratio(defined.sum(), len(defined)))


@dataclass(frozen=True, eq=False)
class Counts:
    """Numbers, or arrays with an entry for each class, scene or point of a curve."""

    tp: Any = 0
    fp: Any = 0
    objects: Any = 0  # Ordinary ones.
    images: Any = 0  # NaN where the number of empty images is not known.
    # With a gsd:
    fp_in_area: Any = 0  # The false alarms in images whose area is known.
    km2: Any = 0
    # With `level`, for whole images or scenes. One is flagged when it has a kept detection.
    bad: Any = 0  # Those with an ordinary object.
    bad_flagged: Any = 0
    good: Any = 0  # Those without any object.
    good_flagged: Any = 0

    @property
    def fn(self) -> Any:
        return count_fn(self.objects, self.tp)

    @property
    def miss_rate(self) -> Any:
        return self.rate('miss_rate')

    @property
    def false_alarm_rate(self) -> Any:
        return self.rate('false_alarm_rate')

    @property
    def fppi(self) -> Any:
        return self.rate('fppi')

    @property
    def precision(self) -> Any:
        return ratio(self.tp, self.tp + self.fp)

    @property
    def recall(self) -> Any:
        return ratio(self.tp, self.objects)

    @property
    def f1(self) -> Any:
        return ratio(2 * self.tp, self.tp + self.fp + self.objects)

    def rate(self, name: str) -> Any:
        return ratio(RATES[name].errors(self), RATES[name].trials(self))

    def figures(self, *names: str) -> dict[str, float]:
        """Some figures of a single point, by name."""
        return {
            name: float(self.rate(name) if name in RATES else getattr(self, name)) for name in names
        }

    def mapped(self, change: Callable[[np.ndarray], Any]) -> Counts:
        values = (getattr(self, name) for name in Counts.__annotations__)
        return Counts(
            *(change(value) if isinstance(value, np.ndarray) else value for value in values)
        )

    def __getitem__(self, index: Any) -> Counts:
        return self.mapped(lambda column: column[index])

    def pooled(self) -> Counts:
        """The sum over classes or scenes."""
        return self.mapped(np.sum)


class Rate(NamedTuple):
    """Every rate is errors over trials, whatever it is called."""

    errors: Callable[[Counts], Any]
    trials: Callable[[Counts], Any]
    is_share: bool = True  # Otherwise one trial can have many errors.
    falls: bool = False  # Whether keeping more detections lowers the errors.


RATES = {
    'miss_rate': Rate(lambda c: c.fn, lambda c: c.objects, falls=True),
    'false_alarm_rate': Rate(lambda c: c.fp, lambda c: c.tp + c.fp),
    'fppi': Rate(lambda c: c.fp, lambda c: c.images, is_share=False),
    'fp_per_km2': Rate(lambda c: c.fp_in_area, lambda c: c.km2, is_share=False),
    'escape_rate': Rate(lambda c: c.bad - c.bad_flagged, lambda c: c.bad, falls=True),
    'overkill_rate': Rate(lambda c: c.good_flagged, lambda c: c.good),
}
