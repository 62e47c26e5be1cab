"""Which of a file's pictures belongs to which row."""

from dataclasses import replace

import numpy as np

from robolens.video.pictures import VideoWindow
from robolens.video.probe import VideoProbe

NO_PICTURE = -1
TOLERANCE_SECONDS = 1e-4  # what LeRobot allows, for a step between rows and for a picture's time


def picture_times(probe: VideoProbe, window: VideoWindow, fps: float) -> np.ndarray:
    """`[pictures]` seconds on the clock that `window` is given in.

    Where a stream starts late, that is the file's own clock if no window starts before the stream does.
    Otherwise the windows count from the first picture.
    """
    return probe.times + probe.start if 0 < probe.start < window.earliest + 0.5 / fps else probe.times


def window_positions(probe: VideoProbe, window: VideoWindow, fps: float) -> range:
    """The positions of the pictures that lie in `window`, whose ends may carry rounding errors."""
    stop = np.inf if window.stop is None else window.stop
    ends = np.array([window.start, stop]) - 0.5 / fps
    return range(*np.searchsorted(picture_times(probe, window, fps), ends).tolist())


def positions_by_time(
    probe: VideoProbe, window: VideoWindow, timestamps: np.ndarray, fps: float
) -> np.ndarray:
    """`[rows]`: the window's picture within half a frame of each row's time, else `NO_PICTURE`."""
    inside = window_positions(probe, window, fps)
    if not inside:
        return np.full(len(timestamps), NO_PICTURE)
    times = picture_times(probe, window, fps)[inside.start : inside.stop]
    wanted = window.start + np.asarray(timestamps, np.float64).reshape(-1)
    nearest = np.searchsorted((times[:-1] + times[1:]) / 2, wanted)
    return np.where(np.abs(times[nearest] - wanted) <= 0.5 / fps, nearest + inside.start, NO_PICTURE)


def positions_by_average_rate(probe: VideoProbe, times: np.ndarray) -> np.ndarray:
    """`[rows]`: the picture that LeRobot gets for each of `times`, which it rounds to the average period."""
    if len(probe) < 2:
        return np.zeros(len(times), int)
    period = (2 * probe.times[-1] - probe.times[-2]) / len(probe)
    return np.searchsorted(probe.times, np.round(times / period) * period + TOLERANCE_SECONDS) - 1


def row_positions(probe: VideoProbe, window: VideoWindow, timestamps: np.ndarray, fps: float) -> np.ndarray:
    """`[rows]`: picture n for row n where the window has one for each row, and otherwise by time."""
    inside = window_positions(probe, window, fps)
    # Some writers end a window at its last picture, not after it. At the file's end that is no neighbour's.
    if len(inside) == len(timestamps) - 1 and inside.stop == len(probe) - 1 and window.stop is not None:
        inside = window_positions(probe, replace(window, stop=window.stop + 1 / fps), fps)
    if len(inside) == len(timestamps):
        return np.arange(inside.start, inside.stop)
    return positions_by_time(probe, window, timestamps, fps)
