"""Which boxes lie where the zones say that things count, and how much area counts."""

from __future__ import annotations

from dataclasses import replace
from typing import Any, NamedTuple, Sequence

import numpy as np

from ..files.earth import km2_of, off_plane
from ..files.geo import Georeference, georeference
from ..files.pictures import image_size
from ..files.polygons import mended, shapely
from ..files.zones import FOR_ALL, Zone, Zones
from ..geometry import exact
from ..geometry.pairs import grouped
from ..messages import InputError, Note, note, some, warning
from ..options import Options
from .columns import Boxes, Images, as_objects, numbered
from .image_facts import ImageFacts
from .names import image_finder
from .pairing import locate
from .patches import Patch, patch_of
from .properties import centres_of
from .sides import Dataset

NEEDS_AREA = (
    'max_fp_per_km2 needs the area: set gsd, or give attributes with a gsd column. With both sides '
    'on a map, give georeferenced --images, or only_within with a layer for each image.'
)
_LONGEST_EDGE = 0.002  # Degrees. A straight edge on the map is curved in the image.


class Placed(NamedTuple):
    """A zone as one image has it: in its pixels, in those of its scene, or in degrees."""

    shape: Any
    patch: Patch = Patch(None)

    def in_window(self, left: float, top: float, right: float, bottom: float) -> Any:
        """Its part in a window of the image, in the image's pixels."""
        _, x, y, rate, _ = self.patch
        window = np.array([left + x, top + y, right + x, bottom + y]) / rate
        part = mended(shapely().clip_by_rect(self.shape, *window))
        return shapely().transform(part, lambda points: points * rate - (x, y))


def within_zones(data: Dataset, facts: ImageFacts, options: Options) -> tuple[Dataset, ImageFacts]:
    """With the column ``outside`` on both sides, the images' ``zones``, and the area left."""
    placed, notes = placed_zones(data.images, facts, options)
    if data.images.plane or (placed and facts.km2 is not None):
        facts = replace(facts, km2=_areas(data.images, facts, placed, options))
    if 'fp_per_km2' in options.limits and facts.km2 is None:
        raise InputError(NEEDS_AREA)
    if not placed:
        return data, facts
    objects, detections = (
        boxes.with_columns(outside=_outside(boxes, data.images, placed))
        for boxes in (data.objects, data.detections)
    )
    left = objects.get('outside')[~objects.flags('ignored')], detections.get('outside')
    has_no_area = facts.km2 is not None and not facts.km2.any()
    if has_no_area or (any(side.size for side in left) and all(side.all() for side in left)):
        names = ' and '.join(f'{name} ({zones.origin})' for name, zones in options.zones.items())
        raise InputError(
            f'{names}: nothing is left to count. Do the polygons lie in another place, in other '
            'units, or with their axes swapped?'
        )
    told = note('outside_zones', objects=left[0].sum(), detections=left[1].sum())
    images = data.images.with_columns(zones=as_objects(list(zip(*placed.values()))))
    data = replace(data, images=images, objects=objects, detections=detections)
    return data.noting(*notes, told), facts


def placed_zones(
    images: Images, facts: ImageFacts, options: Options
) -> tuple[dict[str, list[Placed]], list[Note]]:
    """By option, the zone of each image."""
    placed, notes = {}, []
    for option, zones in options.zones.items():
        names, patches = _names(option, zones, images, facts)
        unused = sorted(zones.by_name.keys() - set(names))
        if unused and not options.only_images:
            notes.append(
                warning('zones_unused', name=option, count=len(unused), files=some(unused))
            )
        nothing = Placed(shapely().Polygon())
        placed[option] = [
            nothing if name is None else _placed(zones.by_name[name], images, row, patch, option)
            for row, (name, patch) in enumerate(zip(names, patches))
        ]
    return placed, notes


def _names(
    option: str, zones: Zones, images: Images, facts: ImageFacts
) -> tuple[list[Any], list[Patch]]:
    """Of each image's zone: its name, and where the image lies in what that was drawn on."""
    patches = [Patch(None)] * len(images)
    if FOR_ALL in zones.by_name:
        return [FOR_ALL] * len(images), patches
    listed = list(zones.by_name)
    of_rows, find = dict(zip(locate(images, listed), listed)), image_finder(listed)
    names = [of_rows.get(row) for row in range(len(images))]
    for row in (row for row, name in enumerate(names) if name is None):
        patch = patch_of(images.ids[row], images.paths[row])
        if patch.is_cut and (number := find(patch.scene)) >= 0:
            names[row], patches[row] = listed[number], patch
        elif (number := find(facts.scene_names[row])) >= 0:
            names[row] = listed[number]
    lacking = [img_id for img_id, name in zip(images.ids, names) if name is None]
    if len(lacking) == len(images) or (lacking and option == 'only_within'):
        raise InputError(
            f'{option}: {zones.origin} has no file for {len(lacking)} image(s) or their scenes: '
            f'{some(lacking, 3)}. Its files are {some(listed, 3)}. Add those, or set only_images.'
        )
    return names, patches


