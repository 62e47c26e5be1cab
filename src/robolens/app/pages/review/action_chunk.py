"""A plot of the action chunk of the sample at which the player is paused."""

from functools import partial
from typing import Any

import numpy as np
import panel as pn
from bokeh.models import BasicTicker, ColumnDataSource, HoverTool, Range1d
from bokeh.models.annotations.geometry import BoxAnnotation
from bokeh.plotting import figure

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.plots import colors
from robolens.plots.figures import style_figure

CHUNK, PAD, TASK = "action_chunk", "action_is_pad", "task_index"


class ActionChunkView(View):
    """One line for each action dimension over the chunk's steps, with the padding shaded."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.lines = ColumnDataSource({"steps": [], "values": [], "colour": [], "dimension": []})
        self.padding = BoxAnnotation(fill_color=colors.NEUTRAL, fill_alpha=0.16, line_alpha=0, visible=False)
        self._steps = Range1d(start=0, end=1)
        plot = figure(height=150, sizing_mode="stretch_width", tools="", toolbar_location=None)
        plot.x_range = self._steps
        plot.multi_line("steps", "values", line_color="colour", line_width=1.5, source=self.lines)
        plot.add_layout(self.padding)
        plot.add_tools(HoverTool(tooltips="action[@dimension]"))
        plot.xaxis.axis_label, plot.yaxis.axis_label = "step", "normalised"
        plot.xaxis.ticker = BasicTicker(min_interval=1)
        style_figure(plot)
        self.title = markup.html()
        self._reading = self.job("Reading action chunks")
        self._layout = markup.column(
            self.alert, self.status(self._reading), self.title, pn.pane.Bokeh(plot, **FILL)
        )
        self.watch(self._read, "dataset", "episode")
        self.watch(self._draw, "frame")
        self._read()

    def _read(self) -> None:
        dataset, episode = self.session.dataset, self.session.episode
        if episode is None or CHUNK not in dataset.numeric_keys:
            self._reading.clear()
        else:
            keys = [key for key in (CHUNK, PAD, TASK) if key in dataset.numeric_keys]
            self._reading.start(partial(dataset.read, episode, keys), then=lambda _: self._draw())

    def _draw(self) -> None:
        columns, frame = self._reading.value, self.session.frame
        if columns is None or frame >= len(columns[CHUNK]):
            return
        chunk = columns[CHUNK][frame].reshape(columns[CHUNK].shape[1], -1)
        steps, dims = np.arange(len(chunk)), range(chunk.shape[1])
        self.lines.data = {
            "steps": [steps for _ in dims],
            "values": [np.where(np.isfinite(line), line, np.nan) for line in chunk.T],
            "colour": [colors.joint_color(dim) for dim in dims],
            "dimension": list(dims),
        }
        self._steps.end = max(1, len(chunk) - 1)
        padded = np.flatnonzero(columns[PAD][frame]).tolist() if PAD in columns else []
        self.padding.update(visible=bool(padded), left=min(padded, default=0) - 0.5)
        facts = [
            f"sample {frame}",
            pluralize(len(chunk), "step") + (f", {len(padded)} padded" * bool(padded)),
        ]
        if TASK in columns and (task := self.session.dataset.tasks.get(columns[TASK][frame].item())):
            facts.append(task)
        self.title.object = markup.heading("Action chunk", " · ".join(facts))
