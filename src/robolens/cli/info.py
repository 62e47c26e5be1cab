"""`robolens info`."""

from collections import Counter
from typing import TYPE_CHECKING, Any

import click

from robolens.cli.options import Opener, dataset_options, json_option
from robolens.cli.output import show, show_findings, show_json, show_table
from robolens.display import duration, id_ranges, pluralize

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset

_MAX_TASKS = 10
_MAX_NAMES = 4


@click.command("info")
@click.argument("dataset")
@json_option
@dataset_options
def command(dataset: str, as_json: bool, opener: Opener) -> None:
    """Show what DATASET holds: its features, episodes and tasks, as they are in the rows."""
    opened = opener(dataset)
    if as_json:
        show_json(_json_document(opened))
    else:
        _show_summary(opened)
    show_findings(opened.findings, err=True)


def _json_document(dataset: "Dataset") -> dict[str, Any]:
    sources = dataset.feature_sources()
    return {
        "name": dataset.name,
        "root": dataset.root,
        "format": dataset.format,
        "robot_type": dataset.robot_type,
        "fps": dataset.fps,
        "fps_is_assumed": dataset.has_assumed_fps,
        "frames": dataset.frames,
        "cameras": dataset.cameras,
        "features": {
            key: {"dtype": feature.dtype, "shape": feature.shape, "names": feature.names or None}
            | ({"from": sources[key].names, "remark": sources[key].remark} if key in sources else {})
            for key, feature in dataset.features.items()
        },
        "episodes": [
            {"episode": e.id, "length": e.length, "tasks": e.tasks, **e.recorded}
            for e in dataset.episodes.values()
        ],
        "findings": dataset.findings,
    }


def _show_summary(dataset: "Dataset") -> None:
    lengths = [episode.length for episode in dataset.episodes.values()] or [0]
    rate = f"{dataset.fps:g} fps" + " (assumed)" * dataset.has_assumed_fps
    timing = f" at {rate}, {duration(dataset.frames / dataset.fps)}"
    outcomes = [each.success for each in dataset.episodes.values() if each.success is not None]
    unit, row = ("episodes", "frames") if dataset.has_episodes else ("shards", "samples")
    spread = f"of {min(lengths):,} to {max(lengths):,} {row}"
    facts = {
        "format": dataset.format,
        "robot": dataset.robot_type,
        unit: f"{len(dataset.episodes):,} ({id_ranges(dataset.episodes)}), {spread}",
        row: f"{dataset.frames:,}" + (timing if dataset.has_episodes else ""),
        "splits": ", ".join(f"{name} ({len(ids):,})" for name, ids in dataset.splits.items()),
        "success": outcomes and f"{sum(outcomes):,} of {len(outcomes):,}",
        "file" if dataset.root and dataset.root.is_file() else "folder": dataset.root,
    }
    show(dataset.name + ("" if dataset.findings.ok else " (partial)"), bold=True)
    for name, fact in facts.items():
        if fact:
            show(f"{name:<10}{fact}")
    show()
    _show_features(dataset)
    tasks = Counter(task for episode in dataset.episodes.values() for task in episode.tasks)
    if tasks:
        show()
        show_table([unit, "task"], [[count, task] for task, count in tasks.most_common(_MAX_TASKS)])
    if len(tasks) > _MAX_TASKS:
        show(f"and {pluralize(len(tasks) - _MAX_TASKS, 'more task')}")


def _show_features(dataset: "Dataset") -> None:
    """A recording's features are listed with the arrays or topics that they are made of."""
    sources = {
        key: ", ".join(each.names) + f" ({each.remark})" * bool(each.remark)
        for key, each in dataset.feature_sources().items()
    }
    names = {key: "" if f.is_camera else _shorten_names(f.names) for key, f in dataset.features.items()}
    columns = {"names": names} if any(names.values()) or not sources else {}
    columns |= {"from": sources} if sources else {}
    show_table(
        ["feature", "dtype", "shape", *columns],
        [
            [key, f.dtype, " x ".join(map(str, f.shape)), *(each.get(key) for each in columns.values())]
            for key, f in dataset.features.items()
        ],
    )


def _shorten_names(names: tuple[str, ...]) -> str:
    return ", ".join(names if len(names) <= _MAX_NAMES else [*names[:2], "...", names[-1]])
