"""An image file for each image, in which each 8-connected region of one meaning is an object."""

from __future__ import annotations

import math
from dataclasses import replace
from itertools import combinations
from typing import Any, Iterator, NamedTuple, Sequence

import numpy as np

from ..data.columns import Boxes, Images, as_objects
from ..files.mask_planes import BIT, MASK_SUFFIXES, Plane, Value
from ..files.source import MAX_ROWS, File, Source
from ..geometry import masks
from ..geometry.spans import Spans, regions, spans_of
from ..messages import InputError, note
from .mask_folders import plane_of, refuse_mixed
from .mask_values import (
    AS_NUMBERS,
    AS_PROBABILITY,
    BACKGROUND,
    IGNORE,
    WHITES,
    Legend,
    Seen,
    Unexplained,
    spelled,
)
from .reader import EITHER, RESULTS, Format, ParsedInput, Reading, one_for_each_image

_STRAY_PIXELS, _SHADES = 20, 3
_LARGE = 4_000_000  # Pixels.


class _Erased(InputError):
    """The threshold would take whole objects from the labels."""


class _Mask(NamedTuple):
    size: tuple[int, int]  # Width and height.
    values: list[Value]
    regions: list[tuple[masks.Rle, Any, float]]  # Each with its meaning and its score.


def _read(source: Source, reading: Reading) -> ParsedInput:
    """A threshold is for an input whose values cannot be taken as they are."""
    refuse_mixed(source)
    try:
        return _side(source, reading, None)
    except Unexplained as unexplained:
        if reading.mask_thr is None:
            raise
        try:
            return _side(source, reading, reading.mask_thr)
        except _Erased as erased:
            raise InputError(f'{erased} {unexplained}') from None


def _side(source: Source, reading: Reading, threshold: float | None) -> ParsedInput:
    files, legend = one_for_each_image(source), Legend(source, reading)
    read = list(_masks(source, files, legend, threshold))
    first = {value: file.name for file, mask in [*zip(files, read)][::-1] for value in mask.values}
    seen = [Seen(*entry) for entry in first.items()]
    if threshold is not None and len(seen) == 1 and legend.meaning(seen[0].value) == BACKGROUND:
        raise InputError(
            f'{source.path}: no pixel is left after --mask-thr {threshold:g}. If the values are '
            'the numbers of classes, list those with --classes. Otherwise, lower the threshold.'
        )
    labels, classes = legend.labels(seen)
    rows = [
        (number, rle, labels[meaning], score)
        for number, mask in enumerate(read)
        for rle, meaning, score in mask.regions
        if labels[meaning] != IGNORE or reading.holds != RESULTS
    ]
    images = Images.of([file.stem for file in files], sizes=[mask.size for mask in read])
    side = ParsedInput(
        images,
        _boxes(rows, reading),
        classes,
        lists_tested=reading.holds == RESULTS,
        is_in_images=True,
    )
    objects = [entry for entry in seen if labels.get(legend.meaning(entry.value), IGNORE) != IGNORE]
    if len({labels[legend.meaning(entry.value)] for entry in objects}) != 1:
        return side
    if classes and len(objects) == len(seen) > 1:
        raise InputError(
            f'{source.path}: --mask-values gives all values one class, so that each image would be '
            'one object. Name one of them background.'
        )
    side = replace(side, is_filled=_is_filled(side))
    if classes or legend.has_several_classes:
        return side
    white = min(objects, key=lambda entry: entry.value.code == BIT)
    if side.is_filled:
        raise legend.maybe_inverted(white, seen)
    return replace(side, is_one_class=not reading.classes, mask_value=white.value)


def _masks(
    source: Source, files: list[File], legend: Legend, threshold: float | None
) -> Iterator[_Mask]:
    count = 0
    for file in files:
        mask = _mask(file, legend, threshold)
        source.on_read(file, file.size)
        if (count := count + len(mask.regions)) > MAX_ROWS:
            raise InputError(f'{source.path}: holds more than the limit of {MAX_ROWS:,} regions')
        yield mask


def _mask(file: File, legend: Legend, threshold: float | None) -> _Mask:
    plane, grey = plane_of(file), None
    if threshold is not None:
        grey, white = _grey(file, plane)
        least = threshold if grey.dtype.kind == 'f' else math.ceil(threshold * white - 1e-9)
        plane = Plane(grey >= least)
        if legend.is_of_labels:
            _refuse_erasing(file, grey, plane.pixels)
    elif plane.pixels.size > _LARGE and len(np.unique(plane.sample)) > legend.most_values:
        raise _too_many(file, plane)  # Before its spans fill the memory.
    spans, stored = spans_of(plane.pixels)
    present = np.bincount(stored).nonzero()[0] if stored.itemsize == 1 else np.unique(stored)
    if len(present) > legend.most_values:
        raise _too_many(file, plane)
    values = plane.values(present.tolist())
    meanings = list(map(legend.meaning, values))
    kind_of = np.array([-1 if m == BACKGROUND else meanings.index(m) for m in meanings], np.int64)
    kinds = kind_of[present.searchsorted(stored)]
    rows = (kinds >= 0).nonzero()[0]
    order, starts = regions(spans.take(rows), kinds[rows])
    rows, scores = rows[order], [1.0] * len(starts)
    if grey is not None and len(rows):
        scores = np.maximum.reduceat(_sureness(grey, white, spans, stored)[rows], starts).tolist()
    height, width = plane.pixels.shape
    rles = masks.of_spans(spans.take(rows), (height, width), starts.tolist())
    names = [meanings[kind] for kind in kinds[rows[starts]].tolist()]
    return _Mask((width, height), values, list(zip(rles, names, scores)))


