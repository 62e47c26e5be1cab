"""Reads what a HoloViews figure shows once Bokeh has drawn it."""

import holoviews as hv
from bokeh.models import ColumnDataSource, Title


def labels_in(figure):
    """Its titles, and the texts within it."""
    drawn = hv.render(figure, backend="bokeh")
    texts = (
        text for source in drawn.select({"type": ColumnDataSource}) for text in source.data.get("text", ())
    )
    return {*texts, *(each.text for each in drawn.select({"type": Title}))}
