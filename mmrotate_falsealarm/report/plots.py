"""The four plots, each drawn on a Matplotlib axis."""

from __future__ import annotations

import io
import textwrap
import warnings
from typing import Any, Callable, Dict, Iterable, Mapping, NamedTuple, Optional, Sequence, Union
from weakref import WeakKeyDictionary

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import fontManager
from matplotlib.ticker import MaxNLocator, NullLocator, PercentFormatter

from ..files import kinds
from ..files.kinds import AXES
from ..files.outputs import MARK, PathLike, check_output, output
from ..messages import decimal, say
from ..results import AnyResult, Result, models_of
from ..runs.history import History
from ..stats.curves import Curve
from ..stats.evaluation import Evaluation
from ..stats.figures import MAIN_RATES

# Okabe and Ito's colours, less yellow and black.
_COLOURS = ('#0072B2', '#D55E00', '#009E73', '#CC79A7', '#E69F00', '#56B4E9')
# For grey print.
_DASHES = ('-', '--', '-.', ':', (0, (7, 1.5, 1, 1.5, 1, 1.5)), (0, (9, 2)), (0, (2, 3)))
_MOST_GREY = 24  # Classes beyond the coloured ones that are still drawn.
_BESIDE = 30  # Characters. A legend with a longer name goes below its plot.
_POINTS = 400  # On one line: more than a printed plot can show.
_CHINESE_FONTS = (
    *('Noto Sans CJK SC', 'Noto Sans CJK JP', 'Source Han Sans SC', 'Microsoft YaHei'),
    *('PingFang SC', 'SimHei', 'WenQuanYi Micro Hei', 'WenQuanYi Zen Hei', 'Arial Unicode MS'),
)


Drawable = Union[AnyResult, Mapping[str, Result]]
Models = Dict[Optional[str], Evaluation]
_DRAWN: WeakKeyDictionary[Any, tuple[str, Models]] = WeakKeyDictionary()  # Each line's plot.


class Line(NamedTuple):
    name: str | None  # None stays out of the legend.
    curve: Curve
    style: dict[str, Any]
    score_thr: float | None = None  # Where to put a dot.


def plot_miss_rate_fppi(result: Drawable, ax: Axes | None = None) -> Axes:
    """Miss rate against false alarms per image, on log axes."""
    return _plot('miss_rate_fppi', models_of(result), ax)


def plot_miss_rate_false_alarm_rate(result: Drawable, ax: Axes | None = None) -> Axes:
    """Miss rate against false alarm rate."""
    return _plot('miss_rate_false_alarm_rate', models_of(result), ax)


def plot_precision_recall(result: Drawable, ax: Axes | None = None) -> Axes:
    """Precision against recall."""
    return _plot('precision_recall', models_of(result), ax)


def plot_rates_threshold(result: Drawable, ax: Axes | None = None) -> Axes:
    """Both pooled rates against the score threshold, with the limits and the threshold chosen."""
    return _plot('rates_threshold', models_of(result), ax)


def save_plots(result: Drawable, folder: PathLike) -> None:
    """Write each plot as a 300 dpi PNG and as a PDF with embedded TrueType fonts."""
    _save({name: _figure(name, models_of(result), True) for name in AXES}, folder)


def save_history(histories: Sequence[History], folder: PathLike, lang: str) -> None:
    """Both rates and mAP by epoch, with a dot on each run's best."""
    figure, named = Figure(figsize=(10, 3.3), layout='constrained'), {}
    for ax, name in zip(figure.subplots(1, 3), (*MAIN_RATES, 'mAP')):
        _frame(ax, say('axis', lang, of=histories[0].unit), say(name, lang))
        for number, history in enumerate(histories):
            values, style = history.values(name), _style(number)
            (named[number],) = ax.plot(list(history.steps), values, marker='.', **style)
            if (best := history.best(name)) is not None:
                ax.plot(best, history.steps[best][name], 'o', color=style['color'])
        ax.xaxis.set_major_locator(MaxNLocator(integer=True))
        if name != 'mAP':
            ax.yaxis.set_major_formatter(PercentFormatter(1))
    _legend(ax, [(named[k], history.name) for k, history in enumerate(histories)], frameon=False)
    _save({'history': figure}, folder)


def _save(figures: Mapping[str, Figure], folder: PathLike) -> None:
    paths = kinds.plot_files(folder, list(figures))
    for path in paths:
        check_output(path, kinds.PLOT)
    for path in paths:
        with matplotlib.rc_context({'pdf.fonttype': 42}), output(path, kinds.PLOT) as stream:
            figure = figures[path.stem]
            figure.savefig(stream, format=path.suffix[1:], dpi=300, metadata={'Subject': MARK})


