"""What a result keeps of the command line, so that it can be repeated."""

from __future__ import annotations

import os
from argparse import Namespace
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from ..files.source import Source, for_input
from ..formats.loading import Inputs
from ..options import DECLARATIONS, FILE_OPTIONS, ZONE_OPTIONS
from ..provenance import Origin
from ..reading_flags import BY_INPUT, READING_FLAGS, ReadingFlags
from .names import default_names, names_in_one_folder, short_names


def origin_of(args: Namespace, flags: ReadingFlags, models: list[Inputs]) -> Origin:
    labels = models[0].sources[0]
    own = labels.files if models[0].truth.edited_as == 'labelme' else ()
    texts = {file.stem: partial(labels.text, file) for file in own}
    sources = [source for inputs in models for source in inputs.sources]
    is_yolo = models[0].truth.edited_as == 'yolo' or any(m.model.from_ultralytics for m in models)
    origin = _repeatable(args, flags, sources, is_yolo) if args.json or args.report else Origin()
    return replace(origin, images=flags.images, labelme=texts)


def _repeatable(
    args: Namespace, flags: ReadingFlags, sources: list[Source], is_yolo: bool
) -> Origin:
    """The command and its files, by their names alone. YOLO's folders are all named alike, and
    a data.yaml needs its neighbours, so those keep their places."""
    inputs = [path for path in (args.ground_truth, *args.predictions) if path]
    typed = {name: v for name, v in {**args.options, **args.reading}.items() if v is not None}
    files = {name: path for name, value in typed.items() if (path := file_in(name, value))}
    every = [*inputs, *files.values()]
    names = (is_yolo and names_in_one_folder(every)) or short_names(every)
    stated = {name: typed[name] for name in READING_FLAGS if name in typed}
    stated.update({name: names[path] for name, path in files.items()})
    for name in stated.keys() & BY_INPUT:
        by_input = {short: for_input(stated[name], path) for path, short in names.items()}
        stated[name] = {key: v for key, v in {'*': stated[name].get('*'), **by_input}.items() if v}
    if getattr(args, 'fail_if_worse', False):
        stated['fail_if_worse'] = True
    by_path = {source.path: source for source in sources}
    for name, path in files.items():
        if os.path.isfile(path) or name in ZONE_OPTIONS:
            by_path[Path(path)] = Source(path, flags.encoding)
    digests = [(name, by_path[Path(p)].sha256()) for p, name in names.items() if Path(p) in by_path]
    paths = {name: path for path, name in names.items()}
    if args.ground_truth and (listed := sources[0].class_file):
        name = f'{names[args.ground_truth]}/classes.txt'
        paths[name] = listed
        digests.append((name, Source(listed).sha256()))
    words = [names[args.ground_truth]] if args.ground_truth else []
    for path, typed_name, name in zip(args.predictions, args.typed_names, args.names):
        # A default name can come from folders that the record leaves out.
        is_plain = args.command == 'eval' or name.split(' (')[0] == names[path].split('.')[0]
        words.append(names[path] if is_plain and not typed_name else f'{name}={names[path]}')
    dataset = args.ground_truth and default_names([args.ground_truth])[0]
    return Origin(
        ['falsealarm', args.command, *words], stated, digests, paths, args.names[0], dataset
    )


def file_in(name: str, value: Any) -> str | None:
    """The file or folder that a flag names, if it does."""
    path = value[0] if isinstance(value, list) and len(value) == 1 else value
    if name in DECLARATIONS:
        is_file = isinstance(DECLARATIONS[name].option_type.check(name, value), str)
        return path if name in FILE_OPTIONS and is_file else None
    is_path = name in ('images', 'image_list') or (name == 'classes' and os.path.isfile(str(path)))
    return path if is_path else None
