"""From one dict for each image to flat columns, checked once, at the door."""

from __future__ import annotations

import math
from collections import Counter
from contextlib import suppress
from dataclasses import replace
from itertools import chain, compress
from typing import Any, Iterable, Mapping, Sequence

import numpy as np

from ..messages import InputError, some
from .arrays import (
    Record,
    Where,
    as_array,
    end_to_end,
    one_per_box,
    pack_boxes,
    pack_scores,
    refuse_rows,
)
from .columns import Boxes, Images, as_objects
from .names import MAX_CLASSES
from .sides import IMAGE_COLUMNS, OPTIONAL_FIELDS, Side


def pack_predictions(records: Iterable[Record], classes: Sequence[Any] | None = None) -> Side:
    """``classes`` has the name of each label, where that is known."""
    ids, listed = _listed(records, 'predictions')
    where, keys = _namer(ids, 'predictions'), _keys(listed)
    boxes, counts = _pack(listed, keys, '', where, None)
    scores = pack_scores(one_per_box(listed, 'scores', counts, where))
    problem = 'is not a finite number'
    refuse_rows(~np.isfinite(scores), scores, boxes.image, where, 'scores', problem)
    if 'mask_scores' in keys:
        given = [{'mask_scores': r.get('mask_scores', r['scores'])} for r in listed]
        mask_scores = pack_scores(one_per_box(given, 'mask_scores', counts, where))
        boxes = boxes.with_columns(mask_score=mask_scores)
    return _side(ids, listed, keys, replace(boxes, score=scores), classes)


def pack_ground_truths(records: Iterable[Record], classes: Sequence[Any] | None = None) -> Side:
    ids, listed = _listed(records, 'ground_truths')
    if not ids:
        raise InputError('ground_truths is empty: list every image that counts, empty ones too')
    where, keys = _namer(ids, 'ground truth'), _keys(listed)
    allowed = classes or range(MAX_CLASSES)
    boxes, _ = _pack(listed, keys, '', where, allowed)
    boxes = boxes.with_columns(ignored=boxes.get('crowd'))
    if keys & {'bboxes_ignore', 'labels_ignore', 'masks_ignore'}:
        ignored, _ = _pack(listed, keys, '_ignore', where, allowed)
        boxes = boxes.extended(ignored.with_columns(ignored=np.ones(len(ignored), bool)))
    return _side(ids, listed, keys, boxes, classes)


def _side(
    ids: list[Any], records: Sequence[Record], keys: set[str], boxes: Boxes, classes: Any
) -> Side:
    def column(key: str) -> list[Any] | None:
        return [record.get(key) for record in records] if key in keys else None

    try:
        sizes = [(r.get('width'), r.get('height')) for r in records] if 'width' in keys else None
        images = Images.of(ids, column('img_path'), sizes, column('gsd'))
    except (TypeError, ValueError) as error:
        raise InputError(f'width, height and gsd must be numbers ({error})') from None
    names = IMAGE_COLUMNS if {'video', 'frame'} <= keys else ('footprint',)
    own = {k: as_objects(list(map(plain_value, column(k) or ()))) for k in names if k in keys}
    images = images.with_columns(**own)
    plane = next(filter(None, column('plane') or ()), None)
    images = replace(images, complete=False not in (column('images_complete') or ()), plane=plane)
    return Side(images, boxes, classes, any(column('normalised') or ()) and boxes.are_small)


def plain_value(value: Any) -> Any:
    """Should it come as a NumPy or torch scalar."""
    is_one = hasattr(value, 'item') and math.prod(getattr(value, 'shape', ())) == 1
    return value.item() if is_one else value


def _listed(records: Iterable[Record], side: str) -> tuple[list[Any], list[Record]]:
    """The ids and the records, both in the order of the ids."""
    records, ids = list(records), []
    for number, record in enumerate(records):
        img_id = record.get('img_id')
        if img_id is None:
            raise InputError(f'{side}[{number}] must be a dict with an img_id')
        ids.append(img_id if type(img_id) is str else plain_value(img_id))
    try:
        order, different = sorted(range(len(ids)), key=ids.__getitem__), len(set(ids))
    except TypeError:
        kinds = some(sorted({type(img_id).__name__ for img_id in ids}))
        raise InputError(f'{side}: img_id must be all str or all int, found {kinds}') from None
    if different < len(ids):
        repeated = [repr(img_id) for img_id, count in Counter(ids).items() if count > 1]
        raise InputError(f'{side}: img_id is repeated: {some(repeated)}')
    return [ids[k] for k in order], [records[k] for k in order]


def _namer(ids: list[Any], side: str) -> Where:
    return lambda number: f'image {ids[number]!r}, {side}'


def _keys(records: Sequence[Record]) -> set[str]:
    return set().union(*[r if type(r) is dict else r.keys() for r in records])


