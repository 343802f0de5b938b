"""MMRotate's ``tpfp_default``, written anew and annotated: how TP, FP and FN come about.

For every detection, the rule decides whether it is

* a true positive (TP): it found an object that no detection with a higher score had found;
* a false positive (FP, 虚警): it found nothing, or it found something a second time;
* neither: it lies on an object that the data set asks us to ignore.

The objects that are left over are the false negatives (FN, 漏警). These three counts give

    miss rate (漏警率)        = FN / (TP + FN)    the share of objects that were not found
    false alarm rate (虚警率) = FP / (TP + FP)    the share of alarms that were wrong

There is no true negative (TN). A TN would be a box that rightly was not reported, and an image has
endlessly many of those. So the classifier's false positive rate, FP / (FP + TN), does not exist in
detection. False alarms are counted against the alarms raised, or per image (FPPI).

The rule has five steps. The names are MMRotate's, so a ground truth (``gt``) is a labelled object.

    1. Sort the detections by score, and measure their overlaps.    :func:`tpfpfn`
    2. Find each detection's best object.                           :func:`best_overlaps`
    3. In score order, let each detection choose an object.         :func:`_walk`
    4. Give the verdict, and mark the object as covered.            :func:`_walk`
    5. Count the objects that were never covered.                   :func:`count_fn`

:func:`tpfpfn` runs these steps for one image and one class; start reading there. ``evaluate`` and
the metric run the same functions once for a whole data set. That is safe because a detection is
only ever paired with objects of its own image and class.
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np

from .compiled import helper, kernel
from .data.records import as_array, checked_boxes, pack_scores
from .geometry.pairs import Pairs, pairs_in_one_image, rank
from .geometry.shapes import BOX_WIDTHS, areas, join
from .messages import InputError
from .values import IOU, RANGES, one_of

FP, TP, NEITHER = 0, 1, 2
NOBODY = -1
TOLERANCE = 1e-6  # "At or above the threshold" allows this much, as most boxes arrive as float32.
_TIE = 1e-12  # IoUs this close differ only by rounding.


class Overlaps(NamedTuple):
    """What MMRotate keeps in its matrix ``ious``. Detection 0 is the one with the highest score.

    Nearly all cells of that matrix are zero, so only the others are stored, row after row. Under a
    criterion other than IoU, a cell holds that criterion's measure of fit. Higher is always better.
    """

    row_starts: np.ndarray  # Detection i has the cells from row_starts[i] to row_starts[i + 1].
    gt_inds: np.ndarray  # For each cell, its object.
    ious: np.ndarray  # For each cell, its value.
    ious_max: np.ndarray  # For each detection, its highest IoU.
    ious_argmax: np.ndarray  # For each detection, the object with that IoU, or NOBODY.


class Rule(NamedTuple):
    """The settings of the rule. The arrays have one entry for each class."""

    iou_thr: np.ndarray  # The lowest IoU that counts as a fit.
    looks_further: np.ndarray  # COCO's rule in place of VOC's: see step 3.
    ignore_duplicates: bool = False


class Match(NamedTuple):
    """The outcome for each detection, in score order."""

    verdict: np.ndarray  # FP, TP or NEITHER
    matched_gt: np.ndarray  # The object that the verdict is about, or NOBODY.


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
    ranges = RANGES.check('area_ranges', [(None, None)] if area_ranges is None else area_ranges)
    rule = Rule(np.array([IOU.check('iou_thr', iou_thr) - TOLERANCE]), np.array([False]))
    gts = checked_boxes(gt_bboxes, 'gt_bboxes')
    ignored = checked_boxes(
        [] if gt_bboxes_ignore is None else gt_bboxes_ignore, 'gt_bboxes_ignore'
    )
    dets, scores = _split_scores(det_bboxes, box_type, gts)

    # Ignored objects take part in the matching like any other, so they are stacked below the rest.
    gt_ignored = np.arange(len(gts) + len(ignored)) >= len(gts)
    gt_crowd = np.zeros(len(gt_ignored), bool)  # MMRotate knows no crowds.
    gts = join([gts, ignored])

    # Step 1. `sort_inds` lists the detections from the highest score to the lowest, with equal
    # scores in the order given. `pairs` lists each detection and object that overlap.
    sort_inds = rank(scores)
    pairs = pairs_in_one_image(dets, sort_inds, gts)
    overlaps = best_overlaps(pairs, len(dets), gt_crowd)  # Step 2.
    result = match(overlaps, np.zeros(len(dets), np.int32), gt_ignored, gt_crowd, rule)  # 3 and 4.

    gt_areas = areas(gts)
    det_areas = counted_as(result, areas(dets)[sort_inds], gt_areas)
    tp, fp = np.zeros((2, len(ranges), len(dets)), np.float32)
    fn = np.zeros(len(ranges), np.int64)
    for k, (low, high) in enumerate(ranges):
        in_range = is_within(det_areas, low, high)
        tp[k, sort_inds] = in_range & (result.verdict == TP)
        fp[k, sort_inds] = in_range & (result.verdict == FP)
        num_gts = np.count_nonzero(is_within(gt_areas, low, high) & ~gt_ignored)
        fn[k] = count_fn(num_gts, np.count_nonzero(tp[k]))  # Step 5.
    return tp, fp, fn


def best_overlaps(pairs: Pairs, num_dets: int, gt_crowd: np.ndarray) -> Overlaps:
    """Step 2: ``ious.max(axis=1)`` and ``ious.argmax(axis=1)``, without the matrix."""
    row_starts, ious_max, ious_argmax = _best_overlaps(*pairs, num_dets, gt_crowd)
    return Overlaps(row_starts, pairs.obj, pairs.fit, ious_max, ious_argmax)


@kernel
def _best_overlaps(
    det_inds: np.ndarray, gt_inds: np.ndarray, ious: np.ndarray, num_dets: int, gt_crowd: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    row_starts = np.zeros(num_dets + 1, np.int32)
    ious_max = np.full(num_dets, -np.inf)
    ious_argmax = np.full(num_dets, NOBODY, np.int32)
    for cell in range(len(ious)):
        i, gt, iou = det_inds[cell], gt_inds[cell], ious[cell]
        row_starts[i + 1] += 1
        # A crowd is no single object, so it is nobody's best one. On a tie the object listed first
        # wins, as with argmax, and ordinary objects are listed before ignored ones.
        wins_tie = iou >= ious_max[i] - _TIE and gt < ious_argmax[i]
        if not gt_crowd[gt] and (iou > ious_max[i] + _TIE or wins_tie):
            ious_max[i], ious_argmax[i] = iou, gt
    for i in range(num_dets):
        row_starts[i + 1] += row_starts[i]
    return row_starts, ious_max, ious_argmax


def match(
    overlaps: Overlaps,
    det_labels: np.ndarray,
    gt_ignored: np.ndarray,
    gt_crowd: np.ndarray,
    rule: Rule,
) -> Match:
    """Steps 3 and 4: give every detection its verdict. A crowd is also in ``gt_ignored``."""
    return Match(*_walk(overlaps, det_labels, ~gt_ignored, gt_ignored, gt_crowd, rule))


@kernel
def _walk(
    overlaps: Overlaps,
    det_labels: np.ndarray,
    gt_ordinary: np.ndarray,
    gt_ignored: np.ndarray,
    gt_crowd: np.ndarray,
    rule: Rule,
) -> tuple[np.ndarray, np.ndarray]:
    row_starts, gt_inds, ious, ious_max, ious_argmax = overlaps
    iou_thrs, looks_further, ignore_duplicates = rule
    verdict = np.full(len(det_labels), FP, np.int8)  # Until the detection finds something.
    matched_gt = np.full(len(det_labels), NOBODY, np.int32)
    gt_covered = np.zeros(len(gt_ignored), np.bool_)  # Whether a detection has taken the object.

    # The most confident detection chooses first. A verdict therefore never depends on lower
    # scores, and raising the score threshold only removes detections from the end of the line.
    # That is why one walk gives the counts at every threshold.
    for i in range(len(det_labels)):
        row = row_starts[i], row_starts[i + 1]
        if row[0] == row[1]:
            continue  # No object is near.
        iou_thr, is_coco = iou_thrs[det_labels[i]], looks_further[det_labels[i]]

        # Step 3: choose an object.
        #
        # In PASCAL VOC and MMRotate, a detection looks only at its best object, and does not ask
        # whether that is still free. If it is taken, the detection becomes a duplicate even when
        # a free neighbour also fits. This is why ships that are moored side by side get missed.
        gt = ious_argmax[i] if ious_max[i] >= iou_thr else NOBODY

        # In COCO and Caltech, it looks further. It takes the best ordinary object that is still
        # free or, when there is none, the best ignored one.
        if is_coco:
            free = _best_free(row, gt_inds, ious, iou_thr, gt_ordinary, gt_covered)
            if free == NOBODY:
                free = _best_free(row, gt_inds, ious, iou_thr, gt_ignored, gt_covered)
            if free != NOBODY:
                gt = free

        # Under either rule, a crowd absorbs a detection that would be a false alarm. A crowd's
        # cell holds the share of the detection that it covers, since their IoU would be tiny.
        if gt == NOBODY or gt_covered[gt]:
            crowd = _best_free(row, gt_inds, ious, iou_thr, gt_crowd, gt_covered)
            if crowd != NOBODY:
                gt = crowd

        # Step 4: the verdict.
        matched_gt[i] = gt
        if gt == NOBODY:
            # It fits nothing well enough: a false alarm.
            verdict[i] = FP
        elif gt_covered[gt]:
            # A higher score has taken the object. One object is one hit, so a duplicate is a
            # false alarm, even if it fits better than the detection that came first.
            verdict[i] = NEITHER if ignore_duplicates else FP
        elif gt_ignored[gt]:
            # Finding a difficult object or a crowd earns nothing and costs nothing, and any
            # number of detections may lie on it. COCO's size ranges are the one exception: they
            # ignore the objects of other sizes, and each of those excuses only one detection.
            verdict[i] = NEITHER
            gt_covered[gt] = is_coco and not gt_crowd[gt]
        else:
            # The first detection to reach an ordinary object takes it.
            verdict[i] = TP
            gt_covered[gt] = True
    return verdict, matched_gt


@helper
def _best_free(
    row: tuple[int, int],
    gt_inds: np.ndarray,
    ious: np.ndarray,
    iou_thr: float,
    among: np.ndarray,
    gt_covered: np.ndarray,
) -> int:
    """Of the objects ``among`` that fit and are not covered, the one with the highest IoU.

    On a tie the object listed last wins, as in pycocotools.
    """
    best, best_iou = NOBODY, -np.inf
    for cell in range(row[0], row[1]):
        gt, iou = gt_inds[cell], ious[cell]
        is_better = iou > best_iou + _TIE or (iou >= best_iou - _TIE and gt > best)
        if among[gt] and not gt_covered[gt] and iou >= iou_thr and is_better:
            best, best_iou = gt, iou
    return best


def count_fn(num_gts: Any, tp: Any) -> Any:
    """Step 5, which MMRotate lacks: the number of misses. Every FN that we report comes from here.

    Each TP covered exactly one ordinary object, and no object was covered twice. So the objects
    that nobody covered need no loop of their own. This holds for any group of objects with the
    hits on them: a class, a scene, a size range, or the hits above a score threshold.

    Args:
        num_gts: The number of ordinary objects. Ignored ones can be neither found nor missed.
        tp: The number of hits on them. Both may be arrays.
    """
    return num_gts - tp


def counted_as(result: Match, det_values: np.ndarray, gt_values: np.ndarray) -> np.ndarray:
    """The area, or other property, that decides in which range each detection counts.

    Objects were chosen without regard to size. A detection that reached one, as a hit or as a
    duplicate, counts where that object does, so that step 5 holds in every range. One that reached
    none has only its own size to go by.
    """
    values, reached = det_values.copy(), np.flatnonzero(result.matched_gt != NOBODY)
    values[reached] = gt_values.take(result.matched_gt.take(reached))
    return values


def is_within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which values lie in [low, high). Rounding must not move a turned 32 x 32 box below 1024."""
    return (values >= low * (1 - 1e-9)) & (values < high * (1 - 1e-9))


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
    widths = [BOX_WIDTHS[one_of(*BOX_WIDTHS).check('box_type', box_type)]]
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
