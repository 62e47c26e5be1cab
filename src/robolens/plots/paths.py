"""Curves with a band around each, in cells of one figure."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, NamedTuple

import holoviews as hv
import numpy as np

from robolens.plots import colors
from robolens.plots.axes import padded_range, ticks
from robolens.plots.figures import layer, plot_options
from robolens.plots.grid import Grid, labels


class PathBand(NamedTuple):
    """A `[points]` line in the `middle`, and the area from `low` to `high`. Without those, only the line.

    Attributes:
        places: `[points]` from 0 at the left to 1 at the right, if they are not evenly spaced.
    """

    low: np.ndarray | None
    middle: np.ndarray
    high: np.ndarray | None
    color: str
    places: np.ndarray | None = None

    @classmethod
    def of(cls, curves: np.ndarray, color: str) -> "PathBand":
        """From `[3, points]`: low, middle and high."""
        return cls(curves[0], curves[1], curves[2], color)


@dataclass(frozen=True)
class Paths:
    """One cell. `ends` are the labels at its left and right."""

    title: str
    bands: tuple[PathBand, ...]
    ends: tuple[str, str] = ("start", "end")


def plot_paths(cells: Sequence[Paths], **options: Any) -> hv.Overlay:
    """The cells of a `Grid`, each on its own scale."""
    grid = Grid(len(cells), inset=0.2 if len(cells) > 9 else 0.15 if len(cells) > 4 else 0.1)
    areas, rules, heights, firsts, lasts = [], [], [], [], []
    lines: dict[str, list[np.ndarray]] = {}
    for at, cell in enumerate(cells):
        box = grid.box(at)
        values = np.concatenate([each for band in cell.bands for each in band[:3] if each is not None])
        finite = values[np.isfinite(values)] if np.isfinite(values).any() else np.zeros(1)
        low, high = padded_range(float(finite.min()), float(finite.max()))
        span = low, high + (high - low) * 0.07  # so that the top label clears the title
        for band in cell.bands:
            x = box.x(np.linspace(0, 1, len(band.middle)) if band.places is None else band.places, (0, 1))
            lines.setdefault(band.color, []).extend(
                [np.c_[x, box.y(band.middle, span)], np.full((1, 2), np.nan)]
            )
            if band.low is not None and band.high is not None:
                y = box.y(np.r_[band.low, band.high[::-1]], span)
                areas.append({"x": np.r_[x, x[::-1]], "y": y, "color": band.color})
        for value, text in ticks((low, high), 4 if grid.columns > 3 else 5):
            level = float(box.y(value, span))
            rules.append((box.left, level, box.left + box.width, level))
            heights.append((box.left - 0.015, level, text))
        firsts.append((box.left, box.bottom - 10, cell.ends[0]))
        lasts.append((box.left + box.width, box.bottom - 10, cell.ends[1]))
    layers = [
        layer(hv.Segments(rules), color=colors.GRID),
        layer(hv.Polygons(areas, vdims="color"), fill_color="color", fill_alpha=0.2, line_color=None),
        *(
            layer(hv.Curve(np.concatenate(each)), color=color, line_width=1.5)
            for color, each in lines.items()
        ),
        labels([*heights, *lasts], "right"),
        labels(firsts, "left"),
    ]
    return grid.figure([cell.title for cell in cells], layers, **options)


def plot_curve(
    x: np.ndarray, y: np.ndarray, axes: tuple[str, str], mark: float | None = None, **options: Any
) -> hv.Overlay:
    """One small curve with labelled `axes`, and a dashed line at the x of `mark`."""
    layers = [
        layer(
            hv.Curve((x, y)),
            color=colors.ACCENT,
            line_width=2,
            hover_tooltips=[(axes[0], "@x"), (axes[1], "@y")],
        )
    ]
    if mark is not None:
        layers.append(layer(hv.VLine(mark), color=colors.NEUTRAL, line_dash="dashed", line_width=1))
    limits = padded_range(min(0, np.nanmin(y, initial=0)), np.nanmax(y, initial=1))
    frame = {"height": 140, "xlabel": axes[0], "ylabel": axes[1], "ylim": limits, "yticks": 3}
    return hv.Overlay(layers).opts(**plot_options(**frame | options))
