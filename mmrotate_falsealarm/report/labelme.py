"""LabelMe files of the images with errors, in which to mend the labels."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..data.columns import Boxes
from ..files.outputs import PathLike, atomic
from ..files.pictures import image_size
from ..geometry.shapes import corners
from ..matching.causes import CAUSES, NO_ERROR
from ..messages import InputError, Note, note
from ..options import Options
from ..stats.evaluation import Evaluation
from .drawing import Outlines, images_with_errors
from .results import Result, evaluation_of


def check_all_labels_kept(options: Options, has_masks: bool = False) -> None:
    if has_masks or options.iou_type == 'segm':
        raise InputError("LabelMe files are written for boxes: set iou_type to 'bbox' for them")
    if options.only_classes or options.class_groups or options.ignore_classes:
        raise InputError(
            'the LabelMe files would lack the objects that only_classes, class_groups or '
            'ignore_classes change. Write them in a run without these options.'
        )


def write_labelme(result: Result, folder: PathLike) -> list[Note]:
    """Write the files that are not there yet, and return what the user should be told."""
    evaluation = evaluation_of(result)
    check_all_labels_kept(evaluation.options, evaluation.data.has_masks)
    if not evaluation.data.in_pixels:
        raise InputError('LabelMe files need pixels: give the folder of the images with --images')
    Path(folder).mkdir(parents=True, exist_ok=True)
    boxes, existing = Outlines(evaluation), 0
    for image, stem in images_with_errors(evaluation).items():
        path = Path(folder, f'{stem}.json')
        if os.path.lexists(path):  # Someone may have worked on it.
            existing += 1
            continue
        document = _document(evaluation, boxes, image, Path(folder))
        with atomic(path) as draft:
            draft.write_text(json.dumps(document, indent=2), 'utf-8')
    return [note('labelme_kept', count=existing)] if existing else []


def _document(evaluation: Evaluation, boxes: Outlines, image: int, folder: Path) -> dict[str, Any]:
    data, shapes = evaluation.data, []
    for row in boxes.object_rows(image).tolist():
        cause = evaluation.errors.causes['miss'].cause[row]
        shapes.append(_shape(evaluation, data.objects, row, 'miss', cause))
    for rank in np.sort(boxes.kept_ranks(image)).tolist():
        if (cause := evaluation.errors.causes['false_alarm'].cause[rank]) != NO_ERROR:
            row = evaluation.neighbours.order[rank]
            shapes.append(_shape(evaluation, data.detections, row, 'false_alarm', cause))
    path, size = data.images.paths[image], data.images.sizes[image].tolist()
    image_path = data.images.name(image)
    if path and os.path.isfile(path):
        home = os.path.relpath(os.path.realpath(Path(path).parent), folder.resolve())
        image_path = f'{home}/{Path(path).name}'
        with suppress(InputError):
            size = image_size(path)
    width, height = (int(side) if side > 0 else None for side in size)
    return {
        'version': '5.0.1',
        'flags': {},
        'shapes': shapes,
        'imagePath': image_path,
        'imageData': None,
        'imageHeight': height,
        'imageWidth': width,
    }


def _shape(
    evaluation: Evaluation, columns: Boxes, row: int, kind: str, cause: int
) -> dict[str, Any]:
    box = columns.take(np.array([row]))
    if box.flags('point')[0]:
        shape_type, points = 'point', box.coords[0, :2]
    elif box.coords.shape[1] == 4:
        shape_type, points = 'rectangle', box.coords[0]
    else:
        shape_type, points = 'polygon', corners(box.coords)[0]
    difficult, crowd, ignored = (box.flags(name)[0] for name in ('difficult', 'crowd', 'ignored'))
    marks = {
        'difficult': difficult,
        'iscrowd': crowd,
        'ignore': ignored and not (crowd or difficult),
    }
    is_error = bool(cause != NO_ERROR)
    return {
        'label': evaluation.classes[box.label[0]],
        'points': points.reshape(-1, 2).round(6).tolist(),
        'group_id': None,
        'description': CAUSES[kind][cause] if is_error else '',
        'shape_type': shape_type,
        'flags': {
            **{flag: is_error and flag == kind for flag in ('miss', 'false_alarm')},
            **{flag: True for flag, is_set in marks.items() if is_set},
        },
        **({} if box.score is None else {'score': float(str(box.score[0]))}),
    }
