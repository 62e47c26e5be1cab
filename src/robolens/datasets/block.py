"""Whole episodes in memory, and the parts of a dataset that they are loaded from."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Protocol

import numpy as np

from robolens.findings import Finding

REPEATED_FRAMES = "repeated_frames"
"""The name of a block's finding on rows that repeat a frame number."""


def _no_ids() -> np.ndarray:
    return np.zeros(0, np.int64)


@dataclass(frozen=True)
class Block:
    """Columns that hold whole episodes, one after another, each in frame order.

    Attributes:
        episodes: `[episodes]` ids.
        bounds: `[episodes + 1]`; the k-th episode has the rows from `bounds[k]` up to `bounds[k + 1]`.
        first_frames: `[episodes]`, the frame of the stored episode that each starts at: 0 unless trimmed.
        columns: `[rows, *shape]` for each feature, not to be written to. A null is NaN.
        findings: What went wrong in loading. An episode that could not be read is absent.
        dataset: In a `Concatenation`, the name of the dataset that the block is from.
        source_episodes: In a `Concatenation`, `[episodes]` the ids that they have in that dataset.
    """

    episodes: np.ndarray = field(default_factory=_no_ids)
    bounds: np.ndarray = field(default_factory=lambda: np.zeros(1, np.int64))
    first_frames: np.ndarray = field(default_factory=_no_ids)
    columns: dict[str, np.ndarray] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    dataset: str | None = None
    source_episodes: np.ndarray | None = None

    def __getitem__(self, key: str) -> np.ndarray:
        return self.columns[key]

    @property
    def rows(self) -> int:
        return int(self.bounds[-1])

    @property
    def lengths(self) -> np.ndarray:
        """`[episodes]`, the rows of each."""
        return np.diff(self.bounds)

    @property
    def stored_episodes(self) -> np.ndarray:
        """`[episodes]`, their ids in the stored dataset. Findings give these."""
        return self.episodes if self.source_episodes is None else self.source_episodes

    def flat(self, key: str) -> np.ndarray:
        """A feature as `[rows, dims]`."""
        return self.columns[key].reshape(self.rows, -1)

    def release(self, keys: Iterable[str]) -> None:
        """Let go of these columns. Each block has its own `columns`, so no other reader loses them."""
        for key in keys:
            del self.columns[key]

    def spans(self) -> Iterator[tuple[int, slice]]:
        """Each episode's id and rows."""
        bounds = self.bounds.tolist()
        return zip(self.episodes.tolist(), map(slice, bounds, bounds[1:]), strict=True)

    def locate(self, rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The episode ids and the frames that `rows` have in the stored dataset."""
        position = np.searchsorted(self.bounds, rows, side="right") - 1
        return self.stored_episodes[position], rows - self.bounds[position] + self.first_frames[position]

    def trimmed(self, trims: Mapping[int, tuple[int, int]]) -> "Block":
        """This block with only the frames from first to last of each episode in `trims`."""
        if not trims or trims.keys().isdisjoint(self.episodes.tolist()):
            return self
        kept = np.array([trims.get(id, (0, rows.stop - rows.start - 1)) for id, rows in self.spans()])
        rows = np.concatenate([np.arange(first, last + 1) for first, last in kept + self.bounds[:-1, None]])
        bounds = np.concatenate([[0], np.cumsum(kept[:, 1] - kept[:, 0] + 1)])
        columns = {key: column[rows] for key, column in self.columns.items()}
        return replace(self, bounds=bounds, first_frames=self.first_frames + kept[:, 0], columns=columns)


class Part(Protocol):
    """A few files or row groups: the unit of parallel work. It pickles, and holds no open file."""

    @property
    def rows(self) -> int:
        """How many rows it holds."""

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        """Its episodes, a few megabytes at a time, with only the numeric features `keys`.

        It never raises over a damaged file: that gives a block with findings and perhaps no rows.
        """
