"""The figures of one evaluation."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from ..data.names import by_class
from ..data.selection import select, spelled_as
from ..data.survey import survey
from ..data.tables import Dataset
from ..matching.causes import CAUSES, NO_ERROR, Blame, confusions, find_causes
from ..matching.criteria import Neighbours
from ..matching.listing import CORNERS, Listing, list_detections, list_objects
from ..matching.outcomes import Outcomes
from ..messages import InputError, Note, warning
from ..options import Options
from ..tpfp import Match
from ..values import percent_name
from .coco import Coco, coco_figures
from .counts import RATES, Counts
from .curves import Curve, in_precision
from .parts import Interval, Part
from .slices import Breakdown, Slicer
from .thresholds import OperatingPoint, Search, class_targets
from .verdicts import Requirement, Verdict, judge, requirements

MAIN_RATES = ('miss_rate', 'false_alarm_rate')
COUNTS = ('tp', 'fp', 'fn')
FIGURES = (*MAIN_RATES, 'fppi', 'precision', 'recall', 'f1', *COUNTS)
ERROR_COLUMNS = ('kind', 'cause', 'img_id', 'class', 'score', 'iou', 'other_class', *CORNERS)
MAX_MATRIX_CLASSES = 5000


class Matched:
    """A data set with its verdicts, which do not depend on the score threshold."""

    def __init__(self, data: Dataset, options: Options) -> None:
        self.data, self.left_out = select(data, options)
        self.survey = survey(self.data.images, options)
        self.neighbours = Neighbours(self.data, options)
        self.rules = [self.neighbours.rule(thr) for thr in options.iou_thrs]
        self.match = self.neighbours.match(self.rules[0])
        self.everything = Part(
            Outcomes.of(self.neighbours, self.match, self.survey), options.eval_mode
        )

    @cached_property
    def matches(self) -> list[Match]:
        """At each IoU threshold. ``match`` is the first."""
        return [self.match, *map(self.neighbours.match, self.rules[1:])]


class Figures:
    """Each figure is computed when it is first read, at the first IoU threshold.

    ``docs/python.md`` lists the public attributes.
    """

    def __init__(self, matched: Matched, options: Options, chosen: float | None = None) -> None:
        self._chosen = chosen  # A threshold that a comparison took from the other model's data.
        self.matched, self.options = matched, spelled_as(matched.data.classes, options)
        self.data, self.neighbours, self.classes = (
            matched.data,
            matched.neighbours,
            matched.data.classes,
        )
        self.scenes = matched.survey.scenes
        self.breakdowns = self.slicer.by_each(options.by) if options.by else []  # This can fail.

    # ---- The table of outcomes at the score threshold

    @cached_property
    def score_thr(self) -> float | dict[str, float] | None:
        """The threshold in force. One that is to come from the data is NaN without detections."""
        if self._chosen is not None:
            return self._chosen
        if self.options.score_thr == 'best_f1':
            return self.curve.threshold(self.curve.best_f1_point())
        if isinstance(self.options.score_thr, str):
            return self.target.score_thr if self.target else math.nan
        return self.options.score_thr

    def at(self, score_thr: float | dict[str, float] | None) -> Part:
        """The whole table at another threshold."""
        rows = self.matched.everything.rows
        if score_thr is not None:
            thrs = in_precision(
                by_class('score_thr', score_thr, self.classes, -math.inf), rows.score
            )
            needed = thrs.take(rows.label) if isinstance(score_thr, dict) else thrs[0]
            rows = replace(rows, kept=rows.score >= needed)
        return Part(rows, self.options.eval_mode)

    @cached_property
    def whole(self) -> Part:
        return self.at(self.score_thr)

    @cached_property
    def by_iou(self) -> list[Part]:
        """The whole table, at each IoU threshold."""
        tables = (replace(self.whole.rows, verdict=own.verdict) for own in self.matched.matches[1:])
        return [self.whole, *(Part(own, self.options.eval_mode) for own in tables)]

    @property
    def counts(self) -> Counts:
        """Arrays with one entry for each class."""
        return self.whole.tally.counts

    @property
    def mean_ap(self) -> float:
        """The mean over classes that have objects, then over IoU thresholds."""
        return float(np.mean([part.tally.mean_ap for part in self.by_iou]))

    @property
    def extra_rates(self) -> tuple[str, ...]:
        """The rates that only some options bring."""
        known = self.matched.survey
        by_area = ('fp_per_km2',) if known.km2 is not None else ()
        return (*by_area, *(('escape_rate', 'overkill_rate') if known.unit is not None else ()))

    @cached_property
    def slicer(self) -> Slicer:
        return Slicer(self.neighbours, self.matched.matches, self.by_iou)

    @cached_property
    def by_scale(self) -> list[Breakdown]:
        ranges = self.options.scale_ranges
        return [self.slicer.by_scale(ranges)] if ranges else []

    @cached_property
    def _coco(self) -> Coco | None:
        is_coco = self.options.protocol == 'coco'
        return coco_figures(self.neighbours, self.matched.rules) if is_coco else None

    @property
    def coco(self) -> dict[str, float]:
        return self._coco.figures if self._coco else {}

    # ---- The keys

    @cached_property
    def metrics(self) -> dict[str, float]:
        """The keys of ``docs/options.md``, without a prefix. NaN means undefined."""
        first, *further = (percent_name(thr) for thr in self.options.iou_thrs)
        metrics = {**self.coco} or {'mAP': self.mean_ap, f'AP{first}': self.whole.tally.mean_ap}
        best = self.curve.best_f1_point()
        metrics.update(
            self.whole.counts.figures(*FIGURES),
            lamr=self.curve.lamr(),
            best_f1=float(self.curve.first(best + 1).f1),
            best_f1_score_thr=self.curve.threshold(best),
            **self.whole.counts.figures(*self.extra_rates),
        )
        if isinstance(self.options.score_thr, str) and isinstance(self.score_thr, float):
            metrics['score_thr'] = self.score_thr
        for name, part in () if self.coco else zip(further, self.by_iou[1:]):
            metrics[f'AP{name}'] = part.tally.mean_ap
            metrics.update(_keyed(part.counts.figures(*MAIN_RATES), suffix=f'_{name}'))
        for label, name in enumerate(self.classes if self.options.classwise else ()):
            aps = {key: float(column[label]) for key, column in self.class_aps.items()}
            metrics.update(
                _keyed({**aps, **self.counts[label].figures(*MAIN_RATES, *COUNTS)}, f'{name}/')
            )
        for breakdown in (*self.by_scale, *self.breakdowns):
            for key, figures in slice_figures(breakdown).items():
                metrics.update(_keyed(figures, f'{key}/'))
        if self.target:
            figures = self.target.counts.figures(*MAIN_RATES, 'fppi', *self.extra_rates)
            figures = {'score_thr': self.target.score_thr, **figures}
            metrics.update(
                _keyed(figures if self.target.met else dict.fromkeys(figures, math.nan), 'target_')
            )
        if self.verdict:
            metrics['limits_met'] = float(self.verdict.status == 'pass')
        return metrics

    @cached_property
    def class_aps(self) -> dict[str, np.ndarray]:
        """Each class's AP at every IoU threshold and, with several, their mean."""
        names = (f'AP{percent_name(thr)}' for thr in self.options.iou_thrs)
        aps = dict(
            zip(names, self._coco.ap if self._coco else (own.tally.ap for own in self.by_iou))
        )
        return {**aps, 'mAP': np.mean(list(aps.values()), axis=0)} if len(aps) > 1 else aps

    @cached_property
    def per_class(self) -> dict[str, dict[str, float]]:
        """Each class's ground truths, kept detections, counts, rates and AP."""
        columns = {
            'ground_truths': self.counts.objects,
            'detections': self.whole.tally.detections,
            **{name: getattr(self.counts, name) for name in FIGURES},
            'AP': self.whole.tally.ap,
            **(self.class_aps if len(self.options.iou_thrs) > 1 else {}),
        }
        rows = np.column_stack(list(columns.values())).tolist()
        return {name: dict(zip(columns, row)) for name, row in zip(self.classes, rows)}

    @cached_property
    def bounded(self) -> dict[str, Interval]:
        """The interval of each rate that is a share, with the number of its scenes."""
        names = (name for name in (*MAIN_RATES, *self.extra_rates) if RATES[name].is_share)
        return {name: self.whole.interval(name) for name in names}

    @property
    def intervals(self) -> dict[str, tuple[float, float]]:
        """Two-sided 95% intervals of the pooled rates; NaN with too few scenes."""
        return {name: (own.low, own.high) for name, own in self.bounded.items()}

    @cached_property
    def notes(self) -> list[Note]:
        """How the input was taken, and signs that the figures are not what the user thinks."""
        notes = [*self.data.notes, *self.matched.survey.notes]
        if len(self.curve) and not self.whole.rows.kept.any():
            notes.append(warning('keeps_nothing', highest=float(self.curve.scores[0])))
        if not self.data.images.complete:
            notes.append(warning('images_unknown'))
        for boxes in (self.data.objects.coords, self.data.detections.coords):
            sample = boxes[:: len(boxes) // 1000 + 1]
            if sample.shape[1] == 5 and len(sample) and abs(sample[:, 4]).mean() > 2 * math.pi:
                return [*notes, warning('large_angles')]
        return notes

    # ---- Curves, limits and thresholds

    @property
    def curve(self) -> Curve:
        """The pooled counts and rates at every score threshold."""
        return self.matched.everything.curve

    @cached_property
    def class_curves(self) -> dict[str, Curve]:
        """Each class's own curve."""
        return {
            name: part.curve for name, part in zip(self.classes, self.matched.everything.classes)
        }

    @cached_property
    def required(self) -> list[Requirement]:
        return requirements(self.options, self.classes, self.matched.everything)

    @cached_property
    def search(self) -> Search:
        return Search(self.matched.everything, self.required, self.options.confidence)

    @cached_property
    def target(self) -> OperatingPoint | None:
        """The one threshold for all classes that meets the limits; None without limits."""
        return self.search.best() if self.options.limits else None

    @cached_property
    def class_targets(self) -> dict[str, OperatingPoint]:
        """For each class, the threshold at which it meets the limits by itself."""
        if self.target is None:
            return {}
        arguments = self.required, self.options.confidence, self.target.score_thr
        return dict(zip(self.classes, class_targets(self.matched.everything, *arguments)))

    @cached_property
    def verdict(self) -> Verdict | None:
        """The limits, judged at ``score_thr``; None unless both are set."""
        if not self.options.limits or self.options.score_thr is None:
            return None
        return judge(self.whole, self.required, self.classes, self.options.confidence)

    @cached_property
    def acceptance(self) -> Verdict | None:
        """The verdict or, without a ``score_thr``, that at the target's threshold."""
        if self.verdict or self.target is None:
            return self.verdict
        return judge(
            self.at(self.target.score_thr), self.required, self.classes, self.options.confidence
        )

    @property
    def limits_met(self) -> bool:
        """At ``score_thr`` if there is one, or else at some threshold. True without limits."""
        outcome = self.verdict or self.target
        return outcome is None or outcome.status == 'pass'

    # ---- Single objects and detections

    @cached_property
    def blames(self) -> dict[str, Blame]:
        matched = self.matched
        return find_causes(self.neighbours, matched.rules[0], matched.match, self.whole.rows.kept)

    @cached_property
    def causes(self) -> dict[str, dict[str, int]]:
        """The number of errors by kind (``'false_alarm'``, ``'miss'``) and cause."""
        return {
            kind: {
                name: int(np.count_nonzero(blame.cause == k)) for k, name in enumerate(CAUSES[kind])
            }
            for kind, blame in self.blames.items()
        }

    def causes_by_class(self, kind: str, rows: np.ndarray | None = None) -> np.ndarray:
        """(classes, causes): the number of errors of one kind, among all of them or these rows."""
        rows = self.error_rows(kind) if rows is None else rows
        labels = self.data.objects.label if kind == 'miss' else self.neighbours.label
        cells = labels[rows].astype(np.int64) * len(CAUSES[kind]) + self.blames[kind].cause[rows]
        return np.bincount(cells, minlength=len(self.classes) * len(CAUSES[kind])).reshape(
            len(self.classes), -1
        )

    def errors_by_image(self, kind: str) -> np.ndarray:
        images = self.data.objects.image if kind == 'miss' else self.neighbours.image
        return np.bincount(images[self.error_rows(kind)], minlength=len(self.data.images))

    def error_rows(self, kind: str) -> np.ndarray:
        """The ranks of the false alarms, or the rows of the missed objects."""
        return np.flatnonzero(self.blames[kind].cause != NO_ERROR)

    def listing(self, kind: str, rows: np.ndarray) -> Listing:
        """Some detections by rank (for ``'false_alarm'``), or some objects (for ``'miss'``)."""
        result, blame = self.matched.match, self.blames[kind]
        if kind == 'miss':
            return list_objects(self.neighbours, result, blame, rows)
        return list_detections(self.neighbours, result, self.whole.rows.kept, blame, rows)

    @cached_property
    def objects(self) -> Listing:
        """Columns with a row for each object, image after image."""
        return self.listing('miss', np.arange(len(self.data.objects)))

    @cached_property
    def detections(self) -> Listing:
        """Columns with a row for each detection, from the highest score to the lowest."""
        return self.listing('false_alarm', np.arange(len(self.data.detections)))

    @cached_property
    def errors(self) -> list[dict[str, Any]]:
        """One dict for each false alarm and miss. None means "does not apply"."""
        errors = []
        for kind in CAUSES:
            own = self.listing(kind, self.error_rows(kind))
            for row in zip(*(own[name].tolist() for name in ERROR_COLUMNS[1:])):
                errors.append(
                    dict(zip(ERROR_COLUMNS, (kind, *(v if v == v else None for v in row))))
                )
        return errors

    def confusions_among(self, labels: np.ndarray) -> np.ndarray:
        """The confusion matrix of some classes, with a last row and column for "no class"."""
        place = np.full(len(self.classes) + 1, -1)
        place[np.append(labels, -1)] = np.arange(len(labels) + 1)
        entries = place[confusions(self.neighbours, self.matched.rules[0], self.blames)]
        matrix = np.diag(np.append(self.counts.tp[labels], 0))
        np.add.at(matrix, tuple(entries[:, (entries >= 0).all(axis=0)]), 1)
        return matrix

    @cached_property
    def confusion_matrix(self) -> np.ndarray:
        """(classes + 1, classes + 1): true class by predicted class, with the unmatched last."""
        if len(self.classes) > MAX_MATRIX_CLASSES:
            raise InputError(
                f'a confusion matrix may have {MAX_MATRIX_CLASSES:,} classes, and there are '
                f'{len(self.classes):,}: set only_classes, or count the rows of result.errors'
            )
        return self.confusions_among(np.arange(len(self.classes)))


def slice_figures(breakdown: Breakdown) -> dict[str, dict[str, float]]:
    """The figures of each slice, by its key."""
    slices = {}
    for own in breakdown.slices:
        figures = {'mAP': own.mean_ap, **own.part.counts.figures(*MAIN_RATES)}
        if breakdown.of_images:
            figures.update(own.part.counts.figures('fppi'), lamr=own.part.curve.lamr())
        slices[breakdown.key(own)] = {**figures, **own.part.counts.figures(*COUNTS)}
    return slices


def _keyed(figures: dict[str, float], prefix: str = '', suffix: str = '') -> dict[str, float]:
    return {f'{prefix}{key}{suffix}': value for key, value in figures.items()}
