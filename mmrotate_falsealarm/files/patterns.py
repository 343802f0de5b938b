"""Inputs with a ``*`` for the image's id, and the patterns that a folder calls for."""

from __future__ import annotations

import glob
import os
import re
from collections import Counter
from pathlib import Path
from typing import Any, Iterator, Sequence, TypeVar

from .folders import is_hidden
from .outputs import PathLike

F = TypeVar('F', bound=Any)  # A File.
_ENDING = re.compile(r'(?s)(.+?)([_\-. ][^\W\d_][^\W_]*)?')
_SEPARATORS = '_-. '


def is_pattern(path: PathLike) -> bool:
    return '*' in os.fspath(path) and not os.path.exists(path)


def is_layer_of_package(path: PathLike) -> bool:
    return Path(path).parent.suffix.lower() == '.gpkg' and Path(path).parent.is_file()


def is_input(word: str) -> bool:
    """Whether a word of the command names files."""
    return (
        os.path.exists(word)
        or is_layer_of_package(word)
        or (word.count('*') == 1 and any(matches(word)))
    )


def matches(pattern: PathLike) -> Iterator[tuple[Path, str]]:
    """Each file that fits a path with one ``*``, and what that stands for."""
    before, _, after = str(Path(pattern)).partition('*')
    for name in sorted(glob.glob(f'{glob.escape(before)}*{glob.escape(after)}')):
        img_id = name[len(before) : len(name) - len(after)]
        if img_id and os.path.isfile(name) and not is_hidden(Path(name).name):
            # In `masks/*`, the suffix is no part of the id.
            yield Path(name), img_id if after else os.path.splitext(img_id)[0]


def by_pattern(files: Sequence[F]) -> dict[str, list[F]]:
    """Files by their folder, any word that ends several names, and their suffix. The commonest
    pattern comes first."""
    parts = [(os.path.split(file.name), file) for file in files]
    split = [_ENDING.fullmatch(os.path.splitext(name)[0]).groups('') for (_, name), _ in parts]  # type: ignore[union-attr]
    counts = Counter(piece for pieces in split for piece in enumerate(pieces))
    groups: dict[str, list[F]] = {}
    for ((folder, name), file), (start, ending) in zip(parts, split):
        ending = ending if counts[0, start] > 1 or counts[1, ending] > 1 else ''
        pattern = os.path.join(folder, f'*{ending}{os.path.splitext(name)[1]}')
        groups.setdefault(pattern, []).append(file)
    return dict(sorted(groups.items(), key=lambda group: -len(group[1])))


def shorter_ids(names: Sequence[str]) -> dict[str, list[str]]:
    """For files of one folder and suffix: each pattern that leaves out words that all names begin
    or end with, and the ids that it gives.

    >>> shorter_ids(['out/p_1_Pred.png', 'out/p_2_Pred.png'])['out/*_Pred.png']
    ['p_1', 'p_2']
    """
    folder, suffix = os.path.dirname(names[0]), os.path.splitext(names[0])[1]
    stems = [os.path.splitext(os.path.basename(name))[0] for name in names]
    start = os.path.commonprefix(stems)  # noqa: RUF071
    end = os.path.commonprefix([stem[::-1] for stem in stems])[::-1]  # noqa: RUF071
    starts = ['', *(start[: k + 1] for k, mark in enumerate(start) if mark in _SEPARATORS)]
    ends = ['', *(end[k:] for k in range(len(end))[::-1] if end[k] in _SEPARATORS)]
    return {
        os.path.join(folder, f'{first}*{last}{suffix}'): [
            stem[len(first) : len(stem) - len(last)] for stem in stems
        ]
        for first in starts[:3]
        for last in ends[:4]
        if len(first + last) < min(map(len, stems))
    }
