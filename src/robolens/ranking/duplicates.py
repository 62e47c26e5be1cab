"""Finds the episodes that hold the same motion: exactly, with noise, or trimmed differently."""

from collections.abc import Iterator
from functools import lru_cache, partial, reduce

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.parallel import map_parts
from robolens.ranking.baseline import Baseline
from robolens.ranking.batch import Arrays, CurveBatch, make_batches
from robolens.ranking.curve_math import find_peak, weighted_sum
from robolens.ranking.curves import measure_blocks
from robolens.ranking.robust import median

SAME = 1e-6
"""The distance between two signatures below which they are equal but for rounding."""

_PROJECTIONS = 24
_NEIGHBOURS = 4
_CLOSE = 0.004


def find_duplicates(dataset: Dataset, baseline: Baseline) -> list[tuple[int, ...]]:
    """The rising ids of each group of episodes with the same motion."""
    measure = partial(measure_blocks, partial(_measure_block, baseline), baseline.layout.keys)
    pieces = [
        each for found, _ in map_parts(measure, dataset.parts(), "Looking for duplicates") for each in found
    ]
    if not pieces:
        return []
    ids, lengths, motions, whole, poses = map(np.concatenate, zip(*pieces, strict=True))
    groups = list(range(len(ids)))

    def root(episode: int) -> int:
        while groups[episode] != episode:
            episode = groups[episode] = groups[groups[episode]]
        return episode

    for one, other in _copies(lengths, motions, whole):
        groups[root(one)] = root(other)
    # Poses that more than two episodes share are a scripted part of the task.
    distinct = np.unique([root(each) for each in range(len(ids))])
    for one, other in zip(*same_poses(poses[distinct])[0], strict=True):
        groups[distinct[one]] = distinct[other]
    members: dict[int, list[int]] = {}
    for episode, id in enumerate(ids.tolist()):
        members.setdefault(root(episode), []).append(id)
    return sorted(tuple(sorted(each)) for each in members.values() if len(each) > 1)


def signatures(batch: CurveBatch, curves: np.ndarray) -> Arrays:
    """Two random projections of the `[curves]` mask: `[episodes, _PROJECTIONS]` and `[episodes, 4]`.

    The first is of the whole motion. The second is of the poses at the two fastest moments that lie
    well apart, which a trim does not change.
    """
    weights = moving_curves(batch).astype(np.float32)
    speed = reduce(np.add, (weighted_sum(p.speeds, weights[own]) for own, p in batch.split_curves()))
    first = find_peak(speed)[1]
    speed[np.abs(np.arange(speed.shape[1]) - first[:, None]) < 2 * batch.baseline.scales.move_time] = 0
    moments = np.sort(np.stack([first, find_peak(speed)[1]], axis=1))
    poses = batch.values[np.arange(len(first))[:, None], :, moments][..., curves]
    poses[speed.max(axis=1) == 0] = np.nan
    return _project(batch.downsample(batch.values)[:, curves], _PROJECTIONS), _project(poses, 4)


def moving_curves(batch: CurveBatch) -> np.ndarray:
    """`[curves]`: those that move, or all if none does."""
    moving = batch.baseline.scales.moving
    return moving | ~moving.any()


def neighbours(lengths: np.ndarray, motions: np.ndarray) -> Iterator[Arrays]:
    """Two arrays of indices, and their distances. Sorting brings copies together, so few pairs are needed."""
    for key in motions.T[:3]:
        order = np.lexsort((key.round(6), lengths))
        ordered = motions[order]
        for gap in range(1, _NEIGHBOURS + 1):
            distance = np.sqrt(np.square(ordered[gap:] - ordered[:-gap]).mean(axis=1))
            yield order[:-gap], order[gap:], distance
            yield order[gap:], order[:-gap], distance


def copy_distance(typical: float) -> float:
    """Scripted episodes are all similar, so a copy must also be far closer than neighbours typically are."""
    return max(min(_CLOSE, typical / 10), SAME)


def same_poses(poses: np.ndarray) -> tuple[Arrays, int]:
    """The two indices of each pair that alone shares its poses; and how many episodes repeat another's."""
    order = np.argsort(poses[:, 0], kind="stable")
    same = np.pad(np.abs(np.diff(poses[order], axis=0)).max(axis=1) < SAME / 100, 1)
    pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
    return (order[pairs], order[pairs + 1]), int(same.sum())


def _measure_block(baseline: Baseline, block: Block) -> Iterator[Arrays]:
    for ids, batch in make_batches(block, baseline):
        every = np.ones(baseline.layout.width, bool)
        yield ids, batch.lengths, signatures(batch, moving_curves(batch))[0], *signatures(batch, every)


def _copies(lengths: np.ndarray, motions: np.ndarray, whole: np.ndarray) -> Iterator[tuple[int, int]]:
    """The pairs of the same length and motion. If that is exactly the same, the parked joints must be too."""
    one, other, distance = map(np.concatenate, zip(*neighbours(lengths, motions), strict=True))
    distinct = np.unique(one * len(lengths) + other, return_index=True)[1]
    order = distinct[np.lexsort((distance[distinct], one[distinct]))]
    one, other, distance = one[order], other[order], distance[order]
    # The nearest may be a copy for every episode, as when a dataset is merged with itself.
    second = distance[np.flatnonzero(np.diff(one, prepend=-1)) + 1] if len(lengths) > 2 else np.zeros(1)
    is_close = (distance < copy_distance(float(median(second)))) & (lengths[one] == lengths[other])
    one, other, distance = (each[is_close & (lengths[one] > 1)] for each in (one, other, distance))
    is_copy = (distance >= SAME) | (np.abs(whole[one] - whole[other]).max(axis=1, initial=0) < 100 * SAME)
    return zip(one[is_copy].tolist(), other[is_copy].tolist(), strict=True)


def _project(values: np.ndarray, width: int) -> np.ndarray:
    """`[episodes, width]`, with about the same rms differences between episodes as `[episodes, ...]`."""
    flat = values.reshape(len(values), -1).astype(float)
    return np.einsum("ef,wf->ew", flat, _random_signs(width, flat.shape[1])) / np.sqrt(flat.shape[1])


@lru_cache(maxsize=4)
def _random_signs(rows: int, columns: int) -> np.ndarray:
    """They are the same in every process and NumPy version."""
    fractions = np.arange(rows * columns) ** 2 * 0.7548776662466927 % 1
    return np.where(fractions < 0.5, -1.0, 1.0).reshape(rows, -1)
