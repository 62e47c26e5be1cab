"""Episodes by any two measures. A click or a dragged box leads into Review."""

from typing import Any

import numpy as np
import panel as pn

from robolens.app.components import markup
from robolens.app.components.markup import FILL
from robolens.app.components.plot_pane import Bounds, PlotPane
from robolens.app.session import Session
from robolens.app.view import View
from robolens.plots.episodes import nearest, plot_scatter, within

_SCORE = "Score"


class Scatter(View):
    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._across = pn.widgets.Select(label="Across", **FILL)
        self._up = pn.widgets.Select(label="Up", **FILL)
        self._plot = PlotPane(self._open_nearest, self._open_within, "scatter")
        self._measures: dict[str, np.ndarray] = {}
        self._layout = pn.Column(
            markup.html(markup.heading("Episodes", "Click one, or drag a box, to review")),
            pn.Row(self._across, self._up, styles={"gap": "12px"}, **FILL),
            self._plot,
            self.alert,
            styles={"gap": "8px"},
            **FILL,
        )
        self.on_input(self._draw, self._across, self._up)
        self.watch_results(self._take_ranking, session.ranking)

    def __panel__(self) -> pn.Column:
        return self._layout

    def close(self) -> None:
        self._plot.release()
        super().close()

    def _take_ranking(self) -> None:
        ranking, self._measures = self.session.ranking.value, {}
        self._layout.visible = ranking is not None
        if ranking is None:
            return
        scores = {_SCORE: np.array([each.score for each in ranking])}
        signals = {f"Score: {ranking.labels[name]}": values for name, values in ranking.signals.items()}
        measures = {**ranking.measures, **scores, "Episode": self._ids().astype(float), **signals}
        for widget, usual in ((self._across, next(iter(measures))), (self._up, _SCORE)):
            widget.param.update(
                options=list(measures), value=widget.value if widget.value in measures else usual
            )
        self._measures = measures
        self._draw()

    def _draw(self) -> None:
        if self._measures:
            flagged = np.array([each.flagged for each in self.session.ranking.value])
            x, y = self._points()
            self._plot.draw(plot_scatter(self._ids(), (self._across.value, x), (self._up.value, y), flagged))

    def _ids(self) -> np.ndarray:
        return np.array([each.episode for each in self.session.ranking.value])

    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        return self._measures[self._across.value], self._measures[self._up.value]

    def _open_nearest(self, x: float, y: float) -> None:
        with self.showing_errors():
            if self._measures and (at := nearest(*self._points(), (x, y))) is not None:
                self.session.go_to(int(self._ids()[at]))

    def _open_within(self, bounds: Bounds) -> None:
        with self.showing_errors():
            if self._measures and (ids := self._ids()[within(*self._points(), bounds)].tolist()):
                self.session.review_episodes(ids)
