"""`LeRobotSource`: a source whose columns, fields and files are known, and can be listed one by one."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

import pyarrow as pa

from robolens.datasets.dataset import Episode
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.errors import RobolensError
from robolens.files import read_json, read_json_lines
from robolens.formats.lerobot.checks.columns import shared_schemas
from robolens.formats.lerobot.copying.inventory import Notice
from robolens.formats.lerobot.copying.renumbering import TaskTable
from robolens.formats.lerobot.copying.source import SourceCopy, list_files
from robolens.formats.lerobot.export_record import RECORD_FILE, read_record
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.metadata import episode_table_files, read_field_types, task_table_file
from robolens.formats.lerobot.parquet import open_parquet
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.writer import QUANTILES, CopySource

MODALITY_PATH = "meta/modality.json"

_REWRITTEN_FILES = ("meta/info.json", "meta/stats.json", "meta/episodes_stats.jsonl", f"meta/{VERDICTS_FILE}")
_REWRITTEN_INFO = re.compile(
    "codebase_version|fps|features|chunks_size|storage_format|(data|video)_path"
    "|total_(episodes|frames|tasks|videos|chunks)|(data|video)_files_size_in_mb"
)
_REWRITTEN_EPISODE_FIELDS = re.compile(
    r"episode_index|tasks|length|dataset_(from|to)_index|__index_level_\d+__"
    "|(data|meta/episodes|videos/.*)/(chunk|file)_index|stats(/.*)?|videos/.*/(from|to)_timestamp"
)
_IN_HIDDEN_FOLDER = re.compile(r"((?:^|/)\.[^/]*)/.*")
_COMPUTED_STATISTICS = {"min", "max", "mean", "std", "count", *QUANTILES}
_NOT_STATISTICS = ("__fingerprints__", "episode_index")

_INVALID_LINES = Notice(
    "Left behind, in the lines that are invalid or repeat an id",
    "`robolens check` on the source names the lines.",
)
_EMPTY = Notice("Left behind with their fields, because they have no frames", None, "note")
_NO_PLACE = Notice("Left behind, because LeRobot has no place for them")
_OFFLINE = Notice(
    "Left behind, because the Hub cannot be reached", "Export again online for its card and licence."
)
_ADDED_STATISTICS = Notice(
    "Left behind, because the copy's statistics are computed anew", "Add them again if they still hold."
)


class LeRobotSource(SourceCopy):
    """A LeRobot dataset in a copy.

    Attributes:
        files: The paths of all its files when the inventory was taken.
        field_types: The Arrow types of the fields in its episode and task tables.
    """

    dataset: LeRobotDataset

    def __init__(
        self, source: CopySource, tasks: TaskTable, videos: Collection[Path], is_joined: bool
    ) -> None:
        dataset = source.dataset
        assert isinstance(dataset, LeRobotDataset)
        self.stored_types, self.field_types = _stored_types(dataset, source), read_field_types(dataset.root)
        try:
            if (path := dataset.root / MODALITY_PATH).exists():
                self.modality = read_json(path)
        except RobolensError as error:
            raise RobolensError(f"{error} Or move it away, to export without it.") from None
        self.own_record = read_record(dataset.root)
        super().__init__(source, tasks, videos, is_joined)

    def _listed_tasks(self) -> list[tuple[int, str]]:
        return list(self.dataset.tasks.items())

    def _task_texts(self, episode: Episode) -> tuple[Sequence[str], str]:
        entry = self.dataset.listed.get(episode.id)
        return entry.tasks if entry else (), episode.tasks[0] if len(episode.tasks) == 1 else ""

    def _episodes_without_task(self) -> list[int]:
        return []  # here that is a fault, which the user has accepted

    def _list_items(self, videos: Collection[str]) -> None:
        dataset, inventory, listed = self.dataset, self.inventory, self.dataset.listed
        remote = dataset.remote.list() if dataset.remote else []
        on_hub = (_IN_HIDDEN_FOLDER.sub(r"\1", file) for file in remote or () if safe_path(file) == file)
        self.files = {*list_files(dataset), *on_hub}
        root, format = dataset.root, dataset.format
        tables = self.files & {*episode_table_files(root, format), task_table_file(root, format)}
        inventory.files.add(*sorted(self.files))
        inventory.files.mark_copied(*_REWRITTEN_FILES, RECORD_FILE, *tables, *_data_files(dataset), *videos)
        inventory.features.add(*dataset.info["features"], *self.stored_types)
        fields = dict.fromkeys(name for each in listed.values() for name in each.fields)
        inventory.episode_fields.add(*(n for n in fields if not _REWRITTEN_EPISODE_FIELDS.fullmatch(n)))
        inventory.info_fields.add(*(name for name in dataset.info if not _REWRITTEN_INFO.fullmatch(name)))
        inventory.task_fields.add(*(name for each in dataset.task_fields.values() for name in each))

        damaged = {each.path for each in dataset.findings if each.severity != "note"}
        inventory.files.leave_behind(_INVALID_LINES, *(file for file in sorted(tables) if file in damaged))
        inventory.statistics.leave_behind(_ADDED_STATISTICS, *_added_statistics(dataset, self.field_types))
        empty = (id for id, each in listed.items() if each.length == 0 and id not in dataset.episodes)
        inventory.episodes.leave_behind(_EMPTY, *map(str, empty))
        if not all(_is_text(each.fields.get("tasks") or []) for each in listed.values()):
            inventory.episode_fields.leave_behind(_NO_PLACE, "tasks, where it is not text")
        if _has_own_parquet_metadata(dataset):
            inventory.files.leave_behind(_NO_PLACE, "the key-value metadata of the parquet files")
        if remote is None:
            inventory.files.leave_behind(_OFFLINE, "any file that is only on the Hub")


def _stored_types(dataset: LeRobotDataset, source: CopySource) -> dict[str, dict[pa.DataType, list[int]]]:
    """`SourceCopy.stored_types` of the selected episodes, from their files' footers."""
    episodes = defaultdict(list)
    for id in source.selection.episodes:
        for file in dict.fromkeys(piece.file for piece in dataset.index.pieces[id]):
            episodes[file].append(id)
    types: dict[str, dict[pa.DataType, list[int]]] = {}
    for schema, files in source.checks.shared(shared_schemas):
        ids = [id for file in files for id in episodes[file]]
        for field in schema:
            types.setdefault(field.name, {}).setdefault(field.type, []).extend(ids)
    return types


