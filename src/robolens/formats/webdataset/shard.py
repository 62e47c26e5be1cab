"""One shard: where its samples begin, and their members."""

import hashlib
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import groupby
from pathlib import Path
from typing import BinaryIO

import numpy as np

from robolens import limits
from robolens.findings import Finding
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.faults import Faults
from robolens.formats.webdataset.tar import CutError, Member, TarError, members

REWRITE = "Copy the shard again, or write the pack anew."


@dataclass(frozen=True)
class Sample:
    """The adjacent members that share a key, by the rest of their names."""

    key: str
    members: dict[str, Member]
    file: BinaryIO

    def read(self, name: str) -> bytes:
        """That member's bytes."""
        if name not in self.members:
            raise TarError("is missing")
        member = self.members[name]
        if member.size > limits.ARCHIVE_MEMBER_BYTES:
            raise TarError(f"is past the limit of {limits.ARCHIVE_MEMBER_BYTES >> 20} MiB")
        try:
            self.file.seek(member.offset)
            return self.file.read(member.size)
        except OSError as error:
            raise TarError(f"cannot be read: {error.strerror}") from None


@dataclass(frozen=True)
class Shard:
    """What a shard's headers say. Only samples with all their members count.

    Attributes:
        starts: int64 `[samples]`, the byte at which each begins.
        digests: uint64 `[samples]` of their keys, for finding duplicates without holding the keys.
    """

    id: int
    path: Path
    starts: np.ndarray
    digests: np.ndarray
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.starts)

    def only(self, frames: np.ndarray | slice) -> "Shard":
        """The same shard with just those samples."""
        return Shard(self.id, self.path, self.starts[frames], self.digests[frames])

    def samples(self) -> Iterator[Sample]:
        """Each sample in turn; read one before taking the next. Raises `TarError` if the file changed."""
        with _opened(self.path) as file:
            for start in self.starts.tolist():
                found: dict[str, Member] = {}
                for key, name, member in _named(members(file, start)):
                    found[name] = member
                    if all(each in found for each in layout.MEMBERS):
                        yield Sample(key, found, file)
                        break
                else:
                    raise TarError("has changed since it was opened")


def scan_shard(numbered: tuple[int, Path]) -> Shard:
    """Walk the headers of the shard with that id and path. Damage is a finding; what precedes it counts."""
    id, path = numbered
    starts: list[int] = []
    digests = bytearray()
    faults = Faults(id, path)
    listed: list[tuple[str, str, Member]] = []
    findings = []
    try:
        with _opened(path) as file:
            listed.extend(_named(members(file)))
    except TarError as error:
        check = "pack_cut_shard" if isinstance(error, CutError) else "pack_broken_shard"
        findings.append(Finding(check, "error", f"{path} {error}.", id, path=str(path), remedy=REWRITE))
    runs = [(key, list(run)) for key, run in groupby(listed, lambda each: each[0])]
    places: dict[str, int] = {}
    for key, _ in runs:
        places[key] = places.get(key, 0) + 1
    for position, (key, run) in enumerate(runs):
        names = [name for _, name, _ in run]
        if key.endswith("/"):
            faults.add("pack_hidden_member", key, f"is only the hidden file {run[0][2].name!r}")
            continue
        if absent := [name for name in layout.MEMBERS if name not in names]:
            if places[key] > 1 and any(k.endswith("/") for k, _ in runs[max(position - 1, 0) : position + 2]):
                continue  # the hidden file beside it explains this
            if places[key] > 1:
                faults.add("pack_members_apart", key, "has members that aren't adjacent")
            elif not (findings and position == len(runs) - 1):  # the damage explains the last one
                faults.add("pack_members", key, f"has no {' or '.join(absent)}")
            continue
        if extra := [name for name in names if name not in layout.MEMBERS]:
            faults.add("pack_members", key, f"has a member {extra[0]!r} besides the three", len(starts))
        elif len(names) > len(layout.MEMBERS):
            faults.add("pack_duplicate_key", key, "has a member twice", len(starts))
        starts.append(run[0][2].start)
        digests += hashlib.blake2b(key.encode(), digest_size=8).digest()
    if not runs and not findings:
        message = f"{path} holds no samples."
        findings.append(Finding("pack_empty_shard", "error", message, id, path=str(path), remedy=REWRITE))
    findings += faults.findings()
    return Shard(id, path, np.array(starts, np.int64), np.frombuffer(digests, np.uint64), tuple(findings))


def key_of(shard: Shard, frame: int) -> str:
    """The key of that sample."""
    with suppress(TarError):
        for sample in shard.only(slice(frame, frame + 1)).samples():
            return sample.key
    return f"number {frame}"


def _named(found: Iterator[Member]) -> Iterator[tuple[str, str, Member]]:
    """The key and the rest of the name of each member that WebDataset takes for part of a sample."""
    for count, member in enumerate(found):
        if count >= limits.ARCHIVE_MEMBERS:
            raise TarError(f"has more members than the limit of {limits.ARCHIVE_MEMBERS:,}")
        if _is_metadata(member.name):
            continue
        folder, slash, name = member.name.rpartition("/")
        stem, dot, rest = name.partition(".")
        # WebDataset gives a hidden file its folder as a key, unless that has no name or a dot in its name.
        if dot and (stem or (slash and "." not in folder.rpartition("/")[2])):
            yield folder + slash + stem, rest.lower(), member


def _is_metadata(name: str) -> bool:
    """Whether it is, or lies in, a top-level `__name__`, which WebDataset skips."""
    top = name.partition("/")[0]
    return len(top) >= 4 and top.startswith("__") and top.endswith("__")


@contextmanager
def _opened(path: Path) -> Iterator[BinaryIO]:
    try:
        if not path.is_file():
            raise TarError("is not a file, or is a broken link")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise TarError(f"cannot be read: {error.strerror}") from None
