"""Applying the options that say which images and classes are scored, and as what."""

from __future__ import annotations

import re
from dataclasses import replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..geometry import exact
from ..geometry.shapes import areas, enclosing
from ..messages import InputError, some
from ..options import Options
from .columns import EVERY_CLASS, Boxes, Images
from .names import class_finder, labels_of
from .pairing import locate
from .patches import scenes_of
from .properties import check_columns, exact_rows, meeting
from .sides import Dataset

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
    ignored = set(options.ignore_classes) - ({'__ignore__', 'DontCare'} - set(classes))
    for label in labels_of('ignore_classes', sorted(ignored), classes):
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
            others = _other_keys(value, classes) if option.startswith('max_') else []
            named = [name for name in value if name not in ('*', *others)]
            labels = labels_of(option, named, classes)
            spelling = {name: classes[label] for name, label in zip(named, labels)}
            changed[option] = {spelling.get(key, key): v for key, v in value.items()}
    return replace(options, **changed)


def _other_keys(limits: dict[str, float], classes: Sequence[str]) -> list[str]:
    """Those that name no class, but the pooled rate or a slice."""
    find = class_finder(classes)
    return [key for key in limits if (key.lower() == 'all' or ':' in key) and find(key) < 0]


def select(data: Dataset, options: Options) -> Dataset:
    """The images, classes and objects that count."""
    if options.only_images:
        data = data.only(chosen_images(data.images, options.only_images))
    classes, labels = relabelling(data.classes, options)
    known = (data.detections.label >= 0) & (data.detections.label < len(labels))
    objects, detections = data.objects, data.detections.take(known)
    left_out = len(known) - len(detections)
    if labels != list(range(len(labels))):
        objects, detections = objects.relabelled(labels), detections.relabelled(labels)
        objects = objects.take(objects.label != _DROPPED)
        detections = detections.take(detections.label >= 0)

    if objects.has('region'):
        label = np.where(objects.flags('region'), np.int32(EVERY_CLASS), objects.label)
        objects = replace(objects, label=label)
    crowd = objects.flags('crowd') | (objects.label == EVERY_CLASS)
    ignored = objects.flags('ignored') | crowd
    if options.protocol == 'dota':
        ignored |= objects.flags('difficult')
    if options.protocol == 'coco' and objects.has('crowd'):
        ignored = crowd  # pycocotools counts an object with `ignore: 1` like any other.
    objects = _with_exact_regions(objects.with_columns(ignored=ignored, crowd=crowd), detections)
    check_columns(objects, options, data.images.has('video'))
    if options.ignore_where:
        met, notes = meeting(as_scored(objects, detections), options.ignore_where)
        objects, data = objects.with_columns(ignored=ignored | met), data.noting(*notes)
    objects = objects.in_order()
    return replace(data, classes=classes, objects=objects, detections=detections, left_out=left_out)


def _with_exact_regions(objects: Boxes, detections: Boxes) -> Boxes:
    """A turned region would otherwise become the horizontal box around it."""
    if objects.coords.shape[1] == 4 or not detections.is_horizontal or objects.has('moments'):
        return objects
    is_region = objects.label == EVERY_CLASS
    is_region[exact_rows(objects)] = False
    rows = np.flatnonzero(is_region)
    rows = rows[areas(enclosing(objects.coords[rows])) > 1.000001 * areas(objects.coords[rows])]
    if not len(rows):
        return objects
    polygons = (
        objects.get('polygon').copy() if objects.has('polygon') else np.full(len(objects), None)
    )
    polygons[rows] = exact.of_boxes(objects.coords[rows])
    return objects.with_columns(polygon=polygons)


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
