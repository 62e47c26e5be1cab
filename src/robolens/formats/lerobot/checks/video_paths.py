"""Which video file holds which episodes, and the files that are not where the metadata says."""

from collections.abc import Sequence
from functools import partial
from pathlib import Path

from robolens.checks.video.shots import Shot, VideoFile
from robolens.datasets.batching import by_count
from robolens.errors import RobolensError
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.layout import walk_files
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts
from robolens.video.pictures import VideoWindow

_EPISODES_AT_ONCE = 64
_SUFFIXES = (".mp4", ".mkv", ".avi", ".mov", ".webm")

_NOWHERE = Fault(
    "missing_video",
    "error",
    "{feature} has no video for {}",
    "Restore the episode table and the videos from the original, or drop those episodes.",
)
_MISPLACED = Fault(
    "video_pointer",
    "error",
    "The metadata points to the wrong file for {feature} of {}",
    'Correct "video_path" in meta/info.json, or move the files to where it says.',
)
_UNLISTED = Fault(
    "unlisted_video",
    "warning",
    "There are videos that no episode or camera claims",
    "Remove them if they are left over. Otherwise an episode or a camera is missing from the metadata.",
)


def locate_videos(dataset: LeRobotDataset) -> tuple[list[VideoFile], list[Finding]]:
    """The files that the episodes need. Those of a dataset on the Hub are fetched."""
    cameras = [key for key, feature in dataset.features.items() if feature.dtype == "video"]
    ids = sorted({*dataset.episodes, *dataset.listed}) if cameras else []
    batches = by_count(ids, _EPISODES_AT_ONCE)
    files: dict[tuple[str, Path], VideoFile] = {}
    cases = []
    for found in map_parts(partial(_windows, dataset, cameras), batches, "Finding videos", local=True):
        for id, camera, window in found:
            rows = dataset.episodes[id].length if id in dataset.episodes else None
            if isinstance(window, str):
                if rows and id in dataset.listed:
                    cases.append(_NOWHERE.of(camera).at((id,), window))
                continue
            if (file := files.get((camera, window.path))) is None:
                name = "/".join(window.path.parts[len(dataset.root.parts) :])
                file = files[camera, window.path] = VideoFile(camera, name, window.path)
                fields = dataset.listed[id].fields if id in dataset.listed else {}
                if name != (declared := dataset.layout.video_files(id, fields, camera)[0]):
                    detail = f"{declared} declared, found at {name}"
                    cases.append(_MISPLACED.of(camera).at((id,), detail, path=name))
            file.shots.append(Shot(id, window, rows))
    claimed = {file.name for file in files.values()}
    if not cases and dataset.listed:  # with the pointers in doubt, there is no telling what is claimed
        unlisted = sorted(set(walk_files(dataset.root, "videos", _SUFFIXES)) - claimed)
        cases += [_UNLISTED.at((), name, path=name) for name in unlisted]
    return [file for file in files.values() if file.episodes], cases


def _windows(
    dataset: LeRobotDataset, cameras: Sequence[str], ids: Sequence[int]
) -> list[tuple[int, str, VideoWindow | str]]:
    """Each window, or why there is none."""
    return [(id, camera, _window(dataset, id, camera)) for id in ids for camera in cameras]


def _window(dataset: LeRobotDataset, episode: int, camera: str) -> VideoWindow | str:
    try:
        return dataset.video_window(episode, camera) or "the episode table names no file and time"
    except RobolensError as error:
        return str(error).rstrip(".")
