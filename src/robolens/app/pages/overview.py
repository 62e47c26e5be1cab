"""The Overview page: what the dataset holds, and what is wrong with it."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from html import escape
from typing import Any

import numpy as np
import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.components.plot_pane import Bounds, PlotPane
from robolens.app.components.verdict_notices import VerdictNotices, findings_without_notice
from robolens.app.pages import Page
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.display import duration, pluralize
from robolens.findings import Finding, Findings
from robolens.plots.episodes import nearest_point, plot_lengths, plot_scatter, points_in_box
from robolens.registry import register

_MAX_FEATURES, _MAX_TASKS, _MAX_EPISODES = 36, 12, 8
_FINDINGS_AT_FIRST = 6
_SCORE = "Score"


@dataclass(frozen=True, eq=False)
class EpisodeCounts:
    """The `[episodes]` lengths in frames, their sum, and the number of episodes of each task."""

    lengths: np.ndarray
    frames: int
    tasks: Counter[str]


def count_episodes(dataset: Dataset, indexed: bool) -> EpisodeCounts:
    """The counts from the rows if the dataset is `indexed`. Until then they come from its metadata."""
    episodes = (dataset.episodes if indexed else dataset.declared_episodes).values()
    lengths = [each.length for each in episodes]
    tasks = Counter(task for each in episodes for task in each.tasks)
    return EpisodeCounts(np.array(lengths, float), sum(lengths), tasks)


class OverviewView(View):
    """The dataset's size, features and tasks, its findings, and its suspicious episodes."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._counting = self.job("Reading the metadata")
        self._counts: EpisodeCounts | None = None
        self._headline, self._features, self._tasks = markup.html(), markup.html(), markup.html()
        self._lengths = PlotPane()
        self._findings, self._suspicious = FindingList(self, _FINDINGS_AT_FIRST), ClickableHTML()
        self._ranked = markup.column(self._suspicious, self.status(session.ranking))
        findings = markup.column(self._findings, self.status(session.findings, session.verdicts))
        wide, narrow = ({"gap": "16px", "flex": f"{share} 1 0", "min-width": "0"} for share in (6, 5))

        def row(left: list[Any], right: list[Any]) -> pn.Row:
            columns = pn.Column(*left, styles=wide, **FILL), pn.Column(*right, styles=narrow, **FILL)
            return markup.row(*columns, gap=36)

        self.watch_results(self._show_suspicious, session.ranking)
        self.watch_results(self._show_findings, session.findings, session.ranking, session.verdicts)
        self._layout = markup.column(
            row([self._headline], [self._lengths]),
            self.alert,
            self.status(self._counting),
            self.subview(VerdictNotices),
            row([findings, self._ranked], [self.subview(EpisodeScatter), self._features, self._tasks]),
            gap=12,
        )
        self.watch(self._show_dataset, "dataset")
        self.watch(self._count, "running", of=session.resolved_embodiment)
        self._show_dataset()

    def _show_dataset(self) -> None:
        dataset, self._counts = self.session.dataset, None
        features = (each for each in dataset.features.values() if each.key not in BOOKKEEPING)
        rows = [(each.key, each.dtype, " × ".join(map(str, each.shape))) for each in features]
        self._headline.object = _headline(dataset, None)
        self._features.object = markup.table(["Feature", "Type", "Shape"], rows, _MAX_FEATURES)
        self._tasks.object = ""
        self._lengths.draw(None)
        self._count()

    def _count(self) -> None:
        indexed = self.session.resolved_embodiment.is_done
        if indexed or self._counts is None:
            self._counting.start(partial(count_episodes, self.session.dataset, indexed), self._show_counts)

    def _show_counts(self, counts: EpisodeCounts) -> None:
        dataset = self.session.dataset
        self._headline.object = _headline(dataset, counts)
        self._tasks.object = markup.table(["Task", "Episodes"], counts.tasks.most_common(), _MAX_TASKS)
        if self._counts is None or not np.array_equal(counts.lengths, self._counts.lengths):
            self._lengths.draw(plot_lengths(counts.lengths, dataset.fps) if len(counts.lengths) else None)
        self._counts = counts

    def _show_findings(self) -> None:
        checked, ranking = self.session.findings.value, self.session.ranking.value
        ranked = () if ranking is None else ranking.findings
        findings = Findings([*(checked or ()), *ranked, *findings_without_notice(self.session)])
        above = markup.heading("Findings", "" if checked is None else findings.tally)
        if checked is not None and all(each.severity == "note" for each in findings):
            sound = f"{markup.chip('sound', 'ok')}<p>The checks found no error and no warning.</p>"
            above += f'<div class="finding">{sound}</div>'
        self._findings.show_findings(findings, above=above)

    def _show_suspicious(self) -> None:
        ranking, links = self.session.ranking.value, self._suspicious
        self._ranked.visible = self.session.dataset.has_episodes
        if ranking is None:
            links.show_markup(markup.heading("Suspicious episodes"))
            return
        flagged = ranking.flagged
        parts = [markup.heading("Suspicious episodes", f"{len(flagged):,} of {len(ranking):,} flagged")]
        for ranked in map(ranking.episode, flagged[:_MAX_EPISODES]):
            first = ranked.findings[0]
            link = links.link_to(f"Episode {ranked.episode}", partial(self._play, ranked.episode, first))
            labels = dict.fromkeys(ranking.labels[each.check] for each in ranked.findings[:3])
            chips = " ".join(markup.chip(label, "warning") for label in labels)
            parts.append(f'<div class="reason">{link}<p>{chips} {escape(first.text)}</p></div>')
        if flagged:
            text = f"Review the {pluralize(len(flagged), 'flagged episode')}"
            parts.append(links.link_to(text, partial(self.session.review_episodes, flagged)))
        else:
            parts.append(markup.muted("None stands out from the others."))
        links.show_markup("".join(parts))

    def _play(self, episode: int, finding: Finding) -> None:
        with self.showing_errors():
            self.session.go_to_finding(episode, finding)


