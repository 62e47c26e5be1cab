"""How each state follows its action: the lag, the gain, and the joint's limits."""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import reduce

import numpy as np

from robolens.ranking.curve_math import forward_difference, take_frames
from robolens.ranking.curves import CurveLayout
from robolens.ranking.robust import median, quantile, sample_indices
from robolens.ranking.scales import CurveScales

_LAG_EPISODES = 16
_POINTS = 64
_MIN_CORRELATION = 0.3
_TRACKED_RATE = 0.7  # with a lower correlation, the rate is in another frame than the state, or is a force


@dataclass(frozen=True, eq=False)
class TrackingModel:
    """The expected state of each pair: `clip(gain * action[frame - lag] + shift, low, high)`, all scaled.

    For a rate pair, that is the state's expected step to the next frame. The gain is 0 if the state does not
    follow. The arrays are `[pairs]`. `correlation` is that of the two velocities, and 0 for a pair at rest.
    """

    lag: np.ndarray
    gain: np.ndarray
    shift: np.ndarray
    low: np.ndarray
    high: np.ndarray
    correlation: np.ndarray

    @property
    def median_lag(self) -> int | None:
        """In frames, over the pairs that move. None if there are no pairs."""
        lags = np.sort(self.lag[self.correlation > 0] if self.correlation.any() else self.lag)
        return int(lags[len(lags) // 2]) if len(lags) else None


def fit_tracking(episodes: list[np.ndarray], scales: CurveScales, layout: CurveLayout) -> TrackingModel:
    """Each episode is `[curves, frames]`, scaled."""
    sample = [episodes[index] for index in sample_indices(len(episodes), _LAG_EPISODES)]
    lag, correlation = _fit_lags(sample, scales, layout)
    states, actions = [], []
    for each in episodes:
        frames = np.arange(_POINTS) * (each.shape[1] - 1) // (_POINTS - 1)
        earlier = (frames - lag[:, None]).clip(0, each.shape[1] - 1)
        states.append(each[layout.paired_states[:, None], frames])
        actions.append(each[layout.paired_actions[:, None], earlier])
    state, action = np.array(states, float), np.array(actions, float)

    gain, shift = same_unit_mapping(scales, layout)
    commanded = action * gain[:, None] + shift[:, None]
    low, high = -_upper_limit(-state, -commanded), _upper_limit(state, commanded)
    commanded = commanded.clip(low[:, None], high[:, None])

    # Units may differ, as when a gripper is commanded from 0 to 1 and measured in metres.
    centred = action - action.mean(axis=2, keepdims=True)
    squares = (centred**2).sum(axis=2)
    slopes = (centred * state).sum(axis=2) / np.maximum(squares, 1e-9)
    used = squares >= quantile(squares, 0.75) / 4
    ordered = np.sort(np.where(used, slopes, np.inf), axis=0)
    slope = np.take_along_axis(ordered, (used.sum(axis=0)[None] - 1) // 2, 0)[0]
    residual = state - action * slope[:, None]
    units_differ = 2 * _typical_error(residual) + 0.01 < _typical_error(state - commanded)
    gain = np.where(units_differ, slope, gain)
    shift = np.where(units_differ, median(median(residual, axis=2)), shift)
    for pair in np.flatnonzero(layout.is_rate_pair):
        state_curve, action_curve = layout.paired_states[pair], layout.paired_actions[pair]
        zero = -scales.centre[action_curve] / scales.range[action_curve]
        curves = [(each[state_curve], each[action_curve] - zero) for each in episodes]
        gain[pair] = _fit_rate(curves, lag[pair], scales.window) * (correlation[pair] > _TRACKED_RATE)
        shift[pair] = -gain[pair] * zero
    has_limits = ~units_differ & ~layout.is_rate_pair
    low, high = np.where(has_limits, low, -np.inf), np.where(has_limits, high, np.inf)
    return TrackingModel(lag, gain, shift, low, high, correlation)


def follow_steps(state: np.ndarray, steps: np.ndarray, memory: int) -> np.ndarray:
    """Where the expected `steps` take a `state`; both are `[episodes, frames]`.

    Small errors would add up without end, so only those of about the last `memory` frames count.
    """
    gap = state - np.cumsum(steps, axis=1, dtype=float)
    sums = np.cumsum(np.pad(gap, [(0, 0), (memory, 0)], "edge"), axis=1)
    return state - gap + (sums[:, memory:] - sums[:, :-memory]) / memory


def _with_summed_rates(curves: np.ndarray, scales: CurveScales, layout: CurveLayout) -> np.ndarray:
    """Scaled `[curves, frames]`, with the running sum in place of each rate pair's action."""
    if not len(rates := layout.paired_actions[layout.is_rate_pair]):
        return curves
    summed = curves.copy()
    summed[rates] = np.cumsum(curves[rates] + (scales.centre / scales.range)[rates, None], axis=1)
    return summed


def _fit_rate(episodes: list[tuple[np.ndarray, np.ndarray]], lag: int, window: int) -> float:
    """The state's step for an action of 1, in the median of the episodes that use the joint."""
    products, squares = np.zeros((2, len(episodes)))
    for index, (state, action) in enumerate(episodes):
        frames = np.arange(0, len(state), window)
        commanded = np.diff(np.cumsum(action, dtype=float)[(frames - lag).clip(0, len(state) - 1)])
        products[index], squares[index] = commanded @ np.diff(state[frames]), commanded @ commanded
    used = squares >= quantile(squares, 0.75) / 4
    return float(median(products[used] / np.maximum(squares[used], 1e-12))) if used.any() else 0.0


def same_unit_mapping(scales: CurveScales, layout: CurveLayout) -> tuple[np.ndarray, np.ndarray]:
    """`[pairs]` gains and shifts from a scaled action to a scaled state, if the two have the same units."""
    states, actions = layout.paired_states, layout.paired_actions
    span = scales.range[states]
    return scales.range[actions] / span, (scales.centre[actions] - scales.centre[states]) / span


def lag_correlations(
    episodes: list[np.ndarray], scales: CurveScales, layout: CurveLayout
) -> tuple[np.ndarray, np.ndarray]:
    """`[lags]` in frames, and `[pairs, lags]`: how well a state's velocity matches its earlier action's."""
    states, actions = layout.paired_states, layout.paired_actions
    episodes = [_with_summed_rates(each, scales, layout) for each in episodes]
    lengths = np.array([each.shape[1] for each in episodes])
    curves = np.zeros((2, len(episodes), len(states), lengths.max() + scales.window), np.float32)
    for index, each in enumerate(episodes):
        curves[:, index, :, : lengths[index]] = each[states], each[actions]
    lags = np.arange(-scales.move_time // 2, 2 * scales.move_time + 1)
    return lags, np.abs(correlate_velocities([curves], lengths, lags, scales.window // 2, axis=0))


def _fit_lags(
    episodes: list[np.ndarray], scales: CurveScales, layout: CurveLayout
) -> tuple[np.ndarray, np.ndarray]:
    """`[pairs]` lags and correlations. A pair that correlates poorly gets the lag of all pairs together."""
    states = layout.paired_states
    if not len(states):
        return np.zeros(0, int), np.zeros(0)
    lags, by_lag = lag_correlations(episodes, scales, layout)
    by_lag -= 1e-5 * np.abs(lags)  # of equal peaks, take the shortest lag
    best = by_lag.max(axis=1)
    correlation = np.where((best > _MIN_CORRELATION) & scales.moving[states], best, 0)
    overall = lags[(correlation @ by_lag).argmax()] if correlation.any() else 0
    return np.where(best > _MIN_CORRELATION, lags[by_lag.argmax(axis=1)], overall), correlation


def _upper_limit(state: np.ndarray, action: np.ndarray) -> np.ndarray:
    """`[pairs]`, the value at which the state stops in many episodes though commanded further, or inf."""
    reached, commanded = quantile(state, 0.95, axis=2), action.max(axis=2)
    limit = quantile(reached, 0.7)
    held = (np.abs(reached - limit) < 0.01) & (commanded > limit + 0.02)
    spread = np.where(held, commanded, -np.inf).max(axis=0) - np.where(held, commanded, np.inf).min(axis=0)
    passed = (reached > limit + 0.05).mean(axis=0)
    return np.where((held.mean(axis=0) > 0.25) & (spread > 0.03) & (passed < 0.15), limit, np.inf)


def _typical_error(residual: np.ndarray) -> np.ndarray:
    """`[pairs]`, the typical distance of `[episodes, pairs, points]` from each episode's own median."""
    return quantile(np.abs(residual - median(residual, axis=2)[..., None]).mean(axis=2), 0.6)


def correlate_velocities(
    groups: Iterable[np.ndarray], lengths: np.ndarray, lags: np.ndarray, stride: int, axis: int
) -> np.ndarray:
    """The correlation of the state's velocity with the action's velocity `lags` frames earlier.

    Args:
        groups: Each is `[2, episodes, pairs, frames]`: the state and the action, padded past `lengths`.
            The groups are pooled, so that long curves can be given a few at a time.
        stride: The frames over which a velocity is taken.
        axis: 0 pools the episodes, and 1 the pairs. Each curve has the same weight.

    Returns:
        `[pairs, lags]` or `[episodes, lags]`.
    """
    products, *energies = reduce(np.add, (_lag_sums(each, lengths, lags, stride, axis) for each in groups))
    norms = np.sqrt(energies[0] * energies[1])
    min_norm = 0.6 * norms.max(axis=1, keepdims=True)  # with little overlap, anything correlates
    return products / np.maximum(norms, min_norm + 1e-2)


def _lag_sums(
    curves: np.ndarray, lengths: np.ndarray, lags: np.ndarray, stride: int, axis: int
) -> np.ndarray:
    """`[3, ..., lags]`: the sums of the velocities' products, of the state's squares and of the action's."""
    velocity = forward_difference(curves, stride)
    velocity *= (np.arange(velocity.shape[3]) < lengths[:, None] - stride)[:, None]
    velocity /= np.sqrt(np.einsum("sepf,sepf->sep", velocity, velocity))[..., None] + 1e-3
    size = -(-(velocity.shape[3] + int(np.abs(lags).max())) // 128) * 128
    state, action = np.fft.rfft(velocity, size)
    products = np.fft.irfft((state * action.conj()).sum(axis=axis), size)[:, lags]

    # At each lag some frames have no partner. Counting them would favour a lag of 0.
    squares = velocity**2 if axis == 0 else np.einsum("sepf,sepf->sef", velocity, velocity)[:, :, None]
    running = np.cumsum(np.pad(squares, [(0, 0)] * 3 + [(1, 0)]), axis=3, dtype=float)
    energies = []
    for side, shift in zip(running, (lags, -lags), strict=True):
        first, last = np.broadcast_arrays(
            shift.clip(0), (lengths - stride)[:, None, None] + shift.clip(None, 0), side[..., :1]
        )[:2]
        energies.append((take_frames(side, last) - take_frames(side, first)).clip(0).sum(axis=axis))
    return np.stack([products, *energies])