def for_page(name: str, models: Models) -> tuple[str, dict[str, Any]]:
    """A plot without the classes as SVG, and where its axes lie, for the script that marks it.

    Its text stays text, so the browser finds a font for any language.
    """
    text, figure = io.StringIO(), _figure(name, models, False)
    style: Any = {'svg.fonttype': 'none', 'svg.hashsalt': name}  # So the page is always the same.
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings('ignore', 'Glyph .* missing')
        nothing = dict.fromkeys(['Creator', 'Date', 'Format', 'Type'])
        figure.savefig(text, format='svg', metadata=nothing)
    ax, (width, height) = figure.axes[0], figure.get_size_inches() * 72
    left, bottom, right, top = ax.get_position().extents
    axes = {
        'figures': AXES[name],
        'log': ax.get_xscale() == 'log',
        'limits': [ax.get_xlim(), ax.get_ylim()],
        'least': np.divide([ax.get_xlim()[0], ax.get_ylim()[0]], 0.9).tolist(),  # Of log axes.
        'places': [[left * width, right * width], [(1 - bottom) * height, (1 - top) * height]],
    }
    return '<svg' + text.getvalue().partition('<svg')[2], axes


def _figure(name: str, models: Models, with_classes: bool) -> Figure:
    width, height = (6.2, 3.9) if with_classes else (5.4, 3.5)
    if _are_long(models):
        height += (
            0.17
            * sum(len(_folded(str(key)).split('\n')) for key in models)
            * (1 + ('rates' in name))
        )
    figure = Figure(figsize=(width, height), layout='constrained')
    _draw_plot(name, models, figure.add_subplot(), with_classes)
    return figure


def _plot(name: str, models: Models, ax: Axes | None) -> Axes:
    """The models of an earlier call on this axis are drawn again, to share legend and limits."""
    if ax is None:
        from matplotlib import pyplot

        ax = pyplot.gca()
    earlier = [line for line in ax.lines if line in _DRAWN and _DRAWN[line][0] == name]
    joined = dict(_DRAWN[earlier[0]][1]) if earlier else {}
    for line in earlier:
        line.remove()
    for key, model in models.items():
        joined[f'{key or ""} #{len(joined) + 1}'.strip() if key in joined else key] = model
    others = set(ax.lines)
    _draw_plot(name, joined, ax, True)
    _DRAWN.update(dict.fromkeys(set(ax.lines) - others, (name, joined)))
    return ax


def _frame(ax: Axes, x: str, y: str) -> None:
    ax.set_xlabel(x, family=_fonts())
    ax.set_ylabel(y, family=_fonts())
    ax.grid(True, color='#e3e6ea', linewidth=0.7)
    ax.spines[['top', 'right']].set_visible(False)


def _style(number: int) -> dict[str, Any]:
    """Of one of several models. There are six colours and seven dashes, so no pair repeats soon."""
    return dict(color=_COLOURS[number % len(_COLOURS)], ls=_DASHES[number % len(_DASHES)], lw=1.8)


def _draw_plot(name: str, models: Models, ax: Axes, with_classes: bool) -> None:
    lang, (x, y) = next(iter(models.values())).options.lang, AXES[name]
    _frame(ax, say('axis', lang, of=x), say('axis', lang, of=y))
    for axis, figure in ((ax.xaxis, x), (ax.yaxis, y)):
        if x != 'fppi' and figure != 'scores':
            ax.set(**{f'{axis.axis_name}lim': (-0.01, 1.01)})
            axis.set_major_formatter(PercentFormatter(1, decimals=0))
    if x == 'scores':
        return _draw_rates(ax, models, lang)
    lines = _lines(models, with_classes, with_lamr=x == 'fppi')
    if x == 'fppi':
        least_fppi, least_miss = _log_axes(ax, lines)

        def points(counts: Any) -> tuple[np.ndarray, np.ndarray]:
            return np.maximum(counts.fppi, least_fppi), np.maximum(counts.miss_rate, least_miss)

        _draw(ax, lines, points, np.log10, drawstyle='steps-post')
    else:
        _draw(ax, lines, lambda counts: (getattr(counts, x), getattr(counts, y)))


def _lines(models: Models, with_classes: bool, with_lamr: bool) -> list[Line]:
    """What is drawn, from front to back."""
    if len(models) > 1:
        lines = []
        for number, (name, model) in enumerate(models.items()):
            dot = model.score_thr if isinstance(model.score_thr, float) else None
            lamr = model.curve.lamr() if with_lamr else np.nan  # As the Caltech benchmark shows it.
            legend = ('' if np.isnan(lamr) else f'{lamr:.2%} ') + (name or f'#{number + 1}')
            lines.append(Line(legend, model.curve, _style(number), dot))
        return lines
    (evaluation,) = models.values()
    lang, objects = evaluation.options.lang, evaluation.class_counts.objects
    lines = [Line(say('all_classes', lang), evaluation.curve, dict(color='black', lw=2.2))]
    if not with_classes or len(objects) == 1:
        return lines
    # More colours than these cannot be told apart, so the smaller classes share one grey.
    largest = np.argsort(-objects, kind='stable')[: np.count_nonzero(objects)]
    subsets = evaluation.all_scores.classes
    for k, colour in zip(sorted(largest[: len(_COLOURS)]), _COLOURS):
        lines.append(Line(evaluation.classes[k], subsets[k].curve, dict(color=colour, lw=1.3)))
    for place, k in enumerate(largest[len(_COLOURS) :][:_MOST_GREY]):
        others = None if place else say('other_classes', lang)
        lines.append(Line(others, subsets[k].curve, dict(color='#b9bfc6', lw=0.7)))
    return lines


