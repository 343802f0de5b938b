"""What it takes to repeat a result: its options, its reading flags and its inputs' digests.

All of it follows from the declarations, so that no option can be left out. It names no folder.
"""

from __future__ import annotations

import hashlib
import os
import re
import shlex
from dataclasses import dataclass, field, replace
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from .data.columns import Boxes
from .data.frames import tracks_of
from .data.properties import areas_of, exact_rows
from .messages import decimal
from .options import DECLARATIONS, Options, settled_by
from .stats.evaluation import Evaluation

FORMAT_VERSION = 1  # Of the JSON.
_OF_FRAMES = 'tick', 'repeats', 'seconds'
_MOST_WORDS = 20  # Of one option, where the words need not be run.


@dataclass(frozen=True)
class Origin:
    """What only the door knows about a result."""

    command: Sequence[str] = ()  # Its first words, up to the flags.
    # The reading flags that are set, and the options that named a file, with files by name.
    flags: Mapping[str, Any] = field(default_factory=dict)
    digests: Sequence[tuple[str, str]] = ()  # The name and SHA-256 of each file.
    paths: Mapping[str, str] = field(default_factory=dict)  # Of those names. They are never shown.
    name: str | None = None  # What to call the model and the data set, unless the options say.
    dataset: str | None = None
    images: Any = None  # Their folder.
    labelme: Mapping[str, Callable[[], str]] = field(default_factory=dict)  # Each own file's text.


def stated(options: Options) -> dict[str, Any]:
    """The options as plain values. The attributes are only named."""
    declared = {name: getattr(options, name) for name in DECLARATIONS}
    return {
        **declared,
        'name': options.name and ','.join(options.name),
        'attributes': options.attributes and os.path.basename(options.attributes.origin),
        **{name: os.path.basename(zones.origin) for name, zones in options.zones.items()},
    }


def command_line(options: Options, origin: Origin) -> str:
    return ' '.join(command_words(options, origin))


def command_words(options: Options, origin: Origin) -> list[str]:
    """The command that repeats a result. Without one, the options as its flags would be."""
    usual = {**stated(Options()), **settled_by(options.protocol)}
    given = {name: value for name, value in stated(options).items() if value != usual[name]}
    words = list(origin.command)
    for name, value in {**given, **origin.flags}.items():
        listed = _words(value)
        if len(listed) > _MOST_WORDS and not origin.command:
            listed[_MOST_WORDS:] = [f'...{len(listed)}']
        words += ['--' + name.replace('_', '-'), *listed]
    return list(map(_quoted, words))


def _quoted(word: str) -> str:
    r"""In double quotes, which Windows takes too, unless a shell would read something into them.

    >>> print(*map(_quoted, ['ship=0.4', 'size<5', r'(.+)_\d+$', '$HOME']))
    ship=0.4 "size<5" "(.+)_\d+$" '$HOME'
    """
    if re.fullmatch(r'[\w+=:,./-]+', word):
        return word
    return shlex.quote(word) if re.search(r'["`!]|\$[^|)]|\\([\\$]|$)', word) else f'"{word}"'


def _words(value: Any) -> list[str]:
    if isinstance(value, Mapping):
        return [
            f'{key}={word}'
            for key, item in value.items()
            for word in (_words(item) if isinstance(item, Mapping) else [','.join(_words(item))])
        ]
    if isinstance(value, (list, tuple)):
        return [','.join(_words(item)) for item in value]
    return [] if value is True else [decimal(value) if isinstance(value, float) else str(value)]


def digests(evaluation: Evaluation) -> dict[str, str]:
    """Of the labels, the predictions and the images, as they were scored."""
    data, facts = evaluation.data, evaluation.facts
    about = repr(
        [list(map(str, data.images.ids)), data.classes, facts.attributes, data.images.complete]
    ).encode()
    tracks = [
        [tracks_of(side)] if evaluation.timeline else [] for side in (data.objects, data.detections)
    ]
    return {
        'labels': _of_objects(data.objects, data.classes, tracks[0]),
        'predictions': _digest(*_columns(data.detections), *tracks[1]),
        'images': _digest(about, facts.scene, facts.km2, *map(data.images.get, _OF_FRAMES)),
    }


def whole_digest(evaluation: Evaluation) -> str:
    return _digest(*map(str.encode, digests(evaluation).values()))


def _of_objects(objects: Boxes, classes: Sequence[str], more: list[np.ndarray]) -> str:
    """The same in any order of the classes and of an image's objects."""
    names = sorted(classes[label] for label in np.unique(objects.label) if label >= 0)
    rank = {name: number for number, name in enumerate(names)}
    ranks = np.array([*(rank.get(name, -1) for name in classes), -1])
    labels = ranks[objects.label.clip(-1)]
    columns = _columns(replace(objects, label=labels, coords=objects.coords.astype(np.float32)))
    rows = np.column_stack([column for column in columns + more if len(column) == len(objects)])
    return _digest(repr(names).encode(), rows[np.lexsort(rows.T)])


def _columns(boxes: Boxes) -> list[Any]:
    flags = map(boxes.flags, ('ignored', 'crowd', 'point'))
    of_masks = [boxes.get('moments')] if boxes.has('moments') else []
    if boxes.has('polygon') and not boxes.flags('crowd')[exact_rows(boxes)].all():
        of_masks.append(areas_of(boxes))
    of_zones = [boxes.get('outside')] if boxes.has('outside') else []
    return [boxes.image, boxes.label, boxes.coords, boxes.scores, *flags, *of_masks, *of_zones]


def _digest(*columns: Any) -> str:
    total = hashlib.sha256()
    for column in columns:
        if isinstance(column, bytes):
            total.update(column)
        elif column is not None:
            total.update(np.asarray(column, '<f8').tobytes())
    return total.hexdigest()
