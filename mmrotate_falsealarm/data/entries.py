"""One image's predictions or ground truth as other libraries hold them, turned into our record.

None of those libraries is imported. Their objects are known by their attributes.
"""

from __future__ import annotations

import difflib
import os
from dataclasses import replace
from functools import lru_cache
from typing import Any, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..messages import InputError, suggestion
from .columns import OPTIONAL_FIELDS, Side
from .names import MAX_CLASSES, checked_classes, class_finder
from .records import Record, as_array, pack_ground_truths, pack_predictions, plain_id

_OF_BOXES = ('bboxes', 'labels', *OPTIONAL_FIELDS.values())
MASK_FIELDS = ('masks', 'masks_ignore')
BOX_FIELDS = ('scores', 'mask_scores', *_OF_BOXES, *(f'{name}_ignore' for name in _OF_BOXES))
IMAGE_FIELDS = ('img_id', 'img_path', 'width', 'height', 'gsd', 'images_complete')
_OTHER_NAMES = {
    **{'boxes': 'bboxes', 'class_labels': 'labels', 'area': 'areas', 'is_difficult': 'difficult'},
    **{'is_crowd': 'iscrowd', 'crowd': 'iscrowd', 'image_id': 'img_id', 'image_path': 'img_path'},
}
_KNOWN = (*BOX_FIELDS, *MASK_FIELDS, *IMAGE_FIELDS, *_OTHER_NAMES, 'ignore', 'ignore_flag')
_HARMLESS = (
    'mask',
    'weight',
    'weights',
    'label_names',
    'image',
    'images',
    'text_labels',
    'img_idx',
)


class ClassList:
    """The classes, and the labels that stand for them in a program's records.

    Args:
        given: A list in label order, or ``{label: name}``, in which labels may share a name.
    """

    def __init__(self, given: Any) -> None:
        self._lookup: np.ndarray | None = None
        if isinstance(given, Mapping):
            if not all(str(key).isdecimal() and int(key) < MAX_CLASSES for key in given):
                raise InputError(f'classes must be a list or {{label: name}}, found {given!r:.80}')
            by_label = dict(sorted((int(key), str(name)) for key, name in given.items()))
            self.names = checked_classes(dict.fromkeys(by_label.values()).keys())
            place = {name: number for number, name in enumerate(self.names)}
            self._lookup = np.full(max(by_label) + 1, -1)
            self._lookup[list(by_label)] = [place[name] for name in by_label.values()]
        else:
            self.names = checked_classes(given)
            by_label = dict(enumerate(self.names))
        self.by_label = by_label
        self._labels = {name: label for label, name in by_label.items()}

    def label_of(self, name: str) -> int:
        """-1 for a name that is no class."""
        if name not in self._labels:
            place = class_finder(self.names)(name)
            self._labels[name] = self._labels[self.names[place]] if place >= 0 else -1
        return self._labels[name]

    def predictions(self, records: Iterable[Record]) -> Side:
        return self._in_list_order(pack_predictions(records))

    def truth(self, records: Iterable[Record]) -> Side:
        given = pack_ground_truths(
            records, len(self.names if self._lookup is None else self._lookup)
        )
        side = self._in_list_order(given)
        for row in np.flatnonzero(side.boxes.label < 0)[:1]:
            raise InputError(
                f'image {side.images.ids[side.boxes.image[row]]!r}, ground truth labels: '
                f'{given.boxes.label[row]} is not among the labels of classes'
            )
        return side

    def _in_list_order(self, side: Side) -> Side:
        lookup = self._lookup
        return side if lookup is None else replace(side, boxes=side.boxes.relabelled(lookup))


def as_records(entries: Any, side: str, classes: ClassList) -> list[Record]:
    """With our keys, and with numbers as labels. ``side`` names the argument, for messages."""
    if isinstance(entries, (str, Mapping)) or not isinstance(entries, Iterable) or _is_one(entries):
        raise InputError(f'{side} must be a list of dicts, one for each image')
    if isinstance(entries, list) and _are_ours(entries):  # A stream may not fit into memory.
        return list(entries)
    records = []
    for number, entry in enumerate(entries):
        try:
            records.append(_as_record(entry, classes))
        except InputError as error:
            raise InputError(f'{side}[{number}]: {error}') from None
    return records


