"""An angle that jumps by a full turn."""

import math
from dataclasses import replace

import numpy as np

from robolens.display import counted
from robolens.ranking.batch import Arrays, CurveBatch, per_curve
from robolens.ranking.batch_signal import BatchSignal, CommonFault, Diagnosis, Evidence, Results
from robolens.ranking.curve_math import count_events, find_peak
from robolens.ranking.population import Population
from robolens.ranking.signals import units
from robolens.registry import register

_TURNS = (2 * math.pi, 360)


@register
class AngleWrap(BatchSignal):
    name, label, order = "wrap", "Angle wrap", 4
    remedy = "Unwrap the angle, or drop the episode."
    explains = ("units", *units.OtherUnits.explains)

    def measure(self, batch: CurveBatch) -> Arrays:
        """The arrays of `_largest_steps`, and the wraps of the angles that the baseline knows."""
        return *self._largest_steps(batch), count_events(batch.wraps)

    @per_curve
    def _largest_steps(self, batch: CurveBatch) -> Arrays:
        """Each curve's largest step, and the first and last frame of the steps of about that size."""
        size, step = find_peak(batch.speeds)
        frames = np.stack([step, step + 1], axis=2)
        for episode, curve in np.argwhere(size > 0.9):
            large = np.flatnonzero(batch.speeds[episode, curve] > 0.9 * size[episode, curve])
            frames[episode, curve] = large[0], large[-1] + 1
        return size, frames

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        size, frames, wraps = measured
        counts, angles = wraps[..., 0], np.array([each[0] for each in population.rotations.angles], int)
        # If half of the episodes wrap, the fault is in the joint's zero and not in the episodes.
        common = ((counts > 0).mean(axis=0) > 0.5) & (len(counts) > 2)
        if len(curves := angles[common]):
            text = f"Most episodes wrap by a full turn in {population.names(curves)}."
            yield CommonFault(
                "warning", text, "Unwrap the angle, or train on its sine and cosine.", curves[0]
            )

        def explain_angle(episode: int, angle: int) -> Diagnosis:
            name, times = population.name(angles[angle]), counted(counts[episode, angle], "time")
            return Diagnosis(
                f"{name} wraps by a full turn, {times}.", angles[angle], wraps[episode, angle, 1:]
            )

        yield Evidence.of_worst_curve(np.where(common, 0, 4 * counts**0.25), explain_angle)

        def explain_step(episode: int, curve: int) -> Diagnosis:
            name, amount = population.name(curve), population.size_text(curve, size[episode, curve])
            return Diagnosis(
                f"{name} wraps by a full turn: it jumps by {amount}.", curve, frames[episode, curve]
            )

        # Only the label depends on the units. In other units, this step is a jump or a spike with this score.
        is_turn = np.any(
            [np.abs(size * population.scales.range / turn - 1) < 0.04 for turn in _TURNS], axis=0
        )
        is_turn &= (size > 1) & (size > 3 * population.peers.median(size))
        is_turn &= population.coarse.high - population.coarse.low < size + 2
        yield replace(Evidence.of_worst_curve(is_turn, explain_step), relabels=("spike", "jump"))
