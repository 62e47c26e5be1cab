"""What robolens reads correctly by id, but a trainer's loader looks up by position or by declaration."""

from collections.abc import Iterator, Mapping

import pyarrow as pa
import pyarrow.parquet as pq

from robolens.datasets.check import CheckContext
from robolens.datasets.keys import find_keys
from robolens.display import id_ranges
from robolens.findings import EXPORT, EXPORT_COPY, Finding
from robolens.formats.lerobot.checks import INFO, LeRobotCheck
from robolens.formats.lerobot.checks.columns import Schemas, is_annotated_with_lists, shared_schemas
from robolens.formats.lerobot.checks.pointers import FirstIndexScan
from robolens.formats.lerobot.parquet import READ_ERRORS
from robolens.formats.lerobot.reader import LeRobotDataset


class LookupCheck(LeRobotCheck):
    name, label = "lookups", "Lookups by position"
    order = 45
    scans = (FirstIndexScan,)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        yield from _check_positions(dataset, dict(context.scanned(FirstIndexScan)))
        yield from _check_declarations(dataset, context.shared(shared_schemas))


def _check_declarations(dataset: LeRobotDataset, schemas: Schemas) -> Iterator[Finding]:
    if dataset.format == "v3.0":
        yield from _check_task_table(dataset)
    elif files := [file for schema, files in schemas if is_annotated_with_lists(schema) for file in files]:
        yield Finding(
            "list_annotation",
            "warning",
            f"{files[0]}{' and others are' if files[1:] else ' is'} annotated with the type List, which "
            "`datasets` before 4.0 rejects, so the trainers that read v2 do too.",
            path=files[0],
            remedy=EXPORT,
            action=EXPORT_COPY,
        )
    for key in dataset.cameras:
        feature = dataset.features[key]
        names = feature.declared.get("names")
        last = names[2] if isinstance(names, list) and len(names) == 3 else None
        if len(feature.shape) == 3 and (
            last is None or (feature.shape[2] <= 4) != (last in ("channel", "channels"))
        ):
            yield Finding(
                "camera_names",
                "warning",
                f"{key} has the shape {list(feature.shape)} and the names {names!r:.80}, from which LeRobot "
                "cannot tell the axis of its channels.",
                feature=key,
                path=INFO,
                remedy='Declare it as [height, width, 3], with the names ["height", "width", "channels"].',
            )
    for joints in filter(None, find_keys(dataset)):
        if "float" not in (dtype := dataset.features[joints].dtype):
            message = f"{joints} is {dtype}, and GR00T takes only floats as state and action."
            remedy = "For GR00T, store and declare it as float32."
            yield Finding("integer_joints", "note", message, feature=joints, remedy=remedy)


def _check_positions(dataset: LeRobotDataset, first_indices: Mapping[int, int]) -> Iterator[Finding]:
    """LeRobot takes the n-th episode, task or row where it is asked for number n."""
    tables = {"episode": list(dataset.listed)}
    if dataset.format == "v3.0":
        tables["task"] = list(dataset.tasks)
    sound = dataset.findings.ok and {id: entry.length for id, entry in dataset.listed.items()} == {
        id: episode.length for id, episode in dataset.episodes.items()
    }
    for kind, ids in tables.items():
        as_stored = ids if dataset.format == "v3.0" else sorted(ids)
        if as_stored != list(range(len(ids))):
            sound &= kind != "episode"
            how = "out of order" if max(ids) < len(ids) else f"numbered {id_ranges(ids)}"
            message = f"The {kind}s are {how}, but LeRobot looks them up by position."
            yield Finding(f"{kind}_order", "warning", message, remedy=EXPORT, action=EXPORT_COPY)
    if sound and dataset.format == "v3.0":
        pieces, position = dataset.index.pieces, 0
        for id in sorted(pieces, key=lambda id: pieces[id][0][:3]):
            if first_indices.get(id, position) != position:
                message = (
                    f"Episode {id} starts at index {first_indices[id]} but is stored from row {position}, "
                    "and LeRobot looks rows up by position."
                )
                yield Finding("row_order", "warning", message, id, remedy=EXPORT, action=EXPORT_COPY)
                return
            position += dataset.episodes[id].length


def _check_task_table(dataset: LeRobotDataset) -> Iterator[Finding]:
    file = "meta/tasks.parquet"
    try:
        schema = pq.read_schema(dataset.root / file) if dataset.tasks else pa.schema([])
        [index] = schema.pandas_metadata["index_columns"]
        indexed = not pa.types.is_primitive(schema.field(index).type)
    except READ_ERRORS:
        indexed = False
    if dataset.tasks and not indexed:
        message = (
            f"{file} does not hold the tasks' text as its pandas index, so LeRobot gets other values for it."
        )
        yield Finding("task_text_column", "warning", message, path=file, remedy=EXPORT, action=EXPORT_COPY)
