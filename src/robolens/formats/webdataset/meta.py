"""The arrays in a sample's `meta.npz`."""

import math
from dataclasses import dataclass

import numpy as np

from robolens import limits
from robolens.errors import RobolensError
from robolens.formats.npz import Npz, NpzError
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.shard import Sample
from robolens.formats.webdataset.tar import TarError

ARRAYS = {"state": "float32", "action_chunk": "float32", "action_is_pad": "bool"}
INTEGERS = ("state_dim", "action_dim", "task_index")


class SampleError(RobolensError):
    """Why a sample's numbers cannot be used, worded to follow its name, and the check that it fails."""

    def __init__(self, check: str, what: str) -> None:
        super().__init__(what)
        self.check = check


@dataclass(frozen=True)
class Widths:
    """The sizes that all samples of a pack share."""

    state: int
    chunk: int
    action: int


@dataclass(frozen=True)
class Meta:
    """`state` `[S]`, `action_chunk` `[chunk, A]` and `action_is_pad` `[chunk]`, in their stored dtypes.

    `names` lists every array in the file.
    """

    state: np.ndarray
    action_chunk: np.ndarray
    action_is_pad: np.ndarray
    state_dim: int
    action_dim: int
    task_index: int
    names: tuple[str, ...]

    @property
    def widths(self) -> Widths:
        return Widths(len(self.state), *self.action_chunk.shape)

    def expect(self, widths: Widths) -> None:
        """Refuse a sample that is not of the pack's `widths`."""
        own = self.widths
        if own.chunk != widths.chunk:
            raise SampleError("pack_shape", f"has a chunk of {own.chunk} steps, not {widths.chunk}")
        if own != widths:
            raise SampleError(
                "pack_width",
                f"has {own.state} state and {own.action} action dimensions, "
                f"where others have {widths.state} and {widths.action}",
            )


def read_meta(sample: Sample) -> Meta:
    """The sample's numbers, or a `SampleError`."""
    try:
        npz = Npz(sample.read(layout.META))
        if absent := [name for name in (*ARRAYS, *INTEGERS) if name not in npz.names]:
            raise SampleError("pack_keys", f"has no {' or '.join(absent)} in its {layout.META}")
        state, chunk, pad = (npz[name] for name in ARRAYS)
        state_dim, action_dim, task_index = (_integer(name, npz[name]) for name in INTEGERS)
    except (NpzError, TarError) as error:
        raise SampleError("pack_broken_npz", f"has a {layout.META} that {error}") from None
    for name, values, axes in [("state", state, 1), ("action_chunk", chunk, 2)]:
        if values.ndim != axes or not values.size:
            raise SampleError("pack_shape", f"has {name} of shape {list(values.shape)}")
    if pad.shape != chunk.shape[:1]:
        raise SampleError("pack_shape", f"has action_is_pad of shape {list(pad.shape)}, not [{len(chunk)}]")
    if len(chunk) > limits.HORIZON or max(len(state), chunk.shape[1]) > limits.DIMENSIONS:
        what = f"is past the limits of {limits.HORIZON:,} steps and {limits.DIMENSIONS:,} dimensions"
        raise SampleError("pack_shape", what)
    return Meta(state, chunk, pad, state_dim, action_dim, task_index, tuple(npz.names))


def _integer(name: str, values: np.ndarray) -> int:
    if math.prod(values.shape) != 1:
        raise SampleError("pack_shape", f"has {name} of shape {list(values.shape)}, not one integer")
    if values.dtype.kind not in "iu" or values.item() >= 2**63:
        raise SampleError("pack_dtype", f"has {name} as {values.dtype.name}, not as an integer")
    return values.item()
