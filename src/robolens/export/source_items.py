"""Taking the inventory of a LeRobot dataset, and accounting for what the writer makes afresh."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress

from robolens.datasets.lerobot.export_record import RECORD_FILE
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.display import number
from robolens.errors import RobolensError
from robolens.export.figures import QUANTILES
from robolens.export.footage import Clip
from robolens.export.hidden_faults import RowScan
from robolens.export.inventory import Inventory, Kind, Reason
from robolens.export.side_files import list_files
from robolens.files import read_json

_REWRITTEN = (
    *("meta/info.json", "meta/stats.json", "meta/episodes_stats.jsonl", "meta/modality.json"),
    *("meta/review.jsonl", RECORD_FILE),
)
_COMPUTED = {"min", "max", "mean", "std", "count", *QUANTILES}
_NOT_ASKED_FOR = Reason("Left behind, as you asked", severity="note")
_DAMAGED = Reason(
    "Left behind, as far as they cannot be read", "`robolens check` on the source names the lines."
)
_OFFLINE = Reason(
    "Left behind, since the Hub cannot be reached", "Export again online for its card and licence."
)
_FOREIGN_STATISTICS = Reason(
    "Left behind, since the copy's meta/stats.json is computed afresh", "Add them to it if they still hold."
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
    inventory.leave(Kind.STATISTIC, _foreign_statistics(dataset), _FOREIGN_STATISTICS)
    if scan.loses_timestamps:
        shift = number(scan.largest_shift, 3)
        text = f"Replaced by frame / fps, which differs from the source's values by up to {shift} s"
        inventory.leave(Kind.FEATURE, ["timestamp"], Reason(text, "Keep the source if you need its clock."))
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


def _foreign_statistics(dataset: LeRobotDataset) -> Iterator[str]:
    """The entries and fields of `stats.json` that other tools or people have added."""
    stored = None
    with suppress(RobolensError):
        stored = read_json(dataset.root / "meta/stats.json")
    for key, entry in stored.items() if isinstance(stored, dict) else ():
        if key in dataset.features and isinstance(entry, dict):
            yield from (f"{key}/{name}" for name in entry if name not in _COMPUTED)
        elif key != "__fingerprints__":
            yield key
