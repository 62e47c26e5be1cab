"""The records of a shard, each a `tf.train.Example` that holds one episode."""

import os
import struct
from collections.abc import Collection, Iterator
from functools import cache
from importlib.machinery import PathFinder
from importlib.util import find_spec, module_from_spec
from typing import IO, Any

from crc32c import crc32c

from robolens import limits
from robolens.errors import RobolensError

_HEADER, _FOOTER = struct.Struct("<QI"), struct.Struct("<I")
_PEEK = 512  # the bytes of an entry that hold its name


def record_offsets(shard: IO[bytes]) -> Iterator[int]:
    """Where each record starts. Raises where the shard is cut, or the next record cannot be found.

    tfrecord's own reader cannot start at a record or skip the pictures, and allocates what a length claims.
    """
    offset, size = 0, shard.seek(0, os.SEEK_END)
    while offset < size:
        if (end := offset + _HEADER.size + _length(shard, offset) + _FOOTER.size) > size:
            raise RobolensError("it ends within a record")
        yield offset
        offset = end


def read_entries(shard: IO[bytes], offset: int, names: Collection[str]) -> Any:
    """Those of a record's entries that are in `names`, by name. The others' bytes are not read."""
    wanted, pieces = {name.encode() for name in names}, list[bytes]()
    end = offset + _HEADER.size + _length(shard, offset)
    # An example has one field, with a field for each entry. That has the name, and then the values.
    position = offset + _HEADER.size + _field(shard.read(_PEEK), 0)[0]
    while position < end and wanted:
        shard.seek(position)
        first, stop = _field(start := shard.read(_PEEK), 0)
        if position + stop > end:
            raise RobolensError("its record is damaged")
        if (name := start[slice(*_field(start, first))]) in wanted:
            wanted.remove(name)
            pieces += (start[:stop], shard.read(max(0, stop - len(start))))
        position += stop
    return _features_class().FromString(b"".join(pieces)).feature


def matches_checksum(shard: IO[bytes], offset: int) -> bool:
    """Whether a record is as it was written. This reads all of it."""
    record = shard.read(_length(shard, offset))
    return shard.read(_FOOTER.size) == _FOOTER.pack(_masked_checksum(record))


def _length(shard: IO[bytes], offset: int) -> int:
    """The bytes of the record at `offset`, at whose content the shard then stands."""
    shard.seek(offset)
    if len(header := shard.read(_HEADER.size)) < _HEADER.size:
        raise RobolensError("it ends within a record")
    length, checksum = _HEADER.unpack(header)
    if checksum != _masked_checksum(header[:8]):
        raise RobolensError("a record's length is damaged, or the file is compressed")
    if length > limits.RECORD_BYTES:
        raise RobolensError(f"a record is past the limit of {limits.RECORD_BYTES >> 30} GiB")
    return int(length)


def _field(data: bytes, at: int) -> tuple[int, int]:
    """Where the content of protobuf's field 1 at `at` starts and stops. Its length has 7 bits a byte."""
    length = 0
    for count, byte in enumerate(data[at + 1 : at + 6] if data[at : at + 1] == b"\x0a" else b""):
        length |= (byte & 127) << (7 * count)
        if byte < 128:
            return at + count + 2, at + count + 2 + length
    raise RobolensError("its record is damaged")


def _masked_checksum(data: bytes) -> int:
    checksum = crc32c(data)
    return (((checksum >> 15) | (checksum << 17)) + 0xA282EAD8) & 0xFFFFFFFF


@cache
def _features_class() -> Any:
    """Importing the package itself imports PyTorch where that is installed, which takes seconds."""
    package = find_spec("tfrecord")
    spec = package and PathFinder.find_spec("tfrecord.example_pb2", package.submodule_search_locations)
    assert spec and spec.loader
    spec.loader.exec_module(module := module_from_spec(spec))
    return module.Features
