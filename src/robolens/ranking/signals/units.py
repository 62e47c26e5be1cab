"""Numbers that are a multiple of what other episodes hold, as degrees are of radians."""

import numpy as np

from robolens.display import number
from robolens.ranking.evidence import Clue, Evidence, Scene, Verdicts
from robolens.ranking.robust import median

_KNOWN = {57.3: "degrees in place of radians", 1 / 57.3: "radians in place of degrees"}


def judge(scene: Scene) -> Verdicts:
    scales, outline, cohorts = scene.profile.scales, scene.outline, scene.cohorts
    # Other units change the size of the values and of their motion by the same factor.
    values = outline.sketch + (scales.centre / scales.range).astype(np.float32)[:, None]
    size, motion = np.abs(values).mean(axis=2), values.std(axis=2)
    known = (cohorts.usual(size) > 1e-3) & (cohorts.usual(motion) > 1e-4)
    by_size, by_motion = (
        np.log((each + 1e-9) / (cohorts.usual(each) + 1e-9)) * known for each in (size, motion)
    )
    agreed = np.where(
        by_size * by_motion > 0, np.sign(by_size) * np.minimum(np.abs(by_size), 1.5 * np.abs(by_motion)), 0
    )
    agreed *= motion > 1e-7 * (size + 1e-9)
    # A gripper that merely stays shut is small too, but has lost the shape of its curve.
    shape = values - values.mean(axis=2, keepdims=True)
    usual = cohorts.usual(shape)
    alike = (shape * usual).mean(axis=2) > 0.5 * motion * usual.std(axis=2)
    # And where all the joints move little, the episode is idle or unfinished.
    lively = median(by_motion[:, scales.moving], axis=1)[:, None] > -0.5 if scales.moving.any() else True
    agreed *= (agreed > 0) | (lively & (alike | ~scales.gripper))

    def says(at: int, who: str, log: float, curve: int) -> Clue:
        factor = float(np.exp(log))
        how = (
            f"{number(factor, 2 + (factor >= 100))} times"
            if factor > 1
            else f"1/{number(1 / factor, 2 + (factor <= 0.01))} of"
        )
        guess = next(
            (name for known, name in _KNOWN.items() if abs(np.log(factor / known)) < 0.35), "other units"
        )
        return Clue(f"{who} is about {how} its usual size, as with {guess}.", curve, scene.whole(at))

    for name, side in scene.profile.joints.sides.items():
        if (curves := np.flatnonzero(known[:, side].any(axis=0)) + side.start).size > 1:
            overall = median(by_size[:, curves], axis=1)
            moves_alike = (median(by_motion[:, curves], axis=1) / np.where(overall, overall, 1) * 2).clip(
                0, 1
            )
            line = np.maximum(6 * cohorts.spread(overall), 0.35) * cohorts.caution
            yield Evidence(
                "units",
                (np.abs(overall) * moves_alike / line) ** 2,
                lambda at, name=name, overall=overall, first=curves[0]: says(
                    at, f"The whole {name}", overall[at], first
                ),
            )
    line = (
        np.maximum(
            4 * cohorts.spread(by_size), np.where(scales.moving & ~scales.gripper & (agreed > 0), 1.6, 2.5)
        )
        * cohorts.caution[:, None]
    )
    yield Evidence.by_curve(
        "units", (np.abs(agreed) / line) ** 2, lambda at, c: says(at, scene.name(c), by_size[at, c], c)
    )
