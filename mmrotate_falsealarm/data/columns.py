"""Images and boxes as tables of named columns, which every step works on."""

from __future__ import annotations

import os
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Dict, Mapping, Sequence, TypeVar

import numpy as np

from ..files.videos import VideoFrame
from ..geometry.shapes import join
from .names import split_file_name

EVERY_CLASS = -1  # The label of a region that is ignored for all classes.
NORMALISED = 1.5  # Typical coordinates below this are shares of the image.
ATTRIBUTE = '@'  # Stands before the name of a user's own column about the boxes.
Columns = Dict[str, np.ndarray]
T = TypeVar('T', bound='_Table')


class _Table:
    """Any column may be added. It stays with its rows through every selection."""

    columns: Columns

    def get(self, name: str) -> Any:
        return self.columns.get(name)

    def has(self, name: str) -> bool:
        return name in self.columns

    def with_columns(self: T, **columns: np.ndarray | None) -> T:
        """With these columns added or replaced, and without those that are None."""
        merged = {**self.columns, **columns}
        kept = {name: column for name, column in merged.items() if column is not None}
        return replace(self, columns=kept)  # type: ignore[type-var]

    def _columns_at(self, rows: np.ndarray) -> Columns:
        return {name: column.take(rows, axis=0) for name, column in self.columns.items()}


@dataclass(frozen=True)
class Images(_Table):
    """One row for each image. What is not known is None or NaN.

    It always has the columns ``path`` (the file, or only its name), ``size`` (width and height)
    and ``gsd`` (metres per pixel, as the labels state them). With zones, it has ``zones``. On a
    map it may have ``footprint``, the polygon in degrees that was searched. ``videos.py``
    has the columns of frames.
    """

    ids: list[Any]
    columns: Columns
    complete: bool = True  # False where further images, without any box, are known to exist.
    plane: str | None = None  # Of a map: the projection in whose metres the boxes are.

    @classmethod
    def of(
        cls, ids: Sequence[Any], paths: Any = None, sizes: Any = None, gsd: Any = None
    ) -> Images:
        n = len(ids)
        columns = {
            'path': np.full(n, None) if paths is None else as_objects(list(paths)),
            'size': np.full((n, 2), np.nan)
            if sizes is None
            else np.array(sizes, float).reshape(n, 2),
            'gsd': np.full(n, np.nan) if gsd is None else np.array(gsd, float),
        }
        return cls(list(ids), columns)

    def __len__(self) -> int:
        return len(self.ids)

    @property
    def count(self) -> int:
        """With the empty frames of videos, which have no rows of their own."""
        return int(self.get('repeats').sum()) if self.has('repeats') else len(self)

    @property
    def paths(self) -> np.ndarray:
        return self.columns['path']

    @property
    def sizes(self) -> np.ndarray:
        return self.columns['size']

    def name(self, row: int) -> str:
        """What a person knows an image by: its file's name, since an id may be only a number."""
        if not self.paths[row] or isinstance(self.paths[row], VideoFrame):
            return str(self.ids[row])
        return ''.join(split_file_name(str(self.paths[row]))[1:])

    def file(self, row: int) -> Any:
        """Its path, if that file is at hand."""
        path = self.paths[row]
        return path if path and os.path.isfile(path) else None

    def take(self, rows: Sequence[int]) -> Images:
        ids = [self.ids[row] for row in rows]
        return replace(self, ids=ids, columns=self._columns_at(np.array(rows, np.int64)))

    @property
    def order(self) -> list[int]:
        """The rows by id. That order settles equal scores, whatever order the input had."""
        return sorted(range(len(self)), key=self.ids.__getitem__)

    def in_order(self) -> Images:
        return self.take(self.order)

    def extended(self, more: Images) -> Images:
        ids = [*self.ids, *more.ids]
        if len(set(map(type, ids))) > 1:
            ids = list(map(str, ids))
        return replace(self, ids=ids, columns=_stacked(self, more))


