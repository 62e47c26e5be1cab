"""The histogram of episode lengths. It is plain Bokeh, so that it shows before HoloViews is imported."""

import numpy as np
from bokeh.models import BasicTicker, NumeralTickFormatter
from bokeh.plotting import figure

from robolens.plots import colors
from robolens.plots.style import style_figure


def plot_lengths(lengths: np.ndarray, fps: float) -> figure:
    """How long the episodes are, from their `[episodes]` frames."""
    bins = min(60, max(12, round(4 * len(lengths) ** 0.5)))
    width = np.ceil((np.ptp(lengths) + 1) / bins)  # whole frames, or every few bins would get one more
    counts, edges = np.histogram(
        lengths, lengths.min() - 0.5 + width * np.arange(np.ptp(lengths) // width + 2)
    )
    plot = figure(height=112, sizing_mode="stretch_width", tools=[], toolbar_location=None)
    plot.y_range.update(start=0)
    plot.xaxis.update(axis_label="Length (s)")
    plot.yaxis.update(
        axis_label="Episodes",
        ticker=BasicTicker(desired_num_ticks=3, min_interval=1),
        formatter=NumeralTickFormatter(format="0,0"),
    )
    left, right = edges[:-1] / fps, edges[1:] / fps
    plot.quad(left=left, right=right, top=counts, bottom=0, color=colors.STATE, alpha=0.6, line_color=None)
    style_figure(plot)
    return plot
