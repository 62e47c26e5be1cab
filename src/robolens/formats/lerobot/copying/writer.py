"""`LeRobotWriter`: writes any dataset as LeRobot v2.1 or v3.0, and accounts for all that its sources hold."""

from collections.abc import Collection, Sequence
from itertools import chain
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
from robolens.formats.lerobot.copying.cameras import fill_accepted_gaps, find_clips, is_stored_in_rows
from robolens.formats.lerobot.copying.dataset_rows import DatasetRows, common_features
from robolens.formats.lerobot.copying.inventory import Notice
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
_NOT_SHARED = Notice("Left behind, because they were not selected or another dataset lacks them")
_NOT_JOINED = Notice("Left behind, because only numbers, pictures and tasks can be joined")


class LeRobotWriter(Writer):
    """A subset of one LeRobot dataset keeps all its columns, fields and files.

    Of any other dataset, the copy has what `Dataset` offers: numbers, pictures and tasks.
    """

    record_file = RECORD_FILE

    def __init__(self, dataset: Dataset, sources: Sequence[CopySource], version: str) -> None:
        self._dataset, self._sources, self._version = dataset, sources, version
        for source in sources:
            _require_writable(dataset, source)
        first, self._is_joined = sources[0].dataset, len(sources) > 1
        is_subset = not self._is_joined and dataset.features.items() <= first.features.items()
        self._is_lerobot_subset = is_subset and isinstance(first, LeRobotDataset)
        self._image_keys = [key for key in dataset.cameras if is_stored_in_rows(sources, key)]
        copied_as_column = self._image_keys if self._is_lerobot_subset else []
        self._clips = find_clips(sources, [key for key in dataset.cameras if key not in copied_as_column])
        for source in sources:
            source.checks.scanned(NumberingScan)  # now, so that it shares the checks' read of the rows

    def write(self, folder: Path, engine: StatisticsEngine, private_files: Collection[Path]) -> list[Finding]:
        dataset, tasks = self._dataset, TaskTable(merges_equal_texts=not self._is_lerobot_subset)
        sources = [self._open_source(each, tasks, private_files) for each in self._sources]
        faults = [fault._asdict() for each in sources for fault in each.accepted_faults()]
        spec = DatasetSpec(folder, self._version, engine, dataset.fps, list(dataset.episodes), tasks.texts)
        if self._is_lerobot_subset and isinstance(sources[0], LeRobotSource):
            findings = self._write_lerobot_subset(spec, sources[0])
        else:
            findings = self._write_any_dataset(spec, sources)
        for each in sources:
            findings += in_dataset(each.findings(), each.dataset.name) if self._is_joined else each.findings()
        records = [each.record() for each in sources]
        joined = {"source": dataset.name, "episodes": {}, "trims": {}, "sources": records}
        record = {"version": RECORD_VERSION} | (joined if self._is_joined else records[0])
        write_json(folder / RECORD_FILE, record | ({"accepted": faults} if faults else {}), indent=2)
        return findings

    def _open_source(self, source: CopySource, tasks: TaskTable, private: Collection[Path]) -> SourceCopy:
        """Add a source's tasks to `tasks`, and take its inventory."""
        stored = source.dataset
        clips = (each[id] for each in self._clips.values() for id in source.new_ids.values())
        videos = {clip.path for clip in clips if isinstance(clip, VideoExcerpt)}
        copy = (LeRobotSource if isinstance(stored, LeRobotDataset) else SourceCopy)(source, tasks, videos)
        left_out = (key for key in stored.features if key not in (*self._dataset.features, *BOOKKEEPING))
        copy.inventory.features.leave_behind(_NOT_SHARED if self._is_joined else _NOT_SELECTED, *left_out)
        if root := stored.root and stored.root.resolve():
            names = (path.resolve().relative_to(root).as_posix() for path in private if is_inside(path, root))
            copy.inventory.files.leave_behind(PRIVATE, *names)
        return copy

    def _write_lerobot_subset(self, spec: DatasetSpec, source: LeRobotSource) -> list[Finding]:
        source.inventory.files.mark_copied(MODALITY_PATH)
        files = SideFiles(source, same_format=self._version == default_output_format(source.dataset))
        rows = StoredRows(source, files.new_paths)
        spec.features, spec.list_columns = rows.features, rows.list_columns
        copy_fields(source, files, spec)
        findings = [*rows.findings, *DatasetWriter(spec, self._clips).write(rows)]
        if source.modality is not None:
            write_json(spec.folder / MODALITY_PATH, copy_modality(source, files, self._dataset.cameras))
        files.write(spec.folder)
        return findings

    def _write_any_dataset(self, spec: DatasetSpec, sources: Sequence[SourceCopy]) -> list[Finding]:
        dataset, clips = self._dataset, fill_accepted_gaps(self._clips, self._sources)
        spec.features = common_features(dataset, sources, self._image_keys)
        rows = [DatasetRows(dataset, each, spec, clips) for each in sources]
        # A LeRobot source may have episodes that are not for training.
        is_all_train = not any(isinstance(each, LeRobotSource) for each in sources)
        splits = {"splits": {"train": f"0:{len(dataset.episodes)}"}} if is_all_train else {}
        spec.info = {"robot_type": dataset.robot_type, **splits}
        for each in sources:
            if each.dataset.robot_type in (dataset.robot_type, None):
                each.inventory.info_fields.mark_copied("robot_type")
            for items in each.inventory if self._is_joined else ():
                items.leave_behind(_NOT_JOINED, *items.pending)
        return DatasetWriter(spec, clips).write(chain(*rows))


def _require_writable(dataset: Dataset, source: CopySource) -> None:
    stored = source.dataset
    if stored.fps != dataset.fps:
        raise RobolensError(
            f"{stored.name} has {stored.fps:g} fps, and the copy would have {dataset.fps:g}. "
            "Write the datasets one at a time."
        )
    width = sum(
        each.width
        for each in dataset.features.values()
        if each.is_numeric or each.dtype in ("array", "pixels")
    )
    if ids := [id for id in source.new_ids if stored.episodes[id].length * width > limits.EPISODE_VALUES]:
        raise RobolensError(
            f"In {stored.root or stored.name}, {episodes_text(ids)} would have to be held in memory, "
            f"with more values than the limit of {limits.EPISODE_VALUES:,}. "
            "Check its episode_index column, or mark it drop."
        )
