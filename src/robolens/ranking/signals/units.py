"""Numbers that are a multiple of what other episodes hold, as degrees are of radians."""

import numpy as np

from robolens.display import number
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.robust import median

_KNOWN = {57.3: "degrees in place of radians", 1 / 57.3: "radians in place of degrees"}


def judge(scene: Scene) -> Conclusions:
    """Other units change the size of the values and the size of their motion by the same factor."""
    scales, cohorts = scene.profile.scales, scene.cohorts
    centre = (scales.centre / scales.range).astype(np.float32)
    size = np.abs(scene.outline.sketch + centre[:, None]).mean(axis=2)
    shape = scene.outline.sketch - scene.outline.sketch.mean(axis=2, keepdims=True)
    motion = np.sqrt(np.square(shape).mean(axis=2))
    known = (cohorts.usual(size) > 1e-3) & (cohorts.usual(motion) > 1e-4)
    by_size, by_motion = (_log(each, cohorts.usual(each)) * known for each in (size, motion))

    for name, side in scene.profile.joints.sides.items():
        if len(curves := np.flatnonzero(known[:, side].any(axis=0)) + side.start) > 1:
            overall = median(by_size[:, curves], axis=1)
            line = np.maximum(6 * cohorts.spread(overall), 0.35) * cohorts.caution
            yield _whole(scene, name, curves[0], overall, median(by_motion[:, curves], axis=1), line)
        # A whole task or a long run of episodes may be in other units, and then agrees with itself.
        if len(curves := np.flatnonzero(scales.moving[side]) + side.start) > 1:
            overall = median(_log(size, np.abs(centre) + 0.2)[:, curves], axis=1)
            yield _whole(scene, name, curves[0], overall, median(_log(motion, 0.25)[:, curves], axis=1), 2.8)

    agreed = (
        np.minimum(np.abs(by_size), 1.5 * np.abs(by_motion))
        * (by_size * by_motion > 0)
        * (motion > 1e-7 * size)
    )
    # A gripper that stays shut is small too, but has lost the shape of its curve. And where all
    # the joints move little, the episode is idle or unfinished.
    usual = cohorts.usual(shape)
    alike = (shape * usual).mean(axis=2) > 0.5 * motion * usual.std(axis=2)
    lively = median(by_motion[:, scales.moving | ~scales.moving.any()], axis=1)[:, None] > -0.5
    agreed *= (by_size > 0) | (lively & (alike | ~scales.gripper))
    least = np.where(scales.moving & ~scales.gripper & (by_size > 0), 1.6, 2.5)
    line = np.maximum(4 * cohorts.spread(by_size), least) * cohorts.caution[:, None]

    def clue(at: int, curve: int) -> Clue:
        return Clue(_sentence(scene.name(curve), by_size[at, curve]), curve, scene.whole(at))

    yield Evidence.by_curve("units", (agreed / line) ** 2, clue)


def _whole(
    scene: Scene, side: str, curve: int, by_size: np.ndarray, by_motion: np.ndarray, line: np.ndarray | float
) -> Evidence:
    moves_alike = (2 * by_motion / np.where(by_size, by_size, 1)).clip(0, 1)
    return Evidence(
        "units",
        (by_size * moves_alike / line) ** 2,
        lambda at: Clue(_sentence(f"The whole {side}", by_size[at]), curve, scene.whole(at)),
    )


def _log(values: np.ndarray, usual: np.ndarray | float) -> np.ndarray:
    return np.log((values + 1e-9) / (usual + 1e-9))


def _sentence(who: str, log: float) -> str:
    factor = float(np.exp(abs(log)))
    how = number(factor, 2 + (factor >= 99.5))
    guess = next((name for known, name in _KNOWN.items() if abs(log - np.log(known)) < 0.35), "other units")
    return f"{who} is about {f'{how} times' if log > 0 else f'1/{how} of'} its usual size, as with {guess}."
