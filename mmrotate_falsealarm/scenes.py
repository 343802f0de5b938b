"""Patches and the scenes they were cut from."""

from __future__ import annotations

import re
from pathlib import PurePath
from typing import Any, NamedTuple, Sequence

import numpy as np

from . import geometry
from .boxes import Detections
from .overlaps import rank

_PATCH = re.compile(r'(.+?)__(\d+(?:\.\d*)?)__(-?\d+)___(-?\d+)', re.DOTALL)
_LARGEST_RATE = 16  # Nobody enlarges a scene more than this, or cuts patches this small.


class Patch(NamedTuple):
    """Where an image lies in its scene: scene = (patch + offset) / rate."""

    scene: Any
    x: int = 0
    y: int = 0
    rate: float = 1.0


def parse_patch(img_id: Any) -> Patch:
    """Read MMRotate's ``scene__size__x___y`` or the DOTA devkit's ``scene__rate__x___y``.

    An id that is no patch is its own scene.

    >>> parse_patch('a__b__1024__824___-8')
    Patch(scene='a__b', x=824, y=-8, rate=1.0)
    >>> parse_patch('P1__0.5__824___0').rate
    0.5
    """
    found = _PATCH.fullmatch(img_id) if isinstance(img_id, str) else None
    if not found:
        return Patch(img_id)
    scene, size_or_rate, x, y = found.groups()
    rate = float(size_or_rate)
    return Patch(scene, int(x), int(y), rate if 0 < rate <= _LARGEST_RATE else 1.0)


def number_scenes(ids: Sequence[Any], paths: Sequence[Any]) -> np.ndarray:
    """Each image's source scene, as a number. COCO-style sets name a patch only in its file."""
    numbers: dict[Any, int] = {}
    scenes = []
    for img_id, path in zip(ids, paths):
        found = _PATCH.fullmatch(img_id) if isinstance(img_id, str) else None
        if not found and path and '___' in str(path):
            found = _PATCH.fullmatch(PurePath(path).stem)
        scenes.append(numbers.setdefault(found[1] if found else img_id, len(numbers)))
    return np.array(scenes, np.int32)


def merge(
    detections: Detections, patches: Sequence[Patch], scenes: Sequence[int], iou_thr: float
) -> Detections:
    """Move detections into their scenes and drop the repeats by per-class NMS.

    Args:
        detections: With patches as images. Equal scores go by patch, then by position.
        scenes: The number of each patch's scene.
    """
    x, y, rate = np.array([patch[1:] for patch in patches], np.float64).reshape(-1, 3).T
    boxes = detections.boxes.copy()
    rotated = boxes.shape[1] == 5
    points = boxes[:, :2] if rotated else boxes
    points[:, 0::2] += x[detections.image, None]
    points[:, 1::2] += y[detections.image, None]
    lengths = boxes[:, :4] if rotated else boxes
    lengths /= rate[detections.image, None]
    scene = np.array(scenes, np.int32)[detections.image]

    group = scene.astype(np.int64) * (detections.labels.max(initial=0) + 1) + detections.labels
    group = group.astype(np.min_scalar_type(group.max(initial=0)))  # Short keys sort by radix.
    order = rank(detections.scores)
    order = order[np.argsort(group[order], kind='stable')]
    starts = np.append(np.unique(group[order], return_index=True)[1], len(order))
    kept = np.sort(order[geometry.nms(boxes.take(order, axis=0), starts, iou_thr)])
    kept = kept[np.argsort(scene[kept], kind='stable')]
    return detections._replace(image=scene, boxes=boxes).take(kept)
