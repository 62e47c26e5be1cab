"""What `rank` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.display import html_table, id_ranges, pluralize
from robolens.errors import UnknownNameError
from robolens.findings import Finding, Findings
from robolens.ranking.pictures.survey import PictureSurvey
from robolens.ranking.sessions.change import Change, sessions_of

if TYPE_CHECKING:
    import pandas as pd

FLAGGED_AT = 1.0
NOTED_AT = 0.75  # from this score, a reason is given as a note


def score_text(score: float) -> str:
    """A score with two decimals. One below 1 is never rounded up to 1.00."""
    return f"{min(score, FLAGGED_AT - 0.01) if score < FLAGGED_AT else score:.2f}"


@dataclass(frozen=True, slots=True)
class RankedEpisode:
    """One episode's score and reasons.

    Attributes:
        score: How suspicious it is, from 0 up. Normal episodes stay below 1.
        findings: The reasons, worst first: warnings from a score of 1, and notes from 0.75.
        trim: The first and last frame to keep, if a trim would remove a fault, such as an idle start.
        labels: The label of each reason's signal.
    """

    episode: int
    score: float
    findings: tuple[Finding, ...] = ()
    trim: tuple[int, int] | None = None
    labels: tuple[str, ...] = ()

    @property
    def flagged(self) -> bool:
        """Whether its score is at least 1."""
        return self.score >= FLAGGED_AT


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Episodes, worst first.

    Attributes:
        name: The dataset's name.
        signals: The `[episodes]` scores of each signal that ran, by its name and in the order of `episodes`.
            A score is NaN where the signal failed or was skipped for that episode.
        labels: The label of each signal, by its name, which is the `check` of its findings.
        measures: `[episodes]` quantities in the same order, by an axis label such as "Length (s)".
        findings: Those about the whole dataset. An error means that rows were unreadable or a plug-in failed.
        lag: The frames by which the state typically follows the action. None without paired joints.
        lags: The same for each paired joint, by its action's feature and dimension.
        changes: The changes between sessions. Each has its finding among `findings`.
        pictures: What was seen in the pictures; None if they were not looked at.
        by_numbers: With `pictures`, the ranking as it was without them.
    """

    name: str
    episodes: tuple[RankedEpisode, ...]
    signals: Mapping[str, np.ndarray]
    labels: Mapping[str, str]
    measures: Mapping[str, np.ndarray]
    findings: Findings
    lag: int | None
    lags: Mapping[tuple[str, int], int]
    changes: tuple[Change, ...] = ()
    pictures: PictureSurvey | None = None
    by_numbers: "Ranking | None" = None

    @property
    def flagged(self) -> list[int]:
        """The ids of the flagged episodes, worst first."""
        return [each.episode for each in self.episodes if each.flagged]

    @cached_property
    def sessions(self) -> tuple[tuple[int, ...], ...]:
        """The ids of each group of episodes between which nothing changed. Without changes there is one."""
        return sessions_of(list(self._by_id), self.changes)

    def episode(self, id: int) -> RankedEpisode:
        """The score and reasons of the episode with this id."""
        if id not in self._by_id:
            raise UnknownNameError(
                f"Episode {id!r} was not ranked. Those ranked are {id_ranges(self._by_id)}."
            )
        return self._by_id[id]

    @cached_property
    def _by_id(self) -> dict[int, RankedEpisode]:
        return {each.episode: each for each in self.episodes}

    def __iter__(self) -> Iterator[RankedEpisode]:
        return iter(self.episodes)

    def __len__(self) -> int:
        return len(self.episodes)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, worst first, with each signal's score and each measure."""
        import pandas as pd

        columns = {
            "score": [each.score for each in self],
            "flagged": [each.flagged for each in self],
            "reasons": [", ".join(each.labels) for each in self],
        }
        index = pd.Index([each.episode for each in self], name="episode")
        signals = {f"{name} (signal)" if name in columns else name: v for name, v in self.signals.items()}
        return pd.DataFrame({**columns, **signals, **self.measures}, index=index)

    def plot(self) -> Any:
        """Each episode's score against its id, with the flagged ones marked."""
        from robolens.plots.episodes import plot_scores

        ids, scores = np.array([each.episode for each in self]), np.array([each.score for each in self])
        return plot_scores(ids, scores, "Score (flagged from 1)", len(self.flagged))

    def __repr__(self) -> str:
        return f"<Ranking of {self.name}: {len(self.flagged):,} of {pluralize(len(self), 'episode')} flagged>"

    def _repr_html_(self) -> str:
        rows = (
            [e.episode, score_text(e.score), ", ".join(e.labels), e.findings[0].message if e.findings else ""]
            for e in self
        )
        table = html_table(repr(self)[1:-1], ["episode", "score", "reasons", "first reason"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")
