"""The table of outcomes. Every figure is a count over some of its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..data.image_facts import ImageFacts
from ..data.sides import Dataset
from ..geometry.pairs import grouped
from ..options import Options
from .coco_rule import Match
from .criteria import Neighbours
from .events import Events

_DETECTION_COLUMNS = (
    *('image', 'label', 'score', 'outcome', 'kept', 'in_ap', 'weight'),
    *('outside', 'finds', 'raises'),
)
_OBJECT_COLUMNS = ('object_image', 'object_label', 'ignored', 'opens')


@dataclass(frozen=True)
class Outcomes:
    """A row for each detection and each object, at one IoU threshold.

    A class, a slice and a resample are tables of this same kind, with fewer or reweighted rows.
    """

    # The detections, from the highest score to the lowest.
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    outcome: np.ndarray
    kept: np.ndarray  # Whether it passes `score_thr`.
    in_ap: np.ndarray  # Whether it counts for mAP.
    weight: np.ndarray  # uint8: how many times it counts, which is as often as its image does.
    # The objects.
    object_image: np.ndarray
    object_label: np.ndarray
    ignored: np.ndarray
    # The images and classes that those rows refer to.
    image_weight: np.ndarray  # uint8: 0 outside a slice, and how often a resample drew it.
    facts: ImageFacts
    classes: int
    outside: np.ndarray | None = None  # With zones, the detections that they leave out.
    # With events: how many each detection finds, the alarms it raises, and one object of each.
    finds: np.ndarray | None = None
    raises: np.ndarray | None = None
    opens: np.ndarray | None = None
    events: Events | None = None  # Of the whole table.

    def split(
        self, of_detections: np.ndarray, of_objects: np.ndarray, groups: int
    ) -> list[Outcomes]:
        """One table for each group, given each row's group. Rows of the group -1 go to none."""
        parts: list[dict[str, np.ndarray]] = [{} for _ in range(groups)]
        for group, names in ((of_detections, _DETECTION_COLUMNS), (of_objects, _OBJECT_COLUMNS)):
            order, bounds = grouped(group, groups)
            edges = bounds.tolist()
            for name in (name for name in names if getattr(self, name) is not None):
                column = getattr(self, name).take(order[edges[0] :])
                for part, start, stop in zip(parts, edges, edges[1:]):
                    part[name] = column[start - edges[0] : stop - edges[0]]
        return [replace(self, events=None, **part) for part in parts]  # type: ignore[arg-type]

    def objects_by_image(self) -> np.ndarray:
        """How many ordinary ones each image has."""
        return np.bincount(self.object_image[~self.ignored], minlength=len(self.image_weight))

    def by_class(self) -> list[Outcomes]:
        return self.split(self.label, self.object_label, self.classes)

    def by_image(self, of_images: np.ndarray, groups: int) -> list[Outcomes]:
        """One table for each group of images."""
        parts = self.split(of_images.take(self.image), of_images.take(self.object_image), groups)
        return [
            replace(part, image_weight=self.image_weight * (of_images == group))
            for group, part in enumerate(parts)
        ]

    def at(self, kept: np.ndarray, is_by_class: bool) -> Outcomes:
        """With these detections kept, which reach one score threshold, or that of their class."""
        if is_by_class and self.events and self.events.are_mixed:
            return replace(self, kept=kept, **self.events.steps_at(kept))  # type: ignore[arg-type]
        return replace(self, kept=kept)

    def resampled(self, draws: np.ndarray) -> Outcomes:
        """With each scene counted as often as it was drawn."""
        image_weight = draws.astype(np.uint8).take(self.facts.scene)
        weight = np.empty_like(self.weight)
        _take(image_weight, self.image.view(np.uint32), weight)
        return replace(self, image_weight=image_weight, weight=weight)


class Matched(NamedTuple):
    """A data set with its outcomes at the first IoU threshold."""

    data: Dataset
    neighbours: Neighbours
    match: Match
    rows: Outcomes


def match_all(data: Dataset, facts: ImageFacts, options: Options) -> Matched:
    """The whole table has every detection kept."""
    near = Neighbours(data, options)
    matched, kept = near.match(options.iou_thrs[0]), np.ones(len(near.order), bool)
    in_ap = (
        near.places < (options.map_cap or options.max_dets) if options.protocol == 'coco' else kept
    )
    detections = (
        near.image,
        near.label,
        near.score,
        matched.outcome,
        kept,
        in_ap,
        kept.view(np.uint8),
    )
    objects = near.objects.image, near.objects.label, near.ignored
    rows = Outcomes(
        *detections, *objects, np.ones(len(data.images), np.uint8), facts, len(data.classes)
    )
    if data.detections.has('outside'):
        rows = replace(rows, outside=near.are_outside(matched.matched_gt))
    if facts.video is not None and options.level == 'event':
        events = Events(near, matched, facts.video)
        rows = replace(rows, events=events, **events.steps())  # type: ignore[arg-type]
    return Matched(data, near, matched, rows)


@kernel
def _take(values: np.ndarray, rows: np.ndarray, taken: np.ndarray) -> None:
    """As ``values[rows]``, with which a comparison takes longer."""
    for k in range(len(rows)):
        taken[k] = values[rows[k]]
