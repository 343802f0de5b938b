"""What the models and files on a command line are called."""

from __future__ import annotations

import os
from itertools import count, takewhile
from pathlib import PurePath
from typing import Any, Callable, Sequence

from ..files.patterns import is_input

_DEEPEST = 4  # As runs/detect/val/labels is.


def split_name(word: str, exists: Callable[[str], bool] = is_input) -> tuple[str | None, str]:
    """Of ``NAME=PATH``. A path that exists may have the sign in it, as ``lr=0.1/`` has."""
    cuts = [(word[:k], word[k + 1 :]) for k, mark in enumerate(word) if mark == '=' and k]
    if exists(word) or not cuts:
        return None, word
    return next((cut for cut in cuts if exists(cut[1])), cuts[0])


def default_names(paths: Sequence[str]) -> list[str]:
    """A different name for each path: the parts in which they differ, or else the last part.

    >>> default_names(['w/run1/results.pkl', 'w/run2/results.pkl']), default_names(['a/x.json'] * 2)
    (['run1', 'run2'], ['x', 'x (2)'])
    """
    parts = [list(PurePath(os.path.abspath(path)).parts) for path in paths]
    for path, pieces in zip(paths, parts):
        pieces[-1] = pieces[-1] if os.path.isdir(path) else PurePath(pieces[-1]).stem
        pieces[:] = filter(
            None, (p.replace('*', '').strip('_-. ') if '*' in p else p for p in pieces)
        )
    distinct = len(set(map(tuple, parts)))
    while distinct > 1 and min(map(len, parts)) > 1 and len({p[-1] for p in parts}) == 1:
        parts = [pieces[:-1] for pieces in parts]
    length = max(_needed(pieces, parts) for pieces in parts)
    names = ['/'.join(pieces[-length:]) for pieces in parts]
    repeats = [names[:k].count(name) for k, name in enumerate(names)]
    return [f'{name} ({seen + 1})' if seen else name for name, seen in zip(names, repeats)]


def short_names(paths: Sequence[Any]) -> dict[Any, str]:
    """Each path's last name, with only as many folders as tell it from the others.

    >>> list(short_names(['/a/run1/results', '/a/run2/results', '/a/gt.json']).values())
    ['run1/results', 'run2/results', 'gt.json']
    """
    parts = [PurePath(os.path.abspath(path)).parts for path in paths]
    return {path: PurePath(*p[-_needed(p, parts) :]).as_posix() for path, p in zip(paths, parts)}


def names_in_one_folder(paths: Sequence[Any]) -> dict[Any, str]:
    """Each as seen from the folder that holds them all; none if that is far, or is not the user's.

    >>> list(names_in_one_folder(['/a/b/labels/val', '/a/b/runs/val/labels']).values())
    ['labels/val', 'runs/val/labels']
    """
    parts = [PurePath(os.path.abspath(path)).parts for path in paths]
    levels = zip(*(own[:-1] for own in parts))
    shared = [level[0] for level in takewhile(lambda level: len(set(level)) == 1, levels)]
    is_above_home = PurePath(*shared) in PurePath(os.path.expanduser('~')).parents
    if len(shared) < 2 or is_above_home or max(map(len, parts)) - len(shared) > _DEEPEST:
        return {}
    return {path: '/'.join(own[len(shared) :]) for path, own in zip(paths, parts)}


def _needed(mine: Sequence[str], every: Sequence[Sequence[str]]) -> int:
    """How many of a path's last names tell it from the others. A pattern keeps its folder."""
    others = [other for other in every if other != mine]
    least = next((len(mine) - k + 1 for k, name in enumerate(mine) if '*' in name), 1)
    least = max(least, 1 + mine[-2].lower().endswith('.gpkg') if len(mine) > 1 else 1)
    return next(k for k in count(least) if all(other[-k:] != mine[-k:] for other in others))
