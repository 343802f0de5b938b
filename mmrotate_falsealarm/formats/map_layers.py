"""Map layers as tables: a row for each feature, and an image for each file."""

from __future__ import annotations

from typing import Any, Iterator, Sequence

from ..files.layers import LAYER_SUFFIXES, Layer, is_layer, read_layer
from ..files.sheets import column_key
from ..files.source import Source
from ..messages import note
from .csv_tables import Table, read_table
from .reader import EITHER, RESULTS, Format, ParsedInput, Reading, one_for_each_image
from .roles import FLAGS, SKIP, roles_in, with_frames_settled


def _read(source: Source, reading: Reading) -> ParsedInput:
    layers = {file: read_layer(source, file) for file in one_for_each_image(source)}
    header = list(dict.fromkeys(name for layer in layers.values() for name in layer.columns))
    usable = ['image', 'class', 'track', *(['score'] if reading.holds == RESULTS else []), *FLAGS]
    roles = [
        role if role in (*usable, None) else SKIP
        for role in with_frames_settled(roles_in(header, source.named_roles), False)
    ]
    for k, name in enumerate(header):
        if roles[k] not in (None, SKIP) and column_key(name) not in source.named_roles:
            cells = [cell for layer in layers.values() for cell in layer.columns.get(name, ())]
            roles[k] = roles[k] if _has_its_role(name, cells) else None
    if not any(len(layer.shapes) for layer in layers.values()):  # Then it has no columns either.
        header, roles = [*header, 'score'], [*roles, 'score']
    files = [(file, _rows(layer, header, roles)) for file, layer in layers.items()]
    table = Table([*header, ''], [*roles, 'wkt'], files, is_layer=True)
    return read_table(table, reading, source)


def _has_its_role(name: str, cells: list[Any]) -> bool:
    """Layers have many columns that nobody filled in, and a ``name`` for some features alone."""
    filled = [cell not in (None, '') for cell in cells]
    return all(filled) or (any(filled) and column_key(name) != 'name')


def _rows(layer: Layer, header: list[str], roles: list[Any]) -> Iterator[tuple[int, Any]]:
    blank = [None] * len(layer.shapes)
    columns = [_cells(layer.columns.get(name, blank), role) for name, role in zip(header, roles)]
    return enumerate(zip(*columns, layer.shapes), 1)


def _cells(values: Sequence[Any], role: str | None) -> Sequence[Any]:
    """Those with a role are text, as in any table."""
    if role not in (None, SKIP):
        return ['' if value is None or value != value else str(value).strip() for value in values]
    is_plain = not set(map(type, values)) & {list, dict}
    return values if is_plain else [None] * len(values)


FORMAT = Format(
    note('format_layers'),
    ('geojson', 'shapefile', 'geopackage'),
    EITHER,
    LAYER_SUFFIXES,
    lambda source: EITHER if is_layer(source) else None,
    _read,
)
