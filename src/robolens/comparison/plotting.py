"""A comparison as overlaid histograms and usual paths."""

from collections.abc import Sequence
from typing import Any

from robolens.comparison.result import ComparedDimension, Comparison, Pair
from robolens.errors import RobolensError
from robolens.plots import colors
from robolens.plots.figures import enable_notebook_display, stack_figures
from robolens.plots.histograms import Histogram, plot_histograms
from robolens.plots.paths import PathBand, Paths, plot_paths
from robolens.stats.plotting import bars_of

SIDE_COLORS = (colors.FIRST, colors.OTHER)


def plot_comparison(comparison: Comparison, count: int) -> Any:
    """Both figures of the first pair's `count` worst dimensions."""
    if not comparison.dimensions:
        raise RobolensError("No numbers were compared. The findings say why.")
    enable_notebook_display()
    pair = comparison.pairs[0]
    legend, shown = f"{pair.first.name} (blue) and {pair.other.name} (pink)", pair.dimensions[:count]
    figures = {"Values": overlaid_histograms(pair, shown), "Usual paths": overlaid_paths(pair, shown)}
    return stack_figures({f"{title} of {legend}": figure for title, figure in figures.items()})


def overlaid_histograms(pair: Pair, dimensions: Sequence[ComparedDimension]) -> Any:
    """A cell for each dimension, with both sides' q01 and q99."""
    sides = list(zip((pair.first, pair.other), SIDE_COLORS, strict=True))
    return plot_histograms(
        [
            Histogram(
                _title(each),
                tuple(bars_of(s.summaries[each.feature], each.dimension, s.name, c) for s, c in sides),
            )
            for each in dimensions
        ]
    )


def overlaid_paths(pair: Pair, dimensions: Sequence[ComparedDimension]) -> Any:
    """A cell for each dimension, from the start of an episode to its end."""
    sides = list(zip((pair.first, pair.other), SIDE_COLORS, strict=True))
    return plot_paths(
        [
            Paths(
                _title(each), tuple(PathBand.of(s.paths[each.feature, each.dimension], c) for s, c in sides)
            )
            for each in dimensions
        ]
    )


def _title(dimension: ComparedDimension) -> str:
    feature = dimension.feature.removeprefix("observation.")
    return dimension.name if dimension.name.startswith(feature) else f"{dimension.name} · {feature}"
