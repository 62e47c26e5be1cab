"""A few numbers by which an episode's take is found without comparing it with every other."""

from collections.abc import Collection, Mapping

import numpy as np

_CANDIDATES = 8
_HUGE = 1e30


def sketch(values: np.ndarray) -> np.ndarray:
    """`[4, dims]` of `values` `[frames, dims]`: each dimension's mean, spread and trend, and the length."""
    values = values[np.isfinite(values).all(axis=1)].clip(-_HUGE, _HUGE)
    if not values.size:
        return np.zeros((4, 0))
    mean = values.mean(axis=0)
    trend = values[len(values) // 2 :].mean(axis=0) - mean
    return np.stack([mean, values.std(axis=0), trend, np.full_like(mean, len(values) * 1e-6)])


def unordered(sketch: np.ndarray) -> np.ndarray:
    """What is left of a sketch when the joints' order and their unit are unknown."""
    return np.sort(sketch[:3], axis=1) / (np.linalg.norm(sketch[:3]) or 1)


def nearest(
    episodes: Mapping[int, np.ndarray], takes: Mapping[int, np.ndarray], taken: Collection[int]
) -> dict[int, int]:
    """The take whose sketch is nearest to each episode's. Of equal ones, the first that is still free."""
    from scipy.spatial import KDTree

    shape = max((each.shape for each in episodes.values()), default=(0, 0))
    ids = [id for id, each in takes.items() if each.shape == shape and each.size]
    if not ids:
        return {}
    tree, used, found = KDTree([takes[id].ravel() for id in ids]), set(taken), {}
    for episode, own in episodes.items():
        if own.shape == shape:
            distances, places = tree.query(own.ravel(), k=range(1, min(_CANDIDATES, len(ids)) + 1))
            equal = [ids[place] for place in places[distances <= distances[0] * (1 + 1e-9)]]
            found[episode] = min(equal, key=lambda id: (id in used, id))
            used.add(found[episode])
    return found
