"""`LeRobotWriter`: writes any dataset as LeRobot v2.1 or v3.0, and accounts for all that its sources hold."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import in_dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.files import is_inside
from robolens.findings import Finding
from robolens.formats.format import default_output_format
from robolens.formats.lerobot.copying.cameras import find_clips, is_stored_in_rows
from robolens.formats.lerobot.copying.dataset_rows import DatasetRows
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, Inventory, ItemKind, ItemNotice
from robolens.formats.lerobot.copying.metadata_fields import (
    copy_episode_fields,
    copy_info,
    copy_modality,
    note_fields_stored_as_text,
    read_modality,
)
from robolens.formats.lerobot.copying.numeric_columns import NumericColumns
from robolens.formats.lerobot.copying.renumbering import Renumbering
from robolens.formats.lerobot.copying.side_files import PRIVATE, SideFiles
from robolens.formats.lerobot.copying.source_items import list_files, take_inventory
from robolens.formats.lerobot.copying.stored_rows import StoredRows, StoredTypes, stored_types
from robolens.formats.lerobot.copying.tasks import UNKNOWN_TASK, TaskTable
from robolens.formats.lerobot.export_record import (
    RECORD_FILE,
    RECORD_VERSION,
    AcceptedFault,
    accepted_faults,
    read_record,
)
from robolens.formats.lerobot.metadata import read_field_types
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec
from robolens.formats.lerobot.writing.dataset_writer import DatasetWriter, write_json
from robolens.formats.writer import CopySource, StatisticsEngine, Writer
from robolens.video.clips import PictureSequence, VideoExcerpt

_MODALITY = "meta/modality.json"
_PICTURE_GAPS = ("missing_picture", "damaged_picture")
_NOT_SELECTED = ItemNotice("Left behind, as you asked", severity="note")
_NOT_SHARED = ItemNotice(
    "Left behind, because they were not selected or another dataset lacks them", KEEP_SOURCE
)
_NOT_JOINED = ItemNotice("Left behind, because only numbers, pictures and tasks can be joined", KEEP_SOURCE)


@dataclass(frozen=True)
class _SourceContent:
    """What one source holds, and what the copy does with it.

    Attributes:
        accepted: Its faults that the user has accepted.
        types, modality, own_record: A LeRobot source's column types, `modality.json` and export record.
    """

    source: CopySource
    accepted: Sequence[Finding]
    inventory: Inventory
    columns: NumericColumns
    types: StoredTypes
    modality: Any
    own_record: dict[str, Any] | None

    def leave_private_files(self, paths: Iterable[Path]) -> None:
        if root := self.source.dataset.root:
            names = (p.resolve().relative_to(root.resolve()).as_posix() for p in paths if is_inside(p, root))
            self.inventory.leave_behind(ItemKind.FILE, names, PRIVATE)

    def accepted_gaps(self) -> Iterator[tuple[str | None, int]]:
        """Each camera and new episode id for which missing pictures were accepted."""
        for fault in (each for each in self.accepted if each.check in _PICTURE_GAPS):
            yield from ((fault.feature, self.source.new_ids[id]) for id in fault.episodes)

    def findings(self) -> Iterator[Finding]:
        """What the copy has changed or left behind."""
        yield from self.columns.findings
        stored = self.source.dataset
        ids = tuple(id for id in self.source.new_ids if not any(stored.episodes[id].tasks))
        if ids and not isinstance(stored, LeRobotDataset):  # there, a missing task is a fault
            message = f'There is no task for {episodes_named(ids)}, so the copy has "{UNKNOWN_TASK}".'
            remedy = "Give each episode its instruction in the source, if the policy is to follow language."
            yield Finding("task_missing", "warning", message, episodes=ids, remedy=remedy)
        yield from self.inventory.findings

    def record(self) -> dict[str, Any]:
        """Its part of the export record."""
        source = self.source
        record = {"source": source.dataset.name, "episodes": source.new_ids, "trims": source.selection.trims}
        return (
            record
            | ({"source_record": self.own_record} if self.own_record else {})
            | self.inventory.to_dict()
        )

    def recorded_faults(self) -> list[AcceptedFault]:
        """The faults that were accepted in its own export and in this one, with the copy's ids."""
        stored = self.source.dataset
        faults = accepted_faults(self.own_record, stored.root) if self.own_record and stored.root else []
        for each in self.accepted:
            with_rows = tuple(id for id in each.episodes if id in stored.episodes)
            faults.append(AcceptedFault(each.check, with_rows, stored.name, each.text))
        return [fault for each in faults if (fault := each.renumbered(self.source.new_ids))]


