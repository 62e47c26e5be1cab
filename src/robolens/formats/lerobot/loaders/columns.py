"""Columns, as a trainer sees them: how deeply their values are nested, and whether they make tensors."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from robolens.datasets.arrow import number_dtype
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.checks import INFO
from robolens.formats.lerobot.loaders.metadata import SHAPE
from robolens.formats.lerobot.reader import LeRobotDataset

_LEAST_PICTURE_SIDE = 16


def declared_features(dataset: LeRobotDataset) -> dict[str, Mapping[str, Any]]:
    """The entries of `info.json` as they are written, which is what a trainer uses."""
    return {key: entry if isinstance(entry, dict) else {} for key, entry in dataset.info["features"].items()}


def array_pictures(dataset: LeRobotDataset) -> list[str]:
    """The features that are declared as arrays of bytes in the shape of a colour picture."""
    return [
        key
        for key, entry in declared_features(dataset).items()
        if entry.get("dtype") == "uint8"
        and SHAPE.accepts(shape := entry.get("shape", ()))
        and len(shape) == 3
        and 3 in (shape[0], shape[2])
        and sorted(shape)[1] >= _LEAST_PICTURE_SIDE
    ]


def list_depth(kind: pa.DataType) -> int:
    """0 for a scalar, 1 for a vector, 2 for a matrix."""
    if isinstance(kind, pa.BaseExtensionType):
        return list_depth(kind.storage_type)
    is_list = isinstance(kind, pa.ListType | pa.LargeListType | pa.FixedSizeListType)
    return 1 + list_depth(kind.value_type) if is_list else 0


def is_text(kind: pa.DataType) -> bool:
    if pa.types.is_dictionary(kind):
        return is_text(kind.value_type)
    return pa.types.is_string(kind) or pa.types.is_large_string(kind)


def values_of(dataset: LeRobotDataset, key: str) -> Iterator[pa.Array]:
    """A column's values, piece by piece, taken out of their lists."""
    with suppress(RobolensError):  # the general checks report rows that cannot be read
        for _, table in dataset.tables(None, [key]):
            for values in table[key].chunks if key in table.column_names else ():
                if isinstance(values, pa.ExtensionArray):
                    values = values.storage
                yield pc.list_flatten(values, recursive=True) if list_depth(values.type) else values


def check_tensor(dataset: LeRobotDataset, field: pa.Field, trainer: str) -> Iterator[Finding]:
    """LeRobot, old and new, makes a tensor of every value but a text. An empty list makes an empty one."""
    if number_dtype(field.type) or is_text(field.type):
        return
    if any(len(values) > values.null_count for values in values_of(dataset, field.name)):
        cause = f"holds neither numbers nor one text for each row, and {trainer} cannot make tensors of it"
        yield column_error(field.name, cause, f"Remove the column from the rows and from {INFO}.")


def column_error(key: str, cause: str, remedy: str) -> Finding:
    return Finding("column_type", "error", f"{key:.60} {cause}.", feature=key, remedy=remedy)


def not_floats(key: str, dtype: object, consequence: str) -> Finding:
    message = f"{key:.60} is declared as {dtype!s:.20}, and {consequence}."
    return Finding("integer_joints", "error", message, feature=key, remedy="Store and declare it as float32.")
