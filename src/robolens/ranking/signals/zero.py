"""A joint whose whole curve is shifted, as after another calibration."""

import numpy as np

from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.robust import median, quantiles


def judge(scene: Scene) -> Conclusions:
    outline, cohorts = scene.outline, scene.cohorts
    if len(outline.lengths) < 3:
        return
    # Another way of doing the task moves some of these landmarks; another zero moves them all.
    landmarks = np.stack(
        [outline.sketch[..., 0], outline.sketch[..., -1], *quantiles(outline.sketch, 0, 0.5, 1, axis=2)],
        axis=2,
    )
    deviations = landmarks - cohorts.usual(landmarks)
    shift = median(deviations, axis=2)
    common = np.minimum(deviations * np.sign(shift)[..., None], np.abs(shift)[..., None]).clip(0)
    floor = scene.floor(0.05, gripper=0.08)[:, None]
    stds = common / np.maximum(cohorts.spread(deviations), floor)
    sizes = np.minimum(stds.mean(axis=2), 3 * stds.min(axis=2)) / 4 / cohorts.caution[:, None]

    def clue(at: int, curve: int) -> Clue:
        side = "above" if shift[at, curve] > 0 else "below"
        text = f"{scene.name(curve)} lies {scene.amount(curve, shift[at, curve])} {side}"
        return Clue(
            f"{text} other episodes from start to end, as with another zero.",
            curve,
            scene.whole(at),
        )

    yield Evidence.by_curve("zero", sizes**2, clue)
