"""The options of an evaluation, checked once."""

from __future__ import annotations

import difflib
import math
from collections import Counter
from dataclasses import dataclass, fields
from numbers import Real
from typing import Any, Callable, Iterable, Mapping, Sequence

import numpy as np


class InputError(ValueError):
    """An option, array or file that cannot be evaluated. The message says where and why."""


@dataclass(frozen=True)
class Options:
    """Checked options, made by :func:`parse_options`. ``docs/options.md`` explains each."""

    iou_thrs: tuple[float, ...] = (0.5,)
    score_thr: float | dict[str, float] | None = None
    eval_mode: str = '11points'
    classwise: bool = False
    scale_ranges: tuple[tuple[float, float], ...] = ()
    matching: str = 'voc'
    use_legacy_coordinate: bool = False
    class_iou_thrs: dict[str, float] | None = None
    merge_patches: bool = False
    iou_thr: float = 0.1
    max_miss_rate: float | None = None
    max_false_alarm_rate: float | None = None
    max_fppi: float | None = None
    confidence: float | None = None

    @property
    def limits(self) -> dict[str, float]:
        """The limits that are set, by the name of the figure."""
        names = ('miss_rate', 'false_alarm_rate', 'fppi')
        limits = {name: getattr(self, f'max_{name}') for name in names}
        return {name: limit for name, limit in limits.items() if limit is not None}

    def score_thr_by_class(self, classes: Sequence[str]) -> np.ndarray:
        """Each class's score threshold; minus infinity keeps everything."""
        if isinstance(self.score_thr, dict):
            return _by_class('score_thr', self.score_thr, classes, -math.inf)
        return np.full(len(classes), -math.inf if self.score_thr is None else self.score_thr)

    def iou_thrs_by_class(self, classes: Sequence[str]) -> list[np.ndarray]:
        """For each of ``iou_thrs``, each class's IoU threshold."""
        overrides = self.class_iou_thrs or {}
        return [_by_class('class_iou_thrs', overrides, classes, thr) for thr in self.iou_thrs]

    def check_classes(self, classes: Any) -> tuple[str, ...]:
        """Check a class list, and the class names in these options against it."""
        if isinstance(classes, (str, Mapping, set)) or not isinstance(classes, Iterable):
            raise InputError(f"classes must be a list such as ['ship'], found {classes!r}")
        names = tuple(str(name) for name in classes)
        if not names:
            raise InputError('classes is empty')
        name, count = Counter(names).most_common(1)[0]
        if count > 1:
            raise InputError(f'classes lists {name!r} {count} times')
        self.score_thr_by_class(names)
        self.iou_thrs_by_class(names)
        return names


OPTION_NAMES = tuple(field.name for field in fields(Options))


def parse_options(given: Mapping[str, Any]) -> Options:
    """Check options as a user wrote them. ``None`` stands for an option's default."""
    for name in given:
        if name not in OPTION_NAMES:
            raise InputError(f'unknown option {name!r}{suggestion(name, OPTION_NAMES)}')
    values = {
        name: _PARSERS[name](name, value) for name, value in given.items() if value is not None
    }
    options = Options(**values)
    if 'iou_thr' in values and not options.merge_patches:
        raise InputError(
            'iou_thr is the NMS threshold of merge_patches, which is off. '
            'For the IoU that a match needs, set iou_thrs.'
        )
    if options.class_iou_thrs and len(options.iou_thrs) > 1:
        raise InputError('class_iou_thrs overrides a single iou_thrs, but several are given')
    if options.confidence and not options.limits:
        raise InputError(
            'confidence applies to a limit: set max_miss_rate, max_false_alarm_rate or max_fppi'
        )
    return options


