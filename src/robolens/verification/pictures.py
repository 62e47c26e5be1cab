"""An episode's pictures against those of its take."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import counted
from robolens.findings import Finding
from robolens.formats.yam import layout
from robolens.formats.yam.take import RESTORE, Take
from robolens.verification.appearance import altered
from robolens.verification.causes import Cause
from robolens.verification.conversion import Conversion
from robolens.verification.footage import Footage
from robolens.verification.likeness import MOST_MEAN_DIFFERENCE
from robolens.verification.mismatch import Mismatch
from robolens.verification.rows import Compared
from robolens.verification.timing import frozen, shifted
from robolens.video.pictures import NoPictures

_MOST_STUDIED = 9
_BUSY_PROBES = 2
_FOREIGN_LEVELS, _FOREIGN_SHARE = 48, 0.004


@dataclass(frozen=True)
class Seen:
    """What an episode's pictures showed. `compared` counts them by camera; `findings` are on raw files."""

    episode: int
    compared: Mapping[str, int]
    mismatches: tuple[Mismatch, ...]
    findings: tuple[Finding, ...]


def compare_pictures(dataset: Dataset, conversion: Conversion, episodes: Sequence[Compared]) -> list[Seen]:
    """The pictures of each of `episodes` that has a take."""
    return [_episode(dataset, conversion, each, each.take) for each in episodes if each.take]


def _episode(dataset: Dataset, conversion: Conversion, rows: Compared, take: Take) -> Seen:
    frames = min(rows.rows, take.frames)
    samples = _evenly(range(frames), conversion.samples)
    studied = {*_evenly(samples, _MOST_STUDIED), *rows.busiest[:_BUSY_PROBES]}
    mismatches: list[Mismatch] = []
    files = {name: take.picture_files(name) for name in conversion.cameras}
    with ExitStack() as stack:
        cameras = {
            name: Footage(
                stack.enter_context(dataset.pictures(rows.episode, key)),
                stack.enter_context(take.pictures(name, files[name])),
                frames,
                take.frames,
            )
            for name, key in conversion.cameras.items()
        }
        for footage in cameras.values():
            for frame in sorted({*samples, *studied}):
                footage.look([frame], keep=frame in studied)
        # A video may have been made from a camera that isn't compared itself.
        others = {
            name: Footage(NoPictures(""), stack.enter_context(take.pictures(name)), 0, take.frames)
            for name in take.cameras()
            if name not in cameras
        }
        for name, key in conversion.cameras.items():
            mismatches += _camera(rows, key, name, cameras | others, cameras[name].look(studied))
    return Seen(
        rows.episode,
        {key: len(cameras[name].shots) for name, key in conversion.cameras.items()},
        tuple(mismatches),
        tuple(
            each
            for name in cameras
            for each in _raw_files(rows.episode, take.camera_folder(name), files[name], cameras[name])
        ),
    )


def _camera(
    rows: Compared, key: str, name: str, cameras: Mapping[str, Footage], seen: Sequence[int]
) -> Iterator[Mismatch]:
    footage = cameras[name]
    shots = footage.shots

    def mismatch(cause: Cause, frames: Sequence[int]) -> Mismatch:
        largest = max((mean for frame in frames if (mean := shots[frame].mean) is not None), default=None)
        return Mismatch(rows.episode, key, cause, largest=largest).at(sorted(frames), len(shots))

    resized = [frame for frame, shot in shots.items() if shot.mean is None]
    unlike = [frame for frame, shot in shots.items() if (shot.mean or 0) > MOST_MEAN_DIFFERENCE]
    found = altered(name, cameras, seen)
    if not found and not resized:
        found = frozen(footage, seen) or shifted(footage, seen, rows.busiest)
    if found:
        cause, frames = found
        yield mismatch(cause, list({*frames, *unlike, *resized}))
    elif resized:
        yield mismatch(_other_size(footage, resized[0], seen), resized)
    elif unlike:
        why = f"a faithful picture differs by at most {MOST_MEAN_DIFFERENCE}"
        yield mismatch(Cause("picture_differs", why), unlike)
    elif len(foreign := [frame for frame in seen if _differs_in_part(footage, frame)]) > 1:
        why = "the mean is within bounds, but part of the picture shows something else"
        yield mismatch(Cause("picture_differs_in_part", why), foreign)
    if lost := sorted(footage.lost):
        why = f"{key} has no picture for frame {lost[0]}: {footage.lost[lost[0]].rstrip('.')}"
        yield Mismatch(rows.episode, key, Cause("missing_picture", why), (lost[0], lost[-1]))


def _other_size(footage: Footage, frame: int, seen: Sequence[int]) -> Cause:
    shot = footage.shots[frame]
    got, raw = (
        f"{shape[1]}×{shape[0]}{' depth' * (len(shape) < 3)}" for shape in (shot.got_shape, shot.raw_shape)
    )
    gaps = [np.abs(footage.got(each) - own).mean() for each in seen if (own := footage.raw(each)) is not None]
    if gaps and np.median(gaps) <= 1.5 * MOST_MEAN_DIFFERENCE:
        return Cause("picture_resized", f"the pictures are resized from {raw} to {got}")
    return Cause(
        "picture_size", f"its size is {got} where the recording's is {raw}: resized, cropped or padded"
    )


def _differs_in_part(footage: Footage, frame: int) -> bool:
    raw = footage.raw(frame)
    return raw is not None and np.mean(np.abs(footage.got(frame) - raw) > _FOREIGN_LEVELS) > _FOREIGN_SHARE


def _raw_files(episode: int, folder: Path, files: Mapping[int, str], footage: Footage) -> Iterator[Finding]:
    missing = [frame for frame in range(footage.frames) if frame not in files]
    broken = sorted(frame for frame in footage.broken if frame in files)
    for check, frames in [("missing_jpeg", missing), ("broken_jpeg", broken)]:
        if frames:
            path = folder / files.get(frames[0], f"{frames[0]:0{layout.DIGITS}d}.jpg")
            message = f"{path} is missing." if frames is missing else f"{path}: {footage.broken[frames[0]]}"
            message += f" The same holds for {counted(len(frames) - 1, 'more frame')}." * (len(frames) > 1)
            span = (frames[0], frames[-1])
            yield Finding(check, "error", message, episode, span, path=str(path), remedy=RESTORE)


def _evenly(frames: Sequence[int], count: int) -> list[int]:
    return [frames[at] for at in np.linspace(0, len(frames) - 1, min(count, len(frames))).astype(int)]
