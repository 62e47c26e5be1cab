"""Opening a video file, and telling apart the ways in which that fails."""

import stat
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from robolens import limits
from robolens.errors import MissingPictureError
from robolens.files.reading import LFS_POINTER

if TYPE_CHECKING:
    from av.container import InputContainer
    from av.video.stream import VideoStream

Cause = Literal["missing", "empty", "lfs_pointer", "damaged", "no_decoder", "too_large"]

_WORDS: dict[Cause, tuple[str, str]] = {
    "missing": ("is missing", "Copy or download it again."),
    "empty": ("is empty", "Copy or download it again."),
    "lfs_pointer": ("is a Git LFS pointer, not the video", "Run `git lfs pull`."),
    "damaged": ("is damaged or cut short", "Copy or download it again."),
    "no_decoder": ("has a codec that this PyAV cannot decode", "Install PyAV's wheel from PyPI."),
    "too_large": (f"has pictures past the limit of {limits.PICTURE_PIXELS:,} pixels", "Scale it down."),
}

# FFmpeg goes by content, and a playlist named .mp4 would have it open other files and addresses.
_ONLY_PLAIN_VIDEO = {
    "format_whitelist": "mov,matroska,avi,mpegts,ivf,nut,flv,ogg",
    "protocol_whitelist": "file",
}


class UnreadableVideoError(MissingPictureError):
    """A whole video file gives no pictures. `problem` completes a sentence that starts with its name."""

    def __init__(self, path: Path, cause: Cause) -> None:
        super().__init__(path, cause)
        self.path, self.cause = path, cause
        self.problem, self.remedy = _WORDS[cause]

    def __str__(self) -> str:
        return f"{self.path.name} {self.problem}. {self.remedy}"


def open_video(path: Path) -> "tuple[InputContainer, VideoStream]":
    """The open file, which the caller closes, and its first video stream, which can be decoded."""
    import av

    _check_head(path)
    # Before PyAV 19, which dropped this option, a tag that isn't UTF-8 kept a file from opening.
    lenient: dict[str, Any] = {"metadata_errors": "replace"} if int(av.__version__.split(".")[0]) < 19 else {}
    try:
        container = av.open(str(path.absolute()), container_options=dict(_ONLY_PLAIN_VIDEO), **lenient)
    except (av.FFmpegError, OSError, ValueError):
        raise UnreadableVideoError(path, "damaged") from None
    stream = container.streams.video[0] if container.streams.video else None
    cause: Cause
    if stream is None or not stream.time_base:
        cause = "damaged"
    elif stream.codec_context is None:
        # A cut header leaves the codec unknown too, but then no frames are listed.
        cause = "no_decoder" if stream.frames else "damaged"
    elif stream.codec_context.width * stream.codec_context.height > limits.PICTURE_PIXELS:
        cause = "too_large"
    else:
        return container, stream
    container.close()
    raise UnreadableVideoError(path, cause)


def _check_head(path: Path) -> None:
    try:
        if not stat.S_ISREG(path.stat().st_mode):
            raise UnreadableVideoError(path, "missing")
        with path.open("rb") as file:
            head = file.read(len(LFS_POINTER))
    except (OSError, ValueError):
        raise UnreadableVideoError(path, "missing") from None
    if not head:
        raise UnreadableVideoError(path, "empty")
    if head == LFS_POINTER:
        raise UnreadableVideoError(path, "lfs_pointer")
