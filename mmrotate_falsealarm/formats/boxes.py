"""From the numbers and outlines in a file to boxes."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any, Callable, Iterable, Sequence

import numpy as np

from ..data.columns import Boxes, as_objects
from ..data.names import stem_of
from ..geometry import exact
from ..geometry.shapes import corners, faults, from_xywh, join, smallest_rectangle
from ..messages import InputError
from ..reading_flags import ANGLE_UNITS
from .reader import Reading


def assemble(
    numbers: np.ndarray,
    widths: np.ndarray,
    reading: Reading,
    where: Callable[[int], str],
    xywh: bool = False,
) -> tuple[np.ndarray, np.ndarray | None, str | None]:
    """Rows of 2, 4, 5 or 8 numbers, end to end, as one array of boxes.

    Returns:
        The boxes, which of them are points, and the unit that angles were read in.
    """
    starts, arrays, unit = np.cumsum(widths) - widths, [], None
    kinds = np.flatnonzero(np.bincount(widths)).tolist()
    for width in kinds:
        rows = np.flatnonzero(widths == width)
        if width not in (2, 4, 5, 8):
            raise InputError(f'{where(rows[0])}: bbox must have 4, 5 or 8 numbers, found {width}')
        flat = numbers if len(kinds) == 1 else numbers[starts[rows, None] + np.arange(width)]
        boxes = flat.reshape(-1, width)
        if width == 2:
            boxes = np.tile(boxes, 2)
        elif width == 4 and xywh:
            boxes = from_xywh(boxes)
        if fault := faults(boxes):
            raise InputError(f'{where(rows[fault[0].argmax()])}: the box {fault[1].split(",")[0]}')
        if width == 5:
            is_small = reading.only_large_angles and abs(boxes[:, 4]).max() <= 2 * math.pi
            unit = 'radians' if is_small else reading.angles
            boxes = boxes * np.array([1, 1, 1, 1, ANGLE_UNITS[unit]])
        arrays.append(boxes)
    coords = join(arrays)
    if len(kinds) > 1:
        coords[np.argsort(widths, kind='stable')] = coords.copy()
    return coords, widths == 2 if 2 in kinds else None, unit


class MaskRows:
    """The rows that have a mask, with their masks and whether those came without a box."""

    def __init__(self) -> None:
        self.masks: list[Any] = []
        self._rows: list[int] = []
        self._are_bare: list[bool] = []

    def add(self, rows: Iterable[int], masks: Iterable[Any], are_bare: Iterable[bool]) -> None:
        self._rows += rows
        self.masks += masks
        self._are_bare += are_bare

    def columns(self, count: int) -> dict[str, Any]:
        """For ``Boxes``. The other rows get no parts, so that their boxes stand in."""
        if not self.masks:
            return {}
        rows, column = np.array(self._rows), as_objects([[]]).repeat(count)
        is_bare = np.zeros(count, bool)
        column[rows], is_bare[rows] = as_objects(self.masks), self._are_bare
        return {'mask': column, 'bare': is_bare if is_bare.any() else None}


def with_shapes(boxes: Boxes, shapes: np.ndarray) -> Boxes:
    """With Shapely's points and polygons in the place of their boxes."""
    coords, point, polygon = exact.as_boxes(shapes)
    return replace(boxes, coords=coords).with_columns(
        point=point if point.any() else None,
        polygon=polygon if len(exact.present(polygon)) else None,
    )


def outline(numbers: Sequence[float], reading: Reading) -> list[float]:
    """A polygon as a box: a quad as it is, and any other as its smallest rectangle."""
    if len(numbers) < 6 or len(numbers) % 2 or not math.isfinite(sum(numbers)):
        raise ValueError('a polygon must have three or more pairs of finite numbers')
    if len(numbers) == 8 or (len(numbers) == 10 and numbers[:2] == numbers[8:]):
        return list(numbers[:8])
    if reading.horizontal:
        return upright(numbers)
    return smallest_rectangle(np.reshape(numbers, (-1, 2))).tolist()


def upright(numbers: Sequence[float]) -> list[float]:
    """The horizontal box around points, given as x y x y …"""
    if not math.isfinite(sum(numbers)):
        raise ValueError('a coordinate is not a finite number')
    return [min(numbers[::2]), min(numbers[1::2]), max(numbers[::2]), max(numbers[1::2])]


def turned(cx: float, cy: float, w: float, h: float, radians: float) -> list[float]:
    """A box whose format states the unit of its angle, as corners."""
    if w < 0 or h < 0:
        raise ValueError('the box has a negative width or height')
    return corners(np.array([[cx, cy, w, h, radians]], float))[0].tolist()


def ellipse(
    x: float, y: float, across: float, down: float, degrees: float, reading: Reading
) -> list[float]:
    """By its radii. The horizontal box around it is smaller than that around its rectangle."""
    if reading.horizontal and min(across, down) >= 0:
        cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
        across, down = math.hypot(across * cos, down * sin), math.hypot(across * sin, down * cos)
        degrees = 0
    return rotated_by([x - across, y - down, x + across, y + down], degrees)


def around(parts: Sequence[Sequence[float]], reading: Reading) -> list[float]:
    """One box for the parts of an object."""
    points = [end for part in parts for end in part]
    if reading.horizontal or all(len(part) <= 4 for part in parts):
        return upright(points)
    quads = (corners(np.array([part], float))[0] if len(part) > 2 else part for part in parts)
    return smallest_rectangle(np.concatenate(list(quads)).reshape(-1, 2)).tolist()


def ids_of_files(names: list[str]) -> list[str]:
    """Their stems or, where two share one, the whole names."""
    if len(set(names)) < len(names):
        raise ValueError(f'the name {Counter(names).most_common(1)[0][0]!r} is repeated')
    stems = list(map(stem_of, names))
    return stems if len(set(stems)) == len(stems) else names


def rotated_by(box: Sequence[float], degrees: float) -> list[float]:
    """A horizontal box, turned clockwise about its centre, as CVAT stores rotated ones."""
    x1, y1, x2, y2 = box
    if degrees == 0:
        return list(box)
    return turned((x1 + x2) / 2, (y1 + y2) / 2, x2 - x1, y2 - y1, math.radians(degrees))
