"""`LeRobotWriter`: writes any dataset as LeRobot v2.1 or v3.0, and accounts for all that its sources hold."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, replace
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
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, ItemKind, ItemNotice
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
from robolens.formats.lerobot.copying.stored_rows import StoredRows, stored_types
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
from robolens.video.clips import CameraClip, PictureSequence, VideoExcerpt

_MODALITY = "meta/modality.json"
_NOT_SELECTED = ItemNotice("Left behind, as you asked", severity="note")
_NOT_SHARED = ItemNotice(
    "Left behind, because they were not selected or another dataset lacks them", KEEP_SOURCE
)
_NOT_JOINED = ItemNotice("Left behind, because only numbers, pictures and tasks can be joined", KEEP_SOURCE)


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
        sources, tasks = self._sources, TaskTable()
        lerobot = {each: each.dataset for each in sources if isinstance(each.dataset, LeRobotDataset)}
        self._types = {each: stored_types(stored, each.selection) for each, stored in lerobot.items()}
        self._modalities = {each: read_modality(stored) for each, stored in lerobot.items()}
        records = {each: read_record(stored.root) for each, stored in lerobot.items()}
        faults = [
            fault for each in sources for fault in _recorded_faults(each, records.get(each), accepted[each])
        ]
        columns = {each: self._open_source(each, tasks, private_files) for each in sources}
        spec = DatasetSpec(self._version, self._dataset.fps, list(self._dataset.episodes), {}, tasks.texts)
        clips = self._clips_with_accepted_gaps(accepted)
        if self._lerobot_source:
            findings = self._write_subset(folder, spec, engine, clips, columns[sources[0]], tasks)
        else:
            checks = {fault.check for its_faults in accepted.values() for fault in its_faults}
            findings = self._write_general(folder, spec, engine, clips, list(columns.values()), tasks, checks)
        for source, each in columns.items():
            own = [*each.findings, *each.inventory.findings, *_missing_tasks(source)]
            findings += in_dataset(own, source.dataset.name) if len(sources) > 1 else own
        write_json(folder / RECORD_FILE, self._record(columns, records, faults), indent=2)
        return findings

    def _open_source(
        self, source: CopySource, tasks: TaskTable, private_files: Collection[Path]
    ) -> NumericColumns:
        """Add a source's tasks, and take its inventory."""
        stored = source.dataset
        renumbering = Renumbering(source, tasks.add_tasks(stored, merge_by_text=not self._lerobot_source))
        clips = (each[id] for each in self._clips.values() for id in source.new_ids.values())
        videos = {clip.path for clip in clips if isinstance(clip, VideoExcerpt)}
        inventory = take_inventory(renumbering, self._types.get(source, ()), videos)
        left_out = (key for key in stored.features if key not in (*self._dataset.features, *BOOKKEEPING))
        inventory.leave_behind(
            ItemKind.FEATURE, left_out, _NOT_SHARED if len(self._sources) > 1 else _NOT_SELECTED
        )
        for path in private_files:
            if stored.root and is_inside(path, stored.root):
                name = path.resolve().relative_to(stored.root.resolve()).as_posix()
                inventory.leave_behind(ItemKind.FILE, [name], PRIVATE)
        return NumericColumns(renumbering, self._modalities.get(source), inventory)

    def _clips_with_accepted_gaps(
        self, accepted: Mapping[CopySource, Sequence[Finding]]
    ) -> dict[str, list[CameraClip]]:
        """The clips. Where a camera's fault was accepted, a missing picture is replaced by the one before."""
        clips = {camera: list(each) for camera, each in self._clips.items()}
        for source, faults in accepted.items():
            for camera, id in ((f.feature, id) for f in faults if f.feature in clips for id in f.episodes):
                if id in source.new_ids and isinstance(
                    clip := clips[camera][source.new_ids[id]], PictureSequence
                ):
                    clips[camera][source.new_ids[id]] = replace(clip, fills_gaps=True)
        return clips

    def _write_subset(
        self,
        folder: Path,
        spec: DatasetSpec,
        engine: StatisticsEngine,
        clips: Mapping[str, Sequence[CameraClip]],
        columns: NumericColumns,
        tasks: TaskTable,
    ) -> list[Finding]:
        """Write a subset of one LeRobot dataset, with its own columns, fields and files."""
        [source], stored = self._sources, self._lerobot_source
        assert stored
        renumbering, inventory, modality = columns.renumbering, columns.inventory, self._modalities[source]
        inventory.mark_copied(ItemKind.FILE, [_MODALITY])
        inventory.mark_copied(
            ItemKind.TASK_FIELD, (n for id in renumbering.tasks for n in stored.task_fields.get(id, ()))
        )
        files = SideFiles(stored, renumbering, self._version == default_output_format(stored), inventory)
        rows = StoredRows(stored, self._types[source], columns, tasks, files)
        spec = replace(
            spec,
            features=rows.features,
            info=copy_info(stored, renumbering, files, inventory),
            episode_fields=copy_episode_fields(stored, renumbering, files, inventory),
            task_fields=[stored.task_fields.get(id, {}) for id in renumbering.tasks],
            field_types=read_field_types(stored.root),
            list_columns=rows.list_columns,
        )
        findings = [*rows.findings, *DatasetWriter(folder, spec, engine).write(rows, clips)]
        if modality is not None:
            write_json(folder / _MODALITY, copy_modality(modality, stored, self._dataset.cameras, files))
        note_fields_stored_as_text(spec, inventory)
        files.write(folder)
        inventory.add_new_files(
            file for file in list_files(stored) if not file.startswith(("videos/", "meta/"))
        )
        return findings

    def _write_general(
        self,
        folder: Path,
        spec: DatasetSpec,
        engine: StatisticsEngine,
        clips: Mapping[str, Sequence[CameraClip]],
        sources: Sequence[NumericColumns],
        tasks: TaskTable,
        accepted: Collection[str],
    ) -> list[Finding]:
        """Write the numbers, pictures and tasks of any dataset."""
        dataset = self._dataset
        images = {
            key: [each for each in clips[key] if isinstance(each, PictureSequence)]
            for key in self._image_keys
        }
        rows = DatasetRows(dataset, sources, self._types.values(), tasks, images, accepted)
        info: dict[str, Any] = {"robot_type": dataset.robot_type}
        if not self._types:  # a LeRobot source may have episodes that are not for training
            info["splits"] = {"train": f"0:{len(dataset.episodes)}"}
        for each in sources:
            if each.renumbering.dataset.robot_type in (dataset.robot_type, None):
                each.inventory.mark_copied(ItemKind.INFO_FIELD, ["robot_type"])
            for kind in ItemKind if len(sources) > 1 else ():
                each.inventory.leave_behind(kind, each.inventory.pending(kind), _NOT_JOINED)
        videos = {key: each for key, each in clips.items() if key not in images}
        return DatasetWriter(folder, replace(spec, features=rows.features, info=info), engine).write(
            rows, videos
        )

    def _record(
        self,
        columns: Mapping[CopySource, NumericColumns],
        records: Mapping[CopySource, dict[str, Any] | None],
        faults: Sequence[AcceptedFault],
    ) -> dict[str, Any]:
        """The content of the export's record."""
        sources = [
            {"source": each.dataset.name, "episodes": each.new_ids, "trims": each.selection.trims}
            | ({"source_record": records[each]} if records.get(each) else {})
            | columns[each].inventory.to_dict()
            for each in self._sources
        ]
        joined = {"source": self._dataset.name, "episodes": {}, "trims": {}, "sources": sources}
        record = {"version": RECORD_VERSION} | (sources[0] if len(sources) == 1 else joined)
        return record | ({"accepted": [asdict(each) for each in faults]} if faults else {})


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


def _recorded_faults(
    source: CopySource, record: dict[str, Any] | None, accepted: Sequence[Finding]
) -> list[AcceptedFault]:
    """The faults that were accepted in the source's own export and in this one, with the copy's ids."""
    stored = source.dataset
    faults = accepted_faults(record, stored.root) if record and stored.root else []
    for each in accepted:
        with_rows = tuple(id for id in each.episodes if id in stored.episodes)
        faults.append(AcceptedFault(each.check, with_rows, stored.name, each.message))
    return [fault for each in faults if (fault := each.renumbered(source.new_ids))]


def _missing_tasks(source: CopySource) -> list[Finding]:
    """A warning for the episodes that have no task, in a format that does not need one."""
    stored = source.dataset
    ids = tuple(id for id in source.new_ids if not any(stored.episodes[id].tasks))
    if not ids or isinstance(stored, LeRobotDataset):
        return []
    message = f'There is no task for {episodes_named(ids)}, so the copy has the text "{UNKNOWN_TASK}".'
    remedy = "Give each episode its instruction in the source, if the policy is to follow language."
    return [Finding("task_missing", "warning", message, episodes=ids, remedy=remedy)]
