"""The description of one trainer's loader."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass

from robolens.findings import Finding
from robolens.formats.lerobot.checks.columns import Schemas
from robolens.formats.lerobot.reader import LeRobotDataset


@dataclass(frozen=True)
class Trainer:
    """What one trainer needs of a dataset.

    Attributes:
        label: Its name in messages.
        formats: The formats that it reads. `robolens export` writes the last one.
        is_stopped_by: Whether a warning or note of the general checks makes it fail or take wrong samples.
        check: The checks that only this trainer needs. They run on datasets in one of `formats`.
    """

    label: str
    formats: tuple[str, ...]
    is_stopped_by: Callable[[Finding, LeRobotDataset], bool]
    check: Callable[[LeRobotDataset, Schemas], Iterable[Finding]]
