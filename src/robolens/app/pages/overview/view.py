"""The Overview page's view: the answer, the worst episodes, the findings, and what the dataset holds."""

from collections import Counter
from dataclasses import dataclass
from functools import partial
from html import escape
from importlib import import_module
from typing import Any

import numpy as np
import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.fields import buttons_field
from robolens.app.components.findings import FindingList
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.overview.answer import answer_html
from robolens.app.pages.overview.scatter import EpisodeScatter, OverviewOptions
from robolens.app.pages.overview.sessions import Sessions, findings_beyond_checks
from robolens.app.pages.overview.worst_episodes import WorstEpisodes
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.display import duration
from robolens.findings import Findings
from robolens.registry import find
from robolens.trainers.trainer import Trainer

_MAX_FEATURES, _MAX_TASKS = 36, 12
_FINDINGS_AT_FIRST = 8
_HEADLINE_CSS = """
.headline { display: flex; flex-wrap: wrap; gap: 6px 32px; align-items: center; }
h1 { flex: 1 1 auto; }
.facts { gap: 4px 24px; margin: 0; }
.facts dd { font-size: 15px; }
"""
_ANSWER_CSS = ".answer b { color: var(--tone); } .pending { --tone: var(--rl-muted); }"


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
    """Says whether the dataset can be trained on, and why not."""

    options_class = OverviewOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._counting, self._loading = self.job("Reading the metadata"), self.job("Loading the plots")
        self._counts: EpisodeCounts | None = None
        self._headline = markup.html(stylesheets=[_HEADLINE_CSS])
        self._answer = markup.html(stylesheets=[_ANSWER_CSS], align="center", styles={"flex": "1 1 380px"})
        self._features, self._tasks = markup.html(), markup.html()
        self._lengths: pn.Column | None = None
        self._findings = FindingList(self, _FINDINGS_AT_FIRST)
        trainer = buttons_field(session.param.trainer, show_label=False)
        half = {"flex": "1 1 0", "min-width": "0"}
        self._left = markup.column(self.status(self._loading), styles=half)
        self._right = markup.column(self._features, self._tasks, gap=16, styles=half)
        self._layout = markup.column(
            self._headline,
            markup.row(
                self._answer,
                markup.row(
                    markup.html(markup.muted("Trainer"), sizing_mode=None, align="center"),
                    trainer,
                    gap=8,
                    sizing_mode=None,
                    align="center",
                ),
                gap=12,
                styles={"flex-wrap": "wrap"},
            ),
            self.alert,
            self.status(self._counting),
            self.subview(VerdictNotices),
            self.subview(WorstEpisodes),
            self.subview(Sessions),
            markup.column(self._findings, self.status(session.findings, session.verdicts)),
            markup.row(self._left, self._right, gap=36, margin=(8, 0, 0, 0)),
            gap=12,
        )
        self.follow(self._show_dataset, self._count, self._show_answer, self._show_findings)
        pn.state.onload(partial(self._call, self._add_plots))

    def _add_plots(self) -> None:
        """After the first paint. The scatter plot needs HoloViews, whose import takes a second."""
        self._lengths = markup.column(css_classes=["plot"])
        self._draw_lengths()
        self._right.insert(0, self._lengths)
        self._loading.start(
            partial(import_module, "robolens.plots.episodes"),
            lambda _: self._left.append(self.subview(EpisodeScatter)),
        )

    @param.depends("session.dataset")
    def _show_dataset(self) -> None:
        dataset, self._counts = self.session.dataset, None
        features = (each for each in dataset.features.values() if each.key not in BOOKKEEPING)
        rows = [(each.key, each.dtype, " × ".join(map(str, each.shape))) for each in features]
        self._headline.object = _headline(dataset, None)
        self._features.object = markup.table(["Feature", "Type", "Shape"], rows, _MAX_FEATURES)
        self._tasks.object = ""
        self._draw_lengths()
        self._count()

    @param.depends("session.resolved_embodiment.running")
    def _count(self) -> None:
        indexed = self.session.resolved_embodiment.is_done
        if indexed or self._counts is None:
            self._counting.start(partial(count_episodes, self.session.dataset, indexed), self._show_counts)

    def _show_counts(self, counts: EpisodeCounts) -> None:
        self._headline.object = _headline(self.session.dataset, counts)
        self._tasks.object = markup.table(["Task", "Episodes"], counts.tasks.most_common(), _MAX_TASKS)
        before, self._counts = self._counts, counts
        if before is None or not np.array_equal(counts.lengths, before.lengths):
            self._draw_lengths()

    def _draw_lengths(self) -> None:
        if self._lengths is not None:
            from robolens.plots.lengths import plot_lengths

            lengths, fps = self._counts.lengths if self._counts else np.zeros(0), self.session.dataset.fps
            plots = [plot_lengths(lengths, fps)] if len(lengths) else []
            self._lengths.objects = [pn.pane.Bokeh(each, **markup.FILL) for each in plots]

    @param.depends("session.findings.value", "session.ranking.value", "session.verdicts.value")
    def _show_answer(self) -> None:
        session, ranking = self.session, self.session.ranking.value
        marks = session.verdict_snapshot.marks if session.verdict_snapshot else {}
        decided = {id for id, mark in marks.items() if mark.verdict in ("keep", "drop") or mark.trim}
        undecided = None if ranking is None else len(set(ranking.flagged) - decided)
        to_apply = sum(mark.changes_copy for mark in marks.values())
        trainer = session.trainer and find(Trainer, session.trainer)
        checked = session.findings.value
        findings = None if checked is None else Findings([*checked, *findings_beyond_checks(session)])
        self._answer.object = answer_html(findings, trainer, undecided, to_apply, bool(session.dataset.roles))

    @param.depends("session.findings.value", "session.verdicts.value")
    def _show_findings(self) -> None:
        findings = self.session.findings.value
        heading = markup.heading("Findings", "" if findings is None else findings.tally)
        self._findings.show_findings(findings or (), above=heading)


def _headline(dataset: Dataset, counts: EpisodeCounts | None) -> str:
    figures = {
        "Episodes" if dataset.has_episodes else "Shards": counts and f"{len(counts.lengths):,}",
        "Frames" if dataset.has_episodes else "Samples": counts and f"{counts.frames:,}",
        "Duration": counts and duration(counts.frames / dataset.fps),
        "Frame rate": f"{dataset.fps:g} fps" + "?" * dataset.has_assumed_fps,
        "Cameras": str(len(dataset.cameras)),
        "Tasks": counts and f"{len(counts.tasks):,}",
    }
    chips = "".join(markup.chip(text) for text in (dataset.format_label, dataset.robot_type) if text)
    title = f"<h1>{escape(dataset.name)}{chips}</h1>"
    facts = markup.figures({name: value or "…" for name, value in figures.items()})
    return f'<div class="headline">{title}{facts}</div>'
