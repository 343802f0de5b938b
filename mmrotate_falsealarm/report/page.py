"""The HTML report: one file that needs no network."""

from __future__ import annotations

import datetime
import math
from operator import itemgetter
from typing import Any, Sequence

import jinja2
import numpy as np

from .. import __version__, provenance
from ..files import kinds
from ..files.outputs import MARK, PathLike, check_output, write_text
from ..matching.causes import CAUSES
from ..messages import Note, decimal, note, say, some
from ..results import AnyResult, evaluation_of, models_of, origin_of, pairs_of
from ..stats.evaluation import Evaluation
from ..stats.keys import metrics_of
from ..stats.paired import PairedEvaluation, models_in, other_pairs
from ..stats.slices import Breakdown
from ..stats.thresholds import FEWEST_OBJECTS
from ..text import tables, wording
from . import plots
from .gallery import Album, Gallery
from .timelines import timelines

MOST_CLASSES = 300  # In a table of the page.
_MATRIX_CLASSES = 20
_WORST_IMAGES = 10
_WORST_SLICES = 6
_MOST_MODELS = 6  # Of which every pair can be chosen.
_SLIDER_CELLS = 40_000  # Classes x stops.


def write_report(
    result: AnyResult, path: PathLike, *, title: str | None = None, notes: Sequence[Note | str] = ()
) -> None:
    """Write the report of a result or a comparison.

    It has pictures where the ground truth gave an ``img_path`` that opens.

    Args:
        title: What was evaluated, such as the model's name.
        notes: Further sentences to show.
    """
    check_output(path, kinds.PAGE)
    write_text(path, kinds.PAGE, render(result, title, notes) + '\n')


def render(
    result: AnyResult, title: str | None, notes: Sequence[Note | str] = (), pictures: bool = True
) -> str:
    evaluation = evaluation_of(result)
    is_paired = bool(pairs := pairs_of(result))
    acceptance = None if is_paired else _acceptance(evaluation)
    record = _record(evaluation, list(models_of(result).values()), origin_of(result))
    evaluation = evaluation if is_paired else evaluation.at_target
    by_name: plots.Models = models_of(result) if is_paired else {None: evaluation}
    models = list(by_name.values())
    album = Album(models[0])
    content = _of_several(pairs, album) if is_paired else _of_one(evaluation, album)
    if pictures:
        album.fill()
    galleries: list[Gallery] = content.pop('galleries')
    for gallery in galleries:
        gallery.crops = [crop for crop in gallery.crops if crop.jpeg]
    told = [
        *notes,
        *wording.notes_of(pairs or evaluation, in_record=True),
        *_about_pictures(album, models[0]),
    ]
    told = list({str(sentence): sentence for sentence in told}.values())
    warnings = [sentence for sentence in told if getattr(sentence, 'is_warning', False)]
    drawn = _plots(by_name)
    content['data']['axes'] = [axes for _, axes in drawn]
    content['data']['totals'] = [gallery.totals for gallery in galleries if gallery.crops]
    template = _template('comparison.html' if is_paired else 'report.html', evaluation.options.lang)
    return template.render(
        title=title,
        acceptance=acceptance,
        record=record,
        warnings=warnings,
        notes=[sentence for sentence in told if sentence not in warnings],
        plots=[svg for svg, _ in drawn],
        missing=_missing(models),
        galleries=[gallery for gallery in galleries if gallery.crops],
        **content,
    )


def _template(name: str, lang: str) -> jinja2.Template:
    environment = jinja2.Environment(
        loader=jinja2.PackageLoader(__package__, 'templates'),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: _typeset(value.text(lang)) if isinstance(value, Note) else value,
    )
    environment.policies['json.dumps_kwargs'] = {'separators': (',', ':')}
    environment.globals.update(
        t=note, wording=wording, tables=tables, lang=lang, version=__version__, mark=MARK
    )
    environment.filters.update(
        thousands='{:,.0f}'.format, decimal=decimal, typeset=_typeset, css_text=_css_text
    )
    return environment.get_template(name)


def _typeset(text: str) -> str:
    return text.replace('>=', '≥').replace('<=', '≤')


def _css_text(text: str) -> str:
    """For a string in a style sheet, where no character may end the string or the sheet."""
    return ''.join(mark if mark.isalnum() else f'\\{ord(mark):06x}' for mark in text[:120])


def _missing(models: list[Evaluation]) -> Note | None:
    """Why there are no curves."""
    if not models[0].curve.objects:
        return note('no_objects')
    return None if any(len(model.curve) for model in models) else note('no_detections')


