"""What GR00T N1.7 needs, with a config that uses every group and camera in `meta/modality.json`."""

from collections.abc import Iterator, Mapping
from typing import Any

from robolens.datasets.check import CheckContext
from robolens.datasets.keys import find_keys
from robolens.datasets.modality import DEFAULT_KEYS, ModalityFile
from robolens.errors import RobolensError
from robolens.findings import Action, Finding, Severity
from robolens.formats.lerobot.checks import INFO
from robolens.formats.lerobot.checks.columns import Schemas, shared_schemas
from robolens.formats.lerobot.loaders import columns, metadata
from robolens.formats.lerobot.loaders.loader_check import LoaderCheck
from robolens.formats.lerobot.loaders.metadata import EPISODES, STATS, TASKS
from robolens.formats.lerobot.loaders.rows import check_row_files, check_stored_order
from robolens.formats.lerobot.reader import LeRobotDataset

_LABEL = "GR00T"
_MODALITY = "meta/modality.json"
_EXPORT_ONE = "Export one from the explorer's Embodiment view."
Entries = Mapping[str, Mapping[str, Any]]


class Gr00tLoaderCheck(LoaderCheck):
    name, label, trainer_name = "gr00t_loader", "GR00T's loader", "gr00t"
    stopped_by = ("empty_episode", "scattered_rows", "video_edit_list")

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        schemas = context.shared(shared_schemas)
        yield from metadata.check_text(dataset.root, _LABEL, INFO, EPISODES, TASKS)
        yield from metadata.check_v2_fields(dataset, _LABEL)
        yield from check_stored_order(dataset, _LABEL)
        if recomputed := context.trainer and context.trainer.recomputed_features(dataset):
            yield from _check_own_statistics(dataset, schemas, recomputed)
        if not (dataset.root / _MODALITY).exists():
            message = f"There is no {_MODALITY}, which GR00T needs."
            yield Finding("no_modality", "error", message, path=_MODALITY, remedy=_EXPORT_ONE)
            yield from _check_floats(dataset, list(filter(None, find_keys(dataset))))
            yield from _check_cameras(dataset, None)
            return
        yield from metadata.check_text(dataset.root, _LABEL, _MODALITY)
        try:
            file = ModalityFile.read(dataset)
            sections = {
                section: {
                    name: entry for name, entry in file.entries(section).items() if isinstance(entry, dict)
                }
                for section in (*DEFAULT_KEYS, "video", "annotation")
            }
        except RobolensError:
            return  # the general checks report it
        for side, default in DEFAULT_KEYS.items():
            yield from _check_groups(side, sections[side])
            yield from _check_floats(dataset, _original_keys(sections[side], default))
        yield from _check_cameras(dataset, _original_keys(sections["video"], "observation.images.{}"))
        yield from _check_annotations(dataset, _original_keys(sections["annotation"], "annotation.{}"))


def _original_keys(entries: Entries, default: str) -> list[str]:
    keys = (str(entry.get("original_key") or default.format(name)) for name, entry in entries.items())
    return list(dict.fromkeys(keys))


def _modality_fault(message: str, remedy: str, severity: Severity = "error") -> Finding:
    return Finding("modality", severity, message, path=_MODALITY, remedy=remedy)


def _check_own_statistics(
    dataset: LeRobotDataset, schemas: Schemas, recomputed: list[str]
) -> Iterator[Finding]:
    """Where the stored statistics are not GR00T's, it computes them when training starts."""
    yield from check_row_files(dataset, _LABEL, dataset.root.glob("data/*/*.parquet"))
    depths = {field.name: columns.list_depth(field.type) for schema, _ in schemas for field in schema}
    for key, entry in columns.declared_features(dataset).items():
        is_matrix = "float" in str(entry.get("dtype")) and depths.get(key, 0) > 1
        if is_matrix and key in recomputed:
            message = (
                f"{STATS} lacks GR00T's statistics, and GR00T cannot compute those of the matrix {key:.60}."
            )
            remedy, action = (
                "Write them before training.",
                Action("Write GR00T's statistics", ("norm", "gr00t", "DATASET")),
            )
            yield Finding(
                "stats_missing", "error", message, feature=key, path=STATS, remedy=remedy, action=action
            )


def _check_groups(side: str, groups: Entries) -> Iterator[Finding]:
    if not groups:
        yield _modality_fault(f"{_MODALITY} has no {side} group, which GR00T needs.", _EXPORT_ONE)
    for name, entry in groups.items():
        is_slice = all(metadata.INTEGER.accepts(entry.get(end)) for end in ("start", "end"))
        if not is_slice or not entry.get("original_key", DEFAULT_KEYS[side]):
            message = f"GR00T cannot read the {side} group {name!r:.60} in {_MODALITY}."
            remedy = (
                'Give "start" and "end" as integers, also for a scalar. Leave out an empty "original_key".'
            )
            yield _modality_fault(message, remedy)


def _check_floats(dataset: LeRobotDataset, keys: list[str]) -> Iterator[Finding]:
    declared = columns.declared_features(dataset)
    for key in keys:
        if key in dataset.features and "float" not in str(dtype := declared.get(key, {}).get("dtype")):
            yield columns.not_floats(key, dtype or "nothing", "GR00T keeps statistics only of floats")


def _check_cameras(dataset: LeRobotDataset, named: list[str] | None) -> Iterator[Finding]:
    """`named` has the cameras in the modality file, if there is one."""
    stills = [key for key, feature in dataset.features.items() if feature.dtype == "image"]
    in_rows = dict.fromkeys([*stills, *columns.array_pictures(dataset)])
    has_video = metadata.has_video(dataset)
    for key in in_rows:
        if not has_video or key in (named or ()):
            message = f"The pictures of {key:.60} are stored in the rows, and GR00T reads only video files."
            remedy = "Encode them as one video for each episode, and declare the dtype video."
            yield Finding("pictures_in_rows", "error", message, feature=key, remedy=remedy)
    if has_video and named == []:
        yield _modality_fault(f'{_MODALITY} names no "video", so GR00T gets no pictures.', _EXPORT_ONE)
    elif not has_video and not in_rows:
        message = "There is no camera: GR00T loads the dataset, but its model needs pictures."
        yield Finding("no_camera", "warning", message, remedy="Add the videos.")


def _check_annotations(dataset: LeRobotDataset, keys: list[str]) -> Iterator[Finding]:
    """GR00T looks up an annotation's values in the task table. A config uses one annotation, or none."""
    unusable = [key for key in keys if not _holds_task_ids(dataset, key)]
    for key in unusable:
        message = f"The annotation {key:.60} in {_MODALITY} is not a column of task ids, as GR00T needs."
        remedy = f'Store ids from {TASKS} in it, or give "task_index" as its "original_key".'
        yield _modality_fault(message, remedy, "error" if unusable == keys else "warning")


def _holds_task_ids(dataset: LeRobotDataset, key: str) -> bool:
    if key not in dataset.numeric_keys or dataset.features[key].width != 1:
        return False
    # unknown_task reports the values of task_index.
    pieces = () if key == "task_index" else columns.values_of(dataset, key)
    return all(dataset.tasks.keys() >= set(values.unique().to_pylist()) for values in pieces)
