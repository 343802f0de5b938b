"""Two models on the same images: their differences, with intervals from paired resamples."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property, partial
from typing import Any

import numpy as np

from ..compiled import run_all, thread_count
from ..geometry.pairs import find_partners
from ..geometry.polygons import build_tree
from ..matching.causes import CAUSES, NO_ERROR
from ..matching.listing import Listing
from ..options import Options
from .counts import Counts
from .figures import MAIN_RATES, Figures
from .parts import INTERVAL_LEVEL, Part
from .tally import tally
from .thresholds import Search

RESAMPLES = 1000
FEWEST_SCENES = 10  # With fewer, resamples say too little about other scenes.
_SAME_PLACE = 0.5  # The IoU at which two models' false alarms are taken for one thing.


def threshold_basis(options: Options) -> str:
    """What puts two models, whose scores are not on one scale, on an equal footing."""
    if options.score_thr is None:
        return 'target' if options.limits else 'same_false_alarms'
    return options.score_thr if isinstance(options.score_thr, str) else 'given'


class Paired:
    """``a`` and ``b`` stand at the thresholds that :func:`threshold_basis` names."""

    def __init__(self, a: Figures, b: Figures, options: Options) -> None:
        self.a, self.b, self.options, self.basis = a, b, options, threshold_basis(options)
        self.rates = (*MAIN_RATES, 'fppi', *a.extra_rates)

    @cached_property
    def differences(self) -> dict[str, dict[str, Any]]:
        """By figure: ``a``, ``b``, ``difference`` (B - A), ``low``, ``high`` and ``verdict``."""
        differences = {}
        for name, resampled in zip((*self.rates, 'mAP'), self._resampled_differences().T):
            a, b = self.a.metrics[name], self.b.metrics[name]
            low, high = _interval(b - a, resampled)
            if name == 'fppi' and self.basis == 'same_false_alarms' and self._b_is_held_back():
                high = max(high, 0.0)  # B stops short of A only where more would find nothing.
            gain = (low, high) if name == 'mAP' else (-high, -low)
            verdict = 'better' if gain[0] > 1e-12 else 'worse' if gain[1] < -1e-12 else 'unclear'
            differences[name] = dict(
                a=a, b=b, difference=b - a, low=low, high=high, verdict=verdict
            )
        return differences

    def _b_is_held_back(self) -> bool:
        return self.b.curve.at(-math.inf).fp >= self.a.whole.counts.fp

    def _resampled_differences(self) -> np.ndarray:
        """(resamples, figures). Each resample draws whole scenes, the same for both models."""
        scenes = self.a.scenes
        models = [_Resampler(own, self.basis) for own in (self.a, self.b)]

        def once(seed: int) -> list[float]:
            drawn = np.random.Generator(np.random.PCG64(seed)).integers(0, scenes, scenes)
            draws = np.bincount(drawn, minlength=scenes)
            a, a_map = models[0].figures(draws, None)
            b, b_map = models[1].figures(draws, a.fp)
            return [*(b.rate(name) - a.rate(name) for name in self.rates), b_map - a_map]

        if scenes < FEWEST_SCENES:
            return np.full((1, len(self.rates) + 1), np.nan)
        threads = thread_count(len(self.a.data.detections))
        differences = np.empty((RESAMPLES, len(self.rates) + 1))

        def fill(first: int) -> None:
            for seed in range(first, RESAMPLES, threads):
                differences[seed] = once(seed)

        run_all([partial(fill, first) for first in range(threads)], threads)
        return differences

    @cached_property
    def changed_rows(self) -> dict[str, np.ndarray]:
        """The rows of the objects that only A finds (``'lost'``) or only B (``'gained'``)."""
        a, b = (own.blames['miss'].cause != NO_ERROR for own in (self.a, self.b))
        return {'lost': np.flatnonzero(b & ~a), 'gained': np.flatnonzero(a & ~b)}

    @cached_property
    def lost(self) -> Listing:
        """The objects that only A finds, as in ``b.objects``, which says why B misses them."""
        return self.b.listing('miss', self.changed_rows['lost'])

    @cached_property
    def gained(self) -> Listing:
        """The objects that only B finds, as in ``a.objects``, which says why A misses them."""
        return self.a.listing('miss', self.changed_rows['gained'])

    @cached_property
    def shared_alarms(self) -> Listing:
        """B's kept `background` alarms where A has one too. These are likely missing labels."""
        background = CAUSES['false_alarm'].index('background')
        sides = []
        for own in (self.a, self.b):
            ranks = np.flatnonzero(own.blames['false_alarm'].cause == background)
            ranks = ranks[np.argsort(own.neighbours.image[ranks], kind='stable')]
            sides.append((ranks, own.data.detections.take(own.neighbours.order[ranks])))
        (_, a), (ranks, b) = sides
        starts = a.image.searchsorted(np.arange(len(self.a.data.images) + 1))
        # Points have no IoU, so two of them are in one place when they are a few pixels apart.
        tree = build_tree(a.coords, starts, a.flags('point') * 3.0)
        least = np.full(len(a), _SAME_PLACE / 2)
        pairs = find_partners(b.coords, b.image, tree, least).ranked(np.arange(len(b)))
        by_place = a.flags('point')[pairs.obj] | b.flags('point')[pairs.det]
        shared = pairs.det[(pairs.fit >= _SAME_PLACE) | by_place]
        return self.b.listing('false_alarm', np.unique(ranks[shared]))


