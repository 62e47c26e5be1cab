"""A joint that runs into the end of its range and is held there."""

import numpy as np

from robolens.ranking.batch import Batch, count_true, per_curve
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait
from robolens.ranking.robust import quantiles
from robolens.ranking.runs import Runs


@per_curve
def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """Each arm curve's worst stay at its own extreme: the motion cut off, its frames and its value.

    A joint that is brought to rest slows down first; one that meets a limit arrives at speed.
    A stay from the start or until the end may be a rest pose, and counts for less.

    Then the same for the longest stay without a tremor, in tempos; and the share of steps that are 0.
    """
    scales = batch.profile.scales
    arm = np.flatnonzero(scales.moving & ~scales.gripper)
    values, low, high = batch.values[:, arm], batch.low[:, arm, None], batch.high[:, arm, None]
    near = (0.0005 + np.minimum(scales.noise[arm], 0.002))[:, None]
    extreme = (values > high - near) | (values < low + near)
    speeds = batch.speeds[:, arm]
    runs = Runs.of(extreme & (speeds < near), batch.lengths, least=scales.tempo // 2)
    flat, (first, last) = values.reshape(-1), runs.frames.T
    level, ends = flat[runs.first], batch.lengths[runs.owner // max(len(arm), 1)] - 1
    arrival = np.abs(level - flat[runs.first - np.minimum(first, 2)]) / 2
    departure = np.abs(flat[runs.last + 2] - level) / 2
    speed = np.where(
        first == 0, departure / 3, np.where(last == ends, arrival / 3, np.minimum(arrival, departure))
    )
    # Leaving by a leap is the release of a stuck joint.
    speed *= departure < 4 * np.abs(flat[runs.last + 4] - flat[runs.last + 2]) + 0.02
    cut = speed * np.minimum(last - first, 4 * scales.tempo) / 4
    still = speeds == 0
    exact = Runs.of(extreme & still, batch.lengths, least=scales.tempo // 2)
    pinned = exact.worst((exact.last - exact.first) / scales.tempo, flat[exact.first])
    resting = (count_true(still) - (still.shape[2] - batch.lengths + 1)[:, None]) / batch.lengths[:, None]
    return *runs.worst(cut, level), *pinned, resting.astype(np.float32)


def judge(scene: Scene, *measured: np.ndarray) -> Conclusions:
    scales, outline, cohorts = scene.profile.scales, scene.outline, scene.cohorts
    arm = np.flatnonzero(scales.moving & ~scales.gripper)
    yield from _usual_stops(scene, arm)

    def evidence(sizes: np.ndarray, frames: np.ndarray, level: np.ndarray) -> Evidence:
        def clue(at: int, which: int) -> Clue:
            curve, (first, last) = arm[which], frames[at, which]
            text = f"{scene.name(curve)} runs into {scene.value(curve, level[at, which])} and is held there"
            return Clue(f"{text} for {scene.seconds(last - first + 1)}.", curve, (first, last))

        return Evidence.by_curve("limit", scene.beyond_quirks(sizes, arm), clue)

    cut, frames, level, pinned, its_frames, its_level, resting = measured
    # An action with no state may be a speed, which is often steady, and 0 at rest.
    positions = (arm < scene.profile.joints.states) | np.isin(arm, scene.profile.joints.leaders)
    cut, pinned = (
        cut * positions,
        pinned * (positions | (np.abs(its_level + (scales.centre / scales.range)[arm]) > 0.01)),
    )
    # A stay where other episodes don't go is more surely a limit than one in mid-range.
    low, high = quantiles(outline.low[:, arm], 0.2)[0], quantiles(outline.high[:, arm], 0.8)[0]
    outer = np.where((level <= low + 0.01) | (level >= high - 0.01), 1, 0.6)
    yield evidence(cohorts.excess(cut, 0.08 * scene.doubt, gross=0.5) * outer, frames, level)
    # A curve that is never quite still can only be so because it is clipped, however gently it arrives.
    restless = cohorts.usual(resting, 0.7) < 0.05
    yield evidence(cohorts.excess(pinned * restless, scene.doubt), its_frames, its_level)


def _usual_stops(scene: Scene, arm: np.ndarray) -> Conclusions:
    joints, following = scene.profile.joints, scene.profile.following
    asked = scene.outline.sketch[:, joints.leaders] * following.gain[:, None] + following.shift[:, None]
    for stops, beyond in (
        (following.low, following.low - asked.min(axis=2)),
        (following.high, asked.max(axis=2) - following.high),
    ):
        for pair in np.flatnonzero(((beyond > 0.1).mean(axis=0) > 0.5) & np.isin(joints.followers, arm)):
            curve = joints.followers[pair]
            stop = scene.value(curve, stops[pair])
            text = f"In most episodes {scene.name(curve)} stops at {stop} while it is commanded further."
            yield Trait(
                "limit",
                text,
                "Clip the action to what the robot can do, or move the limit.",
                curve,
                "warning",
            )
