"""GeoTIFFs, through rasterio: where their pixels lie, and windows of those too large to decode."""

from __future__ import annotations

import os
import warnings
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np

from ..messages import InputError
from .outputs import PathLike

_POLAR = 80  # Degrees of latitude, beyond which longitudes change too fast for a spline.
_CACHE = 64 << 20  # Bytes. GDAL's own default is a twentieth of the machine's memory.


def require_rasterio() -> Any:
    try:
        import rasterio
    except ImportError:
        raise InputError(
            'maps, and PNG files with several bands of 16 bits, need rasterio: '
            "pip install 'mmrotate_falsealarm[geo]'"
        ) from None
    return rasterio


@contextmanager
def raster(path: PathLike) -> Iterator[Any]:
    rasterio = require_rasterio()
    try:
        with warnings.catch_warnings(), rasterio.Env(GDAL_CACHEMAX=_CACHE):
            warnings.simplefilter('ignore', rasterio.errors.NotGeoreferencedWarning)
            # These formats hold their own pixels. Others may name further files or addresses.
            drivers = ['GTiff', 'PNG', 'JPEG', 'BMP', 'JP2OpenJPEG', 'WEBP']
            with rasterio.io.DatasetReader(os.path.abspath(path), driver=drivers) as dataset:
                yield dataset
    except rasterio.errors.RasterioError as error:
        raise InputError(f'{path}: cannot be read as an image ({error})') from None


def on_earth(path: PathLike, points: np.ndarray) -> np.ndarray | None:
    """The longitude and latitude of (n, 2) points, where (0, 0) is the image's top left corner.

    None if the image has no georeference.
    """
    with raster(path) as dataset:
        controls, crs = dataset.gcps  # As SAR products have them in place of a transform.
        if dataset.crs and not dataset.transform.is_identity:
            crs, places = dataset.crs, np.column_stack(dataset.transform * tuple(points.T))
        elif crs:
            crs, places = _by_control_points(path, controls, crs, points)
        else:
            return None
    places = _transformed(crs, 'EPSG:4326', places)
    places[:, 0] -= 360 * np.round(places[:, 0] / 360)
    return places


def _transformed(crs: Any, other: Any, points: np.ndarray) -> np.ndarray:
    from rasterio import warp

    return np.column_stack(warp.transform(crs, other, *points.T))


def _by_control_points(
    path: PathLike, controls: Any, crs: Any, points: np.ndarray
) -> tuple[Any, np.ndarray]:
    """A thin-plate spline, since one polynomial is hundreds of metres off on Sentinel-1."""
    from scipy.interpolate import RBFInterpolator

    pixels, first = np.unique([(c.col, c.row) for c in controls], axis=0, return_index=True)
    places = np.array([(c.x, c.y) for c in controls])[first]
    if crs.is_geographic and abs(places[:, 1]).max() > _POLAR:
        polar = 'EPSG:3413' if places[0, 1] > 0 else 'EPSG:3031'
        crs, places = polar, _transformed(crs, polar, places)
    elif crs.is_geographic:  # A scene across the 180th meridian has 179 beside -179.
        places[:, 0] -= 360 * np.round((places[:, 0] - places[0, 0]) / 360)
    try:
        return crs, RBFInterpolator(pixels, places)(points)
    except (ValueError, np.linalg.LinAlgError):
        raise InputError(f'{path}: its ground control points are too few, or in a line') from None


def write_png(path: PathLike, pixels: np.ndarray) -> None:
    """Of (height, width, bands), with 16 bits."""
    rasterio = require_rasterio()
    height, width, count = pixels.shape
    with warnings.catch_warnings():
        warnings.simplefilter('ignore', rasterio.errors.NotGeoreferencedWarning)
        with rasterio.open(path, 'w', 'PNG', width, height, count, dtype=pixels.dtype) as dataset:
            dataset.write(np.moveaxis(pixels, -1, 0))


def read_window(
    path: PathLike, box: tuple[int, ...], size: tuple[int, int], most_bands: int | None = 3
) -> np.ndarray:
    """(height, width, bands): the pixels of ``left, top, right, bottom``, thinned to this size."""
    with raster(path) as dataset:
        bands = list(dataset.indexes[:most_bands])
        window = (box[1], box[3]), (box[0], box[2])
        planes = dataset.read(bands, window=window, out_shape=(len(bands), *size[::-1]))
        return np.moveaxis(planes, 0, -1)
