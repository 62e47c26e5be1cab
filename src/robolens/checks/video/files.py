"""Videos that are missing or give no pictures."""

import os
from collections.abc import Sequence

from robolens.checks.video.shots import VideoFile
from robolens.display import counted
from robolens.findings import Fault, Finding
from robolens.video.container import UnreadableVideoError
from robolens.video.isolation import DecoderError

_MISSING = Fault(
    "missing_video",
    "error",
    "{feature} has no video for {}",
    "Copy or download the videos again, or drop those episodes.",
)
_NO_CAMERA = Fault(
    "missing_video",
    "error",
    "{feature} has no video at all, and is declared for {}",
    "Copy or download its videos, or remove the camera from meta/info.json.",
)
_BROKEN_LINK = Fault(
    "missing_video", "error", "{feature} has no video for {}", "Copy the dataset again, following links."
)
_STOPPED = Fault(
    "decoder_failure",
    "error",
    "The video of {feature} for {} stops the decoder",
    "It would stop a trainer too. Copy or encode the file again, or drop those episodes.",
)


def check_presence(files: Sequence[VideoFile]) -> tuple[list[VideoFile], list[Finding]]:
    """The files that are there, and a case for each of the others."""
    present: list[VideoFile] = []
    absent: dict[tuple[str, bool], list[VideoFile]] = {}
    for file in files:
        if os.path.exists(file.path):  # noqa: PTH110 - pathlib raises where access is denied
            present.append(file)
        else:
            absent.setdefault((file.camera, os.path.lexists(file.path)), []).append(file)
    filmed = {file.camera for file in present}
    cases = []
    for (camera, is_link), lost in absent.items():
        fault = _BROKEN_LINK if is_link else _MISSING if camera in filmed else _NO_CAMERA
        more = f", like {counted(len(lost) - 1, 'other file')}" if len(lost) > 1 else ""
        detail = f"{lost[0].name} is {'a broken link' if is_link else 'missing'}{more}"
        episodes = tuple(id for file in lost for id in file.episodes)
        cases.append(fault.of(camera).at(episodes, detail, path=lost[0].name))
    return present, cases


def unreadable_video(file: VideoFile, error: UnreadableVideoError) -> Finding:
    check = "missing_decoder" if error.cause == "no_decoder" else "damaged_video"
    fault = Fault(check, "error", "The video of {feature} for {} cannot be read", error.remedy, file.camera)
    return fault.at(file.episodes, f"{file.name} {error.problem}", path=file.name)


def stopped_decoder(file: VideoFile, error: DecoderError) -> Finding:
    return _STOPPED.of(file.camera).at(file.episodes, f"it {error} on {file.name}", path=file.name)
