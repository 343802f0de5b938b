"""Polygons from the user's files, checked before anything is measured on them."""

from __future__ import annotations

from typing import Any, Callable

import numpy as np

from ..messages import InputError


def shapely() -> Any:
    """It is slow to import, and most runs need none of it."""
    import shapely

    return shapely


def blanked(shapes: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """A copy with None in these rows."""
    shapes = shapes.copy()
    shapes[rows] = None
    return shapes


def sound(shapes: np.ndarray, where: Callable[[int], str], points_too: bool = True) -> np.ndarray:
    """Refuse lines, and edges that cross. A ring that only touches itself, as those of a traced
    mask do, is mended. None stays."""
    geos, kinds = shapely(), shapely().get_type_id(shapes)
    is_polygon = np.isin(kinds, (3, 6))
    is_point = np.isin(kinds, (0, 4)) & (geos.get_num_coordinates(shapes) == 1) & points_too
    if len(rows := np.flatnonzero(~(is_polygon | is_point) & (kinds >= 0))):
        wanted = 'a polygon or a point' if points_too else 'a polygon'
        raise InputError(
            f'{where(rows[0])}: expected {wanted}, found a {shapes[rows[0]].geom_type}'
        )
    shapes = shapes.copy()
    with np.errstate(invalid='ignore'):
        invalid = np.flatnonzero((kinds >= 0) & ~geos.is_valid(shapes))
    for row in invalid.tolist():
        shape = shapes[row]
        has_area = np.isfinite(geos.get_coordinates(shape)).all() and shape.area > 0
        shapes[row] = mended(shape) if has_area else None
        if not has_area or abs(shapes[row].area / shape.area - 1) > 1e-6:
            raise InputError(
                f'{where(row)}: the shape is not valid: {geos.is_valid_reason(shape)}. Draw it '
                'again, or use "Fix geometries" in QGIS.'
            )
    return shapes


def mended(shape: Any) -> Any:
    """The area that it encloses, as a valid polygon or several."""
    parts = shapely().get_parts(shapely().get_parts(shapely().make_valid(shape)))
    return shapely().multipolygons(parts[shapely().get_type_id(parts) == 3]) or shapely().Polygon()
