"""The episodes and frames in which a dimension lies far outside its usual range.

Finding them takes one more pass over the rows, which is made only for a dataset that has some.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Block
from robolens.trainers.compute import EntryStatistics, scan_entries
from robolens.trainers.entries import OutlierProbe

_MOST_EPISODES = 50  # kept for one dimension


@dataclass(frozen=True, order=True)
class Outlier:
    """One episode's worst value of a dimension.

    Attributes:
        excess: How far the value lies outside the usual range.
        pooled_episode: The episode's id among the pooled frames.
        episode: Its id in the stored dataset, which `dataset` names if several are pooled.
        frames: Those of the state and of the action that gave the value, in the stored episode.
    """

    excess: float
    pooled_episode: int
    episode: int
    frames: tuple[int, int]
    dim: int
    dataset: str | None


def find_outliers(
    dims: Mapping[EntryStatistics, Sequence[int]],
) -> dict[EntryStatistics, dict[int, list[Outlier]]]:
    """For each of the entries' `dims`, the episodes that leave its usual range, worst first.

    That range reaches as far beyond q01 and q99 as those are apart.
    """
    scans = {}
    for each in filter(dims.get, dims):
        probe = each.entry.probe or OutlierProbe(each.entry.transform)
        steps = [each.entry.steps.index(step) if each.entry.steps else 0 for step in probe.steps]
        q01, q99 = each.by_step("q01")[steps], each.by_step("q99")[steps]
        with np.errstate(all="ignore"):
            scans[each] = partial(_search_block, probe, dims[each], q01 - (q99 - q01), q99 + (q99 - q01))
    found = {each: {dim: list[Outlier]() for dim in dims[each]} for each in dims}
    for each, by_dim in scan_entries(scans, "Tracing outliers"):
        for dim, outliers in by_dim.items():
            found[each][dim] = sorted([*found[each][dim], *outliers], reverse=True)[:_MOST_EPISODES]
    return found


def _search_block(
    probe: OutlierProbe, dims: Sequence[int], low: np.ndarray, high: np.ndarray, block: Block
) -> dict[int, list[Outlier]]:
    """`low` and `high` are `[steps, all dims]`."""
    rows, found = probe.transform(block).reshape(-1, *low.shape), {}
    for dim in dims:
        values = rows[:, :, dim]
        excess = np.where(np.isfinite(values), np.maximum(values - high[:, dim], low[:, dim] - values), 0)
        found[dim] = list(_worst_of_each_episode(probe, dim, excess, block))
    return found


def _worst_of_each_episode(
    probe: OutlierProbe, dim: int, excess: np.ndarray, block: Block
) -> Iterator[Outlier]:
    """`excess` is `[rows, steps]`."""
    excess[:, 1:] /= 2  # the first step locates the frame best, so the last must be clearly worse to count
    rows, steps = np.nonzero(excess > 0)
    counts = np.maximum(block.lengths - probe.lookahead, 0)
    owners = np.searchsorted(np.cumsum(counts), rows, side="right")
    order = np.argsort(-excess[rows, steps], kind="stable")
    for at in order[np.sort(np.unique(owners[order], return_index=True)[1])][:_MOST_EPISODES]:
        owner, first = owners[at], block.first_frames[owners[at]]
        state = rows[at] - counts[:owner].sum() + max(probe.steps[0], 0)
        action = min(state + probe.steps[steps[at]] - probe.steps[0], block.lengths[owner] - 1)
        ids = int(block.episodes[owner]), int(block.stored_episodes[owner])
        frames = int(first + state), int(first + action)
        yield Outlier(float(excess[rows[at], steps[at]]), *ids, frames, dim, block.dataset)
