"""A state that follows its action later or sooner than in other episodes."""

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Batch, peak, pick
from robolens.ranking.correlation import correlate
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait

_MOST_PAIRS = 6


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """The frames of lag beyond the usual, by the pairs that follow best, and the correlation there."""
    scales, following = batch.profile.scales, batch.profile.following
    best = np.argsort(-following.fit.round(2), kind="stable")[:_MOST_PAIRS]
    best = best[following.fit[best] > 0.7 * following.fit.max()]
    if not len(best):
        return np.zeros(len(batch.lengths)), np.zeros(len(batch.lengths))
    start = int(following.lag[best].max().clip(0, batch.values.shape[2] - 2 * scales.beat))
    curves = (
        np.stack([piece.followers[:, own, start:], piece.expected[:, own, start:]])
        for pairs, piece in batch.by_pairs()
        if len(own := best[(best >= pairs.start) & (best < pairs.stop)] - pairs.start)
    )
    lags = np.arange(-2 * scales.tempo, 2 * scales.tempo + 1)
    correlation = correlate(curves, batch.lengths - start, lags, scales.beat // 2, axis=1)
    top, at = peak(correlation - 1e-4 * np.abs(lags))
    before, there, after = (pick(correlation, at + step) for step in (-1, 0, 1))
    between = ((after - before) / (2 * (2 * there - before - after) + 1e-6)).clip(-0.5, 0.5)
    return np.where(top > 0.3, lags[at] + between, 0), top


def judge(scene: Scene, extra: np.ndarray, top: np.ndarray) -> Conclusions:
    profile, cohorts = scene.profile, scene.cohorts
    lag = profile.following.usual_lag or 0
    if lag < 0:
        text = f"The state runs ahead of the action, by {counted(-lag, 'frame')}."
        yield Trait(
            "lag", text, "See whether the two are exchanged, or recorded out of step.", severity="warning"
        )
    usual = cohorts.usual(extra)
    deviation = extra - usual
    line = np.maximum(5 * cohorts.spread(deviation), max(1.2, profile.scales.tempo / 25))
    # Where no lag fits well, something else is wrong.
    trust = ((top / np.maximum(cohorts.usual(top), 1e-6) - 0.5) / 0.3).clip(0, 1)

    def clue(at: int) -> Clue:
        own, others = round(lag + extra[at]), round(lag + usual[at])
        how = f"{'follows' if own >= 0 else 'runs ahead of'} the action by {counted(abs(own), 'frame')}"
        return Clue(f"The state {how}, where a lag of {others} is usual.", None, scene.whole(at))

    yield Evidence("lag", np.abs(deviation) / line * trust, clue)
