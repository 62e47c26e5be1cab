"""A joint that stands still while its command moves."""

from dataclasses import replace

import numpy as np

from robolens.ranking.batch import Batch, compact, per_pair
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait
from robolens.ranking.runs import Runs


@per_pair
def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each pair's worst standstill: how far the command went unanswered, the frames, the
    command's travel, and whether it was only ever beyond the furthest that the joint went.
    """
    scales, followers = batch.profile.scales, batch.profile.joints.followers
    speeds, state = batch.speeds[:, compact(followers)], np.ascontiguousarray(batch.followers)
    # Exact standstill is told even from the slowest motion; a locked joint's sensor still has its noise.
    quiet = (0.0002 + np.minimum(2 * scales.noise[followers], 0.01))[:, None]
    exact, rough = (Runs.of(speeds <= most, batch.lengths, max(4, scales.tempo // 3)) for most in (0, quiet))
    one, other = _worst(batch, state, exact), _worst(batch, state, rough)
    better = other[0] > one[0]
    for kept, found in zip(one, other, strict=True):
        kept[better] = found[better]
    return one


def _worst(batch: Batch, state: np.ndarray, runs: Runs) -> tuple[np.ndarray, ...]:
    scales, followers = batch.profile.scales, batch.profile.joints.followers
    # A joint that is merely quicker or slower than usual is out of step at either end.
    margin = np.minimum(scales.beat // 2 + 1, (runs.last - runs.first) // 2)
    settled = replace(runs, first=runs.first + margin, last=runs.last - margin)
    (low, high), (least, most) = runs.bounds(state), settled.bounds(batch.expected)
    travel, above, below = most - least, most - high, low - least
    unanswered = (np.minimum(travel, np.maximum(above, below)) - 4 * (high - low)).clip(0)
    unanswered *= np.minimum((runs.last - runs.first) / scales.tempo, 1) ** 2  # a brief one is only friction

    flat, expected, towards = state.reshape(-1), batch.expected.reshape(-1), np.sign(above - below)
    gap = expected[runs.last] - flat[runs.last]
    catches_up = (np.abs(gap) > 0.1) & ((flat[runs.last + 1] - flat[runs.last]) * gap > 0.6 * gap**2)
    blocked = (np.minimum(above, below) < 0.1) & ~catches_up

    # A gripper stops on what it holds while the command closes further, and lets go when that returns.
    arrival = low - flat[runs.first - np.minimum(runs.frames[:, 0], scales.tempo)]
    was_closing = np.maximum(arrival * towards, (expected[runs.first] - low) * towards) > 0.03
    gripper = scales.gripper[followers][runs.owner % len(followers)]
    unanswered = np.where(gripper & blocked & was_closing, (unanswered - 0.7).clip(0), unanswered)

    lowest, highest = (each[:, followers].reshape(-1)[runs.owner] for each in (batch.low, batch.high))
    at_limit = np.where(towards > 0, highest - high, low - lowest) < 0.02 * (highest - lowest)
    return runs.worst(unanswered, travel, blocked & at_limit & ~gripper)


def judge(
    scene: Scene, unanswered: np.ndarray, frames: np.ndarray, travel: np.ndarray, at_limit: np.ndarray
) -> Conclusions:
    joints, used = scene.profile.joints, scene.outline.high - scene.outline.low
    followers = joints.followers
    dead = scene.shared((used[:, followers] == 0) & (used[:, joints.leaders] > 0.3))
    if len(curves := followers[dead & scene.profile.scales.moving[joints.leaders]]):
        text = f"The state of {scene.names(curves)} never answers its command, in nearly every episode."
        yield Trait(
            "stuck", text, "See whether the joint is driven and its sensor recorded.", curves[0], "warning"
        )

    def clue(at: int, pair: int) -> Clue:
        curve, (first, last) = followers[pair], frames[at, pair]
        does, goes = (
            ("is held at its limit", "goes further") if at_limit[at, pair] else ("stands still", "moves")
        )
        text = f"{scene.name(curve)} {does} for {scene.seconds(last - first + 1)} while its command {goes}"
        return Clue(f"{text} by {scene.amount(curve, travel[at, pair])}.", curve, (first, last))

    floor = scene.floor(0.1, gripper=0.15)[followers]
    sizes = scene.beyond_quirks(scene.cohorts.excess(unanswered, floor, gross=5 * floor), followers)
    yield Evidence.by_curve("stuck", sizes * ~at_limit, clue)
    yield Evidence.by_curve("limit", sizes * at_limit, clue)
