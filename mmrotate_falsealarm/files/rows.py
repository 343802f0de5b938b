"""Text with one box on each line, as people save it: any separator, line end, title or comment."""

from __future__ import annotations

import math
import os
import re
from contextlib import suppress
from itertools import chain, groupby, islice
from typing import Callable, Iterable, Iterator, Tuple

import numpy as np

from ..messages import InputError, Note, note
from .source import File, Source

MAX_LINE = 10_000  # Characters. A row takes about 100.
LONGEST_LINE = 1_000_000  # Where a row may hold a description, or the outline of a mask.
SEPARATORS = ',;\t|，；'
Block = Tuple[int, str]  # A run of lines, with the number of the first.

_MAX_TITLES = 20
_TOP = 200  # The lines that are looked at for titles, and the rows that show a format.
_DOTA_HEADER = re.compile(r'\s*(imagesource|gsd|acquisition dates?)\s*[:：]\s*(.*)', re.IGNORECASE)


def blocks_of(source: Source, file: File, longest: int = MAX_LINE) -> Iterator[Block]:
    """A file's lines, whatever their ends. A large file is never held whole."""
    number, rest = 1, ''
    for text in source.pieces(file):
        text = rest + text.replace('\ufeff', '')
        ends = len(text) - len(text.rstrip('\r'))  # A \n may follow in the next block.
        if '\r' in text:
            text = text[: len(text) - ends].replace('\r\r\n', '\n').replace('\r\n', '\n')
            text = text.replace('\r', '\n')
        _refuse_long_lines(file, number, text, longest)
        lines, newline, rest = text.rpartition('\n')
        rest += '\r' * min(ends, 2)
        if newline:
            yield number, lines
            number += lines.count('\n') + 1
    if rest:
        yield number, rest.rstrip('\r')


def split_titles(
    blocks: Iterator[Block], merit: Callable[[str], int], best: int | None = None
) -> tuple[list[Block], Iterator[Block]]:
    """The lines above a table, and the rest of the file.

    Args:
        merit: How much a line looks like the table's first, or 0. The table starts at the first
            line that looks at least as much like it as the next one does, or that has the ``best``.
    """
    titles: list[Block] = []
    top, start, highest = '', None, 0
    while top.count('\n') < _TOP and (block := next(blocks, None)):
        top += block[1] + '\n'
    lines = top[:-1].split('\n', _TOP)
    for k, line in enumerate(lines[:_TOP]):
        if not line.strip(f'{SEPARATORS}" '):
            continue
        if (score := merit(line)) > highest:
            start, highest = k, score
        elif highest:
            break
        if highest == best or len(titles) == _MAX_TITLES:
            break
        titles.append((k + 1, line))
    if start is None:
        start = titles[-1][0] if titles else 0
    rest = chain([(start + 1, '\n'.join(lines[start:]))], blocks)
    return [title for title in titles if title[0] <= start], rest


def fields_of(blocks: Iterable[Block]) -> Iterator[tuple[int, list[str]]]:
    """The line number and the fields of each row that is not empty."""
    for first, lines in blocks:
        for number, line in enumerate(lines.split('\n'), first):
            if fields := _without_comment(line.split()) if '#' in line else line.split():
                yield number, fields


class Rows:
    """The rows of files without a header, in which any separator counts as a space.

    Attributes:
        gsd: By file name, what follows ``gsd:`` in DOTA's header.
    """

    def __init__(self, source: Source, longest: int = MAX_LINE) -> None:
        self._source, self._longest = source, longest
        self.gsd: dict[str, str] = {}
        self._titles: dict[str, Block] = {}  # Each file's first title line.
        self._has_titled_rows = False

    def blocks(self, file: File) -> Iterator[Block]:
        as_saved = blocks_of(self._source, file, self._longest)
        spaced = ((first, _spaced(lines)) for first, lines in as_saved)
        above, blocks = split_titles(spaced, _is_row, best=1)
        for number, fields in fields_of(above):
            if not (header := _DOTA_HEADER.match(' '.join(fields))):
                self._titles.setdefault(file.name, (number, ' '.join(fields)))
            elif header[1].lower() == 'gsd':
                self.gsd[file.name] = header[2]
        for block in blocks:
            self._has_titled_rows |= file.name in self._titles and bool(block[1].strip())
            yield block

    def of(self, file: File) -> Iterator[tuple[int, list[str]]]:
        return fields_of(self.blocks(file))

    def title_notes(self) -> list[Note]:
        """After reading, say which lines were taken for titles."""
        if not self._titles:
            return []
        name, (line, text) = next(iter(self._titles.items()))
        if not self._has_titled_rows:
            raise InputError(
                f'{name}, line {line}: found {text[:60]!r} and no rows of data. If this file holds '
                'neither labels nor results, move it; if it stands for no objects, empty it.'
            )
        example = {'text': repr(text[:40]), 'file': os.path.basename(name)}
        return [note('titles', count=len(self._titles), **example)]


