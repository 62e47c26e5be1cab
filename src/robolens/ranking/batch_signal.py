"""The internal form of a signal, which works on many episodes at once, and the results that it yields."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.findings import Finding, Severity
from robolens.ranking.batch import Arrays, CurveBatch
from robolens.ranking.population import Population
from robolens.ranking.robust import MIN_PEERS
from robolens.ranking.signal import Signal

WHOLE_EPISODE = (0, -1)


@dataclass(frozen=True)
class Diagnosis:
    """Why one episode is suspicious, and where.

    Attributes:
        curve: The curve that it is about, if any. A user's signal gives `feature` and `dimension` instead.
        frames: The first and last frame.
        side_effects: The signals that it sets off in other curves and frames too.
        trim: The first and last frame to keep, if a trim removes the fault.
    """

    message: str
    curve: int | None = None
    frames: Sequence[int] | np.ndarray = WHOLE_EPISODE
    side_effects: tuple[str, ...] = ()
    trim: tuple[int, int] | None = None
    feature: str | None = None
    dimension: int | None = None


@dataclass(frozen=True)
class Evidence:
    """One test of all episodes. A signal may make several, and an episode gets the highest score.

    Attributes:
        ratios: `[episodes]`, each measured size divided by its threshold. NaN where it was not measured.
        explain: Gives the diagnosis for the episode at an index.
        signal: The signal that it counts for, if that is not the one that yields it.
        relabels: If given, the score is the highest of these signals' scores, wherever the ratio is not 0.
    """

    ratios: np.ndarray
    explain: Callable[[int], Diagnosis]
    signal: str | None = None
    relabels: tuple[str, ...] = ()

    @classmethod
    def of_worst_curve(cls, ratios: np.ndarray, explain: Callable[[int, int], Diagnosis]) -> "Evidence":
        """From `[episodes, columns]`. `explain` gets the episode's index and its worst column."""
        if not ratios.shape[1]:
            ratios = np.zeros((len(ratios), 1))
        worst = ratios.argmax(axis=1)
        return cls(ratios.max(axis=1), lambda episode: explain(episode, int(worst[episode])))


@dataclass(frozen=True)
class CommonFault:
    """A fault of nearly every episode. It flags none of them, and becomes one finding about the dataset."""

    severity: Severity
    message: str
    remedy: str
    curve: int | None = None


@dataclass(frozen=True)
class Metric:
    """`[episodes]` values for `Ranking.measures`, with an axis label such as "Length (s)"."""

    label: str
    values: np.ndarray

    @classmethod
    def mean_percent(cls, label: str, sizes: np.ndarray, curves: np.ndarray) -> "Metric":
        """The mean of scaled `[episodes, curves]` sizes over the mask `curves`, in percent."""
        return cls(label, 100 * sizes[:, curves].sum(axis=1, dtype=float) / max(curves.sum(), 1))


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
    "no action is the target position of a state",
    "no_pairs",
    "If the actions are positions, name the pairs with --embodiment.",
    ("That is normal where the actions are velocities, deltas or torques.",),
)

Results = Iterator[Evidence | CommonFault | Metric | Skip | Finding]


class BatchSignal(Signal):
    """A signal in two steps: `measure` reduces frames to a few numbers, and `evaluate` compares episodes.

    `order` must put a cause before the signals that it explains.

    Attributes:
        weight: The score gained each time that the ratio doubles past 1. Vague signals have less.
        explains: The signals that this fault also sets off in the same frames. They are not listed.
        needs_pairs: Whether it compares states with their actions.
        is_dataset_wide: Whether `evaluate_dataset` is called in place of `evaluate`.
        max_ratio: The limit that a large ratio approaches, or None for no limit.
        measurement: A few words that two signals share if they have the same `measure`, which runs once.
    """

    weight: float = 1
    explains: tuple[str, ...] = ()
    needs_pairs = False
    is_dataset_wide = False
    max_ratio: float | None = 1000
    measurement: str | None = None

    def measure(self, batch: CurveBatch) -> Arrays:
        """Arrays of the shape `[episodes, ...]`. It runs on the workers."""
        return ()

    def evaluate(self, population: Population, measured: Arrays) -> Results:
        """Compare a few thousand episodes, given their arrays from `measure`."""
        yield from ()

    def evaluate_dataset(self, ids: np.ndarray, measured: Arrays) -> Results:
        """As `evaluate`, but once for all episodes. It explains no other signal, and none explains it."""
        yield from ()

    def score(self, rows: Mapping[str, np.ndarray], dataset: Dataset) -> float:
        raise RobolensError(f"The signal {self.name} compares episodes with each other. Use robolens.rank.")
