"""Miss rate (漏警率) and false alarm rate (虚警率) beside mAP, for MMRotate and MMDetection.

Public names load on first use, so importing the package loads neither torch nor Numba.
"""

from __future__ import annotations

import sys
from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .api import agree, box_iou, compare, evaluate, passes_threshold
    from .evaluator import Evaluator
    from .messages import InputError
    from .metric import FalseAlarmMetric as FalseAlarmMetric
    from .results import Agreement, Comparison, Result
    from .tpfp import tpfp_default, tpfpfn

__version__ = '0.4.0'
# FalseAlarmMetric is left out so that `import *` works without torch.
__all__ = [
    'Agreement',
    'Comparison',
    'Evaluator',
    'InputError',
    'Result',
    'agree',
    'box_iou',
    'compare',
    'evaluate',
    'passes_threshold',
    'tpfp_default',
    'tpfpfn',
]

_HOMES = {
    **dict.fromkeys(['Agreement', 'Comparison', 'Result'], 'results'),
    **dict.fromkeys(['agree', 'box_iou', 'compare', 'evaluate', 'passes_threshold'], 'api'),
    **dict.fromkeys(['tpfp_default', 'tpfpfn'], 'tpfp'),
    'FalseAlarmMetric': 'metric',
    'Evaluator': 'evaluator',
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


# mmengine imports this package for a config's `custom_imports`, so it is loaded by then. Loading it
# for anyone else would double their start-up time. `metric.py` registers the class itself too.
if 'mmengine' in sys.modules:
    from mmengine.registry import METRICS

    METRICS.register_module('FalseAlarmMetric', module=_build_metric, force=True)
