"""Each class's counts and average precision."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..geometry.pairs import grouped
from ..matching.outcomes import Outcomes
from ..tpfp import FP, NEITHER, TP
from .counts import Counts, defined_mean

_RECALL_LEVELS = {
    # Not linspace: the levels 0.3, 0.6 and 0.7 come out a hair high, as in the DOTA devkit and
    # DOTAMetric, and AP has to stay comparable with published figures.
    '11points': np.arange(0, 1.001, 0.1),
    '101points': np.linspace(0, 1, 101),
    'area': np.empty(0),  # Every recall that occurs.
}


class Tally(NamedTuple):
    """Arrays with an entry for each class."""

    counts: Counts  # Among the kept detections.
    detections: np.ndarray  # Those kept, whatever their outcome.
    ap: np.ndarray  # Over all detections, kept or not.

    @property
    def mean_ap(self) -> float:
        """The mean over the classes that have objects."""
        return defined_mean(self.ap)


def tally(rows: Outcomes, eval_mode: str) -> Tally:
    ap, objects = RankedByClass(rows, eval_mode).aps(rows.image_weight)
    cells = np.bincount(3 * rows.label + rows.outcome, rows.weight * rows.kept, 3 * rows.classes)
    kept = cells.astype(np.int64).reshape(-1, 3)
    images = int((rows.image_weight * rows.facts.repeats).sum()) if rows.facts.complete else np.nan
    return Tally(Counts(kept[:, TP], kept[:, FP], objects, images), kept.sum(axis=1), ap)


class RankedByClass:
    """What AP needs of a table. It is sorted once, however often the images are weighted anew."""

    def __init__(self, rows: Outcomes, eval_mode: str) -> None:
        order, self._edges = grouped(rows.label, rows.classes)
        outcome = np.where(rows.in_ap, rows.outcome, np.int8(NEITHER)).take(order)
        self._image, self._is_alarm = rows.image.take(order).view(np.uint32), outcome == FP
        self._hits, self._eval_mode = np.flatnonzero(outcome == TP), eval_mode
        # The objects, in runs of one image and class.
        image, label = rows.object_image[~rows.ignored], rows.object_label[~rows.ignored]
        runs = np.flatnonzero(np.diff(image, prepend=-1) | np.diff(label, prepend=-1))
        self._runs = image[runs].astype(np.intp), label[runs].astype(np.intp)
        self._lengths = np.diff(runs, append=len(image)).astype(float)

    def aps(self, image_weight: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each class's AP, and its number of ordinary objects."""
        (image, label), classes = self._runs, len(self._edges) - 1
        objects = np.bincount(label, self._lengths * image_weight[image], classes).astype(np.int64)
        starts = np.append(0, np.cumsum(objects))
        alarms, running = np.full(starts[-1] + 1, np.inf), np.empty(len(self._image), np.int32)
        ranked = self._edges, self._image, self._is_alarm, self._hits
        _note_alarms(*ranked, image_weight, starts, running, alarms)
        return average_precisions(alarms[1:], starts, self._eval_mode), objects


def average_precisions(alarms: np.ndarray, starts: np.ndarray, eval_mode: str) -> np.ndarray:
    """Each class's AP, from the false alarms before its 1st, 2nd, … hit, which begin at its start.

    They are infinite for an object that is never found.
    """
    ap = np.full(len(starts) - 1, np.nan)
    _average_precisions(alarms, starts, _RECALL_LEVELS[eval_mode], ap)
    return ap


@kernel
def _note_alarms(
    edges: np.ndarray,
    image: np.ndarray,
    is_alarm: np.ndarray,
    hits: np.ndarray,
    weight: np.ndarray,
    starts: np.ndarray,
    running: np.ndarray,
    alarms: np.ndarray,
) -> None:
    """A hit that counts several times is noted at its last place, which has the best precision.
    One that does not count goes to ``alarms[0]``, because a branch would double the time."""
    k = 0
    for label in range(len(edges) - 1):
        so_far, place = 0, starts[label]
        for det in range(np.uint32(edges[label]), np.uint32(edges[label + 1])):
            so_far += weight[image[det]] * is_alarm[det]
            running[det] = so_far
        while k < len(hits) and hits[k] < edges[label + 1]:
            times = weight[image[hits[k]]]
            place += times
            alarms[place * (times > 0)] = running[hits[k]]
            k += 1


@kernel
def _average_precisions(
    alarms: np.ndarray, starts: np.ndarray, levels: np.ndarray, ap: np.ndarray
) -> None:
    """AP is the mean, over recall levels, of the best precision at that recall or beyond."""
    for label in range(len(ap)):
        objects = hits = starts[label + 1] - starts[label]
        best = total = 0.0
        for level in range((len(levels) or objects) - 1, -1, -1):
            needed = level + 1  # The fewest hits that reach this level.
            if len(levels):
                needed = max(int(levels[level] * objects), 1)
                while needed < objects and needed / objects < levels[level]:
                    needed += 1
            while hits >= needed:
                best, hits = max(best, hits / (hits + alarms[starts[label] + hits - 1])), hits - 1
            total += best
        if objects:
            ap[label] = total / (len(levels) or objects)
