"""A gripper that opens and closes again and again."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_curve
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import find_peak, peak_extent
from robolens.ranking.population import Population
from robolens.ranking.robust import in_nearly_all
from robolens.registry import register

_WINDOWS = 8


@register
class Chatter(BatchSignal):
    name, label, order = "chatter", "Chatter", 13
    remedy = "Drop the episode if the grasp fails."
    explains = ("regrasp", "spike", "jitter", "jump", "stuck", "residual", "path")

    @per_curve
    def measure(self, batch: CurveBatch) -> Arrays:
        """For each gripper: the most strokes within two move times, their frames, and all its strokes."""
        scales = batch.baseline.scales
        shape = (len(batch.lengths), int(scales.gripper.sum()), batch.values.shape[2] // scales.window)
        windows = batch.strokes.owner * shape[2] + batch.strokes.frame // scales.window
        counts = np.bincount(windows, minlength=np.prod(shape)).reshape(shape)
        total = np.cumsum(np.pad(counts, [(0, 0), (0, 0), (_WINDOWS, 0)]), axis=2)
        recent = total[..., _WINDOWS:] - total[..., :-_WINDOWS]
        burst, peak = find_peak(recent)
        windows = peak_extent(recent, peak, 0.6) + np.array([-_WINDOWS * 0.6, 1 - _WINDOWS * 0.4])
        frames = (windows * scales.window).astype(np.int32)
        return burst.astype(np.float32), frames, total[..., -1].astype(np.float32)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        burst, frames, total = measured
        grippers, peers = np.flatnonzero(population.scales.gripper), population.peers
        text = "In nearly every episode {names} opens and closes many times in a row."
        common = grippers[in_nearly_all(burst > 6)]
        yield from population.common_fault("note", text, "Debounce the gripper's trigger.", common)

        ratios = np.maximum(peers.ratio(burst, 4.5, severe=8, times=2), peers.ratio(total, 9.5))
        ratios = population.discount_common(ratios, grippers) ** 2
        text = "{name} chatters: it opens or closes {total:.0f} times, where {usual:.0f} is usual."
        yield population.evidence(ratios, text, grippers, frames, total=total, usual=peers.median(total))
