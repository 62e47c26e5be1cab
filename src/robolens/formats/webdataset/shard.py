"""One shard of a pack: a tar file whose members are grouped into samples, as WebDataset groups them."""

import hashlib
from collections import Counter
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
from robolens.formats.webdataset.sample import PackSample, ShardFaults
from robolens.formats.webdataset.tar import TarError, TarMember, TruncatedTarError, list_members

COPY_AGAIN = "Copy the shard again, or write the pack again."


@dataclass(frozen=True)
class Shard:
    """Where the samples of a shard are. Only samples that have all their members count.

    Attributes:
        frames: `[samples]`, their positions in the whole shard.
        starts: int64 `[samples]`, the byte at which each begins.
        key_hashes: uint64 `[samples]`, for finding duplicates without keeping the keys in memory.
    """

    id: int
    path: Path
    frames: np.ndarray
    starts: np.ndarray
    key_hashes: np.ndarray
    findings: tuple[Finding, ...] = ()

    def __len__(self) -> int:
        return len(self.starts)

    def __getitem__(self, rows: np.ndarray | slice) -> "Shard":
        """This shard with only some of its samples."""
        return Shard(self.id, self.path, self.frames[rows], self.starts[rows], self.key_hashes[rows])

    def samples(self) -> Iterator[PackSample]:
        """Each sample in turn. Read it before taking the next. Raises `TarError` if the file has changed."""
        with _open_shard(self.path) as file:
            for frame, start in zip(self.frames.tolist(), self.starts.tolist(), strict=True):
                found: dict[str, TarMember] = {}
                for key, name, member in _sample_members(file, start):
                    found[name] = member
                    if all(each in found for each in layout.MEMBERS):
                        yield PackSample(key, frame, found, file)
                        break
                else:
                    raise TarError("has changed since it was opened")

    def sample_key(self, frame: int) -> str:
        with suppress(TarError):
            for sample in self[frame : frame + 1].samples():
                return sample.key
        return f"number {frame}"


def scan_shard(id_and_path: tuple[int, Path]) -> Shard:
    """Read a shard's headers. Damage becomes a finding, and the samples before it can still be read."""
    id, path = id_and_path
    members: list[tuple[str, str, TarMember]] = []
    findings = []
    try:
        with _open_shard(path) as file:
            members.extend(_sample_members(file))
    except TarError as error:
        findings.append(unreadable_shard(id, path, error))
    groups = [(key, list(group)) for key, group in groupby(members, lambda each: each[0])]
    groups_with_key = Counter(key for key, _ in groups)
    starts: list[int] = []
    hashes = bytearray()
    faults = ShardFaults(id, path)
    for position, (key, group) in enumerate(groups):
        names = [name for _, name, _ in group]
        if key.endswith("/"):
            faults.add("pack_hidden_member", key, f"is only the hidden file {group[0][2].name!r}")
        elif absent := [name for name in layout.MEMBERS if name not in names]:
            if groups_with_key[key] > 1:
                neighbours = groups[max(position - 1, 0) : position + 2]
                if not any(other.endswith("/") for other, _ in neighbours):  # else a hidden file is the cause
                    faults.add("pack_members_apart", key, "has members that are not adjacent")
            elif not (findings and position == len(groups) - 1):  # else the damage is the cause
                faults.add("pack_members", key, f"has no {' or '.join(absent)}")
        else:
            if extra := [name for name in names if name not in layout.MEMBERS]:
                faults.add("pack_members", key, f"has a member {extra[0]!r} besides the three", len(starts))
            elif len(names) > len(layout.MEMBERS):
                faults.add("pack_duplicate_key", key, "has a member twice", len(starts))
            starts.append(group[0][2].start)
            hashes += hashlib.blake2b(key.encode(), digest_size=8).digest()
    if not groups and not findings:
        message = f"{path.name} holds no samples."
        findings.append(Finding("pack_empty_shard", "error", message, id, path=str(path), remedy=COPY_AGAIN))
    columns = np.arange(len(starts)), np.array(starts, np.int64), np.frombuffer(hashes, np.uint64)
    return Shard(id, path, *columns, (*findings, *faults.findings()))


def unreadable_shard(id: int, path: Path, error: TarError) -> Finding:
    """The finding for a shard that cannot be read to its end."""
    check = "pack_cut_shard" if isinstance(error, TruncatedTarError) else "pack_broken_shard"
    return Finding(check, "error", f"{path.name} {error}.", id, path=str(path), remedy=COPY_AGAIN)


def _sample_members(file: BinaryIO, start: int = 0) -> Iterator[tuple[str, str, TarMember]]:
    """The key and the rest of the name of each member that WebDataset reads as part of a sample."""
    for count, member in enumerate(list_members(file, start)):
        if count >= limits.ARCHIVE_MEMBERS:
            raise TarError(f"has more members than the limit of {limits.ARCHIVE_MEMBERS:,}")
        top = member.name.partition("/")[0]
        if len(top) >= 4 and top.startswith("__") and top.endswith("__"):  # WebDataset skips these
            continue
        folder, slash, name = member.name.rpartition("/")
        stem, dot, rest = name.partition(".")
        # WebDataset gives a hidden file its folder as a key, unless that has no name or a dot in its name.
        if dot and (stem or (slash and "." not in folder.rpartition("/")[2])):
            yield folder + slash + stem, rest.lower(), member


@contextmanager
def _open_shard(path: Path) -> Iterator[BinaryIO]:
    try:
        if not path.is_file():
            raise TarError("is not a file, or is a broken link")
        with path.open("rb") as file:
            yield file
    except OSError as error:
        raise TarError(f"cannot be read: {error.strerror}") from None
