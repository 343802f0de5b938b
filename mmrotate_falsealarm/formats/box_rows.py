"""The one reader of tables with a row for each box: one file, or a file for each image."""

from __future__ import annotations

import re
from dataclasses import replace
from itertools import islice
from typing import Any, Callable, Iterable, Mapping, NamedTuple, Sequence

import numpy as np

from ..data.arrays import end_to_end
from ..data.columns import as_objects, numbered
from ..data.frames import MAX_FRAME, are_frame_numbers, frame_id
from ..data.names import split_file_name
from ..files.attributes import typed_column
from ..files.layers import refuse_beyond_degrees
from ..files.polygons import shapely, sound
from ..files.sheets import pixel_count
from ..files.source import File
from ..geometry.shapes import from_xywh
from ..messages import InputError, Note, at
from .boxes import with_shapes
from .collector import REGION, Collector, check_box, is_set
from .reader import RESULTS, ParsedInput, Reading
from .roles import FLAGS, layout_of

_COLUMNS = {'difficult': 'difficult', 'crowd': 'crowd', 'ignore': 'ignored'}
_NO_SHAPE = re.compile(r'(?i)(\w+ (Z )?EMPTY)?')
_FOOTER = re.compile(r'(?i)(sub|grand )?total|sum|count|end\b|note|合计|总计|小计|共\s*\d')
Rows = Iterable[Any]  # Of a line number, and a cell for each role.
_AT_ONCE = 20_000  # Rows.
_FLAGGED = 'a detection is flagged, as only labels are. Remove it, or the flag'


class _Cells(NamedTuple):
    """Some rows, column by column."""

    columns: list[np.ndarray]
    places: np.ndarray  # The file and the line of each.
    named: Callable[[Any], str]

    def place(self, row: int) -> str:
        return self.named(self.places[row])

    def take(self, chosen: np.ndarray) -> _Cells:
        if chosen.all():
            return self
        return _Cells([column[chosen] for column in self.columns], self.places[chosen], self.named)

    def refuse(self, are_wrong: np.ndarray, problem: str) -> None:
        if are_wrong.any():
            raise InputError(f'{self.place(int(are_wrong.argmax()))}: {problem}')

    def read(self, column: int, value_of: Callable[[str], Any]) -> np.ndarray:
        cells = self.columns[column]
        if cells.dtype != object:
            return cells
        values: list[float] = []
        try:
            values.extend(map(value_of, cells))
        except ValueError:
            with at(self.place(len(values))):
                raise
        return np.array(values, float)


