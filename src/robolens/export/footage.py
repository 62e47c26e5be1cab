"""A camera's video files, from one clip for each episode."""

import shutil
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass
from fractions import Fraction
from pathlib import Path
from typing import Any, Protocol

import av
import numpy as np

from robolens.datasets.pictures.decoder import Decoder
from robolens.datasets.pictures.probe import probe_video
from robolens.datasets.pictures.source import VideoWindow
from robolens.datasets.pictures.video import VideoPictures
from robolens.errors import MissingPictureError, RobolensError
from robolens.export.blueprint import VIDEO_FILE_MB, Blueprint
from robolens.export.encoding import encode, encoders_for
from robolens.export.figures import CameraFigures, sampled_frames, thinned
from robolens.export.runs import Run, find_run, join
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.trainers.depth import camera_info, is_depth

# LeRobot compares times in float32, whose steps pass its tolerance of 0.1 ms at 1,024 seconds.
_LONGEST_FILE_SECONDS = 1000
_LONGEST_KEYFRAME_GAP = 30
# LeRobot seeks past the pictures that lead up to an open group's keyframe; newer releases manage one.
_SEEKABLE_LEADING = {"v2.1": 0, "v3.0": 1}


class Clip(Protocol):
    """One camera's pictures for one episode, wherever they come from."""

    def __call__(self, spare: Path, blueprint: Blueprint) -> Run:
        """The pictures as a run. If they must be encoded first, that goes to the file `spare`."""


@dataclass(frozen=True)
class Excerpt:
    """The pictures at `positions` of a video file: copied where they stand alone, else encoded afresh."""

    path: Path
    positions: range | np.ndarray
    lossless: bool = False

    def __call__(self, spare: Path, blueprint: Blueprint) -> Run:
        run = find_run(self.path, self.positions) if isinstance(self.positions, range) else None
        if run and run.leading <= _SEEKABLE_LEADING[blueprint.format]:
            return run
        probe = probe_video(self.path)
        encoders = encoders_for(probe.codec, lossless=self.lossless or probe.is_depth)
        gap = int(np.clip(round(len(probe) / max(1, len(probe.keyframes))), 2, _LONGEST_KEYFRAME_GAP))
        with closing(Decoder(self.path, probe)) as decoder:
            frames = (decoder.frame(int(position)) for position in self.positions)
            encode(frames, spare, blueprint.rate, encoders, gap)
        return whole_file(spare, len(self.positions))


@dataclass(frozen=True)
class Footage:
    """A camera as it was written.

    Attributes:
        entry: Its feature in `info.json`.
        places: For each episode, its file's number and its first picture there.
        encoded: The episodes that could not be copied.
        findings: What the files leave behind or change, with the copy's episode ids.
    """

    entry: dict[str, Any]
    places: list[tuple[int, int]]
    figures: CameraFigures
    encoded: list[int]
    findings: Sequence[Finding] = ()


def whole_file(path: Path, pictures: int) -> Run:
    """A file that was just encoded, once it is seen to hold all its pictures."""
    if len(probe_video(path)) != pictures or (run := find_run(path, range(pictures))) is None:
        raise RobolensError("The encoder did not give one picture a frame. Install PyAV's wheel from PyPI.")
    return run


def write_footage(folder: Path, blueprint: Blueprint, camera: str, clips: Sequence[Clip]) -> Footage:
    """Write the camera's files under `folder`."""
    entry, rate = blueprint.features[camera], blueprint.rate
    scratch = folder / "scratch"
    scratch.mkdir()

    def prepare(episode: int) -> tuple[Run, list[np.ndarray]]:
        try:
            run = clips[episode](scratch / f"{episode}.mp4", blueprint)
            return run, _samples(run, entry)
        except OSError:
            raise  # FFmpeg's "no space left" is both
        except (MissingPictureError, av.FFmpegError) as error:
            source = getattr(clips[episode], "path", camera)
            raise RobolensError(
                f"{source} cannot be copied: {error} Mark its episodes drop, or give --no-videos."
            ) from error

    runs, figures = [], CameraFigures(len(clips))
    for run, samples in map_parts(prepare, range(len(clips)), f"Cutting {camera}", local=True):
        runs.append(run)
        figures.add(samples)

    groups = list(_grouped(runs, rate)) if blueprint.shares_files else [[run] for run in runs]
    paths = [folder / blueprint.video_file(camera, number) for number in range(len(groups))]
    for parent in {path.parent for path in paths}:
        parent.mkdir(parents=True, exist_ok=True)
    files = range(len(groups))
    list(map_parts(lambda at: join(groups[at], paths[at], rate), files, f"Writing {camera}", local=True))
    shutil.rmtree(scratch)
    places = [
        (number, int(start))
        for number, group in enumerate(groups)
        for start in np.cumsum([0, *(len(run.positions) for run in group[:-1])])
    ]
    encoded = [episode for episode, run in enumerate(runs) if run.path.parent == scratch]
    return Footage(_described(entry, paths[0], blueprint.fps), places, figures, encoded)


def _grouped(runs: Sequence[Run], rate: Fraction) -> Iterator[list[Run]]:
    group: list[Run] = []
    size = pictures = 0
    for run in runs:
        size, pictures = size + run.size, pictures + len(run.positions)
        full = size > VIDEO_FILE_MB << 20 or pictures > _LONGEST_FILE_SECONDS * rate
        if group and (full or run.kind != group[0].kind):
            yield group
            group, size, pictures = [], run.size, len(run.positions)
        group.append(run)
    yield group


def _samples(run: Run, entry: Mapping[str, Any]) -> list[np.ndarray]:
    probe = probe_video(run.path)
    with VideoPictures(VideoWindow(run.path), probe.times, probe.fps or 1) as pictures:
        frames = sampled_frames(len(run.positions))
        return [thinned(pictures.picture(run.positions[frame]), entry) for frame in frames]


def _described(entry: Mapping[str, Any], path: Path, fps: float) -> dict[str, Any]:
    """The entry as the file bears it out, keeping what only the entry can say."""
    probe = probe_video(path)
    info, channels = camera_info(entry), 1 if probe.is_depth else 3
    marker = "is_depth_map" if "is_depth_map" in info else "video.is_depth_map"
    info |= {
        "video.height": probe.height,
        "video.width": probe.width,
        "video.channels": channels,
        "video.codec": probe.codec,
        "video.pix_fmt": probe.pixel_format,
        "video.fps": fps,
        marker: probe.is_depth or is_depth(entry),
    }
    shape = {"shape": [probe.height, probe.width, channels], "names": ["height", "width", "channels"]}
    kept = {name: value for name, value in entry.items() if name != "video_info"}
    return kept | shape | {"info": {"has_audio": False} | info}
