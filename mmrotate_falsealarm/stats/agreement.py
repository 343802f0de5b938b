"""Whether an export still behaves like its model: the counts, the verdict and the likely cause."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ..checks.drifts import likely_cause
from ..data.columns import Boxes
from ..data.image_facts import ImageFacts
from ..data.names import by_class
from ..data.sides import Dataset
from ..matching.agreement import Pairing, crossed
from ..messages import Note
from ..options import Gate, Options
from .bounds import gather_evidence
from .counts import Counts
from .curves import Curve, are_kept
from .verdicts import Requirement, Verdict, finding_of


class Agreed:
    """``data`` has all of A's detections as its objects."""

    def __init__(self, data: Dataset, facts: ImageFacts, options: Options, gate: Gate) -> None:
        self.data, self.facts, self.options, self.gate = data, facts, options, gate
        thresholds = by_class('score_thr', options.score_thr, data.classes, -math.inf)
        self._kept = [
            are_kept(b.scores, b.label, thresholds) for b in (data.objects, data.detections)
        ]
        a, b = data.objects.take(self._kept[0]), data.detections.take(self._kept[1])
        self._pairing = Pairing(replace(data, objects=a, detections=b), options)
        self.lost, self.new = a.take(self._pairing.lost), b.take(self._pairing.new)

    @cached_property
    def _crossed(self) -> tuple[int, int]:
        """Of the lost and of the new detections."""
        data, (of_a, of_b) = self.data, self._kept
        return (
            crossed(self.lost, data.detections, ~of_b, data, self.options),
            crossed(self.new, data.objects, ~of_a, data, self.options),
        )

    @cached_property
    def _by_scene(self) -> Counts:
        def counted(boxes: Boxes) -> np.ndarray:
            return np.bincount(self.facts.scene[boxes.image], minlength=self.facts.scenes)

        kept = counted(self._pairing.data.objects)
        return Counts(kept - counted(self.lost), counted(self.new), kept)

    @cached_property
    def metrics(self) -> dict[str, float]:
        counts, pairing = self._by_scene.pooled(), self._pairing
        figures = {
            'same': counts.tp,
            'lost': counts.fn,
            'new': counts.fp,
            'changed_rate': counts.changed_rate,
            'median_iou': np.median(pairing.iou) if counts.tp else math.nan,
            'median_score_shift': np.median(pairing.score_shifts) if counts.tp else math.nan,
            'lost_by_score': self._crossed[0],
            'new_by_score': self._crossed[1],
            'equal_count_score_thr': self._equal_count_threshold(),
            'limits_met': self.verdict.status == 'pass',
        }
        return {key: float(value) for key, value in figures.items()}

    def _equal_count_threshold(self) -> float:
        """At which B keeps as many as A does, or as nearly as its scores allow."""
        scores, wanted = self.data.detections.scores, len(self._pairing.data.objects)
        if not (len(scores) and wanted):
            return math.nan
        edge = -np.partition(-scores, place := min(wanted, len(scores)) - 1)[place]
        above, below = scores[scores > edge], scores[scores < edge]
        around = [
            *([above.min()] if len(above) else []),
            edge,
            *([below.max()] if len(below) else []),
        ]
        is_fewer_nearer = len(above) and wanted - len(above) < len(scores) - len(below) - wanted
        point = 0 if is_fewer_nearer else int(len(above) > 0)
        return Curve(scores=np.array(around)).threshold(point)

    @cached_property
    def verdict(self) -> Verdict:
        required, confidence = (
            Requirement('changed_rate', self.gate.max_changed),
            self.gate.confidence,
        )
        evidence = gather_evidence('changed_rate', self._by_scene)
        finding = finding_of(
            required, self._by_scene.pooled(), evidence, self.facts.scenes, confidence
        )
        return Verdict(finding.status, [finding], confidence)

    @cached_property
    def cause(self) -> Note | None:
        """None where the measured rate meets the limit, or there is nothing to compare."""
        if self.verdict.findings[0].reason != 'beyond_limit':
            return None
        lost, new = self.data.tested[self.lost.image], self.data.images.get('in_a')[self.new.image]
        one_sided = np.count_nonzero(~lost) + np.count_nonzero(~new)
        return likely_cause(self._pairing, self.options, sum(self._crossed), int(one_sided))
