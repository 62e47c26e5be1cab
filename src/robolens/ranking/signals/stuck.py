"""A joint that stands still while its command moves."""

from dataclasses import replace

import numpy as np

from robolens.ranking.batch import Batch, compact
from robolens.ranking.evidence import Clue, Evidence, Scene, Trait, Verdicts
from robolens.ranking.runs import Runs


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """For each pair's worst standstill: how far the command went unanswered, the frames, the command's travel."""
    scales, followers = batch.profile.scales, batch.profile.joints.followers
    quiet = (0.0002 + np.minimum(2 * scales.noise[followers], 0.01))[:, None]
    speeds = batch.speeds[:, compact(followers)]
    state = np.ascontiguousarray(batch.followers)
    # Exact standstill is a dead sensor or a locked joint, and is told even from the slowest motion.
    exact, rough = (_worst(batch, state, speeds <= limit) for limit in (1e-7, quiet))
    better = exact[0] >= rough[0]
    return tuple(
        np.where(better if a.ndim == 2 else better[..., None], a, b)
        for a, b in zip(exact, rough, strict=True)
    )


def _worst(batch: Batch, state: np.ndarray, still: np.ndarray) -> tuple[np.ndarray, ...]:
    scales, followers = batch.profile.scales, batch.profile.joints.followers
    runs = Runs.of(still, batch.lengths, least=max(4, scales.tempo // 3))
    # A joint that is merely quicker or slower than usual is out of step at either end.
    margin = np.minimum(scales.beat // 2 + 1, (runs.last - runs.first) // 2)
    settled = replace(runs, first=runs.first + margin, last=runs.last - margin)
    (low, high), (least, most) = runs.bounds(state), settled.bounds(batch.expected)
    travel = most - least
    unanswered = (np.minimum(travel, np.maximum(most - high, low - least)) - 4 * (high - low)).clip(0)

    unanswered *= np.minimum((runs.last - runs.first) / scales.tempo, 1) ** 2  # a brief one is only friction

    # A gripper stops on what it holds while the command closes further, and lets go when that returns.
    flat, expected = state.reshape(-1), batch.expected.reshape(-1)
    one_sided = np.minimum(most - high, low - least) < 0.1
    gap = expected[runs.last] - flat[runs.last]
    catches_up = (np.abs(gap) > 0.1) & ((flat[runs.last + 1] - flat[runs.last]) * gap > 0.6 * gap**2)
    arrival = low - flat[runs.first - np.minimum(runs.frames[:, 0], scales.tempo)]
    towards = np.sign(most - high - low + least)
    was_closing = np.maximum(arrival * towards, (expected[runs.first] - low) * towards) > 0.03
    holding = scales.gripper[followers][runs.owner % len(followers)] & one_sided & was_closing & ~catches_up
    return runs.worst(np.where(holding, (unanswered - 0.7).clip(0), unanswered), travel)


def judge(scene: Scene, unanswered: np.ndarray, frames: np.ndarray, travel: np.ndarray) -> Verdicts:
    followers = scene.profile.joints.followers
    leaders, used = scene.profile.joints.leaders, scene.outline.high - scene.outline.low
    scales = scene.profile.scales
    dead = scales.moving[leaders] & scene.shared((used[:, followers] == 0) & (used[:, leaders] > 0.3))
    if len(curves := followers[dead]):
        text = f"The state of {scene.names(curves)} never answers its command, in nearly every episode."
        yield Trait(
            "stuck", text, "See whether the joint is driven and its sensor recorded.", curves[0], "warning"
        )

    def clue(at: int, pair: int) -> Clue:
        curve, (first, last) = followers[pair], frames[at, pair]
        text = (
            f"{scene.name(curve)} stands still for {scene.seconds(last - first + 1)} while its command moves"
        )
        return Clue(f"{text} by {scene.amount(curve, travel[at, pair])}.", curve, (first, last))

    floor = scene.floor(0.1, gripper=0.15)[followers]
    sizes = scene.cohorts.excess(unanswered, floor, gross=5 * floor)
    yield Evidence.by_curve("stuck", scene.beyond_quirks(sizes, followers), clue)
