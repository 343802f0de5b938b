"""Reading plain rows of a name and numbers at compiled speed: result files have millions."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from ..compiled import helper, kernel

_SPACE, _TAB, _NEWLINE, _MINUS, _POINT, _ZERO, _NINE = b' \t\n-.09'
_EXACT_DIGITS = 15  # Up to here, digits / 10^places is one rounding, just as float() gives.


class Rows(NamedTuple):
    names: list[str]  # One for each run of rows with the same name.
    repeats: np.ndarray  # The rows in each run.
    values: np.ndarray  # (rows, numbers)


def scan(text: str, numbers: int) -> Rows | None:
    """The rows, or None unless each line is empty or holds one word and that many numbers."""
    data = f'{text}\n'.encode(errors='surrogatepass')
    most = len(data) // (2 * numbers + 2) + 1
    values, runs, hard = np.empty((most, numbers)), *np.empty((2, most * numbers, 3), np.int64)
    rows, run_count, hard_count = _scan(np.frombuffer(data, np.uint8), values, runs, hard)
    if rows < 0:
        return None
    runs, hard = runs[:run_count], hard[:hard_count]
    try:
        names = [data[start:stop].decode() for start, stop in runs[:, :2].tolist()]
        values.flat[hard[:, 2]] = [float(data[start:stop]) for start, stop in hard[:, :2].tolist()]
    except ValueError:
        return None
    return Rows(names, np.diff(runs[:, 2], append=rows), values[:rows])


@kernel
def _scan(
    data: np.ndarray, values: np.ndarray, runs: np.ndarray, hard: np.ndarray
) -> tuple[int, int, int]:
    """Fill ``values``, and list (start, stop, place) of new names and of numbers left to Python."""
    row = field = start = run_count = hard_count = 0
    width = values.shape[1]
    for stop in range(len(data)):
        byte = data[stop]
        if byte > _SPACE or (byte != _SPACE and byte != _TAB and byte != _NEWLINE):
            continue
        if stop > start:
            if field > width:
                return -1, 0, 0
            if field:
                values[row, field - 1] = value = _plain_number(data, start, stop)
                if np.isnan(value):
                    hard_count = _append(hard, hard_count, start, stop, row * width + field - 1)
            elif not run_count or not _same(data, start, stop, runs, run_count - 1):
                run_count = _append(runs, run_count, start, stop, row)
            field += 1
        start = stop + 1
        if byte == _NEWLINE and field:
            if field != width + 1:
                return -1, 0, 0
            row, field = row + 1, 0
    return row, run_count, hard_count


@helper
def _plain_number(data: np.ndarray, start: int, stop: int) -> float:
    """A short number such as -12.5; NaN for any other word."""
    negative = data[start] == _MINUS
    whole = digits = points = 0
    scale = 1.0
    for k in range(start + negative, stop):
        if _ZERO <= data[k] <= _NINE:
            whole, digits = whole * 10 + (data[k] - _ZERO), digits + 1
            scale *= 10.0 if points else 1.0
        else:
            points += 1 if data[k] == _POINT else 2
    if points > 1 or not 0 < digits <= _EXACT_DIGITS:
        return np.nan
    return -(whole / scale) if negative else whole / scale


@helper
def _same(data: np.ndarray, start: int, stop: int, spans: np.ndarray, k: int) -> bool:
    same = stop - start == spans[k, 1] - spans[k, 0]
    for offset in range(stop - start if same else 0):
        same &= data[start + offset] == data[spans[k, 0] + offset]
    return same


@helper
def _append(spans: np.ndarray, count: int, start: int, stop: int, place: int) -> int:
    spans[count, 0], spans[count, 1], spans[count, 2] = start, stop, place
    return count + 1