def _as_column(cells: Any) -> np.ndarray:
    return cells if isinstance(cells, np.ndarray) else as_objects(cells)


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
        self._files: list[File] = []
        self._waiting: list[tuple[int, int, Sequence[Any]]] = []  # A file, a line and its cells.
        self._frames: list[tuple[np.ndarray, ...]] = []  # Some images, with video, frame and file.
        self._places = [np.empty((0, 2), int)]  # The file and the line of each box.
        kept = [*self._own, *(self._box_at if self.layout == ['wkt'] else ())]
        self._cells: dict[int, list[Any]] = {k: [] for k in kept}  # Parts that are read at the end.
        self._number: Callable[[str], float] = float

    def read(self, file: File, rows: Rows, number: Callable[[str], float] = float) -> None:
        """Without a column for the image, the file is named after it."""
        if number != self._number:
            self._add_waiting()
            self._number = number
        own, rows = self._begin(file), iter(rows)
        while more := [(own, line, cells) for line, cells in islice(rows, _AT_ONCE)]:
            self._waiting += more
            if len(self._waiting) >= _AT_ONCE:
                self._add_waiting()

    def read_columns(self, file: File, lines: Sequence[int], columns: Sequence[Any]) -> None:
        """As :meth:`read`. A column of numbers may be an array already."""
        self._add_waiting()
        places = np.column_stack([np.full(len(lines), self._begin(file)), np.asarray(lines, int)])
        self._add(_Cells(list(map(_as_column, columns)), places, self._named))

    def _begin(self, file: File) -> int:
        self._files.append(file)
        if not (self._image_at or 'frame' in self._at):
            self._numbered([file.stem])
        return len(self._files) - 1

    def _add_waiting(self) -> None:
        if self._waiting:
            files, lines, cells = zip(*self._waiting)
            columns = list(map(as_objects, zip(*cells)))
            self._add(_Cells(columns, np.column_stack([files, lines]), self._named))
            self._waiting = []

    def _named(self, place: Sequence[int]) -> str:
        return f'{self._files[place[0]].name}, {self._unit} {place[1]}'

    def _numbered(self, ids: Sequence[str]) -> np.ndarray:
        before, image = len(self._images), numbered(ids, self._images)
        self._collector.add_images(
            [*islice(reversed(self._images), len(self._images) - before)][::-1]
        )
        return image

    def _number_frames(self, cells: _Cells, has_box: np.ndarray) -> np.ndarray:
        """As :meth:`_numbered`. A row with a video alone lists a video without objects."""
        known: dict[str, int] = {}
        files, at_frame = cells.places[:, 0], self._at['frame']
        if 'video' in self._at:
            cells.refuse(cells.columns[self._at['video']] == '', 'the video is not named')
            video = numbered(cells.columns[self._at['video']], known)
        else:
            video = numbered([file.stem for file in self._files], known)[files]
        frame = np.ones(len(files))
        is_stated = has_box if has_box.all() else has_box | (cells.columns[at_frame] != '')
        frame[is_stated] = cells.take(is_stated).read(at_frame, self._number)
        cells.refuse(~are_frame_numbers(frame), 'expected a whole number from 0 as the frame')
        names = as_objects(list(known))[video]
        if self._image_at:
            image = self._numbered(self._ids(cells))
            rows = np.unique(image, return_index=True)[1]
        else:
            keys = video.astype(np.int64) * MAX_FRAME + frame.astype(np.int64)
            _, rows, place = np.unique(keys, return_index=True, return_inverse=True)
            ids = list(map(frame_id, names[rows], frame[rows].astype(int).tolist()))
            image = self._numbered(ids)[place]
        self._frames.append((image[rows], names[rows], frame[rows], files[rows]))
        return image

    def _ids(self, cells: _Cells) -> list[str]:
        if not self._image_at:
            return [self._files[k].stem for k in cells.places[:, 0].tolist()]
        parts = [cells.columns[k] for k in self._image_at]
        for part in parts:
            cells.refuse(part == '', 'the image is not named')
        return list(map('_'.join, zip(*parts)))

    def _have_boxes(self, cells: _Cells) -> np.ndarray:
        """The other rows only list an image."""
        if self.layout == ['wkt']:
            shapes = cells.columns[self._box_at[0]]
            is_text = len(shapes) and isinstance(shapes[0], str)
            if is_text:
                return np.array([not _NO_SHAPE.fullmatch(shape) for shape in shapes])
            return shapely().is_geometry(shapes)
        telling = [cells.columns[self._at[r]] for r in (*self.layout, 'class') if r in self._at]
        has_box = np.zeros(len(cells.places), bool)
        for column in telling:
            if not has_box.all():
                has_box |= column != '' if column.dtype == object else True
        return has_box

    def _add(self, every: _Cells) -> None:
        has_box, is_video = self._have_boxes(every), 'frame' in self._at
        ids = [] if is_video else self._ids(every)
        image = self._number_frames(every, has_box) if is_video else self._numbered(ids)
        cells = every.take(has_box)
        boxes = np.zeros((len(cells.places), 2))  # Shapes are made all at once, at the end.
        if self.layout != ['wkt']:
            boxes = np.column_stack([cells.read(k, self._number) for k in self._box_at])
            end = np.flatnonzero(has_box)[-1] + 1 if has_box.any() else 0
            bare = [(every.place(row), ids[row]) for row in range(end, len(ids))]
            self._last_bare = bare if end else self._last_bare + bare
        if {'width', 'height'} <= self._at.keys():
            self._note_sizes(every, image, has_box, boxes)
        self._add_boxes(cells, image[has_box], self._shape(boxes))

    def _add_boxes(self, cells: _Cells, image: np.ndarray, boxes: np.ndarray) -> None:
        values = {column: cells.read(k, is_set) for column, k in self._flags.items()}
        names = cells.columns[self._at['class']] if 'class' in self._at else ['0'] * len(boxes)
        score = cells.read(self._at['score'], self._number) if self._scored else 0 * image
        is_odd = ~np.isfinite(sum(boxes.T, score))
        for k in range(2) if boxes.shape[1] in (4, 5) else ():
            is_odd |= boxes[:, k + 2] < boxes[:, k] * (boxes.shape[1] == 4)
        for row in np.flatnonzero(is_odd).tolist():
            with at(cells.place(row)):
                check_box(boxes[row].tolist(), score[row])
        if self._scored:
            for flags in values.values():
                cells.refuse(flags != 0, _FLAGGED)
            if REGION in names:
                kept = np.asarray(names) != REGION
                return self._add_boxes(cells.take(kept), image[kept], boxes[kept])
        self._collector.add_all(image, names, boxes, cells.place, **values, score=score)
        self._places.append(cells.places)
        for k, stored in self._cells.items():
            stored.append(cells.columns[k])

    def _shape(self, numbers: np.ndarray) -> np.ndarray:
        if self.layout[-1] != 'h':
            return numbers
        if self.layout[0] == 'xmin':
            return from_xywh(numbers)
        centre, half = numbers[:, :2], numbers[:, 2:] / 2
        return np.hstack([centre - half, centre + half])

    def _note_sizes(
        self, cells: _Cells, image: np.ndarray, has_box: np.ndarray, boxes: np.ndarray
    ) -> None:
        """Beside a box's corners, ``width`` and ``height`` may be the box's or the image's."""
        of_box = np.zeros((len(image), 2))
        if boxes.shape[1] in (4, 8) and self.layout[-1] != 'h':
            of_box[has_box] = np.ptp(boxes.reshape(len(boxes), len(self.layout) // 2, 2), axis=1)
        at_sides = self._at['width'], self._at['height']
        is_stated = (cells.columns[at_sides[0]] != '') & (cells.columns[at_sides[1]] != '')
        cells, image = cells.take(is_stated), image[is_stated]
        sizes = np.column_stack([cells.read(k, self._number) for k in at_sides])
        is_of_image = (abs(sizes - of_box[is_stated]) > 1).any(axis=1) | np.isnan(sizes).any(axis=1)
        for row, (own, size) in enumerate(zip(image.tolist(), map(tuple, sizes.tolist()))):
            if not is_of_image[row] or self._sizes.setdefault(own, size) != size:
                self._sizes[own], is_of_image[row] = None, False
        for k in at_sides:
            cells.take(is_of_image).read(k, lambda cell: pixel_count(cell, self._number))

    def _refuse_footer(self) -> None:
        """A last row without a box is an image only if it is named as the others are."""
        if not (bare := {img_id for _, img_id in self._last_bare}):
            return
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
        self._add_waiting()
        self._refuse_footer()
        is_xywh = self.layout == ['xmin', 'ymin', 'w', 'h']
        parsed = self._collector.parsed(notes, box_format='xywh' if is_xywh else None, **facts)
        for image, size in self._sizes.items():
            parsed.images.sizes[image] = size if size and min(size) > 0 else np.nan
        own = {
            name: typed_column(end_to_end(self._cells[k]), self._number)
            for k, name in self._own.items()
        }
        boxes = parsed.boxes.with_attributes(own)
        if self.layout == ['wkt']:
            boxes = with_shapes(boxes, self._shapes())
        if self.layout[0] == 'lon':
            refuse_beyond_degrees(boxes.coords, self._place)
        if 'frame' in self._at:
            parsed, boxes = (
                self._with_frames(parsed),
                boxes.with_columns(line=np.vstack(self._places)[:, 1]),
            )
        return replace(parsed, boxes=boxes, is_on_map=parsed.is_on_map or self.layout[0] == 'lon')

    def _with_frames(self, parsed: ParsedInput) -> ParsedInput:
        count, names = len(parsed.images), as_objects([file.name for file in self._files])
        video, frame, file = np.full(count, None), np.empty(count), np.full(count, None)
        for image, *about in self._frames:
            video[image], frame[image], file[image] = about[0], about[1], names[about[2]]
        images = parsed.images.with_columns(video=video, frame=frame, file=file)
        is_one_video = 'video' not in self._at and len(self._files) == 1
        return replace(parsed, images=replace(images, complete=False), is_one_video=is_one_video)

    def _place(self, row: int) -> str:
        return self._named(np.vstack(self._places)[row])

    def _shapes(self) -> np.ndarray:
        """A layer has made and checked its own."""
        given = end_to_end(self._cells[self._box_at[0]]).astype(object)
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
