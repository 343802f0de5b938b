"""Patches and the scenes they were cut from."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..geometry.pairs import rank
from ..geometry.polygons import nms
from .columns import Boxes, Images
from .names import stem_of

_NUMBER = r'(0|[1-9]\d*)'
_DOTA = re.compile(r'(.+?)__(\d+(?:\.\d*)?)__(-?\d+)___(-?\d+)(?:\.[A-Za-z]+)?', re.DOTALL)
_SAHI = re.compile(rf'(.+)_{_NUMBER}_{_NUMBER}_{_NUMBER}_{_NUMBER}(?:\.[A-Za-z]+)?', re.DOTALL)
_ROBOFLOW = re.compile(r'([_-](png|jpe?g|bmp|tiff?|webp))*\.rf\.\w{16,}(\.\w+)?$', re.IGNORECASE)
_SAME_POINT = 3  # Pixels, for a class whose criterion names no distance.
_LARGEST_RATE = 16  # Nobody enlarges a scene more than this, or cuts patches this small.


class Patch(NamedTuple):
    """Where an image lies in its scene: scene = (patch + offset) / rate."""

    scene: Any
    x: int = 0
    y: int = 0
    rate: float = 1.0
    is_cut: bool = False  # Otherwise the image is the whole scene.


def parse_patch(name: Any) -> Patch:
    """Read the names that MMRotate, the DOTA devkit, SAHI and Roboflow give to patches.

    A name that is no patch is its own scene.

    >>> parse_patch('a__b__1024__824___-8')[:4], parse_patch('P1__0.5__824___0').rate
    (('a__b', 824, -8, 1.0), 0.5)
    >>> parse_patch('port_512_0_1152_640_png.rf.0123456789abcdef0123456789abcdef')[:3]
    ('port', 512, 0)
    """
    if not isinstance(name, str):
        return Patch(name)
    if '.rf.' in name:
        name = _ROBOFLOW.sub('', name)
    if found := _DOTA.fullmatch(name):  # scene__size__x___y, or scene__rate__x___y
        rate = float(found[2])
        rate = rate if 0 < rate <= _LARGEST_RATE else 1.0
        return Patch(found[1], int(found[3]), int(found[4]), rate, True)
    if found := _SAHI.fullmatch(name):
        left, top, right, bottom = map(int, found.groups()[1:])
        if min(right - left, bottom - top) > _LARGEST_RATE:
            return Patch(found[1], left, top, 1.0, True)
    return Patch(name)


def patch_of(img_id: Any, path: Any) -> Patch:
    """An image's place by its id or else, as COCO-style sets number their patches, by its file."""
    patch = parse_patch(img_id)
    if path and patch.scene == img_id and '_' in str(path):
        stem = stem_of(str(path))
        if (by_file := parse_patch(stem)).scene != stem:
            return by_file
    return patch


def scenes_of(images: Images) -> list[Any]:
    """The scene of each image. DOTA's ids, the usual kind, are not parsed whole."""
    if images.has('video'):
        return images.get('video').tolist()
    scenes = []
    for img_id, path in zip(images.ids, images.paths):
        found = isinstance(img_id, str) and _DOTA.fullmatch(img_id)
        scenes.append(found[1] if found else patch_of(img_id, path).scene)
    return scenes


def merge(
    detections: Boxes,
    patches: Sequence[Patch],
    scenes: Sequence[int],
    iou_thr: float,
    reach: Sequence[float | None],
) -> Boxes:
    """Move detections into their scenes and drop the repeats by per-class NMS.

    Args:
        detections: With patches as images. Equal scores go by patch, then by position.
        scenes: The number of each patch's scene.
        reach: For each class that is matched by distance, that distance.
    """
    x, y, rate = np.array([patch[1:4] for patch in patches], np.float64).reshape(-1, 3).T
    boxes = detections.coords.copy()
    rotated = boxes.shape[1] == 5
    points = boxes[:, :2] if rotated else boxes
    points[:, 0::2] += x[detections.image, None]
    points[:, 1::2] += y[detections.image, None]
    lengths = boxes[:, :4] if rotated else boxes
    lengths /= rate[detections.image, None]
    scene = np.array(scenes, np.int32)[detections.image]

    labels = detections.label + 1  # Those outside the class list may be -1.
    group = scene.astype(np.int64) * (labels.max(initial=0) + 1) + labels
    group = group.astype(np.min_scalar_type(group.max(initial=0)))  # Short keys sort by radix.
    order = rank(detections.scores)
    order = order[np.argsort(group[order], kind='stable')]
    starts = np.append(np.unique(group[order], return_index=True)[1], len(order))
    survives = nms(boxes.take(order, axis=0), starts, iou_thr)
    if detections.has('point'):
        for start, stop in zip(starts, starts[1:]):
            places = start + np.flatnonzero(detections.flags('point')[order[start:stop]])
            label, rows = detections.label[order[start]], order[places]
            radius = (reach[label] if 0 <= label < len(reach) else None) or _SAME_POINT
            survives[places] = _first_sightings(boxes[rows, :2], detections.image[rows], radius)
    kept = np.sort(order[survives])
    kept = kept[np.argsort(scene[kept], kind='stable')]
    return replace(detections, image=scene, coords=boxes).take(kept)


def _first_sightings(points: np.ndarray, patch: np.ndarray, radius: float) -> np.ndarray:
    """Points have no IoU. Each, from the best on, drops the nearest one of every other patch."""
    from scipy.spatial import cKDTree  # Slow to import, and seldom needed.

    better, worse = cKDTree(points).query_pairs(radius, output_type='ndarray').T
    order = np.lexsort((np.hypot(*(points[better] - points[worse]).T), better))
    is_kept, merged = np.ones(len(points), bool), set()
    for one, other in zip(better[order].tolist(), worse[order].tolist()):
        is_new = patch[one] != patch[other] and (one, patch[other]) not in merged
        if is_new and is_kept[one] and is_kept[other]:
            is_kept[other] = False
            merged.add((one, patch[other]))
    return is_kept
