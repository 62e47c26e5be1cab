"""What a trainer will refuse in a dataset that is otherwise sound."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace

import pyarrow.parquet as pq

from robolens.checks.grouping import EXPORT
from robolens.checks.metadata.columns import Schemas, is_annotated_with_lists
from robolens.checks.metadata.version import INFO
from robolens.datasets.dataset import Dataset
from robolens.datasets.lerobot.parquet import UNREADABLE
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.display import id_ranges
from robolens.embodiments.keys import find_keys
from robolens.embodiments.modality import modality_path
from robolens.findings import Finding

_NAMES = {"lerobot": "LeRobot", "gr00t": "GR00T", "openpi": "openpi"}
_LOADER = {  # openpi loads with an earlier LeRobot
    "missing_bookkeeping",
    "undeclared_column",
    "episode_order",
    "row_order",
    "row_numbers",
    "scattered_rows",
    "camera_names",
    "video_timing",
    "video_edit_list",
    "video_open_groups",
    "video_tolerance",
}
REFUSED: Mapping[str, set[str]] = {
    "lerobot": {*_LOADER, "trainer_version", "leftover_layout", "task_order", "task_text_column"},
    "gr00t": {"trainer_version", "integer_joints", "no_modality", "video_edit_list"},
    "openpi": {*_LOADER, "trainer_version", "list_annotation", "timestamp_jitter", "timestamp_drift"},
}
"""The checks whose findings stop each trainer, or make it take the wrong rows."""


def as_refused_by(trainer: str, findings: Iterable[Finding]) -> Iterator[Finding]:
    """`findings`, with those that `trainer` cannot take as errors."""
    return (replace(each, severity="error") if each.check in REFUSED[trainer] else each for each in findings)


def check_format(dataset: Dataset, trainer: str | None) -> Iterator[Finding]:
    v2, v3 = dataset.format.startswith("v2"), dataset.format == "v3.0"
    if not (v2 or v3):
        if trainer:
            message = f"{_NAMES[trainer]} reads LeRobot datasets, and this is not one."
            remedy = "Convert it, and compare the result with `robolens verify`."
            yield Finding("trainer_version", "error", message, remedy=remedy)
    elif trainer is None or (trainer == "lerobot") != v3:
        who = _NAMES[trainer] if trainer else "GR00T and openpi" if v3 else "current LeRobot"
        wanted = "v2.1" if v3 else "v3.0"
        message = f"This is a {dataset.format} dataset, which {who} will refuse."
        remedy = f"To train there, write a copy with `robolens export --format {wanted}`."
        yield Finding("trainer_version", "note", message, path=INFO, remedy=remedy)


def check_loading(
    dataset: LeRobotDataset, schemas: Schemas, first_indices: Mapping[int, int], trainer: str | None
) -> Iterator[Finding]:
    yield from _check_positions(dataset, first_indices)
    if dataset.format == "v3.0":
        yield from _check_task_table(dataset)
    elif files := [file for schema, files in schemas if is_annotated_with_lists(schema) for file in files]:
        yield Finding(
            "list_annotation",
            "warning",
            f"{files[0]}{' and others are' if files[1:] else ' is'} annotated with the type List, which "
            "`datasets` before 4.0 rejects, and with it the trainers that read v2.",
            path=files[0],
            remedy=EXPORT,
        )
    for key in dataset.cameras:
        feature = dataset.features[key]
        names = feature.declared.get("names")
        last = names[2] if isinstance(names, list) and len(names) == 3 else None
        if len(feature.shape) == 3 and (feature.shape[2] <= 4) != (last in ("channel", "channels")):
            yield Finding(
                "camera_names",
                "warning",
                f"{key} has the shape {list(feature.shape)} and the names {names!r:.80}, from which LeRobot "
                "takes the wrong axis for its channels.",
                feature=key,
                path=INFO,
                remedy='Declare it as [height, width, 3], with the names ["height", "width", "channels"].',
            )
    for joints in filter(None, find_keys(dataset)):
        if "float" not in (dtype := dataset.features[joints].dtype):
            message = f"{joints} is {dtype}, and GR00T takes only floats as state and action."
            remedy = "For GR00T, store and declare it as float32."
            yield Finding("integer_joints", "note", message, feature=joints, remedy=remedy)
    if trainer == "gr00t" and not modality_path(dataset).exists():
        message = "There is no meta/modality.json, which GR00T needs."
        remedy = "Export one from the explorer's Embodiment view."
        yield Finding("no_modality", "error", message, path="meta/modality.json", remedy=remedy)


def _check_positions(dataset: LeRobotDataset, first_indices: Mapping[int, int]) -> Iterator[Finding]:
    """LeRobot takes the n-th episode, task or row where it is asked for number n."""
    tables = {"episode": list(dataset.listed)}
    if dataset.format == "v3.0":
        tables["task"] = list(dataset.tasks)
    sound = dataset.findings.ok and dataset.listed.keys() == dataset.episodes.keys()
    for kind, ids in tables.items():
        as_stored = ids if dataset.format == "v3.0" else sorted(ids)
        if as_stored != list(range(len(ids))):
            sound &= kind != "episode"
            how = "out of order" if max(ids) < len(ids) else f"numbered {id_ranges(ids)}"
            message = f"The {kind}s are {how}. robolens goes by id, but LeRobot looks them up by position."
            yield Finding(f"{kind}_order", "warning", message, remedy=EXPORT)
    if sound and dataset.format == "v3.0":
        pieces, position = dataset.index.pieces, 0
        for id in sorted(pieces, key=lambda id: pieces[id][0][:3]):
            if first_indices.get(id, position) != position:
                message = (
                    f"Episode {id} starts at index {first_indices[id]} but is stored from row {position}, "
                    "and LeRobot looks rows up by position."
                )
                yield Finding("row_order", "warning", message, id, remedy=EXPORT)
                return
            position += dataset.episodes[id].length


def _check_task_table(dataset: LeRobotDataset) -> Iterator[Finding]:
    file = "meta/tasks.parquet"
    try:
        described = pq.read_schema(dataset.root / file).pandas_metadata if dataset.tasks else None
        indexed = (
            any(isinstance(column, str) for column in described["index_columns"]) if described else False
        )
    except (*UNREADABLE, KeyError):
        indexed = False
    if dataset.tasks and not indexed:
        message = f"{file} does not hold the tasks' text as its pandas index, so LeRobot gets numbers for it."
        yield Finding("task_text_column", "warning", message, path=file, remedy=EXPORT)
