"""Parsing JSON and XML files, with errors that name the place."""

from __future__ import annotations

import json
import re
from contextlib import contextmanager
from typing import Any, Iterator
from xml.etree import ElementTree

import msgspec

from ..files.source import File, Source
from ..messages import InputError


def first_text(source: Source) -> str:
    """The beginning of the first file, by which its format is recognised."""
    text = ''
    for piece in source.pieces(source.files[0]):
        text = (text + piece).lstrip('\ufeff \t\r\n')
        if len(text) > 4096:
            break
    return text


def decode_json(source: Source, file: File, layout: Any) -> Any:
    """A JSON file in the given types."""
    text = source.text(file)
    try:
        try:
            return msgspec.json.decode(text, type=layout, strict=False)
        except msgspec.ValidationError:
            raise
        except msgspec.DecodeError:
            # Python's parser names the line, and it takes NaN, which Python writes.
            return msgspec.convert(json.loads(text), layout, strict=False)
    except json.JSONDecodeError as error:
        raise file.error(error.lineno, f'not valid JSON: {error.msg}') from None
    except msgspec.ValidationError as error:
        raise InputError(f'{file.name}: {error}') from None
    except (RecursionError, ValueError) as error:
        raise InputError(f'{file.name}: not labels or results ({error})') from None


def xml_root_name(source: Source) -> str:
    found = re.search(r'<([A-Za-z_][\w.:-]*)', re.sub(r'(?s)<!--.*?-->', '', first_text(source)))
    return found[1] if found else ''


def parse_xml(source: Source, file: File, root_names: tuple[str, ...]) -> ElementTree.Element:
    text = source.text(file)
    if '<!ENTITY' in text:  # Entities can expand without bound, and no labelling tool writes them.
        raise InputError(f'{file.name}: declares XML entities, which are not read')
    blank_lines = text[: len(text) - len(text.lstrip())].count('\n')
    try:
        root = ElementTree.fromstring(text.lstrip())
    except ElementTree.ParseError as error:
        problem = str(error).split(':')[0]
        raise file.error(error.position[0] + blank_lines, f'not valid XML: {problem}') from None
    if root.tag not in root_names:
        raise InputError(f'{file.name}: expected <{root_names[0]}> at the top, found <{root.tag}>')
    return root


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
