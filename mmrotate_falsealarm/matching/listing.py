"""Single objects and detections: why each is an error, and its row for users to read."""

from __future__ import annotations

import math
from functools import cached_property
from typing import Any, Dict, Iterator, Sequence, Tuple

import numpy as np

from ..data.columns import Images, as_objects
from ..files.attributes import typed_column
from ..files.earth import off_plane
from ..geometry.pairs import NOBODY
from ..geometry.shapes import corners
from ..tpfp import TP
from .causes import CAUSES, NO_ERROR, NO_PAIR, confusions, find_causes
from .coco_rule import Match
from .criteria import Neighbours
from .events import Events, Timeline

Listing = Dict[str, np.ndarray]  # Equally long columns.
Block = Tuple[str, Listing]  # Some rows, and what stands in their first column.
_ROWS_AT_ONCE = 50_000
CORNERS = tuple(f'{axis}{corner}' for corner in '1234' for axis in 'xy')
COLUMNS = ('img_id', 'class', 'verdict', 'cause', 'score', 'iou', 'other_class', *CORNERS)
ERROR_COLUMNS = ('kind', 'cause', 'img_id', 'class', 'score', 'iou', 'other_class', *CORNERS)


class Errors:
    """The false alarms and misses among the kept detections, at the first IoU threshold.

    The ``kind`` of error also chooses the side. With ``'false_alarm'``, rows are the ranks of
    detections. With ``'miss'``, they are the rows of objects.
    """

    def __init__(self, neighbours: Neighbours, matched: Match, kept: np.ndarray) -> None:
        self._neighbours, self._matched, self._kept = neighbours, matched, kept
        self._iou_thr, self._data = neighbours.options.iou_thrs[0], neighbours.data
        self.causes = find_causes(neighbours, self._iou_thr, matched, kept)
        self.labels = {'false_alarm': neighbours.label, 'miss': neighbours.objects.label}
        self.images = {'false_alarm': neighbours.image, 'miss': neighbours.objects.image}

    @cached_property
    def _own(self) -> dict[str, Listing]:
        """Of each side, the user's columns that have a value. Whole numbers have no point."""
        own: dict[str, Listing] = {}
        for kind, boxes in (
            ('miss', self._neighbours.objects),
            ('false_alarm', self._data.detections),
        ):
            own[kind] = {}
            for name, given in boxes.attributes.items():
                cells = [_as_cell(value) for value in typed_column(given).tolist()]
                if any(cell is not None for cell in cells):
                    is_ours = name in (*COLUMNS, *self._of_frames, 'kind', 'row', 'index')
                    own[kind][f'{name}_attribute' if is_ours else name] = as_objects(cells)
        return own

    @property
    def own_columns(self) -> list[str]:
        return [*self._of_frames, *{**self._own['miss'], **self._own['false_alarm']}]

    @property
    def _of_frames(self) -> tuple[str, ...]:
        return ('video', 'frame', 'time') if self._data.images.has('tick') else ()

    def rows(self, kind: str) -> np.ndarray:
        return np.flatnonzero(self.causes[kind].cause != NO_ERROR)

    def totals(self) -> dict[str, dict[str, int]]:
        """The number of errors by kind and cause."""
        return {
            kind: {name: int(np.count_nonzero(cause == k)) for k, name in enumerate(CAUSES[kind])}
            for kind, (cause, _) in self.causes.items()
        }

    def by_class(self, kind: str, rows: np.ndarray | None = None) -> np.ndarray:
        """(classes, causes): the number of errors of one kind, among all of them or these rows."""
        rows = self.rows(kind) if rows is None else rows
        shape = len(self._data.classes), len(CAUSES[kind])
        cells = self.labels[kind][rows].astype(np.int64) * shape[1] + self.causes[kind].cause[rows]
        return np.bincount(cells, minlength=shape[0] * shape[1]).reshape(shape)

    def by_image(self, kind: str) -> np.ndarray:
        return np.bincount(self.images[kind][self.rows(kind)], minlength=len(self._data.images))

    def confusion_matrix(self, labels: np.ndarray) -> np.ndarray:
        """Of some classes, then all others together if there are any, and then "no class"."""
        size = len(labels) + 1 + (len(labels) < len(self._data.classes))
        place = np.full(len(self._data.classes) + 1, len(labels))
        place[np.append(labels, -1)] = np.append(np.arange(len(labels)), size - 1)
        hits = self._neighbours.label[self._kept & (self._matched.outcome == TP)]
        errors = confusions(self._neighbours, self._iou_thr, self.causes)
        entries = place[np.hstack([[hits, hits], errors])]
        matrix = np.zeros((size, size), np.int64)
        np.add.at(matrix, tuple(entries), 1)
        return matrix

    def listing(self, kind: str, rows: np.ndarray | None = None) -> Listing:
        """All objects or detections, or some. Each comes with its match, or shows its cause."""
        neighbours, (cause, _) = self._neighbours, self.causes[kind]
        rows = np.arange(len(cause)) if rows is None else rows
        pair, label = self._shown_pairs(kind)[rows], self.labels[kind][rows]
        if kind == 'miss':
            det = _at(neighbours.pairs.det, pair, NOBODY)
            other, boxes = _at(neighbours.label, det, -1), neighbours.objects.take(rows)
            states = np.where(neighbours.ignored, 2, cause != NO_ERROR)
            verdict = _named(['found', 'missed', 'ignored'], states[rows])
        else:
            det, boxes = rows, self._data.detections.take(neighbours.order[rows])
            other = _at(neighbours.objects.label, _at(neighbours.pairs.obj, pair, NOBODY), -1)
            states = np.where(self._kept, self._matched.outcome, 3)  # After FP, TP and NEITHER.
            verdict = _named(['false_alarm', 'hit', 'neither', 'below_threshold'], states[rows])
        score = _at(neighbours.score, det, np.nan)
        if score.itemsize < 8:  # Through its digits, so that a float32 0.7 reads 0.7.
            score = score.astype(str).astype(np.float64)
        stored, quads = rows if kind == 'miss' else neighbours.order[rows], corners(boxes.coords)
        if plane := self._data.images.plane:
            quads = off_plane(plane, quads.reshape(-1, 2)).reshape(-1, 8)
        return {
            'img_id': _named(self._data.images.ids, self.images[kind][rows]),
            'class': _named(self._data.classes, label, '*'),
            'verdict': verdict,
            'cause': _named(CAUSES[kind], cause[rows]),
            'score': score,
            'iou': _at(neighbours.pairs.fit, pair, np.nan),
            'other_class': _named(self._data.classes, np.where(other == label, -1, other)),
            **dict(zip(CORNERS, quads.T)),
            'index': boxes.get('index'),
            **(in_time(self._data.images, self.images[kind][rows]) if self._of_frames else {}),
            **{name: column[stored] for name, column in self._own[kind].items()},
        }

    def in_blocks(self, name: str, kind: str, rows: np.ndarray) -> Iterator[Block]:
        """So that millions of rows never exist as Python objects at once."""
        for block in np.array_split(rows, min(len(rows) // _ROWS_AT_ONCE + 1, 20)):
            yield name, self.listing(kind, block)

    def of_events(self, events: Events, timeline: Timeline) -> list[Block]:
        """Each raised false alarm, and each missed event by its first object, in order of time."""
        missed = np.flatnonzero(~timeline.is_found)
        alarms = self.listing('false_alarm', timeline.alarms)
        misses = self.listing('miss', events.first[missed])
        misses['cause'][timeline.is_marked[missed]] = 'unconfirmed'
        misses['cause'][timeline.delay[missed] >= 0] = 'late'
        misses['end'] = in_time(self._data.images, self.images['miss'][events.last[missed]])['time']
        blocks = []
        for name, listing in (('raised_false_alarm', alarms), ('missed_event', misses)):
            places = list(zip(listing['video'], listing['frame']))
            order = sorted(range(len(places)), key=places.__getitem__)
            blocks.append((name, {key: column[order] for key, column in listing.items()}))
        return blocks

    def _shown_pairs(self, kind: str) -> np.ndarray:
        """For each row, the pair that shows the cause of its error, or else that of its match."""
        (det, obj, _), (cause, shown) = self._neighbours.pairs, self.causes[kind]
        is_match = self._matched.matched_gt[det] == obj
        if kind == 'miss':
            is_match &= self._matched.outcome[det] == TP
        owner, shown = obj if kind == 'miss' else det, shown.copy()
        matches = np.flatnonzero(is_match & (cause[owner] == NO_ERROR))
        shown[owner[matches]] = matches
        return shown


def seconds_at(images: Images, rows: np.ndarray) -> np.ndarray:
    """From the start of their videos."""
    return (images.get('frame')[rows] - images.get('first_frame')[rows]) / images.get('fps')[rows]


def clock(seconds: float) -> str | None:
    """
    >>> clock(3725.9)
    '01:02:05'
    """
    if math.isnan(seconds):
        return None
    minutes, rest = divmod(int(seconds + 1e-9), 60)
    return f'{minutes // 60:02}:{minutes % 60:02}:{rest:02}'


def in_time(images: Images, rows: np.ndarray) -> Listing:
    seconds, place = np.unique(np.floor(seconds_at(images, rows) + 1e-9), return_inverse=True)
    return {
        'video': images.get('video')[rows],
        'frame': images.get('frame')[rows].astype(int).astype(object),
        'time': as_objects(list(map(clock, seconds.tolist())))[place],
    }


def _as_cell(value: Any) -> Any:
    if not isinstance(value, float):
        return value
    return None if value != value else int(value) if value.is_integer() else value


def _at(values: np.ndarray, rows: np.ndarray, otherwise: float) -> np.ndarray:
    """Some values, with ``otherwise`` for the row -1, which is NOBODY and NO_PAIR."""
    taken = np.full(len(rows), otherwise, values.dtype)
    taken[rows != NO_PAIR] = values[rows[rows != NO_PAIR]]
    return taken


def _named(names: Sequence[Any], numbers: np.ndarray, otherwise: Any = None) -> np.ndarray:
    """The name for each number, and ``otherwise`` for -1."""
    return np.array([*names, otherwise], object)[numbers]


def error_rows(kind: str, listing: Listing) -> Iterator[dict[str, Any]]:
    """With None for a figure that does not apply."""
    names = [*ERROR_COLUMNS[1:], *(name for name in listing if name not in (*COLUMNS, 'index'))]
    for row in zip(*(listing[name].tolist() for name in names)):
        yield {'kind': kind, **{k: cell if cell == cell else None for k, cell in zip(names, row)}}
