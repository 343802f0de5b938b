"""Which files of an input hold the data, and in which format. List a new format's module here."""

from __future__ import annotations

import os
import re
import shlex
from itertools import chain
from pathlib import Path
from typing import Mapping

from ..files.json_xml import first_text, xml_root_name
from ..files.outputs import PathLike
from ..files.rows import first_rows, is_number
from ..files.source import Encodings, File, Source, for_input
from ..messages import InputError, some, suggestion
from . import (
    coco,
    csv_tables,
    cvat,
    dota,
    fixed_columns,
    inferencer,
    json_results,
    label_studio,
    labelme,
    map_layers,
    mask_images,
    mot,
    pickles,
    tasks,
    ultralytics,
    voc,
    yolo,
)
from .mask_folders import has_masks_too
from .reader import EITHER, LABELS, RESULTS, Format
from .roles import columns_flag

FORMATS: list[Format] = [  # They are tried in this order.
    *(csv_tables.STATED, tasks.FORMAT, yolo.DARKNET, voc.FORMAT, cvat.FORMAT),
    *(
        map_layers.FORMAT,
        label_studio.FORMAT,
        json_results.FORMAT,
        labelme.FORMAT,
        coco.FORMAT,
        inferencer.FORMAT,
    ),
    *(
        csv_tables.FORMAT,
        mot.FORMAT,
        fixed_columns.VISDRONE,
        fixed_columns.KITTI,
        dota.FORMAT,
    ),
    *(yolo.FORMAT, fixed_columns.NAMED, pickles.FORMAT, ultralytics.FORMAT, mask_images.FORMAT),
]
_NOT_DATA = ('classes', 'readme', 'license', 'predefined_classes')
_OTHER_FILES = {
    **dict.fromkeys(['.xls', '.xlsx', '.ods'], 'a spreadsheet (save it as CSV)'),
    **dict.fromkeys(['.pth', '.pt', '.onnx', '.ckpt'], 'a model (run it, and save its results)'),
    **dict.fromkeys(['.rar', '.7z', '.tar', '.gz', '.tgz'], 'an archive (unpack it)'),
    **dict.fromkeys(['.kml', '.kmz', '.gml'], 'a map layer (save it as GeoJSON)'),
}


def opened(
    path: PathLike,
    encoding: Encodings = 'utf-8',
    formats: Mapping[str, str] | None = None,
    side: str = LABELS,
) -> Source:
    """An input with its files settled: of a folder, those of the kind that it has most of.

    Args:
        formats: Those that the user has named, by input. Such a one is read as this ``side``.
    """
    source = Source(path, encoding)
    source.format = for_input(formats or {}, path) or (formats or {}).get('*')
    files, candidates = source.files, _candidates(source, side)
    if not source.is_single:
        files = [f for f in _of_a_run(source) if f.stem.lower().split('.')[0] not in _NOT_DATA]
        files = [f for f in files if not f.name.lower().endswith(('.shp.xml', '.aux.xml'))]
        # On a tie, each format's usual suffix comes first, in the order of the formats.
        listed = [f.suffixes for f in candidates if f.in_folders and f is not csv_tables.STATED]
        suffixes = dict.fromkeys([*(usual for usual, *_ in listed), *chain(*listed)])
        by_suffix = ([file for file in files if file.suffix == end] for end in suffixes)
        files = max(by_suffix, key=len, default=[])
    source.keep(files)
    is_open = not (files or source.format or _is_empty(source.path / 'labels'))
    if not source.is_single and (source.format == 'png' or is_open):
        source.keep_images()
    return source


def _is_empty(folder: Path) -> bool:
    return folder.is_dir() and not any(folder.glob('[!.]*'))


def _candidates(source: Source, side: str) -> list[Format]:
    names = sorted({name for known in FORMATS for name in known.names})
    if source.format not in (None, *names):
        raise InputError(
            f'--format: {source.format!r} is not read{suggestion(source.format or "", names)}'
        )
    named = [f for f in FORMATS if source.format in f.names and f.side in (side, EITHER, None)]
    return named if source.format else FORMATS


def _of_a_run(source: Source) -> list[File]:
    """The folder of an Ultralytics run has its results beside plots, settings and logs."""
    results, labels = (
        os.path.normpath(source.path / name) for name in ('predictions.json', 'labels')
    )
    named = [(os.path.normpath(file.name), file) for file in source.files]
    saved = [file for name, file in named if name == results]
    in_labels = [file for name, file in named if name.startswith(labels + os.sep)]
    return (in_labels if source.format == 'yolo' else None) or saved or in_labels or source.files


def recognise(source: Source, wanted: str) -> tuple[Format, str]:
    """The format, and whether the input holds labels, results or either."""
    suffix = source.files[0].suffix if source.files else None
    fitting = [known for known in _candidates(source, wanted) if suffix in known.suffixes]
    if source.format and source.is_single:  # Its name may end in anything.
        fitting = fitting or _candidates(source, wanted)
    known, holds = next(((f, holds) for f in fitting if (holds := f.holds(source))), (None, None))
    has_no_rows = source.files and (known is None or (known is yolo.FORMAT and holds == EITHER))
    if has_no_rows and has_masks_too(source, blurred=True):
        if not {file.stem for file in source.files} & {file.stem for file in source.image_files()}:
            return as_masks(source), EITHER  # The other files are logs or lists.
        raise mask_or_other(source, known)
    if known and holds:
        return known, wanted if source.format and known.side == EITHER else holds
    if source.format and (forced := [known for known in fitting if known.side]):
        return forced[-1 if source.format == 'visdrone' else 0], wanted
    if not source.files and (_is_empty(source.path) or _is_empty(source.path / 'labels')):
        return yolo.FORMAT, RESULTS  # This is what YOLO leaves when it detects nothing.
    if source.format:
        raise InputError(
            f'{source.path}: holds no {wanted} of the format {source.format}. To name the format '
            f'of one input alone, write --format INPUT={source.format}'
        )
    raise InputError(
        f'{_description(source)}. docs/formats.md lists the formats that are read, and --format '
        'names one.'
    )


def as_masks(source: Source) -> Format:
    source.keep_images()
    return mask_images.FORMAT


def mask_or_other(source: Source, other: Format | None) -> InputError:
    """For a folder that holds masks in image files, and files of another format."""
    names = ['png', *other.names[:1]] if other else ['png']
    flags = ['--format ' + shlex.quote(f'{source.path}={name}') for name in names]
    return InputError(
        f'{source.path}: holds masks in image files, and also {source.files[0].name}. Say which '
        f'to read with {" or ".join(flags)}'
    )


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
