"""Fitting how each state follows its action: the lag, the gain, and where it can go no further."""

import numpy as np

from robolens.ranking.correlation import correlate
from robolens.ranking.joints import Joints
from robolens.ranking.profile import Following, Scales
from robolens.ranking.robust import median, quantiles, spread_out

_EPISODES = 16
_POINTS = 64
_LEAST_FIT = 0.3


def fit_following(episodes: list[np.ndarray], scales: Scales, joints: Joints) -> Following:
    """From scaled episodes, each `[curves, frames]`."""
    followers, leaders = joints.followers, joints.leaders
    lag, fit = _lags([episodes[at] for at in spread_out(len(episodes), _EPISODES)], scales, joints)
    states, actions = [], []
    for each in episodes:
        frames = np.arange(_POINTS) * (each.shape[1] - 1) // (_POINTS - 1)
        states.append(each[followers[:, None], frames])
        actions.append(each[leaders[:, None], (frames - lag[:, None]).clip(0, each.shape[1] - 1)])
    state, action = np.array(states, float), np.array(actions, float)

    gain, shift = same_units(scales, joints)
    plain = action * gain[:, None] + shift[:, None]
    low, high = -_stop(-state, -plain), _stop(state, plain)
    plain = plain.clip(low[:, None], high[:, None])

    # Units may differ, as when a gripper is commanded from 0 to 1 and measured in metres.
    centred = action - action.mean(axis=2, keepdims=True)
    squares = (centred**2).sum(axis=2)
    slopes = (centred * state).sum(axis=2) / np.maximum(squares, 1e-9)
    used = squares >= quantiles(squares, 0.75)[0] / 4
    slope = np.take_along_axis(
        np.sort(np.where(used, slopes, np.inf), axis=0), (used.sum(axis=0)[None] - 1) // 2, 0
    )[0]
    fitted = action * slope[:, None]
    other = 2 * _miss(state - fitted) + 0.01 < _miss(state - plain)
    return Following(
        lag=lag,
        gain=np.where(other, slope, gain),
        shift=np.where(other, median(median(state - fitted, axis=2)), shift),
        low=np.where(other, -np.inf, low),
        high=np.where(other, np.inf, high),
        fit=fit,
    )


def same_units(scales: Scales, joints: Joints) -> tuple[np.ndarray, np.ndarray]:
    """The gain and shift that scale each action as its state is scaled, if their units are the same."""
    span = scales.range[joints.followers]
    return scales.range[joints.leaders] / span, (
        scales.centre[joints.leaders] - scales.centre[joints.followers]
    ) / span


def _lags(episodes: list[np.ndarray], scales: Scales, joints: Joints) -> tuple[np.ndarray, np.ndarray]:
    if not len(joints.followers):
        return np.zeros(0, int), np.zeros(0)
    lengths = np.array([each.shape[1] for each in episodes])
    curves = np.zeros((2, len(episodes), len(joints.followers), lengths.max() + scales.beat), np.float32)
    for at, each in enumerate(episodes):
        curves[:, at, :, : lengths[at]] = each[joints.followers], each[joints.leaders]
    lags = np.arange(-scales.tempo // 2, 2 * scales.tempo + 1)
    correlation = np.abs(correlate([curves], lengths, lags, scales.beat // 2, axis=0))
    correlation -= 1e-5 * np.abs(lags)  # of equal peaks, the nearest
    best = correlation.max(axis=1)
    fit = np.where((best > _LEAST_FIT) & scales.moving[joints.followers], best, 0)
    overall = lags[(fit @ correlation).argmax()] if fit.any() else 0
    return np.where(best > _LEAST_FIT, lags[correlation.argmax(axis=1)], overall), fit


def _stop(state: np.ndarray, action: np.ndarray) -> np.ndarray:
    """`[pairs]`, a value at which the state stops in many episodes, however much further it is sent."""
    reached, asked = quantiles(state, 0.95, axis=2)[0], action.max(axis=2)
    stop = quantiles(reached, 0.7)[0]
    held = (np.abs(reached - stop) < 0.01) & (asked > stop + 0.02)
    spread = np.where(held, asked, -np.inf).max(axis=0) - np.where(held, asked, np.inf).min(axis=0)
    passed = (reached > stop + 0.05).mean(axis=0)
    return np.where((held.mean(axis=0) > 0.25) & (spread > 0.03) & (passed < 0.15), stop, np.inf)


def _miss(residual: np.ndarray) -> np.ndarray:
    """`[pairs]`, how far `[episodes, pairs, points]` usually strays from each episode's own middle."""
    return quantiles(np.abs(residual - median(residual, axis=2)[..., None]).mean(axis=2), 0.6)[0]
