"""Formats with a text file for each image, whose columns are fixed. ``box_rows.py`` reads them."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Callable, Iterator

from ..data.names import class_finder
from ..files.rows import Rows, first_rows, is_number, malformed
from ..files.source import File, Source
from ..messages import InputError, note
from .box_rows import TableReader
from .collector import REGION
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading, one_for_each_image
from .videos import Video, with_videos

_CORNERS = ['xmin', 'ymin', 'xmax', 'ymax']
VISDRONE_CLASSES = (
    *('pedestrian', 'people', 'bicycle', 'car', 'van', 'truck', 'tricycle', 'awning-tricycle'),
    *('bus', 'motor'),
)
_NEIGHBOURS = {'Van': 'Car', 'Person_sitting': 'Pedestrian'}  # KITTI ignores each as that class.
OTHERS = 11  # VisDrone's toolkit scores no object of this category.


def mostly(source: Source, test: Callable[[list[str]], Any]) -> list[list[str]]:
    """The first rows that pass a test, if most do."""
    rows = first_rows(source)
    passing = list(filter(test, rows))
    return passing if 2 * len(passing) > len(rows) else []


def _read_files(
    source: Source, reader: TableReader, as_cells: Callable[[list[str]], Any], expected: str
) -> ParsedInput:
    """``as_cells`` gives the cells of each box that a row stands for, or None for a wrong row."""
    source.limit_rows()
    rows = Rows(source)

    def cells_of(file: File) -> Iterator[tuple[int, list[str]]]:
        for line, fields in rows.of(file):
            if (boxes := as_cells(fields)) is None:
                raise malformed(file, line, fields, expected)
            yield from ((line, cells) for cells in boxes)

    for file in one_for_each_image(source):
        reader.read(file, cells_of(file))
    return reader.parsed(rows.title_notes(), may_omit_empty=True)


# ---- name [score] x1 y1 x2 y2 [difficult]


def _name_and_numbers(fields: list[str]) -> tuple[list[str], list[str]]:
    """A name may have several words."""
    if fields[-1].lower() == 'difficult':
        fields = [*fields[:-1], '1']
    end = max((k + 1 for k, field in enumerate(fields) if not is_number(field)), default=0)
    return fields[:end], fields[end:]


def _holds_named(source: Source) -> str | None:
    def fits(fields: list[str]) -> bool:
        name, numbers = _name_and_numbers(fields)
        return bool(name) and len(numbers) in (4, 5, 6) and not any(map(is_number, name))

    rows = [_name_and_numbers(fields)[1] for fields in mostly(source, fits)]
    if not rows:
        return None
    if all(len(numbers) == 6 for numbers in rows):
        return None
    with_flag = sum(len(numbers) == 4 or numbers[-1] in ('0', '1') for numbers in rows)
    return LABELS if 2 * with_flag >= len(rows) else RESULTS


def _read_named(source: Source, reading: Reading) -> ParsedInput:
    scored = reading.holds == RESULTS

    def as_cells(fields: list[str]) -> list[list[str]] | None:
        name, numbers = _name_and_numbers(fields)
        if not scored and len(numbers) == 4:
            numbers.append('0')
        is_sound = name and len(numbers) == 5 and (scored or numbers[-1] in ('0', '1'))
        return [[' '.join(name), *numbers]] if is_sound else None

    roles = ['class', 'score', *_CORNERS] if scored else ['class', *_CORNERS, 'difficult']
    expected = 'a class, a score and x1 y1 x2 y2' if scored else 'a class and x1 y1 x2 y2'
    try:
        parsed = _read_files(source, TableReader(roles, reading), as_cells, expected)
        return (
            parsed if source.format else replace(parsed, box_format='xyxy').noting(note('corners'))
        )
    except InputError as error:
        raise InputError(
            f'{str(error).rstrip(".")}. If the columns are others, name them in order with '
            '--columns. A class that ends in a number needs a hyphen before it.'
        ) from None


# ---- KITTI


def _kitti_row(fields: list[str]) -> tuple[list[str], str, list[str]] | None:
    """In the tracking benchmark, the frame and the track; then the class and the numbers."""
    place = fields[:2] if all(map(is_number, fields[:2])) else []
    name, numbers = _name_and_numbers(fields[len(place) :] or fields)
    is_sound = name and len(numbers) in (14, 15) and not is_number(name[0])
    return (place, ' '.join(name), numbers) if is_sound else None


def _kitti_rows(source: Source) -> list[Any]:
    return list(map(_kitti_row, mostly(source, _kitti_row)))


def _holds_kitti(source: Source) -> str | None:
    rows = [numbers for _, _, numbers in _kitti_rows(source)]
    if not rows or len(rows[0]) == 14:
        return LABELS if rows else None
    return EITHER if len({row[-1] for row in rows}) == 1 else RESULTS  # Datumaro's labels end in 1.


def _read_kitti(source: Source, reading: Reading) -> ParsedInput:
    scored, excused = reading.holds == RESULTS, []
    is_named = class_finder([*reading.known_classes, *(reading.classes or ())])
    of_video = ['frame', 'track'] if any(place for place, _, _ in _kitti_rows(source)) else []

    def as_cells(fields: list[str]) -> list[list[str]] | None:
        row = _kitti_row(fields)
        if row is None or len(row[0]) != len(of_video) or (scored and len(row[2]) < 15):
            return None
        place, name, numbers = row
        box, is_region = numbers[3:7], name.lower() == 'dontcare'
        if scored:
            return [] if is_region else [[name, *box, numbers[-1], *place]]
        own = [*(['', ''] if is_region else numbers[:2]), *place]
        if name not in _NEIGHBOURS:
            return [[REGION if is_region else name, *box, '0', *own]]
        excused.append(name)
        ignored = [_NEIGHBOURS[name], *box, '1', *own]
        return [[name, *box, '0', *own], ignored] if is_named(name) >= 0 else [ignored]

    roles = ['class', *_CORNERS, *(['score'] if scored else ['ignore', 'truncated', 'occluded'])]
    roles += of_video
    own = {k: role for k, role in enumerate(roles) if role in ('truncated', 'occluded', 'track')}
    expected = f'{15 + scored + len(of_video)} fields'
    parsed = _read_files(source, TableReader(roles, reading, own=own), as_cells, expected)
    if of_video:
        parsed = with_videos(parsed, [Video(file.stem, first_frame=0) for file in source.files])
    return parsed.noting(note('kitti_neighbours', count=len(excused))) if excused else parsed


# ---- VisDrone


def _is_visdrone(fields: list[str]) -> bool:
    if len(fields) != 8 or not all(map(is_number, fields)):
        return False
    score, category, *parts_hidden = map(float, fields[4:])
    return 0 <= score <= 1 and category in range(OTHERS + 1) and set(parts_hidden) <= {-1, 0, 1, 2}


def _holds_visdrone(source: Source) -> str | None:
    rows = mostly(source, _is_visdrone)
    if not rows:
        return None
    return RESULTS if any(0 < float(row[4]) < 1 or float(row[6]) < 0 for row in rows) else EITHER


def _read_visdrone(source: Source, reading: Reading) -> ParsedInput:
    scored, others = reading.holds == RESULTS, []

    def as_cells(fields: list[str]) -> list[list[str]] | None:
        if not _is_visdrone(fields):
            return None
        category = int(float(fields[5]))
        if category == OTHERS or (scored and category == 0):
            others.append(category)
            return []
        name = VISDRONE_CLASSES[category - 1] if category else REGION
        return [
            [*fields[:4], fields[4] if scored else str(float(fields[4]) == 0), name, *fields[6:]]
        ]

    roles = ['xmin', 'ymin', 'w', 'h', 'score' if scored else 'ignore', 'class']
    expected = 'left, top, width, height, score, category, truncation and occlusion'
    reader = TableReader(
        roles, reading, VISDRONE_CLASSES, {} if scored else {6: 'truncation', 7: 'occlusion'}
    )
    parsed = _read_files(source, reader, as_cells, expected)
    notes = [note('visdrone_others', count=len(others))] if others else []
    return replace(parsed, in_label_order=True, notes=[*parsed.notes, *notes])


NAMED = Format(
    note('format_texts'),
    ('text',),
    EITHER,
    ('.txt',),
    _holds_named,
    _read_named,
    'Predictions have a score after the class.',
)
KITTI = Format(
    'KITTI',
    ('kitti',),
    EITHER,
    ('.txt',),
    _holds_kitti,
    _read_kitti,
    "KITTI's results end with a score.",
)
VISDRONE = Format('VisDrone', ('visdrone',), EITHER, ('.txt',), _holds_visdrone, _read_visdrone)
