"""Listing the files in a tar archive from its headers.

With `tarfile`, `robolens check` on a pack takes 2.1 times as long (benchmarks/plumbing_archives.py).
`tarfile` also treats a cut or damaged header as the end of the archive, which a check has to report.
"""

import os
from collections.abc import Iterator
from typing import BinaryIO, NamedTuple

from robolens.errors import RobolensError
from robolens.files.reading import LFS_POINTER

_BLOCK = 512
_END = bytes(_BLOCK)
_MAX_EXTENDED_HEADER = 1 << 20
_FILE_KINDS = (b"0", b"\0", b"7")
_PAX, _LONG_NAME = b"x", b"L"


class TarError(RobolensError):
    """Why an archive cannot be read further. The text follows the archive's name."""


class TruncatedTarError(TarError):
    """The archive ends too soon."""


class TarMember(NamedTuple):
    """A file in an archive. Its headers begin at `start` and its `size` bytes at `offset`."""

    name: str
    start: int
    offset: int
    size: int


def list_members(file: BinaryIO, start: int = 0) -> Iterator[TarMember]:
    """The regular files, from the header at byte `start` on. Raises `TarError` at the first damage."""
    length = os.fstat(file.fileno()).st_size
    at, name = start, None
    while True:
        file.seek(at)
        header = file.read(_BLOCK)
        if header == _END:
            return _require_only_zeros(file, at)
        if (size := _member_size(header)) is None:
            raise _header_error(header, at)
        kind, offset = header[156:157], at + _BLOCK
        if offset + size > length:
            raise TruncatedTarError(f"is cut short at byte {length:,}, within a member")
        at = offset + -(-size // _BLOCK) * _BLOCK
        if kind in (_PAX, _LONG_NAME):
            if size > _MAX_EXTENDED_HEADER:
                raise TarError(
                    f"has a header past the limit of {_MAX_EXTENDED_HEADER >> 20} MiB at byte {start:,}"
                )
            extended = file.read(size)
            name = (_pax_path(extended) if kind == _PAX else _decode_name(extended)) or name
            continue
        if kind in _FILE_KINDS:
            prefix = _decode_name(header[345:500]) if header[257:263] == b"ustar\0" else ""
            yield TarMember(
                name or f"{prefix}/{_decode_name(header[:100])}".removeprefix("/"), start, offset, size
            )
        start, name = at, None


def _member_size(header: bytes) -> int | None:
    """The size of what follows `header`, or None if the header is not valid."""
    if len(header) < _BLOCK:
        return None
    try:
        checksum, size = (int(f.strip(b"\0 ") or b"0", 8) for f in (header[148:156], header[124:136]))
    except ValueError:
        return None
    # The checksum counts its own field as spaces. Zeros add nothing, and are most of a header.
    total = sum(header.translate(None, b"\0")) - sum(header[148:156]) + 8 * ord(" ")
    return size if checksum == total and size >= 0 else None


def _header_error(header: bytes, at: int) -> TarError:
    if at == 0 and not header:
        return TruncatedTarError("is empty")
    if at == 0 and header.startswith(LFS_POINTER):
        return TarError("is a Git LFS pointer")
    if at == 0 and header.startswith((b"\x1f\x8b", b"BZh", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd")):
        return TarError("is compressed, though named as a plain tar file")
    if len(header) < _BLOCK:
        return TruncatedTarError(f"is cut short at byte {at + len(header):,}, before its end marker")
    return TarError(f"has a damaged header at byte {at:,}" if at else "is not a tar file")


def _require_only_zeros(file: BinaryIO, at: int) -> None:
    """A block of zeros marks the end. If data follows it, a loader never reads that data."""
    while rest := file.read(1 << 20):
        if rest.strip(b"\0"):
            raise TarError(f"has zeros for a header at byte {at:,}, which hide what follows from a loader")


def _pax_path(records: bytes) -> str | None:
    for record in records.split(b"\n"):
        key, _, value = record.partition(b" ")[2].partition(b"=")
        if key == b"path":
            return _decode_name(value)
    return None


def _decode_name(field: bytes) -> str:
    return field.partition(b"\0")[0].decode(errors="replace")
