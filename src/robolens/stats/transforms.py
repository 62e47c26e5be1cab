"""Transforms: what turns a block into the array whose statistics are wanted."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from robolens.datasets.block import Block

_PIECE_VALUES = 1 << 23


class Transform(Protocol):
    """A function from a block to a `[rows, ...]` array. It is a small frozen value that pickles."""

    @property
    def keys(self) -> Sequence[str]:
        """The features that it reads."""

    def __call__(self, block: Block) -> np.ndarray:
        """`[rows, ...]`, with any number of rows, also none. The block has at least one row.

        An array whose rows are contiguous in memory (`[..., rows]`, transposed) saves a copy.
        """


def apply_in_pieces(transform: Transform, block: Block) -> Iterator[np.ndarray]:
    """A transform's rows as one or more arrays. A transform with a large result defines `pieces(block)`."""
    if hasattr(transform, "pieces"):
        return transform.pieces(block)
    values = transform(block)
    step = max(_PIECE_VALUES // max(values[:1].size, 1), 1)  # the engine copies each piece several times
    return (values[start : start + step] for start in range(0, max(len(values), 1), step))


@dataclass(frozen=True)
class Column:
    """A feature in its own shape, or some of its flat `dims`, optionally cast to `dtype`."""

    key: str
    dims: tuple[int, ...] | None = None
    dtype: str | None = None

    @property
    def keys(self) -> Sequence[str]:
        return (self.key,)

    def __call__(self, block: Block) -> np.ndarray:
        values = block[self.key] if self.dims is None else block.flat(self.key)[:, self.dims]
        with np.errstate(over="ignore"):  # a value that overflows is counted as not finite
            return values if self.dtype is None else values.astype(self.dtype, copy=False)


@dataclass(frozen=True)
class LastAxis:
    """A feature with all axes but the last pooled: `[frames, 2, 3]` becomes `[frames * 2, 3]`."""

    key: str

    @property
    def keys(self) -> Sequence[str]:
        return (self.key,)

    def __call__(self, block: Block) -> np.ndarray:
        values = block[self.key]
        return values.reshape(-1, values.shape[-1])
