"""Columns about each image, from a spreadsheet or a dict, and the values in any such column."""

from __future__ import annotations

import math
import re
import unicodedata
from numbers import Real
from typing import Any, Callable, Mapping, NamedTuple

import numpy as np

from ..messages import InputError, at
from .outputs import PathLike
from .sheets import column_key, pixel_count, read_sheet
from .source import Encodings, single_file

MEASURES = ('width', 'height', 'gsd', 'frames', 'fps')  # Columns that must hold numbers.
_NO_VALUE = re.compile(r'|n/?a|#n/a|#[a-z/0]+[!?]|nan|null|tbd|[-?？]+', re.I)  # Such as #DIV/0!.
_TRUTHS = ('True', 'False', 'TRUE', 'FALSE')
_IMAGE_COLUMNS = ('image', 'imageid', 'imgid', 'filename')


class Attributes(NamedTuple):
    origin: str  # The file, or 'a dict'.
    ids: list[Any]
    columns: dict[str, list[float | str | None]]  # All numbers or all text, with None for no value.


def attributes_from_dict(given: Mapping[Any, Any]) -> Attributes:
    for img_id, row in given.items():
        if not isinstance(row, Mapping):
            raise InputError(f'attributes[{img_id!r}] must be a dict of columns, found {row!r}')
    names = dict.fromkeys(name for row in given.values() for name in row)
    cells = {str(name): [_as_text(row.get(name)) for row in given.values()] for name in names}
    places = [f'attributes[{img_id!r}]' for img_id in given]
    return Attributes('a dict', list(given), _typed(cells, places, float))


def read_attributes(path: PathLike, encoding: Encodings) -> Attributes:
    """A table with a column for the image: the one that is named so, or else the first."""
    source, file = single_file(path, encoding)
    if file.suffix in ('.xls', '.xlsx', '.ods'):
        raise InputError(f'{path}: save this spreadsheet as CSV')
    sheet = read_sheet(source, file, _columns_in)
    if sheet is None:
        raise InputError(
            f'{path}: expected a header such as "image,shore", and a row for each image'
        )
    lines, rows = [], []
    for line, cells in sheet.rows:
        lines.append(f'{file.name}, line {line}')
        rows.append(cells)
    named = {k: name for k, name in enumerate(sheet.header) if name}
    if len(set(map(column_key, named.values()))) < len(named):
        raise InputError(f'{path}: two columns have one name in {", ".join(named.values())}')
    # pandas leaves the name of its index empty; a spreadsheet may leave a whole column so.
    filled = [k for k in range(len(sheet.header)) if any(row[k] for row in rows)] or [0]
    keys = list(map(column_key, sheet.header))
    image = min(filled, key=lambda k: (keys[k] not in _IMAGE_COLUMNS, keys[k] != 'video'))
    columns = {name: [row[k] for row in rows] for k, name in named.items() if k != image}
    return Attributes(str(path), [row[image] for row in rows], _typed(columns, lines, sheet.number))


def _columns_in(cells: list[str]) -> int:
    """The place of the last filled cell. A title has only a first, or fewer than the header."""
    return max((k for k, cell in enumerate(cells) if cell), default=0)


def _as_text(value: Any) -> str:
    if isinstance(value, Real) and not isinstance(value, bool):
        return repr(float(value))
    return '' if value is None else str(value).strip()


def _typed(
    cells: dict[str, list[str]], places: list[str], number: Callable[[str], float]
) -> dict[str, list[Any]]:
    columns = {}
    for name, texts in cells.items():
        name = column_key(name) if column_key(name) in (*MEASURES, 'scene') else name
        values: list[Any] = [None if _NO_VALUE.fullmatch(text) else text for text in texts]
        numbers = [None if value is None else _as_number(value, number) for value in values]
        words = [k for k, value in enumerate(values) if value is not None and numbers[k] is None]
        if words and name in MEASURES:
            raise InputError(
                f'{places[words[0]]}: {name} must be a number, found {texts[words[0]]!r}'
            )
        for place, value in zip(places, numbers if name in ('frames', 'fps') else ()):
            if value is not None and not (0 < value < 2**31 and (name == 'fps' or value % 1 == 0)):
                raise InputError(f'{place}: {value:g} is no value for {name}')
        if name in ('width', 'height'):
            for place, text in zip(places, values):
                with at(f'{place}: {name}'):
                    pixel_count(text or '0', number)
        columns[name] = values if words or name == 'scene' else numbers
    return columns


def typed_column(cells: Any, number: Callable[[str], float] = float) -> np.ndarray:
    """Of objects: numbers with NaN for no value, or else text with None."""
    if isinstance(cells, np.ndarray) and cells.dtype.kind in 'iuf':
        is_narrow = cells.dtype.kind == 'f' and cells.itemsize < 8  # Its 0.7 must equal 0.7.
        return (cells.astype(str) if is_narrow else cells).astype(float)
    listed = cells.tolist() if isinstance(cells, np.ndarray) else cells
    texts = {cell: _as_text(cell) for cell in set(listed)}
    words = {
        cell: None if _NO_VALUE.fullmatch(text) else text.lower() if text in _TRUTHS else text
        for cell, text in texts.items()
    }
    numbers = {cell: word and _as_number(word, number) for cell, word in words.items()}
    if all(numbers[cell] is not None for cell, word in words.items() if word):
        return np.array([numbers.get(cell) for cell in listed], float)
    return np.array([words.get(cell) for cell in listed], object)


def value_key(word: str) -> str:
    """Typed by hand, one word comes in several spellings."""
    word = unicodedata.normalize('NFKC', word).strip().casefold().rstrip('.。')
    return re.sub(r'(?<=[^\W\d])[\s_-]+(?=\w)|(?<=\w)[\s_-]+(?=[^\W\d])', '', word)


def _as_number(text: str, number: Callable[[str], float]) -> float | None:
    try:
        value = number(text)
    except ValueError:
        return None
    return value if math.isfinite(value) and '_' not in text else None
