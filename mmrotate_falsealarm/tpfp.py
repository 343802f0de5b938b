"""The matching rule, annotated: how TP, FP and FN come about.

This is our own version of MMRotate's ``tpfp_default``. Given one image and one class, the rule
decides for every detection whether it is

* a true positive (TP): it found an object that no better-scoring detection had found;
* a false positive (FP, 虚警): it found nothing, or found something a second time;
* neither: it lies on an object that the data set asks us to ignore.

The objects left over are the false negatives (FN, 漏警). From these three counts:

    miss rate (漏警率)        = FN / (TP + FN)    the share of objects that were not found
    false alarm rate (虚警率) = FP / (TP + FP)    the share of alarms that were wrong

There is no true negative (TN). A TN would be a box that rightly was not reported, and an image has
endlessly many of those. So the classifier's false positive rate, FP / (FP + TN), does not exist in
detection, and false alarms are counted against the alarms raised, or per image (FPPI).

``tpfp_default``, ``tpfpfn``, ``evaluate`` and the metric all run :func:`_walk`. It serves a whole
data set in one pass: a detection is only ever paired with objects of its own image and class, so
images and classes cannot disturb each other.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .boxes import BOX_WIDTHS, as_array, checked_boxes, join_boxes, pack_scores
from .compiled import helper, kernel
from .options import InputError, one_of, parse_iou, parse_ranges
from .overlaps import TOLERANCE, Overlaps, Pairs, overlaps_in_one_image

FP, TP, NEITHER = 0, 1, 2
NOBODY = -1
_TIE = 1e-12  # IoUs this close differ only by rounding.


class Match(NamedTuple):
    """The outcome for each detection, by rank."""

    verdict: np.ndarray  # FP, TP or NEITHER
    target: np.ndarray  # The object that the verdict is about, or NOBODY.


@kernel
def _walk(
    pairs: Pairs,
    coverage: np.ndarray,
    needed: np.ndarray,
    ignored: np.ndarray,
    coco: bool,
    taken: np.ndarray,
    out: Match,
) -> None:
    # Step 1: overlaps. MMRotate fills a detections x objects matrix of IoUs. `pairs` lists the
    # cells that are not (nearly) zero. A detection that is not listed touches no object, and keeps
    # the verdict that all start with: FP.
    #
    # Step 2: score order. The most confident detection chooses first. A verdict therefore never
    # depends on lower scores, and raising the score threshold only removes detections from the
    # end of the line: one walk gives the counts at every threshold.
    stop = 0
    while stop < len(pairs.det):
        start, det = stop, pairs.det[stop]
        while stop < len(pairs.det) and pairs.det[stop] == det:
            stop += 1

        # Step 3: choose one object among those that this detection overlaps.
        if coco:
            obj = _best_free(pairs, start, stop, coverage, needed, ignored, taken)
        else:
            obj = _best_overlap(pairs, start, stop, needed)
        out.target[det] = obj

        # Step 4: the verdict.
        if obj == NOBODY:
            # It fits nothing well enough: a false alarm.
            out.verdict[det] = FP
        elif ignored[obj]:
            # A difficult object or a crowd. Finding it earns nothing and costs nothing, and it is
            # never taken, so any number of detections may lie on it.
            out.verdict[det] = NEITHER
        elif not taken[obj]:
            # The first detection to reach this object takes it.
            taken[obj] = True
            out.verdict[det] = TP
        else:
            # A higher score has taken it. One object is one hit, so a duplicate is a false alarm,
            # even if it fits better than the detection that came first.
            out.verdict[det] = FP

    # Step 5: FN. Every TP took exactly one ordinary object, and none was taken twice. So the
    # objects that nobody took number (ordinary objects - TP), and need no loop of their own.


@helper
def _best_overlap(pairs: Pairs, start: int, stop: int, needed: np.ndarray) -> int:
    """PASCAL VOC and MMRotate: the object with the highest IoU, if that reaches the threshold.

    The detection does not ask whether the object is free. If it is taken, the detection becomes a
    duplicate, even when a free neighbour also fits: this is why moored ships get missed. On a tie
    the object listed first wins, and ordinary objects are listed before ignored ones.
    """
    best, best_iou = pairs.obj[start], pairs.iou[start]
    for k in range(start + 1, stop):
        obj, iou = pairs.obj[k], pairs.iou[k]
        if iou > best_iou + _TIE or (iou >= best_iou - _TIE and obj < best):
            best, best_iou = obj, iou
    return best if best_iou >= needed[best] else NOBODY


@helper
def _best_free(
    pairs: Pairs,
    start: int,
    stop: int,
    coverage: np.ndarray,
    needed: np.ndarray,
    ignored: np.ndarray,
    taken: np.ndarray,
) -> int:
    """COCO and Caltech: the best free object; else an ignored box; else a taken object.

    An ignored box may be a whole crowd, so it is measured by how much of the detection it covers.
    On a tie the object listed last wins, as in pycocotools.
    """
    best, best_choice, best_fit = NOBODY, 0, 0.0
    for k in range(start, stop):
        obj = pairs.obj[k]
        fit = coverage[k] if ignored[obj] else pairs.iou[k]
        choice = 2 if ignored[obj] else 1 if taken[obj] else 3
        if fit < needed[obj] or choice < best_choice:
            continue
        if choice > best_choice or fit > best_fit + _TIE or (fit >= best_fit - _TIE and obj > best):
            best, best_choice, best_fit = obj, choice, fit
    return best


def match(
    overlaps: Overlaps, iou_thrs: np.ndarray, matching: str = 'voc', pairs: Pairs | None = None
) -> Match:
    """Give every detection its verdict.

    Args:
        iou_thrs: The IoU threshold of each class.
        pairs: Ordinary objects that detections may take, in place of those of their own class.
    """
    objects, n = overlaps.objects, len(overlaps.order)
    coco = matching == 'coco'
    covers = coco and pairs is None and objects.ignored.any()
    out = Match(np.full(n, FP, np.int8), np.full(n, NOBODY, np.int32))
    _walk(
        overlaps.candidates if pairs is None else pairs,
        overlaps.coverage if covers else np.empty(0),
        needed_iou(iou_thrs, objects.labels),
        objects.ignored,
        coco,
        np.zeros(len(objects.labels), bool),
        out,
    )
    return out


def needed_iou(iou_thrs: np.ndarray, labels: np.ndarray) -> np.ndarray:
    """The lowest IoU that fits each of these objects."""
    return (iou_thrs - TOLERANCE).take(labels)


def within(
    overlaps: Overlaps, result: Match, low: float, high: float
) -> tuple[np.ndarray, np.ndarray]:
    """The verdicts when only areas in [low, high) count, and the objects that then count.

    Objects were chosen without regard to size. A detection that reached one, as a hit or as a
    duplicate, counts if that object is in the range. One that reached none has only its own size
    to go by.
    """

    def inside(areas: np.ndarray) -> np.ndarray:
        # Rounding in the corners must not move a turned 32 x 32 box below 32 squared.
        return (areas >= low * (1 - 1e-9)) & (areas < high * (1 - 1e-9))

    objects = inside(overlaps.object_areas)
    counts = inside(overlaps.areas)
    reached = result.target != NOBODY
    counts[reached] = objects[result.target[reached]]
    return np.where(counts, result.verdict, np.int8(NEITHER)), objects & ~overlaps.objects.ignored


def tpfpfn(
    det_bboxes: Any,
    gt_bboxes: Any,
    gt_bboxes_ignore: Any = None,
    iou_thr: float = 0.5,
    box_type: Any = 'rbox',
    area_ranges: Any = None,
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Mark the detections of one image and class as TP or FP, and count the FN.

    Args:
        det_bboxes: (m, 6) for ``'rbox'``, (m, 9) for ``'qbox'`` or (m, 5) for ``'hbox'``, with
            the score in the last column.
        gt_bboxes: (n, 4 | 5 | 8) ordinary objects.
        gt_bboxes_ignore: (k, 4 | 5 | 8) ignored objects.
        iou_thr: The IoU that a match needs.
        box_type: The kind of ``det_bboxes``. MMRotate 0.3.4 passes ``area_ranges`` in this place.
        area_ranges: ``[(low, high), ...]`` in square pixels. By default one range holds all sizes.

    Returns:
        ``tp`` and ``fp``, float32 arrays of 0 and 1 with shape (ranges, m), in the order of
        ``det_bboxes``; and ``fn``, with one count for each range.

    Two ships, and two detections on the same one: a hit, a duplicate and a miss.

    >>> ships = [[50, 50, 20, 10, 0], [90, 50, 20, 10, 0]]
    >>> tp, fp, fn = tpfpfn([[51, 50, 20, 10, 0, 0.8], [50, 50, 20, 10, 0, 0.9]], ships)
    >>> tp.tolist(), fp.tolist(), fn.tolist()
    ([[0.0, 1.0]], [[1.0, 0.0]], [1])
    """
    if not isinstance(box_type, str) and area_ranges is None:
        box_type, area_ranges = 'rbox', box_type
    ranges = parse_ranges('area_ranges', [(None, None)] if area_ranges is None else area_ranges)
    iou_thr = parse_iou('iou_thr', iou_thr)
    ordinary = checked_boxes(gt_bboxes, 'gt_bboxes')
    ignored = checked_boxes(
        [] if gt_bboxes_ignore is None else gt_bboxes_ignore, 'gt_bboxes_ignore'
    )
    boxes, scores = _split_scores(det_bboxes, box_type, ordinary)

    is_ignored = np.arange(len(ordinary) + len(ignored)) >= len(ordinary)
    overlaps = overlaps_in_one_image(
        boxes, scores, join_boxes([ordinary, ignored]), is_ignored, iou_thr
    )
    result = match(overlaps, np.array([iou_thr]))

    tp, fp = np.zeros((2, len(ranges), len(boxes)), np.float32)
    fn = np.zeros(len(ranges), np.int64)
    for row, (low, high) in enumerate(ranges):
        verdict, counted = within(overlaps, result, low, high)
        tp[row, overlaps.order] = verdict == TP
        fp[row, overlaps.order] = verdict == FP
        fn[row] = np.count_nonzero(counted) - np.count_nonzero(verdict == TP)  # Step 5.
    return tp, fp, fn


