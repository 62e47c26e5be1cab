"""`LeRobotDataset`. Opening reads `info.json` and the tasks; everything else is read when it is needed."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache, cached_property
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
import pyarrow as pa

from robolens.datasets.arrow import LIST_TYPES
from robolens.datasets.dataset import Dataset, Episode, ExportOrigin
from robolens.datasets.fingerprint import Fingerprint
from robolens.datasets.selection import Episodes
from robolens.display import pluralize
from robolens.errors import MissingPictureError, RobolensError
from robolens.files import as_int
from robolens.findings import EXPORT_COPY, Fault, Finding, Findings, Severity, fold
from robolens.formats.lerobot import metadata
from robolens.formats.lerobot.export_record import export_origin
from robolens.formats.lerobot.index import RowIndex, build_index
from robolens.formats.lerobot.layout import find_layout, safe_path
from robolens.formats.lerobot.parquet import READ_ERRORS, unreadable_file
from robolens.formats.lerobot.part import ParquetPart, episode_tables
from robolens.formats.lerobot.partition import partition_episodes, row_ranges
from robolens.formats.lerobot.schema import stored_features
from robolens.formats.lerobot.videos import VideoLocator
from robolens.parallel import settings
from robolens.video.pictures import ArrayPictures, NoPictures, Pictures, VideoWindow

if TYPE_CHECKING:
    from robolens.formats.lerobot.hub import HubFiles

_BLOCK_ROWS = 1 << 16
_TABLE_ROWS = 1 << 13
_BYTES_PER_ROW = 4096  # a generous allowance for a row and the windows that a transform makes of it
_MAX_FILES_APART = 10
_METADATA = [f"meta/{n}" for n in ("info.json", "episodes.jsonl", "episodes", "tasks.jsonl", "tasks.parquet")]
_NO_ROWS = Fault(
    "missing_episode",
    "error",
    "No file has rows of {}, which the metadata lists",
    "Copy the dataset again, or export a copy without those episodes.",
    action=EXPORT_COPY,
)


class LeRobotDataset(Dataset):
    """v2.0, v2.1 or v3.0. Where the metadata and the rows disagree, it follows the rows.

    Attributes:
        remote: For a repo on the Hub, where the files come from that are not on disk yet.
    """

    root: Path
    metadata_folder: Path
    has_images_in_rows = True

    def __init__(self, root: Path, name: str, remote: "HubFiles | None" = None) -> None:
        self.root, self.name, self.remote = root, name, remote
        before_reading = Fingerprint.take(root, _METADATA)
        self.info = metadata.read_info(root / "meta" / "info.json")
        self.layout = find_layout(root, self.info)
        self.fingerprint = before_reading.including(self.layout.data_files)
        self.format, self.format_label = self.layout.format, f"LeRobot {self.layout.format}"
        self.metadata_folder = root / "meta"
        entries = self.info["features"]
        self.declared_features = {key: entry for key, entry in entries.items() if isinstance(entry, dict)}
        if self.format == "v2.1":
            self.episode_stats_path = self.metadata_folder / "episodes_stats.jsonl"
        fps = float(self.info["fps"])
        self.fps = int(fps) if fps.is_integer() else fps
        self.robot_type = self.info["robot_type"] if isinstance(self.info.get("robot_type"), str) else None
        declared = {key: metadata.declared_feature(key, entry) for key, entry in entries.items()}
        self.features, self._feature_findings = stored_features(root, self.layout.data_files, declared)
        self.tasks, self.task_fields, self._task_findings = metadata.read_tasks(root, self.format)

    @property
    def listed(self) -> Mapping[int, metadata.EpisodeEntry]:
        """The entries of the episode table, by id. Unlike `episodes`, this reads no data file."""
        return self._episode_table[0]

    @property
    def declared_frames(self) -> int | None:
        return as_int(self.info.get("total_frames"))

    @property
    def declared_episodes(self) -> Mapping[int, Episode]:
        listed = {id: Episode(id, entry.length or 0, entry.tasks) for id, entry in self.listed.items()}
        return listed or self.episodes

    @cached_property
    def index(self) -> RowIndex:
        """Where each episode's rows are stored."""
        return build_index(self.root, self.layout)

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        episodes = {}
        for id, pieces in self.index.pieces.items():
            tasks = self.listed[id].tasks if id in self.listed else ()
            if (task := self.tasks.get(pieces[0].task)) is not None and task not in tasks:
                tasks = (task,)
            episodes[id] = Episode(id, self.index.length(id), tasks)
        return episodes

    @cached_property
    def findings(self) -> Findings:
        in_tables = [*self._feature_findings, *self._episode_table[1], *self._task_findings]
        return fold([*self._missing_rows(), *self.index.findings, *in_tables], _MAX_FILES_APART)

    def tables(
        self, episodes: Episodes, columns: Sequence[str] | None = None
    ) -> Iterator[tuple[int, pa.Table]]:
        """Whole episodes by rising id, each with its rows as stored, in frame order."""
        keys = self.features if columns is None else columns
        has_large_values = any(
            f.dtype in ("image", "pixels", "array") for k, f in self.features.items() if k in keys
        )
        for run in partition_episodes(self.index, self.select(episodes).episodes):
            yield from episode_tables(self._part(run), columns, 64 if has_large_values else _TABLE_ROWS)

    def table(self, episode: int, columns: Sequence[str] | None = None) -> pa.Table:
        """One episode's rows as stored, in frame order."""
        [(_, table)] = self.tables([episode], columns)
        self.require_unchanged([episode])
        return table

    def fetch_file(self, file: str) -> Path:
        """The path of one of its files, which is downloaded first if necessary and possible."""
        if self.remote and not (self.root / file).exists():
            self.remote.download(file)
        return self.root / file

    def stored_image(self, value: object) -> tuple[bytes | None, str | None]:
        """The bytes and the path of a value in an image column. Without bytes, its file is read."""
        data, path = (value.get("bytes"), value.get("path")) if isinstance(value, dict) else (value, value)
        path = path if isinstance(path, str) else None
        if isinstance(data, bytes) and data:
            return data, path
        file = self.root / (safe_path(path or "") or "")
        return file.read_bytes() if file.is_file() else None, path

    def video_window(self, episode: int, camera: str) -> VideoWindow | None:
        """Where a camera's video of an episode is, or should be; None where the metadata doesn't say."""
        return self._videos.declared_window(episode, camera)

    def has_pictures_on_disk(self, episode: int, camera: str) -> bool:
        return (
            not self.remote
            or self.features[camera].dtype != "video"
            or self._videos.is_on_disk(episode, camera)
        )

    def episodes_in_same_videos(self, camera: str, episodes: Iterable[int]) -> Iterable[int]:
        return self._videos.episodes_in_same_files(camera, episodes)

    def pictures(self, episode: int, camera: str) -> Pictures:
        self.require_camera(camera)
        length = self.episodes[self.select([episode]).episodes[0]].length
        self.require_unchanged([episode])
        if self.features[camera].dtype == "image":
            from robolens.video.stills import StillPictures

            return StillPictures(length, self._image_reader(episode, camera))
        if self.features[camera].dtype == "pixels":
            return self._pixel_pictures(episode, camera)
        from robolens.video.video_pictures import VideoPictures

        try:
            if (window := self._videos.exclusive_window(episode, camera)) is None:
                return NoPictures("The episode table names no video for this episode.")
            times = self.timestamps(episode)
        except RobolensError as error:
            return NoPictures(str(error))
        return VideoPictures(window, times, self.fps)

    def _parts(self, episodes: Sequence[int]) -> Sequence[ParquetPart]:
        as_stored = sorted(episodes, key=lambda id: self.index.pieces[id][0][:3])
        return [self._part(run) for run in partition_episodes(self.index, as_stored)]

    def exported_from(self) -> ExportOrigin | None:
        return export_origin(self.root)

    def other_files(self) -> Iterable[str]:
        if self.remote:  # videos arrive as they are needed, and a revision on the Hub never changes
            return ()
        templates = (value for name, value in self.info.items() if name.endswith("_path"))
        paths = (safe_path(each) or "" for each in templates if isinstance(each, str))
        folders = {path.partition("/")[0] for path in paths if "/" in path}
        return sorted({"meta", "videos", "images", *folders} - {"data"})

    def _files(self, episodes: Sequence[int] | None) -> Iterable[str]:
        if episodes is None:
            return [*_METADATA, *find_layout(self.root, self.info).data_files]
        pieces = (piece for id in episodes for piece in self.index.pieces.get(id, ()))
        return [*_METADATA, *{piece.file for piece in pieces}]

    def _part(self, episodes: Sequence[int]) -> ParquetPart:
        ids = sorted(episodes)
        shapes = {key: feature.shape for key, feature in self.features.items() if feature.is_numeric}
        order = next((key for key in ("frame_index", "index", "timestamp") if shapes.get(key) == (1,)), None)
        block_rows = min(_BLOCK_ROWS, settings().memory // settings().workers // _BYTES_PER_ROW)
        lengths = np.array([self.index.length(id) for id in ids])
        reads = row_ranges(self.index, episodes)
        return ParquetPart(self.root, reads, np.array(ids), lengths, shapes, order, block_rows)

    @cached_property
    def _episode_table(self) -> tuple[dict[int, metadata.EpisodeEntry], list[Finding]]:
        return metadata.read_episodes(self.root, self.layout.format)

    @cached_property
    def _videos(self) -> VideoLocator:
        return VideoLocator(
            self.root, self.layout, self.listed, self.remote.download if self.remote else None
        )

    def _missing_rows(self) -> Iterator[Finding]:
        """Findings for damaged and missing files, and for listed episodes that have no rows."""
        by_file: dict[str | None, list[int]] = {file: [] for file in self.index.damaged}
        named = {self.layout.episode_in_name(file): file for file in self.index.damaged}
        explained = {finding.episode for finding in self.index.findings}
        for id, listed in self.listed.items():
            if id not in self.index.pieces and id not in explained and listed.length != 0:
                by_file.setdefault(named.get(id) or self.layout.data_file(id, listed.fields), []).append(id)
        present = set(self.layout.data_files)
        missing = [file for file in by_file if file and file not in present]
        if len(missing) > _MAX_FILES_APART:  # an incomplete download can lack 100,000 files
            ids = [id for file in missing for id in by_file.pop(file)]
            count = f"{len(missing):,} data files are missing, such as {missing[0]}"
            message = f"{count}, so rows of {pluralize(len(ids), 'episode')} cannot be read."
            yield replace(unreadable_file(self.root, missing[0], ids), message=message)
        for file, ids in by_file.items():
            if file and file in self.index.damaged:
                severity: Severity = "warning" if file in self.layout.strays and not ids else "error"
                ids = ids or [id for id in [self.layout.episode_in_name(file)] if id is not None]
                yield unreadable_file(self.root, file, ids, self.index.damaged[file], severity)
            elif file and file not in present:
                yield unreadable_file(self.root, file, ids)
            else:
                yield _NO_ROWS.at(ids, f"they should be in {file}" if file else "", path=file)

    def _pixel_pictures(self, episode: int, camera: str) -> Pictures:
        length, shape = self.episodes[episode].length, self.features[camera].shape
        try:
            values = self.table(episode, [camera])[camera].combine_chunks()
            while isinstance(values.type, LIST_TYPES):
                values = values.flatten()
            pixels = np.from_dlpack(values.cast(pa.uint8())).reshape(length, *shape)
        except (RobolensError, *READ_ERRORS) as error:
            return NoPictures(f"The column {camera} does not hold a picture in each row ({error}).")
        return ArrayPictures(length, pixels if shape[2] == 3 else pixels.transpose(0, 2, 3, 1))

    def _image_reader(self, episode: int, camera: str) -> Callable[[int], bytes | None]:
        table = cache(lambda: self.table(episode, [camera]))

        def read(frame: int) -> bytes | None:
            try:
                has_column = camera in table().column_names
                return self.stored_image(table()[camera][frame].as_py())[0] if has_column else None
            except (RobolensError, OSError) as error:
                raise MissingPictureError(str(error)) from error

        return read
