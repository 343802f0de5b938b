"""The command ``verify``: find a record's inputs, score them again, and say what differs."""

from __future__ import annotations

import contextlib
import io
import os
from argparse import Namespace
from itertools import islice
from pathlib import Path, PurePosixPath
from typing import Any, Iterator

from .. import __version__
from ..files.patterns import is_input, matches
from ..formats.recognise import opened
from ..messages import InputError, printable, say, some
from ..options import FILE_OPTIONS, parse_options
from ..reading_flags import BY_INPUT
from ..report.exports import to_json
from ..results import origin_of
from ..runs.records import Record, differences, figures_of, read_record
from .arguments import flags_of, parse_arguments
from .names import split_name
from .origin import file_in
from .outputs import OUTPUTS
from .reading import reading
from .scoring import score

_DEEPEST, _MOST_FOLDERS = 5, 5000  # Of the search for an input.
_MOST_SHOWN = 12


def verify(args: Namespace) -> Iterator[str]:
    record = read_record(args.record)
    recorded = _arguments(record, args.record)
    paths = _found(_inputs(recorded, record), args.inputs, Path(args.record).parent, record)
    try:
        digests, now = _scored_again(_with_paths(recorded, paths), record)
        lines = [
            say('figure_differs', name=name, old=f'{old!r:.200}', new=f'{new!r:.200}')
            for name, old, new in differences(record, now)
        ]
    except InputError as error:
        whole = {paths[name]: record.files[name] for name in paths.keys() & record.files}
        digests, lines = {path: _digest_of(path) or '' for path in whole}, [str(error)]
        if digests == whole:
            raise
    changed = False
    for name, digest in record.files.items():
        folder, _, last = name.rpartition('/')
        path = paths.get(name) or os.path.join(paths.get(folder, ''), last)
        is_same = (digests.get(path) or _digest_of(path)) == digest
        changed |= not is_same
        yield printable(say('input_same' if is_same else 'input_changed', name=name, path=path))
    yield from map(printable, lines[:_MOST_SHOWN])
    if lines[_MOST_SHOWN:]:
        yield f'... ({len(lines)})'
    if record.version != __version__:
        yield printable(say('other_version', old=record.version))
    args.passes = not (changed or lines)
    yield say('verified' if args.passes else 'not_verified')


def _arguments(record: Record, path: str) -> Namespace:
    """The record's command is only parsed. One that would write anything is none of ours."""
    said = io.StringIO()
    try:
        with contextlib.redirect_stderr(said), contextlib.redirect_stdout(said):
            args = parse_arguments(record.words[1:])
    except SystemExit:
        problem = said.getvalue().strip().rpartition('error: ')[2][:200]
        raise InputError(f'{path}: the record is damaged, in its command ({problem})') from None
    if any(getattr(args, name) for name in (*OUTPUTS, 'force')):
        raise InputError(f'{path}: the record is damaged (its command would write files)')
    for number, (name, own) in enumerate(zip(args.typed_names, args.predictions)):
        if name:  # Only the record can tell where its name ends.
            name, own = split_name(f'{name}={own}', record.files.__contains__)
            args.typed_names[number], args.predictions[number] = name, own
            args.names[number] = name or own
    return args


def _named_file(flag: str, value: Any, record: Record) -> str | None:
    if flag == 'classes' and value:
        return value[0] if value[0] in record.files else None
    return file_in(flag, value) if value is not None else None


def _inputs(args: Namespace, record: Record) -> list[str]:
    of_flags = (_named_file(k, v, record) for k, v in {**args.options, **args.reading}.items())
    names = list(dict.fromkeys(filter(None, (args.ground_truth, *args.predictions, *of_flags))))
    for name in (*names, *record.files):
        parts = PurePosixPath(name.replace('\\', '/')).parts
        if not parts or os.path.isabs(name) or '..' in parts:
            raise InputError(f'the record is damaged: it names {name}, outside its folder')
    if lacking := {args.ground_truth, *args.predictions} - {None, *record.files}:
        raise InputError(f'the record is damaged: it has no digest of {some(sorted(lacking))}')
    return names


