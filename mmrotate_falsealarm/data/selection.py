"""Applying the options that say which images and classes are scored, and as what."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..files.sheets import column_key
from ..geometry.shapes import enclosing
from ..messages import InputError, note, some, suggestion, warning
from ..option_types import split_criterion
from ..options import BOX_PROPERTIES, Options
from .columns import EVERY_CLASS, Boxes, Dataset, Images
from .names import by_class, class_finder, labels_of
from .pairing import locate
from .patches import scenes_of

_DROPPED = -2


class Relabelling(NamedTuple):
    classes: tuple[str, ...]  # Those that are scored.
    labels: list[int]  # For each class given: its new label, EVERY_CLASS or _DROPPED.


def relabelling(classes: Sequence[str], options: Options) -> Relabelling:
    """What becomes of each class. This checks every class name in the options."""
    names: list[str | None] = list(classes)
    for group, members in (options.class_groups or {}).items():
        for label in labels_of('class_groups', members, classes):
            if names[label] not in (classes[label], group):
                raise InputError(f'class_groups: {classes[label]!r} is in two groups')
            names[label] = group
    # The readers have made regions of the boxes with these names.
    ignored = [
        n for n in options.ignore_classes if n in classes or n not in ('__ignore__', 'DontCare')
    ]
    for label in labels_of('ignore_classes', ignored, classes):
        names[label] = None
    scored = list(dict.fromkeys(name for name in names if name is not None))
    if options.only_classes:
        chosen = set(labels_of('only_classes', options.only_classes, scored))
        scored = [name for label, name in enumerate(scored) if label in chosen]
    if not scored:
        raise InputError('ignore_classes leaves no class to score')
    spelled_as(scored, options)
    number: dict[str | None, int] = {name: label for label, name in enumerate(scored)}
    number[None] = EVERY_CLASS
    return Relabelling(tuple(scored), [number.get(name, _DROPPED) for name in names])


def spelled_as(classes: Sequence[str], options: Options) -> Options:
    """With the names in each ``{class: value}`` spelled as the class list has them."""
    changed: dict[str, Any] = {}
    for option, value in vars(options).items():
        if isinstance(value, dict) and option != 'class_groups':
            others = _other_keys(value, classes, options) if option.startswith('max_') else []
            named = [name for name in value if name not in ('*', *others)]
            spelling = {
                k: classes[label] for k, label in zip(named, labels_of(option, named, classes))
            }
            changed[option] = {spelling.get(key, key): v for key, v in value.items()}
    return replace(options, **changed)


def _other_keys(limits: dict[str, float], classes: Sequence[str], options: Options) -> list[str]:
    """Those that name no class, but the pooled rate or a slice of the images."""
    find, columns = class_finder(classes), list(map(column_key, options.columns))
    others = [key for key in limits if (key.lower() == 'all' or ':' in key) and find(key) < 0]
    for column, is_slice, _ in (key.partition(':') for key in others):
        if is_slice and column_key(column) not in columns:
            raise InputError(
                f'a limit names the column {column!r}, which is not a column of attributes'
                + (suggestion(column, options.columns) if columns else ': set attributes')
            )
    return others


def select(data: Dataset, options: Options) -> tuple[Dataset, int]:
    """The data set to be matched, and how many detections had a label outside the class list."""
    if options.only_images:
        data = data.only(chosen_images(data.images, options.only_images))
    classes, labels = relabelling(data.classes, options)
    known = (data.detections.label >= 0) & (data.detections.label < len(labels))
    objects, detections = data.objects, data.detections.take(known)
    notes, left_out = list(data.notes), len(known) - len(detections)
    if left_out:
        notes.append(warning('left_out', count=left_out))
    if labels != list(range(len(labels))):
        objects, detections = objects.relabelled(labels), detections.relabelled(labels)
        objects = objects.take(objects.label != _DROPPED)
        detections = detections.take(detections.label >= 0)

    if objects.region is not None:
        objects = replace(
            objects, label=np.where(objects.region, np.int32(EVERY_CLASS), objects.label)
        )
    crowd = objects.flags('crowd') | (objects.label == EVERY_CLASS)
    ignored = objects.flags('ignored') | crowd
    if options.protocol == 'dota':
        ignored |= objects.flags('difficult')
    if options.protocol == 'coco' and objects.crowd is not None:
        ignored = crowd  # pycocotools counts an object with `ignore: 1` like any other.
    objects = replace(objects, ignored=ignored, crowd=crowd).in_order()
    data = replace(data, classes=classes, objects=objects, detections=detections, notes=notes)
    _check_suitable(data, options)
    if detections.is_horizontal and objects.coords.shape[1] != 4:
        notes.append(note('horizontal'))
    elif objects.is_horizontal and detections.coords.shape[1] != 4 and 'iou' in options.criteria:
        notes.append(note('horizontal_objects'))
    return data, left_out


def as_scored(objects: Boxes, detections: Boxes) -> Boxes:
    """Horizontal predictions are scored against the horizontal box around each object."""
    return (
        replace(objects, coords=enclosing(objects.coords)) if detections.is_horizontal else objects
    )


def chosen_images(images: Images, names: Sequence[str]) -> np.ndarray:
    """The images named, and the patches of the scenes named."""
    ids_are_numbers = isinstance(images.ids[0], int)
    as_ids = [int(n) if ids_are_numbers and re.fullmatch(r'0|[1-9]\d*', n) else n for n in names]
    numbers = np.array(locate(images, as_ids))
    chosen = np.zeros(len(images), bool)
    chosen[numbers[numbers >= 0]] = True
    if unknown := [name for name, number in zip(names, numbers) if number < 0]:
        scenes = list(map(str, scenes_of(images)))
        if absent := sorted(set(unknown) - set(scenes)):
            raise InputError(
                f'only_images names images that the ground truth lacks: {some(absent)}; it has '
                f'ids such as {images.ids[0]!r}'
            )
        chosen |= np.isin(scenes, unknown)
    return chosen


def _check_suitable(data: Dataset, options: Options) -> None:
    """Refuse options that would give wrong figures on this data."""
    sides = {'objects': data.objects, 'detections': data.detections}
    shown_by = data.detections if len(data.detections) else data.objects
    if options.use_legacy_coordinate and shown_by.coords.shape[1] != 4:
        raise InputError('use_legacy_coordinate is for horizontal predictions (x1 y1 x2 y2)')
    criteria = by_class('criterion', options.criterion, data.classes, 'iou')
    for noun, allowed in (('objects', {'distance'}), ('detections', {'distance', 'centre'})):
        boxes = sides[noun]
        for label in np.unique(boxes.label[boxes.flags('point') & (boxes.label >= 0)]).tolist():
            if split_criterion(criteria[label])[0] not in allowed:
                name = data.classes[label]
                raise InputError(
                    f'some {noun} of the class {name!r} are points, which have no area for IoU or '
                    f"cover. Match them by distance, as in criterion={{{name!r}: 'distance:5'}} or "
                    f'--criterion {name}=distance:5'
                    + (", or by 'centre'" if 'centre' in allowed else '')
                )
    if not data.in_pixels and needs_pixels(options):
        raise InputError(
            'the coordinates are normalised, and these options measure in pixels: give the folder '
            'of the images with --images'
        )
    needs_all = {'fppi', 'fp_per_km2', 'overkill_rate'} & set(options.limits)
    if needs_all and not data.images.complete:
        raise InputError(
            f'max_{min(needs_all)} needs the number of images, and these labels leave out the '
            'empty ones: give the folder of the images with --images'
        )


def needs_pixels(options: Options) -> bool:
    """IoU and cover do not change when an image is stretched; sizes and distances do."""
    return bool(
        options.scale_ranges
        or options.use_legacy_coordinate
        or options.merge_patches
        or options.protocol == 'coco'
        or options.criteria & {'distance', 'centre'}
        or set(options.by) & set(BOX_PROPERTIES) - set(options.columns)
    )
