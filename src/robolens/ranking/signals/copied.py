"""An action that is only the same frame's state, and so teaches a policy to stay where it is."""

import numpy as np

from robolens.ranking.batch import Batch, compact
from robolens.ranking.evidence import Clue, Evidence, Scene, Trait, Verdicts
from robolens.ranking.following import same_units


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each pair: the steps that the state takes, those that the action takes with it, and their frames."""
    joints = batch.profile.joints
    gain, shift = (each.astype(np.float32)[:, None] for each in same_units(batch.profile.scales, joints))
    gap = batch.values[:, compact(joints.leaders)] * gain
    gap += shift
    gap -= batch.followers
    equal = np.abs(gap, out=gap) < 2e-5
    moves = batch.speeds[:, compact(joints.followers), :-1] > 3e-4
    copies = equal[..., :-1] & equal[..., 1:] & moves
    frames = np.stack([copies.argmax(axis=2), copies.shape[2] - copies[..., ::-1].argmax(axis=2)], axis=2)
    return moves.sum(axis=2, dtype=np.int32), copies.sum(axis=2, dtype=np.int32), frames.astype(np.int32)


def judge(scene: Scene, moves: np.ndarray, copies: np.ndarray, frames: np.ndarray) -> Verdicts:
    joints = scene.profile.joints
    shares = copies / (moves + 1e-9)
    used = moves >= 3
    habit = ((shares > 0.9) & used).sum(axis=0) >= np.maximum(0.8 * used.sum(axis=0), min(len(moves), 3))
    if len(curves := joints.leaders[habit]):
        text = f"In nearly every episode the action of {scene.names(curves)} is a copy of the same frame's state."
        yield Trait(
            "copied",
            text,
            "Record the commands, or use the next frame's state as the action.",
            curves[0],
            "warning",
        )
    shares = np.where(habit, 0, copies / (moves + 10.0))
    overall = copies[:, ~habit].sum(axis=1) / (moves[:, ~habit].sum(axis=1) + 10.0)

    def clue(at: int, pair: int) -> Clue:
        hit = (shares[at] > shares[at, pair] / 3).sum()
        who = scene.name(joints.leaders[pair]) if hit == 1 else f"The action of {hit} joints"
        text = f"{who} is a copy of the same frame's state in {copies[at, pair] / moves[at, pair]:.0%} of the motion."
        return Clue(text, joints.leaders[pair], frames[at, pair])

    sizes = scene.cohorts.excess(shares, 0.15, gross=0.3)
    boost = np.maximum(scene.cohorts.excess(overall, 0.05, gross=0.1) / (sizes.max(axis=1) + 1e-9), 1)
    yield Evidence.by_curve("copied", sizes * boost[:, None], clue)
