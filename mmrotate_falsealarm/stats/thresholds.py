"""The one chooser of score thresholds. The judge says whether a choice meets the limits."""

from __future__ import annotations

import math
from dataclasses import dataclass
from typing import Iterator, NamedTuple, Sequence

import numpy as np

from ..tpfp import FP, TP
from .bounds import Evidence, upper_bound
from .counts import Counts
from .curves import Curve
from .figures import FIGURES
from .subsets import Subset
from .verdicts import ROUNDING, Requirement, Verdict, judge

FEWEST_OBJECTS = 10  # That a class needs for a threshold of its own.
_BLOCK = 2048  # Bounds are costly, so they are computed for this many points at a time.
_UNSTEADY = 2048  # Among a curve's first points, a further false alarm may lower a bound.
_MISS_COSTS = np.geomspace(1e-3, 1e3, 61)  # At which the classes' thresholds are tried together.


class Aim(NamedTuple):
    """What a threshold is chosen for."""

    name: str  # 'best_f1', 'lowest_cost', 'target' or 'same_false_alarms'
    required: Sequence[Requirement] = ()
    confidence: float | None = None
    false_alarms: int = 0
    miss_costs: Sequence[float] = ()  # Of each class.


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
        return {row.rate: row.bound for row in rows if not (row.class_name or row.slice)}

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
    if aim.name == 'lowest_cost':
        return _lowest_cost(subset, np.array(aim.miss_costs))
    return _best_f1(subset.curve)


def choose_threshold(subset: Subset, aim: Aim) -> float:
    """NaN where there is nothing to choose from."""
    point = choose_point(subset, aim)
    is_silent = point < 0 and aim.name == 'target' and subset.curve.objects
    return math.nan if is_silent else subset.curve.threshold(point)


def target_at(subset: Subset, aim: Aim, score_thr: float) -> Target:
    kept = subset.at(score_thr)
    return Target(score_thr, kept.counts, judge(kept, aim.required, aim.confidence))


def class_targets(subset: Subset, aim: Aim, pooled_thr: float) -> list[Target]:
    """For each class, the threshold at which it meets the limits by itself.

    A threshold that is fitted to a few objects would drop most of the class on other images, so
    such a class takes the pooled threshold. So does a class that no limit is about.
    """
    by_label = _by_label(aim.required)
    targets, kept = [], subset.at(pooled_thr)
    for label, rows in enumerate(subset.classes):
        required = [*by_label.get(None, []), *by_label.get(label, [])]
        if required and rows.curve.objects >= FEWEST_OBJECTS and len(rows.curve):
            own = aim._replace(required=required)
            targets.append(target_at(rows, own, choose_threshold(rows, own)))
            continue
        required = [requirement._replace(label=label) for requirement in required]
        verdict = judge(kept, required, aim.confidence) if required else Verdict('pass', [])
        targets.append(Target(pooled_thr, kept.classes[label].counts, verdict, pooled=True))
    return targets


def _by_label(required: Sequence[Requirement]) -> dict[int | None, list[Requirement]]:
    """As limits on the rows of one class. Those on slices are about no class by itself."""
    by_label: dict[int | None, list[Requirement]] = {}
    for rate, limit, label, *_ in (entry for entry in required if not entry.slice):
        by_label.setdefault(label, []).append(Requirement(rate, limit))
    return by_label


def joint_thresholds(subset: Subset, aim: Aim) -> list[float] | None:
    """A threshold for each class, with which the classes together meet every limit; or None.

    Each class keeps to the points that meet its own limits, and takes the cheapest of those. The
    cost of a miss is the same for all classes, and it is varied until the other limits are met.
    """
    by_label, choices = _by_label(aim.required), []
    for label, rows in enumerate(subset.classes):
        search = _Search(rows, aim._replace(required=by_label.get(label, [])))
        points = np.concatenate([*search.passing(), [-1]]).astype(int)
        points = points[:-1] if label in by_label and len(points) > 1 else points
        choices.append((points, rows.curve.first(points + 1)))
    falls = all(FIGURES[requirement.rate].falls for requirement in aim.required)
    combinations = dict.fromkeys(
        tuple(points[(counts.fp - cost * counts.tp).argmin()] for points, counts in choices)
        for cost in (_MISS_COSTS if falls else _MISS_COSTS[::-1])
    )
    pooled = [entry for entry in aim.required if entry.label is None]
    above_all = subset.curve.threshold(-1)
    for combination in combinations:
        pairs = zip(subset.classes, combination)
        thresholds = [rows.curve.threshold(k) if k >= 0 else above_all for rows, k in pairs]
        kept = subset.at(thresholds)
        if not pooled or judge(kept, pooled, aim.confidence).status == 'pass':
            is_met = judge(kept, aim.required, aim.confidence).status == 'pass'
            return thresholds if is_met else None
    return None


def _lowest_cost(subset: Subset, miss_costs: np.ndarray) -> int:
    """The earliest point with the lowest FP + cost x FN."""
    rows = subset.rows
    steps = (rows.outcome == FP) - miss_costs.take(rows.label) * (rows.outcome == TP)
    costs = np.append(0, (steps * rows.weight).cumsum()[subset.cuts])
    return int((costs <= costs.min() + 1e-6).argmax()) - 1


