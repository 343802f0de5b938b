"""An input on disk (a file, a folder, a zip or a pattern), and the text of its files."""

from __future__ import annotations

import codecs
import hashlib
import os
import shlex
import zipfile
import zlib
from functools import partial
from pathlib import Path, PurePath, PurePosixPath
from typing import IO, Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence, Union

from ..messages import InputError, printable
from .folders import files_in, is_hidden
from .mask_planes import MASK_SUFFIXES
from .outputs import PathLike
from .patterns import is_layer_of_package, is_pattern, matches
from .pictures import IMAGE_SUFFIXES

MAX_BYTES = 2 << 30  # Of one input, unpacked. A million detections take about 80 MB.
MAX_ROWS = 10_000_000  # Of one input. LVIS's validation set, at 300 detections an image, has 6e6.

Encodings = Union[str, Mapping[str, str]]  # One for all inputs, or by input with '*' for the rest.
SIDECARS = (
    '.shx',
    '.dbf',
    '.prj',
    '.cpg',
)  # Of a Shapefile, which cannot do without the first two.

_BLOCK = 1 << 18  # Bytes: few enough to stay in the cache.
_SHORTEST_ROW = 10  # Bytes.


class File(NamedTuple):
    name: str  # As messages show it.
    stem: str
    suffix: str  # In lower case.
    size: int
    open: Callable[[], IO[Any]]  # For reading bytes.

    @classmethod
    def on_disk(cls, path: Path) -> File:
        opener = partial(open, path, 'rb')
        return cls(str(path), path.stem, path.suffix.lower(), path.stat().st_size, opener)

    def error(self, line: int, problem: str) -> InputError:
        return InputError(f'{self.name}, line {line}: {problem}')


class _Zip(zipfile.ZipFile):
    def __reduce__(self) -> tuple[Any, ...]:
        """Another process opens it again."""
        return _Zip, (self.filename,)


def unwatched(file: File, done: int) -> None:
    """As ``on_read``, where no progress is shown."""


