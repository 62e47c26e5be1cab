"""`LeRobotWriter`: writes any dataset as LeRobot v2.1 or v3.0, and accounts for all that its sources hold."""

from collections.abc import Collection, Mapping, Sequence
from pathlib import Path

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import in_dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.display import episodes_text
from robolens.errors import RobolensError
from robolens.files import is_inside
from robolens.findings import Finding
from robolens.formats.format import default_output_format
from robolens.formats.lerobot.copying.cameras import (
    fill_accepted_gaps,
    find_clips,
    is_stored_in_rows,
    mixed_codecs,
)
from robolens.formats.lerobot.copying.dataset_rows import DatasetRows
from robolens.formats.lerobot.copying.inventory import Notice
from robolens.formats.lerobot.copying.joined_rows import JoinedRows, SourceRows
from robolens.formats.lerobot.copying.lerobot_source import MODALITY_PATH, LeRobotSource
from robolens.formats.lerobot.copying.metadata_fields import copy_fields, copy_modality
from robolens.formats.lerobot.copying.renumbering import NumberingScan, TaskTable
from robolens.formats.lerobot.copying.side_files import PRIVATE, SideFiles
from robolens.formats.lerobot.copying.source import SourceCopy
from robolens.formats.lerobot.copying.stored_rows import StoredRows
from robolens.formats.lerobot.export_record import RECORD_FILE, RECORD_VERSION
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec
from robolens.formats.lerobot.writing.dataset_writer import DatasetWriter
from robolens.formats.lerobot.writing.metadata_writer import write_json
from robolens.formats.writer import CopySource, StatisticsEngine, Writer
from robolens.video.clips import VideoExcerpt

_NOT_SELECTED = Notice("Left behind, as you asked", None, "note")


class LeRobotWriter(Writer):
    """Of a LeRobot source, the copy has all columns, fields and files.

    Of any other, it has what `Dataset` offers: numbers, pictures and tasks.
    """

    record_file = RECORD_FILE

    def __init__(self, dataset: Dataset, sources: Sequence[CopySource], version: str) -> None:
        self._dataset, self._sources, self._version = dataset, sources, version
        for source in sources:
            _require_writable(dataset, source)
        self._is_joined = len(sources) > 1
        self._from_clips = {
            key: _camera_type(sources, key) for key in dataset.cameras if not _is_column(sources, key)
        }
        self._clips = find_clips(sources, self._from_clips)
        for source in sources:
            source.checks.scanned(NumberingScan)  # now, so that it shares the checks' read of the rows

    def write(
        self,
        folder: Path,
        engine: StatisticsEngine,
        private_files: Collection[Path],
        settings: Mapping[str, object],
    ) -> list[Finding]:
        dataset, first = self._dataset, self._sources[0]
        has_new_texts = first.edited.edits.rename_tasks or first.edited.episode_tasks
        keeps_task_ids = isinstance(first.dataset, LeRobotDataset) and not (self._is_joined or has_new_texts)
        tasks = TaskTable(merges_equal_texts=not keeps_task_ids)
        sources = [self._open_source(each, tasks, private_files) for each in self._sources]
        faults = [fault._asdict() for each in sources for fault in each.accepted_faults()]
        spec = DatasetSpec(folder, self._version, engine, dataset.fps, list(dataset.episodes), tasks.texts)
        findings = self._write_files(spec, sources) + list(
            mixed_codecs(self._clips) if self._is_joined else ()
        )
        for each in sources:
            findings += in_dataset(each.findings(), each.dataset.name) if self._is_joined else each.findings()
        records = [each.record() for each in sources]
        joined = {"source": dataset.name, "episodes": {}, "trims": {}, "sources": records}
        record = {"version": RECORD_VERSION, **(joined if self._is_joined else records[0]), **settings}
        write_json(folder / RECORD_FILE, record | ({"accepted": faults} if faults else {}), indent=2)
        return findings

    def _open_source(self, source: CopySource, tasks: TaskTable, private: Collection[Path]) -> SourceCopy:
        """Add a source's tasks to `tasks`, and take its inventory."""
        stored = source.dataset
        clips = (each[id] for each in self._clips.values() for id in source.new_ids.values())
        videos = {clip.path for clip in clips if isinstance(clip, VideoExcerpt)}
        kind = LeRobotSource if isinstance(stored, LeRobotDataset) else SourceCopy
        copy = kind(source, tasks, videos, self._is_joined)
        left_out = (key for key in stored.features if key not in (*copy.new_keys, *BOOKKEEPING))
        copy.inventory.features.leave_behind(_NOT_SELECTED, *left_out)
        if root := stored.root and stored.root.resolve():
            names = (path.resolve().relative_to(root).as_posix() for path in private if is_inside(path, root))
            copy.inventory.files.leave_behind(PRIVATE, *names)
        return copy

    def _write_files(self, spec: DatasetSpec, sources: Sequence[SourceCopy]) -> list[Finding]:
        files: dict[SourceCopy, SideFiles] = {}
        taken: dict[str, Path] = {}
        readers: list[SourceRows] = []
        findings = []
        for source in sources:
            if isinstance(source, LeRobotSource):
                source.inventory.files.mark_copied(MODALITY_PATH)
                same_format = self._version == default_output_format(source.dataset)
                files[source] = SideFiles(source, same_format, taken)
                stored = StoredRows(source, self._dataset.features, files[source].new_paths, self._from_clips)
                readers.append(stored)
                findings += stored.findings
            else:
                readers.append(DatasetRows(self._dataset, source, self._from_clips))
        clips = fill_accepted_gaps(self._clips, self._sources)
        images = {key: clips[key] for key, dtype in self._from_clips.items() if dtype == "image"}
        rows = JoinedRows(readers, images, spec.fps)
        spec.features, spec.list_columns = rows.features, rows.list_columns
        copy_fields(sources, files, spec)
        findings += DatasetWriter(spec, clips).write(rows)
        if (modality := copy_modality(sources, spec.info)) is not None:
            write_json(spec.folder / MODALITY_PATH, modality)
        for each in files.values():
            each.write(spec.folder)
        return findings


def _is_column(sources: Sequence[CopySource], camera: str) -> bool:
    """Whether all sources have a camera's pictures in a column of one type, which is then copied."""
    types = {each.edited.features[camera].dtype for each in sources}
    return types in ({"image"}, {"pixels"}) and all(
        isinstance(each.dataset, LeRobotDataset) for each in sources
    )


def _camera_type(sources: Sequence[CopySource], camera: str) -> str:
    return "image" if is_stored_in_rows(sources, camera) else "video"


def _require_writable(dataset: Dataset, source: CopySource) -> None:
    stored = source.dataset
    width = sum(
        each.width
        for each in dataset.features.values()
        if each.is_numeric or each.dtype in ("array", "pixels")
    )
    if ids := [
        id
        for id in source.new_ids
        if max(stored.episodes[id].length, source.edited.episodes[id].length) * width > limits.EPISODE_VALUES
    ]:
        raise RobolensError(
            f"In {stored.root or stored.name}, {episodes_text(ids)} would have to be held in memory, "
            f"with more values than the limit of {limits.EPISODE_VALUES:,}. "
            "Check its episode_index column, or mark it drop."
        )
