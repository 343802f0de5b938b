"""The figures of some rows of the table of outcomes: all, a class, a slice or a resample."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..matching.outcomes import Outcomes
from ..tpfp import FP, TP
from . import bounds
from .counts import RATES, Counts
from .curves import Curve, last_of_each_score
from .tally import Tally, tally

INTERVAL_LEVEL = 0.95


class Interval(NamedTuple):
    """A two-sided interval; NaN with fewer than two scenes."""

    low: float
    high: float
    scenes: int  # Those that it rests on.


class Part:
    """Each figure is computed when it is first read.

    Args:
        cuts: The ranks after which the curve has a point. By default, wherever the score changes.
    """

    def __init__(self, rows: Outcomes, eval_mode: str, cuts: np.ndarray | None = None) -> None:
        self.rows, self.eval_mode, self._given_cuts = rows, eval_mode, cuts

    @cached_property
    def tally(self) -> Tally:
        return tally(self.rows, self.eval_mode)

    @cached_property
    def classes(self) -> list[Part]:
        return [Part(rows, self.eval_mode) for rows in self.rows.by_class()]

    @cached_property
    def counts(self) -> Counts:
        """Among the kept detections, pooled over the classes."""
        rows = self.rows
        steps = self._steps(rows.kept)
        return replace(
            self._totals.pooled(), **{k: v.sum(dtype=np.int64) for k, v in steps.items()}
        )

    @cached_property
    def cuts(self) -> np.ndarray:
        return last_of_each_score(self.rows.score) if self._given_cuts is None else self._given_cuts

    @cached_property
    def curve(self) -> Curve:
        sums = {
            name: _running_sum(step, self.cuts, np.empty(len(self.cuts), np.int64))
            for name, step in self._steps().items()
        }
        return Curve(
            **{**vars(self._totals.pooled()), **sums}, scores=self.rows.score.take(self.cuts)
        )

    @cached_property
    def _kept_by_scene(self) -> Counts:
        """Each scene's counts among the kept detections."""
        rows, steps = self.rows, self._steps(self.rows.kept)
        by_image = {
            k: _sum_by(step, rows.image, len(rows.image_weight)) for k, step in steps.items()
        }
        return self._by_scene(replace(self._totals, **by_image))

    def evidence(self, name: str) -> bounds.Evidence:
        """What the kept detections show about a rate."""
        return bounds.gather_evidence(name, self._kept_by_scene)

    def evidence_on_curve(self, name: str) -> bounds.Evidence:
        """The same when no point of the curve is kept, and then at each point."""
        scene = self.rows.survey.scene.take(self.rows.image)
        steps = Counts(**{key: step.astype(np.int16) for key, step in self._steps().items()})
        evidence = bounds.gather_evidence(name, self._by_scene(self._totals), steps, scene)
        return evidence.take(np.append(0, self.cuts + 1))

    def interval(self, name: str) -> Interval:
        evidence, one_sided = self.evidence(name), (1 + INTERVAL_LEVEL) / 2
        low = bounds.lower_bound(name, evidence, one_sided).item() if RATES[name].is_share else 0.0
        return Interval(
            low, bounds.upper_bound(name, evidence, one_sided).item(), int(evidence.scenes[0])
        )

    def _by_scene(self, by_image: Counts) -> Counts:
        survey = self.rows.survey
        return by_image.mapped(lambda column: np.bincount(survey.scene, column, survey.scenes))

    @cached_property
    def _totals(self) -> Counts:
        """What each image holds, whatever the score threshold."""
        rows, survey = self.rows, self.rows.survey
        times = rows.image_weight.astype(np.int64)
        unknown = 1 if survey.complete else np.nan  # How many empty images there are.
        objects = np.bincount(rows.object_image[~rows.ignored], minlength=len(times))
        totals = Counts(objects=objects * times, images=times * unknown)
        if survey.km2 is not None:
            totals = replace(totals, km2=survey.km2 * times * unknown)
        if survey.unit is not None:  # A whole is counted at the first of its images.
            first, present = np.zeros(len(times), np.int64), np.flatnonzero(times)
            first[present[np.unique(survey.unit[present], return_index=True)[1]]] = 1
            bad, good = (kind * first * times for kind in self._wholes)
            totals = replace(totals, bad=bad, good=good * unknown)
        return totals

    @cached_property
    def _wholes(self) -> tuple[np.ndarray, np.ndarray]:
        """For each image, whether its whole has an ordinary object, and whether it is empty."""
        rows, unit = self.rows, self.rows.survey.unit
        assert unit is not None
        own = unit.take(rows.object_image)
        return np.isin(unit, own[~rows.ignored]), ~np.isin(unit, own)

    def _steps(self, kept: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """What each detection adds to the counts, by the name of the count."""
        rows, survey = self.rows, self.rows.survey
        weight = rows.weight if kept is None else rows.weight * kept
        steps = {'tp': weight * (rows.verdict == TP), 'fp': weight * (rows.verdict == FP)}
        if survey.km2 is not None:
            steps['fp_in_area'] = steps['fp'] * (survey.km2 > 0).take(rows.image)
        if survey.unit is not None:  # The most confident kept detection flags its whole.
            flags = _first_of_each(
                weight, survey.unit.astype(np.int32).take(rows.image), len(survey.unit)
            )
            for name, kind in zip(('bad_flagged', 'good_flagged'), self._wholes):
                steps[name] = flags * kind.take(rows.image)
        return steps


@kernel
def _running_sum(steps: np.ndarray, cuts: np.ndarray, sums: np.ndarray) -> np.ndarray:
    """Fill ``sums`` with the total of the steps up to each cut."""
    running, total = np.empty(len(steps), np.int32), 0
    for det in range(len(steps)):
        total += steps[det]
        running[det] = total
    for point in range(len(cuts)):
        sums[point] = running[cuts[point]]
    return sums


@kernel
def _sum_by(steps: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    sums = np.zeros(groups, np.int64)
    for det in range(len(steps)):
        sums[group[det]] += steps[det]
    return sums


@kernel
def _first_of_each(steps: np.ndarray, group: np.ndarray, groups: int) -> np.ndarray:
    """The steps, with 0 in place of all but the first of each group that is not 0."""
    first, seen = np.zeros_like(steps), np.zeros(groups, np.bool_)
    for det in range(len(steps)):
        if steps[det] and not seen[group[det]]:
            first[det], seen[group[det]] = steps[det], True
    return first
