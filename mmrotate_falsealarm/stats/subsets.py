"""The figures of some rows of the table of outcomes: all, a class, a slice or a resample."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..compiled import kernel
from ..matching.outcomes import Outcomes
from ..tpfp import FP, TP
from . import bounds
from .counts import Counts
from .curves import Curve, are_kept, last_of_each_score
from .figures import FIGURES, rate_names
from .tally import Tally, tally

INTERVAL_LEVEL = 0.95


class Interval(NamedTuple):
    """A two-sided interval; NaN with fewer than two scenes."""

    low: float
    high: float
    scenes: int  # Those that it rests on.


class Unweighted(NamedTuple):
    """What is the same in every resample of a table, and so is found only once."""

    cuts: np.ndarray  # The ranks after which the curve has a point.
    scores: np.ndarray  # At those ranks.
    objects: np.ndarray  # Of each image.


class Subset:
    """Each figure is computed when it is first read."""

    def __init__(self, rows: Outcomes, eval_mode: str, known: Unweighted | None = None) -> None:
        self.rows, self.eval_mode, self._known = rows, eval_mode, known
        self._intervals: dict[str, Interval] = {}

    def at(self, score_thr: Any) -> Subset:
        """The same rows at a score threshold, or at one for each class."""
        return Subset(
            self.rows.at(
                are_kept(self.rows.score, self.rows.label, score_thr), np.ndim(score_thr) > 0
            ),
            self.eval_mode,
        )

    def on_images(self, images: np.ndarray) -> Subset:
        """The rows of the images of a mask."""
        return Subset(self.rows.by_image(np.where(images, 0, -1), 1)[0], self.eval_mode)

    @cached_property
    def tally(self) -> Tally:
        return tally(self.rows, self.eval_mode)

    @cached_property
    def classes(self) -> list[Subset]:
        return [Subset(rows, self.eval_mode) for rows in self.rows.by_class()]

    @cached_property
    def counts(self) -> Counts:
        """Among the kept detections, pooled over the classes."""
        sums = {k: step.sum(dtype=np.int64) for k, step in self._steps(self.rows.kept).items()}
        return replace(self._pooled_totals, **sums)

    @cached_property
    def cuts(self) -> np.ndarray:
        return self._known.cuts if self._known else last_of_each_score(self.rows.score)

    @cached_property
    def curve(self) -> Curve:
        sums = {name: _sums_up_to(self.cuts, step) for name, step in self._steps().items()}
        scores = self._known.scores if self._known else self.rows.score.take(self.cuts)
        return Curve(**{**vars(self._pooled_totals), **sums}, scores=scores)

    @cached_property
    def _evidence(self) -> dict[str, bounds.Evidence]:
        """Of every rate at once, so that a thousand slices keep nothing about each scene."""
        rows, steps = self.rows, self._steps(self.rows.kept)
        by_scene, scene = self._by_scene()
        sums = {k: np.bincount(scene, step, len(by_scene.objects)) for k, step in steps.items()}
        by_scene = replace(by_scene, **sums)
        return {name: bounds.gather_evidence(name, by_scene) for name in rate_names(rows.facts)}

    def evidence(self, name: str) -> bounds.Evidence:
        """What the kept detections show about a rate."""
        return self._evidence[name]

    def evidence_on_curve(self, name: str) -> bounds.Evidence:
        """The same when no point of the curve is kept, and then at each point."""
        by_scene, scene = self._by_scene()
        steps = Counts(**{key: step.astype(np.int16) for key, step in self._steps().items()})
        evidence = bounds.gather_evidence(name, by_scene, steps, scene)
        return evidence.take(np.append(0, self.cuts + 1))

    def interval(self, name: str) -> Interval:
        if name not in self._intervals:
            self._intervals[name] = self._interval(name)
        return self._intervals[name]

    def _interval(self, name: str) -> Interval:
        evidence, one_sided = self.evidence(name), (1 + INTERVAL_LEVEL) / 2
        low = bounds.lower_bound(name, evidence, one_sided).item() if FIGURES[name].is_share else 0
        high = bounds.upper_bound(name, evidence, one_sided).item()
        return Interval(low, high, int(evidence.scenes[0]))

    def _by_scene(self) -> tuple[Counts, np.ndarray]:
        """The totals of the scenes that are present, and each detection's place among those."""
        facts, present = self.rows.facts, self._present()
        scenes, of_present = np.unique(facts.scene[present], return_inverse=True)
        totals = self._totals(present).mapped(lambda column: np.bincount(of_present, column))
        place = np.zeros(facts.scenes, facts.scene.dtype)
        place[scenes] = np.arange(len(scenes))
        return totals, place.take(facts.scene.take(self.rows.image))

    @cached_property
    def _pooled_totals(self) -> Counts:
        return self._totals(self._present()).pooled()

    def _present(self) -> np.ndarray:
        """The images that count, which are few in a slice. If none does, any one gives zeros."""
        counts = self.rows.image_weight != 0
        return np.flatnonzero(counts) if counts.any() else np.arange(len(counts))[:1]

    def _totals(self, present: np.ndarray) -> Counts:
        """What each of these images holds, whatever the score threshold."""
        rows, facts = self.rows, self.rows.facts
        times = rows.image_weight[present].astype(np.int64)
        unknown = 1 if facts.complete else np.nan  # How many empty images there are.
        objects = self._known.objects if self._known else rows.objects_by_image()
        repeats = np.broadcast_to(facts.repeats, objects.shape)[present]
        frames = times * repeats
        totals = Counts(objects=objects[present] * times, images=frames * unknown)
        if rows.opens is not None and facts.hours is not None:
            events = np.bincount(rows.object_image[rows.opens], minlength=len(objects))
            hours = np.nan_to_num(facts.hours[present]) * times * unknown
            totals = replace(totals, all_events=events[present] * times, hours=hours)
        if facts.km2 is not None:
            totals = replace(totals, km2=facts.km2[present] * frames * unknown)
        if facts.unit is not None:  # A unit is counted at the first of its images.
            first = np.zeros(len(times), np.int64)
            first[np.unique(facts.unit[present], return_index=True)[1]] = 1
            first *= repeats if facts.unit is not facts.scene else 1
            bad, good = (kind[present] * first * times for kind in self._bad_and_good)
            totals = replace(totals, bad=bad, good=good * unknown)
        return totals

    @cached_property
    def _bad_and_good(self) -> tuple[np.ndarray, np.ndarray]:
        """For each image, whether its unit has an ordinary object, and whether it is empty."""
        rows, unit = self.rows, self.rows.facts.unit
        assert unit is not None
        of_objects = unit.take(rows.object_image)
        is_bad, is_filled = np.zeros((2, len(unit)), bool)
        is_bad[of_objects[~rows.ignored]] = is_filled[of_objects] = True
        return is_bad.take(unit), ~is_filled.take(unit)

    def _steps(self, kept: np.ndarray | None = None) -> dict[str, np.ndarray]:
        """What each detection adds to the counts, by the name of the count."""
        rows, facts = self.rows, self.rows.facts
        weight = rows.weight if kept is None else rows.weight * kept
        steps = {'tp': weight * (rows.outcome == TP), 'fp': weight * (rows.outcome == FP)}
        if rows.finds is not None and rows.raises is not None:
            steps.update(
                found_events=weight * rows.finds, raised=weight * rows.raises.astype(np.int32)
            )
        if facts.km2 is not None:
            steps['fp_in_area'] = steps['fp'] * (facts.km2 > 0).take(rows.image)
        if facts.unit is not None:  # The most confident kept detection flags its unit.
            weight = weight if rows.outside is None else weight * ~rows.outside
            counted, flags = np.flatnonzero(weight != 0), np.zeros_like(weight)
            first = np.full(len(facts.unit), len(weight))
            np.minimum.at(first, facts.unit.take(rows.image.take(counted)), counted)
            first = first[first < len(weight)]
            flags[first] = weight[first]
            for name, kind in zip(('bad_flagged', 'good_flagged'), self._bad_and_good):
                steps[name] = flags * kind.take(rows.image)
        return steps


def mean_ap(by_iou: Sequence[Subset]) -> float:
    """The mean over the classes that have objects, and then over the IoU thresholds."""
    return float(np.mean([subset.tally.mean_ap for subset in by_iou]))


def _sums_up_to(cuts: np.ndarray, steps: np.ndarray) -> np.ndarray:
    """As ``steps.cumsum()[cuts]``, with which a comparison takes longer."""
    sums = np.empty(len(cuts), np.int64)
    _add_up(cuts.view(np.uintp), steps, np.empty(len(steps), np.int32), sums)
    return sums


@kernel
def _add_up(cuts: np.ndarray, steps: np.ndarray, running: np.ndarray, sums: np.ndarray) -> None:
    total = 0
    for det in range(len(steps)):
        total += steps[det]
        running[det] = total
    for point in range(len(cuts)):
        sums[point] = running[cuts[point]]
