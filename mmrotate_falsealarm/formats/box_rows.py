"""The one reader of tables with a row for each box: one file, or a file for each image."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, Callable, Iterable, Mapping, Sequence

import numpy as np

from ..data.columns import as_objects
from ..data.names import split_file_name
from ..files.attributes import typed_column
from ..files.layers import refuse_beyond_degrees
from ..files.polygons import shapely, sound
from ..files.sheets import pixel_count
from ..files.source import File
from ..messages import InputError, Note, at
from .boxes import with_shapes
from .collector import Collector, is_set
from .reader import RESULTS, ParsedInput, Reading
from .roles import FLAGS, layout_of

_COLUMNS = {'difficult': 'difficult', 'crowd': 'crowd', 'ignore': 'ignored'}
_NO_SHAPE = re.compile(r'(?i)(\w+ (Z )?EMPTY)?')
_FOOTER = re.compile(r'(?i)(sub|grand )?total|sum|count|end\b|note|合计|总计|小计|共\s*\d')
Rows = Iterable[Any]  # Of a line number, and a cell for each role.


class TableReader:
    """Turns rows whose columns have these roles into images and boxes.

    Args:
        classes: Those that the format declares.
        own: The place and name of each column about the boxes.
        unit: What a row is called.
    """

    def __init__(
        self,
        roles: Sequence[Any],
        reading: Reading,
        classes: Sequence[str] = (),
        own: Mapping[int, str] | None = None,
        unit: str = 'line',
    ) -> None:
        self._own, self._unit = own or {}, unit
        self.roles, self.layout = list(roles), layout_of(roles)
        self._image_at = [k for k, role in enumerate(roles) if role == 'image']
        self._at = {role: k for k, role in enumerate(roles)}
        self._box_at = [self._at[role] for role in self.layout]
        self._scored = reading.holds == RESULTS
        self._flags = {_COLUMNS[flag]: self._at[flag] for flag in FLAGS if flag in roles}
        self._collector = Collector(reading, ['score'] if self._scored else self._flags, classes)
        self._images: dict[str, int] = {}
        self._sizes: dict[int, tuple[float, ...] | None] = {}
        self._last_bare: list[tuple[str, str]] = []  # Rows without a box, after the last with one.
        self._rows: list[tuple[str, Any]] = []  # Where more is needed: each box's place and cells.
        self._keeps_rows = bool(own) or self.layout[0] in ('wkt', 'lon')
        self._number: Callable[[str], float] = float

    def read(self, file: File, rows: Rows, number: Callable[[str], float] = float) -> None:
        """Without a column for the image, the file is named after it."""
        if not self._image_at:
            self._image(file.stem)
        line, self._number = 0, number
        try:
            for line, cells in rows:
                self._add(file, f'{file.name}, {self._unit} {line}', cells, number)
        except ValueError:
            with at(f'{file.name}, {self._unit} {line}'):
                raise

    def _image(self, img_id: str) -> int:
        if img_id not in self._images:
            self._images[img_id] = self._collector.image(img_id)
        return self._images[img_id]

    def _add(
        self, file: File, place: str, cells: list[str], number: Callable[[str], float]
    ) -> None:
        parts = [cells[k] for k in self._image_at] or [file.stem]
        if not all(parts):
            raise ValueError('the image is not named')
        img_id = '_'.join(parts)
        image, name = self._image(img_id), cells[self._at['class']] if 'class' in self._at else ''
        if self.layout == ['wkt']:  # The shapes are made all at once, at the end.
            shape = cells[self._box_at[0]]
            is_empty = shape is None or (isinstance(shape, str) and _NO_SHAPE.fullmatch(shape))
            box = [] if is_empty else [0.0, 0.0]
        else:
            has_box = name or any(cells[k] for k in self._box_at)
            box = [number(cells[k]) for k in self._box_at] if has_box else []
        if {'width', 'height'} <= self._at.keys():
            self._note_size(
                image, [cells[self._at[side]] for side in ('width', 'height')], box, number
            )
        if not box:  # The row only lists an image.
            self._last_bare += [] if self.layout == ['wkt'] else [(place, img_id)]
            return
        self._last_bare.clear()
        values: dict[str, float] = {column: is_set(cells[k]) for column, k in self._flags.items()}
        if self._scored:
            if any(values.values()):
                raise ValueError(
                    'a detection is flagged, as only labels are. Remove it, or the flag'
                )
            values = {'score': number(cells[self._at['score']])}
        self._collector.add(
            image, name if 'class' in self._at else '0', self._shape(box), place, **values
        )
        if self._keeps_rows and len(self._collector) > len(self._rows):
            self._rows.append((place, cells))

    def _shape(self, numbers: list[float]) -> list[float]:
        if self.layout[-1] != 'h':
            return numbers
        x, y, width, height = numbers
        if self.layout[0] == 'cx':
            return [x - width / 2, y - height / 2, x + width / 2, y + height / 2]
        return [x, y, x + width, y + height]

    def _note_size(self, image: int, cells: list[str], box: list[float], number: Any) -> None:
        """Beside a box's corners, ``width`` and ``height`` may be the box's or the image's."""
        if not all(cells):
            return
        size = tuple(map(number, cells))
        x, y = (
            (box[0::2], box[1::2]) if len(box) in (4, 8) and self.layout[-1] != 'h' else ([0], [0])
        )
        is_of_box = abs(max(x) - min(x) - size[0]) <= 1 and abs(max(y) - min(y) - size[1]) <= 1
        if is_of_box or self._sizes.setdefault(image, size) != size:
            self._sizes[image] = None
        else:
            for cell in cells:
                pixel_count(cell, number)

    def _refuse_footer(self) -> None:
        """A last row without a box is an image only if it is named as the others are."""
        bare = {img_id for _, img_id in self._last_bare}
        others = [img_id for img_id in self._images if img_id not in bare]
        usual = set(map(_looks, others))
        for place, img_id in self._last_bare:
            is_word = _FOOTER.match(img_id) and not any(map(_FOOTER.match, others))
            if others and (is_word or _looks(img_id) not in usual):
                raise InputError(
                    f'{place}: {img_id!r} has no box, and is not named like the images, such as '
                    f'{others[0]!r}. If it is a footer, remove it. If it is an image without '
                    'objects, move it above the last box.'
                )

    def parsed(self, notes: Sequence[Note] = (), **facts: Any) -> ParsedInput:
        self._refuse_footer()
        is_xywh = self.layout == ['xmin', 'ymin', 'w', 'h']
        parsed = self._collector.parsed(notes, box_format='xywh' if is_xywh else None, **facts)
        for image, size in self._sizes.items():
            parsed.images.sizes[image] = size if size and min(size) > 0 else np.nan
        own = {
            name: typed_column([cells[k] for _, cells in self._rows], self._number)
            for k, name in self._own.items()
        }
        boxes = parsed.boxes.with_attributes(own)
        if self.layout == ['wkt']:
            boxes = with_shapes(boxes, self._shapes())
        if self.layout[0] == 'lon':
            refuse_beyond_degrees(boxes.coords, self._place)
        return replace(parsed, boxes=boxes, is_on_map=parsed.is_on_map or self.layout[0] == 'lon')

    def _place(self, row: int) -> str:
        return self._rows[row][0]

    def _shapes(self) -> np.ndarray:
        """A layer has made and checked its own."""
        given = as_objects([cells[self._box_at[0]] for _, cells in self._rows])
        if not (len(given) and isinstance(given[0], str)):
            return given
        shapes = shapely().force_2d(shapely().from_wkt(given, on_invalid='ignore'))
        if len(rows := np.flatnonzero(~shapely().is_geometry(shapes))):
            raise InputError(
                f'{self._place(rows[0])}: expected WKT such as POLYGON ((0 0, 9 0, 0 9, 0 0)), '
                f'found {given[rows[0]][:60]!r}'
            )
        return sound(shapes, self._place)


def _looks(img_id: str) -> tuple[bool, ...]:
    has_colon = bool(re.search(r'[:：](?![\\/])', img_id))
    return ' ' in img_id, has_colon, bool(split_file_name(img_id)[2])


def numbers_as_labels(parsed: ParsedInput) -> ParsedInput:
    """Classes that are all whole numbers are labels, not names."""
    names = [name[:-2] if name.endswith('.0') else name for name in parsed.classes or []]
    if not all(name.isascii() and name.isdigit() and len(name) < 6 for name in names):
        return parsed
    boxes = parsed.boxes.relabelled(list(map(int, names)))
    return replace(
        parsed, boxes=boxes, classes=None, first_number=None, origins={}, may_be_names=True
    )