def number_blocks(
    rows: Rows, file: File, widths: range, expected: str
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Runs of equally long rows of finite numbers, each with the numbers of its lines."""
    for first, text in rows.blocks(file):
        lines = text.rstrip().split('\n')
        with suppress(ValueError):
            table = (
                np.loadtxt(lines, comments=None, ndmin=2) if lines[0].strip() else np.empty((0, 0))
            )
            if len(table) == len(lines) and table.shape[1] in widths and np.isfinite(table).all():
                yield first + np.arange(len(table)), table
                continue
        for width, run in groupby(fields_of([(first, text)]), lambda row: len(row[1])):
            parsed = {}
            for line, fields in run:
                parsed[line] = numbers(fields, width)
                if width not in widths or parsed[line] is None:
                    raise malformed(file, line, fields, expected)
            yield np.array(list(parsed)), np.array(list(parsed.values()))


def first_rows(source: Source, files: Iterable[File] | None = None) -> list[list[str]]:
    """Enough rows to recognise a format by their majority, so that the right reader reports a
    damaged one."""
    rows = Rows(source, LONGEST_LINE)
    every = (fields for file in files or source.files for _, fields in rows.of(file))
    return list(islice(every, _TOP))


def is_number(field: str) -> bool:
    try:
        float(field)
    except ValueError:
        return False
    return True


def numbers(fields: list[str], count: int) -> list[float] | None:
    """The fields as floats, if they are exactly ``count`` finite numbers."""
    try:
        values = list(map(float, fields))
    except ValueError:
        return None
    return values if len(values) == count and math.isfinite(sum(values)) else None


def malformed(file: File, line: int, fields: list[str], expected: str) -> InputError:
    """The error for a row that is not what its format expects."""
    values = [float(field) for field in fields if is_number(field)]
    found = f'{len(values)} numbers'
    if not all(map(math.isfinite, values)):
        found = 'a number that is not finite'
    elif len(values) > 8 and not any('.' in field for field in fields):
        found += ' (a comma separates fields, so decimals need a point)'
    return file.error(line, f'expected {expected}, found {found} in {" ".join(fields)[:120]!r}')


def _without_comment(fields: list[str]) -> list[str]:
    """An id may begin with # in the first field, and a DOTA class in the ninth."""
    for k, field in enumerate(fields):
        if field == '#' or (field.startswith('#') and k > 4 and k != 8):
            return fields[:k]
    return fields


def _spaced(text: str) -> str:
    for separator in SEPARATORS + '"':
        text = text.replace(separator, ' ')
    return text


def _refuse_long_lines(file: File, first: int, text: str, longest: int) -> None:
    start = 0
    while len(text) - start > longest:
        end = text.rfind('\n', start, start + longest + 1)
        if end < 0:
            line = first + text.count('\n', 0, start)
            raise file.error(line, f'longer than the limit of {longest} characters')
        start = end + 1


def _is_row(line: str) -> bool:
    """A title is words with at most a date's worth of whole numbers: nothing like a damaged row."""
    fields = _without_comment(line.split())
    if not fields or _DOTA_HEADER.match(line):
        return False
    if all(map(is_number, fields[:2])):
        return True
    numeric = [is_number(field) for field in fields]
    if fields[0].startswith('#') and sum(numeric) < 5:
        return False
    has_score = len(fields) > 1 and numeric[1] and '.' in fields[1]
    return sum(numeric) > 3 or has_score
