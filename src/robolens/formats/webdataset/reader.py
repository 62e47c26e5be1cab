"""A pack as a dataset: each shard an episode, and its samples the frames."""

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
from robolens.errors import MissingPictureError, unknown
from robolens.findings import Finding, Findings
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.faults import Faults, across_shards
from robolens.formats.webdataset.manifest import read_manifest
from robolens.formats.webdataset.meta import Meta, SampleError, Widths, read_meta
from robolens.formats.webdataset.shard import REWRITE, Shard, scan_shard
from robolens.formats.webdataset.tar import TarError
from robolens.parallel import map_parts
from robolens.video.pictures import Pictures

STATE, ACTION, CHUNK, PAD, TASK = "observation.state", "action", "action_chunk", "action_is_pad", "task_index"
_PROBES = 9


class PackDataset(Dataset):
    """`action` is the first step of each sample's `action_chunk`."""

    root: Path
    format, format_label = "pack", "training pack"
    has_episodes, is_normalized = False, True

    def __init__(self, root: Path) -> None:
        self.root = Path(root).absolute()
        self.name = self.root.resolve().name
        names = layout.shard_names(self.root)
        self.paths = [self.root / name for name in names]
        self.fingerprint = Fingerprint.take(self.root, [layout.MANIFEST, layout.TASKS, *names])
        self.manifest = read_manifest(self.root, names)
        self.fps = self.manifest.fps
        self.tasks = self.manifest.tasks or {}

    @cached_property
    def shards(self) -> list[Shard]:
        """Every shard on disk, by id."""
        return list(map_parts(scan_shard, list(enumerate(self.paths)), "Listing samples"))

    @cached_property
    def widths(self) -> Widths | None:
        """Those of most of some samples from all over the pack. None where none can be read."""
        filled = [shard for shard in self.shards if len(shard)]
        seen: Counter[Widths] = Counter()
        for shard in filled[:: max(1, len(filled) // _PROBES)]:
            with suppress(TarError):
                for sample in shard.only(slice(None, None, max(1, len(shard) // _PROBES))).samples():
                    with suppress(SampleError):
                        seen[read_meta(sample).widths] += 1
        return seen.most_common(1)[0][0] if seen else None

    @cached_property
    def features(self) -> Mapping[str, Feature]:  # type: ignore[override]
        features = _numeric_features(self.widths) if self.widths else []
        features += [Feature(key, "image", (*self.manifest.size, 3)) for key in layout.CAMERAS]
        return {feature.key: feature for feature in features}

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        return {shard.id: Episode(shard.id, len(shard)) for shard in self.shards if len(shard)}

    @cached_property
    def findings(self) -> Findings:
        findings = [*self.manifest.findings, *across_shards(f for each in self.shards for f in each.findings)]
        if self.widths is None:
            message = f"{self.root} has no sample whose numbers can be read."
            remedy = "`robolens check` says what is wrong with them." if self.episodes else REWRITE
            findings.append(Finding("pack_no_samples", "error", message, path=str(self.root), remedy=remedy))
        return Findings(findings)

    def pictures(self, episode: int, camera: str) -> Pictures:
        from robolens.video.stills import StillPictures

        if camera not in layout.CAMERAS:
            raise unknown("camera", camera, layout.CAMERAS, self.name)
        shard = self.shards[self.select([episode]).episodes[0]]
        return StillPictures(len(shard), partial(_read_picture, shard, layout.CAMERAS[camera]))

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        return [ShardPart(self.shards[id], self.widths) for id in episodes] if self.widths else []

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        names = layout.shard_names(self.root) if episodes is None else [self.paths[i].name for i in episodes]
        return [layout.MANIFEST, layout.TASKS, *names]


@dataclass(frozen=True)
class ShardPart:
    """A shard's samples as rows. One that cannot be read keeps its place, as NaN."""

    shard: Shard
    widths: Widths

    @property
    def rows(self) -> int:
        return len(self.shard)

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        id, path = self.shard.id, self.shard.path
        features = [feature for feature in _numeric_features(self.widths) if feature.key in keys]
        faults = Faults(id, path)
        try:
            if self.rows * sum(feature.width for feature in features) > limits.EPISODE_VALUES:
                raise TarError(f"holds more than the limit of {limits.EPISODE_VALUES:,} values")
            blanks = {"float32": np.nan, "bool": True, "int64": -1}
            columns = {f.key: np.full((self.rows, *f.shape), blanks[f.dtype], f.dtype) for f in features}
            for frame, sample in enumerate(self.shard.samples()):
                try:
                    meta = read_meta(sample)
                    meta.expect(self.widths)
                except SampleError as error:
                    faults.add(error.check, sample.key, str(error), frame)
                    continue
                row = _row(meta)
                with np.errstate(over="ignore", invalid="ignore"):
                    for key, column in columns.items():
                        column[frame] = row[key]
        except TarError as error:
            broken = Finding("pack_broken_shard", "error", f"{path} {error}.", id, path=str(path))
            yield Block(findings=(broken,))
            return
        bounds = np.array([0, self.rows])
        yield Block(np.array([id]), bounds, np.zeros(1, np.int64), columns, tuple(faults.findings()))


def _numeric_features(widths: Widths) -> list[Feature]:
    return [
        Feature(STATE, "float32", (widths.state,)),
        Feature(ACTION, "float32", (widths.action,)),
        Feature(CHUNK, "float32", (widths.chunk, widths.action)),
        Feature(PAD, "bool", (widths.chunk,)),
        Feature(TASK, "int64", (1,)),
    ]


def _row(meta: Meta) -> dict[str, np.ndarray | int]:
    return {
        STATE: meta.state,
        ACTION: meta.action_chunk[0],
        CHUNK: meta.action_chunk,
        PAD: meta.action_is_pad,
        TASK: meta.task_index,
    }


def _read_picture(shard: Shard, name: str, frame: int) -> bytes:
    try:
        (data,) = (sample.read(name) for sample in shard.only(slice(frame, frame + 1)).samples())
    except TarError as error:
        raise MissingPictureError(f"{name} in {shard.path.name} {error}.") from None
    if not data:
        raise MissingPictureError("This sample has no picture from this camera.")
    return data
