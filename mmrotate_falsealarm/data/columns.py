"""The flat columns that every stage works on."""

from __future__ import annotations

import math
from dataclasses import dataclass, field, replace
from typing import Any, Sequence, TypeVar

import numpy as np

from ..messages import Note
from .names import class_finder, split_file_name

EVERY_CLASS = -1  # The label of a region that is ignored for all classes.
# The columns that an object or a detection may have, with their names in a record.
OPTIONAL_FIELDS = {
    'crowd': 'iscrowd',
    'difficult': 'difficult',
    'point': 'is_point',
    'region': 'is_region',
    'area': 'areas',
}
S = TypeVar('S', bound='Side')


@dataclass(frozen=True)
class Images:
    """One row for each image. What is not known is None, or NaN in an array."""

    ids: list[Any]
    paths: list[Any]  # Its file, or only the file's name.
    sizes: np.ndarray  # (n, 2) width and height
    gsd: np.ndarray  # Metres per pixel, as the labels state them.
    complete: bool = True  # False where further images, without any box, are known to exist.

    @classmethod
    def of(
        cls, ids: Sequence[Any], paths: Any = None, sizes: Any = None, gsd: Any = None
    ) -> Images:
        n = len(ids)
        return cls(
            list(ids),
            [None] * n if paths is None else list(paths),
            np.full((n, 2), np.nan) if sizes is None else np.array(sizes, float).reshape(n, 2),
            np.full(n, np.nan) if gsd is None else np.array(gsd, float),
        )

    def __len__(self) -> int:
        return len(self.ids)

    def name(self, row: int) -> str:
        """What a person knows an image by: its file's name, since an id may be only a number."""
        if not self.paths[row]:
            return str(self.ids[row])
        return ''.join(split_file_name(str(self.paths[row]))[1:])

    def take(self, rows: Sequence[int]) -> Images:
        ids, paths = ([column[row] for row in rows] for column in (self.ids, self.paths))
        at = np.array(rows, np.int64)
        return replace(self, ids=ids, paths=paths, sizes=self.sizes[at], gsd=self.gsd[at])

    @property
    def order(self) -> list[int]:
        """The rows by id. That order settles equal scores, whatever order the input had."""
        return sorted(range(len(self)), key=self.ids.__getitem__)

    def in_order(self) -> Images:
        return self.take(self.order)

    def extended(self, more: Images) -> Images:
        ids = [*self.ids, *more.ids]
        return replace(
            self,
            ids=ids if len(set(map(type, ids))) == 1 else list(map(str, ids)),
            paths=[*self.paths, *more.paths],
            sizes=np.vstack([self.sizes, more.sizes]),
            gsd=np.append(self.gsd, more.gsd),
        )


