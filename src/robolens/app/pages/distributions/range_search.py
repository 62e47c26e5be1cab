"""Lists the episodes that have values in a range of one histogram."""

from collections.abc import Sequence
from functools import partial
from typing import Any

import pandas as pd
import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.components.tables import Table
from robolens.app.pages.distributions.histogram_groups import HistogramCell
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.stats.ranges import EpisodeInRange, ValueRange, episodes_in_ranges, tail, tail_lengths

_BELOW, _ABOVE, _BETWEEN = "Below q01", "Above q99", "Range"


class RangeSearch(View):
    """A click on an episode opens the player at its frame that is farthest from the median."""

    chosen = param.Parameter(doc="The cell's position, and the lowest and highest value of the range.")

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._search = self.job("Finding episodes")
        self._cells: Sequence[HistogramCell] = ()
        self._cell = pn.widgets.Select(**FILL)
        self._side = pn.widgets.RadioButtonGroup(options=[_BELOW, _ABOVE, _BETWEEN], **FILL)
        self._low, self._high = (
            pn.widgets.FloatInput(label=end, value=None, **FILL) for end in ("From", "To")
        )
        self._ends = markup.row(self._low, self._high, visible=False, gap=8)
        self._count = markup.html()
        self._table = Table(12, css_classes=["in-range"])
        self._layout = markup.column(
            markup.html(markup.heading("Episodes in a range", "Drag across a histogram")),
            self._cell,
            self._side,
            self._ends,
            self.alert,
            self.status(self._search),
            self._count,
            self._table,
            gap=8,
        )
        self.on_input(self._find, self._cell, self._side, self._low, self._high)

    def set_cells(self, cells: Sequence[HistogramCell]) -> None:
        """Search in these cells. If they are new, start with the longest tail among them."""
        before, self._cells = self._cells, cells
        if cells == before:
            self._find()
            return
        lengths = {key: tail_lengths(summary) for key, summary in self.session.summaries.value.items()}
        _, cell, upper = max(
            (lengths[series.feature][upper, series.dimension], -at, upper)
            for at, each in enumerate(cells)
            for series in each.series
            for upper in (0, 1)
        )
        self._set_widgets(-cell, _ABOVE if upper else _BELOW, None, None)

    def choose(self, cell: int, low: float, high: float) -> None:
        """List the episodes with values from `low` to `high` in that cell."""
        self._set_widgets(cell, _BETWEEN, low, high)

    def _set_widgets(self, cell: int, side: str, low: float | None, high: float | None) -> None:
        titles = [each.title for each in self._cells]
        options = {
            text if titles.count(text) == 1 else f"{text} ({at})": at for at, text in enumerate(titles)
        }
        with self.setting_widgets():
            self._cell.param.update(options=options, value=cell)
            self._side.value, self._low.value, self._high.value = side, low, high
        self._find()

    def _find(self) -> None:
        summaries, kept = self.session.summaries.value, self.session.kept_selection.value
        if summaries is None or kept is None or not self._cells:
            return
        self._ends.visible = self._side.value == _BETWEEN
        low = -float("inf") if self._low.value is None else self._low.value
        high = float("inf") if self._high.value is None else self._high.value
        ranges = []
        for series in self._cells[self._cell.value].series:
            summary, dim = summaries[series.feature], series.dimension
            between = ValueRange(series.feature, dim, low, high, float(summary.quantile(0.5).flat[dim]))
            upper = self._side.value == _ABOVE
            ranges.append(between if self._ends.visible else tail(series.feature, dim, summary, upper))
        self.chosen = (self._cell.value, min(each.low for each in ranges), max(each.high for each in ranges))
        self._search.start(
            partial(episodes_in_ranges, self.session.dataset, ranges, kept[0]), then=self._show_episodes
        )

    def _show_episodes(self, found: list[EpisodeInRange]) -> None:
        frames = pluralize(sum(each.frames for each in found), "frame")
        text = f"{frames} in {pluralize(len(found), 'episode')}, the farthest first."
        self._count.object = markup.muted(text if found else "No frame lies in this range.")
        self._table.show_rows(_episodes_frame(found), lambda row: self._open(found[row]))

    def _open(self, found: EpisodeInRange) -> None:
        with self.showing_errors():
            self.session.go_to(found.episode, found.frame, found.within.feature, found.within.dimension)


def _episodes_frame(found: Sequence[EpisodeInRange]) -> pd.DataFrame:
    rows = [(each.episode, each.frames, each.frame, each.value) for each in found]
    return pd.DataFrame(rows, columns=["Episode", "Frames", "At frame", "Value"])
