"""Detections in score order, and the objects near each one: computed once an evaluation."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..compiled import kernel, run_all, thread_count
from ..messages import InputError
from . import polygons

MAX_PAIRS = 100_000_000  # A set like DOTA's has 200,000.
_LARGE_IMAGE = 4096  # Objects. With more, an image's search tree outgrows the cache.


class Pairs(NamedTuple):
    """Detections and objects that lie near each other, sorted by the detection's rank."""

    det: np.ndarray  # (pairs,) int32, the detection's rank: 0 has the highest score
    obj: np.ndarray  # (pairs,) int32
    fit: np.ndarray  # (pairs,) how well they fit, such as their IoU. Higher is better.

    def take(self, mask: np.ndarray) -> Pairs:
        rows = np.flatnonzero(mask)
        return Pairs(*(column.take(rows) for column in self))


def rank(scores: np.ndarray) -> np.ndarray:
    """Positions by descending score; equal scores keep their order.

    >>> rank(np.array([0.5, -1.0, 0.9, 0.5])).tolist()
    [2, 0, 3, 1]
    """
    # NumPy sorts integers much faster than it sorts floats stably. So each key is 32 bits that
    # rise as the score falls, followed by the position.
    with np.errstate(over='ignore'):
        bits = np.subtract(0, scores, dtype=np.float32).view(np.int32)  # Never -0.0.
    keys = np.empty((len(scores), 2), '<i4')  # The low and the high half of each.
    keys[:, 0], keys[:, 1] = (
        np.arange(len(scores), dtype=np.int32),
        bits ^ (bits >> 31 & 0x7FFFFFFF),
    )
    order = keys.view('<i8').ravel()
    order.sort()
    order &= 0xFFFFFFFF
    if scores.itemsize > 4:  # Scores that float32 cannot tell apart are still to be ordered.
        order = order.take(np.argsort(-scores.take(order), kind='stable'))
    return order


def find_pairs(
    boxes: np.ndarray, image: np.ndarray, order: np.ndarray, tree: polygons.Tree, least: np.ndarray
) -> Pairs:
    """Pair each detection with its neighbours among the objects of its image, by IoU.

    Args:
        boxes, image: Of the detections.
        order: Where the detection of each rank is stored.
        tree: The objects, with a group for each image.
        least: For each object, the lowest IoU of interest. Dropping the pairs below it keeps time
            and memory small when a poor model covers images with large boxes.
    """
    if np.diff(tree.starts).max() > _LARGE_IMAGE and len(boxes):
        tour = _tour(boxes, image)
        place = np.empty_like(tour)
        place[tour] = np.arange(len(tour))
        boxes, image, order = boxes.take(tour, axis=0), image.take(tour), place.take(order)
    starts, partners, ious = _search(tree, least, boxes, image, thread_count(len(boxes)))
    pairs = Pairs(np.empty_like(partners), np.empty_like(partners), np.empty_like(ious))
    _sort_pairs(order, starts, partners, ious, *pairs)
    return pairs


def pairs_in_one_image(boxes: np.ndarray, order: np.ndarray, objects: np.ndarray) -> Pairs:
    """:func:`find_pairs` for the boxes of a single image, with every overlap."""
    zeros = np.zeros(len(objects))
    tree = polygons.build_tree(objects, np.array([0, len(objects)]), zeros)
    return find_pairs(boxes, np.zeros(len(boxes), np.int32), order, tree, zeros)


def _tour(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """An order in which neighbours follow each other, so that the search stays in the cache."""
    points = np.ascontiguousarray(boxes.T[:2])
    x, y = np.interp(points, (points.min(), points.max()), (0, 255)).astype(np.uint8)
    return np.lexsort((x, y, image.astype(np.uint16)))


def _search(
    tree: polygons.Tree, least: np.ndarray, boxes: np.ndarray, image: np.ndarray, threads: int
) -> tuple[np.ndarray, ...]:
    """Where each box's pairs start, their objects, and their IoUs."""
    counts = np.zeros(len(boxes) + 1, np.int32)
    step = max(len(boxes) if threads == 1 else -(-len(boxes) // (4 * threads)), 1)
    so_far = [0] * -(-len(boxes) // step)  # Each job adds to its own entry.

    def job(number: int) -> list[tuple[np.ndarray, np.ndarray]]:
        part, own = slice(number * step, (number + 1) * step), []
        for piece in polygons.search(tree, least, boxes[part], image[part], counts[1:][part]):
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
    det: np.ndarray,
    obj: np.ndarray,
    fit: np.ndarray,
) -> None:
    size = 0
    for number in range(len(order)):
        for k in range(starts[order[number]], starts[order[number] + 1]):
            det[size], obj[size], fit[size] = number, partners[k], ious[k]
            size += 1
