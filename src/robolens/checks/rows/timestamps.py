"""Gaps, reversals, drift and jitter in the timestamps. Rounding is none of these."""

from collections.abc import Collection, Iterator

import numpy as np

from robolens.datasets.block import Block
from robolens.display import counted, number
from robolens.findings import Fault, Finding

TOLERANCE_SECONDS = 1e-4  # LeRobot's, for a step between rows and for a picture's time

_GRID_SECONDS = 2e-5
_RENUMBER = "`robolens export` writes a copy with even timestamps."
_REVERSAL = Fault(
    "timestamp_reversal",
    "error",
    "Time stands still or runs backwards in {}",
    "Look at those frames, and drop or trim the episode if rows are repeated or misplaced.",
)
_GAP = Fault(
    "timestamp_gap",
    "error",
    "Frames are missing in {}, going by the timestamps",
    "Trim or drop the episode: an action window across a gap covers more time than the policy assumes.",
)
_DRIFT = Fault(
    "timestamp_drift",
    "warning",
    "The timestamps of {} run at another rate than the dataset's",
    'If every episode does, correct "fps" in meta/info.json. Otherwise resample or drop these.',
)
_START = Fault("timestamp_start", "warning", "The timestamps of {} do not start at 0", _RENUMBER)
_JITTER = Fault(
    "timestamp_jitter",
    "note",
    "The timestamps of {} jitter",
    f"That is normal for a real clock, but openpi allows only 0.1 ms. {_RENUMBER}",
)


def off_the_grid(block: Block, frames: np.ndarray, fps: float) -> set[int]:
    """The episodes whose timestamps aren't `frames` / `fps`, as nearly as float32 can say it."""
    nominal = frames / fps
    on_grid = np.abs(block["timestamp"].reshape(-1) - nominal) <= _GRID_SECONDS + nominal * 2.0**-23
    return set(block.episodes[~np.logical_and.reduceat(on_grid, block.bounds[:-1])].tolist())


def check_timestamps(block: Block, episodes: Collection[int], fps: float) -> Iterator[Finding]:
    for episode, rows in block.spans():
        if episode in episodes:
            stored = block["timestamp"][rows].reshape(-1)
            seconds = stored.astype(np.float64)
            if not np.isfinite(seconds * fps).all():
                continue  # reported like any other NaN
            rounding = np.abs(seconds).max() * (2.0**-23 if stored.dtype.itemsize <= 4 else 2.0**-52)
            if abs(first := seconds[0] * fps) >= 0.5:
                detail = f"they start at {number(seconds[0])} s, which is frame {number(first, 3)}"
                yield _START.at((episode,), detail, size=abs(first))
            if len(seconds) > 1:
                yield from _check_steps(episode, seconds * fps, fps, rounding)


def _check_steps(episode: int, times: np.ndarray, fps: float, rounding: float) -> Iterator[Finding]:
    """`times` is `[frames]`, in frame periods."""
    steps = np.diff(times)
    usual = max(float(np.median(steps)), 0) or 1
    backwards = steps <= 0
    gaps = steps > 1.5 * usual
    behind = times / usual - np.arange(len(times))
    for at in np.flatnonzero(gaps).tolist():
        # After a stamp that merely came late, the next ones are on time again.
        gaps[at] = np.median(behind[at + 1 : at + 6]) - np.median(behind[max(at - 4, 0) : at + 1]) >= 0.7
    if backwards.any():
        at = int(np.argmin(steps))
        detail = f"it steps by {number(steps[at], 3)} frames from frame {at} to {at + 1}"
        yield _REVERSAL.at((episode,), detail + _others(backwards), (at, at + 1), size=-steps[at])
    elif gaps.any():
        at = int(np.argmax(steps * gaps))
        lost = max(round(steps[at] / usual - 1), 1)
        detail = f"{counted(lost, 'frame')} between frames {at} and {at + 1}"
        yield _GAP.at((episode,), detail + _others(gaps), (at, at + 1), size=lost)
    else:
        unevenness = float(np.abs(steps - 1).max()) / fps
        if unevenness > TOLERANCE_SECONDS + rounding and abs((steps - 1).sum()) < 1:
            yield _JITTER.at((episode,), f"by up to {number(unevenness * 1e3, 2)} ms", size=unevenness)
    even = steps[~gaps]
    if not backwards.any() and abs(drift := float((even - 1).sum())) >= 1 + gaps.sum():
        rate = f"{number(fps / even.mean())} fps for {fps:g}"
        detail = f"{rate}, {number(abs(drift), 3)} frames {'late' if drift > 0 else 'early'} by the end"
        yield _DRIFT.at((episode,), detail, size=abs(drift))


def _others(places: np.ndarray) -> str:
    return f", and at {counted(int(places.sum()) - 1, 'other place')}" if places.sum() > 1 else ""
