"""The scaled curves of a few episodes in one array, with what several signals derive from them."""

from collections.abc import Callable, Collection, Iterable, Iterator
from functools import cached_property, reduce, wraps
from typing import Any, NamedTuple

import numpy as np

from robolens.datasets.block import Block
from robolens.ranking.baseline import Baseline
from robolens.ranking.curve_math import as_slice, forward_difference, interpolate_non_finite, weighted_sum
from robolens.ranking.curves import CLOCK
from robolens.ranking.scales import CurveScales
from robolens.ranking.strokes import Strokes
from robolens.ranking.tracking import follow_steps

_POINTS = 32
_BATCH_VALUES = 1 << 19  # enough to hide NumPy's cost per call, and few enough for the processor's cache
_MAX_EPISODE_VALUES = 1 << 20  # a larger episode is split, as a signal's arrays take ten times its size
_TILE_FRAMES = 4096
_MAX_SCALED = 1e6
_LONGEST_PERIOD = 5  # after a longer gap, the velocity before it says little
_RATE_MEMORY = 4  # in move times

Arrays = tuple[np.ndarray, ...]


class CurveBatch:
    """Some episodes of a block. Short ones are padded by repeating their last frame.

    NaN, wraps, sign flips and a first frame that does not fit are recorded and then repaired, so that no
    other signal reports them. A very long episode is measured a few curves at a time: see `split_curves`
    and `split_pairs`.

    Attributes:
        rows: Each episode's rows in `block`.
        lengths: `[episodes]`, in frames.
        values: `[episodes, curves, frames]`, scaled, in float32. `low` and `high` are each curve's extremes.
        non_finite: `[episodes, curves, 3]`: the number of such values, and the first and last frame.
        wraps: `[episodes, angles, frames - 1]`, the steps at which each wrapped. Likewise `flips`.
        first_leaps: `[episodes, curves]`, the step from frame 0 to frame 1 where it is a leap, and else 0.
    """

    def __init__(self, block: Block, rows: list[slice], features: list[np.ndarray], baseline: Baseline):
        """`features` is `baseline.layout.by_feature(block)`. It is emptied, to free each once copied."""
        self.block, self.rows, self.baseline = block, rows, baseline
        self.lengths = np.array([each.stop - each.start for each in rows])
        scales = baseline.scales
        frames = (int(self.lengths.max()) // scales.window + 4) * scales.window
        dtype = np.result_type(np.float32, *{feature.dtype for feature in features})
        values = np.empty((len(rows), len(scales.range), frames), dtype)
        curves, lengths = slice(0, 0), self.lengths.tolist()
        while features:
            curves = slice(curves.stop, curves.stop + features[0].shape[1])
            _transpose_into(values[:, curves], features.pop(0), rows)
        for padded, length in zip(values, lengths, strict=True):
            padded[:, length:] = padded[:, length - 1 : length]

        self.non_finite = np.zeros((*values.shape[:2], 3), np.int32)
        for episode, curve in np.argwhere(~np.isfinite(np.einsum("ecf->ec", values))):
            bad = np.flatnonzero(~np.isfinite(values[episode, curve, : self.lengths[episode]]))
            if len(bad):
                self.non_finite[episode, curve] = len(bad), bad[0], bad[-1]
                interpolate_non_finite(values[episode, curve, None], scales.centre[curve])
        self.wraps, self.flips = baseline.rotations.make_continuous(values)

        values -= scales.centre.astype(dtype)[:, None]
        values /= scales.range.astype(dtype)[:, None]
        self.values = np.clip(values, -_MAX_SCALED, _MAX_SCALED, out=values).astype(np.float32, copy=False)
        low, high = self.values[..., 1:].min(axis=2), self.values[..., 1:].max(axis=2)
        self.first_leaps = _find_first_leaps(self.values, high - low, scales) * (self.lengths > 7)[:, None]
        leaps = self.first_leaps.any(axis=1)
        self.values[leaps, :, 0] = self.values[leaps, :, 1]
        self.low, self.high = np.minimum(low, self.values[..., 0]), np.maximum(high, self.values[..., 0])
        self._is_large = self.values[0].size > _MAX_EPISODE_VALUES

    def split_curves(self) -> Iterator[tuple[slice, "CurveBatch"]]:
        """Slices of the curves, each with a batch of only those. A batch of normal size yields itself."""
        every = np.arange(self.values.shape[1])
        for curves in self._slices(len(every), curves_each=1):
            yield curves, self._subset(every[curves])

    def split_pairs(self) -> Iterator[tuple[slice, "CurveBatch"]]:
        """As `split_curves`, for slices of the pairs."""
        states, actions = self.baseline.layout.paired_states, self.baseline.layout.paired_actions
        for pairs in self._slices(len(states), curves_each=2):
            yield pairs, self._subset(np.concatenate([states[pairs], actions[pairs]]), pairs)

    def _slices(self, count: int, curves_each: int) -> list[slice]:
        if not self._is_large or not count:
            return [slice(0, count)]
        size = max(1, _BATCH_VALUES // (self.values.shape[2] * curves_each))
        return [slice(start, min(start + size, count)) for start in range(0, count, size)]

    def _subset(self, curves: np.ndarray, pairs: slice = slice(0)) -> "CurveBatch":
        """A part of a large batch, with only the scaled curves. It cannot be split again."""
        if not self._is_large:
            return self
        subset, own = object.__new__(CurveBatch), as_slice(curves)
        subset.baseline, subset.lengths = self.baseline.subset(curves, pairs), self.lengths
        subset.block, subset.rows = self.block, self.rows
        subset.values, subset.low, subset.high = self.values[:, own], self.low[:, own], self.high[:, own]
        return subset

    @cached_property
    def steps(self) -> np.ndarray:
        """The change from each frame to the next, in the shape of `values`."""
        return forward_difference(self.values)

    @cached_property
    def speeds(self) -> np.ndarray:
        return np.abs(self.steps)

    @cached_property
    def jumps(self) -> np.ndarray:
        """The part of each step that lies outside the range of 0, the step before and the step after."""
        steps = self.steps.reshape(-1)  # the padding keeps the curves apart
        jumps = np.zeros_like(steps)
        inner, upper = jumps[1:-1], np.maximum(steps[:-2], steps[2:])
        np.minimum(steps[:-2], steps[2:], out=inner)
        zero = np.zeros_like(inner)  # faster than a scalar
        np.maximum(np.minimum(inner, zero, out=inner), steps[1:-1], out=inner)
        np.minimum(inner, np.maximum(upper, zero, out=upper), out=inner)
        np.subtract(steps[1:-1], inner, out=inner)
        jumps[0] = steps[0] - np.clip(steps[0], min(steps[1], 0), max(steps[1], 0))
        return jumps.reshape(self.values.shape)

    @cached_property
    def strokes(self) -> Strokes:
        return Strokes.find(self.values, self.low, self.high, self.baseline.scales)

    @cached_property
    def paired_states(self) -> np.ndarray:
        """`[episodes, pairs, frames]`."""
        return self.values[:, as_slice(self.baseline.layout.paired_states)]

    @cached_property
    def expected(self) -> np.ndarray:
        """`[episodes, pairs, frames]`, the paired states that the tracking model predicts."""
        tracking, actions = self.baseline.tracking, self.baseline.layout.paired_actions
        expected = np.empty(self.paired_states.shape, np.float32)
        frames = self.values.shape[-1]
        for pair, lag in enumerate(tracking.lag.clip(1 - frames, frames - 1).tolist()):
            action, out = self.values[:, actions[pair]], expected[:, pair]
            start, stop = max(lag, 0), frames + min(lag, 0)
            out[:, start:stop] = action[:, start - lag : stop - lag]
            out[:, :start], out[:, stop:] = action[:, :1], action[:, -1:]
        expected *= tracking.gain.astype(np.float32)[:, None]
        expected += tracking.shift.astype(np.float32)[:, None]
        for pair in np.flatnonzero(np.isfinite(tracking.low) | np.isfinite(tracking.high)).tolist():
            np.clip(expected[:, pair], tracking.low[pair], tracking.high[pair], out=expected[:, pair])
        for pair in np.flatnonzero(self.baseline.layout.is_rate_pair).tolist():
            state, memory = self.paired_states[:, pair], _RATE_MEMORY * self.baseline.scales.move_time
            expected[:, pair, : max(tracking.lag[pair], 0)] = 0
            expected[:, pair] *= self._periods if self.baseline.layout.is_timed_pair[pair] else 1
            expected[:, pair] = (
                follow_steps(state, expected[:, pair], memory) if tracking.gain[pair] else state
            )
        for each, length in zip(expected, self.lengths.tolist(), strict=True):
            each[:, length:] = each[:, length - 1 : length]
        return expected

    @cached_property
    def _periods(self) -> np.ndarray:
        """`[episodes, frames]`, the time since the frame before, as a multiple of the usual one."""
        periods = np.ones(self.values.shape[::2], np.float32)
        for each, rows in zip(periods, self.rows, strict=True):
            gaps = np.diff(self.block.flat(CLOCK)[rows, 0].astype(float))
            if len(gaps) and (gaps > 0).all() and np.isfinite(gaps).all():
                each[1 : len(gaps) + 1] = np.minimum(gaps / np.median(gaps), _LONGEST_PERIOD)
        return periods

    def downsample(self, curves: np.ndarray) -> np.ndarray:
        """`[episodes, curves, points]`, evenly spaced from each episode's first frame to its last."""
        frames = (self.lengths[:, None] - 1) * np.arange(_POINTS) // (_POINTS - 1)
        return curves[np.arange(len(frames))[:, None], :, frames].transpose(0, 2, 1)

    def window_sums(self, curves: np.ndarray) -> np.ndarray:
        """`[episodes, curves, windows]`."""
        return np.einsum("ecwf->ecw", curves.reshape(*curves.shape[:2], -1, self.baseline.scales.window))

    @property
    def valid_windows(self) -> np.ndarray:
        """`[episodes, 1, windows]`, whether each window starts before the padding."""
        starts = np.arange(0, self.values.shape[2], self.baseline.scales.window)
        return (starts < self.lengths[:, None])[:, None]


def _transpose_into(curves: np.ndarray, feature: np.ndarray, rows: list[slice]) -> None:
    """Fill `[episodes, dims, frames]` with each episode's `rows` of `[rows, dims]`, a tile at a time."""
    for padded, own in zip(curves, rows, strict=True):
        for start in range(0, own.stop - own.start, _TILE_FRAMES):
            tile = feature[own][start : start + _TILE_FRAMES]
            padded[:, start : start + len(tile)] = tile.T


def _find_first_leaps(values: np.ndarray, used: np.ndarray, scales: CurveScales) -> np.ndarray:
    """A leap is far larger than the steps after it. A gripper may switch at once, and so may a rate."""
    steps = np.diff(values[..., :7])
    floor = (np.where(scales.moving, 0.02, 0.5) + 8 * scales.noise) * np.maximum(used, 1)
    is_leap = np.abs(steps[..., 0]) > floor + 5 * np.abs(steps[..., 1:]).max(axis=2)
    return steps[..., 0] * (is_leap & ~scales.gripper & ~scales.rate)


def make_batches(
    block: Block, baseline: Baseline, needs: Collection[str] = ()
) -> Iterator[tuple[np.ndarray, CurveBatch]]:
    """The ids and the batch of each group of episodes. A group has similar lengths, so it pads little.

    It takes the columns out of the block, except those in `needs`, so that a long episode is held only once.
    """
    features, lengths = baseline.layout.by_feature(block), block.lengths.tolist()
    rows = [own for _, own in block.spans()]
    groups: list[list[int]] = []
    for index in np.argsort(lengths, kind="stable").tolist():
        if not groups or (len(groups[-1]) + 1) * lengths[index] * baseline.layout.width > _BATCH_VALUES:
            groups.append([])
        groups[-1].append(index)
    block.release(set(baseline.layout.keys) - {CLOCK, *needs})
    for group in groups:
        own = features if group is groups[-1] else list(features)
        yield block.episodes[group], CurveBatch(block, [rows[index] for index in group], own, baseline)


Measure = Callable[[Any, CurveBatch], Arrays]


def per_curve(measure: Measure) -> Measure:
    """Bound the memory of a method that measures each curve alone, giving `[episodes, curves, ...]`."""
    return wraps(measure)(lambda self, batch: join_pieces(measure(self, p) for _, p in batch.split_curves()))


def per_pair(measure: Measure) -> Measure:
    """As `per_curve`, for a method that gives `[episodes, pairs, ...]`."""
    return wraps(measure)(lambda self, batch: join_pieces(measure(self, p) for _, p in batch.split_pairs()))


def join_pieces(pieces: Iterable[Arrays]) -> Arrays:
    """The results for consecutive slices of curves or pairs, joined along axis 1."""
    first, *rest = pieces
    return tuple(np.concatenate(each, axis=1) for each in zip(first, *rest, strict=True)) if rest else first


class CoarseCurves(NamedTuple):
    """Scaled curves reduced to a few points each, so that thousands of episodes can be compared.

    Attributes:
        lengths: `[episodes]`, in frames.
        low: `[episodes, curves]`, each curve's minimum. Likewise `high`.
        values: `[episodes, curves, points]`, evenly spaced in time.
        expected: `[episodes, pairs, points]`, the same for the predicted states.
        path: `[episodes, pose curves, points]`, evenly spaced in distance, so that speed plays no part.
        path_frames: `[episodes, points]`, the frames of those points.
        travel: `[episodes]`, the distance that the average moving joint covered, in ranges.
    """

    lengths: np.ndarray
    low: np.ndarray
    high: np.ndarray
    values: np.ndarray
    expected: np.ndarray
    path: np.ndarray
    path_frames: np.ndarray
    travel: np.ndarray

    @classmethod
    def of(cls, batch: CurveBatch) -> "CoarseCurves":
        scales, pose = batch.baseline.scales, batch.baseline.layout.pose_curves
        values, stride = batch.values[:, pose], max(1, scales.window // 2)
        weights = np.where(scales.gripper, 0.2, 1)[pose] * scales.moving[pose]
        weights = (weights / max(weights.sum(), 1e-9)).astype(np.float32)
        moved = (  # the pose curves come first, so a slice of all curves fits them too
            weighted_sum(np.abs(np.diff(values[:, curves, ::stride])), weights[curves])
            for curves, _ in batch.split_curves()
        )
        distance = np.cumsum(reduce(np.add, moved), axis=1, dtype=float)
        strides, shares = np.arange(distance.shape[1] + 1) * stride, np.linspace(0, 1 - 1e-6, _POINTS)
        times = np.array([np.interp(shares * each[-1], np.r_[0, each], strides) for each in distance])
        times = np.minimum(times, batch.lengths[:, None] - 1)
        frames, episodes = times.astype(np.int32), np.arange(len(times))[:, None]
        before, after = values[episodes, :, frames], values[episodes, :, frames + 1]
        path = (before + (after - before) * (times - frames).astype(np.float32)[..., None]).transpose(0, 2, 1)
        in_time = batch.downsample(batch.values)
        (expected,) = join_pieces((piece.downsample(piece.expected),) for _, piece in batch.split_pairs())
        return cls(batch.lengths, batch.low, batch.high, in_time, expected, path, frames, distance[:, -1])
