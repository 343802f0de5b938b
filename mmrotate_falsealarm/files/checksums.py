"""Telling by its content whether a file is still as we wrote it.

The checksum is the file's last line, as a comment. For a format without comments it goes into a
hidden file beside it, which lists every version that we wrote under that name.
"""

from __future__ import annotations

import hashlib
import re
from pathlib import Path

_COMMENTS = {'.tex': '% {}', **dict.fromkeys(['.md', '.html', '.htm'], '<!-- {} -->')}
_LINE = re.compile(rb'(?:% |<!-- )?falsealarm checksum (\w{16})(?: -->)?\s*')


def of_content(path: Path) -> str:
    """Line ends do not count, since git may change them."""
    total = hashlib.sha256()
    with path.open('rb') as stream:
        for line in stream:
            if not _LINE.fullmatch(line):
                total.update(line.rstrip(b'\r\n') + b'\n')
    return total.hexdigest()[:16]


def stated(path: Path) -> list[str]:
    home = path if path.suffix.lower() in _COMMENTS else _beside(path)
    return list(map(bytes.decode, _LINE.findall(home.read_bytes()))) if home.is_file() else []


def state(checksum: str, draft: Path, path: Path) -> None:
    """Of a draft that is about to become ``path``."""
    comment, line = _COMMENTS.get(path.suffix.lower()), f'falsealarm checksum {checksum}'
    if comment or checksum not in stated(path):
        with (draft if comment else _beside(path)).open('ab') as stream:
            stream.write(f'{(comment or "{}").format(line)}\n'.encode())


def _beside(path: Path) -> Path:
    return path.with_name(f'.{path.name}.checksums')
