"""The folder of one episode in a raw recording: its metadata, its npz files and its pictures."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from robolens import limits
from robolens.datasets.source import SourceEpisode, SourceValues
from robolens.display import pluralize
from robolens.errors import MissingPictureError, RobolensError
from robolens.files import as_int, read_json
from robolens.findings import Finding, Severity
from robolens.formats.npz import Npz, NpzError
from robolens.formats.yam import layout
from robolens.video.pictures import Pictures

_RESTORE = "Copy it again from the machine that recorded it."
_MISSING = "is missing"
_READ_FLAGS = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_FIRST_READ_BYTES = 1 << 14


@dataclass(frozen=True)
class EpisodeFolder(SourceEpisode):
    """The files of one episode. Its state and its action are both the joint positions.

    Attributes:
        npz_folder: The folder that has an npz file for each frame.
        array: The array in each npz file that holds the joint positions.
    """

    path: str
    npz_folder: Path
    array: str = layout.ARRAY

    def read(self, width: int | None = None) -> SourceValues:
        """A frame that cannot be read is NaN. So is one that is not `width` wide, or as wide as most."""
        names = self.npz_files()
        rows: dict[int, np.ndarray] = {}
        failures: dict[str, list[int]] = {}
        prefix, size = f"{self.npz_folder}{os.sep}", 0
        for frame in range(self.frames):
            if frame not in names:
                failures.setdefault(_MISSING, []).append(frame)
                continue
            try:
                rows[frame] = row = read_joints(prefix + names[frame], self.array)
            except NpzError as error:
                failures.setdefault(str(error), []).append(frame)
                continue
            if (size := size + row.size) > limits.EPISODE_VALUES:
                rows, failures = {}, {f"takes its episode past {limits.EPISODE_VALUES:,} values": [frame]}
                break
        if width is None:
            width = Counter(map(len, rows.values())).most_common(1)[0][0] if rows else 0
        for frame in [frame for frame, row in rows.items() if len(row) != width]:
            reason = (
                f"has {pluralize(len(rows.pop(frame)), 'value')} in {self.array!r} where others have {width}"
            )
            failures.setdefault(reason, []).append(frame)
        joints = np.full((self.frames, width if rows else 0), np.nan)
        readable = np.zeros(self.frames, bool)
        if rows:
            joints[list(rows)], readable[list(rows)] = list(rows.values()), True
        findings = tuple(self._npz_finding(reason, frames, names) for reason, frames in failures.items())
        return SourceValues(joints, joints, readable, findings)

    def pictures(self, camera: str) -> Pictures:
        from robolens.video.stills import StillPictures

        read = partial(_read_picture, self.camera_folder(camera), self.picture_files(camera))
        return StillPictures(self.frames, read)

    def check_pictures(self, camera: str, frames: range, failures: Mapping[int, str]) -> Iterator[Finding]:
        folder, names = self.camera_folder(camera), self.picture_files(camera)
        if missing := [frame for frame in frames if frame not in names]:
            path = folder / layout.frame_name(missing[0], "jpg")
            yield self._file_finding("missing_jpeg", path, _MISSING, missing)
        if broken := sorted(frame for frame in failures if frame in names):
            path, reason = folder / names[broken[0]], failures[broken[0]]
            yield self._file_finding("broken_jpeg", path, f"cannot be read: {reason.rstrip('.')}", broken)

    def camera_folder(self, camera: str) -> Path:
        return layout.camera_folder(Path(self.path), camera)

    def picture_files(self, camera: str) -> dict[int, str]:
        return layout.picture_files(Path(self.path), camera)

    def npz_files(self) -> dict[int, str]:
        """The name of each frame's file in `npz_folder`."""
        return layout.frame_files(self.npz_folder, ("npz",))

    def _npz_finding(self, reason: str, frames: Sequence[int], names: Mapping[int, str]) -> Finding:
        remedy = _RESTORE
        if "object array" in reason:
            remedy = "Save it as an array of floats."
        elif "no array" in reason:
            remedy = "If the array has another name, give that name to verify with --array."
        path = self.npz_folder / names.get(frames[0], layout.frame_name(frames[0], "npz"))
        check = "missing_npz" if reason == _MISSING else "broken_npz"
        return self._file_finding(check, path, reason, frames, remedy)

    def _file_finding(
        self, check: str, path: Path, reason: str, frames: Sequence[int], remedy: str = _RESTORE
    ) -> Finding:
        """The error for the files of `frames`. `path` is the first one, and `reason` follows its name."""
        others = f" (and the same for {pluralize(len(frames) - 1, 'more frame')})" if len(frames) > 1 else ""
        message = f"{path.relative_to(Path(self.path).parent).as_posix()} {reason}{others}."
        return Finding(
            check, "error", message, self.id, (frames[0], frames[-1]), path=str(path), remedy=remedy
        )


