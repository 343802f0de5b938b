"""Reading a pickle without running any of its code, and without torch.

A pickle names the functions that rebuild its objects. Here each allowed name gets a stand-in that
only arranges bytes, and any other name is refused. Not even NumPy's own rebuilders are called:
they trust the state that they are given.
"""

from __future__ import annotations

import io
import math
import pickle
import re
from collections import OrderedDict
from pathlib import Path
from typing import IO, Any, Callable

import numpy as np

from ..data.arrays import from_bfloat16
from ..messages import InputError

_STORAGES = {
    **{'Double': 'f8', 'Float': 'f4', 'Half': 'f2', 'BFloat16': 'u2', 'Bool': 'b1'},
    **{'Long': 'i8', 'Int': 'i4', 'Short': 'i2', 'Char': 'i1', 'Byte': 'u1'},
}


class _Refused(Exception):
    pass


class _Dtype:
    def __init__(self, code: str, *_: Any) -> None:
        if not re.fullmatch(r'[biufUS]\d+', code):
            raise _Refused(f'a NumPy array of type {code}')
        self.code = code

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        self.code = {'<': '<', '>': '>'}.get(state[1], '') + self.code


class Array:
    """An array or tensor from the file. ``np.asarray`` gives its values."""

    def __init__(self, values: np.ndarray | None = None) -> None:
        self._values = np.empty(0) if values is None else values

    def __setstate__(self, state: tuple[Any, ...]) -> None:
        shape, dtype, fortran, data = state[-4:]
        self._values = _from_buffer(data, dtype, shape, 'F' if fortran else 'C')._values

    def __array__(self, dtype: Any = None, copy: Any = None) -> np.ndarray:
        return np.array(self._values, dtype)

    def item(self) -> Any:
        return self._values.item()


def _from_buffer(data: bytes, dtype: _Dtype, shape: tuple[int, ...], order: Any) -> Array:
    if not isinstance(dtype, _Dtype):
        raise _Refused('an array without a NumPy type')
    return Array(np.frombuffer(data, dtype.code).reshape(shape, order=order))


def _storage(data: bytes) -> np.ndarray:
    """``torch.save``'s old layout: five pickles, then the length and the values."""
    stream = io.BytesIO(data)
    _magic, _version, _system, kind, _keys = (_Unpickler(stream).load() for _ in range(5))
    length = int.from_bytes(stream.read(8), 'little')
    return np.frombuffer(data, f'<{_STORAGES[kind]}', length, stream.tell())


def _tensor(storage: np.ndarray, offset: int, shape: tuple, strides: tuple, *_: Any) -> Array:
    if not all(type(n) is int and n >= 0 for n in (offset, *shape, *strides)):
        raise ValueError('a tensor has a negative size or stride')
    if 0 in shape:
        return Array(np.empty(shape, storage.dtype))
    last = offset + sum((n - 1) * step for n, step in zip(shape, strides))
    is_inside = last < len(storage) and math.prod(shape) <= len(storage) * 10_000
    if len(shape) != len(strides) or not is_inside:
        raise ValueError('a tensor reaches beyond its data')
    steps = [step * storage.itemsize for step in strides]
    values: np.ndarray = np.ndarray(shape, storage.dtype, storage, offset * storage.itemsize, steps)
    if storage.dtype == _STORAGES['BFloat16']:
        return Array(from_bfloat16((values.astype(np.uint32) << 16).view(np.float32)))
    return Array(values)


_STAND_INS: dict[str, Callable[..., Any]] = {
    'builtins.bytes': lambda: b'',
    'builtins.frozenset': frozenset,
    'builtins.set': set,
    'collections.OrderedDict': OrderedDict,
    '_codecs.encode': lambda text, _latin1: text.encode('latin1'),
    'numpy.dtype': _Dtype,
    'numpy.ndarray': lambda: None,  # Only ever passed to _reconstruct.
    'numpy.core.multiarray._reconstruct': lambda *_: Array(),
    'numpy.core.multiarray.scalar': lambda dtype, data: _from_buffer(data, dtype, (), 'C').item(),
    'numpy.core.numeric._frombuffer': _from_buffer,
    'torch.Size': tuple,
    'torch._utils._rebuild_tensor_v2': _tensor,
    'torch.storage._load_from_bytes': _storage,
}


class _Unpickler(pickle.Unpickler):
    def find_class(self, module: str, name: str) -> Any:
        if module == 'torch' and name.endswith('Storage') and name[:-7] in _STORAGES:
            return name[:-7]
        known_as = module.replace('numpy._core', 'numpy.core').replace('__builtin__', 'builtins')
        stand_in = _STAND_INS.get(f'{known_as}.{name}')
        if stand_in is None:
            raise _Refused(f'{module}.{name}')
        return lambda *args: stand_in(*args)  # A new function, so the file cannot alter ours.

    def persistent_load(self, reference: tuple[Any, ...]) -> str:
        return reference[1]  # The kind of storage.


def unpickle(stream: IO[bytes], name: str | Path) -> Any:
    """Load plain containers, with an :class:`Array` for each array and tensor."""
    try:
        return _Unpickler(stream).load()
    except _Refused as error:
        raise InputError(
            f'{name}: refused, because it holds {error}. Only arrays, tensors and plain containers '
            'are read, as anything else could run code.'
        ) from None
    except Exception as error:  # Damaged bytes can make the unpickler raise nearly anything.
        raise InputError(f'{name}: not a readable pickle ({error!r})') from None
