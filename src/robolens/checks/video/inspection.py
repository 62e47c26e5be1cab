"""What a child process does with one video file."""

from collections.abc import Mapping
from functools import cache

import numpy as np

from robolens.checks.grouping import Case
from robolens.checks.video.counts import check_counts
from robolens.checks.video.description import Stream
from robolens.checks.video.files import unreadable_video
from robolens.checks.video.shots import VideoFile
from robolens.checks.video.windows import check_unclaimed
from robolens.datasets.pictures.container import UnreadableVideoError
from robolens.datasets.pictures.probe import probe_video


def inspect_video(
    file: VideoFile, fps: float, timestamps: Mapping[int, np.ndarray]
) -> tuple[Stream | None, list[Case]]:
    """The file's stream, if it can be read, and what is wrong with the episodes in it."""
    try:
        probe = probe_video(file.path)
        if probe.codec == "av1" and not _decodes_av1():
            raise UnreadableVideoError(file.path, "no_decoder")
    except UnreadableVideoError as error:
        return None, [unreadable_video(file, error)]
    # The header's average rate would count a pause against the whole file.
    rate = 1 / float(np.median(np.diff(probe.times))) if len(probe) > 1 else None
    with np.errstate(all="ignore"):
        cases = [*check_counts(file, probe, fps, timestamps), *check_unclaimed(file, probe, fps)]
    return Stream(probe.width, probe.height, probe.is_depth, probe.codec, rate), cases


@cache
def _decodes_av1() -> bool:
    """FFmpeg's own AV1 decoder opens anywhere, but works only on some graphics cards."""
    import av

    return not {"libdav1d", "libaom-av1"}.isdisjoint(av.codecs_available)
