"""The four plots, each drawn on a Matplotlib axis."""

from __future__ import annotations

import io
import warnings
from pathlib import Path
from typing import Any, Callable

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import FuncFormatter, NullFormatter, PercentFormatter

from ..curves import Curve
from ..files import whole
from ..result import Result

# Okabe and Ito's colours, less yellow and black. Line styles tell the rounds apart.
_COLOURS = ('#0072B2', '#D55E00', '#009E73', '#CC79A7', '#E69F00', '#56B4E9')
_STYLES = ('-', '--', ':')
_MOST_CLASSES = len(_COLOURS) * len(_STYLES)
_POINTS = 400  # On one line: more than a printed plot can show.
_CHINESE_FONTS = (
    *('Noto Sans CJK SC', 'Noto Sans CJK JP', 'Source Han Sans SC', 'Microsoft YaHei'),
    *('PingFang SC', 'SimHei', 'WenQuanYi Micro Hei', 'WenQuanYi Zen Hei', 'Arial Unicode MS'),
)


def plot_miss_rate_fppi(result: Result, ax: Axes | None = None) -> Axes:
    """Miss rate against false alarms per image, on log axes."""
    ax = _axis(ax, 'False alarms per image (FPPI)', 'Miss rate')
    ax.set(xscale='log', yscale='log')
    lowest = min(0.01, 1 / len(result.data.ids))

    def points(curve: Curve) -> tuple[np.ndarray, np.ndarray]:
        # Zero has no place on a log axis: such points lie just beyond its edge.
        return np.maximum(curve.fppi, lowest / 2), np.maximum(curve.miss_rate, 1e-4)

    _draw_classes(ax, result, points, np.log10, drawstyle='steps-post')
    last = [curve.at(-np.inf) for curve in (result.curve, *result.class_curves.values())]
    floor = min([point.miss_rate for point in last if point.miss_rate > 0] + [0.1])
    ax.set(
        xlim=(max(lowest, 1e-3), max(last[0].fppi * 1.3, 1)), ylim=(max(floor * 0.7, 1e-3), 1.05)
    )
    ticks = [tick / 10**k for k in range(4) for tick in (1, 0.5, 0.2)]
    ax.set_yticks([tick for tick in ticks if tick >= ax.get_ylim()[0]])
    ax.yaxis.set_major_formatter(FuncFormatter(lambda rate, _: f'{rate * 100:g}%'))
    ax.xaxis.set_major_formatter(FuncFormatter(lambda fppi, _: f'{fppi:g}'))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_formatter(NullFormatter())
    return ax


def plot_miss_rate_false_alarm_rate(result: Result, ax: Axes | None = None) -> Axes:
    """Miss rate against false alarm rate."""
    ax = _axis(ax, 'False alarm rate', 'Miss rate', percent='xy')
    _draw_classes(ax, result, lambda curve: (curve.false_alarm_rate, curve.miss_rate))
    return ax


def plot_precision_recall(result: Result, ax: Axes | None = None) -> Axes:
    """Precision against recall."""
    ax = _axis(ax, 'Recall', 'Precision', percent='xy')
    _draw_classes(ax, result, lambda curve: (curve.recall, curve.precision))
    return ax


def plot_rates_threshold(result: Result, ax: Axes | None = None) -> Axes:
    """Both pooled rates against the score threshold, with the limits and the threshold chosen."""
    ax = _axis(ax, 'Score threshold', 'Rate', percent='y')
    curve, limits = result.curve, result.options.limits
    for name, colour, style in zip(('miss_rate', 'false_alarm_rate'), _COLOURS, _STYLES):
        label = name.replace('_', ' ')
        x, y = _thinned(curve.scores.astype(np.float64), getattr(curve, name))
        ax.plot(x, y, style, color=colour, linewidth=1.8, drawstyle='steps-post', label=label)
        if name in limits:
            ax.axhline(limits[name], color=colour, linewidth=0.8, ls=style, label=f'{label} limit')
    met = result.target and result.target.met
    label, key = ('meets the limits', 'target') if met else ('best F1', 'best_f1')
    if len(curve):
        thr = result.metrics[f'{key}_score_thr']
        ax.axvline(thr, color='black', linewidth=0.9, linestyle=':', label=f'{label}: {thr:g}')
    ends = curve.round_thresholds(10)
    ax.set_xlim(ends[0], ends[-1])
    ax.legend(fontsize='small', framealpha=0.9, loc='upper center')
    return ax


PLOTS = {
    'miss_rate_fppi': plot_miss_rate_fppi,
    'miss_rate_false_alarm_rate': plot_miss_rate_false_alarm_rate,
    'rates_threshold': plot_rates_threshold,
    'precision_recall': plot_precision_recall,
}


