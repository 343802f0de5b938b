"""An input on disk (a file, a folder or a zip), and its text as rows of fields."""

from __future__ import annotations

import codecs
import math
import os
import re
import zipfile
import zlib
from functools import partial
from pathlib import Path, PurePosixPath
from typing import IO, Any, Callable, Iterable, Iterator, NamedTuple, Union

from ..options import InputError

MAX_BYTES = 2 << 30  # Of one input, unpacked. A million detections take about 80 MB.
MAX_LINE = 10_000  # Characters. A row takes about 100.

_BLOCK = 1 << 18  # Bytes: few enough to stay in the cache.
_SEPARATORS = ',;|"，；\ufeff'
_MAX_TITLES = 20
_DOTA_HEADER = re.compile(r'\s*(imagesource|gsd|acquisition dates?)\s*[:：]', re.IGNORECASE)


class TextFile(NamedTuple):
    name: str  # As messages show it.
    stem: str
    size: int
    open: Callable[[], IO[Any]]  # For reading bytes.

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f'{self.name}, line {line}: {problem}')


class Source:
    """The files of one input.

    Attributes:
        files: Its ``.txt`` files, or the input itself if it is a single file.
        paths: What it occupies on disk.
        on_read: Called with the number of bytes, each time some are read.
    """

    def __init__(self, path: str | os.PathLike[str], encoding: str = 'utf-8') -> None:
        self.path, self.encoding = Path(path), encoding
        self.on_read: Callable[[int], Any] = lambda _: None
        self._titles: dict[str, tuple[int, str]] = {}  # Each file's first title line.
        self._with_rows: set[str] = set()
        try:
            ''.encode(encoding)
        except LookupError:
            raise InputError(f'--encoding: unknown text encoding {encoding!r}') from None
        if not self.path.exists():
            raise InputError(f'{self.path}: no such file or folder')
        self.paths = _text_files_in(self.path) if self.path.is_dir() else [self.path]
        if self.suffix == '.zip':
            self.files = self._zip_members()
        else:
            self.files = [
                TextFile(str(p), p.stem, p.stat().st_size, partial(open, p, 'rb'))
                for p in self.paths
            ]
        self.size = sum(file.size for file in self.files)
        if self.size > MAX_BYTES:
            raise InputError(
                f'{self.path}: {self.size / 2**30:.1f} GiB unpacked is over the limit of '
                f'{MAX_BYTES >> 30} GiB'
            )
        if not self.files:
            raise InputError(f'{self.path}: holds no .txt files')

    @property
    def suffix(self) -> str:
        """The extension of a single file, in lower case; empty for a folder."""
        return '' if self.path.is_dir() else self.path.suffix.lower()

    def _zip_members(self) -> list[TextFile]:
        try:
            archive = zipfile.ZipFile(self.path)
        except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
            raise InputError(f'{self.path}: not a readable zip file ({error})') from None
        files = []
        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & 0x800:  # Not marked as UTF-8, so zipfile assumed cp437.
                name = name.encode('cp437').decode(_ascii_safe(self.encoding), 'replace')
            path = PurePosixPath(name.replace('\\', '/'))
            if _is_text(path.parts):
                if '\ufffd' in path.stem:
                    raise self._undecodable(f'{self.path}: the file name {name!r}')
                opener = partial(archive.open, member)
                files.append(TextFile(f'{self.path}/{path}', path.stem, member.file_size, opener))
        return sorted(files, key=lambda file: file.name)

    def _undecodable(self, what: str) -> InputError:
        return InputError(
            f'{what} is not {self.encoding} text. Name its encoding with --encoding, such as '
            '--encoding gbk or --encoding utf-16'
        )

    def _decoded(self, file: TextFile) -> Iterator[str]:
        decoder, done = codecs.getincrementaldecoder(self.encoding)(), 0
        try:
            with file.open() as stream:
                while True:
                    block = stream.read(min(_BLOCK, file.size + 1))
                    self.on_read(len(block))
                    text = decoder.decode(block, final=not block)
                    if '\0' in text:
                        raise self._undecodable(file.name)
                    if not block:
                        return
                    yield text
                    done += len(block)
        except UnicodeError as error:
            with file.open() as stream:
                line = 1 + stream.read(done + getattr(error, 'start', 0)).count(b'\n')
            raise self._undecodable(f'{file.name}, line {line}: this') from None
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f'{file.name}: cannot be unpacked ({error})') from None

    def text(self, file: TextFile) -> str:
        """A whole file."""
        return ''.join(self._decoded(file)).lstrip('\ufeff')

    def blocks(self, file: TextFile) -> Iterator[tuple[int, str]]:
        """Runs of lines with the number of the first, and with every separator made a space."""
        number, rest = 1, ''
        self._with_rows.discard(file.name)  # A file may be read again, from its top.
        for text in self._decoded(file):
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

    def rows(
        self, file: TextFile, blocks: Iterable[tuple[int, str]] | None = None
    ) -> Iterator[tuple[int, list[str]]]:
        """The line number and fields of each row of data, in the file or in some of its blocks."""
        titles = 0
        for first, lines in self.blocks(file) if blocks is None else blocks:
            at_top = file.name not in self._with_rows
            for number, line in enumerate(lines.split('\n'), first):
                fields = line.split()
                if not fields or fields[0] == '#':
                    continue
                if at_top:
                    if _DOTA_HEADER.match(line):
                        continue
                    if titles < _MAX_TITLES and _is_title(fields):
                        titles += 1
                        self._titles.setdefault(file.name, (number, ' '.join(fields)))
                        continue
                    at_top = False
                    self.saw_rows(file)
                yield number, fields

    def saw_rows(self, file: TextFile) -> None:
        """Record that the data of a file has begun: no later line is a title."""
        self._with_rows.add(file.name)

    def title_notes(self) -> list[str]:
        """After reading, say which lines were taken for titles."""
        if not self._titles:
            return []
        name, (line, text) = next(iter(self._titles.items()))
        if not self._with_rows.intersection(self._titles):
            raise InputError(
                f'{name}, line {line}: found {text[:60]!r} and no rows of data. If this file holds '
                'neither labels nor results, move it; if it stands for no objects, empty it.'
            )
        return [f'Skipped a title in {len(self._titles)} file(s), such as {text[:40]!r} in {name}.']


