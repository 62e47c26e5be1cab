"""What a dataset holds for each frame."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import product
from typing import Any, NamedTuple

import numpy as np

BOOKKEEPING = ("timestamp", "frame_index", "episode_index", "index", "task_index")
BOOKKEEPING_TYPES = {key: "float32" if key == "timestamp" else "int64" for key in BOOKKEEPING}


@dataclass(frozen=True)
class Feature:
    """One column or camera.

    Attributes:
        dtype: A NumPy name, or `string`; or for a camera `video`, `image`, or `pixels` for a column of bytes.
        shape: One frame's shape; a scalar's is `(1,)`.
        names: The dimensions' own names, flattened; empty where there isn't one for each.
        declared: The entry as the dataset's metadata has it.
    """

    key: str
    dtype: str
    shape: tuple[int, ...]
    names: tuple[str, ...] = ()
    declared: Mapping[str, Any] = field(default_factory=dict, compare=False, repr=False)

    @property
    def width(self) -> int:
        """The number of dimensions."""
        return math.prod(self.shape)

    @property
    def is_camera(self) -> bool:
        """Whether it holds pictures."""
        return self.dtype in ("video", "image", "pixels")

    @property
    def is_numeric(self) -> bool:
        """Whether it holds numbers."""
        return self.dtype.startswith(("float", "int", "uint", "bool")) and self.width > 0

    @cached_property
    def labels(self) -> tuple[str, ...]:
        """A distinct label for each dimension: its name, else as in `action[3]`."""
        if self.names and len(set(self.names)) == len(self.names):
            return self.names
        if self.names:
            return tuple(f"{name}[{position}]" for position, name in enumerate(self.names))
        if self.width == 1:
            return (self.key,)
        stem = self.key.removeprefix("observation.")
        return tuple(f"{stem}[{','.join(map(str, at))}]" for at in product(*map(range, self.shape)))


class StoredFeature(NamedTuple):
    """The stored feature that a derived one is made of, and the flat `dims` that it takes; None for all."""

    key: str
    dims: tuple[int, ...] | None = None

    def selecting(self, dims: Sequence[int] | None) -> "StoredFeature":
        """With only these of its own dimensions, in this order."""
        return (
            self
            if dims is None
            else self._replace(dims=tuple(self.dims[at] if self.dims else at for at in dims))
        )

    def values(self, stored: np.ndarray) -> np.ndarray:
        """`[rows, ...]` from the stored feature's. The shape stays if all dimensions do."""
        if self.dims is None:
            return stored
        taken = stored.reshape(len(stored), -1)[:, self.dims]
        return taken.reshape(stored.shape) if taken.size == stored.size else taken


def bookkeeping_columns(id: int, first_index: int, tasks: np.ndarray, fps: float) -> dict[str, np.ndarray]:
    """The `BOOKKEEPING` columns of episode `id`, each `[frames, 1]`. `tasks` has each frame's task id."""
    frames = np.arange(len(tasks))
    values = (frames / fps, frames, np.full_like(frames, id), first_index + frames, tasks)
    typed = zip(BOOKKEEPING_TYPES.items(), values, strict=True)
    return {key: column.astype(dtype)[:, None] for (key, dtype), column in typed}
