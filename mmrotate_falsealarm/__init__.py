"""Miss rate (漏警率) and false alarm rate (虚警率) beside mAP, for MMRotate and MMDetection.

Public names load on first use, so importing the package loads neither torch nor Numba.
"""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation import Comparison, Result, box_iou, compare, evaluate
    from .messages import InputError
    from .metric import FalseAlarmMetric as FalseAlarmMetric
    from .tpfp import tpfp_default, tpfpfn

__version__ = '0.2.0'
# FalseAlarmMetric is left out so that `import *` works without torch.
__all__ = [
    'Comparison',
    'InputError',
    'Result',
    'box_iou',
    'compare',
    'evaluate',
    'tpfp_default',
    'tpfpfn',
]

_HOMES = {
    **dict.fromkeys(['Comparison', 'Result', 'box_iou', 'compare', 'evaluate'], 'evaluation'),
    **dict.fromkeys(['tpfp_default', 'tpfpfn'], 'tpfp'),
    'FalseAlarmMetric': 'metric',
    'InputError': 'messages',
}


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    try:
        module = import_module(f'.{_HOMES[name]}', __name__)
    except ImportError as error:
        # mmengine would report an ImportError as "not in the registry" and hide the cause.
        raise RuntimeError(f'{name} needs a package that cannot be imported: {error}') from error
    return getattr(module, name)


def _build_metric(**options: Any) -> FalseAlarmMetric:
    return __getattr__('FalseAlarmMetric')(**options)


def _is_the_command() -> bool:
    as_module = getattr(sys, 'orig_argv', [])[1:3] == ['-m', __name__]
    return as_module or os.path.basename(''.join(sys.argv[:1])) == 'falsealarm'


if not _is_the_command():  # It builds no config, and mmengine would double its start-up time.
    with suppress(ImportError):
        from mmengine.registry import METRICS

        # The root registry resolves under the mmrotate and mmdet scopes alike.
        METRICS.register_module('FalseAlarmMetric', module=_build_metric, force=True)
