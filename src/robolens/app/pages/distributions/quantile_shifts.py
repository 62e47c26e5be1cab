"""How far the verdicts moved the quantiles."""

from collections.abc import Sequence
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.pages.distributions.histogram_groups import HistogramCell
from robolens.app.session import Session
from robolens.app.view import View
from robolens.stats.shifts import shifts

_MAX_SHIFTS = 10


class QuantileShifts(View):
    """It is computed only once they leave out a frame."""

    cells: Sequence[HistogramCell] = param.Parameter((), doc="Those on screen.")  # type: ignore[assignment]

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._text = markup.html()
        self._layout = markup.column(
            markup.html(markup.heading("How the verdicts moved the quantiles")),
            self._text,
            self.status(session.unfiltered_summaries),
            self.alert,
            visible=False,
            gap=6,
        )
        self.watch(self._show, "value", "outdated", of=session.unfiltered_summaries)
        self.follow(self._show)

    @param.depends("cells")
    def _show(self) -> None:
        session = self.session
        _, findings = session.kept_selection.value or (None, ())
        notes = [each for each in findings if each.check == "verdicts"]
        self._layout.visible = bool(notes)
        if not notes or not self.cells:
            return
        session.unfiltered_summaries.request()
        before, after = session.unfiltered_summaries.value, session.summaries.value
        self._text.object = markup.muted(notes[0].text)
        if before is None or after is None:
            return
        names = {
            (series.feature, series.dimension): cell.title + (" (action)" if at else "")
            for cell in self.cells
            for at, series in enumerate(cell.series)
        }
        moved = shifts(before, after, dict.fromkeys(feature for feature, _ in names))
        rows = [
            (names[each.feature, each.dimension], each.statistic, each.before, each.after)
            for each in moved
            if (each.feature, each.dimension) in names
        ]
        quantiles = [row for row in rows if row[1].startswith("q")][: _MAX_SHIFTS - 4]
        extremes = [row for row in rows if not row[1].startswith("q")][: _MAX_SHIFTS - len(quantiles)]
        table = markup.table(["Largest moves", "", "Before", "After"], quantiles + extremes)
        self._text.object += table if rows else markup.muted("No q01, q99, min or max has moved.")
