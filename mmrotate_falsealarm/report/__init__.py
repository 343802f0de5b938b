"""Showing a result: the table, JSON, the list of errors, plots and the HTML report.

Names load on first use, so that printing a table does not import Matplotlib.
"""

from __future__ import annotations

from importlib import import_module
from typing import Any

_HOMES = {
    'format_table': 'table',
    **dict.fromkeys(['to_json', 'write_json', 'write_errors'], 'exports'),
    **dict.fromkeys(['plot_miss_rate_fppi', 'plot_miss_rate_false_alarm_rate'], 'plots'),
    **dict.fromkeys(['plot_rates_threshold', 'plot_precision_recall', 'save_plots'], 'plots'),
    'write_report': 'page',
}
__all__ = list(_HOMES)


def __getattr__(name: str) -> Any:
    if name not in _HOMES:
        raise AttributeError(f'module {__name__!r} has no attribute {name!r}')
    return getattr(import_module(f'.{_HOMES[name]}', __name__), name)
