"""How loops are compiled and spread over cores.

A kernel calls only helpers from its own file, because Numba's cache does not notice a change in
another. It is given only contiguous, writable arrays of one dtype, because any other kind of array
compiles it again. Most fill arrays that their caller has made, because each way of making one costs
the very first run a tenth of a second.

Numba is imported only when it is needed, so that the command can begin to read without it.
"""

from __future__ import annotations

import os
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import lru_cache, wraps
from threading import Lock
from typing import Any, Callable, Iterator, Sequence, TypeVar, cast

F = TypeVar('F', bound=Callable[..., Any])
T = TypeVar('T')

_OPTIONS: dict[str, Any] = {'error_model': 'numpy', 'no_cfunc_wrapper': True}
_MAX_THREADS = 8
_BOXES_PER_THREAD = 20_000  # Below this, starting a thread costs more than it saves.
_new_helpers: list[Callable[..., Any]] = []  # That Numba has not been told of.
_lock = Lock()


def kernel(function: F) -> F:
    """Compile a function that Python calls."""
    compiled = None

    @wraps(function)
    def call(*arguments: Any, **named: Any) -> Any:
        nonlocal compiled
        if compiled is None:
            with _lock:
                compiled = compiled or _compiled(function)
        return compiled(*arguments, **named)

    return cast(F, call)


def helper(function: F) -> F:
    """Compile a function into the kernels that call it."""
    _new_helpers.append(function)
    return function


def _compiled(function: F) -> F:
    import numba
    from numba.extending import register_jitable

    while _new_helpers:
        register_jitable(forceinline=True, **_OPTIONS)(_new_helpers.pop())
    try:
        return numba.njit(cache=True, nogil=True, **_OPTIONS)(function)
    except RuntimeError:  # No folder is writable, so every process compiles for itself.
        return numba.njit(nogil=True, **_OPTIONS)(function)


@contextmanager
def on_first_compile(tell: Callable[[], Any]) -> Iterator[None]:
    """Call ``tell`` if a kernel is not in the cache, before the wait begins."""
    from numba.core import event

    tell_once = lru_cache(tell)

    class Once(event.Listener):
        def on_start(self, _: Any) -> None:
            tell_once()

        def on_end(self, _: Any) -> None:
            pass

    with event.install_listener('numba:compile', Once()):
        yield


def core_count() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, 'sched_getaffinity') else os.cpu_count() or 1


def thread_count(boxes: int) -> int:
    """The number of threads worth starting for this many boxes."""
    return max(1, min(core_count(), _MAX_THREADS, boxes // _BOXES_PER_THREAD))


def run_all(jobs: Sequence[Callable[[], T]], threads: int) -> list[T]:
    """Run jobs on threads that end with the call: the host forks its data-loader workers."""
    if threads == 1:
        return [job() for job in jobs]
    with ThreadPoolExecutor(threads) as pool:
        return list(pool.map(lambda job: job(), jobs))
