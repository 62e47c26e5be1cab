"""What a trainer's files are to hold, before any row is read."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import Feature
from robolens.datasets.selection import Selection
from robolens.findings import Finding
from robolens.stats.transforms import Transform
from robolens.trainers.merging import merged
from robolens.trainers.place import Place
from robolens.trainers.scaling import Scheme
from robolens.trainers.trainer import Trainer

Merge = Callable[[dict[str, Any], dict[str, Any]], dict[str, Any]]
"""Makes the entries to write from the stored ones and the fresh ones."""


@dataclass(frozen=True)
class Source:
    """The selected frames of one dataset, of which at `most` so many episodes count."""

    dataset: Dataset
    selection: Selection
    most: int | None = None

    @property
    def counted(self) -> Selection:
        return Selection(self.selection.episodes[: self.most], self.selection.trims)

    @property
    def dropped(self) -> tuple[int, ...]:
        """The dataset's episodes that are not selected."""
        return tuple(sorted(self.dataset.episodes.keys() - set(self.selection.episodes)))

    @property
    def longest(self) -> int:
        """The frames of its longest episode."""
        return max(self.dataset.lengths(self.selection))


@dataclass(frozen=True)
class Probe:
    """A cheap stand-in for an entry's view, by which its extreme values are traced to their frames.

    Its view is `[rows, steps, dims]` or `[rows, dims]`. An episode gives a row for each frame but the
    last `reach`.
    """

    view: Transform
    steps: tuple[int, ...] = (0,)
    reach: int = 0

    def frames(self, row: int, step: int) -> tuple[int, int]:
        """The frames of the state and of the action that make an episode's `row` at `step`."""
        state = row + max(self.steps[0], 0)
        return state, state + step - self.steps[0]


@dataclass(frozen=True)
class Entry:
    """One key of a trainer's file: a view, and the statistics of it that are stored.

    Attributes:
        dims: The positions in `feature` of its dimensions.
        inputs: Those of its dimensions that reach the network, counted within the entry, each with
            the scheme that the trainer insists on for it, if any.
        steps: The horizon's steps, where the statistics are `[steps, ...]`.
        relative: Whether a state has been subtracted.
        stand_in: Its probe, where the view itself has more than one row or step for a frame.
        rows_per_count: How many rows of the view the trainer counts as one.
    """

    name: str
    view: Transform
    fields: tuple[str, ...]
    feature: Feature
    dims: tuple[int, ...]
    inputs: Mapping[int, Scheme | None] = field(default_factory=dict)
    is_action: bool = False
    steps: tuple[int, ...] = ()
    relative: bool = False
    stand_in: Probe | None = None
    fingerprint: str | None = None
    rows_per_count: int = 1

    @property
    def probe(self) -> Probe:
        return self.stand_in or Probe(self.view)

    @property
    def labels(self) -> tuple[str, ...]:
        return tuple(self.feature.labels[dim] for dim in self.dims)

    @property
    def title(self) -> str:
        """Its name in a sentence."""
        return f"relative {self.name}" if self.relative else self.name

    def by_step(self, values: np.ndarray) -> np.ndarray:
        """A statistic as `[steps, dims]`, with one step where it has none."""
        return np.reshape(values, (-1, len(self.dims)))


@dataclass(frozen=True)
class Sheet:
    """Entries that are stored together and describe the same frames.

    Attributes:
        settings: What a later comparison must know, where this isn't the frames as they are.
        cameras: Those whose statistics are to be sampled from their pictures.
        is_from_config: Whether the user named a GR00T tag or config for it. GR00T itself then replaces
            the entries that were made for another.
    """

    place: Place
    sources: tuple[Source, ...]
    entries: tuple[Entry, ...]
    settings: Mapping[str, Any] = field(default_factory=dict)
    merge: Merge = merged
    cameras: tuple[str, ...] = ()
    is_from_config: bool = False


@dataclass(frozen=True)
class Plan:
    """A trainer's sheets, all in one folder.

    Attributes:
        findings: What the user should know already.
        accept: The checks whose faults do not stop the run. `accepted` are those met so far.
    """

    trainer: Trainer
    sheets: tuple[Sheet, ...]
    findings: tuple[Finding, ...] = ()
    allow_partial: bool = False
    accept: frozenset[str] = frozenset()
    accepted: frozenset[str] = frozenset()

    @property
    def datasets(self) -> list[Dataset]:
        return list(dict.fromkeys(source.dataset for sheet in self.sheets for source in sheet.sources))


def whole(feature: Feature) -> tuple[int, ...]:
    """The positions of all of a feature's dimensions."""
    return tuple(range(feature.width))
