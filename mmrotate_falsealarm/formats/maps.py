"""Bringing sides that are on a map into one unit: metres on a plane, or their images' pixels."""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any, Callable, Sequence

import numpy as np

from ..data.columns import Boxes, Images, as_objects
from ..data.pairing import locate
from ..data.properties import centres_of, exact_rows
from ..files.earth import directions, off_plane, on_plane, plane_for
from ..files.geo import Georeference, georeference
from ..files.polygons import shapely
from ..files.source import Source
from ..geometry import exact
from ..geometry.shapes import centres, corners
from ..messages import InputError, note, some
from .images import with_files
from .reader import ParsedInput

_EARTH_KM = 6371
_APART_KM = 10  # Sides that are further apart than this, and than they are wide, are elsewhere.
_LARGEST_M = 300_000  # The usual object of a side is smaller, unless its degrees are pixels.


def on_one_map(
    sides: list[ParsedInput], sources: Sequence[Source], pictures: Sequence[Path], trust: bool
) -> list[ParsedInput]:
    """The labels come first."""
    if not any(side.is_on_map for side in sides):
        return sides
    if not all(side.is_on_map for side in sides):
        return _in_pixels(sides, sources, pictures)
    for side, source in zip(sides[1:], sources[1:]):
        if not trust:
            _refuse_apart(_places(sides[0].boxes), _places(side.boxes), sources[0], source)
    sides = _with_common_images(sides, sources, pictures)
    plane = plane_for(next((_places(s.boxes) for s in sides if len(s.boxes)), np.empty((0, 2))))
    moved = []
    for side, source in zip(sides, sources):
        boxes = _moved(side.boxes, partial(on_plane, plane))
        if (
            len(boxes)
            and not trust
            and np.median(np.ptp(boxes.coords[:, ::2], axis=1)) > _LARGEST_M
        ):
            raise InputError(
                f'{source.path}: its shapes are hundreds of kilometres wide. If its coordinates '
                'are pixels, give them as a wkt column of a CSV file. Otherwise add --trust-inputs.'
            )
        images = replace(side.images, plane=plane)
        moved.append(replace(side, images=images, boxes=boxes, is_on_map=False))
    return moved


def on_scenes(sides: list[ParsedInput], pictures: Sequence[Path], every: bool) -> list[ParsedInput]:
    """Of sides on a plane: with each image's ``footprint``, and without what lies off it.

    A single layer covers the pictures that hold a feature or, with ``every``, all of them.
    """
    geos, images, plane = shapely(), sides[0].images, sides[0].images.plane or ''
    places = [off_plane(plane, centres_of(side.boxes)) for side in sides]
    paths = pictures if len(images) == 1 else [images.file(row) for row in range(len(images))]
    found = [(image := path and georeference(path)) and image.footprint() for path in paths]
    if not all(found):
        return sides
    if len(images) == 1:
        held = geos.STRtree(geos.points(np.vstack(places))).query(found, 'intersects')[0]
        used = found if every else [found[k] for k in np.unique(held)]
        sides = [
            sides[0].noting(note('scenes_used', count=len(used), total=len(found))),
            *sides[1:],
        ]
        found = [geos.union_all(used)]
    footprints = as_objects(found)
    kept: list[ParsedInput] = []
    for side, points in zip(sides, places):
        own = footprints[np.array(locate(images, side.images.ids), int)]
        is_on = exact.holds(own[side.boxes.image], points)
        if len(is_on) and not is_on.any():
            raise InputError(
                'no feature of a side lies on an image of --images. The first is at '
                '{:.3f}, {:.3f}. Are those the images of another place?'.format(*points[0])
            )
        side = replace(side, images=side.images.with_columns(footprint=own))
        if lost := np.count_nonzero(~is_on):
            name = note('predictions' if kept else 'labels')
            side = side.noting(note('off_images', count=lost, path=name))
        kept.append(replace(side, boxes=side.boxes.take(is_on)))
    return kept


def _places(boxes: Boxes) -> np.ndarray:
    """A point of each. A middle would be far off for one that lies across the 180th meridian."""
    places = boxes.coords[:, :2].copy()
    if len(rows := exact_rows(boxes)):
        points, owner = shapely().get_coordinates(boxes.get('polygon')[rows], return_index=True)
        places[rows] = points[owner.searchsorted(np.arange(len(rows)))]
    return places


def _moved(boxes: Boxes, move: Callable[[np.ndarray], np.ndarray]) -> Boxes:
    if boxes.flags('point').all():
        return replace(boxes, coords=np.tile(move(boxes.coords[:, :2]), 2))
    coords, rows = corners(boxes.coords).copy(), exact_rows(boxes)
    others = np.setdiff1d(np.arange(len(boxes)), rows, assume_unique=True)
    coords[others] = move(coords[others].reshape(-1, 2)).reshape(-1, 8)
    if not len(rows):
        return replace(boxes, coords=coords)
    polygons = boxes.get('polygon').copy()
    polygons[rows] = shapely().transform(polygons[rows], move)
    coords[rows] = exact.as_boxes(polygons[rows])[0]
    return replace(boxes, coords=coords).with_columns(polygon=polygons)


