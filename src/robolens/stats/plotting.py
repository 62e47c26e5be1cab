"""Summaries as histograms, or as fans of quantiles over the horizon."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from robolens.datasets.features import BOOKKEEPING
from robolens.plots import colors
from robolens.plots.fans import Fan, plot_fans
from robolens.plots.figures import enable_notebook_display, stack_figures
from robolens.plots.histograms import Bars, Histogram, plot_histograms
from robolens.stats.summary import Summaries, Summary

_MOST_CELLS = 96


def plot_summaries(summaries: Summaries) -> Any:
    """One figure for each feature or action group, of its first 96 dimensions."""
    enable_notebook_display()
    figures = {}
    for key in [key for key in summaries if key not in BOOKKEEPING] or list(summaries):
        summary, labels = summaries[key], summaries.labels[key]
        cut = f" (the first {_MOST_CELLS} of {len(labels):,} dimensions)" if len(labels) > _MOST_CELLS else ""
        if summaries.has_steps(key):
            figures[key + cut] = plot_fans(fans_of(summary, labels, range(len(summary.mean)))[:_MOST_CELLS])
        else:
            color = colors.ACTION if "action" in key else colors.STATE
            cells = enumerate(labels[:_MOST_CELLS])
            figures[key + cut] = plot_histograms(
                [Histogram(text, (bars_of(summary, at, key, color),)) for at, text in cells]
            )
    return stack_figures(figures)


def bars_of(summary: Summary, dimension: int, name: str, color: str) -> Bars:
    """One flat dimension's histogram, with q01 and q99 marked where they were computed."""
    edges, counts = summary.histogram(dimension, bins=72)
    low, high = summary.min.flat[dimension], summary.max.flat[dimension]
    if low == high:
        return Bars(name, np.array([low, high]), counts, color)
    marks = tuple(float(summary.quantile(q).flat[dimension]) for q in (0.01, 0.99) if q in summary.quantiles)
    return Bars(name, edges, counts, color, marks)


def fans_of(summary: Summary, titles: Sequence[str], steps: Sequence[int]) -> list[Fan]:
    """A fan for each dimension of a `[steps, dims]` summary. The mean stands in for a missing median."""
    curves = {q: values for q, values in summary.quantiles.items() if round(1 - q, 12) in summary.quantiles}
    curves.setdefault(0.5, summary.mean)
    flat = {q: values.reshape(len(steps), -1) for q, values in curves.items()}
    return [
        Fan(title, {q: values[:, dim] for q, values in flat.items()}, steps, colors.joint_color(dim))
        for dim, title in enumerate(titles)
    ]
