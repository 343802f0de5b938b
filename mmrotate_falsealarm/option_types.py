"""The types of value that options take: how each is checked, and how it is typed as a flag."""

from __future__ import annotations

import ast
import math
import os
import re
from numbers import Integral, Real
from operator import itemgetter
from typing import Any, Callable, Mapping, NamedTuple

import numpy as np

from .messages import InputError, decimal

Check = Callable[[str, Any], Any]  # Takes the option's name and a value, and returns it checked.
COCO_IOU_THRS = tuple(round(0.5 + 0.05 * k, 2) for k in range(10))
_MOST_IOU_THRS = 101
_LONGEST_WINDOW = 1000  # Frames.


class OptionType(NamedTuple):
    check: Check
    from_words: Callable[[list[str]], Any] | None = None  # None for a flag without a value.
    example: str = ''  # Of the words.
    many: bool = False  # Whether the flag takes several words.


def percent_name(iou_thr: float) -> str:
    """An IoU threshold as keys show it.

    >>> [percent_name(thr) for thr in (0.05, 0.57, 0.575)]
    ['05', '57', '57.5']
    """
    return decimal(round(iou_thr * 100, 4)).zfill(2)


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def number(
    expected: str, allowed: Callable[[float], bool], example: str, *names: str
) -> OptionType:
    """A number, or one of a few words."""

    def check(name: str, value: Any) -> float | str:
        if isinstance(value, str) and value in names:
            return value
        if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
            raise InputError(f'{name} must be {expected}, found {value!r}')
        return float(value)

    def from_words(typed: list[str]) -> float | str:
        word = typed[0].lower().replace('-', '_')
        return word if word in names else float(typed[0])

    return OptionType(check, from_words, example)


def one_of(*choices: Any) -> OptionType:
    def check(name: str, value: Any) -> Any:
        if value not in choices:
            raise InputError(f'{name} must be {" or ".join(map(repr, choices))}, found {value!r}')
        return choices[choices.index(value)]

    return OptionType(check, lambda words: words[0].lower(), '|'.join(map(str, choices)))


def text(example: str, many: bool = False) -> OptionType:
    """A name or a path, which is checked where it is used."""
    return OptionType(lambda _, value: value, list if many else itemgetter(0), example, many)


def per_class(each: OptionType, example: str, for_all: OptionType | None = None) -> OptionType:
    """``{class: value}``, with ``'*'`` for the rest, or one value of the type ``for_all``."""

    def check(name: str, value: Any) -> Any:
        if isinstance(value, Mapping):
            return {str(key): each.check(f'{name}[{key!r}]', value[key]) for key in value}
        if for_all is None:
            raise InputError(f"{name} must be a dict such as {{'ship': 0.5}}, found {value!r}")
        return for_all.check(name, value)

    def from_words(words: list[str]) -> Any:
        """``0.3``, ``ship=0.4``, both, or the dict that the table prints."""
        if words[0].lstrip().startswith('{'):
            return ast.literal_eval(' '.join(words).strip())
        parts = [part.rpartition('=') for word in words for part in word.split(',') if part]
        texts = {name.strip() or '*': text for name, _, text in parts}
        if len(texts) < len(parts) or not texts:
            raise ValueError
        if len(parts) == 1 and not parts[0][1] and for_all and for_all.from_words:
            return for_all.from_words([texts['*']])
        return {name: each.from_words and each.from_words([text]) for name, text in texts.items()}

    return OptionType(check, from_words, example, many=True)


FLAG = OptionType(one_of(True, False).check)
IOU = number('a number above 0 and at most 1', lambda x: 0 < x <= 1, '0.5')
SCORE = number('a finite number', math.isfinite, '0.3')
SHARE = number('a number from 0 to 1 (15% is 0.15)', lambda x: 0 <= x <= 1, '0.15')
_COUNT = number('a whole number of 1 or more', lambda x: x >= 1 and x % 1 == 0, '300')
WHOLE_NUMBER = _COUNT._replace(check=lambda name, value: int(_COUNT.check(name, value)))
COST = number('a finite number of 0 or more', lambda x: 0 <= x < math.inf, '10')
AMOUNT = number('a number of 0 or more', lambda x: x >= 0, '0.5')


