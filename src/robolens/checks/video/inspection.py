"""One video file against the episodes in it."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from robolens.checks.video.counts import check_counts
from robolens.checks.video.description import Stream
from robolens.checks.video.files import unreadable_video
from robolens.checks.video.shots import VideoFile
from robolens.checks.video.windows import check_unclaimed
from robolens.findings import Finding
from robolens.video.container import UnreadableVideoError
from robolens.video.mp4 import plain_probe
from robolens.video.probe import VideoProbe, probe_video


def vouch_for(file: VideoFile, fps: float, timestamps: Mapping[int, np.ndarray]) -> Stream | None:
    """The file's stream, if its index alone shows that all is well. This is safe in any process."""
    probe = plain_probe(file.path)
    if probe is None or (probe.codec == "av1" and not _decodes_av1()):
        return None
    stream, cases = _compare(file, probe, fps, timestamps)
    return None if cases else stream


def inspect_video(
    file: VideoFile, fps: float, timestamps: Mapping[int, np.ndarray]
) -> tuple[Stream | None, list[Finding]]:
    """The file's stream, if FFmpeg can read it, and what is wrong with the episodes in it."""
    try:
        probe = probe_video(file.path)
        if probe.codec == "av1" and not _decodes_av1():
            raise UnreadableVideoError(file.path, "no_decoder")
    except UnreadableVideoError as error:
        return None, [unreadable_video(file, error)]
    return _compare(file, probe, fps, timestamps)


def _compare(
    file: VideoFile, probe: VideoProbe, fps: float, timestamps: Mapping[int, np.ndarray]
) -> tuple[Stream, list[Finding]]:
    # The header's average rate would count a pause against the whole file.
    steps = np.sort(np.diff(probe.times))
    rate = 1 / float(steps[len(steps) // 2]) if len(steps) else None
    with np.errstate(all="ignore"):
        cases = [*check_counts(file, probe, fps, timestamps), *check_unclaimed(file, probe, fps)]
    return Stream(*probe.shown_size, probe.is_depth, probe.codec, rate, 90 * probe.quarter_turns), cases


@cache
def _decodes_av1() -> bool:
    """FFmpeg's own AV1 decoder opens anywhere, but works only on some graphics cards."""
    import av

    return not {"libdav1d", "libaom-av1"}.isdisjoint(av.codecs_available)