def _are_ours(entries: list[Any]) -> bool:
    """Whether none needs a change. That is much quicker to see for all than for each."""
    try:
        return (
            set(map(type, entries)) == {dict}
            and not any(map(_renamed, layouts := set(map(tuple, entries))))
            and all(
                dtype.kind in 'iuf'
                for field in {'labels', 'labels_ignore'} & set().union(*layouts)
                for dtype in {entry[field].dtype for entry in entries}
            )
        )
    except (InputError, KeyError, AttributeError):
        return False


def _is_one(entries: Any) -> bool:
    """These can be iterated over too, but not image by image."""
    return any(hasattr(entries, name) for name in ('xyxy', 'orig_shape', 'columns'))


def _as_record(entry: Any, classes: ClassList) -> Record:
    if type(entry) is not dict:
        entry = _fields_of(entry, classes)
    if renamed := _renamed(tuple(entry)):
        entry = {renamed.get(key, key): value for key, value in entry.items()}
    for field in ('labels', 'labels_ignore'):
        if _are_names(names := entry.get(field)):
            labels = list(map(classes.label_of, map(str, names)))
            if -1 in labels:
                name = str(list(names)[labels.index(-1)])
                raise InputError(
                    f'{field}: {name!r} is not a class{suggestion(name, classes.names)}'
                )
            entry = {**entry, field: np.array(labels)}
    return entry


def _are_names(labels: Any) -> bool:
    is_plain = isinstance(labels, (list, tuple))
    may_be = is_plain or getattr(getattr(labels, 'dtype', None), 'kind', '') in ('U', 'O', 'T')
    return (
        may_be
        and np.ndim(labels if not is_plain else ()) == 1
        and isinstance(next(iter(labels), 0), str)
    )


@lru_cache(maxsize=256)
def _renamed(keys: tuple[Any, ...]) -> dict[str, str]:
    """The usual other names among these keys. One that is nearly ours would be lost in silence."""
    renamed = {key: _OTHER_NAMES[key] for key in keys if key in _OTHER_NAMES}
    meant = [renamed.get(key, key) for key in keys]
    for key, ours in renamed.items():
        if meant.count(ours) > 1 and ours != 'img_id':
            raise InputError(f'{key} and another key both give {ours}: keep one')
    for key in map(str, set(meant) - {*BOX_FIELDS, *MASK_FIELDS, *IMAGE_FIELDS, *_HARMLESS}):
        for near in difflib.get_close_matches(key.lower(), _KNOWN, n=1, cutoff=0.8):
            ours = 'bboxes_ignore' if near.startswith('ignore') else _OTHER_NAMES.get(near, near)
            if ours not in meant:
                raise InputError(
                    f'the key {key!r} is not read; did you mean {ours!r}? Rename or remove it.'
                )
    return {key: ours for key, ours in renamed.items() if ours not in keys}


def _fields_of(entry: Any, classes: ClassList) -> dict[str, Any]:
    if hasattr(entry, 'orig_shape') and hasattr(entry, 'obb'):
        return _of_results(entry, classes)
    if hasattr(entry, 'xyxy') and hasattr(entry, 'class_id'):
        return _of_detections(entry)
    if hasattr(entry, 'items'):
        return dict(entry.items())
    raise InputError(f'expected a dict, Detections or Results, found {type(entry).__name__}')


def _of_results(results: Any, classes: ClassList) -> dict[str, Any]:
    """Ultralytics'. The model's names decide, if they are those of the classes at all."""
    boxes = results.boxes if results.obb is None else results.obb
    if boxes is None:
        raise InputError('these Results hold no boxes: is the model a detector?')
    labels = np.array(boxes.cls.tolist(), int)
    by_name = {label: classes.label_of(str(name)) for label, name in results.names.items()}
    if max(by_name.values(), default=-1) >= 0:
        labels = np.array([by_name.get(label, -1) for label in labels.tolist()], int)
    height, width = results.orig_shape
    coords = boxes.xyxy if results.obb is None else boxes.xywhr
    path = results.path if results.path and os.path.isfile(results.path) else None
    about = dict(width=width, height=height, img_path=path, _is_xyxy=True)
    if results.masks is not None:
        about['masks'] = _MasksOfResults(results)
    return dict(about, bboxes=coords, labels=labels, scores=boxes.conf)


