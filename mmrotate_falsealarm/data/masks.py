"""Settling whether masks or boxes are scored, and checking the masks that are."""

from __future__ import annotations

import copy
from dataclasses import replace
from functools import partial
from operator import itemgetter
from typing import Any

import numpy as np

from ..compiled import run_all, thread_count
from ..files.pictures import image_size
from ..geometry import masks
from ..geometry.shapes import corners
from ..messages import InputError, note, warning
from ..options import Options, check_fit_for_masks
from .arrays import Record, as_array
from .columns import Boxes, Images, as_objects
from .sides import Dataset, are_bare

MASK_FIELDS = ('masks', 'masks_ignore')
_FAULTS = (ValueError, TypeError, KeyError, IndexError, OverflowError)
_AT_ONCE = 2000  # Masks. So few are still in the processor's cache when they are measured.


def scores_masks(iou_type: str | None, are_bare: bool, truth_has_masks: bool = True) -> bool:
    """Without ``iou_type``, masks are scored only where the predictions have no boxes."""
    return iou_type == 'segm' or (iou_type is None and are_bare and truth_has_masks)


def with_needed_masks(
    found: list[Record], truths: list[Record], iou_type: str | None
) -> tuple[list[Record], list[Record]]:
    """Masks that will not be scored are not even looked at. Each predicted one leaves a blank."""
    if 'masks' not in set().union(*found, *truths):
        return found, truths
    may_be_bare = not any(_have_box(record).any() for record in found) or any(
        record.get('bboxes') is None for record in found
    )
    if scores_masks(iou_type, may_be_bare):
        return found, list(map(_with_size, truths))

    def without_masks(record: Record, blank: bool) -> Record:
        """Unless a box has to come from one of them."""
        if record.get('masks') is None or record.get('bboxes') is None:
            return record
        marks = (record[key] for key in ('is_mask_only', 'is_mask_only_ignore') if key in record)
        if any(as_array(own).any() for own in marks) or (blank and not _have_box(record).all()):
            return record
        kept = {key: value for key, value in record.items() if key not in MASK_FIELDS}
        return {**kept, 'masks': [None] * len(record['bboxes'])} if blank else kept

    found = found if may_be_bare else [without_masks(record, True) for record in found]
    return found, [without_masks(record, False) for record in truths]


def _have_box(record: Record) -> np.ndarray:
    """For each row. Models that find masks alone, such as SOLO, fill their boxes with zeros."""
    boxes = record.get('bboxes')
    try:
        array = np.empty((0, 4)) if boxes is None else as_array(boxes)
        return array.any(axis=1) if array.size else np.empty(0, bool)
    except _FAULTS:  # They are refused when they are packed.
        return np.ones(1, bool)


def with_bare_marked(boxes: Boxes) -> Boxes:
    """Of detections. A box of zeros beside a mask is no box."""
    if not boxes.has('mask') or (bare := boxes.flags('bare')).all():
        return boxes
    rows = np.flatnonzero(~bare & (boxes.coords[:, 2] == 0))
    rows = rows[~boxes.coords[rows].any(axis=1)]
    are_all = len(rows) + np.count_nonzero(bare) == len(boxes)
    bare = bare.copy()
    bare[rows] = [m is not None if are_all else masks.is_outline(m) for m in boxes.masks[rows]]
    return boxes.with_columns(bare=bare) if bare.any() else boxes


def _with_size(record: Record) -> Record:
    """A stack of masks shows the size of its image, even an empty one."""
    shape: Any = getattr(record.get('masks'), 'shape', ())
    if len(shape) > 2 and min(shape[-2:]):
        return {'height': shape[-2], 'width': shape[-1], **record}
    return record


def settled(data: Dataset, options: Options) -> Dataset:
    """With checked masks on both sides if they are scored, and otherwise with boxes alone."""
    objects, detections = data.objects, with_bare_marked(data.detections)
    truth_has_masks = objects.has('mask') or not len(objects)
    if are_scored := scores_masks(options.iou_type, are_bare(detections), truth_has_masks):
        check_fit_for_masks(options)
    elif not (objects.has('mask') or detections.has('mask')):
        return data
    elif options.iou_type is None and detections.has('mask'):
        code = 'some_masks_as_boxes' if detections.flags('bare').any() else 'masks_unscored'
        code = 'masks_as_boxes' if are_bare(detections) else code
        data = data.noting(note(code))
    images = data.images.with_columns(size=data.images.sizes.copy())
    sides = {'ground truth': objects, 'predictions': detections}
    needed = {name: boxes.take(boxes.flags('bare') | are_scored) for name, boxes in sides.items()}
    for name, boxes in needed.items():
        _learn_sizes(boxes, images, name)
    for name, boxes in needed.items():
        if rows := _without_outline(boxes):
            needed[name] = _with_boxes_as_masks(boxes, rows)
            data = data.noting(warning('boxes_as_masks', count=len(rows), of=name.split()[0]))
    checked = [_checked(boxes, images, name) for name, boxes in needed.items()]
    if not are_scored:
        checked = list(map(_with_boxes_around, sides.values(), checked))
    return replace(data, images=images, objects=checked[0], detections=checked[1])


def _without_outline(boxes: Boxes) -> list[int]:
    """The rows that have a box, and a list without a polygon in the place of their mask."""
    rows = np.flatnonzero(~boxes.flags('bare'))
    given = boxes.masks.take(rows).tolist()
    if list not in set(map(type, given)):
        return []
    listed = (pair for pair in zip(rows.tolist(), given) if type(pair[1]) is list)
    return [row for row, mask in listed if not masks.is_outline(mask)]


def _with_boxes_as_masks(boxes: Boxes, rows: list[int]) -> Boxes:
    column = boxes.masks.copy()
    column[rows] = as_objects([[quad] for quad in corners(boxes.coords[rows])])
    return boxes.with_columns(mask=column)


def _with_boxes_around(boxes: Boxes, bare: Boxes) -> Boxes:
    """Without masks. ``bare`` are those of the rows that have no box of their own."""
    coords = boxes.coords
    if len(bare):
        coords = coords.copy() if coords.shape[1] == 4 else corners(coords)
        coords[boxes.flags('bare')] = bare.coords if coords.shape[1] == 4 else corners(bare.coords)
    return replace(boxes, coords=coords).with_columns(mask=None, bare=None)


def _fault(boxes: Boxes, row: int, images: Images, side: str, problem: Any) -> InputError:
    problem = f'expected {problem} in the RLE' if isinstance(problem, KeyError) else problem
    img_id, place = images.ids[boxes.image[row]], boxes.get('index')[row]
    return InputError(f'image {img_id!r}, {side} masks[{place}]: {problem}')


def _learn_sizes(boxes: Boxes, images: Images, side: str) -> None:
    """An image whose size is not known has that of its first mask."""
    if len(boxes) and not boxes.has('mask'):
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
    if len(boxes):
        for number in np.flatnonzero(np.isnan(images.sizes[:, 0])).tolist():
            if path := images.file(number):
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
    if (is_damaged := np.isnan(table[:, 0])).any():
        problem = 'the RLE is damaged: its runs do not fill its size'
        raise _fault(boxes, int(is_damaged.argmax()), images, side, problem)
    score = boxes.columns.get('mask_score', boxes.score)
    boxes = replace(boxes, coords=table[:, :4].copy(), score=score)
    return boxes.with_columns(moments=table[:, 4:].copy(), mask=rles, point=None, bare=None)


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
    if mask is None or mask is False:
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
