"""Breakdowns: the table of outcomes, cut by a property of the images or of the boxes."""

from __future__ import annotations

import math
import unicodedata
from functools import partial
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from ..checks.class_names import is_near_miss
from ..compiled import run_all, thread_count
from ..data.columns import as_objects
from ..data.image_facts import ImageFacts
from ..data.properties import column_named, measured
from ..files.attributes import typed_column, value_key
from ..geometry.pairs import is_one_in_each
from ..matching.coco_rule import Match
from ..matching.criteria import Neighbours
from ..matching.outcomes import Matched, Outcomes
from ..messages import InputError, decimal, some, suggestion
from ..tpfp import TP, counted_as, is_within
from .figures import BOXES, FIGURES, IMAGES, MAIN_RATES, OBJECTS, VIDEOS
from .subsets import Subset

MAX_SLICES = 1000  # Of one breakdown.
_MOST_LEVELS = 12  # Whole numbers in a column of the objects, such as grades, that stay apart.
UNKNOWN = 'unknown'
_EDGES = {
    'size': (0, 16, 32, 64, 128, math.inf),
    'box_width': (0, 16, 32, 64, 128, math.inf),
    'box_height': (0, 16, 32, 64, 128, math.inf),
    'aspect': (1, 2, 3, 5, math.inf),
    'angle': (0, 30, 60, 90, 120, 150, 180),
    'density': (0, 1, 10, 100, math.inf),
}


class Slice(NamedTuple):
    value: str | tuple[float, float] | None  # A word, a range, or None where there is no value.
    by_iou: list[Subset]

    @property
    def kept(self) -> Subset:
        return self.by_iou[0]


class Breakdown(NamedTuple):
    name: str
    scope: int  # What it cuts: OBJECTS, BOXES, IMAGES or VIDEOS.
    slices: list[Slice]
    is_column: bool = False  # Otherwise it is built in.

    @property
    def of_images(self) -> bool:
        return self.scope >= IMAGES

    @property
    def rates(self) -> list[str]:
        return [rate for rate in MAIN_RATES if FIGURES[rate].scope <= self.scope]

    def key(self, piece: Slice) -> str:
        """Such as ``shore_inshore`` or ``aspect_3_5``."""
        return f'{self.name}_{_word(piece.value)}'


