"""The entries of a trainer's file: what each describes, and which features a trainer reads."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.datasets.keys import find_keys
from robolens.embodiments.model import ActionGroup, Embodiment
from robolens.errors import RobolensError
from robolens.stats.transforms import Column, Transform
from robolens.trainers.scaling import Scheme

BASIC_FIELDS = ("mean", "std", "min", "max")
_EXPORTED_BOOKKEEPING = {k: Feature(k, "float32" if k == "timestamp" else "int64", (1,)) for k in BOOKKEEPING}


@dataclass(frozen=True)
class OutlierProbe:
    """A cheaper form of an entry's transform, with which its extreme values are traced to their frames.

    Attributes:
        transform: Gives `[rows, steps, dims]` or `[rows, dims]`.
        lookahead: An episode gives a row for each frame but the last `lookahead`.
    """

    transform: Transform
    steps: tuple[int, ...] = (0,)
    lookahead: int = 0


@dataclass(frozen=True)
class StatsEntry:
    """One key of a trainer's file: a transform, and the `fields` of its statistics that are stored.

    Attributes:
        dims: The positions in `feature` of its dimensions.
        inputs: Those of its dimensions that reach the network, counted within the entry. Each has the
            scheme that the trainer always uses for it, or None where the user chooses.
        steps: The horizon's steps, where the statistics are `[steps, ...]`.
        relative: Whether a state has been subtracted.
        probe: Needed where `transform` gives more than one row or step for a frame.
        fingerprint: The hash by which the trainer decides whether to reuse the stored entry.
        rows_per_count: How many rows of the transform the trainer counts as one.
    """

    name: str
    transform: Transform
    fields: tuple[str, ...]
    feature: Feature
    dims: tuple[int, ...]
    inputs: Mapping[int, Scheme | None] = field(default_factory=dict)
    is_action: bool = False
    steps: tuple[int, ...] = ()
    relative: bool = False
    probe: OutlierProbe | None = None
    fingerprint: str | None = None
    rows_per_count: int = 1

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.feature.labels[dim] for dim in self.dims)

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        return f"relative {self.name}" if self.relative else self.name

    def by_step(self, values: np.ndarray) -> np.ndarray:
        """A statistic as `[steps, dims]`, with one step where it has none."""
        return np.reshape(values, (-1, len(self.dims)))

    def used_by(self, embodiment: Embodiment) -> "StatsEntry":
        """A whole feature's entry, whose inputs are only the absolute groups of `embodiment`.

        Groups marked for sin and cos count too: they are scaled unless the model turns that encoding on.
        """
        groups = [*embodiment.states, *(group for group in embodiment.actions if not group.relative)]
        groups = [group for group in groups if group.feature == self.name]
        inputs: dict[int, Scheme | None] = {
            dim: "mean-std" if group.encoding == "mean_std" else None
            for group in groups
            for dim in group.dims
        }
        is_action = any(isinstance(group, ActionGroup) for group in groups)
        return replace(self, inputs=dict(sorted(inputs.items())), is_action=is_action)


def feature_entry(feature: Feature, fields: Iterable[str], is_action: bool | None = None) -> StatsEntry:
    """A whole feature under its own key. `is_action` is None where it does not reach the network."""
    dims = tuple(range(feature.width))
    inputs = {} if is_action is None else dict.fromkeys(dims)
    return StatsEntry(feature.key, Column(feature.key), tuple(fields), feature, dims, inputs, bool(is_action))


def slice_entry(
    name: str, feature: Feature, dims: Iterable[int], fields: tuple[str, ...], is_action: bool
) -> StatsEntry:
    """Some flat dimensions of a feature, which all reach the network."""
    dims = tuple(dims)
    inputs = dict.fromkeys(range(len(dims)))
    return StatsEntry(name, Column(feature.key, dims), fields, feature, dims, inputs, is_action)


def require_keys(dataset: Dataset, state_key: str | None, action_key: str | None) -> tuple[str, str]:
    """The keys of the state and the action: as given, else as inferred."""
    found = find_keys(dataset)
    state, action = state_key or found[0], action_key or found[1]
    if state is None or action is None:
        raise RobolensError(
            f"No feature of {dataset.name} looks like the {'action' if state else 'state'}. "
            f"Its numeric features are {', '.join(dataset.numeric_keys)}."
        )
    return dataset.numeric_feature(state).key, dataset.numeric_feature(action).key


def key_settings(dataset: Dataset, state_key: str | None, action_key: str | None) -> dict[str, str]:
    """The keys to record: those that are not the inferred ones."""
    given = zip(("state_key", "action_key"), (state_key, action_key), find_keys(dataset), strict=True)
    return {name: key for name, key, usual in given if key and key != usual}


def input_keys(dataset: Dataset, embodiment: Embodiment | None = None) -> dict[str, bool]:
    """The keys of the features that the network gets, each with whether it is an action."""
    if embodiment is not None:
        return {g.feature: False for g in embodiment.states} | {g.feature: True for g in embodiment.actions}
    return {key: is_action for key, is_action in zip(find_keys(dataset), (False, True), strict=True) if key}


def declared_features(dataset: Dataset) -> Mapping[str, Mapping[str, Any]]:
    """The entries of `info.json` that a trainer reads: the dataset's own, else those of its export."""
    if dataset.declared_features is not None:
        return dataset.declared_features
    return {
        key: {"dtype": f.dtype, "shape": list(f.shape), "names": list(f.names) or None, **f.declared}
        for key, f in {**dataset.features, **_EXPORTED_BOOKKEEPING}.items()
    }


