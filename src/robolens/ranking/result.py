"""What `rank` returns."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.display import counted, html_table, id_ranges
from robolens.errors import UnknownNameError
from robolens.findings import Finding, Findings

if TYPE_CHECKING:
    import pandas as pd

FLAGGED_AT = 1.0

LABELS = {
    "non_finite": "NaN or infinity",
    "duplicate": "Duplicate",
    "units": "Other units",
    "swapped": "Joints swapped",
    "copied": "Action copied",
    "sign_flip": "Sign flip",
    "wrap": "Angle wrap",
    "chatter": "Chatter",
    "spike": "Spike",
    "jitter": "Jitter",
    "limit": "At its limit",
    "stuck": "Stuck joint",
    "jump": "Jump",
    "lag": "Unusual lag",
    "offset": "Offset",
    "zero": "Another zero",
    "idle_start": "Idle start",
    "idle_end": "Idle end",
    "pause": "Long pause",
    "too_short": "Cut short",
    "too_long": "Too long",
    "residual": "Poor tracking",
    "path": "Unusual path",
}
"""A short label for each signal, by the `check` of its findings."""


def score_text(score: float) -> str:
    """To two decimals, but never rounded up to the score of a flagged episode."""
    return f"{min(score, FLAGGED_AT - 0.01) if score < FLAGGED_AT else score:.2f}"


@dataclass(frozen=True, slots=True)
class RankedEpisode:
    """One episode's standing.

    Attributes:
        score: How suspicious it is, from 0 up. Ordinary episodes stay below 1.
        findings: The reasons, most telling first: warnings from a score of 1, notes a little below.
        trim: The first and last frame worth keeping, where it has an idle start or end.
    """

    episode: int
    score: float
    findings: tuple[Finding, ...] = ()
    trim: tuple[int, int] | None = None

    @property
    def flagged(self) -> bool:
        """Whether it deserves a look."""
        return self.score >= FLAGGED_AT

    @property
    def labels(self) -> list[str]:
        """Its reasons, in a word or two each."""
        return [LABELS[finding.check] for finding in self.findings]


@dataclass(frozen=True, eq=False, repr=False)
class Ranking:
    """Episodes, worst first.

    Attributes:
        name: The dataset's.
        signals: `[episodes]` scores of each signal that ran, in the order of `episodes`.
        labels: The label of each signal, by its name, which is the `check` of its findings.
        measures: `[episodes]` plain figures in that order, by an axis label such as "Length (s)".
        findings: What holds for the whole dataset. An error here means that some rows were unreadable.
        lag: The frames by which the state usually follows the action; None without paired joints.
        lags: The same for each paired joint, by its action's feature and dimension.
    """

    name: str
    episodes: tuple[RankedEpisode, ...]
    signals: Mapping[str, np.ndarray]
    labels: Mapping[str, str]
    measures: Mapping[str, np.ndarray]
    findings: Findings
    lag: int | None
    lags: Mapping[tuple[str, int], int]

    @property
    def flagged(self) -> list[int]:
        """The ids of the episodes that deserve a look, worst first."""
        return [each.episode for each in self.episodes if each.flagged]

    def episode(self, id: int) -> RankedEpisode:
        """The standing of the episode with this id."""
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
        return pd.DataFrame({**columns, **self.signals, **self.measures}, index=index)

    def plot(self) -> Any:
        """Each episode's score against its id, with the flagged ones marked."""
        from robolens.plots.episodes import plot_scores

        ids, scores = np.array([each.episode for each in self]), np.array([each.score for each in self])
        return plot_scores(ids, scores, "Score (flagged from 1)", len(self.flagged))

    def __repr__(self) -> str:
        return f"<Ranking of {self.name}: {len(self.flagged):,} of {counted(len(self), 'episode')} flagged>"

    def _repr_html_(self) -> str:
        rows = (
            [e.episode, score_text(e.score), ", ".join(e.labels), e.findings[0].message if e.findings else ""]
            for e in self
        )
        table = html_table(repr(self)[1:-1], ["episode", "score", "reasons", "first reason"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")
