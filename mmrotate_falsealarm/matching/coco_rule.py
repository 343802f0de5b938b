"""What MMRotate's rule lacks: COCO's choice of objects, and crowds. The loop stays the same."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import helper, kernel
from ..geometry.pairs import NOBODY, TIE, Pairs
from ..tpfp import FP, NEITHER, tpfp_loop


class Overlaps(NamedTuple):
    """Some detections in score order, and how well each fits the objects of its class.

    Under a criterion other than IoU, an "IoU" is that criterion's measure. A crowd's is the share
    of the detection that it covers, since their IoU would be tiny. Higher is always better.
    """

    pairs: Pairs
    ious_max: np.ndarray  # A crowd is no single object, so it is nobody's best one.
    ious_argmax: np.ndarray
    iou_thr: np.ndarray  # What each detection needs.
    looks_further: np.ndarray  # Whether each detection follows COCO's rule.


class Match(NamedTuple):
    """For each detection in score order, what :func:`tpfp_loop` returns."""

    outcome: np.ndarray
    matched_gt: np.ndarray


def match(overlaps: Overlaps, gt_ignored: np.ndarray, gt_crowd: np.ndarray) -> Match:
    """MMRotate's loop, with COCO's choice of objects before it and the crowds after it."""
    best = overlaps.ious_max, overlaps.ious_argmax
    if overlaps.looks_further.any():
        best = best[0].copy(), best[1].copy()
        _look_further(overlaps, gt_ignored, gt_crowd, np.zeros_like(gt_ignored), *best)
    outcome, matched_gt = tpfp_loop(*best, overlaps.iou_thr, gt_ignored)
    if gt_crowd.any():
        _absorb_in_crowds(overlaps, gt_crowd, outcome, matched_gt)
    return Match(outcome, matched_gt)


@kernel
def _look_further(
    overlaps: Overlaps,
    gt_ignored: np.ndarray,
    gt_crowd: np.ndarray,
    gt_taken: np.ndarray,
    ious_max: np.ndarray,
    ious_argmax: np.ndarray,
) -> None:
    """The rule of COCO and Caltech: a detection's best object is the best one that is still free.

    An ordinary object comes before an ignored one. Under this rule ``criteria.py`` has made a crowd
    of every object that the labels ignore, and a crowd stays free. The other ignored objects are
    those outside one of COCO's size ranges, and each of them excuses only one detection.
    """
    pairs, cell = overlaps.pairs, 0
    for i in range(len(ious_max)):
        best, best_iou = NOBODY, -np.inf
        while cell < len(pairs.det) and pairs.det[cell] == i:
            gt, iou = pairs.obj[cell], pairs.fit[cell]
            cell += 1
            if gt_taken[gt] or iou < overlaps.iou_thr[i] or not overlaps.looks_further[i]:
                continue
            if best == NOBODY:
                is_better = True
            elif gt_ignored[gt] != gt_ignored[best]:
                is_better = gt_ignored[best]
            else:
                is_better = _beats(gt, iou, best, best_iou)
            if is_better:
                best, best_iou = gt, iou
        if best != NOBODY:
            ious_max[i], ious_argmax[i], gt_taken[best] = best_iou, best, not gt_crowd[best]
        elif ious_argmax[i] != NOBODY and gt_taken[ious_argmax[i]] and gt_ignored[ious_argmax[i]]:
            ious_max[i] = -np.inf  # That excuse is used up. On an ordinary one it is a duplicate.


@kernel
def _absorb_in_crowds(
    overlaps: Overlaps, gt_crowd: np.ndarray, outcome: np.ndarray, matched_gt: np.ndarray
) -> None:
    """Under either rule, a false alarm that lies on a crowd is neither TP nor FP."""
    pairs, absorbed, best_share = overlaps.pairs, NOBODY, -np.inf
    for cell in range(len(pairs.det)):
        i, gt, share = pairs.det[cell], pairs.obj[cell], pairs.fit[cell]
        if not gt_crowd[gt] or share < overlaps.iou_thr[i]:
            continue
        if outcome[i] == FP or (i == absorbed and _beats(gt, share, matched_gt[i], best_share)):
            outcome[i], matched_gt[i], absorbed, best_share = NEITHER, gt, i, share


@helper
def _beats(gt: int, iou: float, other_gt: int, other_iou: float) -> bool:
    """On a tie the object listed last wins, as in pycocotools."""
    return iou > other_iou + TIE or (iou >= other_iou - TIE and gt > other_gt)
