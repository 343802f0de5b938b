"""Bringing both sides onto one list of classes. An order that nobody states is never guessed."""

from __future__ import annotations

import difflib
import os
import re
from dataclasses import replace
from typing import Mapping, Sequence

import numpy as np

from ..data.names import MAX_CLASSES, checked_classes, class_finder, class_key
from ..files.outputs import PathLike
from ..files.source import Encodings, Source, read_lines, single_file
from ..messages import InputError, note, some
from .reader import ParsedInput, Sides
from .ultralytics import read_names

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
_COMPARISONS = 200_000  # The most pairs of names that are compared in search of a slip.


def _words(classes: PathLike | Sequence[str]) -> list[str]:
    return [os.fspath(classes)] if isinstance(classes, (str, os.PathLike)) else list(classes)


def read_classes(classes: PathLike | Sequence[str], encoding: Encodings) -> list[str]:
    """Class names from a list, ``'a,b'``, a name in CLASS_LISTS, a ``data.yaml`` or a text file."""
    words = _words(classes)
    only = words[0].lower() if len(words) == 1 else ''
    if only in CLASS_LISTS:
        return list(CLASS_LISTS[only])
    if only.endswith(('.yaml', '.yml')):
        return read_names(single_file(words[0], encoding)[0])
    if only.endswith(('.txt', '.names')):
        return read_lines(words[0], encoding)
    parts = re.split('[,，]', words[0]) if only else words
    return [part.strip().strip(',') for part in parts if part.strip()]


def classes_beside(source: Source) -> list[str] | None:
    """The ``classes.txt`` that labelling tools keep among YOLO labels."""
    beside = [file for file in source.passed_over if file.name == str(source.path / 'classes.txt')]
    if not (beside and source.path.is_dir()):
        return None
    source.passed_over.remove(beside[0])
    return read_lines(beside[0].name, source.encoding)


def refuse_mmrotates_order(classes: PathLike | Sequence[str], sides: Sequence[ParsedInput]) -> None:
    words = _words(classes)
    is_preset = len(words) == 1 and words[0].lower() in CLASS_LISTS
    if is_preset and any(side.from_ultralytics for side in sides):
        raise InputError(
            f"--classes {words[0]} is MMRotate's order, and Ultralytics numbers DOTA's classes in "
            'another. Give --classes the data.yaml that the model was trained with.'
        )


def class_list(
    truth: ParsedInput, models: Sequence[ParsedInput], given: Sequence[str] | None
) -> list[str]:
    """The class names in label order; an empty list where nobody names them."""
    if given is not None:
        labels = truth.labelled_as(given).boxes.label
        if len(unknown := np.unique(truth.boxes.label[(labels < 0) | (labels >= len(given))])):
            names = [truth.classes[label] if truth.classes else label for label in unknown]
            raise InputError(f'the labels have classes that --classes lacks: {some(names)}')
        return list(checked_classes(given))
    names = list(truth.classes or [])
    for model in models:
        find = class_finder(names)
        names += [name for name in model.classes or [] if find(name) < 0]
    return names


def on_classes(sides: Sides, given: Sequence[str] | None, category_ids: str | None) -> Sides:
    """Both sides with labels that follow one list of names."""
    truth, models, notes = sides.truth, [], list(sides.notes)
    names = class_list(truth, sides.models, given)
    if len(names) > 1 and any(side.is_one_class for side in sides.both):
        raise InputError(
            f'the PNG masks have one value, and the other side has the classes {some(names)}. If '
            'the value k is the k-th class, list them with --classes.'
        )
    for model in sides.models:
        if model.may_be_names and category_ids is None:
            _refuse_digits(truth)
        scheme = category_ids or _scheme(model, truth, given)
        models.append(_as_labels(model, scheme, truth, names))
        if models[-1].first_number != 0:
            notes.append(note(f'ids_{scheme}'))
    numbered = [side for side in (truth, *models) if side.classes is None and len(side.boxes)]
    highest = max([int(side.boxes.label.max()) for side in numbered], default=0)
    if not names:
        names = [str(label) for label in range(min(highest + 1, MAX_CLASSES))]
        notes.append(note('classes_numbered'))
    elif numbered and given is None and truth.in_label_order:
        if len(names) > 1 and truth.categories:
            notes.append(note('classes_in_order', names=some(names)))
    elif numbered and given is None and (len(names) > 1 or highest > 0):
        raise InputError(
            f'the {"labels" if numbered[0] is truth else "predictions"} number their classes, and '
            f'the other side names them ({some(names)}). Give the names in label order with '
            "--classes: a list such as plane,ship, a data.yaml, or dota-v1.0 for MMRotate's order. "
            'If the numbers start at 1, add --category-ids from-1.'
        )
    return Sides(truth, models, notes).mapped(lambda side: side.labelled_as(names))


