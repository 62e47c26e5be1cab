"""A value that leaps away and is back within a few frames."""

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Batch, peak, per_curve, pick
from robolens.ranking.evidence import Clue, Conclusions, Evidence, Scene, Trait

_WIDEST = 4
_AROUND = np.arange(-8, _WIDEST + 9)


@per_curve
def measure(batch: Batch) -> tuple[np.ndarray, ...]:
    """The height of each curve's worst spike, how far that stands out, and its frames."""
    leaps = batch.leaps.reshape(-1)
    heights = np.zeros_like(leaps)
    rise, fall = np.maximum(leaps[1:-1], leaps[2:]), np.minimum(leaps[1:-1], leaps[2:])
    rise, fall = np.maximum(rise[:-2], rise[2:]), np.minimum(fall[:-2], fall[2:])  # over the next four
    out = leaps[:-_WIDEST]
    np.minimum(out, np.negative(fall, out=fall), out=fall)
    np.minimum(np.negative(out), rise, out=rise)
    np.maximum(rise, fall, out=heights[:-_WIDEST])
    heights = heights.reshape(batch.leaps.shape)
    heights[..., -_WIDEST:] = 0
    height, at = peak(heights)

    following = pick(batch.leaps, at[..., None] + np.arange(1, _WIDEST + 1))
    width = 1 + peak(following * -np.sign(pick(batch.leaps, at))[..., None])[1]
    # Amid other steps of its size it is part of jitter, chatter or plain fast motion.
    others = (_AROUND != 0) & (width[..., None] != _AROUND) & (at[..., None] + _AROUND >= 0)
    bustle = np.sort(pick(batch.speeds, at[..., None] + _AROUND) * others, axis=2)[..., -3]
    return height, (height - bustle).clip(0), np.stack([at + 1, at + width], axis=2).astype(np.int32)


def judge(scene: Scene, height: np.ndarray, clear: np.ndarray, frames: np.ndarray) -> Conclusions:
    scales = scene.profile.scales
    floor = np.maximum(scene.floor(0.06, gripper=0.16), 3 * scales.noise)
    # A gripper that goes from end to end for a few frames was switched on purpose, if briefly.
    clear = np.where(
        scales.gripper & (np.abs(height - 1) < 0.05) & (frames[..., 1] - frames[..., 0] > 1), 0, clear
    )
    if len(curves := np.flatnonzero(scene.shared(clear > 3 * floor))):
        text = f"Nearly every episode has a spike in {scene.names(curves)}."
        yield Trait("spike", text, "Look at the sensor and its cable, or filter these dimensions.", curves[0])

    def clue(at: int, curve: int) -> Clue:
        first, last = frames[at, curve]
        text = f"{scene.name(curve)} spikes by {scene.amount(curve, height[at, curve])}"
        return Clue(f"{text} for {counted(last - first + 1, 'frame')}.", curve, (first, last))

    yield Evidence.by_curve(
        "spike", scene.beyond_quirks(scene.cohorts.excess(clear, floor, gross=4 * floor)), clue
    )
