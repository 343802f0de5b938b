"""Masks as COCO's run-length encoding. pycocotools rasterises and intersects them.

It trusts its input, and can crash on a damaged mask. So nothing reaches it unchecked.
"""

from __future__ import annotations

from typing import Any, Dict, Mapping, Sequence

import numpy as np

from ..compiled import kernel, run_all, thread_count
from ..messages import InputError

Rle = Dict[
    str, Any
]  # `size` is [height, width], and `counts` the compressed runs down the columns.
MAX_PIXELS = 2**29  # Of an image. Longer runs overflow a buffer in pycocotools.
_AT_ONCE = 20_000  # Masks whose text is joined for one pass.


def _coco() -> Any:
    try:
        from pycocotools import mask
    except ImportError:
        raise InputError(
            "masks need pycocotools: pip install 'mmrotate_falsealarm[masks]'"
        ) from None
    return mask


def size_of(mask: Any) -> tuple[int, int] | None:
    """The height and width that a mask states. Polygons state none."""
    if isinstance(mask, Mapping):
        height, width = map(int, mask['size'])
        return height, width
    return tuple(mask.shape[-2:]) if hasattr(mask, 'shape') and len(mask.shape) > 1 else None


def encoded(mask: Any, size: tuple[int, int]) -> Rle:
    """From an RLE, an array or a list of polygons. A fault raises ValueError."""
    if not (min(size) > 0 and size[0] * size[1] <= MAX_PIXELS):
        raise ValueError(
            f'a mask may have 1 to {MAX_PIXELS:,} pixels, and this is {size[1]} x {size[0]}'
        )
    if isinstance(mask, Mapping):
        is_compressed = isinstance(mask['counts'], (str, bytes))
        return (
            {'size': size, 'counts': mask['counts']}
            if is_compressed
            else of_runs(mask['counts'], size)
        )
    return _of_array(mask, size) if size_of(mask) else _of_polygons(mask, size)


def of_runs(runs: Any, size: tuple[int, int]) -> Rle:
    """Runs of background and of object, in turns."""
    runs = np.asarray(runs)
    if (
        runs.ndim != 1
        or runs.dtype.kind not in 'iu'
        or runs.min() < 0
        or runs.sum() != size[0] * size[1]
    ):
        raise ValueError('the runs of the RLE do not add up to its size')
    return _coco().frPyObjects({'size': list(size), 'counts': runs.tolist()}, *size)


def _of_array(mask: Any, size: tuple[int, int]) -> Rle:
    if mask.size != size[0] * size[1]:
        raise ValueError(f'expected one plane of pixels, found the shape {mask.shape}')
    if mask.dtype.kind == 'f':  # Such as torchvision's, which are probabilities.
        if not 0 <= mask.min() <= mask.max() <= 1:
            raise ValueError('a mask of floats must lie between 0 and 1: apply a threshold first')
        mask = mask > 0.5
    elif mask.dtype != bool and ((mask != 0) & (mask != max(mask.max(), 0))).any():
        raise ValueError('a mask must have 0 and one value above it: apply a threshold first')
    return _coco().encode(np.asfortranarray(mask.reshape(size) != 0).view(np.uint8))


def _of_polygons(mask: Any, size: tuple[int, int]) -> Rle:
    parts = [
        np.asarray(part, float).ravel() for part in ([mask] if np.ndim(mask[0]) == 0 else mask)
    ]
    if any(len(part) % 2 or not (abs(part) <= 10 * max(size)).all() for part in parts):
        raise ValueError('a polygon must have pairs of numbers that lie near the image')
    if not (with_area := [part.tolist() for part in parts if len(part) > 4]):
        return of_runs([size[0] * size[1]], size)
    return _coco().merge(_coco().frPyObjects(with_area, *size))


