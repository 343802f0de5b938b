"""Why two sets of detections differ. Each usual fault of an export is undone on a sample of the
images, and the one whose undoing removes most of the changes is named."""

from __future__ import annotations

import math
from collections import Counter
from dataclasses import replace
from typing import Any, Callable, Iterator

import numpy as np

from ..data.columns import Boxes
from ..data.sides import Dataset
from ..geometry.pairs import places_in_group, rank
from ..geometry.shapes import areas, aspects, centres, corners, enclosing, scaled
from ..matching.agreement import Pairing
from ..matching.criteria import POOR_IOU
from ..messages import Note, note, some
from ..options import Options

_BOXES, _IMAGES = 1000, 100  # The most in the sample.
_MOST = 0.5  # The share of the changes that a cause must explain.
_BETTER = 0.1  # How much more a later, and so less simple, cause must explain.
_TURNS: dict[str, Callable] = {  # How B's angles become A's.
    'degrees': lambda angle: angle * math.pi / 180,
    'mirrored': np.negative,
    'mirrored_degrees': lambda angle: angle * -math.pi / 180,
    'quarter': lambda angle: angle + math.pi / 2,
    'mirrored_quarter': lambda angle: math.pi / 2 - angle,
}


def likely_cause(whole: Pairing, options: Options, crossed: int, one_sided: int) -> Note:
    """The note's ``of`` names it.

    Args:
        crossed: The changes that only crossed the threshold.
        one_sided: Those on images that only one side names.
    """
    sample = _sample(whole)
    now = Pairing(sample, options)
    # A file may also lack an image because all its scores fell.
    explained = [
        _of_scores(whole, crossed),
        (one_sided / whole.changed, note('drift', of='images')),
    ]
    explained += _of_duplicates(now)
    explained.append(
        ((len(whole.lost) - len(whole.new) - crossed) / whole.changed, note('drift', of='fewer'))
    )
    if not len(whole.data.detections) and not crossed:
        return explained[-1][1]
    for undone, cause in _undone(sample, options) if now.changed else ():
        explained.append((1 - Pairing(undone, options).changed / now.changed, cause))
        if explained[-1][0] > 1 - _BETTER:  # No later one could be named.
            break
    best, likely = _MOST - _BETTER, note('drift', of='unknown')
    for share, cause in explained:
        if share >= best + _BETTER:
            best, likely = share, cause
    return likely


def _sample(whole: Pairing) -> Dataset:
    """The plain boxes of some images with changes. Of a large scene, a part."""
    data = whole.data
    sides = [
        b.with_columns(mask=None, moments=None, polygon=None)
        for b in (data.objects, data.detections)
    ]
    changed = np.unique(np.append(sides[0].image[whole.lost], sides[1].image[whole.new]))
    sizes = np.maximum(*(np.bincount(b.image, minlength=len(data.images)) for b in sides))
    spread = np.random.default_rng(0).permutation(changed)[:_IMAGES]
    chosen = np.zeros(len(sizes), bool)
    chosen[spread[: max(1, int(sizes[spread].cumsum().searchsorted(_BOXES)))]] = True
    sample = replace(data, objects=sides[0], detections=sides[1]).only(chosen)
    if sizes[chosen].sum() <= 2 * _BOXES:
        return sample
    best = [b.take(np.sort(rank(b.scores)[:_BOXES])) for b in (sample.objects, sample.detections)]
    return replace(sample, objects=best[0], detections=best[1])


def _of_scores(whole: Pairing, crossed: int) -> tuple[float, Note]:
    """A file that is cut at the threshold cannot show which detections crossed it."""
    shifts = whole.score_shifts
    shift = float(np.median(shifts)) if len(shifts) else 0.0
    is_steady = abs(shift) > 1e-3 and (shifts * shift > 0).mean() > 0.8
    if len(shifts) and not is_steady:
        return crossed / whole.changed, note('drift', of='threshold')
    explained = max(crossed, len(whole.new if shift > 0 else whole.lost) * is_steady)
    is_alike = not len(shifts) or np.median(whole.iou) > 0.8
    return explained * is_alike / whole.changed, note('drift', of='scores')


def _of_duplicates(now: Pairing) -> list[tuple[float, Note]]:
    """The changed boxes that lie on one which both sides have."""
    det, obj, _ = now.near.pairs.take(now.near.same_class & (now.near.pairs.fit >= POOR_IOU))
    det = now.near.order[det]
    extra = {
        'B': np.intersect1d(now.new, det[np.isin(obj, now.a)]),
        'A': np.intersect1d(now.lost, obj[np.isin(det, now.b)]),
    }
    # Boxes that only moved leave as many on each side.
    excess = {'B': len(now.new) - len(now.lost), 'A': len(now.lost) - len(now.new)}
    return [
        (min(len(rows), excess[side]) / max(now.changed, 1), note('drift', of='nms', side=side))
        for side, rows in extra.items()
    ]


