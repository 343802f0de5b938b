"""The pixels of an image file that holds a mask, with the values as they are stored."""

from __future__ import annotations

import math
from typing import IO, Any, NamedTuple, Tuple, Union

import numpy as np

from .pictures import IMAGE_SUFFIXES, any_size, is_cut_by_pillow

MASK_SUFFIXES = (*IMAGE_SUFFIXES, '.gif', '.pbm', '.pgm')
BIT = math.inf  # White in a file of one bit, which could stand for any number.
Spelling = Union[float, Tuple[int, ...]]  # A grey value or a palette's index, or a colour.

_BLACK, _WHITE = (0, 0, 0), (255, 255, 255)
_SAMPLE = 48  # Pixels along each side.


class Value(NamedTuple):
    code: Spelling  # The same for what looks the same in files of several kinds. Black is 0.
    spellings: tuple[Spelling, ...]  # What a user may call it, the plainest first.
    is_index: bool = False  # The code is a place in a palette.


class Plane(NamedTuple):
    pixels: np.ndarray  # Grey values, a palette's indices, or each colour as one number.
    palette: list[tuple[int, ...]] | None = None
    is_coloured: bool = False

    @property
    def sample(self) -> np.ndarray:
        height, width = self.pixels.shape
        return self.pixels[:: height // _SAMPLE + 1, :: width // _SAMPLE + 1]

    def values(self, stored: list[Any]) -> list[Value]:
        """Of all the numbers that occur in the pixels."""
        if self.pixels.dtype == bool:
            return [Value(BIT, (255, 1, _WHITE)) if bit else _grey(0) for bit in stored]
        if self.is_coloured:
            return [_colour(tuple(number.to_bytes(3, 'big'))) for number in stored]
        if not self.palette:
            return list(map(_grey, stored))
        colours = [self.palette[k] if k < len(self.palette) else _BLACK for k in stored]
        if self.palette[0] != _BLACK and _BLACK in colours:  # Its order is then that of a packer.
            return [Value(_colour(c).code, (c, index)) for index, c in zip(stored, colours)]
        codes = [0, BIT] if self.palette == [_BLACK, _WHITE] else range(256)
        step = 1 if self.palette[0] == _BLACK else -1  # Otherwise index 0 may well be a class.
        return [Value(codes[k], (k, c)[::step], True) for k, c in zip(stored, colours)]

    def brightness(self) -> tuple[np.ndarray, float] | None:
        """The grey values, and that of white. None for a file in colours."""
        pixels = self.pixels
        if self.palette:
            colours = np.zeros((256, 3), np.uint8)
            colours[: len(self.palette)] = self.palette
            is_grey = not np.ptp(colours[np.unique(pixels)], axis=1).any()
            return (colours[:, 0].take(pixels), 255) if is_grey else None
        white = 1 if pixels.dtype.kind in 'bf' else 255 if pixels.itemsize == 1 else 65535
        return None if self.is_coloured else (pixels, white)


def _grey(number: float) -> Value:
    return Value(number, (number, (int(number),) * 3))


def _colour(colour: tuple[int, ...]) -> Value:
    return _grey(colour[0]) if len(set(colour)) == 1 else Value(colour, (colour,))


def read_plane(stream: IO[bytes], most_pixels: int) -> Plane:
    """A fault raises ValueError."""
    try:
        is_tiff = stream.read(2) in (b'II', b'MM')
        stream.seek(0)
        return (is_tiff and _of_tiff(stream, most_pixels)) or _of_picture(stream, most_pixels)
    except MemoryError:
        raise
    except Exception as error:  # The decoders raise many kinds for a damaged file.
        problem = str(error).partition(' <')[0]  # Pillow names the stream.
        raise ValueError(f'cannot be read as a mask ({problem})') from None


def _limit(pixels: int, most: int) -> None:
    if pixels > most:
        raise ValueError(f'it has more than the limit of {most:,} pixels')


def _of_tiff(stream: IO[bytes], most_pixels: int) -> Plane | None:
    """Of one with NumPy's usual 64 bits, which Pillow does not open."""
    from tifffile import TiffFile

    every = TiffFile(stream).series
    page: Any = every[0].keyframe
    if len(every) > 1 or every[0].size > page.size:
        raise ValueError('it holds several images; save each as a file')
    if page.bitspersample <= 32:
        return None
    _limit(page.size, most_pixels)
    return Plane(np.nan_to_num(page.asarray().reshape(page.imagelength, page.imagewidth)))


def _of_picture(stream: IO[bytes], most_pixels: int) -> Plane:
    from PIL import Image

    with any_size(), Image.open(stream) as picture:
        _limit(picture.width * picture.height, most_pixels)
        if len(picture.getbands()) > 1:
            if is_cut_by_pillow(picture):
                raise ValueError('it has several bands of 16 bits; save it with one')
            return _of_bands(np.asarray(picture.convert('RGBA')))
        pixels = np.asarray(picture)
        if picture.mode == 'P':
            numbers = iter(picture.getpalette() or ())
            return Plane(pixels, list(zip(numbers, numbers, numbers)))
    if picture.mode == '1':
        return Plane(pixels.view(np.uint8) > 0)  # Pillow's true is 255.
    return Plane(np.nan_to_num(pixels) if picture.mode == 'F' else pixels)


def _of_bands(bands: np.ndarray) -> Plane:
    packed, alpha = bands.view('>u4')[..., 0] >> 8, bands[..., 3]
    if alpha.min() < alpha.max():
        shown, shades = packed[alpha > 0], alpha[alpha > 0]
        if not np.ptp(shown) and (np.ptp(shades) or not shown[0]):
            return Plane(alpha)  # It is drawn on nothing, in black or with shades of one colour.
        packed *= alpha > 0
    elif not alpha.any() and not np.ptp(packed):
        return Plane(alpha)
    blue = packed.astype(np.uint8)
    return (
        Plane(blue) if (packed == blue * np.uint32(0x010101)).all() else Plane(packed, None, True)
    )
