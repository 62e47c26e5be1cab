"""An RLDS dataset as a `Dataset`. Only a record says how many steps it has, so opening visits every one."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import IO, Any, NamedTuple, Self

import numpy as np

from robolens.datasets.dataset import Episode
from robolens.datasets.open_options import OpenOptions
from robolens.display import join_names, pluralize
from robolens.errors import RobolensError
from robolens.files import as_int, read_json
from robolens.findings import Finding
from robolens.formats.recordings.arrays import StoredArray, camera_key, describe_array
from robolens.formats.recordings.dataset import RecordedDataset
from robolens.formats.recordings.episode import (
    COPY_AGAIN,
    DAMAGED_EPISODE,
    DAMAGED_FILE,
    ReadArrays,
    StoredEpisode,
    cause_of,
    why_unreadable,
)
from robolens.formats.recordings.pictures import ReadPicture, require_picture_size
from robolens.formats.rlds import FEATURES, INFO, shard_names
from robolens.formats.rlds.records import matches_checksum, read_entries, record_offsets
from robolens.formats.rlds.schema import STEPS, Leaf, read_leaves
from robolens.parallel import map_parts, running

_USUAL_FPS = 10
_SHARD = re.compile(
    r"(?:[^-]*-)?(?P<split>.+)\.tfrecord(?:-(?P<number>[0-9]{1,5})-of-(?P<count>[0-9]{1,5}))?"
)
_INSTRUCTION = re.compile(
    r"(.*/)?((natural_)?language(_instruction(_[0-9])?)?|instruction|task(_description)?|prompt)"
)
_SUCCESS = re.compile(r"(?!steps/)(.*/)?(is_)?success(ful)?")


@dataclass(frozen=True)
class RldsEpisode(StoredEpisode):
    """`offset` is that of its record, and `instruction` the name of the leaf with its language."""

    offset: int
    leaves: Mapping[str, Leaf]
    instruction: str | None

    @classmethod
    @contextmanager
    def reader(cls, episodes: Sequence[Self], names: Sequence[str]) -> Iterator[ReadArrays]:
        with episodes[0].path.open("rb") as shard:

            def read(episode: Self) -> dict[str, np.ndarray]:
                example = read_entries(shard, episode.offset, [STEPS + name for name in names])
                return {name: episode.leaves[STEPS + name].numbers(example) for name in names}

            yield read

    @contextmanager
    def camera(self, name: str) -> Iterator[tuple[int, ReadPicture]]:
        leaf, example = self.leaves[STEPS + name], self._entry(STEPS + name)
        require_picture_size(leaf.shape)
        yield leaf.steps(example), partial(leaf.picture, leaf.stored(example))

    def frame_tasks(self) -> Sequence[str]:
        assert self.instruction
        return self.leaves[self.instruction].texts(self._entry(self.instruction))

    def is_intact(self) -> bool:
        with self.path.open("rb") as shard:
            return matches_checksum(shard, self.offset)

    def _entry(self, name: str) -> Any:
        with self.path.open("rb") as shard:
            return read_entries(shard, self.offset, [name])


class _Shard(NamedTuple):
    """`name` is None for one that is absent. `declared` is the number of its episodes, if that is known."""

    split: str
    name: str | None
    declared: int | None


class RldsDataset(RecordedDataset):
    """Its episodes count from 0 through all splits. Those of an absent shard keep their ids free."""

    format, format_label = "rlds", "RLDS"

    def __init__(self, root: Path, options: OpenOptions) -> None:
        super().__init__(root, options)
        if not (self.root / FEATURES).is_file():
            raise RobolensError(
                f"{self.root} has no {FEATURES}, which says what its shards hold. Copy it there."
            )
        info = read_json(self.root / INFO) if (self.root / INFO).exists() else {}
        info = info if isinstance(info, dict) else {}
        if re.fullmatch(r"\d+\.\d+\.\d+", self.name):
            self.name = self.root.parent.name
        self._leaves, shards = read_leaves(self.root / FEATURES), _list_shards(self.root, info)
        self._assign_roles(dict(self._describe_arrays(shards)))
        texts = [
            name
            for name, leaf in self._leaves.items()
            if leaf.kind == "text" and _INSTRUCTION.fullmatch(name)
        ]
        self._instructions = sorted(texts, key=lambda name: ("instruction" not in name, STEPS not in name))
        self._success = next((name for name in self._leaves if _SUCCESS.fullmatch(name)), None)
        counter = self._leaves[STEPS + self.names_in("action", "state")[0]]
        scan = partial(_scan_shard, self.root, self._leaves, counter, self._instructions, self._success)
        episodes, findings, absent, id = [], [], list[int](), 0
        with running(workers=1):  # more threads would only fight over Python's lock
            scanned = list(map_parts(scan, shards, "Listing episodes"))
        for shard, (records, problem) in zip(shards, scanned, strict=True):
            for each in records:
                if isinstance(each, RldsEpisode):
                    episodes.append(replace(each, episode=replace(each.episode, id=id), leaves=self._leaves))
                else:
                    findings.append(DAMAGED_EPISODE.at([id], each, path=shard.name))
                id += 1
            lost = range(id, id + max((shard.declared or 0) - len(records), bool(problem)))
            if shard.name is None:
                absent += lost
            elif lost:
                cause = (
                    problem
                    or f"{shard.name} has {len(records):,} of the {shard.declared:,} that {INFO} lists"
                )
                findings.append(DAMAGED_FILE.at(lost, cause, path=shard.name))
            id += len(lost)
        if count := sum(each.name is None for each in shards):
            message = (
                f"{count:,} of {pluralize(len(shards), 'shard')} {'is' if count == 1 else 'are'} absent."
            )
            findings.append(
                Finding("missing_file", "error", message, episodes=tuple(absent), remedy=COPY_AGAIN)
            )
        self._add_episodes(episodes, findings, None, _USUAL_FPS)

    def damaged_records(self, episodes: Sequence[int]) -> list[RldsEpisode]:
        """Those of `episodes` that do not match their checksums."""
        stored = [each for id in episodes if isinstance(each := self._stored[id], RldsEpisode)]
        intact = map_parts(RldsEpisode.is_intact, stored, "Checking checksums", local=True)
        return [each for each, is_intact in zip(stored, intact, strict=True) if not is_intact]

    def unread_content(self) -> Sequence[str]:
        used = {*self._instructions[:1], self._success, *(STEPS + name for name in self._used_names())}
        fields = [f"the field {name}" for name in self._leaves if name not in used]
        return [*self._other_entries(), f"the description in {INFO}", *fields]

    def _list_files(self) -> Iterable[str]:
        return [FEATURES, INFO, *filter(_SHARD.fullmatch, shard_names(self.root))]

    def _describe_arrays(self, shards: Sequence[_Shard]) -> Iterator[tuple[str, StoredArray]]:
        for name, leaf in (
            (n.removeprefix(STEPS), each) for n, each in self._leaves.items() if n.startswith(STEPS)
        ):
            if leaf.kind == "image":
                shape = leaf.shape if min(leaf.shape, default=-1) > 0 else self._picture_shape(leaf, shards)
                yield name, StoredArray(camera_key(name), "image", (*shape[:2], min(3, (*shape, 1)[2])))
            elif leaf.kind == "numbers" and (array := describe_array(name, np.dtype(leaf.dtype), leaf.shape)):
                yield name, array

    def _picture_shape(self, leaf: Leaf, shards: Sequence[_Shard]) -> tuple[int, ...]:
        """That of the first picture, for a camera whose size `features.json` leaves open."""
        from robolens.video.stills import decode_still

        for name in filter(None, (each.name for each in shards)):
            with suppress(Exception), (self.root / name).open("rb") as shard:
                picture = leaf.picture(leaf.stored(read_entries(shard, 0, [leaf.name])), 0)
                return (decode_still(picture) if isinstance(picture, bytes) else picture).shape
        return (0, 0, 3)


def _list_shards(root: Path, info: Mapping[str, Any]) -> list[_Shard]:
    """The shards of each split, also those that are absent. The splits are in the order of `info`."""
    listed = [each for each in info.get("splits") or () if isinstance(each, dict)]
    declared = {str(each.get("name")): list(map(as_int, each.get("shardLengths") or ())) for each in listed}
    names: dict[str, dict[int, str]] = {split: {} for split in declared}
    counts = {split: len(lengths) for split, lengths in declared.items()}
    for found in filter(None, map(_SHARD.fullmatch, shard_names(root))):
        split, number = found["split"], int(found["number"] or 0)
        names.setdefault(split, {})[number] = found[0]
        counts[split] = max(counts.get(split, 0), int(found["count"] or 0), number + 1)
    if not any(names.values()):
        raise RobolensError(
            f"No file in {root} is named as a shard is, as in NAME-train.tfrecord-00000-of-00001. "
            f"It holds: {join_names(shard_names(root))}."
        )
    lengths = {split: dict(enumerate(declared.get(split, ()))) for split in names}
    return [
        _Shard(split, names[split].get(at), min(lengths[split].get(at) or 0, 1 << 16) or None)
        for split in names
        for at in range(counts[split])
    ]


def _scan_shard(
    root: Path,
    leaves: Mapping[str, Leaf],
    counter: Leaf,
    instructions: Sequence[str],
    success: str | None,
    shard: _Shard,
) -> tuple[list[RldsEpisode | str], str]:
    """Each record's episode, or why it cannot be read; and why the shard ends early, if it does."""
    records: list[RldsEpisode | str] = []
    if shard.name is None:
        return records, ""
    path = root / shard.name

    def describe(file: IO[bytes], offset: int) -> RldsEpisode | str:
        try:
            example = read_entries(file, offset, [counter.name, *instructions, success or counter.name])
            given = (
                (name, leaves[name].texts(example, distinct=True)) for name in instructions if name in example
            )
            instruction, texts = next((each for each in given if any(each[1])), (None, list[str]()))
            values = leaves[success].stored(example) if success and success in example else ()
            outcome = bool(values[0]) if values and not isinstance(values[0], bytes) else None
            tasks = tuple(filter(None, dict.fromkeys(texts)))
            episode = Episode(0, counter.steps(example), tasks, splits=(shard.split,), success=outcome)
        except Exception as error:  # protobuf has errors of its own
            return cause_of(error)
        return RldsEpisode(episode, path, offset, {}, instruction)

    try:
        with path.open("rb") as file:
            for offset in record_offsets(file):
                records.append(describe(file, offset))
    except (RobolensError, OSError) as error:
        return records, why_unreadable(path, error)
    return records, ""
