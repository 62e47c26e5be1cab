"""The whole robot at rest in the middle of an episode."""

from functools import reduce

import numpy as np

from robolens.ranking.batch import Batch
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.runs import Runs


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """The frames of the longest rest that has motion before and after it, and its first and last."""
    scales = batch.profile.scales
    still = reduce(np.logical_and, (_still(piece) for _, piece in batch.by_curves()))
    beats = (batch.lengths - 1) // scales.beat + 1
    runs = Runs.of(still, beats, least=4)
    first, last = runs.frames.T
    inner = (first > 0.15 * beats[runs.owner]) & (last < 0.85 * beats[runs.owner])
    longest, frames = runs.worst((last - first) * inner)
    return longest[:, 0] * scales.beat, frames[:, 0] * scales.beat


def _still(batch: Batch) -> np.ndarray:
    """`[episodes, 1, beats]`, whether no curve moves from each beat to the next."""
    scales = batch.profile.scales
    moved = np.abs(np.diff(batch.values[:, scales.moving, :: scales.beat]))
    return (moved <= (0.003 + 3 * scales.noise[scales.moving, None])).all(axis=1, keepdims=True)


def judge(scene: Scene, longest: np.ndarray, frames: np.ndarray) -> Conclusions:
    floor = np.maximum(3 * scene.profile.scales.tempo, scene.cohorts.usual(scene.outline.lengths) / 4)

    def clue(at: int) -> Clue:
        return Clue(
            f"The robot rests for {scene.seconds(longest[at])} in the middle of the motion.", None, frames[at]
        )

    yield Evidence(
        "pause", (scene.cohorts.excess(longest, floor, times=2) / scene.cohorts.caution) ** 2, clue
    )
