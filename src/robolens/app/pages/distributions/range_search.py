"""Lists the episodes that have values in a range of one histogram."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, buttons_field
from robolens.app.components.tables import Table
from robolens.app.pages.distributions.histogram_groups import HistogramCell
from robolens.app.pages.distributions.options import DistributionsOptions
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.stats.ranges import EpisodeInRange, ValueRange, episodes_in_ranges, tail, tail_lengths


class RangeSearch(View):
    """A click on an episode opens the player at its frame that is farthest from the median."""

    options_class = DistributionsOptions
    options: DistributionsOptions

    cells: Sequence[HistogramCell] = param.Parameter((), doc="Those on screen.")  # type: ignore[assignment]
    searched = param.Parameter(doc="The cell's position, and the lowest and highest value of the range.")

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._search = self.job("Finding episodes")
        self._searched_for: tuple[object, ...] = ()
        option = self.options.param
        self._side = buttons_field(option.side, fill=True, show_label=False)
        self._ends = markup.row(Field(option.low), Field(option.high), gap=8)
        self._count = markup.html()
        self._table = Table(10, css_classes=["in-range"])
        self._layout = markup.column(
            markup.html(markup.heading("Episodes in a range", "Drag across a histogram")),
            Field(option.dimension, show_label=False),
            buttons_field(option.tail, fill=True, show_label=False),
            *(self._side, self._ends, self.alert, self.status(self._search), self._count, self._table),
            gap=8,
        )
        self.follow(self._find)

    def choose(self, cell: int, low: float, high: float) -> None:
        """List the episodes with values from `low` to `high` in that cell."""
        self.options.param.update(dimension=self.cells[cell].title, tail="range", low=low, high=high)

    @param.depends(
        "cells", "options.dimension", "options.tail", "options.side", "options.low", "options.high"
    )
    def _find(self) -> None:
        summaries, kept, options = (
            self.session.summaries.value,
            self.session.kept_selection.value,
            self.options,
        )
        if summaries is None or kept is None or not self.cells:
            self._searched_for = ()
            self._search.clear()
            return
        self._start_with_longest_tail()
        at, cell = next((at, each) for at, each in enumerate(self.cells) if each.title == options.dimension)
        self._ends.visible = options.tail == "range"
        self._side.visible = len(cell.series) > 1 and not self._ends.visible
        ranges = self._ranges(cell)
        low, high = ranges[0].low, ranges[0].high
        options.report("high", "“To” is below “From”." if self._ends.visible and high < low else "")
        self.searched = (at, low, high) if low <= high else None
        if self._searched_for != (searched_for := (id(kept), ranges)):
            self._searched_for = searched_for
            work = partial(episodes_in_ranges, self.session.dataset, ranges, kept[0])
            self._search.start(work, then=partial(self._show_episodes, cell, len(ranges) > 1))

    def _start_with_longest_tail(self) -> None:
        summaries = self.session.summaries.value
        lengths = {
            key: tail_lengths(summaries[key]) for key in {s.feature for c in self.cells for s in c.series}
        }
        tails = [(cell, series, upper) for cell in self.cells for series in cell.series for upper in (1, 0)]
        cell, series, upper = max(
            tails, key=lambda each: lengths[each[1].feature][each[2], each[1].dimension]
        )
        self.options.suggest(
            tail="above" if upper else "below", side="action" if series.is_action else "state"
        )
        self.options.offer("dimension", [each.title for each in self.cells], cell.title)

    def _ranges(self, cell: HistogramCell) -> list[ValueRange]:
        """A typed or dragged range holds for the state and the action. Each of them has tails of its own."""
        summaries, options = self.session.summaries.value, self.options
        if options.tail != "range":
            series = cell.series[-1 if options.side == "action" else 0]
            return [
                tail(series.feature, series.dimension, summaries[series.feature], options.tail == "above")
            ]
        low = -float("inf") if options.low is None else options.low
        high = float("inf") if options.high is None else options.high
        medians = (float(summaries[each.feature].quantile(0.5).flat[each.dimension]) for each in cell.series)
        return [
            ValueRange(each.feature, each.dimension, low, high, median)
            for each, median in zip(cell.series, medians, strict=True)
        ]

    def _show_episodes(self, cell: HistogramCell, of_both: bool, found: list[EpisodeInRange]) -> None:
        import pandas as pd

        frames = pluralize(sum(each.frames for each in found), "frame")
        text = f"{frames} in {pluralize(len(found), 'episode')}, the farthest first."
        self._count.object = markup.muted(text if found else "No frame lies in this range.")
        rows = [(each.episode, each.frames, each.frame, each.value) for each in found]
        frame = pd.DataFrame(rows, columns=["Episode", "Frames", "At frame", "Value"])
        if of_both:
            frame["Of"] = [
                "state" if each.within.feature == cell.series[0].feature else "action" for each in found
            ]
        self._table.show_rows(frame, lambda row: self._open(found[row]))

    def _open(self, found: EpisodeInRange) -> None:
        with self.showing_errors():
            self.session.go_to(found.episode, found.frame, found.within.feature, found.within.dimension)
