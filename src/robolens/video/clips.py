"""Which pictures of which video files the kept frames show, and how they get into the copy."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from robolens.datasets.cameras import is_depth
from robolens.datasets.selection import Selection
from robolens.display import episodes_named, id_ranges
from robolens.errors import RobolensError
from robolens.findings import Finding, Severity
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import Blueprint
from robolens.parallel import map_parts
from robolens.video.container import UnreadableVideoError
from robolens.video.decoder import Decoder
from robolens.video.encoder_choice import (
    PictureFormat,
    encoder_like,
    find_encoder,
    lossless_codec_for,
    picture_format,
)
from robolens.video.encoding import encode
from robolens.video.probe import probe_video
from robolens.video.remux import Run, display_of, find_run, shared_header, whole_file
from robolens.video.sound import LOSSLESS_SOUND, Sound, sound_encoder
from robolens.video.streams import Streams, read_streams
from robolens.video.timing import NO_PICTURE, row_positions, window_positions

_LONGEST_KEYFRAME_GAP = 30


@dataclass(frozen=True)
class Excerpt:
    """The pictures at `positions` of a video file: copied where they stand alone, else encoded afresh.

    Attributes:
        by_time: Whether rows were matched to pictures by time, because their numbers differ.
        new_codec: The lossless codec that the whole camera gets, because its own cannot be written.
    """

    path: Path
    positions: range | np.ndarray
    format: PictureFormat
    streams: Streams
    by_time: bool
    new_codec: str | None = None

    def __call__(self, spare: Path, blueprint: Blueprint) -> Run:
        # LeRobot seeks past pictures that lead up to a keyframe. For depth in v3.0 it manages one.
        most_leading = int(blueprint.format == "v3.0" and probe_video(self.path).is_depth)
        run = self.copied(most_leading) or self._encoded(spare, blueprint)
        if not (tracks := tuple(filter(sound_encoder, self.streams.sounds))):
            return run
        probe = probe_video(self.path)
        return replace(run, sound=Sound(self.path, tracks, probe.start + probe.times[self.positions]))

    def copied(self, most_leading: int) -> Run | None:
        """The pictures as a run of their own file, if they need no encoding."""
        if self.new_codec or not isinstance(self.positions, range):
            return None
        run = find_run(self.path, self.positions, self.streams)
        return run if run and run.leading <= most_leading else None

    def _encoded(self, spare: Path, blueprint: Blueprint) -> Run:
        probe = probe_video(self.path)
        if self.new_codec:
            encoder = find_encoder(self.format, self.new_codec, True)
            assert encoder
        else:
            middle = int(self.positions[len(self.positions) // 2])
            encoder = encoder_like(self.path, self.format, self.streams, middle, blueprint.rate)
        gap = int(np.clip(round(len(probe) / max(1, len(probe.keyframes))), 2, _LONGEST_KEYFRAME_GAP))
        with closing(Decoder(self.path, probe)) as decoder:
            frames = (decoder.frame(int(position)) for position in self.positions)
            encode(frames, spare, blueprint.rate, [encoder], gap, self.streams.aspect)
        return replace(whole_file(spare, len(self.positions)), display=display_of(probe, self.streams))


class _Lack(NamedTuple):
    """What is wrong with an episode's video, and the longest stretch of kept frames that have pictures."""

    problem: str
    trim: tuple[int, int] | None = None


def find_excerpts(
    dataset: LeRobotDataset, selection: Selection, cameras: Sequence[str]
) -> dict[str, list[Excerpt]]:
    """For each camera, an excerpt for each episode; or an error that names all those that have none."""
    excerpts: dict[str, list[Excerpt]] = {camera: [] for camera in cameras}
    lacking: dict[tuple[str, int], _Lack] = {}
    for camera in cameras:
        work = partial(_excerpt, dataset, selection, camera)
        found = map_parts(work, selection.episodes, f"Finding {camera}", local=True)
        for id, excerpt in zip(selection.episodes, found, strict=True):
            if isinstance(excerpt, _Lack):
                lacking[camera, id] = excerpt
            else:
                excerpts[camera].append(excerpt)
    if lacking:
        raise RobolensError(_refusal(dataset, selection, lacking))
    return {camera: _in_writable_codec(camera, found) for camera, found in excerpts.items()}


