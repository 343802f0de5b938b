"""LabelMe files of the images with errors, in which to mend the labels."""

from __future__ import annotations

import json
import math
import os
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np

from ..checks.suitability import check_in_pixels
from ..data.columns import EVERY_CLASS, Boxes, Images
from ..data.names import split_file_name
from ..files.labelme_shapes import (
    COPY_MARK,
    ERROR_FLAGS,
    IMAGE,
    PLACE,
    SEEN,
    checksum,
    is_undecided,
    shapes_of_objects,
)
from ..files.outputs import PathLike, atomic
from ..files.pictures import image_size
from ..files.videos import VideoFrame
from ..geometry.shapes import corners
from ..matching.causes import CAUSES, NO_ERROR
from ..messages import InputError, Note, note
from ..options import check_all_labels_kept
from ..results import Result, evaluation_of, origin_of
from ..stats.evaluation import Evaluation
from .drawing import Outlines, images_with_errors


def write_labelme(result: Result, folder: PathLike, rotation_shapes: bool = False) -> list[Note]:
    """Write the files that are not there yet, and return what the user should be told.

    Args:
        rotation_shapes: Write rotated boxes as X-AnyLabeling does. LabelMe cannot open those.
    """
    evaluation, copied = evaluation_of(result), origin_of(result).labelme
    check_all_labels_kept(evaluation.options, True, evaluation.data.has_masks)
    check_in_pixels(evaluation.data, 'LabelMe files')
    Path(folder).mkdir(parents=True, exist_ok=True)
    images, boxes, existing, unseen = evaluation.data.images, Outlines(evaluation), 0, 0
    for image, stem in images_with_errors(evaluation).items():
        path = Path(folder, f'{stem}.json')
        if os.path.lexists(path):  # Someone may have worked on it.
            existing += 1
            continue
        document = _about_image(images, image, Path(folder))
        unseen += not os.path.isfile(Path(folder, document['imagePath']))
        objects, alarms = _shapes(evaluation, boxes, image, rotation_shapes)
        if read_own := copied.get(str(images.ids[image])):
            document = _copy_of(read_own(), objects, document['imagePath'])
        else:
            document[SEEN] = [[s['label'], s['points'], s['difficult']] for s in objects.values()]
            objects = {place: {**shape, PLACE: place} for place, shape in objects.items()}
        document[IMAGE] = str(images.ids[image])
        document['shapes'] = [*document.get('shapes', objects.values()), *alarms]
        with atomic(path) as draft:
            draft.write_text(json.dumps(document, indent=2), 'utf-8')
    counts = {'labelme_kept': existing, 'labelme_unseen': unseen}
    return [note(code, count=count) for code, count in counts.items() if count]


def _about_image(images: Images, image: int, folder: Path) -> dict[str, Any]:
    if isinstance(images.paths[image], VideoFrame):
        raise InputError('LabelMe cannot open a video file: give --images a folder of its frames')
    path, size, name = images.file(image), images.sizes[image].tolist(), images.name(image)
    image_path = name if split_file_name(name)[2] else f'{name}.png'
    if path:
        home = os.path.realpath(Path(path).parent)
        with suppress(ValueError):  # On Windows, no relative path leads to another drive.
            home = os.path.relpath(home, folder.resolve())
        image_path = f'{Path(home).as_posix()}/{Path(path).name}'
        with suppress(InputError):
            size = image_size(path)
    width, height = (int(side) if side > 0 else None for side in size)
    about = dict(imagePath=image_path, imageData=None, imageHeight=height, imageWidth=width)
    return {'version': '5.0.1', 'flags': {}, **about}


def _shapes(
    evaluation: Evaluation, boxes: Outlines, image: int, rotation_shapes: bool
) -> tuple[dict[int, dict[str, Any]], list[dict[str, Any]]]:
    """Those of the objects, by their place as they were given, and those of the false alarms."""
    data, causes, alarms = evaluation.data, evaluation.errors.causes, []
    rows, given = boxes.object_rows(image), data.objects.get('index')
    objects = {
        int(given[row]): _shape(evaluation, data.objects, row, 'miss', causes['miss'].cause[row])
        for row in rows[np.argsort(given[rows])].tolist()
    }
    for rank in np.sort(boxes.kept_ranks(image)).tolist():
        if (cause := causes['false_alarm'].cause[rank]) != NO_ERROR:
            row = evaluation.neighbours.order[rank]
            alarms.append(_shape(evaluation, data.detections, row, 'false_alarm', cause))
    for shape in (*objects.values(), *alarms):
        if rotation_shapes and shape['shape_type'] == 'polygon':
            (x1, y1), (x2, y2) = shape['points'][:2]
            shape.update(shape_type='rotation', direction=math.atan2(y2 - y1, x2 - x1) % math.tau)
    return objects, alarms


def _copy_of(text: str, objects: dict[int, Any], image_path: str) -> dict[str, Any]:
    """The user's own file, in which the missed objects are flagged."""
    document = json.loads(text)
    shapes = document['shapes'] = [s for s in document['shapes'] if not is_undecided(s)]
    for place, parts in enumerate(shapes_of_objects(shapes)):
        flags = {flag: objects[place]['flags'][flag] for flag in ERROR_FLAGS}
        for shape in map(shapes.__getitem__, parts):
            shape['flags'] = {**(shape.get('flags') or {}), **flags}
    return {'imageData': None, **document, 'imagePath': image_path, COPY_MARK: checksum(text)}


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
        'iscrowd': crowd and box.label[0] != EVERY_CLASS,
        'ignore': ignored and not (crowd or difficult),
    }
    is_error = bool(cause != NO_ERROR)
    return {
        'label': '__ignore__' if box.label[0] == EVERY_CLASS else evaluation.classes[box.label[0]],
        'difficult': bool(difficult),  # X-AnyLabeling reads this key, and LabelMe shows the flag.
        'points': points.reshape(-1, 2).round(6).tolist(),
        'group_id': None,
        'description': CAUSES[kind][cause] if is_error else '',
        'shape_type': shape_type,
        'flags': {
            **{flag: is_error and flag == kind for flag in ERROR_FLAGS},
            **{flag: True for flag, is_set in marks.items() if is_set},
        },
        **({} if box.score is None else {'score': float(str(box.score[0]))}),
    }
