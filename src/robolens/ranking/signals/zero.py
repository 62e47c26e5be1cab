"""A joint whose whole curve is shifted, as after a different calibration."""

import numpy as np

from robolens.ranking.batch import Arrays
from robolens.ranking.batch_signal import FEW_EPISODES, BatchSignal, Diagnosis, Evidence, Results
from robolens.ranking.population import Population
from robolens.ranking.robust import median, order_statistics
from robolens.registry import register


@register
class ShiftedZero(BatchSignal):
    name, label, order = "zero", "Another zero", 21
    remedy = "Check that session's calibration."
    weight, explains = 0.7, ("path",)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        values, peers = population.coarse.values, population.peers
        if len(values) < 3:
            yield FEW_EPISODES
            return
        # Another way of doing the task moves some of these landmarks. Another zero moves all of them.
        landmarks = np.stack(
            [values[..., 0], values[..., -1], *order_statistics(values, 0, 0.5, 1, axis=2)], 2
        )
        deviations = landmarks - peers.median(landmarks)
        shift = median(deviations, axis=2)
        shared = np.minimum(deviations * np.sign(shift)[..., None], np.abs(shift)[..., None]).clip(0)
        stds = shared / np.maximum(
            peers.robust_std(deviations), population.floor(0.05, gripper=0.08)[:, None]
        )
        ratios = np.minimum(stds.mean(axis=2), 3 * stds.min(axis=2)) / 4 / peers.margin[:, None]

        def explain(episode: int, curve: int) -> Diagnosis:
            size = shift[episode, curve]
            how = f"{population.size_text(curve, size)} {'above' if size > 0 else 'below'} other episodes"
            text = f"{population.name(curve)} lies {how} from start to end, as with another zero."
            return Diagnosis(text, curve)

        yield Evidence.of_worst_curve(ratios**2, explain)