SourceLike = Union[str, 'os.PathLike[str]', Source]


def as_source(source: SourceLike, encoding: str) -> Source:
    return source if isinstance(source, Source) else Source(source, encoding)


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


def malformed(file: TextFile, line: int, fields: list[str], expected: str) -> InputError:
    """The error for a row that is not what its format expects."""
    values = [float(field) for field in fields if is_number(field)]
    found = f'{len(values)} numbers'
    if not all(map(math.isfinite, values)):
        found = 'a number that is not finite'
    elif len(values) > 12 and not any('.' in field for field in fields):
        found += ' (a comma separates fields, so decimals need a point)'
    return file.error(line, f'expected {expected}, found {found} in {" ".join(fields)[:120]!r}')


def _refuse_long_lines(file: TextFile, first: int, text: str) -> None:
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


def _is_text(parts: tuple[str, ...]) -> bool:
    hidden = any(part == '__MACOSX' or part.startswith('.') for part in parts)
    return bool(parts) and parts[-1].lower().endswith('.txt') and not hidden


def _text_files_in(folder: Path) -> list[Path]:
    """Those directly in the folder or, when there are none, those in the folders below."""
    names = sorted(name for name in os.listdir(folder) if _is_text((name,)))
    if names:
        return [folder / name for name in names]
    return sorted(path for path in folder.rglob('*') if _is_text(path.relative_to(folder).parts))


def _ascii_safe(encoding: str) -> str:
    """File names are never in UTF-16, even where the files are."""
    return encoding if 'a'.encode(encoding) == b'a' else 'utf-8'
