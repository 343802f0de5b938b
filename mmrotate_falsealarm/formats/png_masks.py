"""A folder with a PNG mask for each image, in which each 8-connected region is an object."""

from __future__ import annotations

from typing import Iterator

import numpy as np

from ..data.columns import Boxes, Images, as_objects
from ..files.pictures import any_size
from ..files.source import MAX_ROWS, File, Source
from ..geometry import masks
from ..messages import InputError, note, some
from .reader import EITHER, RESULTS, Format, ParsedInput, Reading, one_for_each_image


def _read(source: Source, reading: Reading) -> ParsedInput:
    files, classes = one_for_each_image(source), len(reading.classes or ())
    sizes, image, values, regions, seen = [], [], [], [], set()
    for number, file in enumerate(files):
        pixels = _pixels(file)
        source.on_read(file.size)
        seen |= (present := set(np.unique(pixels[pixels != 0]).tolist()))
        if (len(seen) > 1 or classes > 1) and max(seen, default=0) > classes:
            raise InputError(
                f'{file.name}: the masks have the values {some(sorted(seen))} beside 0, and '
                f'--classes names {classes}. If this is a map of probabilities, apply a '
                'threshold and save it with two values. If the value k is the k-th class, list '
                'the classes with --classes. If it is a photograph, give it with --images.'
            )
        sizes.append(pixels.shape[::-1])
        for value in sorted(present):
            found = list(_regions(pixels == value))
            regions += found
            image += [number] * len(found)
            values += [value] * len(found)
        if len(regions) > MAX_ROWS:
            raise InputError(f'{source.path}: holds more than the limit of {MAX_ROWS:,} regions')
    labels = np.array(values, np.int32) - 1 if classes > 1 else np.zeros(len(values), np.int32)
    scores = np.ones(len(regions)) if reading.holds == RESULTS else None
    coords, bare = masks.measures(regions)[:, :4].copy(), np.ones(len(regions), bool)
    boxes = Boxes(np.array(image, np.int32), coords, labels, scores)
    boxes = boxes.with_columns(mask=as_objects(regions), bare=bare)
    images = Images.of([file.stem for file in files], sizes=sizes)
    return ParsedInput(
        images,
        boxes,
        lists_tested=reading.holds == RESULTS,
        is_one_class=classes < 2 and bool(regions),
    )


def _pixels(file: File) -> np.ndarray:
    """A palette's numbers, grey values, or each colour as one number."""
    from PIL import Image

    try:
        with any_size(), file.open() as stream, Image.open(stream) as picture:
            if picture.width * picture.height > masks.MAX_PIXELS:
                raise ValueError(f'it has more than the limit of {masks.MAX_PIXELS:,} pixels')
            has_bands = len(picture.getbands()) > 1
            pixels = np.asarray(picture.convert('RGBA') if has_bands else picture)
    except (OSError, ValueError, SyntaxError) as error:
        raise InputError(f'{file.name}: cannot be read as a mask ({error})') from None
    if not has_bands:
        return pixels
    if not pixels[..., :3].any() and not pixels[..., 3].all():
        return pixels[..., 3]  # It is drawn in black on nothing.
    colours = pixels[..., :3] * (pixels[..., 3:] > 0)
    is_grey = (colours == colours[..., :1]).all()
    return colours[..., 0] if is_grey else colours @ np.array([1 << 16, 1 << 8, 1], np.int32)


def _regions(is_set: np.ndarray) -> Iterator[masks.Rle]:
    from scipy import ndimage

    numbers = ndimage.label(is_set.T, np.ones((3, 3)))[0].ravel()  # An RLE runs down the columns.
    places = np.flatnonzero(numbers)
    places = places[np.argsort(numbers[places], kind='stable')]
    for region in np.split(places, np.flatnonzero(np.diff(numbers[places])) + 1):
        gaps = np.flatnonzero(np.diff(region) > 1)
        edges = np.column_stack([region[np.append(0, gaps + 1)], region[np.append(gaps, -1)] + 1])
        yield masks.of_runs(
            np.diff(edges.ravel(), prepend=0, append=numbers.size), (len(is_set), is_set.shape[1])
        )


FORMAT = Format(
    note('format_masks'), ('png',), EITHER, ('.png',), lambda _: EITHER, _read, in_folders=False
)
