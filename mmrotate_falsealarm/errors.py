"""The cause of each false alarm and each miss.

"Fits" means an IoU at or above the threshold of the object's class. Causes are tried in order.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from .compiled import kernel
from .geometry import corners
from .overlaps import TOLERANCE, Overlaps, Pairs
from .tpfp import FP, TP, Match, match, needed_iou

POOR_IOU = 0.1

FALSE_ALARM_CAUSES = {
    'duplicate': 'It fits an object of its class that a higher score had already found.',
    'wrong_class': 'It fits an object of another class.',
    'poor_overlap': 'It fits nothing, but has an IoU of 0.1 or more with some object.',
    'background': 'No labelled object is there.',
}
MISS_CAUSES = {
    'low_score': 'It was found, but with a score below the threshold.',
    'shared_box': 'A kept detection of its class fits it, but went to a neighbour.',
    'wrong_class': 'A kept detection of another class fits it.',
    'poor_overlap': 'No kept detection fits it, but one has an IoU of 0.1 or more with it.',
    'undetected': 'No kept detection is there.',
}
CAUSES = {'false_alarm': FALSE_ALARM_CAUSES, 'miss': MISS_CAUSES}


class Blame(NamedTuple):
    """For each detection (by rank), or for each object: why it is an error."""

    cause: np.ndarray  # The cause's position in its list; -1 where there is no error.
    pair: np.ndarray  # The closest pair that shows the cause; -1 for the last cause.


class ErrorTable(NamedTuple):
    """The errors of one kind, as columns."""

    cause: np.ndarray  # Position in the list of causes.
    image: np.ndarray
    label: np.ndarray
    quad: np.ndarray
    score: np.ndarray  # For a miss, of the detection that shows the cause; else NaN.
    iou: np.ndarray  # With the box that shows the cause; else NaN.
    other_label: np.ndarray  # Of that box, where its class is another; else -1.


def find_causes(
    overlaps: Overlaps, result: Match, kept: np.ndarray, iou_thrs: np.ndarray
) -> dict[str, Blame]:
    """Give each kept false alarm and each miss exactly one cause."""
    objects = overlaps.objects
    missed = ~objects.ignored
    missed[result.target.take(np.flatnonzero(kept & (result.verdict == TP)))] = False
    false_alarms = _unexplained(kept & (result.verdict == FP), len(FALSE_ALARM_CAUSES))
    misses = _unexplained(missed, len(MISS_CAUSES))
    needed = needed_iou(iou_thrs, objects.labels)
    poor = POOR_IOU - TOLERANCE
    _explain(overlaps.pairs, overlaps.same_class, needed, poor, result, kept, false_alarms, misses)
    return {'false_alarm': false_alarms, 'miss': misses}


def _unexplained(is_error: np.ndarray, causes: int) -> Blame:
    """Every error starts with the last cause, which needs no other box."""
    return Blame(is_error * np.int8(causes) - np.int8(1), np.full(len(is_error), -1, np.int32))


@kernel
def _explain(
    pairs: Pairs,
    same_class: np.ndarray,
    needed: np.ndarray,
    poor: float,
    result: Match,
    kept: np.ndarray,
    false_alarms: Blame,
    misses: Blame,
) -> None:
    def offer(blame: Blame, error: int, cause: int, k: int) -> None:
        """An earlier cause replaces a later one; for the same cause, the higher IoU is kept."""
        held = blame.cause[error]
        if cause < held or (cause == held and pairs.iou[k] > pairs.iou[blame.pair[error]]):
            blame.cause[error], blame.pair[error] = cause, k

    for k in range(len(pairs.det)):
        det, obj = pairs.det[k], pairs.obj[k]
        fits = pairs.iou[k] >= needed[obj]
        if not kept[det]:
            if result.verdict[det] == TP and result.target[det] == obj:
                offer(misses, obj, 0, k)  # low_score
        elif fits or pairs.iou[k] >= poor:
            # duplicate or shared_box; wrong_class; poor_overlap
            cause = (0 if same_class[k] else 1) if fits else 2
            offer(false_alarms, det, cause, k)
            offer(misses, obj, cause + 1, k)


def tabulate(overlaps: Overlaps, kind: str, blame: Blame) -> ErrorTable:
    """List the errors of one kind: false alarms by descending score, misses by image."""
    rows = np.flatnonzero(blame.cause >= 0)
    shown = blame.pair[rows] >= 0
    det, obj, pair_iou = (column[blame.pair[rows][shown]] for column in overlaps.pairs)
    iou, other = np.full(len(rows), np.nan), np.full(len(rows), -1)
    iou[shown] = pair_iou
    if kind == 'miss':
        image, boxes, label = (column[rows] for column in overlaps.objects[:3])
        score = np.full(len(rows), np.nan, overlaps.scores.dtype)
        score[shown], other[shown] = overlaps.scores[det], overlaps.labels[det]
    else:
        image, boxes, label, score = overlaps.detections.take(overlaps.order[rows])
        other[shown] = overlaps.objects.labels[obj]
    other[other == label] = -1
    return ErrorTable(blame.cause[rows], image, label, corners(boxes), score, iou, other)


def confusion_matrix(
    overlaps: Overlaps, blames: dict[str, Blame], hits: np.ndarray, iou_thrs: np.ndarray
) -> np.ndarray:
    """Rows are true classes, columns are predicted ones, and the last of each is background.

    A false alarm and a miss that fit each other, across classes, make one entry together. So a
    class's row sums to TP + FN and its column to TP + FP.
    """
    alarm, missed = blames['false_alarm'].cause >= 0, blames['miss'].cause >= 0
    pairs, truth = overlaps.pairs, overlaps.objects.labels
    across = pairs.take(alarm[pairs.det] & missed[pairs.obj] & ~overlaps.same_class)
    confused = match(overlaps, iou_thrs, 'coco', across)
    paired = confused.verdict == TP
    missed[confused.target[paired]] = False

    matrix = np.diag(np.append(hits, 0))
    np.add.at(matrix, (truth[confused.target[paired]], overlaps.labels[paired]), 1)
    matrix[-1, :-1] = np.bincount(overlaps.labels[alarm & ~paired], minlength=len(hits))
    matrix[:-1, -1] = np.bincount(truth[missed], minlength=len(hits))
    return matrix
