"""What the models on a command line are called."""

from __future__ import annotations

import os
from pathlib import PurePath
from typing import Sequence


def split_name(word: str) -> tuple[str | None, str]:
    """Of ``NAME=PATH``. A path that exists may have the sign in it, as ``lr=0.1/`` has."""
    cuts = [(word[:k], word[k + 1 :]) for k, mark in enumerate(word) if mark == '=' and k]
    if os.path.exists(word) or not cuts:
        return None, word
    return next((cut for cut in cuts if os.path.exists(cut[1])), cuts[0])


def default_names(paths: Sequence[str]) -> list[str]:
    """A different name for each path: the parts in which they differ, or else the last part.

    >>> default_names(['w/run1/results.pkl', 'w/run2/results.pkl']), default_names(['a/x.json'] * 2)
    (['run1', 'run2'], ['x', 'x (2)'])
    """
    parts = [list(PurePath(os.path.abspath(path)).parts) for path in paths]
    for path, pieces in zip(paths, parts):
        pieces[-1] = pieces[-1] if os.path.isdir(path) else PurePath(pieces[-1]).stem
    distinct = len(set(map(tuple, parts)))
    while distinct > 1 and min(map(len, parts)) > 1 and len({p[-1] for p in parts}) == 1:
        parts = [pieces[:-1] for pieces in parts]
    count = 1
    while len({tuple(pieces[-count:]) for pieces in parts}) < distinct:
        count += 1
    names = ['/'.join(pieces[-count:]) for pieces in parts]
    repeats = [names[:k].count(name) for k, name in enumerate(names)]
    return [f'{name} ({seen + 1})' if seen else name for name, seen in zip(names, repeats)]
