"""Settling which images count, where their files are, and how large they are."""

from __future__ import annotations

import os
from dataclasses import replace
from pathlib import Path
from typing import Any, Sequence

import numpy as np

from ..data.names import AMBIGUOUS, id_key, image_finder, stem_of
from ..data.pairing import locate, locate_predictions
from ..data.tables import Images, numbered
from ..files.pictures import image_size
from ..geometry.shapes import scaled
from ..messages import InputError, Note, note, some, warning
from .contents import Contents


def with_files(images: Images, pictures: Sequence[Path], strict: bool) -> Images:
    """With the path of each image that is among the pictures, which are listed nearest first.

    Args:
        strict: Refuse where two pictures are equally likely, because a figure depends on it.
    """
    if not pictures:
        return images
    nearest: dict[str, list[Path]] = {}
    for picture in pictures:
        own = nearest.setdefault(picture.stem, [])
        if not own or len(own[0].parts) == len(picture.parts):
            own.append(picture)
    find_path, find_stem = image_finder(pictures), image_finder(nearest)
    namesakes = list(nearest.values())
    paths = []
    for img_id, stated in zip(images.ids, images.paths):
        name = str(stated or img_id)
        if (number := find_path(name)) != AMBIGUOUS:
            paths.append(pictures[number] if number >= 0 else stated)
            continue
        alike = namesakes[number] if (number := find_stem(stem_of(name))) >= 0 else []
        if strict and len(alike) > 1:
            raise InputError(f'{alike[0]} and {alike[1]} would fall under one id, {img_id!r}')
        paths.append(alike[0] if alike else stated)
    return replace(images, paths=paths)


def settle_images(
    truth: Contents,
    models: Sequence[Contents],
    pictures: Sequence[Path],
    unlabelled: str | None,
    merge_patches: bool,
) -> tuple[Contents, list[Contents], list[Note]]:
    """Decide about the images that only one side names, so that the sides can be paired."""
    notes: list[Note] = []
    is_background = unlabelled == 'background' or (truth.omits_empty and unlabelled is None)
    labelled, located = len(truth.images), _located(truth, models, merge_patches)
    if unlabelled is None and all(numbers and max(numbers) < 0 for _, numbers in located):
        # With no image in common, the names are more likely wrong than every image empty.
        is_background = is_background and max(locate(Images.of(pictures), located[0][0])) >= 0
    if pictures and (truth.omits_empty or truth.may_omit_empty):
        more = _unlabelled(truth, pictures, [name for wanted, _ in located for name in wanted])
        if is_background:
            truth = _with_pictures(truth, more)
            located, is_background = _located(truth, models, merge_patches), unlabelled is not None
        elif more and unlabelled is None:
            notes.append(warning('pictures_unlabelled', count=len(more)))

    strays: dict[Any, bool] = {}  # Whether each has detections.
    for found, (wanted, numbers) in zip(models, located):
        has_boxes = np.bincount(found.boxes.image, minlength=len(wanted)) > 0
        for name, number, own in zip(wanted, numbers, has_boxes.tolist()):
            if number < 0:
                strays[name] = own or strays.get(name, False)
    with_boxes = [name for name, own in strays.items() if own]
    if strays and is_background:
        truth = _with_strays(truth, list(strays), pictures)
        located = _located(truth, models, merge_patches)
    elif with_boxes and unlabelled is None:
        raise InputError(
            f'there are predictions on {len(with_boxes)} image(s) without labels: '
            f'{some(with_boxes)}. The labels are for {len(truth.images)}: '
            f'{some(truth.images.ids, 3)}. Add --unlabelled skip to leave those predictions out, '
            'or --unlabelled background to count them as false alarms.'
        )
    elif with_boxes:
        notes.append(note('skipped', count=len(with_boxes)))
    if len(truth.images) > labelled:
        notes.append(note('counted_as_background', count=len(truth.images) - labelled))

    models = [
        _renamed(found, numbers, truth.images, merge_patches)
        for found, (_, numbers) in zip(models, located)
    ]
    if any(found.lists_tested for found in models) and not merge_patches:
        # Empty images that the model never saw would lower FPPI for nothing.
        keep = np.bincount(truth.boxes.image, minlength=len(truth.images)) > 0
        keep[[number for _, numbers in located for number in numbers if number >= 0]] = True
        if not keep.all() and keep.any():
            notes.append(note('untested_empty', count=int((~keep).sum())))
            truth = truth.only(np.flatnonzero(keep).tolist())
    return truth, models, notes


