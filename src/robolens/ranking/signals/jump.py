"""A step that the motion doesn't lead up to: in many joints when frames were lost, else in one."""

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Batch, peak, pick
from robolens.ranking.evidence import Clue, Evidence, Scene, Verdicts
from robolens.ranking.robust import quantiles

_AROUND = np.array([*range(-8, -1), *range(2, 9)])


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """Each curve's worst step and its frame; then the same for all together, and who took part."""
    scales = batch.profile.scales
    leaps = np.abs(batch.leaps)
    size, at = peak(leaps)
    bustle = quantiles(pick(leaps, at[..., None] + _AROUND), 0.85, axis=2)[0]

    # Each curve has one vote, of up to 1, so that a gripper's switching cannot carry it alone.
    line = (0.004 + 4 * scales.noise).astype(np.float32)[:, None]
    votes = np.divide(leaps, leaps + (line + batch.speeds - leaps), out=leaps)
    weights = (scales.moving * np.where(scales.gripper, 0.3, 1)).astype(np.float32)
    together, when = peak(np.einsum("ecf,ecf,c->ef", votes, votes, weights / max(weights.sum(), 4)))
    rows = np.arange(len(when))
    return (size - bustle).clip(0), pick(batch.steps, at), at, together, when, batch.leaps[rows, :, when]


def judge(scene: Scene, *measured: np.ndarray) -> Verdicts:
    clear, steps, frames, together, when, leaps = measured
    scales = scene.profile.scales

    def in_one(at: int, curve: int) -> Clue:
        text = f"{scene.name(curve)} jumps by {scene.amount(curve, steps[at, curve])} from one frame to the next."
        return Clue(text, curve, (frames[at, curve], frames[at, curve] + 1))

    def in_many(at: int) -> Clue:
        sizes = np.abs(leaps[at]) * scales.moving / (0.004 + 4 * scales.noise)
        curve, count = (
            int(sizes.argmax()),
            max(int((sizes[side] > 1).sum()) for side in scene.profile.joints.sides.values()),
        )
        text = f"{counted(max(count, 1), 'joint jumps', 'joints jump')} at once, as when frames are lost: {scene.name(curve)} by"
        return Clue(f"{text} {scene.amount(curve, leaps[at, curve])}.", curve, (when[at], when[at] + 1))

    yield Evidence("jump", scene.cohorts.excess(together, 0.06, gross=0.25), in_many)
    yield Evidence.by_curve("jump", lone_sizes(scene, clear), in_one)


def lone_sizes(scene: Scene, clear: np.ndarray) -> np.ndarray:
    """`[episodes, curves]`. A gripper may cross its whole range in a step."""
    scales = scene.profile.scales
    floor = np.maximum(np.where(scales.gripper, 1.2, 0.15) * scales.leeway, 5 * scales.noise)
    return scene.cohorts.excess(clear, floor, gross=3 * floor)
