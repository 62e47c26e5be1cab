"""What openpi needs. Its loader is a LeRobot of May 2025, which takes the columns as they are stored."""

import json
from collections.abc import Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from robolens.datasets.block import Block
from robolens.datasets.check import CheckContext, RowScan
from robolens.errors import RobolensError
from robolens.files import read_json, read_json_lines
from robolens.findings import EXPORT, EXPORT_COPY, Finding
from robolens.formats.lerobot.checks import INFO, lerobot_dataset
from robolens.formats.lerobot.checks.columns import Schemas, shared_schemas
from robolens.formats.lerobot.layout import walk_files
from robolens.formats.lerobot.loaders import columns, metadata
from robolens.formats.lerobot.loaders.loader_check import LoaderCheck
from robolens.formats.lerobot.loaders.metadata import EPISODES, INTEGER, NUMBER, STATS, TASKS, TEXT, FieldType
from robolens.formats.lerobot.loaders.rows import check_row_files, check_stored_order
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.video.timing import TOLERANCE_SECONDS

_LABEL = "openpi"
_BOOKKEEPING = ("timestamp", "episode_index", "task_index")
_INFO_FIELDS = {"codebase_version": TEXT, "fps": NUMBER, "total_episodes": INTEGER}
_LIST = FieldType("a list of integers", lambda value: isinstance(value, list))
_EPISODE_STATS = "meta/episodes_stats.jsonl"
_NOT_ROWS = {"README.md", "config.json", "dataset_info.json", "dataset_infos.json", "dataset_dict.json"}


class _UnevenStepScan(RowScan[int]):
    """The episodes whose timestamps do not step by 1 / fps, once the loader has rounded them to float32."""

    def __init__(self, context: CheckContext) -> None:
        self.keys, self.period = context.scalar_keys("timestamp"), 1 / context.dataset.fps

    def scan(self, block: Block) -> Iterator[int]:
        times = block["timestamp"].reshape(-1).astype(np.float32)
        for id, rows in block.spans():
            if (np.abs(np.diff(times[rows]) - self.period) > TOLERANCE_SECONDS).any():
                yield id


class OpenpiLoaderCheck(LoaderCheck):
    name, label, trainer_name = "openpi_loader", "openpi's loader", "openpi"
    scans = (_UnevenStepScan,)
    stopped_by = (
        *("episode_order", "empty_episode"),
        *("video_timing", "video_tolerance", "video_edit_list", "video_open_groups"),
    )

    def stops_trainer(self, finding: Finding, context: CheckContext) -> bool:
        if finding.check == "missing_bookkeeping":
            return finding.feature in _BOOKKEEPING
        if finding.check == "list_annotation":  # only the first file's annotation is read
            return finding.path == lerobot_dataset(context).layout.data_files[0]
        return super().stops_trainer(finding, context)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        schemas = context.shared(shared_schemas)
        yield from metadata.check_text(dataset.root, _LABEL, INFO)
        yield from metadata.check_text(dataset.root, _LABEL, EPISODES, TASKS, takes_bom=True)
        yield from metadata.check_fields(dataset.info, _INFO_FIELDS, _LABEL)
        yield from metadata.check_v2_fields(dataset, _LABEL)
        for key, entry in columns.declared_features(dataset).items():
            yield from metadata.check_fields(entry, {"shape": _LIST}, _LABEL, feature=key)
        yield from check_row_files(dataset, _LABEL, _files_read(dataset.root))
        yield from check_stored_order(dataset, _LABEL, by_episode=True)
        if dataset.episodes and schemas:
            yield from _check_columns(dataset, schemas)
            yield from _check_time_steps(context)
        yield from (
            _check_episode_stats(dataset.root) if dataset.format == "v2.1" else _check_stats(dataset.root)
        )


def _files_read(root: Path) -> Iterator[Path]:
    """The `datasets` package takes every file under data/ for parquet, but hidden ones and a few names."""
    for path in map(Path, walk_files(root, "data", "")):
        if path.name not in _NOT_ROWS and not any(folder.startswith("__") for folder in path.parent.parts):
            yield root / path