def _located(
    truth: Contents, models: Sequence[Contents], merge_patches: bool
) -> list[tuple[list[Any], list[int]]]:
    return [locate_predictions(truth.images, found.images, merge_patches) for found in models]


def _unlabelled(truth: Contents, pictures: Sequence[Path], predicted: list[Any]) -> list[Path]:
    """The pictures without labels, in the folder that holds the labelled and predicted ones.

    The folder that the user gave may hold the training images too.
    """
    known = set(pictures).intersection(truth.images.paths)
    seen = known | {
        pictures[k] for k in locate(Images.of(list(map(str, pictures))), predicted) if k >= 0
    }
    if not seen:
        return []
    folder = Path(os.path.commonpath([picture.parent for picture in seen]))
    return [own for own in pictures if own not in known and folder in (Path(), *own.parents)]


def _with_pictures(truth: Contents, more: list[Path]) -> Contents:
    by_stem = {str(img_id): path for img_id, path in zip(truth.images.ids, truth.images.paths)}
    for picture in more:
        if by_stem.setdefault(picture.stem, picture) != picture:
            raise InputError(f'{by_stem[picture.stem]} and {picture} would fall under one id')
    return replace(truth, images=truth.images.extended(Images.of([own.stem for own in more], more)))


def _with_strays(truth: Contents, names: list[Any], pictures: Sequence[Path]) -> Contents:
    """Add images that only the predictions name."""
    spelled: dict[str, Any] = {}  # Two models may spell one image in two ways.
    for name in names:
        spelled.setdefault(id_key(str(name)), name)
    more = with_files(Images.of(list(spelled.values())), pictures, strict=False)
    # If the tool left out these empty images, it left out those without any detection too.
    complete = bool(pictures) or not (truth.omits_empty or truth.may_omit_empty)
    return replace(truth, images=replace(truth.images.extended(more), complete=complete))


def _renamed(found: Contents, numbers: list[int], images: Images, merge_patches: bool) -> Contents:
    """With the ids of the labels, and without the images that have none."""
    if merge_patches:  # A patch keeps its name, which says where it lies.
        return found.only([k for k, number in enumerate(numbers) if number >= 0])
    rows: dict[int, int] = {-1: 0}
    new = numbered(numbers, rows) - 1
    return replace(found, images=images.take(list(rows)[1:]), boxes=found.boxes.moved(new))


def in_pixels(side: Contents, pictures: Sequence[Path]) -> Contents:
    """Scale normalised coordinates by the size of each image."""
    images = with_files(side.images, pictures, strict=True)
    sizes = images.sizes.copy()
    for number in np.unique(side.boxes.image).tolist():
        if (path := images.paths[number]) and os.path.isfile(path):
            sizes[number] = image_size(path)
        elif not (sizes[number] > 0).all():
            raise InputError(
                f'the coordinates are normalised, and the size of the image {images.ids[number]!r} '
                'is needed: give the folder that holds it with --images'
            )
    boxes = replace(side.boxes, coords=scaled(side.boxes.coords, sizes[side.boxes.image]))
    return replace(side, images=replace(images, sizes=sizes), boxes=boxes, normalised=False)


def wrong_folder(images: Images, pictures: Sequence[Path], folder: Any) -> list[Note]:
    """A warning where the folder that the user gave lacks labelled images."""
    known = set(pictures)
    lacking = [img_id for img_id, path in zip(images.ids, images.paths) if path not in known]
    if not lacking:
        return []
    return [
        warning(
            'pictures_lacking',
            folder=Path(folder).resolve().name,
            count=len(lacking),
            ids=some(lacking, 3),
        )
    ]
