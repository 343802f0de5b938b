"""The cause of each false alarm and each miss. ``docs/errors.md`` defines them."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..geometry.pairs import Pairs
from ..tpfp import FP, TP, Match, Rule, best_overlaps, count_fn, match
from .criteria import Neighbours

CAUSES = {  # In the order in which they are tried.
    'false_alarm': ('duplicate', 'wrong_class', 'poor_overlap', 'background'),
    'miss': ('low_score', 'shared_box', 'wrong_class', 'poor_overlap', 'undetected'),
}
NO_ERROR = NO_PAIR = -1
_LOW_SCORE, _SAME_CLASS, _OTHER_CLASS, _NEAR, _FAR = range(5)  # How a pair can explain an error.


class Blame(NamedTuple):
    """For each detection (by rank), or for each object: why it is an error."""

    cause: np.ndarray  # The cause's position in its list, or NO_ERROR.
    pair: np.ndarray  # The closest pair that shows the cause; NO_PAIR for the last cause.


def find_causes(
    neighbours: Neighbours, rule: Rule, result: Match, kept: np.ndarray
) -> dict[str, Blame]:
    """Give each kept false alarm and each miss exactly one cause."""
    det, obj, iou = neighbours.pairs
    hits = np.zeros(len(neighbours.ignored), np.int8)
    hits[result.matched_gt.take(np.flatnonzero(kept & (result.verdict == TP)))] = 1
    missed = count_fn((~neighbours.ignored).view(np.int8), hits) > 0
    alarms = kept & (result.verdict == FP)

    fitting, near = neighbours.fitting(rule), neighbours.near()
    ways = _ways(det, obj, fitting, near, neighbours.same_class, kept, *result)
    # A false alarm has the causes of a miss, less the first.
    return {
        'false_alarm': Blame(*_explain(alarms, det, ways, iou, _SAME_CLASS)),
        'miss': Blame(*_explain(missed, obj, ways, iou, _LOW_SCORE)),
    }


@kernel
def _ways(
    det: np.ndarray,
    obj: np.ndarray,
    fitting: np.ndarray,
    near: np.ndarray,
    same_class: np.ndarray,
    kept: np.ndarray,
    verdict: np.ndarray,
    matched_gt: np.ndarray,
) -> np.ndarray:
    ways = np.full(len(det), _FAR, np.int8)
    for k in range(len(det)):
        if not kept[det[k]]:
            if verdict[det[k]] == TP and matched_gt[det[k]] == obj[k]:
                ways[k] = _LOW_SCORE
        elif fitting[k]:
            ways[k] = _SAME_CLASS if same_class[k] else _OTHER_CLASS
        elif near[k]:
            ways[k] = _NEAR
    return ways


@kernel
def _explain(
    is_error: np.ndarray, rows: np.ndarray, ways: np.ndarray, iou: np.ndarray, first: int
) -> tuple[np.ndarray, np.ndarray]:
    """An earlier cause replaces a later one; for the same cause, the higher IoU is kept."""
    cause, pair = np.empty(len(is_error), np.int8), np.full(len(is_error), NO_PAIR, np.int32)
    for row in range(len(is_error)):
        cause[row] = _FAR - first if is_error[row] else NO_ERROR
    for k in range(len(rows)):
        row, own = rows[k], ways[k] - first
        is_earlier = own < cause[row] or (own == cause[row] and iou[k] > iou[pair[row]])
        if is_error[row] and ways[k] != _FAR and is_earlier:
            cause[row], pair[row] = own, k
    return cause, pair


def confusions(neighbours: Neighbours, rule: Rule, blames: dict[str, Blame]) -> np.ndarray:
    """(2, errors): the true and the predicted class of each error, with -1 for none.

    A false alarm and a miss that fit each other, across classes, make one entry together.
    """
    alarm, missed = blames['false_alarm'].cause != NO_ERROR, blames['miss'].cause != NO_ERROR
    (det, obj, _), true, predicted = neighbours.pairs, neighbours.objects.label, neighbours.label
    across = alarm[det] & missed[obj] & ~neighbours.same_class & neighbours.fitting(rule)
    none = np.zeros(len(true), bool)
    overlaps = best_overlaps(Pairs(det, obj, neighbours.fits).take(across), len(alarm), none)
    any_fit = Rule(
        np.full(len(rule.iou_thr), -np.finfo(float).max), np.ones(len(rule.iou_thr), bool)
    )
    verdict, partner = match(overlaps, predicted, none, none, any_fit)
    paired = verdict == TP
    missed[partner[paired]] = False
    lone_alarms, lone_misses = predicted[alarm & ~paired], true[missed]
    return np.hstack(
        [
            [true[partner[paired]], predicted[paired]],
            [np.full_like(lone_alarms, -1), lone_alarms],
            [lone_misses, np.full_like(lone_misses, -1)],
        ]
    )
