"""A quaternion that turns into its negative: the same rotation, but a leap to a network."""

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Batch
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait
from robolens.ranking.signals.wrap import tally


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    return (tally(batch.flips, len(batch.lengths)),)


def judge(scene: Scene, flips: np.ndarray) -> Conclusions:
    firsts = [first for first, _ in scene.profile.rotations.quaternions]
    common = ((flips[..., 0] > 0).mean(axis=0) > 0.5) & (len(flips) > 2)
    for at in np.flatnonzero(common):
        text = f"In most episodes the quaternion that starts at {scene.name(firsts[at])} changes sign."
        yield Trait(
            "sign_flip",
            text,
            "Keep its sign continuous, or train on another notation.",
            firsts[at],
            "warning",
        )

    def clue(at: int, which: int) -> Clue:
        times = counted(flips[at, which, 0], "time")
        text = f"The quaternion that starts at {scene.name(firsts[which])} changes sign {times}."
        return Clue(text, firsts[which], flips[at, which, 1:])

    yield Evidence.by_curve("sign_flip", np.where(common, 0, 4 * flips[..., 0] ** 0.25), clue)
