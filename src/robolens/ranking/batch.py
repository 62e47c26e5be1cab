"""A few episodes side by side, free of units, with what several signals derive from them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property, wraps

import numpy as np

from robolens.ranking.profile import Profile
from robolens.ranking.rotations import unflip, unwrap

POINTS = 32
_VALUES = 1 << 19  # enough to dwarf NumPy's cost per call, and few enough for the processor's cache
_MOST_AT_ONCE = 1 << 20  # values; a signal's working arrays take about ten times their size
_LARGEST = 1e6
_TIE = 2e-5


class Batch:
    """Curves as `[episodes, curves, frames]`. A short episode is padded by holding its last frame.

    NaN, wraps and sign flips are noted and then mended, so that each is reported once, as itself.
    A very long episode is measured a few curves at a time: see `by_curves` and `by_pairs`.

    Attributes:
        lengths: `[episodes]`.
        broken: `[episodes, curves, 3]`: how many values weren't finite, and the first and last frame.
        wraps: `[episodes, angles, frames - 1]`, where each wrapped; `flips` likewise for quaternions.
    """

    def __init__(self, episodes: Sequence[Sequence[np.ndarray]], profile: Profile) -> None:
        """Each episode is a `[frames, dims]` array for each feature, in the dataset's units."""
        self.profile = profile
        self.lengths = np.array([len(each[0]) for each in episodes])
        scales = profile.scales
        frames = (int(self.lengths.max()) // scales.beat + 4) * scales.beat
        dtype = np.result_type(np.float32, *{feature.dtype for feature in episodes[0]})
        values = np.empty((len(episodes), len(scales.range), frames), dtype)
        for padded, each, length in zip(values, episodes, self.lengths.tolist(), strict=True):
            np.concatenate([feature.T for feature in each], out=padded[:, :length])
            padded[:, length:] = padded[:, length - 1 : length]

        self.broken = np.zeros((*values.shape[:2], 3), np.int32)
        for at, curve in np.argwhere(~np.isfinite(np.einsum("ecf->ec", values))):
            bad = np.flatnonzero(~np.isfinite(values[at, curve, : self.lengths[at]]))
            if len(bad):
                self.broken[at, curve] = len(bad), bad[0], bad[-1]
                bridge(values[at, curve], scales.centre[curve])
        self.wraps = [unwrap(values[:, at], turn, usual) for at, turn, usual in profile.rotations.angles]
        self.flips = [unflip(values[:, at : at + 4], usual) for at, usual in profile.rotations.quaternions]

        values -= scales.centre.astype(dtype)[:, None]
        values /= scales.range.astype(dtype)[:, None]
        self.values = np.clip(values, -_LARGEST, _LARGEST, out=values).astype(np.float32, copy=False)
        self.low, self.high = self.values.min(axis=2), self.values.max(axis=2)

    def by_curves(self) -> Iterator[tuple[slice, "Batch"]]:
        """Consecutive curves, each time with a batch of just those. A batch of usual size gives itself."""
        width = self.values.shape[1]
        for curves in self._slices(width, 1):
            whole = curves == slice(0, width)
            yield curves, self if whole else self._subset(np.arange(width)[curves])

    def by_pairs(self) -> Iterator[tuple[slice, "Batch"]]:
        """As `by_curves`, for consecutive pairs."""
        joints = self.profile.joints
        for pairs in self._slices(len(joints.followers), 2):
            curves = np.concatenate([joints.followers[pairs], joints.leaders[pairs]])
            yield pairs, self._subset(curves, pairs) if self._is_large else self

    @property
    def _is_large(self) -> bool:
        return self.values[0].size > _MOST_AT_ONCE

    def _slices(self, count: int, curves_each: int) -> list[slice]:
        if not self._is_large or not count:
            return [slice(0, count)]
        size = max(1, _VALUES // (self.values.shape[2] * curves_each))
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def _subset(self, curves: np.ndarray, pairs: slice = slice(0)) -> "Batch":
        """It has the scaled curves, but not `broken`, `wraps` or `flips`."""
        subset, at = object.__new__(Batch), compact(curves)
        subset.profile, subset.lengths = self.profile.subset(curves, pairs), self.lengths
        subset.values, subset.low, subset.high = self.values[:, at], self.low[:, at], self.high[:, at]
        return subset

    @cached_property
    def steps(self) -> np.ndarray:
        """From each frame to the next."""
        return ahead(self.values)

    @cached_property
    def speeds(self) -> np.ndarray:
        """The steps' sizes."""
        return np.abs(self.steps)

    @cached_property
    def leaps(self) -> np.ndarray:
        """The part of each step that neither the step before nor the one after leads up to."""
        steps = self.steps.reshape(-1)  # padding parts the curves
        leaps = np.zeros_like(steps)
        inner, upper = leaps[1:-1], np.maximum(steps[:-2], steps[2:])
        np.minimum(steps[:-2], steps[2:], out=inner)
        zero = np.zeros_like(inner)  # faster than a scalar
        np.maximum(np.minimum(inner, zero, out=inner), steps[1:-1], out=inner)
        np.minimum(inner, np.maximum(upper, zero, out=upper), out=inner)
        np.subtract(steps[1:-1], inner, out=inner)
        leaps[0] = steps[0] - np.clip(steps[0], min(steps[1], 0), max(steps[1], 0))
        return leaps.reshape(self.values.shape)

    @cached_property
    def followers(self) -> np.ndarray:
        """`[episodes, pairs, frames]`, the paired states."""
        return self.values[:, compact(self.profile.joints.followers)]

    @cached_property
    def expected(self) -> np.ndarray:
        """`[episodes, pairs, frames]`, where each paired state would be if it followed as usual."""
        following, leaders = self.profile.following, self.profile.joints.leaders
        expected = np.empty(self.followers.shape, np.float32)
        frames = self.values.shape[-1]
        for pair, lag in enumerate(following.lag.clip(1 - frames, frames - 1).tolist()):
            led, out = self.values[:, leaders[pair]], expected[:, pair]
            early, late = max(lag, 0), frames + min(lag, 0)
            out[:, early:late] = led[:, early - lag : late - lag]
            out[:, :early], out[:, late:] = led[:, :1], led[:, -1:]
        expected *= following.gain.astype(np.float32)[:, None]
        expected += following.shift.astype(np.float32)[:, None]
        for pair in np.flatnonzero(np.isfinite(following.low) | np.isfinite(following.high)).tolist():
            np.clip(expected[:, pair], following.low[pair], following.high[pair], out=expected[:, pair])
        for each, length in zip(expected, self.lengths.tolist(), strict=True):
            each[:, length:] = each[:, length - 1 : length]
        return expected

    def sketch(self, curves: np.ndarray) -> np.ndarray:
        """`[episodes, curves, POINTS]`, evenly spaced from each episode's first frame to its last."""
        frames = (self.lengths[:, None] - 1) * np.arange(POINTS) // (POINTS - 1)
        return curves[np.arange(len(frames))[:, None], :, frames].transpose(0, 2, 1)

    def by_beat(self, curves: np.ndarray) -> np.ndarray:
        """`[episodes, curves, beats]`, the sum over each beat."""
        return np.einsum("ecbf->ecb", curves.reshape(*curves.shape[:2], -1, self.profile.scales.beat))

    def inside(self, count: int, frames: int = 1) -> np.ndarray:
        """`[episodes, 1, count]`, whether each stretch of `frames` starts within its episode."""
        return (np.arange(count) * frames < self.lengths[:, None])[:, None]


Measure = Callable[[Batch], tuple[np.ndarray, ...]]


def per_curve(measure: Measure) -> Measure:
    """Bound the memory of a measure that takes each curve alone, and gives `[episodes, curves, ...]`."""
    return wraps(measure)(lambda batch: side_by_side(measure(piece) for _, piece in batch.by_curves()))


def per_pair(measure: Measure) -> Measure:
    """As `per_curve`, for one that gives `[episodes, pairs, ...]`."""
    return wraps(measure)(lambda batch: side_by_side(measure(piece) for _, piece in batch.by_pairs()))


def side_by_side(pieces: Iterable[tuple[np.ndarray, ...]]) -> tuple[np.ndarray, ...]:
    """The results for consecutive curves or pairs, joined along their second axis."""
    first, *rest = pieces
    return tuple(np.concatenate(each, axis=1) for each in zip(first, *rest, strict=True)) if rest else first


def batches(lengths: Sequence[int], curves: int) -> Iterator[list[int]]:
    """Positions in groups of like length, so that little is padding."""
    group: list[int] = []
    for position in np.argsort(lengths, kind="stable").tolist():
        if group and (len(group) + 1) * lengths[position] * curves > _VALUES:
            yield group
            group = []
        group.append(position)
    if group:
        yield group


def bridge(curve: np.ndarray, otherwise: float) -> None:
    """Replace what isn't finite, in place, by a line between the values either side."""
    good = np.isfinite(curve)
    curve[~good] = (
        np.interp(np.flatnonzero(~good), np.flatnonzero(good), curve[good]) if good.any() else otherwise
    )


def ahead(curves: np.ndarray, frames: int = 1) -> np.ndarray:
    """The change over the next `frames`, and 0 where there are no more."""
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


def peak(curves: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The largest value along the last axis, and where it is first reached.

    An encoder's steps often tie, and rounding, which varies with the units, must not choose among them.
    """
    top = curves.max(axis=-1)
    return top, (curves >= (top - _TIE * (1 + np.abs(top)))[..., None]).argmax(axis=-1).astype(np.int32)


def pick(curves: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """Each curve at its own frame, or at its own `[..., count]` frames; held beyond the ends."""
    count = curves.shape[-1]
    starts = (np.arange(curves.size // count) * count).reshape(curves.shape[:-1])
    return curves.reshape(-1)[
        (starts[..., None] if frames.ndim == curves.ndim else starts) + frames.clip(0, count - 1)
    ]


def extent(curves: np.ndarray, at: np.ndarray, share: float) -> np.ndarray:
    """`[..., 2]`, the first and last position around `at` before a curve falls below `share` of it."""
    low = curves < share * pick(curves, at)[..., None]
    count = curves.shape[-1]
    positions = np.arange(count)
    before, after = low & (positions < at[..., None]), low & (positions > at[..., None])
    first = np.where(before.any(axis=-1), count - before[..., ::-1].argmax(axis=-1), 0)
    last = np.where(after.any(axis=-1), after.argmax(axis=-1), count) - 1
    return np.stack([first, last], axis=-1).astype(np.int32)


def count_true(mask: np.ndarray) -> np.ndarray:
    """Along the last axis, by counting bits, which is faster than a sum."""
    return np.bitwise_count(np.packbits(mask, axis=-1)).sum(axis=-1, dtype=np.int32)


def compact(positions: np.ndarray) -> np.ndarray | slice:
    """`positions` as a slice where they are consecutive, since that saves a copy."""
    if len(positions) and (np.diff(positions) == 1).all():
        return slice(int(positions[0]), int(positions[-1]) + 1)
    return positions
