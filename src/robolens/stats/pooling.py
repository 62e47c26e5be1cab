"""Several datasets, less what their verdicts leave out, as one list of parts."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.opening import DatasetSource, open_dataset
from robolens.datasets.selection import Episodes
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.selection import kept

Sources = DatasetSource | Iterable[DatasetSource]


@dataclass(frozen=True)
class Pool:
    """The selected frames of `datasets`. The findings tell what is left out, by choice or by damage."""

    datasets: Sequence[Dataset]
    parts: Sequence[Part]
    findings: Sequence[Finding]


def pool(
    sources: Sources, episodes: Episodes, everything: bool, review: str | os.PathLike[str] | None
) -> Pool:
    """Open `sources` and select `episodes` in each."""
    listed = [sources] if isinstance(sources, Dataset | str | os.PathLike) else sources
    datasets = [open_dataset(source) for source in listed]
    if not datasets:
        raise RobolensError("No dataset is named. Give a folder or a repo id.")
    if review is not None and len(datasets) > 1:
        raise RobolensError("A review file belongs to one dataset. Leave it out to use each one's own.")
    if isinstance(episodes, Iterable) and not isinstance(episodes, str):
        episodes = list(episodes)
    parts: list[Part] = []
    findings: list[Finding] = []
    for dataset in datasets:
        selection, verdicts = kept(dataset, episodes, everything=everything, review=review)
        parts += dataset.parts(selection)
        chosen = None if episodes is None else set(selection.episodes)
        found = [f for f in dataset.findings if chosen is None or not f.episodes or chosen & set(f.episodes)]
        prefix = f"{dataset.name}: " if len(datasets) > 1 else ""
        findings += [replace(each, message=prefix + each.message) for each in (*found, *verdicts)]
    return Pool(datasets, parts, findings)