def _refuse_digits(truth: ParsedInput) -> None:
    ids, names = map(str, truth.categories), truth.categories.values()
    if any(name.isdigit() and name != key for key, name in zip(ids, names)) and all(
        map(str.isdigit, names)
    ):
        raise InputError(
            'the categories of the labels have numbers as names, so the classes of the predictions '
            'could be names or ids. Say which with --category-ids names, or --category-ids coco.'
        )


def _scheme(model: ParsedInput, truth: ParsedInput, given: Sequence[str] | None) -> str:
    """What the numbers of the predicted classes are, as far as the files and --classes say."""
    if model.classes is not None or model.first_number == 0 or not len(model.boxes):
        return 'from-0'
    used, ids = _distinct(model.boxes.label).tolist(), set(map(str, truth.categories))
    are_ids = set(map(str, used)) <= ids
    if model.first_number == 1:  # Ultralytics adds 1, except on COCO itself and in old releases.
        if 0 in used:
            return 'from-0'
        if given is not None:
            return 'coco' if are_ids and used[-1] > len(given) else 'from-1'
        labelled = {(truth.classes or [])[k] for k in np.unique(truth.boxes.label) if are_ids}
        return 'coco' if are_ids and truth.categories.get(0) not in labelled else 'from-1'
    if not ids or (0 in used and '0' not in ids):
        return 'from-0'
    # DOTAMetric writes rotated boxes with their labels, whose order --classes gives.
    by_mmrotate = given is not None and model.boxes.coords.shape[1] > 4
    return 'from-0' if by_mmrotate and (used[-1] < len(given or ()) or not are_ids) else 'coco'


def _distinct(labels: np.ndarray) -> np.ndarray:
    is_small = 0 <= labels.min() <= labels.max() < MAX_CLASSES  # Then counting beats sorting.
    return np.flatnonzero(np.bincount(labels)) if is_small else np.unique(labels)


def _as_labels(
    model: ParsedInput, scheme: str, truth: ParsedInput, names: Sequence[str]
) -> ParsedInput:
    if model.classes is not None or not len(model.boxes):
        return replace(model, first_number=0)
    labels = model.boxes.label
    names_are_numbers = all(name.isdigit() for name in truth.classes or [''])
    if scheme == 'names' or (
        model.first_number is None and names_are_numbers and not truth.categories
    ):
        used, labels = np.unique(labels, return_inverse=True)
        boxes = replace(model.boxes, label=labels.astype(np.int32))
        return replace(model, boxes=boxes, classes=list(map(str, used)), first_number=0)
    if scheme != 'coco':
        first = np.int32(1 if scheme == 'from-1' else 0)
        return replace(model, boxes=replace(model.boxes, label=labels - first))
    if not truth.categories:
        raise InputError('--category-ids coco needs COCO labels, which say what each id means')
    find, categories = class_finder(names), {str(k): v for k, v in truth.categories.items()}
    used = _distinct(labels)
    known = [find(categories[key]) if key in categories else -1 for key in map(str, used.tolist())]
    # Unknown ids stay apart, beyond the list, so that the cross-check can tell what they were.
    new = [len(names) + k if label < 0 else label for k, label in enumerate(known)]
    labels = np.array(new, np.int32)[used.searchsorted(labels)]
    return replace(model, boxes=replace(model.boxes, label=labels), classes=names)


def refuse_strangers(
    truth: ParsedInput,
    model: ParsedInput,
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


def refuse_near_misses(truth: ParsedInput, model: ParsedInput, given: Sequence[str] | None) -> None:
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
            if _is_near_miss(key, other, objects.get(name)):
                side = 'predictions' if name in objects else 'labels'
                raise InputError(
                    f'{place}: the class {name!r} is not in the {side}, and is nearly '
                    f'{everything[other]!r}. Mend the name or remove the copy. If it is a class of '
                    'its own, list all the classes with --classes.'
                )


def _is_near_miss(name: str, other: str, objects: int | None) -> bool:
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
