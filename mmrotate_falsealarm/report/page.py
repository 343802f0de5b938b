"""The HTML report: one file that needs no network."""

from __future__ import annotations

import datetime
import hashlib
import math
import os
from typing import Any, Sequence

import jinja2
import numpy as np

from .. import __version__
from ..data.tables import Boxes
from ..files.outputs import MARK, PathLike, check_output, write_text
from ..matching.causes import CAUSES
from ..messages import Note, decimal, note, say, some
from ..options import BOX_PROPERTIES, BUILT_IN_BREAKDOWNS, Options
from ..stats.figures import MAIN_RATES, Figures
from ..stats.paired import Paired
from ..stats.slices import Breakdown
from ..stats.thresholds import FEWEST_OBJECTS
from . import kinds, plots, tables, wording
from .exports import stated
from .gallery import Album, Gallery

MOST_CLASSES = 300  # In a table of the page.
_MATRIX_CLASSES = 20
_WORST_IMAGES = 10
_WORST_SLICES = 6
_SLIDER_CELLS = 40_000  # Classes x stops.


def write_report(
    result: Figures | Paired,
    path: PathLike,
    *,
    title: str | None = None,
    notes: Sequence[Note | str] = (),
    digests: Sequence[tuple[str, str]] | None = None,
) -> None:
    """Write the report of a result or a comparison.

    It has pictures where the ground truth gave an ``img_path`` that opens.

    Args:
        title: What was evaluated, such as the model's name.
        notes: Sentences on how the input was read.
        digests: The name and SHA-256 of each input. By default, that of the boxes is shown.
    """
    check_output(path, kinds.PAGE)
    lang = result.options.lang
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, 'templates'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: _typeset(value.text(lang)) if isinstance(value, Note) else value,
    )
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    environment.globals.update(t=note, wording=wording, lang=lang)
    environment.filters.update(
        whole=lambda count: f'{count:,.0f}', decimal=decimal, typeset=_typeset
    )
    models = [result.a, result.b] if isinstance(result, Paired) else [result]
    album = Album(models[0])
    if isinstance(result, Paired):
        template, content = 'comparison.html', _of_comparison(result, album)
    else:
        template, content = 'report.html', _of_result(result, album, digests)
    album.fill()
    galleries: list[Gallery] = content.pop('galleries')
    for own in galleries:
        own.crops = [crop for crop in own.crops if crop.jpeg]
    every = [
        *notes,
        *(own for model in models for own in model.notes),
        *_about_pictures(album, models[0]),
    ]
    every = list({str(own): own for own in every}.values())
    drawn = _plots(result, models)
    content['data'].update(
        axes=[axes for _, axes in drawn], totals={own.name: own.totals for own in galleries}
    )
    page = environment.get_template(template).render(
        title=title,
        warnings=[own for own in every if isinstance(own, Note) and own.is_warning],
        notes=[own for own in every if not (isinstance(own, Note) and own.is_warning)],
        plots=[svg for svg, _ in drawn],
        missing=_missing(models),
        galleries=[own for own in galleries if own.crops],
        version=__version__,
        mark=MARK,
        **content,
    )
    write_text(path, kinds.PAGE, page)


def _typeset(text: str) -> str:
    return text.replace('>=', '≥').replace('<=', '≤')


def _missing(models: list[Figures]) -> Note | None:
    """Why there are no curves."""
    if not models[0].curve.objects:
        return note('no_objects')
    return None if any(len(own.curve) for own in models) else note('no_detections')


def _plots(result: Figures | Paired, models: list[Figures]) -> list[tuple[str, dict[str, Any]]]:
    if _missing(models):
        return []
    names = [
        n for n, axes in plots.AXES.items() if 'fppi' not in axes or models[0].data.images.complete
    ]
    return [plots.for_page(name, result) for name in names]


