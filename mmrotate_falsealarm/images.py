"""Opening the user's images: their sizes, and crops around boxes."""

from __future__ import annotations

from contextlib import contextmanager
from pathlib import Path
from typing import Iterator

import numpy as np
from PIL import Image, ImageOps

from .options import InputError

MAX_PIXELS = 40_000**2  # DOTA's largest scenes have half this side.
_ORIENTATION = 0x0112


@contextmanager
def _opened(path: str | Path) -> Iterator[Image.Image]:
    """Open an image, with our limit in place of Pillow's, which large scenes exceed."""
    theirs, Image.MAX_IMAGE_PIXELS = Image.MAX_IMAGE_PIXELS, None
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f'{path}: over the limit of {MAX_PIXELS:,} pixels')
            yield image
    finally:
        Image.MAX_IMAGE_PIXELS = theirs


def _orientation(image: Image.Image) -> int:
    """Detectors see a photo turned as its EXIF tag says."""
    return image.getexif().get(_ORIENTATION, 1) if image.format in ('JPEG', 'MPO') else 1


def image_size(path: str | Path) -> tuple[int, int]:
    """Width and height, without decoding the image."""
    with _opened(path) as image:
        return (image.height, image.width) if _orientation(image) > 4 else image.size


def crops(path: str | Path, windows: list[tuple[int, int, int]], most: int) -> list[Image.Image]:
    """Decode an image once and cut RGB squares (left, top, side), each shrunk to ``most`` pixels.

    What lies outside the image is black.
    """
    with _opened(path) as image:
        upright = ImageOps.exif_transpose(image) if _orientation(image) > 1 else image
        return [_crop(upright, *window, min(window[2], most)) for window in windows]


def _crop(image: Image.Image, left: int, top: int, side: int, size: int) -> Image.Image:
    square, scale = Image.new('RGB', (size, size)), size / side
    x1, y1 = max(left, 0), max(top, 0)
    x2, y2 = min(left + side, image.width), min(top + side, image.height)
    if x1 < x2 and y1 < y2:
        part = image.crop((x1, y1, x2, y2))
        if part.mode in ('I', 'F') or part.mode.startswith('I;'):  # Such as 16-bit SAR.
            values = np.nan_to_num(np.asarray(part, np.float32))
            low, high = np.percentile(values, [0.5, 99.5])
            part = Image.fromarray(np.interp(values, [low, high], [0, 255]).astype(np.uint8))
        shrunk = max(round((x2 - x1) * scale), 1), max(round((y2 - y1) * scale), 1)
        corner = round((x1 - left) * scale), round((y1 - top) * scale)
        square.paste(part.convert('RGB').resize(shrunk), corner)
    return square