def _plots(by_name: plots.Models) -> list[tuple[str, dict[str, Any]]]:
    if _missing(models := list(by_name.values())):
        return []
    has_fppi = models[0].data.images.complete
    names = [name for name, axes in kinds.AXES.items() if has_fppi or 'fppi' not in axes]
    return [plots.for_page(name, by_name) for name in names]


def _about_pictures(album: Album, evaluation: Evaluation) -> list[Note]:
    images = evaluation.data.images
    if not album.lacking:
        return []
    if images.plane or not any(images.paths):
        return [note('no_pictures')]
    names = [images.name(number) for number in sorted(album.lacking)]
    return [note('pictures_unopened', count=len(names), ids=some(names, 3))]


def _of_one(evaluation: Evaluation, album: Album) -> dict[str, Any]:
    errors = np.argsort(-(evaluation.class_counts.fp + evaluation.class_counts.fn), kind='stable')
    labels = np.sort(errors[:MOST_CLASSES]).tolist()
    worst = tables.worst_images(evaluation)
    breakdowns = [*evaluation.breakdowns, *evaluation.slicer.by_each(_usual_breakdowns(evaluation))]
    target = evaluation.target
    has_target = target and not math.isnan(target.score_thr)
    return {
        'evaluation': evaluation,
        'metrics': metrics_of(evaluation),
        'counts': evaluation.kept.counts,
        'at': note('at_threshold', threshold=wording.threshold(evaluation)),
        'classes': tables.by_class(evaluation, labels=labels),
        'labels': labels,
        'further': tables.further(evaluation),
        'breakdowns': list(map(tables.breakdown, breakdowns)),
        'worse': _clearly_worse(evaluation, breakdowns),
        'targets': tables.targets(evaluation, target, labels) if target and has_target else None,
        'fewest_objects': FEWEST_OBJECTS,
        'causes': {kind: tables.causes(evaluation, kind, labels) for kind in CAUSES},
        'matrix': _matrix(evaluation, np.sort(errors[:_MATRIX_CLASSES])),
        'timelines': timelines(evaluation),
        'worst': tables.by_image(evaluation, worst[:_WORST_IMAGES]),
        'worst_slices': [list(album.slices_of(k)) for k in worst[:_WORST_IMAGES].tolist()],
        'overviews': album.overviews(evaluation, worst),
        'galleries': [
            album.gallery(note('title_errors', of=k), evaluation, k, evaluation.shown_errors(k))
            for k in CAUSES
        ],
        'data': {
            'undefined': say('undefined', evaluation.options.lang),
            'slider': _slider(evaluation, labels),
        },
    }


def _usual_breakdowns(evaluation: Evaluation) -> list[str]:
    data, names = evaluation.data, ['density']
    if data.in_pixels or data.images.plane:
        names[:0] = ['size'] if data.has_masks else ['size', 'aspect', 'angle']
    return [name for name in names if name not in {by.name for by in evaluation.breakdowns}]


def _of_several(pairs: list[PairedEvaluation], album: Album) -> dict[str, Any]:
    contest, options = pairs[0].contest, pairs[0].options
    every = [*pairs, *other_pairs(pairs)] if len(pairs) < _MOST_MODELS else pairs
    failures = [sentence for paired in pairs if not paired.passes for sentence in _failure(paired)]
    has_gate = options.has_requirements or contest.fail_if_worse or options.tolerance is not None
    galleries = []
    for number, paired in enumerate(every):
        for how, model in (('lost', paired.b), ('gained', paired.a)):
            name, rows = note('title_errors', of=how, **paired.names), paired.changed_rows[how]
            galleries.append(album.gallery(name, model, 'miss', rows, share=len(every)))
            galleries[-1].pair = number
    return {
        'pairs': pairs,
        'every': every,
        'status': has_gate and ('fail' if failures else 'pass'),
        'failures': failures,
        'changes': [tables.changes(paired, MOST_CLASSES) for paired in every],
        'judged': {name: model for name, model in models_in(pairs).items() if model.verdict},
        'galleries': galleries,
        'data': {},
    }


def _failure(paired: PairedEvaluation) -> list[Note]:
    of_limits = [] if paired.b.limits_met else [note('fails_limits', **paired.names)]
    return of_limits + (wording.gate(paired) if paired.objections() else [])


def _acceptance(evaluation: Evaluation) -> dict[str, Any] | None:
    if (verdict := evaluation.acceptance) is None:
        return None
    from_data = isinstance(evaluation.at_target.options.score_thr, str)
    return {'status': verdict.status, 'from_data': from_data}


