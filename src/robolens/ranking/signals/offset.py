"""A state that keeps a constant distance from its command."""

import numpy as np

from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import BatchSignal, CommonFault, Diagnosis, Evidence, Results
from robolens.ranking.population import Population, in_nearly_all
from robolens.ranking.robust import median, order_statistics
from robolens.registry import register


@register
class Offset(BatchSignal):
    name, label, order = "offset", "Offset", 20
    remedy = "Check that session's calibration."
    explains = ("zero", "residual", "path")
    needs_pairs = True

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        states, peers = population.layout.paired_states, population.peers
        gaps = population.coarse.values[:, states] - population.coarse.expected
        low, middle, high = order_statistics(gaps, 0.2, 0.5, 0.8, axis=2)
        common = population.scales.arm[states] & (in_nearly_all(low > 0.05) | in_nearly_all(high < -0.05))
        if len(curves := states[common]):
            amount = population.size_text(curves[0], float(median(middle[:, common.argmax()])))
            text = (
                f"In nearly every episode the state of {population.names(curves)} is offset from its "
                f"command by {amount}{' in the first' if len(curves) > 1 else ''}."
            )
            remedy = "Check the calibration of the leader against the follower."
            yield CommonFault("note", text, remedy, curves[0])

        # Only the part that lasts nearly the whole episode counts. A gripper's grasp does not last so long.
        typical = peers.median(middle)
        lasting = np.maximum(low - peers.median(low), peers.median(high) - high)
        lasting = np.minimum(lasting, np.maximum(low - typical, typical - high) * 2).clip(0)
        offset = middle - typical
        threshold = np.maximum(4 * peers.robust_std(offset), population.floor(0.04)[states])

        def explain(episode: int, pair: int) -> Diagnosis:
            curve, size = states[pair], offset[episode, pair]
            how = f"{population.size_text(curve, size)} {'above' if size > 0 else 'below'}"
            return Diagnosis(
                f"{population.name(curve)} stays {how} where its command usually puts it.", curve
            )

        ratios = np.minimum(lasting, np.abs(offset)) / threshold
        yield Evidence.of_worst_curve(population.discount_common(ratios, states), explain)
