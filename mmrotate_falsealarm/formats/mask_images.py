"""An image file for each image, in which each 8-connected region of one meaning is an object."""

from __future__ import annotations

import math
from dataclasses import replace
from functools import partial
from itertools import combinations
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..compiled import run_all, thread_count
from ..data.columns import Boxes, Images, as_objects
from ..files.mask_planes import BIT, MASK_SUFFIXES, Plane, Value
from ..files.pictures import any_size
from ..files.source import MAX_ROWS, File, Source
from ..geometry import masks
from ..geometry.spans import regions, runs, spans_of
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
    leading_background,
    spelled,
)
from .reader import EITHER, RESULTS, Format, ParsedInput, Reading, one_for_each_image

_AT_ONCE = 256  # Files, after which the limit on regions is checked.
_BOXES_PER_FILE = 1000  # So many boxes are about as much work for a thread.


class _Mask(NamedTuple):
    size: tuple[int, int]  # Width and height.
    values: list[Value]
    regions: list[tuple[masks.Rle, Any, float]]  # Each with its meaning and its score.


def _read(source: Source, reading: Reading) -> ParsedInput:
    """A threshold is for an input whose values cannot be taken as they are."""
    refuse_mixed(source)
    try:
        return _side(source, reading, None)
    except Unexplained:
        if reading.mask_thr is None:
            raise
    return _side(source, reading, reading.mask_thr)


def _side(source: Source, reading: Reading, threshold: float | None) -> ParsedInput:
    files, legend = one_for_each_image(source), Legend(source, reading)
    read = _masks(source, files, legend, threshold)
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
    side = replace(side, is_filled=_is_filled(side))
    if classes or len(reading.classes or ()) - leading_background(reading.classes or ()) > 1:
        return side
    value, file = min(objects, key=lambda entry: entry.value.code == BIT)
    if side.is_filled:
        dark = next((spelled(entry.value) for entry in seen if entry.value.code == 0), '0')
        raise InputError(
            f'{file}: in most masks the value {spelled(value)} fills the image, as a background '
            f'does. If the objects are {dark}, add '
            f'{legend.flag({spelled(value): BACKGROUND, dark: legend.example})}. If they are '
            f'{spelled(value)}, add {legend.flag({spelled(value): legend.example})}'
        )
    return replace(side, is_one_class=not reading.classes, mask_value=value)


def _masks(
    source: Source, files: list[File], legend: Legend, threshold: float | None
) -> list[_Mask]:
    read: list[_Mask] = []
    count = 0
    with any_size():  # Or else one thread would put the limit back while another reads.
        for start in range(0, len(files), _AT_ONCE):
            part = files[start : start + _AT_ONCE]
            jobs = [partial(_mask, file, legend, threshold) for file in part]
            read += run_all(jobs, thread_count(len(files) * _BOXES_PER_FILE))
            source.on_read(sum(file.size for file in part))
            count += sum(len(mask.regions) for mask in read[start:])
            if count > MAX_ROWS:
                raise InputError(
                    f'{source.path}: holds more than the limit of {MAX_ROWS:,} regions'
                )
    return read


def _mask(file: File, legend: Legend, threshold: float | None) -> _Mask:
    plane, grey = plane_of(file), None
    if threshold is not None:
        grey, white = _grey(file, plane)
        least = threshold if grey.dtype.kind == 'f' else math.ceil(threshold * white - 1e-9)
        plane = Plane(grey >= least)
    elif len(np.unique(plane.sample)) > legend.most_values:  # Its spans would fill the memory.
        raise _too_many(file, plane)
    spans, stored = spans_of(plane.pixels)
    present, which = np.unique(stored, return_inverse=True)
    if len(present) > legend.most_values:
        raise _too_many(file, plane)
    values = plane.values(present.tolist())
    meanings = list(map(legend.meaning, values))
    kinds = np.array([-1 if m == BACKGROUND else meanings.index(m) for m in meanings])[which]
    scores = np.ones(len(kinds))
    if grey is not None:  # Dark objects are surest where they are darkest.
        starts, column_wise = spans.x * len(grey) + spans.top, grey.T.ravel()
        highest, lowest = (how.reduceat(column_wise, starts) for how in (np.maximum, np.minimum))
        scores = np.where(stored, highest / white, 1 - lowest / white)
    spans, scores, kinds = spans.take(kinds >= 0), scores[kinds >= 0], kinds[kinds >= 0]
    size: Any = plane.pixels.shape
    found = [
        (
            masks.of_runs(runs(spans.take(rows), size), size),
            meanings[kinds[rows[0]]],
            scores[rows].max(),
        )
        for rows in regions(spans, kinds)
    ]
    return _Mask(size[::-1], values, found)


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
