"""Was the input read as it was meant? Other likely readings are tried on a sample of the images.

A reading is never adopted for scoring better, and a model is never doubted for being bad: a doubt
arises only when one particular other reading finds clearly more objects.
"""

from __future__ import annotations

import math
import shlex
from collections import Counter
from dataclasses import replace
from itertools import chain, product
from typing import Any, Iterator

import numpy as np

from ..data.columns import Boxes, Images
from ..data.selection import relabelling
from ..data.sides import Dataset, Doubts
from ..geometry.pairs import places_in_group, rank
from ..geometry.shapes import AS_WRITTEN, BOX_FORMATS, centres, faults, from_xywh, scaled
from ..matching.criteria import Neighbours
from ..messages import InputError, Note, note, some, warning
from ..option_types import split_criterion
from ..options import Options
from ..reading_flags import ANGLE_UNITS
from ..tpfp import TP
from .video_frames import frame_shift

_IMAGES, _OBJECTS = 200, 20_000  # The most in the sample.
_ORDER_IMAGES, _ORDER_DETECTIONS, _DEALS = 40, 5, 5
_ORDER_PAIRS = 20_000_000  # Detections x objects, should every box overlap every other.
_LAYOUTS = {'xyxy': 'x1 y1 x2 y2', 'xywh': 'x y w h', 'cxcywh': 'cx cy w h'}
_ROLES = {'xywh': 'xmin,ymin,w,h', 'cxcywh': 'cx,cy,w,h'}
_FEWEST_GAINED = 4  # Objects. Fewer could be chance.
_FAR = 20  # Pixels between centres, in an image that would be at most 180 wide.
_TRAINED = 0.1  # The share of the objects that a reading must find to be taken seriously.
_REMEDIES = {  # For files, and for a config or a program.
    'seems_normalised': ('mend_normalised', 'mend_normalised_in_code'),
    'seems_angles': ('mend_angles', 'mend_angles_in_code'),
    'seems_xywh': ('mend_xywh', 'mend_xywh_in_code'),
    'seems_resized': ('mend_resized', 'mend_resized_in_code'),
    'seems_from_1': ('mend_from_1', 'mend_classes_in_code'),
    'seems_from_0': ('mend_from_0', 'mend_classes_in_code'),
    'seems_class_order': ('mend_class_order', 'mend_classes_in_code'),
    'seems_other_frame': ('mend_other_frame', 'mend_other_frame_in_code'),
    'seems_image_order': ('mend_image_order', 'mend_image_order_in_code'),
}


def checked_for_misreads(
    paired: Dataset, data: Dataset, options: Options, doubts: Doubts, withhold: bool
) -> Dataset:
    """The selected ``data`` with what ``paired`` shows. A doubt is raised, unless ``withhold``."""
    doubt = None if options.trust_inputs else other_reading(paired, options, doubts)
    if not (doubt or options.trust_inputs) and data.left_out == len(paired.detections) > 3:
        doubt = note('all_left_out', count=data.left_out)
    if doubt is None:
        return data
    if doubt.code == 'classes_swapped':
        return data.noting(doubt)
    if withhold:  # A guess must not end a training, and figures in doubt must not be logged.
        return replace(data, doubt=warning('doubt_in_run', doubt=doubt))
    if not doubts.paths:
        raise InputError(f'{doubt} If the input is right as it is, set trust_inputs=True.')
    path = doubts.paths['detections']
    raise InputError(f'{path}: {doubt} If the files are right as they are, add --trust-inputs.')


def _remedy(doubts: Doubts, code: str, **values: Any) -> Note:
    """What seems to be wrong, and how to mend it at this door."""
    if code not in _REMEDIES:
        return note(code, **values)
    remedy = note(_REMEDIES[code][not doubts.paths], **values)
    return note('sentences', first=note(code, **values), second=remedy)


def _is_bare_text(doubts: Doubts, side: str) -> bool:
    """Whether its boxes are from text without a header, which has no usual layout."""
    return doubts.box_formats[side] == 'xyxy' and bool(doubts.paths)


