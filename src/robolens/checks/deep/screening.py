"""Decodes every picture of a dataset, and judges each camera over all its episodes."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path
from typing import Any
from uuid import uuid4

import numpy as np

from robolens.checks.deep.frozen import FrozenJudge
from robolens.checks.deep.lag import LagJudge
from robolens.checks.deep.leftover import Ends, check_leftover
from robolens.checks.deep.viewing import Viewing, view, view_video
from robolens.checks.video.files import stopped_decoder
from robolens.checks.video.shots import Shot, VideoFile
from robolens.datasets.batching import by_size
from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.findings import Finding
from robolens.formats.opening import open_dataset
from robolens.parallel import map_parts
from robolens.video.isolation import DecoderError, Isolation

_MOST_FRAMES = 4096
_LEAST_BATCHES = 32


class _Stills:
    """A dataset for its stored images. A Dask worker is sent only its place, and opens it once a run."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset: Dataset | None = dataset
        self._place = (dataset.root, uuid4().hex)

    def __getstate__(self) -> dict[str, Any]:
        return {"_dataset": None, "_place": self._place}

    @property
    def dataset(self) -> Dataset:
        return self._dataset or _opened(*self._place)


@lru_cache(maxsize=1)
def _opened(root: Path, run: str) -> Dataset:
    return open_dataset(root)


@dataclass(frozen=True)
class _Batch:
    """Some episodes' rows, and for each of them its cameras: a file with just that shot, or stills."""

    parts: Sequence[Part]
    cameras: Mapping[int, Sequence[VideoFile | str]]


def screen_pictures(
    dataset: Dataset,
    state_key: str | None,
    videos: Sequence[VideoFile],
    skipped: Collection[tuple[int, str | None]],
    isolation: Isolation,
) -> Iterator[Finding]:
    """`videos` are the files that can be read; `skipped` has episodes and cameras known to lack stills."""
    shots: dict[int, list[tuple[VideoFile, Shot]]] = {}
    for file in videos:
        for shot in file.shots:
            shots.setdefault(shot.episode, []).append((file, shot))
    stills = [key for key in dataset.cameras if dataset.features[key].dtype == "image"]
    filmed = [id for id in dataset.episodes if stills or id in shots]
    enough = min(dataset.frames // _LEAST_BATCHES, _MOST_FRAMES)
    lots = list(by_size(filmed, lambda id: dataset.episodes[id].length, enough))
    failed: set[str | None] = set()

    def cameras_of(id: int) -> list[VideoFile | str]:
        files = [
            VideoFile(f.camera, f.name, f.path, [s]) for f, s in shots.get(id, ()) if f.name not in failed
        ]
        return [*files, *(key for key in stills if (id, key) not in skipped)]

    batches = (_Batch(dataset.parts(lot), {id: cameras_of(id) for id in lot}) for lot in lots)
    keys = [key for key in (state_key, "timestamp") if key and key in dataset.numeric_keys]
    work = partial(_view_batch, isolation, _Stills(dataset), keys, state_key, dataset.fps)
    frozen = {camera: FrozenJudge(camera) for camera in dataset.cameras}
    lagging = {camera: LagJudge(camera, dataset.fps) for camera in dataset.cameras}
    latest: dict[str, Ends] = {}
    by_name = {file.name: file for file in videos}
    for viewings, failures in map_parts(work, batches, "Decoding pictures", total=len(lots)):
        yield from (
            stopped_decoder(by_name[name], error) for name, error in failures.items() if name not in failed
        )
        failed |= failures.keys()
        for each in viewings:
            yield from each.cases
            if each.camera in latest:
                yield from check_leftover(each.ends, latest[each.camera], each.episode, each.camera)
            latest[each.camera] = each.ends
            frozen[each.camera].add(each.episode, each.pauses)
            lagging[each.camera].add(each.episode, each.misfits)
    for camera in latest:
        usual, odd = lagging[camera].lags()
        yield from lagging[camera].cases(usual, odd)
        yield from frozen[camera].cases(dict.fromkeys(dataset.episodes, usual) | odd)


def _view_batch(
    isolation: Isolation, stills: _Stills, keys: list[str], state_key: str | None, fps: float, batch: _Batch
) -> tuple[list[Viewing], dict[str, DecoderError]]:
    """The viewings by rising episode, and the files that stopped the decoder."""
    viewings, failures = [], {}
    for block in (block for part in batch.parts for block in part.blocks(keys)):
        for id, rows in block.spans():
            frames = rows.stop - rows.start
            state = block[state_key][rows] if state_key else np.zeros((frames, 1))
            times = block.flat("timestamp")[rows, 0] if "timestamp" in keys else np.arange(frames) / fps
            for camera in batch.cameras[id]:
                if isinstance(camera, str):
                    pictures = stills.dataset.pictures(id, camera)
                    viewings.append(view(id, camera, state, fps, pictures, np.ones(frames, bool)))
                elif camera.name not in failures:
                    window = camera.shots[0].window
                    try:
                        viewings.append(
                            isolation.call(view_video, id, camera.camera, state, fps, window, times)
                        )
                    except DecoderError as error:
                        failures[camera.name] = error
    return sorted(viewings, key=lambda each: each.episode), failures
