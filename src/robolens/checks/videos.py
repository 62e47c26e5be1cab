"""Every video file against the episodes in it, without decoding more than its first picture.

A file passes on its MP4 index alone if that shows no fault. Every other file goes to FFmpeg, in a child
process, because a damaged file can crash or hang it.
"""

import os
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from functools import cache, partial
from itertools import chain

import numpy as np

from robolens.checks.camera_description import PictureProperties, check_description
from robolens.checks.timestamps import TimestampScan
from robolens.checks.video_timing import check_overlaps, check_windows, faults_hidden_in_video
from robolens.datasets.batching import by_size
from robolens.datasets.block import Part
from robolens.datasets.check import BuiltInCheck, CheckContext
from robolens.datasets.video_files import VideoFile, locate_videos, why_not_located
from robolens.display import pluralize
from robolens.errors import MissingPictureError
from robolens.findings import Fault, Finding
from robolens.parallel import map_parts
from robolens.registry import register
from robolens.video.container import UnreadableVideoError
from robolens.video.decoder import Decoder
from robolens.video.isolation import DecoderError, DecoderPool
from robolens.video.mp4 import probe_mp4_index
from robolens.video.probe import VideoProbe, probe_video

_FILES_AT_ONCE = 32
_ROWS_AT_ONCE = 1 << 14

MISSING_VIDEO = Fault(
    "missing_video",
    "error",
    "{feature} has no video for {}",
    "Copy or download the videos again, or drop those episodes.",
)
_NO_VIDEO_AT_ALL = replace(
    MISSING_VIDEO,
    template="{feature} has no video at all, and is declared for {}",
    remedy="Copy or download its videos, or remove the camera from the dataset's features.",
)
_BROKEN_LINK = replace(MISSING_VIDEO, remedy="Copy the dataset again, following links.")
_DECODER_FAILURE = Fault(
    "decoder_failure",
    "error",
    "The video of {feature} for {} stops the decoder",
    "It would stop a trainer too. Copy or encode the file again, or drop those episodes.",
)

Inspection = tuple[PictureProperties | None, list[Finding]]
"""What a file's pictures are, or None if it cannot be read; and its faults."""
Timestamps = Mapping[int, np.ndarray]
"""`[rows]` seconds for the episodes in which they are not frame / fps."""


class CameraCheck(BuiltInCheck):
    """A check that needs cameras."""

    needs_episodes = True

    def skip_reason(self, context: CheckContext) -> str | None:
        no_cameras = None if context.subset.cameras else "the dataset has no cameras"
        return super().skip_reason(context) or no_cameras or why_not_located(context)


@register
class VideoCheck(CameraCheck):
    name, label, order = "videos", "Video files", 50
    scans = (TimestampScan,)
    hidden_by_copy = (
        "video_length",
        "damaged_video",
        "window_past_end",
        "window_overlap",
        "unclaimed_pictures",
    )
    mended_by_verdict = ("missing_video", "decoder_failure", "video_length", "window_overlap")

    def inspect(self, context: CheckContext) -> list[Finding]:
        return context.shared(inspect_videos)[1]

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        for file in context.shared(locate_videos):
            try:
                probe = probe_video(file.path)  # a copy decodes it in this process anyway
            except UnreadableVideoError:
                continue  # it cannot be copied at all
            findings = faults_hidden_in_video(file, probe, context.dataset.fps, context.selection.trims)
            yield from (each for each in findings if each.check in self.hidden_by_copy)


def open_decoder_pool(context: CheckContext) -> DecoderPool:
    """The child processes of a run. They end with it."""
    return context.resources.enter_context(DecoderPool())


def inspect_videos(context: CheckContext) -> tuple[list[VideoFile], list[Finding]]:
    """The files that can be read, and the faults of all files."""
    dataset, files = context.dataset, context.shared(locate_videos)
    present, findings = _check_presence(files)
    findings += (finding for file in files for finding in check_overlaps(file, dataset.fps))
    irregular = {id for ids, _ in context.scanned(TimestampScan) for id in ids}

    def with_timestamps(batch: list[VideoFile]) -> tuple[list[VideoFile], Sequence[Part]]:
        ids = irregular.intersection(id for file in batch for id in file.episodes)
        return batch, dataset.parts(ids) if ids else ()

    batches = list(by_size(present, lambda f: sum(w.rows for w in f.windows), _ROWS_AT_ONCE, _FILES_AT_ONCE))
    work = partial(_inspect_batch, context.shared(open_decoder_pool), dataset.fps)
    results = map_parts(work, map(with_timestamps, batches), "Reading videos", total=len(batches))
    readable = []
    for file, (properties, faults) in zip(present, chain.from_iterable(results), strict=True):
        findings += faults
        if properties:
            readable.append(file)
            camera = dataset.features[file.camera]
            findings += check_description(camera, properties, dataset.fps, file.episodes, file.name)
    return readable, findings


