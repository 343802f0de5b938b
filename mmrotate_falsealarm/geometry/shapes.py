"""Measures and conversions of single boxes, 4, 5 or 8 numbers wide."""

from __future__ import annotations

from typing import Any, Sequence

import numpy as np

from .polygons import outlines

BOX_WIDTHS = {'hbox': 4, 'rbox': 5, 'qbox': 8}


def corners(boxes: np.ndarray) -> np.ndarray:
    """Boxes of any width as (n, 8) corners. Quads stay as they were given."""
    return boxes if boxes.shape[1] == 8 else outlines(boxes)[0]


def enclosing(boxes: np.ndarray) -> np.ndarray:
    """The (n, 4) horizontal boxes around boxes of any width."""
    if boxes.shape[1] == 4:
        return boxes
    points = corners(boxes).reshape(-1, 4, 2)
    return np.hstack([points.min(axis=1), points.max(axis=1)])


def centres(boxes: np.ndarray) -> np.ndarray:
    """The (n, 2) means of the corners."""
    if boxes.shape[1] == 5:
        return boxes[:, :2].copy()
    first, *others = np.hsplit(boxes, boxes.shape[1] // 2)
    return sum(others, first) / (1 + len(others))


def areas(boxes: np.ndarray) -> np.ndarray:
    return outlines(boxes)[1] if boxes.shape[1] == 8 else np.multiply(*_sides(boxes)[:2])


def aspects(boxes: np.ndarray) -> np.ndarray:
    """The long side over the short one. A point counts as a square."""
    one, other, _ = _sides(boxes)
    return (np.maximum(one, other) + 1e-100) / (np.minimum(one, other) + 1e-100)


def angles(boxes: np.ndarray) -> np.ndarray:
    """The direction of the long side in degrees, clockwise on the screen, from 0 to below 180."""
    one, other, direction = _sides(boxes)
    # The small turn keeps a box at 30 or 180 degrees from falling below that by rounding.
    half_turns = direction / np.pi + 0.5 * (other > one) + 1e-7
    return (half_turns - np.floor(half_turns)) * 180


def _sides(boxes: np.ndarray) -> tuple[np.ndarray, np.ndarray, Any]:
    """Two side lengths, and the direction of the first in radians."""
    if boxes.shape[1] == 4:
        return boxes[:, 2] - boxes[:, 0], boxes[:, 3] - boxes[:, 1], 0.0
    if boxes.shape[1] == 5:
        return boxes[:, 2], boxes[:, 3], boxes[:, 4]
    # The sides of a quad are the lines that join the middles of its opposite edges.
    a, b, c, d = outlines(boxes)[0].view(np.complex128).T
    along, across = (b - a + c - d) / 2, (d - a + c - b) / 2
    one, other = np.abs(along), np.abs(across)
    direction = np.angle(np.where(other > one, across, along))
    return np.maximum(one, other), np.minimum(one, other), direction


def from_xywh(boxes: np.ndarray) -> np.ndarray:
    """COCO's corner and size as x1 y1 x2 y2."""
    moved = boxes.copy()
    moved[:, 2] += boxes[:, 0]
    moved[:, 3] += boxes[:, 1]
    return moved


def to_xywh(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([boxes[:, :2], boxes[:, 2:] - boxes[:, :2]])


def from_centres(boxes: np.ndarray) -> np.ndarray:
    """YOLO's centre and size as x1 y1 x2 y2."""
    return from_xywh(boxes) - np.tile(boxes[:, 2:] / 2, 2)


def to_centres(boxes: np.ndarray) -> np.ndarray:
    return np.hstack([centres(boxes), boxes[:, 2:] - boxes[:, :2]])


# From each way to write a box of four numbers to x1 y1 x2 y2, and back.
BOX_FORMATS: dict[str, Any] = {'xyxy': np.asarray, 'xywh': from_xywh, 'cxcywh': from_centres}
AS_WRITTEN: dict[str, Any] = {'xyxy': np.asarray, 'xywh': to_xywh, 'cxcywh': to_centres}


def scaled(boxes: np.ndarray, factors: np.ndarray) -> np.ndarray:
    """Boxes stretched by an x and a y factor, for all or for each. Rotated ones become quads."""
    boxes = corners(boxes) if boxes.shape[1] == 5 else boxes
    return boxes * np.tile(factors, boxes.shape[1] // 2)


def join(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stack boxes in float64, as quads if their widths differ."""
    filled = [array for array in arrays if len(array)]
    if len({array.shape[1] for array in filled}) > 1:
        filled = [corners(array) for array in filled]
    joined = np.concatenate(filled, dtype=np.float64) if filled else np.empty((0, 4))
    return np.ascontiguousarray(joined)


def faults(boxes: np.ndarray) -> tuple[np.ndarray, str] | None:
    """A mask of the rows that are no boxes, and what is wrong with them; None if all are sound."""
    if not np.isfinite(boxes).all():
        return ~np.isfinite(boxes).all(axis=1), 'has a coordinate that is not a finite number'
    if boxes.shape[1] not in (4, 5):
        return None
    left, top = (boxes[:, 0], boxes[:, 1]) if boxes.shape[1] == 4 else (0, 0)
    negative = (boxes[:, 2] < left) | (boxes[:, 3] < top)
    if not negative.any():
        return None
    layout = 'x1 y1 x2 y2' if boxes.shape[1] == 4 else 'cx cy w h angle'
    return negative, f'has a negative width or height, read as {layout}'


def rectangles(boxes: np.ndarray) -> np.ndarray:
    """With each quad replaced by the corners of its smallest rectangle."""
    if boxes.shape[1] != 8:
        return boxes
    # One side of the rectangle lies along an edge of the hull, which joins two of the corners.
    points = np.ascontiguousarray(boxes, np.float64).view(np.complex128)
    turns = np.exp(1j * np.angle(points[:, [1, 2, 3, 0, 2, 3]] - points[:, [0, 1, 2, 3, 0, 1]]))
    turned = points.T[:, :, None] / turns
    best = (np.ptp(turned.real, axis=0) * np.ptp(turned.imag, axis=0)).argmin(axis=1)
    return _around(points, turns[np.arange(len(turns)), best])


def _around(points: np.ndarray, turns: np.ndarray) -> np.ndarray:
    """For each row of complex points, the corners of the rectangle around it in one direction."""
    x, y = (part(points / turns[:, None]) for part in (np.real, np.imag))
    left, top, right, bottom = x.min(axis=1), y.min(axis=1), x.max(axis=1), y.max(axis=1)
    x, y = np.column_stack([left, right, right, left]), np.column_stack([top, top, bottom, bottom])
    return ((x + 1j * y) * turns[:, None]).view(np.float64)


def smallest_rectangle(points: np.ndarray) -> np.ndarray:
    """The 8 corner coordinates of the smallest rectangle around (n, 2) points."""
    hull = np.ascontiguousarray(points, np.float64).view(np.complex128).ravel()
    if len(hull) > 3:
        from scipy.spatial import ConvexHull  # Slow to import, and seldom needed.

        # 'QJ' lets a flat outline through.
        hull = hull[ConvexHull(points - points[0], qhull_options='QJ').vertices]
    # One side of the rectangle lies along an edge of the hull. The edges turn steadily to the
    # left, so the vertex that reaches furthest in a direction is found by a binary search.
    directions = np.angle(np.roll(hull, -1) - hull)
    order, turns = np.argsort(directions), np.exp(1j * directions)

    def reach(side: complex) -> np.ndarray:
        """How far the hull extends along each edge's direction, turned by ``side``."""
        at = directions[order].searchsorted(np.angle(turns * side * 1j))
        tried = order[(at + np.arange(-1, 2)[:, None]) % len(hull)]  # Its neighbours, for ties.
        return (hull[tried] / (turns * side)).real.max(axis=0)

    turn = turns[((reach(1) + reach(-1)) * (reach(1j) + reach(-1j))).argmin()]
    return _around(hull[None], turn[None])[0]
