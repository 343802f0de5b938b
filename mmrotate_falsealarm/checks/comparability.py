"""Were the models of a comparison tested alike?"""

from __future__ import annotations

from typing import Mapping

import numpy as np

from ..data.sides import Dataset
from ..matching.outcomes import Matched
from ..messages import InputError, some
from ..options import Options
from ..tpfp import TP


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
    is_talkative = np.quantile(counts[counts > 0], 0.1) >= 10  # It is hardly ever near silence.
    return bool(is_one_stretch or is_talkative)


def _check_ran_on(one: Matched, other: Matched, name: str, other_name: str) -> None:
    """Refuse if ``other`` was not run on images that ``one`` was run on."""
    data, rows = other.data, one.rows
    lacking = one.data.tested & ~data.tested
    has_boxes = np.bincount(data.detections.image, minlength=len(lacking)) > 0
    if not (data.tested & ~has_boxes).any() or data.left_out:
        # These predictions may name only the images where something was detected, and a model
        # that is worse, or cut at a higher score, is silent on many.
        with_hits = np.bincount(rows.image[rows.outcome == TP], minlength=len(lacking)) > 0
        lacking &= with_hits
        is_apart = not (one.data.tested & data.tested).any()
        if not (data.tested.any() and (is_apart or _never_ran(lacking[with_hits], data))):
            return
    if lacking.any():
        ids = [data.images.ids[k] for k in np.flatnonzero(lacking)]
        raise InputError(
            f'the models were tested on different images: {name} has predictions for {len(ids)} '
            f'that {other_name} never names ({some(ids, 3)}). Compare them on the images that they '
            f'share, with only_images. If {other_name} did run there and found nothing, list those '
            'images with empty boxes, or set trust_inputs (--trust-inputs).'
        )
