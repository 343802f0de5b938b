"""The files that ``--json`` and a test in either host leave."""

from __future__ import annotations

import json
import re
import shlex
from pathlib import Path
from typing import Any, Sequence

from ..files import kinds
from ..files.source import single_file
from ..messages import InputError, Note, some, warning
from ..provenance import FORMAT_VERSION
from .study import Run

# Default names that tell nothing, so that two such runs may well be two models.
_PLAIN_NAME = re.compile(
    r'(?i)(task\d_?)?(results?|pred\w*|labels|out(put)?s?|det\w*s|val|test)?[\W\d_]*(bbox)?'
)
_TIME = re.compile(r'\d{8}_\d{6}')  # The folder that mmengine makes for each run.


def read_runs(named: Sequence[tuple[str | None, str]]) -> tuple[list[Run], list[Note]]:
    """``named`` has each file or folder, with the name that the user gave it."""
    runs, lacking, retested, seen = [], [], [], set()
    for name, given in named:
        files, has_earlier = _saved_in(Path(given))
        if not files:
            lacking.append(given)
        if has_earlier:
            retested.append(given)
        for path in (path for path in files if (name, path.resolve()) not in seen):
            seen.add((name, path.resolve()))
            runs += _read(path, name)
    if not runs:
        raise InputError(
            f'no saved run is in {some(lacking)}. Save one with falsealarm eval --json, or test '
            'with this evaluator in the config.'
        )
    told = {'runs_lacking': lacking, 'runs_earlier': retested}
    return runs, [warning(code, names=some(paths)) for code, paths in told.items() if paths]


def _saved_in(place: Path) -> tuple[list[Path], bool]:
    """Its files, and whether some were left out because their folder was tested again."""
    if not place.exists():
        raise InputError(f'{place}: no such file or folder')
    if not place.is_dir():
        return [place], False
    found = [path for path in sorted(place.rglob('*.json')) if _is_ours(path)]
    last: dict[tuple[Path, str], tuple[tuple[str, int], Path]] = {}
    for path in found:
        test = re.fullmatch(r'(.+_test)(?:_(\d+))?', path.stem)
        folder = path.parent.parent if test and _TIME.fullmatch(path.parent.name) else path.parent
        when = path.parent.name, int(test[2] or 1) if test else 1
        key = folder, test[1] if test else path.stem
        last[key] = max(last.get(key, (when, path)), (when, path))
    return [path for _, path in last.values()], len(last) < len(found)


def _is_ours(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open('rb') as stream:
        start = stream.read(200)
    return bool(re.search(kinds.JSON.signature, start)) and b'"kind": "agreement"' not in start


def _read(path: Path, name: str | None) -> list[Run]:
    source, file = single_file(path, 'utf-8')
    try:
        document = json.loads(source.text(file))
        if document['format_version'] > FORMAT_VERSION:
            raise InputError(f'{path}: was saved by a later version; upgrade to read it')
        if 'metrics' in document:
            return [
                Run.of(
                    document,
                    name or _name_in(document, path),
                    str(path),
                    bool(name) or _is_named(document),
                )
            ]
        models = document.get('models') or [
            {'name': f'{path.stem} {k.upper()}', **document[k]} for k in 'ab'
        ]
        return [
            Run.of(m, m['name'], f'{path} ({m["name"]})', _is_named({**document, **m}))
            for m in models
        ]
    except InputError:
        raise
    except (ValueError, KeyError, TypeError, AttributeError, RecursionError) as error:
        raise InputError(f'{path}: is not what falsealarm eval --json saves ({error!r})') from None


def _is_named(document: dict[str, Any]) -> bool:
    """By the option, or as NAME=PATH."""
    words = shlex.split(document.get('command', ''))
    return bool(document['options'].get('name')) or any(
        w.startswith(f'{document.get("name")}=') for w in words
    )


def _name_in(document: dict[str, Any], path: Path) -> str:
    name = str(document.get('name') or '')
    if document['options'].get('name') or not _PLAIN_NAME.fullmatch(name):
        return name
    is_plain = _PLAIN_NAME.fullmatch(path.stem) or path.stem.startswith(('falsealarm', 'figures'))
    folders = [part for part in path.resolve().parent.parts if not _TIME.fullmatch(part)]
    return folders[-1] if is_plain else path.stem
