"""Finds the pictures that the kept frames show, and decides how each camera is stored in the copy."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np

from robolens.datasets.cameras import holds_depth, is_depth
from robolens.display import episodes_text, id_ranges, join_names
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import Clips
from robolens.formats.writer import CopySource
from robolens.parallel import map_parts
from robolens.video.clips import CameraClip, PictureSequence, VideoExcerpt
from robolens.video.container import UnreadableVideoError
from robolens.video.encoder_choice import find_encoder, lossless_codec_for, picture_format
from robolens.video.probe import probe_video
from robolens.video.streams import read_streams
from robolens.video.timing import NO_PICTURE, row_positions, window_positions

_PICTURE_GAPS = ("missing_picture", "damaged_picture")


class _MissingVideo(NamedTuple):
    """What is wrong with an episode's video, and the longest range of kept frames that have pictures."""

    problem: str
    trim: tuple[int, int] | None = None


def find_clips(sources: Sequence[CopySource], cameras: Collection[str]) -> Clips:
    """The clips of the kept frames. Raises an error that names all episodes that have none."""
    clips: dict[str, list[CameraClip]] = {camera: [] for camera in cameras}
    for camera in cameras:
        _require_folder_name(camera)
    for source in sources:
        ids, missing = source.selection.episodes, {}
        for camera in cameras:
            stored = source.features[camera].key
            found = map_parts(partial(_find_clip, source, stored), ids, f"Finding {camera}", local=True)
            for id, clip in zip(ids, found, strict=True):
                if isinstance(clip, _MissingVideo):
                    missing[stored, id] = clip
                else:
                    clips[camera].append(clip)
        if missing:
            prefix = f"{source.dataset.name}: " if len(sources) > 1 else ""
            raise RobolensError(prefix + _describe_missing(source, missing))
    return {camera: _choose_writable_codec(camera, found) for camera, found in clips.items()}


def fill_accepted_gaps(clips: Clips, sources: Sequence[CopySource]) -> Clips:
    """The clips, which repeat the picture before a missing one where the user has accepted that fault."""
    faults = ((each, fault) for each in sources for fault in each.faults if fault.check in _PICTURE_GAPS)
    gaps = {
        (camera, each.new_ids[id])
        for each, fault in faults
        for camera in clips
        if each.features[camera].key == fault.feature
        for id in fault.episodes
        if id in each.new_ids
    }
    return {
        camera: [
            replace(clip, fills_gaps=(camera, id) in gaps) if isinstance(clip, PictureSequence) else clip
            for id, clip in enumerate(its_clips)
        ]
        for camera, its_clips in clips.items()
    }


def mixed_codecs(clips: Clips) -> Iterator[Finding]:
    """A note for each camera whose videos keep several codecs."""
    for camera, its_clips in clips.items():
        codecs = {each.new_codec or each.format.codec for each in its_clips if isinstance(each, VideoExcerpt)}
        if len(codecs) > 1:
            message = f"{camera} has videos in {join_names(sorted(codecs))}, so that none was encoded again."
            remedy = (
                "Trainers read each file by its own codec. info.json can declare only one, so `check` warns."
            )
            yield Finding("video_codecs", "note", message, feature=camera, remedy=remedy)


def is_stored_in_rows(sources: Sequence[CopySource], camera: str) -> bool:
    """Whether the copy stores a camera as images: where LeRobot did, and for depth, which must stay exact."""
    return all(
        each.edited.features[camera].dtype in ("image", "pixels")
        and (isinstance(each.dataset, LeRobotDataset) or holds_depth(each.edited.features[camera]))
        for each in sources
    )


def _require_folder_name(camera: str) -> None:
    if {"", ".", ".."} & set(camera.replace("\\", "/").split("/")) or set(camera) & set(":\0"):
        raise RobolensError(f"The camera {camera!r} cannot name a folder. Rename it, or leave it out.")


