"""A state that follows its action later or sooner than in other episodes."""

import numpy as np

from robolens.ranking.batch import Batch, ahead, peak, pick
from robolens.ranking.evidence import Clue, Evidence, Scene, Trait, Verdicts

_MOST_PAIRS = 6


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """The frames of lag beyond the usual, and the correlation of speeds there and at the usual lag."""
    scales, fit = batch.profile.scales, batch.profile.following.fit
    best = np.argsort(-fit.round(2), kind="stable")[:_MOST_PAIRS]
    best = best[fit[best] > 0]
    stride, reach = max(1, scales.tempo // 8), 2 * scales.tempo
    speeds = ahead(np.stack([batch.followers[:, best], batch.expected[:, best]]), stride)
    speeds /= np.sqrt(np.einsum("sepf,sepf->sep", speeds, speeds))[..., None] + 1e-2
    size = -(-(speeds.shape[3] + reach) // 128) * 128
    state, action = np.fft.rfft(speeds, size)
    lags = np.arange(-reach, reach + 1)
    correlation = np.fft.irfft((state * action.conj()).sum(axis=1), size)[:, lags] / max(len(best), 1)
    top, at = peak(correlation)
    before, after = pick(correlation, at - 1), pick(correlation, at + 1)
    between = ((after - before) / (2 * (2 * top - before - after) + 1e-9)).clip(-0.5, 0.5)
    return np.where(top > 0.3, lags[at] + between, 0), top, correlation[:, reach]


def judge(scene: Scene, extra: np.ndarray, top: np.ndarray, at_usual: np.ndarray) -> Verdicts:
    profile, cohorts = scene.profile, scene.cohorts
    lag = profile.following.usual_lag or 0
    if lag < 0:
        text = f"The state runs ahead of the action, by {-lag} frames."
        yield Trait(
            "lag", text, "See whether the two are exchanged, or recorded out of step.", severity="warning"
        )
    usual = cohorts.usual(extra)
    deviation = extra - usual
    line = np.maximum(5 * cohorts.spread(deviation), max(1.2, profile.scales.tempo / 25))
    # Where no lag fits well, something else is wrong.
    trust = ((top / np.maximum(cohorts.usual(top), 1e-6) - 0.5) / 0.3).clip(0, 1)

    def clue(at: int) -> Clue:
        own, others = lag + extra[at], lag + usual[at]
        how = f"follows the action by {own:.0f}" if own > -0.5 else f"runs ahead of the action by {-own:.0f}"
        return Clue(
            f"The state {how.replace('-0', '0')} frames, where a lag of {round(others)} is usual.",
            None,
            scene.whole(at),
        )

    yield Evidence("lag", np.abs(deviation) / line * trust, clue)
