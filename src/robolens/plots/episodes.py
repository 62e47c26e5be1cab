"""Plots with one value for each episode."""

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np

from robolens.plots import colors
from robolens.plots.axes import padded_range
from robolens.plots.figures import enable_notebook_display, layer, plot_options

MOST_POINTS = 4_000
_CELLS = 60  # along each axis, when points are thinned


def plot_scatter(
    ids: np.ndarray, across: tuple[str, np.ndarray], up: tuple[str, np.ndarray], flagged: np.ndarray
) -> hv.Points:
    """Episodes by two labelled `[episodes]` measures, thinned where they crowd."""
    x, y = across[1], up[1]
    shown = thin_points(x, y, flagged)
    color = np.where(flagged, colors.SEVERITY_COLORS["warning"], colors.STATE)
    points = hv.Points((x[shown], y[shown], ids[shown], color[shown]), ["x", "y"], ["episode", "color"])
    limits = {
        name: padded_range(values[shown].min(), values[shown].max()) if len(shown) else (0, 1)
        for name, values in (("xlim", x), ("ylim", y))
    }
    look = {"color": "color", "size": 8 if len(shown) < 500 else 5, "alpha": 0.8, "line_color": None}
    return layer(points, **look).opts(
        **plot_options(height=250, xlabel=across[0], ylabel=up[0], **limits),
        hover_tooltips=[("Episode", "@episode"), (across[0], "@x"), (up[0], "@y")],
    )


def plot_scores(ids: np.ndarray, scores: np.ndarray, label: str, flagged: int) -> hv.Points:
    """`[episodes]` scores by id, worst first, with the first `flagged` of them in colour."""
    enable_notebook_display()
    points = plot_scatter(ids, ("Episode", ids), (label, scores), np.arange(len(ids)) < flagged)
    return points.opts(hover_tooltips=[("Episode", "@episode"), (label, "@y")])


def thin_points(x: np.ndarray, y: np.ndarray, flagged: np.ndarray) -> np.ndarray:
    """The positions to draw, flagged ones last. Of many, one stands for each small cell, so outliers stay."""
    order = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    order = order[np.argsort(~flagged[order], kind="stable")]
    if len(order) > MOST_POINTS:
        column, row = (
            np.digitize(v[order], np.linspace(v[order].min(), v[order].max(), _CELLS)) for v in (x, y)
        )
        order = order[np.sort(np.unique(column * (_CELLS + 1) + row, return_index=True)[1])]
    return order[::-1]


def points_in_box(x: np.ndarray, y: np.ndarray, bounds: tuple[float, float, float, float]) -> np.ndarray:
    """`[episodes]`: which lie in a box, drawn or not."""
    left, bottom, right, top = bounds
    return (x >= left) & (x <= right) & (y >= bottom) & (y <= top)


def nearest_point(x: np.ndarray, y: np.ndarray, point: tuple[float, float]) -> int | None:
    """The position of the episode under a click, if any is."""
    known = np.flatnonzero(np.isfinite(x) & np.isfinite(y))
    if not len(known):
        return None
    across, up = (
        (values[known] - at) / np.ptp(padded_range(values[known].min(), values[known].max()))
        for values, at in zip((x, y), point, strict=True)
    )
    distances = np.hypot(across, up / 2)  # the plot is about twice as wide as it is high
    return int(known[distances.argmin()]) if distances.min() < 0.025 else None
