"""Settling which images count, where their files are, and how large they are."""

from __future__ import annotations

import os
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any, List, Sequence, Tuple

import numpy as np

from ..data.columns import Images, as_objects, numbered
from ..data.names import AMBIGUOUS, id_key, image_finder, stem_of
from ..data.pairing import locate, locate_predictions
from ..files.pictures import image_size
from ..messages import InputError, Note, note, some, warning
from .reader import ParsedInput

_SIZES_CHECKED = 5000  # The most images of one input whose files are opened for that.
_MASK = 'its predicted mask'
Located = List[Tuple[List[Any], List[int]]]  # For each model, what `locate_predictions` says.


def with_files(images: Images, pictures: Sequence[Path], strict: bool) -> Images:
    """With the path of each image that is among the pictures, which are listed nearest first.

    Args:
        strict: Refuse where two pictures are equally likely, because a figure depends on it.
    """
    if not pictures:
        return images
    nearest: dict[str, list[Path]] = {}
    for picture in pictures:
        alike = nearest.setdefault(picture.stem, [])
        if not alike or len(alike[0].parts) == len(picture.parts):
            alike.append(picture)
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
    return images.with_columns(path=as_objects(paths))


def settle_images(
    sides: Sequence[ParsedInput],
    pictures: Sequence[Path],
    unlabelled: str | None,
    merge_patches: bool,
) -> list[ParsedInput]:
    """Decide about the images that only one side names, so that the sides can be paired."""
    truth, *models = sides

    def locate_models() -> Located:
        return [locate_predictions(truth.images, model.images, merge_patches) for model in models]

    located = locate_models()
    is_background = unlabelled == 'background' or (truth.omits_empty and unlabelled is None)
    if unlabelled is None and all(numbers and max(numbers) < 0 for _, numbers in located):
        # With no image in common, the names are more likely wrong than every image empty.
        is_background = is_background and max(locate(Images.of(pictures), located[0][0])) >= 0
    if pictures and (truth.omits_empty or truth.may_omit_empty or is_background):
        more = _unlabelled(truth, pictures, [name for wanted, _ in located for name in wanted])
        if is_background:
            truth = _with_pictures(truth, more)
            located, is_background = locate_models(), unlabelled is not None
        elif more and unlabelled is None:
            truth = truth.noting(warning('pictures_unlabelled', count=len(more)))
    if (strays := _strays(models, located)) and is_background:
        truth = _with_strays(truth, list(strays), pictures, all(m.lists_tested for m in models))
        located = locate_models()
    elif with_boxes := [name for name, has_boxes in strays.items() if has_boxes]:
        if unlabelled is None:
            raise InputError(
                f'there are predictions on {len(with_boxes)} image(s) without labels: '
                f'{some(with_boxes)}. The labels are for {len(truth.images)}: '
                f'{some(truth.images.ids, 3)}. Add --unlabelled skip to leave those predictions '
                'out, or --unlabelled background to count them as false alarms.'
            )
        truth = truth.noting(note('skipped', count=len(with_boxes)))
    if added := len(truth.images) - len(sides[0].images):
        truth = truth.noting(note('counted_as_background', count=added))
    rows = [numbers for _, numbers in located]
    if merge_patches:  # A patch keeps its name, which says where it lies.
        return [
            truth,
            *(m.only([k for k, n in enumerate(at) if n >= 0]) for m, at in zip(models, rows)),
        ]
    for model, numbers in zip(models, rows):
        truth = with_sizes(truth, model.images, np.array(numbers, int))
    renamed = [_renamed(model, numbers, truth.images) for model, numbers in zip(models, rows)]
    if any(model.lists_tested for model in models):
        truth = without_untested(truth, [k for numbers in rows for k in numbers if k >= 0])
    return [truth, *renamed]


def with_sizes(truth: ParsedInput, seen: Images, rows: np.ndarray) -> ParsedInput:
    """With the sizes that only another side knows. ``rows`` are those that it has seen."""
    sizes, known = truth.images.sizes.copy(), rows >= 0
    stated = sizes[rows[known]]
    sizes[rows[known]] = np.where(np.isnan(stated), seen.sizes[known], stated)
    return replace(truth, images=truth.images.with_columns(size=sizes))


def _strays(models: Sequence[ParsedInput], located: Located) -> dict[Any, bool]:
    """The images that only predictions name, and whether each has detections."""
    strays: dict[Any, bool] = {}
    for model, (wanted, numbers) in zip(models, located):
        counts = np.bincount(model.boxes.image, minlength=len(wanted)).tolist()
        for name, number, count in zip(wanted, numbers, counts):
            if number < 0:
                strays[name] = count > 0 or strays.get(name, False)
    return strays