def _log_axes(ax: Axes, lines: Sequence[Line]) -> tuple[float, float]:
    """Returns where to draw an FPPI and a miss rate of 0, which is just inside the edge."""
    last = [line.curve.at(-np.inf) for line in lines]
    least_fppi = min(0.01, 1 / np.nan_to_num(last[0].images, nan=1)) / 2
    rates = [line.curve.miss_rate for line in lines]
    least_miss = min(rate.min(initial=0.1, where=rate > 0) for rate in rates) / 2
    most = max([point.fppi * 1.3 for point in last if point.fppi > 0] + [1])
    ax.set(xscale='log', xlim=(least_fppi * 0.9, most), yscale='log', ylim=(least_miss * 0.9, 1.05))
    steps = (1, 0.5, 0.2) if least_miss > 5e-4 else (1,)
    shares = [t for k in range(8) for t in np.divide(steps, 10**k) if t > 1.6 * least_miss]
    counts = [10.0**k for k in range(-9, 9) if 1.9 * least_fppi < 10.0**k <= most]
    ax.set_yticks([*shares, least_miss], [*(f'{share * 100:g}%' for share in shares), '0'])
    ax.set_xticks([*counts, least_fppi], [*(f'{count:g}' for count in counts), '0'])
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_minor_locator(NullLocator())
    return least_fppi, least_miss


def _draw(
    ax: Axes,
    lines: Sequence[Line],
    points: Callable[[Any], tuple[np.ndarray, np.ndarray]],
    scale: Callable[[np.ndarray], np.ndarray] = np.asarray,
    **style: Any,
) -> None:
    named = []
    for line in reversed(lines):
        if line.score_thr is not None:
            ax.plot(*points(line.curve.at(line.score_thr)), 'o', color=line.style['color'])
        (drawn,) = ax.plot(*_thinned(*points(line.curve), scale), **line.style, **style)
        drawn.set_marker('o' if len(np.unique(drawn.get_xydata(), axis=0)) == 1 else '')
        if line.name is not None:
            named.append((drawn, line.name))
    if len(named) > 1:
        _legend(ax, named[::-1], loc='center left', bbox_to_anchor=(1, 0.5), frameon=False)


def _draw_rates(ax: Axes, models: Models, lang: str) -> None:
    named, evaluation = [], next(iter(models.values()))
    for rate, colour, dashes, width in zip(MAIN_RATES, _COLOURS, _DASHES, (2.2, 0.9)):
        for number, (name, model) in enumerate(models.items()):
            x, y = _thinned(model.curve.scores.astype(np.float64), model.curve.figure(rate))
            style, prefix = {**_style(0), 'color': colour, 'ls': dashes}, ''
            if len(models) > 1:
                style, prefix = {**_style(number), 'lw': width}, f'{name or f"#{number + 1}"}: '
            (line,) = ax.plot(x, y, drawstyle='steps-post', **style)
            named.append((line, prefix + say(rate, lang)))
        limit = evaluation.options.limits.get(rate)
        if isinstance(limit := limit.get('all') if isinstance(limit, dict) else limit, float):
            line = ax.axhline(limit, color=colour, linewidth=0.8, linestyle=':')
            named.append((line, say('limit_of', lang, rate=say(rate, lang))))
    if len(models) == 1 and len(evaluation.curve) and evaluation.curve.objects:
        key = 'target' if evaluation.target and evaluation.target.met else 'best_f1'
        thr = evaluation.chosen(key)
        line = ax.axvline(thr, color='black', linewidth=0.9, linestyle=':')
        named.append((line, say('line', lang, of=key, value=decimal(thr))))
    ends = [end for model in models.values() for end in model.curve.round_thresholds(10)]
    ax.set_xlim(min(ends), max(ends))
    _legend(ax, named, loc='upper center', framealpha=0.9)


def _legend(ax: Axes, named: list[tuple[Any, str]], **where: Any) -> None:
    handles = [line for line, _ in named]
    font = {'family': _fonts(), 'size': 8.5}
    if _are_long(name for _, name in named) and 'loc' in where:
        where = dict(loc='upper left', bbox_to_anchor=(0, -0.2), frameon=False)
    legend = ax.legend(
        handles, ['name'] * len(named), labelspacing=0.35, handlelength=3, prop=font, **where
    )
    # Set afterwards and escaped: Matplotlib hides a name that starts with _, and reads $ as maths.
    for text, (_, name) in zip(legend.get_texts(), named):
        text.set_text(_folded(name).replace('$', r'\$'))


def _are_long(names: Iterable[Any]) -> bool:
    return any(len(name or '') > _BESIDE for name in names)


def _folded(name: str) -> str:
    return textwrap.fill(name if len(name) <= 180 else f'{name[:90]}…{name[-89:]}', 62)


def _fonts() -> list[str]:
    installed = {font.name for font in fontManager.ttflist}
    return [*matplotlib.rcParams['font.family'], *(f for f in _CHINESE_FONTS if f in installed)]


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