class Source:
    """The files of one input.

    Attributes:
        files: Those to be read. At first, all but images and hidden files.
        passed_over: Those that :meth:`keep` has left out.
        also_read: Those that describe the data, such as a ``seqinfo.ini``.
        class_file: A ``classes.txt`` among the labels, if it is used.
        images: The images that lie among the files of a folder.
        format, columns: What the user says that it is, and the roles of a table's columns.
        named_roles: The roles that the user gives to single columns, by the key of their name.
        layer: That of a GeoPackage, which the path names as if the file were a folder.
        on_read: Called with a file, and with how many of its bytes have been read.
    """

    def __init__(self, path: PathLike, encodings: Encodings = 'utf-8') -> None:
        self.path = Path(path)
        by_input = {'*': encodings} if isinstance(encodings, str) else encodings
        self.named_encoding = for_input(by_input, path)  # For this input alone.
        self.encoding = encoding = self.named_encoding or by_input.get('*', 'utf-8')
        self.format: str | None = None
        self.columns: list[str] | None = None
        self.named_roles: dict[str, str] = {}
        self.layer = self.path.name if is_layer_of_package(path) else None
        self.on_read: Callable[[File, int], None] = unwatched
        self.passed_over: list[File] = []
        self.also_read: list[File] = []
        self.class_file: str | None = None
        self.images: list[Path] = []
        self._packed_images: list[File] = []
        try:
            ''.encode(encoding)
        except LookupError:
            raise InputError(f'--encoding: unknown text encoding {encoding!r}') from None
        if is_pattern(path):
            self.is_single, self.files = False, self._matching_files()
            return
        if self.layer:
            self.is_single, self.files = True, [File.on_disk(self.path.parent)]
            return
        if not self.path.exists():
            raise InputError(f'{self.path}: no such file or folder')
        self.is_single = not self.path.is_dir() and self.path.suffix.lower() != '.zip'
        if self.is_single and not self.path.is_file():
            raise InputError(f'{self.path}: is a pipe or a device; save it to a file')
        if self.is_single:
            self.files = [File.on_disk(self.path)]
        else:
            self.files = self._folder_files() if self.path.is_dir() else self._zip_members()

    def keep(self, files: Sequence[File]) -> list[File]:
        """Settle which files hold the data, and refuse them if they are past the limits."""
        names = {file.name for file in files}
        self.passed_over += [file for file in self.files if file.name not in names]
        self.files = list(files)
        for file in files:
            if printable(file.stem) != file.stem or '\ufffd' in file.stem:
                raise InputError(
                    f'{file.name!r}: the file name is not {self.encoding} text. Rename the file '
                    f'or, for a zip, name its encoding, such as {self.encoding_flag("gbk")}'
                )
        # Masks are read one at a time, and are mostly blank.
        if self.size > MAX_BYTES and files[0].suffix not in MASK_SUFFIXES:
            raise InputError(
                f'{self.path}: {self.size / 2**30:.1f} GiB unpacked is over the limit of '
                f'{MAX_BYTES >> 30} GiB'
            )
        return self.files

    @property
    def sidecars(self) -> list[File]:
        """The further files of the Shapefiles that are read, and any others that are."""
        stems = {
            PurePath(file.name).with_suffix('') for file in self.files if file.suffix == '.shp'
        }
        others = self.passed_over
        if stems and (self.is_single or is_pattern(self.path)):
            paths = (
                Path(f'{stem}{end}') for stem in stems for s in SIDECARS for end in (s, s.upper())
            )
            others = list({p.resolve(): File.on_disk(p) for p in paths if p.is_file()}.values())
        return self.also_read + [
            f for f in others if f.suffix in SIDECARS and PurePath(f.name).with_suffix('') in stems
        ]

    def image_files(self) -> list[File]:
        """All that could be masks."""
        others = (*self.files, *self.passed_over, *self._packed_images)
        files = [file for file in others if file.suffix in MASK_SUFFIXES]
        return files + [File.on_disk(path) for path in self.images]

    def keep_images(self) -> None:
        """Settle that the images are masks, and hold the data."""
        self.keep(self.image_files())
        self.passed_over = [file for file in self.passed_over if file.suffix not in MASK_SUFFIXES]
        self.images, self._packed_images = [], []

    def encoding_flag(self, name: str) -> str:
        return '--encoding ' + shlex.quote(f'{self.path}={name}')

    @property
    def size(self) -> int:
        return sum(file.size for file in self.files)

    def limit_rows(self, mark: bytes = b'\n') -> None:
        """Refuse too many rows before any is parsed. ``mark`` occurs once in each."""
        rows = 0
        if self.size <= MAX_ROWS * _SHORTEST_ROW:
            return
        for file in self.files:
            for block in self._bytes(file):
                rows += block.count(mark) or (block.count(b'\r') if mark == b'\n' else 0)
                if rows > MAX_ROWS + len(self.files):
                    raise InputError(
                        f'{self.path}: holds more than the limit of {MAX_ROWS:,} rows. Leave out '
                        'the detections with the lowest scores.'
                    )

    def sha256(self) -> str:
        """Of a single file or zip, as ``sha256sum`` gives it. Of a folder, that of a list with
        one line for each file read: its SHA-256, two spaces and its name."""

        def digest(file: File) -> str:
            total = hashlib.sha256()
            for block in self._bytes(file):
                total.update(block)
            return total.hexdigest()

        if self.path.suffix.lower() == '.zip' and self.path.is_file():
            return digest(File.on_disk(self.path))
        files = [*self.files, *self.sidecars]
        if self.layer or [file.name for file in files] == [str(self.path)]:
            return digest(files[0])
        lines = sorted((PurePath(file.name).name, digest(file)) for file in files)
        return hashlib.sha256(''.join(f'{d}  {name}\n' for name, d in lines).encode()).hexdigest()

    def _matching_files(self) -> list[File]:
        if str(self.path).count('*') > 1:
            raise InputError(f"{self.path}: may have one *, which stands for the image's id")
        files = [File.on_disk(path)._replace(stem=img_id) for path, img_id in matches(self.path)]
        if not files:
            hint = '. Unpack the zip first' if '.zip' in str(self.path.parent).lower() else ''
            raise InputError(f'{self.path}: no file fits this pattern{hint}')
        if self.path.parent.is_dir() and any(f.suffix not in MASK_SUFFIXES for f in files):
            beside = sorted(p for p in self.path.parent.iterdir() if not is_hidden(p.name))
            self.images = [path for path in beside if path.suffix.lower() in IMAGE_SUFFIXES]
        return [file for file in files if not (self.images and file.suffix in IMAGE_SUFFIXES)]

    def _folder_files(self) -> list[File]:
        files = []
        for path in files_in(self.path):
            if path.suffix.lower() in IMAGE_SUFFIXES:
                self.images.append(path)
            elif path.is_file():
                files.append(File.on_disk(path))
            else:
                raise InputError(f'{path}: is a broken link, or no ordinary file')
        return files

    def _zip_members(self) -> list[File]:
        try:
            archive = _Zip(self.path)
        except (zipfile.BadZipFile, NotImplementedError, UnicodeError) as error:
            raise InputError(f'{self.path}: not a readable zip file ({error})') from None
        # File names are never in UTF-16, even where the files are.
        encoding = self.encoding if 'a'.encode(self.encoding) == b'a' else 'utf-8'
        files = []
        for member in archive.infolist():
            name = member.filename
            if not member.flag_bits & 0x800:  # Not marked as UTF-8, so zipfile assumed cp437.
                name = name.encode('cp437').decode(encoding, 'replace')
            path = PurePosixPath(name.replace('\\', '/'))
            suffix = path.suffix.lower()
            if member.is_dir() or any(map(is_hidden, path.parts)):
                continue
            opener = partial(archive.open, member)
            files.append(File(f'{self.path}/{path}', path.stem, suffix, member.file_size, opener))
        files.sort(key=lambda file: file.name)
        self._packed_images = [file for file in files if file.suffix in IMAGE_SUFFIXES]
        return [file for file in files if file.suffix not in IMAGE_SUFFIXES]

    def _bytes(self, file: File, block: int | None = None) -> Iterator[bytes]:
        size = min(block or _BLOCK, file.size + 1)
        try:
            with file.open() as stream:
                yield from iter(partial(stream.read, size), b'')
        except (zipfile.BadZipFile, zlib.error, EOFError, RuntimeError) as error:
            raise InputError(f'{file.name}: cannot be unpacked ({error})') from None

    def _watched(self, file: File, block: int | None = None) -> Iterator[bytes]:
        done = 0
        for data in self._bytes(file, block):
            yield data
            self.on_read(file, done := done + len(data))

    def head(self, file: File) -> bytes:
        """A file's first bytes, as they are."""
        return next(self._bytes(file, 1 << 16), b'')

    def data(self, file: File) -> bytes:
        """A whole file, as it is."""
        return b''.join(self._watched(file, MAX_BYTES))

    def pieces(self, file: File) -> Iterator[str]:
        """A file's text, a piece at a time, so that a large one is never held whole."""
        return self._decoded(file, self._watched(file))

    def text(self, file: File) -> str:
        """A whole file's text."""
        return ''.join(self._decoded(file, [self.data(file)])).lstrip('\ufeff')

    def _decoded(self, file: File, blocks: Iterable[bytes]) -> Iterator[str]:
        try:
            for text in codecs.iterdecode(blocks, self.encoding):
                if '\0' in text:  # UTF-16 passes for UTF-8 with a zero after each letter.
                    raise UnicodeError
                yield text
        except UnicodeError:
            marked = self.data(file).decode(self.encoding, 'replace').replace('\0', '\ufffd')
            line = marked.count('\n', 0, max(marked.find('\ufffd'), 0)) + 1
            other = 'gbk' if self.encoding == 'utf-8' else 'utf-8'
            raise file.error(
                line,
                f'this is not {self.encoding} text. Save it as UTF-8, or name its encoding, such '
                f'as {self.encoding_flag(other)} (or utf-16)',
            ) from None


def for_input(by_input: Mapping[str, Any], path: PathLike) -> Any:
    """The value that ``INPUT=`` gives an input, which it names by its path or its last name."""
    paths = (key for key in by_input if os.path.realpath(key) == os.path.realpath(path))
    return by_input.get(next(paths, Path(path).name))


def single_file(path: PathLike, encoding: Encodings) -> tuple[Source, File]:
    """An input that has to be one file, such as a list of names."""
    source = Source(path, encoding)
    if not source.is_single:
        raise InputError(f'{path}: expected a text file, found a folder or a zip')
    return source, source.keep(source.files)[0]


def read_lines(path: PathLike, encoding: Encodings) -> list[str]:
    """The lines of a list file, less the empty ones and the comments."""
    source, file = single_file(path, encoding)
    lines = [line.strip().strip('",; \t') for line in source.text(file).splitlines()]
    lines = [line for line in lines if line and not line.startswith('# ')]
    if not lines:
        raise InputError(f'{path}: expected one name on each line, but the file is empty')
    return lines
