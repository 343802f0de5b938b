"""Files for other programs: the figures as JSON, and the outcomes as CSV."""

from __future__ import annotations

import csv
import io
import json
import math
from typing import Any, Iterable, Sequence

import numpy as np

from .. import __version__
from ..files.outputs import Kind, PathLike, output, write_text
from ..matching.causes import CAUSES
from ..matching.listing import COLUMNS, Listing
from ..messages import Note
from ..options import Options
from ..stats.counts import RATES
from ..stats.figures import COUNTS, ERROR_COLUMNS, MAIN_RATES, Figures, slice_figures
from ..stats.paired import RESAMPLES, Paired
from ..stats.parts import INTERVAL_LEVEL
from ..stats.slices import Breakdown
from ..stats.thresholds import OperatingPoint
from . import kinds

FORMAT_VERSION = 1
_ROWS_AT_ONCE = 50_000


def to_json(result: Figures | Paired, notes: Sequence[Note | str] = ()) -> str:
    """The figures, with the options and the counts of input. NaN and infinity become null."""
    document = (
        _of_comparison(result, notes) if isinstance(result, Paired) else _of_result(result, notes)
    )
    return json.dumps(_plain(document), indent=2, allow_nan=False)


def write_json(result: Figures | Paired, path: PathLike, notes: Sequence[Note | str] = ()) -> None:
    write_text(path, kinds.JSON, to_json(result, notes) + '\n')


def stated(options: Options) -> dict[str, Any]:
    """The options as plain values. The attributes are only named."""
    return {**vars(options), 'attributes': options.attributes and options.attributes.origin}


def _of_result(result: Figures, notes: Sequence[Note | str]) -> dict[str, Any]:
    data, verdict, counts = result.data, result.verdict, result.whole.counts
    return {
        'format_version': FORMAT_VERSION,
        'version': __version__,
        'metrics': result.metrics,
        'intervals': {'confidence': INTERVAL_LEVEL, **result.intervals},
        'per_class': result.per_class,
        'causes': result.causes,
        'breakdowns': {own.name: _slices(own) for own in (*result.by_scale, *result.breakdowns)},
        'counts': {
            name: {'errors': RATES[name].errors(counts), 'trials': RATES[name].trials(counts)}
            for name in (*MAIN_RATES, 'fppi', *result.extra_rates)
        },
        'verdict': verdict
        and {'status': verdict.status, 'requirements': [f._asdict() for f in verdict.findings]},
        'target': result.target and _point(result.target, result),
        'class_targets': {name: _point(own, result) for name, own in result.class_targets.items()},
        'options': stated(result.options),
        'inputs': {
            'images': len(data.images),
            'scenes': result.scenes,
            'ground_truths': result.counts.objects.sum(),
            'ignored': result.whole.rows.ignored.sum(),
            'detections': len(data.detections),
            'left_out': result.matched.left_out,
        },
        'notes': [str(own) for own in (*notes, *result.notes)],
    }


def _of_comparison(comparison: Paired, notes: Sequence[Note | str]) -> dict[str, Any]:
    return {
        'format_version': FORMAT_VERSION,
        'version': __version__,
        'differences': comparison.differences,
        **{name: len(rows) for name, rows in comparison.changed_rows.items()},
        'basis': comparison.basis,
        'resamples': RESAMPLES,
        'a': _of_result(comparison.a, ()),
        'b': _of_result(comparison.b, ()),
        'notes': list(map(str, notes)),
    }


def _slices(breakdown: Breakdown) -> dict[str, Any]:
    slices: dict[str, Any] = slice_figures(breakdown)
    for figures, own in zip(slices.values(), breakdown.slices):
        figures['ground_truths'] = own.part.counts.objects
        figures['intervals'] = {name: own.part.interval(name)[:2] for name in MAIN_RATES}
    return slices


def _point(point: OperatingPoint, result: Figures) -> dict[str, Any]:
    figures = point.counts.figures(*MAIN_RATES, 'fppi', *result.extra_rates, *COUNTS)
    about = {'upper_bounds': point.bounds, 'status': point.status, 'pooled': point.pooled}
    return {'met': point.met, 'score_thr': point.score_thr, **figures, **about}


def _plain(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    value = value.item() if isinstance(value, np.generic) else value
    return None if isinstance(value, float) and not math.isfinite(value) else value


def write_errors(result: Figures | Paired, path: PathLike) -> None:
    """One row for each false alarm and miss or, of a comparison, for each object that changed."""
    if isinstance(result, Paired):
        own = {'lost': result.lost, 'gained': result.gained, 'shared_alarm': result.shared_alarms}
        _write_csv(path, kinds.ERRORS, ERROR_COLUMNS, own.items())
    else:
        parts = (
            part
            for kind in CAUSES
            for part in _in_parts(result, kind, kind, result.error_rows(kind))
        )
        _write_csv(path, kinds.ERRORS, ERROR_COLUMNS, parts)


def write_matches(result: Figures, path: PathLike) -> None:
    """The whole table of outcomes: one row for each object, and then for each detection."""
    sides = (
        ('object', 'miss', result.data.objects),
        ('detection', 'false_alarm', result.data.detections),
    )
    parts = (
        part
        for name, kind, boxes in sides
        for part in _in_parts(result, name, kind, np.arange(len(boxes)))
    )
    _write_csv(path, kinds.MATCHES, ('row', *COLUMNS), parts)


def _in_parts(
    result: Figures, name: str, kind: str, rows: np.ndarray
) -> Iterable[tuple[str, Listing]]:
    """So that millions of rows never exist as Python objects at once."""
    for part in np.array_split(rows, min(len(rows) // _ROWS_AT_ONCE + 1, 20)):
        yield name, result.listing(kind, part)


def _write_csv(
    path: PathLike, kind: Kind, header: Sequence[str], parts: Iterable[tuple[str, Listing]]
) -> None:
    """The first column holds each part's name. The byte-order mark tells Excel that it is UTF-8."""
    with output(path, kind) as stream:
        stream.write(('\ufeff' + ','.join(header) + '\r\n').encode())
        for name, listing in parts:
            columns = [_cells(key, listing[key]) for key in header[1:]]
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
