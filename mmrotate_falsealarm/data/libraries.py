"""The objects of other libraries as dicts. None of those libraries is imported."""

from __future__ import annotations

import os
from typing import Any, Callable, Iterator

import numpy as np

from ..geometry.shapes import BOX_FORMATS, from_centres, scaled
from ..messages import InputError
from .arrays import Record, as_array, copied
from .columns import NORMALISED


def of_results(results: Any, label_of: Callable[[str], int]) -> dict[str, Any]:
    """Ultralytics'. The model's names decide, if they are those of the classes at all."""
    boxes = results.boxes if results.obb is None else results.obb
    if boxes is None:
        raise InputError('these Results hold no boxes: is the model a detector?')
    labels = np.array(boxes.cls.tolist(), int)
    by_name = {label: label_of(str(name)) for label, name in results.names.items()}
    if max(by_name.values(), default=-1) >= 0:
        labels = np.array([by_name.get(label, -1) for label in labels.tolist()], int)
    height, width = results.orig_shape
    coords = boxes.xyxy if results.obb is None else boxes.xywhr
    path = results.path if results.path and os.path.isfile(results.path) else None
    about = dict(width=width, height=height, img_path=path)
    if boxes.id is not None:
        about['track'] = boxes.id
    if results.masks is not None:
        about['masks'] = _MasksOfResults(results)
    return dict(about, bboxes=coords, labels=labels, scores=boxes.conf)


class _MasksOfResults:
    """Their pixels are those of the model's input, which has the image in its middle, scaled to
    fit. They are brought back to the image's only if they are read."""

    def __init__(self, results: Any) -> None:
        self._planes, self._size = results.masks.data, tuple(results.orig_shape)

    def __len__(self) -> int:
        return len(self._planes)

    def __iter__(self) -> Iterator[Any]:
        sides = list(zip(self._planes.shape[1:], self._size))
        scale = min(theirs / ours for theirs, ours in sides)
        places = [
            ((np.arange(ours) + 0.5) * scale).astype(int) + (theirs - round(ours * scale)) // 2
            for theirs, ours in sides
        ]
        rows, columns = (place.clip(0, theirs - 1) for place, (theirs, _) in zip(places, sides))
        return (plane[np.ix_(rows, columns)] for plane in as_array(self._planes))


def of_detections(detections: Any) -> dict[str, Any]:
    """supervision's, which keeps an oriented box's corners and the names among its ``data``."""
    data, count = detections.data, len(detections.xyxy)
    coords = np.reshape(data['xyxyxyxy'], (count, 8)) if 'xyxyxyxy' in data else detections.xyxy
    labels = data.get('class_name', detections.class_id)
    fields = dict(bboxes=coords, labels=labels, scores=detections.confidence)
    fields = {key: value if count else np.empty(0) for key, value in fields.items()}
    further = {
        key: data[key] for key in ('iscrowd', 'is_crowd', 'area', 'difficult') if key in data
    }
    if getattr(detections, 'tracker_id', None) is not None:
        further['track'] = detections.tracker_id
    if detections.mask is not None:
        further['masks'] = detections.mask
    return {**fields, **further}


def with_our_boxes(entry: Record, key: str, box_format: str) -> dict[str, Any]:
    """The fields that change when some boxes become corners in pixels, or ``cx cy w h radians``."""
    given = entry[key]
    stated = getattr(getattr(given, 'format', None), 'name', '').lower()  # torchvision's.
    if box_format == 'xyxy' and not stated and 'orig_size' not in entry:
        return {}
    try:
        boxes = np.array(as_array(copied(given)), float)
    except (TypeError, ValueError):
        raise InputError(f'{key}: expected rows of numbers that are equally long') from None
    if boxes.shape[1:] == (5,) and stated:
        return {key: _of_torchvision(boxes, stated)}
    if boxes.shape[1:] != (4,):
        return {key: boxes}
    if 'orig_size' in entry and boxes.max(initial=0) <= NORMALISED:  # Hugging Face's and DETR's.
        size = as_array(entry['orig_size']).astype(float)[::-1]
        fields = {key: scaled(from_centres(boxes), size), 'width': size[0], 'height': size[1]}
        if key == 'bboxes' and 'areas' in entry and 'size' in entry:  # Of the resized image.
            fields['areas'] = (
                as_array(entry['areas']) * size.prod() / as_array(entry['size']).prod()
            )
        return fields
    return {key: BOX_FORMATS[stated or box_format](boxes)}


def _of_torchvision(boxes: np.ndarray, box_format: str) -> np.ndarray:
    """Its angles are counter-clockwise degrees, and ``xywhr`` begins with a turned corner."""
    x, y, width, height, angle = (boxes * [1, 1, 1, 1, -np.pi / 180]).T
    centre = x + 1j * y
    if box_format == 'xywhr':
        centre += (width + 1j * height) / 2 * np.exp(1j * angle)
    return np.column_stack([centre.real, centre.imag, width, height, angle])
