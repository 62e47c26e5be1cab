"""Writes the files of a LeRobot dataset. It holds the rows of one episode at a time."""

import math
from collections.abc import Iterable, Iterator, Mapping
from contextlib import closing
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import release_free_memory
from robolens.datasets.features import BOOKKEEPING_TYPES, bookkeeping_columns
from robolens.errors import MissingPictureError, RobolensError
from robolens.findings import Finding, fold
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import CHUNK_SIZE, FILE_MB, Clips, DatasetSpec
from robolens.formats.lerobot.writing.metadata_writer import WrittenEpisode, write_json, write_tables
from robolens.formats.lerobot.writing.row_writer import EpisodeRows, RowWriter
from robolens.formats.lerobot.writing.statistics import CameraStatistics, sampled_frames, with_count
from robolens.formats.lerobot.writing.video_writer import VideoWriter, declares_shape, shape_fields
from robolens.formats.writer import NamedStatistics
from robolens.limits import DIMENSIONS
from robolens.parallel import raise_if_cancelled, settings
from robolens.video.stills import decode_still


class DatasetWriter:
    """Writes the dataset that `spec` describes."""

    def __init__(self, spec: DatasetSpec, clips: Clips) -> None:
        self._spec, self._frames = spec, 0
        self._features = {key: dict(entry) for key, entry in spec.features.items()}
        video_keys = [key for key in clips if key not in spec.image_keys]
        self._cameras = {key: CameraStatistics(spec, key) for key in (*video_keys, *spec.image_keys)}
        self._videos = {key: VideoWriter(spec, key, clips[key], self._cameras[key]) for key in video_keys}

    def write(self, episodes: Iterable[EpisodeRows]) -> list[Finding]:
        """Write all files. The findings say what changed in the videos, and which values are not finite."""
        spec, meta = self._spec, self._spec.folder / "meta"
        self._features |= {key: video.write() for key, video in self._videos.items()}
        release_free_memory()
        write_tables(spec, self._write_rows(episodes))
        write_json(meta / "info.json", self._info())

        release_free_memory()  # or the last episode stays in memory during the next pass
        # The statistics are read from the written files, so that they cannot describe anything else.
        copy = LeRobotDataset(spec.folder, "the copy")
        numeric, non_finite = spec.engine.of_dataset(copy, last_axis=spec.shares_files)
        statistics = {key: with_count(each, self._frames) for key, each in numeric.items()}
        statistics |= {key: each.total() for key, each in self._cameras.items()}
        as_lists = {key: {name: v.tolist() for name, v in each.items()} for key, each in statistics.items()}
        write_json(meta / "stats.json", as_lists)
        return [
            *(replace(f, severity="warning", message=f"In the copy: {f.message}") for f in fold(non_finite)),
            *(finding for video in self._videos.values() for finding in video.findings),
        ]

    def _write_rows(self, episodes: Iterable[EpisodeRows]) -> Iterator[WrittenEpisode]:
        """Write each episode's rows, and yield its entry of the episode table."""
        spec, progress = self._spec, settings().progress
        with closing(RowWriter(spec)) as files:
            for episode, rows in enumerate(episodes):
                raise_if_cancelled()
                indices = range(self._frames, self._frames + len(rows.task_ids))
                self._frames = indices.stop
                columns = rows.columns | bookkeeping_columns(episode, indices.start, rows.task_ids, spec.fps)
                statistics = self._episode_statistics(episode, columns, len(indices))
                videos = {key: video.positions[episode] for key, video in self._videos.items()}
                yield WrittenEpisode(episode, rows.tasks, indices, files.add(columns), videos, statistics)
                if progress:
                    progress("Writing rows", episode + 1, len(spec.source_ids))

    def _episode_statistics(
        self, episode: int, columns: Mapping[str, Any], frames: int
    ) -> dict[str, NamedStatistics]:
        for key in self._spec.image_keys:
            self._sample_images(key, columns[key], episode)
        # v3.0 pools all axes of a feature but the last.
        arrays = {
            key: column.reshape(-1, column.shape[-1]) if self._spec.shares_files else column
            for key, column in columns.items()
            if isinstance(column, np.ndarray) and column[0].size <= DIMENSIONS
        }
        numeric = {key: with_count(each, frames) for key, each in self._spec.engine.of_arrays(arrays).items()}
        return numeric | {key: each.episodes[episode] for key, each in self._cameras.items()}

    def _sample_images(self, key: str, column: pa.ChunkedArray, episode: int) -> None:
        """Add some of an episode's images to the camera's statistics. The first one gives its shape."""
        try:
            pictures = [decode_still(column[frame]["bytes"].as_py()) for frame in sampled_frames(len(column))]
        except MissingPictureError as error:
            raise RobolensError(
                f"{key} cannot be copied for episode {self._spec.source_ids[episode]}: {error} "
                "Mark the episode drop, or give --no-videos."
            ) from error
        self._cameras[key].add(self._cameras[key].sample(pictures), len(column))
        if episode == 0 and not declares_shape(self._features[key], *np.atleast_3d(pictures[0]).shape):
            self._features[key] |= shape_fields(*np.atleast_3d(pictures[0]).shape)

    def _info(self) -> dict[str, Any]:
        """The content of `info.json`."""
        spec, episodes = self._spec, len(self._spec.source_ids)
        bookkeeping = {
            key: {"names": None, **self._features.get(key, {}), "dtype": dtype, "shape": [1]}
            for key, dtype in BOOKKEEPING_TYPES.items()
        }
        v2 = {"total_videos": episodes * len(self._videos), "total_chunks": math.ceil(episodes / CHUNK_SIZE)}
        v3 = {f"{kind}_files_size_in_mb": size for kind, size in FILE_MB.items()}
        return {
            "codebase_version": spec.version,
            "robot_type": None,
            "total_episodes": episodes,
            "total_frames": self._frames,
            "total_tasks": len(spec.tasks),
            **(v3 if spec.shares_files else v2),
            "chunks_size": CHUNK_SIZE,
            "fps": spec.fps,
            **spec.info,
            "data_path": spec.template(is_video=False),
            "video_path": spec.template(is_video=True) if self._videos else None,
            "features": self._features | bookkeeping,
        }
