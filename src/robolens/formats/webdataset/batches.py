"""Batches of several packs, made in NumPy as the trainer's loader would make them."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice
from typing import cast

import numpy as np

from robolens.datasets.check import CheckContext, CheckResult, GroupCheck
from robolens.display import pluralize
from robolens.findings import Finding, Findings
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.reader import PackDataset
from robolens.formats.webdataset.sample import PackSample, SampleError
from robolens.formats.webdataset.tar import TarError

Arrays = dict[str, np.ndarray]
BatchSchema = Mapping[str, tuple[str, tuple[int, ...]]]  # each key's dtype, and shape after the batch axis


@dataclass(frozen=True)
class PackOptions:
    """The flags of `robolens check` for packs. Their defaults are those of the trainer."""

    samples: int | None = None
    batches: int = 2
    batch_size: int = 8
    max_state_dim: int = 256
    max_action_dim: int = 64


class BatchCheck(GroupCheck):
    """Each pack is no wider than the trainer pads to, and batches of all packs fit the trainer's schema."""

    name, needs_rows = "pack_batches", False

    def is_wanted(self, context: CheckContext) -> bool:
        return PackOptions(**context.options).batches > 0

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        pack, options = cast(PackDataset, context.dataset), PackOptions(**context.options)
        for name, maximum in [("state", options.max_state_dim), ("action", options.max_action_dim)]:
            if (width := getattr(pack.sizes, name, 0)) > maximum:
                message = f"The {name} has {width} dimensions, past the trainer's maximum of {maximum}."
                remedy = f"Raise the trainer's max_{name}_dim, and give the same as --max-{name}-dim."
                yield Finding("pack_too_wide", "error", message, path=str(pack.root), remedy=remedy)

    def inspect_group(self, results: Sequence[CheckResult], options: Mapping[str, int]) -> CheckResult:
        packs, flags = [cast(PackDataset, each.dataset) for each in results], PackOptions(**options)
        findings = Findings(_check_mixing(packs))
        if findings or not all(each.findings.ok for each in results):
            return CheckResult(None, findings)
        if findings := Findings(_check_batches(packs, flags)):
            return CheckResult(None, findings)
        made = f"{pluralize(flags.batches, 'batch', 'batches')} of {flags.batch_size}"
        summary = f"Made {made} from {pluralize(len(packs), 'pack')}, as the trainer takes them."
        return CheckResult(None, findings, summary)


def _check_mixing(packs: Sequence[PackDataset]) -> Iterator[Finding]:
    """What differs between the packs, but must be the same within a batch."""
    chunks = [(pack.root, f"{pack.sizes.chunk} steps") for pack in packs if pack.sizes]
    sizes = [(pack.root, "{1}×{0}".format(*pack.manifest.picture_size)) for pack in packs]
    for check, name, values in [
        ("pack_chunks_differ", "chunk length", chunks),
        ("pack_sizes_differ", "picture size", sizes),
    ]:
        if len(distinct := dict.fromkeys(value for _, value in values)) > 1:
            message = (
                f"The packs won't mix in one batch, because their {name}s differ: {', '.join(distinct)}."
            )
            details = tuple(f"{root} has {value}." for root, value in values)
            yield Finding(check, "error", message, details=details, remedy=f"Write them all with one {name}.")


def _check_batches(packs: Sequence[PackDataset], options: PackOptions) -> Iterator[Finding]:
    """The first batch that does not fit the trainer's schema. Its samples may not have been checked yet."""
    schema = batch_schema(packs[0].manifest.chunk or 0, packs[0].manifest.picture_size, options)
    batches = make_batches(packs, options)
    for number in range(1, options.batches + 1):
        try:
            faults = list(schema_faults(next(batches), schema))
        except (SampleError, TarError) as error:
            faults = [f"a sample {error}"]
        except ValueError:  # NumPy cannot stack them
            faults = ["its samples differ in shape"]
        if faults:
            message = f"Batch {number} is not what the trainer takes: {faults[0]}."
            details = tuple(f"Also, {fault}." for fault in faults[1:])
            remedy = "To find the sample, run the deep check, which opens all of them."
            yield Finding("pack_batch", "error", message, details=details, remedy=remedy)
            return


def batch_schema(chunk: int, picture_size: tuple[int, int], options: PackOptions) -> BatchSchema:
    """What the trainer takes."""
    return {
        **dict.fromkeys(layout.CAMERAS, ("float32", (3, *picture_size))),
        "camera_mask": ("bool", (2,)),
        "observation.state": ("float32", (options.max_state_dim,)),
        "action": ("float32", (chunk, options.max_action_dim)),
        "action_dim_mask": ("bool", (options.max_action_dim,)),
        "action_is_pad": ("bool", (chunk,)),
        "embodiment_id": ("int64", ()),
        "task_index": ("int64", ()),
        "task": ("object", ()),
    }


def schema_faults(batch: Arrays, schema: BatchSchema) -> Iterator[str]:
    """Each way in which `batch` differs from `schema`."""
    for key, (dtype, shape) in schema.items():
        values = batch[key]
        if (values.dtype, values.shape[1:]) != (dtype, shape):
            yield f"{key} is {values.dtype} {list(values.shape[1:])}, not {dtype} {list(shape)}"
        elif dtype == "float32" and not np.isfinite(values).all():
            yield f"{key} holds NaN or infinity"
        elif dtype == "object" and not all(isinstance(text, str) for text in values):
            yield f"{key} is not always text"


def make_batches(packs: Sequence[PackDataset], options: PackOptions) -> Iterator[Arrays]:
    """Endless batches. Samples come from the packs in turn, and within a pack from its shards in turn."""
    items = map(next, cycle([_cycle_items(pack, id, options) for id, pack in enumerate(packs)]))
    while True:
        rows = list(islice(items, options.batch_size))
        yield {key: np.stack([row[key] for row in rows]) for key in rows[0]}


def _cycle_items(pack: PackDataset, embodiment_id: int, options: PackOptions) -> Iterator[Arrays]:
    shards = [shard for shard in pack.shards if len(shard)]
    for frame in cycle(range(max(map(len, shards)))):
        for shard in shards:
            for sample in shard[frame : frame + 1].samples():
                yield _load_item(sample, pack, options) | {"embodiment_id": np.array(embodiment_id, np.int64)}


def _load_item(sample: PackSample, pack: PackDataset, options: PackOptions) -> Arrays:
    arrays, size = sample.read_arrays(), pack.manifest.picture_size
    pictures = {key: sample.read_picture(name, size) for key, name in layout.CAMERAS.items()}
    black = np.zeros((*size, 3), np.uint8)
    state_padding = max(0, options.max_state_dim - arrays.sizes.state)
    action_padding = max(0, options.max_action_dim - arrays.sizes.action)
    return {
        **{
            key: (black if picture is None else picture).transpose(2, 0, 1) / np.float32(255)
            for key, picture in pictures.items()
        },
        "camera_mask": np.array([picture is not None for picture in pictures.values()]),
        "observation.state": np.pad(arrays.state, (0, state_padding)),
        "action": np.pad(arrays.action_chunk, [(0, 0), (0, action_padding)]),
        "action_dim_mask": np.arange(options.max_action_dim) < arrays.action_dim,
        "action_is_pad": arrays.action_is_pad,
        "task_index": np.array(arrays.task_index, np.int64),
        "task": np.array(pack.tasks.get(arrays.task_index), object),
    }
