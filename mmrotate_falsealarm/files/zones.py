"""The polygons of ``only_within`` and ``ignore_within``."""

from __future__ import annotations

import math
from typing import Any, Dict, NamedTuple, Sequence

import numpy as np

from ..messages import InputError, at
from .json_xml import decode_json, has_keys
from .layers import LAYER_SUFFIXES, read_layer
from .outputs import PathLike
from .polygons import shapely, sound
from .source import Encodings, File, Source

FOR_ALL = ''  # In the place of a name.


class Zone(NamedTuple):
    shape: Any  # One Shapely geometry, in pixels or in degrees.
    is_on_map: bool = False
    size: tuple[Any, Any] = (None, None)  # Of the image that it was drawn on.


class Zones(NamedTuple):
    origin: str  # The path, or 'a list'.
    by_name: dict[str, Zone]  # Of an image, a scene or a video, or FOR_ALL.


def zones_from_list(option: str, polygons: Sequence[Any]) -> Zones:
    """Each is Shapely's, or its corners as pairs or as x y x y …"""
    shapes = np.full(len(polygons), None)
    for number, given in enumerate(polygons):
        with at(f'{option}[{number}]'):
            shapes[number] = given if hasattr(given, 'geom_type') else _polygon(given)
    whole = shapely().union_all(sound(shapes, lambda row: f'{option}[{row}]', points_too=False))
    return Zones('a list', {FOR_ALL: Zone(whole)})


def _polygon(corners: Any) -> Any:
    flat = np.asarray(corners, float).ravel()
    if len(flat) < 6 or len(flat) % 2 or not np.isfinite(flat).all():
        raise ValueError(
            'expected a polygon of three or more corners, such as [[0, 0], [9, 0], [0, 9]]'
        )
    return shapely().Polygon(flat.reshape(-1, 2))


def read_zones(path: PathLike, encoding: Encodings) -> Zones:
    """One file, or a folder of them. A folder with a single map layer stands for that layer."""
    source = Source(path, encoding)
    files = source.keep([file for file in source.files if file.suffix in LAYER_SUFFIXES])
    if not files:
        raise InputError(f'{path}: expected LabelMe files, GeoJSON, a Shapefile or a GeoPackage')
    zones = {file.stem: _zone(source, file) for file in files}
    if len(zones) < len(files):
        raise InputError(f'{path}: two of its files have one name')
    first = zones[files[0].stem]
    is_for_all = source.is_single or (len(files) == 1 and first.is_on_map)
    return Zones(str(source.path), {FOR_ALL: first} if is_for_all else zones)


def _zone(source: Source, file: File) -> Zone:
    if not (file.suffix == '.json' and has_keys(source, 'shapes', file=file)):
        return Zone(shapely().union_all(read_layer(source, file, is_zone=True).shapes), True)
    document = decode_json(source, file, Dict[str, Any])
    shapes = np.full(len(document['shapes']), None)
    for number, shape in enumerate(document['shapes']):
        with at(f'{file.name}, shapes[{number}]'):
            shapes[number] = drawn_shape(shape.get('shape_type'), shape['points'])
    whole = shapely().union_all(sound(shapes, lambda row: f'{file.name}, shapes[{row}]', False))
    return Zone(whole, size=(document.get('imageWidth'), document.get('imageHeight')))


def drawn_shape(kind: str | None, points: Sequence[Any]) -> Any:
    """Of LabelMe's. Raises ValueError for one without an area."""
    if kind == 'rectangle':
        return shapely().multipoints(points).envelope
    if kind == 'circle':
        return shapely().Point(points[0]).buffer(math.dist(*points), quad_segs=90)
    if kind in ('point', 'line', 'linestrip', 'mask'):
        raise ValueError(f'a {kind} is no zone: draw a polygon, a rectangle or a circle')
    return _polygon(points)
