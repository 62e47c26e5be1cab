"""NaN or infinity."""

import numpy as np

from robolens.display import pluralize
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import in_nearly_all
from robolens.registry import register

_RATIO = 2000  # one such value ends a training run, so it ranks above every other fault


@register
class NonFinite(BatchSignal):
    name, label, order = "non_finite", "NaN or infinity", 1
    remedy = "Drop the episode, or trim those frames away."
    max_ratio = np.inf

    def measure(self, batch: CurveBatch) -> Arrays:
        return (batch.non_finite,)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        counts, frames = measured[0][..., 0], measured[0][..., 1:]
        common = in_nearly_all(counts > 0)
        text = "Nearly every episode has NaN or infinity in {names}."
        remedy = "Fix the recorder, or train without these dimensions."
        yield from population.common_fault("warning", text, remedy, np.flatnonzero(common))

        def explain(episode: int, curve: int) -> Diagnosis:
            count = counts[episode, curve]
            text = f"{population.name(curve)} is NaN or infinite in {pluralize(count, 'frame')}"
            if others := int(np.count_nonzero(counts[episode])) - 1:
                text += f", and so {'is' if others == 1 else 'are'} {pluralize(others, 'other dimension')}"
            return Diagnosis(f"{text}.", curve, frames[episode, curve])

        shares = counts / population.lengths[:, None]
        yield Evidence.of_worst_curve(np.where((counts > 0) & ~common, _RATIO * (1 + shares), 0), explain)
