"""An episode that repeats another one: exactly, with noise, or trimmed differently."""

from functools import lru_cache, reduce

import numpy as np

from robolens.findings import Finding
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, DatasetResults
from robolens.ranking.curve_math import find_peak, weighted_sum
from robolens.ranking.population import Diagnosis, Evidence, Wording
from robolens.ranking.robust import in_nearly_all, median
from robolens.registry import register

_PROJECTIONS = 24
_NEIGHBOURS = 4
_CLOSE = 0.004
_SAME = 1e-6


@register
class Duplicate(BatchSignal):
    name, label, order = "duplicate", "Duplicate", 2
    remedy = "Keep one of the two."
    is_dataset_wide = True

    def measure(self, batch: CurveBatch) -> Arrays:
        """The lengths, and two random projections: `[episodes, _PROJECTIONS]` and `[episodes, 4]`.

        The first is of the whole motion. The second is of the poses at the two fastest moments that lie
        well apart, which a trim does not change.
        """
        scales = batch.baseline.scales
        curves = scales.moving | ~scales.moving.any()
        weights = curves.astype(np.float32)
        speed = reduce(np.add, (weighted_sum(p.speeds, weights[own]) for own, p in batch.split_curves()))
        first = find_peak(speed)[1]
        speed[np.abs(np.arange(speed.shape[1]) - first[:, None]) < 2 * scales.move_time] = 0
        moments = np.sort(np.stack([first, find_peak(speed)[1]], axis=1))
        poses = batch.values[np.arange(len(first))[:, None], :, moments][..., curves]
        poses[speed.max(axis=1) == 0] = np.nan
        motion = batch.downsample(batch.values)[:, curves]
        return batch.lengths, _project(motion, _PROJECTIONS), _project(poses, 4)

    def evaluate_dataset(self, wording: Wording, ids: np.ndarray, measured: Arrays) -> DatasetResults:
        """Sorting brings copies together, so that not every pair of episodes is compared."""
        lengths, motions, poses = measured
        distance, match, typical = _find_nearest(lengths, motions)
        # Scripted episodes are all similar, so a copy must also be far closer than neighbours typically are.
        copy = (distance < max(min(_CLOSE, typical / 10), _SAME)) & (lengths > 1)
        order = np.argsort(poses[:, 0], kind="stable")
        same = np.pad(np.abs(np.diff(poses[order], axis=0)).max(axis=1) < _SAME / 100, 1)
        trimmed = np.zeros(len(ids), bool)
        if in_nearly_all(copy):
            remedy = "See whether the dataset was merged with itself."
            yield Finding(self.name, "warning", "Nearly every episode has an exact copy.", remedy=remedy)
            copy[:] = False
        elif same.sum() < 0.25 * len(ids):
            # Poses that more than two episodes share, or that many pairs do, are a scripted part of the task.
            pairs = np.flatnonzero(same[1:-1] & ~same[:-2] & ~same[2:])
            for one, other in ((order[pairs], order[pairs + 1]), (order[pairs + 1], order[pairs])):
                trimmed[one], match[one] = ~copy[one], np.where(copy[one], match[one], other)

        def explain(episode: int) -> Diagnosis:
            how = ", cut differently" if trimmed[episode] else ", apart from noise"
            how = "" if distance[episode] < _SAME else how
            later = "the later " if match[episode] > episode else ""
            return Diagnosis(f"It holds the same motion as {later}episode {ids[match[episode]]}{how}.")

        yield Evidence(np.where(copy | trimmed, np.where(ids[match] < ids, 8.0, 2.5), 0), explain)


def _find_nearest(lengths: np.ndarray, motions: np.ndarray) -> tuple[np.ndarray, np.ndarray, float]:
    """Each episode's distance to the nearest of equal length; its index; and the median for any length."""
    count = len(lengths)
    nearest, any_length, match = np.full(count, np.inf), np.full(count, np.inf), np.arange(count)
    for key in motions.T[:3]:
        order = np.lexsort((key.round(6), lengths))
        ordered = motions[order]
        for gap in range(1, _NEIGHBOURS + 1):
            distance = np.sqrt(np.square(ordered[gap:] - ordered[:-gap]).mean(axis=1))
            for one, other in ((order[:-gap], order[gap:]), (order[gap:], order[:-gap])):
                any_length[one] = np.minimum(any_length[one], distance)
                closer = (lengths[one] == lengths[other]) & (distance < nearest[one])
                nearest[one[closer]], match[one[closer]] = distance[closer], other[closer]
    return nearest, match, float(median(any_length)) if count > 4 else np.inf


def _project(values: np.ndarray, width: int) -> np.ndarray:
    """`[episodes, width]`, with about the same rms differences between episodes as `[episodes, ...]`."""
    flat = values.reshape(len(values), -1).astype(float)
    return np.einsum("ef,wf->ew", flat, _random_signs(width, flat.shape[1])) / np.sqrt(flat.shape[1])


@lru_cache(maxsize=4)
def _random_signs(rows: int, columns: int) -> np.ndarray:
    """They are the same in every process and NumPy version."""
    fractions = np.arange(rows * columns) ** 2 * 0.7548776662466927 % 1
    return np.where(fractions < 0.5, -1.0, 1.0).reshape(rows, -1)