def _about_pictures(album: Album, result: Figures) -> list[Note]:
    images = result.data.images
    if not album.lacking:
        return []
    if not any(images.paths):
        return [note('no_pictures')]
    names = [images.name(number) for number in sorted(album.lacking)]
    return [note('pictures_unopened', count=len(names), ids=some(names, 3))]


def _of_result(
    result: Figures, album: Album, digests: Sequence[tuple[str, str]] | None
) -> dict[str, Any]:
    errors = np.argsort(-(result.counts.fp + result.counts.fn), kind='stable')
    labels = np.sort(errors[:MOST_CLASSES]).tolist()
    worst = tables.worst_images(result)
    names = [
        n
        for n in BUILT_IN_BREAKDOWNS
        if n not in result.options.by and (result.data.in_pixels or n not in BOX_PROPERTIES)
    ]
    breakdowns = [*result.breakdowns, *result.by_scale, *result.slicer.by_each(names)]
    further = tables.further(result)
    target = result.target if result.target and not math.isnan(result.target.score_thr) else None
    return {
        'result': result,
        'counts': result.whole.counts,
        'at': note('at_threshold', threshold=wording.threshold(result)),
        'acceptance': _acceptance(result, digests),
        'classes': tables.by_class(result, labels=labels),
        'labels': labels,
        'further': further[: len(further) - len(result.by_scale) - len(result.breakdowns)],
        'breakdowns': list(map(tables.breakdown, breakdowns)),
        'worse': _clearly_worse(result, breakdowns),
        'targets': target and tables.targets(result, target, labels),
        'fewest_objects': FEWEST_OBJECTS,
        'causes': {kind: tables.causes(result, kind, labels) for kind in CAUSES},
        'matrix': _matrix(result, np.sort(errors[:_MATRIX_CLASSES])),
        'worst': tables.by_image(result, worst[:_WORST_IMAGES]),
        'wholes': album.wholes(result, worst),
        'galleries': [album.gallery(f'title_{k}', result, k, result.error_rows(k)) for k in CAUSES],
        'data': {'slider': _slider(result, labels)},
    }


def _of_comparison(comparison: Paired, album: Album) -> dict[str, Any]:
    rows = comparison.changed_rows
    return {
        'comparison': comparison,
        'side_by_side': tables.side_by_side(comparison),
        'changes': tables.changes(comparison, MOST_CLASSES),
        'verdicts': {
            name: tables.verdict(own.verdict, own.options.confidence)
            for name, own in (('A', comparison.a), ('B', comparison.b))
            if own.verdict
        },
        'galleries': [
            album.gallery('title_lost', comparison.b, 'miss', rows['lost']),
            album.gallery('title_gained', comparison.a, 'miss', rows['gained']),
        ],
        'data': {},
    }


def _acceptance(
    result: Figures, digests: Sequence[tuple[str, str]] | None
) -> dict[str, Any] | None:
    verdict, options = result.acceptance, result.options
    if verdict is None or result.target is None:
        return None
    threshold = wording.threshold(result)
    if result.verdict is None and not math.isnan(result.target.score_thr):
        threshold = note('score_from', value=decimal(result.target.score_thr))
    defaults = stated(Options())
    given = {k: v for k, v in stated(options).items() if v != defaults[k] and k != 'lang'}
    if 'attributes' in given:  # The page is handed over, so it names no folder of the user's.
        given['attributes'] = os.path.basename(given['attributes'])
    return {
        'status': verdict.status,
        'table': tables.verdict(verdict, options.confidence),
        'threshold': threshold,
        'from_data': result.verdict is None or isinstance(options.score_thr, str),
        'shortage': wording.shortage(verdict.findings, options.confidence),
        'date': datetime.date.today().isoformat(),
        'options': [f'{name}={_shortened(value)}' for name, value in given.items()],
        'digests': digests
        or [
            (note('boxes_of', side=note(side)), _digest(boxes))
            for side, boxes in (
                ('labels', result.data.objects),
                ('predictions', result.data.detections),
            )
        ],
    }


