"""Flat arrays for a whole data set, checked once, at the door."""

from __future__ import annotations

from collections import Counter
from contextlib import suppress
from dataclasses import dataclass
from functools import lru_cache
from typing import Any, Callable, Iterable, Iterator, Mapping, NamedTuple, Sequence

import numpy as np

from .geometry import corners
from .options import InputError, some

Record = Mapping[str, Any]  # One image's predictions or ground truth, as `evaluate` takes them.
Where = Callable[[int], str]  # Names the record with this number, for a message.

BOX_WIDTHS = {'hbox': 4, 'rbox': 5, 'qbox': 8}
_ROWS = {(width,) for width in BOX_WIDTHS.values()}
_NOTHING = np.empty(0)


class Detections(NamedTuple):
    """Every detection, image after image, each image's in the order given."""

    image: np.ndarray  # (n,) int32
    boxes: np.ndarray  # (n, 4 | 5 | 8) float64
    labels: np.ndarray  # (n,) int32
    scores: np.ndarray  # (n,) in their own precision

    def take(self, rows: np.ndarray) -> Detections:
        return Detections(*(column[rows] for column in self))


class Objects(NamedTuple):
    """Every ground truth, image after image, each image's ordinary boxes before its ignored."""

    image: np.ndarray  # (n,) int32
    boxes: np.ndarray  # (n, 4 | 5 | 8) float64
    labels: np.ndarray  # (n,) int32
    ignored: np.ndarray  # (n,) bool


@dataclass(frozen=True)
class Dataset:
    """What is evaluated. Images are numbered in the order of their ids."""

    classes: tuple[str, ...]
    ids: list[Any]
    paths: list[Any]  # Each image's file, or None.
    objects: Objects
    detections: Detections
    left_out: int  # Predictions whose label is not in `classes`.


def as_array(value: Any) -> np.ndarray:
    """An array from a list, a tensor on any device, or one of MMDetection's box classes."""
    value = getattr(value, 'tensor', value)
    if not hasattr(value, 'detach'):
        return np.asarray(value)
    tensor = value.detach().cpu()
    return (
        from_bfloat16(tensor.float().numpy()) if 'bfloat' in str(tensor.dtype) else tensor.numpy()
    )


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


def index_by_id(records: Iterable[Record], side: str) -> dict[Any, Record]:
    """Records by their ``img_id``, in the order of those ids."""
    if isinstance(records, (str, Mapping)) or not isinstance(records, Iterable):
        raise InputError(f'{side} must be a list of dicts, one for each image')
    records = list(records)
    ids = []
    for number, record in enumerate(records):
        img_id = record.get('img_id') if hasattr(record, 'get') else None
        if img_id is None:
            raise InputError(f'{side}[{number}] must be a dict with an img_id')
        ids.append(img_id if type(img_id) is str else plain_id(img_id))
    try:
        by_id = dict(zip(ids, records))
        ordered = {img_id: by_id[img_id] for img_id in sorted(by_id)}
    except TypeError:
        kinds = sorted({type(img_id).__name__ for img_id in ids})
        raise InputError(
            f'{side}: img_id must be all str or all int, found {some(kinds)}'
        ) from None
    if len(ordered) < len(ids):
        repeated = [repr(img_id) for img_id, count in Counter(ids).items() if count > 1]
        raise InputError(f'{side}: img_id is repeated: {some(repeated)}')
    return ordered


def pack_detections(by_id: Mapping[Any, Record], classes: int) -> tuple[Detections, int]:
    """Flatten predictions. Also counts those left out for a label outside the class list."""
    records, where = list(by_id.values()), _namer(by_id, 'predictions')
    image, boxes, counts = _pack_boxes(records, 'bboxes', where)
    labels = _pack_labels(records, 'labels', image, counts, where)
    scores = pack_scores(_one_per_box(records, 'scores', counts, where))
    _refuse_rows(~np.isfinite(scores), scores, image, where, 'scores', 'is not a finite number')
    detections = Detections(image, boxes, labels.astype(np.int32), scores)
    known = (labels >= 0) & (labels < classes)
    left_out = len(known) - np.count_nonzero(known)
    return detections.take(known) if left_out else detections, left_out


def pack_objects(by_id: Mapping[Any, Record], classes: int) -> Objects:
    """Flatten ground truth, ignored boxes included."""
    records, where = list(by_id.values()), _namer(by_id, 'ground truth')
    any_ignored = any('bboxes_ignore' in own or 'labels_ignore' in own for own in records)
    parts = []
    for suffix in ('', '_ignore') if any_ignored else ('',):
        image, boxes, counts = _pack_boxes(records, f'bboxes{suffix}', where)
        labels = _pack_labels(records, f'labels{suffix}', image, counts, where)
        problem = f'is outside the class list, whose labels are 0 to {classes - 1}'
        outside = (labels < 0) | (labels >= classes)
        _refuse_rows(outside, labels, image, where, f'labels{suffix}', problem)
        parts.append((image, boxes, labels.astype(np.int32), np.full(len(image), bool(suffix))))
    if not any_ignored or len(parts[1][0]) == 0:
        return Objects(*parts[0])
    images, boxes_, labels_, ignored = zip(*parts)
    columns = np.concatenate(images), join_boxes(boxes_), *map(np.concatenate, (labels_, ignored))
    order = np.argsort(columns[0], kind='stable')
    return Objects(*(column[order] for column in columns))


