"""The rules that each sample must keep."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from robolens.errors import MissingPictureError
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.faults import Faults
from robolens.formats.webdataset.meta import ARRAYS, INTEGERS, Meta, SampleError, Widths, read_meta
from robolens.formats.webdataset.shard import Sample, Shard
from robolens.formats.webdataset.tar import TarError
from robolens.video.stills import decode_still


@dataclass(frozen=True)
class Rules:
    """What a pack declares, or most of its samples have. `size` is (height, width)."""

    widths: Widths | None
    tasks: Mapping[int, str] | None
    size: tuple[int, int]


@dataclass(frozen=True)
class Opened:
    """What some samples of a shard showed.

    Attributes:
        last_frames: How many have one real action and then only padding, as an episode's last frame has.
        extra: The arrays that they hold beyond the trainer's.
    """

    faults: Faults
    last_frames: int
    extra: frozenset[str]


def open_samples(rules: Rules, drawn: tuple[Shard, np.ndarray]) -> Opened:
    """Hold a shard, cut down to the samples at those positions, to the rules."""
    shard, frames = drawn
    faults, last_frames = Faults(shard.id, shard.path), 0
    extra: set[str] = set()
    try:
        for frame, sample in zip(frames.tolist(), shard.samples(), strict=True):
            broken = list(_pictures(sample, rules.size))
            try:
                meta = read_meta(sample)
                broken += _numbers(meta, rules)
                extra.update(meta.names)
                last_frames += len(pad := meta.action_is_pad) > 1 and bool(pad[1] and not pad[0])
                if rules.widths:
                    meta.expect(rules.widths)
            except SampleError as error:
                broken.append(error)
            for each in broken:
                faults.add(each.check, sample.key, str(each), frame)
    except TarError as error:
        faults.add("pack_broken_shard", "files", f"lie in an archive that {error}")
    return Opened(faults, last_frames, frozenset(extra - {*ARRAYS, *INTEGERS}))


def read_picture(sample: Sample, name: str, size: tuple[int, int]) -> np.ndarray | None:
    """uint8 `[height, width, 3]`, None for an absent camera, or a `SampleError`."""
    try:
        data = sample.read(name)
        if not data and name == layout.OPTIONAL_PICTURE:
            return None
        if not data:
            raise TarError("is empty")
        picture = decode_still(data)
    except TarError as error:
        raise SampleError("pack_picture", f"has a {name} that {error}") from None
    except MissingPictureError as error:
        reason = str(error).rstrip(".")
        raise SampleError("pack_picture", f"has a {name} that doesn't decode ({reason})") from None
    if picture.shape != (*size, 3):
        height, width = picture.shape[:2]
        kind = "" if picture.ndim == 3 else " with one deep channel"
        raise SampleError(
            "pack_picture_size", f"has a {name} of {width}×{height}{kind}, not {size[1]}×{size[0]}"
        )
    return picture


def _pictures(sample: Sample, size: tuple[int, int]) -> Iterator[SampleError]:
    for name in layout.CAMERAS.values():
        try:
            read_picture(sample, name, size)
        except SampleError as error:
            yield error


def _numbers(meta: Meta, rules: Rules) -> Iterator[SampleError]:
    for name, dtype in ARRAYS.items():
        values: np.ndarray = getattr(meta, name)
        if values.dtype != dtype:
            yield SampleError("pack_dtype", f"has {name} as {values.dtype}, not {dtype}")
        if not (finite := np.isfinite(values)).all():
            at = np.argwhere(~finite)[0]
            yield SampleError("pack_non_finite", f"has {values[tuple(at)]} at {name}{at.tolist()}")
    widths = meta.widths
    for name, claimed, actual in [
        ("state_dim", meta.state_dim, widths.state),
        ("action_dim", meta.action_dim, widths.action),
    ]:
        if claimed != actual:
            yield SampleError("pack_dim_field", f"gives {name} as {claimed}, where its array has {actual}")
    if rules.tasks is not None and meta.task_index not in rules.tasks:
        yield SampleError("pack_task", f"has task_index {meta.task_index}, which is not in {layout.TASKS}")
    pad = meta.action_is_pad.astype(bool)
    if (gaps := np.flatnonzero(pad[:-1] & ~pad[1:])).size:
        what = f"has padding that isn't a suffix: step {gaps[0]} is padding, and step {gaps[0] + 1} is not"
        yield SampleError("pack_padding", what)
    elif pad.all():
        yield SampleError("pack_padding", "has only padding, and no action to learn")
