"""A joint that runs into the end of its range and is held there."""

import numpy as np

from robolens.ranking.batch import Batch
from robolens.ranking.evidence import Clue, Evidence, Scene, Trait, Verdicts
from robolens.ranking.robust import quantiles
from robolens.ranking.runs import Runs


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """Each arm curve's worst stay at its own extreme: the motion cut off, its frames and its value.

    A joint that is brought to rest slows down first; one that meets a limit arrives at speed.
    Resting from the start or until the end is no stay.
    """
    scales = batch.profile.scales
    arm = np.flatnonzero(scales.moving & ~scales.gripper)
    values, low, high = batch.values[:, arm], batch.low[:, arm, None], batch.high[:, arm, None]
    near = (0.0005 + np.minimum(scales.noise[arm], 0.002))[:, None]
    extreme = (values > high - near) | (values < low + near)
    runs = Runs.of(extreme & (batch.speeds[:, arm] < near), batch.lengths, least=scales.tempo // 2)
    flat, (first, last) = values.reshape(-1), runs.frames.T
    level, ends = flat[runs.first], batch.lengths[runs.owner // max(len(arm), 1)] - 1
    arrival = np.abs(level - flat[runs.first - np.minimum(first, 2)]) / 2
    departure = np.abs(flat[runs.last + 2] - level) / 2
    speed = np.where(first == 0, departure, np.where(last == ends, arrival, np.minimum(arrival, departure)))
    inner = np.where((first == 0) | (last == ends), 0.5, 1)
    cut = speed * np.minimum(last - first, 4 * scales.tempo) / 4 * inner
    return runs.worst(cut, level)


def judge(scene: Scene, cut: np.ndarray, frames: np.ndarray, level: np.ndarray) -> Verdicts:
    profile, outline = scene.profile, scene.outline
    arm = np.flatnonzero(profile.scales.moving & ~profile.scales.gripper)
    for pair, curve in enumerate(profile.joints.followers):
        for stop, sign in ((profile.following.low[pair], -1), (profile.following.high[pair], 1)):
            lost = (
                sign
                * (
                    outline.sketch[:, profile.joints.leaders[pair]] * profile.following.gain[pair]
                    + profile.following.shift[pair]
                    - stop
                )
            ).max(axis=1)
            if curve in arm and (lost > 0.1).mean() > 0.5:
                text = f"In most episodes {scene.name(curve)} stops at {scene.value(curve, stop)} while it is commanded further."
                yield Trait(
                    "limit",
                    text,
                    "A policy will learn commands that the robot cannot follow. Clip the action, or move the limit.",
                    curve,
                    "warning",
                )

    # A stay where other episodes don't go is more surely a limit than one in mid-range.
    low, high = quantiles(outline.low[:, arm], 0.2)[0], quantiles(outline.high[:, arm], 0.8)[0]
    outer = np.where((level <= low + 0.01) | (level >= high - 0.01), 1, 0.5)

    def clue(at: int, which: int) -> Clue:
        curve, (first, last) = arm[which], frames[at, which]
        text = f"{scene.name(curve)} runs into {scene.value(curve, level[at, which])} and is held there"
        return Clue(f"{text} for {scene.seconds(last - first + 1)}.", curve, (first, last))

    yield Evidence.by_curve("limit", scene.cohorts.excess(cut, 0.08, gross=0.5) * outer, clue)
