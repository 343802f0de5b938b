"""Two models on the same images: their differences, with intervals from paired resamples."""

from __future__ import annotations

import math
from collections import defaultdict
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import combinations
from statistics import NormalDist
from typing import Any, Mapping, Sequence

import numpy as np

from ..compiled import run_all, thread_count
from ..data.columns import Boxes
from ..geometry.pairs import find_partners
from ..geometry.polygons import build_tree
from ..matching.causes import CAUSES, NO_ERROR
from ..matching.listing import Listing
from ..matching.outcomes import Matched
from ..options import Options
from ..progress import Advance, progress_bar
from .bounds import unseen_share
from .counts import Counts, defined_mean
from .evaluation import Evaluation
from .figures import FIGURES, MAIN_RATES
from .subsets import INTERVAL_LEVEL, Subset, Unweighted
from .tally import RankedByClass
from .thresholds import choose_point

RESAMPLES = 1000
FEWEST_SCENES = 10  # With fewer, resamples say too little about other scenes.
_AT_ONCE = 10  # Resamples in one job. Ctrl-C has to wait for the jobs that have begun.
_SAME_PLACE = 0.5  # The IoU at which two models' false alarms are taken for one thing.


def pair_with_first(models: Mapping[str, Matched]) -> list[PairedEvaluation]:
    """Each later model against the first. Their scores are not on one scale, so by default they
    get thresholds that put them on a par."""
    (first_name, first), *later = models.items()
    options = first.neighbours.options
    of_a = of_b = options.score_thr
    # No threshold is best without objects, and none can be chosen among equal scores.
    is_flat = all(not np.diff(model.rows.score).any() for model in models.values())
    can_choose = not (is_flat or first.rows.ignored.all())
    if options.score_thr is None and (can_choose or options.limits):
        of_a, of_b = ('target', 'target') if options.limits else ('best_f1', 'same_false_alarms')
    evaluations = {first_name: (a := Evaluation(first, replace(options, score_thr=of_a)))}
    for name, model in later:
        own = replace(model.neighbours.options, score_thr=of_b)
        evaluations[name] = Evaluation(model, own, a.kept.counts.fp)
    contest = Contest(evaluations, options)
    return [PairedEvaluation(contest, dict(a=first_name, b=name), len(later)) for name, _ in later]


def other_pairs(pairs: Sequence[PairedEvaluation]) -> list[PairedEvaluation]:
    """Those of the later models with each other. No gate is about them."""
    contest = pairs[0].contest
    count = math.comb(len(contest.models), 2)
    later = combinations(list(contest.models)[1:], 2)
    return [PairedEvaluation(contest, dict(a=a, b=b), count) for a, b in later]


def models_in(pairs: Sequence[PairedEvaluation]) -> dict[str, Evaluation]:
    return {pairs[0].names['a']: pairs[0].a, **{paired.names['b']: paired.b for paired in pairs}}


@dataclass(eq=False)
class Contest:
    """All models of a comparison, each at its threshold."""

    models: dict[str, Evaluation]
    options: Options
    fail_if_worse: bool = False
    shows_progress: bool = False

    @cached_property
    def resampled(self) -> dict[str, np.ndarray]:
        """Each model's (resamples, figures). A resample draws whole scenes, the same for all."""
        first = next(iter(self.models.values()))
        scenes, rates = first.facts.scenes, first.rates
        figures = np.full((len(self.models), RESAMPLES, len(rates) + 1), np.nan)
        if scenes < FEWEST_SCENES:
            return dict(zip(self.models, figures))
        resamplers = list(map(_Resampler, self.models.values()))

        def fill(start: int, advance: Advance) -> None:
            for seed in range(start, min(start + _AT_ONCE, RESAMPLES)):
                drawn = np.random.Generator(np.random.PCG64(seed)).integers(0, scenes, scenes)
                draws, false_alarms = np.bincount(drawn, minlength=scenes), 0
                for k, resampler in enumerate(resamplers):
                    counts, mean_ap = resampler.figures(draws, false_alarms)
                    false_alarms = false_alarms if k else counts.fp
                    figures[k, seed] = [*map(counts.figure, rates), mean_ap]
                advance(1)

        with progress_bar(self.shows_progress, 'Comparing', RESAMPLES, 'resample') as advance:
            jobs = [partial(fill, start, advance) for start in range(0, RESAMPLES, _AT_ONCE)]
            run_all(jobs, thread_count(len(first.data.detections)))
        return dict(zip(self.models, figures))

    def found_alone(self) -> list[int]:
        """For each model, the objects that no other finds."""
        missed = np.array([m.errors.causes['miss'].cause != NO_ERROR for m in self.models.values()])
        return (~missed & (missed.sum(axis=0) == len(missed) - 1)).sum(axis=1).tolist()


