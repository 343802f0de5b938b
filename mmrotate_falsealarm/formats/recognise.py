"""Which format an input has. To add one, write its module and list it here."""

from __future__ import annotations

from ..files.source import Source
from ..messages import InputError, some
from . import coco, cvat, dota, json_results, labelme, pickles, table, tasks, ultralytics, voc, yolo
from .contents import RESULTS, Format
from .documents import first_text, xml_root_name
from .opening import is_empty_run
from .rows import first_rows, is_number

_MODULES = (tasks, table, dota, yolo, ultralytics, json_results, labelme, coco, voc, cvat, pickles)
FORMATS: list[Format] = [module.FORMAT for module in _MODULES]  # They are tried in this order.
_OTHER_FILES = {
    **dict.fromkeys(['.xls', '.xlsx', '.ods'], 'a spreadsheet (save it as CSV)'),
    **dict.fromkeys(['.pth', '.pt', '.onnx', '.ckpt'], 'a model (run it, and save its results)'),
    **dict.fromkeys(['.png', '.jpg', '.jpeg', '.tif', '.tiff', '.bmp'], 'an image'),
    **dict.fromkeys(['.rar', '.7z', '.tar', '.gz', '.tgz'], 'an archive (unpack it)'),
    **dict.fromkeys(['.geojson', '.shp', '.kml'], 'a map layer (save its boxes as CSV, in pixels)'),
}


def recognise(source: Source) -> tuple[Format, str]:
    """The format, and whether the input holds labels, results or either."""
    if not source.files:
        if is_empty_run(source):
            return yolo.FORMAT, RESULTS
    else:
        for own in FORMATS:
            if source.files[0].suffix in own.suffixes and (holds := own.holds(source)):
                return own, holds
    names = '; '.join(own.name for own in FORMATS)
    raise InputError(f'{_description(source)}. These formats are read: {names}')


def _description(source: Source) -> str:
    if not source.files:
        others = some([file.name for file in source.passed_over] + source.images, 2)
        return f'{source.path}: holds no labels or results, only {others or "hidden files"}'
    file = source.files[0]
    if file.size == 0 and (source.is_single or file.suffix != '.txt'):
        return f'{file.name}: is empty'
    if file.suffix in ('.txt', '.csv', '.tsv'):
        return _description_of_rows(source)
    if len(source.files) > 1 and file.suffix in ('.json', '.pkl', '.pickle', '.xml'):
        names = some([own.name for own in source.files], 3)
        return (
            f'{source.path}: holds several files ({names}), and the first is not the labels of one '
            'image. Name one file, or mend that one'
        )
    if file.suffix == '.xml':
        return f'{file.name}: seems to be XML with <{xml_root_name(source)}> at the top'
    if file.suffix == '.json':
        start = first_text(source)[:60]
        return f'{file.name}: seems to be JSON of another kind, which begins {start!r}'
    return f'{file.name}: seems to be {_OTHER_FILES.get(file.suffix, "a file of another kind")}'


def _description_of_rows(source: Source) -> str:
    file = next((file for file in source.files if first_rows(source, [file])), source.files[0])
    rows = first_rows(source, [file])
    if not rows:
        return f'{file.name}: seems to be a table without a header that names its columns'
    row = rows[0]
    kind = 'a table without a header that names its columns'
    if all(map(is_number, row)) and len(row) > 6 and all(abs(float(own)) <= 2 for own in row[1:]):
        kind = 'YOLO masks, poses or tracks, which are not scored'
    elif tasks.looks_like_results(rows):
        kind = (
            'results of one class, whose files must be named Task1_<class>.txt, or '
            'Task2_<class>.txt for horizontal boxes'
        )
    elif len(row) in (15, 16) and not is_number(row[0]):
        kind = "KITTI's labels"
    elif len(row) > 12 and not any('.' in field for field in row):
        kind = 'rows with decimal commas, where a point is needed'
    return f'{file.name}: the row {" ".join(row)[:80]!r} seems to be from {kind}'
