"""Gathering the images and boxes of a format that is read one box at a time."""

from __future__ import annotations

import math
from array import array
from collections import defaultdict
from itertools import chain
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from ..data.columns import Boxes, Images, as_objects, numbered
from ..data.names import MAX_CLASSES, class_key
from ..files.polygons import mended, shapely
from ..geometry.shapes import corners
from ..messages import InputError, Note, at, some, warning
from .boxes import MaskRows, around, assemble
from .reader import ParsedInput, Reading

REGION = '__ignore__'  # As LabelMe calls a region in which nothing counts.


class Part(NamedTuple):
    """A shape in a labelling tool. Those with one name and group are one object."""

    name: str
    box: Sequence[float]
    place: str
    values: dict[str, float]
    group: Any = None
    mask: Any = None  # One of a mask's parts, where masks are wanted.
    attributes: Mapping[str, Any] = {}
    shape: Callable[[], Any] | None = None  # Gives its exact polygon, if it is more than its box.


def is_set(text: Any) -> bool:
    """A flag such as ``difficult``, as tools write it."""
    word = str(text).strip().lower()
    if word in ('', 'none', 'false', 'no', 'unspecified'):
        return False
    if word in ('true', 'yes', 'difficult'):
        return True
    try:
        return float(word) > 0
    except ValueError:
        raise ValueError(f'expected 0 or 1 as a flag, found {text!r}') from None


