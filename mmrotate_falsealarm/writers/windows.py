"""A part of an image, and what is left of a shape inside it."""

from __future__ import annotations

from itertools import combinations
from typing import Any, NamedTuple, Sequence

import numpy as np
import shapely

from ..geometry.spans import Spans


class Window(NamedTuple):
    """Its methods take the image's pixels, and give those of the window."""

    left: float
    top: float
    right: float
    bottom: float

    @property
    def size(self) -> tuple[float, float]:
        return self.right - self.left, self.bottom - self.top

    def moved(self, points: Any) -> np.ndarray:
        return np.reshape(points, (-1, 2)) - self[:2]

    def holds(self, points: Any) -> np.ndarray:
        moved = self.moved(points)
        return ((moved >= 0) & (moved <= self.size)).all(axis=1)

    def clamped(self, points: Any) -> np.ndarray:
        return self.moved(points).clip(0, self.size)

    def polygons(self, polygons: Sequence[np.ndarray]) -> list[np.ndarray]:
        """One that is cut may fall into pieces, or vanish."""
        pieces = []
        for points in polygons:
            if self.holds(points).all():
                pieces.append(self.moved(points))
                continue
            inside = shapely.make_valid(shapely.Polygon(points)) & shapely.box(*self)
            for piece in shapely.get_parts(shapely.get_parts(inside)):
                if piece.area > 0:
                    rings = map(shapely.get_coordinates, shapely.get_rings(piece))
                    pieces.append(self.moved(joined([ring[:-1] for ring in rings])))
        return pieces

    def quad(self, quad: np.ndarray) -> np.ndarray:
        """Of one that is cut, the largest quad in what is left. Its corners are in the window, as
        Ultralytics demands, and it covers nothing but the object."""
        if self.holds(quad).all():
            return self.moved(quad).ravel()
        inside = shapely.MultiPoint(quad.reshape(4, 2)).convex_hull & shapely.box(*self)
        points = self.moved(shapely.get_coordinates(inside)[:-1])
        if len(points) < 3:
            return self.clamped(quad).ravel()
        if len(points) == 3:
            points = np.vstack([points, points[[0, 2]].mean(axis=0)])
        best = max((points[list(four)] for four in combinations(range(len(points)), 4)), key=area)
        return best[:: 1 if _turning(best) > 0 else -1].ravel()

    def key_points(self, points: np.ndarray) -> np.ndarray:
        """Of rows x, y and visibility. Those outside become unlabelled."""
        is_seen = self.holds(points[:, :2]) & (points[:, 2] > 0)
        return np.column_stack([self.moved(points[:, :2]), points[:, 2]]) * is_seen[:, None]

    def pixels(self, spans: Spans) -> Spans:
        left, top, right, bottom = map(int, self)
        spans = spans.take(slice(*spans.x.searchsorted([left, right])))
        tops, bottoms = (rows.clip(top, bottom) - top for rows in spans[1:])
        return Spans(spans.x - left, tops, bottoms).take(tops < bottoms)


def _turning(points: np.ndarray) -> float:
    x, y = (points - points[0]).T
    return float(x @ np.roll(y, -1) - y @ np.roll(x, -1)) / 2


def area(*polygons: np.ndarray) -> float:
    return sum(abs(_turning(points)) for points in polygons)


def joined(rings: Sequence[np.ndarray]) -> np.ndarray:
    """As one polygon, with a bridge without width to each further piece or hole."""
    whole, *others = rings
    for ring in others:
        gaps = np.linalg.norm(whole[:, None] - ring, axis=2)
        here, there = np.unravel_index(gaps.argmin(), gaps.shape)
        whole = np.vstack([whole[: here + 1], ring[there:], ring[: there + 1], whole[here:]])
    return whole
