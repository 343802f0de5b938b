"""The one reader of tables with a row for each box: one file, or a file for each image."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterable, Sequence

import numpy as np

from ..data.names import split_file_name
from ..files.rows import is_number
from ..files.sheets import Sheet, column_key, pixel_count, read_by_place, read_sheet
from ..files.source import File, Source
from ..messages import InputError, Note, at, note, some
from .collector import Collector, is_set
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading, one_for_each_image
from .roles import (
    FLAGS,
    UnusedColumn,
    columns_flag,
    layout_of,
    role_of,
    stated_roles,
    with_box_sizes,
)

SUFFIXES = ('.csv', '.tsv', '.txt')
_COLUMNS = {'difficult': 'difficult', 'crowd': 'crowd', 'ignore': 'ignored'}
_FOOTER = re.compile(r'(?i)(sub|grand )?total|sum|count|end\b|note|合计|总计|小计|共\s*\d')
Rows = Iterable[Any]  # Of a line number, and a cell for each role.


class TableReader:
    """Turns rows whose columns have these roles into images and boxes.

    Args:
        roles: With None for a column that nobody has accounted for.
        classes: Those that the format declares.
    """

    def __init__(self, roles: Sequence[Any], reading: Reading, classes: Sequence[str] = ()) -> None:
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
        self.unused: dict[int, UnusedColumn] = {}

    def read(self, file: File, rows: Rows, number: Callable[[str], float] = float) -> None:
        """Without a column for the image, the file is named after it."""
        if not self._image_at:
            self._image(file.stem)
        line = 0
        try:
            for line, cells in rows:
                self._add(file, f'{file.name}, line {line}', cells, number)
        except ValueError:
            with at(f'{file.name}, line {line}'):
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
        for k, column in self.unused.items():
            column.see(cells[k], img_id)
        has_box = name or any(cells[k] for k in self._box_at)
        box = [number(cells[k]) for k in self._box_at] if has_box else []
        if {'width', 'height'} <= self._at.keys():
            self._note_size(
                image, [cells[self._at[side]] for side in ('width', 'height')], box, number
            )
        if not box:  # The row only lists an image.
            self._last_bare.append((place, img_id))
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
        return parsed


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


# ---- A table whose header names its columns


def _sheet(source: Source) -> Sheet | None:
    def merit(cells: list[str]) -> int:
        return max(len(set(map(role_of, cells)) - {None}) - 1, 0)

    return read_sheet(source, source.files[0], merit)


def _holds(source: Source) -> str | None:
    if len(source.files) > 1:
        return None
    source.limit_rows()
    sheet, file = _sheet(source), source.files[0]
    roles = list(map(role_of, sheet.header)) if sheet else []
    # A DOTA file may have such a title too, but it has no column for the image.
    if not sheet or ('image' not in roles and (file.suffix == '.txt' or 'x4' in roles)):
        return None
    keys = set(map(column_key, sheet.header))
    if 'cause' in keys:
        raise InputError(
            f'{file.name}: holds the outcomes of an evaluation, which are not read again'
        )
    if 'isgroupof' in keys:
        raise InputError(
            f'{file.name}: holds labels of Open Images, which are not scored. That benchmark '
            'labels only some classes in each image, and has a hierarchy of classes.'
        )
    return RESULTS if 'score' in roles else EITHER


def _read(source: Source, reading: Reading) -> ParsedInput:
    sheet, file = _sheet(source), source.files[0]
    assert sheet
    return read_table(sheet, file, reading, source.path)


def read_table(sheet: Sheet, file: File, reading: Reading, path: Path | None) -> ParsedInput:
    """``path`` is that of a file, for which ``--columns`` can settle a doubt."""
    roles = with_box_sizes(list(map(role_of, sheet.header)))

    def refusal(problem: Any, suggested: Sequence[Any]) -> InputError:
        remedy = 'Rename, drop or add columns; reset_index() makes a column of an index.'
        if path:
            flag = columns_flag(path, suggested)
            remedy = (
                f'Give each column its role in order, with - for one that does not matter: {flag}'
            )
        header = ', '.join(sheet.header)[:200]
        return InputError(f'{file.name}: {problem}. The header is {header}. {remedy}')

    twins = _twins(sheet.header, roles)
    roles = [None if k in twins else role for k, role in enumerate(roles)]
    try:
        if 'image' not in roles:
            raise ValueError('expected the columns image, class, and those of a box')
        if reading.holds == RESULTS and 'score' not in roles:
            raise ValueError('predictions need a score column')
        heading = column_key(sheet.header[roles.index('angle')]) if 'angle' in roles else ''
        reader = TableReader(roles, _in_stated_unit(reading, heading))
    except ValueError as error:
        raise refusal(error, roles) from None
    unknown = [k for k, role in enumerate(roles) if role is None and k not in twins]
    reader.unused = {k: UnusedColumn(sheet.header[k]) for k in unknown}
    pairs: dict[int, set[tuple[str, str]]] = {k: set() for k in twins}
    reader.read(file, _watched(sheet.rows, twins, pairs), sheet.number)
    for k, first in twins.items():
        if not _is_its_number(pairs[k]):
            names = f'{sheet.header[first]!r} and {sheet.header[k]!r}'
            joined = [*roles[:k], 'image', *roles[k + 1 :]] if roles[first] == 'image' else roles
            raise refusal(f'both {names} could be the {roles[first]}', joined)
    for k, column in reader.unused.items():
        if role := column.possible_role(roles, reader.layout):
            problem = f'the column {column.name!r} is not known, and could be {_COULD_BE[role]}'
            raise refusal(problem, [*roles[:k], role, *roles[k + 1 :]])
    names_unused = [sheet.header[k] for k in sorted([*unknown, *twins]) if sheet.header[k]]
    notes = [note('columns_unused', file=Path(file.name).name, names=some(names_unused, 10))]
    return _of_one_file(reader.parsed(notes if names_unused else []))


_COULD_BE = {
    'class': 'the class',
    'score': 'a score',
    'angle': 'an angle',
    'ignore': 'a flag',
    'image': "a part of the image's name",
}


def _twins(header: list[str], roles: list[Any]) -> dict[int, int]:
    """Each column whose role another has, with that other. A name comes before a number."""
    twins = {}
    for role in set(roles) - {None}:
        places = [k for k, other in enumerate(roles) if other == role]
        places.sort(key=lambda k: bool(re.search('(id|class|cls|frame)$', column_key(header[k]))))
        twins.update(dict.fromkeys(places[1:], places[0]))
    return twins


def _watched(rows: Rows, twins: dict[int, int], pairs: dict[int, set[tuple[str, str]]]) -> Rows:
    for line, cells in rows:
        for k, first in twins.items():
            pairs[k].add((cells[first], cells[k]))
        yield line, cells


def _is_its_number(pairs: set[tuple[str, str]]) -> bool:
    """Whether a second column only numbers the names of a first, as class_id does class_name."""
    pairs = pairs - {('', '')}
    names, numbers = ({pair[side] for pair in pairs} for side in (0, 1))
    is_one_to_one = len(names) == len(numbers) == len(pairs)
    return is_one_to_one and all(map(is_number, numbers)) and not any(map(is_number, names))


def _in_stated_unit(reading: Reading, heading: str) -> Reading:
    if 'rad' in heading:
        return replace(reading, angles='radians')
    if 'deg' in heading:  # --angles may still say that they turn the other way.
        unit = reading.angles.replace('radians', 'degrees')
        return replace(reading, angles=unit, only_large_angles=False)
    return reading


def _of_one_file(parsed: ParsedInput) -> ParsedInput:
    lists_empty = len(np.unique(parsed.boxes.image)) < len(parsed.images)
    return numbers_as_labels(replace(parsed, omits_empty=not lists_empty))


# ---- A table whose columns the user names


def _read_stated(source: Source, reading: Reading) -> ParsedInput:
    words = source.columns or []
    roles = stated_roles(words)
    heading = column_key(words[roles.index('angle')]) if 'angle' in roles else ''
    with at(f'--columns for {source.path}'):
        reader = TableReader(roles, _in_stated_unit(reading, heading))
    source.limit_rows()
    places = [k for k, role in enumerate(roles) if role in reader.layout]
    for file in source.files if 'image' in roles else one_for_each_image(source):
        sheet = read_by_place(source, file, len(roles), places)
        reader.read(file, sheet.rows, sheet.number)
    if 'image' in roles:
        return _of_one_file(reader.parsed())
    return numbers_as_labels(reader.parsed(may_omit_empty=True))


def _holds_stated(source: Source) -> str | None:
    if source.columns is None:
        return None
    return RESULTS if 'score' in stated_roles(source.columns) else LABELS


FORMAT = Format('CSV', ('csv',), None, SUFFIXES, _holds, _read)
STATED = Format(
    note('format_columns'),
    ('csv', 'text'),
    None,
    SUFFIXES,
    _holds_stated,
    _read_stated,
    'Its --columns have no score.',
)
