"""The figures of one training, validation after validation."""

from __future__ import annotations

import math
from typing import Any, NamedTuple

from ..messages import Note, note
from . import wording
from .study import best_of
from .tables import Shown, Table

_SHOWN = (
    *('mAP', 'miss_rate', 'false_alarm_rate', 'fppi', 'escape_rate', 'overkill_rate'),
    *('fp_per_km2', 'best_f1', 'score_thr'),
)


class History(NamedTuple):
    name: str
    unit: str  # 'epoch' or 'iter'
    steps: dict[int, dict[str, float]]  # The logged figures, in the order of the steps.

    def values(self, figure: str) -> list[float]:
        return [figures.get(figure, math.nan) for figures in self.steps.values()]

    def best(self, figure: str) -> int | None:
        """The earliest step with the best value."""
        values = self.values(figure)
        best = best_of(figure, values)
        return None if math.isnan(best) else list(self.steps)[values.index(best)]

    def table(self, named: bool = False) -> Table:
        names = [name for name in _SHOWN if any(name in figures for figures in self.steps.values())]
        columns: list[list[Any]] = [list(self.steps)]
        for name in names:
            best = None if name == 'score_thr' else self.best(name)
            style = 'f1' if name == 'best_f1' else name
            pairs = zip(self.steps, self.values(name))
            columns.append([Shown(v, wording.figure(style, v), step == best) for step, v in pairs])
        rows = [[*row, *[self.name] * named] for row in zip(*columns)]
        return Table(
            note('title_runs', name=self.name), [self.unit, *names, *['name'] * named], rows
        )

    def summary(self) -> list[Note]:
        if (step := self.best('miss_rate')) is None:
            return []
        value = wording.figure('miss_rate', self.steps[step]['miss_rate'])
        return [note('best_at', value=value, unit=note(self.unit), step=step)]
