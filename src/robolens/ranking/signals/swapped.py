"""Two joints that have changed places."""

from collections.abc import Sequence

import numpy as np

from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.robust import LEAST_COHORT

_SUSPECTS = 2


def judge(scene: Scene) -> Conclusions:
    """Swapped on one side, each follows the other's command; on both, each takes the other's usual path."""
    joints, outline = scene.profile.joints, scene.outline
    if len(joints.followers) > 1:
        state = outline.sketch[:, joints.followers]
        yield _swaps(
            scene, joints.followers.tolist(), state, outline.expected, "each follows the other's command"
        )
    for side in joints.sides.values():
        curves = range(side.start, side.stop)
        if len(curves) > 1 and len(outline.lengths) >= LEAST_COHORT:
            own = outline.sketch[:, side, ::2]
            yield _swaps(scene, curves, own, scene.cohorts.usual(own), "each moves as the other usually does")


def _swaps(scene: Scene, curves: Sequence[int], own: np.ndarray, due: np.ndarray, why: str) -> Evidence:
    """`own` and `due` are `[episodes, curves, points]`: where each curve is, and where it should be."""
    scales = scene.profile.scales
    span, centre, moving = scales.range[curves, None], scales.centre[curves, None], scales.moving[curves]
    miss = np.abs(own - due).mean(axis=2)
    allowed = np.maximum(scene.cohorts.usual(miss, 0.7), scene.floor(0.01)[curves])
    misfit = miss / allowed
    sizes, partners = np.zeros(len(own)), np.zeros((len(own), 2), int)
    rows = np.flatnonzero(misfit.max(axis=1) > 2)
    own, due, allowed, misfit = (
        own[rows] * span + centre,
        due[rows] * span + centre,
        allowed[rows] * span.T,
        misfit[rows],
    )
    each = np.arange(len(rows))
    for first in np.argsort(-misfit, axis=1)[:, :_SUSPECTS].T:
        # The misfit of both, were `first` exchanged with each other curve: in `own`, or else in `due`.
        there = np.abs(own[each, first, None] - due).mean(axis=2)
        back = np.abs(own - due[each, first, None]).mean(axis=2)
        mine = allowed[each, first, None]
        after = np.minimum(np.maximum(there / allowed, back / mine), np.maximum(there / mine, back / allowed))
        before = np.sqrt(misfit[each, first, None] * misfit)
        gain = np.where(after < 4, before / np.maximum(after, 1) / 3, 0)
        gain *= (moving[first, None] | moving) | (gain > 3)  # parked joints change places by chance
        gain[each, first] = 0
        better = gain.max(axis=1) > sizes[rows]
        sizes[rows[better]] = gain.max(axis=1)[better]
        partners[rows[better]] = np.stack([first, gain.argmax(axis=1)], axis=1)[better]

    def clue(at: int) -> Clue:
        one, other = (curves[each] for each in partners[at])
        text = f"{scene.name(one)} and {scene.profile.joints.label(other)} seem swapped: {why}."
        return Clue(text, one, scene.whole(at))

    return Evidence("swapped", sizes, clue)
