"""Telling the masks in a folder from the photographs beside them."""

from __future__ import annotations

import shlex
from typing import Sequence

import numpy as np

from ..files.mask_planes import Plane, read_plane
from ..files.patterns import by_pattern
from ..files.source import File, Source
from ..geometry.masks import MAX_PIXELS
from ..messages import InputError, at

_FEW_VALUES = 32
_MOST_PATTERNS = 8  # The commonest are looked at, since each costs the decoding of a file.
_MOST_BLANK = 200  # Files of one pattern that are looked through for one that is not blank.


def plane_of(file: File) -> Plane:
    with at(file.name), file.open() as stream:
        return read_plane(stream, MAX_PIXELS)


def _are_masks(files: Sequence[File], blurred: bool) -> bool | None:
    """By the first that is not blank. A blurred mask has many values, and little grey."""
    for file in files[:_MOST_BLANK]:
        plane = plane_of(file)
        if (plane.pixels != plane.pixels[0, 0]).any():
            grey, white = plane._replace(pixels=plane.sample).brightness() or (np.ones(1), 2)
            is_stark = ((grey < 0.03 * white) | (grey > 0.97 * white)).mean() > 0.85
            return len(np.unique(plane.sample)) <= _FEW_VALUES or (blurred and bool(is_stark))
    return None


def has_masks_too(source: Source, blurred: bool = False) -> bool:
    """Whether masks lie among the other files of a folder, about which the user said nothing."""
    if source.format or source.columns:
        return False
    groups = list(by_pattern(source.image_files()).values())[:_MOST_PATTERNS]
    try:
        return any(_are_masks(files, blurred) for files in groups)
    except InputError:  # A damaged photograph costs only its own pictures.
        return False


def refuse_mixed(source: Source) -> None:
    """Masks beside photographs, or several files for one image, need a pattern."""
    groups = dict(list(by_pattern(source.files).items())[:_MOST_PATTERNS])
    if len(groups) < 2:
        return
    are_masks = {pattern: _are_masks(files, True) for pattern, files in groups.items()}
    is_repeated = len({file.stem for file in source.files}) < len(source.files)
    if is_repeated or {True, False} <= set(are_masks.values()):
        likely = [pattern for pattern in groups if are_masks[pattern] is not False]
        examples = ' and '.join(files[0].name for files in list(groups.values())[:2])
        raise InputError(
            f'{source.path}: holds several kinds of image, such as {examples}. In its place, give '
            f'the masks alone: {" or ".join(map(shlex.quote, likely or groups))}'
        )