class Slicer:
    """Cuts the whole table, which is given at each IoU threshold with its matches."""

    def __init__(
        self, neighbours: Neighbours, matches: Sequence[Match], by_iou: Sequence[Subset]
    ) -> None:
        self._neighbours, self._matches, self._by_iou = neighbours, matches, by_iou

    def by_each(self, names: Sequence[str]) -> list[Breakdown]:
        columns = *self._by_iou[0].rows.facts.attributes, *self._neighbours.objects.attributes
        spelled = dict.fromkeys(column_named('by', name, [*columns, *_EDGES]) for name in names)
        jobs = [partial(self._by, name) for name in spelled]
        return run_all(jobs, thread_count(len(self._neighbours.order)))

    def _by(self, name: str) -> Breakdown:
        """A column comes before a built-in of its name."""
        rows = self._by_iou[0].rows
        if name in rows.facts.attributes:
            values, groups = _group(name, rows.facts.attributes[name])
            scope = VIDEOS if _are_whole_videos(groups, rows.facts) else IMAGES
            return Breakdown(name, scope, self._of_images(values, groups), True)
        if name in self._neighbours.objects.attributes:
            values, groups = _object_groups(name, self._neighbours)
            slices = self._slices(values, partial(_by_object, groups, len(values)))
            return Breakdown(name, OBJECTS, slices, True)
        ranges = list(zip(_EDGES[name], _EDGES[name][1:]))
        if name == 'density':
            return Breakdown(
                name, IMAGES, self._of_images(ranges, _bins(rows.objects_by_image(), ranges))
            )
        return Breakdown(name, BOXES, self._of_boxes(ranges, *self._measures(name)))

    def by_scale(self, ranges: Sequence[tuple[float, float]]) -> Breakdown:
        """The user's ranges may overlap, so each is cut out by itself."""
        sizes = self._measures('size')
        return Breakdown('scale', BOXES, [self._of_boxes([ends], *sizes)[0] for ends in ranges])

    def _measures(self, name: str) -> Sequence[np.ndarray]:
        """A property of each detection, by rank, and of each object."""
        neighbours = self._neighbours
        if name == 'size':
            return list(map(np.sqrt, neighbours.ground_areas))
        of_detections = measured(name, neighbours.data.detections).take(neighbours.order)
        return of_detections, measured(name, neighbours.objects)

    def _of_boxes(self, ranges: list[Any], *measures: np.ndarray) -> list[Slice]:
        of_detections, of_objects = (_bins(values, ranges) for values in measures)

        def cut(rows: Outcomes, matched: Match) -> list[Outcomes]:
            groups = counted_as(matched.matched_gt, of_detections, of_objects)
            return rows.split(groups, of_objects, len(ranges))

        return self._slices(ranges, cut)

    def _of_images(self, values: list[Any], groups: np.ndarray) -> list[Slice]:
        return self._slices(values, lambda rows, _: rows.by_image(groups, len(values)))

    def _slices(
        self, values: list[Any], cut: Callable[[Outcomes, Match], list[Outcomes]]
    ) -> list[Slice]:
        by_iou = [
            [Subset(rows, subset.eval_mode) for rows in cut(subset.rows, matched)]
            for subset, matched in zip(self._by_iou, self._matches)
        ]
        return [Slice(value, subsets) for value, *subsets in zip(values, *by_iou)]


def _object_groups(name: str, neighbours: Neighbours) -> tuple[list[Any], np.ndarray]:
    """Ignored objects are in no group, and do not shape the ranges."""
    ordinary = np.flatnonzero(~neighbours.ignored)
    column = typed_column(neighbours.objects.attributes[name])[ordinary].tolist()
    groups = np.full(len(neighbours.ignored), -1, np.int16)
    values, groups[ordinary] = _group(name, [v if v == v else None for v in column], _MOST_LEVELS)
    return values, groups


def _by_object(groups: np.ndarray, count: int, rows: Outcomes, matched: Match) -> list[Outcomes]:
    """A hit goes with its object. A false alarm has none, and goes nowhere."""
    of_hits = np.append(groups, -1).take(np.where(matched.outcome == TP, matched.matched_gt, -1))
    return rows.split(of_hits, groups, count)


def slice_of_limit(
    rate: str, key: str, limits: Mapping[str, float], matched: Matched
) -> Callable[[Outcomes], Outcomes]:
    """From a whole table to the rows of one of some limits, such as ``shore:inshore``."""
    facts, objects = matched.rows.facts, matched.neighbours.objects
    name = column_named(
        f'max_{rate}', key.partition(':')[0], [*facts.attributes, *objects.attributes]
    )
    if name in facts.attributes:
        images = np.where(images_of_slice(key, name, limits, facts), 0, -1)
        if FIGURES[rate].scope == VIDEOS and not _are_whole_videos(images, facts):
            raise InputError(f'max_{rate} is for whole videos, and {name} changes within one')
        return lambda rows: rows.by_image(images, 1)[0]
    if FIGURES[rate].scope != OBJECTS:
        raise InputError(
            f'max_{rate} names {key}, but {name} is a column of the objects, and a false alarm has '
            'no object. Such a slice takes max_miss_rate alone.'
        )
    values, groups = _object_groups(name, matched.neighbours)
    ids = as_objects(facts.ids)[objects.image]
    chosen = np.where(_chosen(key, limits, values, groups, ids, 'object'), 0, -1)
    return lambda rows: _by_object(chosen, 1, rows, matched.match)[0]


