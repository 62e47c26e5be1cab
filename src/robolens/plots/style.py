"""The style of every Bokeh figure."""

from typing import Any

from bokeh.core.properties import value
from bokeh.models import Text

from robolens.plots.colors import GRID, NEUTRAL

FONT = "Inter, system-ui, sans-serif"


def style_figure(figure: Any) -> None:
    """Give a Bokeh figure robolens' style."""
    figure.update(background_fill_color=None, border_fill_color=None, outline_line_color=None)
    figure.output_backend = "canvas"  # WebGL takes longer to start than these few shapes take to draw
    figure.toolbar.logo = None
    for renderer in figure.renderers:
        if isinstance(getattr(renderer, "glyph", None), Text):
            renderer.glyph.text_font = value(FONT)
    text = {"text_font": FONT, "text_color": NEUTRAL, "text_font_size": "11px"}
    for axis in figure.axis:
        axis.update(axis_line_color=None, major_tick_line_color=None, minor_tick_line_color=None)
        axis.update(major_tick_out=0, major_label_standoff=4, axis_label_standoff=4)
        axis.update(axis_label_text_font_style="normal")
        axis.update(**{f"{part}_{k}": v for part in ("major_label", "axis_label") for k, v in text.items()})
    for grid in figure.grid:
        grid.grid_line_color = grid.grid_line_color and GRID
    for legend in figure.legend:
        legend.update(background_fill_color=None, border_line_color=None, padding=2, margin=2)
        legend.update(**{f"label_{key}": each for key, each in text.items()})
    if figure.title:
        figure.title.update(**text | {"text_font_size": "12px", "text_font_style": "normal"})
