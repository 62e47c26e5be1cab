"""The datasets that a visitor can open. Visitors share the open datasets, and nothing else."""

import os
from collections.abc import Iterable
from contextlib import suppress
from dataclasses import replace

from robolens.app.access import Access
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.formats.opening import find_downloaded, is_repo_id, open_dataset, reopen_dataset


def dataset_id(dataset: Dataset) -> object:
    """What stays equal when a dataset is opened again: its path, or the object itself if it has no path."""
    return dataset.root or dataset


class DatasetCatalog:
    """The datasets that were named at start-up, and any other that `access` allows, by path or repo id.

    Attributes:
        access: As given, with the named datasets' own folders or files allowed too.
        named: The datasets that were named at start-up, in order, by the name that the side bar shows.
    """

    def __init__(self, datasets: Iterable[Dataset], access: Access) -> None:
        self.named: dict[str, Dataset] = {}
        for dataset in datasets:
            if dataset_id(dataset) not in map(dataset_id, self.named.values()):
                self.named[str(dataset.root) if dataset.name in self.named else dataset.name] = dataset
        if access.folders is not None:
            roots = [dataset.root for dataset in self.named.values() if dataset.root]
            access = replace(access, folders=tuple(dict.fromkeys([*roots, *access.folders])))
        self.access = access

    @property
    def default_name(self) -> str:
        """The name of the dataset that a visitor sees first."""
        return next(iter(self.named))

    def open(self, name: str) -> Dataset:
        """The dataset that a visitor names. Only one that was named at start-up is ever downloaded."""
        if name not in self.named:
            return self._open_typed(name.strip())
        if self.named[name].has_changed([]):
            with suppress(RobolensError):  # a session on the old one says why it cannot be opened
                self.named[name] = reopen_dataset(self.named[name])
        return self.named[name]

    def share(self, dataset: Dataset) -> None:
        """If `dataset` is a named dataset that was opened again, give it to later visitors too."""
        if (name := self.name_of(dataset)) in self.named:
            self.named[name] = dataset

    def name_of(self, dataset: Dataset) -> str:
        """The text that `open` takes to give this dataset. One with no path cannot be opened by text."""
        names = (name for name, other in self.named.items() if dataset_id(other) == dataset_id(dataset))
        return next(names, str(dataset.root or f"{dataset.name} (in memory)"))

    def _open_typed(self, typed: str) -> Dataset:
        if not is_repo_id(typed) or os.path.lexists(typed):
            dataset = open_dataset(self.access.readable(typed))
        elif folder := find_downloaded(typed):
            dataset = open_dataset(typed, root=self.access.readable(folder))
        else:
            raise RobolensError(
                f"{typed} is neither a folder nor in the LeRobot cache. To fetch it from the Hub, name it "
                "when you start the explorer."
            )
        # Opening also looks around the path that it is given, and a plug-in may open files elsewhere.
        for each in (dataset, *dataset.stored_datasets):
            if each.root:
                self.access.readable(each.root)
        return dataset
