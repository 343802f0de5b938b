"""One field of many records as one checked array, from lists, arrays or tensors."""

from __future__ import annotations

from contextlib import suppress
from functools import lru_cache
from typing import Any, Callable, Iterator, Mapping, Sequence

import numpy as np

from ..geometry.shapes import BOX_WIDTHS, faults, join
from ..messages import InputError
from ..option_types import one_of

Record = Mapping[str, Any]  # One image's predictions or ground truth, as `evaluate` takes them.
Where = Callable[[int], str]  # Names the record with this number, for a message.

NOTHING = np.empty(0)
_ROWS = {(width,) for width in BOX_WIDTHS.values()}
_POINT = (2,)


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


def end_to_end(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """A single array is not copied."""
    return arrays[0] if len(arrays) == 1 else np.concatenate(arrays or [NOTHING])


def pack_scores(arrays: Sequence[np.ndarray]) -> np.ndarray:
    """Join scores, keeping the precision in which thresholds are compared with them."""
    dtypes = {array.dtype for array in arrays}
    if dtypes in ({np.dtype(np.float16)}, {np.dtype(np.float32)}):
        return end_to_end(arrays)
    # Widened bit for bit, a float32 0.7 would fall below 0.7, so it goes through its digits.
    narrow = (np.float16, np.float32)
    wide = [a.astype(str).astype(np.float64) if a.dtype in narrow else a for a in arrays]
    return np.concatenate([NOTHING, *wide], dtype=np.float64)


def copied(value: Any) -> Any:
    """A copy in host memory, so that whatever later happens to the tensor changes no figure."""
    try:
        return (value.cpu() if value.is_cuda else value).numpy().copy()
    except (AttributeError, RuntimeError, TypeError):  # Another device, bfloat16, a gradient…
        if isinstance(value, (list, tuple)):
            return [item if isinstance(item, (int, float)) else copied(item) for item in value]
        return None if value is None else as_array(value).copy()


def checked_boxes(value: Any, name: str) -> np.ndarray:
    """One array of boxes, checked as a data set's are."""
    return pack_boxes([{name: value}], name, lambda _: 'argument')[0]


def checked_detections(det_bboxes: Any, box_type: str, gt_width: int) -> tuple[np.ndarray, ...]:
    """The boxes and the scores of rows that end with a score."""
    widths = [BOX_WIDTHS[one_of(*BOX_WIDTHS).check('box_type', box_type)]]
    if box_type == 'rbox':  # The default, so it may just not have been given.
        widths += [8, gt_width]
    rows = as_array(det_bboxes)
    if rows.size == 0:
        rows = np.empty((0, widths[0] + 1))
    if rows.ndim != 2 or rows.shape[1] - 1 not in widths:
        raise InputError(
            f'det_bboxes: expected shape (m, {widths[0] + 1}) for box_type {box_type!r}, '
            f'with the score last, found {rows.shape}'
        )
    dets, scores = checked_boxes(rows[:, :-1], 'det_bboxes'), pack_scores([rows[:, -1].copy()])
    if not np.isfinite(scores).all():
        raise InputError('det_bboxes: a score is not a finite number')
    return dets, scores


def _alike(records: Sequence[Record], field: str, **how: Any) -> tuple[np.ndarray, list[int]]:
    """One field joined, with each record's count, if NumPy can do so unaided; else nothing.

    This is the usual case, and several times faster than looking at each array.
    """
    values: list[Any] = [record.get(field) for record in records]
    if values and type(values[0]) is np.ndarray and values[0].dtype.kind in 'fiub':
        with suppress(TypeError, ValueError, RuntimeError):
            return np.concatenate(values, **how), list(map(len, values))
    return NOTHING, []


def _arrays(records: Sequence[Record], field: str, where: Where) -> Iterator[np.ndarray]:
    """One field of every record, as numeric arrays."""
    for number, record in enumerate(records):
        value = record.get(field)
        if value is None and not field.endswith('_ignore'):
            raise InputError(f'{where(number)} {field}: missing')
        try:
            array = NOTHING if value is None else as_array(value)
        except (TypeError, ValueError):
            raise InputError(f'{where(number)} {field}: rows of unequal length') from None
        if array.size and array.dtype.kind not in 'fiub':
            found = array.ravel()[:8].tolist()
            raise InputError(f'{where(number)} {field}: expected numbers, found {found}')
        yield array if array.size else NOTHING


def pack_boxes(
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
            refuse_rows(bad[0], boxes, image, where, field, bad[1])
    return boxes if len(by_width) == 1 else join(arrays)


def one_per_box(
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


def refuse_rows(
    bad: np.ndarray, values: np.ndarray, image: np.ndarray, where: Where, field: str, problem: str
) -> None:
    if bad.any():
        row = int(bad.argmax())
        position = row - np.searchsorted(image, image[row])
        place = f'{where(image[row])} {field}[{position}]'
        raise InputError(f'{place}: {values[row].tolist()} {problem}')
