"""One model on one data set: its table of outcomes, its threshold and its verdict."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Iterator

import numpy as np

from ..checks.caveats import about_data, about_gaps, about_quads
from ..data.names import by_class
from ..matching.causes import CAUSES
from ..matching.coco_rule import Match
from ..matching.events import Timeline
from ..matching.listing import Block, Errors
from ..matching.outcomes import Matched
from ..messages import Note, note, warning
from ..option_types import percent_name
from ..options import Options
from ..tpfp import FP
from .coco import Coco, coco_figures
from .counts import Counts, defined_mean
from .figures import FIGURES, MAIN_RATES, rate_names
from .slices import Slicer
from .subsets import Interval, Subset, mean_ap
from .thresholds import (
    Aim,
    Target,
    choose_threshold,
    class_targets,
    joint_thresholds,
    target_at,
)
from .verdicts import Verdict, judge, requirements, with_lowest_map


class Evaluation:
    """Each figure is computed when it is first read, at the first IoU threshold.

    Args:
        options: Those that it was matched with, perhaps with another ``score_thr``.
        false_alarms: How many the other model has, where ``score_thr`` is 'same_false_alarms'.

    Attributes:
        all_scores: The whole table with every detection kept, and ``curve`` its counts.
    """

    def __init__(self, matched: Matched, options: Options, false_alarms: int = 0) -> None:
        self._matched, self.options, self._false_alarms = matched, options, false_alarms
        self.data, self.neighbours, self._match, rows = matched
        self.classes, self.facts = self.data.classes, rows.facts
        self.all_scores = Subset(rows, options.eval_mode)
        self.curve, self.rates = self.all_scores.curve, rate_names(self.facts)
        self.required = requirements(self.options, matched, self.all_scores)
        self._chosen: dict[str, float] = {}
        # A breakdown can be refused, which should not wait until it is read.
        self.breakdowns = self.slicer.by_each(options.by) if options.by else []
        if options.scale_ranges:
            self.breakdowns.insert(0, self.slicer.by_scale(options.scale_ranges))

    # ---- The table of outcomes at the score threshold

    def aim(self, name: str) -> Aim:
        options = self.options
        return Aim(name, self.required, options.confidence, self._false_alarms, self._miss_costs)

    @cached_property
    def _miss_costs(self) -> list[float]:
        return by_class('miss_cost', self.options.miss_cost, self.classes, 1.0)

    @cached_property
    def score_thr(self) -> float | dict[str, float] | None:
        """The threshold in force. One that is to come from the data is NaN without detections."""
        given = self.options.score_thr
        return self.chosen(given) if isinstance(given, str) else given

    def chosen(self, aim: str) -> float:
        if aim not in self._chosen:
            self._chosen[aim] = choose_threshold(self.all_scores, self.aim(aim))
        return self._chosen[aim]

    def at(self, score_thr: float | dict[str, float] | None) -> Subset:
        """The whole table at any threshold."""
        if isinstance(score_thr, dict):
            return self.all_scores.at(by_class('score_thr', score_thr, self.classes, -math.inf))
        return self.all_scores if score_thr is None else self.all_scores.at(score_thr)

    @cached_property
    def kept(self) -> Subset:
        return self.at(self.score_thr)

    @cached_property
    def _matches(self) -> list[Match]:
        return [self._match, *map(self.neighbours.match, self.options.iou_thrs[1:])]

    @cached_property
    def by_iou(self) -> list[Subset]:
        """``kept`` at each IoU threshold."""
        tables = (replace(self.kept.rows, outcome=outcome) for outcome, _ in self._matches[1:])
        return [self.kept, *(Subset(rows, self.options.eval_mode) for rows in tables)]

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self.neighbours, self._matches, self.by_iou)

    @cached_property
    def errors(self) -> Errors:
        return Errors(self.neighbours, self._match, self.kept.rows.kept)

    @cached_property
    def timeline(self) -> Timeline | None:
        events = self.all_scores.rows.events
        return None if events is None else events.at(self.kept.rows.kept)

    def listed_errors(self) -> Iterator[Block]:
        """With events, the errors are those of events, and not those of single frames."""
        if (events := self.all_scores.rows.events) and self.timeline:
            yield from self.errors.of_events(events, self.timeline)
            return
        for kind in CAUSES:
            yield from self.errors.in_blocks(kind, kind, self.errors.rows(kind))

    def shown_errors(self, kind: str) -> np.ndarray:
        """Rows for pictures. With events: the alarms, and a missed object of each missed event."""
        rows, events = self.errors.rows(kind), self.all_scores.rows.events
        if not (events and self.timeline):
            return rows
        if kind == 'false_alarm':
            return np.sort(self.timeline.alarms)
        rows = rows[~self.timeline.is_found[events.of_objects[rows]]]
        rows = rows[np.argsort(self.data.images.get('frame')[self.errors.images[kind][rows]])]
        return rows[np.unique(events.of_objects[rows], return_index=True)[1]]

    # ---- Figures

    @property
    def median_delay(self) -> float:
        """Seconds, over the events that are found."""
        delays = self.timeline.delay[self.timeline.is_found] if self.timeline else []
        return float(np.median(delays)) if len(delays) else math.nan

    @property
    def class_counts(self) -> Counts:
        return self.kept.tally.counts

    @property
    def class_means(self) -> dict[str, float]:
        """Of each main rate, over the classes that have it."""
        return {rate: defined_mean(self.class_counts.figure(rate)) for rate in MAIN_RATES}

    @property
    def extra_rates(self) -> list[str]:
        """Those that the plain table does not show."""
        return [name for name in self.rates if name not in (*MAIN_RATES, 'fppi')]

    @cached_property
    def coco(self) -> Coco | None:
        return coco_figures(self.neighbours) if self.options.protocol == 'coco' else None

    @property
    def mean_ap(self) -> float:
        return self.coco.figures['mAP'] if self.coco else mean_ap(self.by_iou)

    def mean_ap_of(self, images: np.ndarray) -> float:
        """On the images of a mask alone."""
        return mean_ap([subset.on_images(images) for subset in self.by_iou])

    @property
    def false_pixel_rate(self) -> float:
        """The pixels of the kept false alarms, of all pixels."""
        images, rows = self.data.images, self.kept.rows
        pixels = self.neighbours.areas[rows.kept & (rows.outcome == FP)].sum()
        return (
            float(pixels / (images.sizes.prod(axis=1) * self.facts.repeats).sum())
            if images.complete
            else math.nan
        )

    @property
    def cost(self) -> float:
        counts = self.class_counts
        return float(counts.fp.sum() + counts.fn @ self._miss_costs)

    @cached_property
    def class_aps(self) -> dict[str, np.ndarray]:
        """Each class's AP at every IoU threshold and, with several, their mean."""
        names = (f'AP{percent_name(thr)}' for thr in self.options.iou_thrs)
        if self.coco:
            return {**dict(zip(names, self.coco.ap)), 'mAP': self.coco.class_map}
        aps = dict(zip(names, (subset.tally.ap for subset in self.by_iou)))
        return {**aps, 'mAP': np.mean(list(aps.values()), axis=0)} if len(aps) > 1 else aps

    @cached_property
    def intervals(self) -> dict[str, Interval]:
        """Of each pooled rate that is a share."""
        return {name: self.kept.interval(name) for name in self.rates if FIGURES[name].is_share}

    @cached_property
    def notes(self) -> list[Note]:
        """How the input was taken, and signs that the figures are not what the user thinks."""
        notes = [*self.data.notes, *about_data(self.data, self.options), *self.facts.notes]
        if len(self.curve) and not self.kept.rows.kept.any():
            notes.append(warning('keeps_nothing', highest=float(self.curve.scores[0])))
        if self.coco and self.coco.cut:
            cap = self.options.map_cap or self.options.max_dets
            notes.append(note('capped', count=self.coco.cut, cap=cap))
        return notes

    @cached_property
    def caveats(self) -> list[Note]:
        """How much of this model's result is due to the input."""
        gaps = about_gaps(self.data, self.class_counts.tp, int(self.kept.counts.fn))
        return [*gaps, *about_quads(self.neighbours, self.kept.rows)]

    # ---- Limits

    @cached_property
    def target(self) -> Target | None:
        """The one threshold for all classes that meets the limits; None without limits."""
        if not self.options.limits:
            return None
        target = target_at(self.all_scores, self.aim('target'), self.chosen('target'))
        return replace(target, verdict=self._with_map(target.verdict))

    def _with_map(self, verdict: Verdict) -> Verdict:
        lowest = self.options.min_map
        return verdict if lowest is None else with_lowest_map(verdict, self.mean_ap, lowest)

    def judged(self, kept: Subset) -> Verdict:
        """Every requirement, at any threshold."""
        return self._with_map(judge(kept, self.required, self.options.confidence))

    @cached_property
    def at_target(self) -> Evaluation:
        """At the threshold for the limits, where there are limits and no ``score_thr``."""
        if self.options.limits and self.options.score_thr is None:
            return Evaluation(self._matched, replace(self.options, score_thr='target'))
        return self

    @cached_property
    def class_targets(self) -> dict[str, Target]:
        """For each class, the threshold at which it meets the limits by itself."""
        if self.target is None:
            return {}
        targets = class_targets(self.all_scores, self.aim('target'), self.target.score_thr)
        return dict(zip(self.classes, targets))

    @cached_property
    def class_thresholds(self) -> dict[str, float] | None:
        """A threshold for each class with which all limits are met, if one such set is found."""
        if self.target is None or len(self.classes) < 2 or not len(self.curve):
            return None
        apart = {name: target.score_thr for name, target in self.class_targets.items()}
        if not math.isnan(sum(apart.values())) and self.judged(self.at(apart)).status == 'pass':
            return apart
        joint = None if self.target.met else joint_thresholds(self.all_scores, self.aim('target'))
        by_name = dict(zip(self.classes, joint or ()))
        return by_name if joint and self.judged(self.at(by_name)).status == 'pass' else None

    @cached_property
    def verdict(self) -> Verdict | None:
        """The requirements, judged at ``score_thr``; None if that is still to be found."""
        options = self.options
        if not options.has_requirements or (options.limits and options.score_thr is None):
            return None
        return self.judged(self.kept)

    @property
    def acceptance(self) -> Verdict | None:
        """The verdict or, without a ``score_thr``, that at the target's threshold."""
        return self.verdict or (self.target.verdict if self.target else None)

    @property
    def limits_met(self) -> bool:
        return self.acceptance is None or self.acceptance.status == 'pass'
