"""Class names and image ids as people type them."""

from __future__ import annotations

import os
import re
import unicodedata
from collections import Counter
from typing import Any, Callable, Iterable, Mapping, Sequence

from ..files.pictures import IMAGE_SUFFIXES
from ..messages import InputError, suggestion

ABSENT, AMBIGUOUS = -1, -2
MAX_CLASSES = 100_000


def class_key(name: str) -> str:
    """What is left of a class name without letter case and the choice of separator."""
    return re.sub(r'[\s_\-,;|"/]+', ' ', unicodedata.normalize('NFKC', name)).casefold().strip()


def split_file_name(file_name: str) -> tuple[str, str, str]:
    """The folder, the stem and, if it is an image's or a text's, the extension."""
    folder, _, name = file_name.replace('\\', '/').rpartition('/')
    stem, suffix = os.path.splitext(name)
    if suffix.lower() in (*IMAGE_SUFFIXES, '.txt'):
        return folder, stem, suffix
    return folder, name, ''


def stem_of(file_name: str) -> str:
    return split_file_name(file_name)[1]


def id_key(img_id: str) -> str:
    """What is left of an image id without folder, extension, letter case and leading zeros."""
    key = class_key(stem_of(img_id))
    return (key.lstrip('0') or '0') if key.isdigit() else key


def _last_folder_and_stem(img_id: str) -> str:
    folder, stem, _ = split_file_name(img_id)
    return f'{folder.rpartition("/")[2]}/{stem}'


class Finder:
    """Finds a name in a list: as it is written, or else by each of the keys in turn."""

    def __init__(self, names: Iterable[Any], *keys: Callable[[str], str]) -> None:
        self._names = [str(name) for name in names]
        self._keys: list[Callable[[str], str]] = [str, *keys]
        self._positions: list[dict[str, int]] = []  # For each key, made when it is first needed.

    def __call__(self, name: Any) -> int:
        """The name's position, ABSENT, or AMBIGUOUS where several entries fit."""
        position = ABSENT
        for number, key in enumerate(self._keys):
            if number == len(self._positions):
                self._positions.append({})
                for k, known in enumerate(map(key, self._names)):
                    self._positions[-1][known] = AMBIGUOUS if known in self._positions[-1] else k
            found = self._positions[number].get(key(str(name)), ABSENT)
            if found >= 0:
                return found
            position = min(position, found)
        return position


def class_finder(classes: Iterable[str]) -> Finder:
    return Finder(classes, class_key)


def image_finder(ids: Iterable[Any]) -> Finder:
    return Finder(ids, _last_folder_and_stem, id_key)


def checked_classes(classes: Any) -> tuple[str, ...]:
    if isinstance(classes, (str, Mapping, set)) or not isinstance(classes, Iterable):
        raise InputError(f"classes must be a list such as ['ship'], found {classes!r}")
    names = tuple(str(name) for name in classes)
    if not 0 < len(names) <= MAX_CLASSES:
        raise InputError(f'classes must hold 1 to {MAX_CLASSES:,} names, found {len(names):,}')
    name, count = Counter(names).most_common(1)[0]
    if count > 1:
        raise InputError(f'classes lists {name!r} {count} times')
    return names


def labels_of(option: str, names: Iterable[str], classes: Sequence[str]) -> list[int]:
    """The labels of the classes that an option names."""
    find, labels = class_finder(classes), []
    for name in names:
        labels.append(find(name))
        if labels[-1] < 0:
            raise InputError(f'{option}: {name!r} is not a class{suggestion(name, classes)}')
    return labels


def by_class(option: str, value: Any, classes: Sequence[str], default: Any) -> list[Any]:
    """Each class's value of an option that is one value, None or ``{class: value}``."""
    if not isinstance(value, dict):
        return [default if value is None else value] * len(classes)
    named = {name: value[name] for name in value if name != '*'}
    of_labels = dict(zip(labels_of(option, named, classes), named.values()))
    return [of_labels.get(label, value.get('*', default)) for label in range(len(classes))]


def names_by_label(classes: Any) -> list[Any]:
    """Of a list or ``{label: name}``, with None for a label that stands for no class."""
    if not isinstance(classes, Mapping):
        return list(checked_classes(classes))
    if not all(str(key).isdecimal() and int(key) < MAX_CLASSES for key in classes):
        raise InputError(f'classes must be a list or {{label: name}}, found {classes!r:.80}')
    by_label = {int(key): str(name) for key, name in classes.items()}
    checked_classes(class_list(by_label.values()))
    return [by_label.get(label) for label in range(max(by_label) + 1)]


def class_list(by_label: Iterable[Any]) -> tuple[str, ...]:
    """Each name once."""
    return tuple(name for name in dict.fromkeys(by_label) if name is not None)