def _check_columns(dataset: LeRobotDataset, schemas: Schemas) -> Iterator[Finding]:
    """The first file decides the columns and their types."""
    first = schemas[0][0]
    for key in dict.fromkeys(key for schema, _ in schemas for key in schema.names if key not in first.names):
        cause = "is a column of only some files, and openpi needs the same columns in all"
        yield columns.column_error(key, cause, "Add it to the other files, or remove it.")
    for field in first:
        if field.name not in dataset.cameras or dataset.features[field.name].dtype == "pixels":
            yield from columns.check_tensor(dataset, field, _LABEL)
        elif not _is_marked_as_image(first, field.name):
            cause = (
                "is not marked as an Image in the parquet metadata, so openpi does not decode its pictures"
            )
            yield columns.column_error(field.name, cause, EXPORT)


def _check_time_steps(context: CheckContext) -> Iterator[Finding]:
    if ids := tuple(sorted(context.scanned(_UnevenStepScan))):
        message = "As float32, some timestamps do not step by 1 / fps within the 0.1 ms that openpi allows."
        remedy = "An exported copy has even timestamps. Cut an episode of over 1,024 s into shorter ones."
        yield Finding("timestamp_jitter", "error", message, episodes=ids, remedy=remedy, action=EXPORT_COPY)


def _is_marked_as_image(schema: pa.Schema, key: str) -> bool:
    with suppress(ValueError, LookupError, TypeError):
        return json.loads(schema.metadata[b"huggingface"])["info"]["features"][key]["_type"] == "Image"
    return False


def _check_stats(root: Path) -> Iterator[Finding]:
    """The loader parses v2.0's statistics if they are there, though openpi does not scale by them."""
    if (root / STATS).exists():
        yield from metadata.check_text(root, _LABEL, STATS)
        try:
            read_json(root / STATS)
        except RobolensError:
            message, remedy = f"{STATS} is not JSON, and openpi cannot load it.", "Restore it, or remove it."
            yield Finding("stats_unreadable", "error", message, path=STATS, remedy=remedy)


def _check_episode_stats(root: Path) -> Iterator[Finding]:
    """The loader pools v2.1's statistics, though openpi does not scale by them."""
    if not (root / _EPISODE_STATS).exists():
        message = f"There is no {_EPISODE_STATS}, without which openpi does not load a v2.1 dataset."
        yield Finding(
            "stats_missing", "error", message, path=_EPISODE_STATS, remedy=EXPORT, action=EXPORT_COPY
        )
        return
    yield from metadata.check_text(root, _LABEL, _EPISODE_STATS, takes_bom=True)
    shapes: dict[str, tuple[int, ...] | None] = {}
    try:
        faults = (_fault_in_line(line, shapes) for _, line in read_json_lines(root / _EPISODE_STATS))
        fault = next(filter(None, faults), None)
    except RobolensError:
        fault = "it cannot be read"
    if fault:
        message = f"openpi cannot load {_EPISODE_STATS}: {fault}."
        yield Finding(
            "stats_unreadable", "error", message, path=_EPISODE_STATS, remedy=EXPORT, action=EXPORT_COPY
        )


def _fault_in_line(line: Any, shapes: dict[str, tuple[int, ...] | None]) -> str | None:
    """`shapes` has the shape of each feature's statistics in the earlier lines, and is brought up to date."""
    if (
        not isinstance(line, Mapping)
        or "episode_index" not in line
        or not isinstance(line.get("stats"), dict)
    ):
        return 'a line lacks "episode_index" or "stats"'
    for key, entry in line["stats"].items():
        if not isinstance(entry, dict) or not entry.keys() >= {"min", "max", "mean", "std", "count"}:
            return f"{key:.60} lacks min, max, mean, std or count"
        for name, value in entry.items():
            shape = metadata.shape_of_numbers(value)
            usual = (3, 1, 1) if "image" in key else shapes.setdefault(f"{key}/{name}", shape)
            if not shape or shape != ((1,) if name == "count" else usual):
                return f"{name:.20} of {key:.60} is not a list of the expected shape"
    return None
