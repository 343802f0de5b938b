"""Which files of an input hold the data, and in which format. List a new format's module here."""

from __future__ import annotations

import os
import re
from itertools import chain

from ..files.outputs import PathLike
from ..files.rows import first_rows, is_number
from ..files.source import Encodings, File, Source
from ..messages import InputError, some
from . import (
    coco,
    cvat,
    dota,
    inferencer,
    json_results,
    label_studio,
    labelme,
    pickles,
    png_masks,
    table,
    tasks,
    text_tables,
    ultralytics,
    voc,
    yolo,
)
from .json_xml import first_text, xml_root_name
from .reader import RESULTS, Format
from .roles import columns_flag

FORMATS: list[Format] = [  # They are tried in this order.
    *(table.STATED, tasks.FORMAT, yolo.DARKNET, voc.FORMAT, cvat.FORMAT),
    *(label_studio.FORMAT, json_results.FORMAT, labelme.FORMAT, coco.FORMAT, inferencer.FORMAT),
    *(table.FORMAT, text_tables.MOT, text_tables.VISDRONE, text_tables.KITTI, dota.FORMAT),
    *(yolo.FORMAT, text_tables.NAMED, pickles.FORMAT, ultralytics.FORMAT, png_masks.FORMAT),
]
_NOT_DATA = ('classes', 'readme', 'license', 'predefined_classes')
_OTHER_FILES = {
    **dict.fromkeys(['.xls', '.xlsx', '.ods'], 'a spreadsheet (save it as CSV)'),
    **dict.fromkeys(['.pth', '.pt', '.onnx', '.ckpt'], 'a model (run it, and save its results)'),
    **dict.fromkeys(['.png', '.jpg', '.jpeg', '.tif', '.tiff', '.bmp'], 'an image'),
    **dict.fromkeys(['.rar', '.7z', '.tar', '.gz', '.tgz'], 'an archive (unpack it)'),
    **dict.fromkeys(['.geojson', '.shp', '.kml'], 'a map layer (save its boxes as CSV, in pixels)'),
}


def opened(path: PathLike, encoding: Encodings) -> Source:
    """An input with its files settled: of a folder, those of the kind that it has most of."""
    source = Source(path, encoding)
    files = source.files
    if not source.is_single:
        files = [
            file for file in _of_a_run(source) if file.stem.lower().split('.')[0] not in _NOT_DATA
        ]
        # On a tie, each format's usual suffix comes first, in the order of the formats.
        listed = [
            known.suffixes for known in FORMATS if known.in_folders and known is not table.STATED
        ]
        suffixes = dict.fromkeys([*(usual for usual, *_ in listed), *chain(*listed)])
        files = max(([file for file in files if file.suffix == end] for end in suffixes), key=len)
    if not files and source.images and all(path.suffix.lower() == '.png' for path in source.images):
        files, source.images = list(map(File.on_disk, source.images)), []
    source.keep(files)
    return source


def _of_a_run(source: Source) -> list[File]:
    """The folder of an Ultralytics run has its results beside plots, settings and logs."""
    results, labels = (
        os.path.normpath(source.path / name) for name in ('predictions.json', 'labels')
    )
    named = [(os.path.normpath(file.name), file) for file in source.files]
    saved = [file for name, file in named if name == results]
    in_labels = [file for name, file in named if name.startswith(labels + os.sep)]
    return saved or in_labels or source.files


def recognise(source: Source) -> tuple[Format, str]:
    """The format, and whether the input holds labels, results or either."""
    for known in FORMATS if source.files else ():
        if source.files[0].suffix in known.suffixes and (holds := known.holds(source)):
            return known, holds
    for folder in () if source.files else (source.path, source.path / 'labels'):
        if folder.is_dir() and not any(folder.glob('[!.]*')):
            return yolo.FORMAT, RESULTS  # This is what YOLO leaves when it detects nothing.
    raise InputError(f'{_description(source)}. docs/formats.md lists the formats that are read.')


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
        names = some([other.name for other in source.files], 3)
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
    row = rows[0] if rows else []
    if tasks.looks_like_results(rows) and not all(map(is_number, row)):
        return (
            f'{file.name}: seems to hold the results of one class, whose file must be named '
            'Task1_<class>.txt, or Task2_<class>.txt for horizontal boxes'
        )
    shown = f'the row {" ".join(row)[:80]!r}' if row else 'the first row'
    if len(row) > 12 and not any('.' in field for field in row):
        return f'{file.name}: {shown} seems to have decimal commas, where a point is needed'
    roles = ['class', 'xmin', 'ymin', 'xmax', 'ymax']
    if shares := [k for k, field in enumerate(row[::-1]) if re.fullmatch(r'0?\.\d+', field)]:
        roles.insert(1 if shares[0] else 5, 'score')
    return (
        f'{file.name}: {shown} is of no known format, and there is no header that names the '
        'columns. Give each its role in order, as in '
        + columns_flag(source.path, ['image', *roles] if len(source.files) == 1 else roles)
    )