class PairedEvaluation:
    """Two of the models.

    Args:
        names: Of 'a' and 'b'.
        comparisons: How many the intervals are widened for.
    """

    def __init__(self, contest: Contest, names: dict[str, str], comparisons: int) -> None:
        self.contest, self.names, self.comparisons = contest, names, comparisons
        self.a, self.b = (contest.models[names[side]] for side in 'ab')
        self.options = contest.options

    @property
    def passes(self) -> bool:
        return self.b.limits_met and not self.objections()

    @property
    def basis(self) -> str:
        """How the thresholds were chosen: 'given', or the name of an aim."""
        given = self.b.options.score_thr
        return given if isinstance(given, str) else 'given'

    @cached_property
    def differences(self) -> dict[str, dict[str, Any]]:
        """By figure: ``a``, ``b``, ``difference`` (B - A), ``low``, ``high`` and ``verdict``."""
        of_a, of_b = (
            {**model.kept.counts.figures(*model.rates), 'mAP': model.mean_ap}
            for model in (self.a, self.b)
        )
        differences = {}
        resamples = [self.contest.resampled[self.names[side]] for side in 'ab']
        for name, resampled in zip(of_a, (resamples[1] - resamples[0]).T):
            a, b = of_a[name], of_b[name]
            low, high = _interval(b - a, resampled, self.comparisons)
            if name == 'fppi' and self.basis == 'same_false_alarms' and self._b_is_held_back():
                high = max(high, 0.0)  # B stops short of A only where more would find nothing.
            least, most = (low, high) if name == 'mAP' else (-high, -low)  # Of B's gain.
            trend = 'better' if least > 1e-12 else 'worse' if most < -1e-12 else 'unclear'
            if _is_share(name):  # The end that shows a trend stays where it is.
                reach = math.hypot((high - low) / 2, self._unseen(name))
                shows_low, shows_high = (trend != 'unclear' and end > 0 for end in (low, -high))
                low, high = (
                    low if shows_low else b - a - reach,
                    high if shows_high else b - a + reach,
                )
            differences[name] = dict(a=a, b=b, difference=b - a, low=low, high=high, verdict=trend)
        return differences

    def _unseen(self, name: str) -> float:
        """Resamples show only the scenes that were drawn. A model may fail outright on others."""
        rate = 'miss_rate' if name == 'mAP' else name
        scenes = max(model.intervals[rate].scenes for model in (self.a, self.b))
        return float(unseen_share(scenes, INTERVAL_LEVEL))

    def most_lost(self, name: str) -> float | None:
        """How much worse B may be in a figure; None if a tolerance does not judge that one."""
        row = self.differences[name]
        if not _is_share(name) or (math.isnan(row['a']) and name not in (*MAIN_RATES, 'mAP')):
            return None
        loss, most = (
            (-row['difference'], -row['low']) if name == 'mAP' else (row['difference'], row['high'])
        )
        return float(np.maximum(most, loss + self._unseen(name)))

    def objections(self) -> dict[str, list[str]]:
        """The figures that keep B from passing a gate, by the reason."""
        tolerance, objections = self.options.tolerance, defaultdict(list)
        fail_if_worse = self.contest.fail_if_worse
        for name, row in self.differences.items():
            if tolerance is not None:
                if (most := self.most_lost(name)) is not None and not most <= tolerance + 1e-12:
                    objections['unjudged' if math.isnan(most) else 'beyond_tolerance'].append(name)
            elif fail_if_worse and row['verdict'] == 'worse':
                objections['worse'].append(name)
            elif fail_if_worse and math.isnan(row['low']) and not math.isnan(row['a']):
                objections['unjudged'].append(name)
        if fail_if_worse and all(math.isnan(row['a']) for row in self.differences.values()):
            objections['unjudged'] = list(self.differences)
        return dict(objections)

    def _b_is_held_back(self) -> bool:
        return self.b.all_scores.counts.fp >= self.a.kept.counts.fp

    @cached_property
    def changed_rows(self) -> dict[str, np.ndarray]:
        """The rows of the objects that A finds and B misses (``'lost'``), and the reverse."""
        a, b = (model.errors.causes['miss'].cause != NO_ERROR for model in (self.a, self.b))
        return {'lost': np.flatnonzero(b & ~a), 'gained': np.flatnonzero(a & ~b)}

    def changed(self, how: str) -> Listing:
        """The lost or gained objects, as the model that misses them lists them."""
        model = self.b if how == 'lost' else self.a
        return model.errors.listing('miss', self.changed_rows[how])

    def shared_alarms(self) -> Listing:
        """B's kept `background` alarms where A has one too. These are likely missing labels."""
        (_, a), (ranks, b) = _background_alarms(self.a), _background_alarms(self.b)
        starts = a.starts(len(self.a.data.images))
        # Points have no IoU, so two of them are in one place when they are a few pixels apart.
        tree = build_tree(a.coords, starts, a.flags('point') * 3.0)
        least = np.full(len(a), _SAME_PLACE / 2)
        pairs = find_partners(b.coords, b.image, tree, least).ranked(np.arange(len(b)))
        by_place = a.flags('point')[pairs.obj] | b.flags('point')[pairs.det]
        shared = pairs.det[(pairs.fit >= _SAME_PLACE) | by_place]
        return self.b.errors.listing('false_alarm', np.unique(ranks[shared]))


