"""The checks of one pack: its samples, their keys, the manifest's counts, and the trainer's widths."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from functools import partial
from typing import cast

import numpy as np

from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.display import counted, names_listed
from robolens.findings import Finding, Severity
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.manifest import Manifest
from robolens.formats.webdataset.reader import PackDataset, ShardPart
from robolens.formats.webdataset.sample import (
    ARRAY_DTYPES,
    INTEGERS,
    SampleArrays,
    SampleError,
    ShardFaults,
    more_samples,
)
from robolens.formats.webdataset.tar import TarError
from robolens.parallel import map_parts


class PackCheck(BuiltInCheck):
    """A check that also runs on a pack without readable samples, to say what is wrong with them."""

    def skip_reason(self, context: CheckContext) -> None:
        return None


class SampleCheck(PackCheck):
    """Each opened sample has the arrays and pictures that the trainer reads."""

    name = "pack_samples"

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        pack, opened = _pack(context), context.shared(_open_samples)
        faults = {shard.id: ShardFaults(shard.id, shard.path) for shard in pack.shards}
        for shard, check, key, text, frame in opened.faults:
            faults[shard].add(check, key, text, frame)
        for each in faults.values():
            yield from each.findings()
        if extra := sorted(opened.array_names - {*ARRAY_DTYPES, *INTEGERS}):
            message = f"The samples hold arrays that the trainer does not read: {names_listed(extra)}."
            yield Finding("pack_extra_arrays", "warning", message, path=str(pack.root))


class DuplicateKeyCheck(PackCheck):
    """No two samples have the same key."""

    name = "pack_duplicate_key"
    remedy = "Give every sample a key of its own, and make sure that no shard was written twice."

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        shards = _pack(context).shards
        hashes = np.concatenate([np.zeros(0, np.uint64), *(shard.key_hashes for shard in shards)])
        order = np.argsort(hashes, kind="stable")
        repeats = order[1:][hashes[order[1:]] == hashes[order[:-1]]]
        if not repeats.size:
            return
        starts = np.cumsum([0, *map(len, shards)])
        repeat, original = int(repeats.min()), int(np.argmax(hashes == hashes[repeats.min()]))
        shard, earlier = (shards[np.searchsorted(starts, at, side="right") - 1] for at in (repeat, original))
        frame = repeat - int(starts[shard.id])
        message = (
            f"Sample {shard.sample_key(frame)} of {shard.path.name} repeats a key of {earlier.path.name}"
            f"{more_samples(len(repeats) - 1)}."
        )
        yield Finding(self.name, "error", message, shard.id, (frame, frame), path=str(shard.path))


class ManifestCountCheck(PackCheck):
    """The manifest's chunk length and its counts of samples and episodes are right."""

    name = "pack_counts"
    remedy = "Write the pack again, so that the manifest and the shards come from one run."

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        pack, opened = _pack(context), context.shared(_open_samples)
        manifest, samples = pack.manifest, pack.frames

        def mismatch(check: str, key: str, actual: str, severity: Severity = "error") -> Finding:
            message = f"{layout.MANIFEST} gives {key} as {getattr(manifest, key):,}, but {actual}."
            return Finding(check, severity, message, path=str(pack.root / layout.MANIFEST))

        if manifest.chunk and pack.sizes and manifest.chunk != pack.sizes.chunk:
            yield mismatch("pack_chunk", "chunk", f"the chunks have {counted(pack.sizes.chunk, 'step')}")
        if not pack.findings.ok:
            return  # a lost shard or sample explains the counts
        if manifest.samples not in (None, samples):
            yield mismatch("pack_samples_count", "samples", f"the shards hold {samples:,}")
        if manifest.episodes is not None and not 1 <= manifest.episodes <= samples:
            yield mismatch("pack_episodes_count", "episodes", f"there are {counted(samples, 'sample')}")
        elif (
            manifest.episodes
            and opened.count == samples
            and opened.episode_ends not in (0, manifest.episodes)
        ):
            actual = f"the padding shows {counted(opened.episode_ends, 'episode')} ending"
            yield mismatch("pack_episodes_count", "episodes", actual, "warning")


class WidthCheck(PackCheck):
    """The state and the action are no wider than what the trainer pads them to."""

    name = "pack_too_wide"

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        pack, options = _pack(context), context.pack_options
        if not (pack.sizes and options.batches):
            return
        for name, width, maximum in [
            ("state", pack.sizes.state, options.max_state_dim),
            ("action", pack.sizes.action, options.max_action_dim),
        ]:
            if width > maximum:
                message = f"The {name} has {width} dimensions, past the trainer's maximum of {maximum}."
                remedy = f"Raise the trainer's max_{name}_dim, and give the same as --max-{name}-dim."
                yield Finding(self.name, "error", message, path=str(pack.root), remedy=remedy)


@dataclass
class _OpenedSamples:
    """What was found in the samples that were opened.

    Attributes:
        faults: For each, the shard's id and then the arguments of `ShardFaults.add`.
        episode_ends: How many have one real action and then only padding, as an episode's last frame has.
    """

    count: int = 0
    faults: list[tuple[int, str, str, str, int | None]] = field(default_factory=list)
    episode_ends: int = 0
    array_names: set[str] = field(default_factory=set)


def _pack(context: CheckContext) -> PackDataset:
    return cast(PackDataset, context.dataset)


def _open_samples(context: CheckContext) -> _OpenedSamples:
    pack, total = _pack(context), _OpenedSamples()
    parts = pack.sample_parts(context.pack_options.samples)
    for opened in map_parts(partial(_open_part, pack.manifest), parts, "Opening samples"):
        total.count += opened.count
        total.faults += opened.faults
        total.episode_ends += opened.episode_ends
        total.array_names |= opened.array_names
    return total


def _open_part(manifest: Manifest, part: ShardPart) -> _OpenedSamples:
    opened, shard = _OpenedSamples(part.rows), part.shard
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
            opened.faults += [(shard.id, each.check, sample.key, str(each), sample.frame) for each in errors]
    except TarError as error:
        opened.faults.append(
            (shard.id, "pack_broken_shard", "files", f"are in an archive that {error}", None)
        )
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
