"""The files in a folder and below it: through links, and without the hidden ones."""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

from .outputs import PathLike


def files_in(top: PathLike) -> Iterator[Path]:
    seen = set()
    for folder, folders, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # A link that leads back.
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (Path(folder, name) for name in sorted(names) if not is_hidden(name))


def is_hidden(name: str) -> bool:
    return name.startswith('.') or name.lower() in ('__macosx', 'thumbs.db', 'desktop.ini')
