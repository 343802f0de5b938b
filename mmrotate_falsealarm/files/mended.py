"""Knowing labels that ``mend`` has written, whose figures flatter the model that showed the errors.

Nothing is added to the labels, where a loader would stumble over it. A hidden file beside their
folder has the digests of some changed files, so the folder may be renamed.
"""

from __future__ import annotations

import hashlib
from itertools import islice
from pathlib import Path
from typing import Iterable

from .outputs import PathLike
from .source import Source

_SUFFIX = '.mended'
_MOST_FILES = 20
_LEVELS = 4  # Of the folders above a file of labels.


def _line(content: bytes) -> str:
    return f'{len(content)} {hashlib.sha256(content).hexdigest()}'


def remember_mended(folder: PathLike, changed: Iterable[bytes]) -> None:
    path = Path(folder).resolve()
    lines = map(_line, islice(filter(bytes.strip, changed), _MOST_FILES))
    path.with_name(f'.{path.name}{_SUFFIX}').write_text('\n'.join(lines))


def are_mended(source: Source) -> bool:
    folders = list(Path(source.files[0].name).resolve().parents)[1:_LEVELS] if source.files else []
    marks = (path for folder in folders for path in folder.glob(f'.*{_SUFFIX}') if path.is_file())
    lines = {line for path in marks for line in path.read_text(errors='replace').splitlines()}
    sizes = {line.partition(' ')[0] for line in lines}
    return any(str(f.size) in sizes and _line(source.data(f)) in lines for f in source.files)
