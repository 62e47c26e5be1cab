"""How the episodes that share a video file divide it between them."""

from collections.abc import Iterator

import numpy as np

from robolens.checks.video.shots import Shot, VideoFile
from robolens.display import counted
from robolens.findings import Fault, Finding
from robolens.video.probe import VideoProbe
from robolens.video.timing import Span, overlaps, picture_times

_OVERLAP = Fault(
    "window_overlap",
    "error",
    "The windows of {feature} overlap for {}, so that one episode shows another's pictures",
    "Correct from_timestamp, to_timestamp and the file numbers in the episode table, or convert again.",
)
_UNCLAIMED = Fault(
    "unclaimed_pictures",
    "warning",
    "The video of {feature} has pictures that no episode claims",
    "That is harmless after episodes were removed. Otherwise the episodes in that file may be shifted: "
    "`robolens check --deep` shows whether they are.",
)


def check_overlaps(file: VideoFile, fps: float) -> Iterator[Finding]:
    spans = (Span(shot.window.start, _end(shot, fps), shot.episode) for shot in file.shots)
    for pair, shared in overlaps(spans, fps):
        frames = round(min(shared, 1e15))
        yield _OVERLAP.of(file.camera).at(pair, f"by {counted(frames, 'frame')}", None, file.name, frames)


def check_unclaimed(file: VideoFile, probe: VideoProbe, fps: float) -> Iterator[Finding]:
    if any(shot.window.stop is None for shot in file.shots):
        return
    claimed = np.zeros(len(probe), bool)
    times = picture_times(probe, file.shots[0].window, fps)
    for shot in file.shots:
        end = max(_end(shot, fps), shot.window.start + (shot.rows or 0) / fps)
        first, stop = np.searchsorted(times, np.array([shot.window.start, end]) - 0.5 / fps)
        claimed[first:stop] = True
    if spare := int((~claimed).sum()):
        detail = f"{spare} of the {len(probe)} in {file.name}"
        yield _UNCLAIMED.of(file.camera).at(file.episodes, detail, path=file.name, size=spare)


def _end(shot: Shot, fps: float) -> float:
    return shot.window.start + (shot.rows or 0) / fps if shot.window.stop is None else shot.window.stop
