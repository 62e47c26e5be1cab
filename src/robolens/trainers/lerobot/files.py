"""LeRobot's `stats.json` and `episodes_stats.jsonl`, and the shapes of their entries."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.datasets.features import BOOKKEEPING, Feature
from robolens.display import episodes_text, pluralize
from robolens.errors import RobolensError
from robolens.files import as_int, read_json_lines
from robolens.findings import EXPORT, EXPORT_COPY, Finding
from robolens.stats.fields import is_computable
from robolens.stats.transforms import LastAxis
from robolens.trainers.entries import (
    BASIC_FIELDS,
    OutlierProbe,
    StatsEntry,
    declared_features,
    feature_entry,
    require_keys,
)
from robolens.trainers.gr00t.configs import feature_fingerprints
from robolens.trainers.lerobot import cameras
from robolens.trainers.relative_actions import ActionWindows, horizon_steps
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, StatsFile, fields_of, parse_numbers

STATS_FILE = "stats.json"
FIELDS = ("min", "max", "mean", "std", "count", "q01", "q10", "q50", "q90", "q99")


class LeRobotFile(StatsFile):
    """`stats.json`, which describes every numeric feature and camera."""

    def merge(self, stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
        """The trainer makes a tensor of every field of every entry, so only numbers can stay."""
        entries = {k: {n: v for n, v in fields_of(stored, k).items() if _is_numbers(v)} for k in stored}
        return super().merge({k: entry for k, entry in entries.items() if entry and k != FINGERPRINTS}, fresh)

    def sample_cameras(self) -> tuple[JsonEntries, list[Finding]]:
        return cameras.sample_cameras(self, FIELDS)


class EpisodeStatsFile(StatsFile):
    """v2.1's `episodes_stats.jsonl`. It is only read."""

    @classmethod
    def of(cls, dataset: Dataset) -> StatsFile | None:
        path = dataset.episode_stats_path
        return cls(path, subsets=(Subset(dataset),), remedy=EXPORT, action=EXPORT_COPY) if path else None

    def read(self) -> JsonEntries:
        """The lines pooled as LeRobot pools them, for the features that are on every line."""
        [dataset], lines = self.datasets, {}
        for number, line in read_json_lines(self.path):
            if isinstance(line, RobolensError):
                raise line
            episode = as_int(line.get("episode_index")) if isinstance(line, dict) else None
            if episode is None or not isinstance(line.get("stats"), dict):
                raise RobolensError(f'Line {number} of {self.path} should have "episode_index" and "stats".')
            lines[episode] = {key: fields_of(line["stats"], key) for key in dataset.numeric_keys}
        if lacking := [id for id in dataset.episodes if id not in lines]:
            raise RobolensError(f"{self.path} has no line for {episodes_text(lacking)}.")
        pooled = {key: _pool_episodes([line[key] for line in lines.values()]) for key in dataset.numeric_keys}
        return {key: entry for key, entry in pooled.items() if entry}


def pool_leading_axes(entry: StatsEntry) -> StatsEntry:
    """A whole feature's entry in LeRobot's shape: `[2, 3]` has statistics of `[3]`, but counts frames."""
    feature = entry.feature
    if len(feature.shape) < 2:
        return entry
    last_axis = Feature(feature.key, feature.dtype, feature.shape[-1:])
    rows = feature.width // last_axis.width
    return replace(
        feature_entry(last_axis, entry.fields, entry.is_action if entry.inputs else None),
        transform=LastAxis(feature.key),
        probe=OutlierProbe(entry.transform, (0,) * rows),
        rows_per_count=rows,
    )


