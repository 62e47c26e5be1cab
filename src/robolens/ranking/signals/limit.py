"""A joint that runs into the end of its range and is held there."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_curve
from robolens.ranking.batch_signal import BatchSignal, Results
from robolens.ranking.curve_math import StillRuns, count_true
from robolens.ranking.population import Population
from robolens.ranking.robust import quantile
from robolens.registry import register


@register
class JointLimit(BatchSignal):
    name, label, order = "limit", "At its limit", 18
    remedy = "Drop the episode if the limit spoils the motion."
    weight, explains = 0.7, ("stuck", "jump", "residual", "path")

    @per_curve
    def measure(self, batch: CurveBatch) -> Arrays:
        """For each arm curve's worst stop at its own extreme: the motion cut off, its frames and its value.

        A joint that is brought to rest slows down first, but one that meets a limit arrives at speed.
        A stop at the start or the end of the episode may be a rest pose, and counts for less.

        Then, for the longest stop without any noise: its length in move times, its frames and its value.
        Last, the share of the curve's steps that are exactly 0.
        """
        scales, lengths = batch.baseline.scales, batch.lengths
        arm, speeds = np.flatnonzero(scales.arm), batch.speeds[:, scales.arm]
        values, low, high = batch.values[:, arm], batch.low[:, arm, None], batch.high[:, arm, None]
        near = (0.0005 + np.minimum(scales.noise[arm], 0.002))[:, None]
        extreme = (values > high - near) | (values < low + near)
        runs = StillRuns.find(extreme & (speeds < near), lengths, scales.move_time // 2)
        flat, (first, last) = values.reshape(-1), runs.frames.T
        level, ends = flat[runs.first], lengths[runs.owner // max(len(arm), 1)] - 1
        arrival = np.abs(level - flat[runs.first - np.minimum(first, 2)]) / 2
        departure = np.abs(flat[runs.last + 2] - level) / 2
        speed = np.where(last == ends, arrival / 3, np.minimum(arrival, departure))
        speed = np.where(first == 0, departure / 3, speed)
        # Leaving with a jump is the release of a stuck joint.
        speed *= departure < 4 * np.abs(flat[runs.last + 4] - flat[runs.last + 2]) + 0.02
        cut_off = speed * np.minimum(last - first, 4 * scales.move_time) / 4
        still = speeds == 0
        exact = StillRuns.find(extreme & still, lengths, scales.move_time // 2)
        clipped = exact.largest((exact.last - exact.first) / scales.move_time, flat[exact.first])
        still_share = (count_true(still) - (still.shape[2] - lengths + 1)[:, None]) / lengths[:, None]
        return *runs.largest(cut_off, level), *clipped, still_share.astype(np.float32)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        cut_off, frames, level, clipped, clipped_frames, clipped_level, still_share = measured
        scales, layout, peers = population.scales, population.layout, population.peers
        arm, factor = np.flatnonzero(scales.arm), population.few_episodes_factor
        yield from _common_limits(population)
        text = "{name} runs into {value} and is held there for {duration}."
        # An action with no state may be a velocity, which is often constant, and 0 at rest. A joint under
        # such control stops at once when it is told to, and the signal `stuck` sees if it was not.
        is_position = (arm < layout.state_count) | np.isin(arm, layout.paired_actions)
        is_told = np.isin(arm, layout.paired_states[layout.is_rate_pair]) | scales.rate[arm]
        is_position &= ~is_told
        is_nonzero = np.abs(clipped_level + (scales.centre / scales.range)[arm]) > 0.01
        # A stop beyond the range of most episodes is more likely a limit than one in the middle of it.
        low = quantile(population.coarse.low[:, arm], 0.2)
        high = quantile(population.coarse.high[:, arm], 0.8)
        weight = np.where((level <= low + 0.01) | (level >= high - 0.01), 1, 0.6)
        ratios = peers.ratio(cut_off * is_position, 0.08 * factor, severe=0.5) * weight
        yield population.evidence(population.discount_common(ratios, arm), text, arm, frames, value=level)
        # If a curve that is otherwise never exactly still stops, it is clipped, however slowly it arrives.
        never_still = peers.quantile(still_share, 0.7) < 0.05
        ratios = peers.ratio(clipped * (is_position | is_nonzero) * ~is_told * never_still, factor)
        ratios = population.discount_common(ratios, arm)
        yield population.evidence(ratios, text, arm, clipped_frames, value=clipped_level)


def _common_limits(population: Population) -> Results:
    """The limits in the tracking model that most episodes' commands go well beyond."""
    layout, tracking = population.layout, population.tracking
    commanded = population.coarse.values[:, layout.paired_actions] * tracking.gain[:, None]
    commanded += tracking.shift[:, None]
    is_arm = population.scales.arm[layout.paired_states]
    for limits, beyond in (
        (tracking.low, tracking.low - commanded.min(axis=2)),
        (tracking.high, commanded.max(axis=2) - tracking.high),
    ):
        for pair in np.flatnonzero(((beyond > 0.1).mean(axis=0) > 0.5) & is_arm):
            curve = layout.paired_states[pair]
            value = population.value_text(curve, limits[pair])
            text = f"In most episodes {{name}} stops at {value} while it is commanded further."
            remedy = "Clip the action to what the robot can do, or move the limit."
            yield from population.common_fault("warning", text, remedy, [curve])