@dataclass(frozen=True)
class Boxes:
    """One row for each object, or for each detection. A column that is None is false or unknown."""

    image: np.ndarray  # int32, the row in Images
    coords: np.ndarray  # (n, 4 | 5 | 8) float64
    label: np.ndarray  # int32
    score: np.ndarray | None = None  # In its own precision.
    ignored: np.ndarray | None = None
    crowd: np.ndarray | None = None  # A crowd is ignored too.
    region: np.ndarray | None = None  # A crowd for every class. Its label, 0, means nothing.
    difficult: np.ndarray | None = None  # None where the labels cannot say.
    point: np.ndarray | None = None  # Given as a point, and stored as a box without size.
    area: np.ndarray | None = None  # COCO's own figure, which may be that of a mask.
    index: np.ndarray | None = None  # Its place among its image's boxes, as they were given.
    mask: np.ndarray | None = None  # Objects: as given at first, and checked RLEs once paired.
    bare: np.ndarray | None = None  # Given as a mask alone. Its box is to be that around it.
    mask_score: np.ndarray | None = None  # Where a model scores its masks apart from its boxes.
    moments: np.ndarray | None = None  # (n, 3), where masks are scored: the area and the centroid.

    def __len__(self) -> int:
        return len(self.image)

    def flags(self, name: str) -> np.ndarray:
        column = getattr(self, name)
        return np.zeros(len(self), bool) if column is None else column

    @property
    def scores(self) -> np.ndarray:
        return np.empty(0) if self.score is None else self.score

    @property
    def masks(self) -> np.ndarray:
        return np.full(len(self), None) if self.mask is None else self.mask

    @property
    def is_horizontal(self) -> bool:
        return len(self) > 0 and self.coords.shape[1] == 4 and not self.flags('point').all()

    def take(self, rows: np.ndarray) -> Boxes:
        """Some rows, by their numbers or by a mask."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        return Boxes(**{k: v.take(rows, axis=0) for k, v in vars(self).items() if v is not None})

    def starts(self, images: int) -> np.ndarray:
        """Of boxes that are in order: where those of each image begin, and where the last end."""
        return self.image.searchsorted(np.arange(images + 1, dtype=self.image.dtype))

    def of_images(self, chosen: np.ndarray) -> Boxes:
        """Of boxes that are in order, those of the images of a mask."""
        return self.take(chosen.repeat(np.diff(self.starts(len(chosen)))))

    def moved(self, images: Sequence[int] | np.ndarray) -> Boxes:
        """With a new number for each image, less the boxes of those numbered below 0."""
        image = np.asarray(images, np.int32).take(self.image)
        return replace(self, image=image).take(image >= 0)

    def relabelled(self, labels: Sequence[int] | np.ndarray) -> Boxes:
        """With a new number for each label. Labels beyond that list become -1."""
        known = (self.label >= 0) & (self.label < len(labels))
        new = np.append(np.asarray(labels, np.int32), np.int32(-1))
        label = new.take(np.where(known, self.label, -1))
        return replace(self, label=label if self.region is None else label * ~self.region)

    def in_order(self) -> Boxes:
        """Image after image, with ordinary boxes before ignored ones, and otherwise as given."""
        key = self.image if self.ignored is None else 2 * self.image + self.ignored
        return self if (key[1:] >= key[:-1]).all() else self.take(np.argsort(key, kind='stable'))


@dataclass(frozen=True)
class Side:
    """The labels, or the predictions, with every image that they name."""

    images: Images
    boxes: Boxes
    classes: Sequence[str] | None = None  # What the labels stand for, where that is known.

    def labelled_as(self: S, classes: Sequence[str]) -> S:
        """With labels that follow another class list; -1 for a class that it lacks."""
        if self.classes is None or self.classes == classes:
            return replace(self, classes=classes)
        labels = np.maximum(list(map(class_finder(classes), self.classes)), -1)
        return replace(self, boxes=self.boxes.relabelled(labels), classes=classes)

    def only(self: S, rows: Sequence[int]) -> S:
        """These images alone, in this order."""
        numbers = np.full(len(self.images), -1)
        numbers[list(rows)] = np.arange(len(rows))
        return replace(self, images=self.images.take(rows), boxes=self.boxes.moved(numbers))

    def in_order(self: S) -> S:
        rows = self.images.order
        ordered = self if rows == list(range(len(rows))) else self.only(rows)
        return replace(ordered, boxes=ordered.boxes.in_order())

    def records(self) -> list[dict[str, Any]]:
        """One dict for each image, as ``evaluate`` takes them."""
        images, records = self.images, []
        for row, (img_id, path) in enumerate(zip(images.ids, images.paths)):
            measures = zip(('width', 'height', 'gsd'), (*images.sizes[row], images.gsd[row]))
            known = {key: float(value) for key, value in measures if not math.isnan(value)}
            records.append({'img_id': img_id, **known, 'img_path': path})
            if not images.complete:
                records[-1]['images_complete'] = False
        fields = {'coords': 'bboxes', 'label': 'labels', 'score': 'scores', **OPTIONAL_FIELDS}
        fields.update(mask='masks', mask_score='mask_scores')
        if self.boxes.bare is not None and self.boxes.bare.all():
            del fields['coords']
        ignored = self.boxes.flags('ignored')
        by_suffix = {'': ~ignored, '_ignore': ignored} if ignored.any() else {'': ~ignored}
        for suffix, chosen in by_suffix.items():
            boxes = self.boxes.take(chosen).in_order()
            edges = boxes.starts(len(records)).tolist()
            for name, key in fields.items():
                if (column := getattr(boxes, name)) is not None:
                    for record, start, stop in zip(records, edges, edges[1:]):
                        record[key + suffix] = column[start:stop]
        return records


@dataclass(frozen=True)
class Dataset:
    """Both sides on the same images and classes. Images and boxes are in order."""

    classes: tuple[str, ...]
    images: Images
    objects: Boxes
    detections: Boxes  # Their labels may lie outside the class list.
    tested: np.ndarray  # For each image, whether the predictions name it.
    in_pixels: bool = True  # Otherwise coordinates are shares of the image's width and height.
    notes: list[Note] = field(default_factory=list)

    @property
    def has_masks(self) -> bool:
        """Whether masks are scored, and not boxes."""
        return self.detections.moments is not None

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


def as_objects(items: Sequence[Any]) -> np.ndarray:
    """A column of anything, which NumPy does not look into."""
    return np.frompyfunc(items.__getitem__, 1, 1)(np.arange(len(items)))


def numbered(names: Sequence[Any], known: dict[Any, int]) -> np.ndarray:
    """Each name's number in ``known``, which gains the new ones."""
    for name in dict.fromkeys(names):
        known.setdefault(name, len(known))
    return np.fromiter(map(known.__getitem__, names), np.int32, len(names))
