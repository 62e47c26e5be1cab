"""One action chunk: a line for each dimension, over the chunk's steps."""

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from robolens.plots import colors
from robolens.plots.figures import layer, plot_options


def plot_chunk(chunk: np.ndarray, first_padded: int | None) -> hv.Overlay:
    """`chunk` is `[steps, dims]`. The steps from `first_padded` on are shaded."""
    steps, last = np.arange(len(chunk)), max(len(chunk) - 1, 1)
    lines = [
        {"step": steps, "normalised": values, "color": colors.joint_color(dim), "dimension": dim}
        for dim, values in enumerate(np.where(np.isfinite(chunk), chunk, np.nan).T)
    ]
    path = hv.Contours(lines, ["step", "normalised"], ["color", "dimension"])
    layers = [layer(path, color="color", line_width=1.5, hover_tooltips="action[@dimension]")]
    if first_padded is not None:
        layers.append(
            layer(hv.VSpan(first_padded - 0.5, last), color=colors.NEUTRAL, alpha=0.16, line_alpha=0)
        )
    ticks = list(range(0, last + 1, -(-last // 16)))
    return hv.Overlay(layers).opts(
        **plot_options(height=150, xlim=(0, last), xticks=ticks, show_legend=False)
    )
