"""Array operations on many curves at once. The last axis is time."""

from dataclasses import dataclass

import numpy as np

_TIE = 2e-5


def interpolate_non_finite(curves: np.ndarray, default: float = 0) -> np.ndarray:
    """Replace NaN and infinity in `[curves, frames]` in place: linearly, or by `default` if all are so."""
    finite = np.isfinite(curves)
    for index in np.flatnonzero(~finite.all(axis=1)):
        good, bad = np.flatnonzero(finite[index]), np.flatnonzero(~finite[index])
        curves[index, bad] = np.interp(bad, good, curves[index, good]) if len(good) else default
    return curves


def forward_difference(curves: np.ndarray, frames: int = 1) -> np.ndarray:
    """The change over the next `frames`, in the shape of `curves`. It is 0 for the last `frames`."""
    curves = np.ascontiguousarray(curves)
    change = np.empty_like(curves)
    np.subtract(curves.reshape(-1)[frames:], curves.reshape(-1)[:-frames], out=change.reshape(-1)[:-frames])
    change[..., -frames:] = 0
    return change


def weighted_sum(curves: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """`[episodes, frames]`, from `[episodes, curves, frames]` and a weight for each curve."""
    if not len(weights):  # einsum would multiply its zeros by uninitialised memory, which may hold NaN
        return np.zeros((len(curves), curves.shape[2]), curves.dtype)
    return np.einsum("ecf,c->ef", curves, weights)


def mean_percent(sizes: np.ndarray, curves: np.ndarray) -> np.ndarray:
    """`[episodes]`, the mean of scaled `[episodes, curves]` sizes over the mask `curves`, in percent."""
    return 100 * sizes[:, curves].sum(axis=1, dtype=float) / max(curves.sum(), 1)


def find_peak(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Each curve's maximum, and the first frame that reaches it to within rounding.

    An encoder's steps are often equal. Rounding errors depend on the units, and must not break the tie.
    """
    top = curves.max(axis=-1)
    return top, (curves >= (top - _TIE * (1 + np.abs(top)))[..., None]).argmax(axis=-1).astype(np.int32)


def peak_extent(curves: np.ndarray, peak: np.ndarray, share: float) -> np.ndarray:
    """`[..., 2]`, the first and last frame around the frame `peak` with at least `share` of its value."""
    low = curves < share * take_frames(curves, peak)[..., None]
    count = curves.shape[-1]
    positions = np.arange(count)
    before, after = low & (positions < peak[..., None]), low & (positions > peak[..., None])
    first = np.where(before.any(axis=-1), count - before[..., ::-1].argmax(axis=-1), 0)
    last = np.where(after.any(axis=-1), after.argmax(axis=-1), count) - 1
    return np.stack([first, last], axis=-1).astype(np.int32)


def take_frames(curves: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Each curve at its own frame `[...]`, or its own frames `[..., count]`, clipped to the curve's ends."""
    count = curves.shape[-1]
    starts = (np.arange(curves.size // count) * count).reshape(curves.shape[:-1])
    starts = starts[..., None] if frames.ndim == curves.ndim else starts
    return curves.reshape(-1)[starts + frames.clip(0, count - 1)]


def count_true(mask: np.ndarray) -> np.ndarray:
    """`mask.sum(axis=-1)`, by counting bits, which is faster."""
    return np.bitwise_count(np.packbits(mask, axis=-1)).sum(axis=-1, dtype=np.int32)


def count_events(events: np.ndarray) -> np.ndarray:
    """`[..., 3]` from a mask of steps: how many are set, the frame before the first and after the last."""
    last = events.shape[-1] - events[..., ::-1].argmax(axis=-1)
    return np.stack([events.sum(axis=-1), events.argmax(axis=-1), last], axis=-1).astype(np.int32)


def as_slice(indices: np.ndarray) -> np.ndarray | slice:
    """`indices` as a slice if they are consecutive, because indexing by a slice copies nothing."""
    if len(indices) and (np.diff(indices) == 1).all():
        return slice(int(indices[0]), int(indices[-1]) + 1)
    return indices


@dataclass(frozen=True)
class StillRuns:
    """Runs of frames in which a curve does not move, in an array `[episodes, curves, frames]`.

    Attributes:
        first: `[runs]`, the index of each run's first frame in the flattened array. Likewise `last`.
    """

    shape: tuple[int, ...]
    first: np.ndarray
    last: np.ndarray

    @classmethod
    def find(cls, still: np.ndarray, lengths: np.ndarray, min_steps: int) -> "StillRuns":
        """The runs of at least `min_steps` in a mask of the steps that are still. It overwrites the mask."""
        still &= (np.arange(still.shape[2]) < lengths[:, None] - 1)[:, None]
        flat = still.reshape(-1)
        long = np.zeros(len(flat) + 1, bool)  # removing short runs first leaves far fewer edges
        long[1:-2] = flat[:-2] & flat[1:-1] & flat[2:]
        edges = np.flatnonzero(long[1:] != long[:-1])
        first, last = edges[::2], edges[1::2] + 2
        kept = last - first >= min_steps
        return cls(still.shape, first[kept], last[kept])

    @property
    def owner(self) -> np.ndarray:
        """`[runs]`, each run's index in `[episodes, curves]`, flattened."""
        return self.first // self.shape[2]

    @property
    def frames(self) -> np.ndarray:
        """`[runs, 2]`, the first and last frame."""
        return np.stack([self.first, self.last], axis=1) % self.shape[2]

    def value_range(self, curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The lowest and the highest value of `curves` in each run."""
        edges, flat = np.stack([self.first, self.last + 1], axis=1).reshape(-1), curves.reshape(-1)
        return np.minimum.reduceat(flat, edges)[::2], np.maximum.reduceat(flat, edges)[::2]

    def largest(self, sizes: np.ndarray, *others: np.ndarray) -> tuple[np.ndarray, ...]:
        """For each curve's run with the largest of `sizes` `[runs]`: that size, its frames and its `others`.

        Each result is `[episodes, curves, ...]`, with zeros for a curve that has no run.
        """
        order = np.lexsort((sizes, self.owner))
        best = order[np.diff(self.owner[order], append=-1) != 0]
        results = []
        for values in (sizes.astype(np.float32), self.frames.astype(np.int32), *others):
            result = np.zeros((self.shape[0] * self.shape[1], *values.shape[1:]), values.dtype)
            result[self.owner[best]] = values[best]
            results.append(result.reshape(*self.shape[:2], *values.shape[1:]))
        return tuple(results)
