"""The episodes and frames in which a dimension lies far outside its usual range.

Finding them takes one more pass over the rows, which is made only for a dataset that has some.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.parallel import map_parts
from robolens.trainers.compute import EntryStatistics
from robolens.trainers.stats_file import OutlierProbe, group_by_frames

_MOST_EPISODES = 50  # kept for one dimension
EntryDimension = tuple[EntryStatistics, int]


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


@dataclass(frozen=True)
class _UsualRange:
    """`low` and `high` are `[steps]`: as far beyond q01 and q99 as those are apart."""

    probe: OutlierProbe
    dim: int
    low: np.ndarray
    high: np.ndarray


def find_outliers(dimensions: Sequence[EntryDimension]) -> dict[EntryDimension, list[Outlier]]:
    """For each dimension, the episodes that leave its usual range, worst first."""
    found: dict[EntryDimension, list[Outlier]] = {each: [] for each in dimensions}
    for files in group_by_frames([computed.file for computed, _ in dimensions]):
        together = [each for each in dimensions if each[0].file in files]
        search = partial(_search_part, [_usual_range(*each) for each in together])
        for lists in map_parts(search, files[0].pooled.parts(), "Tracing outliers"):
            for each, more in zip(together, lists, strict=True):
                found[each] = sorted([*found[each], *more], reverse=True)[:_MOST_EPISODES]
    return found


def _usual_range(computed: EntryStatistics, dim: int) -> _UsualRange:
    entry = computed.entry
    probe = entry.probe or OutlierProbe(entry.transform)
    steps = [entry.steps.index(step) if entry.steps else 0 for step in probe.steps]
    q01, q99 = (computed.by_step(name)[steps, dim] for name in ("q01", "q99"))
    return _UsualRange(probe, dim, q01 - (q99 - q01), q99 + (q99 - q01))


def _search_part(ranges: Sequence[_UsualRange], part: Part) -> list[list[Outlier]]:
    probes = dict.fromkeys(usual.probe for usual in ranges)
    found: list[list[Outlier]] = [[] for _ in ranges]
    with np.errstate(all="ignore"):
        for block in part.blocks([key for probe in probes for key in probe.transform.keys]):
            by_probe = {probe: probe.transform(block) for probe in probes} if block.rows else {}
            for usual, outliers in zip(ranges, found, strict=True):
                if len(values := by_probe.get(usual.probe, np.zeros(0))):
                    by_step = values.reshape(len(values), len(usual.probe.steps), -1)[:, :, usual.dim]
                    outliers += _block_outliers(usual, by_step, block)
    return found


def _block_outliers(usual: _UsualRange, values: np.ndarray, block: Block) -> Iterator[Outlier]:
    """`values` is `[rows, steps]`."""
    excess = np.where(np.isfinite(values), np.maximum(values - usual.high, usual.low - values), 0)
    excess[:, 1:] /= 2  # the first step locates the frame best, so the last must be clearly worse to count
    rows, steps = np.nonzero(excess > 0)
    counts = np.maximum(block.lengths - usual.probe.lookahead, 0)
    owners = np.searchsorted(np.cumsum(counts), rows, side="right")
    order = np.argsort(-excess[rows, steps], kind="stable")
    for at in order[np.sort(np.unique(owners[order], return_index=True)[1])][:_MOST_EPISODES]:
        owner, first = owners[at], block.first_frames[owners[at]]
        state, action = usual.probe.frames(rows[at] - counts[:owner].sum(), usual.probe.steps[steps[at]])
        frames = (int(first + state), int(first + min(action, block.lengths[owner] - 1)))
        ids = int(block.episodes[owner]), int(block.stored_episodes[owner])
        yield Outlier(float(excess[rows[at], steps[at]]), *ids, frames, usual.dim, block.dataset)
