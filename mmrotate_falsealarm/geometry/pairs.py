"""Detections in score order, and the objects near each one: computed once an evaluation."""

from __future__ import annotations

from functools import partial
from typing import NamedTuple

import numpy as np

from ..compiled import kernel, run_all, thread_count
from ..messages import InputError
from . import polygons

NOBODY = -1  # In place of an object.
TIE = 1e-12  # IoUs this close differ only by rounding.
MAX_PAIRS = 100_000_000  # A set like DOTA's has 200,000.
_DIGIT = 11  # Bits. The counts of so many values stay in the cache.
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
    # Each key is 32 bits that rise as the score falls, followed by the position.
    with np.errstate(over='ignore'):
        bits = np.subtract(0, scores, dtype=np.float32).view(np.int32)  # Never -0.0.
    halves = np.empty((len(scores), 2), '<i4')  # The low and the high one.
    halves[:, 0] = np.arange(len(scores), dtype=np.int32)
    halves[:, 1] = bits ^ (bits >> 31 | -(2**31))
    keys, order = halves.view('<i8').ravel(), np.empty(len(scores), np.int64)
    for shift in range(32, 64, _DIGIT):  # Sorting digit by digit is far faster than comparing.
        _sort_by_digit(keys, shift, np.zeros((1 << _DIGIT) + 1, np.uint32), order)
        keys, order = order, keys
    order = np.bitwise_and(keys, 0xFFFFFFFF, out=keys)
    if scores.itemsize > 4:  # Scores that float32 cannot tell apart are still to be ordered.
        order = order.take(np.argsort(-scores.take(order), kind='stable'))
    return order


@kernel
def _sort_by_digit(keys: np.ndarray, shift: int, edges: np.ndarray, into: np.ndarray) -> None:
    for key in keys:
        edges[(key >> shift & (1 << _DIGIT) - 1) + 1] += 1
    for k in range(1, len(edges)):
        edges[k] += edges[k - 1]
    for key in keys:
        digit = key >> shift & (1 << _DIGIT) - 1
        into[edges[digit]] = key
        edges[digit] += 1


def places_in_group(groups: np.ndarray, labels: np.ndarray | None = None) -> np.ndarray:
    """For each entry, how many of its group, and of its label there, come before it.

    >>> places_in_group(np.array([7, 3, 7, 7, 3])).tolist()
    [0, 0, 1, 2, 1]
    """
    order, edges = grouped(groups, int(groups.max(initial=0)) + 1)
    places = np.empty(len(groups), np.int32)
    if labels is None:  # Then a first run need not compile the kernel.
        places[order] = np.arange(len(order), dtype=np.int32)
        return places - edges.astype(np.int32).take(groups)
    seen = np.zeros(labels.max(initial=0) + 1, np.int32)
    _place(np.ascontiguousarray(labels, np.int32), order, edges, seen, places)
    return places


def is_one_in_each(groups: np.ndarray, values: np.ndarray) -> bool:
    """Whether the rows of each group all have one value."""
    of_groups = np.zeros(int(groups.max(initial=0)) + 1, values.dtype)
    of_groups[groups] = values
    return bool((of_groups[groups] == values).all())


def grouped(group: np.ndarray, groups: int) -> tuple[np.ndarray, np.ndarray]:
    """The rows in the order of their groups, and where each group begins and the last one ends.

    Rows of the group -1 come before them all.
    """
    assert group.min(initial=0) >= -1 and group.max(initial=-1) < groups  # No kernel checks it.
    order, edges = np.empty(len(group), np.intp), np.zeros(groups + 2, np.int64)
    _sort_by_counting(np.require(group, np.int32, ['C', 'W']), order, edges)
    return order, edges[:-1]


@kernel
def _sort_by_counting(group: np.ndarray, order: np.ndarray, edges: np.ndarray) -> None:
    for row in range(len(group)):
        edges[group[row] + 2] += 1
    for k in range(1, len(edges)):
        edges[k] += edges[k - 1]
    for row in range(len(group)):  # Each group's entry moves from its start to its end.
        order[edges[group[row] + 1]] = row
        edges[group[row] + 1] += 1


@kernel
def _place(
    labels: np.ndarray, order: np.ndarray, edges: np.ndarray, seen: np.ndarray, places: np.ndarray
) -> None:
    for group in range(len(edges) - 1):
        for k in range(edges[group], edges[group + 1]):
            places[order[k]] = seen[labels[order[k]]]
            seen[labels[order[k]]] += 1
        for k in range(edges[group], edges[group + 1]):
            seen[labels[order[k]]] = 0


