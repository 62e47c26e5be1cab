"""Opens an HDF5 file, its groups and its arrays, without ever being led out of the file."""

import io
import os
import posixpath
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cache
from pathlib import Path
from typing import Any

import h5py
import numpy as np
from h5py import h5d, h5f, h5g, h5l, h5o, h5s, h5t

from robolens import limits
from robolens.errors import RobolensError
from robolens.formats.recordings.episode import require_size

_MOST_LINKS, _MOST_LEVELS = 8, 12


class OutsideError(RobolensError):
    """An array or a group lies in another file."""


class _CutFile(io.FileIO):
    """A file that claims to have no end, since HDF5 refuses all of one that is shorter than it declares."""

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        self._is_at_end = whence == io.SEEK_END
        return super().seek(offset, whence)

    def tell(self) -> int:
        return 1 << 60 if self._is_at_end else super().tell()

    def readinto(self, buffer: Any) -> int:
        is_header = super().tell() < 4096  # HDF5 reads ahead there
        if (count := super().readinto(buffer) or 0) < len(buffer) and not is_header:
            raise OSError("the file is cut short")
        return count


@contextmanager
def open_file(path: Path) -> Iterator[h5py.File]:
    """The file, for reading. Of one that is cut short, what lies before the cut is read."""
    try:
        file = h5py.File(h5f.open(os.fsencode(path), h5f.ACC_RDONLY))
    except OSError as error:
        if "truncated file" not in str(error):
            raise
        with _CutFile(path) as cut, h5py.File(cut, "r") as file:
            yield file
    else:
        with file:
            yield file


def is_cut(file: h5py.File) -> bool:
    """Whether `open_file` found it cut short."""
    return bool(file.driver == "fileobj")


def open_object(parent: Any, path: str, links: int = _MOST_LINKS) -> Any:
    """The low-level group or array at `path` in the low-level group `parent`.

    These are several times quicker to open than h5py's usual objects. Raises `KeyError` if there is none.
    """
    found = h5g.open(parent, b"/") if path.startswith("/") else parent
    for name in (each.encode() for each in path.split("/") if each):
        if not (isinstance(found, h5g.GroupID) and found.links.exists(name)):
            raise KeyError(f"there is no {path}")
        if (kind := found.links.get_info(name).type) == h5l.TYPE_HARD:
            found = h5o.open(found, name)
        elif kind == h5l.TYPE_SOFT and links:
            found = open_object(found, found.links.get_val(name).decode(), links - 1)
        else:
            raise OutsideError(f"{path} is a link out of the file, which is not followed")
    if isinstance(found, h5d.DatasetID) and found.get_offset() is None:
        layout = found.get_create_plist()
        if layout.get_layout() == h5d.VIRTUAL or layout.get_external_count():
            raise OutsideError(f"{path} is stored in other files, which are not read")
    return found


def read_numbers(group: Any, name: str) -> np.ndarray:
    """All of a numeric array in a low-level group."""
    array = open_object(group, name)
    shape, dtype = array.shape, array.dtype
    require_size(name, shape)
    if dtype.kind not in "fiub":
        raise RobolensError(f"{name} holds no numbers")
    array.read(h5s.ALL, h5s.ALL, values := np.empty(shape, dtype), _memory_type(dtype, str(dtype.metadata)))
    return values


@cache
def _memory_type(dtype: np.dtype, metadata: str) -> Any:
    """Making it takes longer than reading an episode's array. An enumeration differs only in `metadata`."""
    return h5t.py_create(dtype)


def walk(group: Any, prefix: str = "") -> Iterator[tuple[str, h5py.Dataset | OutsideError]]:
    """Each array beneath a low-level group, by its path. A link that leads nowhere is passed over."""
    waiting, count = [(prefix, group)], 0
    while waiting:
        prefix, group = waiting.pop(0)
        for name in member_names(group):
            if (count := count + 1) > 4 * limits.FEATURES:
                raise RobolensError(f"it has more arrays than the limit of {limits.FEATURES:,}")
            path = posixpath.join(prefix, name)
            try:
                found = open_object(group, name)
            except OutsideError as error:
                yield path, error
            except KeyError:
                if group.links.get_info(name.encode()).type != h5l.TYPE_SOFT:
                    raise
            else:
                if isinstance(found, h5d.DatasetID):
                    yield path, h5py.Dataset(found)
                elif isinstance(found, h5g.GroupID) and path.count("/") < _MOST_LEVELS:
                    waiting.append((path, found))


def member_names(group: Any) -> list[str]:
    """The names in a low-level group."""
    names: list[bytes] = []
    group.links.iterate(names.append)
    return [name.decode(errors="replace") for name in names]
