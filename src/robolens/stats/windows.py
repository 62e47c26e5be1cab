"""The transform that makes windows of actions relative to the state at their start."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import DTypeLike

from robolens.datasets.block import Block
from robolens.embodiments.model import ActionGroup, Group
from robolens.errors import RobolensError
from robolens.stats.poses import NOTATIONS, is_zero

_RUN_STEPS = 1 << 14  # windows times steps worked on at once, so that temporaries stay in the cache
_BATCH_WINDOWS = 1 << 13
_PIECE_VALUES = 1 << 23


def window_frames(steps: Sequence[int]) -> int:
    """The frames that an episode needs for one window, the present one among them."""
    return max(steps[-1], 0) - min(steps[0], 0) + 1


class _WindowRun(NamedTuple):
    """Consecutive windows of one episode. `row` is the first window's first row."""

    row: int
    windows: int


@dataclass(frozen=True)
class RelativeActions:
    """float32 `[windows, steps, dims]`, or `[windows, steps, 4, 4]` for matrices.

    There is one window for each frame at which all `steps` lie in the episode. It is the action at
    those steps, relative to the state at the first: a difference for joints, a composition for a pose.
    """

    action: ActionGroup
    state: Group
    steps: tuple[int, ...]

    @property
    def keys(self) -> Sequence[str]:
        return tuple(dict.fromkeys((self.action.feature, self.state.feature)))

    def __call__(self, block: Block) -> np.ndarray:
        return self._compute_windows(block, self._runs(block))

    def pieces(self, block: Block) -> Iterator[np.ndarray]:
        """The same rows, some tens of megabytes at a time, however long the horizon or an episode."""
        most = _PIECE_VALUES // (len(self.steps) * len(self.action.dims))
        return (self._compute_windows(block, runs) for runs in _batches(self._runs(block), most))

    def anchors(self, block: Block) -> np.ndarray:
        """`[windows]`, the block's row of the state that each is relative to."""
        rows = [np.arange(run.row, run.row + run.windows) for run in self._runs(block)]
        return np.concatenate(rows) if rows else np.zeros(0, np.int64)

    def _runs(self, block: Block) -> list[_WindowRun]:
        longest = max(_RUN_STEPS // len(self.steps), 64)
        runs = []
        for _, rows in block.spans():
            first = rows.start + max(self.steps[0], 0)
            end = first + rows.stop - rows.start - window_frames(self.steps) + 1
            runs += [_WindowRun(row, min(longest, end - row)) for row in range(first, end, longest)]
        return runs

    def _compute_windows(self, block: Block, runs: Sequence[_WindowRun]) -> np.ndarray:
        steps, dims = len(self.steps), len(self.action.dims)
        out = np.empty((steps, dims, sum(run.windows for run in runs)), np.float32)
        done = 0
        for batch in filter(None, _batches(runs, _BATCH_WINDOWS)):
            # Only the rows that a batch reaches are converted, and its runs count from the first of those.
            first, last = batch[0].row, batch[-1].row + batch[-1].windows + self._offsets[-1]
            outputs = []
            for row, windows in batch:
                outputs.append((slice(row - first, row - first + windows), out[:, :, done : done + windows]))
                done += windows
            with np.errstate(all="ignore"):  # values that are not finite are counted and reported
                (self._compose_poses if self.action.pose else self._subtract_joints)(
                    block, slice(first, last), outputs
                )
        shape = (4, 4) if self.action.pose == "matrix" else (dims,)
        return np.moveaxis(out.reshape(steps, *shape, out.shape[-1]), -1, 0)

    def _subtract_joints(
        self, block: Block, rows: slice, outputs: Sequence[tuple[slice, np.ndarray]]
    ) -> None:
        dtype = np.result_type(block[self.action.feature], block[self.state.feature], np.float32)
        state = _columns(block, self.state, rows, dtype)
        windows = self._windows(_columns(block, self.action, rows, dtype))
        for run, out in outputs:
            np.subtract(windows(run).swapaxes(0, 1), state[:, run], out=out, casting="same_kind")

    def _compose_poses(self, block: Block, rows: slice, outputs: Sequence[tuple[slice, np.ndarray]]) -> None:
        assert self.action.pose is not None
        notation = NOTATIONS[self.action.pose]
        action, state = (_columns(block, group, rows, np.float64) for group in (self.action, self.state))
        (turns, action_sizes), (origins, state_sizes) = notation.read(action), notation.read(state)
        runs = [run for run, _ in outputs]
        self._refuse_zero_rotations(block, "state", self.state, is_zero(state_sizes), rows.start, runs, (0,))
        self._refuse_zero_rotations(
            block, "action", self.action, is_zero(action_sizes), rows.start, runs, self._offsets
        )
        for_position, for_rotation = notation.invert(origins)
        positions, rotations = self._windows(action[notation.position]), self._windows(turns)
        for run, out in outputs:
            by_dimension = out.swapaxes(0, 1)
            moved = positions(run) - state[notation.position, None, run]
            by_dimension[notation.position] = np.einsum("ijn,jsn->isn", for_position[..., run], moved)
            notation.write(np.einsum("ijn,jksn->iksn", for_rotation[..., run], rotations(run)), by_dimension)

    @property
    def _offsets(self) -> list[int]:
        return [step - self.steps[0] for step in self.steps]

    def _windows(self, values: np.ndarray) -> Callable[[slice], np.ndarray]:
        """From `[..., rows]`, a function for a run's `[..., steps, windows]`. Even steps are not copied."""
        offsets = self._offsets
        stride = offsets[1] if len(offsets) > 1 else 1
        even = offsets == list(range(0, offsets[-1] + 1, stride))
        sliding = sliding_window_view(values, offsets[-1] + 1, axis=-1).swapaxes(-1, -2)
        chosen = slice(None, None, stride) if even else offsets
        return lambda run: sliding[..., run][..., chosen, :]

    def _refuse_zero_rotations(
        self,
        block: Block,
        side: str,
        group: Group,
        zero: np.ndarray,
        first: int,
        runs: Sequence[slice],
        offsets: Sequence[int],
    ) -> None:
        """`zero` is `[rows]`, counted from the row `first`. It is a fault only where a window uses it."""
        if not zero.any():
            return
        used = np.zeros_like(zero)
        for run in runs:
            for offset in offsets:
                used[run.start + offset : run.stop + offset] = True
        for row in np.flatnonzero(zero & used)[:1]:
            episode, frame = block.locate(row + first)
            of = f" of {block.dataset}" if block.dataset else ""
            raise RobolensError(
                f"The {side} group {group.name!r} has a zero rotation in episode {episode}{of}, frame "
                f"{frame}: those values of {group.feature} are no pose written as {self.action.pose}. Check "
                "the group's dimensions and format, or drop or trim that episode."
            )


def _batches(runs: Sequence[_WindowRun], most: int) -> Iterator[list[_WindowRun]]:
    """`runs` in lists of up to `most` windows, or of one run. There is always one list, if empty."""
    batch: list[_WindowRun] = []
    windows = 0
    for run in runs:
        if batch and windows + run.windows > most:
            yield batch
            batch, windows = [], 0
        batch.append(run)
        windows += run.windows
    yield batch


def _columns(block: Block, group: Group, rows: slice, dtype: DTypeLike) -> np.ndarray:
    """A group's `[dims, rows]`, contiguous."""
    dims = slice(*group.span) if group.span else list(group.dims)
    return np.ascontiguousarray(block.flat(group.feature)[rows, dims].T, dtype)
