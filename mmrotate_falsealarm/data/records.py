"""From one dict for each image to flat columns, checked once, at the door."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any, Callable, Iterable, Iterator, Mapping, Sequence

import numpy as np

from ..geometry.shapes import BOX_WIDTHS, faults, join
from ..messages import InputError, some
from .columns import OPTIONAL_FIELDS, Boxes, Images, Side, as_objects
from .names import MAX_CLASSES

Record = Mapping[str, Any]  # One image's predictions or ground truth, as `evaluate` takes them.
Where = Callable[[int], str]  # Names the record with this number, for a message.

_ROWS = {(width,) for width in BOX_WIDTHS.values()}
_POINT = (2,)
_NOTHING = np.empty(0)


def pack_predictions(records: Iterable[Record]) -> Side:
    ids, records = _listed(records, 'predictions')
    where = _namer(ids, 'predictions')
    keys = _keys(records)
    boxes, counts = _pack(records, keys, '', where, None)
    scores = pack_scores(_one_per_box(records, 'scores', counts, where))
    problem = 'is not a finite number'
    _refuse_rows(~np.isfinite(scores), scores, boxes.image, where, 'scores', problem)
    if 'mask_scores' in keys:
        given = [{'mask_scores': r.get('mask_scores', r['scores'])} for r in records]
        boxes = replace(
            boxes, mask_score=pack_scores(_one_per_box(given, 'mask_scores', counts, where))
        )
    paths = [record.get('img_path') for record in records] if 'img_path' in keys else None
    return Side(Images.of(ids, paths), replace(boxes, score=scores))


def pack_ground_truths(records: Iterable[Record], classes: int = MAX_CLASSES) -> Side:
    ids, records = _listed(records, 'ground_truths')
    if not ids:
        raise InputError('ground_truths is empty: list every image that counts, empty ones too')
    where, keys = _namer(ids, 'ground truth'), _keys(records)
    boxes, _ = _pack(records, keys, '', where, classes)
    boxes = replace(boxes, ignored=boxes.crowd)
    if keys & {'bboxes_ignore', 'labels_ignore', 'masks_ignore'}:
        ignored, _ = _pack(records, keys, '_ignore', where, classes)
        boxes = _joined(boxes, replace(ignored, ignored=np.ones(len(ignored), bool)))

    def column(key: str) -> list[Any]:
        return [record.get(key) for record in records] if key in keys else [None] * len(ids)

    try:
        sizes = np.array([column('width'), column('height')], float).T if 'width' in keys else None
        images = Images.of(ids, column('img_path'), sizes, column('gsd') if 'gsd' in keys else None)
    except (TypeError, ValueError) as error:
        problem = f'width, height and gsd must be numbers ({error})'
        raise InputError(f'ground_truths: {problem}') from None
    return Side(replace(images, complete=False not in column('images_complete')), boxes)


def checked_boxes(value: Any, name: str) -> np.ndarray:
    """One array of boxes, checked as a data set's are."""
    return _pack_boxes([{name: value}], name, lambda _: 'argument')[0]


def as_array(value: Any) -> np.ndarray:
    """An array from a list, a tensor on any device, or one of MMDetection's box classes."""
    value = getattr(value, 'tensor', value)
    if not hasattr(value, 'detach'):
        return np.asarray(value)
    tensor = value.detach().cpu()
    if 'bfloat' in str(tensor.dtype):
        return from_bfloat16(tensor.float().numpy())
    return tensor.numpy()


def from_bfloat16(widened: np.ndarray) -> np.ndarray:
    """NumPy has no bfloat16, whose 0.7 is 0.6992 in float32 and would not pass 0.7.

    So scores, which have one axis, become their shortest decimals. Boxes stay as they are.
    """
    if widened.ndim != 1:
        return widened
    return np.array(list(map(_shortest_bfloat16, widened.view(np.uint32).tolist())), np.float32)


@lru_cache(maxsize=None)  # There are 65,536 values.
def _shortest_bfloat16(bits: int) -> np.float32:
    value = np.uint32(bits).view(np.float32)
    for digits in (1, 2, 3):
        short = np.float32(f'{value:.{digits}g}')
        if abs(int(short.view(np.uint32)) - bits) < 1 << 15:  # It rounds back to this value.
            return short
    return value


def plain_id(img_id: Any) -> Any:
    """An id as a Python value, should it come as a NumPy or torch scalar."""
    return img_id.item() if hasattr(img_id, 'item') else img_id


