"""Map layers: GeoJSON, Shapefile and GeoPackage.

GDAL follows what a file names, such as the address of a coordinate system. So it gets only copies
of files that are what their names say, and GeoJSON is parsed without it, which is faster too.
"""

from __future__ import annotations

import re
import sqlite3
import tempfile
import warnings
from contextlib import closing
from itertools import chain
from pathlib import Path, PurePath
from typing import Any, Callable, Dict, NamedTuple, Sequence

import numpy as np

from ..messages import InputError, at, some
from .earth import DEGREES, on_globe, require, system_of, transformed
from .json_xml import decode_json, first_text
from .polygons import blanked, shapely, sound
from .source import MAX_ROWS, SIDECARS, File, Source

LAYER_SUFFIXES = ('.geojson', '.shp', '.gpkg', '.json')
_STARTS = {'.shp': b'\0\0\x27\x0a', '.gpkg': b'SQLite format 3\0'}
_VIRTUAL = re.compile(r'(?is)\s*CREATE(\s|/\*.*?\*/|--.*?\n)+VIRTUAL\b')
_INDEX = re.compile(r'(?i)CREATE VIRTUAL TABLE ("[^"]*"|\'[^\']*\'|\w+) USING rtree ?\([\w", ]*\)')
_LONGEST_EDGE = 1000  # Of a zone, in its own units. A straight edge is curved in degrees.


class Layer(NamedTuple):
    shapes: np.ndarray  # In degrees. None for a feature without one.
    columns: dict[str, Sequence[Any]]


def is_layer(source: Source) -> bool:
    """Of an input whose files have one of LAYER_SUFFIXES."""
    if source.files[0].suffix != '.json':
        return True
    start = first_text(source)[:4096]
    return start.startswith('{') and bool(re.search(r'"type"\s*:\s*"Feature(Collection)?"', start))


def read_layer(source: Source, file: File, is_zone: bool = False) -> Layer:
    """The polygons of a zone are fit to be measured in degrees."""

    def where(row: int) -> str:
        return f'{file.name}, feature {row + 1}'

    geos = shapely()
    with at(file.name):
        read = _read_with_gdal if file.suffix in _STARTS else _read_geojson
        shapes, columns, stated = read(source, file)
        system = system_of(DEGREES if stated == '' else stated)
    shapes[geos.is_empty(shapes)] = None
    is_wide = np.zeros(len(shapes), bool)
    if system.is_geographic:
        refuse_beyond_degrees(geos.bounds(shapes), where, is_stated=stated != '')
        is_wide = np.ptp(geos.bounds(shapes)[:, ::2], axis=1) > 180  # It lies across the 180th.
    is_wide &= geos.get_dimensions(shapes) == 2
    shapes = np.where(is_wide, shapes, sound(blanked(shapes, is_wide), where, not is_zone))
    if is_zone and system.is_projected:
        shapes = geos.segmentize(shapes, _LONGEST_EDGE)
    if not system.equals(DEGREES, ignore_axis_order=True):
        shapes = geos.transform(shapes, lambda points: transformed(system, DEGREES, points))
        if len(rows := np.flatnonzero(np.isinf(geos.bounds(shapes)).any(axis=1))):
            raise InputError(f'{where(rows[0])}: its coordinates have no place in {system.name}')
    return Layer(on_globe(shapes) if is_zone else shapes, columns)


def refuse_beyond_degrees(
    bounds: np.ndarray, where: Callable[[int], str], is_stated: bool = True
) -> None:
    reach = np.fmax(abs(bounds[:, :2]), abs(bounds[:, 2:]))
    if not len(rows := np.flatnonzero((reach > (360, 90 + 1e-6)).any(axis=1))):
        return
    if np.nanmax(reach[:, 0]) <= 90 and np.nanmax(reach[:, 1]) <= 360:
        cause = 'The axes seem to be swapped: the longitude comes first.'
    elif is_stated:
        cause = 'The coordinates seem to be in another system, or pixels.'
    else:
        cause = (
            'The file names no coordinate system. Add its "crs", or give pixels as a wkt column.'
        )
    x, y = bounds[rows[0], :2]
    raise InputError(f'{where(rows[0])}: {x:.10g}, {y:.10g} is no longitude and latitude. {cause}')


def _read_geojson(source: Source, file: File) -> tuple[np.ndarray, dict[str, Any], str]:
    document = decode_json(source, file, Dict[str, Any])
    if document.get('type') != 'FeatureCollection':
        is_feature = document.get('type') == 'Feature'
        document = {**document, 'features': [document if is_feature else {'geometry': document}]}
    features, stated = document['features'], ''
    if len(features) > MAX_ROWS:
        raise ValueError(f'it has more features than the limit of {MAX_ROWS:,}')
    if system := document.get('crs'):
        name = ' '.join(map(str, (system.get('properties') or {}).values()))[:200]
        found = re.search(
            r'(?i).*(EPSG|ESRI|OGC)\b.*?(\d+|CRS\d\d)$', f'{system.get("type")} {name}'
        )
        if not found:
            raise ValueError(f'its coordinate system is not known: {name[:80]}')
        stated = f'{found[1]}:{found[2]}'
    shapes = _shapes([feature['geometry'] for feature in features], file)
    rows = [feature.get('properties') or {} for feature in features]
    names = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, rows))))
    return shapes, {name: [row.get(name) for row in rows] for name in names}, stated


