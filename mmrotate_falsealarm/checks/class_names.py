"""Do the labels and the results spell their classes alike?"""

from __future__ import annotations

import difflib
import re
from typing import Mapping, Sequence

import numpy as np

from ..data.names import class_finder, class_key
from ..data.sides import Side
from ..files.source import Source
from ..messages import InputError, some

_COMPARISONS = 200_000  # The most pairs of names that are compared in search of a slip.


def refuse_strangers(
    truth: Side,
    model: Side,
    given: Sequence[str] | None,
    groups: Mapping[str, Sequence[str]] | None,
    sources: tuple[Source | None, Source],
) -> None:
    """Refuse sides that name no class alike, or that name one alike only in another encoding."""
    labelled, predicted = list(given or truth.classes or []), list(model.classes or [])
    if not (labelled and predicted and len(truth.boxes) and len(model.boxes) and sources[0]):
        return
    for source, names, others in (
        (sources[1], predicted, labelled),
        (sources[0], labelled, predicted),
    ):
        meant = {name.encode() for name in set(others) - set(names)}
        if garbled := [name for name in names if name.encode(source.encoding, 'ignore') in meant]:
            raise InputError(
                f'{source.path}: is not {source.encoding} text, as the class {garbled[0]!r} shows. '
                f'Add {source.encoding_flag("utf-8")}'
            )
    group_of = {
        class_key(name): class_key(group)
        for group, names in (groups or {}).items()
        for name in names
    }
    of_labels, of_model = (
        {group_of.get(key, key) for key in map(class_key, names)} for names in (labelled, predicted)
    )
    if not of_labels & of_model:
        raise InputError(
            f'{sources[0].path} has the classes {some(labelled)}, and {sources[1].path} has '
            f'{some(predicted)}, so nothing could be found. Mend the names, or join them with '
            '--class-groups. If they are right as they are, add --trust-inputs.'
        )


def refuse_near_misses(truth: Side, model: Side, given: Sequence[str] | None) -> None:
    """Refuse a class that one side lacks and that looks like a slip in another's name.

    A class that --classes or a file's own list declares is never a slip.
    """
    labelled = list(given or truth.classes or [])
    everything = {class_key(name): name for name in (*(model.classes or []), *labelled)}
    labels = truth.boxes.label
    counts = np.bincount(labels[labels >= 0], minlength=len(truth.classes or []))
    objects = dict(zip(truth.classes or [], counts.tolist()))
    find_labelled, find_predicted = class_finder(labelled), class_finder(model.classes or [])
    lone = [entry for entry in model.origins.items() if labelled and find_labelled(entry[0]) < 0]
    if given is None and model.classes:
        lone += [(name, place) for name, place in truth.origins.items() if find_predicted(name) < 0]
    for name, place in lone[: _COMPARISONS // max(len(everything), 1) + 1]:
        key = class_key(name)
        for other in everything.keys() - {key}:
            if is_near_miss(key, other, objects.get(name)):
                side = 'predictions' if name in objects else 'labels'
                raise InputError(
                    f'{place}: the class {name!r} is not in the {side}, and is nearly '
                    f'{everything[other]!r}. Mend the name or remove the copy. If it is a class of '
                    'its own, list all the classes with --classes.'
                )


def is_near_miss(name: str, other: str, objects: int | None) -> bool:
    """``objects`` is how many the class has in the labels, or None if they lack it."""
    if objects is None and re.fullmatch(rf'{re.escape(other)}(\W.*|副本.*)', name):
        return True  # Such as "ship (1)" and "ship - Copy".
    if objects == 1 and (other.startswith(name) or name.startswith(f'{other} ')):
        return True  # One row that was cut off, or that has a word too many.
    if re.findall(r'\d+', name) != re.findall(r'\d+', other) and any(map(str.isdigit, other)):
        return False  # A320 and A321 are different things.
    if len(name) > 3 and sorted(name) == sorted(other):
        return True
    if name.replace(' ', '') == other.replace(' ', ''):
        return True
    if any(len(word) < 3 for word in set(name.split()) ^ set(other.split())):
        return False  # So are type A and type B, and helmet and no helmet.
    matcher = difflib.SequenceMatcher(None, name, other)
    if matcher.quick_ratio() < 0.8 or matcher.ratio() < 0.8:
        return False
    # One letter is a slip, and so is a plural. More, as in ripe and unripe, make another word.
    shared = sum(block.size for block in matcher.get_matching_blocks())
    return max(len(name), len(other)) - shared == 1 or name + 'es' == other or other + 'es' == name
