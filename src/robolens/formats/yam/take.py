"""One episode's folder in a raw recording: a take."""

import os
from collections import Counter
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from robolens import limits
from robolens.display import counted
from robolens.errors import MissingPictureError, RobolensError
from robolens.files import as_int, read_json
from robolens.findings import Finding, Severity
from robolens.formats.npz import Npz, NpzError
from robolens.formats.yam import layout
from robolens.video.pictures import Pictures

RESTORE = "Copy it again from the machine that recorded it."
_READING = os.O_RDONLY | getattr(os, "O_BINARY", 0)
_FIRST_READ = 1 << 14
_PICTURE_SUFFIXES = ("jpg", "jpeg", "png")


@dataclass(frozen=True)
class Joints:
    """A take's numbers. `values` is float64 `[frames, dims]`, NaN where `known` `[frames]` is False."""

    values: np.ndarray
    known: np.ndarray
    findings: tuple[Finding, ...]


@dataclass(frozen=True)
class Take:
    """The files of the `id`-th folder. `numbers` is the folder of its npz files."""

    id: int
    folder: Path
    numbers: Path
    frames: int
    prompts: tuple[str, ...]
    findings: tuple[Finding, ...]

    def joints(self, array: str, width: int | None = None) -> Joints:
        """The array of that name from every frame, `width` wide or else as wide as most are."""
        names = layout.frame_files(self.numbers, ("npz",))
        rows: dict[int, np.ndarray] = {}
        troubles: dict[str, list[int]] = {}
        prefix, held = f"{self.numbers}{os.sep}", 0
        for frame in range(self.frames):
            if frame not in names:
                troubles.setdefault("is missing", []).append(frame)
                continue
            try:
                rows[frame] = row = read_row(prefix + names[frame], array)
            except NpzError as error:
                troubles.setdefault(str(error), []).append(frame)
                continue
            if (held := held + row.size) > limits.EPISODE_VALUES:
                rows, troubles = {}, {f"takes its episode past {limits.EPISODE_VALUES:,} values": [frame]}
                break
        if width is None:
            width = Counter(map(len, rows.values())).most_common(1)[0][0] if rows else 0
        for frame in [frame for frame, row in rows.items() if len(row) != width]:
            odd = f"has {counted(len(rows.pop(frame)), 'value')} in {array!r} where others have {width}"
            troubles.setdefault(odd, []).append(frame)
        values = np.full((self.frames, width if rows else 0), np.nan)
        known = np.zeros(self.frames, bool)
        if rows:
            values[list(rows)], known[list(rows)] = list(rows.values()), True
        findings = [self._unreadable(why, frames, names) for why, frames in troubles.items()]
        return Joints(values, known, tuple(findings))

    def cameras(self) -> list[str]:
        """The names of its cameras' folders."""
        return layout.subfolders(self.folder / layout.PICTURES)

    def picture_files(self, camera: str) -> dict[int, str]:
        """The name of each frame's file in that camera's folder."""
        return layout.frame_files(self.camera_folder(camera), _PICTURE_SUFFIXES)

    def camera_folder(self, camera: str) -> Path:
        return self.folder / layout.PICTURES / camera

    def pictures(self, camera: str, files: dict[int, str] | None = None) -> Pictures:
        """That camera's pictures, the last frame's included. `files` saves listing them again."""
        from robolens.video.stills import StillPictures

        read = partial(_read_picture, self.camera_folder(camera), files or self.picture_files(camera))
        return StillPictures(self.frames, read)

    def _unreadable(self, why: str, frames: list[int], names: dict[int, str]) -> Finding:
        path = self.numbers / names.get(frames[0], f"{frames[0]:0{layout.DIGITS}d}.npz")
        more = f" The same holds for {counted(len(frames) - 1, 'more frame')}." if len(frames) > 1 else ""
        remedy = RESTORE
        if "object array" in why:
            remedy = "Save it as an array of floats."
        elif "no array" in why:
            remedy = "If the array goes by another name, give verify that name with --array."
        return Finding(
            "missing_npz" if why == "is missing" else "broken_npz",
            "error",
            f"{path} {why}.{more}",
            episode=self.id,
            frames=(frames[0], frames[-1]),
            path=str(path),
            remedy=remedy,
        )


