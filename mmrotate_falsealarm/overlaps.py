"""Detections in score order, and the objects each one overlaps: computed once an evaluation."""

from __future__ import annotations

from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any, NamedTuple

import numpy as np

from . import geometry
from .boxes import Detections, Objects, checked_boxes
from .compiled import kernel, run_all, thread_count
from .options import InputError

TOLERANCE = 1e-6  # "At or above" allows this much, because most boxes arrive as float32.
MAX_PAIRS = 100_000_000  # A set like DOTA's has 200,000.
_LARGE_IMAGE = 4096  # Objects. With more, an image's search tree outgrows the cache.


class Pairs(NamedTuple):
    """Detections and objects that overlap, sorted by the detection's rank."""

    det: np.ndarray  # (pairs,) int32, the detection's rank
    obj: np.ndarray  # (pairs,) int32
    iou: np.ndarray  # (pairs,)

    def take(self, mask: np.ndarray) -> Pairs:
        rows = np.flatnonzero(mask)
        return Pairs(*(column.take(rows) for column in self))


@dataclass(frozen=True)
class Overlaps:
    """Everything after this point refers to a detection by its rank: 0 has the highest score."""

    detections: Detections  # In the order they are stored, not ranked.
    objects: Objects
    object_areas: np.ndarray
    order: np.ndarray  # Where the detection of each rank is stored.
    scores: np.ndarray  # By rank.
    labels: np.ndarray  # By rank.
    images: np.ndarray  # By rank.
    pairs: Pairs  # Of any two classes.

    @cached_property
    def areas(self) -> np.ndarray:
        """Each detection's area, by rank."""
        return geometry.outlines(self.detections.boxes)[1].take(self.order)

    @cached_property
    def same_class(self) -> np.ndarray:
        """Which pairs have one class on both sides."""
        return self.labels.take(self.pairs.det) == self.objects.labels.take(self.pairs.obj)

    @cached_property
    def candidates(self) -> Pairs:
        """The pairs that could be matches."""
        return self.pairs.take(self.same_class)

    @cached_property
    def coverage(self) -> np.ndarray:
        """For each candidate, the share of the detection's area that the object covers."""
        det, obj, iou = self.candidates
        own = self.areas.take(det)
        return iou * (own + self.object_areas.take(obj)) / (1 + iou) / own