def _are_whole_videos(groups: np.ndarray, facts: ImageFacts) -> bool:
    return facts.video is not None and is_one_in_each(facts.video, groups)


def images_of_slice(
    key: str, name: str, limits: Mapping[str, float], facts: ImageFacts
) -> np.ndarray:
    return _chosen(key, limits, *_group(name, facts.attributes[name]), facts.ids, 'image')


def _chosen(
    key: str,
    limits: Mapping[str, float],
    values: list[Any],
    groups: np.ndarray,
    ids: Any,
    noun: str,
) -> np.ndarray:
    """A mask of the images or objects in a slice. ``ids`` are those of their images."""
    name, _, wanted = key.partition(':')
    words, word = [value_key(_word(value)) for value in values], value_key(wanted)
    if word not in words:
        raise InputError(
            f'a limit names {key}, and no {noun} has that value{suggestion(word, words)}'
        )
    limited = {value_key(other.partition(':')[2]) for other in limits}
    for number, other in enumerate(words):
        if other not in limited and (other == UNKNOWN or is_near_miss(other, word, None)):
            named = [ids[k] for k in np.flatnonzero(groups == number)]
            has = 'no value' if other == UNKNOWN else f'the value {_word(values[number])!r}'
            raise InputError(
                f'a limit names {key}, and {len(named)} {noun}(s) that may belong there have {has} '
                f'for {name}: {some(named, 3)}. Correct the attributes, or give {name}:{other} a '
                'limit too.'
            )
    return groups == words.index(word)


def _word(value: Any) -> str:
    return '_'.join(map(decimal, value)) if isinstance(value, tuple) else value or UNKNOWN


def _bins(values: np.ndarray, ranges: Sequence[tuple[float, float]]) -> np.ndarray:
    """The range that each value lies in, or -1."""
    bins = np.full(len(values), -1, np.int8)
    for number, (low, high) in enumerate(ranges):
        bins += is_within(values, low, high) * np.int8(number + 1)
    return bins


def _group(name: str, column: list[Any], most_levels: int = 4) -> tuple[list[Any], np.ndarray]:
    """The values that a column is cut into, and each row's place among them."""
    known = [value for value in column if value is not None]
    if known and isinstance(known[0], float):
        edges = np.unique(np.percentile(known, [0, 25, 50, 75, 100])).tolist()
        levels = set(known)  # Such as 0 and 1 for day and night, which quartiles could fuse.
        are_whole = len(levels) <= most_levels and all(level.is_integer() for level in levels)
        if len(levels) <= 4 or are_whole:
            column = list(map({level: decimal(level) for level in levels}.get, column))
        else:  # The last range includes its upper end.
            ranges = list(zip(edges, edges[1:])) or [(edges[0], edges[0])]
            places = np.searchsorted(edges[1:-1], np.array(column, float), side='right').tolist()
            shown = _rounded(edges)
            ranges = [(shown[low], shown[high]) for low, high in ranges]
            column = [None if value is None else ranges[k] for value, k in zip(column, places)]
    else:
        spelled: dict[str, str | None] = {UNKNOWN: None}
        words = {value: unicodedata.normalize('NFKC', value) for value in dict.fromkeys(known)}
        usual = {value: spelled.setdefault(value_key(word), word) for value, word in words.items()}
        column = list(map(usual.get, column))
    values = sorted(set(column), key=lambda value: (value is None, value))
    if len(values) > MAX_SLICES:
        raise InputError(
            f'by: {name!r} has {len(values):,} values, and the limit is {MAX_SLICES:,}'
        )
    number = {value: k for k, value in enumerate(values)}
    return values, np.array([number[value] for value in column], np.int16)


def _rounded(edges: list[float]) -> dict[float, float]:
    """Each edge with as few digits as keep the edges apart, but at least six."""
    for digits in range(6, 18):
        shown = {edge: float(f'{edge:.{digits}g}') for edge in edges}
        if len(set(shown.values())) == len(edges):
            break
    return shown
