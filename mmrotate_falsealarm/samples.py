"""mmengine's data samples, live or from a pickle, as the records that ``evaluate`` takes."""

from __future__ import annotations

from typing import Any, Mapping, Sequence

import numpy as np

from .boxes import as_array, checked_boxes, plain_id
from .evaluation import evaluate
from .geometry import corners
from .options import InputError
from .result import Result

_RESIZE_SAMPLE = 200  # Images tried again with their ground truth scaled back.


class Sample:
    """One image. Not a tuple or dict, which mmengine would walk in search of tensors."""

    __slots__ = ('prediction', 'scale_factor', 'truth')

    def __init__(self, data: Mapping[str, Any]) -> None:
        img_id = data.get('img_id')
        if type(img_id) is not str:
            img_id = plain_id(img_id)
        self.scale_factor = data.get('scale_factor')
        found = data.get('pred_instances')
        if found is None:
            raise InputError(f'image {img_id!r} has no pred_instances: is the model a detector?')
        self.prediction = {
            'img_id': img_id,
            'bboxes': _copy(found.get('bboxes')),
            'scores': _copy(found.get('scores')),
            'labels': _copy(found.get('labels')),
        }
        truth, ignored = data.get('gt_instances'), data.get('ignored_instances')
        self.truth: dict[str, Any] = {}  # Stays empty without annotations.
        if truth is not None and 'bboxes' in truth:
            self.truth = {
                'img_id': img_id,
                'img_path': data.get('img_path'),
                'bboxes': _copy(truth['bboxes']),
                'labels': _copy(truth.get('labels')),
            }
            if ignored is not None and 'bboxes' in ignored and not _is_empty(ignored['bboxes']):
                self.truth['bboxes_ignore'] = _copy(ignored['bboxes'])
                self.truth['labels_ignore'] = _copy(ignored.get('labels'))


def _is_empty(boxes: Any) -> bool:
    return boxes.numel() == 0 if hasattr(boxes, 'numel') else np.size(boxes) == 0


def _copy(value: Any) -> Any:
    """A copy in host memory, so that whatever later happens to the tensor changes no figure."""
    try:
        return (value.cpu() if value.is_cuda else value).numpy().copy()
    except (AttributeError, RuntimeError, TypeError):  # Another device, bfloat16, a gradient…
        return value if value is None or isinstance(value, list) else as_array(value).copy()


def ensure_ids(samples: Sequence[Sample]) -> None:
    """Where ids are absent, repeated or of mixed types, make ones that sort in the given order."""
    ids = [sample.prediction['img_id'] for sample in samples]
    if set(map(type, ids)) in ({str}, {int}) and len(set(ids)) == len(ids):
        return
    for number, (sample, img_id) in enumerate(zip(samples, ids)):
        name = f'#{number:0{len(str(len(ids)))}}' + ('' if img_id is None else f' ({img_id})')
        sample.prediction['img_id'] = name
        if sample.truth:
            sample.truth['img_id'] = name


def resize_warning(samples: Sequence[Sample], result: Result) -> str | None:
    """A message if little matches, and much more does once the ground truth is scaled back."""
    if not result.curve.at(-np.inf).recall < 0.5:
        return None
    scaled = [
        (sample, factor)
        for sample in samples[:: len(samples) // _RESIZE_SAMPLE + 1]
        if sample.truth and sample.scale_factor is not None and len(sample.truth['labels'])
        for factor in [np.resize(as_array(sample.scale_factor).astype(float), 2)]
        if (factor != 1).any() and (factor > 0).all()
    ]
    if not scaled:
        return None

    def hits(scale_back: bool) -> float:
        truths = []
        for sample, factor in scaled:
            quads = corners(checked_boxes(sample.truth['bboxes'], 'bboxes'))
            quads = quads / np.tile(factor, 4) if scale_back else quads
            truths.append({**sample.truth, 'bboxes': quads})
        return evaluate([s.prediction for s, _ in scaled], truths, result.classes).metrics['tp']

    before, after = hits(False), hits(True)
    # An untrained model matches a few boxes by chance either way.
    objects = sum(len(sample.truth['labels']) for sample, _ in scaled)
    if after <= 2 * before or after < 0.1 * objects:
        return None
    return (
        f'The ground truth seems to be resized while the predictions are not: in {len(scaled)} '
        f'images {before:.0f} objects match, and {after:.0f} do once scale_factor is undone. '
        'These figures are then wrong. In the test pipeline, put LoadAnnotations after Resize.'
    )
