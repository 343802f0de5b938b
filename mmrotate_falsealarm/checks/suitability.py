"""Do the options suit the data?"""

from __future__ import annotations

import numpy as np

from ..data.names import by_class
from ..data.sides import Dataset, Side
from ..messages import InputError
from ..option_types import split_criterion
from ..options import Options


def check_suitable(data: Dataset, options: Options) -> None:
    """Refuse options that would give wrong figures on this data."""
    sides = {'objects': data.objects, 'detections': data.detections}
    shown_by = data.detections if len(data.detections) else data.objects
    if options.use_legacy_coordinate and shown_by.coords.shape[1] != 4:
        raise InputError('use_legacy_coordinate is for horizontal predictions (x1 y1 x2 y2)')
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
    needs_all = {'fppi', 'fp_per_km2', 'overkill_rate'} & set(options.limits)
    if needs_all and not data.images.complete:
        raise InputError(
            f'max_{min(needs_all)} needs the number of images, and these labels leave out the '
            'empty ones: give the folder of the images with --images'
        )


def check_marks_difficulty(truth: Side, options: Options) -> None:
    is_marked = truth.boxes.has('difficult') or truth.boxes.flags('ignored').any()
    if options.protocol == 'dota' and truth.is_from_files and not is_marked:
        raise InputError(
            "protocol 'dota' ignores difficult objects, and these labels do not mark them. Give "
            'the labelTxt folder as the ground truth, or write the pickle again with diff_thr=0.'
        )
