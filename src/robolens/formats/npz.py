"""Reading arrays from npz files, without pickles and without trusting the sizes that a file declares.

Raw recordings and packs have one small npz for each frame. With `numpy.load`, `robolens stats` takes
2.5 times as long on a recording and 3.7 times on a pack (benchmarks/plumbing_archives.py).
"""

import io
import math
import struct
import warnings
import zlib
from functools import lru_cache

import numpy as np

from robolens import limits
from robolens.errors import RobolensError
from robolens.files.reading import LFS_POINTER

_END_RECORD = struct.Struct("<4s6xHLL2x")
_DIRECTORY_ENTRY = struct.Struct("<4s6xH4xLLLHHH8xL")
_LOCAL_HEADER = struct.Struct("<26xHH")
_STORED, _DEFLATED = 0, 8
_DAMAGED = "is damaged or cut short"


class NpzError(RobolensError):
    """Why an npz cannot be read. The text follows the file's name."""


class Npz:
    """The named arrays in the bytes of an npz file. An array is parsed only when it is asked for."""

    def __init__(self, data: bytes) -> None:
        self._data = data
        self._entries: dict[str, tuple[int, int, int, int, int]] = {}
        if not data.startswith(b"PK"):
            kind = "is a Git LFS pointer" if data.startswith(LFS_POINTER) else "is not an npz file"
            raise NpzError(kind if data else "is empty")
        try:
            signature, count, _, at = _END_RECORD.unpack_from(data, data.rindex(b"PK\5\6"))
            for _ in range(count):
                signature, method, crc, packed, size, name, extra, comment, start = (
                    _DIRECTORY_ENTRY.unpack_from(data, at)
                )
                if signature != b"PK\1\2":
                    raise NpzError(_DAMAGED)
                at += _DIRECTORY_ENTRY.size
                key = data[at : at + name].decode(errors="replace").removesuffix(".npy")
                self._entries[key] = (method, crc, packed, size, start)
                at += name + extra + comment
        except (ValueError, struct.error):
            raise NpzError(_DAMAGED) from None

    @property
    def names(self) -> list[str]:
        return list(self._entries)

    def __getitem__(self, name: str) -> np.ndarray:
        """The array `name`, read-only. Raises `NpzError` unless it holds real numbers or booleans."""
        content = self._read_member(name)
        header_end = 10 if content[6:7] == b"\1" else 12
        header_end += int.from_bytes(content[8:header_end], "little")
        header = _parse_header(content[:header_end]) if header_end <= limits.NPY_HEADER_BYTES else None
        if header is None:
            raise NpzError(f"has a damaged array {name!r}")
        shape, fortran, dtype = header
        if dtype.hasobject:
            raise NpzError(f"holds {name!r} as an object array, which is never unpickled")
        if dtype.kind not in "fiub":
            raise NpzError(f"holds {name!r} as {dtype.name}, not as real numbers")
        try:
            values = np.frombuffer(content, dtype, offset=header_end)
            if values.size == math.prod(shape):
                return values.reshape(shape, order="F" if fortran else "C")
        except (ValueError, TypeError):
            pass
        raise NpzError(f"has an array {name!r} whose bytes don't fill its shape")

    def _read_member(self, name: str) -> bytes:
        if name not in self._entries:
            raise NpzError(f"has no array {name!r}, only {', '.join(self.names[:12]) or 'an empty list'}")
        method, crc, packed, size, start = self._entries[name]
        if size > limits.ARRAY_BYTES:
            raise NpzError(f"has an array {name!r} past the limit of {limits.ARRAY_BYTES >> 20} MiB")
        if method not in (_STORED, _DEFLATED):
            raise NpzError("is compressed in a way that NumPy doesn't write")
        try:
            start += _LOCAL_HEADER.size + sum(_LOCAL_HEADER.unpack_from(self._data, start))
            content = self._data[start : start + packed]
            if method == _DEFLATED:
                content = zlib.decompressobj(-zlib.MAX_WBITS).decompress(content, size + 1)
        except (struct.error, zlib.error):
            raise NpzError(_DAMAGED) from None
        if len(content) != size or zlib.crc32(content) != crc:
            raise NpzError(_DAMAGED)
        return content


@lru_cache(maxsize=256)
def _parse_header(header: bytes) -> tuple[tuple[int, ...], bool, np.dtype] | None:
    stream = io.BytesIO(header)
    try:
        with warnings.catch_warnings(action="ignore"):
            if np.lib.format.read_magic(stream) == (1, 0):
                return np.lib.format.read_array_header_1_0(stream)
            return np.lib.format.read_array_header_2_0(stream)
    except Exception:  # NumPy passes on whatever Python's parser and tokenizer raise
        return None