def _record(scored: Any, models: list[Evaluation], origin: provenance.Origin) -> dict[str, Any]:
    """What ``verify`` reads."""
    return {
        'model': models[0],
        'date': datetime.date.today().isoformat(),
        'can_be_run': bool(origin.command),
        'command': provenance.command_words(scored.options, origin),
        'digests': [
            *origin.digests,
            *((note('as_scored'), provenance.whole_digest(m)) for m in models),
        ],
    }


def _clearly_worse(evaluation: Evaluation, breakdowns: Sequence[Breakdown]) -> list[Note]:
    """The slices whose whole interval lies above the pooled rate, by their excess of errors."""
    worse = []
    rates_by = [(breakdown, rate) for breakdown in breakdowns for rate in breakdown.rates]
    for by, rate in rates_by:
        pooled = evaluation.kept.counts.figure(rate)
        for piece in by.slices:
            counts, value = piece.kept.counts, piece.kept.counts.figure(rate)
            # Where there is no object, every alarm is false, which says nothing.
            if counts.objects and value > pooled and piece.kept.interval(rate).low > pooled:
                names = dict(by=tables.breakdown_name(by), name=tables.slice_name(by, piece))
                rates = dict(value=wording.figure(rate, value), pooled=wording.figure(rate, pooled))
                excess = (value - pooled) * counts.trials(rate)
                worse.append((excess, note('slice_worse', rate=note(rate), **names, **rates)))
    worse.sort(key=itemgetter(0), reverse=True)
    more = [note('slices_cut', count=len(worse) - _WORST_SLICES)] if worse[_WORST_SLICES:] else []
    return [sentence for _, sentence in worse[:_WORST_SLICES]] + more


def _slider(evaluation: Evaluation, labels: list[int]) -> dict[str, Any] | None:
    """The counts at every stop of the slider, so that the page needs no detections."""
    curve, start, lang = evaluation.curve, evaluation.score_thr, evaluation.options.lang
    if len(curve) == 0:
        return None
    lowest, highest = curve.threshold(len(curve) - 1), curve.scores[0]
    steps = 1000 if len(labels) * 1000 <= _SLIDER_CELLS else 100
    inner = [thr for thr in curve.round_thresholds(steps) if lowest < thr <= float(str(highest))]
    stops = sorted({lowest, *inner, start if isinstance(start, float) else lowest})
    names = [say('score_from', lang, value=decimal(thr)) for thr in stops]
    # The report's threshold is one stop. One for each class comes before all the others.
    is_per_class = isinstance(start, dict)
    place = stops.index(start) if isinstance(start, float) else 0
    if is_per_class:
        names.insert(0, '')
    names[place] = wording.threshold(evaluation).text(lang)

    def column(now: Any, at_stops: np.ndarray) -> list[int]:
        return [int(now), *at_stops.tolist()] if is_per_class else at_stops.tolist()

    series, now = {}, evaluation.kept.tally
    for label in (None, *labels):
        subset = evaluation.all_scores if label is None else evaluation.all_scores.classes[label]
        index, counts = slice(None) if label is None else label, subset.curve.at(stops)
        detections = np.append(0, subset.cuts + 1)[subset.curve.points_kept(stops)]
        series['all' if label is None else str(label)] = {
            'objects': int(subset.curve.objects),
            'tp': column(now.counts.tp[index].sum(), counts.tp),
            'fp': column(now.counts.fp[index].sum(), counts.fp),
            'detections': column(now.detections[index].sum(), detections),
        }
    return {
        'stops': [None, *stops] if is_per_class else stops,
        'names': list(map(_typeset, names)),
        'start': place,
        'images': None if math.isnan(curve.images) else int(curve.images),
        'series': series,
    }


def _matrix(evaluation: Evaluation, labels: np.ndarray) -> dict[str, Any]:
    """The confusion matrix, cut to the classes with the most errors where there are many."""
    cells = evaluation.errors.confusion_matrix(labels)
    is_cut = len(evaluation.classes) > len(labels)
    shades = np.sqrt(cells / np.maximum(cells.sum(axis=1, keepdims=True), 1)).round(2)
    return {
        'names': [
            *(evaluation.classes[k] for k in labels),
            *([note('further_classes')] if is_cut else []),
            note('unmatched'),
        ],
        'rows': [list(zip(*row)) for row in zip(cells.tolist(), shades.tolist())],
        'cut': is_cut and len(labels),
    }
