"""Telling whether a file is still as we wrote it, without adding anything to its content.

The microseconds of the file's time of change are set to a checksum of its bytes. Only where the
file system keeps no such fine times does the checksum go into a hidden file beside it.
"""

from __future__ import annotations

import os
import time
import zlib
from contextlib import suppress
from pathlib import Path

_SECOND = 10**9  # In nanoseconds.


def seal(path: Path) -> None:
    checksum, now = _checksum(path), time.time_ns()
    with suppress(OSError):  # Some shares let nobody set a time.
        os.utime(path, ns=(now, now - (now - checksum) % _SECOND))
    if path.stat().st_mtime_ns % _SECOND != checksum:
        _beside(path).write_text(str(checksum))


def is_sealed(path: Path) -> bool:
    checksum, beside = _checksum(path), _beside(path)
    in_time = path.stat().st_mtime_ns % _SECOND == checksum
    return in_time or (beside.is_file() and beside.read_bytes() == b'%d' % checksum)


def _beside(path: Path) -> Path:
    return path.with_name(f'.{path.name}.seal')


def _checksum(path: Path) -> int:
    total = 0
    with path.open('rb') as stream:
        while block := stream.read(1 << 20):
            total = zlib.crc32(block, total)
    return total % 10**6 * 1000