def declared_entries(dataset: Dataset, fields: Sequence[str], dtype: str | None = None) -> list[StatsEntry]:
    """An entry for each numeric feature of `declared_features`, with its values cast to `dtype`."""
    declared, inputs = declared_features(dataset), input_keys(dataset)
    renumbered = _EXPORTED_BOOKKEEPING if dataset.declared_features is None else {}
    entries = []
    for key, feature in {**dataset.features, **renumbered}.items():
        if feature.is_numeric and key in declared:
            transform = _exported_column(dataset, key) if key in renumbered else Column(key, dtype=dtype)
            entries.append(replace(feature_entry(feature, fields, inputs.get(key)), transform=transform))
    return entries


@dataclass(frozen=True, eq=False)
class _IndexColumn:
    """A transform to `[rows, 1]`: the episode's start plus `step` for each frame, over `fps` if given.

    Attributes:
        ids, starts: `[episodes]`: the rising ids, and the start of each.
    """

    ids: np.ndarray
    starts: np.ndarray
    step: int
    fps: float | None = None
    keys = ()

    def __call__(self, block: Block) -> np.ndarray:
        starts = self.starts[np.searchsorted(self.ids, block.episodes)] - self.step * block.bounds[:-1]
        values = (np.repeat(starts, block.lengths) + self.step * np.arange(block.rows))[:, None]
        return values if self.fps is None else (values / self.fps).astype(np.float32)


def _exported_column(dataset: Dataset, key: str) -> Transform:
    """A time or index column as `robolens export` numbers it, whatever the dataset has under that key."""
    episodes, ids = dataset.episodes.values(), np.array(list(dataset.episodes))
    if key == "task_index":
        tasks: dict[tuple[str, ...], int] = {
            (text,): id for id, text in enumerate(dict.fromkeys(filter(None, dataset.tasks.values())))
        }
        return _IndexColumn(ids, np.array([tasks.setdefault(e.tasks[:1], len(tasks)) for e in episodes]), 0)
    if key == "episode_index":
        return _IndexColumn(ids, np.arange(len(ids)), 0)
    if key == "index":
        return _IndexColumn(ids, np.cumsum([0, *(each.length for each in episodes)])[:-1], 1)
    return _IndexColumn(ids, np.zeros_like(ids), 1, dataset.fps if key == "timestamp" else None)
