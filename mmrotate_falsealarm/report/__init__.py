"""Showing a result: tables, files for other programs, plots, pictures and the HTML report.

Names load on first use, so that printing a table does not import Matplotlib.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

_HOMES = {
    **dict.fromkeys(['write_json', 'write_errors', 'write_matches'], 'exports'),
    **dict.fromkeys(['plot_miss_rate_fppi', 'plot_miss_rate_false_alarm_rate'], 'plots'),
    **dict.fromkeys(['plot_rates_threshold', 'plot_precision_recall', 'save_plots'], 'plots'),
    'write_table': 'documents',
    'write_report': 'page',
    'draw_errors': 'drawing',
    'write_labelme': 'labelme',
    'write_hard_negatives': 'hard_negatives',
}
__all__ = list(_HOMES)


def __dir__() -> list[str]:
    return sorted({*globals(), *_HOMES})


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'.{_HOMES[name]}', __name__), name)
