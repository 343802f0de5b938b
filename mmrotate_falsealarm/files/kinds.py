"""The kinds of file that we write, and how an earlier one is told from a file of the user's."""

from __future__ import annotations

from pathlib import Path
from typing import Iterable

from ..messages import InputError
from .outputs import MARK, FileKind, PathLike, is_stream

_CSV_START = rb'\A(\xef\xbb\xbf)?'
_LAST_COLUMNS = rb'score,iou,other_class,x1,y1,x2,y2,x3,y3,x4,y4[,\r\n]'

JSON = FileKind(('.json',), rb'\A\s*\{\s*"format_version": \d+,\s*"version": "')
ERRORS = FileKind(('.csv',), _CSV_START + rb'kind,cause,img_id,class,' + _LAST_COLUMNS, True)
MATCHES = FileKind(
    ('.csv',), _CSV_START + rb'row,img_id,class,verdict,cause,' + _LAST_COLUMNS, True
)
TABLE = FileKind(
    ('.md', '.tex', '.csv'),
    _CSV_START
    + rb'(class,ground_truths,|figure,a,b,|name,(dataset|score_thr),|(epoch|iter),|(<!--|%) '
    + MARK.encode()
    + b')',
    True,
)
MAP = FileKind(('.geojson',), is_editable=True)
PAGE = FileKind(('.html', '.htm'), is_editable=True)
PLOT = FileKind(('.png', '.pdf'))
DRAWING = FileKind(('.jpg',))

AXES = {  # Of each plot, the figures along x and y.
    'miss_rate_fppi': ('fppi', 'miss_rate'),
    'miss_rate_false_alarm_rate': ('false_alarm_rate', 'miss_rate'),
    'rates_threshold': ('scores', 'rates'),
    'precision_recall': ('recall', 'precision'),
}


def settled(kind: FileKind, path: PathLike) -> FileKind:
    """For errors and tables, the suffix says what to write."""
    if kind is TABLE and not is_stream(path) and Path(path).suffix.lower() not in TABLE.suffixes:
        raise InputError(f'{path}: the suffix says what to write; name a .md, .tex or .csv file')
    return MAP if kind is ERRORS and Path(path).suffix.lower() in MAP.suffixes else kind


def plot_files(folder: PathLike, names: Iterable[str] = AXES) -> list[Path]:
    return [Path(folder, name + suffix) for name in names for suffix in PLOT.suffixes]
