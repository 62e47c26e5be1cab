"""The Compare page's view: what is compared, and the findings."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import param

from robolens.app.catalog import TOGETHER, datasets_in
from robolens.app.components import markup
from robolens.app.components.dataset_path import DatasetPath
from robolens.app.components.fields import Field, button
from robolens.app.components.findings import FindingList
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.computations import open_verdicts
from robolens.app.jobs import Work
from robolens.app.pages.compare.evidence import Evidence
from robolens.app.pages.compare.options import BY, GROUPINGS, CompareOptions
from robolens.app.pages.export.options import ExportOptions
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.findings import Finding, Findings
from robolens.verdicts.marks import task_texts_in

if TYPE_CHECKING:
    from robolens.comparison.result import Comparison, Pair

_FINDINGS_AT_FIRST = 6
_WITHOUT_EVIDENCE = ("robot_type", "not_compared", "camera_not_compared")


class CompareView(View):
    """Of several datasets that are open as one, the first is compared with another."""

    options_class = CompareOptions
    options: CompareOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._comparing, self._other_poll = session.shared_job("Comparing", self._plan), self.poll()
        self._typed: list[str] = []
        self._task_texts: dict[int, str] = {}
        self.findings, self.evidence = FindingList(self, _FINDINGS_AT_FIRST), self.subview(Evidence)
        self.path = self.subview(DatasetPath, self._compare_with)
        self._group = Field(
            self.options.param.group,
            show_label=False,
            layout={"width": 300},
        )
        self.together = button("Open both as one", self._open_together)
        self.merge = button("Merge or split…", self._go_to_merge)
        self._opening = self.job("Opening")
        label = markup.html(markup.muted("Compare with"), sizing_mode=None, margin=(5, 0, 0, 0))
        controls = markup.row(
            *(label, Field(self.options.param.against, show_label=False, layout={"width": 200})),
            markup.column(self.path, styles={"flex": "1 1 160px", "min-width": "0"}),
            *(self._group, self.together, self.merge),
            gap=8,
            styles={"flex-wrap": "wrap"},
        )
        self._layout = markup.column(
            *(
                controls,
                self.alert,
                self.subview(VerdictNotices),
                self.status(self._comparing, self._opening),
            ),
            *(self.findings, self.evidence),
            gap=12,
        )
        self.follow(self._offer_datasets, self._follow_task_texts, self._compare_again, self._show)

    def close(self) -> None:
        super().close()
        self._comparing.clear()

    def _compare_with(self, name: str) -> None:
        self._typed.append(name)
        self._offer_datasets()
        self.options.against = name

    @param.depends("session.dataset")
    def _offer_datasets(self) -> None:
        catalog, dataset = self.session.catalog, self.session.dataset
        first, *others = map(catalog.name_of, datasets_in(dataset))
        names = [each for each in dict.fromkeys([*others, *catalog.named, *self._typed]) if each != first]
        labels = {label: name for label, name in catalog.labels([first, *names]).items() if name != first}
        default = next(iter([*names, GROUPINGS["Its tasks" if len(dataset.tasks) > 1 else "Its sessions"]]))
        self.options.offer("against", GROUPINGS | labels, default, strict=False)

    @param.depends("session.verdicts.value")
    def _follow_task_texts(self) -> None:
        verdicts, before = self.session.verdict_snapshot, self._task_texts
        self._task_texts = task_texts_in(verdicts.marks) if verdicts else {}
        if before != self._task_texts:
            self._compare_again()

    @param.depends("options.against", "session.kept_selection.value", "session.resolved_embodiment.value")
    def _compare_again(self) -> None:
        self._comparing.invalidate()

    def _plan(self) -> Work | None:
        session = self.session
        if not (
            self.options.against and session.kept_selection.is_done and session.resolved_embodiment.is_done
        ):
            return None
        arguments = {"embodiment": session.resolved_embodiment.value, "save": not session.read_only}
        return partial(self._compare, session.dataset, self.options.against, session.review_file, arguments)

    def _compare(
        self, dataset: Dataset, against: str, review: Path | None, arguments: dict[str, Any]
    ) -> "tuple[Comparison, Dataset | None]":
        from robolens.comparison.compare import compare

        if against.startswith(BY):
            verdicts = open_verdicts(dataset, review)
            return compare(dataset, by=against.removeprefix(BY), review=verdicts, **arguments), None  # type: ignore[arg-type]
        first, other = datasets_in(dataset)[0], self.session.catalog.open(against)
        return compare(first, other, review=open_verdicts(first, review), **arguments), other

    @param.depends("_comparing.value", "options.group")
    def _show(self) -> None:
        comparison, other = self._comparing.value or (None, None)
        pair = self._chosen_pair(comparison.pairs) if comparison else None
        self._group.visible = bool(comparison and len(comparison.pairs) > 1)
        is_new = self.in_explorer and other is not None and len(datasets_in(self.session.dataset)) == 1
        self.together.visible, self.merge.visible = (
            is_new and bool(comparison and comparison.ok),
            self.in_explorer and other is not None,
        )
        if self.evidence.pair is not pair:
            self.evidence.pair = pair
        self._other_poll.stop()
        if other:
            self._other_poll.start(other.has_changed, self._comparing.invalidate, seen=False)
        if comparison is None:
            self.findings.show_findings([])
        else:
            self._show_findings(comparison, pair, is_of_groups=other is None)

    def _chosen_pair(self, pairs: "Sequence[Pair]") -> "Pair | None":
        worst_first = sorted(pairs, key=lambda pair: -_count_serious(pair.findings))
        labels = {
            f"{pair.other.name}: {pair.findings.tally.lower()}": pair.other.name for pair in worst_first
        }
        self.options.offer("group", labels or {"No group": None})
        return next((pair for pair in pairs if pair.other.name == self.options.group), None)

    def _show_findings(self, comparison: "Comparison", pair: "Pair | None", is_of_groups: bool) -> None:
        own = list(pair.findings) if pair else []
        checks = {each.check for of in comparison.pairs for each in of.findings}
        findings = Findings([*own, *(each for each in comparison.findings if each.check not in checks)])
        if pair is None:
            heading = markup.heading("Nothing to compare", "Give another dataset's path above.")
        else:
            name = pair.other.name[:1].upper() + pair.other.name[1:] if is_of_groups else pair.other.name
            heading = markup.heading(f"{name} against {pair.first.name}", findings.tally)
            if not _count_serious(findings):
                heading += f'<div style="margin:6px 0">{markup.message("They belong together.", "ok")}</div>'

        def links(finding: Finding) -> str:
            if finding not in own or finding.severity == "error" or finding.check in _WITHOUT_EVIDENCE:
                return ""
            show = self.findings.link_to("Show", partial(self.evidence.show_finding, finding))
            play = partial(self.evidence.play, finding.feature, finding.dimension)
            ids = tuple(pair.other.dataset.episodes) if pair and is_of_groups and self.in_explorer else ()
            review = self.findings.episode_link(replace(finding, episodes=ids))
            return show + self.findings.link_to("Play both", play) + review

        self.findings.show_findings(findings, above=heading, links=links)

    def _open_together(self) -> None:
        session = self.session
        name = f"{session.catalog.name_of(session.dataset)}{TOGETHER}{self.options.against}"
        self._opening.start(
            partial(session.catalog.open, name),
            lambda both: session.param.update(dataset=both, view="overview"),
        )

    def _go_to_merge(self) -> None:
        """With the edits that make the two fit."""
        session, export = self.session, self.session.options_of(ExportOptions)
        is_open = self.options.against in map(session.catalog.name_of, datasets_in(session.dataset))
        export.merge = [] if is_open else [self.options.against]
        export.add_edits(self._comparing.value[0].edits.arguments())
        session.view = "export"


def _count_serious(findings: Sequence[Finding]) -> int:
    return sum(each.severity != "note" for each in findings)
