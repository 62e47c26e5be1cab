"""Tables that sort and page on the server."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import panel as pn

from robolens.app.markup import FILL


def table(frame: pd.DataFrame, *, rows: int = 20, **options: Any) -> pn.widgets.Tabulator:
    """A read-only table of `rows` a page, whose cells stay text. Its index must be unique.

    Make a new one for other rows: a change that reaches Tabulator while it is being built is lost.
    """
    numeric = [name for name in frame if frame[name].dtype.kind in "iuf"]
    defaults: dict[str, Any] = {
        "disabled": True,
        "show_index": False,
        "pagination": "remote",
        "page_size": rows,
        "layout": "fit_columns",
        "formatters": {name: {"type": "plaintext"} for name in frame} | options.pop("formatters", {}),
        "text_align": dict.fromkeys(numeric, "right"),
        "header_align": dict.fromkeys(numeric, "right"),
    }
    return pn.widgets.Tabulator(_rounded(frame), **FILL | defaults | options)


def on_row(widget: pn.widgets.Tabulator, callback: Callable[[pd.Series], Any]) -> None:
    """Call `callback` with the row that was clicked, however the table is sorted or paged."""
    widget.on_click(lambda event: callback(widget.value.iloc[event.row]))


def _rounded(frame: pd.DataFrame) -> pd.DataFrame:
    """Floats to four significant digits. They stay numbers, so that they sort as numbers."""
    floats = [name for name in frame if frame[name].dtype.kind == "f"]
    return frame.assign(**{name: frame[name].map(lambda value: float(f"{value:.4g}")) for name in floats})