class LeRobotWriter(Writer):
    """A subset of one LeRobot dataset keeps all its columns, fields and files.

    Of any other dataset, the copy has what `Dataset` offers: numbers, pictures and tasks.
    """

    record_file = RECORD_FILE

    def __init__(self, dataset: Dataset, sources: Sequence[CopySource], version: str) -> None:
        self._dataset, self._sources, self._version = dataset, sources, version
        for source in sources:
            _require_writable(dataset, source)
        first = sources[0].dataset
        is_subset = len(sources) == 1 and dataset.features.items() <= first.features.items()
        self._lerobot_source = first if is_subset and isinstance(first, LeRobotDataset) else None
        self._image_keys = [key for key in dataset.cameras if is_stored_in_rows(sources, key)]
        copied_as_column = self._image_keys if self._lerobot_source else []
        self._clips = find_clips(sources, [key for key in dataset.cameras if key not in copied_as_column])

    def write(
        self,
        folder: Path,
        engine: StatisticsEngine,
        accepted: Mapping[CopySource, Sequence[Finding]],
        private_files: Collection[Path],
    ) -> list[Finding]:
        tasks = TaskTable()
        contents = [self._read_source(each, tasks, accepted[each]) for each in self._sources]
        for each in contents:
            each.leave_private_files(private_files)
        faults = [asdict(fault) for each in contents for fault in each.recorded_faults()]
        spec = DatasetSpec(self._version, self._dataset.fps, list(self._dataset.episodes), {}, tasks.texts)
        if self._lerobot_source:
            findings = self._write_subset(folder, spec, engine, self._lerobot_source, contents[0], tasks)
        else:
            findings = self._write_general(folder, spec, engine, contents, tasks)
        for each in contents:
            findings += (
                in_dataset(each.findings(), each.source.dataset.name) if contents[1:] else each.findings()
            )
        records = [each.record() for each in contents]
        joined = {"source": self._dataset.name, "episodes": {}, "trims": {}, "sources": records}
        record = {"version": RECORD_VERSION} | (joined if records[1:] else records[0])
        write_json(folder / RECORD_FILE, record | ({"accepted": faults} if faults else {}), indent=2)
        return findings

    def _read_source(
        self, source: CopySource, tasks: TaskTable, accepted: Sequence[Finding]
    ) -> _SourceContent:
        """Add a source's tasks to `tasks`, read its metadata, and take its inventory."""
        stored = source.dataset
        types: StoredTypes = {}
        modality = record = None
        if isinstance(stored, LeRobotDataset):
            types, modality = stored_types(stored, source), read_modality(stored)
            record = read_record(stored.root)
        renumbering = Renumbering(source, tasks.add_tasks(stored, merge_by_text=not self._lerobot_source))
        clips = (each[id] for each in self._clips.values() for id in source.new_ids.values())
        inventory = take_inventory(renumbering, types, {c.path for c in clips if isinstance(c, VideoExcerpt)})
        left_out = (key for key in stored.features if key not in (*self._dataset.features, *BOOKKEEPING))
        inventory.leave_behind(
            ItemKind.FEATURE, left_out, _NOT_SHARED if self._sources[1:] else _NOT_SELECTED
        )
        columns = NumericColumns(renumbering, modality, inventory)
        return _SourceContent(source, accepted, inventory, columns, types, modality, record)

    def _write_subset(
        self,
        folder: Path,
        spec: DatasetSpec,
        engine: StatisticsEngine,
        stored: LeRobotDataset,
        content: _SourceContent,
        tasks: TaskTable,
    ) -> list[Finding]:
        """Write a subset of one LeRobot dataset, with its own columns, fields and files."""
        renumbering, inventory = content.columns.renumbering, content.inventory
        task_fields = [stored.task_fields.get(id, {}) for id in renumbering.tasks]
        inventory.mark_copied(ItemKind.TASK_FIELD, (name for fields in task_fields for name in fields))
        inventory.mark_copied(ItemKind.FILE, [_MODALITY])
        files = SideFiles(stored, renumbering, self._version == default_output_format(stored), inventory)
        rows = StoredRows(stored, content.types, content.columns, tasks, files)
        spec = replace(
            spec,
            features=rows.features,
            info=copy_info(stored, renumbering, files, inventory),
            episode_fields=copy_episode_fields(stored, renumbering, files, inventory),
            task_fields=task_fields,
            field_types=read_field_types(stored.root),
            list_columns=rows.list_columns,
        )
        findings = [*rows.findings, *DatasetWriter(folder, spec, engine).write(rows, self._clips)]
        if content.modality is not None:
            write_json(
                folder / _MODALITY, copy_modality(content.modality, stored, self._dataset.cameras, files)
            )
        note_fields_stored_as_text(spec, inventory)
        files.write(folder)
        inventory.add_new_files(f for f in list_files(stored) if not f.startswith(("videos/", "meta/")))
        return findings

    def _write_general(
        self,
        folder: Path,
        spec: DatasetSpec,
        engine: StatisticsEngine,
        contents: Sequence[_SourceContent],
        tasks: TaskTable,
    ) -> list[Finding]:
        """Write the numbers, pictures and tasks of any dataset."""
        dataset, gaps = self._dataset, {gap for each in contents for gap in each.accepted_gaps()}
        videos = {
            camera: [
                replace(clip, fills_gaps=(camera, id) in gaps) if isinstance(clip, PictureSequence) else clip
                for id, clip in enumerate(clips)
            ]
            for camera, clips in self._clips.items()
        }
        images = {
            key: [c for c in videos.pop(key) if isinstance(c, PictureSequence)] for key in self._image_keys
        }
        accepted = {fault.check for each in contents for fault in each.accepted}
        columns, types = [each.columns for each in contents], [each.types for each in contents]
        rows = DatasetRows(dataset, columns, types, tasks, images, accepted)
        info: dict[str, Any] = {"robot_type": dataset.robot_type}
        if not any(types):  # a LeRobot source may have episodes that are not for training
            info["splits"] = {"train": f"0:{len(dataset.episodes)}"}
        for each in contents:
            if each.source.dataset.robot_type in (dataset.robot_type, None):
                each.inventory.mark_copied(ItemKind.INFO_FIELD, ["robot_type"])
            for kind in ItemKind if contents[1:] else ():
                each.inventory.leave_behind(kind, each.inventory.pending(kind), _NOT_JOINED)
        spec = replace(spec, features=rows.features, info=info)
        return DatasetWriter(folder, spec, engine).write(rows, videos)


def _require_writable(dataset: Dataset, source: CopySource) -> None:
    stored = source.dataset
    if stored.fps != dataset.fps:
        raise RobolensError(
            f"{stored.name} has {stored.fps:g} fps, and the copy would have {dataset.fps:g}. "
            "Write the datasets one at a time."
        )
    width = sum(each.width for each in dataset.features.values() if each.is_numeric or each.dtype == "array")
    if ids := [id for id in source.new_ids if stored.episodes[id].length * width > limits.EPISODE_VALUES]:
        raise RobolensError(
            f"In {stored.root or stored.name}, {episodes_named(ids)} would have to be held in memory, "
            f"with more values than the limit of {limits.EPISODE_VALUES:,}. "
            "Check its episode_index column, or mark it drop."
        )