def _placed(zone: Zone, images: Images, row: int, patch: Patch, option: str) -> Placed:
    img_id = images.ids[row]
    if images.plane and not zone.is_on_map:
        raise InputError(f'{option} is in pixels, and both sides are on a map: give a map layer')
    if zone.is_on_map and not images.plane:
        if not (image := images.file(row) and georeference(images.paths[row])):
            raise InputError(
                f'{option} is on a map, and the image {img_id!r} has no georeference. Give it as a '
                'GeoTIFF, with --images or img_path.'
            )
        return Placed(in_pixels(zone.shape, image))
    if all(zone.size) and not patch.is_cut:
        _refuse_other_size(zone, images, row, option)
    return Placed(zone.shape, Patch(None) if zone.is_on_map else patch)


def _refuse_other_size(zone: Zone, images: Images, row: int, option: str) -> None:
    size = tuple(images.sizes[row].tolist())
    if not size[0] > 0 and (path := images.file(row)):
        size = image_size(path)
    if size[0] > 0 and zone.size != size:
        raise InputError(
            f'{option} was drawn on an image of {zone.size[0]} x {zone.size[1]} pixels, and '
            f'{images.ids[row]!r} is {size[0]:.0f} x {size[1]:.0f}. Give a folder with a file for '
            'each.'
        )


def in_pixels(shape: Any, image: Georeference) -> Any:
    """The part of a polygon in degrees that lies on an image, or near it."""
    geos, around = shapely(), image.footprint(margin=0.1)
    parts = [mended(geos.clip_by_rect(shape, *own.bounds)) & own for own in geos.get_parts(around)]
    dense = geos.segmentize([mended(part) for part in parts], _LONGEST_EDGE)
    return geos.union_all([mended(part) for part in geos.transform(dense, image.pixels)])


def _outside(boxes: Boxes, images: Images, placed: dict[str, list[Placed]]) -> np.ndarray:
    centres, outside = centres_of(boxes), np.zeros(len(boxes), bool)
    centres = off_plane(images.plane, centres) if images.plane else centres
    for option, zones in placed.items():
        outside |= _inside(centres, boxes.image, zones) != (option == 'only_within')
    return outside


def _inside(points: np.ndarray, image: np.ndarray, zones: Sequence[Placed]) -> np.ndarray:
    if any(zone.patch.is_cut for zone in zones):
        offsets = np.array([zone.patch[1:4] for zone in zones], float)[image]
        points = (points + offsets[:, :2]) / offsets[:, 2:]
    shapes = list({id(zone.shape): zone.shape for zone in zones}.values())
    if len(shapes) == 1:
        return exact.zone_holds(shapes[0], points)
    order, edges = grouped(numbered([id(zone.shape) for zone in zones], {})[image], len(shapes))
    inside = np.empty(len(points), bool)
    for shape, rows in zip(shapes, np.split(order, edges[1:-1])):
        inside[rows] = exact.zone_holds(shape, points[rows])
    return inside


def _areas(
    images: Images, facts: ImageFacts, placed: dict[str, list[Placed]], options: Options
) -> np.ndarray | None:
    by_image = [
        {option: zones[row] for option, zones in placed.items()} for row in range(len(images))
    ]
    if images.plane:
        return _areas_on_map(images, by_image, options)
    assert facts.km2 is not None and facts.sizes is not None
    km2, shares = facts.km2.copy(), {}
    for row in np.flatnonzero(km2).tolist():
        window, own = (0, 0, *facts.sizes[row].tolist()), by_image[row]
        if (key := (window, *((id(z.shape), z.patch) for z in own.values()))) not in shares:
            whole, parts = shapely().box(*window), {k: z.in_window(*window) for k, z in own.items()}
            shares[key] = _counted(whole, parts).area / whole.area
        km2[row] *= shares[key]
    return km2


def _areas_on_map(
    images: Images, by_image: list[dict[str, Placed]], options: Options
) -> np.ndarray | None:
    """A layer does not say how far it was searched. Its image does, or a zone of its own."""
    only, km2 = options.only_within, []
    has_own = bool(only and (len(images) == 1 or FOR_ALL not in only.by_name))
    for row, own in enumerate(by_image):
        if not (images.has('footprint') or has_own):
            return None
        whole = (
            images.get('footprint')[row] if images.has('footprint') else own['only_within'].shape
        )
        km2.append(km2_of(_counted(whole, {option: zone.shape for option, zone in own.items()})))
    return np.array(km2)


def _counted(whole: Any, zones: dict[str, Any]) -> Any:
    for option, shape in zones.items():
        whole = whole & shape if option == 'only_within' else whole - shape
    return mended(whole)
