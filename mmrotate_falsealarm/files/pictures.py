"""Opening the user's images, turned as their EXIF tag says, which is how detectors see them."""

from __future__ import annotations

from contextlib import contextmanager
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, Iterator, NamedTuple

import numpy as np

from ..messages import InputError
from .folders import files_in
from .geo import read_window
from .outputs import PathLike
from .videos import VideoFrame

if TYPE_CHECKING:
    from PIL import Image

IMAGE_SUFFIXES = (  # Those that Ultralytics takes.
    *('.png', '.jpg', '.jpeg', '.bmp', '.tif', '.tiff', '.webp'),
    *('.avif', '.dng', '.heic', '.heif', '.jp2', '.mpo', '.pfm'),
)
MAX_PIXELS = 40_000**2  # DOTA's largest scenes have half this side.

_WHOLE_PIXELS = 5000**2  # A larger TIFF is read by its windows, where rasterio is installed.
_ORIENTATION, _GDAL_NO_DATA = 0x0112, 42113
TURNS = {2: 0, 3: 3, 4: 1, 5: 5, 6: 4, 7: 6, 8: 2}  # From EXIF's numbers to Pillow's Transpose.
_STRETCH_SAMPLE = 1_000_000


def images_in(folder: PathLike) -> list[Path]:
    """The images in a folder and below it, the nearest first."""
    if not Path(folder).is_dir():
        raise InputError(f'{folder}: no such folder')
    paths = (p for p in files_in(folder) if p.suffix.lower() in IMAGE_SUFFIXES)
    return sorted(paths, key=lambda path: (len(path.parts), path))


def image_size(path: PathLike) -> tuple[int, int]:
    """Width and height, without decoding the image."""
    if isinstance(path, VideoFrame):
        return path.video.size
    with opened_image(path) as (_, (width, height), orientation):
        return (height, width) if orientation > 4 else (width, height)


def read_image(path: PathLike) -> Any:
    """A Pillow image with 8 bits a band, or a Window. Deeper ones, such as SAR, are stretched."""
    from PIL import Image

    with opened_image(path) as (source, size, orientation):
        no_data = _no_data(source)
        if is_read_by_window(source, size, orientation):
            return Window.whole(path, size, no_data)
        if isinstance(source, Image.Image):
            image = source
            image.load()
        elif _is_beyond_pillow(source):
            bands = _bands(source)
            image = _stretched(bands, _limits(bands, no_data))
        else:  # Pillow reads this TIFF, and has more decoders. It turns a TIFF as it loads it.
            with open(path, 'rb') as stream, Image.open(stream) as stored:
                image, orientation = stored.copy(), 1
    if image.mode in ('I', 'F') or image.mode.startswith('I;'):
        image = _stretched(band := np.asarray(image), _limits(band, no_data))
    turn: Any = TURNS.get(orientation)
    return image if turn is None else image.transpose(turn)


def _is_beyond_pillow(page: Any) -> bool:
    """Of a TIFF. One that is stored band after band is read by Pillow only if it is compressed."""
    is_deep = page.bitspersample > 8 and (page.samplesperpixel > 1 or page.bitspersample > 32)
    is_raw_by_band = page.planarconfig == 2 and page.compression == 1 and page.colormap is None
    return is_deep or is_raw_by_band or page.samplesperpixel > 4


class Window(NamedTuple):
    """A part of a large TIFF, which stands in for a Pillow image and is read when it is resized."""

    path: PathLike
    box: tuple[int, ...]
    limits: list[tuple[float, float]]  # Of the stretch, which is the same for the whole scene.

    @classmethod
    def whole(cls, path: PathLike, size: tuple[int, int], no_data: float) -> Window:
        sample = _shown(read_window(path, (0, 0, *size), (500, 500)))
        return cls(path, (0, 0, *size), _limits(sample, no_data))

    @property
    def size(self) -> tuple[int, int]:
        return self.box[2] - self.box[0], self.box[3] - self.box[1]

    def crop(self, box: tuple[int, ...]) -> Window:
        return self._replace(box=tuple(end + self.box[k % 2] for k, end in enumerate(box)))

    def resize(self, size: tuple[int, int], **_: Any) -> Image.Image:
        return _stretched(_shown(read_window(self.path, self.box, size)), self.limits)

    def convert(self, mode: str) -> Image.Image:
        return self.resize(self.size).convert(mode)


