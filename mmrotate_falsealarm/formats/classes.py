"""Bringing both sides onto one list of classes. An order that nobody states is never guessed."""

from __future__ import annotations

import os
import re
from dataclasses import replace
from typing import Sequence

import numpy as np

from ..data.names import MAX_CLASSES, checked_classes, class_finder
from ..files.outputs import PathLike
from ..files.source import Encodings, Source, read_lines, single_file
from ..messages import InputError, note, some
from ..reading_flags import ReadingFlags
from .mask_values import leading_background
from .reader import ParsedInput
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


def _words(classes: PathLike | Sequence[str]) -> list[str]:
    return [os.fspath(classes)] if isinstance(classes, (str, os.PathLike)) else list(classes)


def _read_classes(classes: PathLike | Sequence[str], encoding: Encodings) -> list[str]:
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


def given_classes(flags: ReadingFlags, labels: Source | None) -> list[str] | None:
    """Those of the flag, or else the ``classes.txt`` that labelling tools keep among the labels."""
    classes, encoding = flags.classes, flags.encoding
    if labels and labels.path.is_dir():
        beside = str(labels.path / 'classes.txt')
        if classes is None and any(file.name == beside for file in labels.passed_over):
            classes, encoding, labels.class_file = beside, labels.encoding, beside
        labels.passed_over = [file for file in labels.passed_over if file.name != beside]
    return None if classes is None else _read_classes(classes, encoding)


def refuse_mmrotates_order(classes: PathLike | Sequence[str], sides: Sequence[ParsedInput]) -> None:
    words = _words(classes)
    is_preset = len(words) == 1 and words[0].lower() in CLASS_LISTS
    if is_preset and any(side.from_ultralytics for side in sides):
        raise InputError(
            f"--classes {words[0]} is MMRotate's order, and Ultralytics numbers DOTA's classes in "
            'another. Give --classes the data.yaml that the model was trained with.'
        )


def _class_list(sides: Sequence[ParsedInput], given: Sequence[str] | None) -> list[str]:
    """The class names in label order; an empty list where nobody names them."""
    if given is not None:
        if names := sides[0].classes_outside(given):
            raise InputError(f'the labels have classes that --classes lacks: {some(names)}')
        return list(checked_classes(given))
    names = list(sides[0].classes or [])
    for model in sides[1:]:
        find = class_finder(names)
        names += [name for name in model.classes or [] if find(name) < 0]
    return names


def on_classes(
    sides: Sequence[ParsedInput],
    given: Sequence[str] | None,
    category_ids: str | None,
    spares_known: bool = False,
) -> list[ParsedInput]:
    """The labels and each model's results, with numbers that follow one list of names. With
    ``spares_known``, ``category_ids`` is not for a format that always counts from 0."""
    truth, models, names = sides[0], [], _class_list(sides, given)
    if len(names) > 1 and any(side.is_one_class for side in sides):
        raise _one_value(names)
    for model in sides[1:]:
        if model.may_be_names and category_ids is None:
            _refuse_digits(truth)
        is_spared = spares_known and model.first_number == 0
        scheme = (None if is_spared else category_ids) or _scheme(model, truth, given)
        model = _as_labels(model, scheme, truth, names)
        models.append(model if model.first_number == 0 else model.noting(note('ids', of=scheme)))
    numbered = [side for side in (truth, *models) if side.classes is None and len(side.boxes)]
    highest = max([int(side.boxes.label.max()) for side in numbered], default=0)
    if highest > 0 and any(side.is_one_class for side in sides):
        raise _one_value([str(label) for label in range(min(highest + 1, 6))])
    if not names:
        names = [str(label) for label in range(min(highest + 1, MAX_CLASSES))]
        truth = truth.noting(note('classes_numbered'))
    elif numbered and given is None and truth.in_label_order:
        if len(names) > 1 and truth.categories:
            truth = truth.noting(note('classes_in_order', names=some(names)))
    elif numbered and given is None and (len(names) > 1 or highest > 0):
        raise InputError(
            f'the {"labels" if numbered[0] is truth else "predictions"} number their classes, and '
            f'the other side names them ({some(names)}). Give the names in label order with '
            "--classes: a list such as plane,ship, a data.yaml, or dota-v1.0 for MMRotate's order. "
            'If the numbers start at 1, add --category-ids from-1.'
        )
    return _on_names([truth, *models], names)


def _one_value(names: list[str]) -> InputError:
    return InputError(
        f'the masks have one value, and the other side has the classes {some(names)}. If the '
        'value k is the k-th class, list them with --classes. Otherwise, name its class with '
        '--mask-values VALUE=NAME.'
    )


def _on_names(sides: list[ParsedInput], names: list[str]) -> list[ParsedInput]:
    """Masks number the background too, which is no class to be scored."""
    count = leading_background(names) if any(side.is_in_images for side in sides) else 0
    labelled = [side.labelled_as(names) for side in sides]
    for side, boxes in zip(sides, (side.boxes for side in labelled) if count else ()):
        if not ((boxes.label >= 0) & (boxes.label < count) & ~boxes.flags('region')).any():
            continue
        if side.classes is None:
            raise InputError(
                f'--classes starts with {names[0]!r}, and the side that is no masks has objects '
                'of the class 0. Leave that name out: the value 1 in a mask is the first class.'
            )
        return labelled
    return [side.labelled_as(names[count:]) for side in labelled]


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
