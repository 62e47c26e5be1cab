"""A camera slower than the dataset, whose pictures were repeated to fill the frames."""

from collections.abc import Iterator

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from robolens.checks.deep.trace import Trace
from robolens.findings import Fault, Finding

_REACH = 3
_CLEAR_LEVELS = 30
_REPEAT = 0.25  # of the changes on both sides
_LEAST_FRAMES, _LEAST_SHARE = 15, 0.2

_SLOW = Fault(
    "repeated_pictures",
    "warning",
    "{feature} repeats pictures while the robot moves in {}",
    "The camera is slower than the dataset. Record at its rate, or expect the policy to act on old pictures.",
)


def check_repeats(
    trace: Trace, joints: np.ndarray, fps: float, episode: int, camera: str
) -> Iterator[Finding]:
    change, peaks = np.nan_to_num(trace.changes[0]), np.nan_to_num(trace.peaks)
    moves = np.diff(joints, axis=0, prepend=joints[:1]).any(axis=1)
    around = _on_both_sides(change)
    # Only brisk motion tells: a slow one may rightly take two frames to cross a pixel.
    brisk = moves & (_on_both_sides(peaks) >= _CLEAR_LEVELS) & (around >= 0.5 * np.quantile(around, 0.9))
    if brisk.sum() >= _LEAST_FRAMES:
        share = float((change < _REPEAT * around)[brisk].mean())
        if share >= _LEAST_SHARE:
            detail = f"about {fps * (1 - share):.0f} of {fps:g} pictures a second are new"
            yield _SLOW.of(camera).at((episode,), detail, size=share)


def _on_both_sides(values: np.ndarray) -> np.ndarray:
    """`[frames]`, the level that is reached both shortly before and shortly after each frame."""
    highest = sliding_window_view(np.pad(values, _REACH), _REACH).max(axis=1)
    return np.minimum(highest[: len(values)], highest[_REACH + 1 :])
