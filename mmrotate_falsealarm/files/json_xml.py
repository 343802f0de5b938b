"""Parsing JSON and XML files, with errors that name the place."""

from __future__ import annotations

import json
import re
from typing import Any, Iterator, List

import msgspec

from ..messages import InputError
from .source import File, Source

_LAST_GAP = re.compile(r'(?s).*\}\s*(,)\s*\{')  # Between two objects.


def first_text(source: Source, file: File | None = None) -> str:
    """The beginning of a file, or of the first, by which its format is recognised."""
    text = ''
    for piece in source.pieces(file or source.files[0]):
        text = (text + piece).lstrip('\ufeff \t\r\n')
        if len(text) > 4096:
            break
    return text


def has_keys(source: Source, *keys: str, file: File | None = None) -> bool:
    """Whether it is a JSON object, in which one of these keys occurs."""
    pattern, pieces = (
        re.compile(f'"({"|".join(keys)})"\\s*:'),
        source.pieces(file or source.files[0]),
    )
    return first_text(source, file).startswith('{') and any(map(pattern.search, pieces))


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


def decode_in_parts(source: Source, file: File, entry: Any) -> Iterator[list[Any]]:
    """A JSON list of objects, a few thousand at a time. That is faster than holding them all."""
    layout, done, rest = List[entry], 0, ''
    try:
        for piece in source.pieces(file):
            rest += piece
            # A cut inside an entry leaves a bracket or a quote open, so it cannot go unnoticed.
            if cut := _LAST_GAP.match(piece):
                end = len(rest) - len(piece) + cut.start(1)
                entries = msgspec.json.decode(rest[:end] + ']', type=layout, strict=False)
                done, rest = done + len(entries), '[' + rest[end + 1 :]
                yield entries
        yield msgspec.json.decode(rest, type=layout, strict=False)
    except (ValueError, RecursionError, msgspec.DecodeError):  # Only the whole file shows where.
        yield decode_json(source, file, layout)[done:]


def xml_root_name(source: Source) -> str:
    """Of the first file. Without its zeros, UTF-16 shows a name as well as any other encoding."""
    start = re.sub(rb'(?s)<!--.*?-->', b'', source.head(source.files[0]).replace(b'\0', b''))
    found = re.search(rb'<([A-Za-z_][\w.:-]*)', start)
    return found[1].decode() if found else ''


def parse_xml(
    source: Source, file: File, root_names: tuple[str, ...], keeps_comments: bool = False
) -> Any:
    """In the encoding that the file declares, unless the user names one for this input."""
    from lxml import etree

    data, encoding = source.data(file), None
    if source.named_encoding or not re.search(rb'\A[^>]*encoding', data[:200].replace(b'\0', b'')):
        data, encoding = source.text(file).encode(), 'utf-8'
    if b'<!ENTITY' in data.replace(b'\0', b''):  # They can expand without bound.
        raise InputError(f'{file.name}: declares XML entities, which are not read')
    blank_lines = data[: len(data) - len(data.lstrip())].count(b'\n')
    parser = etree.XMLParser(
        encoding=encoding,
        resolve_entities=False,
        remove_comments=not keeps_comments,
        remove_pis=not keeps_comments,
    )
    try:
        root = etree.fromstring(data.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        problem = f'not valid XML: {error.msg}'
        if not data.isascii():
            flag = source.encoding_flag('gbk')
            problem += f'. If it is not in the encoding that it declares, name that, as in {flag}'
        raise file.error((error.lineno or 1) + blank_lines, problem) from None
    if root.tag not in root_names:
        raise InputError(f'{file.name}: expected <{root_names[0]}> at the top, found <{root.tag}>')
    return root
