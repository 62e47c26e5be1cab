"""Lists the files, features and fields of a source, and accounts for those that the writer makes anew."""

import os
import re
from collections.abc import Collection, Iterable, Iterator, Sequence
from contextlib import suppress
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.display import number
from robolens.errors import RobolensError
from robolens.files import is_inside, read_json, read_json_lines
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, Inventory, ItemKind, ItemNotice
from robolens.formats.lerobot.copying.renumbering import Renumbering
from robolens.formats.lerobot.export_record import RECORD_FILE
from robolens.formats.lerobot.layout import safe_path
from robolens.formats.lerobot.metadata import read_field_types
from robolens.formats.lerobot.parquet import open_parquet
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.statistics import QUANTILES

_REWRITTEN_FILES = ("meta/info.json", "meta/stats.json", "meta/episodes_stats.jsonl", RECORD_FILE)
_REWRITTEN_INFO = re.compile(
    "codebase_version|fps|features|chunks_size|storage_format|(data|video)_path"
    "|total_(episodes|frames|tasks|videos|chunks)|(data|video)_files_size_in_mb"
)
_REWRITTEN_EPISODE_FIELDS = re.compile(
    r"episode_index|tasks|length|dataset_(from|to)_index|__index_level_\d+__"
    "|(data|meta/episodes|videos/.*)/(chunk|file)_index|stats(/.*)?|videos/.*/(from|to)_timestamp"
)
_COMPUTED_STATISTICS = {"min", "max", "mean", "std", "count", *QUANTILES}
_NOT_STATISTICS = ("__fingerprints__", "episode_index")
_ROUNDING_SECONDS = 1e-4  # LeRobot's tolerance for timestamps

_INVALID_LINES = ItemNotice(
    "Left behind, in the lines that are invalid or repeat an id",
    "`robolens check` on the source names the lines.",
)
_OFFSET = ItemNotice("Replaced by numbers that count from 0, unlike the source's", KEEP_SOURCE)
_EMPTY = ItemNotice("Left behind with their fields, because they have no frames", severity="note")
_NO_PLACE = ItemNotice("Left behind, because LeRobot has no place for them", KEEP_SOURCE)
_OFFLINE = ItemNotice(
    "Left behind, because the Hub cannot be reached", "Export again online for its card and licence."
)
_ADDED_STATISTICS = ItemNotice(
    "Left behind, because the copy's statistics are computed anew", "Add them again if they still hold."
)
_NOT_READ = ItemNotice("Left behind, because they are in no feature of the dataset", KEEP_SOURCE)
_ONLY_FEATURES = ItemNotice("Left behind, except for the features that were read from them", KEEP_SOURCE)


def take_inventory(renumbering: Renumbering, columns: Iterable[str], videos: Iterable[Path]) -> Inventory:
    """Every file, feature and field of a source. The features are pending.

    Args:
        columns: The columns that the files of a LeRobot source have.
        videos: The video files from which the copy takes pictures.
    """
    dataset, inventory = renumbering.dataset, Inventory()
    root = dataset.root
    copied_videos = {
        path.relative_to(root).as_posix() for path in videos if root and path.is_relative_to(root)
    }
    if isinstance(dataset, LeRobotDataset):
        inventory.add(ItemKind.FEATURE, [*dataset.info["features"], *columns])
        _add_lerobot_items(dataset, inventory)
        inventory.mark_copied(ItemKind.FILE, copied_videos)
    else:
        inventory.add(ItemKind.FEATURE, dataset.features)
        if (unread := dataset.unread_content()) is not None:
            inventory.leave_behind(ItemKind.FILE, unread, _NOT_READ)
        elif root:
            files = list_files(dataset) if root.is_dir() else [root.name]
            others = (file for file in files if file != VERDICTS_FILE and file not in copied_videos)
            inventory.leave_behind(ItemKind.FILE, others, _ONLY_FEATURES)
    if (shift := max(renumbering.time_shifts.values(), default=0)) > _ROUNDING_SECONDS:
        text = (
            f"Replaced by frame / fps, which differs from the source's values by up to {number(shift, 3)} s"
        )
        inventory.leave_behind(ItemKind.FEATURE, ["timestamp"], ItemNotice(text, KEEP_SOURCE))
    if renumbering.offset_episodes:
        inventory.leave_behind(ItemKind.FEATURE, ["frame_index"], _OFFSET)
    return inventory


