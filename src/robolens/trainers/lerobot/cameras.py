"""LeRobot's entries for cameras, from a sample of their pictures."""

import math
from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from robolens.datasets.arrays import ArrayDataset
from robolens.datasets.cameras import in_own_units
from robolens.datasets.dataset import Dataset
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.parallel import map_parts
from robolens.stats.engine import summarize_transforms
from robolens.stats.fields import quantiles_of, statistics_of
from robolens.stats.transforms import Column
from robolens.trainers.record import entries_to_extend
from robolens.trainers.stats_file import JsonEntries, StatsFile, fields_of, parse_numbers

_PICTURES = 200
_EPISODES = 40
_PIXELS = 5_000  # of each picture. The others are skipped, since scaling down would narrow the spread.


def sample_cameras(file: StatsFile, fields: Sequence[str]) -> tuple[JsonEntries, list[Finding]]:
    """An entry for each camera whose stored one is unusable or outdated. Colour is from 0 to 1.

    An entry is outdated if a numeric feature has the same outdated count. Any other count is of a sample.
    """
    [subset], stored = file.subsets, entries_to_extend(file)
    counts = {key: fields_of(stored, key).get("count") for key in subset.features}
    current = (None, [subset.source.frames], [subset.frames])
    outdated = [counts[key] for key in subset.numeric_keys if counts[key] not in current]
    entries, findings = {}, []
    for camera in subset.cameras:
        is_usable = _is_usable(fields_of(stored, camera))
        if is_usable and counts[camera] not in outdated:
            continue
        if not (pictures := _sample_camera(subset, camera)):
            findings += [] if is_usable else [_no_pictures_warning(camera)]
            continue
        pixels = np.concatenate([each for each in pictures if each.shape[1] == pictures[0].shape[1]])
        parts = ArrayDataset([{camera: pixels[..., None, None]}], 1).parts()
        summaries, _ = summarize_transforms(parts, {camera: Column(camera)}, quantiles_of(fields))
        entry = {name: values.tolist() for name, values in statistics_of(summaries[camera], fields).items()}
        # LeRobot weighs datasets by their count when it resumes or merges, so that is every frame.
        entries[camera] = entry | {"count": [subset.frames]}
        message = f"The statistics of {camera} are from a sample of {pluralize(len(pictures), 'picture')}."
        findings.append(Finding("camera_sampled", "note", message, feature=camera))
    return entries, findings


def missing_entry_findings(file: StatsFile) -> Iterator[Finding]:
    """For a check: the cameras that have no usable entry in a stored file."""
    [subset], stored = file.subsets, file.stored_entries()
    for camera in subset.cameras if stored else ():
        if _is_usable(fields_of(stored, camera)):
            continue
        if any(_sample_episode(subset, camera, 1, episode) for episode in subset.episodes):
            message = f"{camera} in {file.path.name} is missing, or isn't finite numbers."
            yield file.fault("stats_missing", "error", message, feature=camera)
        else:
            yield _no_pictures_warning(camera)


def _is_usable(entry: JsonEntries) -> bool:
    fields = map(parse_numbers, entry.values())
    return {"mean", "std"} <= entry.keys() and all(f is not None and np.isfinite(f).all() for f in fields)


def _no_pictures_warning(camera: str) -> Finding:
    message = f"{camera} has no statistics, and none of its pictures can be read to sample them."
    remedy = "Fetch its videos and write the statistics again: the trainer needs the entry."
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
