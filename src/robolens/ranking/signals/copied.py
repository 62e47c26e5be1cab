"""An action that is only the same frame's state, and so teaches a policy to stay where it is."""

import numpy as np

from robolens.ranking.batch import Batch, compact, count_true, side_by_side
from robolens.ranking.evidence import NEARLY_ALL, Clue, Conclusions, Evidence, Scene, Trait
from robolens.ranking.following import same_units


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each pair, the steps that the state takes and those that the action takes with it.

    Then the share of the arm's steps in which all its joints do so, and the frames of those.
    """
    shape = (len(batch.lengths), batch.values.shape[2] - 1)
    arm_moves, together, counts = np.zeros(shape, bool), np.ones(shape, bool), []
    for _, piece in batch.by_pairs():
        moves, equal = _moves_and_copies(piece)
        counts.append((count_true(moves), count_true(moves & equal)))
        scales = piece.profile.scales
        arm = (scales.moving & ~scales.gripper)[piece.profile.joints.followers]
        arm_moves |= moves[:, arm].any(axis=1)
        together &= equal[:, arm].all(axis=1)
    together &= arm_moves
    frames = np.stack([together.argmax(axis=1), together.shape[1] - together[:, ::-1].argmax(axis=1)], axis=1)
    share = together.sum(axis=1) / (arm_moves.sum(axis=1) + 10)
    return *side_by_side(counts), share, frames


def _moves_and_copies(batch: Batch) -> tuple[np.ndarray, np.ndarray]:
    """`[episodes, pairs, steps]`: whether the state moves, and whether the action equals it at both ends."""
    joints, scales = batch.profile.joints, batch.profile.scales
    gain, shift = (each.astype(np.float32)[:, None] for each in same_units(scales, joints))
    gap = batch.values[:, compact(joints.leaders)] * gain
    gap += shift
    gap -= batch.followers
    equal = np.abs(gap, out=gap) < 2e-5
    return batch.speeds[:, compact(joints.followers), :-1] > 3e-4, equal[..., :-1] & equal[..., 1:]


def judge(
    scene: Scene, moves: np.ndarray, copies: np.ndarray, share: np.ndarray, frames: np.ndarray
) -> Conclusions:
    joints, used = scene.profile.joints, moves >= 3
    copying = (used & (copies > 0.9 * moves)).sum(axis=0)
    habit = copying >= np.maximum(NEARLY_ALL * used.sum(axis=0), min(len(moves), 3))
    if len(curves := joints.leaders[habit]):
        text = f"In nearly every episode the action of {scene.names(curves)} copies the same frame's state."
        remedy = "Record the commands, or use the next frame's state as the action."
        yield Trait("copied", text, remedy, curves[0], "warning")

    def in_one(at: int, pair: int) -> Clue:
        curve = joints.leaders[pair]
        return Clue(f"{scene.name(curve)} is a copy of the same frame's state.", curve, scene.whole(at))

    def in_all(at: int) -> Clue:
        text = f"The action is a copy of the same frame's state in {share[at]:.0%} of the motion."
        return Clue(text, None, frames[at])

    nearly_always = (copies / (moves + 1) - 0.9).clip(0) * 40
    yield Evidence.by_curve("copied", np.where(habit, 0, nearly_always), in_one)
    if not scene.shared(share > 0.5):
        yield Evidence("copied", scene.cohorts.excess(share, 0.05, gross=0.1), in_all)
