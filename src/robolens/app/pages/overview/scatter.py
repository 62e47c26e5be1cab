"""The episodes, plotted by any two measures."""

from typing import Any

import numpy as np
import param

from robolens.app.components import markup
from robolens.app.components.fields import Field
from robolens.app.components.plot_pane import Bounds, PlotPane
from robolens.app.options import Choice, Options
from robolens.app.session import Session
from robolens.app.view import View

_SCORE = "Score"


class OverviewOptions(Options):
    """The scatter plot's axes."""

    across = Choice()
    up = Choice()


class EpisodeScatter(View):
    """A click or a dragged box opens the episodes in Review."""

    options_class = OverviewOptions
    options: OverviewOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._plot = PlotPane(self._play_nearest, self._review_box, "scatter")
        self._ids = self._x = self._y = np.zeros(0)
        self._drawn: tuple[object, ...] = ()
        self._layout = markup.column(
            markup.html(markup.heading("Episodes", "Amber is flagged. Click one, or drag a box")),
            markup.row(Field(self.options.param.across), Field(self.options.param.up), gap=12),
            self._plot,
            self.alert,
            gap=8,
        )
        self.follow(self._draw)

    def close(self) -> None:
        self._plot.release()
        super().close()

    @param.depends("session.ranking.value", "options.across", "options.up")
    def _draw(self) -> None:
        from robolens.plots.episodes import plot_scatter

        ranking, options = self.session.ranking.value, self.options
        self._layout.visible = ranking is not None
        if ranking is None:
            self._ids = self._x = self._y = np.zeros(0)
            self._drawn = ()
            return
        self._ids = np.array([each.episode for each in ranking])
        scores = {_SCORE: np.array([each.score for each in ranking])}
        signals = {f"Score: {ranking.labels[name]}": values for name, values in ranking.signals.items()}
        measures = {**ranking.measures, **scores, "Episode": self._ids.astype(float), **signals}
        options.offer("across", list(measures))
        options.offer("up", list(measures), _SCORE)
        if self._drawn != (drawn := (id(ranking), options.across, options.up)):
            self._drawn, self._x, self._y = drawn, measures[options.across], measures[options.up]
            flagged = np.array([each.flagged for each in ranking])
            self._plot.draw(
                plot_scatter(self._ids, (options.across, self._x), (options.up, self._y), flagged)
            )

    def _play_nearest(self, x: float, y: float) -> None:
        from robolens.plots.episodes import nearest_point

        with self.showing_errors():
            if self._drawn and (at := nearest_point(self._x, self._y, (x, y))) is not None:
                self.session.go_to(int(self._ids[at]))

    def _review_box(self, bounds: Bounds) -> None:
        from robolens.plots.episodes import points_in_box

        with self.showing_errors():
            if self._drawn and (ids := self._ids[points_in_box(self._x, self._y, bounds)].tolist()):
                self.session.review_episodes(ids)