def open_episode_folder(id: int, folder: Path) -> EpisodeFolder:
    """Read the metadata of episode `id`, and compare its number of frames with the files."""
    npz_folder, metadata_file = layout.npz_folder(folder), folder / layout.METADATA
    npz_name, metadata_name = (
        each.relative_to(folder.parent).as_posix() for each in (npz_folder, metadata_file)
    )
    finding = partial(Finding, episode=id, path=str(metadata_file))
    prompts: tuple[str, ...] = ()
    declared, findings = None, []
    try:
        metadata = read_json(metadata_file)
        prompts, declared = _prompts(metadata), _declared_frames(metadata, metadata_file)
    except RobolensError as error:
        message = f"{metadata_name} is missing or damaged, so the frames are counted from the npz files."
        findings.append(finding("broken_metadata", "error", message, details=(str(error),)))

    # The declared number is used if at least half of the files exist, so a lost frame keeps its place.
    files = layout.frame_files(npz_folder, ("npz",))
    most_frames = 2 * len(files) + 1
    on_disk = 1 + max((frame for frame in files if frame < most_frames), default=-1)
    frames = declared if declared is not None and declared <= most_frames and files else on_disk
    if not files:
        message = f"{npz_name} has no npz files, so episode {id} has no rows."
        findings.append(finding("missing_npz", "error", message, path=str(npz_folder), remedy=_RESTORE))
    elif declared is not None and (declared != frames or on_disk > frames):
        message = f"{metadata_name} says {pluralize(declared, 'frame')}, but {npz_name} has {len(files):,}."
        remedy = "Correct num_frames, or copy the episode again."
        severity: Severity = "warning" if declared == frames else "error"
        findings.append(finding("raw_frame_count", severity, message, remedy=remedy))
    return EpisodeFolder(id, folder.name, str(folder), frames, prompts, tuple(findings), npz_folder)


def read_npz(path: str) -> Npz:
    """One frame's npz file, or an `NpzError`."""
    try:
        return Npz(_read_bytes(path))
    except OSError as error:
        raise NpzError(f"cannot be read: {error.strerror}") from None


def read_joints(path: str, array: str) -> np.ndarray:
    """`[dims]`, the array of that name in one frame's npz file, or an `NpzError`."""
    values = read_npz(path)[array]
    if not 0 < values.size <= limits.DIMENSIONS:
        raise NpzError(f"has {values.size:,} values in {array!r}, where 1 to {limits.DIMENSIONS:,} are read")
    return values.ravel()


def _read_bytes(path: str) -> bytes:
    """A file's bytes, up to a limit. A small file takes three system calls here, and eight with `open`."""
    descriptor = os.open(path, _READ_FLAGS)
    try:
        data = os.read(descriptor, _FIRST_READ_BYTES)
        if len(data) < _FIRST_READ_BYTES:
            return data
        if os.fstat(descriptor).st_size > limits.ARCHIVE_MEMBER_BYTES:
            raise OSError(0, f"it is past the limit of {limits.ARCHIVE_MEMBER_BYTES >> 20} MiB")
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return data + file.read()
    finally:
        os.close(descriptor)


def _read_picture(folder: Path, names: Mapping[int, str], frame: int) -> bytes:
    if frame not in names:
        raise MissingPictureError(f"The picture of frame {frame} is missing.")
    try:
        return _read_bytes(f"{folder}{os.sep}{names[frame]}")
    except OSError as error:
        raise MissingPictureError(f"{names[frame]} cannot be read: {error.strerror}.") from None


def _declared_frames(metadata: object, path: Path) -> int:
    frames = as_int(metadata.get("num_frames")) if isinstance(metadata, dict) else None
    if frames is None or frames < 0:
        raise RobolensError(f'{path} gives no whole number as "num_frames". Add it.')
    return frames


def _prompts(metadata: object) -> tuple[str, ...]:
    language = metadata.get("language") if isinstance(metadata, dict) else None
    prompt = language.get("prompt") if isinstance(language, dict) else language
    return tuple(each for each in (prompt if isinstance(prompt, list) else [prompt]) if isinstance(each, str))