def measures(masks: Sequence[Rle], sizes: np.ndarray | None = None) -> np.ndarray:
    """(n, 7): the box around each, its area, and its centroid. A damaged one has NaN.

    Args:
        sizes: Those that the masks state, if they are at hand.
    """
    stated = np.array(
        [mask['size'] for mask in masks] if sizes is None else sizes, np.int64, order='C'
    )

    def job(start: int) -> np.ndarray:
        some = masks[start : start + _AT_ONCE]
        texts = [
            c if isinstance(c := mask['counts'], bytes) else c.encode(errors='replace')
            for mask in some
        ]
        ends = np.cumsum(list(map(len, texts)), dtype=np.int64)
        return _measures(
            np.frombuffer(b''.join(texts), np.uint8), ends, stated[start : start + _AT_ONCE]
        )

    jobs = [lambda start=start: job(start) for start in range(0, len(masks), _AT_ONCE)]
    return np.vstack([np.empty((0, 7)), *run_all(jobs, thread_count(len(masks)))])


@kernel
def _measures(text: np.ndarray, ends: np.ndarray, sizes: np.ndarray) -> np.ndarray:
    """Each character has five bits of a number, and a sixth that says that more follow. From the
    fourth run on, the number is the difference from the run before the last."""
    table = np.full((len(ends), 7), np.nan)
    for k in range(len(ends)):
        height, width = sizes[k, 0], sizes[k, 1]
        place = runs = last = before = value = shift = area = x = 0
        left, top, right, bottom, sum_x, sum_y, is_sound = width, height, 0, 0, 0.0, 0.0, True
        for at in range(ends[k - 1] if k else 0, ends[k]):
            code = int(text[at]) - 48
            if not (0 <= code < 64 and shift < 30):
                is_sound = False
                break
            value, shift = value | (code & 31) << shift, shift + 5
            if code & 32:
                continue
            run = value - (1 << shift if code & 16 else 0) + (before if runs > 2 else 0)
            if not 0 <= run <= height * width - place:
                is_sound = False
                break
            rest = run * (runs & 1)
            while rest and place >= (x + 1) * height:  # Cheaper than a division for each run.
                x = x + 1 if place < (x + 2) * height else place // height
            y = place - x * height
            while rest:
                count = min(rest, height - y)
                left, top, right, bottom = min(left, x), min(top, y), x + 1, max(bottom, y + count)
                area, sum_x, sum_y = (
                    area + count,
                    sum_x + count * (x + 0.5),
                    sum_y + count * (y + count / 2),
                )
                rest, x, y = rest - count, x + (rest > count), 0
            place, runs, last, before, value, shift = place + run, runs + 1, run, last, 0, 0
        if is_sound and shift == 0 and place == height * width:
            table[k, 0], table[k, 1] = min(left, right), min(top, bottom)
            table[k, 2], table[k, 3], table[k, 4] = right, bottom, area
            table[k, 5], table[k, 6] = sum_x / max(area, 1), sum_y / max(area, 1)
    return table


def ious(a: np.ndarray, b: np.ndarray, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """Of the pairs ``a[in_a]`` and ``b[in_b]``. Each of ``b`` is measured against its partners."""
    iou, order = _coco().iou, np.argsort(in_b, kind='stable')
    rows, starts = np.unique(in_b[order], return_index=True)
    partners, edges = a[in_a[order]].tolist(), [*starts.tolist(), len(order)]
    result = np.empty((len(order), 1))
    for mask, start, stop in zip(b[rows].tolist(), edges, edges[1:]):
        result[order[start:stop]] = iou(partners[start:stop], [mask], [0])
    return result[:, 0]


def holds(masks: Sequence[Rle], points: np.ndarray) -> np.ndarray:
    """Whether each point lies on a pixel of its mask."""
    inside = []
    for mask, point in zip(masks, points):
        height, width = size = mask['size']
        x, y = point.astype(int).clip(0, (width - 1, height - 1))
        pixel = of_runs([before := x * height + y, 1, height * width - before - 1], size)
        inside.append(_coco().iou([pixel], [mask], [1])[0, 0] > 0)
    return np.array(inside, bool)


def outlines(mask: Rle, box: np.ndarray) -> list[np.ndarray]:
    """The (n, 2) points of each closed line around its parts and holes."""
    from contourpy import contour_generator

    left, top, right, bottom = box.astype(int)
    pixels = np.pad(_coco().decode(mask)[top:bottom, left:right], 1)
    lines: Any = contour_generator(z=pixels, line_type='Separate').lines(0.5)
    return [line + np.array([left, top]) - 0.5 for line in lines]
