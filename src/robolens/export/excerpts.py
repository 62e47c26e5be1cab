"""Which pictures of which video files the kept frames show."""

from collections import defaultdict
from collections.abc import Sequence
from functools import partial

import numpy as np

from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.datasets.pictures.container import UnreadableVideoError
from robolens.datasets.pictures.matching import NO_PICTURE, row_positions, window_positions
from robolens.datasets.pictures.probe import probe_video
from robolens.datasets.selection import Selection
from robolens.display import episodes_named, id_ranges
from robolens.errors import RobolensError
from robolens.export.footage import Excerpt
from robolens.parallel import map_parts
from robolens.trainers.depth import is_depth


def find_excerpts(
    dataset: LeRobotDataset, selection: Selection, cameras: Sequence[str]
) -> dict[str, list[Excerpt]]:
    """For each camera, an excerpt for each episode; or an error that names all those that have none."""
    excerpts: dict[str, list[Excerpt]] = {camera: [] for camera in cameras}
    lacking: dict[tuple[str, str], list[int]] = defaultdict(list)
    for camera in cameras:
        work = partial(_excerpt, dataset, selection, camera)
        found = map_parts(work, selection.episodes, f"Finding {camera}", local=True)
        for id, excerpt in zip(selection.episodes, found, strict=True):
            if isinstance(excerpt, str):
                lacking[camera, excerpt].append(id)
            else:
                excerpts[camera].append(excerpt)
    if lacking:
        raise RobolensError(_refusal(dataset, selection, lacking))
    return excerpts


def _excerpt(dataset: LeRobotDataset, selection: Selection, camera: str, id: int) -> Excerpt | str:
    """The excerpt, or what is wrong with the video."""
    if (window := dataset.video_window(id, camera)) is None:
        return "is missing"
    try:
        probe = probe_video(window.path)
    except UnreadableVideoError as error:
        return error.problem
    length = dataset.episodes[id].length
    first, last = selection.trims.get(id, (0, length - 1))
    times = np.arange(length) / dataset.fps
    if len(window_positions(probe, window, dataset.fps)) != length and "timestamp" in dataset.numeric_keys:
        times = dataset.read(id, ["timestamp"])["timestamp"].reshape(length, -1)[:, 0]
    positions = row_positions(probe, window, times, dataset.fps)[first : last + 1]
    if (positions == NO_PICTURE).any():
        return "is cut short" if probe.cut_short else "has no picture for some kept frames"
    in_order = range(int(positions[0]), int(positions[-1]) + 1) if (np.diff(positions) == 1).all() else None
    return Excerpt(window.path, in_order or positions, lossless=is_depth(dataset.features[camera].declared))


def _refusal(dataset: LeRobotDataset, selection: Selection, lacking: dict[tuple[str, str], list[int]]) -> str:
    lines = [
        f"The video of {c} {problem} for {episodes_named(ids)}." for (c, problem), ids in lacking.items()
    ]
    affected = {id for ids in lacking.values() for id in ids}
    faulty = {camera for camera, _ in lacking}
    ways = []
    if len(affected) < len(selection.episodes):
        ids = id_ranges(affected, most=200).replace(", ", ",")
        ways.append(f"leave them out (robolens mark DATASET {ids} drop)")
    if sound := [camera for camera in dataset.cameras if camera not in faulty]:
        ways.append(f"take only other cameras (--camera {sound[0]})")
    return " ".join([*lines, f"Restore the files, {''.join(f'{way}, ' for way in ways)}or give --no-videos."])
