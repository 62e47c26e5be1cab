"""The features as the rows have them, where `info.json` says otherwise."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from robolens import limits
from robolens.datasets.arrow import number_dtype, row_shape
from robolens.datasets.features import Feature
from robolens.findings import Finding
from robolens.formats.lerobot.metadata import names_for
from robolens.formats.lerobot.parquet import READ_ERRORS, leaf_columns, open_parquet

_PROBED_FILES = 5
_PROBED_ROWS = 16
_NULL = "null"
Stored = Mapping[str, tuple[str | None, tuple[int, ...] | None]]  # each column's dtype and shape


def true_features(
    root: Path, files: Sequence[str], declared: Mapping[str, Feature]
) -> tuple[dict[str, Feature], list[Finding]]:
    """The declared features put right by a look at a few files, and the numeric columns besides.

    One file that bears a declaration out settles it; the others are then the ones at fault.
    """
    probes: list[Stored] = []
    for stored in _probe(root, files):
        probes.append(stored)
        if all(_agrees(feature, stored) for feature in declared.values()):
            break
    features: dict[str, Feature] = {}
    findings = []
    for key, feature in declared.items():
        found = [stored[key] for stored in probes if key in stored]
        if not probes or any(_agrees(feature, stored) for stored in probes):
            features[key] = feature
        elif not found:
            findings.append(_differs(key, "the rows have no such column. It is left out"))
        elif (dtype := found[0][0]) is None:
            features[key] = replace(feature, dtype="string")
            findings.append(_differs(key, "the rows don't hold numbers there. It is left out"))
        else:
            shape, dtype = found[0][1] or feature.shape, "float64" if dtype == _NULL else dtype
            features[key] = Feature(key, dtype, shape, names_for(feature.declared, shape), feature.declared)
            stated = f"as {feature.dtype} {list(feature.shape)}"
            findings.append(_differs(key, f"the rows hold {dtype} {list(shape)}, and are read so", stated))
    for key, (dtype, stored_shape) in (probes[0] if probes else {}).items():
        if dtype and dtype != _NULL and stored_shape and key not in declared and not key.startswith("__"):
            features[key] = Feature(key, dtype, stored_shape)
    for key, feature in features.items():
        if feature.is_numeric and feature.width > limits.DIMENSIONS:
            features[key] = replace(feature, dtype="array")
            message = f"{key} has {feature.width:,} dimensions, past the limit of {limits.DIMENSIONS:,}."
            findings.append(Finding("skipped_feature", "note", f"{message} It is left out.", feature=key))
    return features, findings


def _agrees(feature: Feature, stored: Stored) -> bool:
    dtype, shape = stored.get(feature.key, (None, None))
    # Text or language lines that are all absent are stored with the type null, like absent numbers.
    if feature.is_camera or (dtype in (None, _NULL) and not feature.is_numeric):
        return True
    numeric = feature.is_numeric or not feature.width
    return bool(dtype and numeric and (shape is None or math.prod(shape) == feature.width))


def _probe(root: Path, files: Sequence[str]) -> Iterator[Stored]:
    step = max(1, len(files) // _PROBED_FILES)
    spread = (file for start in range(step) for file in files[start::step])
    probed = 0
    for file in spread:
        try:
            stored = _stored(root / file)
        except (*READ_ERRORS, StopIteration):
            continue  # the index reports it
        yield stored
        if (probed := probed + 1) == _PROBED_FILES:
            return


def _stored(path: Path) -> Stored:
    with open_parquet(path, stream=True) as reader:
        dtypes = {field.name: _dtype(field.type) for field in reader.schema_arrow}
        wanted = [at for key, ats in leaf_columns(reader).items() if dtypes[key] for at in ats]
        groups = range(reader.num_row_groups)
        batch: pa.RecordBatch = next(reader.iter_batches(_PROBED_ROWS, groups, wanted, use_threads=False))
    return {key: (dtype, row_shape(batch[key]) if dtype else None) for key, dtype in dtypes.items()}


def _dtype(type: pa.DataType) -> str | None:
    if isinstance(type, pa.ListType | pa.LargeListType | pa.FixedSizeListType):
        return _dtype(type.value_type)
    return _NULL if pa.types.is_null(type) else number_dtype(type)


def _differs(key: str, truth: str, stated: str = "") -> Finding:
    message = f"meta/info.json declares {f'{key} {stated}'.strip()}, but {truth}."
    remedy = "Correct the entry: trainers go by it."
    return Finding("declared_feature", "warning", message, feature=key, path="meta/info.json", remedy=remedy)