def _found(names: list[str], given: list[str], home: Path, record: Record) -> dict[str, str]:
    """Each input's path: as given, or else below the record's folder or the working one."""
    paths, others = {}, []
    for name, path in map(split_name, given):
        if not is_input(path) or name not in (None, *names):
            raise InputError(f'{path}: no such input. Those of the record are {some(names, 20)}')
        alike = [own for own in names if Path(os.path.abspath(path)).match(own.replace('[', '[[]'))]
        if name or (len(alike) == 1 and alike[0] not in paths):
            paths[name or alike[0]] = path
        else:
            others.append(path)
    holds = [
        p for p in others if any(_below([Path(p)], name) for name in names if name not in paths)
    ]
    in_order = [path for path in others if path not in holds]
    paths.update(zip([name for name in names if name not in paths], in_order))
    if len(paths) + len(holds) < len(given):
        raise InputError(f'there are too many inputs. Those of the record are {some(names, 20)}')
    for name in (name for name in names if name not in paths):
        near = _below([*map(Path, holds)] or [home, Path()], name)
        if not near:
            raise InputError(
                f'{name} is not found beside the record. Give its place as {name}=PATH'
            )
        is_certain = len(near) == 1 or (
            near[0] == str(home / name) and record.version == __version__
        )
        same = (
            path for path in near if not is_certain and _digest_of(path) == record.files.get(name)
        )
        paths[name] = next(same, near[0])
    return paths


def _below(roots: list[Path], name: str) -> list[str]:
    """The places that end in this name, in the first root that has any, with the nearest first."""
    for root in roots:
        places = (str(folder / name) for folder in islice(_folders(root), _MOST_FOLDERS))
        if found := [place for place in places if _exists(place)]:
            return found
    return []


def _folders(root: Path) -> Iterator[Path]:
    level = [root] if root.is_dir() else []
    for _ in range(_DEEPEST):
        yield from level
        inner: list[Path] = []
        for folder in level:
            with contextlib.suppress(OSError):
                inner += (Path(e) for e in os.scandir(folder) if e.is_dir() and e.name[0] != '.')
        level = sorted(inner)


def _exists(place: str) -> bool:
    return any(True for _ in islice(matches(Path(place)), 1)) if '*' in place else is_input(place)


def _digest_of(path: str) -> str | None:
    """Without reading it as its format, which may choose other files."""
    try:
        return opened(path).sha256()
    except InputError:
        return None


def _with_paths(args: Namespace, paths: dict[str, str]) -> Namespace:
    def placed(flag: str, value: Any) -> Any:
        if flag in BY_INPUT and value:
            return {paths.get(key, key): own for key, own in value.items()}
        name = value[0] if isinstance(value, list) and len(value) == 1 else value
        is_file = flag in (*FILE_OPTIONS, 'images', 'image_list', 'classes') and isinstance(
            name, str
        )
        return paths.get(name, value) if is_file else value

    args.options, args.reading = (
        {k: placed(k, v) for k, v in own.items()} for own in (args.options, args.reading)
    )
    args.ground_truth, args.predictions = (
        paths.get(args.ground_truth),
        [paths[k] for k in args.predictions],
    )
    return args


def _scored_again(args: Namespace, record: Record) -> tuple[dict[str, str], dict[str, Any]]:
    """The digest of each path, and the figures."""
    flags = flags_of(args)
    args.json = '-'  # So that the files get their digests.
    options = parse_options(args.options, flags.encoding, args.command == 'compare')
    with reading(args, options, flags) as read:
        result = score(args, options, flags, read()).result
    origin = origin_of(result)
    if record.is_page:
        from ..report.page import render

        text = render(result, None, pictures=False)
    else:
        text = to_json(result)
    return {origin.paths[name]: digest for name, digest in origin.digests}, figures_of(
        text, record.is_page
    )
