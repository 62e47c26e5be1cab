"""A joint that was calibrated differently in one episode."""

import numpy as np

from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import FEW_EPISODES, BatchSignal, Results
from robolens.ranking.population import Population
from robolens.ranking.robust import in_nearly_all, median, quantiles
from robolens.registry import register


@register
class Offset(BatchSignal):
    """A state that keeps a constant distance from its command."""

    name, label, order = "offset", "Offset", 20
    remedy = "Check that session's calibration."
    explains = ("zero", "residual", "path")
    needs_pairs = True

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        states, peers = population.layout.paired_states, population.peers
        gaps = population.coarse.values[:, states] - population.coarse.expected
        gaps *= ~population.layout.is_rate_pair[:, None]  # a rate says nothing about where a joint is
        low, middle, high = quantiles(gaps, 0.2, 0.5, 0.8, axis=2)
        common = population.scales.arm[states] & (in_nearly_all(low > 0.05) | in_nearly_all(high < -0.05))
        if len(curves := states[common]):
            amount = population.size_text(curves[0], float(median(middle[:, common.argmax()])))
            amount += " in the first" if len(curves) > 1 else ""
            text = f"In nearly every episode the state of {{names}} is offset from its command by {amount}."
            remedy = "Check the calibration of the leader against the follower."
            yield from population.common_fault("note", text, remedy, curves)

        # Only the part that lasts nearly the whole episode counts. A gripper's grasp does not last so long.
        typical = peers.median(middle)
        lasting = np.maximum(low - peers.median(low), peers.median(high) - high)
        lasting = np.minimum(lasting, np.maximum(low - typical, typical - high) * 2).clip(0)
        offset = middle - typical
        threshold = np.maximum(4 * peers.robust_std(offset), population.floor(0.04)[states])
        ratios = population.discount_common(np.minimum(lasting, np.abs(offset)) / threshold, states)
        text = "{name} stays {size} {above_or_below} where its command usually puts it."
        yield population.evidence(ratios, text, states, size=offset)


@register
class ShiftedZero(BatchSignal):
    """A joint whose whole curve is shifted, compared with other episodes."""

    name, label, order = "zero", "Another zero", 21
    remedy = "Check that session's calibration."
    weight, explains = 0.7, ("path",)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        values, peers = population.coarse.values, population.peers
        if len(values) < 3:
            yield FEW_EPISODES
            return
        # Another way of doing the task moves some of these landmarks. Another zero moves all of them.
        landmarks = np.stack([values[..., 0], values[..., -1], *quantiles(values, 0, 0.5, 1, axis=2)], 2)
        deviations = landmarks - peers.median(landmarks)
        shift = median(deviations, axis=2)
        shared = np.minimum(deviations * np.sign(shift)[..., None], np.abs(shift)[..., None]).clip(0)
        floor = population.floor(0.05, gripper=0.08)[:, None]
        stds = shared / np.maximum(peers.robust_std(deviations), floor)
        ratios = np.minimum(stds.mean(axis=2), 3 * stds.min(axis=2)) / 4 / peers.margin[:, None]
        ratios *= ~population.scales.rate
        text = "{name} lies {size} {above_or_below} other episodes from start to end, as with another zero."
        yield population.evidence(ratios**2, text, size=shift)
