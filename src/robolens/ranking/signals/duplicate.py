"""An episode that repeats another one: exactly, with noise, or trimmed differently."""

import numpy as np

from robolens.findings import Finding
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, DatasetResults
from robolens.ranking.duplicates import SAME, copy_distance, moving_curves, neighbours, same_poses, signatures
from robolens.ranking.population import Diagnosis, Evidence, Wording
from robolens.ranking.robust import in_nearly_all, median
from robolens.registry import register


@register
class Duplicate(BatchSignal):
    name, label, order = "duplicate", "Duplicate", 2
    remedy = "Keep one of the two."
    is_dataset_wide = True

    def measure(self, batch: CurveBatch) -> Arrays:
        return batch.lengths, *signatures(batch, moving_curves(batch))

    def evaluate_dataset(self, wording: Wording, ids: np.ndarray, measured: Arrays) -> DatasetResults:
        lengths, motions, poses = measured
        distance, match, typical = _find_nearest(lengths, motions)
        copy = (distance < copy_distance(typical)) & (lengths > 1)
        pairs, repeats = same_poses(poses)
        trimmed = np.zeros(len(ids), bool)
        if in_nearly_all(copy):
            remedy = "See whether the dataset was merged with itself."
            yield Finding(self.name, "warning", "Nearly every episode has an exact copy.", remedy=remedy)
            copy[:] = False
        elif repeats < 0.25 * len(ids):
            # Poses that more than two episodes share, or that many pairs do, are a scripted part of the task.
            for one, other in (pairs, pairs[::-1]):
                trimmed[one], match[one] = ~copy[one], np.where(copy[one], match[one], other)

        def explain(episode: int) -> Diagnosis:
            how = ", cut differently" if trimmed[episode] else ", apart from noise"
            how = "" if distance[episode] < SAME else how
            later = "the later " if match[episode] > episode else ""
            return Diagnosis(f"It holds the same motion as {later}episode {ids[match[episode]]}{how}.")

        yield Evidence(np.where(copy | trimmed, np.where(ids[match] < ids, 8.0, 2.5), 0), explain)


def _find_nearest(lengths: np.ndarray, motions: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each episode's distance to the nearest of equal length; its index; and the median for any length."""
    count = len(lengths)
    nearest, any_length, match = np.full(count, np.inf), np.full(count, np.inf), np.arange(count)
    for one, other, distance in neighbours(lengths, motions):
        any_length[one] = np.minimum(any_length[one], distance)
        closer = (lengths[one] == lengths[other]) & (distance < nearest[one])
        nearest[one[closer]], match[one[closer]] = distance[closer], other[closer]
    return nearest, match, float(median(any_length)) if count > 4 else np.inf
