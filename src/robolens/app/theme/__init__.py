"""The look of every view: colours, plot defaults and the widgets' styles, light and dark.

Colours reach the page as the CSS variables of `tokens.css`. Those drawn on canvases stand here, and
read as well on light as on dark, so that no plot is drawn again when the theme changes.
"""

from importlib.resources import files
from typing import Any, ClassVar

import panel as pn
from bokeh.core.properties import value
from bokeh.models import Text
from panel.theme.base import Design, Inherit, Theme

JOINT_COLORS = (
    *("#3b82d6", "#e8822a", "#2fa36b", "#d9534f", "#9370d8", "#1aa6b7"),
    *("#d660a8", "#a89a1c", "#a9744f", "#6c7ae0", "#74ad2f", "#7f8ea3"),
)
STATE = "#3b82d6"
ACTION = "#e8822a"
ACCENT = "#3b82d6"
NEUTRAL = "#7d8795"
GRID = "rgba(125, 135, 149, 0.16)"
SEVERITY_COLORS = {"error": "#dc4c4c", "warning": "#d99114", "note": "#5b8fc7"}
FONT = "Inter, system-ui, sans-serif"


def joint_color(position: int) -> str:
    """The colour of the joint at `position` within its group: the same in every view."""
    return JOINT_COLORS[position % len(JOINT_COLORS)]


def css(name: str) -> str:
    """The text of one of this package's style sheets."""
    return files(__name__).joinpath(f"{name}.css").read_text(encoding="utf-8")


def style_figure(figure: Any) -> None:
    """Give a Bokeh figure the app's look."""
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


def plot_options(**overrides: Any) -> dict[str, Any]:
    """Options for a HoloViews element or overlay, as in `curve.opts(**plot_options(height=200))`."""
    hooks = [lambda plot, element: style_figure(plot.state), *overrides.pop("hooks", [])]
    defaults: dict[str, Any] = {"responsive": True, "show_grid": True, "toolbar": None, "default_tools": []}
    return defaults | {"active_tools": [], "hooks": hooks, "backend": "bokeh"} | overrides


class Look(Design):
    """Styles every Panel component that is made while it is the design in force."""

    modifiers: ClassVar[dict[Any, dict[str, Any]]] = {
        pn.viewable.Viewable: {"stylesheets": [Inherit, css("tokens")]},
        pn.widgets.Widget: {"stylesheets": [Inherit, css("widgets")]},
        pn.widgets.Tabulator: {"stylesheets": [Inherit, css("table")]},
        pn.pane.HTML: {"stylesheets": [Inherit, css("text")]},
    }
    _themes: ClassVar[dict[str, type[Theme]]] = {"default": Theme, "dark": Theme}


def use_look() -> None:
    """Make this the design of the page or notebook, unless its author has chosen another."""
    if pn.config.design is None:
        pn.config.design = Look
