"""Whether a camera's view has changed, from tiny grey pictures. Objects that move about are no change."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

from robolens.ranking.sessions.splitting import MIN_SESSION

_WINDOW = 4
_TILES = 4  # across, and down
_LEAST_SHIFT = 0.04  # of the width. A camera on a robot's head or hand moves by less all the time.


class ViewShift(NamedTuple):
    """How far the scene has moved, as shares of the width and height, or None if no shift explains it."""

    right: float | None
    down: float | None


def find_view_steps(layouts: np.ndarray) -> list[int]:
    """The indices from which `[episodes, rows, columns]` show another view."""
    count, likeness = len(layouts), np.zeros((len(layouts), 2 * _WINDOW))
    for start in range(0, count, 1024):  # the edges take four times the memory of the pictures
        edges = _edges(layouts[start : start + 1024 + 2 * _WINDOW]).reshape(-1, layouts[0].size)
        edges /= np.linalg.norm(edges, axis=1, keepdims=True) + 1e-6
        for gap in range(1, min(2 * _WINDOW, len(edges))):
            likeness[start : start + len(edges) - gap, gap] = np.einsum("ep,ep->e", edges[:-gap], edges[gap:])
    drops = np.zeros(count)
    for at in range(MIN_SESSION, count - MIN_SESSION + 1):
        first, second = np.triu_indices(min(at + _WINDOW, count) - (start := max(at - _WINDOW, 0)), 1)
        pairs, sides = (
            likeness[first + start, second - first],
            (first + start >= at) + 1 * (second + start >= at),
        )
        within = [pairs[sides == side].mean() for side in (0, 2)]
        drops[at] = np.mean(within) - pairs[sides == 1].mean() if min(within) > 0.3 else 0
    peaks = [
        at
        for at in np.flatnonzero(drops > 0.15).tolist()
        if drops[max(at - MIN_SESSION + 1, 0) : at + MIN_SESSION].max() == drops[at]
    ]
    steps = [at for at in peaks if view_shift(layouts[max(at - _WINDOW, 0) : at], layouts[at : at + _WINDOW])]
    return [
        at
        for at, end in pairwise([*steps, count])
        if _lasts(layouts[max(at - _WINDOW, 0) : at], layouts[at:end])
    ]


def is_same_view(one: np.ndarray, other: np.ndarray) -> bool:
    """Whether two groups of pictures clearly show the same view."""
    return bool(np.median(_tile_likeness(*(np.median(_edges(each), axis=0) for each in (one, other)))) > 0.6)


def _lasts(before: np.ndarray, after: np.ndarray) -> bool:
    """False if the view soon wanders off again, as that of a robot that stands on its own feet may."""
    old, new = (np.median(_edges(each), axis=0) for each in (before, after[:_WINDOW]))
    later = _edges(after[:: -(-len(after) // 32)])
    return bool(np.median((_tile_likeness(later, new) - _tile_likeness(later, old)).mean(axis=1)) > 0.15)


def view_shift(before: np.ndarray, after: np.ndarray) -> ViewShift | None:
    """How the view differs between two groups of pictures, or None if it does not."""
    groups = [_edges(each[:: -(-len(each) // 16)]) for each in (before, after)]
    one, other = (np.median(each, axis=0) for each in groups)
    # Only what stays in place within a group can show that the camera moved.
    stable = [
        np.median(_tile_likeness(each, typical), axis=0) > 0.6
        for each, typical in zip(groups, (one, other), strict=True)
    ]
    counted = stable[0] & stable[1]
    if counted.sum() < 5 or (_tile_likeness(one, other)[counted] < 0.5).mean() < 0.6:
        return None
    rows, columns = one.shape
    spectra = [np.fft.rfft2(each, (2 * rows, 2 * columns)) for each in (one, other)]
    fit = np.fft.fftshift(np.fft.irfft2(spectra[1] * spectra[0].conj()))
    fit /= np.linalg.norm(one) * np.linalg.norm(other)
    down, right = (np.subtract(np.unravel_index(fit.argmax(), fit.shape), one.shape) / one.shape).tolist()
    if fit.max() < 0.3:
        return ViewShift(None, None)
    return ViewShift(right, down) if np.hypot(right, down * rows / columns) >= _LEAST_SHIFT else None


def _edges(layouts: np.ndarray) -> np.ndarray:
    """`[pictures, rows, columns]` without the light: a little smoothed, less much smoothed."""
    logs = np.log(layouts.astype(np.float32) + 16)

    def smooth(std: float) -> np.ndarray:
        down, across = (
            np.exp(-0.5 * (np.subtract.outer(*[np.arange(n)] * 2) / std) ** 2) for n in logs.shape[1:]
        )
        down, across = (
            (each / each.sum(axis=1, keepdims=True)).astype(np.float32) for each in (down, across)
        )
        return down @ logs @ across.T

    return smooth(0.7) - smooth(2.5)


def _tile_likeness(one: np.ndarray, other: np.ndarray) -> np.ndarray:
    """`[..., tiles]`, the correlation in each tile. It is near 0 in one that has no edges."""

    def sums(values: np.ndarray) -> np.ndarray:
        for axis in (-1, -2):
            values = np.add.reduceat(values, np.arange(_TILES) * values.shape[axis] // _TILES, axis=axis)
        return values.reshape(*values.shape[:-2], -1)

    floor = 0.004**2 * other.shape[-1] * other.shape[-2] / _TILES**2
    return sums(one * other) / np.sqrt((sums(one * one) + floor) * (sums(other * other) + floor))
