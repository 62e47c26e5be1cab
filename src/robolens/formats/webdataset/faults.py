"""What is wrong with the samples of one shard, each kind once however many samples have it."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field, replace
from pathlib import Path

from robolens.display import counted, id_ranges
from robolens.findings import Finding

_FEW_SHARDS = 3
_REMEDIES = {
    "pack_members": "Write each sample as KEY.cam0.jpg, KEY.cam1.jpg and KEY.meta.npz, with no dot in KEY.",
    "pack_members_apart": "Write a sample's members one after another; with GNU tar, give --sort=name.",
    "pack_hidden_member": "WebDataset takes a hidden file in a folder for a sample, and cuts any sample that "
    "it lies in. Write the shard without such files; on macOS, set COPYFILE_DISABLE=1 for tar.",
    "pack_duplicate_key": "Give every sample a key of its own.",
    "pack_broken_npz": "Write the sample again with numpy.savez, from arrays of numbers.",
    "pack_keys": "Write the six arrays that the trainer reads.",
    "pack_dtype": "Cast the array before saving it.",
    "pack_shape": "Write state as [S], action_chunk as [chunk, A] and action_is_pad as [chunk].",
    "pack_dim_field": "Write the arrays' own widths, before any padding by the loader.",
    "pack_width": "Write one pack for each embodiment.",
    "pack_task": "Add the task to tasks.json, or write both anew.",
    "pack_non_finite": "Look for a dimension that was divided by a range of 0, and write the pack anew.",
    "pack_padding": "Mark as padding only the steps past the episode's end.",
    "pack_picture": "Write the sample again from its source.",
    "pack_picture_size": "Resize the pictures, or give their size as image_size in manifest.json.",
}


@dataclass
class _Fault:
    first: str
    count: int = 0
    frames: tuple[int, int] | None = None


@dataclass
class Faults:
    """Collects faults by check. The first sample with one is named, and the others counted."""

    shard: int
    path: Path
    _kinds: dict[str, _Fault] = field(default_factory=dict)
    _last: dict[str, str] = field(default_factory=dict)

    def add(self, check: str, key: str, what: str, frame: int | None = None) -> None:
        """`what` follows the sample's name, as in "has no cam0.jpg"."""
        fault = self._kinds.setdefault(check, _Fault(f"Sample {key} of {self.path} {what}."))
        fault.count += self._last.get(check) != key
        self._last[check] = key
        if frame is not None:
            fault.frames = (fault.frames[0] if fault.frames else frame, frame)

    def extend(self, later: "Faults") -> None:
        """Take in those of later samples of the same shard."""
        for check, other in later._kinds.items():
            fault = self._kinds.setdefault(check, _Fault(other.first))
            fault.count += other.count
            if other.frames:
                fault.frames = ((fault.frames or other.frames)[0], other.frames[1])

    def findings(self) -> list[Finding]:
        return [
            Finding(
                check,
                "error",
                fault.first + (f" Likewise {counted(fault.count - 1, 'more sample')}." * (fault.count > 1)),
                episode=self.shard,
                frames=fault.frames,
                path=str(self.path),
                remedy=_REMEDIES.get(check),
            )
            for check, fault in self._kinds.items()
        ]


def across_shards(findings: Iterable[Finding]) -> Iterator[Finding]:
    """The same findings, but one for a fault that more than a few shards have."""
    kinds: dict[str, list[Finding]] = {}
    for finding in findings:
        kinds.setdefault(finding.check, []).append(finding)
    for first, *rest in kinds.values():
        if len(rest) < _FEW_SHARDS:
            yield from (first, *rest)
        else:
            others = [id for each in rest for id in each.episodes]
            message = f"{first.message} The same is so in {len(others):,} more shards: {id_ranges(others)}."
            yield replace(first, message=message, episodes=(*first.episodes, *others), frames=None)
