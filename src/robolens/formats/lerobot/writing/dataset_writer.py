"""Writes the files of a LeRobot dataset. It holds the rows of one episode at a time."""

import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Finding, fold
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import CHUNK_SIZE, DATA_FILE_MB, VIDEO_FILE_MB, DatasetSpec
from robolens.formats.lerobot.writing.metadata_writer import WrittenEpisode, write_tables
from robolens.formats.lerobot.writing.row_writer import BOOKKEEPING_TYPES, EpisodeRows, RowWriter
from robolens.formats.lerobot.writing.statistics import (
    QUANTILES,
    CameraStatistics,
    episode_pixels,
    sampled_frames,
    with_count,
)
from robolens.formats.lerobot.writing.video_writer import WrittenCamera, declares_shape, write_camera
from robolens.formats.writer import NamedStatistics, StatisticsEngine
from robolens.limits import DIMENSIONS
from robolens.parallel import raise_if_cancelled, settings
from robolens.video.clips import CameraClip
from robolens.video.stills import decode_still


class DatasetWriter:
    """Fills an empty folder with the dataset that `spec` describes."""

    def __init__(self, folder: Path, spec: DatasetSpec, engine: StatisticsEngine) -> None:
        self._folder, self._spec, self._engine = folder, spec, engine
        self._videos: dict[str, WrittenCamera] = {}
        self._images = {key: CameraStatistics(len(spec.source_ids), engine) for key in spec.image_keys}
        self._image_shapes: dict[str, tuple[int, ...]] = {}
        self._frames = 0

    def write(
        self, episodes: Iterable[EpisodeRows], clips: Mapping[str, Sequence[CameraClip]]
    ) -> list[Finding]:
        """Write all files. The findings say what changed in the videos, and which values are not finite.

        Args:
            clips: For each video camera, a clip for each episode.
        """
        spec, meta = self._spec, self._folder / "meta"
        self._videos = {key: write_camera(self._folder, spec, key, clips[key], self._engine) for key in clips}
        meta.mkdir(exist_ok=True)
        write_tables(meta, spec, self._write_rows(episodes))
        write_json(meta / "info.json", self._info())

        pa.default_memory_pool().release_unused()  # or the last episode stays in memory during the next pass
        # The statistics are read from the written files, so that they cannot describe anything else.
        copy = LeRobotDataset(self._folder, "the copy")
        numeric, non_finite = self._engine.summarize_dataset(copy, QUANTILES, spec.shares_files)
        statistics = {key: with_count(each, self._frames) for key, each in numeric.items()}
        statistics |= {key: each.total() for key, each in self._camera_statistics.items()}
        as_lists = {key: {name: v.tolist() for name, v in each.items()} for key, each in statistics.items()}
        write_json(meta / "stats.json", as_lists)
        return [
            *map(_about_the_copy, fold(non_finite)),
            *(finding for video in self._videos.values() for finding in video.findings),
        ]

    @property
    def _camera_statistics(self) -> dict[str, CameraStatistics]:
        return {key: video.statistics for key, video in self._videos.items()} | self._images

    def _write_rows(self, episodes: Iterable[EpisodeRows]) -> Iterator[WrittenEpisode]:
        """Write each episode's rows, and yield its entry of the episode table."""
        progress = settings().progress
        with closing(RowWriter(self._folder, self._spec)) as files:
            for episode, rows in enumerate(episodes):
                raise_if_cancelled()
                indices = range(self._frames, self._frames + len(rows.task_ids))
                self._frames = indices.stop
                columns = rows.with_bookkeeping(episode, indices.start, self._spec.fps)
                statistics = self._episode_statistics(episode, columns, len(indices))
                videos = {key: video.positions[episode] for key, video in self._videos.items()}
                yield WrittenEpisode(episode, rows.tasks, indices, files.add(columns), videos, statistics)
                if progress:
                    progress("Writing rows", episode + 1, len(self._spec.source_ids))
            files.finish()

    def _episode_statistics(
        self, episode: int, columns: Mapping[str, Any], frames: int
    ) -> dict[str, NamedStatistics]:
        for key, statistics in self._images.items():
            pictures = self._sample_images(key, columns[key], episode)
            self._image_shapes.setdefault(key, np.atleast_3d(pictures[0]).shape)
            statistics.add(episode_pixels(pictures, self._spec.features[key]), frames)
        # v3.0 pools all axes of a feature but the last.
        arrays = {
            key: column.reshape(-1, column.shape[-1]) if self._spec.shares_files else column
            for key, column in columns.items()
            if isinstance(column, np.ndarray) and column[0].size <= DIMENSIONS
        }
        numeric = self._engine.summarize_arrays(arrays, QUANTILES)
        cameras = {key: each.episodes[episode] for key, each in self._camera_statistics.items()}
        return {key: with_count(each, frames) for key, each in numeric.items()} | cameras

    def _sample_images(self, key: str, column: pa.ChunkedArray, episode: int) -> list[np.ndarray]:
        try:
            return [decode_still(column[frame]["bytes"].as_py()) for frame in sampled_frames(len(column))]
        except MissingPictureError as error:
            raise RobolensError(
                f"{key} cannot be copied for episode {self._spec.source_ids[episode]}: {error} "
                "Mark the episode drop, or give --no-videos."
            ) from error

    def _info(self) -> dict[str, Any]:
        """The content of `info.json`."""
        spec, episodes = self._spec, len(self._spec.source_ids)
        features = {key: dict(entry) for key, entry in spec.features.items()}
        features |= {key: video.entry for key, video in self._videos.items()}
        for key, shape in self._image_shapes.items():
            if not declares_shape(features[key], *shape):
                features[key] |= {"shape": list(shape), "names": ["height", "width", "channels"]}
        features |= {
            key: {"names": None, **features.get(key, {}), "dtype": dtype, "shape": [1]}
            for key, dtype in BOOKKEEPING_TYPES.items()
        }
        if spec.shares_files:
            sizes = {"data_files_size_in_mb": DATA_FILE_MB, "video_files_size_in_mb": VIDEO_FILE_MB}
        else:
            sizes = {
                "total_videos": episodes * len(self._videos),
                "total_chunks": math.ceil(episodes / CHUNK_SIZE),
            }
        return {
            "codebase_version": spec.version,
            "robot_type": None,
            "total_episodes": episodes,
            "total_frames": self._frames,
            "total_tasks": len(spec.tasks),
            **sizes,
            "chunks_size": CHUNK_SIZE,
            "fps": spec.fps,
            **spec.info,
            "data_path": spec.data_path,
            "video_path": spec.video_path if self._videos else None,
            "features": features,
        }


def _about_the_copy(finding: Finding) -> Finding:
    return replace(finding, severity="warning", message=f"In the copy: {finding.message}")


def write_json(path: Path, value: Any, indent: int = 4) -> None:
    """Write a file in a staged folder, where it needs no atomic write of its own."""
    path.write_bytes(f"{json.dumps(value, indent=indent)}\n".encode())
