"""A rotation whose values jump, though the robot moves smoothly. A network gets that jump as its input."""

from dataclasses import replace

import numpy as np

from robolens.display import pluralize
from robolens.ranking.batch import Arrays, CurveBatch, per_curve
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import count_events, find_peak
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.signals import units
from robolens.registry import register


@register
class AngleWrap(BatchSignal):
    """An angle that jumps by a full turn."""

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
        angles = np.array([each[0] for each in population.rotations.angles], int)
        common, evidence = _compare_events(population, wraps, angles, "{name} wraps by a full turn, {times}.")
        text = "Many episodes wrap by a full turn in {names}."
        remedy = "Unwrap the angle, or train on its sine and cosine."
        yield from population.common_fault("warning", text, remedy, common)
        yield evidence

        # Only the label depends on the units. In other units, this step is a jump or a spike with this score.
        unscaled = size * population.scales.range
        is_turn = np.any([np.abs(unscaled / turn - 1) < 0.04 for turn in (2 * np.pi, 360)], axis=0)
        is_turn &= (size > 1) & (size > 3 * population.peers.median(size))
        is_turn &= population.coarse.high - population.coarse.low < size + 2
        text = "{name} wraps by a full turn: it jumps by {size}."
        yield replace(
            population.evidence(is_turn, text, frames=frames, size=size), relabels=("spike", "jump")
        )


@register
class SignFlip(BatchSignal):
    """A quaternion that turns into its negative."""

    name, label, order = "sign_flip", "Sign flip", 3
    remedy = "Keep the quaternion's sign continuous."

    def measure(self, batch: CurveBatch) -> Arrays:
        return (count_events(batch.flips),)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        curves = np.array([first for first, _ in population.rotations.quaternions], int)
        flip = "the quaternion that starts at {name} changes sign"
        common, evidence = _compare_events(population, measured[0], curves, flip + " {times}.")
        remedy = "Keep its sign continuous, or train on another notation."
        for curve in common:
            yield from population.common_fault("warning", f"In many episodes {flip}.", remedy, [curve])
        yield evidence


def _compare_events(
    population: Population, events: np.ndarray, curves: np.ndarray, template: str
) -> tuple[np.ndarray, Evidence]:
    """From `count_events`: the `curves` whose jumps are the recorder's habit, and the others' evidence."""
    counts = events[..., 0]
    common = ((counts > 0).sum(axis=0) >= max(2, len(counts) / 5)) & (len(counts) > 2)

    def explain(episode: int, index: int) -> Diagnosis:
        name, times = population.name(curves[index]), pluralize(counts[episode, index], "time")
        return Diagnosis(template.format(name=name, times=times), curves[index], events[episode, index, 1:])

    return curves[common], Evidence.of_worst_curve(np.where(common, 0, 4 * counts**0.25), explain)
