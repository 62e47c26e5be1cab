"""How well two curves move together at each lag."""

from collections.abc import Iterable
from functools import reduce

import numpy as np

from robolens.ranking.batch import ahead, pick


def correlate(
    groups: Iterable[np.ndarray], lengths: np.ndarray, lags: np.ndarray, stride: int, axis: int
) -> np.ndarray:
    """The correlation of the state's speed with the action's, so many frames earlier.

    Args:
        groups: Each `[2, episodes, pairs, frames]`, the state and the action, padded past `lengths`.
            They are pooled too, so that long curves can be given a few at a time.
        stride: The frames over which a speed is taken.
        axis: Of `[episodes, pairs]`, the one to pool over. Each curve has an equal say.

    Returns:
        `[pairs, lags]` or `[episodes, lags]`.
    """
    products, *energies = reduce(np.add, (_sums(curves, lengths, lags, stride, axis) for curves in groups))
    norms = np.sqrt(energies[0] * energies[1])
    # With little overlap, anything correlates.
    least = 0.6 * norms.max(axis=1, keepdims=True)
    return products / np.maximum(norms, least + 1e-2)


def _sums(curves: np.ndarray, lengths: np.ndarray, lags: np.ndarray, stride: int, axis: int) -> np.ndarray:
    """`[3, ..., lags]`: the sums of the speeds' products, of the state's squares and of the action's."""
    speeds = ahead(curves, stride)
    speeds *= (np.arange(speeds.shape[3]) < lengths[:, None] - stride)[:, None]
    speeds /= np.sqrt(np.einsum("sepf,sepf->sep", speeds, speeds))[..., None] + 1e-3
    size = -(-(speeds.shape[3] + int(np.abs(lags).max())) // 128) * 128
    state, action = np.fft.rfft(speeds, size)
    products = np.fft.irfft((state * action.conj()).sum(axis=axis), size)[:, lags]

    # At each lag some frames have no partner. Counting them would favour no lag at all.
    squares = speeds**2 if axis == 0 else np.einsum("sepf,sepf->sef", speeds, speeds)[:, :, None]
    running = np.cumsum(np.pad(squares, [(0, 0)] * 3 + [(1, 0)]), axis=3, dtype=float)
    energies = []
    for side, shift in zip(running, (lags, -lags), strict=True):
        first, last = np.broadcast_arrays(
            shift.clip(0), (lengths - stride)[:, None, None] + shift.clip(None, 0), side[..., :1]
        )[:2]
        energies.append((pick(side, last) - pick(side, first)).clip(0).sum(axis=axis))
    return np.stack([products, *energies])
