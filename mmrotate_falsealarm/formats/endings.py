"""Files whose names differ from those of the other side by a word, such as ``_Pred``."""

from __future__ import annotations

import shlex
from itertools import product

from ..data.columns import Images
from ..data.names import id_key
from ..files.patterns import by_pattern, shorter_ids
from ..files.source import Source
from ..messages import InputError, some

_MOST_PATTERNS = 4


def refuse_endings(labels: Source, labelled: Images, results: Source, predicted: Images) -> None:
    """Where the two sides share no image as they are, and would with a pattern."""
    if labels.path == results.path:
        _refuse_two_kinds(labels)
    if not set(labelled.ids).isdisjoint(predicted.ids) or _keys(labelled) & _keys(predicted):
        return
    namings = map(_namings, (labels, results), (labelled, predicted))
    ways = [
        (len(a & b), -len(first + second), first, second)
        for (first, a), (second, b) in product(*(naming.items() for naming in namings))
        if 2 * len(a & b) > min(len(a), len(b))
    ]
    if ways:
        raise InputError(
            f'the labels are for the images {some(labelled.ids, 2)}, and the results for '
            f'{some(predicted.ids, 2)}. Put a * for the part of the names that says which image '
            f'it is, as in: {shlex.join(max(ways)[2:])}'
        )


def _refuse_two_kinds(source: Source) -> None:
    """Of a folder that is given as both sides. Each file would be scored against itself."""
    groups = list(by_pattern(source.files).items())[:2]
    ids = [
        {id_ for ids in shorter_ids([f.name for f in files]).values() for id_ in ids}
        for _, files in groups
    ]
    if len(groups) == 2 and ids[0] & ids[1]:
        raise InputError(
            f'{source.path}: holds two files for an image. Give each side its own, with the labels '
            f'first, as in: {shlex.join(pattern for pattern, _ in groups)}'
        )


def _keys(images: Images) -> set[str]:
    return {id_key(str(name)) for name in (*images.ids, *filter(None, images.paths))}


def _namings(source: Source, images: Images) -> dict[str, set[str]]:
    """The ids that each way of giving an input leads to."""
    namings = {str(source.path): _keys(images)}
    if {file.stem for file in source.files} >= set(images.ids):
        for files in list(by_pattern(source.files).values())[:_MOST_PATTERNS]:
            for pattern, ids in shorter_ids([file.name for file in files]).items():
                if source.is_single or len(pattern) > len(str(source.path)):  # It is narrower.
                    namings[pattern] = set(map(id_key, ids))
    return namings
