"""Views turn a block into the rows that get summarised."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Protocol

import numpy as np

from robolens.datasets.block import Block


class View(Protocol):
    """A small frozen value that pickles, and makes a `[rows, ...]` array of a block."""

    @property
    def keys(self) -> Sequence[str]:
        """The features that it reads."""

    def __call__(self, block: Block) -> np.ndarray:
        """`[rows, ...]`, with any number of rows, none included. The block has at least one.

        An array whose rows are contiguous in memory (`[..., rows]`, transposed) saves a copy.
        """


def pieces(view: View, block: Block) -> Iterator[np.ndarray]:
    """A view's rows in one or more arrays. A view whose rows are large offers `pieces(block)` itself."""
    return view.pieces(block) if hasattr(view, "pieces") else iter([view(block)])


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
        with np.errstate(over="ignore"):  # what overflows is then counted as not finite
            return values if self.dtype is None else values.astype(self.dtype, copy=False)
