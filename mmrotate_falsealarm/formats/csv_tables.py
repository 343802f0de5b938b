"""Tables whose columns are named: by a header, or by the user."""

from __future__ import annotations

import re
import shlex
from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Iterable, NamedTuple

import numpy as np

from ..files.rows import is_number
from ..files.sheets import Sheet, column_key, read_by_place, read_sheet
from ..files.source import File, Source
from ..messages import InputError, at, note, some
from .box_rows import Rows, TableReader, numbers_as_labels
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading, one_for_each_image
from .roles import (
    SKIP,
    OwnColumn,
    columns_flag,
    layout_of,
    names_images,
    role_of,
    roles_in,
    stated_roles,
    with_box_sizes,
    with_frames_settled,
)

SUFFIXES = ('.csv', '.tsv', '.txt')
_LONGEST_FLAG = 20  # Columns that a message gives the roles of, one by one.


def _sheet(source: Source) -> Sheet | None:
    def merit(cells: list[str]) -> int:
        return max(len(set(roles_in(cells, source.named_roles)) - {None}) - 1, 0)

    return read_sheet(source, source.files[0], merit)


def _holds(source: Source) -> str | None:
    if len(source.files) > 1:
        return None
    source.limit_rows()
    sheet, file = _sheet(source), source.files[0]
    roles = roles_in(sheet.header, source.named_roles) if sheet else []
    # A DOTA file may have such a title too, but it has no column for the image.
    if not sheet or (
        not names_images(roles) and (file.suffix == '.txt' or 'x4' in roles) and 'lon' not in roles
    ):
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
    roles = roles_in(sheet.header, source.named_roles)
    return read_table(
        Table(sheet.header, roles, [(file, sheet.rows)], sheet.number), reading, source
    )


class Table(NamedTuple):
    header: list[str]
    roles: list[Any]
    files: Iterable[tuple[File, Rows]]
    number: Callable[[str], float] = float
    is_layer: bool = False  # Then its last column holds the shapes.


def read_table(
    table: Table, reading: Reading, source: Source | None, name: str = ''
) -> ParsedInput:
    """Without a ``source``, it is a DataFrame of this ``name``, for which no flag can help."""
    header, roles, name = (
        table.header,
        with_frames_settled(with_box_sizes(table.roles), reading.events),
        name or str(source and source.path),
    )
    if source and (absent := source.named_roles.keys() - set(map(column_key, header))):
        raise InputError(f'--columns: {name} has no column {min(absent)!r}, but {some(header, 20)}')
    twins = _twins(header, roles)
    roles = [None if k in twins else role for k, role in enumerate(roles)]

    def refusal(problem: Any, place: int | None = None, role: str = '') -> InputError:
        remedy = _remedy(table._replace(roles=roles), source, place, role)
        shown = header[:-1] if table.is_layer else header
        return InputError(f'{name}: {problem}. The header is {", ".join(shown)[:200]}. {remedy}')

    try:
        layout = layout_of(roles)
        if not (names_images(roles) or table.is_layer or layout[0] == 'lon'):
            raise ValueError('expected the columns image, class, and those of a box')
        if reading.holds == RESULTS and 'score' not in roles:
            raise ValueError('predictions need a score column. If they have none, add one of 1s')
    except ValueError as error:
        raise refusal(error) from None
    own = _own(header, roles, layout, reading)
    heading = column_key(header[roles.index('angle')]) if 'angle' in roles else ''
    unit = 'feature' if table.is_layer else 'line'
    reader = TableReader(roles, _in_stated_unit(reading, heading), own=own, unit=unit)
    pairs: dict[int, set[tuple[str, str]]] = {k: set() for k in twins}
    for file, rows in table.files:
        reader.read(file, _watched(rows, twins, pairs) if twins else rows, table.number)
    for k, first in twins.items():
        if not (_is_its_number(pairs[k]) or reading.names(header[k])):
            problem = f'both {header[first]!r} and {header[k]!r} could be the {roles[first]}'
            raise refusal(
                problem, *((k, 'image') if roles[first] == 'image' else (first, roles[first]))
            )
    parsed = reader.parsed(is_on_map=table.is_layer)
    columns = {
        k: OwnColumn(n, parsed.boxes.attributes[n], parsed.boxes.image) for k, n in own.items()
    }
    for k, column in columns.items():
        if (
            roles[k] is None
            and k not in twins
            and (role := _possible_role(column, roles, layout, reading, not source))
        ):
            problem = f'the column {column.name!r} is not known, and could be {_COULD_BE[role]}'
            raise refusal(problem, k, role)
    return _with_own_columns(parsed, columns.values(), Path(name).name, roles)