def _sureness(grey: np.ndarray, white: float, spans: Spans, are_light: np.ndarray) -> np.ndarray:
    """Of each span. Dark objects are surest where they are darkest."""
    starts, column_wise = spans.x * len(grey) + spans.top, grey.T.ravel()
    highest, lowest = (how.reduceat(column_wise, starts) for how in (np.maximum, np.minimum))
    return np.where(are_light, highest / white, 1 - lowest / white)


def _grey(file: File, plane: Plane) -> tuple[np.ndarray, float]:
    if (brightness := plane.brightness()) is None:
        raise InputError(
            f'{file.name}: is in colours, and --mask-thr is for grey. Say what each colour is with '
            '--mask-values. If it is a photograph, give it with --images.'
        )
    grey, white = brightness
    if not 0 <= grey.min() <= grey.max() <= white:
        raise InputError(
            f'{file.name}: has values from {grey.min():g} to {grey.max():g}, and --mask-thr takes '
            f'0 as black and {white} as white. Save it as probabilities.'
        )
    return brightness


def _refuse_erasing(file: File, grey: np.ndarray, is_kept: np.ndarray) -> None:
    """Blurred edges have many shades, and stray pixels are few. Anything else is a class."""
    faint = grey[(grey > 0) & ~is_kept]
    if len(faint) > max(_STRAY_PIXELS, is_kept.sum() / 5) and len(np.unique(faint)) <= _SHADES:
        raise _Erased(f'--mask-thr would erase the value {faint.max():g} in {file.name}.')


def _too_many(file: File, plane: Plane) -> Unexplained:
    if plane.is_coloured:
        way = 'Masks in colours must be saved without loss or blurred edges, such as PNG.'
    else:
        way = f'{AS_PROBABILITY} {AS_NUMBERS}'
    kind = 'colours' if plane.is_coloured else f'values up to {plane.pixels.max():g}'
    return Unexplained(
        f'{file.name}: has many {kind}. {way} If it is a photograph, give it with --images.'
    )


def _boxes(rows: list[tuple[Any, ...]], reading: Reading) -> Boxes:
    image, rles, labels, scores = ([row[k] for row in rows] for k in range(4))
    is_region = np.array([label == IGNORE for label in labels], bool)
    boxes = Boxes(
        np.array(image, np.int32),
        masks.measures(rles)[:, :4].copy(),
        np.array([0 if label == IGNORE else label for label in labels], np.int32),
        np.array(scores) if reading.holds == RESULTS else None,
    )
    marks = dict.fromkeys(['region', 'ignored'], is_region) if is_region.any() else {}
    return boxes.with_columns(mask=as_objects(rles), bare=np.ones(len(rles), bool), **marks)


def _is_filled(side: ParsedInput) -> bool:
    """Whether most masks with an object have one that reaches over the image and covers half."""
    boxes = side.boxes.take(~side.boxes.flags('region'))
    sizes = side.images.sizes[boxes.image]
    is_wide = (boxes.coords[:, 2:] - boxes.coords[:, :2] >= 0.9 * sizes).all(axis=1)
    areas = masks.measures(boxes.masks[is_wide].tolist())[:, 4]
    return bool(2 * (2 * areas > sizes[is_wide].prod(axis=1)).sum() > len(np.unique(boxes.image)))


def refuse_unlike(read: Sequence[tuple[Source, ParsedInput]], reading: Reading) -> None:
    """Inputs of masks in image files must use their values in the same way."""
    with_objects = [(source, side) for source, side in read if len(side.boxes)]
    for (a, one), (b, other) in combinations(with_objects, 2):
        values = [side.mask_value for side in (one, other) if side.mask_value]
        codes = {value.code for value in values if value.code not in WHITES}
        if len(codes) == 2 and len({isinstance(code, tuple) for code in codes}) == 1:
            legend, (first, second) = Legend(a, reading), map(spelled, values)
            raise InputError(
                f'the objects have the value {first} in {a.path}, and {second} in {b.path}. If '
                'those are two classes, list the classes with --classes. If they are one, add '
                + legend.flag(dict.fromkeys([first, second], legend.example), own=False)
            )
        filled, side = (a, one) if one.is_filled else (b, other)
        legend = Legend(filled, reading)
        if one.is_filled != other.is_filled and side.classes and not legend.is_own:
            raise InputError(
                f'with these --mask-values, the objects fill most masks in {filled.path}, unlike '
                'on the other side. Say what the values of that input are, as in '
                + legend.flag({'255': side.classes[0], '0': BACKGROUND})
            )


FORMAT = Format(
    note('format_masks'),
    ('png',),
    EITHER,
    MASK_SUFFIXES,
    lambda _: EITHER,
    _read,
    in_folders=False,
    has_masks=True,
)
