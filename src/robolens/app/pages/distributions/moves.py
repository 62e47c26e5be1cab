"""How the verdicts moved the quantiles."""

from collections.abc import Sequence
from typing import Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.pages.distributions.sheets import Cell
from robolens.app.session import Session
from robolens.app.view import View
from robolens.stats.shifts import shifts

_MOST_ROWS = 10


class Moves(View):
    """Hidden until a verdict leaves something out: only then are all frames summarised too."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._cells: Sequence[Cell] = ()
        self._text = markup.html()
        self._layout = pn.Column(
            markup.html(markup.heading("How the verdicts moved the quantiles")),
            self._text,
            self.status(session.unfiltered_summaries),
            self.alert,
            visible=False,
            styles={"gap": "6px"},
            **FILL,
        )
        self.watch(self._show, "value", "outdated", of=session.unfiltered_summaries)

    def __panel__(self) -> pn.Column:
        return self._layout

    def offer(self, cells: Sequence[Cell]) -> None:
        """Tell of these cells' dimensions."""
        self._cells = cells
        self._show()

    def _show(self) -> None:
        session = self.session
        notes = (
            [each for each in session.kept_selection.value[1] if each.check == "verdicts"]
            if session.kept_selection.value
            else []
        )
        self._layout.visible = bool(notes)
        if not notes:
            return
        session.unfiltered_summaries.request()
        before, after = session.unfiltered_summaries.value, session.summaries.value
        self._text.object = markup.muted(notes[0].message)
        if before is None or after is None:
            return
        names = {
            (place.feature, place.dimension): cell.title + (" (action)" if at else "")
            for cell in self._cells
            for at, place in enumerate(cell.places)
        }
        moved = shifts(before, after, dict.fromkeys(feature for feature, _ in names))
        rows = [
            (names[each.feature, each.dimension], each.statistic, each.before, each.after)
            for each in moved
            if (each.feature, each.dimension) in names
        ]
        quantiles = [row for row in rows if row[1].startswith("q")][: _MOST_ROWS - 4]
        extremes = [row for row in rows if not row[1].startswith("q")][: _MOST_ROWS - len(quantiles)]
        table = markup.table(["Largest moves", "", "Before", "After"], quantiles + extremes)
        self._text.object += table if rows else markup.muted("No q01, q99, min or max has moved.")
