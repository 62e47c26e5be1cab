"""One camera's pictures for one episode, on their way into a copy: from a video file, or one by one."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, replace
from fractions import Fraction
from pathlib import Path

import av
import numpy as np

from robolens.errors import MissingPictureError
from robolens.findings import Finding, Severity
from robolens.video.decoder import Decoder
from robolens.video.encoder_choice import PictureFormat, find_encoder, match_encoder
from robolens.video.encoding import NEW_VIDEO_ENCODERS, encode
from robolens.video.pictures import Pictures
from robolens.video.probe import probe_video
from robolens.video.remux import PacketRun, decoding_header, display_settings, find_run, whole_file_run
from robolens.video.sound import LOSSLESS_SOUND, SoundExcerpt, sound_encoder
from robolens.video.streams import FileStreams

_LONGEST_KEYFRAME_GAP = 30  # frames
_NEW_KEYFRAME_GAP = 10  # frames. A trainer decodes from the last keyframe for each random sample.
_KEEP_SOURCE = "Keep the source if you need this."
# Their packets cannot be decoded with another file's header. LeRobot's merge corrects that only for H.264.
_CODECS_BOUND_TO_HEADER = ("hevc", "mpeg4", "ffv1")
_MOST_TAG_CHARACTERS = 60


@dataclass(frozen=True)
class VideoChange:
    """Something that an episode's video has lost, or that was changed. `text` follows the camera's key."""

    check: str
    severity: Severity
    text: str
    remedy: str | None = None

    def finding(self, camera: str, episodes: tuple[int, ...]) -> Finding:
        message = f"{camera} {self.text}."
        return Finding(
            self.check, self.severity, message, feature=camera, episodes=episodes, remedy=self.remedy
        )


@dataclass(frozen=True)
class PictureSequence:
    """Pictures that are in no video file, such as image files or an array. They are encoded as H.264.

    Attributes:
        name: What an error calls them.
        frames: The frames to take from the `Pictures` that `open` gives.
        fills_gaps: Whether a frame without a picture gets the picture before it, and is not an error.
    """

    name: str
    open: Callable[[], Pictures]
    frames: Sequence[int]
    fills_gaps: bool = False

    def __iter__(self) -> Iterator[np.ndarray]:
        """One picture for each frame, all of the same size. Raises `MissingPictureError`."""
        previous, pending = None, 0
        with self.open() as pictures:
            for frame in self.frames:
                pending += 1
                try:
                    picture = pictures.picture(frame)
                except MissingPictureError as error:
                    if not self.fills_gaps or (previous is None and frame == self.frames[-1]):
                        raise MissingPictureError(f"Frame {frame} has no picture. {error}") from None
                    if previous is None:
                        continue  # frames at the start get the first picture that there is
                    picture = previous
                if previous is not None and picture.shape != previous.shape:
                    raise MissingPictureError(f"The pictures change their size at frame {frame}.")
                yield from [picture] * pending
                previous, pending = picture, 0

    def packet_run(self, scratch_file: Path, rate: Fraction, allows_leading_depth: bool) -> PacketRun:
        """Encode the pictures into `scratch_file`."""
        encode(map(_rgb_frame, self), scratch_file, rate, NEW_VIDEO_ENCODERS, _NEW_KEYFRAME_GAP)
        return whole_file_run(scratch_file, len(self.frames))

    def changes(self, run: PacketRun, file_copied: bool) -> Iterator[VideoChange]:
        """What the copy changes about these pictures."""
        text = "was encoded as H.264 video of high quality, which changes its pixel values slightly"
        yield VideoChange("video_encoded", "note", text, "Keep the source if you need the exact values.")


@dataclass(frozen=True)
class VideoExcerpt:
    """Some pictures of a video file. Their packets are copied if they decode alone, else encoded again.

    Attributes:
        positions: `[frames]`, the pictures' places in the file, in display order.
        by_time: Whether rows were matched to pictures by time, because their numbers differ.
        new_codec: The lossless codec that the whole camera gets, because its own cannot be written.
        moments: `[frames]`, each frame's fractional place in the file, if the picture is only the nearest.
    """

    path: Path
    positions: range | np.ndarray
    format: PictureFormat
    streams: FileStreams
    by_time: bool
    new_codec: str | None = None
    moments: np.ndarray | None = None

    @property
    def name(self) -> str:
        """What an error calls it."""
        return str(self.path)

    def packet_run(self, scratch_file: Path, rate: Fraction, allows_leading_depth: bool) -> PacketRun:
        """The pictures and their sound. If they must be encoded again, that goes into `scratch_file`.

        Args:
            allows_leading_depth: Whether a depth video may show one picture before the keyframe that it
                needs. No other video may, because LeRobot seeks past such pictures.
        """
        probe = probe_video(self.path)
        run = self.copyable_run(int(allows_leading_depth and probe.is_depth))
        run = run or self._encode_again(scratch_file, rate)
        if not (tracks := tuple(filter(sound_encoder, self.streams.sounds))):
            return run
        places = self.positions if self.moments is None else self.moments
        times = probe.start + np.interp(places, np.arange(len(probe)), probe.times)
        return replace(run, sound=SoundExcerpt(self.path, tracks, times))

    def copyable_run(self, most_leading: int) -> PacketRun | None:
        """The pictures as a run of their own file; None if they must be encoded again."""
        if self.new_codec or not isinstance(self.positions, range):
            return None
        run = find_run(self.path, self.positions, self.streams)
        return run if run and run.leading <= most_leading else None

    def changes(self, run: PacketRun, file_copied: bool) -> Iterator[VideoChange]:
        """What the copy changes. `file_copied` is whether the whole file was copied byte for byte."""
        if self.by_time:
            repeats = len(set(self.positions)) < len(self.positions)
            effect = "some pictures are repeated" if repeats else "pictures at no row's time are left behind"
            text = f"does not have one picture for each row, so they were matched by time: {effect}"
            remedy = "Watch these episodes in the copy, to see that the pictures fit the rows."
            yield VideoChange("pictures_by_time", "warning", text, remedy)
        if not file_copied:
            yield from self._codec_changes(run)
            yield from self._stream_changes()

    def _encode_again(self, scratch_file: Path, rate: Fraction) -> PacketRun:
        probe = probe_video(self.path)
        if self.new_codec:
            encoder = find_encoder(self.format, self.new_codec, True)
            assert encoder
        else:
            middle = int(self.positions[len(self.positions) // 2])
            encoder = match_encoder(self.path, self.format, self.streams, middle, rate)
        gap = int(np.clip(round(len(probe) / max(1, len(probe.keyframes))), 2, _LONGEST_KEYFRAME_GAP))
        with closing(Decoder(self.path, probe)) as decoder:
            frames = (decoder.frame(int(position)) for position in self.positions)
            encode(frames, scratch_file, rate, [encoder], gap, self.streams.aspect)
        run = whole_file_run(scratch_file, len(self.positions))
        return replace(run, display=display_settings(probe, self.streams))

    def _codec_changes(self, run: PacketRun) -> Iterator[VideoChange]:
        if self.new_codec:
            text = (
                f"is lossless {run.codec} ({run.picture[2]}) in the copy, because {self.format.codec} "
                f"({self.format.pixel_format}) cannot be written to MP4 here"
            )
            remedy = "The pictures are unchanged, but the files may be much larger."
            yield VideoChange("video_converted", "warning", text, remedy)
            return
        if run.path != self.path:
            cause = "whose keyframes do not allow a copy of the packets"
            cause = cause if isinstance(self.positions, range) else "in which pictures repeat or are left out"
            text = f"was encoded again for some episodes, {cause}"
            yield VideoChange("video_encoded", "note", text)
        if run.codec in _CODECS_BOUND_TO_HEADER and run.header != decoding_header(
            run.codec, self.streams.header
        ):
            text = f"has a new {run.codec} header where it was encoded again, which breaks LeRobot's merge"
            remedy = "To merge this copy, use `robolens merge`, or LeRobot's with concatenate_videos=False."
            yield VideoChange("video_header", "warning", text, remedy)

    def _stream_changes(self) -> Iterator[VideoChange]:
        left_behind = list(self.streams.others)
        for track in self.streams.sounds:
            if (encoder := sound_encoder(track)) is None:
                left_behind.append(f"audio stream {track.index}")
            else:
                codec = LOSSLESS_SOUND if encoder == LOSSLESS_SOUND else track.codec
                text = f"has {track.codec} sound, which was cut and encoded again as {codec}"
                yield VideoChange("sound_encoded", "note", text)
        for name in left_behind:
            text = f"has a stream that is left behind: {name}"
            yield VideoChange("stream_left_behind", "warning", text, _KEEP_SOURCE)
        if tags := ", ".join(self.streams.tags)[:_MOST_TAG_CHARACTERS]:
            text = f"has metadata in its video files that is left behind: {tags}"
            yield VideoChange("video_tags_left_behind", "note", text, _KEEP_SOURCE)


CameraClip = PictureSequence | VideoExcerpt


def _rgb_frame(picture: np.ndarray) -> av.VideoFrame:
    if picture.ndim != 3:
        raise MissingPictureError("It has a depth picture among colour pictures.")
    return av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