def _is_share(name: str) -> bool:
    return name == 'mAP' or FIGURES[name].is_share


def _background_alarms(model: Evaluation) -> tuple[np.ndarray, Boxes]:
    """Their ranks and boxes, image after image."""
    cause = model.errors.causes['false_alarm'].cause
    ranks = np.flatnonzero(cause == CAUSES['false_alarm'].index('background'))
    ranks = ranks[np.argsort(model.neighbours.image[ranks], kind='stable')]
    return ranks, model.data.detections.take(model.neighbours.order[ranks])


def _interval(difference: float, values: np.ndarray, comparisons: int) -> tuple[float, float]:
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
    # Bonferroni's widening, by the normal curve: the far tails hold too few resamples to be read.
    usual, wider = (NormalDist().inv_cdf((1 - INTERVAL_LEVEL) / 2 / k) for k in (1, comparisons))
    reach *= wider / usual
    return difference - reach, difference + reach


class _Resampler:
    """One model's figures in a resample, with a threshold from the data chosen anew."""

    def __init__(self, model: Evaluation) -> None:
        self._kept, given = model.kept, model.options.score_thr
        self._by_iou = [RankedByClass(subset.rows, subset.eval_mode) for subset in model.by_iou]
        # Only a point that finds something can be chosen, so the others need not be computed.
        # Which detection is the first to flag a unit changes with no resample of whole scenes.
        found = model.curve.tp + model.curve.bad_flagged
        adds = np.diff(found, prepend=-1) > 0
        is_of_part = any(entry.class_name or entry.slice for entry in model.required)
        points = adds | (is_of_part and model.facts.unit is not None)
        cuts, scores = model.all_scores.cuts[points], model.curve.scores[points]
        self._unweighted = Unweighted(cuts, scores, model.kept.rows.objects_by_image())
        self._aim = model.aim(given) if isinstance(given, str) else None
        if self._aim and given == 'target' and model.options.confidence and model.target:
            # A bound in every resample would cost too much. Each limit is lowered instead, by the
            # distance between the bound and the rate on the whole data.
            lowered = [
                requirement._replace(limit=row.limit - np.nan_to_num(row.bound - row.measured))
                for requirement, row in zip(model.required, model.target.verdict.findings)
            ]
            self._aim = self._aim._replace(required=lowered, confidence=None)

    def figures(self, draws: np.ndarray, false_alarms: int = 0) -> tuple[Counts, float]:
        """The counts and mAP. ``false_alarms`` are the other model's."""
        rows = self._kept.rows.resampled(draws)
        aps = (ranked.aps(rows.image_weight)[0] for ranked in self._by_iou)
        mean_ap = float(np.mean(list(map(defined_mean, aps))))
        resample = Subset(rows, self._kept.eval_mode, self._unweighted)
        if self._aim is None:
            return resample.counts, mean_ap
        point = choose_point(resample, self._aim._replace(false_alarms=false_alarms))
        return resample.curve.first(point + 1), mean_ap
