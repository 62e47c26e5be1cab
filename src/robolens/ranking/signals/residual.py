"""A state that deviates from its command, after allowing for the typical lag."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_pair
from robolens.ranking.batch_signal import BatchSignal, Metric, Results
from robolens.ranking.curve_math import find_peak, mean_percent, peak_extent
from robolens.ranking.population import Population
from robolens.ranking.robust import median
from robolens.registry import register


@register
class TrackingError(BatchSignal):
    name, label, order = "residual", "Poor tracking", 22
    remedy = "Look for a collision or an overload."
    weight, explains = 0.5, ("path",)
    needs_pairs = True

    @per_pair
    def measure(self, batch: CurveBatch) -> Arrays:
        """For each pair: the mean error; the largest error that lasts two windows, and its frames.

        Then the last two again, for the error outside the range of the recent commands. No lag explains that.
        """
        window, lags = batch.baseline.scales.window, batch.baseline.tracking.lag
        state, expected = (batch.window_sums(each) / window for each in (batch.paired_states, batch.expected))
        offset = median(batch.downsample(batch.paired_states) - batch.downsample(batch.expected), axis=2)
        state -= offset[..., None]  # the signal `offset` reports that
        windows = np.arange(state.shape[2])
        # The state cannot follow until the first command has had time to act.
        valid = batch.valid_windows & ((windows - 2) * window >= lags[:, None])
        errors = np.abs(state - expected) * valid
        recent = [expected[..., (windows + shift).clip(0, len(windows) - 1)] for shift in range(-2, 2)]
        outside = np.maximum(state - np.maximum.reduce(recent), np.minimum.reduce(recent) - state).clip(0)
        mean = (errors.sum(axis=2, dtype=float) / np.maximum(valid.sum(axis=2), 1)).astype(np.float32)
        return mean, *_lasting_peak(errors, window), *_lasting_peak(outside * valid, window)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        mean, largest, frames, outside, outside_frames = measured
        states, peers = population.layout.paired_states, population.peers
        yield Metric("Tracking error (% of range)", mean_percent(mean, population.scales.moving[states]))
        # A gripper that holds an object stays short of its command by the object's width.
        floor = population.floor(0.14, gripper=0.9)[states]
        by_mean = peers.ratio(mean, 0.6 * floor, severe=2 * floor, times=3)
        by_error = np.maximum(peers.ratio(largest, floor, severe=5 * floor), by_mean)
        by_outside = peers.ratio(outside, 1.45 * floor, severe=5 * floor, times=2)
        text = "{name} is {size} away from its command, after the usual lag."
        for ratios, size, where in ((by_error, largest, frames), (by_outside, outside, outside_frames)):
            ratios = population.discount_common(ratios, states)
            yield population.evidence(ratios, text, states, where, size=size)


def _lasting_peak(errors: np.ndarray, window: int) -> Arrays:
    lasting = (errors[..., :-1] + errors[..., 1:]) / 2
    largest, peak = find_peak(lasting)
    return largest, (peak_extent(lasting, peak, 0.4) + np.array([0, 2], np.int32)) * window