def _check_iou_thrs(name: str, value: Any) -> tuple[float, ...]:
    listed = value if _is_list(value) else [value]
    thrs = tuple(float(f'{IOU.check(name, thr):.12g}') for thr in listed)  # As linspace meant them.
    if not 0 < len(set(map(percent_name, thrs))) == len(thrs) <= _MOST_IOU_THRS:
        raise InputError(f'{name} must hold 1 to 101 different thresholds, found {value!r}')
    return thrs


def _iou_thrs_from_words(words: list[str]) -> list[float]:
    """Numbers, and ranges: ``low:high`` in steps of 0.05, or ``low:step:high``.

    >>> _iou_thrs_from_words(['0.3', '0.5:0.6']), _iou_thrs_from_words(['.5:.2:.9'])
    ([0.3, 0.5, 0.55, 0.6], [0.5, 0.7, 0.9])
    """
    thrs: list[float] = []
    for word in re.findall(r'[^\s,()\[\]]+', re.sub(r'\s*:\s*', ':', ' '.join(words))):
        low, *rest = map(float, word.split(':'))
        if len(rest) > 2:
            raise ValueError
        step, high = sorted(rest) if len(rest) == 2 else (0.05, [low, *rest][-1])
        steps = (high - low) / step
        if not 0 <= steps < _MOST_IOU_THRS or abs(steps - round(steps)) > 1e-6:
            raise ValueError
        thrs += [round(low + k * step, 10) for k in range(round(steps) + 1)]
    return thrs


IOU_THRS = OptionType(_check_iou_thrs, _iou_thrs_from_words, '0.5 0.75 or 0.5:0.95', many=True)


def _check_ranges(name: str, value: Any) -> tuple[tuple[float, float], ...]:
    if not _is_list(value) or not all(_is_list(pair) and len(pair) == 2 for pair in value):
        raise InputError(f'{name} must be pairs such as [(0, 32), (32, 96)], found {value!r}')
    ends = [(0 if low is None else low, math.inf if high is None else high) for low, high in value]
    ranges = tuple((AMOUNT.check(name, low), AMOUNT.check(name, high)) for low, high in ends)
    if any(low >= high for low, high in ranges) or len(set(ranges)) < len(ranges):
        raise InputError(f'{name} must hold different ranges from low to high, found {value!r}')
    return ranges


def _ranges_from_words(words: list[str]) -> list[tuple[float | None, ...]]:
    """
    >>> as_list = _ranges_from_words(['[(None,32),(32,96),(96,None)]'])
    >>> as_list == _ranges_from_words([',32', '32-96', '96,'])
    True
    """
    halves = [re.fullmatch(r'(\w*\.?\w*)[,:-](\w*\.?\w*)', word) for word in words]
    ends = [end for half in halves if half for end in half.groups()]
    if not all(halves):
        ends = re.findall(r'[^\s,:()\[\]-]+', ' '.join(words))
    if len(ends) % 2 or not ends:
        raise ValueError
    numbers = [None if end.lower() in ('', 'none') else float(end) for end in ends]
    return list(zip(numbers[::2], numbers[1::2]))


RANGES = OptionType(_check_ranges, _ranges_from_words, '0,32 32,96 96,', many=True)


def split_criterion(criterion: str) -> tuple[str, float]:
    """
    >>> split_criterion('distance:5'), split_criterion('iou')
    (('distance', 5.0), ('iou', 0.0))
    """
    name, _, amount = criterion.partition(':')
    return name, float(amount or 0)


def _check_criterion(name: str, value: Any) -> str:
    text = str(value).lower().replace(' ', '').replace('center', 'centre')
    if re.fullmatch(r'iou|centre|(distance|cover):(\d+\.?\d*|\.\d+)(e-?\d\d?)?', text):
        kind, amount = split_criterion(text)
        if kind in ('iou', 'centre') or 0 < amount <= (1 if kind == 'cover' else math.inf):
            return text
    raise InputError(
        f"{name} must be 'iou', 'centre', 'distance:D' with D in pixels, or 'cover:S' with S above "
        f'0 and at most 1; found {value!r}'
    )


CRITERION = OptionType(_check_criterion, lambda words: words[0], 'centre')


