"""Advice for the trainer's settings: three small plots, each with a sentence."""

from functools import partial
from typing import TYPE_CHECKING, Any

import param

from robolens.app import computations
from robolens.app.components import markup
from robolens.app.components.plot_pane import PlotPane
from robolens.app.jobs import Work
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize

if TYPE_CHECKING:
    from robolens.ranking.advice import Advice

_TIPS = ("horizon", "lag", "idle")


class TrainerAdvice(View):
    """It is measured after the histograms, so that it does not delay them."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._advice = session.shared_job("Measuring the motion", self._plan)
        self._heading = markup.html()
        self._tips = {name: (markup.html(), PlotPane(), markup.html()) for name in _TIPS}
        third = {"flex": "1 1 240px", "min-width": "0"}
        columns = (markup.column(*parts, gap=4, styles=third) for parts in self._tips.values())
        self._layout = markup.column(
            *(self._heading, self.alert, self.status(self._advice)),
            markup.row(*columns, gap=24, styles={"flex-wrap": "wrap"}),
            gap=8,
        )
        self.follow(self._measure_again, self._show)

    def close(self) -> None:
        super().close()
        self._advice.clear()

    @param.depends("session.summaries.value", "session.resolved_embodiment.value")
    def _measure_again(self) -> None:
        self._layout.visible = self.session.dataset.has_episodes and bool(
            self.session.resolved_embodiment.value
        )
        self._advice.invalidate()

    def _plan(self) -> Work | None:
        session = self.session
        if not (self._layout.visible and session.summaries.value):
            return None
        embodiment = session.resolved_embodiment.value
        return partial(computations.advise_on_settings, session.dataset, embodiment, session.review_file)

    @param.depends("_advice.value")
    def _show(self) -> None:
        advice: Advice | None = self._advice.value
        aside = f"From {pluralize(advice.episodes, 'kept episode')}" if advice else ""
        self._heading.object = markup.heading("For the trainer's settings", aside)
        for name, (title, plot, text) in self._tips.items():
            tip = advice and advice.tips[name]
            title.object = markup.muted(tip.title) if tip else ""
            text.object = f"<p>{markup.escape_message(tip.text)}</p>" if tip else ""
            plot.draw(tip.plot() if tip and len(tip.x) else None)
