"""The episodes and frames in which a dimension lies far outside its usual range.

Finding them takes a pass of its own, which only a dataset that has some pays for.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.parallel import map_parts
from robolens.trainers.compute import Measured, by_sources, parts_of
from robolens.trainers.plan import Probe

_MOST = 50  # episodes kept for one dimension
Suspect = tuple[Measured, int]


@dataclass(frozen=True, order=True)
class Outlier:
    """One episode's worst value of a dimension. `frames` run from the state to the action that gave it."""

    excess: float
    source: int
    episode: int
    frames: tuple[int, int]
    dim: int

    @property
    def key(self) -> tuple[int, int]:
        return self.source, self.episode


@dataclass(frozen=True)
class _Fence:
    """`low` and `high` are `[steps]`: as far beyond q01 and q99 as those are apart."""

    probe: Probe
    dim: int
    low: np.ndarray
    high: np.ndarray


def outliers(suspects: Sequence[Suspect]) -> dict[Suspect, list[Outlier]]:
    """For each entry's dimension, the episodes that reach past its fence, worst first."""
    found: dict[Suspect, list[Outlier]] = {suspect: [] for suspect in suspects}
    for sources, together in by_sources(suspects, lambda suspect: suspect[0].sheet):
        work = partial(_of_part, [_fence(*suspect) for suspect in together])
        for lists in map_parts(work, parts_of(sources), "Tracing outliers"):
            for suspect, more in zip(together, lists, strict=True):
                found[suspect] = sorted([*found[suspect], *more], reverse=True)[:_MOST]
    return found


def _fence(measured: Measured, dim: int) -> _Fence:
    entry = measured.entry
    steps = [entry.steps.index(step) if entry.steps else 0 for step in entry.probe.steps]
    q01, q99 = (entry.by_step(measured.figures[name])[steps, dim] for name in ("q01", "q99"))
    return _Fence(entry.probe, dim, q01 - (q99 - q01), q99 + (q99 - q01))


def _of_part(fences: Sequence[_Fence], placed: tuple[int, Part]) -> list[list[Outlier]]:
    source, part = placed
    probes = dict.fromkeys(fence.probe for fence in fences)
    found: list[list[Outlier]] = [[] for _ in fences]
    with np.errstate(all="ignore"):
        for block in part.blocks([key for probe in probes for key in probe.view.keys]):
            seen = {probe: probe.view(block) for probe in probes} if block.rows else {}
            for fence, listed in zip(fences, found, strict=True):
                if len(values := seen.get(fence.probe, np.zeros(0))):
                    by_step = values.reshape(len(values), len(fence.probe.steps), -1)[:, :, fence.dim]
                    listed += _beyond(fence, by_step, block, source)
    return found


def _beyond(fence: _Fence, values: np.ndarray, block: Block, source: int) -> Iterator[Outlier]:
    """`values` is `[rows, steps]`."""
    excess = np.where(np.isfinite(values), np.maximum(values - fence.high, fence.low - values), 0)
    excess[:, 1:] /= 2  # the first step tells the frame best, so the last must be clearly worse to count
    rows, steps = np.nonzero(excess > 0)
    counts = np.maximum(block.lengths - fence.probe.reach, 0)
    owners = np.searchsorted(np.cumsum(counts), rows, side="right")
    order = np.argsort(-excess[rows, steps], kind="stable")
    for at in order[np.sort(np.unique(owners[order], return_index=True)[1])][:_MOST]:
        owner, first = owners[at], block.first_frames[owners[at]]
        state, action = fence.probe.frames(rows[at] - counts[:owner].sum(), fence.probe.steps[steps[at]])
        frames = (int(first + state), int(first + min(action, block.lengths[owner] - 1)))
        yield Outlier(
            float(excess[rows[at], steps[at]]), source, int(block.episodes[owner]), frames, fence.dim
        )
