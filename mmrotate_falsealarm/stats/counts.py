"""Counts that can be added up, and the figures that follow from them."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any, Callable

import numpy as np

from ..tpfp import count_fn
from .figures import FIGURES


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
    """Numbers, or arrays with an entry for each class, scene or point of a curve.

    Each name in FIGURES is an attribute too.
    """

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
    # With events:
    all_events: Any = 0
    found_events: Any = 0
    raised: Any = 0
    hours: Any = 0

    @property
    def fn(self) -> Any:
        return count_fn(self.objects, self.tp)

    def __getattr__(self, name: str) -> Any:
        if name not in FIGURES:
            raise AttributeError(f'{name!r} is not a figure')
        return self.figure(name)

    def figure(self, name: str) -> Any:
        part = FIGURES[name].part(self)
        return part if FIGURES[name].total is None else ratio(part, self.trials(name))

    def errors(self, rate: str) -> Any:
        return FIGURES[rate].part(self)

    def trials(self, rate: str) -> Any:
        total = FIGURES[rate].total
        assert total is not None
        return total(self)

    def figures(self, *names: str) -> dict[str, float]:
        """Some figures of a single point, by name."""
        return {name: float(self.figure(name)) for name in names}

    def mapped(self, change: Callable[[np.ndarray], Any]) -> Counts:
        values = (getattr(self, name) for name in Counts.__annotations__)
        return Counts(*(change(v) if isinstance(v, np.ndarray) else v for v in values))

    def __getitem__(self, index: Any) -> Counts:
        return self.mapped(lambda column: column[index])

    def pooled(self) -> Counts:
        """The sum over classes or scenes."""
        return self.mapped(np.sum)
