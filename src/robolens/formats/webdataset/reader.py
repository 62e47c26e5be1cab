"""A pack as a `Dataset`: each shard is an episode, and its samples are the frames."""

from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property, partial
from pathlib import Path

import numpy as np

from robolens import limits
from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode
from robolens.datasets.features import Feature
from robolens.datasets.fingerprint import Fingerprint
from robolens.errors import MissingPictureError
from robolens.findings import Finding, Findings, fold
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.manifest import read_manifest
from robolens.formats.webdataset.sample import SampleError, SampleSizes
from robolens.formats.webdataset.shard import COPY_AGAIN, Shard, sample_findings, scan_shard, unreadable_shard
from robolens.formats.webdataset.tar import TarError
from robolens.parallel import map_parts
from robolens.video.pictures import Pictures

STATE, ACTION = "observation.state", "action"  # the other features have the names of their arrays
_PROBES = 9  # shards, and samples in each, that decide the sizes
_SAMPLES_PER_PART = 128
_FILL_VALUES = {"float32": np.nan, "bool": True, "int64": -1}


class PackDataset(Dataset):
    """A WebDataset training pack. Its `action` is the first step of each sample's `action_chunk`."""

    root: Path
    format, format_label = "pack", "training pack"
    has_episodes, is_normalized = False, True

    def __init__(self, root: Path) -> None:
        self.root = Path(root).absolute()
        self.name = self.root.resolve().name
        self._shard_names = layout.shard_names(self.root)
        self.fingerprint = Fingerprint.take(self.root, [layout.MANIFEST, layout.TASKS, *self._shard_names])
        self.manifest = read_manifest(self.root, self._shard_names)
        self.fps = self.manifest.fps
        self.tasks = self.manifest.tasks or {}

    @cached_property
    def shards(self) -> list[Shard]:
        """Every shard on disk, by id."""
        paths = [self.root / name for name in self._shard_names]
        return list(map_parts(scan_shard, list(enumerate(paths)), "Listing samples"))

    @cached_property
    def sizes(self) -> SampleSizes | None:
        """The most common sizes among samples from all over the pack; None if none can be read."""
        shards = [shard for shard in self.shards if len(shard)]
        counts: Counter[SampleSizes] = Counter()
        for shard in shards[:: max(1, len(shards) // _PROBES)]:
            with suppress(TarError):
                for sample in shard[:: max(1, len(shard) // _PROBES)].samples():
                    with suppress(SampleError):
                        counts[sample.read_arrays().sizes] += 1
        return counts.most_common(1)[0][0] if counts else None

    @cached_property
    def features(self) -> Mapping[str, Feature]:  # type: ignore[override]
        features = _numeric_features(self.sizes)
        features += [Feature(key, "image", (*self.manifest.picture_size, 3)) for key in layout.CAMERAS]
        return {feature.key: feature for feature in features}

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        return {shard.id: Episode(shard.id, len(shard)) for shard in self.shards if len(shard)}

    @cached_property
    def findings(self) -> Findings:
        findings = [*self.manifest.findings, *(each for shard in self.shards for each in shard.findings)]
        if self.sizes is None:
            message = "The pack has no sample whose numbers can be read."
            remedy = (
                "Correct the faults that the check finds in the samples." if self.episodes else COPY_AGAIN
            )
            findings.append(Finding("pack_no_samples", "error", message, path=str(self.root), remedy=remedy))
        return fold(findings)

    def pictures(self, episode: int, camera: str) -> Pictures:
        from robolens.video.stills import StillPictures

        self.require_camera(camera)
        shard = self.shards[self.select([episode]).episodes[0]]
        return StillPictures(len(shard), partial(_read_jpeg, shard, layout.CAMERAS[camera]))

    def sample_parts(self, frames: int) -> list["ShardPart"]:
        positions = _choose_samples([len(shard) for shard in self.shards], frames)
        return [
            ShardPart(shard[chosen[start : start + _SAMPLES_PER_PART]], self.sizes)
            for shard, chosen in zip(self.shards, positions, strict=True)
            for start in range(0, len(chosen), _SAMPLES_PER_PART)
        ]

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        return [ShardPart(self.shards[id], self.sizes) for id in episodes] if self.sizes else []

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        names = (
            layout.shard_names(self.root) if episodes is None else [self._shard_names[i] for i in episodes]
        )
        return [layout.MANIFEST, layout.TASKS, *names]


@dataclass(frozen=True)
class ShardPart:
    """Samples of a shard as rows. A sample that cannot be read keeps its row, filled with NaN."""

    shard: Shard
    sizes: SampleSizes | None

    @property
    def rows(self) -> int:
        return len(self.shard)

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        id, path = self.shard.id, self.shard.path
        features = [feature for feature in _numeric_features(self.sizes) if feature.key in keys]
        faults = []
        try:
            if self.rows * sum(feature.width for feature in features) > limits.EPISODE_VALUES:
                raise TarError(f"holds more than the limit of {limits.EPISODE_VALUES:,} values")
            columns = {
                f.key: np.full((self.rows, *f.shape), _FILL_VALUES[f.dtype], f.dtype) for f in features
            }
            for row, sample in enumerate(self.shard.samples()):
                try:
                    arrays = sample.read_arrays()
                    arrays.require_sizes(self.sizes or arrays.sizes)
                except SampleError as error:
                    faults.append(self.shard.fault(sample, error))
                    continue
                values = vars(arrays) | {STATE: arrays.state, ACTION: arrays.action_chunk[0]}
                with np.errstate(over="ignore", invalid="ignore"):
                    for key, column in columns.items():
                        column[row] = values[key]
        except TarError as error:
            yield Block(findings=(unreadable_shard(id, path, error),))
            return
        bounds = np.array([0, self.rows])
        yield Block(np.array([id]), bounds, np.zeros(1, np.int64), columns, tuple(sample_findings(faults)))


def _numeric_features(sizes: SampleSizes | None) -> list[Feature]:
    if sizes is None:
        return []
    return [
        Feature(STATE, "float32", (sizes.state,)),
        Feature(ACTION, "float32", (sizes.action,)),
        Feature("action_chunk", "float32", (sizes.chunk, sizes.action)),
        Feature("action_is_pad", "bool", (sizes.chunk,)),
        Feature("task_index", "int64", (1,)),
    ]


def _read_jpeg(shard: Shard, name: str, frame: int) -> bytes:
    try:
        (data,) = (sample.read(name) for sample in shard[frame : frame + 1].samples())
    except TarError as error:
        raise MissingPictureError(f"{name} in {shard.path.name} {error}.") from None
    if not data:
        raise MissingPictureError("This sample has no picture from this camera.")
    return data


def _choose_samples(lengths: Sequence[int], wanted: int) -> list[np.ndarray]:
    """For each shard, the rising positions of its share of about `wanted` samples; 0 takes all.

    Every shard gives at least one. The same pack always gives the same positions.
    """
    sizes = np.array(lengths, np.int64)
    if not wanted or wanted >= sizes.sum():
        return [np.arange(size) for size in sizes]
    least = np.minimum(sizes, 1)
    spare = np.cumsum(sizes - least)
    shares = np.diff(spare * max(0, wanted - int(least.sum())) // max(1, spare[-1]), prepend=0)
    random = np.random.default_rng(0)
    positions = []
    for size, count in zip(sizes.tolist(), (least + shares).tolist(), strict=True):
        # One from each of `count` equal ranges: a fixed stride could hit the same frame of every episode.
        edges = np.arange(count + 1) * size // max(count, 1)
        positions.append(chosen := random.integers(edges[:-1], edges[1:]))
        if count > 1:
            chosen[[0, -1]] = 0, size - 1  # where writers most often go wrong
    return positions