def decoder_failure(file: VideoFile, error: DecoderError) -> Finding:
    """The finding for a file on which a child process crashed or hung."""
    return file.finding(_DECODER_FAILURE, f"it {error} on {file.name}")


def _check_presence(files: Sequence[VideoFile]) -> tuple[list[VideoFile], list[Finding]]:
    """The files that exist, and findings for the others."""
    present: list[VideoFile] = []
    absent: dict[tuple[str, bool], list[VideoFile]] = {}
    for file in files:
        if os.path.exists(file.path):  # noqa: PTH110 - pathlib raises where access is denied
            present.append(file)
        else:
            absent.setdefault((file.camera, os.path.lexists(file.path)), []).append(file)
    with_video = {file.camera for file in present}
    findings = []
    for (camera, is_link), lost in absent.items():
        fault = _BROKEN_LINK if is_link else MISSING_VIDEO if camera in with_video else _NO_VIDEO_AT_ALL
        more = f", like {pluralize(len(lost) - 1, 'other file')}" if len(lost) > 1 else ""
        figures = f"{lost[0].name} is {'a broken link' if is_link else 'missing'}{more}"
        episodes = [id for file in lost for id in file.episodes]
        findings.append(fault.of(camera).at(episodes, figures, path=lost[0].name))
    return present, findings


def _inspect_batch(
    pool: DecoderPool, fps: float, batch: tuple[Sequence[VideoFile], Sequence[Part]]
) -> list[Inspection]:
    """`batch` has files, and the rows of those of their episodes whose timestamps are not frame / fps."""
    files, parts = batch
    irregular = {
        id: block["timestamp"][rows].reshape(-1).astype(np.float64)
        for part in parts
        for block in part.blocks(["timestamp"])
        for id, rows in block.spans()
    }
    results = []
    for file in files:
        timestamps = {id: irregular[id] for id in file.episodes if id in irregular}
        try:
            by_index = _inspect_index(file, fps, timestamps)
            results.append(by_index or pool.call(inspect_with_ffmpeg, file, fps, timestamps))
        except DecoderError as error:
            results.append((None, [decoder_failure(file, error)]))
    return results


def _inspect_index(file: VideoFile, fps: float, timestamps: Timestamps) -> Inspection | None:
    """The result for a file whose MP4 index shows no fault, else None. It is safe in any process."""
    probe = probe_mp4_index(file.path)
    if probe is None or (probe.codec == "av1" and not _can_decode_av1()):
        return None
    properties, findings = _compare(file, probe, fps, timestamps)
    return None if findings else (properties, findings)


def inspect_with_ffmpeg(file: VideoFile, fps: float, timestamps: Timestamps) -> Inspection:
    """The result for any file. This runs in a child process."""
    try:
        probe = probe_video(file.path)
        if probe.codec == "av1" and not _can_decode_av1():
            raise UnreadableVideoError(file.path, "no_decoder")
        if not probe.first_keyframe_decodes:
            _require_first_picture(file, probe)
    except UnreadableVideoError as error:
        check = "missing_decoder" if error.cause == "no_decoder" else "damaged_video"
        fault = Fault(check, "error", "The video of {feature} for {} cannot be read", error.remedy)
        return None, [file.finding(fault, f"{file.name} {error.problem}")]
    return _compare(file, probe, fps, timestamps)


def _require_first_picture(file: VideoFile, probe: VideoProbe) -> None:
    """Some codecs need more than the first packet for a picture, so this decodes as the player does."""
    try:
        with closing(Decoder(file.path, probe)) as decoder:
            decoder.frame(0)
    except MissingPictureError:
        raise UnreadableVideoError(file.path, "damaged") from None


def _compare(file: VideoFile, probe: VideoProbe, fps: float, timestamps: Timestamps) -> Inspection:
    # The median step, because one pause would change the average rate of the whole file.
    steps = np.sort(np.diff(probe.times))
    rate = 1 / float(steps[len(steps) // 2]) if len(steps) else None
    rotation = 90 * probe.quarter_turns
    properties = PictureProperties(*probe.shown_size, probe.is_depth, probe.codec, rate, rotation)
    with np.errstate(all="ignore"):
        return properties, list(check_windows(file, probe, fps, timestamps))


@cache
def _can_decode_av1() -> bool:
    """FFmpeg's own AV1 decoder opens everywhere, but works only with some graphics cards."""
    import av

    return not {"libdav1d", "libaom-av1"}.isdisjoint(av.codecs_available)
