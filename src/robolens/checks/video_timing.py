"""The number and the times of the pictures in each episode's window of a video file, against its rows."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from robolens.datasets.video_files import EpisodeWindow, VideoFile
from robolens.display import number, pluralize
from robolens.findings import EXPORT, EXPORT_COPY, Action, Fault, Finding, mended_by_export
from robolens.video import timing
from robolens.video.probe import VideoProbe

_CUT_SHORT = Fault(
    "damaged_video", "error", "The video of {feature} for {} is cut short", "Copy or download it again."
)
WRONG_COUNT = Fault(
    "video_length",
    "error",
    "{feature} has more or fewer pictures than rows in {}",
    "Watch where the pictures and the rows diverge. Then convert the episode again, trim it or drop it.",
    explained_by=("frame_numbers", "episode_length"),
)
_PAST_END = Fault(
    "window_past_end",
    "error",
    "The window of {feature} runs past the end of its file for {}",
    "Correct from_timestamp and to_timestamp in the episode table, or copy the video again.",
)
_SHORT_SHARED_FILE = Fault(
    "window_past_end",
    "error",
    "The video of {feature} for {} is in a shared file that lacks pictures, so it may be shifted",
    "Copy the video again, or drop them all. The deep check shows where it is shifted.",
)
_INCLUSIVE_END = Fault(
    "window_end",
    "warning",
    "The window of {feature} ends on the last picture, not after it, for {}",
    "Add one frame to to_timestamp in the episode table: tools that cut by it lose that picture.",
    explained_by=("frame_numbers",),
)
_OVERLAP = Fault(
    "window_overlap",
    "error",
    "The windows of {feature} overlap for {}, so one episode shows pictures that another has too",
    "Correct from_timestamp, to_timestamp and the file numbers in the episode table, or drop those episodes.",
)
_UNCLAIMED = Fault(
    "unclaimed_pictures",
    "warning",
    "The video of {feature} has pictures that belong to no episode",
    "That is harmless after episodes were removed. Otherwise the deep check shows if episodes are shifted.",
    action=Action("Run the deep check", ("check", "DATASET", "--deep")),
)
_OTHER_TIMES = mended_by_export(
    "video_timing",
    "warning",
    "{feature} has one picture for each row of {}, but a lookup by time gives others",
    explained_by=("frame_numbers", "timestamp_gap", "timestamp_reversal"),
)
_FILE_CLOCK = mended_by_export("video_timing", "warning", "A lookup by time fails in {feature} of {}")
_NO_EDIT_LIST = mended_by_export(
    "video_edit_list",
    "warning",
    "The video of {feature} for {} has B-frames and no edit list, so trainers fail or get other pictures",
)
_OPEN_GROUPS = mended_by_export(
    "video_open_groups",
    "warning",
    "The video of {feature} for {} has open groups of pictures, in which some trainers fail to seek",
)
_PAST_TOLERANCE = Fault(
    "video_tolerance",
    "warning",
    "The pictures of {feature} in {} are further from their rows' times than the usual tolerance of 0.1 ms",
    f"Raise the trainer's tolerance_s. {EXPORT}",
    action=EXPORT_COPY,
)


def check_windows(
    file: VideoFile, probe: VideoProbe, fps: float, timestamps: Mapping[int, np.ndarray]
) -> Iterator[Finding]:
    """`timestamps` has `[rows]` seconds for the episodes in which they are not frame / fps."""
    positions = [timing.window_positions(probe, each.window, fps) for each in file.windows]
    boundaries = {len(probe), *(inside.start for inside in positions)}
    clock_faults = list(_check_clock(file, probe, fps))
    yield from clock_faults
    if not probe.is_seekable:
        yield file.finding(_OPEN_GROUPS)
    for each, inside in zip(file.windows, positions, strict=True):
        if each.rows and len(inside) != each.rows:
            yield _wrong_count(file, each, probe, fps, inside, inside.stop in boundaries)
        elif each.rows and not clock_faults:
            times = timestamps.get(each.episode, np.arange(each.rows) / fps)
            yield from _check_times(file, each, probe, fps, times, inside)
    if probe.cut_short and [*map(len, positions)] == [each.rows for each in file.windows]:
        yield file.finding(_CUT_SHORT, f"{file.name} is incomplete")
    yield from _check_unclaimed(file, probe, fps)


def check_overlaps(file: VideoFile, fps: float) -> Iterator[Finding]:
    """Pairs of episodes whose windows share more than half a frame."""
    furthest_episode, furthest_end = -1, -np.inf
    for each in sorted(file.windows, key=lambda each: each.window.start):
        end = _window_end(each, fps)
        if (shared := (min(furthest_end, end) - each.window.start) * fps) > 0.5:
            pair, frames = (furthest_episode, each.episode), round(min(shared, 1e15))
            yield _OVERLAP.of(file.camera).at(
                pair, f"by {pluralize(frames, 'frame')}", None, file.name, frames
            )
        if end > furthest_end:
            furthest_episode, furthest_end = each.episode, end


def faults_hidden_in_video(
    file: VideoFile, probe: VideoProbe, fps: float, trims: Mapping[int, tuple[int, int]]
) -> Iterator[Finding]:
    """The file's faults as they affect a copy, which takes one picture for each row that `trims` keeps."""
    used, ends_after_trim = [], set()
    for each in (each for each in file.windows if each.rows):
        stop = min(_window_end(each, fps), each.window.start + each.rows / fps)
        used.append(replace(each, window=replace(each.window, stop=stop)))
        pictures = len(timing.window_positions(probe, each.window, fps))
        if each.episode in trims and trims[each.episode][1] < pictures < each.rows:
            ends_after_trim.add((each.episode,))
    yield from check_overlaps(replace(file, windows=used), fps)
    for finding in check_windows(file, probe, fps, {}):
        if finding.check == "window_past_end" and len(used) > 1:
            # The last window runs past the end, wherever in the file the pictures were lost.
            yield file.finding(_SHORT_SHARED_FILE)
        elif finding.episodes not in ends_after_trim:
            yield finding


