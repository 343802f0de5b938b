"""Writing files that appear whole or not at all, and that replace only our own."""

from __future__ import annotations

import os
import re
import shutil
import uuid
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from itertools import count
from pathlib import Path
from typing import IO, Iterator, NamedTuple, Union

from ..messages import InputError
from . import checksums

PathLike = Union[str, 'os.PathLike[str]']
MARK = 'Made by mmrotate_falsealarm'  # Stands in our outputs whose content does not identify them.

_REMEDY = 'Name another file, remove this one, or give the command --force.'
_FORCE = ContextVar('force', default=False)
_ENDS = 1 << 22  # Bytes searched for a signature, at each end of a file.
_FORMATS = (
    *('.json', '.csv', '.tsv', '.html', '.htm', '.md', '.tex', '.xls', '.xlsx', '.pdf', '.png'),
    *('.jpg', '.jpeg', '.svg', '.xml', '.yaml', '.yml', '.zip', '.pkl', '.pickle', '.pth', '.pt'),
    *('.py', '.doc', '.docx', '.geojson'),
)


class FileKind(NamedTuple):
    """A kind of file that we write."""

    suffixes: tuple[str, ...]
    signature: bytes = MARK.encode()  # A regular expression that is found in every such file.
    is_editable: bool = False  # People work in such a file, so it gets a checksum.


@contextmanager
def forcing(force: bool) -> Iterator[None]:
    """In this block, ``force`` lets outputs replace files that someone has changed."""
    token = _FORCE.set(force)
    try:
        yield
    finally:
        _FORCE.reset(token)


def check_output(path: PathLike, kind: FileKind) -> None:
    """Refuse a path that cannot be written, or where writing would destroy something."""
    path = Path(path)
    if is_stream(path):
        return
    if path.is_dir():
        raise InputError(f'{path}: is a folder; name a file to write')
    if path.suffix.lower() in _FORMATS and path.suffix.lower() not in kind.suffixes:
        allowed = ' or '.join(kind.suffixes)
        raise InputError(f'{path}: this output is no {path.suffix} file; name a {allowed} file')
    check_folder(Path(os.path.realpath(path)).parent)
    if path.exists() and not os.access(path, os.W_OK):
        raise InputError(f'{path}: cannot be written, as it is read-only')
    if _is_protected(path) and is_foreign(path, kind):
        raise InputError(
            f'{path}: exists, and is not an earlier output of this kind, so it is not replaced. '
            f'{_REMEDY}'
        )


def _is_protected(path: Path) -> bool:
    return path.exists() and path.stat().st_size > 0 and not _FORCE.get()


def check_folder(folder: PathLike) -> None:
    """Refuse a folder that can be neither written to nor made."""
    nearest = next(p for p in (Path(folder), *Path(folder).absolute().parents) if p.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise InputError(f'{folder}: cannot be written, as {nearest} is not a writable folder')


def check_new_folder(folder: PathLike, *inputs: PathLike) -> None:
    """Refuse one that holds anything, or that lies in an input, where it would be read too."""
    path = Path(folder)
    if path.exists() and (not path.is_dir() or any(path.iterdir())):
        raise InputError(f'{folder}: exists already, and is not replaced. Name a new folder.')
    if around := [other for other in inputs if lies_in(folder, other)]:
        raise InputError(
            f'{folder}: is inside {around[0]}, and would be read with it. Name another.'
        )
    check_folder(folder)


def lies_in(path: PathLike, other: PathLike) -> bool:
    """Whether it is the other, or below it."""
    return Path(other).resolve() in (Path(path).resolve(), *Path(path).resolve().parents)


def is_stream(path: PathLike) -> bool:
    """Whether a path stands for a pipe, a device or a file that this process already has open."""
    named = re.fullmatch(r'/dev/(stdout|stderr|fd/\d+)|/proc/self/fd/\d+', os.path.abspath(path))
    return bool(named) or Path(path).is_char_device() or Path(path).is_fifo()


def is_foreign(path: Path, kind: FileKind) -> bool:
    """Whether a file is there that is no earlier output of this kind."""
    if not path.is_file():
        return False
    with path.open('rb') as stream:
        head = stream.read(_ENDS)
        stream.seek(max(path.stat().st_size - _ENDS, len(head)))
        return re.search(kind.signature, head + stream.read()) is None


@contextmanager
def output(path: PathLike, kind: FileKind) -> Iterator[IO[bytes]]:
    """Open an output for writing bytes."""
    check_output(path, kind)
    if is_stream(path):
        with suppress(BrokenPipeError), open(path, 'ab') as stream:
            yield stream
        return
    target = Path(os.path.realpath(path))
    with atomic(target) as draft:
        with draft.open('wb') as stream:
            yield stream
        if kind.is_editable:
            checksum = checksums.of_content(draft)
            if _is_protected(target) and checksums.of_content(target) not in (
                checksum,
                *checksums.stated(target),
            ):
                raise InputError(
                    f'{path}: was changed or moved since it was written, so it may hold your work '
                    f'and is not replaced. {_REMEDY}'
                )
            checksums.state(checksum, draft, target)


def write_text(path: PathLike, kind: FileKind, text: str) -> None:
    with output(path, kind) as stream:
        stream.write(text.encode(errors='backslashreplace'))


@contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """Yield a place to write a file or folder, which becomes ``path`` if the block succeeds."""
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f'.{uuid.uuid4().hex}.part')
    try:
        yield draft
        if target.exists():
            shutil.copymode(target, draft)
        if target.is_dir():  # An empty one, which Windows would not replace.
            target.rmdir()
        os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def unused(stem: PathLike, suffix: str = '') -> Path:
    """``stem`` + ``suffix``, with ``_2``, ``_3`` … between them where that is taken."""
    names = (f'{stem}{f"_{n}" if n > 1 else ""}{suffix}' for n in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))


def safe_stems(names: list[str]) -> list[str]:
    """Different file names for users' names, none of which can lead out of a folder.

    >>> safe_stems(['../a', 'b', 'B', '舰船 1'])
    ['_._a', 'b', 'B_2', '舰船 1']
    """
    stems, uses = [], {'': 0}
    for name in names:
        safe = re.sub(r'^\.|[^\w\-. +=,()@]', '_', name)
        stem = base = safe.encode()[:200].decode(errors='ignore')
        while stem.casefold() in uses:  # Some file systems do not tell letter cases apart.
            uses[base.casefold()] += 1
            stem = f'{base}_{uses[base.casefold()]}'
        uses[stem.casefold()] = 1
        stems.append(stem)
    return stems
