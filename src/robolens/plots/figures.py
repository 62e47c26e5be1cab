"""What all HoloViews figures share: their options, and how they show in a notebook."""

import sys
from collections.abc import Mapping
from html import escape
from typing import Any

import holoviews as hv
import holoviews.plotting.bokeh
from bokeh.embed import components
from bokeh.resources import Resources

from robolens.plots.style import style_figure

_TITLE_PIXELS = 30
_FIT_FRAME = (
    "<style>body {margin: 0; overflow: hidden}</style><script>"
    "new ResizeObserver(() => { frameElement.height = document.body.offsetHeight; }).observe(document.body)"
    "</script>"
)


def plot_options(**overrides: Any) -> dict[str, Any]:
    """Options for a HoloViews element or overlay, as in `curve.opts(**plot_options(height=200))`."""
    hooks = [lambda plot, element: style_figure(plot.state), *overrides.pop("hooks", [])]
    defaults: dict[str, Any] = {"responsive": True, "show_grid": True, "toolbar": None, "default_tools": []}
    return defaults | {"active_tools": [], "hooks": hooks, "backend": "bokeh"} | overrides


def layer(element: Any, **style: Any) -> Any:
    """`element` in that style, bringing no tools of its own."""
    if not len(element):  # HoloViews would take its colours for numbers, and fail
        style = {}
    return element.opts(default_tools=[], backend="bokeh", **style)


def stack_figures(figures: Mapping[str, hv.Overlay]) -> hv.Overlay | hv.Layout:
    """Figures one above the other, each under its title."""
    titled = [
        figure.opts(title=_literal_title(title), height=figure.opts.get().kwargs["height"] + _TITLE_PIXELS)
        for title, figure in figures.items()
    ]
    layout = hv.Layout(titled).cols(1).opts(shared_axes=False, toolbar=None, sizing_mode="stretch_width")
    return titled[0] if len(titled) == 1 else layout


def enable_notebook_display() -> None:
    """Let figures show in a notebook with no set-up and no network, unless the user has set HoloViews up."""
    if "IPython" in sys.modules and not hv.extension._loaded:  # its own display fetches from a CDN
        hv.Store.set_display_hook("html+js", hv.core.Dimensioned, _as_frame)


def _as_frame(figure: hv.core.Dimensioned) -> tuple[dict[str, str], dict[str, Any]]:
    """Bokeh's `file_html` would also fetch the scripts of every Panel widget that has been imported."""
    library = Resources("inline", components=["bokeh", "bokeh-gl"]).js_raw
    script, element = components(hv.render(figure, backend="bokeh"))
    scripts = "".join(f"<script>{each}</script>" for each in library)
    page = f"<!DOCTYPE html>{scripts}{element}{script}{_FIT_FRAME}"
    return {"text/html": f'<iframe srcdoc="{escape(page)}" style="width:100%;border:0"></iframe>'}, {}


def _literal_title(text: str) -> str:
    """HoloViews formats braces in a title, and Bokeh typesets what stands between dollar signs."""
    return text.replace("{", "{{").replace("}", "}}").replace("$$", "$\u200b$").replace("\\", "\\\u200b")