def _check_names(name: str, value: Any) -> tuple[str, ...]:
    listed = [value] if isinstance(value, str) else value
    listed = sorted(listed, key=str) if isinstance(listed, (set, frozenset, range)) else listed
    are_names = _is_list(listed) and all(isinstance(item, (str, Integral)) for item in listed)
    if not (are_names and len(listed)):
        raise InputError(f'{name} must be a list of one or more names, found {value!r}')
    return tuple(dict.fromkeys(map(str, listed)))


def _names_from_words(words: list[str]) -> list[str]:
    return [name.strip() for word in words for name in re.split('[,，]', word) if name.strip()]


def _check_names_or_file(name: str, value: Any) -> Any:
    listed = _check_names(name, os.fspath(value) if isinstance(value, os.PathLike) else value)
    is_file = listed[0].lower().endswith(('.txt', '.csv', '.list', '.names'))
    return listed[0] if len(listed) == 1 and (is_file or isinstance(value, os.PathLike)) else listed


NAMES = OptionType(_check_names, _names_from_words, 'a,b', many=True)
NAMES_OR_FILE = NAMES._replace(
    check=_check_names_or_file,
    example='a,b or list.txt',
)


def _check_title(name: str, value: Any) -> str:
    if not (isinstance(value, (str, Real)) and str(value).strip()):
        raise InputError(f'{name} must be some text, found {value!r}')
    return str(value).strip()


TITLE = OptionType(_check_title, itemgetter(0), 'SSDD')
MODEL_NAMES = OptionType(  # A comparison has several.
    lambda name, value: tuple(
        _check_title(name, v) for v in (value if _is_list(value) else [value])
    ),
    itemgetter(0),
    'ours',
)


def _check_groups(name: str, value: Any) -> dict[str, tuple[str, ...]]:
    if not isinstance(value, Mapping):
        raise InputError(
            f"{name} must be a dict such as {{'vehicle': ['car', 'van']}}, found {value!r}"
        )
    return {str(group): _check_names(f'{name}[{group!r}]', value[group]) for group in value}


def _groups_from_words(words: list[str]) -> dict[str, list[str]]:
    groups = dict(word.split('=') for word in words)
    if len(groups) < len(words):
        raise ValueError
    return {group: _names_from_words([members]) for group, members in groups.items()}


GROUPS = OptionType(_check_groups, _groups_from_words, 'vehicle=car,van', many=True)


def _check_pattern(name: str, value: Any) -> str:
    try:
        pattern = re.compile(value)
    except (re.error, TypeError) as error:
        raise InputError(f'{name} is not a regular expression: {error}') from None
    if not pattern.groups:
        raise InputError(f"{name} needs a group around the scene's name, as in '(.+)_cam'")
    return pattern.pattern


PATTERN = OptionType(_check_pattern, lambda words: words[0], "'(.+)_cam'")


def _check_attributes(name: str, value: Any) -> Any:
    if not isinstance(value, (Mapping, str, os.PathLike)):
        raise InputError(
            f'{name} must be a CSV file or {{img_id: {{column: value}}}}, found {value!r}'
        )
    return value if isinstance(value, Mapping) else os.fspath(value)


ATTRIBUTES = OptionType(_check_attributes, lambda words: words[0], 'FILE.csv')


def by_input(check: Callable[[Any], Any], example: str) -> OptionType:
    """``{input: value}``, with ``'*'`` for the other inputs, or one value for all."""

    def checked(name: str, value: Any) -> dict[str, Any]:
        values = value if isinstance(value, Mapping) else {'*': value}
        return {os.fspath(key): check(values[key]) for key in values}

    def from_words(words: list[str]) -> dict[str, str]:
        values = {key or '*': text for key, _, text in (word.rpartition('=') for word in words)}
        if len(values) < len(words):
            raise ValueError
        return values

    return OptionType(checked, from_words, example, many=True)


ENCODINGS = by_input(str, 'gbk or gt.csv=gbk')
ROLES = by_input(
    lambda roles: re.split('[,，]', roles) if isinstance(roles, str) else list(roles),
    'gt.csv=image,xmin,ymin,xmax,ymax,class',
)


FORMAT_NAMES = by_input(lambda name: str(name).lower(), 'coco or labels/=png')


