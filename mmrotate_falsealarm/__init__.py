"""Miss rate (漏警率) and false alarm rate (虚警率) beside mAP, for MMRotate and MMDetection.

Public names load on first use, so importing the package loads neither torch nor Numba.
"""

from __future__ import annotations

from contextlib import suppress
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .evaluation import evaluate
    from .metric import FalseAlarmMetric as FalseAlarmMetric
    from .options import InputError
    from .overlaps import box_iou
    from .result import Result
    from .tpfp import tpfp_default, tpfpfn

__version__ = '0.1.0'
# FalseAlarmMetric is left out so that `import *` works without torch.
__all__ = ['InputError', 'Result', 'box_iou', 'evaluate', 'tpfp_default', 'tpfpfn']

_HOMES = {
    'FalseAlarmMetric': 'metric',
    'InputError': 'options',
    'Result': 'result',
    'box_iou': 'overlaps',
    'evaluate': 'evaluation',
    'tpfp_default': 'tpfp',
    'tpfpfn': 'tpfp',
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


with suppress(ImportError):
    from mmengine.registry import METRICS

    # The root registry resolves under the mmrotate and mmdet scopes alike.
    METRICS.register_module('FalseAlarmMetric', module=_build_metric, force=True)
