"""YOLO text: a file for each image, with rows ``class box [score]``.

The box is ``cx cy w h`` for detection, and ``x1 y1 … x4 y4`` for OBB.
"""

from __future__ import annotations

from array import array
from collections import Counter

import numpy as np

from ..data.columns import Boxes, Images
from ..data.names import MAX_CLASSES
from ..files.rows import Rows, first_rows, is_number, malformed, numbers
from ..files.source import Source
from ..geometry.shapes import from_centres
from .reader import EITHER, LABELS, RESULTS, Format, ParsedInput, Reading, one_for_each_image

_HOLDS = {5: LABELS, 6: RESULTS, 9: LABELS, 10: RESULTS}  # By the number of fields.
_NORMALISED = 1.5  # Typical coordinates below this are shares of the image.


def _usual_row(source: Source) -> list[float] | None:
    """A row of the length that most have; an empty one where there is none; None if not YOLO's."""
    rows = first_rows(source)
    numeric = [row for row in rows if all(map(is_number, row))]
    if 2 * len(numeric) <= len(rows):
        return None if rows else []
    width = Counter(map(len, numeric)).most_common(1)[0][0]
    usual = [list(map(float, row)) for row in numeric if len(row) == width]
    return np.median(usual, axis=0).tolist()


def _holds(source: Source) -> str | None:
    row = _usual_row(source)
    if not row:
        return None if row is None else EITHER
    if len(row) in (5, 6) and max(row[1:5]) > _NORMALISED:
        return None  # In pixels, these four numbers could be a box in any of three layouts.
    return _HOLDS.get(len(row))


def read(source: Source, reading: Reading) -> ParsedInput:
    files, rows, scored = one_for_each_image(source), Rows(source), reading.holds == RESULTS
    source.limit_rows()
    width = 4 if len(_usual_row(source) or ()) in (5, 6) else 8
    expected = f'a class number, {width} coordinates' + ' and a score' * scored
    # A prediction may have a class that the data set lacks; a label may not.
    limit = MAX_CLASSES if scored or reading.classes is None else len(reading.classes)
    image, flat = array('i'), array('d')
    for number, file in enumerate(files):
        for line, fields in rows.of(file):
            values = numbers(fields, 1 + width + scored)
            if values is None:
                raise malformed(file, line, fields, expected)
            if not (values[0].is_integer() and 0 <= values[0] < limit):
                raise file.error(line, f'expected a class from 0 to {limit - 1}, found {fields[0]}')
            if width == 4 and min(values[3:5]) < 0:
                raise file.error(line, 'the box has a negative width or height, read as cx cy w h')
            image.append(number)
            flat.fromlist(values)
    table = np.asarray(flat).reshape(-1, 1 + width + scored)
    coords = np.ascontiguousarray(table[:, 1 : 1 + width])
    sample = coords[:: len(table) // 10_000 + 1]
    normalised = len(table) > 0 and bool(np.median(sample) < _NORMALISED)
    if width == 4:
        coords = from_centres(coords)
    scores = table[:, -1].copy() if scored else None
    return ParsedInput(
        Images.of([file.stem for file in files]),
        Boxes(np.asarray(image), coords, table[:, 0].astype(np.int32), scores),
        normalised=normalised,
        omits_empty=len(table) > 0,  # Files that are all empty could be of any format.
        from_ultralytics=len(table) > 0,
        notes=rows.title_notes(),
    )


FORMAT = Format('YOLO', ('.txt',), _holds, read, 'YOLO saves scores with save_conf=True.')
