"""The crops of the report: which errors to show, and what to draw on each."""

from __future__ import annotations

import base64
import io
import os
from collections import defaultdict
from dataclasses import dataclass, field

import numpy as np

from ..errors import CAUSES, ErrorTable
from ..geometry import corners, enclosing
from ..images import crops
from ..result import Result

_CROPS = 100  # Of each kind. With _PIXELS, this keeps the page under 5 MB.
_PIXELS = 160
_NEIGHBOURS = 12


@dataclass
class Crop:
    kind: str
    cause: str
    img_id: str
    name: str
    other: str | None
    score: float
    iou: float
    window: tuple[int, int, int]  # left, top, side
    outlines: dict[str, list[str]] = field(default_factory=dict)  # SVG points, by what they show
    jpeg: str = ''  # base64


def gallery(result: Result) -> tuple[list[Crop], int]:
    """The crops, and the number of images with errors that could not be opened."""
    paths, tables = result.data.paths, result.error_tables
    wanted = {image for table in tables.values() for image in np.unique(table.image).tolist()}
    at_hand = np.zeros(len(paths), bool)
    at_hand[[image for image in wanted if paths[image] and os.path.isfile(paths[image])]] = True
    chosen, by_image = [], defaultdict(list)
    for kind, table in tables.items():
        for row in _choose(kind, table, at_hand):
            chosen.append(_crop(result, kind, table, row))
            by_image[int(table.image[row])].append((chosen[-1], table.quad[row]))

    kept = np.zeros(len(result.kept), bool)
    kept[result.overlaps.order] = result.kept
    for image, entries in by_image.items():
        try:
            pictures = crops(paths[image], [crop.window for crop, _ in entries], _PIXELS)
        except Exception:  # Pillow raises many kinds for a damaged file, which costs its crops.
            at_hand[image] = False
            continue
        objects, detections = result.data.objects, result.data.detections
        own = [
            slice(*side.image.searchsorted([image, image + 1])) for side in (objects, detections)
        ]
        around = {
            'object': corners(objects.boxes[own[0]]),
            'detection': corners(detections.boxes[own[1]][kept[own[1]]]),
        }
        for (crop, quad), picture in zip(entries, pictures):
            buffer = io.BytesIO()
            picture.save(buffer, 'JPEG', quality=78)
            crop.jpeg = base64.b64encode(buffer.getvalue()).decode()
            for name, quads in around.items():
                crop.outlines[name] = _points(_closest(quads, quad), crop.window)
            crop.outlines[crop.kind] = _points(quad[None], crop.window)
    return [crop for crop in chosen if crop.jpeg], len(wanted) - int(at_hand.sum())


def _choose(kind: str, table: ErrorTable, at_hand: np.ndarray) -> list[int]:
    """The most confident false alarms, then a turn for each class and cause."""
    rows = np.flatnonzero(at_hand[table.image] & (np.abs(table.quad) < 1e9).all(axis=1))
    if kind == 'miss':  # Misses have no confidence, and should not all come from one image.
        rows = np.random.RandomState(0).permutation(rows)
    turn = _turns(table.label[rows].astype(np.int64) * len(CAUSES[kind]) + table.cause[rows])
    if kind == 'false_alarm':
        turn[: _CROPS // 2] = -1
    return np.sort(rows[np.argsort(turn, kind='stable')[:_CROPS]]).tolist()


def _turns(groups: np.ndarray) -> np.ndarray:
    """For each entry, how many of its group come before it."""
    order = np.argsort(groups, kind='stable')
    turn = np.empty(len(groups), np.int64)
    turn[order] = np.arange(len(groups)) - groups[order].searchsorted(groups[order])
    return turn


def _crop(result: Result, kind: str, table: ErrorTable, row: int) -> Crop:
    cause, image, label, quad, score, iou, other = (column[row] for column in table)
    low, high = quad.reshape(4, 2).min(axis=0), quad.reshape(4, 2).max(axis=0)
    side = int(max((high - low).max() * 1.8, 48))
    left, top = ((low + high - side) / 2).astype(int).tolist()
    names = [*result.classes, None]
    return Crop(
        kind,
        list(CAUSES[kind])[cause],
        str(result.data.ids[image]),
        result.classes[label],
        names[other],
        float(score),
        float(iou),
        (left, top, side),
    )


def _closest(quads: np.ndarray, quad: np.ndarray) -> np.ndarray:
    """The other boxes that are most like this one in place and size."""
    others = quads[(quads != quad).any(axis=1)]
    distance = np.abs(enclosing(others) - enclosing(quad[None])).sum(axis=1)
    return others[distance.argsort()[:_NEIGHBOURS]]


def _points(quads: np.ndarray, window: tuple[int, int, int]) -> list[str]:
    """The boxes that reach into a window, in thousandths of its side."""
    points = (quads.reshape(-1, 4, 2) - window[:2]) * 1000 / window[2]
    points = points[((points.max(axis=1) > 0) & (points.min(axis=1) < 1000)).all(axis=1)]
    return [' '.join(f'{x:.0f},{y:.0f}' for x, y in box) for box in points.tolist()]