def other_reading(data: Dataset, options: Options, doubts: Doubts) -> Note | None:
    """What seems to be misread, and how to mend it; None if nothing does."""
    coords = data.detections.coords
    if len(coords) >= _FEWEST_GAINED and not (
        data.has_masks or data.images.plane or coords[0].any() or coords.any()
    ):
        return note('seems_boxless')
    if data.has_masks:  # Their boxes are enough here, and nobody wrote those.
        plain_boxes = (
            b.with_columns(mask=None, moments=None) for b in (data.objects, data.detections)
        )
        data = replace(data, objects=next(plain_boxes), detections=next(plain_boxes))
        doubts = replace(doubts, box_formats={}, scale_factors={})
    if doubt := not data.images.plane and (
        _as_degrees(data, options, doubts) or _at_a_glance(data, doubts)
    ):
        return doubt
    if (now := doubts.frame_offset) is not None and (
        shift := frame_shift(data, _plain_options(data, options))
    ):
        return _remedy(doubts, 'seems_other_frame', offset=now + shift, now=now)
    sample = _sample(data)
    if sample is None:
        return _large_angles(data, doubts)
    return _by_matching(data, sample, options, doubts)


def _by_matching(data: Dataset, sample: Dataset, options: Options, doubts: Doubts) -> Note | None:
    plain = _plain_options(sample, options)
    now = _Trial(sample, plain)
    best, best_note = now.found, _corners_or_sizes(sample, options, doubts)
    is_poor = now.found < 0.5 * len(sample.objects)
    is_text = any(_is_bare_text(doubts, side) for side in doubts.box_formats)
    layouts = _other_layouts(sample, doubts) if is_poor or is_text else ()  # Text, however good.
    for reading, remedy in chain(_other_geometries(sample, doubts), layouts):
        other = _Trial(reading, plain)
        found, lost = other.found, (now.hits & ~other.hits).sum(axis=1).mean()
        # Chance loses about as many objects as it gains. The right reading loses next to none.
        least, trained = float(_FEWEST_GAINED), _TRAINED * len(sample.objects)
        if doubts.pipeline_unknown and reading.objects is not sample.objects:
            least, trained = min(least, len(sample.objects) / 4), 0
        clearly_more = found - now.found >= max(least, 0.1 * now.found, 4 * lost)
        if clearly_more and found > max(best, trained):
            counts = {'now': round(now.found), 'other': round(found)}
            best, best_note = found, warning('misread', remedy=remedy, **counts)
    if doubt := best_note or _large_angles(data, doubts):
        return doubt
    is_trained = now.found >= _TRAINED * len(sample.objects)
    if is_trained and (shift := _other_classes(now, options, doubts)):
        return shift
    return _other_order(data, plain, doubts) if doubts.numbered_images and is_poor else None


def _as_degrees(data: Dataset, options: Options, doubts: Doubts) -> Note | None:
    """Points that could be longitudes and latitudes, and that make little sense as pixels."""
    sides = data.objects, data.detections
    if not (doubts.paths and all(len(side) and side.flags('point').all() for side in sides)):
        return None
    points = np.vstack([side.coords[:, :2] for side in sides])
    if abs(points).max() > 180 or abs(points).max(axis=0).min() > 90 or not (points % 1).any():
        return None
    given = (
        options.criterion.values() if isinstance(options.criterion, dict) else [options.criterion]
    )
    reach = max(split_criterion(text)[1] for text in given)
    is_odd = points.min() < -1 or reach >= _FAR or np.ptp(points, axis=0).max() < min(reach, 2)
    return note('seems_degrees') if is_odd and (reach >= 1 or points.min() < 0) else None


