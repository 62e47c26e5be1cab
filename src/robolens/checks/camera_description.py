"""A camera's pictures against the size, codec, rate and kind that the dataset declares for it."""

from collections.abc import Iterator
from dataclasses import dataclass

from robolens.datasets.cameras import camera_info
from robolens.datasets.features import Feature
from robolens.display import number
from robolens.findings import EXPORT_COPY, Fault, Finding

_CODEC_ALIASES = {
    "h264": ("avc", "avc1", "libx264"),
    "hevc": ("h265", "hvc1", "hev1", "libx265"),
    "av1": ("av01", "libsvtav1", "libaom-av1", "libdav1d"),
    "mpeg4": ("mp4v",),
    "vp9": ("libvpx-vp9",),
}
_CORRECT = "Correct the camera's entry in the dataset's metadata."
_SIZE = Fault(
    "picture_size",
    "error",
    "The pictures of {feature} are not of the declared size in {}",
    "Correct its declared shape, or scale the pictures that differ from the rest.",
)
_AXES = Fault(
    "picture_axes",
    "note",
    "{feature} is declared with its channels first",
    "Nothing, if its names say so too. The usual shape is [height, width, 3].",
)
_CODEC = Fault(
    "video_codec",
    "warning",
    "{feature} is not in the declared codec in {}",
    f"{_CORRECT} A merge may leave several codecs, which trainers read.",
)
_RATE = Fault(
    "video_rate",
    "warning",
    "The video of {feature} has another frame rate than the dataset in {}",
    "Encode it again at the dataset's rate, as an export does.",
    action=EXPORT_COPY,
    explained_by=("timestamp_drift",),
)
_ROTATION = Fault(
    "video_rotation",
    "warning",
    "The video of {feature} in {} has rotation metadata, which only some decoders apply",
    "Train with torchcodec 0.11 or later, which shows it as robolens does. For PyAV or an earlier "
    "torchcodec, encode the pictures upright.",
)
_DEPTH = Fault("picture_depth", "warning", "{feature} is not the declared kind of picture in {}", _CORRECT)


@dataclass(frozen=True, slots=True)
class PictureProperties:
    """What a camera's pictures really are. Images have no `codec` or `fps`.

    `width` and `height` are after the `rotation`, which is in degrees counter-clockwise.
    """

    width: int
    height: int
    is_depth: bool
    codec: str | None = None
    fps: float | None = None
    rotation: int = 0


def check_description(
    camera: Feature, found: PictureProperties, fps: float, episodes: tuple[int, ...], path: str | None = None
) -> Iterator[Finding]:
    """`path` names the video file, if there is one."""

    def finding(fault: Fault, figures: str) -> Finding:
        return fault.of(camera.key).at(episodes, figures, path=path)

    shape, size = camera.shape, (found.height, found.width)
    channels_first = shape[:2] != size and shape[1:] == size
    if channels_first:
        yield finding(_AXES, f"its shape is {list(shape)}")
    elif shape[:2] != size:
        actual = f"{size[0]} high and {size[1]} wide found{' after rotation' if found.rotation else ''}"
        yield finding(_SIZE, f"shape {list(shape)} declared, {actual}")
    if found.rotation:
        yield finding(_ROTATION, f"{found.rotation}° counter-clockwise")
    declared = {key.removeprefix("video."): value for key, value in camera_info(camera.declared).items()}
    codec = str(declared.get("codec") or "").strip().lower()[:40]
    spellings = (found.codec, *_CODEC_ALIASES.get(str(found.codec), ()))
    if codec and found.codec and codec.partition("_")[0] not in spellings:
        yield finding(_CODEC, f"{codec} declared, {found.codec} found")
    if found.fps and abs(found.fps / fps - 1) > 0.02:
        yield finding(_RATE, f"{fps:g} fps declared, {number(found.fps)} found")
    channels = shape[0 if channels_first else -1] if len(shape) == 3 else 1
    if found.is_depth and not declared.get("is_depth_map") and channels != 1:
        yield finding(_DEPTH, "colour declared, depth found")
