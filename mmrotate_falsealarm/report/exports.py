"""Files for other programs: the figures as JSON, and the outcomes as CSV."""

from __future__ import annotations

import csv
import io
import json
import math
from itertools import chain
from typing import Any, Iterable, Sequence

import numpy as np

from .. import __version__
from ..checks.suitability import check_in_pixels
from ..data.packing import plain_value
from ..files import kinds
from ..files.outputs import FileKind, PathLike, output, write_text
from ..matching.listing import COLUMNS, ERROR_COLUMNS, Block
from ..provenance import FORMAT_VERSION, command_line, digests, stated
from ..results import (
    Agreement,
    AnyResult,
    Comparison,
    Result,
    evaluation_of,
    models_of,
    origin_of,
    pairs_of,
)
from ..stats.evaluation import Evaluation
from ..stats.figures import COUNTS
from ..stats.keys import slice_figures
from ..stats.paired import RESAMPLES
from ..stats.slices import Breakdown
from ..stats.subsets import INTERVAL_LEVEL
from ..stats.thresholds import Target
from ..stats.verdicts import Verdict
from .geojson import write_geojson

_HEAD = {'format_version': FORMAT_VERSION, 'version': __version__}


def to_json(result: AnyResult | Agreement) -> str:
    """The figures, with the options and the counts of input. NaN and infinity become null."""
    fields = _of_agreement(result) if isinstance(result, Agreement) else document(result)
    return json.dumps(fields, indent=2, allow_nan=False)


def _of_agreement(result: Agreement) -> dict[str, Any]:
    about = {'cause': result.cause, 'verdict': _verdict(result.verdict), 'notes': result.notes}
    return _plain({**_HEAD, 'kind': 'agreement', 'metrics': result.metrics, **about})


def _verdict(verdict: Verdict) -> dict[str, Any]:
    return {'status': verdict.status, 'requirements': [f._asdict() for f in verdict.findings]}


def document(result: AnyResult) -> dict[str, Any]:
    """What the JSON holds."""
    fields, origin = _document(result), origin_of(result)
    if origin.command:
        fields['command'] = command_line(evaluation_of(result).options, origin)
        fields['files'] = dict(origin.digests)
    return _plain(fields)


def write_json(result: AnyResult | Agreement, path: PathLike) -> None:
    write_text(path, kinds.JSON, to_json(result) + '\n')


def _document(result: AnyResult) -> dict[str, Any]:
    fields = _of_comparison(result) if isinstance(result, Comparison) else _of_result(result)
    return {**_HEAD, **fields, 'notes': result.notes}


def _of_result(result: Result) -> dict[str, Any]:
    evaluation: Evaluation = evaluation_of(result)
    verdict, counts, rates = result.verdict, evaluation.kept.counts, evaluation.rates
    return {
        'name': next(iter(models_of(result))),
        'dataset': evaluation.options.dataset or origin_of(result).dataset,
        'metrics': result.metrics,
        'class_means': evaluation.class_means,
        'intervals': {'confidence': INTERVAL_LEVEL, **result.intervals},
        'per_class': result.per_class,
        'causes': result.causes,
        'breakdowns': {breakdown.name: _slices(breakdown) for breakdown in evaluation.breakdowns},
        'counts': {k: {'errors': counts.errors(k), 'trials': counts.trials(k)} for k in rates},
        'verdict': verdict and _verdict(verdict),
        'target': result.target and _target(result.target, rates),
        'class_targets': {k: _target(target, rates) for k, target in result.class_targets.items()},
        'class_thresholds': result.class_thresholds,
        'options': stated(evaluation.options),
        'digests': digests(evaluation),
        'inputs': {
            'images': evaluation.data.images.count,
            'scenes': evaluation.facts.scenes,
            'ground_truths': counts.objects,
            'ignored': evaluation.kept.rows.ignored.sum(),
            'detections': len(evaluation.data.detections),
            'left_out': evaluation.data.left_out,
        },
    }


