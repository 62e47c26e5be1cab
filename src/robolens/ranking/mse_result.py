"""What `rank_by_mse` returns."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.display import counted, html_table, id_ranges
from robolens.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, eq=False, repr=False)
class MseRanking:
    """Episodes, worst first. Those that hold NaN or infinity lead, and ties keep episode order.

    Attributes:
        name: The dataset's.
        episodes: `[episodes]` ids.
        scores: `[episodes]`, in the same order. Where one is NaN, a finding says why.
    """

    name: str
    state_key: str
    action_key: str
    top_percent: float
    episodes: np.ndarray
    scores: np.ndarray
    findings: Findings

    @property
    def top(self) -> list[int]:
        """The ids of the worst `top_percent` of the episodes, and at least one."""
        count = math.ceil(len(self.episodes) * Fraction(str(self.top_percent)) / 100)
        return self.episodes[: max(1, count)].tolist()

    @property
    def mse(self) -> dict[int, float]:
        """Each episode's score by its id, worst first."""
        return dict(zip(self.episodes.tolist(), self.scores.tolist(), strict=True))

    @property
    def reasons(self) -> dict[int, str]:
        """Why each episode that has no score has none."""
        return {id: f.message for f in self.findings if f.check == "non_finite" for id in f.episodes}

    @property
    def statistics(self) -> dict[str, float]:
        """The mean, std, min, max and median of the scores that there are."""
        known = self.scores[np.isfinite(self.scores)]  # sorted already
        if not len(known):
            return dict.fromkeys(("mean", "std", "min", "max", "median"), math.nan)
        median = (known[len(known) // 2] + known[(len(known) - 1) // 2]) / 2
        figures = {
            "mean": known.mean(),
            "std": known.std(),
            "min": known[-1],
            "max": known[0],
            "median": median,
        }
        return {name: float(value) for name, value in figures.items()}

    def to_text(self, name: str | None = None) -> str:
        """The top as `--output` writes it. `name` stands for the dataset's."""
        header = {
            "Dataset": name or self.name,
            "State key": self.state_key,
            "Action key": self.action_key,
            "Top percent": f"{self.top_percent}%",
        }
        lines = [
            "# High MSE Episodes Analysis",
            *(f"# {field}: {' '.join(text.splitlines())}" for field, text in header.items()),
            "",
            f"Top {self.top_percent}% episodes:",
            *(f"{id},{score:.6f}" for id, score in zip(self.top, self.scores, strict=False)),
        ]
        return "".join(f"{line}\n" for line in lines)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, worst first."""
        import pandas as pd

        top = np.arange(len(self.episodes)) < len(self.top)
        return pd.DataFrame({"mse": self.scores, "top": top}, index=pd.Index(self.episodes, name="episode"))

    def plot(self) -> Any:
        """Each episode's score against its id, with the top marked."""
        from robolens.plots.episodes import plot_scores

        return plot_scores(self.episodes, self.scores, "MSE", len(self.top))

    def __repr__(self) -> str:
        size = counted(len(self.episodes), "episode")
        return f"<MseRanking of {self.name}: {size}, top {self.top_percent:g}%: {id_ranges(self.top)}>"

    def _repr_html_(self) -> str:
        table = html_table(repr(self)[1:-1], ["episode", "mse"], self.mse.items())
        return table + (self.findings._repr_html_() if self.findings else "")
