"""Pixels as spans down the columns of an image, which is the order of an RLE."""

from __future__ import annotations

from typing import NamedTuple, Sequence

import numpy as np

from ..compiled import helper, kernel

_BLOCK = 256  # Pixels.


class Spans(NamedTuple):
    """Each is a stretch of one column with one value. They are in order, and do not overlap."""

    x: np.ndarray  # int64, like the others
    top: np.ndarray
    bottom: np.ndarray  # The row after its last.

    @property
    def box(self) -> list[int]:
        return [int(self.x[0]), int(self.top.min()), int(self.x[-1]) + 1, int(self.bottom.max())]

    @property
    def area(self) -> int:
        return int((self.bottom - self.top).sum())

    def take(self, rows: np.ndarray | slice) -> Spans:
        return Spans(self.x[rows], self.top[rows], self.bottom[rows])


def spans_of(pixels: np.ndarray) -> tuple[Spans, np.ndarray]:
    """Those that cover all pixels, and the value of each."""
    (height, width), flat = pixels.shape, pixels.ravel()
    numbers = flat.view(f'u{flat.itemsize}')  # So that few kinds of array are compiled for.
    changes = np.empty(4 * width, np.int64)
    if (count := _changes(numbers[:-width], numbers[width:], changes)) > len(changes):
        _changes(numbers[:-width], numbers[width:], changes := np.empty(count, np.int64))
    changes = changes[:count]
    spans = Spans(*np.empty((3, len(changes) + width), np.int64))
    _split(changes, np.zeros(width + 1, np.int64), height, *spans)
    return spans, pixels[spans.top, spans.x]


@kernel
def _changes(one: np.ndarray, other: np.ndarray, places: np.ndarray) -> int:
    """Count the places at which they differ, and list those that there is room for."""
    count = 0
    for start in range(0, len(one), _BLOCK):
        a, b = one[start : start + _BLOCK], other[start : start + _BLOCK]
        differs = False
        for k in range(len(a)):  # The processor does many at once, and most blocks are blank.
            differs |= a[k] != b[k]
        for k in range(len(a) if differs else 0):
            if a[k] != b[k]:
                if count < len(places):
                    places[count] = start + k
                count += 1
    return count


@kernel
def _split(
    changes: np.ndarray,
    last: np.ndarray,
    height: int,
    x: np.ndarray,
    top: np.ndarray,
    bottom: np.ndarray,
) -> None:
    """``changes`` are the pixels, row by row, that differ from the one below. ``last`` gets the
    place of each column's latest span."""
    width = len(last) - 1
    for change in changes:
        last[change % width + 1] += 1
    for column in range(width):
        k = last[column]
        x[k], top[k], bottom[k] = column, 0, height
        last[column + 1] += k + 1
    for change in changes:
        row, column = change // width + 1, change % width
        k = last[column] = last[column] + 1
        bottom[k - 1], x[k], top[k], bottom[k] = row, column, row, height


def placed(pixels: np.ndarray, left: int, top: int) -> Spans:
    """The pixels that are set in a part of an image, whose corner lies at this place."""
    spans, values = spans_of(pixels != 0)
    x, tops, bottoms = spans.take(values)
    return Spans(x + left, tops + top, bottoms + top)


def painted(spans: Spans) -> np.ndarray:
    """The pixels of the box around them, as 0 and 1."""
    left, top, right, bottom = spans.box
    steps = np.zeros((bottom - top + 1, right - left), np.int8)
    steps[spans.top - top, spans.x - left] += 1
    steps[spans.bottom - top, spans.x - left] -= 1
    return steps[:-1].cumsum(axis=0, dtype=np.int8).view(np.uint8)


def runs(spans: Spans, size: tuple[int, int], starts: Sequence[int] = (0,)) -> list[list[int]]:
    """Runs of background and of object in turns, for an image of this height and width.

    Args:
        starts: The first span of each mask.
    """
    edges = np.array([*starts, len(spans.x)], np.int64)
    lengths = np.empty(2 * len(spans.x) + len(starts), np.int64)
    _runs(*spans, *size, edges, lengths)
    listed, ends = lengths.tolist(), edges.tolist()
    return [listed[start:stop] for start, stop in zip(ends, ends[1:])]


@kernel
def _runs(
    x: np.ndarray,
    top: np.ndarray,
    bottom: np.ndarray,
    height: int,
    width: int,
    edges: np.ndarray,
    lengths: np.ndarray,
) -> None:
    """``edges`` are those of each mask in the spans at first, and in ``lengths`` at last."""
    count = 0
    for mask in range(len(edges) - 1):
        first, done = count, 0
        for k in range(edges[mask], edges[mask + 1]):
            start, end = x[k] * height + max(top[k], 0), x[k] * height + min(bottom[k], height)
            if not (0 <= x[k] < width and start < end):
                continue
            if start == done and count > first:  # It goes on where the last one ends.
                lengths[count - 1] += end - start
            else:
                lengths[count], lengths[count + 1] = start - done, end - start
                count += 2
            done = end
        edges[mask], lengths[count] = first, height * width - done
        count += 1
    edges[-1] = count


def regions(spans: Spans, kinds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The rows of the spans by 8-connected region of one kind, and where each region starts
    among them. Regions go by kind, and then by their first pixel."""
    first = np.arange(len(kinds), dtype=np.int64)
    _connect(*spans, kinds, first)
    order = (kinds * len(kinds) + first).argsort(kind='stable')
    return order, (first[order] == order).nonzero()[0]


@kernel
def _connect(
    x: np.ndarray, top: np.ndarray, bottom: np.ndarray, kinds: np.ndarray, first: np.ndarray
) -> None:
    """Fill ``first`` with the first span of each span's region."""
    start = 0  # No span before this one can touch the present one from the left.
    for k in range(len(x)):
        while x[start] < x[k] - 1 or (x[start] < x[k] and bottom[start] < top[k]):
            start += 1
        left = start
        while x[left] < x[k] and top[left] <= bottom[k]:
            if kinds[left] == kinds[k]:
                _join(first, left, k)
            left += 1
        if k > 0 and x[k - 1] == x[k] and bottom[k - 1] == top[k] and kinds[k - 1] == kinds[k]:
            _join(first, k - 1, k)
    for k in range(len(x)):
        first[k] = first[first[k]]


@helper
def _join(first: np.ndarray, a: int, b: int) -> None:
    while first[a] != a or first[b] != b:
        first[a], first[b] = first[first[a]], first[first[b]]
        a, b = first[a], first[b]
    first[max(a, b)] = min(a, b)
