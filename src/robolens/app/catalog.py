"""The datasets that a page can open. Visitors share the open datasets, and nothing else."""

import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path

from robolens.app.access import Access
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.formats.opening import find_downloaded, is_repo_id, open_dataset, reopen_dataset

Opener = Callable[[], Dataset]


class DatasetCatalog:
    """Those named at start-up, by name, and any other that `access` allows, by path or repo id.

    Attributes:
        access: As given, with the named datasets' own folders allowed too.
        names: Those of the named datasets, in order.
    """

    def __init__(self, openers: Iterable[Opener], access: Access) -> None:
        self._named: dict[str, Dataset] = {}
        for opener in openers:
            dataset = opener()
            if not any(dataset.root == other.root for other in self._named.values()):
                self._named[str(dataset.root) if dataset.name in self._named else dataset.name] = dataset
        self.names = list(self._named)
        roots = [dataset.root for dataset in self._named.values()]
        if access.folders is not None:
            access = replace(access, folders=tuple(dict.fromkeys([*roots, *access.folders])))
        self.access = access

    def open(self, name: str) -> Dataset:
        """The dataset that a visitor names. Nothing is downloaded that wasn't named at start-up."""
        if name not in self._named:
            dataset = self._find(name.strip())()
            self.access.readable(dataset.root)  # opening looks around the folder that it is given
            return dataset
        if self._named[name].has_changed([]):
            with suppress(RobolensError):  # a session on the old one says why it cannot be opened
                self._named[name] = reopen_dataset(self._named[name])
        return self._named[name]

    def share(self, dataset: Dataset) -> None:
        """Give later visitors `dataset`, if it is one of the named datasets, opened again."""
        if (name := self.name_of(dataset)) in self._named:
            self._named[name] = dataset

    def root_of(self, name: str) -> Path:
        """The folder of a named dataset."""
        return self._named[name].root

    def name_of(self, dataset: Dataset) -> str:
        """What `open` takes to give this dataset."""
        named = (name for name, other in self._named.items() if other.root == dataset.root)
        return next(named, str(dataset.root))

    def _find(self, typed: str) -> Opener:
        if is_repo_id(typed) and not os.path.lexists(typed):
            if folder := find_downloaded(typed):
                return partial(open_dataset, typed, root=self.access.readable(folder))
            raise RobolensError(
                f"{typed} is neither a folder nor in the LeRobot cache. To fetch it from the Hub, name it "
                "when you start the explorer."
            )
        return partial(open_dataset, self.access.readable(typed))
