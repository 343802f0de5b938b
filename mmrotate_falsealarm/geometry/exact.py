"""Polygons of any shape, as arrays of Shapely geometries. Few runs need it, so it loads late."""

from __future__ import annotations

from typing import Any

import numpy as np

from ..files.polygons import blanked, shapely
from .polygons import outlines, shared_by_edges

_MOST_EDGE_PAIRS = 100_000  # Of two polygons. With more, GEOS's overlay is the faster.
_FEW_POINTS = 20_000
_GRID = 1024  # Cells along each side.


def present(polygons: np.ndarray) -> np.ndarray:
    """The rows that are not None."""
    return np.flatnonzero(shapely().is_geometry(polygons))


def areas(polygons: np.ndarray) -> np.ndarray:
    return shapely().area(polygons)


def centroids(polygons: np.ndarray) -> np.ndarray:
    return shapely().get_coordinates(shapely().centroid(polygons))


def rectangles(polygons: np.ndarray) -> np.ndarray:
    """The (n, 8) corners of the smallest around each."""
    points, owner = shapely().get_coordinates(
        shapely().oriented_envelope(polygons), return_index=True
    )
    first = owner.searchsorted(np.arange(len(polygons)))
    last = np.append(first[1:], len(owner)) - 1  # Around a flat one, it is only a line.
    return points[np.minimum(first[:, None] + np.arange(4), last[:, None])].reshape(-1, 8)


def rings(polygon: Any) -> list[np.ndarray]:
    """The (n, 2) points around each part and hole."""
    geos = shapely()
    return [geos.get_coordinates(ring) for ring in geos.get_rings(geos.get_parts(polygon))]


def of_boxes(boxes: np.ndarray) -> np.ndarray:
    return shapely().polygons(outlines(boxes)[0].reshape(-1, 4, 2))


def as_boxes(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Of points and polygons: quads that hold them, which are points, and those that the quads
    are not, with None for the others."""
    geos = shapely()
    quads = geos.bounds(shapes)[:, [0, 1, 2, 1, 2, 3, 0, 3]]
    is_point = geos.get_dimensions(shapes) == 0
    is_quad = (geos.get_num_coordinates(shapes) == 5) & ~is_point
    quads[is_quad] = geos.get_coordinates(shapes[is_quad]).reshape(-1, 10)[:, :8]
    return np.ascontiguousarray(quads), is_point, blanked(shapes, is_point | is_quad)


def shared_areas(polygons: np.ndarray, a: np.ndarray, b: np.ndarray) -> np.ndarray:
    """Of the pairs ``polygons[a]`` and ``polygons[b]``."""
    geos, shared = shapely(), np.empty(len(a))
    edges, starts = _edges(polygons)
    counts = np.diff(starts)
    is_large = counts[a] * counts[b] > _MOST_EDGE_PAIRS
    small = np.empty(np.count_nonzero(~is_large))
    shared_by_edges(
        edges, starts, a[~is_large].astype(np.int64), b[~is_large].astype(np.int64), small
    )
    shared[~is_large] = small
    large = (geos.make_valid(polygons[side[is_large]]) for side in (a, b))
    shared[is_large] = geos.area(geos.intersection(*large))
    return shared


def _edges(polygons: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    geos = shapely()
    parts, of_part = geos.get_parts(polygons, return_index=True)
    rings, of_ring = geos.get_rings(parts, return_index=True)
    points, ring = geos.get_coordinates(rings, return_index=True)
    is_edge = ring[1:] == ring[:-1]
    edges, ring = np.hstack([points[:-1], points[1:]])[is_edge], ring[1:][is_edge]
    is_outer = np.diff(of_ring, prepend=-1) != 0
    is_reversed = (geos.is_ccw(rings) != is_outer)[ring]
    edges[is_reversed] = edges[is_reversed][:, [2, 3, 0, 1]]
    starts = of_part[of_ring[ring]].searchsorted(np.arange(len(polygons) + 1))
    return edges, starts.astype(np.int64)


def holds(polygons: Any, points: np.ndarray) -> np.ndarray:
    """Whether each point lies in its polygon or on its edge."""
    shapely().prepare(polygons)
    return shapely().intersects_xy(polygons, *points.T)


def zone_holds(zone: Any, points: np.ndarray) -> np.ndarray:
    """As :func:`holds`. On a grid, a row of cells that no edge comes near is asked once."""
    if len(points) < _FEW_POINTS or zone.is_empty:
        return holds(zone, points)
    geos = shapely()
    bounds = np.reshape(zone.bounds, (2, 2))
    step = np.ptp(bounds, axis=0).max() / (_GRID - 8)
    corner = bounds[0] - 4 * step

    def cells(places: np.ndarray) -> np.ndarray:
        x, y = ((places - corner) / step).clip(0, _GRID - 1).astype(np.int32).T
        return y * _GRID + x

    is_near = np.zeros(_GRID**2, bool)
    marks = geos.get_coordinates(geos.segmentize(zone.boundary, step / 2))
    for x in (
        -step / 3,
        step / 3,
    ):  # Each point of an edge is within a quarter of a step of a mark.
        for y in (-step / 3, step / 3):
            is_near[cells(marks + np.array([x, y]))] = True
    is_first = ~is_near & (np.roll(is_near, 1) | (np.arange(_GRID**2) % _GRID == 0))
    first = np.column_stack(np.divmod(np.flatnonzero(is_first), _GRID))[:, ::-1]
    of_stretches = holds(zone, corner + (first + 0.5) * step)
    cell = cells(points)
    inside = of_stretches[np.cumsum(is_first, dtype=np.int32)[cell] - 1]
    near = np.flatnonzero(is_near[cell])
    inside[near] = holds(zone, points[near])
    return inside