def _shapes(geometries: list[Any], file: File) -> np.ndarray:
    """Most are points, or polygons without holes. Those are made all at once."""
    geos, shapes = shapely(), np.full(len(geometries), None)
    try:
        kinds = [own and (own['type'], len(own['coordinates'])) for own in geometries]
        if rows := [k for k, kind in enumerate(kinds) if kind == ('Point', 2)]:
            shapes[rows] = geos.points(
                np.array([geometries[k]['coordinates'] for k in rows], float)
            )
        if rows := [k for k, kind in enumerate(kinds) if kind == ('Polygon', 1)]:
            rings = [geometries[k]['coordinates'][0] for k in rows]
            corners = list(chain.from_iterable(rings))
            (axes,) = set(map(len, corners))
            points = np.fromiter(chain.from_iterable(corners), float).reshape(-1, axes)[:, :2]
            owner = np.arange(len(rings)).repeat(list(map(len, rings)))
            shapes[rows] = geos.polygons(geos.linearrings(points, indices=owner))
    except (ValueError, TypeError, KeyError, IndexError, geos.errors.ShapelyError):
        pass  # One at a time, the fault shows where it is.
    from shapely.geometry import shape

    for row in np.flatnonzero(~geos.is_geometry(shapes)).tolist():
        try:
            shapes[row] = geometries[row] and geos.force_2d(shape(geometries[row]))
        except Exception as error:  # Shapely raises many kinds.
            raise InputError(f'{file.name}, feature {row + 1}: is no shape ({error})') from None
    return shapes


def _read_with_gdal(source: Source, file: File) -> tuple[np.ndarray, dict[str, Any], str | None]:
    pyogrio, stem = require('pyogrio'), PurePath(file.name).with_suffix('')
    beside = [f for f in source.sidecars if PurePath(f.name).with_suffix('') == stem]
    with tempfile.TemporaryDirectory() as folder, warnings.catch_warnings():
        warnings.simplefilter('ignore')
        for part in (file, *beside):
            Path(folder, f'layer{part.suffix}').write_bytes(data := source.data(part))
            if not data.startswith(_STARTS.get(part.suffix, b'')):
                raise ValueError(f'is no {part.suffix} file')
        path, layer = Path(folder, f'layer{file.suffix}'), None
        if file.suffix == '.gpkg':
            layer = _layer_in(path, source)
        elif lacking := set(SIDECARS[:2]) - {part.suffix for part in beside}:
            raise ValueError(f'its {min(lacking)} file is missing')
        is_marked = file.suffix == '.gpkg' or any(part.suffix == '.cpg' for part in beside)
        encoding = source.named_encoding or (None if is_marked else source.encoding)
        try:
            about, _, shapes, fields = pyogrio.raw.read(
                str(path), layer=layer, encoding=encoding, force_2d=True, datetime_as_string=True
            )
            shapes = shapely().from_wkb(shapes)
        except UnicodeError:
            raise ValueError(f'is not {encoding} text: add {source.encoding_flag("gbk")}') from None
        except Exception as error:  # GDAL and GEOS raise many kinds for a damaged file.
            raise ValueError(f'cannot be read as a layer ({error})'.replace(folder, '')) from None
    return (
        shapes,
        {name: cells.tolist() for name, cells in zip(about['fields'], fields)},
        about['crs'],
    )


def _layer_in(path: Path, source: Source) -> str:
    try:
        with closing(sqlite3.connect(path)) as database:
            made = database.execute('SELECT name, type, sql FROM sqlite_master').fetchall()
            tables = {name for name, kind, _ in made if kind == 'table'}
            if any(_VIRTUAL.match(sql or '') and not _INDEX.fullmatch(sql) for *_, sql in made):
                raise ValueError('it has a virtual table, which could name another file')
            listed = database.execute(
                "SELECT table_name FROM gpkg_contents WHERE data_type='features'"
            )
            names = [name for (name,) in listed if name in tables]
    except sqlite3.Error as error:
        raise ValueError(f'cannot be read as a GeoPackage ({error})') from None
    if source.layer in names or (len(names) == 1 and not source.layer):
        return source.layer or names[0]
    example = source.path.parent if source.layer else source.path
    raise ValueError(
        f'its layers are {some(names, 20) or "none"}. Name one as in {example / some(names[:1])}'
    )
