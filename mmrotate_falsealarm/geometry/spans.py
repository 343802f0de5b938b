"""Pixels as spans down the columns of an image, which is the order of an RLE."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import helper, kernel


class Spans(NamedTuple):
    """Each is a stretch of one column with one value. They are in order, and do not overlap."""

    x: np.ndarray
    top: np.ndarray
    bottom: np.ndarray  # The row after its last.

    def take(self, rows: np.ndarray | slice) -> Spans:
        return Spans(self.x[rows], self.top[rows], self.bottom[rows])


def spans_of(pixels: np.ndarray) -> tuple[Spans, np.ndarray]:
    """Those that cover all pixels, and the value of each."""
    height, width = pixels.shape
    above, x = np.divmod(np.flatnonzero(pixels[1:] != pixels[:-1]), width)
    starts = np.sort(np.append(x * height + above + 1, np.arange(width + 1) * height))
    x, top = np.divmod(starts[:-1], height)
    return Spans(x, top, top + np.diff(starts)), pixels[top, x]


def placed(pixels: np.ndarray, left: int, top: int) -> Spans:
    """The pixels that are set in a part of an image, whose corner lies at this place."""
    spans, values = spans_of(pixels != 0)
    x, tops, bottoms = spans.take(values)
    return Spans(x + left, tops + top, bottoms + top)


def runs(spans: Spans, size: tuple[int, int]) -> np.ndarray:
    """Runs of background and of object in turns, for an image of this height and width."""
    height, width = size
    edges = np.column_stack([spans.top, spans.bottom]).clip(0, height)
    is_inside = (spans.x >= 0) & (spans.x < width) & (edges[:, 0] < edges[:, 1])
    edges = (edges + spans.x[:, None] * height)[is_inside].ravel()
    joints = np.flatnonzero(edges[1:] == edges[:-1])  # One span goes on where another ends.
    if len(joints):
        edges = np.delete(edges, np.append(joints, joints + 1))
    return np.diff(np.concatenate([[0], edges, [height * width]]))


def regions(spans: Spans, kinds: np.ndarray) -> list[np.ndarray]:
    """The rows of each 8-connected region of one kind: by kind, and then by their first pixel."""
    first = np.arange(len(kinds), dtype=np.int64)
    x, top, bottom, kinds = (np.ascontiguousarray(column, np.int64) for column in (*spans, kinds))
    _connect(x, top, bottom, kinds, first)
    order = np.lexsort((first, kinds))
    return np.split(order, np.flatnonzero(np.diff(first[order])) + 1) if len(order) else []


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
