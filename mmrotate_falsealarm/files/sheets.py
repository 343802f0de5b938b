"""Tables with a header, as spreadsheets and scripts save them."""

from __future__ import annotations

import csv
import re
import unicodedata
from itertools import chain
from typing import Callable, Iterator, NamedTuple

from ..messages import InputError
from .rows import SEPARATORS, blocks_of, split_titles
from .source import File, Source

_MAX_LINE = 1_000_000  # Characters. A cell may hold a description.
_GROUPED = re.compile(r'[-+]?[1-9]\d{0,2}([ \xa0\u202f\'’]\d{3})+([.,]\d+)?')
_BOTH_MARKS = re.compile(r'[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+')  # As in 1,200.5.


class Sheet(NamedTuple):
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]  # The line number, and a cell for each column.
    separator: str

    def number(self, cell: str) -> float:
        """A cell's value. Where commas do not separate the cells, one may be the decimal mark."""
        try:
            return float(cell)
        except ValueError:
            cell = unicodedata.normalize('NFKC', cell).replace('\u2212', '-')
        if both := _BOTH_MARKS.fullmatch(cell):
            return float(cell.replace(both[1], '').replace(',', '.'))
        if _GROUPED.fullmatch(cell):
            cell = re.sub(r'[^\d.,+-]', '', cell)
        if self.separator == ',' and re.fullmatch(r'-?[1-9]\d{0,2},\d{3}', cell):
            raise ValueError(cell)  # "1,234" has two readings.
        return float(cell.replace(',', '.'))


def column_key(name: str) -> str:
    """What is left of a column's name without letter case, spaces and punctuation."""
    return re.sub(r'[\W_]+', '', unicodedata.normalize('NFKC', name)).casefold()


def read_sheet(source: Source, file: File, merit: Callable[[list[str]], int]) -> Sheet | None:
    """The table in a file; None if it has no header.

    Args:
        merit: How much some cells look like the header, or 0.
    """

    def line_merit(line: str) -> int:
        return max(merit(_cells(line, mark)) for mark in SEPARATORS)

    _, blocks = split_titles(blocks_of(source, file, _MAX_LINE), line_merit)
    above, text = next(blocks)
    lines = (f'{line}\n' for _, run in chain([(above, text)], blocks) for line in run.split('\n'))
    if not line_merit(top := next(lines)):
        return None
    separator = max(SEPARATORS, key=lambda mark: merit(_cells(top, mark)))
    header = _cells(top, separator)
    return Sheet(header, _rows(file, lines, separator, above, header), separator)


def _cells(line: str, separator: str) -> list[str]:
    cells = next(csv.reader([line[:100_000]], delimiter=separator, skipinitialspace=True), [])
    return [cell.strip() for cell in cells]


def _rows(
    file: File, lines: Iterator[str], separator: str, above: int, header: list[str]
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    try:
        for row in reader:
            cells = [cell.strip() for cell in row]
            if not any(cells) or cells == header or cells[0].startswith(('# ', '```')):
                continue
            if any(cells[len(header) :]):
                problem = f'found {len(cells)} cells, but the header names {len(header)} columns'
                raise file.error(above + reader.line_num, problem)
            yield above + reader.line_num, cells + [''] * (len(header) - len(cells))
    except csv.Error as error:
        raise InputError(f'{file.name}, line {above + reader.line_num}: {error}') from None
