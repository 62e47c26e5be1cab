"""The table that every page uses for rows that can be sorted, paged or clicked."""

from collections.abc import Callable
from typing import Any

import pandas as pd
import panel as pn

from robolens.app.components.markup import FILL


class Table(pn.viewable.Viewer):
    """A read-only table that sorts and pages on the server. Its cells are shown as plain text.

    Attributes:
        widget: The Tabulator that shows the present rows, or None while there are none.
    """

    def __init__(self, page_size: int = 20, **layout: Any) -> None:
        super().__init__()
        self._page_size = page_size
        self.widget: Any = None
        self._layout = pn.Column(**FILL | layout)

    def __panel__(self) -> pn.Column:
        return self._layout

    def show_rows(
        self, frame: pd.DataFrame | None, on_click: Callable[[int], None] | None = None, **options: Any
    ) -> None:
        """Replace the rows with those of `frame`, or show nothing if it is None or empty.

        Args:
            on_click: Gets the clicked row's position in `frame`, however the table is sorted or paged.
            options: For `pn.widgets.Tabulator`.
        """
        if frame is None or frame.empty:
            self.widget, self._layout.objects = None, []
            return
        right = {name: "right" for name in frame if frame[name].dtype.kind in "iuf"}
        defaults: dict[str, Any] = {
            "disabled": True,
            "show_index": False,
            "pagination": "remote",
            "page_size": self._page_size,
            "layout": "fit_columns",
            "formatters": {name: {"type": "plaintext"} for name in frame},
            "text_align": right,
            "header_align": right,
        }
        # A new widget each time, because Tabulator loses rows that arrive while it is being built.
        widget = pn.widgets.Tabulator(_round_floats(frame), **FILL | defaults | options)
        if on_click:
            widget.on_click(lambda event: on_click(int(widget.value.index[event.row])))
        self.widget, self._layout.objects = widget, [widget]


def _round_floats(frame: pd.DataFrame) -> pd.DataFrame:
    """Round to four significant digits, and number the rows from 0. Numbers still sort as numbers."""
    floats = [name for name in frame if frame[name].dtype.kind == "f"]
    rounded = {name: frame[name].map(lambda value: float(f"{value:.4g}")) for name in floats}
    return frame.assign(**rounded).reset_index(drop=True)
