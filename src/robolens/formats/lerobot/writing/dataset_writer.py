"""The one LeRobot writer. It holds an episode at a time."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.errors import CancelledError, MissingPictureError, RobolensError
from robolens.findings import Findings
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import CHUNK_SIZE, DATA_FILE_MB, VIDEO_FILE_MB, Blueprint
from robolens.formats.lerobot.writing.metadata_writer import Entry, write_listing
from robolens.formats.lerobot.writing.row_writer import BOOKKEEPING_TYPES, RowFiles, Rows, numbered
from robolens.formats.lerobot.writing.statistics import (
    QUANTILES,
    CameraFigures,
    Figures,
    episode_figures,
    sampled_frames,
    thinned,
)
from robolens.formats.lerobot.writing.video_writer import Clip, Footage, has_shape, write_footage
from robolens.limits import DIMENSIONS
from robolens.parallel import settings
from robolens.stats.engine import summarize_transforms
from robolens.stats.transforms import Column, LastAxis
from robolens.video.stills import decode_still


@dataclass(frozen=True)
class Written:
    """`findings` tell of values in the copy that its statistics leave out."""

    frames: int
    footage: Mapping[str, Footage]
    findings: Findings


@dataclass
class _Gathered:
    """What is learnt while the rows go by."""

    stills: dict[str, CameraFigures]
    shapes: dict[str, tuple[int, ...]] = field(default_factory=dict)
    lengths: list[int] = field(default_factory=list)
    frames: int = 0


def write_lerobot(
    folder: Path,
    blueprint: Blueprint,
    count: int,
    episodes: Iterable[Rows],
    clips: Mapping[str, Sequence[Clip]],
) -> Written:
    """Fill the empty `folder` with `count` episodes. `clips` has one for each, for each video camera."""
    footage = {camera: write_footage(folder, blueprint, camera, clips[camera]) for camera in clips}
    images = [key for key, entry in blueprint.features.items() if entry["dtype"] == "image"]
    gathered = _Gathered({key: CameraFigures(count) for key in images})
    meta = folder / "meta"
    meta.mkdir(exist_ok=True)
    write_listing(meta, blueprint, _entries(folder, blueprint, count, episodes, footage, gathered))
    write_json(meta / "info.json", _info(blueprint, count, footage, gathered))

    pa.default_memory_pool().release_unused()  # or the last episode counts twice in the next pass
    figures, findings = _exact_figures(folder, blueprint)
    figures |= {camera: each.figures.of_all(gathered.lengths) for camera, each in footage.items()}
    figures |= {camera: each.of_all(gathered.lengths) for camera, each in gathered.stills.items()}
    stats = {key: {name: values.tolist() for name, values in each.items()} for key, each in figures.items()}
    write_json(meta / "stats.json", stats)
    return Written(gathered.frames, footage, findings)


def _entries(
    folder: Path,
    blueprint: Blueprint,
    count: int,
    episodes: Iterable[Rows],
    footage: Mapping[str, Footage],
    gathered: _Gathered,
) -> Iterator[Entry]:
    """Write each episode's rows, and yield its entry for the episode table."""
    cameras = {camera: each.figures for camera, each in footage.items()} | gathered.stills
    with closing(RowFiles(folder, blueprint)) as files:
        for episode, rows in enumerate(_with_progress(episodes, count)):
            span = range(gathered.frames, gathered.frames + len(rows.task_ids))
            columns = numbered(rows, episode, span.start, blueprint.fps)
            for key, figures in gathered.stills.items():
                pictures = _sampled_stills(key, columns[key], episode)
                gathered.shapes.setdefault(key, np.atleast_3d(pictures[0]).shape)
                figures.add(thinned(picture, blueprint.features[key]) for picture in pictures)
            numbers = {
                key: column.reshape(-1, *column.shape[1:][-1:]) if blueprint.shares_files else column
                for key, column in columns.items()
                if isinstance(column, np.ndarray) and column[0].size <= DIMENSIONS
            }
            own = episode_figures(numbers, len(span))
            own |= {key: each.of_episode(episode, len(span)) for key, each in cameras.items()}
            gathered.lengths.append(len(span))
            places = {camera: each.places[episode] for camera, each in footage.items()}
            gathered.frames = span.stop
            yield Entry(episode, rows.tasks, span, files.add(columns), places, own)
        files.finish()


def _with_progress(episodes: Iterable[Rows], count: int) -> Iterator[Rows]:
    current = settings()
    for done, rows in enumerate(episodes, start=1):
        if current.cancel and current.cancel.is_set():
            raise CancelledError("Cancelled.")
        yield rows
        if current.progress:
            current.progress("Writing rows", done, count)


def _sampled_stills(key: str, column: pa.ChunkedArray, episode: int) -> list[np.ndarray]:
    try:
        return [decode_still(column[frame]["bytes"].as_py()) for frame in sampled_frames(len(column))]
    except MissingPictureError as error:
        raise RobolensError(
            f"{key} cannot be copied for what would be episode {episode} of the copy: {error} "
            "`robolens check --deep` finds the episode; mark it drop, or give --no-videos."
        ) from error


def _info(
    blueprint: Blueprint, count: int, footage: Mapping[str, Footage], gathered: _Gathered
) -> dict[str, Any]:
    features = {
        key: footage[key].entry if key in footage else dict(e) for key, e in blueprint.features.items()
    }
    for key, shape in gathered.shapes.items():
        if not has_shape(features[key], *shape):
            features[key] |= {"shape": list(shape), "names": ["height", "width", "channels"]}
    features |= {
        key: {"names": None, **features.get(key, {}), "dtype": dtype, "shape": [1]}
        for key, dtype in BOOKKEEPING_TYPES.items()
    }
    if blueprint.shares_files:
        sizes = {"data_files_size_in_mb": DATA_FILE_MB, "video_files_size_in_mb": VIDEO_FILE_MB}
    else:
        sizes = {"total_videos": count * len(footage), "total_chunks": math.ceil(count / CHUNK_SIZE)}
    return {
        "codebase_version": blueprint.format,
        "robot_type": None,
        "total_episodes": count,
        "total_frames": gathered.frames,
        "total_tasks": len(blueprint.tasks),
        **sizes,
        "chunks_size": CHUNK_SIZE,
        "fps": blueprint.fps,
        **blueprint.info,
        "data_path": blueprint.data_path,
        "video_path": blueprint.video_path if footage else None,
        "features": features,
    }


def _exact_figures(folder: Path, blueprint: Blueprint) -> tuple[dict[str, Figures], Findings]:
    """Read back from what was written, so that they cannot describe anything else."""
    dataset = LeRobotDataset(folder, "the copy")
    views = {key: LastAxis(key) if blueprint.shares_files else Column(key) for key in dataset.numeric_keys}
    summaries, findings = summarize_transforms(dataset.parts(), views, QUANTILES.values(), histograms=False)
    figures = {}
    for key, summary in summaries.items():
        moments = {name: getattr(summary, name) for name in ("min", "max", "mean", "std")}
        quantiles = {name: summary.quantile(share) for name, share in QUANTILES.items()}
        figures[key] = {name: np.nan_to_num(values) for name, values in (moments | quantiles).items()}
        figures[key]["count"] = np.array([dataset.frames])
    return figures, findings


def write_json(path: Path, value: Any, indent: int = 4) -> None:
    """For a file of a staged folder, which needs no atomic write of its own."""
    path.write_bytes(f"{json.dumps(value, indent=indent)}\n".encode())
