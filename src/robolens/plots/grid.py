"""Many small plots drawn as cells of one figure, since every Bokeh figure has a cost of its own."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
import numpy as np
from bokeh.models import CustomJS, Text

from robolens.plots import colors
from robolens.plots.figures import layer, plot_options

_TITLE, _TICKS = 22, 30  # pixels above and below a cell's plot
_GAP = 0.07  # between cells, as a share of one's width
# Only the browser knows the width. It edits the column in place, which sends nothing to Python.
_FIT_TITLES = """
const most = Math.max(5, Math.floor(cb_obj.inner_width / columns / 7.9));
titles.forEach((title, at) => {
  const half = Math.floor(most / 2);
  source.data.text[at] = title.length <= most ? title : `${title.slice(0, half - 1)}…${title.slice(-half)}`;
});
source.change.emit();
"""

Label = tuple[float, float, str]


@dataclass(frozen=True)
class Box:
    """Where a cell's plot lies in the figure. x counts cells; y counts pixels, up to 0 at the top."""

    left: float
    bottom: float
    width: float
    height: float

    def x(self, values: Any, span: tuple[float, float]) -> Any:
        """Where `values` lie across it, if it spans `span`."""
        return self.left + self.width * (np.asarray(values) - span[0]) / (span[1] - span[0])

    def y(self, values: Any, span: tuple[float, float] = (0, 1)) -> Any:
        """Likewise upwards."""
        return self.bottom + self.height * (np.asarray(values) - span[0]) / (span[1] - span[0])


@dataclass(frozen=True)
class Grid:
    """`count` cells, row by row. `inset` leaves room at each one's left for labels."""

    count: int
    inset: float = 0.0

    @property
    def columns(self) -> int:
        return 4 if self.count > 9 else 3 if self.count > 4 else 2

    @property
    def row_height(self) -> int:
        return 112 if self.count > 9 else 150

    @property
    def height(self) -> int:
        return self.row_height * max(1, math.ceil(self.count / self.columns))

    def box(self, cell: int) -> Box:
        row, column = divmod(cell, self.columns)
        bottom = _TICKS - (row + 1) * self.row_height
        return Box(column + self.inset, bottom, 1 - _GAP - self.inset, self.row_height - _TITLE - _TICKS)

    def cell_at(self, x: float, y: float) -> int | None:
        """The cell under a point of the figure."""
        column = min(max(math.floor(x + _GAP / 2), 0), self.columns - 1)
        cell = math.floor(-y / self.row_height) * self.columns + column
        return cell if 0 <= cell < self.count else None

    def figure(self, titles: Sequence[str], layers: Iterable[hv.Element], **options: Any) -> hv.Overlay:
        """The layers, with each cell's title above it."""
        boxes = [self.box(cell) for cell in range(self.count)]
        placed = [
            (box.left - self.inset, box.bottom + box.height + 12, " ".join(title.split()))
            for box, title in zip(boxes, titles, strict=True)
        ]
        frame = {"xlim": (-0.004, self.columns - _GAP / 3), "ylim": (-self.height, 0), "height": self.height}
        bare = {"xaxis": None, "yaxis": None, "show_grid": False, "show_legend": False, "border": 0}
        overlay = hv.Overlay([*layers, labels(placed, "left", text_font_size="12px", text_font_style="bold")])
        hooks = [self._fit_titles, *options.pop("hooks", [])]
        return overlay.opts(**plot_options(hooks=hooks, **frame | bare | options))

    def _fit_titles(self, plot: Any, element: Any) -> None:
        figure = plot.state
        if "change:inner_width" not in figure.js_property_callbacks:
            source = [each for each in figure.renderers if isinstance(each.glyph, Text)][-1].data_source
            given = {"source": source, "titles": list(source.data["text"]), "columns": self.columns}
            figure.js_on_change("inner_width", CustomJS(args=given, code=_FIT_TITLES))


def labels(placed: Sequence[Label], align: str, **style: Any) -> hv.Labels:
    """Text at points of the figure."""
    look = {"text_font_size": "10.5px", "text_color": colors.NEUTRAL}
    return layer(hv.Labels(list(placed), ["x", "y"], "text"), text_align=align, **look | style)