def plot_files(folder: str | Path) -> list[Path]:
    return [Path(folder, f'{name}.{kind}') for name in PLOTS for kind in ('png', 'pdf')]


def save_plots(result: Result, folder: str | Path) -> None:
    """Write each plot as a 300 dpi PNG and as a PDF with embedded TrueType fonts."""
    figures = {name: _drawn(plot, result) for name, plot in PLOTS.items()}
    with matplotlib.rc_context({'pdf.fonttype': 42}):
        for path in plot_files(folder):
            with whole(path) as draft:
                figures[path.stem].savefig(draft, format=path.suffix[1:], dpi=300)


def as_svg(plot: Callable[[Result, Axes], Axes], result: Result) -> str:
    """A plot for a page. Its text stays text, so the browser finds a font for any language."""
    text = io.StringIO()
    with matplotlib.rc_context({'svg.fonttype': 'none'}), warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')
        blank = dict.fromkeys(['Creator', 'Date', 'Format', 'Type'])
        _drawn(plot, result).savefig(text, format='svg', metadata=blank)
    return '<svg' + text.getvalue().partition('<svg')[2]


def _drawn(plot: Callable[[Result, Axes], Axes], result: Result) -> Figure:
    figure = Figure(figsize=(6.2, 3.9), layout='constrained')
    plot(result, figure.add_subplot())
    return figure


def _axis(ax: Axes | None, xlabel: str, ylabel: str, percent: str = '') -> Axes:
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    ax.set(xlabel=xlabel, ylabel=ylabel)
    ax.grid(color='#e3e6ea', linewidth=0.7)
    ax.spines[['top', 'right']].set_visible(False)
    for name in percent:
        ax.set(**{f'{name}lim': (-0.01, 1.01)})
        getattr(ax, f'{name}axis').set_major_formatter(PercentFormatter(1, decimals=0))
    return ax


def _draw_classes(
    ax: Axes,
    result: Result,
    points: Callable[[Curve], tuple[np.ndarray, np.ndarray]],
    scale: Callable[[np.ndarray], np.ndarray] = np.asarray,
    **style: Any,
) -> None:
    """The pooled curve in black, over those of the classes with the most objects."""
    objects = result.counts.objects
    largest = np.sort(np.argsort(-objects, kind='stable')[:_MOST_CLASSES])
    shown = [result.classes[k] for k in largest if objects[k] and len(objects) > 1]
    lines = []
    for k, name in enumerate(shown):
        colour, dashes = _COLOURS[k % len(_COLOURS)], _STYLES[k // len(_COLOURS)]
        x, y = _thinned(*points(result.class_curves[name]), scale)
        lines += ax.plot(x, y, dashes, color=colour, linewidth=1.2, **style)
    x, y = _thinned(*points(result.curve), scale)
    lines[:0] = ax.plot(x, y, color='black', linewidth=2.2, **style)
    for line in lines:
        line.set_marker('o' if len(np.unique(line.get_xydata(), axis=0)) == 1 else '')
    if not shown:
        return
    installed = {font.name for font in fontManager.ttflist}
    fonts = [*matplotlib.rcParams['font.family'], *(f for f in _CHINESE_FONTS if f in installed)]
    legend = ax.legend(
        lines,
        ['all classes', *['class'] * len(shown)],
        loc='center left',
        bbox_to_anchor=(1, 0.5),
        frameon=False,
        labelspacing=0.35,
        prop={'family': fonts, 'size': 8.5},
    )
    # Set afterwards and escaped: Matplotlib hides a name that starts with _, and reads $ as maths.
    for text, name in zip(legend.get_texts()[1:], shown):
        text.set_text((name if len(name) <= 24 else name[:23] + '…').replace('$', r'\$'))


def _thinned(
    x: np.ndarray, y: np.ndarray, scale: Callable[[np.ndarray], np.ndarray] = np.asarray
) -> tuple[np.ndarray, np.ndarray]:
    """Points spread evenly along a line, with both sides of every long step."""
    defined = np.isfinite(x) & np.isfinite(y)
    x, y = x[defined], y[defined]
    if len(x) <= _POINTS:
        return x, y
    steps = [np.abs(np.diff(s, prepend=s[0])) / (np.ptp(s) or 1) for s in (scale(x), scale(y))]
    length = np.cumsum(steps[0] + steps[1])
    after = length.searchsorted(np.linspace(0, length[-1], _POINTS // 2))
    chosen = np.unique(np.concatenate([after - 1, after, [len(x) - 1]]).clip(0, len(x) - 1))
    return x[chosen], y[chosen]
