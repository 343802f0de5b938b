"""Ultralytics' ``data.yaml``, which names the classes and leads to the images and their labels."""

from __future__ import annotations

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

from ..data.columns import Images
from ..data.names import MAX_CLASSES
from ..files.pictures import IMAGE_SUFFIXES, images_in
from ..files.source import File, Source, read_lines
from ..messages import InputError, some, warning
from . import yolo
from .reader import LABELS, Format, ParsedInput, Reading


def read_names(source: Source) -> list[str]:
    return _names(source, _parsed(source))


def _parsed(source: Source) -> dict[str, Any]:
    import yaml

    try:
        # BaseLoader keeps a class called "no" or "007" as text.
        data = yaml.load(source.text(source.files[0]), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise source.files[0].error(line, f'not valid YAML: {error.problem}') from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f'{source.path}: not valid YAML: {error}') from None
    return data if isinstance(data, dict) else {}


def _names(source: Source, data: dict[str, Any]) -> list[str]:
    names, count = data.get('names'), str(data.get('nc'))
    if not names and count.isdecimal() and int(count) <= MAX_CLASSES:
        names = [f'class_{label}' for label in range(int(count))]
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(n, str) and n for n in names)):
        raise InputError(f"{source.path}: expected 'names', as a list or numbered from 0, or 'nc'")
    return names


def _hints(source: Source) -> dict[str, Any]:
    shape = _parsed(source).get('kpt_shape') or ['0']
    if not (isinstance(shape, list) and str(shape[0]).isdecimal()):
        raise InputError(f'{source.path}: expected a kpt_shape such as [17, 3]')
    return {'keypoints': int(shape[0])}


def _read(source: Source, reading: Reading) -> ParsedInput:
    data = _parsed(source)
    names, pictures = _names(source, data), _images(source, data, reading.split)
    by_stem: dict[str, Path] = {}
    for picture in pictures:
        if by_stem.setdefault(picture.stem, picture) != picture:
            raise InputError(
                f'{by_stem[picture.stem]} and {picture} would fall under one id, as results name '
                'an image without its folder and extension. Give them different names.'
            )
    wanted = [label_path(picture) for picture in by_stem.values()]
    present = [path for path in wanted if path.is_file()]
    if not present:
        raise InputError(f'{source.path}: no image has a label file, such as {wanted[0]}')
    itself = source.files
    source.files = []
    source.keep([File.on_disk(path) for path in present])
    labels = yolo.read(source, replace(reading, classes=names))
    source.files += itself

    lone = {p for folder in {p.parent for p in present} for p in folder.glob('[!.]*.txt')}
    lone = {path for path in lone - set(wanted) if path.stem != 'classes'}
    notes = list(labels.notes)
    if lone:
        files = some(sorted(path.name for path in lone), 3)
        notes.append(warning('labels_without_image', count=len(lone), files=files))
    images = Images.of(list(by_stem), by_stem.values())
    return yolo.on_images(replace(labels, notes=notes), images, names)


def _images(source: Source, data: dict[str, Any], split: str) -> list[Path]:
    """The images of a split, which is one or more folders or lists."""
    entries = data.get(split) or (data.get('validation') if split == 'val' else None) or []
    entries = [entries] if isinstance(entries, str) else entries
    if not entries or not all(isinstance(entry, str) for entry in entries):
        splits = [name for name in ('train', 'val', 'test') if data.get(name)]
        raise InputError(
            f'{source.path}: names no images under {split!r}. Choose a split with --split: '
            f'{some(splits) or "it has none"}'
        )
    # `path` may be relative to a folder in Ultralytics' settings, or from another machine.
    here, stated = source.path.parent, str(data.get('path') or '').replace('\\', '/')
    roots = [here / stated, here.absolute().parent / stated, Path(stated or here), here]
    pictures = []
    for entry in (entry.replace('\\', '/') for entry in entries):
        tried = [root / way for way in (entry, entry.replace('../', '', 1)) for root in roots]
        place = next((path for path in tried if path.exists()), None)
        if place is None:
            raise InputError(f'{source.path}: {split} names {entry}, and {tried[0]} does not exist')
        if place.is_dir():
            pictures += images_in(place)
        else:
            pictures += _listed_images(place, roots, source.encoding)
    if not pictures:
        raise InputError(f'{source.path}: there are no images in {some(entries)}')
    return pictures


def _listed_images(path: Path, roots: list[Path], encoding: str) -> list[Path]:
    """Ultralytics takes a line without ``./`` from the working folder, and CVAT adds ``data/``."""
    pictures = []
    for line in (line.replace('\\', '/') for line in read_lines(path, encoding)):
        if Path(line).suffix.lower() not in IMAGE_SUFFIXES:
            raise InputError(f'{path}: expected the path of an image on each line, found {line!r}')
        folders = [path.parent] if line.startswith('./') else [Path(), path.parent, *roots]
        tried = [folder / way for way in (line, re.sub('^data/', '', line)) for folder in folders]
        picture = next((p for p in tried if p.is_file() or label_path(p).is_file()), None)
        if picture is None:
            raise InputError(f'{path}: names {line}, and neither it nor its labels are found')
        pictures.append(picture)
    return pictures


def label_path(picture: Path) -> Path:
    """The last folder called ``images`` has a twin called ``labels``."""
    parts = list(picture.with_suffix('.txt').parts)
    if 'images' in parts[:-1]:
        parts[len(parts) - 1 - parts[::-1].index('images')] = 'labels'
    return Path(*parts)


FORMAT = Format(
    'YOLO data.yaml',
    ('yolo',),
    LABELS,
    ('.yaml', '.yml'),
    lambda _: LABELS,
    _read,
    in_folders=False,
    hints=_hints,
    edited_as='yolo',
)
