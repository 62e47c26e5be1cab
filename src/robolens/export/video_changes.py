"""Findings on what a camera's copy leaves behind or changes."""

from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from robolens.export.excerpts import Excerpt
from robolens.findings import Finding, Severity
from robolens.video.remux import Run, shared_header
from robolens.video.sound import LOSSLESS_SOUND, sound_encoder

_KEEP_SOURCE = "Keep the source if you need this."
# Their packets cannot be decoded with another file's header. LeRobot's merge mends that only for H.264.
_HEADER_BOUND = ("hevc", "mpeg4", "ffv1")
_MOST_NAMES = 60  # characters


@dataclass(frozen=True)
class Change:
    """Something that an episode's video lost or had changed. `what` follows the camera's name."""

    check: str
    severity: Severity
    what: str
    remedy: str | None = None


def changes_of(excerpt: Excerpt, run: Run, *, file_copied: bool, sound_damaged: bool) -> Iterator[Change]:
    """`run` is what became of `excerpt`; `file_copied` is whether its file was copied byte for byte."""
    if excerpt.by_time:
        repeats = len(set(excerpt.positions)) < len(excerpt.positions)
        what = "some pictures are repeated" if repeats else "pictures at no row's time are left behind"
        remedy = "Watch these episodes in the copy, to see that the pictures fit the rows."
        yield Change(
            "pictures_by_time", "warning", f"has not one picture a row, so rows went by time: {what}", remedy
        )
    if not file_copied:
        yield from _coding_changes(excerpt, run)
        yield from _stream_changes(excerpt)
    if sound_damaged:
        what = "has sound that cannot be decoded in places, and the copy is silent there"
        yield Change("sound_damaged", "warning", what, "Copy or download the source's video again.")


def as_findings(camera: str, changes: Iterable[tuple[int, Change]]) -> list[Finding]:
    """One finding for each distinct change, with its episodes."""
    episodes: dict[Change, list[int]] = {}
    for episode, change in changes:
        episodes.setdefault(change, []).append(episode)
    return [
        Finding(
            c.check, c.severity, f"{camera} {c.what}.", feature=camera, episodes=tuple(ids), remedy=c.remedy
        )
        for c, ids in episodes.items()
    ]


def _coding_changes(excerpt: Excerpt, run: Run) -> Iterator[Change]:
    format = excerpt.format
    if excerpt.new_codec:
        what = (
            f"is lossless {run.codec} ({run.picture[2]}) in the copy, since {format.codec} "
            f"({format.pixel_format}) cannot be written to MP4 here"
        )
        remedy = "The pictures are unchanged, but the files may be much larger."
        yield Change("video_converted", "warning", what, remedy)
    elif run.codec in _HEADER_BOUND and run.header != shared_header(run.codec, excerpt.streams.header):
        what = f"has a new {run.codec} header where it was encoded again, which LeRobot's merge would garble"
        remedy = "Merge before you export, or merge with concatenate_videos=False."
        yield Change("video_header", "warning", what, remedy)


def _stream_changes(excerpt: Excerpt) -> Iterator[Change]:
    streams = excerpt.streams
    left = list(streams.others)
    for track in streams.sounds:
        if (encoder := sound_encoder(track)) is None:
            left.append(f"audio stream {track.index}")
        else:
            codec = LOSSLESS_SOUND if encoder == LOSSLESS_SOUND else track.codec
            what = f"has {track.codec} sound, which was cut to the kept pictures and encoded again as {codec}"
            yield Change("sound_encoded", "note", what)
    for name in left:
        yield Change(
            "stream_left_behind", "warning", f"has a stream that is left behind: {name}", _KEEP_SOURCE
        )
    if streams.tags:
        what = f"has metadata in its video files that is left behind: {', '.join(streams.tags)[:_MOST_NAMES]}"
        yield Change("video_tags_left_behind", "note", what, _KEEP_SOURCE)
