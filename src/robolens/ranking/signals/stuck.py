"""A joint that stands still while its command moves."""

from dataclasses import replace

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_pair
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import StillRuns, as_slice
from robolens.ranking.population import Population
from robolens.ranking.robust import in_nearly_all
from robolens.registry import register


@register
class StuckJoint(BatchSignal):
    name, label, order = "stuck", "Stuck joint", 19
    remedy = "Drop the episode, and check the joint and its sensor."
    explains = ("jump", "offset", "residual", "path")
    needs_pairs = True

    @per_pair
    def measure(self, batch: CurveBatch) -> Arrays:
        """The arrays of `_worst_standstill`, for exact standstill or for standstill with noise."""
        scales, states = batch.baseline.scales, batch.baseline.layout.paired_states
        speeds, state = batch.speeds[:, as_slice(states)], np.ascontiguousarray(batch.paired_states)
        # Exact standstill differs even from the slowest motion. But a locked joint's sensor may have noise.
        noise = (0.0002 + np.minimum(2 * scales.noise[states], 0.01))[:, None]
        min_steps = max(4, scales.move_time // 3)
        exact = _worst_standstill(batch, state, StillRuns.find(speeds <= 0, batch.lengths, min_steps))
        noisy = _worst_standstill(batch, state, StillRuns.find(speeds <= noise, batch.lengths, min_steps))
        is_worse = noisy[0] > exact[0]
        for kept, other in zip(exact, noisy, strict=True):
            kept[is_worse] = other[is_worse]
        return exact

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        missed, frames, travel, at_limit = measured
        states = population.layout.paired_states
        floor = population.floor(0.1, gripper=0.15)[states]
        ratios = population.discount_common(population.peers.ratio(missed, floor, severe=5 * floor), states)
        used = population.coarse.high - population.coarse.low
        ratios *= ~in_nearly_all(used[:, states] == 0)  # `following_faults` reports that
        commanded = used[:, population.layout.paired_actions]
        is_dead = (
            (used[:, states] == 0)
            & (commanded > 0.3)
            & (population.peers.quantile(used[:, states], 0.7) > 0.3)
        )
        text = "{name} stays at {value} in the whole episode, and does not follow its command."
        yield population.evidence(is_dead * 64.0, text, states, value=population.coarse.low[:, states])
        text = "{name} stands still for {duration} while its command moves by {size}."
        yield population.evidence(ratios * ~at_limit, text, states, frames, size=travel)
        text = "{name} is held at its limit for {duration} while its command goes further by {size}."
        held = population.evidence(ratios * at_limit, text, states, frames, size=travel)
        yield replace(held, signal="limit")


def _worst_standstill(batch: CurveBatch, state: np.ndarray, runs: StillRuns) -> Arrays:
    """For each pair's worst run: the commanded motion that the state missed, and the run's frames.

    Then the command's travel, and whether the command only went beyond the joint's furthest position.
    """
    scales, states = batch.baseline.scales, batch.baseline.layout.paired_states
    # A joint that is only quicker or slower than usual differs at the run's ends, so these are left out.
    margin = np.minimum(scales.window // 2 + 1, (runs.last - runs.first) // 2)
    inner = replace(runs, first=runs.first + margin, last=runs.last - margin)
    (low, high), (command_low, command_high) = runs.value_range(state), inner.value_range(batch.expected)
    travel, above, below = command_high - command_low, command_high - high, low - command_low
    missed = (np.minimum(travel, np.maximum(above, below)) - 4 * (high - low)).clip(0)
    missed *= np.minimum((runs.last - runs.first) / scales.move_time, 1) ** 2  # a brief stop is friction

    flat, expected, direction = state.reshape(-1), batch.expected.reshape(-1), np.sign(above - below)
    gap = expected[runs.last] - flat[runs.last]
    catches_up = (np.abs(gap) > 0.1) & ((flat[runs.last + 1] - flat[runs.last]) * gap > 0.6 * gap**2)
    blocked = (np.minimum(above, below) < 0.1) & ~catches_up

    # A gripper stops on the object while its command closes further, and opens when the command returns.
    arrival = low - flat[runs.first - np.minimum(runs.frames[:, 0], scales.move_time)]
    was_closing = np.maximum(arrival * direction, (expected[runs.first] - low) * direction) > 0.03
    gripper = scales.gripper[states][runs.owner % len(states)]
    missed = np.where(gripper & blocked & was_closing, (missed - 0.7).clip(0), missed)

    lowest, highest = (each[:, states].reshape(-1)[runs.owner] for each in (batch.low, batch.high))
    at_limit = np.where(direction > 0, highest - high, low - lowest) < 0.02 * (highest - lowest)
    return runs.largest(missed, travel, blocked & at_limit & ~gripper)
