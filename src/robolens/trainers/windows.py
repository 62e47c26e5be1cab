"""Action windows as openpi and LeRobot make them: the state subtracted by position."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens import limits
from robolens.datasets.block import Block
from robolens.errors import RobolensError
from robolens.trainers.stats_file import OutlierProbe, StatsEntry

_PIECE_VALUES = 1 << 22


@dataclass(frozen=True)
class ActionWindows:
    """A transform that gives the actions `steps` ahead of each frame: `[windows * steps, dims]`.

    Attributes:
        relative: The dimensions that have the window's first state subtracted.
        padded: Whether an episode's last action repeats past its end. Else only whole windows count.
        pooled: False gives `[windows, steps, dims]`.
    """

    state: str
    action: str
    steps: tuple[int, ...]
    relative: tuple[int, ...]
    padded: bool
    pooled: bool = True

    @property
    def keys(self) -> Sequence[str]:
        return (self.state, self.action)

    def __call__(self, block: Block) -> np.ndarray:
        return next(self._in_pieces(block, block.rows))

    def pieces(self, block: Block) -> Iterator[np.ndarray]:
        """The same windows a few megabytes at a time, however long the horizon."""
        return self._in_pieces(block, max(_PIECE_VALUES // (len(self.steps) * block[self.action][0].size), 1))

    def _in_pieces(self, block: Block, most: int) -> Iterator[np.ndarray]:
        starts = np.arange(block.rows)
        lasts = np.repeat(block.bounds[1:] - 1, block.lengths)
        if not self.padded:
            starts = starts[starts + self.steps[-1] <= lasts]
        state, action = block.flat(self.state), block.flat(self.action)
        columns = np.ascontiguousarray(action.T, np.result_type(state, action, np.float32))
        for some in np.split(starts, range(most, len(starts), most)):
            rows = np.minimum(np.add.outer(self.steps, some), lasts[some])
            windows = columns.take(rows, axis=1)  # [dims, steps, windows]
            with np.errstate(
                invalid="ignore", over="ignore"
            ):  # values that are not finite are counted afterwards
                for dim in self.relative:
                    windows[dim] -= state[some, dim]
            yield windows.reshape(len(columns), -1).T if self.pooled else windows.T

    def apply_to(self, entry: StatsEntry) -> StatsEntry:
        """The action's `entry`, made to hold the statistics of these windows."""
        ends = tuple(dict.fromkeys([self.steps[0], self.steps[-1]]))  # every frame is at one of these steps
        probe = OutlierProbe(replace(self, steps=ends, pooled=False), ends, 0 if self.padded else ends[-1])
        return replace(entry, transform=self, probe=probe, relative=bool(self.relative))


def horizon_steps(horizon: int) -> tuple[int, ...]:
    """The steps of a window of `horizon` actions."""
    if not 1 <= horizon <= limits.HORIZON:
        raise RobolensError(f"The horizon must be from 1 to {limits.HORIZON:,} steps, not {horizon:,}.")
    return tuple(range(horizon))
