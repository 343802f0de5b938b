"""What a reader is told, and what it returns, in the same shape whatever the format."""

from __future__ import annotations

import math
from array import array
from dataclasses import dataclass, field
from typing import Any, Callable, NamedTuple, Sequence

import numpy as np

from ..crosscheck import ANGLE_UNITS
from ..data.names import MAX_CLASSES, class_key
from ..data.tables import Boxes, Images, Side
from ..files.source import File, Source
from ..geometry.shapes import corners, faults, from_xywh, join, smallest_rectangle
from ..messages import InputError, Note, some, warning

LABELS, RESULTS, EITHER = 'labels', 'results', 'either'


@dataclass(frozen=True)
class Reading:
    """What the user, and the other side, say about an input."""

    holds: str = LABELS
    classes: Sequence[str] | None = None  # In label order.
    angles: str = 'radians'  # Of five-number boxes, where the format does not say.
    only_large_angles: bool = False  # `angles` applies only if some go beyond a full turn.
    horizontal: bool = False  # The predictions are, so only the box around an outline matters.
    known_classes: Sequence[str] = ()  # These settle whether a name such as `type 2` is one.
    known_ids: Sequence[str] = ()
    image_list: Sequence[str] | None = None
    split: str = 'val'


@dataclass(frozen=True)
class Contents(Side):
    """One input. ``.labelled_as(classes).records()`` gives a list for ``evaluate``."""

    normalised: bool = False  # Coordinates are shares of the image's width and height.
    angles: str | None = None  # The unit that was assumed, where the file does not say.
    xywh: bool = False  # Horizontal boxes were read as a corner and a size.
    # About the images:
    omits_empty: bool = False  # The tool saves nothing for an image without objects.
    may_omit_empty: bool = False  # Some tools that write this format do, and some do not.
    lists_tested: bool = False  # Predictions that name every image that the model ran on.
    by_order: bool = False  # The ids come from a list that the user gave.
    scale_factors: dict[Any, Any] = field(default_factory=dict)
    # About the classes:
    first_number: int | None = 0  # Of the first class, without `classes`; None if not known.
    from_ultralytics: bool = False
    in_label_order: bool = False  # `classes` is the list that a model would be trained with.
    categories: dict[Any, str] = field(default_factory=dict)  # COCO's, by id, in the file's order.
    origins: dict[str, str] = field(default_factory=dict)  # Where undeclared classes first appear.
    own_truth: Contents | None = None  # The labels that a file of predictions holds too.
    notes: list[Note] = field(default_factory=list)


class Format(NamedTuple):
    name: str  # For the user to read. Nothing else may depend on it.
    suffixes: tuple[str, ...]
    holds: Callable[[Source], str | None]  # LABELS, RESULTS or EITHER; None for another format.
    read: Callable[[Source, Reading], Contents]
    hint: str = ''  # For a user who gave these labels where predictions belong.


def one_for_each_image(source: Source) -> list[File]:
    """The files of a format that names each of them after its image."""
    files: dict[str, File] = {}
    for file in source.files:
        if files.setdefault(file.stem, file) is not file:
            raise InputError(
                f'{files[file.stem].name} and {file.name} are both for the image {file.stem!r}'
            )
    return list(files.values())


def assemble(
    numbers: np.ndarray,
    widths: np.ndarray,
    reading: Reading,
    where: Callable[[int], str],
    xywh: bool = False,
) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """Rows of 2, 4, 5 or 8 numbers, end to end, as one array of boxes.

    Returns:
        The boxes, which of them are points, and the unit that angles were read in.
    """
    starts, arrays, unit = np.cumsum(widths) - widths, [], None
    kinds = np.flatnonzero(np.bincount(widths)).tolist()
    for width in kinds:
        rows = np.flatnonzero(widths == width)
        if width not in (2, 4, 5, 8):
            raise InputError(f'{where(rows[0])}: bbox must have 4, 5 or 8 numbers, found {width}')
        own = numbers if len(kinds) == 1 else numbers[starts[rows, None] + np.arange(width)]
        boxes = own.reshape(-1, width)
        boxes = (
            np.tile(boxes, 2) if width == 2 else from_xywh(boxes) if width == 4 and xywh else boxes
        )
        if fault := faults(boxes):
            raise InputError(f'{where(rows[fault[0].argmax()])}: the box {fault[1].split(",")[0]}')
        if width == 5:
            is_small = reading.only_large_angles and abs(boxes[:, 4]).max() <= 2 * math.pi
            unit = 'radians' if is_small else reading.angles
            boxes = boxes * np.array([1, 1, 1, 1, ANGLE_UNITS[unit]])
        arrays.append(boxes)
    coords = join(arrays)
    if len(kinds) > 1:
        coords[np.argsort(widths, kind='stable')] = coords.copy()
    return coords, widths == 2 if 2 in kinds else None, unit


def outline(numbers: Sequence[float], reading: Reading) -> list[float]:
    """A polygon as a box: a quad as it is, and any other as its smallest rectangle."""
    if len(numbers) < 6 or len(numbers) % 2 or not math.isfinite(sum(numbers)):
        raise ValueError('a polygon must have three or more pairs of finite numbers')
    if len(numbers) == 8 or (len(numbers) == 10 and numbers[:2] == numbers[8:]):
        return list(numbers[:8])
    if reading.horizontal:
        return upright(numbers)
    return smallest_rectangle(np.reshape(numbers, (-1, 2))).tolist()


def upright(numbers: Sequence[float]) -> list[float]:
    """The horizontal box around points, given as x y x y …"""
    if not math.isfinite(sum(numbers)):
        raise ValueError('a coordinate is not a finite number')
    return [min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])]


