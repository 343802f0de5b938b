"""Events, and the false alarms that are raised, as steps that single detections add to the counts.

A frame is confirmed from some rank on: that of the detection which completes its M of N. So an
event is found by one detection, and each further alarm is raised by one, whatever the threshold.
"""

from __future__ import annotations

from functools import cached_property
from typing import NamedTuple

import numpy as np

from ..compiled import kernel
from ..data.columns import Boxes, distinct
from ..data.frames import MAX_FRAME, repeated, tracks_of
from ..geometry.pairs import is_one_in_each
from ..option_types import split_confirm
from ..tpfp import FP, TP
from .coco_rule import Match
from .criteria import Neighbours

NEVER = np.iinfo(np.int64).max  # In the place of a rank.
_SPAN = 4 * MAX_FRAME  # A key is the number of an event or a source times this, plus a frame.
_ROUNDING = 1e-9


class Marks(NamedTuple):
    """The marked frames, by event or source and then in the order of time."""

    owner: np.ndarray
    image: np.ndarray
    rank: np.ndarray  # Of the best detection that marks it.
    confirmed_by: np.ndarray  # A rank, or NEVER.

    def take(self, chosen: np.ndarray) -> Marks:
        return Marks(*(column[chosen] for column in self))


class Timeline(NamedTuple):
    """What happens at one score threshold."""

    is_marked: np.ndarray  # For each event.
    delay: np.ndarray  # Seconds until it is confirmed, or NaN.
    found_by: np.ndarray  # The rank of the detection on that frame; NEVER if that is too late.
    alarms: np.ndarray  # The rank of the false alarm on each frame that raises one.

    @property
    def is_found(self) -> np.ndarray:
        return self.found_by != NEVER


