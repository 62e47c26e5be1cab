"""Taking the inventory of a LeRobot dataset, and accounting for what the writer makes afresh."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from robolens.display import number
from robolens.errors import RobolensError
from robolens.export.row_scan import RowScan
from robolens.files import read_json, read_json_lines
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, Inventory, Kind, Reason
from robolens.formats.lerobot.copying.side_files import list_files
from robolens.formats.lerobot.export_record import RECORD_FILE
from robolens.formats.lerobot.metadata import read_field_types
from robolens.formats.lerobot.parquet import open_parquet
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.statistics import QUANTILES
from robolens.formats.lerobot.writing.video_writer import Clip

_REWRITTEN = (
    *("meta/info.json", "meta/stats.json", "meta/episodes_stats.jsonl", "meta/modality.json"),
    *("meta/review.jsonl", RECORD_FILE),
)
_COMPUTED = {"min", "max", "mean", "std", "count", *QUANTILES}
_NO_STATISTICS = ("__fingerprints__", "episode_index")
_NOT_ASKED_FOR = Reason("Left behind, as you asked", severity="note")
_DAMAGED = Reason(
    "Left behind, in the lines that are invalid or repeat an id",
    "`robolens check` on the source names the lines.",
)
_OFFSET = Reason("Replaced by a count from 0, which the source's is not", KEEP_SOURCE)
_EMPTY = Reason("Left behind with their fields, since they have no frames", severity="note")
_NO_PLACE = Reason("Left behind, since LeRobot has no place for them", KEEP_SOURCE)
_OFFLINE = Reason(
    "Left behind, since the Hub cannot be reached", "Export again online for its card and licence."
)
_FOREIGN_STATISTICS = Reason(
    "Left behind, since the copy's statistics are computed afresh", "Add them again if they still hold."
)


def take_inventory(
    dataset: LeRobotDataset,
    columns: Iterable[str],
    cameras: Collection[str],
    clips: Mapping[str, Sequence[Clip]],
    scan: RowScan,
) -> Inventory:
    """Every file, feature and field of `dataset`. Its rows, videos and tables are accounted for already."""
    inventory = Inventory()
    remote = dataset.list_remote()
    inventory.add(Kind.FILE, files := list_files(dataset, remote or ()))
    inventory.add(Kind.FEATURE, [*dataset.info["features"], *columns])
    inventory.add(Kind.INFO_FIELD, dataset.info)
    inventory.add(Kind.EPISODE_FIELD, (name for listed in dataset.listed.values() for name in listed.fields))
    inventory.add(Kind.TASK_FIELD, (name for fields in dataset.task_fields.values() for name in fields))

    inventory.carry(Kind.FILE, [*_REWRITTEN, *_tables(dataset, files), *_rows_and_videos(dataset, clips)])
    damaged = {each.path for each in dataset.findings if each.path and each.severity != "note"}
    inventory.leave(Kind.FILE, damaged.intersection(_tables(dataset, files)), _DAMAGED)
    inventory.leave(Kind.FEATURE, (key for key in dataset.cameras if key not in cameras), _NOT_ASKED_FOR)
    inventory.leave(Kind.STATISTIC, dict.fromkeys(_foreign_statistics(dataset)), _FOREIGN_STATISTICS)
    if scan.loses_timestamps:
        shift = number(scan.largest_shift, 3)
        text = f"Replaced by frame / fps, which differs from the source's values by up to {shift} s"
        inventory.leave(Kind.FEATURE, ["timestamp"], Reason(text, "Keep the source if you need its clock."))
    if scan.offset:
        inventory.leave(Kind.FEATURE, ["frame_index"], _OFFSET)
    empty = (id for id, listed in dataset.listed.items() if listed.length == 0 and id not in dataset.episodes)
    inventory.leave(Kind.EPISODE, map(str, empty), _EMPTY)
    if not all(_is_texts(listed.fields.get("tasks") or []) for listed in dataset.listed.values()):
        inventory.leave(Kind.EPISODE_FIELD, ["tasks, where it is not text"], _NO_PLACE)
    if _has_own_annotations(dataset):
        inventory.leave(Kind.FILE, ["the key-value metadata of the parquet files"], _NO_PLACE)
    if remote is None:
        inventory.leave(Kind.FILE, ["any file that is only on the Hub"], _OFFLINE)
    return inventory


def _tables(dataset: LeRobotDataset, files: Sequence[str]) -> list[str]:
    """The files of the episode table and the task table that were read."""
    if dataset.format == "v3.0":
        episodes = [file for file in files if file.startswith("meta/episodes/") and file.endswith(".parquet")]
    else:
        episodes = [file for file in files if file == "meta/episodes.jsonl"]
    tasks = ["meta/tasks.parquet", "meta/tasks.jsonl"][:: 1 if dataset.format == "v3.0" else -1]
    return [*episodes, *[file for file in tasks if file in files][:1]]


def _rows_and_videos(dataset: LeRobotDataset, clips: Mapping[str, Sequence[Clip]]) -> Iterator[str]:
    yield from {piece.file for pieces in dataset.index.pieces.values() for piece in pieces}
    for camera in (key for key in dataset.cameras if dataset.features[key].dtype == "video"):
        for id in {*dataset.episodes, *dataset.listed}:
            fields = dataset.listed[id].fields if id in dataset.listed else {}
            yield from dataset.layout.video_files(id, fields, camera)
    paths = {path for each in clips.values() for clip in each if (path := getattr(clip, "path", None))}
    yield from (path.relative_to(dataset.root).as_posix() for path in paths)


def _is_texts(tasks: object) -> bool:
    return all(isinstance(each, str) for each in (tasks if isinstance(tasks, list) else [tasks]))


def _has_own_annotations(dataset: LeRobotDataset) -> bool:
    """Whether the first file of rows has metadata besides the types that pandas and `datasets` note there."""
    with open_parquet(dataset.root / next(iter(dataset.index.pieces.values()))[0].file) as reader:
        metadata = reader.schema_arrow.metadata or {}
    own = metadata.keys() - {b"pandas", b"huggingface", b"content_defined_chunking"}
    return bool(own) or b"ClassLabel" in metadata.get(b"huggingface", b"")


def _foreign_statistics(dataset: LeRobotDataset) -> Iterator[str]:
    """What other tools or people have added to `stats.json`, and to the first episode's statistics."""
    documents = []
    with suppress(RobolensError):
        documents.append(read_json(dataset.root / "meta/stats.json"))
    with suppress(RobolensError, StopIteration):
        if isinstance(line := next(read_json_lines(dataset.root / "meta/episodes_stats.jsonl"))[1], dict):
            documents += [line.pop("stats", None), line]
    fields = next((listed.fields for listed in dataset.listed.values()), {})
    documents.append(fields.get("stats"))
    paths = [
        name.removeprefix("stats/")
        for name in (*fields, *read_field_types(dataset.root))
        if name.startswith("stats/")
    ]
    for document in (each for each in documents if isinstance(each, dict)):
        for key, entry in document.items():
            is_feature = key in dataset.features and isinstance(entry, dict)
            paths += [f"{key}/{name}" for name in entry] if is_feature else [key]
    for path in paths:
        key, _, name = path.rpartition("/")
        if not (key in dataset.features and name in _COMPUTED) and path not in _NO_STATISTICS:
            yield path