def turned(cx: float, cy: float, w: float, h: float, radians: float) -> list[float]:
    """A box whose format states the unit of its angle, as corners."""
    if w < 0 or h < 0:
        raise ValueError('the box has a negative width or height')
    return corners(np.array([[cx, cy, w, h, radians]], float))[0].tolist()


def rotated_by(box: Sequence[float], degrees: float) -> list[float]:
    """A horizontal box, turned clockwise about its centre, as CVAT stores rotated ones."""
    x1, y1, x2, y2 = box
    if degrees == 0:
        return list(box)
    return turned((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))


def is_set(text: Any) -> bool:
    """A flag such as ``difficult``, as tools write it."""
    word = str(text).strip().lower()
    if word in ('', 'none', 'false', 'no', 'unspecified'):
        return False
    if word in ('true', 'yes'):
        return True
    try:
        return float(word) > 0
    except ValueError:
        raise ValueError(f'expected 0 or 1 as a flag, found {text!r}') from None


class Collector:
    """Gathers the images and boxes of a format that is read one box at a time.

    Args:
        classes: Those that the file declares. Others are added as they appear.
        columns: The names of the further columns of ``Boxes`` that each box comes with.
    """

    def __init__(
        self, reading: Reading, columns: Sequence[str] = (), classes: Sequence[str] = ()
    ) -> None:
        self._reading = reading
        self._images: list[tuple[Any, ...]] = []
        self._classes: list[str] = []
        self._labels: dict[str, int] = {}  # By the name as written, and by its key.
        self._origins: dict[str, str] = {}
        self._lines: dict[str, str] = {}  # Where each class is first drawn as a line.
        self._image, self._label, self._widths = array('i'), array('i'), array('b')
        self._numbers = array('d')
        self._columns = {name: array('d') for name in columns}
        for name in classes:
            self._label_of(name, '')
        self._declared = len(self._classes)

    def image(
        self, img_id: Any, path: Any = None, size: Sequence[Any] = (0, 0), gsd: Any = None
    ) -> int:
        """Add an image, and return its number. A size that is no positive number is unknown."""
        self._images.append((img_id, path, [_positive(side) for side in size], _positive(gsd)))
        return len(self._images) - 1

    def add(self, image: int, name: str, box: Sequence[float], place: str, **values: float) -> None:
        """Add a box. A fault raises ValueError, which the reader places in its file."""
        if not math.isfinite(sum(box)):
            raise ValueError('the box has a coordinate that is not a finite number')
        left, top = box[:2] if len(box) == 4 else (0, 0)
        if len(box) in (4, 5) and (box[2] < left or box[3] < top):
            raise ValueError('the box has a negative width or height')
        if not math.isfinite(values.get('score', 0)):
            raise ValueError('the score is not a finite number')
        self._label.append(self._label_of(name, place))
        self._image.append(image)
        self._widths.append(len(box))
        self._numbers.extend(box)
        for column, stored in self._columns.items():
            stored.append(values[column])

    def pass_over_line(self, name: str, place: str) -> None:
        """A line has no area, so no box could find it."""
        self._lines.setdefault(name, place)

    def _line_notes(self) -> list[Note]:
        """Lines may mark something else, such as an order. Among boxes they are lost objects."""
        scored = (
            {class_key(self._classes[label]) for label in set(self._label)} if self._lines else ()
        )
        for name, place in self._lines.items():
            if class_key(name) in scored:
                raise InputError(
                    f'{place}: this {name!r} is a line, which has no area. Draw it as a box or a '
                    'polygon, as the others are.'
                )
        return [warning('lines', names=some(list(self._lines)))] if self._lines else []

    def _label_of(self, name: str, place: str) -> int:
        if name not in self._labels:
            if not name.strip():
                raise ValueError('the name of the class is empty')
            label = self._labels.setdefault(f'\0{class_key(name)}', len(self._classes))
            if label == len(self._classes):
                if label == MAX_CLASSES:
                    raise ValueError(f'there are more classes than the limit of {MAX_CLASSES:,}')
                self._classes.append(name.strip())
                self._origins.update({name.strip(): place} if place else {})
            self._labels[name] = label
        return self._labels[name]

    def contents(self, notes: Sequence[Note] = (), **facts: Any) -> Contents:
        """Declared classes come first, and the others follow in alphabetical order."""
        widths = np.array(self._widths, np.int64)
        coords, point, unit = assemble(np.asarray(self._numbers), widths, self._reading, str)
        columns = {
            name: np.asarray(values) if name in ('score', 'area') else np.asarray(values) != 0
            for name, values in self._columns.items()
        }
        if 'score' in columns:
            columns['score'] = in_own_precision(columns['score'])
        boxes = Boxes(
            np.asarray(self._image), coords, np.asarray(self._label), point=point, **columns
        )
        images = Images.of(*zip(*self._images)) if self._images else Images.of([])
        facts['notes'] = [*notes, *self._line_notes()]
        contents = Contents(
            images, boxes, self._classes, angles=unit, origins=self._origins, **facts
        )
        declared, others = self._classes[: self._declared], self._classes[self._declared :]
        return contents.labelled_as([*declared, *sorted(others, key=class_key)])


def in_own_precision(scores: np.ndarray) -> np.ndarray:
    """Text widens a model's float32 0.7 to 0.699999988, which has to pass a threshold of 0.7."""
    with np.errstate(over='ignore'):
        narrow = scores.astype(np.float32)
    return narrow if (narrow == scores).all() else scores


def _positive(value: Any) -> float:
    try:
        return float(value) if 0 < float(value) < math.inf else math.nan
    except (TypeError, ValueError, OverflowError):
        return math.nan
