"""Which samples get opened."""

from collections.abc import Sequence

import numpy as np


def draw(lengths: Sequence[int], wanted: int) -> list[np.ndarray]:
    """For shards of `lengths`, the rising positions of about `wanted` samples in all; 0 takes every one.

    Every shard gives at least one. The same pack always gives the same.
    """
    sizes = np.array(lengths, np.int64)
    if not wanted or wanted >= sizes.sum():
        return [np.arange(size) for size in sizes]
    least = np.minimum(sizes, 1)
    spare = np.cumsum(sizes - least)
    shares = np.diff(spare * max(0, wanted - int(least.sum())) // max(1, spare[-1]), prepend=0)
    random = np.random.default_rng(0)
    return [_spread(int(size), int(count), random) for size, count in zip(sizes, least + shares, strict=True)]


def _spread(size: int, count: int, random: np.random.Generator) -> np.ndarray:
    """One from each of `count` even stretches: a fixed stride could keep step with the episodes."""
    if not count:
        return np.zeros(0, np.int64)
    edges = np.arange(count + 1) * size // count
    positions = random.integers(edges[:-1], edges[1:])
    if count > 1:
        positions[[0, -1]] = 0, size - 1  # where writers go wrong most
    return positions