def _check_mask_values(name: str, value: Any) -> dict[str, dict[Any, str]]:
    """``{value: name}``, or that for each input."""
    if not (isinstance(value, Mapping) and value):
        raise InputError(f"{name} must be a dict such as {{255: 'ignore'}}, found {value!r}")
    by_inputs = value if all(isinstance(v, Mapping) for v in value.values()) else {'*': value}
    return {
        os.fspath(path): {_mask_value(name, key): TITLE.check(name, names[key]) for key in names}
        for path, names in by_inputs.items()
    }


def _mask_value(name: str, value: Any) -> float | tuple[int, ...]:
    """
    >>> [_mask_value('', value) for value in ('255', '128, 0, 0', (0, 0, 9), '#FF8000')]
    [255.0, (128, 0, 0), (0, 0, 9), (255, 128, 0)]
    """
    typed = ','.join(map(str, value)) if _is_list(value) else str(value).strip(' ()[]')
    if re.fullmatch(r'-?\d+(\.\d*)?', typed):
        return float(typed)
    if re.fullmatch(r'#[\da-fA-F]{6}', typed):
        return tuple(bytes.fromhex(typed[1:]))
    bands = re.split(' *[,，] *', typed)
    if len(bands) != 3 or not all(band.isdecimal() and int(band) < 256 for band in bands):
        raise InputError(f'{name}: {value!r} is no grey value, palette index or colour R,G,B')
    return tuple(map(int, bands))


def _mask_values_from_words(words: list[str]) -> dict[str, dict[str, str]]:
    by_inputs: dict[str, dict[str, str]] = {}
    for word in words:
        *path, value, name = word.rsplit('=', 2)
        if by_inputs.setdefault(path[0] if path else '*', {}).setdefault(value, name) != name:
            raise ValueError
    return by_inputs


MASK_VALUES = OptionType(
    _check_mask_values, _mask_values_from_words, '255=ignore 128,0,0=crack', many=True
)


_SIGNS = {'==': '=', '<>': '!=', '≠': '!=', '≤': '<=', '≥': '>=', '＜': '<', '＞': '>', '＝': '='}


def split_condition(condition: str) -> tuple[str, str, str]:
    """
    >>> split_condition('box_height <= 55'), split_condition("severity=='major'")
    (('box_height', '<=', '55'), ('severity', '=', 'major'))
    """
    found = re.fullmatch(
        r'([^<>=!]+?)\s*([<>=!]=|<>|[<>=≠≤≥＜＞＝])\s*([^<>=]+)', condition.strip()
    )
    if not found:
        raise InputError(
            f"ignore_where: expected one condition such as 'occlusion>1', found {condition!r}. In "
            'a shell, put each in quotes.'
        )
    return found[1], _SIGNS.get(found[2], found[2]), found[3].strip('\'" ')


CONDITIONS = OptionType(
    lambda name, value: tuple(''.join(split_condition(c)) for c in _check_names(name, value)),
    list,
    "'box_height<20'",
    many=True,
)


def _check_zones(name: str, value: Any) -> Any:
    if isinstance(value, (str, os.PathLike)):
        return os.fspath(value)
    if not (_is_list(value) or hasattr(value, 'geom_type')):
        raise InputError(f'{name} must be a file, a folder or a list of polygons, found {value!r}')
    return value if _is_list(value) else [value]


ZONES = OptionType(_check_zones, itemgetter(0), 'zone.json')


def split_confirm(rule: str) -> tuple[int, int]:
    needed, _, last = rule.partition('/')
    return int(needed), int(last)


def _check_confirm(name: str, value: Any) -> str:
    found = re.fullmatch(r'(\d{1,4})(?:/|of)(\d{1,4})', str(value).replace(' ', ''))
    if not (found and 1 <= int(found[1]) <= int(found[2]) <= _LONGEST_WINDOW):
        raise InputError(
            f"{name} must be 'M/N', for M of the last N frames, with N up to {_LONGEST_WINDOW}; "
            f'found {value!r}'
        )
    return f'{int(found[1])}/{int(found[2])}'


CONFIRM = OptionType(_check_confirm, itemgetter(0), '3/5')
SECONDS = COST
FPS = number('frames a second, such as 25', lambda x: 0 < x < 1e6, '25')
_OFFSET = number('a whole number', lambda x: x % 1 == 0 and abs(x) < 2**30, '1')
OFFSET = _OFFSET._replace(check=lambda name, value: int(_OFFSET.check(name, value)))
