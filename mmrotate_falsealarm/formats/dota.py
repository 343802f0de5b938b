"""DOTA's ``labelTxt``: a file for each image, with rows ``x1 y1 … x4 y4 class [difficulty]``."""

from __future__ import annotations

import re

import numpy as np

from ..data.names import Finder, class_finder
from ..files.json_xml import first_text
from ..files.rows import Rows, first_rows, is_number, malformed, numbers
from ..files.source import File, Source
from ..messages import at, some
from .collector import Collector
from .reader import LABELS, Format, ParsedInput, Reading, one_for_each_image

_ROW = '8 coordinates and a class name'


def _holds(source: Source) -> str | None:
    rows = first_rows(source)
    if not rows and re.match(r'(?i)(imagesource|gsd)\s*:', first_text(source)):
        return LABELS
    named = [row for row in rows if len(row) > 4 and all(map(is_number, row[:4]))]
    if 2 * sum(not all(map(is_number, row)) for row in named) >= max(len(rows), 1):
        return LABELS
    # Where DOTA's classes are numbers too, they follow the coordinates, and YOLO's precede them.
    table = [values for row in rows if len(row) in (9, 10) and (values := numbers(row, len(row)))]
    after = np.array([value for row in table for value in row[8:]])
    if 2 * len(table) <= len(rows) or (after != np.floor(after)).any():
        return None
    in_pixels = np.median([row[:8] for row in table]) > 1
    return LABELS if in_pixels and after.max() < max(row[0] for row in table) else None


def _read(source: Source, reading: Reading) -> ParsedInput:
    files, rows, classes = one_for_each_image(source), Rows(source), reading.classes
    source.limit_rows()
    find = class_finder(reading.known_classes if classes is None else classes)
    collector = Collector(reading, ['difficult'], classes or ())
    tails: dict[tuple[str, ...], tuple[str, bool]] = {}  # Rows end in few ways: parse each once.
    for file in files:
        boxes, kinds = [], []
        for line, fields in rows.of(file):
            box, tail = numbers(fields[:8], 8), tuple(fields[8:])
            if box is None or not tail:
                raise malformed(file, line, _leading_numbers(fields), _ROW)
            if tail not in tails:
                name, difficult = _name_and_difficulty(tail, find, file, line)
                with at(f'{file.name}, line {line}') as place:
                    if classes is not None and find(name) < 0:
                        raise ValueError(f'{name!r} is not among the classes: {some(classes, 20)}')
                    tails[tail] = (classes[find(name)] if classes else name), difficult
                    collector.label_of(tails[tail][0], place)
            boxes.append(box)
            kinds.append(tails[tail])
        image = collector.image(file.stem, gsd=rows.gsd.get(file.name))
        names, flags = [name for name, _ in kinds], [flag for _, flag in kinds]
        collector.add_all([image] * len(boxes), names, boxes, difficult=flags)
    return collector.parsed(rows.title_notes())


def _leading_numbers(fields: list[str]) -> list[str]:
    """A label row less its difficulty, which would be miscounted as a coordinate."""
    named = len(fields) > 1 and fields[-1].isdigit() and not is_number(fields[-2])
    return fields[:-1] if named else fields


def _name_and_difficulty(
    tail: tuple[str, ...], find: Finder, file: File, line: int
) -> tuple[str, bool]:
    """Split what follows the coordinates. Names may hold spaces, and known ones numbers too."""
    words, difficulty = tail, 0.0
    if len(tail) > 1 and is_number(tail[-1]):
        last, short = float(tail[-1]), find(' '.join(tail[:-1])) >= 0
        if last.is_integer() and find(' '.join(tail)) < 0 and (short or last < 10):
            words, difficulty = tail[:-1], last
    name = ' '.join(words)
    # A name may end in a large number, as Boeing 737 does.
    ends_in_model = len(words) > 1 and words[-1].isdecimal() and float(words[-1]) >= 10
    if find(name) < 0 and any(map(is_number, words[:-1] if ends_in_model else words)):
        hint = 'A class with a number in its name must be in --classes, as it is written here'
        if len(tail) > 6:
            hint = 'Decimals need a point, not a comma'
        found = ' '.join(tail)[:80]
        raise file.error(line, f'expected {_ROW}, found {found!r} after 8 numbers. {hint}.')
    return name, difficulty > 0


_HINT = "DOTA's results have one file for each class, named Task1_<class>.txt."
FORMAT = Format(
    'DOTA labelTxt',
    ('dota',),
    LABELS,
    ('.txt', '.csv', '.tsv'),
    _holds,
    _read,
    _HINT,
    edited_as='dota',
)
