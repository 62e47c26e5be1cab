"""An angle that leaps by a full turn."""

import math
from dataclasses import replace

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Batch, peak, per_curve
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait

_TURNS = (2 * math.pi, 360)


def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """Each curve's largest step, and the first and last frame after a step of that size.

    Then `[episodes, angles, 3]` for the angles known to wrap: how often, first and last.
    """
    return *_largest_steps(batch), tally(batch.wraps, len(batch.lengths))


@per_curve
def _largest_steps(batch: Batch) -> tuple[np.ndarray, ...]:
    size, at = peak(batch.speeds)
    frames = np.stack([at, at + 1], axis=2)
    for episode, curve in np.argwhere(size > 0.9):
        leaps = np.flatnonzero(batch.speeds[episode, curve] > 0.9 * size[episode, curve])
        frames[episode, curve] = leaps[0], leaps[-1] + 1
    return size, frames


def judge(scene: Scene, size: np.ndarray, frames: np.ndarray, known: np.ndarray) -> Conclusions:
    scales, curves = scene.profile.scales, np.array([each[0] for each in scene.profile.rotations.angles], int)
    # Where half of the episodes wrap, it is the joint's zero that is badly placed, not the episodes.
    common = ((known[..., 0] > 0).mean(axis=0) > 0.5) & (len(known) > 2)
    if common.any():
        text = f"Most episodes wrap by a full turn in {scene.names(curves[common])}."
        yield Trait(
            "wrap", text, "Unwrap the angle, or train on its sine and cosine.", curves[common][0], "warning"
        )

    def often(at: int, angle: int) -> Clue:
        text = f"{scene.name(curves[angle])} wraps by a full turn, {counted(known[at, angle, 0], 'time')}."
        return Clue(text, curves[angle], known[at, angle, 1:])

    yield Evidence.by_curve("wrap", np.where(common, 0, 4 * known[..., 0] ** 0.25), often)

    def once(at: int, curve: int) -> Clue:
        text = (
            f"{scene.name(curve)} wraps by a full turn: it leaps by {scene.amount(curve, size[at, curve])}."
        )
        return Clue(text, curve, frames[at, curve])

    # Only the name depends on units: in any others the same step is a jump or a spike, of no less a score.
    full = np.any([np.abs(size * scales.range / turn - 1) < 0.04 for turn in _TURNS], axis=0)
    full &= (size > 1) & (size > 3 * scene.cohorts.usual(size))
    alone = scene.outline.high - scene.outline.low < size + 2
    yield replace(Evidence.by_curve("wrap", full & alone, once), renames=("spike", "jump"))


def tally(events: list[np.ndarray], episodes: int) -> np.ndarray:
    """From an `[episodes, steps]` mask a kind: `[episodes, kinds, 3]`, the count, first and last frame."""
    result = np.zeros((episodes, len(events), 3), np.int32)
    for kind, mask in enumerate(events):
        result[:, kind] = np.stack(
            [mask.sum(axis=1), mask.argmax(axis=1), mask.shape[1] - mask[:, ::-1].argmax(axis=1)], 1
        )
    return result
