"""LeRobot's entries for cameras, from a sample of their pictures."""

import math
from collections.abc import Sequence
from functools import partial

import numpy as np

from robolens.datasets.arrays import ArrayDataset
from robolens.datasets.cameras import in_own_units
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.display import counted
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.stats.fields import dataset_statistics
from robolens.trainers.stats_file import JsonEntries, fields_of, parse_numbers

_PICTURES = 200
_EPISODES = 40
_PIXELS = 5_000  # of each picture. The others are skipped, since scaling down would narrow the spread.


def sample_cameras(
    dataset: Dataset, cameras: Sequence[str], fields: Sequence[str]
) -> tuple[JsonEntries, list[Finding]]:
    """The entry of each camera that has pictures: colour from 0 to 1, depth in its own unit."""
    entries, findings = {}, []
    for camera in cameras:
        if not (pictures := _sample_camera(dataset, camera)):
            findings.append(no_pictures_warning(camera))
            continue
        pixels = np.concatenate([each for each in pictures if each.shape[1] == pictures[0].shape[1]])
        statistics, _ = dataset_statistics(ArrayDataset([{"pixels": pixels[..., None, None]}], 1), fields)
        # LeRobot weighs datasets by their count when it resumes or merges, so that is every frame.
        entry = {name: values.tolist() for name, values in statistics["pixels"].items()}
        entries[camera] = entry | {"count": [dataset.frames]}
        message = f"The statistics of {camera} are from a sample of {counted(len(pictures), 'picture')}."
        findings.append(Finding("camera_sampled", "note", message, feature=camera))
    return entries, findings


def cameras_without_entry(dataset: Dataset, stored: JsonEntries) -> list[str]:
    """The cameras whose stored entry is missing, or is not finite numbers."""

    def is_usable(entry: JsonEntries) -> bool:
        fields = map(parse_numbers, entry.values())
        return {"mean", "std"} <= entry.keys() and all(f is not None and np.isfinite(f).all() for f in fields)

    return [camera for camera in dataset.cameras if not is_usable(fields_of(stored, camera))]


def outdated_cameras(subset: Subset, stored: JsonEntries) -> list[str]:
    """The cameras with pictures whose entry counts the frames that the dataset had before it changed.

    That is known where a numeric feature has the same outdated count. Any other count is of a sample.
    """
    counts = {key: fields_of(stored, key).get("count") for key in subset.features}
    current = (None, [subset.source.frames], [subset.frames])
    outdated = [counts[key] for key in subset.numeric_keys if counts[key] not in current]
    return [key for key in subset.cameras if counts[key] in outdated and has_pictures(subset, key)]


def has_pictures(dataset: Dataset, camera: str) -> bool:
    """Whether there is anything to sample."""
    return any(_sample_episode(dataset, camera, 1, episode) for episode in dataset.episodes)


def no_pictures_warning(camera: str) -> Finding:
    message = f"{camera} has no statistics, and none of its pictures can be read to sample them."
    remedy = "Fetch its videos and run `robolens norm lerobot` again: the trainer needs the entry."
    return Finding("stats_missing", "warning", message, feature=camera, remedy=remedy)


def _sample_camera(dataset: Dataset, camera: str) -> list[np.ndarray]:
    """From episodes spread over the dataset; from their neighbours if those have no pictures."""
    episodes = list(dataset.episodes)
    stride = math.ceil(len(episodes) / _EPISODES)
    for offset in range(stride):
        chosen = episodes[offset::stride]
        sample = partial(_sample_episode, dataset, camera, math.ceil(_PICTURES / len(chosen)))
        samples = map_parts(sample, chosen, "Sampling pictures", local=True)
        if pictures := [picture for of_episode in samples for picture in of_episode]:
            return pictures
    return []


def _sample_episode(dataset: Dataset, camera: str, count: int, episode: int) -> list[np.ndarray]:
    """Up to `count` evenly spaced pictures of an episode, each as some of its `[pixels, channels]`."""
    frames = (np.arange(count) + 0.5) * dataset.episodes[episode].length // count
    sampled = []
    with dataset.pictures(episode, camera) as pictures:
        for frame in dict.fromkeys(map(int, frames)):
            try:
                picture = pictures.picture(frame)
            except RobolensError:
                break
            step = max(1, math.isqrt(picture.shape[0] * picture.shape[1] // _PIXELS))
            grid = picture[::step, ::step].astype(np.float32)
            if picture.ndim == 3:
                pixels = grid.reshape(-1, 3) / 255
            else:
                pixels = in_own_units(grid.reshape(-1, 1), dataset.features[camera].declared)
            if np.isfinite(pixels).any():
                sampled.append(pixels)
    return sampled
