"""Tables with one separator, as spreadsheets and scripts save them."""

from __future__ import annotations

import csv
import re
import unicodedata
from dataclasses import dataclass, field
from itertools import chain
from operator import itemgetter
from typing import Callable, Iterator, Sequence

from ..messages import InputError
from .rows import LONGEST_LINE, SEPARATORS, Block, blocks_of, split_titles
from .source import File, Source

_NUMERIC = r'[-+\d.,eE]+|(?i:(multi)?(polygon|point)\b.+)'  # A number, or WKT.
_THOUSANDS = re.compile(r'[1-9]\d{0,2}[.,]\d{3}')
_GROUPED = re.compile(r'[-+]?[1-9]\d{0,2}([ \xa0\u202f\'’]\d{3})+([.,]\d+)?')
_BOTH_MARKS = re.compile(r'[-+]?[1-9]\d{0,2}([.,])\d{3}(?:\1\d{3})*(?!\1)[.,]\d+')  # As in 1,200.5.


@dataclass(frozen=True)
class Sheet:
    header: list[str]
    rows: Iterator[tuple[int, list[str]]]  # The line number, and a cell for each column.
    separator: str
    _doubtful: dict[str, str] = field(default_factory=dict)  # A cell with each mark.

    def number(self, cell: str) -> float:
        """A cell's value. Where commas do not separate the cells, one may be the decimal mark."""
        if self.separator != ',' and ((',' in cell) != ('.' in cell)):
            if ',' in cell or _THOUSANDS.fullmatch(cell):
                self._doubtful[',' if ',' in cell else '.'] = cell
            if len(self._doubtful) > 1:
                raise ValueError(
                    f'the table has both {self._doubtful[","]} and {self._doubtful["."]}, so one '
                    'mark may group thousands. Save it without marks for thousands'
                )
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


def pixel_count(cell: str, number: Callable[[str], float]) -> float:
    """An image's width or height. 1.200 is 1,200 pixels in some countries, and 1.2 in others."""
    value = number(cell)
    if not value.is_integer() or (_THOUSANDS.fullmatch(cell) and value < 100):
        raise ValueError(f'expected a whole number of pixels, without marks, found {cell!r}')
    return value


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

    _, blocks = split_titles(blocks_of(source, file, LONGEST_LINE), line_merit)
    top, above, lines = _from_top(blocks)
    if not line_merit(top):
        return None
    separator = max(SEPARATORS, key=lambda mark: merit(_cells(top, mark)))
    header = _cells(top, separator)
    return Sheet(header, _rows(file, lines, separator, above, header), separator)


def read_by_place(source: Source, file: File, columns: int, numeric: Sequence[int]) -> Sheet:
    """A table whose columns the user has named, so that any header is only one more title.

    Args:
        numeric: The columns that hold numbers.
    """

    def merit(line: str, mark: str) -> int:
        cells = _cells(line, mark)
        values = [cells[k] for k in numeric if k < len(cells)]
        if cells == list(map(str, range(columns))):  # As pandas heads columns without names.
            return 0
        lists_image = len(cells) == columns and not any(values) and '.' in ''.join(cells)
        has_numbers = 2 * sum(bool(re.fullmatch(_NUMERIC, v)) for v in values) >= len(numeric)
        return (1 + (len(cells) == columns)) * (has_numbers or lists_image)

    def best(line: str) -> tuple[int, str]:
        return max(((merit(line, mark), mark) for mark in SEPARATORS + ' '), key=itemgetter(0))

    blocks = blocks_of(source, file, LONGEST_LINE)
    titles, blocks = split_titles(blocks, lambda line: min(best(line)[0], 1), best=1)
    top, above, lines = _from_top(blocks)
    separator, header = best(top)[1], _cells(titles[-1][1], best(top)[1]) if titles else []
    for number, line in titles:
        values = re.findall(r'(?i)(?<![\w.:/-])(\d[\d.]*(?:px)?|n/?a|nan|null)(?![\w:/-])', line)
        if len(values) > 3 and values != list(map(str, range(columns))):  # This is no title.
            raise file.error(number, f'the row {line[:80]!r} does not fit --columns')
    if titles and re.fullmatch(r'[\w-]+', ''.join(header)) and not any(header[1:]):
        raise file.error(
            titles[-1][0],
            f'{header[0][:80]!r} could be a title or an image without objects. Remove a title, '
            'and move an image below the first box.',
        )
    header = header if len(header) == columns else [''] * columns
    return Sheet(header, _rows(file, chain([top], lines), separator, above - 1, header), separator)


def _from_top(blocks: Iterator[Block]) -> tuple[str, int, Iterator[str]]:
    """The first line with its number, and the other lines."""
    first = next(blocks)
    lines = (f'{line}\n' for _, run in chain([first], blocks) for line in run.split('\n'))
    return next(lines), first[0], lines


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
                problem = f'found {len(cells)} cells, but there are {len(header)} columns'
                raise file.error(above + reader.line_num, problem)
            yield above + reader.line_num, cells + [''] * (len(header) - len(cells))
    except csv.Error as error:
        raise InputError(f'{file.name}, line {above + reader.line_num}: {error}') from None
