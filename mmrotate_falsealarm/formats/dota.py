"""DOTA's ``labelTxt``: a file for each image, with rows ``x1 y1 … x4 y4 class [difficulty]``."""

from __future__ import annotations

from array import array

import numpy as np

from ..data.columns import Boxes, Images
from ..data.names import MAX_CLASSES, Finder, class_finder, class_key
from ..files.rows import Rows, first_rows, is_number, malformed, numbers
from ..files.source import File, Source
from ..messages import some
from .reader import LABELS, Format, ParsedInput, Reading, one_for_each_image

_ROW = '8 coordinates and a class name'


def _holds(source: Source) -> str | None:
    rows = first_rows(source)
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
    tails: dict[tuple[str, ...], tuple[int, bool]] = {}  # Rows end in few ways: parse each once.
    names: dict[str, tuple[int, str, str]] = {}
    image, boxes, kinds = array('i'), array('d'), array('i')
    for number, file in enumerate(files):
        for line, fields in rows.of(file):
            box, tail = numbers(fields[:8], 8), tuple(fields[8:])
            if box is None or not tail:
                raise malformed(file, line, _leading_numbers(fields), _ROW)
            if tail not in tails:
                name, difficult = _name_and_difficulty(tail, find, file, line)
                if classes is None:
                    new = len(names), name, f'{file.name}, line {line}'
                    if (label := names.setdefault(class_key(name), new)[0]) == MAX_CLASSES:
                        raise file.error(line, f'more classes than the limit of {MAX_CLASSES:,}')
                elif (label := find(name)) < 0:
                    raise file.error(
                        line, f'{name!r} is not among the classes: {some(classes, 20)}'
                    )
                tails[tail] = label, difficult
            image.append(number)
            boxes.fromlist(box)
            kinds.extend(tails[tail])

    labels, flags = np.asarray(kinds).reshape(-1, 2).T
    gsd = [numbers(rows.gsd.get(file.name, '').split(), 1) or [np.nan] for file in files]
    coords = np.asarray(boxes).reshape(-1, 8)
    parsed = ParsedInput(
        Images.of([file.stem for file in files], gsd=np.ravel(gsd)),
        Boxes(np.asarray(image), coords, labels.copy(), difficult=flags > 0),
        [name for _, name, _ in names.values()] if classes is None else list(classes),
        origins={name: place for _, name, place in names.values()},
        notes=rows.title_notes(),
    )
    return parsed.labelled_as([names[key][1] for key in sorted(names)]) if names else parsed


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
FORMAT = Format('DOTA labelTxt', ('.txt', '.csv', '.tsv'), _holds, _read, _HINT, edited_as='dota')
