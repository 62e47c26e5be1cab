"""One sample of a pack: its arrays and pictures."""

from dataclasses import dataclass
from typing import BinaryIO, NamedTuple

import numpy as np

from robolens import limits
from robolens.errors import MissingPictureError, RobolensError
from robolens.formats.npz import Npz, NpzError
from robolens.formats.webdataset import layout
from robolens.formats.webdataset.tar import TarError, TarMember

ARRAY_DTYPES = {"state": "float32", "action_chunk": "float32", "action_is_pad": "bool"}
INTEGERS = ("state_dim", "action_dim", "task_index")


class SampleError(RobolensError):
    """A fault of one sample. The text follows the sample's name, and `check` is the name of the finding."""

    def __init__(self, check: str, text: str) -> None:
        super().__init__(text)
        self.check = check


class SampleSizes(NamedTuple):
    """The state's dimensions, the chunk's steps and the action's dimensions. A pack's samples share them."""

    state: int
    chunk: int
    action: int


@dataclass(frozen=True)
class SampleArrays:
    """The content of a sample's `meta.npz`, in the stored dtypes.

    Attributes:
        state: `[state dims]`.
        action_chunk: `[steps, action dims]`.
        action_is_pad: `[steps]`.
        names: All arrays in the file, including those that the trainer does not read.
    """

    state: np.ndarray
    action_chunk: np.ndarray
    action_is_pad: np.ndarray
    state_dim: int
    action_dim: int
    task_index: int
    names: tuple[str, ...]

    @property
    def sizes(self) -> SampleSizes:
        return SampleSizes(len(self.state), *self.action_chunk.shape)

    def require_sizes(self, sizes: SampleSizes) -> None:
        """Raise `SampleError` unless the sample has the pack's `sizes`."""
        own = self.sizes
        if own.chunk != sizes.chunk:
            raise SampleError("pack_shape", f"has a chunk of {own.chunk} steps, not {sizes.chunk}")
        if own != sizes:
            raise SampleError(
                "pack_width",
                f"has {own.state} state and {own.action} action dimensions, "
                f"where others have {sizes.state} and {sizes.action}",
            )


@dataclass(frozen=True)
class PackSample:
    """The adjacent members of an open shard that share a key.

    Attributes:
        frame: Its position in the shard.
        members: By the part of their names after the key, such as "cam0.jpg".
    """

    key: str
    frame: int
    members: dict[str, TarMember]
    file: BinaryIO

    def read(self, name: str) -> bytes:
        """The bytes of one member, or a `TarError`."""
        member = self.members[name]
        if member.size > limits.ARCHIVE_MEMBER_BYTES:
            raise TarError(f"is past the limit of {limits.ARCHIVE_MEMBER_BYTES >> 20} MiB")
        try:
            self.file.seek(member.offset)
            return self.file.read(member.size)
        except OSError as error:
            raise TarError(f"cannot be read: {error.strerror}") from None

    def read_arrays(self) -> SampleArrays:
        """The sample's numbers, or a `SampleError`."""
        try:
            npz = Npz(self.read(layout.ARRAYS))
            if absent := [name for name in (*ARRAY_DTYPES, *INTEGERS) if name not in npz.names]:
                raise SampleError("pack_keys", f"has no {' or '.join(absent)} in its {layout.ARRAYS}")
            state, chunk, pad = (npz[name] for name in ARRAY_DTYPES)
            state_dim, action_dim, task_index = (_to_integer(name, npz[name]) for name in INTEGERS)
        except (NpzError, TarError) as error:
            raise SampleError("pack_broken_npz", f"has a {layout.ARRAYS} that {error}") from None
        for name, values, axes in [("state", state, 1), ("action_chunk", chunk, 2)]:
            if values.ndim != axes or not values.size:
                raise SampleError("pack_shape", f"has {name} of shape {list(values.shape)}")
        if pad.shape != chunk.shape[:1]:
            text = f"has action_is_pad of shape {list(pad.shape)}, not [{len(chunk)}]"
            raise SampleError("pack_shape", text)
        if len(chunk) > limits.HORIZON or max(len(state), chunk.shape[1]) > limits.DIMENSIONS:
            text = f"is past the limits of {limits.HORIZON:,} steps and {limits.DIMENSIONS:,} dimensions"
            raise SampleError("pack_shape", text)
        return SampleArrays(state, chunk, pad, state_dim, action_dim, task_index, tuple(npz.names))

    def read_picture(self, name: str, size: tuple[int, int]) -> np.ndarray | None:
        """uint8 `[height, width, 3]` of this `size`, None for an absent camera, or a `SampleError`."""
        from robolens.video.stills import decode_still

        try:
            if not (data := self.read(name)):
                if name == layout.OPTIONAL_PICTURE:
                    return None
                raise TarError("is empty")
            picture = decode_still(data)
        except TarError as error:
            raise SampleError("pack_picture", f"has a {name} that {error}") from None
        except MissingPictureError as error:
            reason = str(error).rstrip(".")
            raise SampleError("pack_picture", f"has a {name} that cannot be decoded ({reason})") from None
        if picture.shape != (*size, 3):
            height, width = picture.shape[:2]
            kind = "" if picture.ndim == 3 else " with one depth channel"
            text = f"has a {name} of {width}×{height}{kind}, not {size[1]}×{size[0]}"
            raise SampleError("pack_picture_size", text)
        return picture


def _to_integer(name: str, values: np.ndarray) -> int:
    if values.size != 1:
        raise SampleError("pack_shape", f"has {name} of shape {list(values.shape)}, not one integer")
    if values.dtype.kind not in "iu" or values.item() >= 2**63:
        raise SampleError("pack_dtype", f"has {name} as {values.dtype.name}, not as an integer")
    return values.item()
