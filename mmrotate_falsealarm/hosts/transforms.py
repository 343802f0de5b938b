"""Bringing ground truth and predictions into the pixels of the original image.

A detector undoes the resize in its predictions, and a TTA model the flip. Nothing undoes either in
the ground truth, if the pipeline loaded that before them.
"""

from __future__ import annotations

import copy
import re
from itertools import islice
from typing import Any, Mapping, NamedTuple

import numpy as np

from ..data.arrays import as_array
from ..data.samples import Sample
from ..geometry.shapes import centres
from ..messages import InputError
from .settings import ancestry

_LOAD, _RESIZE, _FLIP, _PAD = 'load', 'resize', 'flip', 'pad'
_MOVING = re.compile(
    'Crop|Rotate|Affine|Shift|Translate|Shear|Mosaic|MixUp|Expand|Letter|Perspective'
)
_STILL = re.compile('Load|Pack|Convert|Filter|Normalize')
_TRIAL_IMAGES = 3


class Pipeline(NamedTuple):
    """The steps of a test pipeline that matter, in their order."""

    steps: tuple[str, ...] = ()
    is_tta: bool = False

    @property
    def after_loading(self) -> range:
        first = self.steps.index(_LOAD) + 1 if _LOAD in self.steps else len(self.steps)
        return range(first, len(self.steps))

    def restore(self, sample: Sample, data: Mapping[str, Any]) -> None:
        """Undo what the pipeline did to one image's boxes."""
        resizes = [k for k, step in enumerate(self.steps) if step == _RESIZE]
        for k in reversed(self.after_loading):
            for key in sample.truth.keys() & {'bboxes', 'bboxes_ignore'}:
                if resizes and k == resizes[-1]:  # A detector, too, undoes only the last one.
                    sample.truth[key] = _unscaled(sample.truth[key], _stated(data, 'scale_factor'))
                elif self.steps[k] == _FLIP and _stated(data, 'flip'):
                    sample.truth[key] = _mirrored(sample.truth[key], data, self._size_at(k, data))
        if _FLIP in self.steps and not self.is_tta and _stated(data, 'flip'):
            k = self.steps.index(_FLIP)
            factor = _stated(data, 'scale_factor') if _RESIZE in self.steps[:k] else 1
            size = self._size_at(k, data) / factor
            sample.prediction['bboxes'] = _mirrored(sample.prediction['bboxes'], data, size)

    def _size_at(self, k: int, data: Mapping[str, Any]) -> np.ndarray:
        """The image's width and height when step ``k`` ran."""
        if not {_RESIZE, _PAD} & set(self.steps[k:]):
            return _stated(data, 'img_shape')[::-1]
        factor = _stated(data, 'scale_factor') if _RESIZE in self.steps[:k] else 1
        return np.round(_stated(data, 'ori_shape')[::-1] * factor)


def pipeline_of(dataset: Any, needs_truth: bool) -> Pipeline:
    """Read a data set's pipeline, and refuse one whose ground truth cannot be restored."""
    transforms, is_tta = _flattened(getattr(dataset, 'pipeline', None))
    steps: list[str] = []
    for place, transform in enumerate(transforms):
        name, names = type(transform).__name__, ' '.join(ancestry(transform))
        is_loaded = needs_truth and _LOAD in steps
        if 'LoadAnnotations' in names:
            steps.append(_LOAD)
        elif _MOVING.search(names) or not re.search('Resize|RandomFlip|Pad', names):
            may_move = is_loaded and not _STILL.match(name)
            if may_move and (_MOVING.search(names) or _moves_boxes(dataset, transforms, place)):
                raise InputError(
                    f'the test pipeline runs {name} after LoadAnnotations. It moves the ground '
                    'truth, and that cannot be undone, so the figures would be wrong. Remove it, '
                    'or put LoadAnnotations after it if the model undoes it in its predictions.'
                )
        elif 'Resize' in names:
            steps.append(_RESIZE)
        elif 'RandomFlip' in names:
            if np.sum(transform.prob or 0):
                steps.append(_FLIP)
        else:
            steps.append(_PAD)
    pipeline = Pipeline(tuple(step for step in steps if needs_truth or step != _LOAD), is_tta)
    moves_truth = {pipeline.steps[k] for k in pipeline.after_loading} - {_PAD}
    if pipeline.steps.count(_FLIP) > 1 and (moves_truth or not is_tta):
        raise InputError(
            'the test pipeline flips twice, and a sample records only one of the flips'
        )
    return pipeline if moves_truth or (_FLIP in steps and not is_tta) else Pipeline()


def _flattened(pipeline: Any) -> tuple[list[Any], bool]:
    """The transforms that the evaluated sample went through. Under TTA, that is the first view."""
    transforms, is_tta = [], False
    for transform in getattr(pipeline, 'transforms', None) or ():
        views = getattr(transform, 'subroutines', None)
        transforms += _flattened(views[0])[0] if views else [transform]
        is_tta |= bool(views)
    return transforms, is_tta


def _moves_boxes(dataset: Any, transforms: list[Any], place: int) -> bool:
    """Try a transform that we do not know on a few images."""
    infos = map(dataset.get_data_info, range(len(dataset)))
    for results in islice((info for info in infos if info.get('instances')), _TRIAL_IMAGES):
        places = []
        for transform in transforms[: place + 1]:
            results = transform(copy.copy(results)) if results else None
            if isinstance(results, dict) and 'gt_bboxes' in results:
                boxes = np.array(as_array(results['gt_bboxes']), float)
                points = centres(boxes).round(1).tolist() if boxes.size else []
                places.append(set(map(tuple, points)))
        if results and len(places) > 1 and not places[-1] <= places[-2]:
            return True
    return False


def _stated(data: Mapping[str, Any], key: str) -> Any:
    if data.get(key) is None:
        raise InputError(
            f'the pipeline resizes or flips the boxes, and undoing that needs {key!r}: add it to '
            'the meta_keys of PackDetInputs'
        )
    return data[key] if key.startswith('flip') else np.resize(as_array(data[key]).astype(float), 2)


def _unscaled(boxes: Any, factors: np.ndarray) -> np.ndarray:
    boxes = np.array(boxes, float)
    if boxes.size == 0 or boxes.shape[-1] != 5:
        return boxes / np.resize(factors, boxes.shape[-1])
    # MMRotate keeps a stretched box a rectangle, by a rule of its own. This is its inverse.
    (x, y), turned = factors, boxes[:, 4]
    angle = np.arctan2(np.sin(turned) / x, np.cos(turned) / y)
    cos, sin = np.cos(angle), np.sin(angle)
    sides = boxes[:, 2] / np.hypot(x * cos, y * sin), boxes[:, 3] / np.hypot(x * sin, y * cos)
    return np.column_stack([boxes[:, :2] / factors, *sides, angle])


def _mirrored(boxes: Any, data: Mapping[str, Any], size: np.ndarray) -> np.ndarray:
    boxes = np.array(boxes, float)
    axes = {'horizontal': [0], 'vertical': [1], 'diagonal': [0, 1]}[_stated(data, 'flip_direction')]
    if not boxes.size:
        return boxes
    for axis in axes:
        if boxes.shape[1] == 5:
            boxes[:, axis], boxes[:, 4] = size[axis] - boxes[:, axis], -boxes[:, 4]
        else:  # Reversed, so that a horizontal box keeps its smaller coordinate first.
            mirrored = size[axis] - boxes[:, axis::2]
            boxes[:, axis::2] = mirrored[:, ::-1] if boxes.shape[1] == 4 else mirrored
    return boxes