def _at_a_glance(data: Dataset, doubts: Doubts) -> Note | None:
    """What shows in the numbers themselves, without any matching."""
    sides = {
        'predictions': (data.detections, data.objects),
        'labels': (data.objects, data.detections),
    }
    for name, (boxes, others) in sides.items():
        fewest = _FEWEST_GAINED if boxes.flags('point').all() else 1  # A point may lie in a corner.
        has_enough = len(boxes) >= fewest and len(others)
        if has_enough and 0 < _reach(boxes) <= 2 and _typical_place(others) > 10:
            return _remedy(doubts, 'seems_normalised', side=note(name))
    coords, scores = data.detections.coords[:1000], data.detections.scores[:1000]
    may_be_score = coords.shape[1] == 5 and len(set(scores)) > 1
    if may_be_score and np.allclose(coords[:, 4], scores, atol=2e-3):
        return _remedy(doubts, 'seems_fifth', side=note('predictions'))
    if _are_corners_on_both_sides(data, doubts):
        return _remedy(doubts, 'seems_xywh', layout=_LAYOUTS['xyxy'], side=note('both_sides'))
    return _remedy(doubts, 'seems_flipped') if doubts.flipped else None


def _chance_of_order(written: np.ndarray) -> float:
    """How likely it is that, in every row, the last two numbers are at least the first two. That
    is certain for corners, and for sizes only where large boxes lie near the top left."""
    rows = np.unique(written[:: len(written) // 200 + 1], axis=0)
    return float((rows[:, 2:] >= rows[:, None, :2]).all(axis=2).mean()) ** len(rows)


def _are_corners_on_both_sides(data: Dataset, doubts: Doubts) -> bool:
    """Read as sizes, both sides grow alike, so no other reading would find more."""
    sides = {side: getattr(data, side) for side in ('objects', 'detections')}
    formats = [doubts.box_formats.get(side, 'xyxy') for side in sides]
    if 'xyxy' in formats or not all(boxes.is_horizontal for boxes in sides.values()):
        return False
    samples = (boxes.coords[:: len(boxes) // 1000 + 1] for boxes in sides.values())
    written = [AS_WRITTEN[name](coords) for name, coords in zip(formats, samples)]
    if any(map(faults, written)):
        return False
    size = data.images.sizes[data.objects.image]
    as_corners = AS_WRITTEN[formats[0]](data.objects.coords)
    too_far, still = (
        (c[:, 2:] > 1.02 * size).any(axis=1) for c in (data.objects.coords, as_corners)
    )
    leave_images = too_far.sum() >= max(2, len(size) / 4) and not still.any()
    return bool(leave_images) or _chance_of_order(written[0]) < 1e-6


def _corners_or_sizes(sample: Dataset, options: Options, doubts: Doubts) -> Note | None:
    """Text rows that could be either, where that changes which objects are found."""
    sides = {
        side: getattr(sample, side) for side in doubts.box_formats if _is_bare_text(doubts, side)
    }
    are_open = [
        boxes.is_horizontal and _chance_of_order(boxes.coords) > 1e-3 for boxes in sides.values()
    ]
    if not (sides and all(are_open) and len(sample.objects) >= _FEWEST_GAINED):
        return None
    plain = _plain_options(sample, options)
    own = replace(plain, iou_thrs=options.iou_thrs) if options.criteria == {'iou'} else plain
    as_sizes = _with(sample, **{side: from_xywh(boxes.coords) for side, boxes in sides.items()})
    now, other = _Trial(sample, own), _Trial(as_sizes, own)
    if (now.hits == other.hits).all() or (len(sides) == 1 and other.found < now.found):
        return None
    roles = {'objects': 'class,xmin,ymin,w,h', 'detections': 'class,score,xmin,ymin,w,h'}
    flags = [shlex.quote(f'{doubts.paths[side]}={roles[side]}') for side in sides]
    named = [shlex.quote(f'{doubts.paths[side]}=text') for side in sides]
    return warning('corners_or_sizes', columns=' '.join(flags), formats=' '.join(named))


def _large_angles(data: Dataset, doubts: Doubts) -> Note | None:
    """Nobody writes radians that are mostly beyond a full turn."""
    for boxes in (data.objects.coords, data.detections.coords):
        sample = boxes[:: len(boxes) // 1000 + 1]
        if sample.shape[1] == 5 and len(sample) and abs(sample[:, 4]).mean() > 2 * math.pi:
            return _remedy(doubts, 'seems_angles', unit='degrees')
    return None


def _reach(boxes: Boxes) -> float:
    """The largest coordinate or size."""
    step = len(boxes) // 10_000 + 1
    return float(abs(boxes.coords[::step, : 4 if boxes.coords.shape[1] == 5 else 8]).max())


def _typical_place(boxes: Boxes) -> float:
    return float(np.median(abs(centres(boxes.coords[:: len(boxes) // 1000 + 1])).max(axis=1)))


def _sample(data: Dataset) -> Dataset | None:
    """Some images, each with as many of its best detections as it has objects.

    Among all its detections, a detector has some class and shape for nearly every object.
    """
    ordinary = data.objects.take(~data.objects.flags('ignored'))
    objects = np.bincount(ordinary.image, minlength=len(data.images))
    has_boxes = np.diff(data.detections.starts(len(objects))) > 0
    usable = np.flatnonzero((objects > 0) & has_boxes)
    if len(usable) == 0:
        return None
    spread = usable[np.random.default_rng(0).permutation(len(usable))[:_IMAGES]]
    chosen = np.zeros(len(objects), bool)
    chosen[spread[: max(1, int(np.cumsum(objects[spread]).searchsorted(_OBJECTS)))]] = True
    sample = replace(data, objects=ordinary).only(chosen)
    if len(sample.objects) > _OBJECTS:  # It is one large scene, and its left part is enough.
        edge = np.partition(sample.objects.coords[:, 0], _OBJECTS // 2)[_OBJECTS // 2]
        left = [b.take(b.coords[:, 0] <= edge) for b in (sample.objects, sample.detections)]
        sample = replace(sample, objects=left[0], detections=left[1])
    return replace(sample, detections=_best(sample.detections, np.bincount(sample.objects.image)))


def _best(detections: Boxes, most: np.ndarray) -> Boxes:
    """The ``most[k]`` best detections of each image ``k``."""
    order = rank(detections.scores)
    image = detections.image[order]
    return detections.take(np.sort(order[places_in_group(image) < most[image]]))


def _plain_options(sample: Dataset, options: Options) -> Options:
    """Several IoU thresholds, so that a reading that fits more closely counts for more."""
    if sample.objects.flags('point').any() or sample.detections.flags('point').any():
        given = options.criterion
        criteria = [given] if isinstance(given, str) else list(given.values())
        return Options(criterion=max(criteria, key=lambda text: text.startswith('distance')))
    return Options(iou_thrs=(0.5, 0.7, 0.9), matching='coco')


class _Trial:
    """A sample, matched without regard to class."""

    def __init__(self, sample: Dataset, options: Options) -> None:
        self.sample = sample
        objects, detections = (
            replace(b, label=b.label * 0) for b in (sample.objects, sample.detections)
        )
        one_class = replace(sample, classes=('',), objects=objects, detections=detections)
        self.neighbours = Neighbours(one_class, options)
        self.matches = list(map(self.neighbours.match, options.iou_thrs))
        self.hits = np.zeros((len(self.matches), len(objects)), bool)  # At each IoU threshold.
        for row, (outcome, matched_gt) in zip(self.hits, self.matches):
            row[matched_gt[outcome == TP]] = True
        self.found = float(self.hits.sum(axis=1).mean())


def _other_geometries(sample: Dataset, doubts: Doubts) -> Iterator[tuple[Dataset, Note]]:
    sides = {side: getattr(sample, side) for side in doubts.angles}
    sides = {side: boxes for side, boxes in sides.items() if boxes.coords.shape[1] == 5}
    for unit, count in product(ANGLE_UNITS, range(len(sides))):
        changed = {}
        for side, boxes in list(sides.items())[: count + 1]:
            written = boxes.coords[:, 4] / ANGLE_UNITS[doubts.angles[side]]
            # Small angles read as degrees would only straighten every box, which can help a bad
            # model. So only those beyond a full turn are tried in degrees.
            is_likely = unit == 'radians' or abs(written).max() > 2 * math.pi
            if unit != doubts.angles[side] and is_likely:
                changed[side] = np.column_stack([boxes.coords[:, :4], written * ANGLE_UNITS[unit]])
        if changed:
            yield _with(sample, **changed), _remedy(doubts, 'seems_angles', unit=unit)

    coords = sample.detections.coords
    if doubts.angles.get('detections') == 'radians' and 'detections' in sides:
        mirrored = coords * np.array([1, 1, 1, 1, -1])
        yield _with(sample, detections=mirrored), _remedy(doubts, 'seems_counter_clockwise')
    if doubts.scale_factors:
        factors = np.array([doubts.scale_factors.get(key, (1, 1)) for key in sample.images.ids])
        restored = scaled(sample.objects.coords, 1 / factors[sample.objects.image])
        yield _with(sample, objects=restored), _remedy(doubts, 'seems_resized')


def _other_layouts(sample: Dataset, doubts: Doubts) -> Iterator[tuple[Dataset, Note]]:
    for side, assumed in doubts.box_formats.items():
        boxes, name = getattr(sample, side), note('labels' if side == 'objects' else 'predictions')
        readings = {}
        if boxes.is_horizontal:
            written = AS_WRITTEN[assumed](boxes.coords)
            readings = {key: read(written) for key, read in BOX_FORMATS.items() if key != assumed}
        elif boxes.coords.shape[1] == 5 and not doubts.paths:
            readings = {'': boxes.coords[:, :4].copy()}
        is_text = _is_bare_text(doubts, side)
        start = 'class' if side == 'objects' else 'class,score'
        for key, coords in readings.items():
            if not faults(coords):
                code = 'seems_columns' if is_text else 'seems_xywh' if key else 'seems_fifth'
                words = dict(
                    layout=_LAYOUTS.get(key), side=name, roles=f'{start},{_ROLES.get(key)}'
                )
                yield _with(sample, **{side: coords}), _remedy(doubts, code, **words)


def _with(sample: Dataset, **coords: np.ndarray) -> Dataset:
    """With other coordinates for the ``objects`` or the ``detections``."""
    sides = {side: replace(getattr(sample, side), coords=new) for side, new in coords.items()}
    return replace(sample, **sides)


def _other_classes(trial: _Trial, options: Options, doubts: Doubts) -> Note | None:
    """Whether classes keep landing on one other class each, as they do in a wrong order."""
    sample, (outcome, matched_gt) = trial.sample, trial.matches[0]
    guesses = sample.detections.label[trial.neighbours.order[outcome == TP]].tolist()
    seen = Counter(zip(guesses, sample.objects.label[matched_gt[outcome == TP]].tolist()))
    meant: dict[int, int] = {}  # The one-to-one reading of the classes that finds the most.
    taken: set[int] = set()
    for guess, true in sorted(seen, key=lambda pair: (-seen[pair], pair[0] != pair[1])):
        if guess not in meant and true not in taken:
            meant[guess] = true
            taken.add(true)
    totals = Counter(guesses)
    scored_as = dict(enumerate(relabelling(sample.classes, options).labels))
    moved = {
        guess: true
        for guess, true in meant.items()
        if scored_as.get(guess) != scored_as[true]
        and seen[guess, true] >= max(2, 0.75 * totals[guess])
    }
    other, now = sum(seen[pair] for pair in moved.items()), sum(seen[k, k] for k in moved)
    is_wide = other >= max(_FEWEST_GAINED, len(guesses) / 4) and (len(moved) > 1 or now == 0)
    is_large = sum(seen[pair] >= 10 for pair in moved.items()) > 1
    if not (is_wide or is_large) or _could_be_guessing(seen, meant):
        return None

    def name(label: int) -> Any:
        return sample.classes[label] if 0 <= label < len(sample.classes) else '?'

    swaps = some([f'{name(guess)} -> {name(true)}' for guess, true in sorted(moved.items())], 4)
    if not doubts.numbered_classes:  # Both sides name them, so there is no other way to read them.
        return Note('classes_swapped', {'swaps': swaps})
    shifts = {true - guess for guess, true in moved.items()}
    code = {-1: 'seems_from_1', 1: 'seems_from_0'}.get(shifts.pop() if len(shifts) == 1 else 0)
    right = sum(count for (guess, true), count in seen.items() if guess == true)
    remedy = _remedy(doubts, code or 'seems_class_order', swaps=swaps)
    return warning('misread', remedy=remedy, now=right, other=right - now + other)


def _could_be_guessing(seen: Counter[tuple[int, int]], meant: dict[int, int]) -> bool:
    """Whether classes that are drawn at random would agree this well under their best reading."""
    guesses, truths = (Counter(side) for side in zip(*seen.elements()))
    count, agreeing = sum(seen.values()), sum(seen[pair] for pair in meant.items())
    chance = sum(guesses[guess] * truths[true] for guess, true in meant.items()) / count**2
    spread = math.sqrt(count * chance * (1 - chance))
    return agreeing < min(0.95 * count, count * chance + 4.5 * spread)


def _other_order(data: Dataset, plain: Options, doubts: Doubts) -> Note | None:
    """Whether the detections of most images fit the objects of one other image, beyond chance."""
    images = len(data.images)
    best = _best(data.detections, np.full(images, _ORDER_DETECTIONS))
    confident = best.image[rank(best.scores)]
    chosen = np.zeros(images, bool)
    chosen[confident[places_in_group(confident) == 0][:_ORDER_IMAGES]] = True
    best = best.take(chosen[best.image])
    objects = data.objects.take(~data.objects.flags('ignored'))
    best = best.take(np.arange(min(len(best), _ORDER_PAIRS // len(objects))))
    pooled = [replace(side, image=side.image * 0, label=side.label * 0) for side in (objects, best)]
    one_image = Dataset(('',), Images.of(['']), pooled[0], pooled[1], chosen[:1])
    neighbours = Neighbours(one_image, plain)
    det, obj, _ = neighbours.pairs.take(neighbours.fitting(0.6))

    def fits(image_of: np.ndarray) -> tuple[np.ndarray, ...]:
        """For pairs of images: the one of the detections, the one of the objects, how many objects
        are found, and how many other images the same detections fit better."""
        named = image_of[neighbours.order[det]].astype(np.int64)
        named, hit = np.divmod(np.unique(named * len(objects) + obj), max(len(objects), 1))
        keys, hits = np.unique(named * images + objects.image[hit], return_counts=True)
        order = np.argsort(-hits, kind='stable')
        named, fitted = np.divmod(keys[order], images)
        return named, fitted, hits[order], places_in_group(named)

    named, fitted, hits, place = fits(best.image)
    now, first, second = (
        int(hits[rows].sum()) for rows in (named == fitted, place == 0, place == 1)
    )
    elsewhere = len(np.unique(fitted[(place == 0) & (named != fitted)]))
    is_gain = first - now >= _FEWEST_GAINED and first > 2 * now
    # A few chance fits leave most boxes of their images without one.
    boxes, there = (np.bincount(side.image, minlength=images) for side in (best, objects))
    could_fit = np.minimum(boxes[named[place == 0]], there[fitted[place == 0]]).sum()
    is_gain &= first >= min(3 * _FEWEST_GAINED, 0.6 * could_fit)
    if not (is_gain and elsewhere >= 0.6 * len(np.unique(best.image))):
        return None
    if first < 3 * second:
        # Among small or crowded images, any box fits some object. Then only the boxes of one image,
        # and not the same boxes dealt out at random, fit several objects of one other image.
        rng = np.random.default_rng(0)
        dealt = (fits(rng.permutation(best.image))[2:] for _ in range(_DEALS))
        by_chance = max(int(counts[places == 0].sum()) for counts, places in dealt)
        if first < max(1.3 * by_chance, by_chance + 8):
            return None
    return warning('misread', remedy=_remedy(doubts, 'seems_image_order'), now=now, other=first)
