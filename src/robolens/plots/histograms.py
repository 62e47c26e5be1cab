"""A small histogram for each dimension, all in one figure."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import numpy as np

from robolens.display import number
from robolens.plots import colors
from robolens.plots.axes import padded_range, ticks
from robolens.plots.figures import layer
from robolens.plots.grid import Box, Grid, labels

_LEAST_WIDTH = 0.008  # of a bar, as a share of its cell
_LEAST_HEIGHT = 0.04  # a tail of one frame must not vanish beside a peak of a million


@dataclass(frozen=True, eq=False)
class Bars:
    """One distribution: `[bins + 1]` edges and `[bins]` counts, with dashed lines at `marks`."""

    name: str
    edges: np.ndarray
    counts: np.ndarray
    color: str = colors.STATE
    marks: tuple[float, ...] = ()


@dataclass(frozen=True)
class Histogram:
    """One cell: distributions over one axis, the first filled and any other as an outline."""

    title: str
    bars: tuple[Bars, ...]

    @property
    def span(self) -> tuple[float, float]:
        """The values at the cell's left and right ends."""
        ends = [float(end) for each in self.bars if each.counts.any() for end in each.edges[[0, -1]]]
        ends += [mark for each in self.bars for mark in each.marks if np.isfinite(mark)]
        return padded_range(min(ends, default=0), max(ends, default=0))


def plot_histograms(histograms: Sequence[Histogram], *, log: bool = False, **options: Any) -> hv.Overlay:
    """The cells of `Grid(len(histograms))`, each distribution scaled to its own peak."""
    grid = Grid(len(histograms))
    bars, lines, values = [], [], []
    outlines: dict[str, list[tuple[float, float]]] = {}
    for cell, histogram in enumerate(histograms):
        box, span = grid.box(cell), histogram.span
        lines.append((box.left, box.bottom, box.left + box.width, box.bottom, colors.NEUTRAL, 0.5, "solid"))
        for value, text in _ticks(histogram, 5 if grid.columns > 3 else 6):
            x, half = float(box.x(value, span)), 0.016 * len(text)
            lines.append((x, box.bottom, x, box.bottom - 3, colors.NEUTRAL, 0.5, "solid"))
            values.append(
                (np.clip(x, box.left + half, box.left + box.width - half / 2), box.bottom - 11, text)
            )
        for position, each in enumerate(histogram.bars):
            rectangles = _rectangles(each, box, span, log, filled=not position)
            bars += [(*rectangle, 0.0 if position else 0.55) for rectangle in rectangles]
            if position:
                outlines.setdefault(each.color, []).extend(_outline(rectangles))
            places = [float(box.x(mark, span)) for mark in each.marks if np.isfinite(mark)]
            lines += [(x, box.bottom, x, box.bottom + box.height, each.color, 0.9, "dashed") for x in places]
    corners = ["x0", "y0", "x1", "y1"]
    layers = [
        layer(
            hv.Rectangles(bars, corners, ["color", "what", "values", "frames", "alpha"]),
            fill_color="color",
            fill_alpha="alpha",
            line_color=None,
            hover_tooltips=[("", "@what"), ("values", "@values"), ("frames", "@frames{0,0}")],
            apply_ranges=False,
        ),
        *(
            layer(
                hv.Segments([line[:6] for line in lines if line[6] == dash], corners, ["color", "alpha"]),
                color="color",
                alpha="alpha",
                line_dash=dash,
            )
            for dash in ("solid", "dashed")
        ),
        *(layer(hv.Curve(points), color=color, line_width=1.2) for color, points in outlines.items()),
        labels(values, "center"),
    ]
    return grid.figure([each.title for each in histograms], layers, **options)


def range_between(
    histograms: Sequence[Histogram],
    bounds: tuple[float, float, float, float],
    start: tuple[float, float] | None = None,
) -> tuple[int, float, float] | None:
    """The cell of a dragged box, and the lowest and highest value that the box covers in it.

    That is the cell in which the drag had its `start`, or if that is unknown, the one under the box's middle.
    """
    left, bottom, right, top = bounds
    grid = Grid(len(histograms))
    cell = grid.cell_at(*start or ((left + right) / 2, (bottom + top) / 2))
    if cell is None:
        return None
    box, (low, high) = grid.box(cell), histograms[cell].span
    ends = np.interp([left, right], [box.left, box.left + box.width], [low, high])
    digits = 3 - math.floor(math.log10(high - low))  # finer than a pixel
    return cell, round(float(ends[0]), digits), round(float(ends[1]), digits)


def bin_at(histograms: Sequence[Histogram], x: float, y: float) -> tuple[int, float, float] | None:
    """The cell that a click lies on, and the ends of the nearest bar."""
    clicked = range_between(histograms, (x, y, x, y))
    if clicked is None:
        return None
    cell, value, _ = clicked
    bins = [
        bars.edges[at : at + 2].tolist()
        for bars in histograms[cell].bars
        for at in np.flatnonzero(bars.counts)
    ]
    low, high = min(bins, key=lambda ends: abs(sum(ends) / 2 - value), default=(value, value))
    return cell, low, high


def highlight(histograms: Sequence[Histogram], chosen: tuple[int, float, float] | None) -> hv.Rectangles:
    """A band over a range of one cell."""
    corners = []
    if chosen and chosen[0] < len(histograms):
        box, span = Grid(len(histograms)).box(chosen[0]), histograms[chosen[0]].span
        left, right = box.x(np.clip(chosen[1:], *span), span)
        corners.append((left, box.bottom, right, box.bottom + box.height))
    style = {"fill_color": colors.NEUTRAL, "fill_alpha": 0.2, "line_color": None}
    return layer(hv.Rectangles(corners), apply_ranges=False, **style)


def _ticks(histogram: Histogram, most: int) -> list[tuple[float, str]]:
    ends = {float(end) for each in histogram.bars if each.counts.any() for end in each.edges[[0, -1]]}
    if not ends:
        return [(0, "no finite value")]
    return [(end, f"always {number(end)}") for end in ends] if len(ends) == 1 else ticks(histogram.span, most)


def _outline(rectangles: list[tuple[Any, ...]]) -> list[tuple[float, float]]:
    """One line over the tops of the bars, broken where there are none."""
    points: list[tuple[float, float]] = []
    for left, bottom, right, top, *_ in rectangles:
        if points and points[-2][0] == left:
            del points[-2:]
        else:
            points.append((left, bottom))
        points += [(left, top), (right, top), (right, bottom), (np.nan, np.nan)]
    return points


def _rectangles(
    bars: Bars, box: Box, span: tuple[float, float], log: bool, filled: bool
) -> list[tuple[Any, ...]]:
    if not bars.counts.any():
        return []
    heights = np.log1p(bars.counts) if log else bars.counts
    tops = box.y(np.maximum(heights / heights.max(), _LEAST_HEIGHT))
    edges = box.x(bars.edges, span)
    spread = max(0.0, _LEAST_WIDTH - (edges[-1] - edges[0]) / 2)  # a constant has no width of its own
    if filled:  # with no outline, the bins of what barely moves would be lost between two pixels
        spread = max(spread, (_LEAST_WIDTH - (edges[1] - edges[0])) / 2)
    return [
        (
            *(edges[at] - spread, box.bottom, edges[at + 1] + spread, tops[at], bars.color, bars.name),
            f"{number(bars.edges[at])} to {number(bars.edges[at + 1])}",
            int(bars.counts[at]),
        )
        for at in np.flatnonzero(bars.counts)
    ]
