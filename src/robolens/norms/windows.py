"""Action windows as openpi and LeRobot make them: the state subtracted by position."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from robolens import limits
from robolens.datasets.block import Block
from robolens.errors import RobolensError
from robolens.norms.plan import Probe


@dataclass(frozen=True)
class Windows:
    """A view of the actions `steps` ahead of each frame: `[windows * steps, dims]`.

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
        starts = np.arange(block.rows)
        lasts = np.repeat(block.bounds[1:] - 1, block.lengths)
        if not self.padded:
            starts = starts[starts + self.steps[-1] <= lasts]
        rows = np.minimum(np.add.outer(self.steps, starts), lasts[starts])
        state, action = block.flat(self.state), block.flat(self.action)
        columns = np.ascontiguousarray(action.T, np.result_type(state, action, np.float32))
        windows = columns.take(rows, axis=1)  # [dims, steps, windows]
        with np.errstate(invalid="ignore", over="ignore"):  # what isn't finite is counted afterwards
            for dim in self.relative:
                windows[dim] -= state[starts, dim]
        return windows.reshape(len(columns), -1).T if self.pooled else windows.T

    def probe(self) -> Probe:
        """The first and the last step, one of which meets every frame."""
        ends = tuple(dict.fromkeys([self.steps[0], self.steps[-1]]))
        return Probe(replace(self, steps=ends, pooled=False), ends, 0 if self.padded else ends[-1])


def horizon_steps(horizon: int) -> tuple[int, ...]:
    """The steps of a window of `horizon` actions."""
    if not 1 <= horizon <= limits.HORIZON:
        raise RobolensError(f"The horizon must be from 1 to {limits.HORIZON:,} steps, not {horizon:,}.")
    return tuple(range(horizon))
