"""Coordinate systems, through PROJ. Degrees are always a longitude and then a latitude."""

from __future__ import annotations

import importlib
import re
from functools import lru_cache
from typing import Any

import numpy as np

from ..messages import InputError
from .polygons import mended, shapely

DEGREES = 'EPSG:4326'
_EQUAL_AREA = 'EPSG:6933'
_NAMES_A_FILE = re.compile(r'(?i)grids|parameterfile|\binit=|\bfile=')
_FLAT = 5000  # Metres from the middle of a plane, within which it stretches by under 2e-7.


def require(module: str) -> Any:
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"maps need {module}: pip install 'mmrotate_falsealarm[geo]'") from None


def system_of(text: str | None) -> Any:
    """From a name or a WKT in a file. Raises ValueError."""
    pyproj = require('pyproj')
    if not text:
        raise ValueError(
            'it has no coordinate system. Save it with one; a Shapefile needs its .prj'
        )
    if _NAMES_A_FILE.search(text):
        raise ValueError('its coordinate system names another file. Save it with an EPSG code')
    try:
        system = pyproj.CRS.from_user_input(text)
    except pyproj.exceptions.CRSError:
        system = None
    if not (system and (system.is_geographic or system.is_projected)) or 'ndefined' in system.name:
        raise ValueError(f'its coordinate system is not known: {text[:80]}')
    return system


@lru_cache(maxsize=32)
def _transformer(source: Any, target: Any) -> Any:
    return require('pyproj').Transformer.from_crs(source, target, always_xy=True)


def transformed(source: Any, target: Any, points: np.ndarray) -> np.ndarray:
    """Of (n, 2) points. One that has no place there becomes infinite."""
    x, y = np.array(points.T, float)
    if len(x) == 1:  # pyproj would take an array of one for a number.
        return np.array([_transformer(source, target).transform(x[0], y[0])])
    return np.column_stack(_transformer(source, target).transform(x, y))


def wrapped(longitudes: np.ndarray, near: Any = 0) -> np.ndarray:
    return longitudes - 360 * np.round((longitudes - near) / 360)


def directions(degrees: np.ndarray) -> np.ndarray:
    """(n, 3): from the middle of the earth."""
    lon, lat = np.radians(degrees).T
    return np.column_stack([np.cos(lat) * np.cos(lon), np.cos(lat) * np.sin(lon), np.sin(lat)])


def plane_for(degrees: np.ndarray) -> str:
    """A stereographic projection about these places. It keeps the shapes of small things
    everywhere, and so their IoU. It fails only opposite its middle, so none may lie there."""
    places = directions(degrees[:: len(degrees) // 20_000 + 1]) if len(degrees) else np.eye(3)[:1]
    middle = places.mean(axis=0)
    if not (places @ middle).min() > -0.8 * np.linalg.norm(middle):
        tried = directions(np.mgrid[-180:180:15, -75:76:15].reshape(2, -1).T)
        middle = tried[(places @ tried.T).min(axis=0).argmax()]
    lon, lat = np.degrees(np.arctan2([middle[1], middle[2]], [middle[0], np.hypot(*middle[:2])]))
    return f'+proj=stere +lon_0={lon:.3f} +lat_0={lat:.3f} +datum=WGS84'


def on_plane(plane: str, degrees: np.ndarray) -> np.ndarray:
    """With y to the south, as on a screen."""
    return transformed(DEGREES, plane, degrees) * (1, -1)


def off_plane(plane: str, points: np.ndarray) -> np.ndarray:
    return transformed(plane, DEGREES, points * (1, -1))


def stretch_at(plane: str, points: np.ndarray) -> np.ndarray | None:
    """The length on the plane of a metre on the ground; None if that is 1 at all points."""
    if abs(points).max(initial=0) < _FLAT:
        return None
    cells, cell = np.unique(np.round(points / 500) @ (1, 1j), return_inverse=True)
    middles = np.column_stack([cells.real, cells.imag]) * 500
    ends = [off_plane(plane, np.add(np.vstack([middles, [0, 0]]), (step, 0))) for step in (-50, 50)]
    metres = require('pyproj').Geod(ellps='WGS84').inv(*ends[0].T, *ends[1].T)[2]
    return 100 / metres[cell]


def on_globe(shapes: np.ndarray) -> np.ndarray:
    """Polygons in degrees, with those cut that reach over the 180th meridian or around a pole."""
    geos, shapes = shapely(), shapes.copy()
    west, _, east, _ = geos.bounds(shapes).T
    for row in np.flatnonzero((east - west > 180) | (east > 180) | (west < -180)).tolist():
        rings = [list(map(_inside, geos.get_rings(part))) for part in geos.get_parts(shapes[row])]
        shapes[row] = geos.union_all([outer - geos.union_all(holes) for outer, *holes in rings])
    return shapes


def _inside(ring: Any) -> Any:
    """An edge takes the short way round, unless it runs from -180 to 180."""
    geos = shapely()
    lon, lat = geos.get_coordinates(ring).T
    steps = np.diff(lon)
    is_over = (abs(steps) > 180) & (abs(steps) < 360 - 1e-6)
    lon = lon - 360 * np.append(0, np.cumsum(np.sign(steps) * is_over))
    if abs(lon[-1] - lon[0]) > 180:
        lon, lat = np.append(lon, lon[[-1, 0]]), np.append(lat, [np.copysign(90, lat.mean())] * 2)
    whole = mended(geos.Polygon(np.column_stack([lon, lat])))
    turns = range(int((lon.min() + 180) // 360), int((lon.max() + 180) // 360) + 1)
    moved = (geos.transform(whole, lambda points, k=k: points - (360 * k, 0)) for k in turns)
    return mended(geos.union_all([part & geos.box(-180, -90, 180, 90) for part in moved]))


def km2_of(shape: Any) -> float:
    """Of a polygon in degrees."""
    dense = shapely().segmentize(shape, 0.01)
    return shapely().transform(dense, lambda p: transformed(DEGREES, _EQUAL_AREA, p)).area / 1e6