@dataclass(frozen=True)
class Boxes(_Table):
    """One row for each object, or for each detection.

    The steps know these columns. One that is absent is false or unknown.

    * ``ignored``; ``crowd``, which is ignored too; ``region``, a crowd for every class, whose label
      0 means nothing; and ``difficult``.
    * ``point``: given as a point, and stored as a box without size.
    * ``area``: COCO's own figure, which may be that of a mask.
    * ``index``: its place among its image's boxes, as they were given.
    * ``mask``: as given at first, and a checked RLE once paired; ``bare``, if it came without a
      box; ``mask_score``; and ``moments``, the area and centroid of a mask that is scored.
    * ``polygon``: its exact shape as Shapely has it, or None where ``coords`` are that.
    * ``stretch``: on a wide map, the length on the plane of a metre on the ground.
    * ``line``: of a video's table, its line in the file.
    * ``outside``: whether its centre lies where the zones say that nothing counts.
    """

    image: np.ndarray  # int32, the row in Images
    coords: np.ndarray  # (n, 4 | 5 | 8) float64
    label: np.ndarray  # int32
    score: np.ndarray | None = None  # In its own precision.
    columns: Columns = field(default_factory=dict)

    def __len__(self) -> int:
        return len(self.image)

    def flags(self, name: str) -> np.ndarray:
        return self.columns[name] if self.has(name) else np.zeros(len(self), bool)

    @property
    def scores(self) -> np.ndarray:
        return np.empty(0) if self.score is None else self.score

    @property
    def masks(self) -> np.ndarray:
        return self.columns['mask'] if self.has('mask') else np.full(len(self), None)

    @property
    def attributes(self) -> Columns:
        """The user's own columns, as they were given."""
        return {k[1:]: column for k, column in self.columns.items() if k.startswith(ATTRIBUTE)}

    def with_attributes(self, attributes: Mapping[str, Any]) -> Boxes:
        """Lists become columns of anything."""
        columns = {
            ATTRIBUTE + name: cells if isinstance(cells, np.ndarray) else as_objects(cells)
            for name, cells in attributes.items()
        }
        return self.with_columns(**columns)

    @property
    def is_horizontal(self) -> bool:
        return len(self) > 0 and self.coords.shape[1] == 4 and not self.flags('point').all()

    @property
    def are_small(self) -> bool:
        """Whether the coordinates could be shares of the image."""
        sample = self.coords[:: len(self) // 10_000 + 1, :4]
        return len(self) > 0 and bool(np.median(abs(sample)) < NORMALISED)

    def take(self, rows: np.ndarray) -> Boxes:
        """Some rows, by their numbers or by a mask."""
        if rows.dtype == bool:
            return self if rows.all() else self.take(np.flatnonzero(rows))
        image, coords, label = (a.take(rows, axis=0) for a in (self.image, self.coords, self.label))
        score = None if self.score is None else self.score.take(rows)
        return Boxes(image, coords, label, score, self._columns_at(rows))

    def extended(self, more: Boxes) -> Boxes:
        """Of objects."""
        if len(more) == 0:
            return self
        image, label = np.append(self.image, more.image), np.append(self.label, more.label)
        return Boxes(image, join([self.coords, more.coords]), label, None, _stacked(self, more))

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
        return replace(self, label=label * ~self.flags('region') if self.has('region') else label)

    def in_order(self) -> Boxes:
        """Image after image, with ordinary boxes before ignored ones, and otherwise as given."""
        key = 2 * self.image + self.flags('ignored') if self.has('ignored') else self.image
        return self if (key[1:] >= key[:-1]).all() else self.take(np.argsort(key, kind='stable'))


def _stacked(*tables: Images | Boxes) -> Columns:
    """A table that lacks a column gets False, NaN or None there."""
    stacked = {}
    for name, known in {k: v for table in tables for k, v in table.columns.items()}.items():
        blank = {'b': False, 'O': None}.get(known.dtype.kind, np.nan)
        parts = [
            table.get(name) if table.has(name) else np.full((len(table), *known.shape[1:]), blank)
            for table in tables
        ]
        stacked[name] = np.concatenate(parts)
    return stacked


def as_objects(items: Sequence[Any]) -> np.ndarray:
    """A column of anything, which NumPy does not look into."""
    return np.frompyfunc(partial(next, iter(items)), 1, 1)(np.empty(len(items), bool))


def numbered(names: Sequence[Any] | np.ndarray, known: dict[Any, int]) -> np.ndarray:
    """Each name's number in ``known``, which gains the new ones."""
    for name in dict.fromkeys(names):
        known.setdefault(name, len(known))
    return np.fromiter(map(known.__getitem__, names), np.int32, len(names))


def distinct(values: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The different values in order, and each one's place among them. Small whole numbers are
    counted, which is much faster than sorting.

    >>> [part.tolist() for part in distinct(np.array([7, -1, 7]))]
    [[-1, 7], [1, 0, 1]]
    """
    low = values.min(initial=0)
    if values.max(initial=0) - low <= 8 * len(values):
        steps = (values - low).astype(np.intp)
        if values.dtype.kind != 'f' or (steps + low == values).all():
            is_used = np.bincount(steps) > 0
            return np.flatnonzero(is_used) + low, (is_used.cumsum() - 1)[steps]
    return np.unique(values, return_inverse=True)
