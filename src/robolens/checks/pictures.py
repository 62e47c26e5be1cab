"""`check --deep`: decodes every picture, and judges each camera over all of its episodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from robolens.checks.deep.episode import EpisodeAnalysis, analyze_pictures, analyze_video
from robolens.checks.deep.frozen import FreezeDetector
from robolens.checks.deep.lag import LagEstimator
from robolens.checks.deep.leftover import EpisodeEnds, check_leftover
from robolens.checks.images import cameras_without_video, inspect_images
from robolens.checks.videos import CameraCheck, decoder_failure, inspect_videos, open_decoder_pool
from robolens.datasets.batching import by_size
from robolens.datasets.block import Part
from robolens.datasets.check import CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.datasets.video_files import VideoFile
from robolens.findings import Finding
from robolens.formats.format import format_of
from robolens.formats.opening import open_dataset
from robolens.parallel import map_parts
from robolens.registry import register
from robolens.video.isolation import DecoderError, DecoderPool

_MOST_FRAMES = 4096
_FEWEST_BATCHES = 32


@dataclass(frozen=True)
class _DecodingJob:
    """Some episodes' rows, and each one's cameras: a file with only its window, or the key of images."""

    parts: Sequence[Part]
    cameras: Mapping[int, Sequence[VideoFile | str]]


@register
class PictureCheck(CameraCheck):
    name, label, order = "pictures", "Decoded pictures", 60

    def is_wanted(self, context: CheckContext) -> bool:
        return context.deep

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        dataset = context.dataset
        freezes = {camera: FreezeDetector(camera) for camera in dataset.cameras}
        lags = {camera: LagEstimator(camera, dataset.fps) for camera in dataset.cameras}
        previous: dict[str, EpisodeEnds] = {}
        for each in _analyze_episodes(context):
            if isinstance(each, Finding):
                yield each
                continue
            yield from each.findings
            if each.camera in previous:
                yield from check_leftover(each.ends, previous[each.camera], each.episode, each.camera)
            previous[each.camera] = each.ends
            freezes[each.camera].add(each.episode, each.pauses)
            lags[each.camera].add(each.episode, each.residuals)
        for camera in previous:
            usual, unusual = lags[camera].estimate()
            yield from lags[camera].findings(usual, unusual)
            yield from freezes[camera].findings(dict.fromkeys(dataset.episodes, usual) | unusual)


def _analyze_episodes(context: CheckContext) -> Iterator[EpisodeAnalysis | Finding]:
    """The analyses by rising episode, and a finding for each file that stops the decoder."""
    dataset, videos = context.dataset, context.shared(inspect_videos)[0]
    cameras: dict[int, list[VideoFile | str]] = {id: [] for id in context.selection.episodes}
    for file in videos:
        for window in (each for each in file.windows if each.episode in cameras):
            cameras[window.episode].append(replace(file, windows=[window]))
    no_video = {(f.episode, f.feature) for f in context.shared(inspect_images) if f.check == "missing_video"}
    images = [pair for pair in context.shared(cameras_without_video) if pair not in no_video]
    for id, camera in images:
        cameras[id].append(camera)
    frames_at_once = min(context.subset.frames // _FEWEST_BATCHES, _MOST_FRAMES)
    batches = list(
        by_size(filter(cameras.get, cameras), lambda id: dataset.episodes[id].length, frames_at_once)
    )
    failed: set[str] = set()

    def job(ids: list[int]) -> _DecodingJob:
        usable = {id: [c for c in cameras[id] if isinstance(c, str) or c.name not in failed] for id in ids}
        return _DecodingJob(dataset.parts(ids), usable)

    state, action = find_keys(dataset)
    embodiment = context.embodiment
    state_key = embodiment.states[0].feature if embodiment and embodiment.states else state or action
    keys = [key for key in (state_key, "timestamp") if key and key in dataset.numeric_keys]
    pool, by_name = context.shared(open_decoder_pool), {file.name: file for file in videos}
    work = partial(_analyze_batch, pool, _DatasetReference(dataset), keys, state_key, dataset.fps)
    # Only this process can read the images of a dataset that is in memory, or whose format is a plug-in.
    local = bool(images) and not ((format := format_of(dataset)) and format.is_built_in)
    for analyses, failures in map_parts(
        work, map(job, batches), "Decoding pictures", total=len(batches), local=local
    ):
        yield from (decoder_failure(by_name[name], failures[name]) for name in failures if name not in failed)
        failed |= failures.keys()
        yield from analyses


class _DatasetReference:
    """Gives the dataset when it is called. A Dask worker is sent only the path, and opens it once a run."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset, self._run = dataset, uuid4().hex

    def __call__(self) -> Dataset:
        return self._dataset

    def __reduce__(self) -> tuple[Any, ...]:
        return partial, (_open_once, self._dataset.root, self._run)


@lru_cache(maxsize=1)
def _open_once(root: Path, run: str) -> Dataset:
    return open_dataset(root)


def _analyze_batch(
    pool: DecoderPool,
    dataset: Callable[[], Dataset],
    keys: list[str],
    state_key: str | None,
    fps: float,
    job: _DecodingJob,
) -> tuple[list[EpisodeAnalysis], dict[str, DecoderError]]:
    """The analyses by rising episode, and the files that stopped the decoder."""
    analyses, failures = [], {}
    for block in (block for part in job.parts for block in part.blocks(keys)):
        for id, rows in block.spans():
            frames = rows.stop - rows.start
            state = block[state_key][rows] if state_key else np.zeros((frames, 1))
            times = block.flat("timestamp")[rows, 0] if "timestamp" in keys else np.arange(frames) / fps
            for camera in job.cameras[id]:
                if isinstance(camera, str):
                    analyses.append(
                        analyze_pictures(id, camera, state, fps, partial(dataset().pictures, id, camera))
                    )
                elif camera.name not in failures:
                    window = camera.windows[0].window
                    try:
                        analyses.append(
                            pool.call(analyze_video, id, camera.camera, state, fps, window, times)
                        )
                    except DecoderError as error:
                        failures[camera.name] = error
    return sorted(analyses, key=lambda each: each.episode), failures
