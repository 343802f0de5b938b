"""The door for any training loop. It needs no torch."""

from __future__ import annotations

import logging
import sys
from typing import Any, Dict, Iterable

import numpy as np

from .api import doubt_about
from .data.entries import (
    BOX_FIELDS,
    IMAGE_FIELDS,
    MASK_FIELDS,
    ClassList,
    as_records,
    side_by_side,
    with_needed_masks,
)
from .data.masks import compact
from .data.pairing import pair
from .data.records import Record
from .data.samples import copied
from .data.selection import relabelling
from .geometry.shapes import BOX_FORMATS
from .messages import InputError, note, warning
from .option_types import one_of
from .options import parse_options
from .report.results import Doubted, Result
from .stats.evaluation import Evaluation

Collected = Dict[Any, 'tuple[Record, Record]']  # Each image's predictions and ground truth, by id.


class Evaluator:
    """Collects batches, and gives the result of :func:`evaluate` on all of them.

    Args:
        classes: The names in label order, or ``{label: name}``.
        box_format: Of boxes with four numbers: ``'xyxy'``, ``'xywh'`` or ``'cxcywh'``.
        **options: See ``docs/options.md``.
    """

    def __init__(self, classes: Any, box_format: str = 'xyxy', **options: Any) -> None:
        self._classes, self._options = ClassList(classes), parse_options(options)
        self._box_format = one_of(*BOX_FORMATS).check('box_format', box_format)
        relabelling(self._classes.names, self._options)
        self.reset()

    def reset(self) -> None:
        """Forget all images, as before the next epoch."""
        self._images: Collected = {}
        self._has_ids: bool | None = None
        self._drops_masks = False

    def update(self, predictions: Iterable[Any], targets: Iterable[Any]) -> None:
        """Add one batch: two lists with an entry for each image."""
        found = as_records(predictions, 'predictions', self._classes)
        truths = as_records(targets, 'targets', self._classes)
        with_ids = {
            any(record.get('img_id') is not None for record in two) for two in zip(found, truths)
        }
        *sides, drops_masks = with_needed_masks(
            *side_by_side(found, truths, len(self._images)), self._options.iou_type
        )
        self._drops_masks |= drops_masks
        found, truths = (list(map(self._kept, records)) for records in sides)
        if truths and not self._images:  # A fault in every image shows now, and not in an hour.
            self._classes.predictions(found[:1]), self._classes.truth(truths[:1])
        self._add(list(zip(found, truths)), with_ids)

    def merge(self, other: Evaluator) -> None:
        """Add the images of another evaluator, as if they had come after these."""
        if (other._classes.by_label, other._options) != (self._classes.by_label, self._options):
            raise InputError(
                'only evaluators with the same classes, labels and options can be merged'
            )
        images = list(other._images.values())
        if not other._has_ids:
            numbered = enumerate(images, len(self._images))
            images = [({**a, 'img_id': k}, {**b, 'img_id': k}) for k, (a, b) in numbered]
        self._add(images, {other._has_ids})

    def compute(self, gather: bool = True) -> Result:
        """The result so far. Under ``torch.distributed``, every process must call this, and gets
        that of all their images; with ``gather=False`` it gets that of its own."""
        images = (self._gathered() if gather else self)._images
        if not images:
            raise InputError('there is nothing to compute: call update first')
        found, truths = zip(*images.values())
        classes, options = self._classes, self._options
        data = pair(classes.truth(truths), classes.predictions(found), classes.names, options)
        data.notes.extend([note('masks_unscored')] * self._drops_masks)
        evaluation = Evaluation(data, options)
        if doubt := doubt_about(data, options, self._box_format):
            # A guess must not end a training, and figures that are in doubt must not be logged.
            logging.getLogger(__package__).warning(told := warning('doubt_in_run', doubt=doubt))
            return Doubted(evaluation, told)
        if evaluation.left_out:  # A loop may read nothing but the figures.
            logging.getLogger(__package__).warning(warning('left_out', count=evaluation.left_out))
        return Result(evaluation)

    def _kept(self, record: Record) -> Record:
        """A copy of only what is scored, with horizontal boxes as corners."""
        kept = {key: copied(record[key]) for key in record.keys() & _BOX_FIELDS}
        kept.update({key: compact(record[key]) for key in MASK_FIELDS if key in record})
        for key in record.keys() & _IMAGE_FIELDS:
            kept[key] = record[key].item() if hasattr(record[key], 'item') else record[key]
        for key in ('bboxes', 'bboxes_ignore') if self._box_format != 'xyxy' else ():
            if np.shape(kept.get(key, ()))[1:] == (4,) and '_is_xyxy' not in record:
                kept[key] = BOX_FORMATS[self._box_format](np.asarray(kept[key], float))
        return kept

    def _add(self, images: list[tuple[Record, Record]], with_ids: set[Any]) -> None:
        """An image that comes again counts once, with its later predictions."""
        if len(with_ids := (with_ids | {self._has_ids}) - {None}) > 1:
            raise InputError('some images have an image_id and others have none: give it to all')
        added: Collected = {}
        for found, truth in images:
            img_id = truth['img_id']
            if (earlier := added.get(img_id) or self._images.get(img_id)) and not _are_alike(
                earlier[1], truth
            ):
                raise InputError(
                    f'image {img_id!r} came again with other ground truth. Give each image an id '
                    'of its own, and call reset between epochs.'
                )
            added[img_id] = found, truth
        self._images.update(added)
        self._has_ids = next(iter(with_ids), None)

    def _gathered(self) -> Evaluator:
        group = sys.modules.get('torch.distributed')
        if not (
            group and group.is_available() and group.is_initialized() and group.get_world_size() > 1
        ):
            return self
        parts: list[Any] = [None] * group.get_world_size()
        group.all_gather_object(parts, self)
        if any(part._has_ids is False for part in parts):  # Raised by all, so that none waits.
            raise InputError(
                'with several processes, each target needs an image_id, because samplers repeat '
                'images to fill the last batch'
            )
        for part in parts[1:]:
            parts[0].merge(part)
        return parts[0]


_BOX_FIELDS, _IMAGE_FIELDS = frozenset(BOX_FIELDS), frozenset(IMAGE_FIELDS)


def _are_alike(one: Record, other: Record) -> bool:
    fields = ('bboxes', 'labels', 'bboxes_ignore', 'iscrowd')
    return all(np.array_equal(one.get(key, ()), other.get(key, ())) for key in fields)
