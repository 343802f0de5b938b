"""Results with a file for each class: DOTA's ``Task1_`` and ``Task2_``, and VOC's ``comp4_det_``.

A row is ``image score`` and then 8 coordinates for Task1, or ``x1 y1 x2 y2`` for the others.
"""

from __future__ import annotations

import re
from array import array
from pathlib import PurePath

import numpy as np

from ..data.columns import Boxes, Images, numbered
from ..data.names import Finder, class_key, image_finder
from ..files.rows import Block, Rows, fields_of, first_rows, is_number, malformed, numbers
from ..files.source import File, Source
from ..geometry.shapes import faults
from ..messages import InputError, note
from .reader import RESULTS, Format, ParsedInput, Reading

_NAME = re.compile(r'(?:task([12])[_ -]+|comp\d(?:[_-].+?)?_det_[^_]+_)(.+)', re.IGNORECASE)
_LOADTXT_DROPS_COLUMNS = np.lib.NumpyVersion(np.__version__) < '1.23.0'
_SUFFIXES = ('.txt', '.csv', '.tsv')


def _holds(source: Source) -> str | None:
    return (
        RESULTS if any(_NAME.fullmatch(PurePath(file.name).stem) for file in source.files) else None
    )


def looks_like_results(rows: list[list[str]]) -> bool:
    return bool(rows) and all(len(row) in (6, 10) and all(map(is_number, row[1:])) for row in rows)


def _read(source: Source, reading: Reading) -> ParsedInput:
    width, files = _class_files(source)
    source.limit_rows()
    rows, find = Rows(source), image_finder(reading.known_ids)
    ids: dict[str, int] = {}
    image, scores_read, boxes_read, counts = array('i'), array('d'), array('d'), []
    for file in files.values():
        counts.append(0)
        for block in rows.blocks(file):
            names, values = _clean_block(block[1], width) or _any_block(file, block, width, find)
            image.frombytes(numbered(names, ids).tobytes())
            scores_read.frombytes(values[:, 0].tobytes())
            boxes_read.frombytes(values[:, 1:].tobytes())
            counts[-1] += len(values)
    scores, boxes = np.asarray(scores_read), np.asarray(boxes_read).reshape(-1, width)
    if len(scores) and scores.max() > 1 and ((boxes[:, -1] > 0) & (boxes[:, -1] <= 1)).all():
        raise InputError(f'{source.path}: the score seems to come last; it belongs after the image')
    labels = np.repeat(np.arange(len(files), dtype=np.int32), counts)
    return ParsedInput(
        Images.of(list(ids)),
        Boxes(np.asarray(image), boxes, labels, scores),
        list(files),
        origins={name: file.name for name, file in files.items()},
        notes=rows.title_notes(),
    )


def _class_files(source: Source) -> tuple[int, dict[str, File]]:
    """The number of coordinates, and the files by class name."""
    found = [
        (m[1], m[2], file)
        for file in source.files
        if (m := _NAME.fullmatch(PurePath(file.name).stem))
    ]
    if len({task for task, _, _ in found}) != 1:
        raise InputError(f'{source.path}: expected either Task1_<class>.txt or Task2_<class>.txt')
    source.keep([file for _, _, file in found])
    for file in source.passed_over:
        if file.suffix in _SUFFIXES and file.size and _has_results(source, file):
            raise InputError(
                f'{file.name} seems to hold results, but is not named like {found[0][2].name}. '
                'Rename it, or move it.'
            )
    files: dict[str, tuple[str, File]] = {}
    for _, name, file in found:
        _, other = files.setdefault(class_key(name), (name, file))
        if other is not file:
            raise InputError(f'{other.name} and {file.name} are both for the class {name!r}')
    return 8 if found[0][0] == '1' else 4, dict(files.values())


def _has_results(source: Source, file: File) -> bool:
    try:
        return looks_like_results(first_rows(source, [file])[:3])
    except InputError:  # Such as a read-me in another encoding.
        return False


def _clean_block(text: str, width: int) -> tuple[list[str], np.ndarray] | None:
    """Read lines all at once, if each is a sound row or empty."""
    if '#' in text or not text.strip() or _LOADTXT_DROPS_COLUMNS:
        return None
    layout = np.dtype([('name', object), ('values', np.float64, width + 1)])
    try:
        table = np.loadtxt(text.split('\n'), layout, comments=None, ndmin=1)
    except (ValueError, IndexError):
        return None
    values = table['values']
    is_sound = np.isfinite(values[:, 0]).all() and not faults(values[:, 1:])
    return (table['name'].tolist(), values) if is_sound else None


def _any_block(file: File, block: Block, width: int, find: Finder) -> tuple[list[str], np.ndarray]:
    """Read lines one by one, to pass comments and ids with spaces, and to name a line at fault."""
    names, table, lines = [], [], []
    for line, fields in fields_of([block]):
        words, values = fields[: -width - 1], numbers(fields[-width - 1 :], width + 1)
        name = ' '.join(words)
        if not words or values is None or (any(map(is_number, words[1:])) and find(name) < 0):
            raise malformed(file, line, fields, f'an image, then a score and {width} coordinates')
        names.append(name)
        table.append(values)
        lines.append(line)
    joined = np.array(table, np.float64).reshape(-1, width + 1)
    if fault := faults(joined[:, 1:]):
        raise file.error(lines[fault[0].argmax()], f'the box {fault[1]}')
    return names, joined


FORMAT = Format(note('format_tasks'), ('dota', 'voc'), RESULTS, _SUFFIXES, _holds, _read)
