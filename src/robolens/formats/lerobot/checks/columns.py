"""The columns of every file of rows, against the features that `info.json` declares."""

from collections.abc import Iterator, Sequence
from functools import partial
from pathlib import Path

import pyarrow as pa

from robolens.datasets.arrow import number_dtype
from robolens.datasets.batching import by_count
from robolens.datasets.check import CheckContext
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.findings import Fault, Finding, mended_by_export
from robolens.formats.lerobot.checks import INFO, LeRobotCheck, lerobot_dataset
from robolens.formats.lerobot.parquet import READ_ERRORS, open_parquet
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts

Schemas = list[tuple[pa.Schema, list[str]]]
"""Each distinct schema, with the files that have it."""

_FILES_AT_ONCE = 256

_DTYPE = Fault(
    "column_dtype",
    "warning",
    "{feature} is not stored as declared in {}",
    f"Correct its dtype in {INFO}, or cast the column. Trainers cast it, which can lose digits or fail.",
)
_ABSENT = Fault(
    "missing_column", "error", "The rows of {} have no column {feature}", "Write them again like the others."
)
_UNDECLARED = Fault(
    "undeclared_column",
    "warning",
    f"The rows of {{}} have a column {{feature}} that {INFO} does not declare",
    "Declare it or remove it: LeRobot refuses columns that it doesn't expect.",
)
_NAMES = Fault(
    "dimension_names",
    "note",
    "The names of {feature} do not match its dimensions, so they are shown by number",
    f"Give one name for each dimension in {INFO}.",
)
_SKIPPED = Fault(
    "skipped_feature",
    "note",
    "{feature} holds no numbers or pictures, and has no statistics",
    "Nothing, unless it should hold numbers.",
)
_BOOKKEEPING = mended_by_export(
    "missing_bookkeeping", "warning", "The rows have no {feature}, which LeRobot needs"
)


class ColumnCheck(LeRobotCheck):
    name, label = "columns", "Columns and features"
    hidden_by_copy = ("missing_column",)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        yield from _check_columns(dataset, context.shared(shared_schemas))
        yield from _check_features(dataset)

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        """A copy does not declare a text column that none of its rows have."""
        stored = {name for schema, _ in context.shared(shared_schemas) for name in schema.names}
        for key, feature in context.subset.features.items():
            if feature.dtype in ("string", "language") and key not in stored:
                message = f"{INFO} declares {key}, but the rows have no such column."
                yield Finding(
                    "missing_column", "error", message, feature=key, remedy="Restore it or its entry."
                )


def shared_schemas(context: CheckContext) -> Schemas:
    """The schemas of the selected episodes' files that can be read. Get them with `CheckContext.shared`."""
    dataset = lerobot_dataset(context)
    files = [file for file in dataset.layout.data_files if file not in dataset.index.damaged]
    if context.part_of_dataset:
        selected = {piece.file for id in context.selection.episodes for piece in dataset.index.pieces[id]}
        files = [file for file in files if file in selected]
    batches = by_count(files, _FILES_AT_ONCE)
    schemas: Schemas = []
    for found in map_parts(partial(_read_batch, dataset.root), batches, "Reading schemas"):
        for schema, its_files in found:
            _add_schema(schemas, schema, its_files)
    return schemas


def _check_columns(dataset: LeRobotDataset, schemas: Schemas) -> Iterator[Finding]:
    episodes_by_file: dict[str, list[int]] = {}
    for id, pieces in dataset.index.pieces.items():
        episodes_by_file.setdefault(pieces[0].file, []).append(id)
    declared = dataset.info["features"]
    for schema, files in schemas:
        if not (ids := tuple(id for file in files for id in episodes_by_file.get(file, ()))):
            continue
        stored = {field.name: field.type for field in schema}
        for key in stored:
            if key not in declared and not key.startswith("__"):
                yield _UNDECLARED.of(key).at(ids, path=files[0])
        for key, feature in dataset.features.items():
            if key not in stored:
                # Loading the rows reports the numeric ones.
                if key in declared and feature.dtype != "video" and not feature.is_numeric:
                    yield _ABSENT.of(key).at(ids, path=files[0])
            elif feature.is_numeric and (dtype := number_dtype(stored[key])) not in (None, feature.dtype):
                yield _DTYPE.of(key).at(ids, f"{feature.dtype} declared, {dtype} stored", path=files[0])


def _check_features(dataset: LeRobotDataset) -> Iterator[Finding]:
    for key, feature in dataset.features.items():
        if feature.is_numeric and _has_unusable_names(feature):
            yield _NAMES.of(key).at((), path=INFO)
        elif not (feature.is_numeric or feature.is_camera or feature.dtype == "array"):
            yield _SKIPPED.of(key).at(())
    for key in BOOKKEEPING:
        if key not in dataset.features and key not in dataset.info["features"]:
            yield _BOOKKEEPING.of(key).at(())


def _has_unusable_names(feature: Feature) -> bool:
    """A single name for a vector, or one for each axis of a matrix, names the axes, which is correct."""
    names = feature.declared.get("names")
    names_axes = isinstance(names, list) and [type(name) for name in names] == [str] * len(feature.shape)
    return bool(names) and not feature.names and not names_axes


def _read_batch(root: Path, files: Sequence[str]) -> Schemas:
    schemas: Schemas = []
    for file in files:
        try:
            with open_parquet(f"{root}/{file}") as reader:
                schema = reader.schema_arrow
                annotations = (schema.metadata or {}).get(b"huggingface", b"")
                schema.names  # noqa: B018 - raises here for names that aren't text
        except READ_ERRORS:
            continue  # loading the rows reports it
        _add_schema(schemas, schema.with_metadata({b"huggingface": annotations}), [file])
    return schemas


def _add_schema(schemas: Schemas, schema: pa.Schema, files: list[str]) -> None:
    for known, its_files in schemas:
        if known.equals(schema) and is_annotated_with_lists(known) == is_annotated_with_lists(schema):
            its_files += files
            return
    schemas.append((schema, files))


def is_annotated_with_lists(schema: pa.Schema) -> bool:
    """Whether `datasets` 4 marked its vectors with the type `List`, which earlier releases reject."""
    return b'"List"' in schema.metadata[b"huggingface"]
