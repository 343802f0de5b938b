"""Masks as COCO's run-length encoding. pycocotools rasterises and encodes them.

It trusts its input, and can crash on a damaged mask. So nothing reaches it unchecked.
"""

from __future__ import annotations

from functools import partial
from operator import itemgetter
from typing import Any, Dict, Mapping, Sequence

import numpy as np

from ..compiled import helper, kernel, run_all, thread_count
from ..messages import InputError
from .drawn import Drawn
from .pairs import grouped
from .spans import Spans, painted, runs

# `size` is [height, width], and `counts` the compressed runs down the columns.
Rle = Dict[str, Any]
MAX_PIXELS = 2**29  # Of an image. Longer runs overflow a buffer in pycocotools.
_NOTHING = np.empty((0, 3), np.int64)
_AT_ONCE = 4000  # Pairs. The masks of so few stay in the processor's cache.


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
    """From an RLE, an array or a list of parts. A fault raises ValueError."""
    if not (min(size) > 0 and size[0] * size[1] <= MAX_PIXELS):
        raise ValueError(
            f'a mask may have 1 to {MAX_PIXELS:,} pixels, and this is {size[1]} x {size[0]}'
        )
    if isinstance(mask, Mapping):
        if isinstance(mask['counts'], (str, bytes)):
            return {'size': size, 'counts': mask['counts']}
        return of_runs(mask['counts'], size)
    return _of_array(mask, size) if size_of(mask) else _of_parts(mask, size)


def of_runs(lengths: Any, size: tuple[int, int]) -> Rle:
    """Runs of background and of object, in turns."""
    lengths = np.asarray(lengths)
    are_counts = lengths.ndim == 1 and lengths.dtype.kind in 'iu' and lengths.min() >= 0
    if not (are_counts and lengths.sum() == size[0] * size[1]):
        raise ValueError('the runs of the RLE do not add up to its size')
    return _coco().frPyObjects({'size': list(size), 'counts': lengths.tolist()}, *size)


def of_spans(spans: Spans, size: tuple[int, int], starts: Sequence[int] = (0,)) -> list[Rle]:
    """``starts`` has the first span of each mask."""
    plain = [{'size': size, 'counts': lengths} for lengths in runs(spans, size, starts)]
    return _coco().frPyObjects(plain, *size) if plain else []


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


def parts_of(mask: Sequence[Any]) -> Sequence[Any]:
    """Of a list of parts, or of one polygon: as x y x y …, or as pairs."""
    first: Any = mask[0] if len(mask) else ()
    are_pairs = len(mask) > 2 and all(type(p) in (list, tuple) and len(p) == 2 for p in mask)
    is_one_polygon = np.isscalar(first) or (are_pairs and np.isscalar(first[0]))
    return [mask] if is_one_polygon else mask


def is_outline(mask: Any) -> bool:
    """False for what tools write in the place of a mask: no polygon, or one of two points."""
    if not isinstance(mask, (list, tuple)):
        return mask is not None
    return any(isinstance(part, (Drawn, Spans)) or _is_polygon(part) for part in parts_of(mask))


def _is_polygon(part: Any) -> bool:
    return len(part) > 4 or np.size(part) > 4


def _of_parts(mask: Sequence[Any], size: tuple[int, int]) -> Rle:
    """A part is a polygon as COCO fills it, a shape as another tool draws it, or spans."""
    rles = []
    for part in parts_of(mask):
        if isinstance(part, Drawn) and len(_near(part.points, size)):
            part = part.spans(size)
        if isinstance(part, Spans):
            rles += of_spans(part, size)
        elif not isinstance(part, Drawn) and _is_polygon(points := _near(part, size)):
            rles += _coco().frPyObjects([points.tolist()], *size)
    return _coco().merge(rles) if rles else of_runs([size[0] * size[1]], size)