def _worst_misses(subset: Subset, limits: dict[int, float], points: np.ndarray) -> np.ndarray:
    """At each point, how far the miss rate of the worst class is over its limit.

    No threshold helps a class without objects, so that one is left to the judge.
    """
    rows, limit = subset.rows, np.full(subset.rows.classes, np.inf)
    limit[list(limits)] = list(limits.values())
    ordinary = ~rows.ignored
    times = rows.image_weight.take(rows.object_image[ordinary])
    objects = np.bincount(rows.object_label[ordinary], times, rows.classes)
    limit[objects == 0], objects = np.inf, objects.clip(1)
    hits = np.flatnonzero((rows.outcome == TP) & (rows.weight > 0))
    label, weight = rows.label[hits], rows.weight[hits].astype(np.int64)
    order, found = np.argsort(label, kind='stable'), np.bincount(label, weight, rows.classes)
    before = np.empty(len(hits))  # Each hit's class has found this many without it.
    before[order] = weight[order].cumsum() - weight[order] - (found.cumsum() - found)[label[order]]
    at_end = (1 - found / objects - limit).max()
    excess = np.append(1 - before / objects[label] - limit[label], at_end)
    worst = np.maximum.accumulate(excess[::-1])[::-1]  # Of the hits that are still to come.
    return worst[hits.searchsorted(subset.cuts[points], side='right')]


def _best_f1(curve: Curve) -> int:
    """The earliest point with the highest F1."""
    if curve.objects == 0:  # F1 is undefined until the first false alarm, and then 0.
        return int((curve.fp > 0).argmax())
    if 2 * curve.tp[-1] > len(curve):  # As in a resample: picking the hits would save nothing.
        return int(curve.f1.argmax())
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
        # A comparison searches a thousand times, so limits on classes' misses are tried as one.
        of_classes = [r for r in aim.required if r.label is not None and r.rate == 'miss_rate']
        self._class_limits = {int(r.label or 0): r.limit for r in of_classes}
        others = [r for r in aim.required if r.label is None or r.rate != 'miss_rate']
        self._one_by_one = aim.required if aim.confidence else others
        self._rows = [requirement.rows_in(subset) for requirement in self._one_by_one]
        self._evidence: dict[int, Evidence] = {}
        self._points = self._worthwhile_points()
        self._are_met, self._excess = self._tried(self._points)

    def passing(self) -> Iterator[np.ndarray]:
        """The points that meet the limits, the best first, in blocks that are not empty."""
        measured = self._points[self._are_met]  # A bound is never below the measured rate.
        for start in range(0, len(measured), _BLOCK):
            block = measured[start : start + _BLOCK]
            if self._confidence:
                block = block[self._tried(block, self._confidence)[0]]
            if len(block):
                yield block

    def best_point(self) -> int:
        """The point that meets the limits best, or comes nearest."""
        if len(self._points) == 0:
            return -1
        if (block := next(self.passing(), None)) is not None:
            return int(block[0])
        if not self._subset.curve.objects:  # Then a threshold that keeps nothing may pass.
            verdict = judge(self._subset.at(math.inf), self._required, self._confidence)
            if verdict.status != 'fail':
                return -1
        nearest, measured = self._points[self._excess.argmin()], self._points[self._are_met]
        if len(measured):
            # Only the bounds fail. With few scenes they can be lowest at a useless point.
            sample = np.append(nearest, measured[:: len(measured) // _BLOCK + 1])
            nearest = sample[self._tried(sample, self._confidence)[1].argmin()]
        return int(nearest)

    def _worthwhile_points(self) -> np.ndarray:
        """The best come first. Any other point only adds false alarms to one of these."""
        curve, rates = self._subset.curve, [FIGURES[entry.rate] for entry in self._required]
        if not curve.objects:  # Nothing can be missed, so the lowest threshold loses the least.
            return np.arange(len(curve))[::-1]
        is_worth = np.zeros(len(curve), bool)
        for part in {id(rows): rows.curve for rows in (self._subset, *self._rows)}.values():
            alarms = part.tp + part.fp
            adds = np.diff(part.tp + part.bad_flagged + (alarms > 0), prepend=0) > 0
            adds[: _UNSTEADY if self._confidence else 0] = True
            is_worth[curve.points_kept(part.scores[adds]) - 1] = True
        points = np.flatnonzero(is_worth & (curve.tp + curve.fp > 0))
        found, false_alarms = curve.tp[points], curve.fp[points]
        if {rate.falls for rate in rates if rate.needs == 'unit'} == {False}:
            found = found + curve.bad_flagged[points]  # Overkill is traded against escapes.
        by_falls = all(rate.falls for rate in rates)
        return points[np.lexsort((-found, false_alarms) if by_falls else (false_alarms, -found))]

    def _tried(self, points: np.ndarray, confidence: float | None = None) -> tuple[np.ndarray, ...]:
        """Whether the rates, or their bounds, meet all limits, and how far the worst is over."""
        thresholds = self._subset.curve.scores[points]
        are_met, excess = np.ones(len(points), bool), np.full(len(points), -np.inf)
        if self._class_limits and not self._confidence:
            excess = _worst_misses(self._subset, self._class_limits, points)
            are_met = excess <= ROUNDING
        for k, (requirement, rows) in enumerate(zip(self._one_by_one, self._rows)):
            rate = requirement.rate
            if confidence:
                if k not in self._evidence:
                    self._evidence[k] = rows.evidence_on_curve(rate)
                kept, places = np.unique(rows.curve.points_kept(thresholds), return_inverse=True)
                values = upper_bound(rate, self._evidence[k].take(kept), confidence)[places]
            else:
                values = rows.curve.at(thresholds).figure(rate)
            are_met &= requirement.is_met_by(values)
            excess = np.maximum(excess, np.nan_to_num(values - requirement.limit, nan=np.inf))
        return are_met, excess