def open_take(id: int, folder: Path) -> Take:
    """What `folder` says of itself, once its files bear that out."""
    numbers = folder / layout.NUMBERS / layout.STREAM
    if not os.path.isdir(numbers):  # noqa: PTH112
        others = layout.subfolders(numbers.parent)
        if others or layout.frame_files(numbers.parent, ("npz",)):
            numbers = numbers.parent.joinpath(*others[:1])
    path = folder / layout.METADATA
    report = partial(Finding, episode=id, path=str(path))
    prompts: tuple[str, ...] = ()
    claimed, findings = None, []
    try:
        metadata = read_json(path)
        prompts, claimed = _prompts(metadata), _claimed_frames(metadata, path)
    except RobolensError as error:
        findings.append(report("broken_metadata", "error", f"{error} Its frames are counted from the files."))

    # A claim is believed while most of its files exist, so a few lost ones keep their places.
    found = layout.frame_files(numbers, ("npz",))
    reach = 2 * len(found) + 1
    on_disk = 1 + max((frame for frame in found if frame < reach), default=-1)
    frames = claimed if claimed is not None and claimed <= reach and found else on_disk
    if not found:
        message = f"{numbers} has no npz files, so episode {id} has no rows."
        findings.append(report("missing_npz", "error", message, path=str(numbers), remedy=RESTORE))
    elif claimed is not None and (claimed != frames or on_disk > frames):
        message = f"{path} says {counted(claimed, 'frame')}, but {numbers} has {len(found):,}."
        remedy = "Correct num_frames, or copy the episode again."
        severity: Severity = "warning" if claimed == frames else "error"
        findings.append(report("raw_frame_count", severity, message, remedy=remedy))
    return Take(id, folder, numbers, frames, prompts, tuple(findings))


def read_row(path: str, array: str) -> np.ndarray:
    """One frame's array as `[dims]`."""
    try:
        values = Npz(_read(path))[array]
    except OSError as error:
        raise NpzError(f"cannot be read: {error.strerror}") from None
    if not 0 < values.size <= limits.DIMENSIONS:
        raise NpzError(f"has {values.size:,} values in {array!r}, where 1 to {limits.DIMENSIONS:,} are read")
    return values.ravel()


def _read(path: str) -> bytes:
    """A file's bytes. Most are tiny, and take three system calls here where `open` makes eight."""
    descriptor = os.open(path, _READING)
    try:
        data = os.read(descriptor, _FIRST_READ)
        if len(data) < _FIRST_READ:
            return data
        if os.fstat(descriptor).st_size > limits.ARCHIVE_MEMBER_BYTES:
            raise OSError(0, f"it is past the limit of {limits.ARCHIVE_MEMBER_BYTES >> 20} MiB")
        with os.fdopen(descriptor, "rb", closefd=False) as file:
            return data + file.read()
    finally:
        os.close(descriptor)


def _read_picture(folder: Path, names: dict[int, str], frame: int) -> bytes:
    if frame not in names:
        raise MissingPictureError(f"The picture of frame {frame} is missing.")
    try:
        return _read(f"{folder}{os.sep}{names[frame]}")
    except OSError as error:
        raise MissingPictureError(f"{names[frame]} cannot be read: {error.strerror}.") from None


def _claimed_frames(metadata: object, path: Path) -> int:
    frames = as_int(metadata.get("num_frames")) if isinstance(metadata, dict) else None
    if frames is None or frames < 0:
        raise RobolensError(f'{path} gives no whole number as "num_frames". Add it.')
    return frames


def _prompts(metadata: object) -> tuple[str, ...]:
    language = metadata.get("language") if isinstance(metadata, dict) else None
    prompt = language.get("prompt") if isinstance(language, dict) else language
    return tuple(each for each in (prompt if isinstance(prompt, list) else [prompt]) if isinstance(each, str))
