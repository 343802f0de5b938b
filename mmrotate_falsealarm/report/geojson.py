"""The errors on a map, as RFC 7946 features."""

from __future__ import annotations

import json
import os
from pathlib import Path
from typing import Any, Iterable, Iterator

import numpy as np

from .. import __version__
from ..data.columns import Images
from ..data.patches import patch_of
from ..files import kinds
from ..files.geo import georeference
from ..files.outputs import MARK, PathLike, output
from ..files.pictures import images_in
from ..matching.listing import CORNERS, Listing, error_rows
from ..messages import InputError


def write_geojson(
    path: PathLike, blocks: Iterable[tuple[str, Listing]], images: Images, folder: Any
) -> None:
    """``folder`` is that of the images, where the scenes of patches are looked for too."""
    places = _Places(images, folder)
    features = (feature for kind, listing in blocks for feature in _features(kind, listing, places))
    with output(path, kinds.MAP) as stream:
        stream.write(b'{"type": "FeatureCollection", ')
        stream.write(f'"generator": "{MARK} {__version__}", "features": ['.encode())
        for number, feature in enumerate(features):
            stream.write(f'{"," if number else ""}\n{json.dumps(feature)}'.encode())
        stream.write(b'\n]}\n')


class _Places:
    def __init__(self, images: Images, folder: Any) -> None:
        self._paths, self._folder = dict(zip(images.ids, images.paths)), folder
        self._is_on_map = bool(images.plane)
        self._by_stem: dict[Any, dict[str, Path]] = {}

    def of(self, img_id: Any, points: np.ndarray) -> np.ndarray:
        if self._is_on_map:  # Then they are degrees already.
            return points
        path, patch = self._paths[img_id], patch_of(img_id, self._paths[img_id])
        is_at_hand = bool(path) and os.path.isfile(path)
        placed = _on_earth(path, points) if is_at_hand else None
        for folder in (self._folder, Path(path).parent if is_at_hand else None):
            if placed is None and patch.is_cut and folder:
                if folder not in self._by_stem:
                    self._by_stem[folder] = {other.stem: other for other in images_in(folder)[::-1]}
                if scene := self._by_stem[folder].get(patch.scene):
                    placed = _on_earth(scene, (points + patch[1:3]) / patch.rate)
        if placed is None or not np.isfinite(placed).all():
            needed = f'its scene {patch.scene!r}' if patch.is_cut else 'it'
            raise InputError(
                f'image {img_id!r} has no georeference, so its errors cannot go on a map. Give '
                f'{needed} as a GeoTIFF, in the folder of --images.'
            )
        return placed


def _on_earth(path: PathLike, points: np.ndarray) -> np.ndarray | None:
    return found.degrees(points) if (found := georeference(path)) else None


def _features(kind: str, listing: Listing, places: _Places) -> Iterator[dict[str, Any]]:
    quads = np.column_stack([listing[name] for name in CORNERS])
    rows_of: dict[Any, list[int]] = {}
    for row, img_id in enumerate(listing['img_id']):
        rows_of.setdefault(img_id, []).append(row)
    for img_id, rows in rows_of.items():
        quads[rows] = places.of(img_id, quads[rows].reshape(-1, 2)).reshape(-1, 8)
    for quad, properties in zip(quads.reshape(-1, 4, 2), error_rows(kind, listing)):
        yield {'type': 'Feature', 'geometry': _geometry(quad), 'properties': properties}


def _geometry(quad: np.ndarray) -> dict[str, Any]:
    if not np.ptp(quad, axis=0).any():
        return {'type': 'Point', 'coordinates': quad[0].round(8).tolist()}
    # A box across the 180th meridian stays in one piece, on the side of its first corner.
    quad[:, 0] = np.unwrap(np.radians(quad[:, 0])) * 180 / np.pi
    x, y = (quad - quad[0]).T
    ring = quad if x @ np.roll(y, -1) > y @ np.roll(x, -1) else quad[::-1]  # Counter-clockwise.
    return {'type': 'Polygon', 'coordinates': [ring[[0, 1, 2, 3, 0]].round(8).tolist()]}
