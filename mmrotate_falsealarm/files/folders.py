"""The files in a folder and below it: through links, and without the hidden ones.

A folder of our own hard negatives is read only if the user names it, or a folder in it.
"""

from __future__ import annotations

import os
from pathlib import Path
from typing import Iterator

from .outputs import PathLike

PATCH_LIST, PATCH_COLUMNS = 'patches.csv', ('patch', 'img_id', 'class', 'score')


def files_in(top: PathLike) -> Iterator[Path]:
    seen: set[str] = set()
    for folder, folders, names in os.walk(top, followlinks=True):
        if (real := os.path.realpath(folder)) in seen:  # A link that leads back.
            folders.clear()
            continue
        if seen and PATCH_LIST in names and _lists_patches(Path(folder, PATCH_LIST)):
            folders.clear()
            continue
        seen.add(real)
        folders[:] = sorted(name for name in folders if not is_hidden(name))
        yield from (Path(folder, name) for name in sorted(names) if not is_hidden(name))


def _lists_patches(path: Path) -> bool:
    with open(path, 'rb') as stream:
        return ','.join(PATCH_COLUMNS).encode() in stream.read(100)


def is_hidden(name: str) -> bool:
    return name.startswith('.') or name.lower() in ('__macosx', 'thumbs.db', 'desktop.ini')
