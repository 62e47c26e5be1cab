"""`check --deep`: decodes every picture, and judges each camera over all of its episodes."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from robolens.checks.deep.episode import check_black, check_decoding, check_leftover, check_repeats
from robolens.checks.deep.frozen import EpisodePauses, check_freezes, find_pauses
from robolens.checks.deep.lag import check_lags, estimate_lags, fit_lags
from robolens.checks.deep.thumbnails import Footage, measure_footage
from robolens.checks.images import cameras_without_video, describe_missing, inspect_images
from robolens.checks.videos import CameraCheck, decoder_failure, inspect_videos, open_decoder_pool
from robolens.datasets.batching import by_size
from robolens.datasets.block import Part
from robolens.datasets.check import CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.datasets.video_files import VideoFile
from robolens.errors import MissingPictureError
from robolens.findings import Finding
from robolens.formats.format import format_of
from robolens.parallel import map_parts
from robolens.registry import register
from robolens.video.isolation import DecoderError, DecoderPool
from robolens.video.pictures import NoPictures, Pictures, VideoWindow
from robolens.video.probe import probe_video
from robolens.video.timing import NO_PICTURE, row_positions
from robolens.video.video_pictures import VideoPictures

_MOST_FRAMES = 4096
_FEWEST_BATCHES = 32

Cameras = Mapping[int, Sequence[VideoFile | str]]
"""Each episode's cameras: a video file with only that episode's window, or the key of a camera of images."""


@dataclass(frozen=True)
class EpisodeAnalysis:
    """The `findings` that one episode alone shows, and the figures to compare with other episodes."""

    footage: Footage
    findings: list[Finding]
    pauses: EpisodePauses
    residuals: np.ndarray | None


@register
class PictureCheck(CameraCheck):
    name, label, order = "pictures", "Decoded pictures", 60
    mended_by_verdict = (
        "frozen_picture",
        "black_picture",
        "black_first_picture",
        "leftover_picture",
        "video_lag",
    )

    def is_wanted(self, context: CheckContext) -> bool:
        return context.deep and super().is_wanted(context)

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        previous: dict[str, Footage] = {}
        pauses: dict[str, dict[int, EpisodePauses]] = {}
        residuals: dict[str, dict[int, np.ndarray | None]] = {}
        for each in _analyze_episodes(context):
            if isinstance(each, Finding):
                yield each
                continue
            yield from each.findings
            camera, episode = each.footage.camera, each.footage.episode
            if camera in previous:
                yield from check_leftover(each.footage, previous[camera])
            previous[camera] = each.footage
            pauses.setdefault(camera, {})[episode] = each.pauses
            residuals.setdefault(camera, {})[episode] = each.residuals
        for camera in previous:
            usual, unusual = estimate_lags(residuals[camera])
            yield from check_lags(camera, usual, unusual, context.dataset.fps)
            yield from check_freezes(camera, pauses[camera], dict.fromkeys(pauses[camera], usual) | unusual)


def _analyze_episodes(context: CheckContext) -> Iterator[EpisodeAnalysis | Finding]:
    """The analyses by rising episode, and a finding for each file that stops the decoder."""
    dataset, videos = context.dataset, {file.name: file for file in context.shared(inspect_videos)[0]}
    cameras: dict[int, list[VideoFile | str]] = {id: [] for id in context.selection.episodes}
    for file in videos.values():
        for window in (each for each in file.windows if each.episode in cameras):
            cameras[window.episode].append(replace(file, windows=[window]))
    no_video = {(f.episode, f.feature) for f in context.shared(inspect_images) if f.check == "missing_video"}
    images = [pair for pair in context.shared(cameras_without_video) if pair not in no_video]
    for id, camera in images:
        cameras[id].append(camera)
    at_once = min(context.subset.frames // _FEWEST_BATCHES, _MOST_FRAMES)
    batches = list(by_size(filter(cameras.get, cameras), lambda id: dataset.episodes[id].length, at_once))
    failed: set[str] = set()

    def job(ids: list[int]) -> tuple[Sequence[Part], Cameras]:
        usable = {id: [c for c in cameras[id] if isinstance(c, str) or c.name not in failed] for id in ids}
        return dataset.parts(ids), usable

    state, action = find_keys(dataset)
    embodiment = context.embodiment
    state_key = embodiment.states[0].feature if embodiment and embodiment.states else state or action
    keys = [key for key in (state_key, "timestamp") if key and key in dataset.numeric_keys]
    pool = context.shared(open_decoder_pool)
    work = partial(_analyze_batch, pool, dataset if images else None, keys, state_key, dataset.fps)
    # Only this process can read the images of a dataset that is in memory, or whose format is a plug-in.
    local = bool(images) and not ((format := format_of(dataset)) and format.is_built_in)
    results = map_parts(work, map(job, batches), "Decoding pictures", total=len(batches), local=local)
    for analyses, failures in results:
        yield from (decoder_failure(videos[name], failures[name]) for name in failures if name not in failed)
        failed |= failures.keys()
        yield from analyses


def _analyze_batch(
    pool: DecoderPool,
    dataset: Dataset | None,
    keys: list[str],
    state_key: str | None,
    fps: float,
    job: tuple[Sequence[Part], Cameras],
) -> tuple[list[EpisodeAnalysis], dict[str, DecoderError]]:
    """The analyses by rising episode, and the files that stopped the decoder. Only images need `dataset`."""
    parts, cameras = job
    analyses, failures = [], {}
    for block in (block for part in parts for block in part.blocks(keys)):
        for id, rows in block.spans():
            frames = rows.stop - rows.start
            state = block[state_key][rows] if state_key else np.zeros((frames, 1))
            times = block.flat("timestamp")[rows, 0] if "timestamp" in keys else np.arange(frames) / fps
            for each in cameras[id]:
                if isinstance(each, str):
                    assert dataset
                    analyses.append(_analyze(id, each, state, fps, partial(dataset.pictures, id, each)))
                elif each.name not in failures:
                    window = each.windows[0].window
                    try:
                        analyses.append(pool.call(analyze_video, id, each.camera, state, fps, window, times))
                    except DecoderError as error:
                        failures[each.name] = error
    return sorted(analyses, key=lambda each: each.footage.episode), failures


def analyze_video(
    episode: int, camera: str, state: np.ndarray, fps: float, window: VideoWindow, timestamps: np.ndarray
) -> EpisodeAnalysis:
    """This runs in a child process. `state` is `[frames, ...]`, and `timestamps` is `[frames]` seconds."""
    try:
        expected = row_positions(probe_video(window.path), window, timestamps, fps) != NO_PICTURE
    except MissingPictureError:  # the file has changed since it was inspected
        expected = True
    return _analyze(episode, camera, state, fps, partial(VideoPictures, window, timestamps, fps), expected)


def _analyze(
    episode: int,
    camera: str,
    state: np.ndarray,
    fps: float,
    open_pictures: Callable[[], Pictures],
    expected: np.ndarray | bool = True,
) -> EpisodeAnalysis:
    try:
        footage = measure_footage(episode, camera, fps, state, open_pictures())
    except Exception as error:  # a plug-in's dataset may raise anything
        footage = measure_footage(episode, camera, fps, state, NoPictures(describe_missing(error)))
    findings = [*check_decoding(footage, expected), *check_black(footage), *check_repeats(footage)]
    return EpisodeAnalysis(footage, findings, find_pauses(footage), fit_lags(footage))