def _undone(sample: Dataset, options: Options) -> Iterator[tuple[Dataset, Note]]:
    """The sample with one fault undone, for each, with the simplest first."""
    a, b = sample.objects, sample.detections
    blind = Pairing(
        replace(
            sample, objects=replace(a, label=a.label * 0), detections=replace(b, label=b.label * 0)
        ),
        options,
    )
    seen = Counter(zip(b.label[blind.b].tolist(), a.label[blind.a].tolist()))
    meant = dict(pair for pair, _ in reversed(seen.most_common()))
    swaps = [
        f'{sample.classes[k]} -> {sample.classes[to]}' for k, to in sorted(meant.items()) if k != to
    ]
    labels = [meant.get(label, label) for label in range(len(sample.classes))]
    yield (
        replace(sample, detections=b.relabelled(labels)),
        note('drift', of='classes', swaps=some(swaps)),
    )
    for coords, cause in _moved(a, b):
        yield replace(sample, detections=replace(b, coords=np.ascontiguousarray(coords))), cause
    if b.coords.shape[1] == 5:
        for name, turn in _TURNS.items():
            coords = np.column_stack([b.coords[:, :4], turn(b.coords[:, 4])])
            cause = note('drift', of='angle', how=note('angle_is', of=name))
            yield replace(sample, detections=replace(b, coords=coords)), cause
    if max(a.coords.shape[1], b.coords.shape[1]) > 4:
        upright = [replace(side, coords=enclosing(side.coords)) for side in (a, b)]
        if any(np.allclose(areas(s.coords), areas(own.coords)) for s, own in zip((a, b), upright)):
            cause = note('drift', of='angle', how=note('angle_is', of='lost'))
            yield replace(sample, objects=upright[0], detections=upright[1]), cause
    if min(a.coords.shape[1], b.coords.shape[1]) > 4:
        level = replace(sample, objects=_levelled(a), detections=_levelled(b))
        yield level, note('drift', of='angle', how=note('angle_is', of='other'))


def _levelled(boxes: Boxes) -> Boxes:
    """Each with its long side along x."""
    long = np.sqrt(areas(boxes.coords) * aspects(boxes.coords))
    columns = centres(boxes.coords), long, long / aspects(boxes.coords), 0 * long
    return replace(boxes, coords=np.column_stack(columns))


def _moved(a: Boxes, b: Boxes) -> Iterator[tuple[np.ndarray, Note]]:
    """B's boxes without a shift or a scale. The best scores of an image and class are partners."""
    of_a, of_b = _partners(a, b)
    if not len(of_a):
        return
    here, there = centres(a.coords[of_a]), centres(b.coords[of_b])
    sizes = [
        np.diff(enclosing(boxes).reshape(-1, 2, 2), axis=1)[:, 0]
        for boxes in (a.coords[of_a], b.coords[of_b])
    ]
    by_place, by_size = (abs(two + 1e-9) / abs(one + 1e-9) for one, two in ((here, there), sizes))

    def undone(factor: Any, shift: Any) -> np.ndarray:
        return scaled(corners(b.coords) - np.tile(shift, 4), 1 / factor)

    shift = np.median(there - here, axis=0).round(3) + 0.0
    yield undone(np.ones(2), shift), note('drift', of='shift', x=shift[0], y=shift[1])
    factor = np.median(by_place, axis=0)
    yield undone(factor, [0, 0]), note('drift', of='scale', factor=_factor(factor))
    factor = np.median(by_size, axis=0)
    shift = np.median(there - factor * here, axis=0).round(3) + 0.0
    yield (
        undone(factor, shift),
        note('drift', of='padding', factor=_factor(factor), x=shift[0], y=shift[1]),
    )
    of_images = np.ones((int(b.image.max()) + 1, 2))
    for image in np.unique(b.image[of_b]).tolist():
        of_images[image] = np.median(by_place[b.image[of_b] == image], axis=0)
    low, high = np.quantile(of_images[b.image[of_b]], [0.05, 0.95])
    yield (
        undone(of_images[b.image], [0, 0]),
        note('drift', of='scale', factor=f'{low:.3g} to {high:.3g}'),
    )


def _factor(factor: np.ndarray) -> str:
    x, y = factor.tolist()
    return f'{(x + y) / 2:.3g}' if abs(x / y - 1) < 0.01 else f'{x:.3g} in x and {y:.3g} in y'


def _partners(a: Boxes, b: Boxes) -> tuple[np.ndarray, np.ndarray]:
    orders, keys = [rank(side.scores) for side in (a, b)], []
    for side, order in zip((a, b), orders):
        image, label = side.image[order], side.label[order]
        keys.append(((image.astype(np.int64) << 20) + label << 20) + places_in_group(image, label))
    _, of_a, of_b = np.intersect1d(keys[0], keys[1], return_indices=True)
    return orders[0][of_a], orders[1][of_b]
