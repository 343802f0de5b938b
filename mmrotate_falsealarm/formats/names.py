"""Class names and image ids as people type them."""

from __future__ import annotations

import os
import re
import unicodedata
from typing import Any, Callable, Iterable, Sequence

from ..options import InputError
from .source import Source

IMAGE_SUFFIXES = ('.png', '.jpg', '.jpeg', '.bmp', '.tif', '.tiff', '.webp')

_DOTA = (
    *('plane', 'baseball-diamond', 'bridge', 'ground-track-field', 'small-vehicle'),
    *('large-vehicle', 'ship', 'tennis-court', 'basketball-court', 'storage-tank'),
    *('soccer-ball-field', 'roundabout', 'harbor', 'swimming-pool', 'helicopter'),
)
CLASS_LISTS = {  # In MMRotate's order.
    'dota-v1.0': _DOTA,
    'dota-v1.5': (*_DOTA, 'container-crane'),
    'dota-v2.0': (*_DOTA, 'container-crane', 'airport', 'helipad'),
}


def class_key(name: str) -> str:
    """What is left of a class name without letter case and the choice of separator."""
    return re.sub(r'[\s_\-,;|"/]+', ' ', unicodedata.normalize('NFKC', name)).casefold().strip()


def id_key(img_id: str) -> str:
    """What is left of an image id without folder, extension, letter case and leading zeros."""
    key = class_key(stem_of(img_id))
    return key.lstrip('0') or '0' if key.isdigit() else key


def stem_of(file_name: str) -> str:
    """A file name without its folders and, if it has one, its image or text extension."""
    name = file_name.replace('\\', '/').rpartition('/')[2]
    stem, suffix = os.path.splitext(name)
    return stem if suffix.lower() in (*IMAGE_SUFFIXES, '.txt') else name


class Finder:
    """Finds a name in a list: as written or, where only one entry fits, spelled another way."""

    def __init__(self, names: Iterable[Any], key: Callable[[str], str]) -> None:
        self._names, self._key = [str(name) for name in names], key
        self._exact = _positions(self._names)
        self._loose: dict[str, int] | None = None

    def __call__(self, name: Any) -> int:
        """The name's position, or -1."""
        name = str(name)
        if name in self._exact:
            return self._exact[name]
        if self._loose is None:
            self._loose = _positions(map(self._key, self._names))
        return self._loose.get(self._key(name), -1)


def _positions(names: Iterable[str]) -> dict[str, int]:
    positions: dict[str, int] = {}
    for position, name in enumerate(names):
        positions[name] = -1 if name in positions else position
    return positions


def read_lines(path: str | os.PathLike[str], encoding: str) -> list[str]:
    """The lines of a list file, less the empty ones."""
    source = Source(path, encoding)
    if source.path.is_dir():
        raise InputError(f'{path}: expected a text file with one name on each line, found a folder')
    lines = [line.strip().strip('",;') for line in source.text(source.files[0]).splitlines()]
    if not any(lines):
        raise InputError(f'{path}: expected one name on each line, but the file is empty')
    return [line for line in lines if line]


def read_classes(classes: str | os.PathLike[str] | Sequence[str], encoding: str) -> list[str]:
    """Class names from a list, ``'a,b'``, a name in CLASS_LISTS, a ``data.yaml`` or a text file."""
    words = [os.fspath(classes)] if isinstance(classes, (str, os.PathLike)) else list(classes)
    only = words[0].lower() if len(words) == 1 else ''
    if only in CLASS_LISTS:
        return list(CLASS_LISTS[only])
    if only.endswith(('.yaml', '.yml')):
        return _yaml_names(Source(words[0], encoding))
    if only.endswith(('.txt', '.names')):
        return read_lines(words[0], encoding)
    parts = re.split('[,，]', words[0]) if only else words
    return [part.strip().strip(',') for part in parts if part.strip()]


def _yaml_names(source: Source) -> list[str]:
    import yaml

    try:
        # BaseLoader keeps a class called "no" or "007" as text.
        data = yaml.load(source.text(source.files[0]), yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        line = error.problem_mark.line + 1 if error.problem_mark else 1
        raise source.files[0].error(line, f'not valid YAML: {error.problem}') from None
    except (yaml.YAMLError, RecursionError) as error:
        raise InputError(f'{source.path}: not valid YAML: {error}') from None
    names = data.get('names') if isinstance(data, dict) else None
    if isinstance(names, dict):
        names = [names.get(str(label)) for label in range(len(names))]
    if not (isinstance(names, list) and names and all(isinstance(name, str) for name in names)):
        raise InputError(f"{source.path}: expected 'names', as a list or numbered from 0")
    return names
