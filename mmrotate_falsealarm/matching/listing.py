"""The rows of the table of outcomes, with names in place of numbers, for users to read."""

from __future__ import annotations

from typing import Any, Dict, Sequence

import numpy as np

from ..geometry.shapes import corners
from ..tpfp import FP, NEITHER, NOBODY, TP, Match
from .causes import CAUSES, NO_ERROR, NO_PAIR, Blame
from .criteria import Neighbours

Listing = Dict[str, np.ndarray]  # Equally long columns.
CORNERS = tuple(f'{axis}{corner}' for corner in '1234' for axis in 'xy')
COLUMNS = ('img_id', 'class', 'verdict', 'cause', 'score', 'iou', 'other_class', *CORNERS)
_VERDICTS = {FP: 'false_alarm', TP: 'hit', NEITHER: 'neither', 3: 'below_threshold'}


def list_detections(
    neighbours: Neighbours, result: Match, kept: np.ndarray, blame: Blame, ranks: np.ndarray
) -> Listing:
    """The detections of these ranks."""
    pair = blame.pair.copy()
    matched = _matched_pairs(neighbours, result)
    matched = matched[blame.cause[neighbours.pairs.det[matched]] == NO_ERROR]
    pair[neighbours.pairs.det[matched]] = matched
    pair = pair[ranks]
    return _listing(
        neighbours,
        image=neighbours.image[ranks],
        label=neighbours.label[ranks],
        verdict=_named([_VERDICTS[k] for k in range(4)], np.where(kept, result.verdict, 3)[ranks]),
        cause=_named(CAUSES['false_alarm'], blame.cause[ranks]),
        score=neighbours.score[ranks],
        pair=pair,
        other=_at(neighbours.objects.label, _at(neighbours.pairs.obj, pair, NOBODY), -1),
        boxes=neighbours.data.detections.coords[neighbours.order[ranks]],
    )


def list_objects(neighbours: Neighbours, result: Match, blame: Blame, rows: np.ndarray) -> Listing:
    """These objects, each with the score of the detection that found it or shows its cause."""
    objects, pair = neighbours.objects, blame.pair.copy()
    matched = _matched_pairs(neighbours, result)
    det, obj = neighbours.pairs.det[matched], neighbours.pairs.obj[matched]
    hits = (result.verdict[det] == TP) & (blame.cause[obj] == NO_ERROR)
    pair[obj[hits]] = matched[hits]
    pair = pair[rows]
    det = _at(neighbours.pairs.det, pair, NOBODY)
    verdict = np.where(neighbours.ignored, 2, blame.cause != NO_ERROR)[rows]
    return _listing(
        neighbours,
        image=objects.image[rows],
        label=objects.label[rows],
        verdict=_named(['found', 'missed', 'ignored'], verdict),
        cause=_named(CAUSES['miss'], blame.cause[rows]),
        score=_at(neighbours.score, det, np.nan),
        pair=pair,
        other=_at(neighbours.label, det, -1),
        boxes=objects.coords[rows],
    )


def _matched_pairs(neighbours: Neighbours, result: Match) -> np.ndarray:
    return np.flatnonzero(result.matched_gt[neighbours.pairs.det] == neighbours.pairs.obj)


def _at(values: np.ndarray, rows: np.ndarray, otherwise: float) -> np.ndarray:
    """Some values, with ``otherwise`` for the row -1, which is NOBODY and NO_PAIR."""
    result = np.full(len(rows), otherwise, values.dtype)
    result[rows != NO_PAIR] = values[rows[rows != NO_PAIR]]
    return result


def _named(names: Sequence[Any], numbers: np.ndarray, otherwise: Any = None) -> np.ndarray:
    """The name for each number, and ``otherwise`` for -1."""
    return np.array([*names, otherwise], object)[numbers]


def _listing(
    neighbours: Neighbours,
    *,
    image: np.ndarray,
    label: np.ndarray,
    verdict: np.ndarray,
    cause: np.ndarray,
    score: np.ndarray,
    pair: np.ndarray,
    other: np.ndarray,
    boxes: np.ndarray,
) -> Listing:
    data = neighbours.data
    if score.itemsize < 8:  # Through its digits, so that a float32 0.7 reads 0.7.
        score = score.astype(str).astype(np.float64)
    columns = (
        _named(data.images.ids, image),
        _named(data.classes, label, '*'),
        verdict,
        cause,
        score,
        _at(neighbours.pairs.fit, pair, np.nan),
        _named(data.classes, np.where(other == label, -1, other)),
        *corners(boxes).T,
    )
    return dict(zip(COLUMNS, columns))
