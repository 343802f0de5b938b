"""What a door hands to the pipeline, which is two sides, and the data set that pairing makes."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Dict, List, Sequence, TypeVar

import numpy as np

from ..messages import Note
from .columns import Boxes, Images
from .names import class_finder

# The columns that a record may have, with their names there.
OPTIONAL_FIELDS = {
    'crowd': 'iscrowd',
    'difficult': 'difficult',
    'point': 'is_point',
    'bare': 'is_mask_only',
    'region': 'is_region',
    'area': 'areas',
}
# Those that a record has under their own names.
IMAGE_COLUMNS = ('footprint', 'video', 'frame', 'frames', 'fps', 'first_frame')
S = TypeVar('S', bound='Side')


@dataclass(frozen=True)
class Doubts:
    """What the input left open, so that it could have been meant in another way."""

    numbered_classes: bool = False
    numbered_images: bool = False  # They were paired by their order or by bare numbers.
    angles: dict[str, str] = field(default_factory=dict)  # By side, the unit that was assumed.
    box_formats: dict[str, str] = field(default_factory=dict)  # By side, the one that was assumed.
    scale_factors: dict[Any, Any] = field(default_factory=dict)  # By which objects may be resized.
    pipeline_unknown: bool = False  # So they are as likely to be resized as not.
    flipped: bool = False  # Some images were, and nobody knows which side was flipped back.
    frame_offset: int | None = None  # That was assumed between the sides' frame numbers.
    paths: dict[str, str] = field(default_factory=dict)  # By side. Without them, no flag can help.


@dataclass(frozen=True)
class Side:
    """The labels, or the predictions, with every image that they name."""

    images: Images
    boxes: Boxes
    classes: Sequence[Any] | None = None  # The name of each label. Two may share one.
    normalised: bool = False  # Coordinates are shares of the image's width and height.
    notes: Sequence[Note] = ()  # How it was read.
    doubts: Doubts = field(default_factory=Doubts)  # Of predictions, about both sides.
    is_from_files: bool = False
    has_voc_pixel: bool = False  # Of labels that VOC's own evaluator would score.
    origins: dict[str, str] = field(default_factory=dict)  # Where undeclared classes first appear.

    def noting(self: S, *notes: Note) -> S:
        return replace(self, notes=[*self.notes, *notes])

    def labelled_as(self: S, classes: Sequence[str]) -> S:
        """With labels that follow another class list; -1 for a class that it lacks."""
        if self.classes is None or list(self.classes) == list(classes):
            return replace(self, classes=classes)
        find = class_finder(classes)
        labels = [-1 if name is None else max(find(name), -1) for name in self.classes]
        return replace(self, boxes=self.boxes.relabelled(labels), classes=classes)

    def classes_outside(self, classes: Sequence[str]) -> list[str]:
        """Those that have a box here, and that a list lacks."""
        labels = self.labelled_as(classes).boxes.label
        outside = np.unique(self.boxes.label[(labels < 0) | (labels >= len(classes))]).tolist()
        return [self.classes[label] if self.classes else str(label) for label in outside]

    def only(self: S, rows: Sequence[int]) -> S:
        """These images alone, in this order."""
        numbers = np.full(len(self.images), -1)
        numbers[list(rows)] = np.arange(len(rows))
        return replace(self, images=self.images.take(rows), boxes=self.boxes.moved(numbers))

    def in_order(self: S) -> S:
        rows = self.images.order
        ordered = self if rows == list(range(len(rows))) else self.only(rows)
        return replace(ordered, boxes=ordered.boxes.in_order())

    def records(self) -> Records:
        """One dict for each image, as ``evaluate`` takes them."""
        images, records = self.images, Records()
        records.side = self
        for row, (img_id, path) in enumerate(zip(images.ids, images.paths)):
            measures = zip(('width', 'height', 'gsd'), (*images.sizes[row], images.get('gsd')[row]))
            known = {key: float(value) for key, value in measures if not math.isnan(value)}
            records.append({'img_id': img_id, **known, 'img_path': path})
            if not images.complete:
                records[-1]['images_complete'] = False
            if images.plane:
                records[-1]['plane'] = images.plane
            if self.normalised:
                records[-1]['normalised'] = True
        for name in filter(images.has, IMAGE_COLUMNS):
            for record, value in zip(records, images.get(name).tolist()):
                record[name] = value
        keys = {
            **OPTIONAL_FIELDS,
            'mask': 'masks',
            'mask_score': 'mask_scores',
            'polygon': 'polygons',
        }
        ignored = self.boxes.flags('ignored')
        by_suffix = {'': ~ignored, '_ignore': ignored} if ignored.any() else {'': ~ignored}
        for suffix, chosen in by_suffix.items():
            boxes = self.boxes.take(chosen).in_order()
            edges = boxes.starts(len(records)).tolist()
            fields = {'bboxes': boxes.coords, 'labels': boxes.label, 'scores': boxes.score}
            fields.update({key: boxes.get(name) for name, key in keys.items()})
            if are_bare(self.boxes):
                fields.update(bboxes=None, is_mask_only=None)
            for key, column in fields.items():
                if column is not None:
                    for record, start, stop in zip(records, edges, edges[1:]):
                        record[key + suffix] = column[start:stop]
            for name, column in boxes.attributes.items():
                for record, start, stop in zip(records, edges, edges[1:]):
                    record.setdefault(f'attributes{suffix}', {})[name] = column[start:stop]
        return records


class Records(List[Dict[str, Any]]):
    """A side as dicts. It remembers how it was read, so that ``evaluate`` is told what the command
    is."""

    side: Side


def are_bare(boxes: Boxes) -> bool:
    """Whether they came as masks alone."""
    return boxes.has('bare') and bool(boxes.flags('bare').all())


@dataclass(frozen=True)
class Dataset:
    """Both sides on the same images and classes. Images and boxes are in order."""

    classes: tuple[str, ...]
    images: Images
    objects: Boxes
    detections: Boxes  # Until the selection, their labels may lie outside the class list.
    tested: np.ndarray  # For each image, whether the predictions name it.
    in_pixels: bool = True  # Otherwise they are shares of the image, or metres on a map.
    notes: Sequence[Note] = ()
    names_silent_images: bool = False  # The predictions name one on which they have no box.
    left_out: int = 0  # The detections that had a label outside the class list.
    doubt: Note | None = None  # What seems to be misread, where the figures are only withheld.

    @property
    def has_masks(self) -> bool:
        """Whether masks are scored, and not boxes."""
        return self.detections.has('moments')

    def noting(self, *notes: Note) -> Dataset:
        return replace(self, notes=[*self.notes, *notes])

    def only(self, chosen: np.ndarray) -> Dataset:
        """The images of a mask alone."""
        numbers = np.where(chosen, np.cumsum(chosen) - 1, -1)
        return replace(
            self,
            images=self.images.take(np.flatnonzero(chosen).tolist()),
            objects=self.objects.of_images(chosen).moved(numbers),
            detections=self.detections.of_images(chosen).moved(numbers),
            tested=self.tested[chosen],
        )