def rank(scores: np.ndarray) -> np.ndarray:
    """Positions by descending score; equal scores keep their order.

    >>> rank(np.array([0.5, -1.0, 0.9, 0.5])).tolist()
    [2, 0, 3, 1]
    """
    # A radix sort, 32 bits at a time: several times faster than NumPy sorts floats stably.
    size = max(scores.itemsize, 4)
    bits = np.add(scores, 0, dtype=f'f{size}').view(f'i{size}')  # Adding 0 turns -0.0 into 0.0.
    np.bitwise_xor(bits, np.iinfo(bits.dtype).max, out=bits, where=bits >= 0)
    order, spare = np.arange(len(scores), dtype=np.int64), np.empty(len(scores), np.int64)
    for word in bits.astype(f'<i{size}', copy=False).view('<u4').reshape(-1, size // 4).T:
        _sort_by(np.ascontiguousarray(word, np.uint32), order, spare, np.zeros((3, 2048), np.int64))
    return order


@kernel
def _sort_by(keys: np.ndarray, order: np.ndarray, spare: np.ndarray, places: np.ndarray) -> None:
    """Sort ``order`` stably by its keys, in three digits of 11 bits."""
    for k in range(len(order)):
        spare[k] = np.int64(keys[order[k]]) << 32 | order[k]  # A key travels with its position.
    for k in range(len(keys)):
        for digit in range(3):
            places[digit, np.int64(keys[k]) >> 11 * digit & 2047] += 1
    for digit in range(3):
        total = 0
        for value in range(2048):
            places[digit, value], total = total, total + places[digit, value]
        source, target = (order, spare) if digit == 1 else (spare, order)
        for k in range(len(source)):
            value = (source[k] >> 32 & 0xFFFFFFFF) >> 11 * digit & 2047
            target[places[digit, value]] = source[k] & 0xFFFFFFFF if digit == 2 else source[k]
            places[digit, value] += 1


def find_overlaps(
    detections: Detections, objects: Objects, images: int, least: float | np.ndarray
) -> Overlaps:
    """Rank the detections and pair each with the objects of its image that it overlaps.

    Args:
        least: The lowest IoU of interest, for all objects or for each. Dropping the pairs below
            it keeps time and memory small when a poor model covers images with large boxes.
    """
    floor = np.maximum(np.zeros(len(objects.image)) + least - 2 * TOLERANCE, 0)
    threads = thread_count(len(detections.image))

    def ranked() -> tuple[np.ndarray, ...]:
        order = rank(detections.scores)
        columns = detections.scores, detections.labels, detections.image
        return (order, *(column.take(order) for column in columns))

    def searched() -> tuple[Any, ...]:
        tree = geometry.build_tree(objects.boxes, objects.image.searchsorted(np.arange(images + 1)))
        boxes, image, place = detections.boxes, detections.image, None
        if np.diff(tree.starts).max() > _LARGE_IMAGE and len(boxes):
            tour = _tour(boxes, image)
            boxes, image, place = boxes.take(tour, axis=0), image.take(tour), np.empty_like(tour)
            place[tour] = np.arange(len(tour))
        return (tree.areas, place, *_search(tree, floor, boxes, image, threads))

    found, (order, scores, labels, image) = run_all([searched, ranked], threads)
    areas, place, starts, partners, ious = found
    pairs = Pairs(np.empty_like(partners), np.empty_like(partners), np.empty_like(ious))
    _sort_pairs(order if place is None else place.take(order), starts, partners, ious, pairs)
    return Overlaps(detections, objects, areas, order, scores, labels, image, pairs)


def _tour(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """An order in which neighbours follow each other, so that the search stays in the cache."""
    points = np.ascontiguousarray(boxes.T[:2])
    x, y = np.interp(points, (points.min(), points.max()), (0, 255)).astype(np.uint8)
    return np.lexsort((x, y, image.astype(np.uint16)))


def _search(
    tree: geometry.Tree, floor: np.ndarray, boxes: np.ndarray, image: np.ndarray, threads: int
) -> tuple[np.ndarray, ...]:
    """Where each box's pairs start, their objects, and their IoUs."""
    counts = np.zeros(len(boxes) + 1, np.int32)
    step = max(len(boxes) if threads == 1 else -(-len(boxes) // (4 * threads)), 1)
    so_far = [0] * -(-len(boxes) // step)  # Each job adds to its own entry.

    def job(number: int) -> list[tuple[np.ndarray, np.ndarray]]:
        part, own = slice(number * step, (number + 1) * step), []
        for piece in geometry.search(tree, floor, boxes[part], image[part], counts[1:][part]):
            own.append(piece)
            so_far[number] += len(piece[0])
            if sum(so_far) > MAX_PAIRS:
                raise InputError(
                    f'the boxes overlap in more pairs than the limit of {MAX_PAIRS:,}: '
                    'do the boxes of many images share one id, or lie on one spot?'
                )
        return own

    jobs = [partial(job, number) for number in range(len(so_far))]
    pieces = (piece for part in run_all(jobs, threads) for piece in part)
    partners, ious = map(np.concatenate, zip((np.empty(0, np.int32), np.empty(0)), *pieces))
    return np.cumsum(counts, out=counts), partners, ious


@kernel
def _sort_pairs(
    order: np.ndarray,
    starts: np.ndarray,
    partners: np.ndarray,
    ious: np.ndarray,
    out: Pairs,
) -> None:
    size = 0
    for det in range(len(order)):
        for k in range(starts[order[det]], starts[order[det] + 1]):
            out.det[size], out.obj[size], out.iou[size] = det, partners[k], ious[k]
            size += 1


def overlaps_in_one_image(
    boxes: np.ndarray, scores: np.ndarray, objects: np.ndarray, ignored: np.ndarray, least: float
) -> Overlaps:
    """:func:`find_overlaps` for checked boxes of one image and one class."""
    zeros, object_zeros = np.zeros(len(boxes), np.int32), np.zeros(len(objects), np.int32)
    return find_overlaps(
        Detections(zeros, boxes, zeros, scores),
        Objects(object_zeros, objects, object_zeros, ignored),
        images=1,
        least=least,
    )


def box_iou(a: Any, b: Any) -> np.ndarray:
    """The exact IoU of every box in ``a`` with every box in ``b``.

    Args:
        a, b: Lists, arrays or tensors. Each side is 4 (x1 y1 x2 y2), 5 (cx cy w h radians)
            or 8 (four corners) wide.

    Returns:
        A float64 array of shape (len(a), len(b)).

    >>> box_iou([[0, 0, 4, 2]], [[2, 1, 2, 2, 0], [9, 9, 2, 2, 0]]).tolist()
    [[0.5, 0.0]]
    """
    a, b = checked_boxes(a, 'a'), checked_boxes(b, 'b')
    pairs = overlaps_in_one_image(a, np.zeros(len(a)), b, np.zeros(len(b), bool), 0).pairs
    matrix = np.zeros((len(a), len(b)))
    matrix[pairs.det, pairs.obj] = pairs.iou  # Equal scores leave the ranks in a's order.
    return matrix
