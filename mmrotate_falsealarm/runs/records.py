"""A record as data: what a report or a ``--json`` file says, and how two of them differ."""

from __future__ import annotations

import json
import math
import re
import shlex
from typing import Any, Iterator, NamedTuple

from .. import __version__
from ..files.outputs import PathLike
from ..files.source import single_file
from ..messages import InputError
from ..options import FILE_OPTIONS
from ..provenance import FORMAT_VERSION

_DIGEST = re.compile('[0-9a-f]{64}')
_NO_FIGURES = {'version', 'command', 'files', 'notes', 'name', 'dataset', *FILE_OPTIONS}
# What a later version may explain or estimate otherwise.
_OF_THIS_VERSION = {'causes', 'scenes_needed', 'low', 'high', 'within_tolerance', 'text'}
_STATEMENTS = (
    '//tr | //p[@class="answer" or starts-with(@class, "status")] | //*[@id="pair"]/option'
    ' | //*[@data-pair][@class="block"]/*[self::h3 or self::p]'
    ' | //*[@id="command"]/ancestor::dl/dd[position() = 2 or position() = 3]'
)
_NUMBER = re.compile(r'(?<![\w.])[-+]?\d[\d,]*\.?\d*')


class Record(NamedTuple):
    version: str
    words: list[str]  # Of its command.
    files: dict[str, str]  # The SHA-256 of each input.
    figures: dict[str, Any]
    is_page: bool


def read_record(path: PathLike) -> Record:
    source, file = single_file(path, 'utf-8')
    text = source.text(file)
    try:
        record = _of_page(text) if text.lstrip().startswith('<') else _of_json(text)
        if not record.files or record.words[:2] not in (
            ['falsealarm', 'eval'],
            ['falsealarm', 'compare'],
        ):
            raise KeyError('command')
        if not all(map(_DIGEST.fullmatch, record.files.values())):
            raise ValueError('a digest is not one of SHA-256')
    except KeyError as error:
        raise InputError(
            f'{path}: has no {error.args[0]} to verify. Give a report or a --json file of '
            'falsealarm eval or compare; Python and the hosts have no input files to name.'
        ) from None
    except (ValueError, TypeError, AttributeError, IndexError, RecursionError) as error:
        raise InputError(f'{path}: the record is damaged ({error})') from None
    return record


def _of_json(text: str) -> Record:
    document = json.loads(text)
    if document['format_version'] > FORMAT_VERSION:
        raise ValueError('it is of a later version; upgrade to read it')
    for model in document.get('models') or [document]:
        if not (model['metrics'] and model['digests']):
            raise KeyError('figures')
    words = shlex.split(str(document['command']))
    return Record(str(document['version']), words, dict(document['files']), document, False)


def _of_page(text: str) -> Record:
    from lxml import html

    if '</html>' not in text:
        raise ValueError('the page is cut short')
    page = html.document_fromstring(
        text.encode(), html.HTMLParser(encoding='utf-8', huge_tree=True)
    )

    def texts(query: str) -> list[str]:
        return [element.text_content().strip() for element in page.xpath(query)]

    def numbers(query: str) -> list[list[str]]:
        return [_NUMBER.findall(own) for own in texts(query)]

    if not (command := texts('//*[@id="command"]')):
        raise KeyError('command')
    words, lines = shlex.split(command[0]), texts('//*[@id="command"]/ancestor::dl/dd/div')
    models = max(len(page.xpath('//*[@id="models"]/tbody[1]/tr')), 1 + (words[1:2] == ['compare']))
    digests = [line.split(' ', 1)[::-1] for line in lines]
    data = json.loads(texts('//script[@id="data"]')[0])
    figures = {
        'the data as it was scored': [digest for _, digest in digests[-models:]],
        'status': page.xpath('//p[starts-with(@class, "status")]/@class'),
        'headline': texts('//p[starts-with(@class, "status")]/b'),
        'requirements': texts('//table[contains(@class, "requirements")]//td[@data-key]'),
        'cards': texts('//p[@class="big"]'),
        'classes': numbers('//*[@id="classes"]//tr[@data-label]/td'),
        'slider': (data.get('slider') or {}).get('series'),
        'text': [' '.join(' '.join(own.itertext()).split()) for own in page.xpath(_STATEMENTS)],
    }
    version = page.xpath('string(//meta[@name="generator"]/@content)').split()[-1]
    return Record(version, words, dict(digests[:-models]), figures, True)


def figures_of(text: str, is_page: bool) -> dict[str, Any]:
    """Of a record that has just been made."""
    return (_of_page if is_page else _of_json)(text).figures


def differences(record: Record, now: dict[str, Any]) -> Iterator[tuple[str, Any, Any]]:
    """The name, the recorded value and the present one of each figure that differs."""
    is_same_version = record.version == __version__

    def compared(name: str, old: Any, new: Any, are_fields: bool) -> Iterator[Any]:
        if isinstance(old, dict) and isinstance(new, dict):
            for key in {**old, **new} if is_same_version else old:
                is_judged = is_same_version or not _is_estimate(name, key)
                is_model = is_same_version and key == 'name' and name.startswith('/models')
                if is_model or (is_judged and not (are_fields and key in _NO_FIGURES)):
                    inner = key in ('models', 'options', 'a', 'b')
                    yield from compared(
                        f'{name}/{key}', old.get(key, '-'), new.get(key, '-'), inner
                    )
        elif isinstance(old, list) and isinstance(new, list) and len(old) == len(new):
            for number, pair in enumerate(zip(old, new)):
                yield from compared(f'{name}[{number}]', pair[0], pair[1], are_fields)
        elif not _are_equal(old, new):
            yield name.lstrip('/'), old, new

    return compared('', record.figures, now, True)


def _is_estimate(name: str, key: str) -> bool:
    return key in _OF_THIS_VERSION or (key == 'verdict' and '/differences/' in name)


def _are_equal(old: Any, new: Any) -> bool:
    """Another machine may round the last digits otherwise."""
    if isinstance(old, float) and isinstance(new, float):
        return math.isclose(old, new, rel_tol=1e-7, abs_tol=1e-10)
    return old == new
