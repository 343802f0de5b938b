"""How loops are compiled and spread over cores.

A kernel calls only helpers from its own file, because Numba's cache does not notice a change in
another. It is given only contiguous, writable arrays of one dtype, because any other kind of array
compiles it again. Most fill arrays that their caller has made, because each way of making one costs
the very first run a tenth of a second.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache
from typing import Any, Callable, Iterator, Sequence, TypeVar

import numba
from numba.core import event
from numba.extending import register_jitable

F = TypeVar('F', bound=Callable[..., Any])
T = TypeVar('T')

_OPTIONS: dict[str, Any] = {'error_model': 'numpy', 'no_cfunc_wrapper': True}
_MAX_THREADS = 8
_BOXES_PER_THREAD = 20_000  # Below this, starting a thread costs more than it saves.


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles for itself.
        return numba.njit(nogil=True, **_OPTIONS)(function)


@contextmanager
def on_first_compile(tell: Callable[[], Any]) -> Iterator[None]:
    """Call ``tell`` if a kernel is not in the cache, before the wait begins."""
    tell_once = lru_cache(tell)

    class Once(event.Listener):
        def on_start(self, _: Any) -> None:
            tell_once()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener('numba:compile', Once()):
        yield


def helper(function: F) -> F:
    """Compile a function into the kernels that call it."""
    return register_jitable(forceinline=True, **_OPTIONS)(function)


def thread_count(boxes: int) -> int:
    """The number of threads worth starting for this many boxes."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count()
    return max(1, min(cores or 1, _MAX_THREADS, boxes // _BOXES_PER_THREAD))


def run_all(jobs: Sequence[Callable[[], T]], threads: int) -> list[T]:
    """Run jobs on threads that end with the call: the host forks its data-loader workers."""
    if threads == 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda job: job(), jobs))
