"""From the datasets that a user names to the one dataset whose statistics are computed."""

import os
from collections.abc import Iterable, Sequence

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, concatenate, in_dataset
from robolens.datasets.selection import Episodes
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.verdicts.selection import ReviewSource, select_kept

DatasetSources = DatasetSource | Iterable[DatasetSource]


def open_datasets(sources: DatasetSources, review: ReviewSource = None) -> list[Dataset]:
    """Open one dataset or several. A `review` is refused with several, since it can be of only one."""
    listed = [sources] if isinstance(sources, Dataset | str | os.PathLike) else sources
    datasets = [open_dataset(source) for source in listed]
    if not datasets:
        raise RobolensError("No dataset is named. Give a folder or a repo id.")
    if review is not None and len(datasets) > 1:
        raise RobolensError("A review file belongs to one dataset. Leave it out to use each one's own.")
    return datasets


def pool_kept(
    datasets: Sequence[Dataset], episodes: Episodes, everything: bool, review: ReviewSource
) -> tuple[Dataset, list[Finding]]:
    """The kept frames of `episodes` in each dataset, concatenated, and findings on what is left out."""
    if isinstance(episodes, Iterable) and not isinstance(episodes, str):
        episodes = list(episodes)
    subsets, findings = [], list[Finding]()
    for dataset in datasets:
        selection, of_verdicts = select_kept(dataset, episodes, everything=everything, review=review)
        subsets.append(Subset(dataset, selection))
        # An episode that cannot be read is in no selection, but it is missing from "all episodes".
        found = [*(dataset if episodes is None else subsets[-1]).findings, *of_verdicts]
        findings += in_dataset(found, dataset.name) if len(datasets) > 1 else found
    return concatenate(subsets), findings