def _wrong_count(
    file: VideoFile, episode: EpisodeWindow, probe: VideoProbe, fps: float, inside: range, at_boundary: bool
) -> Finding:
    """`at_boundary` says that the pictures `inside` end where another window begins or the file ends."""
    difference = len(inside) - episode.rows
    figures = describe_count(len(inside), episode.rows)
    stop, end = episode.window.stop, timing.picture_times(probe, episode.window, fps)[-1] + 1 / fps
    if probe.cut_short and inside.stop == len(probe):
        fault, figures = _CUT_SHORT, f"{file.name} has {figures}"
    elif stop is not None and (stop - end) * fps > 0.5:
        fault, figures = _PAST_END, f"{figures}, as the file ends at {number(end, 6)} s"
    elif stop is not None and difference == -1 and not at_boundary:
        fault, figures = _INCLUSIVE_END, ""
    else:
        fault = WRONG_COUNT
    frames = (len(inside), episode.rows - 1) if fault in (_CUT_SHORT, _PAST_END) and difference < 0 else None
    return fault.of(file.camera).at((episode.episode,), figures, frames, file.name, abs(difference))


def describe_count(pictures: int, rows: int) -> str:
    """As in "38 pictures for 40 rows, 2 too few"."""
    difference = f"{abs(pictures - rows)} too {'many' if pictures > rows else 'few'}"
    return f"{pluralize(pictures, 'picture')} for {pluralize(rows, 'row')}, {difference}"


def _check_clock(file: VideoFile, probe: VideoProbe, fps: float) -> Iterator[Finding]:
    """LeRobot compares a row's time with the file's own clock, and counts pictures from 0 s on it."""
    if not probe.has_display_times:
        yield file.finding(
            _FILE_CLOCK, "the video stores no display times, so its pictures come out of order"
        )
    elif probe.lacks_edit_list:
        yield file.finding(_NO_EDIT_LIST)
    elif abs(probe.start) >= 0.5 / fps:
        figures = f"the video does not start at 0 s, but at {number(probe.start, 3)} s"
        yield file.finding(_FILE_CLOCK, figures, size=abs(probe.start))


def _check_times(
    file: VideoFile, episode: EpisodeWindow, probe: VideoProbe, fps: float, times: np.ndarray, inside: range
) -> Iterator[Finding]:
    """`times` is `[rows]` seconds, and `inside` has one position for each row."""
    window, ids, own = episode.window, (episode.episode,), np.arange(inside.start, inside.stop)
    errors = np.abs(window.start + times - probe.times[own] - probe.start)
    if not np.isfinite(errors).all():
        return
    if (errors <= timing.TOLERANCE_SECONDS + np.abs(times) * 2.0**-23).all():
        if (timing.positions_by_average_rate(probe, window.start + times) != own).any():
            yield _FILE_CLOCK.of(file.camera).at(ids, "the video has a variable rate", path=file.name)
        return
    by_time, worst = timing.positions_by_time(probe, window, times, fps), float(errors.max())
    if len(wrong := np.flatnonzero(by_time != own)):
        figures = f"they are up to {worst * fps:.1f} frames apart from frame {wrong[0]} on"
        if (by_time == timing.NO_PICTURE).any():
            figures += ", and some rows get none"
        yield _OTHER_TIMES.of(file.camera).at(ids, figures, (wrong[0], wrong[-1]), file.name, worst)
    else:
        figures = f"by up to {number(worst * 1e3, 2)} ms"
        yield _PAST_TOLERANCE.of(file.camera).at(ids, figures, path=file.name, size=worst)


def _check_unclaimed(file: VideoFile, probe: VideoProbe, fps: float) -> Iterator[Finding]:
    if any(each.window.stop is None for each in file.windows):
        return
    claimed = np.zeros(len(probe), bool)
    for each in file.windows:
        stop = max(_window_end(each, fps), each.window.start + each.rows / fps)
        inside = timing.window_positions(probe, replace(each.window, stop=stop), fps)
        claimed[inside.start : inside.stop] = True
    if count := int((~claimed).sum()):
        yield file.finding(_UNCLAIMED, f"{count} of the {len(probe)} in {file.name}", size=count)


def _window_end(episode: EpisodeWindow, fps: float) -> float:
    """In seconds. A window without a declared end is as long as its rows."""
    return episode.window.start + episode.rows / fps if episode.window.stop is None else episode.window.stop