class Collector:
    """Takes images and boxes in any order, and numbers the classes.

    Args:
        classes: Those that the file declares. Others are added as they appear.
        columns: The names of the further columns of ``Boxes`` that each box comes with.
    """

    def __init__(
        self, reading: Reading, columns: Iterable[str] = (), classes: Sequence[str] = ()
    ) -> None:
        self._reading, self._given = reading, set(reading.classes or ())  # Those stay apart.
        self._images: list[tuple[Any, ...]] = []
        self._classes: list[str] = []
        self._labels: dict[str, int] = {}  # By the name as written, and by its key.
        self._origins: dict[str, str] = {}
        self._lines: dict[str, str] = {}  # Where each class is first drawn as a line.
        self._image, self._label, self._widths = array('i'), array('i'), array('b')
        self._numbers, self._regions = array('d'), array('q')
        self._masks = MaskRows()
        self._attributes: dict[int, Mapping[str, Any]] = {}
        self._polygons: dict[int, Any] = {}
        self._columns = {name: array('d') for name in columns}
        for name in classes:
            self.label_of(name, '')
        self._declared = len(self._classes)

    def __len__(self) -> int:
        return len(self._label)

    def image(
        self, img_id: Any, path: Any = None, size: Sequence[Any] = (0, 0), gsd: Any = None
    ) -> int:
        """Add an image, and return its number. A size that is no positive number is unknown."""
        self._images.append((img_id, path, [_positive(side) for side in size], _positive(gsd)))
        return len(self._images) - 1

    def add_images(self, ids: Sequence[Any]) -> None:
        """Of which nothing else is known."""
        unknown = (None, (math.nan, math.nan), math.nan)
        self._images += [(img_id, *unknown) for img_id in ids]

    def add(self, image: int, name: str, box: Sequence[float], place: str, **values: float) -> None:
        """Add a box. A fault raises ValueError, which the reader places in its file."""
        check_box(box, values.get('score', 0))
        if name == REGION and 'score' in self._columns:
            return
        if name == REGION:
            self._regions.append(len(self._label))
        self._label.append(0 if name == REGION else self.label_of(name, place))
        self._image.append(image)
        self._widths.append(len(box))
        self._numbers.extend(box)
        for column, stored in self._columns.items():
            stored.append(values[column])

    def add_all(
        self, images: Any, names: Any, boxes: Any, where: Any = lambda _: '', **columns: Any
    ) -> None:
        """Add many boxes, as lists or as one array. They are not checked until :meth:`parsed`."""
        known: dict[str, int] = {}
        kinds = numbered(names, known)
        for kind, name in enumerate(known):
            if name not in self._labels and name != REGION:
                with at(place := where(int(np.argmax(kinds == kind)))):
                    self.label_of(name, place)
        if REGION in known:
            self._regions.extend((len(self) + np.flatnonzero(kinds == known[REGION])).tolist())
        if isinstance(boxes, np.ndarray):
            widths: Any = np.full(len(boxes), boxes.shape[1])
            numbers: Any = boxes
        else:
            widths, numbers = list(map(len, boxes)), list(chain.from_iterable(boxes))
        labels = np.take([self._labels.get(name, 0) for name in known], kinds)
        new: list[tuple[array, Any]] = [(self._image, images), (self._label, labels)]
        new += [(stored, columns[name]) for name, stored in self._columns.items()]
        for stored, more in (*new, (self._widths, widths), (self._numbers, numbers)):
            stored.frombytes(
                np.ascontiguousarray(more, stored.typecode).reshape(-1).view(np.uint8).data
            )

    def add_mask(self, row: int, mask: Any, bare: bool) -> None:
        """Give it to a box. ``bare`` says that the file has no such box."""
        self._masks.add([row], [mask], [bare])

    def add_attributes(self, row: int, attributes: Mapping[str, Any]) -> None:
        if attributes and row < len(self):
            self._attributes[row] = attributes

    def is_region(self, name: str) -> bool:
        regions = self._reading.regions
        return 'score' not in self._columns and (
            name == REGION or bool(regions and class_key(name) in regions)
        )

    def add_polygon(self, row: int, shapes: Sequence[Any]) -> None:
        """The exact shape of a region to ignore. It was drawn by hand, so its edges may cross."""
        if not (whole := shapely().union_all(list(map(mended, shapes)))).is_empty:
            self._polygons[row] = whole

    def add_parts(self, image: int, parts: Sequence[Part]) -> None:
        objects: dict[Any, list[Part]] = {}
        for number, part in enumerate(parts):
            is_alone = part.group is None or part.name == REGION
            key = number if is_alone else (part.name, str(part.group))
            objects.setdefault(key, []).append(part)
        for group in objects.values():
            with at((first := group[0]).place):
                box = (
                    around([part.box for part in group], self._reading) if group[1:] else first.box
                )
                values = {key: max(part.values[key] for part in group) for key in first.values}
                before = len(self._label)
                self.add(image, first.name, box, first.place, **values)
                self.add_attributes(
                    before, {k: v for p in group[::-1] for k, v in p.attributes.items()}
                )
                if self.is_region(first.name) and (len(group) > 1 or first.shape):
                    self.add_polygon(
                        before, [part.shape() if part.shape else _box_of(part) for part in group]
                    )
                if any(part.mask is not None for part in group) and len(self._label) > before:
                    self.add_mask(before, list(map(_mask_of, group)), bare='score' in values)

    def pass_over_line(self, name: str, place: str) -> None:
        """A line has no area, so no box could find it."""
        self._lines.setdefault(name, place)

    def _line_notes(self) -> list[Note]:
        """Lines may mark something else, such as an order. Among boxes they are lost objects."""
        if not self._lines:
            return []
        used = set(self._label)
        scored = {class_key(name) for k, name in enumerate(self._classes) if k in used}
        for name, place in self._lines.items():
            if class_key(name) in scored:
                raise InputError(
                    f'{place}: this {name!r} is a line, which has no area. Draw it as a box or a '
                    'polygon, as the others are.'
                )
        return [warning('lines', names=some(list(self._lines)))]

    def label_of(self, name: str, place: str) -> int:
        if name not in self._labels:
            if not name.strip():
                raise ValueError('the name of the class is empty')
            key = name if name in self._given else class_key(name)
            label = self._labels.setdefault(f'\0{key}', len(self._classes))
            if label == len(self._classes):
                if label == MAX_CLASSES:
                    raise ValueError(f'there are more classes than the limit of {MAX_CLASSES:,}')
                self._classes.append(name.strip())
                if place:
                    self._origins[name.strip()] = place
            self._labels[name] = label
        return self._labels[name]

    def parsed(
        self, notes: Sequence[Note] = (), where: Callable[[int], str] = str, **facts: Any
    ) -> ParsedInput:
        """Declared classes come first, and the others follow in alphabetical order."""
        widths = np.array(self._widths, np.int64)
        coords, point, unit = assemble(np.asarray(self._numbers), widths, self._reading, where)
        columns = {
            name: np.asarray(values) if name in ('score', 'area') else np.asarray(values) != 0
            for name, values in self._columns.items()
        }
        score = narrowed(columns.pop('score')) if 'score' in columns else None
        if self._regions:
            columns['region'] = np.isin(np.arange(len(widths)), self._regions)
        if marks := [columns[name] for name in ('ignored', 'crowd', 'region') if name in columns]:
            columns['ignored'] = np.logical_or.reduce(marks)
        image, label = np.asarray(self._image), np.asarray(self._label)
        of_masks = self._masks.columns(len(label))
        boxes = Boxes(image, coords, label, score).with_columns(point=point, **columns, **of_masks)
        boxes = boxes.with_attributes(attribute_columns(self._attributes, len(label)))
        if self._polygons:
            polygons = as_objects([self._polygons.get(row) for row in range(len(label))])
            boxes = boxes.with_columns(polygon=polygons)
        images = Images.of(*zip(*self._images)) if self._images else Images.of([])
        facts.update(notes=[*notes, *self._line_notes()], angles=unit, origins=self._origins)
        parsed = ParsedInput(images, boxes, self._classes, **facts)
        declared, others = self._classes[: self._declared], self._classes[self._declared :]
        return parsed.labelled_as([*declared, *sorted(others, key=class_key)])


