"""A pane for a HoloViews plot that reports clicks and drags."""

from collections import deque
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
from bokeh.events import PanStart
from bokeh.models import BoxSelectTool

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.plots import colors

if TYPE_CHECKING:
    import holoviews as hv

Bounds = tuple[float, float, float, float]
Point = tuple[float, float]


class PlotPane(pn.viewable.Viewer):
    """`on_tap` gets a click's x and y; `on_drag` gets a box's left, bottom, right and top."""

    def __init__(
        self,
        on_tap: Callable[[float, float], object] | None = None,
        on_drag: Callable[[Bounds], object] | None = None,
        css_class: str = "plot",
    ) -> None:
        super().__init__()
        self._on_tap, self._on_drag = on_tap, on_drag
        # HoloViews keeps a plot's hooks for good, so they must not lead to this pane.
        self._drag_starts: deque[Point] = deque(maxlen=1)
        self._streams: list[hv.streams.Stream] = []
        self._pane = pn.pane.HoloViews(backend="bokeh", linked_axes=False, **FILL)
        # The column hides it: Panel fails when a drawn plot's own layout changes under a design.
        self._column = markup.column(self._pane, css_classes=[css_class], visible=False)

    def __panel__(self) -> pn.Column:
        return self._column

    @property
    def drag_start(self) -> Point | None:
        """Where the last drag began, which its box does not tell."""
        return next(iter(self._drag_starts), None)

    def draw(self, plot: Any, over: "hv.DynamicMap | None" = None) -> None:
        """Show `plot`, or nothing for None. `over` is a layer that changes by itself."""
        import holoviews as hv

        self.release()
        if plot is not None and self._on_tap and self._on_drag:
            on_tap, on_drag = self._on_tap, self._on_drag
            # Streams get a layer of their own, so that they outlive no plot of the caller's.
            surface = hv.Points([]).opts(default_tools=[], backend="bokeh")
            tap, drag = hv.streams.SingleTap(source=surface), hv.streams.BoundsXY(source=surface)
            tap.add_subscriber(lambda x, y: None in (x, y) or on_tap(x, y))
            drag.add_subscriber(lambda bounds: bounds and on_drag(bounds))
            self._streams = [tap, drag]
            frame = plot.opts.get("plot", backend="bokeh").kwargs if isinstance(plot, hv.Overlay) else {}
            frame["hooks"] = [*frame.get("hooks", []), partial(_add_box_select, self._drag_starts)]
            plot = (plot * surface if over is None else plot * surface * over).opts(**frame, backend="bokeh")
        self._pane.object, self._column.visible = plot, plot is not None

    def release(self) -> None:
        """Disconnect the streams. HoloViews would otherwise keep them, and this pane, in memory."""
        while self._streams:
            stream = self._streams.pop()
            stream.clear()
            stream.source = None


def _add_box_select(starts: deque[Point], plot: Any, element: Any) -> None:
    def on_start(event: Any) -> None:
        starts.append((event.x, event.y))

    figure = plot.state
    if not any(isinstance(tool, BoxSelectTool) for tool in figure.tools):
        tool = BoxSelectTool(renderers=[])  # it reports the box, and selects and fades nothing
        tool.overlay.update(fill_color=colors.ACCENT, fill_alpha=0.12, line_color=colors.ACCENT, line_width=1)
        figure.add_tools(tool)
    if PanStart.event_name not in figure.subscribed_events:  # HoloViews has no stream for it
        figure.on_event(PanStart, on_start)
    figure.toolbar.active_drag = next(tool for tool in figure.tools if isinstance(tool, BoxSelectTool))
