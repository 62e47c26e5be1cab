"""What the four trainers ask alike of a dataset."""

import os
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, cast

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import Feature
from robolens.datasets.keys import find_keys
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.files import typed_path
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.stats.fields import is_computable
from robolens.stats.transforms import Column, LastAxis
from robolens.trainers.place import Place
from robolens.trainers.plan import Entry, Probe, whole
from robolens.trainers.scope import Scope
from robolens.trainers.trainer import Trainer

if TYPE_CHECKING:
    from robolens.formats.lerobot.reader import LeRobotDataset

PathLike = str | os.PathLike[str]


def opened(datasets: DatasetSource | Iterable[DatasetSource]) -> list[Dataset]:
    """One dataset or several, each named once."""
    named = [datasets] if isinstance(datasets, Dataset | str | os.PathLike) else list(datasets)
    found = [open_dataset(each) for each in named]
    if not found:
        raise RobolensError("Name at least one dataset.")
    roots = [os.path.realpath(dataset.root) for dataset in found]
    if twice := next((root for root in roots if roots.count(root) > 1), None):
        raise RobolensError(f"{twice} is named twice. Name each dataset once.")
    return found


def as_lerobot(dataset: Dataset, trainer: Trainer) -> "LeRobotDataset":
    """The dataset, once it is known to have a `meta/info.json`."""
    if not dataset.format.startswith("v"):
        kind = "a raw recording" if dataset.format == "raw" else "a training pack, normalised already"
        raise RobolensError(
            f"{dataset.name} is {kind}. For {trainer.label}'s files, name a dataset in LeRobot's format."
        )
    return cast("LeRobotDataset", dataset)


def warn_unless_v2(dataset: Dataset, trainer: Trainer, scope: Scope) -> None:
    if not dataset.format.startswith("v2"):
        scope.warn(
            "trainer_format",
            f"{trainer.label} reads only v2 datasets, and {dataset.name} is {dataset.format}.",
            "Convert it with `robolens export DATASET OUT --format v2.1`, and run this on the copy.",
        )


def meta_place(dataset: Dataset, name: str, output_dir: PathLike | None) -> Place:
    """A file of `meta/`, or its stand-in in `output_dir`."""
    own = dataset.root / "meta" / name
    return Place(own) if output_dir is None else Place(typed_path(output_dir) / name, original=own)


def declared(dataset: "LeRobotDataset") -> dict[str, dict[str, Any]]:
    """The features as `info.json` has them, which is what trainers go by."""
    return {key: entry for key, entry in dataset.info["features"].items() if isinstance(entry, dict)}


def main_keys(dataset: Dataset, state_key: str | None, action_key: str | None) -> tuple[str, str]:
    """The state and the action: as given, else as inferred."""
    found = find_keys(dataset)
    state, action = state_key or found[0], action_key or found[1]
    if state is None or action is None:
        raise RobolensError(
            f"No feature of {dataset.name} looks like the {'action' if state else 'state'}. "
            f"Its numeric features are {', '.join(dataset.numeric_keys)}."
        )
    return dataset.numeric_feature(state).key, dataset.numeric_feature(action).key


def roles(dataset: Dataset) -> dict[str, bool]:
    """The state and action keys that the dataset seems to have, each with whether it is the action."""
    return {key: is_action for key, is_action in zip(find_keys(dataset), (False, True), strict=True) if key}


def feature_entry(
    dataset: Dataset, key: str, fields: Sequence[str], is_action: bool | None, dtype: str | None = None
) -> Entry:
    """A whole feature under its own key. `is_action` is None where it doesn't reach the network."""
    feature, view = dataset.features[key], Column(key, dtype=dtype)
    inputs = {} if is_action is None else dict.fromkeys(whole(feature))
    return Entry(key, view, tuple(fields), feature, whole(feature), inputs, bool(is_action))


def as_lerobot_stores(entry: Entry) -> Entry:
    """A whole feature's entry with the shape that LeRobot gives its statistics."""
    shape = entry.feature.shape[-1:]
    if shape == entry.feature.shape:
        return entry
    pooled = Feature(entry.feature.key, entry.feature.dtype, shape)
    rows = entry.feature.width // pooled.width
    return replace(
        entry,
        view=LastAxis(entry.feature.key),
        feature=pooled,
        dims=whole(pooled),
        inputs=dict.fromkeys(whole(pooled)) if entry.inputs else {},
        stand_in=Probe(entry.view, (0,) * rows),
        rows_per_count=rows,
    )


def with_stored_fields(entry: Entry, stored: Mapping[str, Any]) -> Entry:
    """`entry` with the further statistics that someone stored in it, such as q25, so that none goes stale."""
    theirs = stored[entry.name] if isinstance(stored.get(entry.name), dict) else {}
    return replace(entry, fields=tuple(dict.fromkeys([*entry.fields, *filter(is_computable, theirs)])))


def key_settings(dataset: Dataset, state_key: str | None, action_key: str | None) -> dict[str, str]:
    """The keys to record: those that are not the inferred ones."""
    given = zip(("state_key", "action_key"), (state_key, action_key), find_keys(dataset), strict=True)
    return {name: key for name, key, usual in given if key and key != usual}


def warn_of_poses(embodiment: Embodiment, action: str, dims: Sequence[int], scope: Scope) -> None:
    """For trainers that make `dims` relative by subtracting."""
    for group in embodiment.actions:
        if group.feature == action and group.pose and not set(group.dims[3:]).isdisjoint(dims):
            message = (
                f"{group.name} is a pose, and the trainer subtracts its rotation number by number, which "
                "gives no rotation. These statistics describe just that."
            )
            scope.warn("pose_subtracted", message, "Keep the rotation's dimensions absolute.")
