"""A first frame that does not belong to the motion, as when a recorder saves a reading from before."""

import numpy as np

from robolens.display import ids_argument, pluralize
from robolens.findings import Action, Finding
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, DatasetResults, Trims
from robolens.ranking.population import Diagnosis, Evidence, Wording
from robolens.registry import register

_HABIT = 3  # from this many episodes, it is the recorder's habit


@register
class FirstFrame(BatchSignal):
    name, label, order = "first_frame", "First frame", 16
    remedy = "Trim that frame."
    is_dataset_wide = True

    def measure(self, batch: CurveBatch) -> Arrays:
        """The lengths, the curve that leaps furthest, and by how much. That is 0 if none leaps."""
        sizes = np.abs(batch.first_leaps)
        return batch.lengths, sizes.argmax(axis=1), sizes.max(axis=1)

    def evaluate_dataset(self, wording: Wording, ids: np.ndarray, measured: Arrays) -> DatasetResults:
        lengths, curves, sizes = measured

        def leap_text(episode: int) -> str:
            return f"{wording.name(curves[episode])} by {wording.size_text(curves[episode], sizes[episode])}"

        def explain(episode: int) -> Diagnosis:
            text = f"There is a leap from frame 0 to frame 1: {leap_text(episode)}."
            return Diagnosis(text, curves[episode], (0, 1), trim=(1, int(lengths[episode]) - 1))

        leaps = np.flatnonzero(sizes)
        is_habit = len(leaps) >= _HABIT
        yield Evidence(np.where(is_habit, 0, np.minimum(sizes / 0.08, 4)), explain)
        if is_habit:
            worst, listed = int(sizes.argmax()), ids_argument(ids[leaps].tolist())
            side = "state" if curves[worst] < wording.layout.state_count else "action"
            yield Trims({int(ids[each]): (1, int(lengths[each]) - 1) for each in leaps})
            yield Finding(
                self.name,
                "warning",
                f"In {pluralize(len(leaps), 'episode')} the {side} leaps from frame 0 to frame 1.",
                episodes=tuple(ids[leaps]),
                frames=(0, 1),
                remedy="The recorder may save a reading from before the take. Trim that frame.",
                details=(f"The largest leap is in episode {ids[worst]}: {leap_text(worst)}.",),
                action=Action("Trim the first frame", ("mark", "DATASET", listed, "--trim", "1:")),
            )