def _near(points: Any, size: tuple[int, int]) -> np.ndarray:
    flat = np.asarray(points, float).ravel()
    if len(flat) % 2 or not (abs(flat) <= 10 * max(size)).all():
        raise ValueError('a polygon must have pairs of numbers that lie near the image')
    return flat


def measures(
    masks: Sequence[Rle], sizes: np.ndarray | None = None, spans: np.ndarray = _NOTHING
) -> np.ndarray:
    """(n, 7): the box around each, its area, and its centroid. A damaged one has NaN.

    Args:
        sizes: Those that the masks state, if they are at hand.
        spans: To receive a single mask's spans, as rows of x, top and bottom.
    """
    stated = [mask['size'] for mask in masks] if sizes is None else sizes
    table = np.full((len(masks), 7), np.nan)
    _measure(*_joined(masks), np.array(stated, np.int64, order='C').reshape(-1, 2), table, spans)
    return table


def _joined(masks: Sequence[Rle]) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All their text, the edges between the masks in it, and room for the runs of any one."""
    texts = list(map(itemgetter('counts'), masks))
    if set(map(type, texts)) == {str} and (whole := ''.join(texts)).isascii():
        text = whole.encode()
    else:
        texts = [t if isinstance(t, bytes) else t.encode('utf-8', 'surrogatepass') for t in texts]
        text = b''.join(texts)
    lengths = np.fromiter(map(len, texts), np.int64, len(texts))
    room = np.empty(lengths.max(initial=0), np.int64)
    return np.frombuffer(text, np.uint8), np.append(0, lengths.cumsum()), room


@helper
def _decode(text: np.ndarray, lengths: np.ndarray) -> int:
    """Fill in the runs, and return their number, which is 0 if the text is damaged.

    Each character has five bits of a number, and a sixth that says that more follow. From the
    fourth run on, the number is the difference from the run before the last.
    """
    number = last = before = value = shift = 0
    for character in text:
        code = int(character) - 48
        if not (0 <= code < 64 and shift < 30):
            return 0
        value, shift = value | (code & 31) << shift, shift + 5
        if not code & 32:
            run = value - ((code & 16) >> 4 << shift) + (before if number > 2 else 0)
            lengths[number] = run
            number, last, before, value, shift = number + 1, run, last, 0, 0
    return 0 if shift else number


@kernel
def _measure(
    text: np.ndarray,
    edges: np.ndarray,
    lengths: np.ndarray,
    sizes: np.ndarray,
    table: np.ndarray,
    spans: np.ndarray,
) -> None:
    listed = 0
    for k in range(len(sizes)):
        height, width = sizes[k, 0], sizes[k, 1]
        x = y = 0  # The next run begins here.
        left, top, right, bottom, area, sum_x, sum_y, is_sound = width, height, 0, 0, 0, 0, 0, True
        for number in range(_decode(text[edges[k] : edges[k + 1]], lengths)):
            run = lengths[number]
            if not 0 <= run <= (width - x) * height - y:
                is_sound = False
                break
            if number & 1:
                rest = run
                while rest:  # One column at a time. The sums are of twice the pixels' centres.
                    count = min(rest, height - y)
                    left, right = min(left, x), x + 1
                    top, bottom = min(top, y), max(bottom, y + count)
                    sum_x, sum_y = sum_x + count * (2 * x + 1), sum_y + count * (2 * y + count)
                    if listed < len(spans):
                        spans[listed, 0], spans[listed, 1], spans[listed, 2] = x, y, y + count
                        listed += 1
                    rest, y = rest - count, y + count
                    if y == height:
                        x, y = x + 1, 0
                area += run
            elif y + run >= 2 * height:
                x, y = x + (y + run) // height, (y + run) % height
            else:  # The usual case is cheaper without a division.
                x, y = (x + 1, y + run - height) if y + run >= height else (x, y + run)
        if is_sound and x == width:
            table[k, 0], table[k, 1] = min(left, right), min(top, bottom)
            table[k, 2], table[k, 3], table[k, 4] = right, bottom, area
            table[k, 5], table[k, 6] = sum_x / max(2 * area, 1), sum_y / max(2 * area, 1)


def ious(a: np.ndarray, b: np.ndarray, in_a: np.ndarray, in_b: np.ndarray) -> np.ndarray:
    """Of the pairs ``a[in_a]`` and ``b[in_b]``, which are sound masks of one size each."""
    order, values = grouped(in_b, len(b))[0], np.empty(len(in_a))

    def fill(pairs: np.ndarray) -> None:
        (of_a, own_a), (of_b, own_b) = (
            np.unique(k[pairs], return_inverse=True) for k in (in_a, in_b)
        )
        text, edges, room = _joined([*a[of_a].tolist(), *b[of_b].tolist()])
        found = np.empty(len(pairs))
        _intersect(text, edges, room, room.copy(), own_a, own_b + len(of_a), found)
        values[pairs] = found

    jobs = [partial(fill, order[k : k + _AT_ONCE]) for k in range(0, len(order), _AT_ONCE)]
    run_all(jobs, thread_count(len(order)))
    return values


@helper
def _run_ends(text: np.ndarray, ends: np.ndarray) -> tuple[int, int]:
    """Fill in the pixel before which each run ends. Return their number, and the mask's area."""
    count, end, area = _decode(text, ends), 0, 0
    for k in range(count):
        end, area = end + ends[k], area + ends[k] * (k & 1)
        ends[k] = end
    return count, area