class Partners(NamedTuple):
    """The objects near each detection, in the order in which the search found them."""

    starts: np.ndarray  # Where the pairs of each place begin.
    obj: np.ndarray
    iou: np.ndarray
    place: np.ndarray | None  # Of each detection, if the search did not take them as stored.

    def ranked(self, order: np.ndarray) -> Pairs:
        """``order`` says where the detection of each rank is stored."""
        places = order if self.place is None else self.place.take(order)
        counts = np.diff(self.starts)[places]
        ranks = np.flatnonzero(counts != 0)  # Many detections are near no object.
        counts, starts = counts.take(ranks), self.starts.take(places.take(ranks))
        rows = np.repeat(starts - (np.cumsum(counts) - counts), counts) + np.arange(len(self.obj))
        det = np.repeat(ranks.astype(np.int32), counts)
        return Pairs(det, self.obj[rows], self.iou[rows])


def find_partners(
    boxes: np.ndarray, image: np.ndarray, tree: polygons.Tree, least: np.ndarray
) -> Partners:
    """Pair each detection with its neighbours among the objects of its image, by IoU.

    Args:
        boxes, image: Of the detections.
        tree: The objects, with a group for each image.
        least: For each object, the lowest IoU of interest. Dropping the pairs below it keeps time
            and memory small when a poor model covers images with large boxes.
    """
    place = None
    if np.diff(tree.starts).max() > _LARGE_IMAGE and len(boxes):
        tour = _tour(boxes, image)
        place = np.empty_like(tour)
        place[tour] = np.arange(len(tour))
        boxes, image = boxes.take(tour, axis=0), image.take(tour)
    return Partners(*_search(tree, least, boxes, image, thread_count(len(boxes))), place)


def pairs_in_one_image(boxes: np.ndarray, order: np.ndarray, objects: np.ndarray) -> Pairs:
    """Every overlap between the detections and the objects of a single image."""
    zeros = np.zeros(len(objects))
    tree = polygons.build_tree(objects, np.array([0, len(objects)]), zeros)
    return find_partners(boxes, np.zeros(len(boxes), np.int32), tree, zeros).ranked(order)


def _tour(boxes: np.ndarray, image: np.ndarray) -> np.ndarray:
    """An order in which neighbours follow each other, so that the search stays in the cache."""
    points = np.ascontiguousarray(boxes.T[:2])
    x, y = np.interp(points, (points.min(), points.max()), (0, 255)).astype(np.uint8)
    return np.lexsort((x, y, image.astype(np.uint16)))


def _search(
    tree: polygons.Tree, least: np.ndarray, boxes: np.ndarray, image: np.ndarray, threads: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where each box's pairs start, their objects, and their IoUs."""
    counts = np.zeros(len(boxes) + 1, np.int32)
    step = max(len(boxes) if threads == 1 else -(-len(boxes) // (4 * threads)), 1)
    so_far = [0] * -(-len(boxes) // step)  # Each job adds to its own entry.

    def job(number: int) -> list[tuple[np.ndarray, np.ndarray]]:
        part, pieces = slice(number * step, (number + 1) * step), []
        for piece in polygons.search(tree, least, boxes[part], image[part], counts[1:][part]):
            pieces.append(piece)
            so_far[number] += len(piece[0])
            if sum(so_far) > MAX_PAIRS:
                raise InputError(
                    f'the boxes overlap in more pairs than the limit of {MAX_PAIRS:,}: '
                    'do the boxes of many images share one id, or lie on one spot?'
                )
        return pieces

    jobs = [partial(job, number) for number in range(len(so_far))]
    pieces = (piece for part in run_all(jobs, threads) for piece in part)
    partners, ious = map(np.concatenate, zip((np.empty(0, np.int32), np.empty(0)), *pieces))
    return np.cumsum(counts, out=counts), partners, ious


def best_overlaps(pairs: Pairs, num_dets: int) -> tuple[np.ndarray, np.ndarray]:
    """``ious.max(axis=1)`` and ``ious.argmax(axis=1)``, from only the cells that are not 0."""
    ious_max, ious_argmax = np.full(num_dets, -np.inf), np.full(num_dets, NOBODY, np.int32)
    _keep_best(pairs, ious_max, ious_argmax)
    return ious_max, ious_argmax


@kernel
def _keep_best(pairs: Pairs, ious_max: np.ndarray, ious_argmax: np.ndarray) -> None:
    for cell in range(len(pairs.det)):
        i, gt, iou = pairs.det[cell], pairs.obj[cell], pairs.fit[cell]
        # On a tie the object listed first wins, and ordinary ones are listed before ignored ones.
        if iou > ious_max[i] + TIE or (iou >= ious_max[i] - TIE and gt < ious_argmax[i]):
            ious_max[i], ious_argmax[i] = iou, gt
