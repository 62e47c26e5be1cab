"""Which features a trainer reads, and entries that describe a whole feature."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.datasets.keys import find_keys
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.stats.fields import is_computable
from robolens.stats.transforms import Column, Transform
from robolens.trainers.stats_file import JsonEntries, StatsEntry, fields_of

BASIC_FIELDS = ("mean", "std", "min", "max")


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


def feature_entry(feature: Feature, fields: Iterable[str], is_action: bool | None = None) -> StatsEntry:
    """A whole feature under its own key. `is_action` is None where it does not reach the network."""
    dims = tuple(range(feature.width))
    inputs = {} if is_action is None else dict.fromkeys(dims)
    return StatsEntry(feature.key, Column(feature.key), tuple(fields), feature, dims, inputs, bool(is_action))


def with_stored_fields(entries: Iterable[StatsEntry], stored: JsonEntries) -> tuple[StatsEntry, ...]:
    """The entries with the further statistics that are stored in them, such as q25, so none goes stale."""
    return tuple(
        replace(
            e, fields=tuple(dict.fromkeys([*e.fields, *filter(is_computable, fields_of(stored, e.name))]))
        )
        for e in entries
    )


def declared_features(dataset: Dataset) -> Mapping[str, Mapping[str, Any]]:
    """The entries of `info.json` that a trainer goes by: the dataset's own, else those of its export."""
    if dataset.declared_features is not None:
        return dataset.declared_features
    features = {**dataset.features, **_EXPORTED_BOOKKEEPING}
    return {
        key: {"dtype": f.dtype, "shape": list(f.shape), "names": list(f.names) or None, **f.declared}
        for key, f in features.items()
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


_EXPORTED_BOOKKEEPING = {k: Feature(k, "float32" if k == "timestamp" else "int64", (1,)) for k in BOOKKEEPING}


@dataclass(frozen=True, eq=False)
class _Counter:
    """A transform that gives `[rows, 1]`: `(start of the episode + step * frame) / divisor`.

    Attributes:
        ids, starts: `[episodes]`: the rising ids, and the start of each.
    """

    ids: np.ndarray
    starts: np.ndarray
    step: int
    divisor: float | None = None
    keys = ()

    def __call__(self, block: Block) -> np.ndarray:
        starts = self.starts[np.searchsorted(self.ids, block.episodes)] - self.step * block.bounds[:-1]
        values = (np.repeat(starts, block.lengths) + self.step * np.arange(block.rows))[:, None]
        return values if self.divisor is None else (values / self.divisor).astype(np.float32)


def _exported_column(dataset: Dataset, key: str) -> Transform:
    """A time or index column as `robolens export` numbers it, whatever the dataset has under that key."""
    episodes, ids = dataset.episodes.values(), np.array(list(dataset.episodes))
    if key == "task_index":
        tasks: dict[tuple[str, ...], int] = {}
        return _Counter(ids, np.array([tasks.setdefault(e.tasks[:1], len(tasks)) for e in episodes]), 0)
    if key == "episode_index":
        return _Counter(ids, np.arange(len(ids)), 0)
    if key == "index":
        return _Counter(ids, np.cumsum([0, *(each.length for each in episodes)])[:-1], 1)
    return _Counter(ids, np.zeros_like(ids), 1, dataset.fps if key == "timestamp" else None)
