"""Settling whether masks or boxes are scored, and checking the masks that are."""

from __future__ import annotations

import copy
import os
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ..compiled import run_all, thread_count
from ..files.pictures import image_size
from ..geometry import masks
from ..geometry.shapes import corners
from ..messages import InputError, note
from ..options import Options, check_fit_for_masks
from .columns import Boxes, Dataset, Images
from .records import as_array

_FAULTS = (ValueError, TypeError, KeyError, IndexError, OverflowError)
_AT_ONCE = 2000  # Masks. So few are still in the processor's cache when they are measured.


def are_masks_alone(objects: Boxes, detections: Boxes) -> bool:
    """Then masks are scored without ``iou_type``."""
    is_bare = detections.bare is not None and detections.bare.all()
    return bool(is_bare and (objects.mask is not None or not len(objects)))


def settled(data: Dataset, options: Options) -> Dataset:
    """With checked masks on both sides if they are scored, and otherwise with boxes alone."""
    objects, detections, iou_type = data.objects, data.detections, options.iou_type
    if iou_type is None and are_masks_alone(objects, detections):
        check_fit_for_masks(options)
        iou_type = 'segm'
    if iou_type != 'segm' and objects.mask is None and detections.mask is None:
        return data
    images = replace(data.images, sizes=data.images.sizes.copy())
    sides, notes = {'ground truth': objects, 'predictions': detections}, list(data.notes)
    needed = {name: boxes.flags('bare') | (iou_type == 'segm') for name, boxes in sides.items()}
    for name, boxes in sides.items():
        _learn_sizes(boxes.take(needed[name]), images, name)
    checked = [_checked(boxes.take(needed[name]), images, name) for name, boxes in sides.items()]
    if iou_type != 'segm':
        checked = list(map(_with_boxes_around, sides.values(), checked))
    if iou_type is None and detections.mask is not None:
        notes.append(note('masks_as_boxes' if detections.flags('bare').any() else 'masks_unscored'))
    return replace(data, images=images, objects=checked[0], detections=checked[1], notes=notes)


def _with_boxes_around(boxes: Boxes, bare: Boxes) -> Boxes:
    """Without masks. ``bare`` are those of the rows that have no box of their own."""
    coords = boxes.coords
    if len(bare):
        coords = coords.copy() if coords.shape[1] == 4 else corners(coords)
        coords[boxes.flags('bare')] = bare.coords if coords.shape[1] == 4 else corners(bare.coords)
    return replace(boxes, coords=coords, mask=None, bare=None)


def _fault(boxes: Boxes, row: int, images: Images, side: str, problem: Any) -> InputError:
    place = '' if boxes.index is None else f'[{boxes.index[row]}]'
    problem = f'expected {problem} in the RLE' if isinstance(problem, KeyError) else problem
    return InputError(f'image {images.ids[boxes.image[row]]!r}, {side} masks{place}: {problem}')


def _learn_sizes(boxes: Boxes, images: Images, side: str) -> None:
    """An image whose size is not known has that of its first mask."""
    if len(boxes) and boxes.mask is None:
        raise InputError(
            f"iou_type is 'segm', and there are no masks in the {side}. docs/masks.md lists the "
            'forms that are read.'
        )
    is_first = np.diff(boxes.image, prepend=-1) != 0
    for row in np.flatnonzero(is_first & np.isnan(images.sizes[boxes.image, 0])).tolist():
        try:
            if np.isnan(images.sizes[boxes.image[row], 0]) and (
                size := masks.size_of(boxes.masks[row])
            ):
                images.sizes[boxes.image[row]] = size[::-1]
        except _FAULTS as error:
            raise _fault(boxes, row, images, side, error) from None


def _checked(boxes: Boxes, images: Images, side: str) -> Boxes:
    """With each mask as a sound RLE, and with its measures in place of the box."""
    for number in np.flatnonzero(np.isnan(images.sizes[:, 0])).tolist() if len(boxes) else ():
        if (path := images.paths[number]) and os.path.isfile(path):
            images.sizes[number] = image_size(path)
    sizes: list[Any] = [
        (int(h), int(w)) if h == h and w == w else None for w, h in images.sizes.tolist()
    ]
    usable = [list(size) if size and size[0] * size[1] <= masks.MAX_PIXELS else 0 for size in sizes]
    rles = boxes.masks.copy()

    def measured(start: int) -> np.ndarray:
        """One thread can check its masks while another, without the GIL, measures."""
        part = slice(start, start + _AT_ONCE)
        numbers = boxes.image[part].tolist()
        if not _need_no_change(rles[part].tolist(), list(map(usable.__getitem__, numbers))):
            for row, number in enumerate(numbers, start):
                try:
                    rles[row] = _as_rle(rles[row], sizes[number])
                except InputError:
                    raise
                except _FAULTS as error:
                    raise _fault(boxes, row, images, side, error) from None
        return masks.measures(rles[part].tolist(), images.sizes[boxes.image[part], ::-1])

    jobs = [partial(measured, start) for start in range(0, len(boxes), _AT_ONCE)]
    table = np.vstack([np.empty((0, 7)), *run_all(jobs, thread_count(len(boxes)))])
    for row in np.flatnonzero(np.isnan(table[:, 0]))[:1]:
        raise _fault(boxes, row, images, side, 'the RLE is damaged: its runs do not fill its size')
    score = boxes.score if boxes.mask_score is None else boxes.mask_score
    columns = dict(coords=table[:, :4].copy(), moments=table[:, 4:].copy(), mask=rles)
    return replace(boxes, score=score, point=None, bare=None, **columns)


def _need_no_change(given: list[Any], sizes: list[Any]) -> bool:
    """Whether all are compressed RLEs of these sizes, as results nearly always are."""
    try:
        return (
            set(map(type, given)) == {dict}
            and set(map(type, map(itemgetter('counts'), given))) <= {str, bytes}
            and list(map(itemgetter('size'), given)) == sizes
            and all(sizes)
        )
    except _FAULTS:
        return False


def _as_rle(mask: Any, size: tuple[int, int] | None) -> masks.Rle:
    if mask is None or mask is False or not len(mask):
        raise ValueError("there is no mask here. Add one, or set iou_type to 'bbox'")
    if size is None:
        raise ValueError(
            'a polygon needs the size of its image: give width and height, or --images'
        )
    if (stated := masks.size_of(mask) or size) != size:
        raise ValueError(
            f'the mask is {stated[1]} x {stated[0]} pixels, and its image {size[1]} x {size[0]}'
        )
    return masks.encoded(as_array(mask) if hasattr(mask, 'shape') else mask, size)


def compact(given: Any) -> list[Any] | None:
    """One image's masks, with arrays encoded at once, so that no pixels are kept."""
    if given is None:
        return None
    # MMDetection wraps them, and a tensor leaves its device in one piece.
    given = getattr(given, 'masks', given)
    given = as_array(given) if hasattr(given, 'detach') else given
    try:
        sized = ((mask, masks.size_of(mask) if hasattr(mask, 'shape') else None) for mask in given)
        return [
            masks.encoded(as_array(mask), size) if size else copy.deepcopy(mask)
            for mask, size in sized
        ]
    except _FAULTS as error:
        raise InputError(f'masks: {error}') from None
