"""Normalised values as a column of small histograms, to lie beside the rows of a table."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from robolens.plots import colors
from robolens.plots.figures import layer, plot_options
from robolens.plots.grid import labels

_GAP = 0.025  # of the width, on each side of the bins
_MARGIN, _LEAST_HEIGHT = 3, 1.5  # pixels


@dataclass(frozen=True, eq=False)
class Strip:
    """One row. `counts` is `[bins + 2]`: below `-reach`, the bins, and above `reach`.

    Without `counts`, the row is the axis for those below it.
    """

    reach: float
    counts: np.ndarray | None = None
    color: str = colors.STATE


def plot_strips(strips: Sequence[Strip], row_pixels: int) -> hv.Overlay:
    """[-1, 1] is shaded. Heights are square roots, and any value at all shows, so thin tails are seen."""
    bars: list[tuple[Any, ...]] = []
    bands, ticks = [], []
    for row, strip in enumerate(strips):
        bottom, tallest = _MARGIN - (row + 1) * row_pixels, row_pixels - 2 * _MARGIN
        if strip.counts is None:
            values = [-1, 0, 1] if strip.reach < 2 else [-4, -1, 1, 4]
            ticks += [(_x(each, strip.reach), bottom + 8, str(each).replace("-", "−")) for each in values]
            continue
        left, right = _x(-1, strip.reach), _x(1, strip.reach)
        bands.append((left, bottom, right, bottom + tallest))
        bins = len(strip.counts) - 2
        starts = np.r_[-_GAP - 1 / bins, np.arange(bins) / bins, 1 + _GAP]
        heights = np.maximum(np.sqrt(strip.counts / max(strip.counts.max(), 1)) * tallest, _LEAST_HEIGHT)
        for at in np.flatnonzero(strip.counts):
            color = strip.color if left < starts[at] + 0.5 / bins < right else colors.NEUTRAL
            bars.append((starts[at], bottom, starts[at] + 1 / bins, bottom + heights[at], color))
    layers = [
        layer(hv.Rectangles(bands), fill_color=colors.NEUTRAL, fill_alpha=0.09, line_color=None),
        layer(hv.Rectangles(bars, vdims="color"), fill_color="color", line_color="color", line_width=0.5),
        labels(ticks, "center"),
    ]
    height = row_pixels * len(strips)
    frame = {"xlim": (-2.5 * _GAP, 1 + 2.5 * _GAP), "ylim": (-height, 0), "height": height, "border": 0}
    bare = {"xaxis": None, "yaxis": None, "show_grid": False, "show_legend": False}
    return hv.Overlay(layers).opts(**plot_options(**frame | bare))


def _x(value: float, reach: float) -> float:
    return (value + reach) / (2 * reach)
