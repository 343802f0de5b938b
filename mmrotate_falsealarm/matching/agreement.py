"""Two sets of detections: A's stand in for the objects, and B's are matched to them."""

from __future__ import annotations

from dataclasses import replace
from functools import cached_property

import numpy as np

from ..data.columns import Boxes
from ..data.properties import areas_of
from ..data.sides import Dataset
from ..options import Options
from ..tpfp import TP
from .criteria import Neighbours


class Pairing:
    """
    Attributes:
        a, b: The rows of the objects and of the detections that are the same.
        lost, new: The other rows of each.
        iou: Of each pair in ``a`` and ``b``.
    """

    def __init__(self, data: Dataset, options: Options) -> None:
        self.data, self.near = data, Neighbours(data, options)
        outcome, matched_gt = self.near.match(options.iou_thrs[0])
        det, obj, iou = self.near.pairs
        is_same = (outcome.take(det) == TP) & (matched_gt.take(det) == obj)
        self.a, self.b, self.iou = obj[is_same], self.near.order[det[is_same]], iou[is_same]
        self._pair_copies()

    @property
    def lost(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.a, minlength=len(self.data.objects)) == 0)

    @property
    def new(self) -> np.ndarray:
        return np.flatnonzero(np.bincount(self.b, minlength=len(self.data.detections)) == 0)

    @property
    def changed(self) -> int:
        return len(self.data.objects) + len(self.data.detections) - 2 * len(self.a)

    def _pair_copies(self) -> None:
        """A box without an area, or one that is there twice, is not matched even by its copy."""
        near, lost, new = self.near, self.lost, self.new
        if (
            not len(lost)
            or self.data.objects.coords.shape[1] != self.data.detections.coords.shape[1]
        ):
            return
        det, obj, _ = near.pairs.take(near.pairs.fit > 0.999)
        lost = lost[(near.object_areas[lost] == 0) | np.isin(lost, obj)]
        is_flat = areas_of(self.data.detections.take(new)) == 0
        new = new[is_flat | np.isin(new, near.order[det])] if len(lost) else lost
        waiting: dict[tuple[float, ...], list[int]] = {}
        for row, key in zip(lost.tolist(), _keys(self.data.objects.take(lost))):
            waiting.setdefault(key, []).append(row)
        keys = zip(new.tolist(), _keys(self.data.detections.take(new)))
        if pairs := [(waiting[key].pop(), row) for row, key in keys if waiting.get(key)]:
            a, b = np.transpose(pairs)
            self.a, self.b = np.append(self.a, a), np.append(self.b, b)
            self.iou = np.append(self.iou, np.ones(len(pairs)))

    @cached_property
    def score_shifts(self) -> np.ndarray:
        """B's score less A's, of each pair."""
        return self.data.detections.scores[self.b].astype(float) - self.data.objects.scores[self.a]


def _keys(boxes: Boxes) -> list[tuple[float, ...]]:
    of_masks = [boxes.get('moments')] if boxes.has('moments') else []
    return list(
        map(tuple, np.column_stack([boxes.image, boxes.label, boxes.coords, *of_masks]).tolist())
    )


def crossed(
    changed: Boxes, other: Boxes, is_below: np.ndarray, data: Dataset, options: Options
) -> int:
    """How many of one side's changed boxes the other side has too, but below the threshold."""
    if not len(changed):
        return 0
    kinds = [b.image.astype(np.int64) * len(data.classes) + b.label for b in (changed, other)]
    if not len(below := other.take(is_below & np.isin(kinds[1], kinds[0]))):
        return 0
    near = Neighbours(replace(data, objects=changed, detections=below), options)
    return np.count_nonzero(near.match(options.iou_thrs[0]).outcome == TP)