def _own(
    header: list[str], roles: list[Any], layout: list[str], reading: Reading
) -> dict[int, str]:
    """The columns about the boxes. Of those with a role that is not used, only ones that an option
    names."""
    places = {}
    for k, (name, role) in enumerate(zip(header, roles)):
        is_free = role in (None, 'track') and not re.fullmatch(r'(Unnamed: \d+)?', name)
        if is_free or (reading.names(name) and role not in (*layout, 'image', 'class')):
            places[name if role != 'track' or role_of(name) == role else role] = k
    return {k: name for name, k in places.items()}


def _possible_role(
    column: OwnColumn, roles: list[Any], layout: list[str], reading: Reading, is_alone: bool
) -> str | None:
    """Where the table's shape leaves a real doubt. If it ``is_alone``, no other side is seen."""
    key = column_key(column.name)
    if reading.names(column.name):
        return None
    if reading.events and 'track' not in roles and column.could_be_a_track:
        return 'track'
    is_on_both = key in reading.other_columns or (is_alone and column.sounds_like_a_name)
    is_of_images = is_on_both and (names_images(roles) or column.sounds_like_a_name)
    if is_of_images and (reading.other_columns.get(key) or column.splits_images):
        return 'image'
    if 'class' not in roles and len(reading.classes or ()) != 1 and column.could_be_a_name:
        return 'class'
    return 'angle' if layout == ['cx', 'cy', 'w', 'h'] and column.holds_numbers else None


_COULD_BE = {
    'track': 'the track',
    'class': 'the class',
    'angle': 'an angle',
    'image': "a part of the image's name",
}


def _remedy(table: Table, source: Source | None, place: int | None, role: str) -> str:
    """For a column that could have a role, or else for any."""
    if source is None:
        return 'Rename, drop or add columns; reset_index() makes a column of an index.'
    one_class = ' If there is only one class, name it with --classes.' if role == 'class' else ''
    if table.is_layer or len(table.header) > _LONGEST_FLAG:
        named = f'{role or "ROLE"}:{"NAME" if place is None else table.header[place]}'
        flag = shlex.quote(f'{source.path}={named}')
        return f'Give a column its role as in --columns {flag}, or - for none.{one_class}'
    roles = [role if k == place else other for k, other in enumerate(table.roles)]
    return (
        f'{one_class.strip()} Give each column its role in order, with - for one that does not '
        f'matter: {columns_flag(source.path, roles)}'
    ).strip()


def _with_own_columns(
    parsed: ParsedInput, columns: Iterable[OwnColumn], name: str, roles: list[Any]
) -> ParsedInput:
    filled = [column for column in columns if not column.is_empty and column.name != 'track']
    parsed = replace(parsed, own_columns={column_key(c.name): c.splits_images for c in filled})
    if filled:
        parsed = parsed.noting(
            note('own_columns', file=name, names=some([c.name for c in filled], 10))
        )
    return _of_one_file(parsed) if names_images(roles) else _of_named_files(parsed)


def _of_named_files(parsed: ParsedInput) -> ParsedInput:
    """Each file is an image."""
    return numbers_as_labels(replace(parsed, is_one_image=len(parsed.images) == 1))


def _twins(header: list[str], roles: list[Any]) -> dict[int, int]:
    """Each column whose role another has, with that other. A name comes before a number."""
    twins = {}
    for role in set(roles) - {None, SKIP}:
        places = [k for k, other in enumerate(roles) if other == role]
        keys = {k: column_key(header[k]) for k in places}
        places.sort(key=lambda k: (keys[k].endswith('id'), keys[k].endswith(('class', 'cls'))))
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
    roles = with_frames_settled(stated_roles(words), reading.events or len(source.files) > 1)
    roles = [role or 'image' for role in roles]
    heading = column_key(words[roles.index('angle')]) if 'angle' in roles else ''
    with at(f'--columns for {source.path}'):
        places = [k for k, role in enumerate(roles) if role in layout_of(roles)]
    source.limit_rows()
    header = read_by_place(source, source.files[0], len(roles), places).header
    own = {k: name for k, name in enumerate(header) if roles[k] == SKIP and reading.names(name)}
    own.update({k: role for k, role in enumerate(roles) if role == 'track'})
    reader = TableReader(roles, _in_stated_unit(reading, heading), own=own)
    for file in source.files if {'image', 'video'} & set(roles) else one_for_each_image(source):
        sheet = read_by_place(source, file, len(roles), places)
        reader.read(file, sheet.rows, sheet.number)
    if names_images(roles):
        return _of_one_file(reader.parsed())
    return _of_named_files(reader.parsed(may_omit_empty=True))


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