def list_files(dataset: Dataset) -> list[str]:
    """The paths of all files in the dataset's folder. A hidden or linked folder counts as one file."""
    assert dataset.root
    files, waiting = [], [""]
    read_folders = ("data", *dataset.other_files())

    def is_folder_to_list(parent: str, entry: os.DirEntry[str]) -> bool:
        if not entry.is_symlink():
            return entry.is_dir()
        # The readers follow such links too. A link to a folder above it would never end.
        is_read = (parent + entry.name).partition("/")[0] in read_folders
        return is_read and entry.is_dir() and not is_inside(Path(entry.path).parent, Path(entry.path))

    while waiting:
        folder = waiting.pop()
        try:
            with os.scandir(dataset.root / folder) as entries:
                for entry in entries:
                    if entry.name[0] != "." and is_folder_to_list(folder, entry):
                        waiting.append(f"{folder}{entry.name}/")
                    else:
                        files.append(folder + entry.name)
        except OSError:
            files.append(folder.rstrip("/"))
    return sorted(files)


def _add_lerobot_items(dataset: LeRobotDataset, inventory: Inventory) -> None:
    """List the files and fields, except those that the writer makes anew."""
    remote, listed = dataset.list_remote(), dataset.listed
    on_hub = (re.sub(r"((?:^|/)\.[^/]*)/.*", r"\1", file) for file in remote or () if safe_path(file) == file)
    files = sorted({*list_files(dataset), *on_hub})
    tables = _table_files(dataset, files)
    inventory.add(ItemKind.FILE, files)
    rewritten = [*_REWRITTEN_FILES, f"meta/{VERDICTS_FILE}", *tables, *_row_and_video_files(dataset)]
    inventory.mark_copied(ItemKind.FILE, rewritten)
    fields = dict.fromkeys(name for each in listed.values() for name in each.fields)
    inventory.add(
        ItemKind.EPISODE_FIELD, (name for name in fields if not _REWRITTEN_EPISODE_FIELDS.fullmatch(name))
    )
    inventory.add(ItemKind.INFO_FIELD, (name for name in dataset.info if not _REWRITTEN_INFO.fullmatch(name)))
    inventory.add(ItemKind.TASK_FIELD, (name for each in dataset.task_fields.values() for name in each))

    damaged = {each.path for each in dataset.findings if each.path and each.severity != "note"}
    inventory.leave_behind(ItemKind.FILE, damaged.intersection(tables), _INVALID_LINES)
    inventory.leave_behind(ItemKind.STATISTIC, _added_statistics(dataset), _ADDED_STATISTICS)
    empty = (id for id, each in listed.items() if each.length == 0 and id not in dataset.episodes)
    inventory.leave_behind(ItemKind.EPISODE, map(str, empty), _EMPTY)
    if not all(_is_text(each.fields.get("tasks") or []) for each in listed.values()):
        inventory.leave_behind(ItemKind.EPISODE_FIELD, ["tasks, where it is not text"], _NO_PLACE)
    if _has_own_parquet_metadata(dataset):
        inventory.leave_behind(ItemKind.FILE, ["the key-value metadata of the parquet files"], _NO_PLACE)
    if remote is None:
        inventory.leave_behind(ItemKind.FILE, ["any file that is only on the Hub"], _OFFLINE)


def _table_files(dataset: LeRobotDataset, files: Collection[str]) -> Sequence[str]:
    """The files from which the episode table and the task table were read."""
    if dataset.format == "v3.0":
        episodes = [file for file in files if file.startswith("meta/episodes/") and file.endswith(".parquet")]
        tasks = ["meta/tasks.parquet", "meta/tasks.jsonl"]
    else:
        episodes = [file for file in files if file == "meta/episodes.jsonl"]
        tasks = ["meta/tasks.jsonl", "meta/tasks.parquet"]
    return [*episodes, *[file for file in tasks if file in files][:1]]


def _row_and_video_files(dataset: LeRobotDataset) -> Iterator[str]:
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


def _added_statistics(dataset: LeRobotDataset) -> Iterator[str]:
    """What other tools or people have added to `stats.json`, and to the first episode's statistics."""
    documents = []
    with suppress(RobolensError):
        documents.append(read_json(dataset.root / "meta/stats.json"))
    with suppress(RobolensError, StopIteration):
        if isinstance(line := next(read_json_lines(dataset.root / "meta/episodes_stats.jsonl"))[1], dict):
            documents += [line.pop("stats", None), line]
    fields = next((listed.fields for listed in dataset.listed.values()), {})
    documents.append(fields.get("stats"))
    names = (*fields, *read_field_types(dataset.root))
    paths = [name.removeprefix("stats/") for name in names if name.startswith("stats/")]
    for document in (each for each in documents if isinstance(each, dict)):
        for key, entry in document.items():
            is_feature = key in dataset.features and isinstance(entry, dict)
            paths += [f"{key}/{name}" for name in entry] if is_feature else [key]
    for path in paths:
        key, _, name = path.rpartition("/")
        if not (key in dataset.features and name in _COMPUTED_STATISTICS) and path not in _NOT_STATISTICS:
            yield path