class _MasksOfResults:
    """Their pixels are those of the model's input, which has the image in its middle, scaled to
    fit. They are brought back to the image's only if they are read."""

    def __init__(self, results: Any) -> None:
        self._planes, self._size = results.masks.data, tuple(results.orig_shape)

    def __len__(self) -> int:
        return len(self._planes)

    def __iter__(self) -> Iterator[Any]:
        sides = list(zip(self._planes.shape[1:], self._size))
        scale = min(theirs / ours for theirs, ours in sides)
        places = [
            ((np.arange(ours) + 0.5) * scale).astype(int) + (theirs - round(ours * scale)) // 2
            for theirs, ours in sides
        ]
        rows, columns = (place.clip(0, theirs - 1) for place, (theirs, _) in zip(places, sides))
        return (plane[np.ix_(rows, columns)] for plane in as_array(self._planes))


def _with_size(record: Record) -> Record:
    """A stack of masks shows the size of its image, even an empty one."""
    shape: Any = getattr(record.get('masks'), 'shape', ())
    return (
        {'height': shape[-2], 'width': shape[-1], **record}
        if len(shape) > 2 and min(shape[-2:])
        else record
    )


def with_needed_masks(
    predictions: Sequence[Record], truths: Sequence[Record], iou_type: str | None
) -> tuple[list[Record], list[Record], bool]:
    """Less the masks that stand beside the boxes that are scored, and whether to say so."""
    having = [record for record in predictions if record.get('masks') is not None]
    if iou_type == 'segm' or any(record.get('bboxes') is None for record in having):
        return list(predictions), list(map(_with_size, truths)), False

    def boxes_alone(record: Record) -> Record:
        is_kept = 'masks' not in record or record.get('bboxes') is None
        return record if is_kept else {k: v for k, v in record.items() if k not in MASK_FIELDS}

    sides = (list(map(boxes_alone, records)) for records in (predictions, truths))
    return next(sides), next(sides), bool(having) and iou_type is None


def _of_detections(detections: Any) -> dict[str, Any]:
    """supervision's, which keeps an oriented box's corners and the names among its ``data``."""
    data, count = detections.data, len(detections.xyxy)
    coords = np.reshape(data['xyxyxyxy'], (count, 8)) if 'xyxyxyxy' in data else detections.xyxy
    fields = dict(
        bboxes=coords,
        labels=data.get('class_name', detections.class_id),
        scores=detections.confidence,
    )
    fields = {key: value if count else np.empty(0) for key, value in fields.items()}
    further = {
        key: data[key] for key in ('iscrowd', 'is_crowd', 'area', 'difficult') if key in data
    }
    further.update({} if detections.mask is None else {'masks': detections.mask})
    return dict(fields, **further, _is_xyxy=True)


def side_by_side(
    predictions: Sequence[Record], truths: Sequence[Record], first: int = 0
) -> tuple[list[Record], list[Record]]:
    """Two lists with an entry for each image, each with its id. Without one, it gets a number."""
    if len(predictions) != len(truths):
        raise InputError(
            f'there are predictions for {len(predictions)} images and ground truth for '
            f'{len(truths)}. Give one entry for each image on both sides, in the same order.'
        )
    sides: tuple[list[Record], list[Record]] = [], []
    for number, (found, truth) in enumerate(zip(predictions, truths), first):
        ids = [
            plain_id(record['img_id'])
            for record in (truth, found)
            if record.get('img_id') is not None
        ]
        if len(ids) > 1 and ids[0] != ids[1]:
            raise InputError(
                f'the predictions of image {ids[1]!r} stand beside the ground truth of {ids[0]!r}'
            )
        known = {key: found[key] for key in ('img_path', 'width', 'height') if key in found}
        sides[0].append({**found, 'img_id': ids[0] if ids else number})
        sides[1].append({**known, **truth, 'img_id': ids[0] if ids else number})
    return sides