def _pack(
    records: Sequence[Record], keys: set[str], suffix: str, where: Where, classes: Any
) -> tuple[Boxes, list[int]]:
    """The boxes of the fields with this suffix, and each record's count.

    Args:
        classes: The name of each label, if a label without one is an error.
    """
    of_masks: dict[str, Any] = {}
    if f'masks{suffix}' in keys:
        records, of_masks = _pack_masks(records, suffix, where)
    coords, counts, point = pack_boxes(records, f'bboxes{suffix}', where)
    image = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    labels = _pack_labels(records, f'labels{suffix}', image, counts, where, classes)
    columns = {'point': point, **of_masks}
    for name, key in OPTIONAL_FIELDS.items():
        if (field := key + suffix) in keys:
            blank = np.nan if name == 'area' else False
            filled = [
                record if field in record else {field: np.full(count, blank)}
                for record, count in zip(records, counts)
            ]
            values = end_to_end(one_per_box(filled, field, counts, where))
            shown = columns.get(name)  # By the form of a record, such as one without boxes.
            values = values.astype(float) if name == 'area' else values != 0
            columns[name] = values if shown is None else values | shown
    if (field := f'polygons{suffix}') in keys:
        columns['polygon'] = _joined([r.get(field) for r in records], counts, where, field)
    boxes = Boxes(image, coords, labels).with_columns(**columns)
    if (field := f'attributes{suffix}') in keys:
        boxes = boxes.with_attributes(_pack_attributes(records, field, counts, where))
    if (field := f'track{suffix}') in keys:
        tracks = _joined([record.get(field) for record in records], counts, where, field)
        boxes = boxes.with_attributes({'track': tracks})
    return boxes, counts


def _pack_attributes(
    records: Sequence[Record], field: str, counts: list[int], where: Where
) -> dict[str, np.ndarray]:
    given = [record.get(field) or {} for record in records]
    for number, own in enumerate(given):
        if type(own) is not dict and not isinstance(own, Mapping):
            raise InputError(
                f'{where(number)} {field}: expected {{column: [a value for each box]}}'
            )
    names = dict.fromkeys(chain.from_iterable(dict.fromkeys(map(tuple, given))))
    return {
        str(name): _joined([own.get(name) for own in given], counts, where, f'{field}[{name!r}]')
        for name in names
    }


def _joined(parts: list[Any], counts: list[int], where: Where, field: str) -> np.ndarray:
    """Values of any kind, one for each box. A record that lacks them has None."""
    are_arrays = (kinds := set(map(type, parts))) == {np.ndarray}
    if not kinds <= {list, tuple, np.ndarray}:
        parts = [_as_values(part, count) for part, count in zip(parts, counts)]
    if list(map(len, parts)) != counts:
        number = next(k for k, count in enumerate(counts) if len(parts[k]) != count)
        raise InputError(f'{where(number)} {field}: expected a list with one value for each box')
    filled = list(compress(parts, counts))
    if filled and (are_arrays or set(map(type, filled)) == {np.ndarray}):
        with suppress(TypeError):  # They are of several kinds.
            joined = np.concatenate(filled, casting='no')
            return joined if joined.dtype.kind in 'iuf' else joined.astype(object)
    return as_objects(list(chain.from_iterable(filled)))


def _as_values(part: Any, count: int) -> Any:
    if part is None:
        return [None] * count
    if isinstance(part, str) or not hasattr(part, '__len__'):
        return [part] * (count + 1)  # That is refused.
    return part if isinstance(part, (list, tuple)) else as_array(part)


def _pack_masks(
    records: Sequence[Record], suffix: str, where: Where
) -> tuple[list[Record], dict[str, Any]]:
    """The records with a box for each mask, and the columns about the masks."""
    filled, masks, counts, field = [], [], [], f'bboxes{suffix}'
    for number, record in enumerate(records):
        given, boxes = record.get(f'masks{suffix}'), record.get(field)
        if boxes is None and given is not None:
            record = {**record, field: np.zeros((len(given), 4))}
        count = 0 if record.get(field) is None else len(record[field])
        listed = [None] * count if given is None else list(given)
        if isinstance(given, Mapping) or len(listed) != count:
            raise InputError(
                f'{where(number)} masks{suffix}: expected a list with one for each box'
            )
        filled.append(record)
        masks += listed
        counts.append(count)
    lack_boxes = [record.get(field) is None for record in records]
    bare = np.array(lack_boxes, bool).repeat(counts)
    has_bare = bare.any() or all(lack_boxes)
    return filled, {'mask': as_objects(masks), 'bare': bare if has_bare else None}


def _pack_labels(
    records: Sequence[Record],
    field: str,
    image: np.ndarray,
    counts: list[int],
    where: Where,
    classes: Any,
) -> np.ndarray:
    labels = end_to_end(one_per_box(records, field, counts, where))
    if labels.dtype.kind == 'f':
        broken = ~np.isfinite(labels) | (labels != np.floor(labels))
        refuse_rows(broken, labels, image, where, field, 'is not a whole number')
    count = len(classes) if classes else MAX_CLASSES
    if len(labels) and not 0 <= labels.min() <= labels.max() < count:
        outside = (labels < 0) | (labels >= count)
        if classes:
            problem = f'is outside the class list, whose labels are 0 to {count - 1}'
            refuse_rows(outside, labels, image, where, field, problem)
        labels = np.where(outside, -1, labels)
    if isinstance(classes, list) and None in classes:
        unnamed = np.isin(labels, [k for k, name in enumerate(classes) if name is None])
        refuse_rows(unnamed, labels, image, where, field, 'is not among the labels of classes')
    return labels.astype(np.int32)
