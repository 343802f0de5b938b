"""From the entries that a program gives, one for each image, to the two sides."""

from __future__ import annotations

import difflib
from dataclasses import replace
from functools import lru_cache
from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from ..geometry.shapes import BOX_FORMATS
from ..messages import InputError, suggestion
from ..option_types import one_of
from ..options import Options
from .arrays import Record
from .frames import frame_id
from .libraries import of_detections, of_results, with_our_boxes
from .masks import MASK_FIELDS
from .names import class_finder, class_list, names_by_label
from .packing import pack_ground_truths, pack_predictions, plain_value
from .selection import relabelling
from .sides import IMAGE_COLUMNS, OPTIONAL_FIELDS, Doubts, Side

_OF_BOXES = ('bboxes', 'labels', *OPTIONAL_FIELDS.values())
BOX_FIELDS = ('scores', 'mask_scores', *_OF_BOXES, *(f'{name}_ignore' for name in _OF_BOXES))
IMAGE_FIELDS = (
    'img_id',
    'img_path',
    'width',
    'height',
    'gsd',
    'images_complete',
    'normalised',
    'plane',
    *IMAGE_COLUMNS,
)
OPEN_FIELDS = (
    'attributes',
    'attributes_ignore',
    'polygons',
    'polygons_ignore',
    'track',
    'track_ignore',
)
_OTHER_NAMES = {
    **{'boxes': 'bboxes', 'class_labels': 'labels', 'area': 'areas', 'is_difficult': 'difficult'},
    **{'is_crowd': 'iscrowd', 'crowd': 'iscrowd', 'image_id': 'img_id', 'image_path': 'img_path'},
    **{'tracks': 'track', 'track_ids': 'track', 'track_id': 'track', 'tracker_id': 'track'},
}
_KNOWN = (
    *BOX_FIELDS,
    *OPEN_FIELDS,
    *MASK_FIELDS,
    *IMAGE_FIELDS,
    *_OTHER_NAMES,
    'ignore',
    'ignore_flag',
)
_HARMLESS = (
    'mask',
    'polygon',
    'place',
    'plate',
    'lane',
    'lanes',
    'weight',
    'weights',
    'label_names',
    'image',
    'images',
    'text_labels',
    'img_idx',
    *('frame_id', 'frame_idx', 'video_id', 'name', 'names', 'trace'),
)


class Entries:
    """Turns what a program gives into records, and those into the two sides.

    Args:
        classes: A list in label order, or ``{label: name}``.
        box_format: In which the program wrote its boxes of four numbers.
    """

    def __init__(self, classes: Any, options: Options, box_format: str = 'xyxy') -> None:
        self.classes, self.options = names_by_label(classes), options
        relabelling(class_list(self.classes), options)  # A wrong name fails before any data comes.
        self.box_format: str = one_of(*BOX_FORMATS).check('box_format', box_format)
        self._labels = {name: label for label, name in enumerate(self.classes) if name is not None}

    def label_of(self, name: str) -> int:
        """-1 for a name that is no class."""
        if name not in self._labels:
            names = class_list(self.classes)
            place = class_finder(names)(name)
            self._labels[name] = self._labels[names[place]] if place >= 0 else -1
        return self._labels[name]

    def records(self, entries: Any, side: str) -> list[Record]:
        """With our keys, and with numbers as labels. ``side`` names the argument, for messages."""
        is_list = isinstance(entries, Iterable) and not isinstance(entries, (str, Mapping))
        if not is_list or _is_one(entries):
            raise InputError(f'{side} must be a list of dicts, one for each image')
        if self.box_format == 'xyxy' and isinstance(entries, list) and _are_ours(entries):
            return _with_frame_ids(entries)  # Not a stream, which may not fit into memory.
        records = []
        for number, entry in enumerate(entries):
            try:
                records.append(self._record(entry))
            except InputError as error:
                img_id = (
                    entry.get('img_id', entry.get('image_id')) if hasattr(entry, 'get') else None
                )
                image = '' if img_id is None else f' (image {plain_value(img_id)!r})'
                raise InputError(f'{side}[{number}]{image}: {error}') from None
        return _with_frame_ids(records)

    def _record(self, entry: Any) -> Record:
        box_format = self.box_format
        if type(entry) is dict or hasattr(entry, 'items'):
            entry = dict(entry if type(entry) is dict else entry.items())
        elif hasattr(entry, 'orig_shape') and hasattr(entry, 'obb'):
            entry, box_format = of_results(entry, self.label_of), 'xyxy'
        elif hasattr(entry, 'xyxy') and hasattr(entry, 'class_id'):
            entry, box_format = of_detections(entry), 'xyxy'
        else:
            raise InputError(
                f'expected a dict, Detections or Results, found {type(entry).__name__}'
            )
        if entry.keys() == {'image_id'}:  # So torchvision's COCO wrapper gives an empty image.
            entry.update(bboxes=[], labels=[])
        if renamed := _renamed(tuple(entry)):
            entry = {renamed.get(key, key): value for key, value in entry.items()}
        for key in ('labels', 'labels_ignore'):
            if key in entry and _are_names(names := entry[key]):
                entry[key] = np.array([self._known_label(str(name), key) for name in names])
        for key in ('bboxes', 'bboxes_ignore'):
            if entry.get(key) is not None:
                entry.update(with_our_boxes(entry, key, box_format))
        return entry

    def _known_label(self, name: str, key: str) -> int:
        if (label := self.label_of(name)) < 0:
            hint = suggestion(name, class_list(self.classes))
            raise InputError(f'{key}: {name!r} is not a class{hint}')
        return label

    def sides(self, truths: Iterable[Record], found: Iterable[Record]) -> tuple[Side, Side]:
        sides = 'detections', 'objects'
        doubts = Doubts(
            numbered_classes=True,
            frame_offset=0,
            angles=dict.fromkeys(sides, 'radians'),
            box_formats=dict.fromkeys(sides, self.box_format),
        )
        truth = pack_ground_truths(truths, self.classes)
        return truth, replace(pack_predictions(found, self.classes), doubts=doubts)


