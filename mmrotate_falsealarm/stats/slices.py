"""Breakdowns: the table of outcomes, cut by a property of the images or of the boxes."""

from __future__ import annotations

import math
import re
import unicodedata
from functools import partial
from typing import Any, Callable, Mapping, NamedTuple, Sequence

import numpy as np

from ..checks.class_names import is_near_miss
from ..compiled import run_all, thread_count
from ..data.image_facts import ImageFacts
from ..files.sheets import column_key
from ..geometry import shapes
from ..matching.coco_rule import Match
from ..matching.criteria import Neighbours
from ..matching.outcomes import Outcomes
from ..messages import InputError, decimal, some, suggestion
from ..tpfp import counted_as, is_within
from .subsets import Subset

MAX_SLICES = 1000  # Of one breakdown.
UNKNOWN = 'unknown'
_EDGES = {
    'size': (0, 16, 32, 64, 128, math.inf),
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
    of_images: bool  # Otherwise it is by a property of the boxes.
    slices: list[Slice]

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
        jobs = [partial(self._by, name) for name in names]
        return run_all(jobs, thread_count(len(self._neighbours.order)))

    def _by(self, name: str) -> Breakdown:
        rows = self._by_iou[0].rows
        if name in rows.facts.attributes:
            return self._of_images(name, *_group(name, rows.facts.attributes[name]))
        ranges = list(zip(_EDGES[name], _EDGES[name][1:]))
        if name == 'density':
            return self._of_images(name, ranges, _bins(rows.objects_by_image(), ranges))
        return Breakdown(name, False, self._of_boxes(ranges, *self._measures(name)))

    def by_scale(self, ranges: Sequence[tuple[float, float]]) -> Breakdown:
        """The user's ranges may overlap, so each is cut out by itself."""
        sizes = self._measures('size')
        return Breakdown('scale', False, [self._of_boxes([ends], *sizes)[0] for ends in ranges])

    def _measures(self, name: str) -> tuple[np.ndarray, np.ndarray]:
        """A property of each detection, by rank, and of each object."""
        neighbours = self._neighbours
        if name == 'size':
            return np.sqrt(neighbours.areas), np.sqrt(neighbours.object_areas)
        measure = {'aspect': shapes.aspects, 'angle': shapes.angles}[name]
        of_detections = measure(neighbours.data.detections.coords).take(neighbours.order)
        return of_detections, measure(neighbours.objects.coords)

    def _of_boxes(self, ranges: list[Any], *measures: np.ndarray) -> list[Slice]:
        of_detections, of_objects = (_bins(values, ranges) for values in measures)

        def cut(rows: Outcomes, matched: Match) -> list[Outcomes]:
            groups = counted_as(matched.matched_gt, of_detections, of_objects)
            return rows.split(groups, of_objects, len(ranges))

        return self._slices(ranges, cut)

    def _of_images(self, name: str, values: list[Any], groups: np.ndarray) -> Breakdown:
        slices = self._slices(values, lambda rows, _: rows.by_image(groups, len(values)))
        return Breakdown(name, True, slices)

    def _slices(
        self, values: list[Any], cut: Callable[[Outcomes, Match], list[Outcomes]]
    ) -> list[Slice]:
        by_iou = [
            [Subset(rows, subset.eval_mode) for rows in cut(subset.rows, matched)]
            for subset, matched in zip(self._by_iou, self._matches)
        ]
        return [Slice(value, subsets) for value, *subsets in zip(values, *by_iou)]


def images_of_slice(key: str, limits: Mapping[str, float], facts: ImageFacts) -> np.ndarray:
    """A mask of the images that one of some limits, such as ``shore:inshore``, is about."""
    column, _, wanted = key.partition(':')
    name = next(name for name in facts.attributes if column_key(name) == column_key(column))
    values, groups = _group(name, facts.attributes[name])
    words, word = [_value_key(_word(value)) for value in values], _value_key(wanted)
    if word not in words:
        raise InputError(
            f'a limit names {key}, and no image has that value{suggestion(word, words)}'
        )
    limited = {_value_key(other.partition(':')[2]) for other in limits}
    for number, other in enumerate(words):
        if other not in limited and (other == UNKNOWN or is_near_miss(other, word, None)):
            ids = [facts.ids[k] for k in np.flatnonzero(groups == number)]
            has = 'no value' if other == UNKNOWN else f'the value {_word(values[number])!r}'
            raise InputError(
                f'a limit names {key}, and {len(ids)} image(s) that may belong there have {has} '
                f'for {name}: {some(ids, 3)}. Correct the attributes, or give {name}:{other} a '
                'limit too.'
            )
    return groups == words.index(word)


def _value_key(word: str) -> str:
    """Typed by hand, one word comes in several spellings."""
    word = unicodedata.normalize('NFKC', word).strip().casefold().rstrip('.。')
    return re.sub(r'(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\w)[\s_-]+(?=[^\W\d])', '', word)


def _word(value: Any) -> str:
    return '_'.join(map(decimal, value)) if isinstance(value, tuple) else value or UNKNOWN


def _bins(values: np.ndarray, ranges: Sequence[tuple[float, float]]) -> np.ndarray:
    """The range that each value lies in, or -1."""
    bins = np.full(len(values), -1, np.int8)
    for number, (low, high) in enumerate(ranges):
        bins += is_within(values, low, high) * np.int8(number + 1)
    return bins


def _group(name: str, column: list[Any]) -> tuple[list[Any], np.ndarray]:
    """The values that a column is cut into, and each image's place among them."""
    known = [value for value in column if value is not None]
    if known and isinstance(known[0], float):
        edges = np.unique(np.percentile(known, [0, 25, 50, 75, 100])).tolist()
        if len(set(known)) <= 4:  # Such as 0 and 1 for day and night, which quartiles could fuse.
            column = [None if value is None else decimal(value) for value in column]
        else:  # The last range includes its upper end.
            ranges = list(zip(edges, edges[1:])) or [(edges[0], edges[0])]
            places = np.searchsorted(edges[1:-1], np.array(column, float), side='right').tolist()
            shown = _rounded(edges)
            ranges = [(shown[low], shown[high]) for low, high in ranges]
            column = [None if value is None else ranges[k] for value, k in zip(column, places)]
    else:
        spelled: dict[str, str | None] = {UNKNOWN: None}
        words = [value and unicodedata.normalize('NFKC', value) for value in column]
        column = [word and spelled.setdefault(_value_key(word), word) for word in words]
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
