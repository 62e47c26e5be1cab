"""v2.1's `meta/episodes_stats.jsonl`, pooled as LeRobot pools it when it loads the dataset."""

from pathlib import Path
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.files import as_int, read_json_lines
from robolens.findings import Finding
from robolens.trainers import inputs
from robolens.trainers.compare import compare_briefly, unreadable
from robolens.trainers.compute import compute
from robolens.trainers.place import numbers
from robolens.trainers.plan import Plan, Sheet, Source
from robolens.trainers.scaling import LEROBOT

NAME = "episodes_stats.jsonl"
REMEDY = "Write a copy with `robolens export`, which computes them anew."


def episode_stats_findings(dataset: Dataset) -> list[Finding]:
    """Where the file, if there is one, is wrong about the state and the action."""
    place, roles = inputs.meta_place(dataset, NAME, None), inputs.roles(dataset)
    entries = tuple(inputs.feature_entry(dataset, key, ("mean", "std", "min", "max"), None) for key in roles)
    sheet = Sheet(place, (Source(dataset, dataset.select()),), entries)
    if not place.path.exists():
        return []
    try:
        content = pooled_episode_stats(place.path, dataset)
    except RobolensError as error:
        return [unreadable(sheet, error, "error", REMEDY)]
    computed = compute(Plan(LEROBOT, (sheet,)))
    return list(compare_briefly(computed.measured, content, roles, REMEDY)) if computed.flaws.ok else []


def pooled_episode_stats(path: Path, dataset: Dataset) -> dict[str, Any]:
    """`{feature: {min, max, mean, std, count}}` of the numeric features that every line describes."""
    lines: dict[int, dict[str, Any]] = {}
    for number, line in read_json_lines(path):
        if isinstance(line, RobolensError):
            raise line
        episode = as_int(line.get("episode_index")) if isinstance(line, dict) else None
        if episode is None or not isinstance(line.get("stats"), dict):
            raise RobolensError(f'Line {number} of {path} should have "episode_index" and "stats".')
        lines[episode] = {key: line["stats"].get(key) for key in dataset.numeric_keys}
    if lacking := [id for id in dataset.episodes if id not in lines]:
        raise RobolensError(f"{path} has no line for {episodes_named(lacking)}.")
    pooled = {key: _pooled([line[key] for line in lines.values()]) for key in dataset.numeric_keys}
    return {key: entry for key, entry in pooled.items() if entry}


def _pooled(entries: list[Any]) -> dict[str, Any] | None:
    fields = {}
    for name in ("min", "max", "mean", "std", "count"):
        if not all(isinstance(entry, dict) and name in entry for entry in entries):
            return None
        if (values := numbers([entry[name] for entry in entries])) is None or not values.size:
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
