"""A bar on standard error, for work that turns out to be long."""

from __future__ import annotations

import sys
from contextlib import contextmanager
from typing import Any, Callable, Iterator

Advance = Callable[[int], Any]
DELAY = 1  # Seconds before a bar appears.


def is_watched() -> bool:
    """A service may have no standard error at all."""
    return sys.stderr is not None and sys.stderr.isatty()


@contextmanager
def progress_bar(wanted: bool, title: str, total: int, unit: str) -> Iterator[Advance]:
    """Yields what to call with each amount that is done."""
    if not wanted:
        yield lambda _: None
        return
    from tqdm import tqdm

    with tqdm(
        desc=title, total=total, unit=unit, unit_scale=unit == 'B', delay=DELAY, leave=False
    ) as bar:
        yield lambda amount: bar.update(min(amount, total - bar.n))
