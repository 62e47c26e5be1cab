"""Which episodes pass through a range of values."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes
from robolens.parallel import map_parts
from robolens.stats.summary import Summary


@dataclass(frozen=True)
class ValueRange:
    """The values of one flat dimension from `low` to `high`, both included. `centre` is its usual value."""

    feature: str
    dimension: int
    low: float
    high: float
    centre: float


@dataclass(frozen=True, slots=True)
class EpisodeInRange:
    """How many `frames` of an episode lie in the ranges, and the `frame` farthest from the centre."""

    episode: int
    frames: int
    frame: int
    value: float
    within: ValueRange


def tail(feature: str, dimension: int, summary: Summary, upper: bool) -> ValueRange:
    """The range of values strictly below q01, or above q99."""
    q01, centre, q99 = (float(summary.quantile(q).flat[dimension]) for q in (0.01, 0.5, 0.99))
    ends = (np.nextafter(q99, np.inf), np.inf) if upper else (-np.inf, np.nextafter(q01, -np.inf))
    return ValueRange(feature, dimension, float(ends[0]), float(ends[1]), centre)


def tail_lengths(summary: Summary) -> np.ndarray:
    """`[2, dims]`: the share of each dimension's whole range that lies below q01, and above q99."""
    tails = np.stack([summary.quantile(0.01) - summary.min, summary.max - summary.quantile(0.99)])
    with np.errstate(all="ignore"):
        return np.nan_to_num(tails / (summary.max - summary.min)).reshape(2, -1)


def episodes_in_ranges(
    dataset: Dataset, ranges: Sequence[ValueRange], episodes: Episodes = None
) -> list[EpisodeInRange]:
    """The episodes with a finite value in any of `ranges`, those that go farthest first."""
    work = partial(_search_part, ranges=tuple(ranges))
    found = [each for some in map_parts(work, dataset.parts(episodes), "Finding episodes") for each in some]
    return sorted(found, key=lambda each: (-abs(each.value - each.within.centre), each.episode))


def _search_part(part: Part, ranges: tuple[ValueRange, ...]) -> list[EpisodeInRange]:
    found = []
    low, high, centre = np.array([(each.low, each.high, each.centre) for each in ranges]).T
    for block in part.blocks(list(dict.fromkeys(each.feature for each in ranges))):
        if not block.rows:
            continue
        values = np.stack([block.flat(each.feature)[:, each.dimension] for each in ranges], 1, dtype="f8")
        inside = np.isfinite(values) & (values >= low) & (values <= high)
        distance = np.where(inside, np.abs(values - centre), -1)
        counts = np.add.reduceat(inside.any(axis=1), block.bounds[:-1], dtype=np.int64)
        for at in np.flatnonzero(counts):
            start, stop = block.bounds[at : at + 2]
            row, which = divmod(int(distance[start:stop].argmax()), len(ranges))
            frame, value = row + int(block.first_frames[at]), float(values[start + row, which])
            found.append(
                EpisodeInRange(int(block.episodes[at]), int(counts[at]), frame, value, ranges[which])
            )
    return found
