"""What `compare` returns."""

from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.edited import Edits
from robolens.display import html_table, join_names
from robolens.embodiments.model import Dimension, Embodiment
from robolens.findings import Findings
from robolens.stats.summary import Summary

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class ComparedDimension:
    """One dimension of the state or the action, in a reference (a) and in what is `compared` with it (b).

    Attributes:
        dimension: Its flat position in `feature`, among those that both have.
        change: `zero`, `sign`, `scale` or `order`, where its calibration differs.
        shift: The mean of b less that of a, in standard deviations of a.
        scale: The standard deviation of b over that of a.
        clipped: The share of b's frames outside a's q01 to q99.
        outside: The share outside a's minimum and maximum.
    """

    compared: str
    feature: str
    dimension: int
    name: str
    change: str | None
    mean_a: float
    mean_b: float
    std_a: float
    std_b: float
    shift: float
    scale: float
    clipped: float
    outside: float


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two things that are compared.

    Attributes:
        dataset: Its kept frames, under their own ids, with the features and dimensions that both have.
        summaries: Of the state and the action, with the dimensions in the reference's order.
        paths: For each dimension, `[3, points]`: the 10th, 50th and 90th percentile from start to end.
        episode: The id of its most typical episode.
        pictures: For each camera, the id of the episode whose first picture is the most typical.
    """

    name: str
    dataset: Dataset
    episode: int
    summaries: Mapping[str, Summary] = field(default_factory=dict)
    paths: Mapping[Dimension, np.ndarray] = field(default_factory=dict)
    pictures: Mapping[str, int] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class Pair:
    """How `other` differs from the reference `first`. The findings do not name `other`."""

    first: Side
    other: Side
    findings: Findings
    dimensions: tuple[ComparedDimension, ...] = ()
    embodiment: Embodiment | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """What cannot be mixed, as errors, and then what differs, worst first.

    Attributes:
        pairs: One for two datasets; by task or by session, one for each besides the reference.
        edits: Those with which `merge` would take the two datasets.
    """

    findings: Findings
    pairs: Sequence[Pair]
    edits: Edits = Edits()  # noqa: RUF009 - it is frozen

    @property
    def dimensions(self) -> list[ComparedDimension]:
        """Each dimension of the state and the action, worst first within each pair."""
        return [each for pair in self.pairs for each in pair.dimensions]

    @property
    def ok(self) -> bool:
        """Whether nothing keeps them from being mixed. They may still differ."""
        return self.findings.ok

    @property
    def title(self) -> str:
        """As in "tuesday against monday"."""
        if not self.pairs:
            return "Nothing to compare"
        return f"{join_names([pair.other.name for pair in self.pairs], 3)} against {self.pairs[0].first.name}"

    def to_frame(self) -> "pd.DataFrame":
        """One row for each of `dimensions`."""
        import pandas as pd

        return pd.DataFrame(map(asdict, self.dimensions), columns=list(ComparedDimension.__annotations__))

    def plot(self, dimensions: int = 8) -> Any:
        """The histograms and the usual paths of the first pair's worst `dimensions`."""
        from robolens.comparison.plotting import plot_comparison

        return plot_comparison(self, dimensions)

    def __repr__(self) -> str:
        return f"<Comparison of {self.title}: {self.findings.tally.lower()}>"

    def _repr_html_(self) -> str:
        rows = (
            [d.name, d.feature, d.change, d.shift, d.scale, f"{d.clipped:.0%}"] for d in self.dimensions[:8]
        )
        header = ["dimension", "feature", "change", "shift (stds)", "scale", "clipped"]
        return self.findings._repr_html_() + html_table(f"{self.title}: the worst dimensions", header, rows)
