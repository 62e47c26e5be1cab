"""Shaking or noise that lasts."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch, per_curve
from robolens.ranking.batch_signal import BatchSignal, Metric, Results
from robolens.ranking.curve_math import find_peak, forward_difference, mean_percent, peak_extent
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import in_nearly_all
from robolens.registry import register


@register
class Jitter(BatchSignal):
    name, label, order = "jitter", "Jitter", 15
    remedy = "Smooth the episode, or drop it."
    explains = ("jump", "residual")

    @per_curve
    def measure(self, batch: CurveBatch) -> Arrays:
        """For each curve: its worst shaking that lasts four windows, its frames, and its quiet level."""
        window = batch.baseline.scales.window
        acceleration = forward_difference(batch.steps)
        # Speeding up or slowing down has one sign, and only what alternates is shaking. Fast motion is
        # uneven too, so a share of the speed is allowed.
        allowed = np.abs(np.diff(batch.steps[..., ::window], append=np.float32(0)))
        allowed += 0.15 * np.abs(np.diff(batch.values[..., ::window], append=batch.values[..., -1:]))
        shaking = (batch.window_sums(np.abs(acceleration, out=acceleration)) - allowed).clip(0) / window
        smoothed = (shaking[..., :-1] + shaking[..., 1:]) / 2
        before, after = smoothed[..., :-2], smoothed[..., 2:]
        between = np.minimum(shaking[..., 1:-2], shaking[..., 2:-1])
        lasting = np.minimum(np.minimum(before, after), 2 * between)
        burst, peak = find_peak(lasting)
        frames = (peak_extent(before + after, peak, 0.3) + np.array([1, 3], np.int32)) * window
        ordered = np.sort(np.where(batch.valid_windows, shaking, np.inf), axis=2)
        return burst, frames, ordered[np.arange(len(burst)), :, batch.lengths // window // 3]

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (burst, frames, quiet), moving, peers = measured, population.scales.moving, population.peers
        yield Metric("Jitter (% of range)", mean_percent(burst / 2, moving))
        noisy = (moving & in_nearly_all(quiet > 0.015))[: population.layout.state_count]
        text = "The state of {names} is noisy in nearly every episode."
        remedy = "Check the sensor, or filter these dimensions."
        yield from population.common_fault("note", text, remedy, np.flatnonzero(noisy))

        def evidence(sizes: np.ndarray, ratios: np.ndarray, is_burst: bool) -> Evidence:
            typical = peers.median(sizes)

            def explain(episode: int, curve: int) -> Diagnosis:
                size, usual = sizes[episode, curve], typical[episode, curve]
                text = f"{population.name(curve)} jitters by about {population.size_text(curve, size / 2)}"
                if size >= 100 * usual:
                    text += ", where it is usually smooth"
                elif size >= 1.5 * usual:  # with few episodes, it may be the usual itself
                    text += f", {size / usual:.0f} times as much as usual"
                if is_burst:
                    return Diagnosis(f"{text}.", curve, frames[episode, curve])
                return Diagnosis(f"{text}, in the whole episode.", curve)

            return Evidence.of_worst_curve(population.discount_common(ratios), explain)

        floor = population.floor(0.025, gripper=0.03)
        yield evidence(burst, peers.ratio(burst, floor, severe=10 * floor, times=2), is_burst=True)
        floor = population.floor(0.004)
        yield evidence(quiet, peers.ratio(quiet, floor, severe=8 * floor), is_burst=False)