def _interval(difference: float, values: np.ndarray) -> tuple[float, float]:
    """The middle 95% of the resamples, and its mirror image about the measured difference.

    A threshold that is fitted to one model flatters that model, and each resample fits it again.
    The resamples alone would count that twice; their mirror image takes it out. The interval is NaN
    if the figure is undefined in many resamples.
    """
    defined = values[~np.isnan(values)]
    if len(defined) < 0.9 * len(values):
        return math.nan, math.nan
    ends = np.quantile(defined, [(1 - INTERVAL_LEVEL) / 2, (1 + INTERVAL_LEVEL) / 2])
    reach = float(abs(ends - difference).max())
    return difference - reach, difference + reach


class _Resampler:
    """One model's figures in a resample, with a threshold from the data chosen anew."""

    def __init__(self, model: Figures, basis: str) -> None:
        self._model, self._basis, everything = model, basis, model.matched.everything
        # Only a point that finds something can be chosen, so the others need not be computed.
        # Which detection is the first to flag a whole changes with no resample of whole scenes.
        found = everything.curve.tp + everything.curve.bad_flagged
        self._cuts = everything.cuts[np.diff(found, prepend=-1) > 0]
        self._required = model.required
        if basis == 'target' and model.options.confidence and model.target and len(model.curve):
            # A bound in every resample would cost too much. Each limit is lowered instead, by the
            # distance between the bound and the rate on the whole data.
            at = np.array([model.target.score_thr])
            margins = [
                model.search.bound(own, at) - model.search.measured(own, at)
                for own in model.required
            ]
            self._required = [
                own._replace(limit=own.limit - np.nan_to_num(margin).item())
                for own, margin in zip(model.required, margins)
            ]

    def figures(self, draws: np.ndarray, false_alarms: int | None) -> tuple[Counts, float]:
        """The counts and mAP. ``false_alarms`` are A's, and None when this model is A."""
        model = self._model
        rows = model.whole.rows.resampled(draws)
        part = Part(rows, model.options.eval_mode, self._cuts)
        tallies = (
            tally(replace(rows, verdict=own.rows.verdict), part.eval_mode) for own in model.by_iou
        )
        mean_ap = float(np.mean([own.mean_ap for own in tallies]))
        if self._basis == 'given':
            return part.counts, mean_ap
        if self._basis == 'target':
            point = Search(part, self._required, None).best_point()
        elif self._basis == 'same_false_alarms' and false_alarms is not None:
            point = part.curve.best_point_within(false_alarms)
        else:
            point = part.curve.best_f1_point()
        return part.curve.first(point + 1), mean_ap
