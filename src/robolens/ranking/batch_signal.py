"""The form of the built-in signals, which compare many episodes at once, and what they yield."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.population import Evidence, Population, Wording
from robolens.ranking.robust import MIN_PEERS
from robolens.ranking.signal import Signal


@dataclass(frozen=True)
class Metric:
    """`[episodes]` values for `Ranking.measures`, with an axis label such as "Length (s)"."""

    label: str
    values: np.ndarray


@dataclass(frozen=True)
class Trims:
    """The first and last frame to keep, by episode id, where that is the remedy of a dataset's finding."""

    frames: Mapping[int, tuple[int, int]]


@dataclass(frozen=True)
class Skip:
    """Why a signal cannot run. The signals with the same `Skip` share one note, named `check`."""

    reason: str
    check: str = "skipped"
    remedy: str | None = None
    details: tuple[str, ...] = ()


FEW_EPISODES = Skip(
    f"there are fewer than {MIN_PEERS} episodes to compare",
    "few_episodes",
    details=("With so few episodes, the other signals find only obvious faults.",),
)
NO_MOTION = Skip("no joint moves")
NO_PAIRS = Skip(
    "no action is the target position, the velocity or the delta of a state",
    "no_pairs",
    "If one is, name the pairs with --embodiment.",
    ("That is normal where the actions are torques, or move a tool whose pose is not recorded.",),
)

Results = Iterator[Evidence | Metric | Skip | Finding]
"""A finding that names no episode is a fault of nearly all of them. It flags none."""
DatasetResults = Iterator[Evidence | Trims | Finding]


class BatchSignal(Signal):
    """A signal in two steps: `measure` reduces frames to a few numbers, and `evaluate` compares episodes.

    `order` must put a cause before the signals that it explains.

    Attributes:
        weight: The score gained each time that the ratio doubles past 1. Vague signals have less.
        explains: The signals that this fault also sets off in the same frames. They are not listed.
        needs_pairs: Whether it compares states with their actions.
        is_dataset_wide: Whether `evaluate_dataset` is called in place of `evaluate`.
        max_ratio: The limit that a large ratio approaches.
    """

    weight: float = 1
    explains: tuple[str, ...] = ()
    needs_pairs = False
    is_dataset_wide = False
    max_ratio: float = 1000

    def measure(self, batch: CurveBatch) -> Arrays:
        """Arrays of the shape `[episodes, ...]`. It runs on the workers."""
        return ()

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        """Compare a few thousand episodes, given their arrays from `measure`."""
        yield from ()

    def evaluate_dataset(self, wording: Wording, ids: np.ndarray, measured: Arrays) -> DatasetResults:
        """As `evaluate`, but once for all episodes. It explains no other signal, and none explains it."""
        yield from ()

    def score(self, rows: Mapping[str, np.ndarray], dataset: Dataset) -> float:
        raise RobolensError(f"The signal {self.name} compares episodes with each other. Use robolens.rank.")
