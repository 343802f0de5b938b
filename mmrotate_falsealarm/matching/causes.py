"""The cause of each false alarm and each miss. ``docs/errors.md`` defines them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..geometry.pairs import Pairs, best_overlaps
from ..tpfp import FP, TP, count_fn
from .coco_rule import Match, Overlaps, match
from .criteria import Neighbours

CAUSES = {  # In the order in which they are tried.
    'false_alarm': ('duplicate', 'wrong_class', 'poor_overlap', 'background'),
    'miss': ('low_score', 'shared_box', 'wrong_class', 'poor_overlap', 'undetected'),
}
NO_ERROR = NO_PAIR = -1
_LOW_SCORE, _SAME_CLASS, _OTHER_CLASS, _NEAR, _FAR = range(5)  # How a pair can explain an error.


class Causes(NamedTuple):
    """For each detection (by rank), or for each object: why it is an error."""

    cause: np.ndarray  # The cause's position in its list, or NO_ERROR.
    pair: np.ndarray  # The closest pair that shows the cause; NO_PAIR for the last cause.


def find_causes(
    neighbours: Neighbours, iou_thr: float, matched: Match, kept: np.ndarray
) -> dict[str, Causes]:
    """Give each kept false alarm and each miss exactly one cause."""
    (det, obj, iou), is_hit = neighbours.pairs, matched.outcome == TP
    hits = np.zeros(len(neighbours.ignored), np.int8)
    hits[matched.matched_gt.compress(kept & is_hit)] = 1
    missed = count_fn((~neighbours.ignored).view(np.int8), hits) > 0

    ways = np.where(neighbours.near() & neighbours.same_class, np.int8(_NEAR), np.int8(_FAR))
    fitting = neighbours.fitting(iou_thr)
    ways[fitting] = _OTHER_CLASS
    ways[fitting & neighbours.same_class] = _SAME_CLASS
    if not kept.all():
        is_dropped = ~kept.take(det)
        ways[is_dropped] = _FAR
        ways[is_dropped & is_hit.take(det) & (matched.matched_gt.take(det) == obj)] = _LOW_SCORE
    # A hit is right, and about another object, unless it fits this one too.
    ways[is_hit.take(det) & (ways > _SAME_CLASS)] = _FAR
    # A false alarm has the causes of a miss, less the first.
    alarms = kept & (matched.outcome == FP)
    return {
        'false_alarm': _causes(alarms, det, ways, iou, _SAME_CLASS),
        'miss': _causes(missed, obj, ways, iou, _LOW_SCORE),
    }


def _causes(
    is_error: np.ndarray, rows: np.ndarray, ways: np.ndarray, iou: np.ndarray, first: int
) -> Causes:
    cause = np.where(is_error, np.int8(_FAR - first), np.int8(NO_ERROR))
    pair = np.full(len(is_error), NO_PAIR, np.int32)
    _explain(rows, ways, iou, first, cause, pair)
    return Causes(cause, pair)


@kernel
def _explain(
    rows: np.ndarray,
    ways: np.ndarray,
    iou: np.ndarray,
    first: int,
    cause: np.ndarray,
    pair: np.ndarray,
) -> None:
    """An earlier cause replaces a later one; for the same cause, the higher IoU is kept."""
    for k in range(len(rows)):
        row, shown = rows[k], ways[k] - first
        is_earlier = shown < cause[row] or (shown == cause[row] and iou[k] > iou[pair[row]])
        if cause[row] != NO_ERROR and ways[k] != _FAR and is_earlier:
            cause[row], pair[row] = shown, k


def confusions(neighbours: Neighbours, iou_thr: float, causes: dict[str, Causes]) -> np.ndarray:
    """(2, errors): the true and the predicted class of each error, with -1 for none.

    A false alarm and a miss that fit each other, across classes, make one entry together.
    """
    alarm, missed = causes['false_alarm'].cause != NO_ERROR, causes['miss'].cause != NO_ERROR
    (det, obj, _), true, predicted = neighbours.pairs, neighbours.objects.label, neighbours.label
    across = alarm[det] & missed[obj] & ~neighbours.same_class & neighbours.fitting(iou_thr)
    pairs, none = Pairs(det, obj, neighbours.fits).take(across), np.zeros(len(true), bool)
    any_fit, looks_further = np.full(len(alarm), -np.finfo(float).max), np.ones(len(alarm), bool)
    overlaps = Overlaps(pairs, *best_overlaps(pairs, len(alarm)), any_fit, looks_further)
    outcome, partner = match(overlaps, none, none)
    paired = outcome == TP
    missed[partner[paired]] = False
    lone_alarms, lone_misses = predicted[alarm & ~paired], true[missed]
    rows = [true[partner[paired]], np.full_like(lone_alarms, -1), lone_misses]
    columns = [predicted[paired], lone_alarms, np.full_like(lone_misses, -1)]
    return np.array([np.concatenate(rows), np.concatenate(columns)])
