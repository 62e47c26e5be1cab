"""The base class of checks. It lies below `formats/`, because a format brings checks of its own."""

from abc import abstractmethod
from collections.abc import Iterable

from robolens.datasets.dataset import Dataset
from robolens.findings import Finding
from robolens.registry import Plugin


class Check(Plugin):
    """One test of whether a dataset is sound. `robolens.check` runs every registered one."""

    kind = "check"
    package = "robolens.checks"

    @abstractmethod
    def run(self, dataset: Dataset) -> Iterable[Finding]:
        """What is wrong with `dataset`. A finding without a remedy gets this check's."""
