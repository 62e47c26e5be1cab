"""A state that follows its action later or sooner than in other episodes."""

import numpy as np

from robolens.display import pluralize
from robolens.findings import Finding
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, Metric, Results
from robolens.ranking.curve_math import find_peak, take_frames
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.sessions.joints import LAG
from robolens.ranking.tracking import correlate_velocities
from robolens.registry import register

_MAX_PAIRS = 6


@register
class UnusualLag(BatchSignal):
    name, label, order = "lag", "Unusual lag", 17
    remedy = "Shift the action in time to match the state, or drop the episode."
    explains = ("stuck", "residual")
    needs_pairs = True

    def measure(self, batch: CurveBatch) -> Arrays:
        """The frames of lag beyond the baseline's, in the pairs that track best, and its correlation."""
        scales, tracking = batch.baseline.scales, batch.baseline.tracking
        best = np.argsort(-tracking.correlation.round(2), kind="stable")[:_MAX_PAIRS]
        best = best[tracking.correlation[best] > 0.7 * tracking.correlation.max()]
        if not len(best):
            return np.zeros(len(batch.lengths)), np.zeros(len(batch.lengths))
        start = int(tracking.lag[best].max().clip(0, batch.values.shape[2] - 2 * scales.window))
        curves = (
            np.stack([piece.paired_states[:, own, start:], piece.expected[:, own, start:]])
            for pairs, piece in batch.split_pairs()
            if len(own := best[(best >= pairs.start) & (best < pairs.stop)] - pairs.start)
        )
        lags = np.arange(-2 * scales.move_time, 2 * scales.move_time + 1)
        by_lag = correlate_velocities(curves, batch.lengths - start, lags, scales.window // 2, axis=1)
        correlation, peak = find_peak(by_lag - 1e-4 * np.abs(lags))
        before, top, after = (take_frames(by_lag, peak + step) for step in (-1, 0, 1))
        fraction = ((after - before) / (2 * (2 * top - before - after) + 1e-6)).clip(-0.5, 0.5)
        return np.where(correlation > 0.3, lags[peak] + fraction, 0), correlation

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (extra, correlation), peers = measured, population.peers
        lag, typical = population.tracking.median_lag or 0, peers.median(extra)
        yield Metric(LAG, lag + extra)
        if lag < 0:
            text = f"The state runs ahead of the action, by {pluralize(-lag, 'frame')}."
            remedy = "See whether the two are exchanged, or recorded with a delay."
            yield Finding(self.name, "warning", text, remedy=remedy)
        floor = max(1.2, population.scales.move_time / 25)
        threshold = np.maximum(5 * peers.robust_std(extra - typical), floor)
        # If no lag fits well, something else is wrong.
        confidence = ((correlation / np.maximum(peers.median(correlation), 1e-6) - 0.5) / 0.3).clip(0, 1)

        def explain(episode: int) -> Diagnosis:
            own, usual = round(lag + extra[episode]), round(lag + typical[episode])
            how = f"{'follows' if own >= 0 else 'runs ahead of'} the action by {pluralize(abs(own), 'frame')}"
            return Diagnosis(f"The state {how}, where a lag of {usual} is usual.")

        yield Evidence(np.abs(extra - typical) / threshold * confidence, explain)
