"""A step that the motion doesn't lead up to: in many joints when frames were lost, else in one."""

import numpy as np

from robolens.ranking.batch import Batch, peak, pick, side_by_side, weighted_sum
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene
from robolens.ranking.profile import Scales
from robolens.ranking.robust import quantiles

_AROUND = np.array([*range(-8, -1), *range(2, 9)])


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each curve's worst leap: how far it stands out, its frame, and the values before and after.

    Then for the state, the action and both: the share that leap at once, that frame, and their leaps there.
    """
    scales, sides = batch.profile.scales, list(batch.profile.joints.sides.values())
    # Each curve has one vote, of up to 1, so that a gripper's switching cannot carry it alone.
    weights = (scales.moving * np.where(scales.gripper, 0.3, 1)).astype(np.float32)
    for side in sides:
        weights[side] /= max(weights[side].sum(), 3)
    shares = np.zeros((len(batch.lengths), len(sides) + 1, batch.values.shape[2]), np.float32)
    worst = []
    for curves, piece in batch.by_curves():
        leaps = np.abs(piece.leaps)
        size, at = peak(leaps)
        bustle = quantiles(pick(leaps, at[..., None] + _AROUND), 0.85, axis=2)[0]
        worst.append(((size - bustle).clip(0), at, pick(piece.values, at[..., None] + np.arange(2))))
        votes = np.square(np.divide(leaps, piece.speeds + _least(scales)[curves, None], out=leaps), out=leaps)
        for number, side in enumerate(sides):
            own = slice(max(side.start - curves.start, 0), max(side.stop - curves.start, 0))
            shares[:, number] += weighted_sum(votes[:, own], weights[curves][own])
    shares[:, -1] = shares[:, :-1].sum(axis=1) / len(sides)
    together, when = peak(shares)
    episodes = np.arange(len(when))[:, None]
    leaps = np.concatenate([piece.leaps[episodes, :, when] for _, piece in batch.by_curves()], axis=2)
    return *side_by_side(worst), together, when, leaps


def judge(scene: Scene, *measured: np.ndarray) -> Conclusions:
    clear, frames, ends, together, when, leaps = measured
    scales, cohorts = scene.profile.scales, scene.cohorts
    least = np.r_[np.full(together.shape[1] - 1, 0.1), 0.06] * scene.doubt
    by_side = cohorts.excess(together, least, gross=4 * least)
    lost, when, leaps = (
        each[np.arange(len(each)), by_side.argmax(axis=1)] for each in (by_side, when, leaps)
    )

    def in_many(at: int) -> Clue:
        sizes = np.abs(leaps[at]) * scales.moving / _least(scales)
        count = max((sizes[side] > 1).sum() for side in scene.profile.joints.sides.values())
        curve = int((sizes * np.where(scales.gripper, 0.3, 1)).argmax())
        how = scene.amount(curve, leaps[at, curve])
        text = f"Several joints jump at once, as when frames are lost: {scene.name(curve)} by {how}."
        alone = f"{scene.name(curve)} jumps by {how} from one frame to the next."
        return Clue(
            text if count > 1 else alone, curve, (when[at], when[at] + 1), far_reaching=bool(count > 1)
        )

    def in_one(at: int, curve: int) -> Clue:
        frame, (before, after) = frames[at, curve], ends[at, curve]
        if lost[at] > 0.7 and frame == when[at]:
            return in_many(at)
        text = (
            f"{scene.name(curve)} jumps by {scene.amount(curve, after - before)} from one frame to the next."
        )
        return Clue(text, curve, (frame, frame + 1))

    yield Evidence("jump", lost, in_many)
    # A gripper may be at the end of its range, and anywhere within it a frame before or after.
    switched = scales.gripper & (np.abs(np.abs(ends).max(axis=2) - 0.5) < 0.08)
    floor = np.maximum(scene.floor(0.15, gripper=0.35), 5 * scales.noise) * np.where(switched, 3.5, 1)
    yield Evidence.by_curve(
        "jump", scene.beyond_quirks(cohorts.excess(clear, floor, gross=3 * floor)), in_one
    )


def _least(scales: Scales) -> np.ndarray:
    """`[curves]`, the leap that begins to count."""
    return (0.004 + 4 * scales.noise).astype(np.float32)
