"""The check of one pack: its samples, their keys, and the manifest's counts."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.display import join_names, pluralize
from robolens.findings import Finding, Severity
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.manifest import Manifest
from robolens.formats.webdataset.reader import PackDataset, ShardPart
from robolens.formats.webdataset.sample import ARRAY_DTYPES, INTEGERS, SampleArrays, SampleError
from robolens.formats.webdataset.shard import SampleFault, sample_findings
from robolens.formats.webdataset.tar import TarError
from robolens.parallel import map_parts


@dataclass
class _OpenedSamples:
    """`episode_ends` counts those with one real action and then only padding, as a last frame has."""

    faults: list[SampleFault] = field(default_factory=list)
    episode_ends: int = 0
    array_names: set[str] = field(default_factory=set)


class SampleCheck(BuiltInCheck):
    """The opened samples have the arrays and pictures that the trainer reads, and fit the manifest."""

    name, needs_rows = "pack_samples", False

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        pack = cast(PackDataset, context.dataset)
        parts = pack.sample_parts(context.samples)
        count = sum(part.rows for part in parts)
        context.summary = f"{pluralize(len(pack.shards), 'shard')}, {pluralize(pack.frames, 'sample')}"
        context.summary += f" ({count:,} opened)"
        if sizes := pack.sizes:
            context.summary += f", state {sizes.state}, action {sizes.action}, chunk {sizes.chunk}"
        opened = list(map_parts(partial(_open_part, pack.manifest), parts, "Opening samples"))
        yield from sample_findings(fault for each in opened for fault in each.faults)
        if extra := {name for each in opened for name in each.array_names} - {*ARRAY_DTYPES, *INTEGERS}:
            message = f"The samples hold arrays that the trainer does not read: {join_names(sorted(extra))}."
            yield Finding("pack_extra_arrays", "warning", message, path=str(pack.root))
        yield from _check_keys(pack)
        yield from _check_counts(
            pack, sum(each.episode_ends for each in opened) if count == pack.frames else 0
        )


def _check_keys(pack: PackDataset) -> Iterator[Finding]:
    """No two samples may have the same key."""
    shards = pack.shards
    hashes = np.concatenate([np.zeros(0, np.uint64), *(shard.key_hashes for shard in shards)])
    repeats = np.delete(np.arange(len(hashes)), np.unique(hashes, return_index=True)[1])
    if repeats.size:
        starts = np.cumsum([0, *map(len, shards)])
        repeat, original = int(repeats[0]), int(np.argmax(hashes == hashes[repeats[0]]))
        shard, earlier = (shards[np.searchsorted(starts, at, side="right") - 1] for at in (repeat, original))
        frame = repeat - int(starts[shard.id])
        text = f"repeats a key of {earlier.path.name}"
        fault = SampleFault(shard.id, shard.path, "pack_duplicate_key", shard.sample_key(frame), text, frame)
        yield fault.finding(len(repeats), [frame])


def _check_counts(pack: PackDataset, episode_ends: int) -> Iterator[Finding]:
    """`episode_ends` is as in `_OpenedSamples`, and 0 unless all samples were opened."""
    manifest, samples = pack.manifest, pack.frames

    def mismatch(check: str, key: str, actual: str, severity: Severity = "error") -> Finding:
        message = f"{layout.MANIFEST} gives {key} as {getattr(manifest, key):,}, but {actual}."
        remedy = "Write the pack again, so that the manifest and the shards come from one run."
        return Finding(check, severity, message, path=str(pack.root / layout.MANIFEST), remedy=remedy)

    if manifest.chunk and pack.sizes and manifest.chunk != pack.sizes.chunk:
        yield mismatch("pack_chunk", "chunk", f"the chunks have {pluralize(pack.sizes.chunk, 'step')}")
    if not pack.findings.ok:
        return  # a lost shard or sample explains the counts
    if manifest.samples not in (None, samples):
        yield mismatch("pack_samples_count", "samples", f"the shards hold {samples:,}")
    if manifest.episodes is not None and not 1 <= manifest.episodes <= samples:
        yield mismatch("pack_episodes_count", "episodes", f"there are {pluralize(samples, 'sample')}")
    elif manifest.episodes and episode_ends not in (0, manifest.episodes):
        actual = f"the padding shows {pluralize(episode_ends, 'episode')} ending"
        yield mismatch("pack_episodes_count", "episodes", actual, "warning")


def _open_part(manifest: Manifest, part: ShardPart) -> _OpenedSamples:
    opened, shard = _OpenedSamples(), part.shard
    try:
        for sample in shard.samples():
            errors = []
            for name in layout.CAMERAS.values():
                try:
                    sample.read_picture(name, manifest.picture_size)
                except SampleError as error:
                    errors.append(error)
            try:
                arrays = sample.read_arrays()
                errors += _array_errors(arrays, manifest.tasks)
                opened.array_names.update(arrays.names)
                opened.episode_ends += len(pad := arrays.action_is_pad) > 1 and bool(pad[1] and not pad[0])
                arrays.require_sizes(part.sizes or arrays.sizes)
            except SampleError as error:
                errors.append(error)
            opened.faults += [shard.fault(sample, each) for each in errors]
    except TarError as error:
        text = f"are in an archive that {error}"
        opened.faults.append(SampleFault(shard.id, shard.path, "pack_broken_shard", "files", text))
    return opened


def _array_errors(arrays: SampleArrays, tasks: Mapping[int, str] | None) -> Iterator[SampleError]:
    for name, dtype in ARRAY_DTYPES.items():
        values: np.ndarray = getattr(arrays, name)
        if values.dtype != dtype:
            yield SampleError("pack_dtype", f"has {name} as {values.dtype}, not {dtype}")
        if not (finite := np.isfinite(values)).all():
            at = np.argwhere(~finite)[0]
            yield SampleError("pack_non_finite", f"has {values[tuple(at)]} at {name}{at.tolist()}")
    for name, declared, actual in [
        ("state_dim", arrays.state_dim, arrays.sizes.state),
        ("action_dim", arrays.action_dim, arrays.sizes.action),
    ]:
        if declared != actual:
            yield SampleError("pack_dim_field", f"gives {name} as {declared}, where its array has {actual}")
    if tasks is not None and arrays.task_index not in tasks:
        yield SampleError("pack_task", f"has task_index {arrays.task_index}, which is not in {layout.TASKS}")
    pad = arrays.action_is_pad.astype(bool)
    if (gaps := np.flatnonzero(pad[:-1] & ~pad[1:])).size:
        text = f"has padding before its end: step {gaps[0]} is padding, and step {gaps[0] + 1} is not"
        yield SampleError("pack_padding", text)
    elif pad.all():
        yield SampleError("pack_padding", "has only padding, and no action to learn")
