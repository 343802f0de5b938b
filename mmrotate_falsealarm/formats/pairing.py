"""Bringing labels and results onto the same classes, images and coordinates."""

from __future__ import annotations

from dataclasses import replace
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from ..geometry import enclosing
from ..options import InputError, counted, some
from ..scenes import parse_patch
from .contents import Contents, number_ids
from .names import Finder, class_key, id_key, stem_of

FindImage = Callable[[Any], 'Path | None']


def class_list(truth: Contents, found: Contents, given: Sequence[str] | None) -> list[str]:
    """The class names in label order. An order that the files do not state is never guessed."""
    if given is not None:
        unknown = np.unique(truth.labels[truth.labelled_as(given).labels < 0])
        if len(unknown):
            names = [(truth.classes or [])[label] for label in unknown]
            raise InputError(f'the labels have classes that --classes lacks: {some(names)}')
        return list(given)
    numbered = [side for side in (truth, found) if side.classes is None and len(side.labels)]
    names = list(dict.fromkeys(truth.classes or []))  # Two COCO categories may share a name.
    for name in found.classes or []:
        if Finder(names, class_key)(name) < 0:
            names.append(name)
    highest = max([int(side.labels.max()) for side in numbered], default=0)
    if not names:
        truth.notes.append('The classes are numbers; name them with --classes.')
        return [str(label) for label in range(highest + 1)]
    if numbered and truth.category_ids is None and (len(names) > 1 or highest > 0):
        raise InputError(
            f'{numbered[0].format} number their classes, and the other side names them '
            f'({some(names)}). Give the names in label order with --classes: a list such as '
            "plane,ship, a data.yaml, or dota-v1.0 for MMRotate's order."
        )
    if numbered and len(names) > 1:
        found.notes.append(f'Labels follow the order of the categories: {some(names)}.')
    return names


def in_pixels(side: Contents, find_image: FindImage) -> Contents:
    """Scale normalised coordinates by the size of each image."""
    from ..images import image_size

    sizes = np.ones((len(side.ids), 2))
    for number in np.unique(side.image):
        path = find_image(side.ids[number])
        if path is None:
            raise InputError(
                f'the {side.format} are normalised, and the size of the image '
                f'{side.ids[number]!r} is needed: give the folder that holds it with --images'
            )
        sizes[number] = image_size(path)
    return replace(side, boxes=side.boxes * np.tile(sizes, 4)[side.image], normalised=False)


def as_horizontal(truth: Contents) -> Contents:
    """Horizontal predictions are scored against the horizontal box around each object."""
    if truth.boxes.shape[1] == 4 or len(truth.boxes) == 0:
        return truth
    note = 'The predictions are horizontal, so each object is the horizontal box around it.'
    return replace(truth, boxes=enclosing(truth.boxes), notes=[*truth.notes, note])


def pair_images(
    truth: Contents, found: Contents, unlabelled: str | None, merge_patches: bool
) -> tuple[Contents, Contents]:
    """Give the predictions the labels' ids, and settle those on images without labels."""
    scenes = [parse_patch(img_id).scene for img_id in found.ids]
    wanted = scenes if merge_patches else found.ids
    numbers = _find_images(truth, wanted)
    has_boxes = np.bincount(found.image, minlength=len(wanted)) > 0
    strays = [k for k, number in enumerate(numbers) if number < 0]
    if not merge_patches and max(_find_images(truth, [scenes[k] for k in strays]), default=-1) >= 0:
        raise InputError(
            f'the predictions are on patches, such as {found.ids[strays[0]]!r}, and the labels are '
            'for whole scenes: add --merge-patches'
        )
    if merge_patches and max(numbers, default=0) < 0 <= max(_find_images(truth, found.ids)):
        raise InputError('--merge-patches needs the labels of whole scenes, and these are patches')
    names = list(dict.fromkeys(wanted[k] for k in strays if has_boxes[k]))
    if names and unlabelled is None:
        raise InputError(
            f'there are predictions on {len(names)} image(s) without labels: {some(names)}. The '
            f'labels are for {len(truth.ids)}: {some(truth.ids, 3)}. Add --unlabelled skip to '
            'leave those predictions out, or --unlabelled background to count them as false alarms.'
        )
    if unlabelled == 'background':
        truth = with_background(truth, list(dict.fromkeys(wanted[k] for k in strays)))
        added = {str(img_id): number for number, img_id in enumerate(truth.ids)}
        numbers = [added[str(name)] if n < 0 else n for name, n in zip(wanted, numbers)]
    elif names:
        found.notes.append(f'Skipped the predictions on {len(names)} image(s) without labels.')

    if absent := [truth.ids[k] for k in np.setdiff1d(truth.image, numbers)]:
        found.notes.append(
            f'The predictions never name {counted(len(absent), "labelled image")}, whose objects '
            f'count as misses: {some(absent, 3)}.'
        )

    ids: list[Any] = [None if number < 0 else truth.ids[number] for number in numbers]
    if merge_patches:
        places = (str(img_id)[len(str(scene)) :] for img_id, scene in zip(found.ids, scenes))
        ids = [None if scene is None else f'{scene}{place}' for scene, place in zip(ids, places)]
    known: dict[Any, int] = {None: 0}
    image = (number_ids(ids, known) - 1)[found.image]
    found = replace(found, ids=list(known)[1:], image=image)
    return truth, found.take(image >= 0) if names else found


def with_background(truth: Contents, ids: list[Any]) -> Contents:
    """Add images that hold no objects."""
    if not ids:
        return truth
    every = [*truth.ids, *ids]
    return replace(
        truth,
        ids=every if len(set(map(type, every))) == 1 else list(map(str, every)),
        file_names=truth.file_names and [*truth.file_names, *map(str, ids)],
        notes=[*truth.notes, f'Counted {len(ids)} image(s) without labels as background.'],
    )


def only_images_tested(truth: Contents, tested: Sequence[Any]) -> Contents:
    """Leave out empty images that the model never saw: they would lower FPPI for nothing."""
    has_objects = np.bincount(truth.image, minlength=len(truth.ids)) > 0
    seen = set(tested)
    untested = np.array([img_id not in seen for img_id in truth.ids], bool)
    keep, notes = has_objects | ~untested, list(truth.notes)
    if not keep.all():
        notes.append(f'Left out {np.count_nonzero(~keep)} empty image(s) that were not tested.')
    rows = np.flatnonzero(keep)
    return replace(
        truth,
        ids=[truth.ids[row] for row in rows],
        file_names=truth.file_names and [truth.file_names[row] for row in rows],
        image=(np.cumsum(keep) - 1)[truth.image],
        notes=notes,
    )


def _find_images(truth: Contents, wanted: Sequence[Any]) -> list[int]:
    """Each wanted image's position in the labels, or -1."""
    by_id = list(map(Finder(truth.ids, id_key), wanted))
    if truth.file_names is None or not wanted:
        return by_id
    # A COCO image has a number and a file name, and '000007' could be either. All of one input
    # use the same: whichever finds more images or, on a tie, whichever has the ids' type.
    by_name = list(map(Finder((stem_of(str(n)) for n in truth.file_names), id_key), wanted))
    numbered = isinstance(wanted[0], int) or isinstance(truth.ids[0], str)
    return min([by_id, by_name] if numbered else [by_name, by_id], key=lambda n: n.count(-1))