def relative_windows(dataset: Dataset, horizon: int, exclude: Sequence[str]) -> ActionWindows:
    """The windows of the action as LeRobot makes them. Dimensions with a word of `exclude` stay absolute."""
    state, action = require_keys(dataset, None, None)
    feature, words = dataset.features[action], ",".join(exclude)
    names = _searched_names(declared_features(dataset).get(action, {}).get("names"), feature.width)
    if exclude and names is None:
        raise RobolensError(
            f"LeRobot matches --exclude {words} against a flat list of names, or an object of such "
            f'lists, and {action} of {dataset.name} has neither. Give its "names" as a flat list with one '
            'for each dimension. If no dimension is to stay absolute, give --exclude "".'
        )
    dims = [
        dim
        for dim in range(feature.width)
        if not (names and any(word.lower() in names[dim].lower() for word in exclude))
    ]
    if not dims:
        raise RobolensError(f"--exclude {words} leaves no dimension of {action} to be relative.")
    if dims[-1] >= (width := dataset.features[state].width):
        raise RobolensError(
            f"LeRobot subtracts the state by position, but {feature.labels[dims[-1]]} is at position "
            f"{dims[-1]} of {action}, and {state} has {pluralize(width, 'dimension')}. Name it in --exclude, "
            "or train without --relative."
        )
    return ActionWindows(state, action, horizon_steps(horizon), tuple(dims), padded=False)


def plan_comparison(file: StatsFile, stored: JsonEntries, inputs: Mapping[str, bool]) -> StatsFile:
    """For `check`: `file` with entries for the state and the action, and for whatever else is stored.

    Before v3.0 an entry may have the feature's own shape. One with a fingerprint is GR00T's, and always has.
    """
    [dataset], entries = file.datasets, {}
    fingerprints = feature_fingerprints(dataset)
    for key in dataset.numeric_keys:
        fields = fields_of(stored, key)
        # LeRobot's own tools leave stale statistics of the time and index columns, and no trainer reads them.
        if key in inputs or (fields and key not in BOOKKEEPING):
            names = dict.fromkeys([*filter(is_computable, fields), *(BASIC_FIELDS if key in inputs else ())])
            entry, means = feature_entry(dataset.features[key], names), parse_numbers(fields.get("mean"))
            if key in fields_of(stored, FINGERPRINTS):
                entry = replace(entry, fingerprint=fingerprints.get(key))
            elif dataset.format == "v3.0" or means is None or means.shape != entry.feature.shape:
                entry = pool_leading_axes(entry)
            entries[key] = entry
    if "horizon" in file.settings:
        windows = relative_windows(dataset, file.settings["horizon"], file.settings.get("exclude", ()))
        entries[windows.action] = windows.apply_to(feature_entry(dataset.features[windows.action], FIELDS))
    return replace(file, entries=tuple(entries.values()))


def _is_numbers(value: Any) -> bool:
    try:
        return np.array(value).dtype.kind in "biuf"
    except ValueError:  # lists of unequal lengths
        return False


def _pool_episodes(entries: Sequence[JsonEntries]) -> JsonEntries | None:
    fields = {}
    for name in (*BASIC_FIELDS, "count"):
        if not all(name in entry for entry in entries):
            return None
        if (values := parse_numbers([entry[name] for entry in entries])) is None or not values.size:
            return None
        fields[name] = values
    counts = fields.pop("count").reshape(len(entries), -1)[:, 0]
    if len({values.shape for values in fields.values()}) > 1:
        return None
    with np.errstate(all="ignore"):
        weights = counts / counts.sum()
        mean = np.tensordot(weights, fields["mean"], 1)
        variance = np.tensordot(weights, fields["std"] ** 2 + (fields["mean"] - mean) ** 2, 1)
        low, high = fields["min"].min(axis=0), fields["max"].max(axis=0)
        return {"min": low, "max": high, "mean": mean, "std": np.sqrt(variance), "count": [counts.sum()]}


def _searched_names(names: Any, width: int) -> list[str] | None:
    """The declared names as LeRobot's policies search them, if each of `width` dimensions then has one."""
    if isinstance(names, dict):
        is_grouped = all(isinstance(group, list) for group in names.values())
        names = [name for group in names.values() for name in group] if is_grouped else list(names)
    is_flat = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return names if is_flat and len(names) == width else None
