"""The datasets that a visitor can open. Visitors share the open datasets, and nothing else."""

import os
from collections.abc import Collection, Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import PurePath

from robolens.app.access import Access
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Concatenation, require_poolable
from robolens.datasets.modality import DEFAULT_KEYS
from robolens.datasets.open_options import OpenOptions
from robolens.errors import RobolensError
from robolens.formats.opening import find_downloaded, is_repo_id, open_dataset, open_together, reopen_dataset

TOGETHER = " + "
"""It stands between the names of datasets that are opened as one."""


def dataset_id(dataset: Dataset) -> object:
    """What stays equal when a dataset is opened again: its path, or the object itself if it has no path."""
    if len(several := datasets_in(dataset)) > 1:
        return tuple(map(dataset_id, several))
    return dataset.root or dataset


def datasets_in(dataset: Dataset) -> Sequence[Dataset]:
    """The datasets on disk that were opened as this one, or else itself."""
    is_several = isinstance(dataset, Concatenation) and all(each.root for each in dataset.sources)
    return dataset.sources if isinstance(dataset, Concatenation) and is_several else [dataset]


class DatasetCatalog:
    """The datasets that were named at start-up, and any other that `access` allows, by path or repo id.

    Args:
        has_review_file: Whether the first dataset's verdicts are in a file that was named.

    Attributes:
        access: As given, with the named datasets' own folders or files allowed too.
        named: The datasets that were named at start-up, in order, by the name that the side bar shows.
    """

    def __init__(self, datasets: Iterable[Dataset], access: Access, has_review_file: bool = False) -> None:
        self._has_review_file = has_review_file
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

    def open(self, name: str, options: OpenOptions | None = None) -> Dataset:
        """The dataset that a visitor names. Only one that was named at start-up is ever downloaded.

        With `options`, a recording is read with those, for this visitor alone.
        """
        if options is not None:
            dataset = self.open(name)
            is_other = dataset.roles and options != dataset.open_options
            return reopen_dataset(dataset, options) if is_other else dataset
        if name not in self.named and TOGETHER in name and not os.path.lexists(name):
            return self._open_together(name.split(TOGETHER))
        if name not in self.named:
            return self._open_typed(name.strip())
        if self.named[name].has_changed([]):
            with suppress(RobolensError):  # a session on the old one says why it cannot be opened
                self.named[name] = reopen_dataset(self.named[name])
        return self.named[name]

    def share(self, dataset: Dataset) -> None:
        """If `dataset` is a named dataset that was opened again, give it to later visitors too."""
        if (name := self.name_of(dataset)) in self.named and dataset.open_options == self.options_of(name):
            self.named[name] = dataset

    def options_of(self, name: str) -> OpenOptions:
        """What a dataset is opened with, unless a visitor says otherwise."""
        return self.named[name].open_options if name in self.named else OpenOptions()

    def name_of(self, dataset: Dataset) -> str:
        """The text that `open` takes to give this dataset. One with no path cannot be opened by text."""
        if len(several := datasets_in(dataset)) > 1:
            return TOGETHER.join(map(self.name_of, several))
        names = (name for name, other in self.named.items() if dataset_id(other) == dataset_id(dataset))
        return next(names, str(dataset.root or f"{dataset.name} (in memory)"))

    def labels(self, names: Collection[str]) -> dict[str, str]:
        """Each name, under as many of its path's last folders as tell it from others. An own name stays."""
        singles = {each for name in names for each in name.split(TOGETHER)}
        roots = {each: self.named[each].root if each in self.named else None for each in singles}
        paths = {each: PurePath(root or each).parts for each, root in roots.items()}

        def shorten(name: str) -> str:
            is_own = name in self.named and name != paths[name][-1] and not PurePath(name).is_absolute()
            for count in () if is_repo_id(name) or is_own else range(1, len(paths[name])):
                if sum(each[-count:] == paths[name][-count:] for each in paths.values()) == 1:
                    return "/".join(paths[name][-count:])
            return name

        return {TOGETHER.join(map(shorten, name.split(TOGETHER))): name for name in names}

    def _open_together(self, names: Sequence[str]) -> Dataset:
        datasets = [self.open(name.strip()) for name in names]
        if self._has_review_file and self.default_name in map(self.name_of, datasets):
            raise RobolensError(
                f"The verdicts of {self.default_name} are in a file that was named, so it cannot be opened "
                "with another. Start the explorer with the datasets' own verdicts."
            )
        if len(set(map(dataset_id, datasets))) < len(datasets):
            raise RobolensError("A dataset is named twice. Name each once.")
        shared = (key for key in DEFAULT_KEYS.values() if all(key in each.numeric_keys for each in datasets))
        require_poolable(datasets, shared)
        return open_together(datasets)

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
