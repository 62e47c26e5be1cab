"""Tables that sort and page on the server."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import panel as pn


def table(frame: pd.DataFrame, *, rows: int = 20, **options: Any) -> pn.widgets.Tabulator:
    """A read-only table of `rows` a page, whose cells stay text. Its index must be unique."""
    defaults = {
        "disabled": True,
        "show_index": False,
        "pagination": "remote",
        "page_size": rows,
        "layout": "fit_columns",
        "sizing_mode": "stretch_width",
        "margin": 0,
        "formatters": {name: {"type": "plaintext"} for name in frame if frame[name].dtype.kind not in "iuf"},
    }
    defaults["formatters"] |= options.pop("formatters", {})
    return pn.widgets.Tabulator(frame, **defaults | options)


def on_row(widget: pn.widgets.Tabulator, callback: Callable[[pd.Series], object]) -> None:
    """Call `callback` with the row that was clicked, however the table is sorted or paged."""
    widget.on_click(lambda event: callback(widget.value.iloc[event.row]))
