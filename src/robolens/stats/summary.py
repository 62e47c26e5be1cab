"""What `summarize` returns."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np

from robolens.display import html_table, pluralize
from robolens.errors import RobolensError, unknown
from robolens.findings import Findings
from robolens.stats.histogram import MOST_BINS, MergeableHistogram

if TYPE_CHECKING:
    import pandas as pd


def quantile_name(quantile: float) -> str:
    """As trainers name them: `q01` for 0.01 and `q50` for 0.5; and `q99.9` for 0.999."""
    whole, _, fraction = f"{quantile * 100:.12f}".rstrip("0").partition(".")
    return f"q{whole:0>2}{'.' if fraction else ''}{fraction}"


@dataclass(frozen=True, eq=False)
class Summary:
    """Statistics of each dimension, as float64 arrays in the shape of one row.

    Quantiles are also attributes, such as `q99`. A dimension with no finite value has NaN throughout.

    Attributes:
        count: The number of rows.
        std: The population's, dividing by the count.
        non_finite: How many values were NaN or infinite, and so left out.
    """

    count: int
    mean: np.ndarray
    std: np.ndarray
    min: np.ndarray
    max: np.ndarray
    non_finite: np.ndarray
    quantiles: Mapping[float, np.ndarray]
    _histograms: Sequence[MergeableHistogram | None] = field(repr=False)

    def __getattr__(self, name: str) -> np.ndarray:
        if name.startswith("q") and name[1:2].isdigit():
            named = {quantile_name(quantile): values for quantile, values in self.quantiles.items()}
            if name in named:
                return named[name]
            raise AttributeError(f"{name} was not computed. Ask for it with `quantiles=`.")
        raise AttributeError(f"A summary has no {name!r}.")

    def quantile(self, quantile: float) -> np.ndarray:
        """One of the quantiles that were asked for."""
        if quantile not in self.quantiles:
            raise unknown("quantile", quantile, self.quantiles, "this summary")
        return self.quantiles[quantile]

    def histogram(self, dimension: int = 0, bins: int = 64) -> tuple[np.ndarray, np.ndarray]:
        """The edges and exact counts of one flat dimension, in at most `bins` bins (2 to 256).

        A bin holds its lower edge but not its upper. Widths are powers of two, so that the histograms
        of state and action line up. A constant gets one bin, one unit wide.
        """
        if dimension not in range(self.mean.size):
            raise RobolensError(
                f"There is no dimension {dimension!r}. Give a position from 0 to {self.mean.size - 1}."
            )
        histogram = self._histograms[dimension]
        if histogram is None:
            if self.non_finite.flat[dimension] < self.count:
                raise RobolensError("This summary has no histograms. Summarise without `histograms=False`.")
            return np.zeros(1), np.zeros(0, np.int64)
        if (low := self.min.flat[dimension]) == self.max.flat[dimension]:
            return np.array([low - 0.5, low + 0.5]), histogram.counts
        while len(histogram.counts) > min(max(bins, 2), MOST_BINS):
            histogram = histogram.coarsen(histogram.exponent + 1)
        return histogram.edges, histogram.counts

    def to_dict(self) -> dict[str, Any]:
        """The count, and each statistic as nested lists."""
        counts = {"non_finite": self.non_finite.tolist()} if self.non_finite.any() else {}
        return {
            "count": self.count,
            **{name: each.tolist() for name, each in self._columns().items()},
            **counts,
        }

    def to_frame(self) -> "pd.DataFrame":
        """One row for each flat dimension."""
        import pandas as pd

        columns = {name: values.ravel() for name, values in self._columns().items()}
        return pd.DataFrame({"count": self.count - self.non_finite.ravel(), **columns}).rename_axis(
            "dimension"
        )

    def _columns(self) -> dict[str, np.ndarray]:
        quantiles = {quantile_name(quantile): values for quantile, values in self.quantiles.items()}
        return {"mean": self.mean, "std": self.std, "min": self.min, **quantiles, "max": self.max}

    def _rows(self) -> list[list[float]]:
        """`[flat dims][statistics]`, in the order of `_columns`."""
        return np.stack([values.ravel() for values in self._columns().values()], axis=1).tolist()

    def _repr_html_(self) -> str:
        rows = ([dimension, *row] for dimension, row in enumerate(self._rows()))
        return html_table(pluralize(self.count, "row"), ["dimension", *self._columns()], rows)


class Summaries(Mapping[str, Summary]):
    """A summary for each feature, or for each action group.

    Attributes:
        labels: The names of each one's dimensions. Where there are fewer than it has values, its first
            axis is the steps of a horizon.
        findings: What was left out, and why.
    """

    def __init__(
        self, summaries: Mapping[str, Summary], labels: Mapping[str, Sequence[str]], findings: Findings
    ) -> None:
        self._summaries, self.labels, self.findings = dict(summaries), labels, Findings(findings)

    def __getitem__(self, key: str) -> Summary:
        if key not in self._summaries:
            raise unknown("summary of", key, self._summaries)
        return self._summaries[key]

    def __iter__(self) -> Iterator[str]:
        return iter(self._summaries)

    def __len__(self) -> int:
        return len(self._summaries)

    @property
    def partial(self) -> bool:
        """Whether rows are missing because they could not be read."""
        return not self.findings.ok

    def to_dict(self) -> dict[str, Any]:
        """What `robolens stats --json` prints."""
        findings = {"__findings__": [each.to_dict() for each in self.findings]} if self.findings else {}
        return {key: summary.to_dict() for key, summary in self.items()} | findings

    def to_frame(self) -> "pd.DataFrame":
        """One row for each dimension, and for each step where there are steps."""
        import pandas as pd

        header, rows = self._table()
        return pd.DataFrame(rows, columns=header).set_index(header[: header.index("count")])

    def plot(self, *keys: str) -> Any:
        """Histograms, or fans of quantiles over the horizon, of `keys` or of all but the bookkeeping."""
        from robolens.stats.plotting import plot_summaries

        return plot_summaries(self._only(keys) if keys else self)

    def has_steps(self, key: str) -> bool:
        """Whether the first axis of a summary is the steps of a horizon."""
        mean = self[key].mean
        return mean.ndim > 1 and mean.shape[0] * len(self.labels[key]) == mean.size

    def _only(self, keys: Sequence[str]) -> "Summaries":
        return Summaries({key: self[key] for key in keys}, self.labels, self.findings)

    def _table(self) -> tuple[list[str], list[list[Any]]]:
        stepped = any(map(self.has_steps, self))
        rows = []
        for key, summary in self.items():
            labels, counts = self.labels[key], (summary.count - summary.non_finite.ravel()).tolist()
            for position, values in enumerate(summary._rows()):
                step, dim = divmod(position, len(labels))
                rows.append([key, *([step] if stepped else []), labels[dim], counts[position], *values])
        statistics = next((list(summary._columns()) for summary in self.values()), [])
        return [*(["group", "step"] if stepped else ["feature"]), "dimension", "count", *statistics], rows

    def __repr__(self) -> str:
        shapes = ", ".join(f"{key} {list(summary.mean.shape)}" for key, summary in self.items())
        return f"<Summaries{' (partial)' if self.partial else ''}: {shapes}>"

    def _repr_html_(self) -> str:
        table = html_table("Partial statistics" if self.partial else "Statistics", *self._table())
        return table + (self.findings._repr_html_() if self.findings else "")
