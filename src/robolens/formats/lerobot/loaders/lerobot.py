"""What LeRobot 0.7 needs: to load a dataset, to batch it, and to give a policy its normalised features."""

import re
from collections.abc import Iterator, Mapping
from typing import Any

import pyarrow as pa

from robolens.datasets.arrow import number_dtype
from robolens.datasets.check import CheckContext
from robolens.datasets.keys import find_keys
from robolens.errors import RobolensError
from robolens.files import read_json
from robolens.findings import EXPORT, EXPORT_COPY, Action, Finding
from robolens.formats.lerobot.checks import INFO, lerobot_dataset
from robolens.formats.lerobot.checks.columns import shared_schemas
from robolens.formats.lerobot.layout import walk_files
from robolens.formats.lerobot.loaders import columns, metadata
from robolens.formats.lerobot.loaders.loader_check import LoaderCheck
from robolens.formats.lerobot.loaders.metadata import (
    COUNT,
    INTEGER,
    NUMBER,
    POSITIVE,
    SHAPE,
    STATS,
    TEXT,
    FieldType,
)
from robolens.formats.lerobot.loaders.rows import check_row_files, check_stored_order
from robolens.formats.lerobot.reader import LeRobotDataset

_LABEL = "LeRobot"
_POLICY_KEYS = ("observation.state", "action")
_LANGUAGE_KEYS = ("language_persistent", "language_events")
_INFO_FIELDS = {
    "codebase_version": TEXT,
    "fps": NUMBER,
    "total_episodes": INTEGER.or_absent(),  # wrong_total reports an absent one
    "total_frames": INTEGER.or_absent(),
    "total_tasks": COUNT,
    "chunks_size": POSITIVE.or_absent(),
    "data_files_size_in_mb": POSITIVE.or_absent(),
    "video_files_size_in_mb": POSITIVE.or_absent(),
}
_DTYPES = re.compile(r"u?int(8|16|32|64)|float(16|32|64)?|double|bool|(large_)?(string|binary)|image|video")
_DTYPE = FieldType("a name such as float32, in lower case", lambda value: bool(_DTYPES.fullmatch(str(value))))
_TABLES = "meta/episodes"
_NORM = Action("Write LeRobot's statistics", ("norm", "lerobot", "DATASET"))


class LeRobotLoaderCheck(LoaderCheck):
    name, label, trainer_name = "lerobot_loader", "LeRobot's loader", "lerobot"
    stopped_by = (
        *("episode_order", "empty_episode", "task_order", "row_order", "row_numbers", "task_text_column"),
        *("undeclared_column", "camera_names"),
        *("video_timing", "video_tolerance", "video_edit_list", "video_open_groups"),
    )

    def stops_trainer(self, finding: Finding, context: CheckContext) -> bool:
        if finding.check == "missing_bookkeeping":
            has_video = metadata.has_video(lerobot_dataset(context))
            return has_video if finding.feature == "timestamp" else finding.feature != "frame_index"
        return super().stops_trainer(finding, context)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        schemas = context.shared(shared_schemas)
        declared = columns.declared_features(dataset)
        yield from metadata.check_text(dataset.root, _LABEL, INFO)
        yield from metadata.check_fields(dataset.info, _INFO_FIELDS | metadata.video_fields(dataset), _LABEL)
        for key, entry in declared.items():
            if key not in _LANGUAGE_KEYS:
                yield from metadata.check_fields(
                    entry, {"dtype": _DTYPE, "shape": SHAPE}, _LABEL, feature=key
                )
        yield from check_row_files(dataset, _LABEL, dataset.root.glob("data/*/*.parquet"))
        yield from check_stored_order(dataset, _LABEL)
        yield from _check_episode_tables(dataset)
        for field in dict.fromkeys(field for schema, _ in schemas for field in schema):
            yield from _check_column(dataset, field, declared.get(field.name))
        yield from _check_policy_features(dataset, declared)
        yield from _check_statistics(dataset)


def _check_episode_tables(dataset: LeRobotDataset) -> Iterator[Finding]:
    """LeRobot joins the files in the folders inside meta/episodes, hidden ones too."""
    found = {
        path.relative_to(dataset.root).as_posix() for path in dataset.root.glob(f"{_TABLES}/*/*.parquet")
    }
    tables = set(walk_files(dataset.root, _TABLES, ".parquet"))
    if missed := sorted(tables - found):
        message = f"LeRobot does not look for the episode table in {missed[0]:.100}."
        yield Finding("episode_files", "error", message, path=missed[0], remedy=EXPORT, action=EXPORT_COPY)
    if hidden := sorted(found - tables):
        message = f"LeRobot reads the hidden file {hidden[0]:.100} as part of the episode table."
        yield Finding("episode_files", "error", message, path=hidden[0], remedy="Remove it, and any like it.")


