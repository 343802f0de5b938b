"""Does the data suit what is asked of it: the options, and a comparison?"""

from __future__ import annotations

from typing import Mapping

import numpy as np

from ..data.names import by_class
from ..data.sides import Dataset, Side
from ..matching.outcomes import Matched
from ..messages import InputError, some
from ..option_types import split_criterion
from ..options import Options
from ..tpfp import TP


def check_suitable(data: Dataset, options: Options) -> None:
    """Refuse options that would give wrong figures on this data."""
    sides = {'objects': data.objects, 'detections': data.detections}
    shown_by = data.detections if len(data.detections) else data.objects
    if options.use_legacy_coordinate and shown_by.coords.shape[1] != 4:
        raise InputError('use_legacy_coordinate is for horizontal predictions (x1 y1 x2 y2)')
    if data.images.plane and (options.gsd or options.use_legacy_coordinate):
        raise InputError('gsd and use_legacy_coordinate are about pixels, and this is a map')
    criteria = by_class('criterion', options.criterion, data.classes, 'iou')
    for noun, allowed in (('objects', {'distance'}), ('detections', {'distance', 'centre'})):
        boxes = sides[noun]
        for label in np.unique(boxes.label[boxes.flags('point') & (boxes.label >= 0)]).tolist():
            if split_criterion(criteria[label])[0] not in allowed:
                name = data.classes[label]
                raise InputError(
                    f'some {noun} of the class {name!r} are points, which have no area for IoU or '
                    f"cover. Match them by distance, as in criterion={{{name!r}: 'distance:5'}} or "
                    f'--criterion {name}=distance:5'
                    + (", or by 'centre'" if 'centre' in allowed else '')
                )
    needs_all = {'fppi', 'fp_per_km2', 'overkill_rate', 'false_alarms_per_hour'} & set(
        options.limits
    )
    if needs_all and not data.images.complete and data.images.has('video'):
        raise InputError(
            f'max_{min(needs_all)} needs the length of each video: give the videos or their frames '
            'with --images, or attributes with the columns video and frames'
        )
    if needs_all and not data.images.complete:
        raise InputError(
            f'max_{min(needs_all)} needs the number of images, and these labels leave out the '
            'empty ones: give the folder of the images with --images'
        )


def check_in_pixels(data: Dataset, what: str) -> None:
    if data.images.plane:
        raise InputError(
            f'{what} need pixels, and both sides are on a map: use --errors FILE.geojson'
        )
    if not data.in_pixels:
        raise InputError(f'{what} need pixels: give the folder of the images with --images')


def check_marks_difficulty(truth: Side, options: Options) -> None:
    is_marked = truth.boxes.has('difficult') or truth.boxes.flags('ignored').any()
    if options.protocol == 'dota' and truth.is_from_files and not is_marked:
        raise InputError(
            "protocol 'dota' ignores difficult objects, and these labels do not mark them. Give "
            'the labelTxt folder as the ground truth, or write the pickle again with diff_thr=0.'
        )


def check_comparable(models: Mapping[str, Matched], options: Options) -> None:
    if len({model.data.has_masks for model in models.values()}) > 1:
        raise InputError('some models would be scored by masks and others by boxes: set iou_type')
    (first_name, first), *later = models.items()
    if not options.trust_inputs:
        for name, model in later:
            _check_ran_on(first, model, first_name, name)
            _check_ran_on(model, first, name, first_name)


def _never_ran(is_silent: np.ndarray, data: Dataset) -> bool:
    """Whether a model's silence, on the images where another finds objects, is beyond chance."""
    if is_silent.sum() <= max(len(is_silent) / 4, 2):
        return False
    edges = np.flatnonzero(np.diff(is_silent, prepend=False, append=False))
    is_one_stretch = len(is_silent) * is_silent.mean() ** np.diff(edges)[::2].max() < 1e-3
    counts = np.bincount(data.detections.image)
    # Such a model is hardly ever near silence.
    is_talkative = counts.any() and np.quantile(counts[counts > 0], 0.1) >= 10
    return bool(is_one_stretch or is_talkative)


def _check_ran_on(one: Matched, other: Matched, name: str, other_name: str) -> None:
    """Refuse if ``other`` was not run on images that ``one`` was run on."""
    data, rows = other.data, one.rows
    lacking = one.data.tested & ~data.tested
    if not data.names_silent_images:
        # These predictions may name only the images where something was detected, and a model
        # that is worse, or cut at a higher score, is silent on many.
        with_hits = np.bincount(rows.image[rows.outcome == TP], minlength=len(lacking)) > 0
        lacking &= with_hits
        is_apart = not (one.data.tested & data.tested).any()
        if not (data.tested.any() and (is_apart or _never_ran(lacking[with_hits], data))):
            return
    if lacking.any():
        ids = [data.images.ids[k] for k in np.flatnonzero(lacking)]
        if data.images.has('video'):
            ids = list(dict.fromkeys(data.images.get('video')[lacking]))
        raise InputError(
            f'the models were tested on different images: {name} has predictions for {len(ids)} '
            f'that {other_name} never names ({some(ids, 3)}). Compare them on the images that they '
            f'share, with only_images. If {other_name} did run there and found nothing, list those '
            'images with empty boxes, or set trust_inputs (--trust-inputs).'
        )
