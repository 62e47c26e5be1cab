"""Stretches in which a curve stands still, for all the curves of a batch at once."""

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Runs:
    """Runs in `[episodes, curves, frames]`. `first` and `last` are positions in it, flattened."""

    shape: tuple[int, ...]
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def of(cls, still: np.ndarray, lengths: np.ndarray, least: int) -> "Runs":
        """From whether each step is still, the runs of at least `least` steps. `still` is spoilt."""
        still &= (np.arange(still.shape[2]) < lengths[:, None] - 1)[:, None]
        flat = still.reshape(-1)
        long = np.zeros(len(flat) + 1, bool)  # thinning out short runs first leaves far fewer edges
        long[1:-2] = flat[:-2] & flat[1:-1] & flat[2:]
        edges = np.flatnonzero(long[1:] != long[:-1])
        first, last = edges[::2], edges[1::2] + 2
        kept = last - first >= least
        return cls(still.shape, first[kept], last[kept])

    @property
    def owner(self) -> np.ndarray:
        """Each run's position in `[episodes, curves]`, flattened."""
        return self.first // self.shape[2]

    @property
    def frames(self) -> np.ndarray:
        """`[runs, 2]`, the first and last frame."""
        return np.stack([self.first, self.last], axis=1) % self.shape[2]

    def bounds(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and highest value of `curves` in each run."""
        edges, flat = np.stack([self.first, self.last + 1], axis=1).reshape(-1), curves.reshape(-1)
        return np.minimum.reduceat(flat, edges)[::2], np.maximum.reduceat(flat, edges)[::2]

    def worst(self, sizes: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray, ...]:
        """`[episodes, curves, ...]`: the largest of `sizes`, that run's frames, and its `others`."""
        order = np.lexsort((sizes, self.owner))
        owners = self.owner[order]
        best = order[np.diff(owners, append=-1) != 0]
        results = []
        for values in (sizes.astype(np.float32), self.frames.astype(np.int32), *others):
            result = np.zeros((self.shape[0] * self.shape[1], *values.shape[1:]), values.dtype)
            result[self.owner[best]] = values[best]
            results.append(result.reshape(*self.shape[:2], *values.shape[1:]))
        return tuple(results)
