"""Every note, heading and sentence that the user reads, in a file for each language.

Messages of errors stand where they are raised. ``{count:#image}`` gives "1 image" or "2 images".
``reason.undefined`` is a variant of ``reason``, which the value ``of`` chooses.
"""

from __future__ import annotations

from configparser import ConfigParser
from functools import lru_cache
from pathlib import Path

_LINE_JOINS = {'en': ' ', 'zh': ''}
LANGUAGES = tuple(_LINE_JOINS)


@lru_cache
def words(lang: str) -> dict[str, str]:
    parser = ConfigParser(delimiters='=', interpolation=None)
    parser.optionxform = str  # type: ignore[assignment, method-assign]
    parser.read(Path(__file__).with_name(f'{lang}.ini'), 'utf-8')
    entries = (entry for section in parser.values() for entry in section.items())
    return {key: text.replace('\n', _LINE_JOINS[lang]) for key, text in entries}
