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
from robolens.datasets.selection import Selection
from robolens.findings import Finding, Findings

NamedStatistics = dict[str, np.ndarray]
"""`min`, `max`, `mean`, `std` and named quantiles of the finite values, each in the shape of one row."""


class StatisticsEngine(Protocol):
    """The statistics that a writer needs. `export` passes them in, because `stats` is a higher layer."""

    def summarize_arrays(
        self, arrays: Mapping[str, np.ndarray], quantiles: Mapping[str, float]
    ) -> dict[str, NamedStatistics]:
        """The statistics of each `[rows, *shape]` array."""

    def summarize_dataset(
        self, dataset: Dataset, quantiles: Mapping[str, float], last_axis_only: bool
    ) -> tuple[dict[str, NamedStatistics], Findings]:
        """The statistics of each numeric feature, and findings about values that are not finite."""


@dataclass(frozen=True, eq=False)
class CopySource:
    """Consecutive episodes of a copy that come from one stored dataset, by rising id.

    Attributes:
        dataset: The stored dataset.
        selection: The ids that the episodes have there, and their trims.
        first_id: The id of the first of them in the copy.
        checks: The checks that run on these frames. A writer can share their read of the rows.
    """

    dataset: Dataset
    selection: Selection
    first_id: int
    checks: CheckContext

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
        accepted: Mapping[CopySource, Sequence[Finding]],
        private_files: Collection[Path],
    ) -> list[Finding]:
        """Fill the empty `folder`. The findings name all that was left behind or changed.

        Args:
            accepted: The faults of each source that the user has accepted. The copy records them.
            private_files: Files that are never copied, even if they lie in a source.
        """
