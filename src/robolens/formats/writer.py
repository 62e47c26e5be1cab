"""`Writer`: what a format offers so that `export` can write any dataset in it."""

from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Protocol

import numpy as np

from robolens.datasets.check import CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.edited import Edited
from robolens.datasets.features import StoredFeature
from robolens.datasets.resampled import Resampled
from robolens.datasets.selection import Selection
from robolens.findings import Finding, Findings

QUANTILES = {"q01": 0.01, "q10": 0.1, "q50": 0.5, "q90": 0.9, "q99": 0.99}
NamedStatistics = dict[str, np.ndarray]
"""`min`, `max`, `mean`, `std` and the `QUANTILES` of the finite values, each in the shape of one row."""


class StatisticsEngine(Protocol):
    """The statistics that a writer needs. `export` passes them in, because `stats` is a higher layer."""

    def of_arrays(self, arrays: Mapping[str, np.ndarray]) -> dict[str, NamedStatistics]:
        """The statistics of each `[rows, *shape]` array."""

    def of_dataset(self, dataset: Dataset, last_axis: bool) -> tuple[dict[str, NamedStatistics], Findings]:
        """The statistics of each numeric feature, and findings about values that are not finite.

        With `last_axis`, the other axes of a feature are pooled.
        """


@dataclass
class CopySource:
    """Consecutive episodes of a copy that come from one stored dataset, by rising id.

    Attributes:
        selection: The ids that the episodes have in the stored `dataset`, and their trims.
        first_id: The id of the first of them in the copy.
        edited: These episodes as the copy has them, under their stored ids.
        features: For each of the copy's keys, what it takes of the stored `dataset`.
        resampled: The selected frames on the copy's clock, with the stored features; None on their own.
        checks: The checks that run on these frames. A writer can share their read of the rows.
        faults: The errors that the copy hides. They are found after the writer is created, and the user
            has accepted all of them when it writes.
    """

    dataset: Dataset
    selection: Selection
    first_id: int
    edited: Edited
    features: Mapping[str, StoredFeature]
    resampled: Resampled | None
    checks: CheckContext
    faults: Sequence[Finding] = ()

    @cached_property
    def new_ids(self) -> dict[int, int]:
        """For each id in the stored dataset, the id in the copy."""
        return {old: new for new, old in enumerate(self.selection.episodes, self.first_id)}


class Writer(ABC):
    """Writes one dataset in one of `Format.writes`. The copy counts its episodes from 0.

    Creating it writes nothing, and raises a `RobolensError` if the dataset cannot be written.

    Attributes:
        record_file: The path within the copy of the file that says where its episodes came from.
    """

    record_file: str

    @abstractmethod
    def write(
        self,
        folder: Path,
        engine: StatisticsEngine,
        private_files: Collection[Path],
        settings: Mapping[str, object],
    ) -> list[Finding]:
        """Fill the empty `folder`, and name all that was left behind or changed.

        `private_files` are never copied, even if they lie in a source. `settings` go into the `record_file`.
        """