def _data_files(dataset: LeRobotDataset) -> Iterator[str]:
    """The files of rows and video that belong to its episodes."""
    yield from {piece.file for pieces in dataset.index.pieces.values() for piece in pieces}
    for camera in (key for key in dataset.cameras if dataset.features[key].dtype == "video"):
        for id in {*dataset.episodes, *dataset.listed}:
            fields = dataset.listed[id].fields if id in dataset.listed else {}
            yield from dataset.layout.video_files(id, fields, camera)


def _is_text(tasks: object) -> bool:
    """Whether it is a text, or a list of texts."""
    return all(isinstance(each, str) for each in (tasks if isinstance(tasks, list) else [tasks]))


def _has_own_parquet_metadata(dataset: LeRobotDataset) -> bool:
    """Whether the first file of rows has metadata besides the types that pandas and `datasets` store."""
    with open_parquet(dataset.root / next(iter(dataset.index.pieces.values()))[0].file) as reader:
        metadata = reader.schema_arrow.metadata or {}
    own = metadata.keys() - {b"pandas", b"huggingface", b"content_defined_chunking"}
    return bool(own) or b"ClassLabel" in metadata.get(b"huggingface", b"")


def _added_statistics(dataset: LeRobotDataset, columns: Collection[str]) -> Iterator[str]:
    """What other tools or people have added to `stats.json`, and to the first episode's statistics."""
    documents = []
    with suppress(RobolensError):
        documents.append(read_json(dataset.root / "meta/stats.json"))
    with suppress(RobolensError, StopIteration):
        if isinstance(line := next(read_json_lines(dataset.root / "meta/episodes_stats.jsonl"))[1], dict):
            documents += [line.pop("stats", None), line]
    fields = next((listed.fields for listed in dataset.listed.values()), {})
    documents.append(fields.get("stats"))
    paths = [name.removeprefix("stats/") for name in (*fields, *columns) if name.startswith("stats/")]
    for document in (each for each in documents if isinstance(each, dict)):
        for key, entry in document.items():
            is_feature = key in dataset.features and isinstance(entry, dict)
            paths += [f"{key}/{name}" for name in entry] if is_feature else [key]
    for path in paths:
        key, _, name = path.rpartition("/")
        if not (key in dataset.features and name in _COMPUTED_STATISTICS) and path not in _NOT_STATISTICS:
            yield path