class Events:
    """
    Attributes:
        of_objects: Each object's event, or -1.
        first, last: The row of each event's first and last object.
        has_tracks: Whether the objects have, and whether the detections have.
        are_mixed: Whether some track has several classes.
    """

    def __init__(self, near: Neighbours, matched: Match, video: np.ndarray) -> None:
        self._near, self._matched, self._options = near, matched, near.options
        images, objects = near.data.images, near.objects
        self._frame, self._fps = images.get('frame').astype(np.int64), images.get('fps')
        rows = np.flatnonzero(~near.ignored)
        source, is_tracked = (own[rows] for own in _sources(objects, video, ~near.ignored))
        order = np.argsort(source * _SPAN + self._frame[objects.image[rows]], kind='stable')
        rows, source, is_tracked = rows[order], source[order], is_tracked[order]
        image = objects.image[rows]
        pause = np.diff(self._frame[image], prepend=0) / self._fps[image]
        is_new = np.diff(source, prepend=-1) != 0
        is_new |= ~is_tracked & (pause > self._options.cooldown + _ROUNDING)
        self.of_objects = np.full(len(objects), -1)
        self.of_objects[rows] = np.cumsum(is_new) - 1
        self.first, self.last = rows[is_new], rows[np.roll(is_new, -1)]
        detections = near.data.detections
        sources, are_tracked = _sources(detections, video, np.ones(len(detections), bool))
        self.has_tracks = bool(is_tracked.any()), bool(are_tracked.any())
        self._source = sources[near.order]
        sides = (source, objects.label[rows]), (sources, detections.label)
        self.are_mixed = not all(is_one_in_each(*side) for side in sides)

    def _marks(self, outcome: int, kept: np.ndarray | None) -> Marks:
        is_one = self._matched.outcome == outcome
        ranks = np.flatnonzero(is_one if kept is None else is_one & kept)
        owners = self._source if outcome == FP else self._of_hits
        image = self._near.image[ranks]
        keys = owners[ranks] * _SPAN + self._near.data.images.get('tick')[image]
        keys, best = np.unique(keys, return_index=True)
        needed, last = split_confirm(self._options.confirm)
        confirmed_by = np.full(len(keys), NEVER)
        _confirm(keys, ranks[best], needed, last, np.empty(last + 1, np.int64), confirmed_by)
        return Marks(keys // _SPAN, image[best], ranks[best], confirmed_by)

    @cached_property
    def _of_hits(self) -> np.ndarray:
        return np.append(self.of_objects, -1)[self._matched.matched_gt]

    @cached_property
    def _all_marks(self) -> dict[int, Marks]:
        return {outcome: self._marks(outcome, None) for outcome in (TP, FP)}

    def _delays(self, hits: Marks) -> tuple[np.ndarray, np.ndarray]:
        """Of each marked frame of an event, and whether that is in time."""
        start = self._frame[self._near.objects.image[self.first]][hits.owner]
        delays, deadline = (
            (self._frame[hits.image] - start) / self._fps[hits.image],
            self._options.deadline,
        )
        return delays, delays <= (np.inf if deadline is None else deadline + _ROUNDING)

    def _next_alarms(self, marks: Marks) -> np.ndarray:
        """For each confirmed frame, the first that may raise an alarm after it has raised one."""
        keys = marks.owner * _SPAN + self._frame[marks.image]
        frames = np.ceil(self._options.cooldown * self._fps[marks.image] - _ROUNDING)
        return keys.searchsorted(keys + frames.clip(1, MAX_FRAME).astype(np.int64))

    def steps(self) -> dict[str, np.ndarray]:
        """The columns of Outcomes that hold at every threshold."""
        hits, alarms = self._all_marks[TP], self._all_marks[FP]
        hits = hits.take(self._delays(hits)[1])
        found_by = np.full(len(self.first), NEVER)
        np.minimum.at(found_by, hits.owner, hits.confirmed_by)
        alarms = alarms.take(alarms.confirmed_by != NEVER)
        by_turn = np.argsort(alarms.confirmed_by, kind='stable')
        raised = np.diff(_alarms_by_turn(by_turn, self._next_alarms(alarms)), prepend=0)
        return self._columns(found_by, alarms.confirmed_by[by_turn].repeat(raised))

    def steps_at(self, kept: np.ndarray) -> dict[str, np.ndarray]:
        """Those for one choice of detections, which no single threshold has to give."""
        timeline = self.at(kept)
        return self._columns(timeline.found_by, timeline.alarms)

    def _columns(self, found_by: np.ndarray, raised_by: np.ndarray) -> dict[str, np.ndarray]:
        """An event is counted at the object that it is found by, so that both have one class."""
        count, is_found = len(self._source), found_by != NEVER
        opens = np.zeros(len(self.of_objects), bool)
        opens[np.append(self.first[~is_found], self._matched.matched_gt[found_by[is_found]])] = True
        finds, raises = (
            np.bincount(ranks, minlength=count).astype(np.int16)
            for ranks in (found_by[is_found], raised_by)
        )
        return dict(finds=finds, raises=raises, opens=opens)

    def at(self, kept: np.ndarray) -> Timeline:
        hits, alarms = (
            self._all_marks[outcome] if kept.all() else self._marks(outcome, kept)
            for outcome in (TP, FP)
        )
        is_marked = np.bincount(hits.owner, minlength=len(self.first)) > 0
        hits, alarms = (marks.take(marks.confirmed_by != NEVER) for marks in (hits, alarms))
        hits = hits.take(np.diff(hits.owner, prepend=-1) != 0)
        delay, found_by = np.full(len(self.first), np.nan), np.full(len(self.first), NEVER)
        delay[hits.owner], is_in_time = self._delays(hits)
        found_by[hits.owner[is_in_time]] = hits.rank[is_in_time]
        following, raising = self._next_alarms(alarms), [0]
        while raising[-1] < len(following):
            raising.append(following[raising[-1]])
        return Timeline(is_marked, delay, found_by, alarms.rank[raising[:-1]])


def _sources(boxes: Boxes, video: np.ndarray, count: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """A number for each box's track or, without one, for its class in its video; and which it is.

    Some tools number the tracks of each class by themselves, which shows where two meet in a frame.
    """
    tracks, label = tracks_of(boxes), boxes.label.clip(0).astype(np.int64)
    is_tracked = tracks >= 0
    counted = is_tracked & count
    place = boxes.image[counted], tracks[counted]
    again = len(repeated(*place)) if label.any() else 0
    if not again or again == len(repeated(*place, label[counted])):
        label = label * ~is_tracked
    keys = (tracks + 1) * (label.max(initial=0) + 1) + label
    keys = keys * (int(video.max()) + 1) + video[boxes.image]
    return distinct(keys)[1].astype(np.int64), is_tracked


@kernel
def _confirm(
    keys: np.ndarray,
    ranks: np.ndarray,
    needed: int,
    last: int,
    window: np.ndarray,
    confirmed_by: np.ndarray,
) -> None:
    """``window`` holds the ranks of the marks in the last frames, in order."""
    oldest = held = 0
    for mark in range(len(keys)):
        while keys[oldest] <= keys[mark] - last:
            place = 0
            while window[place] != ranks[oldest]:
                place += 1
            held, oldest = held - 1, oldest + 1
            for later in range(place, held):
                window[later] = window[later + 1]
        place = held
        while place > 0 and window[place - 1] > ranks[mark]:
            window[place] = window[place - 1]
            place -= 1
        window[place], held = ranks[mark], held + 1
        if held >= needed:
            confirmed_by[mark] = max(ranks[mark], window[needed - 1])


def _alarms_by_turn(by_turn: np.ndarray, following: np.ndarray) -> np.ndarray:
    """How many alarms there are once the first, second, … frame of ``by_turn`` is confirmed.

    Counting is a walk: from a confirmed frame it goes to the ``following`` one and counts an alarm,
    and from any other it goes to the next. Walking anew for each turn would take n² steps. So the
    turns are halved again and again. For the earlier half the later frames are not confirmed, and
    for the later half the earlier ones are, so each half's walk can skip the other's frames.
    """
    count = len(by_turn)
    nodes = np.zeros((count, 5), np.int32)  # The turn; then where it leads and counts, off and on.
    nodes[by_turn, 0] = np.arange(count)
    nodes[:, 1], nodes[:, 3], nodes[:, 4] = np.arange(1, count + 1), following, 1
    starts, leads = np.zeros((count, 2), np.int32), np.full((count + 1, 2), (count, 0), np.int32)
    halved = np.empty_like(nodes)
    for level in range((count - 1).bit_length() - 1, -1, -1):
        _halve(nodes, 1 << level, starts, leads, halved)
        nodes, halved = halved, nodes
    return starts[:, 1] + nodes[:, 4] * (starts[:, 0] == np.arange(count))


@kernel
def _halve(
    nodes: np.ndarray, half: int, starts: np.ndarray, leads: np.ndarray, halved: np.ndarray
) -> None:
    """``starts`` has, at each part's first row, where its walk starts and the alarms before."""
    for low in range(0, len(nodes), 2 * half):
        high = min(low + 2 * half, len(nodes))
        middle = min(low + half, high)
        for is_later in (True, False):
            if is_later and middle == high:
                continue
            place, way = (high, 3) if is_later else (middle, 1)
            for row in range(high - 1, low - 1, -1):
                if (nodes[row, 0] >= middle) == is_later:
                    place -= 1
                    halved[place, 0] = nodes[row, 0]
                    for k in (1, 3):
                        halved[place, k] = leads[nodes[row, k], 0]
                        halved[place, k + 1] = leads[nodes[row, k], 1] + nodes[row, k + 1]
                    leads[row, 0], leads[row, 1] = place, 0
                else:
                    leads[row, 0] = leads[nodes[row, way], 0]
                    leads[row, 1] = leads[nodes[row, way], 1] + nodes[row, way + 1]
            first, before = starts[low, 0], starts[low, 1]
            starts[place, 0], starts[place, 1] = leads[first, 0], leads[first, 1] + before
