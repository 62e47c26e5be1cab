"""Summaries as histograms, or as fans over the horizon."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

import holoviews as hv
import numpy as np

from robolens.app import theme
from robolens.app.loop import load_extension
from robolens.datasets.features import BOOKKEEPING
from robolens.plots.fans import Fan, plot_fans
from robolens.plots.histograms import Bars, Histogram, plot_histograms

if TYPE_CHECKING:
    from robolens.stats.summary import Summaries, Summary

_MOST_CELLS = 96


def plot_summaries(summaries: "Summaries") -> Any:
    """One figure for each feature or action group, of its first 96 dimensions."""
    load_extension()
    figures = []
    for key in [key for key in summaries if key not in BOOKKEEPING] or list(summaries):
        summary, labels = summaries[key], summaries.labels[key]
        if summary.mean.ndim > 1 and summary.mean.shape[0] * len(labels) == summary.mean.size:
            figure = plot_fans(fans_of(summary, labels, range(len(summary.mean)))[:_MOST_CELLS])
        else:
            color = theme.ACTION if "action" in key else theme.STATE
            cells = enumerate(labels[:_MOST_CELLS])
            figure = plot_histograms(
                [Histogram(text, (bars_of(summary, at, key, color),)) for at, text in cells]
            )
        more = (
            f" (the first {_MOST_CELLS} of {len(labels):,} dimensions)" if len(labels) > _MOST_CELLS else ""
        )
        height = figure.opts.get().kwargs["height"] + 30
        figures.append(figure.opts(title=_literal(key + more), height=height))
    return (
        figures[0] if len(figures) == 1 else hv.Layout(figures).cols(1).opts(shared_axes=False, toolbar=None)
    )


def bars_of(summary: "Summary", dimension: int, name: str, color: str) -> Bars:
    """One flat dimension's histogram, with q01 and q99 marked where they were computed."""
    edges, counts = summary.histogram(dimension, bins=72)
    low, high = summary.min.flat[dimension], summary.max.flat[dimension]
    if low == high:
        return Bars(name, np.array([low, high]), counts, color)
    marks = tuple(float(summary.quantile(q).flat[dimension]) for q in (0.01, 0.99) if q in summary.quantiles)
    return Bars(name, edges, counts, color, marks)


def fans_of(summary: "Summary", titles: Sequence[str], steps: Sequence[int]) -> list[Fan]:
    """A fan for each dimension of a `[steps, dims]` summary. The mean stands in for a missing median."""
    curves = {q: values for q, values in summary.quantiles.items() if round(1 - q, 12) in summary.quantiles}
    curves.setdefault(0.5, summary.mean)
    flat = {q: values.reshape(len(steps), -1) for q, values in curves.items()}
    return [
        Fan(title, {q: values[:, dim] for q, values in flat.items()}, steps, theme.joint_color(dim))
        for dim, title in enumerate(titles)
    ]


def _literal(text: str) -> str:
    """HoloViews formats braces in a title, and Bokeh typesets what stands between dollar signs."""
    return text.replace("{", "{{").replace("}", "}}").replace("$$", "$\u200b$").replace("\\", "\\\u200b")
