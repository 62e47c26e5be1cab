"""The pictures in each episode's window, against its rows."""

from collections.abc import Iterator, Mapping

import numpy as np

from robolens.checks.rows.timestamps import TOLERANCE_SECONDS
from robolens.checks.video.shots import Shot, VideoFile
from robolens.display import counted, number
from robolens.findings import EXPORT, Fault, Finding
from robolens.video.probe import VideoProbe
from robolens.video.timing import NO_PICTURE, picture_times, positions_by_time, window_positions

_CUT = Fault(
    "damaged_video", "error", "The video of {feature} for {} is cut short", "Copy or download it again."
)
_COUNT = Fault(
    "video_length",
    "error",
    "{feature} has another number of pictures than rows in {}",
    "Watch where they part, then convert the episode again, trim it or drop it.",
)
_PAST_END = Fault(
    "window_past_end",
    "error",
    "The window of {feature} runs past the end of its file for {}",
    "Correct from_timestamp and to_timestamp in the episode table, or copy the video again.",
)
_INCLUSIVE = Fault(
    "window_end",
    "warning",
    "The window of {feature} ends on the last picture, not after it, for {}",
    "Add one frame to to_timestamp in the episode table: tools that cut by it lose that picture.",
)
_BY_TIME = Fault(
    "video_timing",
    "warning",
    "{feature} has one picture for each row of {}, but a trainer that goes by time sees other pictures",
    EXPORT,
)
_LATE_START = Fault(
    "video_timing",
    "warning",
    "The video of {feature} for {} does not start at 0 s, so a trainer that goes by time fails on it",
    EXPORT,
)
_UNTIMED = Fault(
    "video_timing",
    "warning",
    "The video of {feature} for {} stores no display times, so a trainer gets its pictures out of order",
    EXPORT,
)
_NO_EDIT_LIST = Fault(
    "video_edit_list",
    "warning",
    "The video of {feature} for {} has B-frames and no edit list, so trainers fail or get other pictures",
    EXPORT,
)
_OPEN_GROUPS = Fault(
    "video_open_groups",
    "warning",
    "The video of {feature} for {} has open groups of pictures, in which LeRobot fails to seek",
    EXPORT,
)
_VARIABLE_RATE = Fault(
    "video_timing",
    "warning",
    "The video of {feature} for {} has a variable rate, and LeRobot looks pictures up by the average one",
    EXPORT,
)
_TOLERANCE = Fault(
    "video_tolerance",
    "warning",
    "The pictures of {feature} in {} lie further from their rows' times than the 0.1 ms that LeRobot allows",
    f"Raise its tolerance_s. {EXPORT}",
)


def check_counts(
    file: VideoFile, probe: VideoProbe, fps: float, timestamps: Mapping[int, np.ndarray]
) -> Iterator[Finding]:
    """`timestamps` has `[rows]` seconds for the episodes in which they aren't frame / fps."""
    openings = {window_positions(probe, shot.window, fps).start for shot in file.shots}
    clock = list(_check_clock(file, probe, fps))
    yield from clock
    if not probe.is_seekable:
        yield _OPEN_GROUPS.of(file.camera).at(file.episodes, path=file.name)
    for shot in file.shots:
        if not shot.rows:
            continue
        inside = window_positions(probe, shot.window, fps)
        if len(inside) == shot.rows:
            times = timestamps.get(shot.episode, np.arange(shot.rows) / fps)
            yield from () if clock else _check_times(file, shot, probe, fps, times)
            continue
        difference = len(inside) - shot.rows
        detail = f"{counted(len(inside), 'picture')} for {counted(shot.rows, 'row')}"
        detail += f", {abs(difference)} too {'many' if difference > 0 else 'few'}"
        stop, end = shot.window.stop, picture_times(probe, shot.window, fps)[-1] + 1 / fps
        if probe.cut_short and inside.stop == len(probe):
            fault, detail = _CUT, f"{file.name} has {detail}"
        elif stop is not None and (stop - end) * fps > 0.5:
            fault, detail = _PAST_END, f"{detail}, as {file.name} ends at {number(end, 6)} s"
        elif stop is not None and difference == -1 and inside.stop not in {*openings, len(probe)}:
            fault, detail = _INCLUSIVE, ""
        else:
            fault = _COUNT
        frames = (len(inside), shot.rows - 1) if fault in (_CUT, _PAST_END) and difference < 0 else None
        yield fault.of(file.camera).at((shot.episode,), detail, frames, file.name, abs(difference))
    if probe.cut_short and all(len(window_positions(probe, s.window, fps)) == s.rows for s in file.shots):
        yield _CUT.of(file.camera).at(file.episodes, f"{file.name} is incomplete", path=file.name)


def _check_clock(file: VideoFile, probe: VideoProbe, fps: float) -> Iterator[Finding]:
    """LeRobot compares a row's time with the file's own clock, and counts pictures from 0 s on it."""
    if not probe.has_display_times:
        yield _UNTIMED.of(file.camera).at(file.episodes, path=file.name)
    elif probe.lacks_edit_list:
        yield _NO_EDIT_LIST.of(file.camera).at(file.episodes, path=file.name)
    elif abs(probe.start) >= 0.5 / fps:
        detail = f"it starts at {number(probe.start, 3)} s"
        yield _LATE_START.of(file.camera).at(file.episodes, detail, path=file.name, size=abs(probe.start))


def _check_times(
    file: VideoFile, shot: Shot, probe: VideoProbe, fps: float, times: np.ndarray
) -> Iterator[Finding]:
    first = window_positions(probe, shot.window, fps).start
    own = np.arange(first, first + len(times))
    apart = np.abs(shot.window.start + times - probe.times[own] - probe.start)
    if not np.isfinite(apart).all():
        return
    if (apart <= TOLERANCE_SECONDS + np.abs(times) * 2.0**-23).all():
        if (_by_average_rate(probe, shot.window.start + times) != own).any():
            yield _VARIABLE_RATE.of(file.camera).at((shot.episode,), path=file.name)
        return
    by_time = positions_by_time(probe, shot.window, times, fps)
    worst = float(apart.max())
    if len(wrong := np.flatnonzero(by_time != own)):
        detail = f"they are up to {worst * fps:.1f} frames apart, from frame {wrong[0]} on"
        if (by_time == NO_PICTURE).any():
            detail += ", and some rows get none"
        frames = (int(wrong[0]), int(wrong[-1]))
        yield _BY_TIME.of(file.camera).at((shot.episode,), detail, frames, file.name, worst)
    else:
        detail = f"by up to {number(worst * 1e3, 2)} ms"
        yield _TOLERANCE.of(file.camera).at((shot.episode,), detail, path=file.name, size=worst)


def _by_average_rate(probe: VideoProbe, times: np.ndarray) -> np.ndarray:
    """`[rows]`: the picture on screen at each of `times`, once that is rounded to the average period."""
    if len(probe) < 2:
        return np.zeros(len(times), int)
    period = (2 * probe.times[-1] - probe.times[-2]) / len(probe)
    return np.searchsorted(probe.times, np.round(times / period) * period + TOLERANCE_SECONDS) - 1
