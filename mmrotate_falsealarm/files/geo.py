"""GeoTIFFs, through rasterio: where their pixels lie, and windows of those too large to decode."""

from __future__ import annotations

import os
import warnings
from contextlib import contextmanager
from typing import Any, Iterator

import numpy as np

from ..messages import InputError
from .outputs import PathLike

_CACHE = 64 << 20  # Bytes. GDAL's own default is a twentieth of the machine's memory.


def require_rasterio() -> Any:
    try:
        import rasterio
    except ImportError:
        raise InputError("a map needs rasterio: pip install 'mmrotate_falsealarm[geo]'") from None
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
        from rasterio import transform, warp

        controls, crs = dataset.gcps  # As SAR products have them in place of a transform.
        if dataset.crs and not dataset.transform.is_identity:
            controls, crs = dataset.transform, dataset.crs
        if not crs:
            return None
        x, y = transform.xy(controls, points[:, 1], points[:, 0], offset='ul')
        return np.column_stack(warp.transform(crs, 'EPSG:4326', x, y))


def read_window(
    path: PathLike, box: tuple[int, ...], size: tuple[int, int], most_bands: int | None = 3
) -> np.ndarray:
    """(height, width, bands): the pixels of ``left, top, right, bottom``, thinned to this size."""
    with raster(path) as dataset:
        bands = list(dataset.indexes[:most_bands])
        window = (box[1], box[3]), (box[0], box[2])
        planes = dataset.read(bands, window=window, out_shape=(len(bands), *size[::-1]))
        return np.moveaxis(planes, 0, -1)
