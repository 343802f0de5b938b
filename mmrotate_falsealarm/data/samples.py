"""What the hosts produce, live or from a pickle, as the records that ``evaluate`` takes."""

from __future__ import annotations

import os
from dataclasses import replace
from typing import Any, Callable, Mapping, Sequence

import numpy as np

from ..messages import InputError
from .arrays import as_array, copied
from .columns import Images, numbered
from .packing import pack_ground_truths, pack_predictions, plain_value
from .sides import Side


class Sample:
    """One image. Not a tuple or dict, which mmengine would walk in search of tensors."""

    __slots__ = ('is_flipped', 'path', 'prediction', 'scale_factor', 'shape', 'truth')

    def __init__(
        self,
        data: Mapping[str, Any],
        masks: Callable[[Any], Any] | None = None,
        true_masks: bool = False,
    ) -> None:
        """``masks`` gives what is kept of an image's masks, if they are wanted."""
        img_id = data.get('img_id')
        if type(img_id) is not str:
            img_id = plain_value(img_id)
        self.path, self.shape = data.get('img_path'), data.get('ori_shape')
        self.scale_factor, self.is_flipped = data.get('scale_factor'), bool(data.get('flip'))
        predicted = data.get('pred_instances')
        if predicted is None:
            raise InputError(f'image {img_id!r} has no pred_instances: is the model a detector?')
        self.prediction = {
            'img_id': img_id,
            'bboxes': copied(predicted.get('bboxes')),
            'scores': copied(predicted.get('scores')),
            'labels': copied(predicted.get('labels')),
        }
        if masks and predicted.get('masks') is not None:
            self.prediction['masks'] = masks(predicted['masks'])
            if predicted.get('mask_scores') is not None:
                self.prediction['mask_scores'] = copied(predicted['mask_scores'])
        truth, ignored = data.get('gt_instances'), data.get('ignored_instances')
        self.truth: dict[str, Any] = {}  # Stays empty without annotations.
        if truth is not None and 'bboxes' in truth:
            self.truth = {
                'img_id': img_id,
                'bboxes': copied(truth['bboxes']),
                'labels': copied(truth.get('labels')),
            }
            if ignored is not None and 'bboxes' in ignored and not _is_empty(ignored['bboxes']):
                self.truth['bboxes_ignore'] = copied(ignored['bboxes'])
                self.truth['labels_ignore'] = copied(ignored.get('labels'))
        if masks and true_masks:
            for suffix, given in (('', truth), ('_ignore', ignored)):
                if given is not None and f'bboxes{suffix}' in self.truth and 'masks' in given:
                    self.truth[f'masks{suffix}'] = masks(given['masks'])


def _is_empty(boxes: Any) -> bool:
    return boxes.numel() == 0 if hasattr(boxes, 'numel') else np.size(boxes) == 0


def sides_of(samples: Sequence[Sample], classes: Any) -> tuple[Side | None, Side]:
    """The ground truth, if every sample has it, and the predictions."""
    paths = [s.path if isinstance(s.path, (str, os.PathLike)) else None for s in samples]
    ids = [sample.prediction['img_id'] for sample in samples]
    predictions, truth = pack_predictions([sample.prediction for sample in samples], classes), None
    images = Images.of(ids, paths, _pairs([sample.shape for sample in samples])[:, ::-1]).in_order()
    if all(sample.truth for sample in samples):
        truth = replace(pack_ground_truths([s.truth for s in samples], classes), images=images)
    return truth, replace(predictions, images=images)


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


def scale_factors_of(samples: Sequence[Sample]) -> dict[Any, Any]:
    """By id, the x and y factors of the images that were resized for the model."""
    factors = _pairs([sample.scale_factor for sample in samples])
    resized = np.flatnonzero((factors > 0).all(axis=1) & (factors != 1).any(axis=1))
    return {samples[k].prediction['img_id']: factors[k] for k in resized.tolist()}


def _pairs(values: list[Any]) -> np.ndarray:
    """(n, 2): the first two numbers of each value, with NaN for None."""
    known: dict[Any, int] = {}  # Most images of a set have the same few shapes.
    rows = [v if type(v) is tuple or v is None else tuple(as_array(v).flat) for v in values]
    numbers = numbered(rows, known)
    pairs = [np.resize(np.array(row or np.nan, float), 2) for row in known]
    return np.reshape(pairs, (-1, 2))[numbers]


def from_class_arrays(entry: Any, number: int, with_masks: bool) -> dict[str, Any]:
    """One image's result in MMRotate 0.3.x or MMDetection 2.x, with its number of ``classes``."""
    if isinstance(entry, dict):
        entry = entry.get('ins_results')
    of_masks = {}
    if isinstance(entry, tuple) and entry and isinstance(entry[0], list):
        entry, *rest = entry  # (boxes, masks), where the latter may be (masks, their scores).
        parts = rest[0] if rest and isinstance(rest[0], tuple) else rest[:1]
        if with_masks:
            for key, by_class in zip(('masks', 'mask_scores'), parts):
                of_masks[key] = [item for items in by_class for item in items]
    if not isinstance(entry, (list, tuple)) or not all(
        hasattr(array, '__array__') for array in entry
    ):
        raise InputError(f'entry {number}: expected one array of boxes for each class')
    arrays = [np.asarray(array) for array in entry]
    # Without any box, the first array may still say how wide the boxes would be.
    empty = arrays[0] if arrays and arrays[0].ndim == 2 else np.empty((0, 6))
    rows = np.concatenate([array for array in arrays if array.size] or [empty])
    if rows.ndim != 2 or rows.shape[1] == 0:
        raise InputError(f'entry {number}: expected rows of a box and a score')
    labels = np.repeat(np.arange(len(arrays)), [len(array) for array in arrays])
    return dict(
        of_masks, bboxes=rows[:, :-1], scores=rows[:, -1], labels=labels, classes=len(arrays)
    )
