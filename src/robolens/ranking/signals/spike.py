"""A value that jumps away and is back within a few frames."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_curve
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import find_peak, take_frames
from robolens.ranking.population import Population
from robolens.ranking.robust import in_nearly_all
from robolens.registry import register

_MAX_WIDTH = 4
_AROUND = np.arange(-8, _MAX_WIDTH + 9)


@register
class Spike(BatchSignal):
    name, label, order = "spike", "Spike", 14
    remedy = "Repair the frames, or drop the episode."
    explains = ("jump", "residual", "path")

    @per_curve
    def measure(self, batch: CurveBatch) -> Arrays:
        """For each curve's worst spike: its height, its height above the steps around it, and its frames."""
        jumps = batch.jumps.reshape(-1)
        heights = np.zeros_like(jumps)
        rise, fall = np.maximum(jumps[1:-1], jumps[2:]), np.minimum(jumps[1:-1], jumps[2:])
        rise, fall = np.maximum(rise[:-2], rise[2:]), np.minimum(fall[:-2], fall[2:])  # over the next four
        away = jumps[:-_MAX_WIDTH]
        np.minimum(away, np.negative(fall, out=fall), out=fall)
        np.minimum(np.negative(away), rise, out=rise)
        np.maximum(rise, fall, out=heights[:-_MAX_WIDTH])
        heights = heights.reshape(batch.jumps.shape)
        heights[..., -_MAX_WIDTH:] = 0
        height, step = find_peak(heights)

        following = take_frames(batch.jumps, step[..., None] + np.arange(1, _MAX_WIDTH + 1))
        width = 1 + find_peak(following * -np.sign(take_frames(batch.jumps, step))[..., None])[1]
        # Among other steps of its size, it is part of jitter, chatter or fast motion.
        others = (_AROUND != 0) & (width[..., None] != _AROUND) & (step[..., None] + _AROUND >= 0)
        background = np.sort(take_frames(batch.speeds, step[..., None] + _AROUND) * others, axis=2)[..., -3]
        frames = np.stack([step + 1, step + width], axis=2).astype(np.int32)
        return height, (height - background).clip(0), frames

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (height, prominence, frames), scales = measured, population.scales
        floor = np.maximum(population.floor(0.06, gripper=0.16), 3 * scales.noise)
        # A gripper that goes from end to end for a few frames was switched on purpose.
        switched = scales.gripper & (np.abs(height - 1) < 0.05) & (frames[..., 1] - frames[..., 0] > 1)
        prominence = np.where(switched, 0, prominence)
        common = np.flatnonzero(in_nearly_all(prominence > 3 * floor))
        text = "Nearly every episode has a spike in {names}."
        remedy = "Check the sensor and its cable, or filter these dimensions."
        yield from population.common_fault("note", text, remedy, common)

        ratios = population.discount_common(population.peers.ratio(prominence, floor, severe=4 * floor))
        text = "{name} spikes by {size} for {frame_count}."
        yield population.evidence(ratios, text, frames=frames, size=height)
