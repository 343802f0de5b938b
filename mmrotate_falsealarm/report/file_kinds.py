"""The kinds of file that we write, and how an earlier one is told from a file of the user's."""

from __future__ import annotations

from pathlib import Path
from typing import Sequence

from ..files.outputs import MARK, FileKind, PathLike

_CSV_START = rb'\A(\xef\xbb\xbf)?'
_LAST_COLUMNS = rb'score,iou,other_class,x1,y1,x2,y2,x3,y3,x4,y4\r?\n'

JSON = FileKind(('.json',), rb'\A\s*\{\s*"format_version": \d+,\s*"version": "')
ERRORS = FileKind(('.csv',), _CSV_START + rb'kind,cause,img_id,class,' + _LAST_COLUMNS, True)
MATCHES = FileKind(
    ('.csv',), _CSV_START + rb'row,img_id,class,verdict,cause,' + _LAST_COLUMNS, True
)
TABLE = FileKind(
    ('.md', '.tex', '.csv'),
    _CSV_START
    + rb'(class,ground_truths,|figure,a,b,|name,dataset,|(epoch|iter),|(<!--|%) '
    + MARK.encode()
    + b')',
    True,
)
MAP = FileKind(('.geojson',), is_editable=True)
PAGE = FileKind(('.html', '.htm'))
PLOT = FileKind(('.png', '.pdf'))
DRAWING = FileKind(('.jpg',))

PLOT_NAMES = ('miss_rate_fppi', 'miss_rate_false_alarm_rate', 'rates_threshold', 'precision_recall')


def of_errors(path: PathLike) -> FileKind:
    return MAP if Path(path).suffix.lower() in MAP.suffixes else ERRORS


def plot_files(folder: PathLike, names: Sequence[str] = PLOT_NAMES) -> list[Path]:
    return [Path(folder, name + suffix) for name in names for suffix in PLOT.suffixes]