def _refuse_apart(
    objects: np.ndarray, detections: np.ndarray, labels: Source, results: Source
) -> None:
    def gap_km(one: np.ndarray, other: np.ndarray) -> float:
        """Between the boxes around them, if that is beyond doubt."""
        a, b = directions(one) * _EARTH_KM, directions(other) * _EARTH_KM
        gap = np.linalg.norm(np.maximum(a.min(0) - b.max(0), b.min(0) - a.max(0)).clip(0))
        return float(gap) * (
            gap > max(_APART_KM, *(np.linalg.norm(np.ptp(c, axis=0)) for c in (a, b)))
        )

    if len(objects) and len(detections) and gap_km(objects, detections):
        cause = 'Are they of two scenes, or is a coordinate system wrong?'
        if not gap_km(objects, detections[:, ::-1]):
            cause = 'The axes of one seem to be swapped: the longitude comes first.'
        places = ['{:.3f}, {:.3f}'.format(*side[0]) for side in (objects, detections)]
        raise InputError(
            f'{labels.path} lies near {places[0]}, and {results.path} near {places[1]}, which is '
            f'another place. {cause} If they are right as they are, add --trust-inputs.'
        )


def _with_common_images(
    sides: list[ParsedInput], sources: Sequence[Source], pictures: Sequence[Path]
) -> list[ParsedInput]:
    """A file that names no image is the one image of the others."""
    is_unnamed = [side.is_one_image and not s.path.is_dir() for side, s in zip(sides, sources)]
    if all(side.is_one_image for side in sides):
        is_unnamed = [True] * len(sides)
    if not any(is_unnamed):
        return sides
    for side, source, unnamed in zip(sides, sources, is_unnamed):
        if not unnamed and len(side.images) > 1:
            raise InputError(
                f'{source.path} has several images ({some(side.images.ids, 3)}), and '
                f'{sources[is_unnamed.index(True)].path} is one. Give both a column for the image, '
                f'or skip that column with --columns {source.path}=-:NAME.'
            )
    named = [side.images.ids for side, unnamed in zip(sides, is_unnamed) if not unnamed]
    ids = next(
        filter(None, named), [pictures[0].stem] if len(pictures) == 1 else sides[0].images.ids
    )
    return [
        replace(side, images=Images.of(ids), omits_empty=False)
        if unnamed or not len(side.images)
        else side
        for side, unnamed in zip(sides, is_unnamed)
    ]


def _in_pixels(
    sides: list[ParsedInput], sources: Sequence[Source], pictures: Sequence[Path]
) -> list[ParsedInput]:
    layer = next(source for side, source in zip(sides, sources) if side.is_on_map)
    images = Images.of([path.stem for path in pictures], pictures)
    if not (sides[0].is_on_map or sides[0].omits_empty):
        images = with_files(sides[0].images, pictures, strict=True)
    found = [images.file(row) and georeference(images.paths[row]) for row in range(len(images))]
    if not (found and all(found)):
        lacking = [img_id for img_id, image in zip(images.ids, found) if not image]
        raise InputError(
            f'{layer.path} is on a map, and the other side is in pixels. Give a folder of '
            'georeferenced images with --images'
            + (f'; {some(lacking, 3)} is none' if lacking else '')
        )
    return [
        _on_images(side, source, images, found) if side.is_on_map else side
        for side, source in zip(sides, sources)
    ]


def _on_images(side: ParsedInput, source: Source, images: Images, found: list[Any]) -> ParsedInput:
    """A feature goes to the image that it names, or else to each that holds its centre."""
    boxes, named = side.boxes, np.array(locate(images, side.images.ids), int)
    is_free = (named < 0) & (side.is_one_image or (named < 0).all())
    tree = shapely().STRtree(shapely().points(_places(boxes)))
    parts, is_placed = [], np.zeros(len(boxes), bool)
    for row, image in enumerate(found):
        near = np.sort(tree.query(image.footprint(margin=0.25), 'intersects'))
        near = near[(named[boxes.image[near]] == row) | is_free[boxes.image[near]]]
        moved = _moved(boxes.take(near), image.pixels)
        is_on = _lie_on(moved, image)
        is_placed[near[is_on]] = True
        parts.append((near[is_on], moved.take(is_on)))
    if len(boxes) and not is_placed.any():
        raise InputError(
            f'{source.path}: no feature lies on an image. The first is at '
            '{:.3f}, {:.3f}. Is its coordinate system wrong, or are its axes swapped?'.format(
                *_places(boxes)[0]
            )
        )
    rows = np.concatenate([near for near, _ in parts])
    placed = replace(
        boxes.take(rows),
        image=np.arange(len(parts), dtype=np.int32).repeat([len(near) for near, _ in parts]),
        coords=np.vstack([corners(moved.coords) for _, moved in parts]),
    )
    if boxes.has('polygon'):
        placed = placed.with_columns(polygon=np.concatenate([m.get('polygon') for _, m in parts]))
    images = images.with_columns(size=np.array([image.size for image in found], float))
    if not (side.omits_empty or is_free.any()):  # The other images were not labelled.
        side = replace(side, images=images, boxes=placed).only(sorted(set(named.tolist()) - {-1}))
        images, placed = side.images, side.boxes
    side = replace(side, images=images, boxes=placed, is_on_map=False, omits_empty=False)
    lost = np.count_nonzero(~is_placed)
    return side.noting(note('off_images', count=lost, path=source.path.name)) if lost else side


def _lie_on(boxes: Boxes, image: Georeference) -> np.ndarray:
    middles = centres(boxes.coords)
    return ((middles >= 0) & (middles < image.size)).all(axis=1)
