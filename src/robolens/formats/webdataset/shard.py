"""One shard of a pack: a tar file whose members are grouped into samples, as WebDataset groups them."""

import hashlib
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from pathlib import Path
from typing import BinaryIO, NamedTuple

import numpy as np

from robolens import limits
from robolens.display import pluralize
from robolens.findings import Finding
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.sample import PackSample, SampleError
from robolens.formats.webdataset.tar import TarError, TarMember, TruncatedTarError, list_members

COPY_AGAIN = "Copy the shard again, or write the pack again."
_REMEDIES = {
    "pack_members": "Write each sample as KEY.cam0.jpg, KEY.cam1.jpg and KEY.meta.npz, with no dot in KEY.",
    "pack_members_apart": "Write a sample's members one after another; with GNU tar, give --sort=name.",
    "pack_hidden_member": "WebDataset reads a hidden file in a folder as a sample, which splits the sample "
    "around it. Write the shard without such files; on macOS, set COPYFILE_DISABLE=1 for tar.",
    "pack_duplicate_key": "Give every sample a key of its own, and write no shard twice.",
    "pack_broken_shard": COPY_AGAIN,
    "pack_broken_npz": "Write the sample again with numpy.savez, from arrays of numbers.",
    "pack_keys": "Write the six arrays that the trainer reads.",
    "pack_dtype": "Cast the array before saving it.",
    "pack_shape": "Write state as [S], action_chunk as [chunk, A] and action_is_pad as [chunk].",
    "pack_dim_field": "Write the arrays' own widths, before any padding by the loader.",
    "pack_width": "Write one pack for each embodiment.",
    "pack_task": "Add the task to tasks.json, or write the pack again.",
    "pack_non_finite": "Look for a dimension that was divided by a range of 0, and write the pack again.",
    "pack_padding": "Mark as padding only the steps past the episode's end.",
    "pack_picture": "Write the sample again from its source.",
    "pack_picture_size": "Resize the pictures, or give their size as image_size in manifest.json.",
}


class SampleFault(NamedTuple):
    """A fault of the sample `key` in a shard. `text` follows the sample's name, as in "has no cam0.jpg"."""

    shard: int
    path: Path
    check: str
    key: str
    text: str
    frame: int | None = None

    def finding(self, samples: int, frames: Sequence[int]) -> Finding:
        """The finding for `samples` samples, at rising `frames`, of which this is the first."""
        more = f" (the same fault in {pluralize(samples - 1, 'more sample')})" if samples > 1 else ""
        message = f"Sample {self.key} of {self.path.name} {self.text}{more}."
        span, remedy = (frames[0], frames[-1]) if frames else None, _REMEDIES[self.check]
        return Finding(self.check, "error", message, self.shard, span, path=str(self.path), remedy=remedy)


def sample_findings(faults: Iterable[SampleFault]) -> Iterator[Finding]:
    """One finding for each check and shard."""
    groups: dict[tuple[int, str], list[SampleFault]] = {}
    for each in faults:
        groups.setdefault((each.shard, each.check), []).append(each)
    for group in groups.values():
        frames = [each.frame for each in group if each.frame is not None]
        yield group[0].finding(len({each.key for each in group}), frames)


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

    def fault(self, sample: PackSample, error: SampleError) -> SampleFault:
        return SampleFault(self.id, self.path, error.check, sample.key, str(error), sample.frame)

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
    faults, fault = [], partial(SampleFault, id, path)
    for position, (key, group) in enumerate(groups):
        names = [name for _, name, _ in group]
        if key.endswith("/"):
            faults.append(fault("pack_hidden_member", key, f"is only the hidden file {group[0][2].name!r}"))
        elif absent := [name for name in layout.MEMBERS if name not in names]:
            if groups_with_key[key] > 1:
                neighbours = groups[max(position - 1, 0) : position + 2]
                if not any(other.endswith("/") for other, _ in neighbours):  # else a hidden file is the cause
                    faults.append(fault("pack_members_apart", key, "has members that are not adjacent"))
            elif not (findings and position == len(groups) - 1):  # else the damage is the cause
                faults.append(fault("pack_members", key, f"has no {' or '.join(absent)}"))
        else:
            if extra := [name for name in names if name not in layout.MEMBERS]:
                faults.append(fault("pack_members", key, f"has an extra member {extra[0]!r}", len(starts)))
            elif len(names) > len(layout.MEMBERS):
                faults.append(fault("pack_duplicate_key", key, "has a member twice", len(starts)))
            starts.append(group[0][2].start)
            hashes += hashlib.blake2b(key.encode(), digest_size=8).digest()
    if not groups and not findings:
        message = f"{path.name} holds no samples."
        findings.append(Finding("pack_empty_shard", "error", message, id, path=str(path), remedy=COPY_AGAIN))
    columns = np.arange(len(starts)), np.array(starts, np.int64), np.frombuffer(hashes, np.uint64)
    return Shard(id, path, *columns, (*findings, *sample_findings(faults)))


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
