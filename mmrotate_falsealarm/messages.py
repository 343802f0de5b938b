"""Errors and notes for the user, and the small helpers that word them."""

from __future__ import annotations

import difflib
import re
import string
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, Iterator, Sequence

import numpy as np

from .catalogue import words


class InputError(ValueError):
    """An option, array or file that cannot be evaluated. The message says where and why."""


@dataclass(frozen=True)
class Note:
    """Something to tell the user, as data. The catalogue has its words."""

    code: str
    values: dict[str, Any]
    is_warning: bool = False

    def text(self, lang: str = 'en') -> str:
        return say(self.code, lang, **self.values)

    def __str__(self) -> str:
        return self.text()


def note(code: str, **values: Any) -> Note:
    return Note(code, values)


def warning(code: str, **values: Any) -> Note:
    """A note that may mean that the figures are not the ones the user wants."""
    return Note(code, values, is_warning=True)


class _Formatter(string.Formatter):
    """``{count:#image}`` gives '1 image' or '2 images'."""

    def format_field(self, value: Any, format_spec: str) -> str:
        if not format_spec.startswith('#'):
            return format(value, format_spec)
        ending = 'es' if format_spec.endswith(('s', 'x', 'ch')) else 's'
        return f'{value} {format_spec[1:]}{"" if value == 1 else ending}'


def say(code: str, lang: str = 'en', /, **values: Any) -> str:
    """An entry of the catalogue, filled in. A value may itself be a note."""
    worded = {key: v.text(lang) if isinstance(v, Note) else v for key, v in values.items()}
    key = f'{code}.{values["of"]}' if 'of' in values else code
    return _Formatter().format(words(lang)[key], **worded)


def suggestion(word: str, known: Sequence[str]) -> str:
    """The end of a message about an unknown word: the likely one, or all of them."""
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f'; did you mean {close[0]!r}?' if close else f'; choose from {some(known, 20)}'


def some(items: Sequence[Any], most: int = 5) -> str:
    """List a few items for a message."""
    more = f', ... ({len(items)})' if len(items) > most else ''
    return ', '.join(str(item) for item in items[:most]) + more


def decimal(number: float) -> str:
    """A number in full, without an exponent or trailing zeros."""
    return np.format_float_positional(number, trim='-')


def printable(text: str) -> str:
    """One line for a terminal, on which no character from a file can act as a command."""
    return re.sub('[\x00-\x1f\x7f-\x9f\u2028-\u202e\u2066-\u2069\ud800-\udfff]', ' ', text)


@contextmanager
def at(place: str) -> Iterator[str]:
    """Name the place in any fault that reading an entry causes."""
    try:
        yield place
    except InputError:
        raise
    except KeyError as error:
        raise InputError(f'{place}: {error} is missing') from None
    except (TypeError, ValueError, OverflowError) as error:
        problem = str(error).replace(
            'could not convert string to float:', 'expected a number, found'
        )
        raise InputError(f'{place}: {problem}') from None
