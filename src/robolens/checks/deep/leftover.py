"""An episode whose first pictures are left over from the episode before, as from a camera's buffer."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from robolens.checks.deep.thumbnails import ThumbnailMeasures, rms_difference
from robolens.display import frames_named
from robolens.findings import Fault, Finding

_SIMILAR = 0.35  # of the difference from the episode's own first picture
_CLEAR_LEVELS = 30
_JUMP = 2.5
_OTHER_POSE = 0.15  # of a joint's range in the episode

_LEFTOVER = Fault(
    "leftover_picture",
    "warning",
    "{feature} starts with the last picture of the episode before in {}",
    "Trim those frames, and empty the camera's buffer before each recording.",
)


@dataclass(frozen=True)
class EpisodeEnds:
    """How an episode starts and ends.

    Attributes:
        changes, peaks: As in `ThumbnailMeasures`, for the frames of `first_thumbnails` and a few more.
        poses: `[frames, joints]` for the frames of `first_thumbnails`.
        ranges: `[joints]`, over the whole episode.
    """

    first_thumbnails: list[np.ndarray]
    changes: np.ndarray
    peaks: np.ndarray
    poses: np.ndarray
    ranges: np.ndarray
    last_thumbnail: np.ndarray | None
    last_pose: np.ndarray


def find_ends(measures: ThumbnailMeasures, joints: np.ndarray) -> EpisodeEnds:
    count = len(measures.first_thumbnails)
    changes, peaks = (np.nan_to_num(each[: count + 4]) for each in (measures.changes[0], measures.peaks))
    return EpisodeEnds(
        measures.first_thumbnails,
        changes,
        peaks,
        joints[:count],
        np.ptp(joints, axis=0),
        measures.last_thumbnail,
        joints[-1],
    )


def check_leftover(ends: EpisodeEnds, before: EpisodeEnds, episode: int, camera: str) -> Iterator[Finding]:
    if before.last_thumbnail is None:
        return
    differences = [rms_difference(picture, before.last_thumbnail) for picture in ends.first_thumbnails]
    for own in range(1, len(differences)):
        if ends.peaks[own] >= _CLEAR_LEVELS and max(differences[:own]) < _SIMILAR * differences[own]:
            # A recording that continues the one before has no jump, and starts in the same pose.
            jumps = ends.changes[own] >= _JUMP * ends.changes[own + 1 : own + 5].max(initial=0)
            allowed = _OTHER_POSE * ends.ranges + 3 * np.ptp(ends.poses[: own + 1], axis=0)
            compared = (ends.ranges > 0) & (before.ranges > 0)
            if jumps or (np.abs(ends.poses[0] - before.last_pose) > allowed)[compared].any():
                yield _LEFTOVER.of(camera).at((episode,), frames_named(0, own - 1), (0, own - 1), size=own)
            return