def _shortened(value: Any) -> str:
    return some(value, 10) if isinstance(value, tuple) else str(value)[:500]


def _digest(boxes: Boxes) -> str:
    total = hashlib.sha256()
    for column in (boxes.image, boxes.label, boxes.coords, boxes.scores, boxes.flags('ignored')):
        total.update(np.ascontiguousarray(column, '<f8').tobytes())
    return total.hexdigest()


def _clearly_worse(result: Figures, breakdowns: Sequence[Breakdown]) -> list[Note]:
    """The slices whose whole interval lies above the pooled rate, by their excess of errors."""
    found = []
    for own in breakdowns:
        for piece, rate in ((piece, rate) for piece in own.slices for rate in MAIN_RATES):
            pooled, counts = result.metrics[rate], piece.part.counts
            # Where there is no object, every alarm is false, which says nothing.
            if (
                counts.objects
                and counts.rate(rate) > pooled
                and piece.part.interval(rate).low > pooled
            ):
                trials = counts.objects if rate == 'miss_rate' else counts.tp + counts.fp
                said = note(
                    'slice_worse',
                    by=tables.breakdown_name(own),
                    name=tables.slice_name(own, piece),
                    rate=note(rate),
                    value=wording.percent(counts.rate(rate)),
                    pooled=wording.percent(pooled),
                )
                found.append(((counts.rate(rate) - pooled) * trials, said))
    return [said for _, said in sorted(found, key=lambda own: -own[0])[:_WORST_SLICES]]


def _slider(result: Figures, labels: list[int]) -> dict[str, Any] | None:
    """The counts at every stop of the slider, so that the page needs no detections."""
    curve, start, lang = result.curve, result.score_thr, result.options.lang
    if len(curve) == 0:
        return None
    lowest, highest = curve.threshold(len(curve) - 1), curve.scores[0]
    steps = 1000 if len(labels) * 1000 <= _SLIDER_CELLS else 100
    round_stops = [
        thr for thr in curve.round_thresholds(steps) if lowest < thr <= float(str(highest))
    ]
    stops = sorted({lowest, *round_stops, *([start] if isinstance(start, float) else [])})
    names = [_typeset(say('score_from', lang, value=decimal(thr))) for thr in stops]
    # The report's own threshold is one stop. One for each class comes before all the others.
    is_apart = isinstance(start, dict)
    place = stops.index(start) if isinstance(start, float) else 0
    names[place : place + (not is_apart)] = [_typeset(wording.threshold(result).text(lang))]

    def column(now: Any, at_stops: np.ndarray) -> list[int]:
        return [int(now)] * is_apart + at_stops.tolist()

    everything, series = result.matched.everything, {}
    parts: dict[Any, Any] = {'all': everything, **{k: everything.classes[k] for k in labels}}
    for label, part in parts.items():
        index = slice(None) if label == 'all' else label
        now, counts = result.whole.tally, part.curve.at(stops)
        kept = np.append(0, part.cuts + 1)[part.curve.points_kept(stops)]
        series[str(label)] = {
            'objects': int(part.curve.objects),
            'tp': column(now.counts.tp[index].sum(), counts.tp),
            'fp': column(now.counts.fp[index].sum(), counts.fp),
            'detections': column(now.detections[index].sum(), kept),
        }
    images = None if math.isnan(curve.images) else int(curve.images)
    return {
        'stops': [None] * is_apart + stops,
        'names': names,
        'start': place,
        'images': images,
        'series': series,
    }


def _matrix(result: Figures, labels: np.ndarray) -> dict[str, Any]:
    """The confusion matrix, cut to the classes with the most errors where there are many."""
    cells = result.confusions_among(labels)
    shades = np.sqrt(cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)).round(2)
    return {
        'names': [*(result.classes[k] for k in labels), note('unmatched')],
        'rows': [list(zip(*row)) for row in zip(cells.tolist(), shades.tolist())],
        'cut': len(result.classes) > len(labels),
    }
