"""What is known about each box: its measures, whatever its shape, and the user's own columns."""

from __future__ import annotations

import operator
import re
from typing import Iterable

import numpy as np

from ..files.attributes import typed_column, value_key
from ..files.sheets import column_key
from ..geometry import exact, shapes
from ..messages import InputError, Note, note, some, suggestion, warning
from ..option_types import split_condition
from ..options import BOX_PROPERTIES, Options
from .columns import Boxes

_TESTS = {
    **{'=': operator.eq, '!=': operator.ne, '<': operator.lt},
    **{'<=': operator.le, '>': operator.gt, '>=': operator.ge},
}
_AS_NUMBERS = {'true': '1', 'yes': '1', 'false': '0', 'no': '0'}


def exact_rows(boxes: Boxes) -> np.ndarray:
    """Those that have a polygon."""
    return exact.present(boxes.get('polygon')) if boxes.has('polygon') else np.empty(0, int)


def areas_of(boxes: Boxes, of_coords: np.ndarray | None = None) -> np.ndarray:
    """On a map, they are those on its plane. ``of_coords`` are any that are at hand."""
    if boxes.has('moments'):
        return boxes.get('moments')[:, 0]
    areas = shapes.areas(boxes.coords) if of_coords is None else of_coords
    if len(rows := exact_rows(boxes)):
        areas = areas.copy()
        areas[rows] = exact.areas(boxes.get('polygon')[rows])
    return areas


def centres_of(boxes: Boxes) -> np.ndarray:
    if boxes.has('moments'):
        return boxes.get('moments')[:, 1:]
    centres = shapes.centres(boxes.coords)
    if len(rows := exact_rows(boxes)):
        centres[rows] = exact.centroids(boxes.get('polygon')[rows])
    return centres


def on_ground(boxes: Boxes, lengths: np.ndarray, power: int = 1) -> np.ndarray:
    """With ``power=2``, they are areas."""
    return lengths / boxes.get('stretch') ** power if boxes.has('stretch') else lengths


def measured(name: str, boxes: Boxes) -> np.ndarray:
    """One of BOX_PROPERTIES. Width and height are those of the horizontal box around it."""
    if name == 'size':
        return on_ground(boxes, np.sqrt(areas_of(boxes)))
    if name in ('box_width', 'box_height'):
        ends = shapes.enclosing(boxes.coords)[:, int(name == 'box_height') :: 2]
        return on_ground(boxes, ends[:, 1] - ends[:, 0])
    coords = boxes.coords
    if len(rows := exact_rows(boxes)):
        coords = shapes.corners(coords).copy()
        coords[rows] = exact.rectangles(boxes.get('polygon')[rows])
    return shapes.aspects(coords) if name == 'aspect' else shapes.angles(coords)


def column_named(option: str, name: str, known: Iterable[str]) -> str:
    """As it is spelled there. The earlier of two comes first."""
    listed = list(known)
    for column in listed:
        if column_key(column) == column_key(name):
            return column
    hint = suggestion(name, listed) if listed else ''
    raise InputError(f'{option}: {name!r} is not a column of attributes or of the objects{hint}')


def check_columns(objects: Boxes, options: Options, are_frames: bool = False) -> None:
    """Those of ``by`` and ``ignore_where``, before anything is counted."""
    own = list(objects.attributes)
    of_images = [*options.columns, 'density', *(['video'] if are_frames else [])]
    for name in options.by:
        column_named('by', name, [*own, *BOX_PROPERTIES, *of_images])
    for condition in options.ignore_where:
        column_named('ignore_where', split_condition(condition)[0], [*own, *BOX_PROPERTIES])


def meeting(objects: Boxes, conditions: Iterable[str]) -> tuple[np.ndarray, list[Note]]:
    """Which objects meet any condition. One without a value meets none."""
    met, notes = np.zeros(len(objects), bool), []
    is_ordinary = ~objects.flags('ignored')
    for condition in conditions:
        typed, sign, value = split_condition(condition)
        name = column_named('ignore_where', typed, [*objects.attributes, *BOX_PROPERTIES])
        if name in objects.attributes:
            column = typed_column(objects.attributes[name])
        else:  # Rounding must not move a height of 55 below 55.
            column = measured(name, objects).round(3)
        is_known = ~np.isnan(column) if column.dtype == float else column.astype(bool)
        meets = is_known & _tested(column, sign, value, f'ignore_where {condition!r}')
        if unknown := np.count_nonzero(is_ordinary & ~is_known):
            notes.append(warning('without_value', count=unknown, name=name))
        met |= meets
    return met, [note('ignored_where', count=np.count_nonzero(met & is_ordinary)), *notes]


def _tested(column: np.ndarray, sign: str, value: str, place: str) -> np.ndarray:
    def key(word: str) -> str:
        return _AS_NUMBERS.get(value_key(word), re.sub(r'\.0$', '', value_key(word)))

    if column.dtype == float:
        try:
            return _TESTS[sign](column, float(_AS_NUMBERS.get(value.lower(), value)))
        except ValueError:
            raise InputError(f'{place}: the column holds numbers, and {value!r} is none') from None
    words = sorted(set(column.tolist()) - {None})
    if sign not in ('=', '!='):
        raise InputError(f'{place}: the column holds text ({some(words)}), which takes = and !=')
    alike = {word for word in words if key(word) == key(value)}
    if not alike and not {key(value), *map(key, words)} <= {'0', '1'}:
        raise InputError(f'{place}: no object has that value{suggestion(value, words)}')
    is_equal = np.fromiter(map(alike.__contains__, column.tolist()), bool, len(column))
    return is_equal == (sign == '=')
