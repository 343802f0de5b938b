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

The names in this file are MMRotate's, so a ground truth (``gt``) is a labelled object.
:func:`tpfp_loop` is the loop, :func:`count_fn` adds the misses, and :func:`tpfpfn` runs both for
one image and class. The metric runs the same two functions once for a whole data set. That is safe
because a detection is only ever paired with objects of its own image and class.

Where this differs from MMRotate's function:

* It counts FN.
* The IoU is exact, and "at or above the threshold" allows for the rounding of float32 boxes.
* Equal scores keep the order in which they were given. MMRotate's sort is not stable.
* ``area_ranges`` works for every kind of box. MMRotate raises NotImplementedError.
* The loop gives one outcome for each detection. The arrays ``tp`` and ``fp`` are made afterwards.
"""

from __future__ import annotations

from typing import Any

import numpy as np

from .compiled import kernel
from .data.arrays import checked_boxes, checked_detections
from .geometry.pairs import NOBODY, best_overlaps, pairs_in_one_image, rank
from .geometry.shapes import areas, join
from .option_types import IOU, RANGES

FP, TP, NEITHER = 0, 1, 2
TOLERANCE = 1e-6  # "At or above the threshold" allows this much, as most boxes arrive as float32.


@kernel
def tpfp_loop(
    ious_max: np.ndarray, ious_argmax: np.ndarray, iou_thr: np.ndarray, gt_ignored: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Give each detection its outcome (FP, TP or NEITHER), and the object that it reached.

    Args:
        ious_max, ious_argmax: For each detection, from the highest score to the lowest: its highest
            IoU with any object, and that object.
        iou_thr: For each detection, the IoU that it needs.
        gt_ignored: For each object, whether the data set asks us to ignore it.
    """
    outcome = np.empty(len(ious_max), np.int8)
    matched_gt = np.empty(len(ious_max), np.int32)
    gt_covered = np.zeros(len(gt_ignored), np.bool_)  # Whether a detection has taken the object.

    # The most confident detection chooses first. An outcome therefore never depends on lower
    # scores, and raising the score threshold only removes detections from the end of the line.
    # That is why one loop gives the counts at every threshold.
    for i in range(len(ious_max)):
        if ious_max[i] < iou_thr[i]:
            # It fits no object well enough: a false alarm.
            outcome[i], matched_gt[i] = FP, NOBODY
            continue

        # A detection looks only at its best object, and does not ask whether that is still free.
        gt = matched_gt[i] = ious_argmax[i]
        if gt_ignored[gt]:
            # Finding a difficult object earns nothing and costs nothing, however often it is found.
            outcome[i] = NEITHER
        elif gt_covered[gt]:
            # A higher score has taken the object. One object is one hit, so this duplicate is a
            # false alarm, even if it fits better, and even if a free neighbour fits too. This is
            # why ships that are moored side by side get missed.
            outcome[i] = FP
        else:
            # The first detection to reach an ordinary object takes it.
            outcome[i] = TP
            gt_covered[gt] = True
    return outcome, matched_gt


def count_fn(num_gts: Any, tp: Any) -> Any:
    """The number of misses, which MMRotate does not count. Every FN that we report comes from here.

    Each TP covered exactly one ordinary object, and no object was covered twice. So the objects
    that nobody covered need no loop of their own. This holds for any group of objects with the
    hits on them: a class, a scene, a size range, or the hits above a score threshold.

    Args:
        num_gts: The number of ordinary objects. Ignored ones can be neither found nor missed.
        tp: The number of hits on them. Both may be arrays.
    """
    return num_gts - tp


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
    iou_thr, box_type, ranges = _checked_options(iou_thr, box_type, area_ranges)
    ordinary = checked_boxes(gt_bboxes, 'gt_bboxes')
    ignored = checked_boxes(gt_bboxes_ignore, 'gt_bboxes_ignore')
    dets, scores = checked_detections(det_bboxes, box_type, ordinary.shape[1])
    # 1. Ignored objects are matched like any other, so they are stacked below the rest.
    gts = join([ordinary, ignored])
    gt_ignored = np.arange(len(gts)) >= len(ordinary)
    # 2. Sort the detections by score, and find the best object of each. On a tie, the object
    #    that is listed first wins.
    sort_inds = rank(scores)
    best = best_overlaps(pairs_in_one_image(dets, sort_inds, gts), len(dets))
    # 3. Let each detection in turn try to take its object.
    outcome, matched_gt = tpfp_loop(*best, np.full(len(dets), iou_thr - TOLERANCE), gt_ignored)
    # 4. In each range of area, mark the TP and FP, and count the objects that are left.
    gt_areas = areas(gts)
    det_areas = counted_as(matched_gt, areas(dets)[sort_inds], gt_areas)
    tp, fp = np.zeros((2, len(ranges), len(dets)), np.float32)
    fn = np.zeros(len(ranges), np.int64)
    for k, (low, high) in enumerate(ranges):
        in_range = is_within(det_areas, low, high)
        tp[k, sort_inds] = in_range & (outcome == TP)
        fp[k, sort_inds] = in_range & (outcome == FP)
        num_gts = np.count_nonzero(is_within(gt_areas, low, high) & ~gt_ignored)
        fn[k] = count_fn(num_gts, np.count_nonzero(tp[k]))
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


def counted_as(matched_gt: np.ndarray, det_values: np.ndarray, gt_values: np.ndarray) -> np.ndarray:
    """The area, or other property, that decides in which range each detection counts.

    Objects were chosen without regard to size. A detection that reached one, as a hit or as a
    duplicate, counts where that object does, so that :func:`count_fn` holds in every range. One
    that reached none has only its own size to go by.
    """
    values, reached = det_values.copy(), np.flatnonzero(matched_gt != NOBODY)
    values[reached] = gt_values.take(matched_gt.take(reached))
    return values


def is_within(values: np.ndarray, low: float, high: float) -> np.ndarray:
    """Which values lie in [low, high). Rounding must not move a turned 32 x 32 box below 1024."""
    return (values >= low * (1 - 1e-9)) & (values < high * (1 - 1e-9))


def _checked_options(iou_thr: Any, box_type: Any, area_ranges: Any) -> tuple[float, str, Any]:
    if not isinstance(box_type, str) and area_ranges is None:
        box_type, area_ranges = 'rbox', box_type
    ranges = RANGES.check('area_ranges', [(None, None)] if area_ranges is None else area_ranges)
    return IOU.check('iou_thr', iou_thr), box_type, ranges