def without_untested(truth: ParsedInput, tested: list[int]) -> ParsedInput:
    """Empty images that the model never saw would lower FPPI for nothing."""
    keep = np.bincount(truth.boxes.image, minlength=len(truth.images)) > 0
    keep[tested] = True
    if keep.all() or not keep.any():
        return truth
    told = note('untested_empty', count=int((~keep).sum()))
    return truth.only(np.flatnonzero(keep).tolist()).noting(told)


def _unlabelled(truth: ParsedInput, pictures: Sequence[Path], predicted: list[Any]) -> list[Path]:
    """The pictures without labels, in the folder that holds the labelled and predicted ones.

    The folder that the user gave may hold the training images too.
    """
    known = set(pictures).intersection(truth.images.paths)
    numbers = locate(Images.of(list(map(str, pictures))), predicted)
    seen = known | {pictures[k] for k in numbers if k >= 0}
    if not seen:
        return []
    folder = Path(os.path.commonpath([picture.parent for picture in seen]))
    return [path for path in pictures if path not in known and folder in (Path(), *path.parents)]


def _with_pictures(truth: ParsedInput, more: list[Path]) -> ParsedInput:
    by_stem = {
        stem_of(str(path or img_id)): path
        for img_id, path in zip(truth.images.ids, truth.images.paths)
    }
    for picture in more:
        if by_stem.setdefault(picture.stem, picture) != picture:
            raise InputError(f'{by_stem[picture.stem]} and {picture} would fall under one id')
    added = Images.of([picture.stem for picture in more], more)
    return replace(truth, images=truth.images.extended(added))


def _with_strays(
    truth: ParsedInput, names: list[Any], pictures: Sequence[Path], complete: bool
) -> ParsedInput:
    """Add images that only the predictions name.

    Args:
        complete: Whether those name the empty images without a detection too.
    """
    spelled: dict[str, Any] = {}  # Two models may spell one image in two ways.
    for name in names:
        spelled.setdefault(id_key(str(name)), name)
    more = with_files(Images.of(list(spelled.values())), pictures, strict=False)
    return replace(truth, images=replace(truth.images.extended(more), complete=complete))


def _renamed(model: ParsedInput, numbers: list[int], images: Images) -> ParsedInput:
    """With the ids of the labels, and without the images that have none."""
    rows: dict[int, int] = {-1: 0}
    new = numbered(numbers, rows) - 1
    return replace(model, images=images.take(list(rows)[1:]), boxes=model.boxes.moved(new))


def wrong_folder(images: Images, pictures: Sequence[Path], folder: Any) -> list[Note]:
    """A warning where the folder that the user gave lacks labelled images."""
    known = set(pictures)
    lacking = [img_id for img_id, path in zip(images.ids, images.paths) if path not in known]
    if not lacking:
        return []
    name = Path(folder).resolve().name
    return [warning('pictures_lacking', folder=name, count=len(lacking), ids=some(lacking, 3))]


def check_sizes(
    truth: ParsedInput, models: Sequence[ParsedInput], pictures: Sequence[Path]
) -> None:
    """Boxes that were drawn on an image of another size do not lie where their objects are."""
    for side in (truth, *models):
        stated = np.flatnonzero(side.images.sizes[:, 0] > 0)
        images = side.images.take(stated[:: len(stated) // _SIZES_CHECKED + 1].tolist())
        if side.lists_tested:  # The model has seen those images.
            rows = np.array(locate(truth.images, images.ids), int)
            labelled = np.where(rows[:, None] >= 0, truth.images.sizes[rows], np.nan)
            what = _MASK if side.is_in_images else 'the image that the model saw'
            _refuse_other_sizes(images.ids, labelled, images.sizes, what)
            continue
        images, found = with_files(images, pictures, strict=False), images.sizes.copy()
        for row in filter(images.file, range(len(images))):
            with suppress(InputError):  # A damaged file costs only its own pictures.
                found[row] = image_size(images.paths[row])
        _refuse_other_sizes(images.ids, images.sizes, found, 'its file')


def _refuse_other_sizes(ids: list[Any], stated: np.ndarray, found: np.ndarray, what: str) -> None:
    if len(rows := np.flatnonzero((abs(stated - found) >= 1).any(axis=1))):
        sizes = ['{:.0f} x {:.0f}'.format(*size[rows[0]]) for size in (stated, found)]
        remedy = (
            'If the images were resized or turned, do the same to the boxes. If the boxes are '
            'right as they are, add --trust-inputs.'
        )
        if what == _MASK:
            remedy = 'Save each mask at the size of its image.'
        raise InputError(
            f'image {ids[rows[0]]!r} is stated to be {sizes[0]} pixels, and {what} is {sizes[1]} '
            f'({len(rows)} such image(s)). {remedy}'
        )
