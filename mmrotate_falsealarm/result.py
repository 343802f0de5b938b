"""The figures of one evaluation."""

from __future__ import annotations

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Iterator, NamedTuple

import numpy as np

from . import bounds
from .boxes import Dataset
from .curves import Counts, Curve, count_verdicts, defined_mean, last_of_each_score
from .errors import CAUSES, Blame, ErrorTable, confusion_matrix, find_causes, tabulate
from .options import Options, decimal, percent_name
from .overlaps import Overlaps
from .scenes import number_scenes
from .thresholds import OperatingPoint, choose
from .tpfp import FP, TP, Match

INTERVAL_LEVEL = 0.95
RATES = ('miss_rate', 'false_alarm_rate')
COUNTS = ('tp', 'fp', 'fn')
FIGURES = (*RATES, 'fppi', 'precision', 'recall', 'f1', *COUNTS)
ERROR_COLUMNS = (
    *('kind', 'cause', 'img_id', 'class', 'score', 'iou', 'other_class'),
    *(f'{axis}{corner}' for corner in '1234' for axis in 'xy'),
)


class Tally(NamedTuple):
    """Each class's counts and AP, at one IoU threshold and in one range of sizes."""

    counts: Counts
    ap: np.ndarray
    detections: np.ndarray  # Those kept, whatever their verdict.


def mean_ap(tallies: list[Tally]) -> float:
    """The mean over classes that have ground truth, then over IoU thresholds."""
    return float(np.mean([defined_mean(tally.ap) for tally in tallies]))


