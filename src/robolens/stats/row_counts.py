"""Rows that are there twice, or that the episode table does not account for."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.lerobot.part import REPEATED_FRAMES
from robolens.datasets.lerobot.reader import LeRobotDataset
from robolens.display import episodes_named
from robolens.findings import Finding
from robolens.stats.pooling import Pool

_REMEDY = "Copy the dataset again, or mark those episodes drop."


def surplus_rows(dataset: Dataset, episodes: Iterable[int]) -> dict[int, int]:
    """By id, the rows that an episode has beyond its length in the table; negative where it has fewer."""
    listed = dataset.listed if isinstance(dataset, LeRobotDataset) else {}
    lengths = {id: listed[id].length for id in episodes if id in listed}
    surplus = {id: dataset.episodes[id].length - n for id, n in lengths.items() if n is not None}
    return {id: count for id, count in surplus.items() if count}


def with_doubled_rows(pooled: Pool, flaws: Iterable[Finding]) -> Iterator[Finding]:
    """`flaws`, which reading `pooled` met with, and an error wherever rows count twice in its figures."""
    for flaw in flaws:
        yield replace(flaw, severity="error") if flaw.check == REPEATED_FRAMES else flaw
    for dataset, selection in zip(pooled.datasets, pooled.selections, strict=True):
        if "frame_index" in dataset.features:  # without it, only the table can show doubled rows
            continue
        if ids := tuple(id for id, count in surplus_rows(dataset, selection.episodes).items() if count > 0):
            message = f"{dataset.name} has more rows of {episodes_named(ids)} than its table says."
            yield Finding("episode_length", "error", message, episodes=ids, remedy=_REMEDY)