def _of_comparison(comparison: Comparison) -> dict[str, Any]:
    pairs, models, changes = pairs_of(comparison), [_document(comparison.a)], {}
    for paired in pairs:
        one = Comparison([paired], origin_of(comparison))
        changes = {how: len(rows) for how, rows in paired.changed_rows.items()}
        about = {
            'differences': one.differences,
            **changes,
            'within_tolerance': one.within_tolerance,
        }
        models.append({**_document(last := one.b), **about})
    of_two = {**about, 'a': models[0], 'b': _document(last)} if len(pairs) == 1 else {}
    return {**of_two, 'basis': pairs[0].basis, 'resamples': RESAMPLES, 'models': models}


def _slices(breakdown: Breakdown) -> dict[str, Any]:
    slices: dict[str, Any] = slice_figures(breakdown)
    for figures, piece in zip(slices.values(), breakdown.slices):
        figures['ground_truths'] = piece.kept.counts.objects
        figures['intervals'] = {name: piece.kept.interval(name)[:2] for name in breakdown.rates}
    return slices


def _target(target: Target, rates: Sequence[str]) -> dict[str, Any]:
    figures = target.counts.figures(*rates, *COUNTS)
    about: dict[str, Any] = {
        'upper_bounds': target.bounds,
        'status': target.status,
        'pooled': target.pooled,
    }
    about['requirements'] = [finding._asdict() for finding in target.verdict.findings]
    return {'met': target.met, 'score_thr': target.score_thr, **figures, **about}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    value = plain_value(value)
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_errors(result: AnyResult, path: PathLike) -> None:
    """One row for each false alarm and miss or, of a comparison, for each object that changed."""
    blocks: Iterable[Block]
    last = evaluation_of(getattr(result, 'b', result))
    data, errors = last.data, last.errors
    if isinstance(result, Comparison):
        listings = result.lost, result.gained, result.shared_alarms
        blocks = zip(('lost', 'gained', 'shared_alarm'), listings)
    else:
        blocks = last.listed_errors()
    if kinds.settled(kinds.ERRORS, path) is kinds.ERRORS:
        header = *ERROR_COLUMNS, *errors.own_columns, *(['end'] if last.timeline else [])
        return _write_csv(path, kinds.ERRORS, header, blocks)
    if not data.images.plane:
        check_in_pixels(data, 'maps')
    write_geojson(path, blocks, data.images, origin_of(result).images)


def write_matches(result: Result, path: PathLike) -> None:
    """The whole table of outcomes: one row for each object, and then for each detection."""
    errors, sides = evaluation_of(result).errors, {'object': 'miss', 'detection': 'false_alarm'}
    blocks = chain.from_iterable(
        errors.in_blocks(name, kind, np.arange(len(errors.labels[kind])))
        for name, kind in sides.items()
    )
    _write_csv(path, kinds.MATCHES, ('row', *COLUMNS, *errors.own_columns), blocks)


def _write_csv(
    path: PathLike, kind: FileKind, header: Sequence[str], blocks: Iterable[Block]
) -> None:
    """The byte-order mark tells Excel that it is UTF-8."""
    with output(path, kind) as stream:
        csv.writer(text := io.StringIO()).writerow(map(as_text, header))
        stream.write(f'\ufeff{text.getvalue()}'.encode(errors='backslashreplace'))
        for name, listing in blocks:
            blank = np.full(len(listing['img_id']), None)  # For a column of the other side.
            columns = [_cells(key, listing.get(key, blank)) for key in header[1:]]
            text = io.StringIO()
            csv.writer(text).writerows((name, *row) for row in zip(*columns))
            stream.write(text.getvalue().encode(errors='backslashreplace'))


def _cells(name: str, column: np.ndarray) -> list[Any]:
    if column.dtype == object:
        texts = {value: as_text(value) for value in set(column)}
        return [texts[value] for value in column]
    values = (column if name == 'score' else column.round(6)).astype(object)
    values[np.isnan(column)] = None
    return values.tolist()


def as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(('=', '+', '-', '@')):
        return f"'{value}"
    return value
