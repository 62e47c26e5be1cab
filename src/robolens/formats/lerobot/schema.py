"""The features as the data files store them, which may differ from what `info.json` declares."""

import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import islice
from pathlib import Path

import pyarrow as pa

from robolens import limits
from robolens.datasets.arrow import LIST_TYPES, number_dtype, row_shape
from robolens.datasets.features import Feature
from robolens.findings import Finding
from robolens.formats.lerobot.metadata import dimension_names
from robolens.formats.lerobot.parquet import READ_ERRORS, leaf_columns, open_parquet

_PROBED_FILES = 5
_PROBED_ROWS = 16
_LEAST_PICTURE_SIDE = 16
_NULL = "null"
_ColumnTypes = Mapping[str, tuple[str | None, tuple[int, ...] | None]]  # each column's dtype and shape


def stored_features(
    root: Path, files: Sequence[str], declared: Mapping[str, Feature]
) -> tuple[dict[str, Feature], list[Finding]]:
    """The declared features, corrected from a few data files, and the undeclared numeric columns.

    A declaration counts as right if one file matches it. The fault is then in the other files.
    """
    probes: list[_ColumnTypes] = []
    for stored in islice(_probe_files(root, files), _PROBED_FILES):
        probes.append(stored)
        if all(_matches(feature, stored) for feature in declared.values()):
            break
    features: dict[str, Feature] = {}
    findings = []
    for key, feature in declared.items():
        found = [stored[key] for stored in probes if key in stored]
        if not probes or any(_matches(feature, stored) for stored in probes):
            features[key] = feature
        elif not found:
            findings.append(_mismatch(key, "the rows have no such column, so it is left out"))
        elif (dtype := found[0][0]) is None:
            features[key] = replace(feature, dtype="string")
            findings.append(_mismatch(key, "the rows don't hold numbers there, so it is left out"))
        else:
            shape, dtype = found[0][1] or feature.shape, "float64" if dtype == _NULL else dtype
            names = dimension_names(feature.declared, shape)
            features[key] = replace(feature, dtype=dtype, shape=shape, names=names)
            actual = f"the rows hold {dtype} {list(shape)}, which is what robolens reads"
            findings.append(_mismatch(key, actual, f"as {feature.dtype} {list(feature.shape)}"))
    for key, (dtype, stored_shape) in (probes[0] if probes else {}).items():
        if dtype and dtype != _NULL and stored_shape and key not in declared and not key.startswith("__"):
            features[key] = Feature(key, dtype, stored_shape)
    for key, feature in features.items():
        if feature.dtype == "uint8" and _is_picture(feature.shape):
            features[key] = replace(feature, dtype="pixels", names=())
        elif feature.is_numeric and feature.width > limits.DIMENSIONS:
            features[key] = replace(feature, dtype="array")
            cause = f"{key} has {feature.width:,} dimensions, past the limit of {limits.DIMENSIONS:,}"
            findings.append(Finding("skipped_feature", "note", f"{cause}, so it is left out.", feature=key))
    return features, findings


def _is_picture(shape: tuple[int, ...]) -> bool:
    """Red, green and blue come last or first."""
    return len(shape) == 3 and 3 in shape[::2] and sorted(shape)[1] >= _LEAST_PICTURE_SIDE


def _matches(feature: Feature, stored: _ColumnTypes) -> bool:
    dtype, shape = stored.get(feature.key, (None, None))
    # Text or language lines that are all absent are stored with the type null, like absent numbers.
    if feature.is_camera or (dtype in (None, _NULL) and not feature.is_numeric):
        return True
    numeric = feature.is_numeric or not feature.width
    return bool(dtype and numeric and (shape is None or math.prod(shape) == feature.width))


def _probe_files(root: Path, files: Sequence[str]) -> Iterator[_ColumnTypes]:
    """The column types of the files that can be read. The first few are spread over the dataset."""
    step = max(1, len(files) // _PROBED_FILES)
    for file in (file for start in range(step) for file in files[start::step]):
        with suppress(*READ_ERRORS, StopIteration):  # the index reports it
            yield _read_column_types(root / file)


def _read_column_types(path: Path) -> _ColumnTypes:
    with open_parquet(path, stream=True) as reader:
        dtypes = {field.name: _dtype(field.type) for field in reader.schema_arrow}
        wanted = [at for key, ats in leaf_columns(reader).items() if dtypes[key] for at in ats]
        groups = range(reader.num_row_groups)
        batch: pa.RecordBatch = next(reader.iter_batches(_PROBED_ROWS, groups, wanted, use_threads=False))
    return {key: (dtype, row_shape(batch[key]) if dtype else None) for key, dtype in dtypes.items()}


def _dtype(type: pa.DataType) -> str | None:
    if isinstance(type, LIST_TYPES):
        return _dtype(type.value_type)
    return _NULL if pa.types.is_null(type) else number_dtype(type)


def _mismatch(key: str, actual: str, stated: str = "") -> Finding:
    message = f"meta/info.json declares {f'{key} {stated}'.strip()}, but {actual}."
    remedy = "Correct the entry: trainers rely on it."
    return Finding("declared_feature", "warning", message, feature=key, path="meta/info.json", remedy=remedy)