def _with_frame_ids(records: list[Any]) -> list[Record]:
    if not (records and {'video', 'frame'} <= records[0].keys()):
        return list(records)
    named = ((own, map(plain_value, (own.get('video'), own.get('frame')))) for own in records)
    return [own if 'img_id' in own else {**own, 'img_id': frame_id(*two)} for own, two in named]


def _are_ours(entries: list[Any]) -> bool:
    """Whether none needs a change. That is much quicker to see for all than for each."""
    try:
        return (
            set(map(type, entries)) == {dict}
            and not any(map(_renamed, layouts := set(map(tuple, entries))))
            and 'orig_size' not in set().union(*layouts)
            and {type(entry.get('bboxes')) for entry in entries} <= {np.ndarray, type(None)}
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


def _are_names(labels: Any) -> bool:
    is_text = getattr(getattr(labels, 'dtype', None), 'kind', '') in ('U', 'O', 'T')
    is_flat = isinstance(labels, (list, tuple)) or (is_text and np.ndim(labels) == 1)
    return is_flat and isinstance(next(iter(labels), 0), str)


@lru_cache(maxsize=256)
def _renamed(keys: tuple[Any, ...]) -> dict[str, str]:
    """The usual other names among these keys. One that is nearly ours would be lost in silence."""
    renamed = {key: _OTHER_NAMES[key] for key in keys if key in _OTHER_NAMES}
    meant = [renamed.get(key, key) for key in keys]
    for key, ours in renamed.items():
        if meant.count(ours) > 1 and ours != 'img_id':
            raise InputError(f'{key} and another key both give {ours}: keep one')
    for key in map(
        str, set(meant) - {*BOX_FIELDS, *OPEN_FIELDS, *MASK_FIELDS, *IMAGE_FIELDS, *_HARMLESS}
    ):
        for near in difflib.get_close_matches(key.lower(), _KNOWN, n=1, cutoff=0.8):
            ours = 'bboxes_ignore' if near.startswith('ignore') else _OTHER_NAMES.get(near, near)
            if ours not in meant:
                raise InputError(
                    f'the key {key!r} is not read; did you mean {ours!r}? Rename or remove it.'
                )
    return {key: ours for key, ours in renamed.items() if ours not in keys}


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
        given = truth.get('img_id'), found.get('img_id')
        ids = [plain_value(img_id) for img_id in given if img_id is not None]
        if len(ids) > 1 and ids[0] != ids[1]:
            raise InputError(
                f'the predictions of image {ids[1]!r} stand beside the ground truth of {ids[0]!r}'
            )
        known = {key: found[key] for key in IMAGE_FIELDS if key in found and key != 'normalised'}
        sides[0].append({**found, 'img_id': ids[0] if ids else number})
        sides[1].append({**known, **truth, 'img_id': ids[0] if ids else number})
    return sides
