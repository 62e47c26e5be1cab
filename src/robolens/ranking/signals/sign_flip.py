"""A quaternion that turns into its negative: the same rotation, but a jump in a network's input."""

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, CommonFault, Diagnosis, Evidence, Results
from robolens.ranking.curve_math import count_events
from robolens.ranking.population import Population
from robolens.registry import register


@register
class SignFlip(BatchSignal):
    name, label, order = "sign_flip", "Sign flip", 3
    remedy = "Keep the quaternion's sign continuous."

    def measure(self, batch: CurveBatch) -> Arrays:
        return (count_events(batch.flips),)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        counts, frames = measured[0][..., 0], measured[0][..., 1:]
        curves = [first for first, _ in population.rotations.quaternions]
        flips = [f"the quaternion that starts at {population.name(curve)} changes sign" for curve in curves]
        common = ((counts > 0).mean(axis=0) > 0.5) & (len(counts) > 2)
        for index in np.flatnonzero(common):
            remedy = "Keep its sign continuous, or train on another notation."
            yield CommonFault("warning", f"In most episodes {flips[index]}.", remedy, curves[index])

        def explain(episode: int, index: int) -> Diagnosis:
            text = f"{flips[index]} {counted(counts[episode, index], 'time')}."
            return Diagnosis(text, curves[index], frames[episode, index])

        yield Evidence.of_worst_curve(np.where(common, 0, 4 * counts**0.25), explain)