def _excerpt(dataset: LeRobotDataset, selection: Selection, camera: str, id: int) -> Excerpt | _Lack:
    if (window := dataset.video_window(id, camera)) is None:
        return _Lack("is missing")
    try:
        probe, streams = probe_video(window.path), read_streams(window.path)
    except UnreadableVideoError as error:
        return _Lack(error.problem)
    length = dataset.episodes[id].length
    first, last = selection.trims.get(id, (0, length - 1))
    times, inside = np.arange(length) / dataset.fps, window_positions(probe, window, dataset.fps)
    if len(inside) != length and "timestamp" in dataset.numeric_keys:
        times = dataset.read(id, ["timestamp"])["timestamp"].reshape(length, -1)[:, 0]
    every = row_positions(probe, window, times, dataset.fps)
    positions = every[first : last + 1]
    if (positions == NO_PICTURE).any():
        problem = "is cut short" if probe.cut_short else "has no picture for some kept frames"
        return _Lack(problem, _longest_stretch(first + np.flatnonzero(positions != NO_PICTURE)))
    in_order = range(int(positions[0]), int(positions[-1]) + 1) if (np.diff(positions) == 1).all() else None
    by_time = len(inside) > length or not (np.diff(every) == 1).all()
    format = picture_format(probe, is_depth(dataset.features[camera].declared))
    return Excerpt(window.path, in_order or positions, format, streams, by_time)


def _longest_stretch(frames: np.ndarray) -> tuple[int, int] | None:
    """The first and last of the longest unbroken stretch among rising `frames`, if it has two or more."""
    longest = max(np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1), key=len)
    return (int(longest[0]), int(longest[-1])) if len(longest) > 1 else None


def _in_writable_codec(camera: str, excerpts: list[Excerpt]) -> list[Excerpt]:
    """If one excerpt must be encoded and its codec cannot be written, all get one lossless codec."""
    unwritable = (
        each
        for each in excerpts
        if not find_encoder(each.format, each.format.codec, each.format.exact) and not each.copied(0)
    )
    if (first := next(unwritable, None)) is None:
        return excerpts
    if (codec := lossless_codec_for({each.format for each in excerpts})) is None:
        raise RobolensError(
            f"{first.path} must be encoded again, and this PyAV has no encoder that keeps its "
            f"{first.format.pixel_format} pictures. Convert the videos of {camera}, take only other cameras "
            "(--camera), or give --no-videos."
        )
    return [replace(each, new_codec=codec) for each in excerpts]


def _refusal(dataset: LeRobotDataset, selection: Selection, lacking: Mapping[tuple[str, int], _Lack]) -> str:
    by_problem = defaultdict(list)
    for (camera, id), lack in lacking.items():
        by_problem[camera, lack.problem].append(id)
    lines = [
        f"The video of {c} {problem} for {episodes_named(ids)}." for (c, problem), ids in by_problem.items()
    ]
    affected = {id for _, id in lacking}
    faulty = {camera for camera, _ in lacking}
    ways = []
    if trims := [(id, *lack.trim) for (_, id), lack in lacking.items() if lack.trim]:
        ways.append(
            "keep the frames that have pictures (robolens mark DATASET {} keep --trim {}:{})".format(
                *trims[0]
            )
        )
    if len(affected) < len(selection.episodes):
        ids = id_ranges(affected, most=200).replace(", ", ",")
        ways.append(f"leave them out (robolens mark DATASET {ids} drop)")
    if sound := [camera for camera in dataset.cameras if camera not in faulty]:
        ways.append(f"take only other cameras (--camera {sound[0]})")
    return " ".join([*lines, f"Restore the files, {''.join(f'{way}, ' for way in ways)}or give --no-videos."])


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
