"""An episode that is cut short, or far too long."""

import numpy as np

from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.robust import LEAST_COHORT


def judge(scene: Scene) -> Conclusions:
    outline, cohorts = scene.outline, scene.cohorts
    lengths, usual = outline.lengths, cohorts.usual(outline.lengths)
    longer = _unusual(scene, np.log(lengths / usual), 0.12)
    travel = outline.travel + 1e-3
    further = _unusual(scene, np.log(travel / cohorts.usual(travel)), 0.1)
    # A quick demonstration is short too, but it goes all the way, and ends where the others do.
    start, end = (_astray(scene, point) for point in (0, -1))
    unfinished = np.maximum(np.maximum(start, end), 0) + (-further).clip(0, 4) / 2

    def short(at: int) -> Clue:
        text = f"It lasts {scene.seconds(lengths[at])}, where {scene.seconds(usual[at])} is usual"
        if start[at] > max(end[at], 2):
            return Clue(f"{text}, and starts where other episodes don't.", None, (0, 0))
        ending = ", and stops where other episodes don't" if end[at] > 2 else ""
        return Clue(f"{text}{ending}.", None, (lengths[at] - 1, lengths[at] - 1))

    def long(at: int) -> Clue:
        own, others = scene.seconds(lengths[at]), scene.seconds(usual[at])
        text = f"It lasts {own}, {lengths[at] / usual[at]:.1f} times the usual {others}."
        return Clue(text, None, scene.whole(at))

    shorter = (-longer).clip(0)
    yield Evidence(
        "too_short", ((shorter + np.minimum(unfinished, 2 * shorter)) / 6 / cohorts.caution) ** 2, short
    )
    yield Evidence("too_long", (longer.clip(0) / 3.5 / cohorts.caution) ** 2, long)


def _unusual(scene: Scene, logs: np.ndarray, least: float) -> np.ndarray:
    return logs / np.maximum(scene.cohorts.spread(logs), least)


def _astray(scene: Scene, point: int) -> np.ndarray:
    """`[episodes]`, in stds: how unlike any other's its pose at that point is."""
    measured = scene.profile.joints.measured
    poses = scene.outline.sketch[:, measured, point][:, scene.profile.scales.moving[measured]]
    if len(poses) < LEAST_COHORT:
        return np.zeros(len(poses))
    spread = np.maximum(scene.cohorts.spread(poses - scene.cohorts.usual(poses)), 0.05)
    distance = scene.cohorts.isolation(poses / spread) + 0.2
    return _unusual(scene, np.log(distance / scene.cohorts.usual(distance)), 0.2)