class EpisodeScatter(View):
    """The episodes, plotted by any two measures. A click or a dragged box opens them in Review."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._x = pn.widgets.Select(label="Across", **FILL)
        self._y = pn.widgets.Select(label="Up", **FILL)
        self._plot = PlotPane(self._play_nearest, self._review_box, "scatter")
        self._measures: dict[str, np.ndarray] = {}
        self._layout = markup.column(
            markup.html(markup.heading("Episodes", "Click one, or drag a box, to review")),
            markup.row(self._x, self._y, gap=12),
            self._plot,
            self.alert,
            gap=8,
        )
        self.on_input(self._draw, self._x, self._y)
        self.watch_results(self._update_measures, session.ranking)

    def close(self) -> None:
        self._plot.release()
        super().close()

    def _update_measures(self) -> None:
        ranking, self._measures = self.session.ranking.value, {}
        self._layout.visible = ranking is not None
        if ranking is None:
            return
        self._ids = np.array([each.episode for each in ranking])
        scores = {_SCORE: np.array([each.score for each in ranking])}
        signals = {f"Score: {ranking.labels[name]}": values for name, values in ranking.signals.items()}
        measures = {**ranking.measures, **scores, "Episode": self._ids.astype(float), **signals}
        for widget, default in ((self._x, next(iter(measures))), (self._y, _SCORE)):
            value = widget.value if widget.value in measures else default
            widget.param.update(options=list(measures), value=value)
        self._measures = measures
        self._draw()

    def _draw(self) -> None:
        if self._measures:
            flagged = np.array([each.flagged for each in self.session.ranking.value])
            x, y = self._points()
            self._plot.draw(plot_scatter(self._ids, (self._x.value, x), (self._y.value, y), flagged))

    def _points(self) -> tuple[np.ndarray, np.ndarray]:
        return self._measures[self._x.value], self._measures[self._y.value]

    def _play_nearest(self, x: float, y: float) -> None:
        with self.showing_errors():
            if self._measures and (at := nearest_point(*self._points(), (x, y))) is not None:
                self.session.go_to(int(self._ids[at]))

    def _review_box(self, bounds: Bounds) -> None:
        with self.showing_errors():
            if self._measures and (ids := self._ids[points_in_box(*self._points(), bounds)].tolist()):
                self.session.review_episodes(ids)


def _headline(dataset: Dataset, counts: EpisodeCounts | None) -> str:
    figures = {
        "Episodes" if dataset.has_episodes else "Shards": counts and f"{len(counts.lengths):,}",
        "Frames" if dataset.has_episodes else "Samples": counts and f"{counts.frames:,}",
        "Duration": counts and duration(counts.frames / dataset.fps),
        "Frame rate": f"{dataset.fps:g} fps",
        "Cameras": str(len(dataset.cameras)),
        "Tasks": counts and f"{len(counts.tasks):,}",
    }
    chips = "".join(markup.chip(text) for text in (dataset.format_label, dataset.robot_type) if text)
    title = f"<h1>{escape(dataset.name)}{chips}</h1>"
    return title + markup.figures({name: value or "…" for name, value in figures.items()})


@register
class OverviewPage(Page):
    name = "overview"
    label = "Overview"
    order = 10
    view = OverviewView
