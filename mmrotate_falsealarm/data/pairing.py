"""The one step that brings labels and predictions onto the same images."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ..files.earth import stretch_at
from ..geometry.pairs import places_in_group
from ..geometry.shapes import centres, corners
from ..messages import InputError, some
from ..option_types import split_criterion
from ..options import Options
from .columns import Boxes, Images
from .masks import settled
from .names import AMBIGUOUS, by_class, class_list, image_finder, split_file_name
from .patches import Patch, merge, parse_patch, patch_of, scenes_of
from .pixels import in_one_unit, needs_pixels
from .sides import Dataset, Side


def pair(truth: Side, predictions: Side, options: Options) -> Dataset:
    """Bring both sides onto one list of classes, one unit and one list of images."""
    classes = class_list(truth.classes or ())
    sides = in_one_unit([truth, predictions], needs_pixels(options))
    truth, predictions = (_indexed(side.labelled_as(classes)).in_order() for side in sides)
    wanted, numbers = locate_predictions(truth.images, predictions.images, options.merge_patches)
    strays = list(dict.fromkeys(name for name, number in zip(wanted, numbers) if number < 0))
    if strays:
        raise InputError(
            f'predictions name {len(strays)} {"scenes" if options.merge_patches else "images"} '
            f'without ground truth: {some([repr(name) for name in strays])}; '
            f'the ground truth has ids such as {truth.images.ids[0]!r}'
        )
    if options.merge_patches and predictions.boxes.flags('bare').any():
        raise InputError('merge_patches is for boxes, and these predictions are masks alone')
    if options.merge_patches and (predictions.boxes.has('polygon') or truth.images.plane):
        raise InputError('merge_patches is for boxes in pixels, and not for polygons or maps')
    if options.merge_patches:
        criteria = by_class('criterion', options.criterion, classes, 'iou')
        reach = [d if kind == 'distance' else None for kind, d in map(split_criterion, criteria)]
        patches = _patches_of(predictions.images)
        detections = merge(predictions.boxes, patches, numbers, options.iou_thr, reach)
    elif numbers == list(range(len(numbers))):
        detections = predictions.boxes
    else:
        detections = predictions.boxes.moved(numbers).in_order()
    tested = np.zeros(len(truth.images), bool)
    tested[numbers] = True
    in_pixels = not (truth.normalised or predictions.normalised or truth.images.plane)
    objects, detections = (
        _stretched(boxes, truth.images.plane) for boxes in (truth.boxes, detections)
    )
    data = Dataset(classes, truth.images, objects, detections, tested, in_pixels)
    is_silent = np.diff(detections.starts(len(tested))) == 0
    data = replace(data, names_silent_images=bool((tested & is_silent).any()))
    return settled(data.noting(*truth.notes, *predictions.notes), options)


def as_truth_and_predictions(a: Side, b: Side) -> tuple[Side, Side]:
    """Of two sets of predictions. A gets every image, with ``in_a`` for those that it names itself.
    A label of B outside the class list becomes a class, because it may be what has changed."""
    strays = [row for row, number in enumerate(locate(a.images, b.images.ids)) if number < 0]
    images = a.images.with_columns(in_a=np.ones(len(a.images), bool)).extended(
        b.images.take(strays)
    )
    if not len(images):
        images = Images.of(['']).with_columns(in_a=np.zeros(1, bool))
    classes = class_list(a.classes or ())
    one, other = (side.labelled_as(classes).boxes for side in (a, b))
    is_known = [(boxes.label >= 0) & (boxes.label < len(classes)) for boxes in (one, other)]
    if not is_known[0].all():
        raise InputError(
            f'A has labels outside the class list ({some(classes)}). List all classes. If the '
            'numbers in the files start at 1, add --category-ids from-1.'
        )
    if not is_known[1].all():
        other = replace(other, label=np.where(is_known[1], other.label, np.int32(len(classes))))
        classes = (*classes, '?')
    if other.is_horizontal and one.coords.shape[1] > 4:  # Or A would be levelled to suit B.
        other = replace(other, coords=corners(other.coords))
    images = images.with_columns(video=None, frame=None)
    return replace(a, images=images, boxes=one, classes=classes), replace(
        b, boxes=other, classes=classes
    )


def _stretched(boxes: Boxes, plane: str | None) -> Boxes:
    return boxes.with_columns(stretch=stretch_at(plane, centres(boxes.coords))) if plane else boxes


def _indexed(side: Side) -> Side:
    image = side.boxes.image
    if (image[1:] >= image[:-1]).all():  # The usual case needs no sorting.
        starts = side.boxes.starts(len(side.images)).astype(np.int32)
        index = np.arange(len(image), dtype=np.int32)
        index -= starts[:-1].repeat(np.diff(starts))
    else:
        index = places_in_group(image)
    return replace(side, boxes=side.boxes.with_columns(index=index))


def _patches_of(images: Images) -> list[Patch]:
    return list(map(patch_of, images.ids, images.paths))


def locate_predictions(
    labelled: Images, predicted: Images, merge_patches: bool
) -> tuple[list[Any], list[int]]:
    """For each image of the predictions: the name that it needs labels under, and their row."""
    if merge_patches:
        scenes = scenes_of(predicted)
        numbers = locate(labelled, scenes)
        if max(numbers, default=0) < 0 <= max(locate(labelled, predicted.ids)):
            raise InputError(
                'merge_patches (--merge-patches) needs the labels of whole scenes, and these are '
                'the labels of patches'
            )
        return scenes, numbers
    numbers = locate(labelled, predicted.ids)
    strays = predicted.take([k for k, number in enumerate(numbers) if number < 0])
    scenes = [patch.scene for patch in _patches_of(strays) if patch.is_cut]
    if max(locate(labelled, scenes), default=-1) >= 0:
        raise InputError(
            f'the predictions are on patches, such as {strays.ids[0]!r}, and the labels are for '
            'whole scenes: set merge_patches=True, or add --merge-patches'
        )
    if len(set(numbers) - {-1}) < len(numbers) - len(strays):
        _refuse_namesakes(predicted.ids, numbers)
    return predicted.ids, numbers


def locate(images: Images, wanted: Sequence[Any]) -> list[int]:
    """Each wanted image's row, or -1. It is found by id or by file name, however it is spelled."""
    if not wanted or images.ids == wanted:
        return list(range(len(wanted)))
    if not len(images):
        return [-1] * len(wanted)
    # A COCO image has a number and a file name, and '000007' could be either. All names of one
    # input are read in the same way: the one that finds most or, on a tie, that suits their type.
    ways = [images.ids]
    if any(images.paths):
        files = [path or img_id for path, img_id in zip(images.paths, images.ids)]
        ids_suit = isinstance(wanted[0], int) or isinstance(images.ids[0], str)
        ways = [images.ids, files] if ids_suit else [files, images.ids]
    if '.rf.' in str(ways[0][0]):  # Roboflow adds a hash to the name of every image.
        ways.append([parse_patch(str(name)).scene for name in ways[0]])
    best: list[int] = []
    for names in ways:
        numbers = list(map(image_finder(names), wanted))
        best = numbers if not best or numbers.count(-1) < best.count(-1) else best
        if -1 not in best:
            break
    if AMBIGUOUS in best:
        name = wanted[best.index(AMBIGUOUS)]
        find = image_finder([name])
        alike = [known for known in map(str, (*images.ids, *images.paths)) if find(known) == 0]
        raise InputError(
            f'{name!r} could be any of the images {some(alike)}: give them other names'
        )
    return best


def _refuse_namesakes(ids: Sequence[Any], numbers: list[int]) -> None:
    """One image may be spelled in two ways, but two folders or extensions mean two images."""
    first: dict[tuple[int, int], tuple[str, Any]] = {}
    for img_id, number in zip(ids, numbers):
        for part, text in enumerate(split_file_name(str(img_id).lower())[::2]):
            if number >= 0 and text and first.setdefault((number, part), (text, img_id))[0] != text:
                raise InputError(
                    f'the predictions name both {first[number, part][1]!r} and {img_id!r}, which '
                    'would be scored against the labels of one image. Give the images other names.'
                )
