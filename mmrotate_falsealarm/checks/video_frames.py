"""Noticing frames of a video that nobody has named as such, or that are numbered apart."""

from __future__ import annotations

import re
from dataclasses import replace

import numpy as np

from ..data.columns import Boxes, numbered
from ..data.frames import MAX_FRAME
from ..data.image_facts import ImageFacts
from ..data.sides import Dataset
from ..geometry.shapes import areas, centres
from ..matching.criteria import Neighbours
from ..messages import warning
from ..options import Options

_PAIRS, _OBJECTS, _OTHERS = 150, 4, 2000  # The most pairs, and objects on each side of a pair.
_FEWEST_PAIRS = 10
_SHIFTED, _NEAR_IOU = 2000, 0.2  # The most objects that are tried on other frames.
_ODDS = 2  # Of the objects that fit better there, to those that fit worse.
_CLEARLY_MORE = 0.25  # Of the objects.


def with_frames_joined(facts: ImageFacts, data: Dataset) -> ImageFacts:
    """The images whose scene nobody has named become one scene, if they look like frames."""
    if not _are_frames(data, facts):
        return facts
    _, scene = np.unique(np.where(facts.is_placed, facts.scene, -1), return_inverse=True)
    notes = [*facts.notes, warning('frames_alike')]
    return replace(facts, scene=scene.astype(facts.scene.dtype), notes=notes)


def _are_frames(data: Dataset, facts: ImageFacts) -> bool:
    """Whether images that follow each other by name share far more objects than others do."""
    starts = data.objects.starts(len(data.images))
    filled, scene = np.flatnonzero(np.diff(starts) * ~facts.is_placed), facts.scene
    if len(filled) <= _FEWEST_PAIRS:
        return False
    names = [str(data.images.paths[k] or data.images.ids[k]) for k in filled.tolist()]
    if len(set(map(len, names))) > 1:
        parts = re.split(r'(\d+)', '\0'.join(names))  # Then 9 comes before 10.
        parts[1::2] = [digits.zfill(12) for digits in parts[1::2]]
        names = ''.join(parts).split('\0')
    order = filled[sorted(range(len(filled)), key=names.__getitem__)]
    places = np.flatnonzero(scene[order[:-1]] != scene[order[1:]])
    places = places[:: len(places) // _PAIRS + 1]
    if len(places) < _FEWEST_PAIRS:
        return False
    near, far = (
        _shares(data.objects, starts, order[places], order[(places + step) % len(order)])
        for step in (1, len(order) // 2)
    )
    gain = near - far
    return bool(gain.mean() > max(_CLEARLY_MORE, 3 * gain.std() / len(gain) ** 0.5))


def _shares(
    objects: Boxes, starts: np.ndarray, images: np.ndarray, others: np.ndarray
) -> np.ndarray:
    """Of each image's first objects, the share that the other image has in about the same place."""
    pair, rows = _first_rows(starts, images, _OBJECTS)
    query, partners = _first_rows(starts, others[pair], _OTHERS)
    alike = objects.label[rows][query] == objects.label[partners]
    query, mine, theirs = query[alike], objects.coords[rows], objects.coords[partners[alike]]
    size, other_size = np.sqrt(areas(mine))[query], np.sqrt(areas(theirs))
    step = abs(centres(mine)[query] - centres(theirs)).max(axis=1, initial=0)
    reach = np.where(size > 0, size / 2, 5)  # A point may move by a few pixels.
    is_same = (step <= reach) & (abs(size - other_size) <= 0.15 * size)
    is_shared = np.bincount(query[is_same], minlength=len(rows)) > 0
    return np.bincount(pair, is_shared) / np.bincount(pair)


def _first_rows(starts: np.ndarray, images: np.ndarray, most: int) -> tuple[np.ndarray, np.ndarray]:
    """Some objects of each of these images: the image's place in the list, and the row."""
    counts = np.minimum(starts[images + 1] - starts[images], most)
    owner = np.arange(len(images)).repeat(counts)
    return owner, np.arange(len(owner)) + (starts[images] - counts.cumsum() + counts)[owner]


def frame_shift(data: Dataset, plain: Options) -> int:
    """1 or -1 if the detections clearly belong that many frames later, and no further; or 0."""
    if not data.images.has('tick'):
        return 0
    images, ordinary = data.images, np.flatnonzero(~data.objects.flags('ignored'))
    objects = data.objects.take(ordinary[:: len(ordinary) // _SHIFTED + 1])
    used, image = np.unique(objects.image, return_inverse=True)
    objects = replace(objects, image=image.astype(np.int32), label=objects.label * 0)
    keys = numbered(images.get('video'), {}) * 2.0 * MAX_FRAME + images.get('frame')
    order, starts = np.argsort(keys), data.detections.starts(len(images))
    sample, fits = images.take(used.tolist()), {}

    def fit_at(shift: int) -> np.ndarray:
        """Of each object, with its best detection from the frame that would move onto its own."""
        if shift not in fits:
            rows = order.take(keys[order].searchsorted(keys[used] - shift), mode='clip')
            owners = np.flatnonzero(keys[rows] == keys[used] - shift)
            place, found = _first_rows(starts, rows[owners], _OTHERS)
            moved = data.detections.take(found)
            moved = replace(moved, image=owners[place].astype(np.int32), label=moved.label * 0)
            near = Neighbours(Dataset(('',), sample, objects, moved, used >= 0), plain)
            fits[shift], is_fit = np.full(len(objects), -np.inf), near.fitting(_NEAR_IOU)
            np.maximum.at(fits[shift], near.pairs.obj[is_fit], near.fits[is_fit])
        return fits[shift]

    def is_better(shift: int, other: int) -> bool:
        """Far more objects fit better than worse, or more do and far more are found."""
        one, two = fit_at(shift), fit_at(other)
        wins, losses = np.sum(one > two + 1e-6), np.sum(two > one + 1e-6)
        gained, lost = (np.sum((a >= least) & (b < least)) for a, b in ((one, two), (two, one)))
        counts = [(wins, losses), *([(gained, lost)] if wins > losses else [])]
        return any(a - _ODDS * b >= max(_FEWEST_PAIRS, 2 * a**0.5) for a, b in counts)

    least = 0.5 if plain.criteria == {'iou'} else -np.finfo(float).max
    shifts = (k for k in (1, -1) if len(objects) and is_better(k, 0) and not is_better(2 * k, k))
    return next(shifts, 0)
