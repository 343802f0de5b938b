"""YOLO-OBB text: one file for each image, with rows ``class x1 y1 … x4 y4 [score]``."""

from __future__ import annotations

from typing import Sequence

import numpy as np

from .contents import MAX_CLASSES, Contents, image_files
from .names import read_lines
from .source import Source, SourceLike, as_source, malformed, numbers


def read_yolo(
    source: SourceLike,
    classes: Sequence[str] | None = None,
    *,
    scores: bool = False,
    encoding: str = 'utf-8',
) -> Contents:
    """Read labels or, with ``scores``, predictions. Coordinates stay as they are written."""
    source = as_source(source, encoding)
    files = image_files(source)
    expected = 'a class number' + (
        ', 8 coordinates and a score' if scores else ' and 8 coordinates'
    )
    # A prediction may have a class that the data set lacks; a label may not.
    limit = MAX_CLASSES if scores or classes is None else len(classes)
    image, rows = [], []
    for number, file in enumerate(files):
        for line, fields in source.rows(file):
            values = numbers(fields, 9 + scores)
            if values is None:
                raise malformed(file, line, fields, expected)
            if not (values[0].is_integer() and 0 <= values[0] < limit):
                raise file.error(line, f'expected a class from 0 to {limit - 1}, found {fields[0]}')
            image.append(number)
            rows.append(values)
    table = np.array(rows, np.float64).reshape(-1, 9 + scores)
    return Contents(
        'YOLO-OBB predictions' if scores else 'YOLO-OBB labels',
        [file.stem for file in files],
        np.array(image, np.int32),
        table[:, 1:9],
        table[:, 0].astype(np.int64),
        scores=table[:, 9] if scores else None,
        normalised=len(table) > 0 and bool(np.median(table[:, 1:9]) < 1.5),
        notes=source.title_notes(),
    )


def classes_beside(source: Source) -> list[str] | None:
    """The ``classes.txt`` that labelling tools keep among YOLO labels."""
    path = source.path / 'classes.txt'
    return read_lines(path, source.encoding) if path.is_file() else None
