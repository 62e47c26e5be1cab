"""Opens a replay buffer's arrays with only harmless codecs, and tells which of their chunks are absent."""

import math
import os
import zipfile
from collections.abc import Iterator
from functools import cached_property, lru_cache
from itertools import product
from pathlib import Path
from typing import Any

import numpy as np
import zarr
from zarr.storage import LocalStore, ZipStore

from robolens import limits
from robolens.datasets.fingerprint import Fingerprint
from robolens.errors import MissingPictureError, RobolensError
from robolens.files import parse_json
from robolens.formats.zarr import GROUP_FILES

EPISODE_ENDS = "meta/episode_ends"
ARRAY_FILES = (".zarray", "zarr.json")
_IMAGE_CODECS = {"imagecodecs_jpegxl", "imagecodecs_jpeg2k", "imagecodecs_jpeg", "imagecodecs_png"}
# Zarr 2 takes any of numcodecs' codecs by name, and one of those unpickles.
_CODECS = {
    *("blosc", "zstd", "lz4", "gzip", "zlib", "bz2", "lzma", "delta", "shuffle", "bitround", "quantize"),
    *("fixedscaleoffset", "astype", "packbits", "crc32", "crc32c", "adler32", "fletcher32", *_IMAGE_CODECS),
}
_MOST_LEVELS = 6


class ReplayStore:
    """A folder or a zip. In a zip, the buffer may lie within folders."""

    def __init__(self, path: Path) -> None:
        self.path, self._prefix, self._arrays = path, "", dict[str, Any]()
        self._zip = None if path.is_dir() else zipfile.ZipFile(path)
        self._store = LocalStore(path, read_only=True) if self._zip is None else ZipStore(path, mode="r")
        if self._zip:
            if any(each.file_size > limits.CHUNK_BYTES for each in self._zip.infolist()):
                raise RobolensError(
                    f"{path} has a member past the limit of {limits.CHUNK_BYTES >> 20:,} MiB."
                )
            groups = (name for name in self._members if name.rpartition("/")[2] in GROUP_FILES)
            self._prefix = "".join(
                min(groups, key=lambda name: name.count("/"), default="").rpartition("/")[:2]
            )

    @cached_property
    def array_names(self) -> list[str]:
        """The path of each array."""
        if self._zip is None:
            return sorted(self._arrays_in_folder(""))
        paths = (
            name.removeprefix(self._prefix).rpartition("/")
            for name in self._members
            if name.startswith(self._prefix)
        )
        return sorted({folder for folder, _, file in paths if file in ARRAY_FILES and self._metadata(folder)})

    def array(self, name: str) -> Any:
        """Raises if the array cannot be read safely."""
        if name not in self._arrays:
            metadata = self._metadata(name)
            codecs = (metadata.get("compressor"), *(metadata.get("filters") or ()))
            ids = {str(each.get("id")) for each in codecs if isinstance(each, dict)}
            if other := ids - _CODECS:
                raise RobolensError(f"{name} is stored with the codec {min(other)}, which is not run")
            if ids & _IMAGE_CODECS:
                _register_image_codecs()
            version: Any = 3 if "node_type" in metadata else 2
            array = zarr.open_array(self._store, path=self._prefix + name, mode="r", zarr_format=version)
            if math.prod(array.chunks) * array.dtype.itemsize > limits.CHUNK_BYTES:
                raise RobolensError(f"{name} has chunks past the limit of {limits.CHUNK_BYTES >> 20:,} MiB")
            self._arrays[name] = array
        return self._arrays[name]

    def absent_rows(self, name: str, first: int, stop: int) -> Iterator[range]:
        """The rows of each chunk that is not stored, which Zarr silently reads as the fill value."""
        array = self.array(name)
        rows, *sides = array.shards or array.chunks
        others = [range(math.ceil(size / side)) for size, side in zip(array.shape[1:], sides, strict=True)]
        for at in range(first // rows, math.ceil(stop / rows)):
            keys = (array.metadata.encode_chunk_key((at, *rest)) for rest in product(*others))
            if not all(self._has(f"{name}/{key}") for key in keys):
                yield range(at * rows, (at + 1) * rows)

    def has_attributes(self) -> bool:
        """Whether its root has attributes."""
        return bool(self._json(".zattrs") or self._json("zarr.json").get("attributes"))

    @cached_property
    def _members(self) -> set[str]:
        return (
            {name for name in self._zip.namelist() if not name.startswith("__MACOSX/")}
            if self._zip
            else set()
        )

    def _has(self, key: str) -> bool:
        return self._prefix + key in self._members if self._zip else os.path.isfile(f"{self.path}/{key}")  # noqa: PTH113 - quicker

    def _json(self, key: str) -> dict[str, Any]:
        if not self._has(key):
            return {}
        with self._zip.open(self._prefix + key) if self._zip else (self.path / key).open("rb") as file:
            content = parse_json(file.read(limits.JSON_BYTES).decode(errors="replace"), f"{self.path}/{key}")
        return content if isinstance(content, dict) else {}

    def _metadata(self, name: str) -> dict[str, Any]:
        """An array's; empty for anything else."""
        if older := self._json(f"{name}/.zarray"):
            return {key: value for key, value in older.items() if key != "node_type"}
        newer = self._json(f"{name}/zarr.json")
        return newer if newer.get("node_type") == "array" else {}

    def _arrays_in_folder(self, folder: str) -> Iterator[str]:
        for name in (f"{folder}{each.name}" for each in (self.path / folder).iterdir() if each.is_dir()):
            if self._metadata(name):
                yield name
            elif name.count("/") < _MOST_LEVELS and any(self._has(f"{name}/{each}") for each in GROUP_FILES):
                yield from self._arrays_in_folder(f"{name}/")


def open_store(path: Path) -> ReplayStore:
    """The store at `path`. A zip is kept open while it is unchanged, since listing a large one is slow."""
    return (
        ReplayStore(path)
        if path.is_dir()
        else _open_zip(path, Fingerprint.take(path.parent, [path.name]).digest, os.getpid())
    )


@lru_cache(4)
def _open_zip(path: Path, state: str, process: int) -> ReplayStore:
    return ReplayStore(path)


class ChunkedPictures:
    """Reads single pictures from an array, and decodes each chunk once for consecutive ones."""

    def __init__(self, store: ReplayStore, name: str, first_row: int) -> None:
        self._store, self._name, self._first_row = store, name, first_row
        self._array, self._start, self._chunk = store.array(name), -1, np.zeros(0)

    def __call__(self, frame: int) -> np.ndarray:
        row, rows = self._first_row + frame, self._array.chunks[0]
        if (start := row - row % rows) != self._start:
            if next(self._store.absent_rows(self._name, row, row + 1), None):
                raise MissingPictureError("The chunk with this picture is absent.")
            self._chunk, self._start = self._array[start : start + rows], start
        return self._chunk[row - start]


def _register_image_codecs() -> None:
    try:
        from imagecodecs.numcodecs import register_codecs
    except ImportError:
        raise RobolensError(
            'its pictures need imagecodecs. In the robolens folder, run: pip install ".[zarr]"'
        ) from None
    register_codecs(_IMAGE_CODECS, verbose=False)
