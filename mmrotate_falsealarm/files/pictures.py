"""Opening the user's images, turned as their EXIF tag says, which is how detectors see them."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator

import numpy as np

from ..messages import InputError
from .folders import files_in
from .outputs import PathLike

if TYPE_CHECKING:
    from PIL import Image

IMAGE_SUFFIXES = (  # Those that Ultralytics takes.
    *('.png', '.jpg', '.jpeg', '.bmp', '.tif', '.tiff', '.webp'),
    *('.avif', '.dng', '.heic', '.heif', '.jp2', '.mpo', '.pfm'),
)
MAX_PIXELS = 40_000**2  # DOTA's largest scenes have half this side.

_ORIENTATION = 0x0112
_TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}  # From EXIF's numbers to Pillow's Transpose.
_STRETCH_SAMPLE = 1_000_000


def images_in(folder: PathLike) -> list[Path]:
    """The images in a folder and below it, the nearest first."""
    if not Path(folder).is_dir():
        raise InputError(f'{folder}: no such folder')
    paths = (p for p in files_in(folder) if p.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(paths, key=lambda path: (len(path.parts), path))


def image_size(path: PathLike) -> tuple[int, int]:
    """Width and height, without decoding the image."""
    with _opened(path) as (_, (width, height), orientation):
        return (height, width) if orientation > 4 else (width, height)


def read_image(path: PathLike) -> Image.Image:
    """An image with 8 bits a band. Deeper ones, such as SAR, are stretched so that they show."""
    from PIL import Image

    with _opened(path) as (source, _, orientation):
        if isinstance(source, Image.Image):
            image = source
            image.load()
        elif source.bitspersample > 8 and (source.samplesperpixel > 1 or source.bitspersample > 32):
            image = Image.fromarray(_stretched(_bands(source)))
        else:  # Pillow reads this TIFF, and has more decoders. It turns a TIFF as it loads it.
            with open(path, 'rb') as stream, Image.open(stream) as stored:
                image, orientation = stored.copy(), 1
    if image.mode in ('I', 'F') or image.mode.startswith('I;'):
        image = Image.fromarray(_stretched(np.asarray(image)))
    turn: Any = _TURNS.get(orientation)
    return image if turn is None else image.transpose(turn)


@contextmanager
def any_size() -> Iterator[None]:
    """Lift Pillow's limit on pixels, which large scenes exceed. MAX_PIXELS takes its place."""
    from PIL import Image

    theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        yield
    finally:
        Image.MAX_IMAGE_PIXELS = theirs


@contextmanager
def _opened(path: PathLike) -> Iterator[tuple[Any, tuple[int, int], int]]:
    """Yield a Pillow image or a TIFF page, with its size as stored and its orientation."""
    try:
        with any_size(), open(path, 'rb') as stream:
            is_tiff = stream.read(2) in (b'II', b'MM')
            stream.seek(0)
            source, size, orientation = _open_tiff(stream) if is_tiff else _open_other(stream)
            if size[0] * size[1] > MAX_PIXELS:
                raise ValueError(f'it is over the limit of {MAX_PIXELS:,} pixels')
            yield source, size, orientation
    except Exception as error:  # The decoders raise many kinds for a damaged file.
        raise InputError(f'{path}: cannot be read as an image ({error})') from None


def _open_other(stream: Any) -> tuple[Any, tuple[int, int], int]:
    from PIL import Image

    image, exif = Image.open(stream), Image.Exif()
    exif.load(image.info.get('exif', b''))  # getexif() would decode a whole PNG.
    return image, image.size, exif.get(_ORIENTATION, 1)


def _open_tiff(stream: Any) -> tuple[Any, tuple[int, int], int]:
    """Pillow cannot open a TIFF with several bands of floats, and cuts 16-bit bands to 8."""
    from tifffile import TiffFile

    page: Any = TiffFile(stream).pages[0]
    return page, (page.imagewidth, page.imagelength), int(page.tags.valueof(_ORIENTATION, 1))


def _bands(page: Any) -> np.ndarray:
    """The first three bands of a TIFF, or the first of two."""
    if 'S' not in page.axes:
        return page.asarray()
    values = np.moveaxis(page.asarray(), page.axes.index('S'), -1)
    return values[..., :3] if values.shape[2] > 2 else values[..., 0]


def _stretched(values: np.ndarray) -> np.ndarray:
    """Map each band's percentiles 0.5 and 99.5 to black and white."""
    if values.ndim == 3:
        return np.dstack([_stretched(values[..., band]) for band in range(values.shape[2])])
    band = (np.abs(values) if np.iscomplexobj(values) else values).astype(np.float32)
    sample = band.ravel()[:: band.size // _STRETCH_SAMPLE + 1]
    sample = sample[np.abs(sample) < 1e30]  # NaN and huge values stand for "no data".
    if len(sample) == 0:
        return np.zeros(band.shape, np.uint8)
    low, high = np.percentile(sample, [0.5, 99.5])
    if low == high:  # A few bright ships on an even sea.
        low, high = sample.min(), sample.max()
    np.clip(np.nan_to_num(band, copy=False, nan=low), low, high, out=band)
    band -= low
    band *= 255 / ((high - low) or 1)
    return band.astype(np.uint8)
