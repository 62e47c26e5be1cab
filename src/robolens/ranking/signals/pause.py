"""The whole robot at rest in the middle of an episode."""

from functools import reduce

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import BatchSignal, Diagnosis, Evidence, Results
from robolens.ranking.curve_math import StillRuns
from robolens.ranking.population import Population
from robolens.registry import register


@register
class LongPause(BatchSignal):
    name, label, order = "pause", "Long pause", 10
    remedy = "Drop the episode, unless waiting is part of the task."
    weight, explains = 0.7, ("too_long", "limit")

    def measure(self, batch: CurveBatch) -> Arrays:
        """The length in frames of the longest rest between two motions, and its first and last frame."""
        window = batch.baseline.scales.window
        still = reduce(np.logical_and, (_still_windows(piece) for _, piece in batch.split_curves()))
        windows = (batch.lengths - 1) // window + 1
        runs = StillRuns.find(still, windows, min_steps=4)
        first, last = runs.frames.T
        in_middle = (first > 0.15 * windows[runs.owner]) & (last < 0.85 * windows[runs.owner])
        longest, frames = runs.largest((last - first) * in_middle)
        return longest[:, 0] * window, frames[:, 0] * window

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (longest, frames), peers = measured, population.peers
        floor = np.maximum(3 * population.scales.move_time, peers.median(population.lengths) / 4)

        def explain(episode: int) -> Diagnosis:
            rest = population.seconds_text(longest[episode])
            return Diagnosis(
                f"The robot rests for {rest} in the middle of the motion.", None, frames[episode]
            )

        yield Evidence((peers.ratio(longest, floor, times=2) / peers.margin) ** 2, explain)


def _still_windows(batch: CurveBatch) -> np.ndarray:
    """`[episodes, 1, windows]`, whether no curve moves from each window to the next."""
    scales = batch.baseline.scales
    moved = np.abs(np.diff(batch.values[:, scales.moving, :: scales.window]))
    return (moved <= (0.003 + 3 * scales.noise[scales.moving, None])).all(axis=1, keepdims=True)