def _find_clip(source: CopySource, camera: str, id: int) -> CameraClip | _MissingVideo:
    dataset = source.dataset
    feature, length = dataset.features[camera], dataset.episodes[id].length
    first, last = source.selection.trims.get(id, (0, length - 1))
    clock = source.resampled.clock(id) if source.resampled else None
    window = dataset.video_window(id, camera) if feature.dtype == "video" else None
    if window is None:
        if feature.dtype == "video" and isinstance(dataset, LeRobotDataset):
            return _MissingVideo("is missing")
        name = f"{camera} in episode {id} of {dataset.name}"
        frames = (first + clock.nearest).tolist() if clock else range(first, last + 1)
        return PictureSequence(name, partial(dataset.pictures, id, camera), frames)
    try:
        probe, streams = probe_video(window.path), read_streams(window.path)
    except UnreadableVideoError as error:
        return _MissingVideo(error.problem)
    pictures = len(window_positions(probe, window, dataset.fps))
    times = np.arange(length) / dataset.fps if pictures == length else dataset.timestamps(id)
    all_positions = row_positions(probe, window, times, dataset.fps)
    positions = all_positions[first : last + 1]
    if (positions == NO_PICTURE).any():
        problem = "is cut short" if probe.cut_short else "has no picture for some kept frames"
        return _MissingVideo(problem, _longest_range(first + np.flatnonzero(positions != NO_PICTURE)))
    moments = np.interp(clock.positions, np.arange(len(positions)), positions) if clock else None
    positions = positions[clock.nearest] if clock else positions
    in_order = range(int(positions[0]), int(positions[-1]) + 1) if (np.diff(positions) == 1).all() else None
    by_time = pictures > length or not (np.diff(all_positions) == 1).all()
    format = picture_format(probe, is_depth(feature.declared))
    return VideoExcerpt(window.path, in_order or positions, format, streams, by_time, moments=moments)


def _longest_range(frames: np.ndarray) -> tuple[int, int] | None:
    """The first and last of the longest consecutive run among rising `frames`, if it has two or more."""
    longest = max(np.split(frames, np.flatnonzero(np.diff(frames) > 1) + 1), key=len)
    return (int(longest[0]), int(longest[-1])) if len(longest) > 1 else None


def _choose_writable_codec(camera: str, clips: list[CameraClip]) -> list[CameraClip]:
    """If one excerpt must be encoded again and its codec cannot be written, all get one lossless codec."""
    excerpts = [each for each in clips if isinstance(each, VideoExcerpt)]
    unwritable = (
        each
        for each in excerpts
        if not find_encoder(each.format, each.format.codec, each.format.exact) and not each.copyable_run(0)
    )
    if (first := next(unwritable, None)) is None:
        return clips
    if (codec := lossless_codec_for({each.format for each in excerpts})) is None:
        raise RobolensError(
            f"{first.path} must be encoded again, and this PyAV has no encoder that keeps its "
            f"{first.format.pixel_format} pictures. Convert the videos of {camera}, take only other cameras "
            "(--camera), or give --no-videos."
        )
    return [replace(each, new_codec=codec) if isinstance(each, VideoExcerpt) else each for each in clips]


def _describe_missing(source: CopySource, missing: Mapping[tuple[str, int], _MissingVideo]) -> str:
    """The error message for videos that lack pictures, by camera and episode, with each way out."""
    by_problem = defaultdict(list)
    for (camera, id), each in missing.items():
        by_problem[camera, each.problem].append(id)
    lines = [
        f"The video of {c} {problem} for {episodes_text(ids)}." for (c, problem), ids in by_problem.items()
    ]
    ways = ["Restore the files"]
    if trims := [f"{id} keep --trim {v.trim[0]}:{v.trim[1]}" for (_, id), v in missing.items() if v.trim]:
        ways.append(f"keep the frames that have pictures (robolens mark DATASET {trims[0]})")
    if len(affected := {id for _, id in missing}) < len(source.selection.episodes):
        ids = id_ranges(affected, most=200).replace(", ", ",")
        ways.append(f"leave them out (robolens mark DATASET {ids} drop)")
    if complete := [key for key in source.dataset.cameras if all(key != camera for camera, _ in by_problem)]:
        ways.append(f"take only other cameras (--camera {complete[0]})")
    return " ".join([*lines, f"{', '.join(ways)}, or give --no-videos."])
