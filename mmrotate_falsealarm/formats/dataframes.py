"""A DataFrame with the columns of a CSV file, which the table reader reads."""

from __future__ import annotations

import io
from dataclasses import replace
from typing import Any

from ..data.arrays import Record
from ..files.sheets import Sheet
from ..files.source import File
from ..messages import InputError
from .csv_tables import Table, read_table
from .reader import LABELS, RESULTS, Reading
from .roles import role_of, roles_in


def is_frame(value: Any) -> bool:
    return hasattr(value, 'columns') and hasattr(value, 'itertuples')


def frame_records(frame: Any, side: str, reading: Reading) -> list[Record]:
    """``side`` names the argument, which is the ground truths or some predictions."""
    header = list(map(str, frame.columns))
    cells = frame.astype(str).where(frame.notna(), '')  # A float32 keeps its shortest digits.
    rows = enumerate(map(list, cells.itertuples(index=False, name=None)), 1)
    file = File(side, side, '', 0, io.BytesIO)
    holds = LABELS if side == 'ground_truths' else RESULTS
    table = Table(header, roles_in(header, {}), [(file, rows)], Sheet(header, rows, ',').number)
    parsed = read_table(table, replace(reading, holds=holds), None, side)
    if parsed.is_on_map or hasattr(frame, 'crs'):
        raise InputError(f'{side} is on a map: save it as a file, and read it with formats.load')
    for place, name in enumerate(header):  # Ids that are numbers stay numbers.
        if role_of(name) in ('image', 'frame') and frame.dtypes.iloc[place].kind in 'iu':
            if set(parsed.images.ids) == set(cells.iloc[:, place]):
                images = replace(parsed.images, ids=list(map(int, parsed.images.ids)))
                parsed = replace(parsed, images=images)
            break
    records: list[Any] = parsed.records()
    if names := parsed.classes:
        for record in records:
            for key in record.keys() & {'labels', 'labels_ignore'}:
                record[key] = [names[label] for label in record[key]]
    return records
