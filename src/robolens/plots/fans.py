"""Relative actions as fans of quantiles over the horizon, all in one figure."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np

from robolens.plots import colors
from robolens.plots.axes import padded_range, ticks
from robolens.plots.figures import layer
from robolens.plots.grid import Grid, labels


@dataclass(frozen=True, eq=False)
class Fan:
    """One dimension: a `[steps]` curve for each quantile, and the frame offset of each step."""

    title: str
    quantiles: Mapping[float, np.ndarray]
    steps: Sequence[int]
    color: str


def plot_fans(fans: Sequence[Fan], **options: Any) -> hv.Overlay:
    """Bands from the outermost pair of quantiles inwards, and a line for an unpaired middle one."""
    grid = Grid(len(fans), inset=0.2 if len(fans) > 9 else 0.15)
    bands, middles, rules, heights, firsts, lasts = [], [], [], [], [], []
    for cell, fan in enumerate(fans):
        box = grid.box(cell)
        curves = np.nan_to_num([fan.quantiles[q] for q in sorted(fan.quantiles)])
        low, high = padded_range(curves.min(), curves.max())
        span = low, high + (high - low) * 0.07  # so that the top label clears the title
        if len(fan.steps) == 1:
            curves = np.repeat(curves, 2, axis=1)
        x = box.x(np.linspace(0, 1, curves.shape[1]), (0, 1))
        y = box.y(curves, span)
        for at in range(len(y) // 2):
            bands.append({"x": np.r_[x, x[::-1]], "y": np.r_[y[at], y[-1 - at, ::-1]], "color": fan.color})
        if len(y) % 2:
            middle = y[len(y) // 2]
            middles += [(*ends, fan.color) for ends in zip(x, middle, x[1:], middle[1:], strict=False)]
        for value, text in ticks((low, high), 4 if grid.columns > 3 else 5):
            level = float(box.y(value, span))
            rules.append((x[0], level, x[-1], level))
            heights.append((box.left - 0.015, level, text))
        firsts.append((x[0], box.bottom - 10, f"{fan.steps[0]}"))
        lasts.append((x[-1], box.bottom - 10, f"{fan.steps[-1]:+} frames"))
    layers = [
        layer(hv.Segments(rules), color=colors.GRID),
        layer(hv.Polygons(bands, vdims="color"), fill_color="color", fill_alpha=0.22, line_color=None),
        layer(hv.Segments(middles, vdims="color"), color="color", line_width=1.5),
        labels([*heights, *lasts], "right"),
        labels(firsts, "center"),
    ]
    return grid.figure([fan.title for fan in fans], layers, **options)
