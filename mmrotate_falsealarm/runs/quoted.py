"""The rows that a paper's table quotes from the literature, as they were typed."""

from __future__ import annotations

from typing import Callable, NamedTuple

from ..files.outputs import PathLike
from ..files.sheets import column_key, read_sheet
from ..files.source import single_file
from ..messages import InputError

_NAMES = ('name', 'model', 'method')


class Quoted(NamedTuple):
    place: str  # The file and the line.
    name: str
    dataset: str
    cells: dict[str, str]  # By the heading. Empty ones are left out.
    number: Callable[[str], float]


def read_quoted(path: PathLike, encoding: str) -> list[Quoted]:
    source, file = single_file(path, encoding)
    sheet = read_sheet(
        source,
        file,
        lambda cells: (
            len(cells) * bool(set(map(column_key, cells)) & set(_NAMES)) * (len(cells) > 1)
        ),
    )
    if sheet is None:
        raise InputError(f'{path}: expected a header such as name,dataset,backbone,mAP')
    keys = list(map(column_key, sheet.header))
    if len(set(filter(None, keys))) < len(list(filter(None, keys))):
        raise InputError(f'{path}: two columns have one name in {", ".join(sheet.header)}')
    name = next(keys.index(key) for key in _NAMES if key in keys)
    rows = []
    for line, cells in sheet.rows:
        if not cells[name]:
            raise file.error(line, 'the name is empty')
        own = {
            heading: cell
            for k, (heading, cell) in enumerate(zip(sheet.header, cells))
            if heading
            and k != name
            and keys[k] != 'dataset'
            and cell.lower() not in ('', '-', '–', '—', '--', 'n/a')
        }
        dataset = cells[keys.index('dataset')] if 'dataset' in keys else ''
        rows.append(Quoted(f'{file.name}, line {line}', cells[name], dataset, own, sheet.number))
    return rows
