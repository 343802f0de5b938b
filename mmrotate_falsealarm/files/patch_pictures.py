"""Cutting parts out of an image, with all its bands and its own values."""

from __future__ import annotations

from importlib.util import find_spec
from pathlib import Path
from typing import Any, Iterable, Mapping

import numpy as np
from PIL import Image

from .geo import read_window, write_png
from .outputs import PathLike
from .pictures import all_bands, is_cut_by_pillow, is_read_by_window, opened_image

_AS_STORED = ('L', 'LA', 'RGB', 'RGBA', 'I', 'F')  # Pillow's modes, beside those of 16 bits.


def save_windows(path: PathLike, windows: Mapping[Path, Any], wanted: str | None) -> list[Path]:
    """Each goes to its path with a suffix: the ``wanted`` one, if that can hold its values."""
    saved = []
    with opened_image(path) as (source, size, orientation):
        is_tiff = not isinstance(source, Image.Image)
        parts = _parts(path, source, size, orientation, windows.values())
    for stem, part in zip(windows, parts):
        part = part[..., 0] if part.shape[2:] == (1,) else part
        saved.append(Path(f'{stem}{_suffix(part, is_tiff, wanted)}'))
        _save(part, saved[-1])
    return saved


def _parts(
    path: PathLike, source: Any, size: tuple[int, int], orientation: int, windows: Iterable[Any]
) -> Iterable[np.ndarray]:
    is_tiff = not isinstance(source, Image.Image)
    is_deep = is_tiff and (source.bitspersample > 8 or source.samplesperpixel > 3)
    if is_read_by_window(source, size, orientation):
        return (read_window(path, w, (w[2] - w[0], w[3] - w[1]), None) for w in windows)
    if is_deep and not find_spec('rasterio'):
        pixels = all_bands(source)
    elif is_deep or (not is_tiff and is_cut_by_pillow(source)):
        pixels = read_window(path, (0, 0, *size), size, None)
    elif is_tiff:  # Pillow has more decoders. It turns a TIFF as it loads it.
        with Image.open(path) as picture:
            pixels, orientation = _as_array(picture), 1
    else:
        pixels = _as_array(source)
    pixels = _turned(pixels, orientation)
    return (pixels[top:bottom, left:right] for left, top, right, bottom in windows)


def _as_array(picture: Image.Image) -> np.ndarray:
    if picture.mode not in _AS_STORED and not picture.mode.startswith('I;'):
        picture = picture.convert('RGBA' if 'transparency' in picture.info else 'RGB')
    pixels = np.asarray(picture)
    is_widened = picture.mode == 'I' and picture.format == 'PNG'  # By older releases of Pillow.
    return pixels.astype(np.uint16) if is_widened else pixels


def _turned(pixels: np.ndarray, orientation: int) -> np.ndarray:
    """By EXIF's number."""
    pixels = pixels.swapaxes(0, 1) if orientation > 4 else pixels
    pixels = pixels[::-1] if orientation in (3, 4, 7, 8) else pixels
    return pixels[:, ::-1] if orientation in (2, 3, 6, 7) else pixels


def _suffix(part: np.ndarray, is_from_tiff: bool, wanted: str | None) -> str:
    bands = part.shape[2] if part.ndim > 2 else 1
    if part.dtype == np.uint8 and bands in (1, 3):
        return wanted or '.png'
    fits_png = part.dtype in (np.uint8, np.uint16) and bands <= 4
    return '.png' if fits_png and (wanted == '.png' or not is_from_tiff) else '.tif'


def _save(part: np.ndarray, path: Path) -> None:
    import tifffile

    if path.suffix == '.tif':
        is_rgb = part.shape[2:] == (3,) or (part.shape[2:] == (4,) and part.dtype.kind == 'u')
        tifffile.imwrite(
            path,
            part,
            photometric='rgb' if is_rgb else 'minisblack',
            planarconfig='contig' if part.ndim > 2 else None,
            extrasamples=['unspecified'] if is_rgb and part.shape[2] == 4 else None,
        )
    elif part.ndim > 2 and part.dtype != np.uint8:
        write_png(path, part)
    else:
        Image.fromarray(part).save(path, quality=100, subsampling=0)
