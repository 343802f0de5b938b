"""The HTML report: one file that needs no network."""

from __future__ import annotations

from pathlib import Path
from typing import Any, Sequence

import jinja2
import numpy as np

from .. import __version__
from ..curves import defined_mean
from ..errors import CAUSES
from ..files import whole
from ..options import decimal
from ..result import Result, mean_ap
from . import wording
from .gallery import gallery
from .plots import PLOTS, as_svg

_MATRIX_CLASSES = 30
_WORST_IMAGES = 10


def write_report(
    result: Result, path: str | Path, *, title: str | None = None, notes: Sequence[str] = ()
) -> None:
    """Write the report. It has crops where the ground truth gave an ``img_path`` that opens.

    Args:
        title: What was evaluated, such as the model's name.
        notes: Sentences on how the input was read.
    """
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, 'templates'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(
        percent=wording.percent,
        fixed=wording.fixed,
        interval=wording.interval,
        decimal=decimal,
        whole=lambda count: f'{count:,.0f}',
        words=lambda name: name.replace('_', ' '),
        class_mean=defined_mean,
        mean_ap=mean_ap,
    )
    crops, unopened = gallery(result)
    page = environment.get_template('report.html').render(
        result=result,
        metrics=result.metrics,
        title=title,
        notes=[*notes, *wording.cautions(result)],
        version=__version__,
        wording=wording,
        causes=CAUSES,
        plots={name: as_svg(plot, result) for name, plot in PLOTS.items()},
        slider=_slider(result),
        matrix=_matrix(result),
        worst=_worst_images(result),
        crops=crops,
        unopened=unopened,
    )
    with whole(path) as draft:
        draft.write_text(page, 'utf-8', 'backslashreplace')


def _slider(result: Result) -> dict[str, Any]:
    """Each class's counts at every stop of the slider, so the page needs no detections."""
    stops = result.curve.round_thresholds(1000 if len(result.classes) <= 100 else 100)
    counts = [curve.at(stops) for curve in result.class_curves.values()]
    start = result.options.score_thr
    return {
        'stops': stops,
        'start': start if isinstance(start, float) else stops[0],
        'step': float(f'{stops[1] - stops[0]:.3g}'),
        'images': len(result.data.ids),
        'objects': result.counts.objects.tolist(),
        'tp': [own.tp.tolist() for own in counts],
        'fp': [own.fp.tolist() for own in counts],
    }


def _matrix(result: Result) -> dict[str, Any]:
    """The confusion matrix, cut to the classes with the most errors where there are many."""
    errors = result.counts.fp + result.counts.fn
    shown = [*np.sort(np.argsort(-errors, kind='stable')[:_MATRIX_CLASSES]), -1]
    cells = result.confusion_matrix[np.ix_(shown, shown)]
    shades = np.sqrt(cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)).round(2)
    return {
        'names': [*(result.classes[k] for k in shown[:-1]), 'background'],
        'rows': [list(zip(*row)) for row in zip(cells.tolist(), shades.tolist())],
        'cut': len(result.classes) > _MATRIX_CLASSES,
    }


def _worst_images(result: Result) -> list[tuple[Any, int, int, int]]:
    """The id, objects, false alarms and misses of the images with the most errors."""
    data, tables = result.data, result.error_tables
    columns = data.objects.image[~data.objects.ignored], *(t.image for t in tables.values())
    objects, fp, fn = (np.bincount(column, minlength=len(data.ids)) for column in columns)
    worst = np.argsort(-(fp + fn), kind='stable')[:_WORST_IMAGES]
    return [(data.ids[k], objects[k], fp[k], fn[k]) for k in worst if fp[k] + fn[k]]
