"""Labels as every writer takes them, and what the writers of all formats share."""

from __future__ import annotations

import json
import re
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from ..data.columns import Boxes
from ..data.names import class_finder
from ..files.source import File, Source
from ..formats.collector import REGION
from ..formats.reader import ParsedInput
from ..geometry import drawn, masks
from ..geometry.shapes import corners, enclosing
from ..geometry.spans import Spans
from ..messages import at, suggestion
from .windows import Window

MARKS = ('difficult', 'crowd', 'ignored')


class Unheld(ValueError):
    """Something that a format has no way to say."""


class Label(NamedTuple):
    name: str
    quad: np.ndarray  # (8,) in pixels
    difficult: bool = False
    crowd: bool = False
    ignored: bool = False  # For another reason than those two.
    outline: list[np.ndarray] | Spans | None = None  # Polygons of (n, 2) points, or pixels.
    entry: Any = None  # Of a new label: what its format stores about it, to start from.
    share: float = 1  # Of the object, that a patch shows.

    @property
    def marks(self) -> tuple[bool, bool, bool]:
        return self.difficult, self.crowd, self.ignored

    @property
    def box(self) -> list[float]:
        return enclosing(self.quad[None])[0].tolist()

    @property
    def is_upright(self) -> bool:
        x, y = self.quad.reshape(4, 2).T.round(3).tolist()
        return len(set(x)) <= 2 and len(set(y)) <= 2

    @property
    def is_point(self) -> bool:
        return not np.ptp(self.quad.reshape(4, 2), axis=0).any()


def by_image(side: ParsedInput) -> Callable[[int], Boxes]:
    """From an image's row to its boxes, in the reader's order. The row -1 has none."""
    boxes = side.boxes.take(np.argsort(side.boxes.image, kind='stable'))
    starts = boxes.starts(len(side.images))
    return lambda row: boxes.take(np.arange(*starts[row : row + 2]) if row >= 0 else starts[:0])


def labels_of(boxes: Boxes, classes: Sequence[str], size: Any = None) -> list[Label]:
    """With the ``size`` of their image, they get their outlines too."""
    difficult, crowd = boxes.flags('difficult'), boxes.flags('crowd')
    ignored, region = boxes.flags('ignored'), boxes.flags('region')
    names = [REGION if is_region else classes[k] for k, is_region in zip(boxes.label, region)]
    marks = difficult, crowd & ~region, ignored & ~(crowd | difficult | region)
    outlines = [None if size is None else _outline(mask, size) for mask in boxes.masks]
    return list(map(Label, names, corners(boxes.coords), *(m.tolist() for m in marks), outlines))


def _outline(mask: Any, size: Any) -> list[np.ndarray] | Spans | None:
    if not masks.is_outline(mask):
        return None
    parts = [mask] if isinstance(mask, Mapping) else masks.parts_of(mask)
    if len(parts) == 1 and isinstance(parts[0], Spans):
        return parts[0]
    if any(isinstance(part, (Mapping, Spans)) for part in parts):
        stated = masks.size_of(mask) or (int(size[1]), int(size[0]))
        return masks.spans_in(masks.encoded(mask, stated))
    kinds = {part.draw for part in parts if isinstance(part, drawn.Drawn)}
    if kinds - {drawn.polygon, drawn.contour}:
        return None
    polygons = (np.array(getattr(part, 'points', part), float).reshape(-1, 2) for part in parts)
    return [points for points in polygons if len(points) > 2] or None


class Edit(NamedTuple):
    """Of one image. Its objects are known by their place. A new file is an edit of an empty one."""

    image: str  # Its path, as seen from its file of labels.
    size: tuple[float, float]
    added: Sequence[Label] = ()
    changed: Mapping[int, Label] = {}
    moved: frozenset[int] = frozenset()  # Those among the changed whose shape is another.
    removed: frozenset[int] = frozenset()

    @property
    def whole_size(self) -> list[int | None]:
        return [int(side) if side > 0 else None for side in self.size]


