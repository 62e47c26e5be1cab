"""A state that keeps a steady distance from its command."""

import numpy as np

from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait
from robolens.ranking.robust import median, quantiles


def judge(scene: Scene) -> Conclusions:
    scales, followers, cohorts = scene.profile.scales, scene.profile.joints.followers, scene.cohorts
    gaps = scene.outline.sketch[:, followers] - scene.outline.expected
    low, middle, high = quantiles(gaps, 0.2, 0.5, 0.8, axis=2)
    usual = cohorts.usual(middle)
    arm = (scales.moving & ~scales.gripper)[followers]
    if len(curves := followers[arm & (scene.shared(low > 0.05) | scene.shared(high < -0.05))]):
        gap = median(middle[:, list(followers).index(curves[0])])
        text = (
            f"In nearly every episode the state of {scene.names(curves)} keeps a steady distance from its "
            f"command: {scene.amount(curves[0], float(gap))}{' for the first' if len(curves) > 1 else ''}."
        )
        yield Trait("offset", text, "Check the calibration of the leader against the follower.", curves[0])

    # Only the part that holds nearly throughout counts, as a gripper's grasp does not.
    steady = np.maximum(low - cohorts.usual(low), cohorts.usual(high) - high)
    steady = np.minimum(steady, np.maximum(low - usual, usual - high) * 2).clip(0)
    line = np.maximum(4 * cohorts.spread(middle - usual), scene.floor(0.04)[followers])

    def clue(at: int, pair: int) -> Clue:
        curve, gap = followers[pair], middle[at, pair] - usual[at, pair]
        where = f"{scene.amount(curve, gap)} {'above' if gap > 0 else 'below'}"
        text = f"{scene.name(curve)} stays {where} where its command usually puts it."
        return Clue(text, curve, scene.whole(at))

    yield Evidence.by_curve(
        "offset", scene.beyond_quirks(np.minimum(steady, np.abs(middle - usual)) / line, followers), clue
    )
