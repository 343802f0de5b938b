"""Which format an input has, and whether it holds labels or results."""

from __future__ import annotations

from itertools import islice
from typing import Any, NamedTuple

import numpy as np

from ..options import InputError
from .coco import read_json
from .contents import image_files
from .dota import TASK_FILE
from .source import Source, is_number

_ROWS_TO_SEE = 200


class Kind(NamedTuple):
    format: str  # 'dota', 'task', 'yolo', 'json' or 'pickle'
    holds: str | None  # 'labels' or 'results'; None where it could be either.
    data: Any = None  # The parsed JSON.


def recognise(source: Source) -> Kind:
    if source.suffix in ('.pkl', '.pickle'):
        return Kind('pickle', None)
    if source.suffix == '.json':
        data = read_json(source)
        return Kind('json', 'results' if isinstance(data, list) else 'labels', data)
    if source.suffix not in ('', '.zip', '.txt', '.csv', '.tsv'):
        raise InputError(f'{source.path}: expected a folder, or a .zip, .txt, .json or .pkl file')
    if any(TASK_FILE.fullmatch(file.stem) for file in source.files):
        return Kind('task', 'results')

    every_row = (fields for file in image_files(source) for _, fields in source.rows(file))
    rows = list(islice(every_row, _ROWS_TO_SEE))
    if not rows:
        return Kind('yolo', None)
    # By majority, so that a damaged row is reported by the right reader.
    numeric = [row for row in rows if all(map(is_number, row))]
    if 2 * len(numeric) <= len(rows):
        if all(len(row) in (6, 10) and all(map(is_number, row[1:])) for row in rows):
            raise InputError(
                f'{source.path}: the rows look like DOTA results, whose files must be named '
                'Task1_<class>.txt, or Task2_<class>.txt for horizontal boxes'
            )
        return Kind('dota', 'labels')
    width = int(np.bincount([len(row) for row in numeric]).argmax())
    table = np.array([list(map(float, row)) for row in numeric if len(row) == width])
    # Where DOTA's classes are numbers too, they follow the coordinates, and YOLO's precede them.
    after = table[:, 8:]
    if (after == np.floor(after)).all() and after.max(initial=-1) < table[:, 0].max():
        normalised = np.median(table) <= 1
        if not normalised:
            return Kind('dota', 'labels')
    return Kind('yolo', {9: 'labels', 10: 'results'}.get(width))
