"""What a dataset is, from its metadata alone at first, and from its rows once they are indexed."""

from collections import Counter
from dataclasses import dataclass
from html import escape

import numpy as np

from robolens.app.components import markup
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.display import counted, duration

_MOST_ROWS = 12
_KINDS = {"raw": "raw recording", "pack": "training pack"}


@dataclass(frozen=True, eq=False)
class Facts:
    """The `[episodes]` lengths in frames, their sum, and each task's number of episodes."""

    lengths: np.ndarray
    frames: int
    tasks: Counter[str]


def facts_of(dataset: Dataset, indexed: bool) -> Facts:
    """Until the dataset is `indexed`, an episode table's word is taken for it."""
    episodes = ((not indexed and getattr(dataset, "listed", None)) or dataset.episodes).values()
    lengths = [each.length or 0 for each in episodes]
    tasks = Counter(task for each in episodes for task in each.tasks)
    return Facts(np.array(lengths, float), sum(lengths), tasks)


def headline(dataset: Dataset, facts: Facts | None) -> str:
    """The name, and the few figures that describe it."""
    kinds = [_KINDS.get(dataset.format, f"LeRobot {dataset.format}"), dataset.robot_type]
    figures = {
        "Episodes" if dataset.has_episodes else "Shards": facts and f"{len(facts.lengths):,}",
        "Frames" if dataset.has_episodes else "Samples": facts and f"{facts.frames:,}",
        "Duration": facts and duration(facts.frames / dataset.fps),
        "Frame rate": f"{dataset.fps:g} fps",
        "Cameras": str(len(dataset.cameras)),
        "Tasks": facts and f"{len(facts.tasks):,}",
    }
    chips = "".join(markup.chip(kind) for kind in kinds if kind)
    return f"<h1>{escape(dataset.name)}{chips}</h1>" + markup.figures(
        {k: v or "…" for k, v in figures.items()}
    )


def features_table(dataset: Dataset) -> str:
    """Each feature but the bookkeeping."""
    features = [each for each in dataset.features.values() if each.key not in BOOKKEEPING]
    rows = [(each.key, each.dtype, " × ".join(map(str, each.shape))) for each in features]
    return markup.table(["Feature", "Type", "Shape"], rows[: 3 * _MOST_ROWS]) + _more(rows, 3 * _MOST_ROWS)


def tasks_table(facts: Facts) -> str:
    """The commonest tasks."""
    rows = facts.tasks.most_common()
    return markup.table(["Task", "Episodes"], rows[:_MOST_ROWS]) + _more(rows, _MOST_ROWS) if rows else ""


def _more(rows: list, shown: int) -> str:
    return markup.muted(f"and {counted(len(rows) - shown, 'other')}") if len(rows) > shown else ""
