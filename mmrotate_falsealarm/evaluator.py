"""The door for any training loop. It needs no torch."""

from __future__ import annotations

import copy
import logging
import sys
from typing import Any, Dict, Iterable, Mapping

import numpy as np

from . import pipeline
from .data.arrays import Record, copied
from .data.columns import Boxes
from .data.entries import BOX_FIELDS, IMAGE_FIELDS, OPEN_FIELDS, Entries, side_by_side
from .data.masks import MASK_FIELDS, compact, with_needed_masks
from .data.packing import plain_value
from .data.properties import check_columns
from .messages import InputError
from .options import parse_options
from .results import Doubted, Result
from .text.wording import notes_of

Collected = Dict[Any, 'tuple[Record, Record]']  # Each image's predictions and ground truth, by id.


class Evaluator:
    """Collects batches, and gives the result of :func:`evaluate` on all of them.

    Args:
        classes: The names in label order, or ``{label: name}``.
        box_format: Of boxes with four numbers: ``'xyxy'``, ``'xywh'`` or ``'cxcywh'``.
        **options: See ``docs/options.md``.
    """

    def __init__(self, classes: Any, box_format: str = 'xyxy', **options: Any) -> None:
        self._entries = Entries(classes, parse_options(options), box_format)
        self.reset()

    def reset(self) -> None:
        """Forget all images, as before the next epoch."""
        self._images: Collected = {}
        self._has_ids: bool | None = None

    def update(self, predictions: Iterable[Any], targets: Iterable[Any]) -> None:
        """Add one batch: two lists with an entry for each image."""
        entries = self._entries
        found = entries.records(predictions, 'predictions')
        truths = entries.records(targets, 'targets')
        with_ids = {
            any(record.get('img_id') is not None for record in two) for two in zip(found, truths)
        }
        found, truths = side_by_side(found, truths, len(self._images))
        found, truths = with_needed_masks(found, truths, entries.options.iou_type)
        found, truths = list(map(_kept, found)), list(map(_kept, truths))
        if any(map(_may_be_ragged, (*found, *truths))):
            entries.sides(truths, found)
        elif truths and not self._images:  # A fault in every image shows now, and not in an hour.
            entries.sides(truths[:1], found[:1])
        if not self._images and entries.options.named_columns and truths:
            self._check_columns(entries.sides(truths, found)[0].boxes)
        self._add(list(zip(found, truths)), with_ids)

    def _check_columns(self, objects: Boxes) -> None:
        """Where the targets have none of their own, a name that is not built in is a slip."""
        if len(objects) and not objects.attributes:
            check_columns(objects, self._entries.options, are_frames=True)

    def merge(self, other: Evaluator) -> None:
        """Add the images of another evaluator, as if they had come after these."""
        ours, theirs = self._entries, other._entries
        if (ours.classes, ours.options) != (theirs.classes, theirs.options):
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
        sides = self._entries.sides(truths, found)
        evaluation = pipeline.evaluate(*sides, self._entries.options, withhold=True)
        for sentence in notes_of(evaluation):
            if sentence.is_warning:  # A loop may read nothing but the figures.
                logging.getLogger(__package__).warning(sentence)
        return Doubted(evaluation) if evaluation.data.doubt else Result(evaluation)

    def _add(self, images: list[tuple[Record, Record]], with_ids: set[Any]) -> None:
        """An image that comes again counts once, with its later predictions."""
        if len(with_ids := (with_ids | {self._has_ids}) - {None}) > 1:
            raise InputError('some images have an image_id and others have none: give it to all')
        added: Collected = {}
        for found, truth in images:
            img_id = truth['img_id']
            earlier = added.get(img_id) or self._images.get(img_id)
            if earlier and not _are_alike(earlier[1], truth):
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


def _copied_values(given: Any) -> Any:
    if isinstance(given, Mapping):
        return {name: _copied_values(values) for name, values in given.items()}
    return copied(given) if hasattr(given, 'detach') else copy.copy(given)


_KEEPERS: dict[str, Any] = {
    **dict.fromkeys(BOX_FIELDS, copied),
    **dict.fromkeys(MASK_FIELDS, compact),
    **dict.fromkeys(OPEN_FIELDS, _copied_values),
    **dict.fromkeys(IMAGE_FIELDS, plain_value),
}


def _kept(record: Record) -> Record:
    """A copy of only what is scored."""
    return {key: _KEEPERS[key](value) for key, value in record.items() if key in _KEEPERS}


def _may_be_ragged(record: Record) -> bool:
    boxes = record.get('bboxes')
    return not isinstance(boxes, np.ndarray) or boxes.dtype.hasobject


def _are_alike(one: Any, other: Any) -> bool:
    """Of two records, or of their parts."""
    if isinstance(one, Mapping) and isinstance(other, Mapping):
        keys = (one.keys() | other.keys()) - {*IMAGE_FIELDS}
        return all(_are_alike(one.get(key, ()), other.get(key, ())) for key in keys)
    if all(isinstance(part, (list, tuple)) or np.ndim(part) for part in (one, other)):
        return len(one) == len(other) and all(map(_are_alike, one, other))
    return bool(np.all(one == other)) or (one != one and other != other)
