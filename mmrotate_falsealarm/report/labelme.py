"""LabelMe files of the images with errors, in which to mend the labels."""

from __future__ import annotations

import json
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..data.tables import Boxes
from ..files.outputs import PathLike, whole
from ..files.pictures import image_size
from ..geometry.shapes import corners
from ..matching.causes import CAUSES, NO_ERROR
from ..messages import InputError, Note, note
from ..options import Options
from ..stats.figures import Figures
from .drawing import Outlines, images_with_errors


def check_all_labels_kept(options: Options) -> None:
    if options.only_classes or options.class_groups or options.ignore_classes:
        raise InputError(
            'the LabelMe files would lack the objects that only_classes, class_groups or '
            'ignore_classes change. Write them in a run without these options.'
        )


def write_labelme(result: Figures, folder: PathLike) -> list[Note]:
    """Write the files that are not there yet, and return what the user should be told."""
    check_all_labels_kept(result.options)
    if not result.data.in_pixels:
        raise InputError('LabelMe files need pixels: give the folder of the images with --images')
    Path(folder).mkdir(parents=True, exist_ok=True)
    boxes, existing = Outlines(result), 0
    for image, stem in images_with_errors(result).items():
        path = Path(folder, f'{stem}.json')
        if os.path.lexists(path):  # Someone may have worked on it.
            existing += 1
            continue
        with whole(path) as draft:
            draft.write_text(
                json.dumps(_document(result, boxes, image, Path(folder)), indent=2), 'utf-8'
            )
    return [note('labelme_kept', count=existing)] if existing else []


def _document(result: Figures, boxes: Outlines, image: int, folder: Path) -> dict[str, Any]:
    data, shapes = result.data, []
    for row in boxes.object_rows(image).tolist():
        cause = result.blames['miss'].cause[row]
        shapes.append(_shape(result, data.objects, row, 'miss', cause))
    for rank in np.sort(boxes.kept_ranks(image)).tolist():
        if (cause := result.blames['false_alarm'].cause[rank]) != NO_ERROR:
            shapes.append(
                _shape(result, data.detections, result.neighbours.order[rank], 'false_alarm', cause)
            )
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


def _shape(result: Figures, columns: Boxes, row: int, kind: str, cause: int) -> dict[str, Any]:
    box = columns.take(np.array([row]))
    if box.flags('point')[0]:
        shape_type, points = 'point', box.coords[0, :2]
    elif box.coords.shape[1] == 4:
        shape_type, points = 'rectangle', box.coords[0]
    else:
        shape_type, points = 'polygon', corners(box.coords)[0]
    difficult, crowd, ignored = (
        bool(box.flags(name)[0]) for name in ('difficult', 'crowd', 'ignored')
    )
    marks = {
        'difficult': difficult,
        'iscrowd': crowd,
        'ignore': ignored and not (crowd or difficult),
    }
    is_error = bool(cause != NO_ERROR)
    return {
        'label': result.classes[box.label[0]],
        'points': points.reshape(-1, 2).round(6).tolist(),
        'group_id': None,
        'description': CAUSES[kind][cause] if is_error else '',
        'shape_type': shape_type,
        'flags': {
            **{own: is_error and own == kind for own in ('miss', 'false_alarm')},
            **{k: v for k, v in marks.items() if v},
        },
        **({} if box.score is None else {'score': float(str(box.score[0]))}),
    }
