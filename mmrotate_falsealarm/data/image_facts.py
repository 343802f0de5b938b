"""What is known about each image: its scene, its area on the ground, and its attributes."""

from __future__ import annotations

from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from ..files.attributes import Attributes
from ..files.pictures import image_size
from ..messages import InputError, Note, some, warning
from ..options import Options
from .columns import Images, numbered
from .frames import scene_matches, video_finder
from .pairing import locate
from .patches import scenes_of

_LIKELY_GSD = (0.001, 10_000)  # Metres per pixel. One of DOTA's labels says 2.68e-06.


@dataclass(frozen=True)
class ImageFacts:
    """Columns with one row for each image."""

    ids: list[Any]
    scene: np.ndarray  # Its source scene, as a number.
    is_placed: np.ndarray  # Whether the user has named that scene.
    unit: np.ndarray | None  # With `level`, the number of the image or scene that is judged.
    km2: np.ndarray | None  # With a gsd, its area; 0 where that is not known.
    attributes: dict[str, list[Any]]
    complete: bool  # Whether these are all the images.
    notes: list[Note]
    scene_names: list[Any]  # Of each image.
    sizes: np.ndarray | None  # With a gsd: the widths and heights that the areas rest on.
    repeats: np.ndarray | int = 1  # How many frames of a video each stands for.
    video: np.ndarray | None = None  # As a number.
    hours: np.ndarray | None = None  # With events, how long each lasts.

    @property
    def scenes(self) -> int:
        return int(self.scene.max()) + 1


def image_facts(images: Images, options: Options) -> ImageFacts:
    notes: list[Note] = []
    columns = _join(images, options, notes) if options.attributes else {}
    scenes, is_placed = _scenes(images, options, columns.get('scene'))
    scene, km2, sizes = numbered(scenes, {}), None, None
    unit = {'image': np.arange(len(images)), 'scene': scene}.get(options.level or '')
    if options.gsd or 'gsd' in columns:
        km2, sizes = _areas(images, options.gsd, columns, notes)
    is_stated = 'scene' in columns
    names = (
        [name[1] if isinstance(name, tuple) else name for name in scenes] if is_stated else scenes
    )
    facts = ImageFacts(
        images.ids, scene, is_placed, unit, km2, columns, images.complete, notes, names, sizes
    )
    if not images.has('tick'):
        return facts
    return replace(
        facts,
        attributes={**columns, 'video': images.get('video').tolist()},
        repeats=images.get('repeats'),
        video=numbered(images.get('video'), {}),
        hours=images.get('seconds') / 3600 if options.level == 'event' else None,
    )


def _join(images: Images, options: Options, notes: list[Note]) -> dict[str, list[Any]]:
    """Each column by image. A row about a scene serves its patches that have none."""
    table: Attributes = options.attributes  # type: ignore[assignment]
    videos = list(dict.fromkeys(images.get('video'))) if images.has('video') else []
    find = video_finder(videos)
    names = [videos[k] if videos and (k := find(name)) >= 0 else None for name in table.ids]
    of_images = iter(locate(images, [img_id for img_id, name in zip(table.ids, names) if not name]))
    numbers = [-1 if name else next(of_images) for name in names]
    row_of: dict[int, int] = {}
    for row, number in enumerate(numbers):
        other = row_of.setdefault(number, row)
        if number >= 0 and any(column[row] != column[other] for column in table.columns.values()):
            raise InputError(
                f'attributes: {table.origin} has two different rows for {table.ids[row]!r}'
            )
    row_of.pop(-1, None)
    strays = {
        names[row] or str(table.ids[row]): row for row, number in enumerate(numbers) if number < 0
    }
    if strays:
        scenes = enumerate(map(str, scenes_of(images)))
        row_of = {**{k: strays[scene] for k, scene in scenes if scene in strays}, **row_of}
    if not row_of:
        raise InputError(
            f'attributes: {table.origin} matches no image. Its first column has '
            f'{some(table.ids, 3) or "nothing"}, and the images are {some(images.ids, 3)}.'
        )
    used = set(row_of.values())
    unknown = [name for name, row in strays.items() if row not in used]
    if unknown and not options.only_images:
        notes.append(warning('attributes_unknown', count=len(unknown), ids=some(unknown, 3)))
    rows = [row_of.get(number, -1) for number in range(len(images))]
    columns = table.columns.items()
    return {name: [cells[row] if row >= 0 else None for row in rows] for name, cells in columns}


def _scenes(
    images: Images, options: Options, stated: list[Any] | None
) -> tuple[list[Any], np.ndarray]:
    scenes, pattern = scenes_of(images), options.scene_pattern
    is_placed = np.full(len(images), images.has('video'))
    if pattern and not images.has('video'):
        matches = scene_matches(images, pattern)
        scenes = [(match and match[1]) or scene for match, scene in zip(matches, scenes)]
        is_placed |= [bool(match and match[1]) for match in matches]
    if stated:
        is_placed |= [name is not None for name in stated]
        scenes = [old if name is None else ('stated', name) for name, old in zip(stated, scenes)]
    if options.level == 'scene' and (pattern or stated) and not is_placed.all():
        ids = [images.ids[k] for k in np.flatnonzero(~is_placed)]
        raise InputError(
            f'scene_pattern and the column scene give no scene for {some(ids, 3)}, so each would '
            'be judged as a part of its own. Widen the pattern, fill in the column, or set '
            'only_images.'
        )
    is_whole = options.merge_patches or is_placed.any() or scenes != images.ids
    if options.level == 'scene' and not is_whole:
        raise InputError(
            "level='scene' needs to know which images show one scene or part: set scene_pattern, "
            "or give attributes with a scene column. If each image is a part, set level to 'image'."
        )
    return scenes, is_placed


def _areas(
    images: Images, given: float | str | None, columns: dict[str, list[Any]], notes: list[Note]
) -> tuple[np.ndarray, np.ndarray]:
    def stated(name: str, otherwise: Any) -> np.ndarray:
        column = np.array(columns.get(name, [None] * len(images)), float)
        return np.where(np.isnan(column), otherwise, column)

    gsd = stated('gsd', images.get('gsd') if given == 'labels' else np.nan)
    gsd[(gsd < _LIKELY_GSD[0]) | (gsd > _LIKELY_GSD[1])] = np.nan
    if isinstance(given, float):
        gsd[np.isnan(stated('gsd', np.nan))] = given
    if np.isnan(gsd).all():
        raise InputError(
            'no image has a usable gsd. Set gsd to a number of metres per pixel, or give '
            'attributes with a gsd column.'
        )
    sizes = np.column_stack(
        [stated('width', images.sizes[:, 0]), stated('height', images.sizes[:, 1])]
    )
    for number in np.flatnonzero(~(sizes.prod(axis=1) > 0) & ~np.isnan(gsd)).tolist():
        if path := images.file(number):
            sizes[number] = image_size(path)
    pixels = sizes.prod(axis=1)
    if not (pixels * gsd > 0).any():
        raise InputError(
            'fp_per_km2 needs the sizes of the images, and the labels do not have them. Give the '
            'images (--images, or img_path), or attributes with the columns width and height.'
        )
    km2 = np.nan_to_num(pixels * gsd**2 / 1e6).clip(0)
    if unknown := [images.ids[k] for k in np.flatnonzero(km2 == 0)]:
        notes.append(warning('area_unknown', count=len(unknown), ids=some(unknown, 3)))
    return km2, sizes
