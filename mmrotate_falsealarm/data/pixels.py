"""From normalised coordinates to pixels."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, Sequence

import numpy as np

from ..files.pictures import image_size
from ..geometry.drawn import Drawn
from ..geometry.shapes import scaled
from ..messages import InputError
from ..options import BOX_PROPERTIES, Options
from .columns import as_objects
from .sides import S


def needs_pixels(options: Options) -> bool:
    """IoU and cover do not change when an image is stretched; sizes and distances do."""
    by_size = options.scale_ranges or options.measures(*BOX_PROPERTIES) or options.zones
    by_distance = options.criteria & {'distance', 'centre'}
    by_rules = options.use_legacy_coordinate or options.merge_patches or options.protocol == 'coco'
    return bool(by_size or by_distance or by_rules)


def in_one_unit(sides: Sequence[S], are_pixels_needed: bool) -> list[S]:
    """Normalised sides may stay so where all are, unless they have masks."""
    is_mixed = len({side.normalised for side in sides if len(side.boxes)}) > 1
    if are_pixels_needed or is_mixed or all(side.boxes.has('mask') for side in sides):
        return [_in_pixels(side) if side.normalised else side for side in sides]
    return list(sides)


def _in_pixels(side: S) -> S:
    images, sizes = side.images, side.images.sizes.copy()
    for number in np.unique(side.boxes.image).tolist():
        if path := images.file(number):
            sizes[number] = image_size(path)
        elif not (sizes[number] > 0).all():
            raise InputError(
                f'the coordinates are normalised, and the size of the image {images.ids[number]!r} '
                'is needed: give the folder that holds it with --images'
            )
    boxes = replace(side.boxes, coords=scaled(side.boxes.coords, sizes[side.boxes.image]))
    if boxes.has('mask'):
        polygons = [
            parts and [_scaled(part, size) for part in parts]
            for parts, size in zip(boxes.masks, sizes[boxes.image])
        ]
        boxes = boxes.with_columns(mask=as_objects(polygons))
    return replace(side, images=images.with_columns(size=sizes), boxes=boxes, normalised=False)


def _scaled(part: Any, size: np.ndarray) -> Any:
    if isinstance(part, Drawn):
        return part._replace(points=part.points * size)
    return (np.reshape(part, (-1, 2)) * size).ravel()