@dataclass(frozen=True, eq=False, repr=False)
class Result:
    """What :func:`evaluate` returns. ``print(result)`` shows the table.

    ``docs/python.md`` lists the public attributes. Each is computed when it is first read, at the
    first IoU threshold.
    """

    data: Dataset
    options: Options
    overlaps: Overlaps
    match: Match
    kept: np.ndarray  # Which detections pass `score_thr`, by rank.
    by_iou: list[Tally]
    by_scale: list[list[Tally]]  # For each scale range, for each IoU threshold.

    def __str__(self) -> str:
        from .report.table import format_table

        return format_table(self)

    def __repr__(self) -> str:
        return f'<Result {self.metrics}>'

    @property
    def classes(self) -> tuple[str, ...]:
        return self.data.classes

    @property
    def counts(self) -> Counts:
        """The counts at ``score_thr``, as arrays with one entry for each class."""
        return self.by_iou[0].counts

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The keys of ``docs/options.md``, without a prefix. NaN means undefined."""
        first, *further = names = [percent_name(thr) for thr in self.options.iou_thrs]
        aps = {name: defined_mean(tally.ap) for name, tally in zip(names, self.by_iou)}
        metrics = {'mAP': mean_ap(self.by_iou), f'AP{first}': aps[first]}
        metrics.update(self.counts.pooled().figures(*FIGURES), lamr=self.curve.lamr())
        metrics['best_f1'], metrics['best_f1_score_thr'] = self.curve.best_f1()
        for name, tally in zip(further, self.by_iou[1:]):
            metrics[f'AP{name}'] = aps[name]
            metrics.update(_keyed(tally.counts.pooled().figures(*RATES), suffix=f'_{name}'))
        for name, own in self.per_class.items() if self.options.classwise else ():
            figures = {f'AP{first}': own['AP'], **{key: own[key] for key in RATES + COUNTS}}
            metrics.update(_keyed(figures, f'{name}/'))
        for (low, high), tallies in zip(self.options.scale_ranges, self.by_scale):
            figures = {
                'mAP': mean_ap(tallies),
                **tallies[0].counts.pooled().figures(*RATES, *COUNTS),
            }
            metrics.update(_keyed(figures, f'scale_{decimal(low)}_{decimal(high)}/'))
        if self.target:
            figures = self.target.counts.figures(*RATES, 'fppi')
            figures = {'score_thr': self.target.score_thr, **figures}
            met = figures if self.target.met else dict.fromkeys(figures, math.nan)
            metrics.update(_keyed(met, 'target_'))
        return metrics

    @cached_property
    def per_class(self) -> dict[str, dict[str, float]]:
        """Each class's ground truths, kept detections, counts, rates and AP."""
        columns = {
            'ground_truths': self.counts.objects,
            'detections': self.by_iou[0].detections,
            **{name: getattr(self.counts, name) for name in FIGURES},
            'AP': self.by_iou[0].ap,
        }
        rows = np.column_stack(list(columns.values())).tolist()
        return {name: dict(zip(columns, row)) for name, row in zip(self.classes, rows)}

    # ---- Curves and thresholds

    @cached_property
    def curve(self) -> Curve:
        """The pooled counts and rates at every score threshold."""
        return self._curve(slice(None), self.counts.objects.sum())

    @cached_property
    def class_curves(self) -> dict[str, Curve]:
        """Each class's own curve."""
        own = zip(self.classes, self._class_ranks, self.counts.objects)
        return {name: self._curve(ranks, objects) for name, ranks, objects in own}

    @cached_property
    def target(self) -> OperatingPoint | None:
        """The one threshold for all classes that meets the limits; None without limits."""
        return self._choose(self.curve, slice(None), True) if self.options.limits else None

    @cached_property
    def class_targets(self) -> dict[str, OperatingPoint]:
        """For each class, the threshold at which it meets the limits by itself."""
        if not self.options.limits:
            return {}
        labels = self.data.objects.labels
        return {
            name: self._choose(curve, self._class_ranks[label], labels == label)
            for label, (name, curve) in enumerate(self.class_curves.items())
        }

    @cached_property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Two-sided 95% intervals of the two pooled rates; NaN with too few scenes."""
        scenes = self._scenes(True)
        by_image, seen = (np.zeros((n, 3), np.int64) for n in (len(self.data.ids), self.scenes))
        count_verdicts(self.match.verdict, self.overlaps.images, self.kept, by_image)
        np.add.at(seen, self._scene_of_image, by_image)
        return {
            rate: bounds.interval(
                rate, bounds.gather_evidence(rate, scenes, seen[:, TP], seen[:, FP]), INTERVAL_LEVEL
            )
            for rate in RATES
        }

    @property
    def scenes(self) -> int:
        """The number of source scenes: patches of one scene count once."""
        return int(self._scene_of_image.max()) + 1

    @cached_property
    def _scene_of_image(self) -> np.ndarray:
        return number_scenes(self.data.ids, self.data.paths)

    @cached_property
    def _class_ranks(self) -> list[np.ndarray]:
        labels = self.overlaps.labels
        ends = np.bincount(labels, minlength=len(self.classes)).cumsum()
        return np.split(np.argsort(labels, kind='stable'), ends[:-1])

    def _curve(self, ranks: Any, objects: int) -> Curve:
        scores, verdict = self.overlaps.scores[ranks], self.match.verdict[ranks]
        return Curve.of(scores, verdict, objects, len(self.data.ids))

    def _scenes(self, chosen_objects: Any) -> bounds.Scenes:
        objects, scene = self.data.objects, self._scene_of_image
        counted = scene[objects.image[~objects.ignored & chosen_objects]]
        return bounds.Scenes(np.bincount(counted, minlength=self.scenes), np.bincount(scene))

    def _choose(self, curve: Curve, ranks: Any, chosen_objects: Any) -> OperatingPoint:
        limits, confidence = self.options.limits, self.options.confidence
        if confidence is None:
            return choose(curve, limits)
        scenes, none = self._scenes(chosen_objects), np.zeros(self.scenes)
        further = self._scene_of_image[self.overlaps.images[ranks]], self.match.verdict[ranks]
        points = last_of_each_score(self.overlaps.scores[ranks]) + 1
        evidence = {
            figure: bounds.gather_evidence(figure, scenes, none, none, *further).take(points)
            for figure in limits
        }
        return choose(curve, limits, confidence, evidence)

    # ---- Errors

    @cached_property
    def causes(self) -> dict[str, dict[str, int]]:
        """The number of errors by kind (``'false_alarm'``, ``'miss'``) and cause."""
        return {
            kind: {
                cause: int(np.count_nonzero(blame.cause == number))
                for number, cause in enumerate(CAUSES[kind])
            }
            for kind, blame in self._blames.items()
        }

    @cached_property
    def error_tables(self) -> dict[str, ErrorTable]:
        """The errors of each kind, as arrays."""
        return {kind: tabulate(self.overlaps, kind, b) for kind, b in self._blames.items()}

    @cached_property
    def errors(self) -> list[dict[str, Any]]:
        """One dict for each false alarm and miss, with the columns of ``--errors``."""
        return [dict(zip(ERROR_COLUMNS, row)) for row in self.error_rows()]

    def error_rows(self) -> Iterator[tuple[Any, ...]]:
        """The values of :attr:`errors`, one row at a time. None means "does not apply"."""
        names = [*self.classes, None]
        for kind, table in self.error_tables.items():
            causes = list(CAUSES[kind])
            # Through its digits, so that a float32 0.7 reads 0.7.
            table = table._replace(score=table.score.astype(str).astype(np.float64))
            for cause, image, label, quad, score, iou, other in zip(*table):
                measures = (None if math.isnan(x) else float(x) for x in (score, iou))
                head = kind, causes[cause], self.data.ids[image], names[label]
                yield (*head, *measures, names[other], *quad.tolist())

    @cached_property
    def confusion_matrix(self) -> np.ndarray:
        """(classes + 1, classes + 1): true class by predicted class, with background last."""
        return confusion_matrix(self.overlaps, self._blames, self.counts.tp, self._iou_thrs)

    @property
    def _iou_thrs(self) -> np.ndarray:
        return self.options.iou_thrs_by_class(self.classes)[0]

    @cached_property
    def _blames(self) -> dict[str, Blame]:
        return find_causes(self.overlaps, self.match, self.kept, self._iou_thrs)


def _keyed(figures: dict[str, float], prefix: str = '', suffix: str = '') -> dict[str, float]:
    return {f'{prefix}{key}{suffix}': value for key, value in figures.items()}
