"""The Overview's layout, and its facts."""

from functools import partial
from typing import Any

import numpy as np
import panel as pn

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.components.plot_pane import PlotPane
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.overview.facts import Facts, facts_of, features_table, headline, tasks_table
from robolens.app.pages.overview.problems import Problems
from robolens.app.pages.overview.scatter import Scatter
from robolens.app.session import Session
from robolens.app.view import View
from robolens.plots.episodes import plot_lengths


class OverviewView(View):
    """What this dataset is, and what is wrong with it, worst first."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._reading = self.job("Reading the metadata")
        self._facts: Facts | None = None
        self._headline, self._features, self._tasks = markup.html(), markup.html(), markup.html()
        self._lengths = PlotPane()
        problems, scatter = self.subview(Problems), self.subview(Scatter)
        wide, narrow = ({"gap": "16px", "flex": f"{share} 1 0", "min-width": "0"} for share in (6, 5))

        def row(left: list[Any], right: list[Any]) -> pn.Row:
            columns = pn.Column(*left, styles=wide, **FILL), pn.Column(*right, styles=narrow, **FILL)
            return pn.Row(*columns, styles={"gap": "36px"}, **FILL)

        self._layout = pn.Column(
            row([self._headline], [self._lengths]),
            self.alert,
            self.status(self._reading),
            self.subview(VerdictNotices),
            row([problems], [scatter, self._features, self._tasks]),
            styles={"gap": "12px"},
            **FILL,
        )
        self.watch(self._show_dataset, "dataset")
        self.watch(self._read_facts, "running", of=session.resolved_embodiment)
        self._show_dataset()

    def __panel__(self) -> pn.Column:
        return self._layout

    def _show_dataset(self) -> None:
        self._facts = None
        self._headline.object = headline(self.session.dataset, None)
        self._features.object, self._tasks.object = features_table(self.session.dataset), ""
        self._lengths.draw(None)
        self._read_facts()

    def _read_facts(self) -> None:
        indexed = bool(self.session.resolved_embodiment.value or self.session.resolved_embodiment.error)
        if indexed or self._facts is None:
            self._reading.start(partial(facts_of, self.session.dataset, indexed), then=self._show_facts)

    def _show_facts(self, facts: Facts) -> None:
        self._headline.object = headline(self.session.dataset, facts)
        self._tasks.object = tasks_table(facts)
        if self._facts is None or not np.array_equal(facts.lengths, self._facts.lengths):
            self._lengths.draw(
                plot_lengths(facts.lengths, self.session.dataset.fps) if len(facts.lengths) else None
            )
        self._facts = facts
