"""Files for other programs: the figures as JSON, and the errors as CSV."""

from __future__ import annotations

import csv
import json
import math
from dataclasses import asdict
from pathlib import Path
from typing import Any, Sequence

from .. import __version__
from ..files import whole
from ..result import COUNTS, ERROR_COLUMNS, INTERVAL_LEVEL, RATES, Result
from ..thresholds import OperatingPoint

FORMAT_VERSION = 1


def to_json(result: Result, notes: Sequence[str] = ()) -> str:
    """The figures, with the options and the counts of input. NaN and infinity become null."""
    data, ignored = result.data, int(result.data.objects.ignored.sum())
    document = {
        'format_version': FORMAT_VERSION,
        'version': __version__,
        'metrics': result.metrics,
        'intervals': {'confidence': INTERVAL_LEVEL, **result.intervals},
        'per_class': result.per_class,
        'causes': result.causes,
        'target': result.target and _point(result.target),
        'class_targets': {name: _point(point) for name, point in result.class_targets.items()},
        'options': asdict(result.options),
        'inputs': {
            'images': len(data.ids),
            'scenes': result.scenes,
            'ground_truths': len(data.objects.labels) - ignored,
            'ignored': ignored,
            'detections': len(data.detections.labels),
            'left_out': int(data.left_out),
        },
        'notes': list(notes),
    }
    return json.dumps(_with_nulls(document), indent=2, allow_nan=False)


def write_json(result: Result, path: str | Path, notes: Sequence[str] = ()) -> None:
    with whole(path) as draft:
        draft.write_text(to_json(result, notes) + '\n', 'utf-8')


def write_errors(result: Result, path: str | Path) -> None:
    """One row for each false alarm and miss. The byte-order mark tells Excel that it is UTF-8."""
    with whole(path) as draft, draft.open('w', encoding='utf-8-sig', newline='') as stream:
        writer = csv.writer(stream)
        writer.writerow(ERROR_COLUMNS)
        for kind, cause, img_id, name, score, iou, other, *quad in result.error_rows():
            measures = score, iou and round(iou, 6), _as_text(other), *(round(x, 6) for x in quad)
            writer.writerow((kind, cause, _as_text(img_id), _as_text(name), *measures))


def _as_text(value: Any) -> Any:
    """An apostrophe keeps a spreadsheet from running a name as a formula."""
    if isinstance(value, str) and value.lstrip().startswith(('=', '+', '-', '@')):
        return f"'{value}"
    return value


def _point(point: OperatingPoint) -> dict[str, Any]:
    figures = point.counts.figures(*RATES, 'fppi', *COUNTS)
    return {'met': point.met, 'score_thr': point.score_thr, **figures, 'upper_bounds': point.bounds}


def _with_nulls(value: Any) -> Any:
    if isinstance(value, dict):
        return {key: _with_nulls(item) for key, item in value.items()}
    if isinstance(value, (list, tuple)):
        return [_with_nulls(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value