def pack_scores(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Join scores, keeping the precision in which thresholds are compared with them."""
    dtypes = {array.dtype for array in arrays}
    if dtypes in ({np.dtype(np.float16)}, {np.dtype(np.float32)}):
        return np.concatenate(arrays)
    # Widened bit for bit, a float32 0.7 would fall below 0.7, so it goes through its digits.
    narrow = (np.float16, np.float32)
    wide = [a.astype(str).astype(np.float64) if a.dtype in narrow else a for a in arrays]
    return np.concatenate([_NOTHING, *wide], dtype=np.float64)


def _listed(records: Iterable[Record], side: str) -> tuple[list[Any], list[Record]]:
    """The ids and the records, both in the order of the ids."""
    if isinstance(records, (str, Mapping)) or not isinstance(records, Iterable):
        raise InputError(f'{side} must be a list of dicts, one for each image')
    records, ids = list(records), []
    for number, record in enumerate(records):
        img_id = record.get('img_id') if hasattr(record, 'get') else None
        if img_id is None:
            raise InputError(f'{side}[{number}] must be a dict with an img_id')
        ids.append(img_id if type(img_id) is str else plain_id(img_id))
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
    records: Sequence[Record], keys: set[str], suffix: str, where: Where, classes: int | None
) -> tuple[Boxes, list[int]]:
    """The boxes of the fields with this suffix, and each record's count.

    Args:
        classes: How many there are, if a label outside their list is an error.
    """
    of_masks: dict[str, Any] = {}
    if f'masks{suffix}' in keys:
        records, of_masks = _pack_masks(records, suffix, where)
    coords, counts, point = _pack_boxes(records, f'bboxes{suffix}', where)
    image = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    labels = _pack_labels(records, f'labels{suffix}', image, counts, where)
    if len(labels) and not 0 <= labels.min() <= labels.max() < (classes or MAX_CLASSES):
        outside = (labels < 0) | (labels >= (classes or MAX_CLASSES))
        if classes:
            problem = f'is outside the class list, whose labels are 0 to {classes - 1}'
            _refuse_rows(outside, labels, image, where, f'labels{suffix}', problem)
        labels = np.where(outside, -1, labels)
    columns = {'point': point, **of_masks}
    for name, key in OPTIONAL_FIELDS.items():
        if (field := key + suffix) in keys:
            blank = np.nan if name == 'area' else False
            filled = [
                record if field in record else {field: np.full(count, blank)}
                for record, count in zip(records, counts)
            ]
            values = np.concatenate([_NOTHING, *_one_per_box(filled, field, counts, where)])
            columns[name] = values if name == 'area' else values != 0
    return Boxes(image, coords, labels.astype(np.int32), **columns), counts


def _pack_masks(
    records: Sequence[Record], suffix: str, where: Where
) -> tuple[list[Record], dict[str, Any]]:
    """The records with a box for each mask, and the columns about the masks."""
    filled, masks, bare, field = [], [], [], f'bboxes{suffix}'
    for number, record in enumerate(records):
        given, boxes = record.get(f'masks{suffix}'), record.get(field)
        count = len(
            given if boxes is None and given is not None else () if boxes is None else boxes
        )
        listed = [None] * count if given is None else list(given)
        if isinstance(given, Mapping) or len(listed) != count:
            raise InputError(
                f'{where(number)} masks{suffix}: expected a list with one for each box'
            )
        filled.append(
            {**record, field: np.zeros((count, 4))}
            if boxes is None and given is not None
            else record
        )
        masks += listed
        bare += [boxes is None] * count
    has_bare = any(bare) or all(record.get(field) is None for record in records)
    return filled, {'mask': as_objects(masks), 'bare': np.array(bare, bool) if has_bare else None}


def _joined(first: Boxes, second: Boxes) -> Boxes:
    if len(second) == 0:
        return first
    columns = {'coords': join([first.coords, second.coords])}
    for name in vars(first).keys() - columns.keys():
        parts = [(getattr(boxes, name), len(boxes)) for boxes in (first, second)]
        if any(part is not None for part, _ in parts):
            blank = np.nan if name == 'area' else False
            filled = [np.full(count, blank) if part is None else part for part, count in parts]
            columns[name] = np.concatenate(filled)
    return Boxes(**columns)


def _alike(records: Sequence[Record], field: str, **how: Any) -> tuple[np.ndarray, list[int]]:
    """One field joined, with each record's count, if NumPy can do so unaided; else nothing.

    This is the usual case, and several times faster than looking at each array.
    """
    values: list[Any] = [record.get(field) for record in records]
    if values and type(values[0]) is np.ndarray and values[0].dtype.kind in 'fiub':
        with suppress(TypeError, ValueError, RuntimeError):
            return np.concatenate(values, **how), list(map(len, values))
    return _NOTHING, []


def _arrays(records: Sequence[Record], field: str, where: Where) -> Iterator[np.ndarray]:
    """One field of every record, as numeric arrays."""
    for number, record in enumerate(records):
        value = record.get(field)
        if value is None and not field.endswith('_ignore'):
            raise InputError(f'{where(number)} {field}: missing')
        try:
            array = _NOTHING if value is None else as_array(value)
        except (TypeError, ValueError):
            raise InputError(f'{where(number)} {field}: rows of unequal length') from None
        if array.size and array.dtype.kind not in 'fiub':
            found = array.ravel()[:8].tolist()
            raise InputError(f'{where(number)} {field}: expected numbers, found {found}')
        yield array if array.size else _NOTHING


def _pack_boxes(
    records: Sequence[Record], field: str, where: Where
) -> tuple[np.ndarray, list[int], np.ndarray | None]:
    """Returns the boxes, each record's count, and which boxes were given as points, if any."""
    boxes, counts = _alike(records, field, dtype=np.float64)
    if len(boxes) and boxes.shape[1:] in _ROWS and not faults(boxes):
        return np.ascontiguousarray(boxes), counts, None
    arrays = list(_arrays(records, field, where))
    counts, points = list(map(len, arrays)), [array.shape[1:] == _POINT for array in arrays]
    arrays = [np.tile(array, 2) if point else array for array, point in zip(arrays, points)]
    is_point = np.repeat(points, counts) if any(points) else None
    return _join_checked(arrays, field, where), counts, is_point


def _join_checked(arrays: list[np.ndarray], field: str, where: Where) -> np.ndarray:
    """Each width is checked before it becomes quads, which would hide a negative size."""
    by_width: dict[tuple[int, ...], list[int]] = {}
    for number, array in enumerate(arrays):
        if array.size and array.shape[1:] not in _ROWS:
            raise InputError(
                f'{where(number)} {field}: expected shape (n, 4), (n, 5) or (n, 8), or (n, 2) for '
                f'points, found {array.shape}'
            )
        by_width.setdefault(array.shape[1:], []).append(number)
    by_width.pop((), None)
    for numbers in by_width.values():
        boxes = join([arrays[number] for number in numbers])
        if bad := faults(boxes):
            image = np.repeat(numbers, [len(arrays[number]) for number in numbers])
            _refuse_rows(bad[0], boxes, image, where, field, bad[1])
    return boxes if len(by_width) == 1 else join(arrays)


def _one_per_box(
    records: Sequence[Record], field: str, counts: list[int], where: Where
) -> list[np.ndarray]:
    """The values of a field that has one for each box, in one or more arrays."""
    joined, lengths = _alike(records, field, casting='no')
    if joined.ndim == 1 and lengths == counts:
        return [joined]
    arrays = list(_arrays(records, field, where))
    for number, (array, count) in enumerate(zip(arrays, counts)):
        if array.shape != (count,):
            raise InputError(
                f'{where(number)} {field}: expected shape ({count},), one for each box, '
                f'found {array.shape}'
            )
    return [array for array in arrays if array.size]


def _pack_labels(
    records: Sequence[Record], field: str, image: np.ndarray, counts: list[int], where: Where
) -> np.ndarray:
    labels = np.concatenate(_one_per_box(records, field, counts, where) or [_NOTHING])
    if labels.dtype.kind == 'f':
        broken = ~np.isfinite(labels) | (labels != np.floor(labels))
        _refuse_rows(broken, labels, image, where, field, 'is not a whole number')
    return labels


def _refuse_rows(
    bad: np.ndarray, values: np.ndarray, image: np.ndarray, where: Where, field: str, problem: str
) -> None:
    if bad.any():
        row = int(bad.argmax())
        position = row - np.searchsorted(image, image[row])
        place = f'{where(image[row])} {field}[{position}]'
        raise InputError(f'{place}: {values[row].tolist()} {problem}')