def check_box(box: Sequence[float], score: float) -> None:
    if not math.isfinite(sum(box)):
        raise ValueError('the box has a coordinate that is not a finite number')
    left, top = box[:2] if len(box) == 4 else (0, 0)
    if len(box) in (4, 5) and (box[2] < left or box[3] < top):
        raise ValueError('the box has a negative width or height')
    if not math.isfinite(score):
        raise ValueError('the score is not a finite number')
    if len(box) not in (2, 4, 5, 8):
        raise ValueError(f'a box has 4, 5 or 8 numbers, and this has {len(box)}')


def attribute_columns(by_row: Mapping[int, Mapping[str, Any]], count: int) -> dict[str, list[Any]]:
    """Lists and dicts are no values of a column."""
    columns: dict[str, list[Any]] = defaultdict(lambda: [None] * count)
    for row, attributes in by_row.items():
        for name, value in attributes.items():
            if not isinstance(value, (list, dict)):
                columns[name][row] = value
    return columns


def polygon_of(numbers: Any) -> Any:
    return shapely().Polygon(np.reshape(numbers, (-1, 2)))


def _box_of(part: Part) -> Any:
    return polygon_of(corners(np.resize(part.box, (1, max(len(part.box), 4))).astype(float)))


def _mask_of(part: Part) -> Any:
    if part.mask is not None:
        return part.mask
    return corners(np.array([part.box], float))[0] if len(part.box) > 2 else []


def narrowed(scores: np.ndarray) -> np.ndarray:
    """Text widens a model's float32 0.7 to 0.699999988, which has to pass a threshold of 0.7."""
    with np.errstate(over='ignore'):
        narrow = scores.astype(np.float32)
    return narrow if (narrow == scores).all() else scores


def _positive(value: Any) -> float:
    try:
        return float(value) if 0 < float(value) < math.inf else math.nan
    except (TypeError, ValueError, OverflowError):
        return math.nan
