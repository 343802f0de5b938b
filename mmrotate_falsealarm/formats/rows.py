"""Text with one box on each line, as people save it: any separator, line end, title or comment."""

from __future__ import annotations

import math
import os
import re
from itertools import islice
from typing import Iterable, Iterator

from ..files.source import File, Source
from ..messages import InputError, Note, note

MAX_LINE = 10_000  # Characters. A row takes about 100.

_SEPARATORS = ',;|"，；\ufeff'
_MAX_TITLES = 20
_ROWS_TO_SEE = 200
_DOTA_HEADER = re.compile(r'\s*(imagesource|gsd|acquisition dates?)\s*[:：]\s*(.*)', re.IGNORECASE)


class Rows:
    """The rows of a source's files, as lists of fields.

    Attributes:
        gsd: By file name, what follows ``gsd:`` in DOTA's header.
    """

    def __init__(self, source: Source) -> None:
        self._source = source
        self.gsd: dict[str, str] = {}
        self._titles: dict[str, tuple[int, str]] = {}  # Each file's first title line.
        self._with_rows: set[str] = set()

    def blocks(self, file: File) -> Iterator[tuple[int, str]]:
        """Runs of lines with the number of the first, and with every separator made a space."""
        number, rest = 1, ''
        for text in self._source.pieces(file):
            text = rest + text
            ends = len(text) - len(text.rstrip('\r'))  # A \n may follow in the next block.
            if '\r' in text:
                text = text[: len(text) - ends].replace('\r\r\n', '\n').replace('\r\n', '\n')
                text = text.replace('\r', '\n')
            for separator in _SEPARATORS:
                text = text.replace(separator, ' ')
            _refuse_long_lines(file, number, text)
            lines, newline, rest = text.rpartition('\n')
            rest += '\r' * min(ends, 2)
            if newline:
                yield number, lines
                number += lines.count('\n') + 1
        if rest:
            yield number, rest.rstrip('\r')

    def of(
        self, file: File, blocks: Iterable[tuple[int, str]] | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """The line number and fields of each row of data, in the file or in some of its blocks."""
        titles = 0
        for first, lines in self.blocks(file) if blocks is None else blocks:
            at_top = file.name not in self._with_rows
            for number, line in enumerate(lines.split('\n'), first):
                fields = _without_comment(line.split()) if '#' in line else line.split()
                if not fields:
                    continue
                if at_top:
                    if header := _DOTA_HEADER.match(line):
                        if header[1].lower() == 'gsd':
                            self.gsd[file.name] = header[2]
                        continue
                    if titles < _MAX_TITLES and _is_title(fields):
                        titles += 1
                        self._titles.setdefault(file.name, (number, ' '.join(fields)))
                        continue
                    at_top = False
                    self.saw_rows(file)
                yield number, fields

    def saw_rows(self, file: File) -> None:
        """Record that the data of a file has begun: no later line is a title."""
        self._with_rows.add(file.name)

    def title_notes(self) -> list[Note]:
        """After reading, say which lines were taken for titles."""
        if not self._titles:
            return []
        name, (line, text) = next(iter(self._titles.items()))
        if not self._with_rows.intersection(self._titles):
            raise InputError(
                f'{name}, line {line}: found {text[:60]!r} and no rows of data. If this file holds '
                'neither labels nor results, move it; if it stands for no objects, empty it.'
            )
        return [
            note(
                'titles', count=len(self._titles), text=repr(text[:40]), file=os.path.basename(name)
            )
        ]


def first_rows(source: Source, files: Iterable[File] | None = None) -> list[list[str]]:
    """Enough rows to recognise a format by their majority, so that the right reader reports a
    damaged one."""
    rows = Rows(source)
    every = (fields for file in files or source.files for _, fields in rows.of(file))
    return list(islice(every, _ROWS_TO_SEE))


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


def _refuse_long_lines(file: File, first: int, text: str) -> None:
    start = 0
    while len(text) - start > MAX_LINE:
        end = text.rfind('\n', start, start + MAX_LINE + 1)
        if end < 0:
            line = first + text.count('\n', 0, start)
            raise file.error(line, f'longer than the limit of {MAX_LINE} characters')
        start = end + 1


def _is_title(fields: list[str]) -> bool:
    """Words, with at most a date's worth of whole numbers: nothing like a damaged row."""
    if all(map(is_number, fields[:2])):
        return False
    numeric = [is_number(field) for field in fields]
    if fields[0].startswith('#') and sum(numeric) < 5:
        return True
    if sum(numeric) > 3:
        return False
    return not (len(fields) > 1 and numeric[1] and '.' in fields[1])  # An image and a score.
