"""Writing files that appear whole or not at all."""

from __future__ import annotations

import os
import shutil
import uuid
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Iterator


@contextmanager
def whole(path: str | Path) -> Iterator[Path]:
    """Yield a place to write a file or folder, which becomes ``path`` if the block succeeds."""
    if Path(path).is_char_device() or Path(path).is_fifo():  # Such as /dev/null: never replace it.
        yield Path(path)
        return
    target = Path(os.path.realpath(path))
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f'.{uuid.uuid4().hex}.part')
    try:
        yield draft
        os.replace(draft, target)
    finally:
        shutil.rmtree(draft, ignore_errors=True)
        draft.unlink(missing_ok=True)


def unused(stem: str | Path, suffix: str = '') -> Path:
    """``stem`` + ``suffix``, with ``_2``, ``_3`` … between them where that is taken."""
    names = (f'{stem}{f"_{n}" if n > 1 else ""}{suffix}' for n in count(1))
    return Path(next(name for name in names if not os.path.lexists(name)))
