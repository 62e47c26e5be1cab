"""The trainer's batches, made in NumPy as its loader would make them."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import cycle, islice

import numpy as np

from robolens import limits
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.checks.samples import read_picture
from robolens.formats.webdataset.meta import Widths, read_meta
from robolens.formats.webdataset.reader import PackDataset
from robolens.formats.webdataset.shard import Sample

Batch = dict[str, np.ndarray]


@dataclass(frozen=True)
class Loader:
    """The trainer's settings."""

    batch_size: int = 8
    max_state_dim: int = 256
    max_action_dim: int = 64

    def __post_init__(self) -> None:
        for name, value in vars(self).items():
            if not 1 <= value <= limits.DIMENSIONS:
                flag = f"--{name.replace('_', '-')}"
                raise RobolensError(f"{flag} must be from 1 to {limits.DIMENSIONS:,}, not {value}.")

    def schema(self, chunk: int, size: tuple[int, int]) -> dict[str, tuple[str, tuple[int, ...]]]:
        """The dtype and the shape, after the batch axis, of each key."""
        return {
            **dict.fromkeys(layout.CAMERAS, ("float32", (3, *size))),
            "camera_mask": ("bool", (2,)),
            "observation.state": ("float32", (self.max_state_dim,)),
            "action": ("float32", (chunk, self.max_action_dim)),
            "action_dim_mask": ("bool", (self.max_action_dim,)),
            "action_is_pad": ("bool", (chunk,)),
            "embodiment_id": ("int64", ()),
            "task_index": ("int64", ()),
            "task": ("object", ()),
        }

    def batches(self, packs: Sequence[PackDataset]) -> Iterator[Batch]:
        """Batches without end, taking from the packs in turn and, within each, from its shards in turn."""
        streams = [self._items(pack, position) for position, pack in enumerate(packs)]
        items = map(next, cycle(streams))
        while True:
            rows = list(islice(items, self.batch_size))
            yield {key: np.stack([row[key] for row in rows]) for key in rows[0]}

    def _items(self, pack: PackDataset, embodiment: int) -> Iterator[Batch]:
        shards = [shard for shard in pack.shards if len(shard)]
        for turn in cycle(range(max(map(len, shards)))):
            for shard in shards:
                for sample in shard.only(slice(turn, turn + 1)).samples():
                    yield self._item(sample, pack, embodiment)

    def _item(self, sample: Sample, pack: PackDataset, embodiment: int) -> Batch:
        meta, size = read_meta(sample), pack.manifest.size
        pictures = [read_picture(sample, name, size) for name in layout.CAMERAS.values()]
        absent = np.zeros((*size, 3), np.uint8)
        widths = meta.widths
        return {
            **{
                key: (absent if picture is None else picture).transpose(2, 0, 1) / np.float32(255)
                for key, picture in zip(layout.CAMERAS, pictures, strict=True)
            },
            "camera_mask": np.array([picture is not None for picture in pictures]),
            "observation.state": np.pad(meta.state, (0, max(0, self.max_state_dim - widths.state))),
            "action": np.pad(meta.action_chunk, [(0, 0), (0, max(0, self.max_action_dim - widths.action))]),
            "action_dim_mask": np.arange(self.max_action_dim) < meta.action_dim,
            "action_is_pad": meta.action_is_pad,
            "embodiment_id": np.array(embodiment, np.int64),
            "task_index": np.array(meta.task_index, np.int64),
            "task": np.array(pack.tasks.get(meta.task_index), object),
        }


def too_wide(pack: PackDataset, widths: Widths, loader: Loader) -> Iterator[Finding]:
    """The widths that padding cannot bring to the trainer's."""
    for name, width, most in [
        ("state", widths.state, loader.max_state_dim),
        ("action", widths.action, loader.max_action_dim),
    ]:
        if width > most:
            message = (
                f"The {name} of {pack.root} has {width} dimensions, past the trainer's maximum of {most}."
            )
            remedy = f"Raise the trainer's max_{name}_dim, and give the same as --max-{name}-dim."
            yield Finding("pack_too_wide", "error", message, path=str(pack.root), remedy=remedy)


def wont_mix(packs: Sequence[PackDataset]) -> Iterator[Finding]:
    """What differs between the packs, and cannot within a batch."""
    traits: dict[str, tuple[str, Callable[[PackDataset], str | None]]] = {
        "pack_chunks_differ": ("chunk length", lambda p: f"{p.widths.chunk} steps" if p.widths else None),
        "pack_sizes_differ": ("picture size", lambda p: "{1}×{0}".format(*p.manifest.size)),
    }
    for check, (name, trait) in traits.items():
        values = [(pack.root, value) for pack in packs if (value := trait(pack))]
        if len({value for _, value in values}) > 1:
            each = "; ".join(f"{root} has {value}" for root, value in values)
            message = f"The packs won't mix in one batch, for their {name}s differ: {each}."
            yield Finding(check, "error", message, remedy=f"Write them all with one {name}.")


def schema_faults(batch: Batch, schema: Mapping[str, tuple[str, tuple[int, ...]]]) -> Iterator[str]:
    """Each way in which `batch` isn't what the trainer takes."""
    for key, (dtype, shape) in schema.items():
        values = batch[key]
        if (values.dtype, values.shape[1:]) != (dtype, shape):
            yield f"{key} is {values.dtype} {list(values.shape[1:])}, not {dtype} {list(shape)}"
        elif dtype == "float32" and not np.isfinite(values).all():
            yield f"{key} holds NaN or infinity"
        elif dtype == "object" and not all(isinstance(text, str) for text in values):
            yield f"{key} is not always text"