@kernel
def _intersect(
    text: np.ndarray,
    edges: np.ndarray,
    a: np.ndarray,
    b: np.ndarray,
    in_a: np.ndarray,
    in_b: np.ndarray,
    found: np.ndarray,
) -> None:
    """Walks along the object's runs, the odd ones, of both masks."""
    count_b = area_b = 0
    for pair in range(len(found)):
        one, other = in_a[pair], in_b[pair]
        count_a, area_a = _run_ends(text[edges[one] : edges[one + 1]], a)
        if pair == 0 or other != in_b[pair - 1]:
            count_b, area_b = _run_ends(text[edges[other] : edges[other + 1]], b)
        i, j, shared = 1, 1, 0
        while i < count_a and j < count_b:
            shared += max(min(a[i], b[j]) - max(a[i - 1], b[j - 1]), 0)
            i, j = i + 2 * (a[i] <= b[j]), j + 2 * (a[i] >= b[j])
        found[pair] = shared / max(area_a + area_b - shared, 1)


def holds(masks: Sequence[Rle], points: np.ndarray) -> np.ndarray:
    """Whether each point lies on a pixel of its mask."""
    inside = []
    for mask, point in zip(masks, points):
        height, width = size = mask['size']
        x, y = point.astype(int).clip(0, (width - 1, height - 1))
        pixel = of_runs([before := x * height + y, 1, height * width - before - 1], size)
        inside.append(_coco().iou([pixel], [mask], [1])[0, 0] > 0)
    return np.array(inside, bool)


def spans_in(mask: Rle) -> Spans:
    """pycocotools would decode the whole image for each mask."""
    listed = np.zeros((len(mask['counts']) + mask['size'][1], 3), np.int64)
    if np.isnan(measures([mask], spans=listed)[0, 0]):
        raise ValueError('the RLE is damaged: its runs do not fill its size')
    return Spans(*listed[listed[:, 2] > 0].T.copy())


def outlines(mask: Rle) -> list[np.ndarray]:
    """The (n, 2) points of each closed line around its parts and holes."""
    from contourpy import contour_generator

    if not len((spans := spans_in(mask)).x):
        return []
    lines: Any = contour_generator(z=np.pad(painted(spans), 1), line_type='Separate').lines(0.5)
    return [line + spans.box[:2] - 0.5 for line in lines]
