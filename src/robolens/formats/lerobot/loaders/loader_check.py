"""The base class of the checks that describe one trainer's loader."""

from abc import abstractmethod
from collections.abc import Collection, Iterable

from robolens.datasets.check import CheckContext
from robolens.findings import Finding
from robolens.formats.lerobot.checks import LeRobotCheck
from robolens.formats.lerobot.reader import LeRobotDataset


class LoaderCheck(LeRobotCheck):
    """What the loader of the trainer `trainer_name` refuses or misreads.

    Attributes:
        stopped_by: The warnings and notes of other checks that make it fail or take wrong samples.
    """

    stopped_by: Collection[str]

    @abstractmethod
    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterable[Finding]:
        """The faults that only this trainer has. `dataset` is in a version that the trainer reads."""

    def inspect(self, context: CheckContext) -> Iterable[Finding]:
        reads_version = context.trainer and context.dataset.format in context.trainer.formats
        return super().inspect(context) if reads_version else ()

    def stops_trainer(self, finding: Finding, context: CheckContext) -> bool:
        return finding.check in self.stopped_by