def is_read_by_window(source: Any, size: tuple[int, int], orientation: int) -> bool:
    is_large = hasattr(source, 'bitspersample') and size[0] * size[1] > _WHOLE_PIXELS
    is_plain = is_large and orientation == 1 and source.colormap is None
    return is_plain and find_spec('rasterio') is not None


def is_cut_by_pillow(picture: Any) -> bool:
    """Of an image that is not loaded yet. Pillow keeps 8 of the 16 bits of several bands."""
    return (
        len(picture.getbands()) > 1
        and any(';16' in str(tile[3]) for tile in getattr(picture, 'tile', ()))
        and picture.format != 'BMP'
    )


def _no_data(source: Any) -> float:
    """The value that a GeoTIFF declares as such; NaN if there is none."""
    text = source.tags.valueof(_GDAL_NO_DATA) if hasattr(source, 'bitspersample') else None
    return float(text or 'nan')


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
def opened_image(path: PathLike) -> Iterator[tuple[Any, tuple[int, int], int]]:
    """Yield a Pillow image or a TIFF page, with its size as stored and its orientation."""
    if isinstance(path, VideoFrame):
        yield path.read(), path.video.size, 1
        return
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


def all_bands(page: Any) -> np.ndarray:
    values = page.asarray()
    return np.moveaxis(values, page.axes.index('S'), -1) if 'S' in page.axes else values


def _bands(page: Any) -> np.ndarray:
    return _shown(np.atleast_3d(all_bands(page)))


def _shown(values: np.ndarray) -> np.ndarray:
    """The first three bands, or the first of two."""
    return values[..., : 3 if values.shape[2] > 2 else 1]


def _real(band: np.ndarray) -> np.ndarray:
    return (np.abs(band) if np.iscomplexobj(band) else band).astype(np.float32)


def _limits(values: np.ndarray, no_data: float) -> list[tuple[float, float]]:
    """Each band's percentiles 0.5 and 99.5, of the pixels with data. 8 bits stay as they are."""
    if values.dtype == np.uint8:
        return [(0.0, 255.0)] * 3
    limits = []
    for band in np.moveaxis(np.atleast_3d(values), -1, 0):
        sample = _real(band.ravel()[:: band.size // _STRETCH_SAMPLE + 1])
        sample = sample[(np.abs(sample) < 1e30) & (sample != no_data)]
        sample = sample if len(sample) else np.arange(2)
        for end in (sample.min(), sample.max()):
            rest = sample[sample != end]  # A blank or saturated border is a pile at either end.
            is_varied = len(np.unique(rest[:: len(rest) // 1000 + 1])) > 8
            if is_varied and 100 < len(rest) < 0.995 * len(sample):
                sample = rest
        low, high = np.percentile(sample, [0.5, 99.5])
        # Where they are equal, a few bright ships lie on an even sea.
        limits.append((low, high) if low < high else (sample.min(), sample.max()))
    return limits


def _stretched(values: np.ndarray, limits: list[tuple[float, float]]) -> Image.Image:
    """With each band's limits as black and white."""
    from PIL import Image

    bands = []
    for band, (low, high) in zip(map(_real, np.moveaxis(np.atleast_3d(values), -1, 0)), limits):
        np.clip(np.nan_to_num(band, copy=False, nan=low), low, high, out=band)
        band -= low
        band *= 255 / ((high - low) or 1)
        bands.append(band.astype(np.uint8))
    return Image.fromarray(np.dstack(bands) if len(bands) > 1 else bands[0])