def tpfp_default(
    det_bboxes: Any,
    gt_bboxes: Any,
    gt_bboxes_ignore: Any = None,
    iou_thr: float = 0.5,
    box_type: Any = 'rbox',
    area_ranges: Any = None,
) -> tuple[np.ndarray, np.ndarray]:
    """:func:`tpfpfn` without ``fn``: a stand-in for MMRotate's function of this name."""
    return tpfpfn(det_bboxes, gt_bboxes, gt_bboxes_ignore, iou_thr, box_type, area_ranges)[:2]


def _split_scores(det_bboxes: Any, box_type: str, objects: np.ndarray) -> tuple[np.ndarray, ...]:
    widths = [BOX_WIDTHS[one_of(*BOX_WIDTHS)('box_type', box_type)]]
    if box_type == 'rbox':  # The default, so it may just not have been given.
        widths += [8, objects.shape[1]]
    rows = as_array(det_bboxes)
    if rows.size == 0:
        return np.empty((0, 4)), np.empty(0)
    if rows.ndim != 2 or rows.shape[1] - 1 not in widths:
        raise InputError(
            f'det_bboxes: expected shape (m, {widths[0] + 1}) for box_type {box_type!r}, '
            f'with the score last, found {rows.shape}'
        )
    boxes, scores = checked_boxes(rows[:, :-1], 'det_bboxes'), pack_scores([rows[:, -1]])
    if not np.isfinite(scores).all():
        raise InputError('det_bboxes: a score is not a finite number')
    return boxes, scores
