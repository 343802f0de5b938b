"""The table of outcomes. Every figure is a count over some of its rows."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from ..compiled import kernel
from ..data.survey import Survey
from ..tpfp import Match
from .criteria import Neighbours

COCO_CAP = 100  # Detections of one image and class that count for COCO's AP.
_DETECTION_COLUMNS = ('image', 'label', 'score', 'verdict', 'kept', 'in_ap', 'weight')
_OBJECT_COLUMNS = ('object_image', 'object_label', 'ignored')


@dataclass(frozen=True)
class Outcomes:
    """A row for each detection and each object, at one IoU threshold.

    A class, a slice and a resample are tables of this same kind, with fewer or reweighted rows.
    """

    # The detections, from the highest score to the lowest.
    image: np.ndarray
    label: np.ndarray
    score: np.ndarray
    verdict: np.ndarray
    kept: np.ndarray  # Whether it passes `score_thr`.
    in_ap: np.ndarray  # Whether it counts for AP.
    weight: np.ndarray  # uint8: how many times it counts, which is as often as its image does.
    # The objects.
    object_image: np.ndarray
    object_label: np.ndarray
    ignored: np.ndarray
    # The images and classes that those rows refer to.
    image_weight: np.ndarray  # uint8: 0 outside a slice, and how often a resample drew it.
    survey: Survey
    classes: int

    @classmethod
    def of(cls, neighbours: Neighbours, result: Match, survey: Survey) -> Outcomes:
        """The whole table, with every detection kept."""
        everything = np.ones(len(neighbours.order), bool)
        capped = neighbours.options.protocol == 'coco'
        return cls(
            neighbours.image,
            neighbours.label,
            neighbours.score,
            result.verdict,
            everything,
            neighbours.places < COCO_CAP if capped else everything,
            everything.view(np.uint8),
            neighbours.objects.image,
            neighbours.objects.label,
            neighbours.ignored,
            np.ones(len(survey.scene), np.uint8),
            survey,
            len(neighbours.data.classes),
        )

    def split(
        self, of_detections: np.ndarray, of_objects: np.ndarray, groups: int
    ) -> list[Outcomes]:
        """One table for each group, given each row's group. Rows of the group -1 go to none."""
        parts: list[dict[str, np.ndarray]] = [{} for _ in range(groups)]
        for group, names in ((of_detections, _DETECTION_COLUMNS), (of_objects, _OBJECT_COLUMNS)):
            group = group.astype(np.min_scalar_type(-groups - 1))  # Short keys sort by radix.
            order = np.argsort(group, kind='stable')
            edges = (
                group.take(order).searchsorted(np.arange(groups + 1, dtype=group.dtype)).tolist()
            )
            for name in names:
                column = getattr(self, name).take(order[edges[0] :])
                for part, start, stop in zip(parts, edges, edges[1:]):
                    part[name] = column[start - edges[0] : stop - edges[0]]
        return [replace(self, **part) for part in parts]  # type: ignore[arg-type]

    def by_class(self) -> list[Outcomes]:
        return self.split(self.label, self.object_label, self.classes)

    def by_image(self, of_images: np.ndarray, groups: int) -> list[Outcomes]:
        """One table for each group of images."""
        parts = self.split(of_images.take(self.image), of_images.take(self.object_image), groups)
        return [
            replace(part, image_weight=self.image_weight * (of_images == group))
            for group, part in enumerate(parts)
        ]

    def resampled(self, draws: np.ndarray) -> Outcomes:
        """With each scene counted as often as it was drawn."""
        image_weight = draws.astype(np.uint8).take(self.survey.scene)
        return replace(self, image_weight=image_weight, weight=_take(image_weight, self.image))


@kernel
def _take(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """As ``values.take(rows)``, which would be a third of a resample's time."""
    taken = np.empty(len(rows), values.dtype)
    for k in range(len(rows)):
        taken[k] = values[rows[k]]
    return taken