def checked_boxes(value: Any, name: str) -> np.ndarray:
    """One array of boxes, checked as a data set's are."""
    return _pack_boxes([{name: value}], name, lambda _: 'argument')[1]


def join_boxes(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Stack boxes in float64, as quads if their widths differ."""
    filled = [array for array in arrays if len(array)]
    if len({array.shape[1] for array in filled}) > 1:
        filled = [corners(array) for array in filled]
    joined = np.concatenate(filled, dtype=np.float64) if filled else np.empty((0, 4))
    return np.ascontiguousarray(joined)


def pack_scores(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Join scores, keeping the precision in which thresholds are compared with them."""
    dtypes = {array.dtype for array in arrays}
    if dtypes in ({np.dtype(np.float16)}, {np.dtype(np.float32)}):
        return np.concatenate(arrays)
    # Widened bit for bit, a float32 0.7 would fall below 0.7, so it goes through its digits.
    narrow = (np.float16, np.float32)
    wide = [a.astype(str).astype(np.float64) if a.dtype in narrow else a for a in arrays]
    return np.concatenate([_NOTHING, *wide], dtype=np.float64)


def bad_boxes(boxes: np.ndarray) -> tuple[np.ndarray, str] | None:
    """A mask of the rows that are no boxes, and what is wrong with them; None if all are sound."""
    if not np.isfinite(boxes).all():
        return ~np.isfinite(boxes).all(axis=1), 'has a coordinate that is not a finite number'
    if boxes.shape[1] == 8:
        return None
    left, top = (boxes[:, 0], boxes[:, 1]) if boxes.shape[1] == 4 else (0, 0)
    negative = (boxes[:, 2] < left) | (boxes[:, 3] < top)
    if not negative.any():
        return None
    layout = 'x1 y1 x2 y2' if boxes.shape[1] == 4 else 'cx cy w h angle'
    return negative, f'has a negative width or height, read as {layout}'


def _namer(by_id: Mapping[Any, Record], side: str) -> Where:
    return lambda number: f'image {list(by_id)[number]!r}, {side}'


def _alike(records: Sequence[Record], field: str, **how: Any) -> tuple[np.ndarray, list[int]]:
    """One field joined, with each record's count, if NumPy can do so unaided; else nothing.

    This is the usual case, and several times faster than looking at each array.
    """
    values: list[Any] = [record.get(field) for record in records]
    if values and type(values[0]) is np.ndarray and values[0].dtype.kind in 'fiu':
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
        if array.size and array.dtype.kind not in 'fiu':
            found = array.ravel()[:8].tolist()
            raise InputError(f'{where(number)} {field}: expected numbers, found {found}')
        yield array if array.size else _NOTHING


def _pack_boxes(
    records: Sequence[Record], field: str, where: Where
) -> tuple[np.ndarray, np.ndarray, list[int]]:
    """Returns each box's record number, the boxes, and each record's count."""
    boxes, counts = _alike(records, field, dtype=np.float64)
    if not (len(boxes) and boxes.shape[1:] in _ROWS and not bad_boxes(boxes)):
        arrays = list(_arrays(records, field, where))
        boxes, counts = _join_checked(arrays, field, where), list(map(len, arrays))
    image = np.repeat(np.arange(len(counts), dtype=np.int32), counts)
    return image, np.ascontiguousarray(boxes), counts


def _join_checked(arrays: list[np.ndarray], field: str, where: Where) -> np.ndarray:
    """Each width is checked before it becomes quads, which would hide a negative size."""
    by_width: dict[tuple[int, ...], list[int]] = {}
    for number, array in enumerate(arrays):
        if array.size and array.shape[1:] not in _ROWS:
            raise InputError(
                f'{where(number)} {field}: expected shape (n, 4), (n, 5) or (n, 8), '
                f'found {array.shape}'
            )
        by_width.setdefault(array.shape[1:], []).append(number)
    by_width.pop((), None)
    for numbers in by_width.values():
        boxes = join_boxes([arrays[number] for number in numbers])
        if bad := bad_boxes(boxes):
            image = np.repeat(numbers, [len(arrays[number]) for number in numbers])
            _refuse_rows(bad[0], boxes, image, where, field, bad[1])
    return boxes if len(by_width) == 1 else join_boxes(arrays)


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
        raise InputError(
            f'{where(image[row])} {field}[{position}]: {values[row].tolist()} {problem}'
        )
