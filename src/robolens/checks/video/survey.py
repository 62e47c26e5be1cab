"""Looks into every video file. FFmpeg gets those in doubt, in a process that may die of them."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import partial

import numpy as np

from robolens.checks.video.description import Stream, check_description
from robolens.checks.video.files import check_presence, stopped_decoder
from robolens.checks.video.inspection import inspect_video, vouch_for
from robolens.checks.video.shots import VideoFile
from robolens.checks.video.windows import check_overlaps
from robolens.datasets.batching import by_size
from robolens.datasets.block import Part
from robolens.findings import Finding
from robolens.formats.lerobot.checks.video_paths import locate_videos
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts
from robolens.video.isolation import DecoderError, Isolation

_FILES_AT_ONCE = 32
_ROWS_AT_ONCE = 1 << 14


@dataclass(frozen=True)
class _Batch:
    """Some files, and the rows of those of their episodes whose timestamps aren't frame / fps."""

    files: Sequence[VideoFile]
    parts: Sequence[Part]


def survey_videos(
    dataset: LeRobotDataset, irregular: Collection[int], isolation: Isolation
) -> tuple[list[VideoFile], list[Finding]]:
    """The files that can be read, and what is wrong with any."""
    located, cases = locate_videos(dataset)
    cases += [case for file in located for case in check_overlaps(file, dataset.fps)]
    present, absences = check_presence(located)
    cases += absences
    lots = list(by_size(present, _rows, _ROWS_AT_ONCE, _FILES_AT_ONCE))
    batches = (_batch(dataset, lot, irregular) for lot in lots)
    work = partial(_inspect_batch, isolation, dataset.fps)
    results = (
        each for batch in map_parts(work, batches, "Reading videos", total=len(lots)) for each in batch
    )
    readable = []
    for file, (stream, found) in zip(present, results, strict=True):
        cases += found
        if stream:
            readable.append(file)
            camera = dataset.features[file.camera]
            cases += check_description(camera, stream, dataset.fps, file.episodes, file.name)
    return readable, cases


def _rows(file: VideoFile) -> int:
    return sum(shot.rows or 0 for shot in file.shots)


def _batch(dataset: LeRobotDataset, files: Sequence[VideoFile], irregular: Collection[int]) -> _Batch:
    ids = {id for file in files for id in file.episodes if id in irregular}
    return _Batch(files, dataset.parts(ids) if ids else ())


def _inspect_batch(
    isolation: Isolation, fps: float, batch: _Batch
) -> list[tuple[Stream | None, list[Finding]]]:
    timestamps = {
        id: block["timestamp"][rows].reshape(-1).astype(np.float64)
        for part in batch.parts
        for block in part.blocks(["timestamp"])
        for id, rows in block.spans()
    }
    results: list[tuple[Stream | None, list[Finding]]] = []
    for file in batch.files:
        its_own = {id: timestamps[id] for id in file.episodes if id in timestamps}
        if stream := vouch_for(file, fps, its_own):
            results.append((stream, []))
            continue
        try:
            results.append(isolation.call(inspect_video, file, fps, its_own))
        except DecoderError as error:
            results.append((None, [stopped_decoder(file, error)]))
    return results
