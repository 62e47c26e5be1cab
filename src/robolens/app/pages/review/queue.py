"""The episodes to go through, in order."""

from collections import Counter
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from robolens.app.pages.review.reasons import Reasons
from robolens.datasets.dataset import Dataset
from robolens.verdicts.marks import VERDICTS, Mark

if TYPE_CHECKING:
    from robolens.ranking.mse import MseRanking
    from robolens.ranking.result import Ranking

FLAGGED = "flagged"
UNDECIDED = "none"


@dataclass(frozen=True)
class Choices:
    """How the queue is ordered and narrowed. An empty filter lets everything through.

    Attributes:
        order: `score`, `mse` or a signal (worst first), `length` (longest first) or `episode` (rising).
        task: A task's whole text, or else any part of it.
        reason: `FLAGGED`, or a kind of finding.
        verdict: A verdict, or `UNDECIDED`.
    """

    order: str = "score"
    reverse: bool = False
    task: str = ""
    reason: str = ""
    verdict: str = ""


@dataclass(frozen=True, eq=False)
class Queue:
    """`[episodes]` ids, each with the figure that the table shows for it: NaN where there is none."""

    ids: np.ndarray
    values: np.ndarray

    def __len__(self) -> int:
        return len(self.ids)

    def position(self, episode: int | None) -> int | None:
        """Where that episode stands, if it is here."""
        return None if episode is None else self._positions.get(episode)

    def beside(self, episode: int | None, steps: int = 1) -> int | None:
        """The episode so many steps on, or None past either end. From outside, it is the first."""
        position = self.position(episode)
        position = 0 if position is None else position + steps
        return int(self.ids[position]) if 0 <= position < len(self) else None

    @cached_property
    def largest(self) -> float:
        """The largest finite figure, or 0."""
        return float(self.values[np.isfinite(self.values)].max(initial=0))

    def tally(self, marks: Mapping[int, Mark]) -> dict[str, int]:
        """How many of these episodes have each verdict."""
        counts = Counter(mark.verdict for id, mark in marks.items() if id in self._positions)
        return {verdict: counts[verdict] for verdict in VERDICTS}

    @cached_property
    def _positions(self) -> dict[int, int]:
        return dict(zip(self.ids.tolist(), range(len(self)), strict=True))


def ordered(dataset: Dataset, choices: Choices, ranking: "Ranking | None", mse: "MseRanking | None") -> Queue:
    """Every episode. Those that the order's source doesn't cover, or all while it is absent, go by id."""
    ids = np.fromiter(dataset.episodes, np.int64, len(dataset.episodes))
    known, figures = ids[:0], np.zeros(0)
    if choices.order == "length" or not dataset.has_episodes:
        known, figures = ids, np.array([episode.length for episode in dataset.episodes.values()], float)
    elif choices.order == "mse":
        known, figures = (mse.episodes, mse.scores) if mse else (known, figures)
    elif ranking:
        known = np.array([each.episode for each in ranking], np.int64)
        figures = ranking.signals.get(choices.order, np.array([each.score for each in ranking]))
    if choices.order not in ("score", "mse"):  # those two come in order, with NaN leading
        order = np.argsort(-figures, kind="stable")
        known, figures = known[order], figures[order]
    rest = ids[~np.isin(ids, known)]
    ids, values = np.concatenate([known, rest]), np.concatenate([figures, np.full(len(rest), np.nan)])
    order = np.argsort(ids) if choices.order == "episode" else np.arange(len(ids))
    order = order[::-1] if choices.reverse else order
    return Queue(ids[order], values[order])


def narrowed(
    queue: Queue,
    dataset: Dataset,
    choices: Choices,
    reasons: Reasons,
    marks: Mapping[int, Mark],
    within: Collection[int],
) -> Queue:
    """What the filters leave of `queue`, and only those `within`, unless that is empty."""
    kept = np.ones(len(queue), bool)

    def among(ids: Collection[int]) -> np.ndarray:
        return np.isin(queue.ids, np.fromiter(ids, np.int64, len(ids)))

    if within:
        kept &= among(within)
    if choices.task:
        kept &= among(_with_task(dataset, choices.task))
    if choices.reason:
        kept &= among(reasons.flagged if choices.reason == FLAGGED else reasons.kinds.get(choices.reason, ()))
    if choices.verdict == UNDECIDED:
        kept &= ~among([id for id, mark in marks.items() if mark.verdict])
    elif choices.verdict:
        kept &= among([id for id, mark in marks.items() if mark.verdict == choices.verdict])
    return Queue(queue.ids[kept], queue.values[kept])


def _with_task(dataset: Dataset, text: str) -> list[int]:
    episodes, part = dataset.episodes.values(), text.casefold()
    exactly = [episode.id for episode in episodes if text in episode.tasks]
    return exactly or [each.id for each in episodes if any(part in task.casefold() for task in each.tasks)]
