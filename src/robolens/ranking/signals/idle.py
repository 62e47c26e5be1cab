"""The whole robot at rest: before the motion, after it, or in the middle of it."""

from functools import reduce

import numpy as np

from robolens.findings import Finding
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.batch_signal import NO_MOTION, BatchSignal, Metric, Results
from robolens.ranking.curve_math import StillRuns, as_slice
from robolens.ranking.population import Diagnosis, Evidence, Population
from robolens.ranking.robust import in_nearly_all, median
from robolens.registry import register


@register
class IdleStart(BatchSignal):
    name, label, order = "idle_start", "Idle start", 8
    remedy = "Trim the start."
    weight, explains = 0.7, ("too_long", "limit")

    def measure(self, batch: CurveBatch) -> Arrays:
        """The number of frames near the first pose, and the number exactly at it."""
        return _idle_frames(batch, at_end=False), _idle_frames(batch, at_end=False, exact=True)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        scales, lengths, idle = population.scales, population.lengths, measured[0]
        yield Metric("Idle start (s)", idle.astype(float) / population.fps)
        if not scales.moving.any():
            remedy = "See whether the right features were recorded."
            yield Finding(self.name, "warning", "Nothing moves in nearly any episode.", remedy=remedy)
            yield NO_MOTION
            return
        if in_nearly_all((idle > 2 * scales.move_time) & (idle > 0.15 * lengths)):
            wait = population.seconds_text(float(median(idle)))
            text = f"Nearly every episode starts with the robot at rest, usually for {wait}."
            yield Finding(
                self.name, "note", text, remedy="A policy may learn to wait for ever. Trim the starts."
            )
        typical, never_moves = population.peers.median(idle), idle == lengths

        def explain(episode: int) -> Diagnosis:
            if never_moves[episode]:
                return Diagnosis("The robot never moves.")
            own, usual = population.seconds_text(idle[episode]), population.seconds_text(typical[episode])
            text, start = f"The robot rests for the first {own}, where {usual} is usual.", int(idle[episode])
            trim = start - scales.window, int(lengths[episode]) - 1  # it keeps the slow start of the motion
            return Diagnosis(text, None, (0, start - 1), trim=trim)

        ratios = _idle_ratios(population, measured, population.coarse.path_frames, move_times=1.5)
        stands_out = never_moves & ~in_nearly_all(never_moves)
        yield Evidence(np.where(stands_out, np.maximum(ratios, 8), ratios), explain)


@register
class IdleEnd(BatchSignal):
    name, label, order = "idle_end", "Idle end", 9
    remedy = "Trim the end."
    weight, explains = 0.7, ("too_long", "limit")

    def measure(self, batch: CurveBatch) -> Arrays:
        """The number of frames near the last pose, exactly at it, and near the first pose."""
        at_end = _idle_frames(batch, at_end=True), _idle_frames(batch, at_end=True, exact=True)
        return *at_end, _idle_frames(batch, at_end=False)

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        lengths, (idle, _, at_start) = population.lengths, measured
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

        # Holding still at the end is normal, so the end is given more time.
        from_end = lengths[:, None] - 1 - population.coarse.path_frames
        ratios = _idle_ratios(population, measured[:2], from_end, move_times=3)
        yield Evidence(np.where(at_start == lengths, 0, ratios), explain)


def _idle_frames(batch: CurveBatch, *, at_end: bool, exact: bool = False) -> np.ndarray:
    """`[episodes]`, the number of frames that stay near the first or the last pose, or `exact`ly at it."""
    scales, lengths = batch.baseline.scales, batch.lengths
    moving = np.flatnonzero(scales.moving[batch.baseline.layout.pose_curves])
    near = np.maximum(np.where(scales.gripper, 0.1, 0.04), 4 * scales.noise)
    tolerance = (1e-4 + 3 * scales.noise if exact else near).astype(np.float32)[:, None]
    away = np.zeros((len(lengths), batch.values.shape[2]), bool)
    for own, _ in batch.split_curves():
        curves = moving[(moving >= own.start) & (moving < own.stop)]
        values = batch.values[:, as_slice(curves)]
        away |= (np.abs(values - values[..., -1 if at_end else 0, None]) > tolerance[curves]).any(axis=1)
    away[:, :-1] &= away[:, 1:]  # a single frame is not motion
    padding = away.shape[1] - lengths
    count = away[:, ::-1].argmax(axis=1) - padding - 1 if at_end else away.argmax(axis=1)
    return np.where(away.any(axis=1), count.clip(0), lengths).astype(np.float32)


def _idle_ratios(population: Population, counts: Arrays, points: np.ndarray, move_times: float) -> np.ndarray:
    """`[episodes]`, from the near and exact `counts`. `points` are path frames, counted from that end."""
    move_time, lengths, peers = population.scales.move_time, population.lengths, population.peers
    floor = move_times * (peers.median(lengths) / 12).clip(move_time, 2 * move_time)
    extras = [frames - peers.median(frames) for frames in counts]
    ratios = np.maximum(*(each.clip(0) / np.maximum(4 * peers.robust_std(each), floor) for each in extras))
    # A robot that moves at its normal speed, but has not got far yet, is not at rest.
    travelled = (points < counts[0][:, None]).mean(axis=1)
    return ratios**1.5 / np.where(travelled > 0.8 * counts[0] / lengths, 2, 1)


@register
class LongPause(BatchSignal):
    name, label, order = "pause", "Long pause", 10
    remedy = "Drop the episode, unless waiting is part of the task."
    weight, explains = 0.7, ("too_long", "limit")

    def measure(self, batch: CurveBatch) -> Arrays:
        """The length in frames of the longest rest between two motions, and its first and last frame."""
        window = batch.baseline.scales.window
        still = reduce(np.logical_and, (_still_windows(piece) for _, piece in batch.split_curves()))
        windows = (batch.lengths - 1) // window + 1
        runs = StillRuns.find(still, windows, min_steps=4)
        first, last = runs.frames.T
        in_middle = (first > 0.15 * windows[runs.owner]) & (last < 0.85 * windows[runs.owner])
        longest, frames = runs.largest((last - first) * in_middle)
        return longest[:, 0] * window, frames[:, 0] * window

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        (longest, frames), peers = measured, population.peers
        floor = np.maximum(3 * population.scales.move_time, peers.median(population.lengths) / 4)

        def explain(episode: int) -> Diagnosis:
            rest, where = population.seconds_text(longest[episode]), frames[episode]
            return Diagnosis(f"The robot rests for {rest} in the middle of the motion.", None, where)

        yield Evidence((peers.ratio(longest, floor, times=2) / peers.margin) ** 2, explain)


def _still_windows(batch: CurveBatch) -> np.ndarray:
    """`[episodes, 1, windows]`, whether no curve moves from each window to the next."""
    scales = batch.baseline.scales
    moved = np.abs(np.diff(batch.values[:, scales.moving, :: scales.window]))
    return (moved <= (0.003 + 3 * scales.noise[scales.moving, None])).all(axis=1, keepdims=True)
