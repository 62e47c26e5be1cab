"""The table that every page uses for rows that can be sorted, paged or clicked."""

from collections.abc import Callable, Mapping
from typing import TYPE_CHECKING, Any

import panel as pn
from panel.io import JSCode

from robolens.app.components.markup import FILL

if TYPE_CHECKING:
    import pandas as pd

_DIGIT_PIXELS, _SIGN_PIXELS, _LETTER_PIXELS, _PADDING_PIXELS = 8, 5, 7, 13
_MAX_UNWRAPPED = 12  # characters
# Python's ".4g", which `least_widths` measures, for a value that is rounded already.
_NUMBER = JSCode("""(cell) => {
  const value = cell.getValue();
  if (typeof value !== "number") return "–";
  const size = Math.abs(value);
  return size >= 1e4 || (size > 0 && size < 1e-4) ? value.toExponential() : String(value);
}""")


class Table(pn.viewable.Viewer):
    """A read-only table that sorts and pages on the server. Its cells are shown as plain text.

    No column is narrower than its numbers. Long text wraps.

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
        self, frame: "pd.DataFrame | None", on_click: Callable[[int], None] | None = None, **options: Any
    ) -> None:
        """Replace the rows with those of `frame`, or show nothing if it is None or empty.

        Args:
            on_click: Gets the clicked row's position in `frame`, however the table is sorted or paged.
            options: For `pn.widgets.Tabulator`.
        """
        if frame is None or frame.empty:
            self.widget, self._layout.objects = None, []
            return
        frame = _round_floats(frame)
        right = {name: "right" for name in frame if frame[name].dtype.kind in "iuf"}
        columns = [
            {"field": name, "minWidth": pixels, "widthGrow": 1 if name in right else 2}
            | ({"formatter": _NUMBER} if frame[name].dtype.kind == "f" else {})
            for name, pixels in least_widths(frame, options.get("titles", {})).items()
        ]
        defaults: dict[str, Any] = {
            "disabled": True,
            "show_index": False,
            "pagination": "remote",
            "page_size": self._page_size,
            "layout": "fit_columns",
            "configuration": {"columns": columns},
            "formatters": {name: {"type": "plaintext" if name in right else "textarea"} for name in frame},
            "text_align": right,
            "header_align": right,
        }
        # A new widget each time, because Tabulator loses rows that arrive while it is being built.
        widget = pn.widgets.Tabulator(frame, **FILL | defaults | options)
        if on_click:
            widget.on_click(lambda event: on_click(int(widget.value.index[event.row])))
        self.widget, self._layout.objects = widget, [widget]


def least_widths(frame: "pd.DataFrame", titles: Mapping[str, str]) -> dict[str, int]:
    """For each column, the pixels that its title and its numbers need, and its text up to a limit."""

    def pixels(name: str) -> int:
        values = frame[name].unique()
        if frame[name].dtype.kind not in "iuf":
            return _LETTER_PIXELS * min(max(len(str(each)) for each in values), _MAX_UNWRAPPED)
        texts = (f"{each:.4g}" if frame[name].dtype.kind == "f" else str(each) for each in values)
        return max(sum(_SIGN_PIXELS if each in ".-" else _DIGIT_PIXELS for each in text) for text in texts)

    return {
        name: _PADDING_PIXELS + max(pixels(name), _DIGIT_PIXELS * len(titles.get(name, name)))
        for name in frame
    }


def _round_floats(frame: "pd.DataFrame") -> "pd.DataFrame":
    """Round to four significant digits, and number the rows from 0. Numbers still sort as numbers."""
    floats = [name for name in frame if frame[name].dtype.kind == "f"]
    rounded = {name: frame[name].map(lambda value: float(f"{value:.4g}")) for name in floats}
    return frame.assign(**rounded).reset_index(drop=True)