class Writer:
    """Writes labels in one format, and keeps whatever it is not asked to change.

    Args:
        source: The labels that are edited. None if they are in another format.
        truth: The labels as they were read.
    """

    title: str
    suffix: str
    folder: str  # Of the labels of patches.
    holds: tuple[str, ...] = MARKS  # These marks, and regions to ignore if it has REGION.
    picture_suffix: str | None = None  # That its loaders look for.
    marks_cut_objects = False  # As difficult, which is the custom of its benchmark.

    def __init__(
        self,
        source: Source | None,
        truth: ParsedInput,
        classes: Sequence[str],
        is_for_patches: bool,
    ) -> None:
        self.is_rotated, self.is_for_patches = truth.has_rotated_rows, is_for_patches
        self.source, self.truth, self.classes = source, truth, classes
        files = source.files if source else []
        self.files = {file.stem: file for file in files if file.suffix not in ('.yaml', '.yml')}
        self._find = class_finder(classes)

    def entries(self, img_id: Any) -> Sequence[Any]:
        """What is stored about each object of an image, in the reader's order."""
        raise NotImplementedError

    def stored(self, label: Label) -> Label:
        """With the box that its entry states, whichever shape was scored."""
        return label

    def in_window(self, label: Label, window: Window, size: Any) -> Label:
        """Bring what only the entry knows, such as key points, into a patch of an image of
        this size."""
        return label

    def beside_objects(self, img_id: Any) -> list[Label]:
        """Shapes that are not scored, and that a patch should keep."""
        return []

    def content(self, file: File | None, edit: Edit) -> bytes:
        raise NotImplementedError

    def edited(self, edits: Mapping[Any, Edit]) -> dict[File | str, bytes]:
        """By its file or, for an image that has none yet, by its id."""
        contents: dict[File | str, bytes] = {}
        for img_id, edit in edits.items():
            with at(f'the corrections of {img_id}'):
                file = self.files.get(img_id)
                contents[file or img_id] = self.content(file, edit)
        return contents

    def new_set(self, edits: Mapping[str, Edit]) -> dict[str, bytes]:
        """The files for new images, which are given by their stems."""
        return {
            f'{self.folder}/{stem}{self.suffix}': self.content(None, edit)
            for stem, edit in edits.items()
        }

    def data_set(self) -> dict[str, Any]:
        """The keys of the MMDetection data set that loads :meth:`new_set`, if there is one."""
        return {}

    def check(self, label: Label) -> None:
        """Refuse marks that the format cannot hold."""
        marks = [name for name, is_set in zip(MARKS, label.marks) if is_set]
        if label.name == REGION and REGION not in self.holds:
            raise Unheld(f'{self.title} cannot hold a region to ignore')
        if unheld := [mark for mark in marks if mark not in self.holds]:
            raise Unheld(f'{self.title} cannot mark {label.name!r} as {unheld[0]}')

    def check_box(self, label: Label, may_be_turned: bool) -> None:
        if label.is_point:
            raise ValueError(f'{self.title} cannot hold {label.name!r} as a point: draw a box')
        if not (label.is_upright or may_be_turned or label.outline):
            raise ValueError(
                f'these labels are horizontal boxes, and this {label.name!r} is turned: draw it as '
                'a rectangle'
            )

    def number_of(self, name: str) -> int:
        if (label := self._find(name)) < 0:
            hint = suggestion(name, self.classes)
            raise ValueError(f'{name!r} is not a class of these labels{hint}')
        return label

    def spelled(self, name: str) -> str:
        """As the labels have it, since loaders know one spelling alone."""
        return self.classes[label] if (label := self._find(name)) >= 0 else name

    def as_json(self, document: Any, file: File | None, indent: int | None = None) -> bytes:
        """In the layout and the encoding of the file that it replaces."""
        if not (file and self.source):
            encoding = self.source.encoding if self.source else 'utf-8'
            return json.dumps(document, indent=indent, ensure_ascii=indent is None).encode(encoding)
        before = self.source.data(file).decode(self.source.encoding)
        start = re.match(r'(\ufeff?)\s*\{(?:(\r?\n)([ \t]*))?\s*"[^"]*"\s*:( ?)', before)
        mark, end, space, gap = start.groups() if start else ('', None, None, ' ')
        separators = ',' + ('' if end else gap), ':' + gap
        is_escaped = before.isascii() and ('\\u' in before or not end)
        text = json.dumps(document, indent=space, separators=separators, ensure_ascii=is_escaped)
        text = mark + text.replace('\n', end or '\n') + before[len(before.rstrip()) :]
        return text.encode(self.source.encoding)
