"""Waiting before the motion starts, or after it has ended."""

import numpy as np

from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import (
    NO_MOTION,
    BatchSignal,
    CommonFault,
    Diagnosis,
    Evidence,
    Metric,
    Results,
)
from robolens.ranking.curve_math import as_slice
from robolens.ranking.population import Population, in_nearly_all
from robolens.ranking.robust import median
from robolens.registry import register


class _Idle(BatchSignal):
    weight, explains, measurement = 0.7, ("too_long", "limit"), "idle frames"

    def measure(self, batch: CurveBatch) -> Arrays:
        """`[episodes, 2]`, the frames near the first pose and the last. Then the frames exactly at them."""
        scales, lengths = batch.baseline.scales, batch.lengths
        moving, noise = (
            np.flatnonzero(scales.moving[batch.baseline.layout.pose_curves]),
            scales.noise[:, None],
        )
        groups = [moving[(moving >= own.start) & (moving < own.stop)] for own, _ in batch.split_curves()]
        near = np.maximum(np.where(scales.gripper[:, None], 0.1, 0.04), 4 * noise)
        results = []
        for tolerance in (near.astype(np.float32), (1e-4 + 3 * noise).astype(np.float32)):
            counts = []
            for end in (0, -1):
                away = np.zeros((len(lengths), batch.values.shape[2]), bool)
                for curves in groups:
                    values = batch.values[:, as_slice(curves)]
                    away |= (np.abs(values - values[..., end, None]) > tolerance[curves]).any(axis=1)
                away[:, :-1] &= away[:, 1:]  # a single frame is not motion
                padding = away.shape[1] - lengths
                count = away[:, ::-1].argmax(axis=1) - padding - 1 if end else away.argmax(axis=1)
                counts.append(np.where(away.any(axis=1), count.clip(0), lengths))
            results.append(np.stack(counts, axis=1).astype(np.float32))
        return tuple(results)


@register
class IdleStart(_Idle):
    name, label, order = "idle_start", "Idle start", 8
    remedy = "Trim the start."

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        scales, lengths, idle = population.scales, population.lengths, measured[0][:, 0]
        yield Metric("Idle start (s)", idle.astype(float) / population.fps)
        if not scales.moving.any():
            text = "Nothing moves in nearly any episode."
            yield CommonFault("warning", text, "See whether the right features were recorded.")
            yield NO_MOTION
            return
        if in_nearly_all((idle > 2 * scales.move_time) & (idle > 0.15 * lengths)):
            wait = population.seconds_text(float(median(idle)))
            text = f"Nearly every episode starts with the robot at rest, usually for {wait}."
            yield CommonFault("note", text, "A policy may learn to wait for ever. Trim the starts.")
        typical, never_moves = population.peers.median(idle), idle == lengths

        def explain(episode: int) -> Diagnosis:
            if never_moves[episode]:
                return Diagnosis("The robot never moves.")
            own, usual = population.seconds_text(idle[episode]), population.seconds_text(typical[episode])
            text, start = f"The robot rests for the first {own}, where {usual} is usual.", int(idle[episode])
            trim = start - scales.window, int(lengths[episode]) - 1  # it keeps the slow start of the motion
            return Diagnosis(text, None, (0, start - 1), trim=trim)

        ratios = _idle_ratios(population, measured)[:, 0]
        stands_out = never_moves & ~in_nearly_all(never_moves)
        yield Evidence(np.where(stands_out, np.maximum(ratios, 8), ratios), explain)


@register
class IdleEnd(_Idle):
    name, label, order = "idle_end", "Idle end", 9
    remedy = "Trim the end."

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        lengths, (at_start, idle) = population.lengths, measured[0].T
        yield Metric("Idle end (s)", idle.astype(float) / population.fps)
        if not population.scales.moving.any():
            yield NO_MOTION
            return
        typical = population.peers.median(idle)

        def explain(episode: int) -> Diagnosis:
            own, usual = population.seconds_text(idle[episode]), population.seconds_text(typical[episode])
            text, end = f"The robot rests for the last {own}, where {usual} is usual.", int(lengths[episode])
            first = end - int(idle[episode])
            trim = 0, first - 1 + 2 * population.scales.window  # it keeps the slow end of the motion
            return Diagnosis(text, None, (first, end - 1), trim=trim)

        yield Evidence(np.where(at_start == lengths, 0, _idle_ratios(population, measured)[:, 1]), explain)


def _idle_ratios(population: Population, measured: Arrays) -> np.ndarray:
    """`[episodes, 2]`, for the start and the end."""
    move_time, lengths, peers = population.scales.move_time, population.lengths, population.peers
    # Holding still at the end is normal, so the end is given more time.
    floor = np.array([1.5, 3]) * (peers.median(lengths) / 12).clip(move_time, 2 * move_time)[:, None]
    extras = [frames - peers.median(frames) for frames in measured]
    ratios = np.maximum(*(each.clip(0) / np.maximum(4 * peers.robust_std(each), floor) for each in extras))
    # A robot that moves at its normal speed, but has not got far yet, is not at rest.
    idle, points = measured[0], population.coarse.path_frames
    from_ends = np.stack([points, lengths[:, None] - 1 - points], axis=1)
    travelled = (from_ends < idle[..., None]).mean(axis=2)
    return ratios**1.5 / np.where(travelled > 0.8 * idle / lengths[:, None], 2, 1)
