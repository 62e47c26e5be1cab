"""Arrow columns as NumPy arrays, straight from their buffers: `to_numpy` would import pandas."""

import ctypes
import math
import sys

import numpy as np
import pyarrow as pa

LIST_TYPES = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)
_NUMBERS = {
    pa.from_numpy_dtype(dtype): dtype
    for dtype in map(np.dtype, ["i1", "i2", "i4", "i8", "u1", "u2", "u4", "u8", "f2", "f4", "f8"])
}


def number_dtype(type: pa.DataType) -> str | None:
    """The NumPy name of the numbers in a column of this type, however nested; None for anything else."""
    if isinstance(type, pa.BaseExtensionType):
        return number_dtype(type.storage_type)
    if isinstance(type, (*LIST_TYPES, pa.DictionaryType)):
        return number_dtype(type.value_type)
    if type in _NUMBERS:
        return _NUMBERS[type].name
    if pa.types.is_boolean(type):
        return "bool"
    return "float64" if pa.types.is_decimal(type) or pa.types.is_null(type) else None


def row_shape(array: pa.Array) -> tuple[int, ...] | None:
    """The commonest shape among the rows of a numeric column; None where all are null."""
    shape = []
    array = _plain(array)
    while isinstance(array.type, LIST_TYPES):
        sizes = np.diff(_offsets(array))[_valid(array)]
        if not len(sizes):
            return None
        distinct, counts = np.unique(sizes, return_counts=True)
        shape.append(int(distinct[counts.argmax()]))
        array = _plain(array.values)
        if not shape[-1]:
            break
    return tuple(shape) or (1,)


def to_numpy(array: pa.Array, shape: tuple[int, ...]) -> tuple[np.ndarray, np.ndarray | None]:
    """A numeric column as `[rows, *shape]`, and a mask of any rows that are of another size.

    Those rows are NaN, as nulls are. Half floats become float32. Raises TypeError for other columns.
    """
    rows, width = len(array), math.prod(shape)
    array = _plain(array)
    if not isinstance(array.type, LIST_TYPES) and width == 1:
        return _numbers(array).reshape(rows, *shape), None
    present = _valid(array)
    starts = None
    while isinstance(array.type, LIST_TYPES):
        starts = _offsets(array) if starts is None else _offsets(array)[starts]
        array = _plain(array.values)
    starts = np.arange(rows + 1) if starts is None else starts
    values = _numbers(array)
    whole = (starts[1:] - starts[:-1] == width) & present
    if whole.all():
        return values[starts[0] : starts[-1]].reshape(rows, *shape), None
    filled = np.full((rows, width), np.nan, np.result_type(values.dtype, np.float32))
    filled[whole] = values[starts[:-1][whole, None] + np.arange(width)]
    ragged = present & ~whole
    return filled.reshape(rows, *shape), ragged if ragged.any() else None


def release_free_memory() -> None:
    """Give the system back what Arrow and NumPy have freed but keep for reuse."""
    pa.default_memory_pool().release_unused()
    if sys.platform == "linux" and hasattr(libc := ctypes.CDLL(None), "malloc_trim"):
        libc.malloc_trim(0)


def to_ids(array: pa.Array) -> np.ndarray:
    """A column of whole numbers as int64 `[rows]`, with -1 for anything else."""
    if pa.types.is_string(array.type) or pa.types.is_large_string(array.type):
        array = array.cast(pa.float64())
    values = to_numpy(array, (1,))[0][:, 0]
    if values.dtype.kind == "f":
        values = np.where((np.abs(values) < 2.0**62) & (values == np.floor(values)), values, -1)
    return values.astype(np.int64, copy=False)


def _plain(array: pa.Array) -> pa.Array:
    if isinstance(array, pa.ExtensionArray):
        return _plain(array.storage)
    return array.dictionary_decode() if isinstance(array, pa.DictionaryArray) else array


def _offsets(array: pa.Array) -> np.ndarray:
    """`[rows + 1]`, where each list starts in `array.values`."""
    if isinstance(array.type, pa.FixedSizeListType):
        return np.arange(array.offset, array.offset + len(array) + 1) * array.type.list_size
    return _numbers(array.offsets) if len(array) else np.zeros(1, np.int64)


def _numbers(array: pa.Array) -> np.ndarray:
    dtype = _NUMBERS.get(array.type)
    if dtype is not None:
        values = np.frombuffer(array.buffers()[1] or b"", dtype, len(array), array.offset * dtype.itemsize)
        values = values.astype(np.float32) if dtype == np.float16 else values
    elif pa.types.is_boolean(array.type):
        values = _bits(array, 1)
    elif number_dtype(array.type):
        return _numbers(array.cast(pa.float64()))
    else:
        raise TypeError(f"it holds {array.type}, not numbers")
    return np.where(_valid(array), values, np.nan) if array.null_count else values


def _valid(array: pa.Array) -> np.ndarray:
    if array.null_count in (0, len(array)):
        return np.full(len(array), not array.null_count)
    return _bits(array, 0)


def _bits(array: pa.Array, buffer: int) -> np.ndarray:
    bits = np.unpackbits(np.frombuffer(array.buffers()[buffer] or b"", np.uint8), bitorder="little")
    return bits[array.offset : array.offset + len(array)].view(bool)
