"""Looking at what the host is doing, since it tells an evaluator very little.

mmengine gives a metric only the class names, and MMDetection 2 gives a data set its options only
after inference. The config text in mmengine's MessageHub comes too late to stop a training before
its first epoch, and a resumed run gets that of the old one. So the objects are read, never changed,
from the host's own functions that called us. Where they are not found, nothing depends on them.
"""

from __future__ import annotations

import inspect
from typing import Any, Callable


def find_in_callers(name: str, is_wanted: Callable[[Any], bool]) -> Any:
    """The nearest local variable with this name that passes the test, or None."""
    frame = inspect.currentframe()
    while frame := frame and frame.f_back:
        if name in frame.f_code.co_varnames and is_wanted(value := frame.f_locals.get(name)):
            return value
    return None