def _check_column(
    dataset: LeRobotDataset, field: pa.Field, entry: Mapping[str, Any] | None
) -> Iterator[Finding]:
    """LeRobot casts each column to its declared type."""
    key, remedy = field.name, f"Correct its entry in {INFO}, or write the column again."
    if entry is None:
        if key.startswith("__"):  # undeclared_column reports the others
            yield columns.column_error(key, "is a column that pandas added, which LeRobot refuses", EXPORT)
        return
    dtype, shape = entry.get("dtype"), entry.get("shape", ())
    if key in _LANGUAGE_KEYS or dtype in ("image", "video") or not SHAPE.accepts(shape):
        return
    stored = number_dtype(field.type)
    if columns.list_depth(field.type) != (0 if shape == [1] else len(shape)):
        wanted = "a scalar" if shape == [1] else "one level of lists for each axis"
        cause = f"has the shape {shape!s:.30}, which LeRobot reads only if it is stored as {wanted}"
        yield columns.column_error(key, cause, EXPORT)
    elif stored and stored != dtype and "int" in str(dtype) and _DTYPE.accepts(dtype):
        try:
            for values in columns.values_of(dataset, key):
                values.cast(dtype)
        except pa.ArrowException:
            yield columns.column_error(key, f"has values that LeRobot cannot cast to {dtype}", remedy)
    elif columns.is_text(field.type) and any(each.null_count for each in columns.values_of(dataset, key)):
        cause = "has no text in some rows, which LeRobot cannot put into a batch"
        yield columns.column_error(key, cause, "Store an empty text there.")
    else:
        yield from columns.check_tensor(dataset, field, _LABEL)


def _check_policy_features(
    dataset: LeRobotDataset, declared: Mapping[str, Mapping[str, Any]]
) -> Iterator[Finding]:
    for key, likely in zip(_POLICY_KEYS, find_keys(dataset), strict=True):
        if key not in declared:
            message = f"There is no feature {key}, which LeRobot's policies need under that name."
            remedy = (
                f"Rename {likely} to {key}, or join the pieces of it." if likely else "Add it to the dataset."
            )
            yield Finding("policy_features", "error", message, feature=key, path=INFO, remedy=remedy)
        elif re.match("u?int|bool", str(dtype := declared[key].get("dtype"))):
            yield columns.not_floats(key, dtype, "LeRobot then rounds its mean and std to integers")
    has_camera = any(entry.get("dtype") in ("image", "video") for entry in declared.values())
    arrays = [key for key in columns.array_pictures(dataset) if not has_camera or "image" in key]
    for key in arrays:
        message = (
            f"{key:.60} is declared as uint8, and LeRobot's policies see only the dtypes image and video."
        )
        remedy = "Store the pictures as PNG, JPEG or video, and declare them so."
        yield Finding("picture_dtype", "error", message, feature=key, path=INFO, remedy=remedy)
    if not (has_camera or arrays or "observation.environment_state" in declared):
        message = (
            "There is no camera and no observation.environment_state, and most policies need one of them."
        )
        yield Finding(
            "no_camera", "warning", message, remedy="Add one, or choose a policy that needs neither."
        )


def _check_statistics(dataset: LeRobotDataset) -> Iterator[Finding]:
    """Without a feature's statistics, LeRobot leaves it unnormalised and says nothing."""

    def error(check: str, message: str, feature: str | None = None) -> Finding:
        return Finding(
            check,
            "error",
            message,
            feature=feature,
            path=STATS,
            remedy="Write the statistics again.",
            action=_NORM,
        )

    if not (dataset.root / STATS).exists():
        yield error("stats_missing", f"There is no {STATS}, so LeRobot cannot normalise anything.")
        return
    yield from metadata.check_text(dataset.root, _LABEL, STATS)
    try:
        stats = read_json(dataset.root / STATS)
    except RobolensError:
        stats = None
    if not isinstance(stats, dict):
        yield error("stats_unreadable", f"{STATS} is not a JSON object, and LeRobot cannot load it.")
        return
    stats.pop("__fingerprints__", None)  # GR00T writes these, and the statistics check reports them
    for key, entry in stats.items():
        if not isinstance(entry, dict) or None in map(metadata.shape_of_numbers, entry.values()):
            yield error(
                "stats_unreadable", f"{key:.60} in {STATS} is not numbers, and LeRobot cannot load it."
            )
            return
    for key in _POLICY_KEYS:
        if key in dataset.features:
            shapes = [metadata.shape_of_numbers(stats.get(key, {}).get(name)) for name in ("mean", "std")]
            if None in shapes:
                yield error(
                    "stats_missing", f"{STATS} lacks the mean or std of {key}, which LeRobot needs.", key
                )
            elif any((shape or (1,))[-1] != dataset.features[key].shape[-1] for shape in shapes):
                yield error("stats_stale", f"The mean or std of {key} in {STATS} has another width.", key)
