"""GeoTIFFs, through rasterio: where their pixels lie, and windows of those too large to decode."""

from __future__ import annotations

import os
import warnings
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np

from ..messages import InputError
from .earth import DEGREES, on_globe, wrapped
from .outputs import PathLike
from .polygons import shapely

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


class Georeference:
    """Between an image's pixels, where (0, 0) is its top left corner, and degrees.

    Ground control points are joined by a thin-plate spline, since one polynomial is hundreds of
    metres off on Sentinel-1. Use :func:`georeference` to make one.
    """

    def __init__(self, dataset: Any) -> None:
        self.size, self._path = (dataset.width, dataset.height), dataset.name
        controls, self._system = dataset.gcps
        self._transform = None
        if _has_transform(dataset):
            self._transform, self._system = dataset.transform, dataset.crs
            self._places = np.array([dataset.transform * tuple(np.divide(self.size, 2))])
            return
        self._pixels, first = np.unique([(c.col, c.row) for c in controls], True, axis=0)
        self._places = np.array([(c.x, c.y) for c in controls])[first]
        if self._system.is_geographic and abs(self._places[:, 1]).max() > _POLAR:
            polar = require_rasterio().CRS.from_epsg(3413 if self._places[0, 1] > 0 else 3031)
            self._places, self._system = _transformed(self._system, polar, self._places), polar
        self._places = self._unbroken(self._places)

    def _unbroken(self, places: np.ndarray) -> np.ndarray:
        """A scene across the 180th meridian has 179 beside -179."""
        if self._system.is_geographic:
            places[:, 0] = wrapped(places[:, 0], self._places[0, 0])
        return places

    def _spline(self, known: np.ndarray, wanted: np.ndarray, points: np.ndarray) -> np.ndarray:
        from scipy.interpolate import RBFInterpolator

        try:
            return RBFInterpolator(known, wanted)(points)
        except (ValueError, np.linalg.LinAlgError):
            problem = 'its ground control points are too few, or in a line'
            raise InputError(f'{self._path}: {problem}') from None

    def degrees(self, pixels: np.ndarray) -> np.ndarray:
        if self._transform:
            places = np.column_stack(self._transform * tuple(pixels.T))
        else:
            places = self._spline(self._pixels, self._places, pixels)
        lon, lat = _transformed(self._system, DEGREES, places).T
        return np.column_stack([wrapped(lon), lat])

    def pixels(self, degrees: np.ndarray) -> np.ndarray:
        places = self._unbroken(_transformed(DEGREES, self._system, degrees))
        if self._transform:
            return np.column_stack(~self._transform * tuple(places.T))
        return self._spline(self._places, self._pixels, places)

    def footprint(self, margin: float = 0) -> Any:
        """In degrees. The margin is a share of the image."""
        geos, size = shapely(), np.array(self.size)
        border = geos.segmentize(geos.box(*-margin * size, *(1 + margin) * size), size.max() / 50)
        return on_globe(np.array([geos.transform(border, self.degrees)]))[0]


def _has_transform(dataset: Any) -> bool:
    return bool(dataset.crs) and not dataset.transform.is_identity


def georeference(path: PathLike) -> Georeference | None:
    with raster(path) as dataset:
        return Georeference(dataset) if _has_transform(dataset) or dataset.gcps[1] else None


def _transformed(system: Any, other: Any, points: np.ndarray) -> np.ndarray:
    from rasterio import warp

    return np.column_stack(warp.transform(system, other, *points.T)).reshape(-1, 2)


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