def suggestion(word: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown word: the likely one, or all of them."""
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f'; did you mean {close[0]!r}?' if close else f'; choose from {some(known, 20)}'


def some(items: Sequence[Any], most: int = 5) -> str:
    """List the first few items for a message."""
    more = f' and {len(items) - most} more' if len(items) > most else ''
    return ', '.join(str(item) for item in items[:most]) + more


def counted(count: int, noun: str) -> str:
    """'1 image' or '2 images'."""
    return f'{count} {noun}{"" if count == 1 else "s"}'


def decimal(number: float) -> str:
    """A number in full, without an exponent or trailing zeros."""
    return np.format_float_positional(number, trim='-')


def percent_name(iou_thr: float) -> str:
    """An IoU threshold as keys show it.

    >>> [percent_name(thr) for thr in (0.05, 0.57, 0.575)]
    ['05', '57', '57.5']
    """
    return decimal(round(iou_thr * 100, 4)).zfill(2)


def _by_class(
    option: str, values: Mapping[str, float], classes: Sequence[str], rest: float
) -> np.ndarray:
    for name in values:
        if name != '*' and name not in classes:
            raise InputError(f'{option}: {name!r} is not a class{suggestion(name, classes)}')
    return np.array([values.get(name, values.get('*', rest)) for name in classes])


Parser = Callable[[str, Any], Any]


def _number(expected: str, allowed: Callable[[float], bool]) -> Parser:
    def parse(name: str, value: Any) -> float:
        if isinstance(value, bool) or not isinstance(value, Real) or not allowed(float(value)):
            raise InputError(f'{name} must be {expected}, found {value!r}')
        return float(value)

    return parse


def one_of(*choices: Any) -> Parser:
    """A parser for an option with a few allowed values."""

    def parse(name: str, value: Any) -> Any:
        if value not in choices:
            expected = ' or '.join(map(repr, choices))
            raise InputError(f'{name} must be {expected}, found {value!r}')
        return choices[choices.index(value)]

    return parse


parse_flag = one_of(True, False)
parse_iou = _number('a number above 0 and at most 1', lambda x: 0 < x <= 1)
_score = _number('a finite number', math.isfinite)
_share = _number('a number from 0 to 1 (15% is 0.15)', lambda x: 0 <= x <= 1)
_size = _number('a number of 0 or more', lambda x: x >= 0)


def _is_list(value: Any) -> bool:
    return isinstance(value, (list, tuple)) or (isinstance(value, np.ndarray) and value.ndim > 0)


def _per_class(name: str, value: Any, parse: Parser) -> dict[str, float]:
    if not isinstance(value, Mapping):
        raise InputError(f"{name} must be a dict such as {{'ship': 0.5}}, found {value!r}")
    return {str(key): parse(f'{name}[{key!r}]', number) for key, number in value.items()}


def _score_thr(name: str, value: Any) -> float | dict[str, float]:
    if isinstance(value, Mapping):
        return _per_class(name, value, _score)
    expected = f'a number or a dict (in --cfg-options, key by key: {name}.ship=0.4)'
    return _number(expected, math.isfinite)(name, value)


def _iou_thrs(name: str, value: Any) -> tuple[float, ...]:
    thrs = tuple(parse_iou(name, thr) for thr in (value if _is_list(value) else [value]))
    if not thrs or len(set(map(percent_name, thrs))) < len(thrs):
        raise InputError(f'{name} must hold one or more different thresholds, found {value!r}')
    return thrs


def parse_ranges(name: str, value: Any) -> tuple[tuple[float, float], ...]:
    """Check a list of (low, high) pairs, where ``None`` is an open end."""
    if not _is_list(value) or not all(_is_list(pair) and len(pair) == 2 for pair in value):
        raise InputError(f'{name} must be pairs such as [(0, 32), (32, 96)], found {value!r}')
    ranges = tuple(
        (_size(name, 0 if low is None else low), _size(name, math.inf if high is None else high))
        for low, high in value
    )
    if any(low >= high for low, high in ranges) or len(set(ranges)) < len(ranges):
        raise InputError(f'{name} must hold different ranges from low to high, found {value!r}')
    return ranges


_PARSERS: dict[str, Parser] = {
    'iou_thrs': _iou_thrs,
    'score_thr': _score_thr,
    'eval_mode': one_of('11points', 'area'),
    'classwise': parse_flag,
    'scale_ranges': parse_ranges,
    'matching': one_of('voc', 'coco'),
    'use_legacy_coordinate': parse_flag,
    'class_iou_thrs': lambda name, value: _per_class(name, value, parse_iou),
    'merge_patches': parse_flag,
    'iou_thr': _share,
    'max_miss_rate': _share,
    'max_false_alarm_rate': _share,
    'max_fppi': _size,
    'confidence': _number('above 0.5 and below 1, such as 0.95', lambda x: 0.5 < x < 1),
}
