"""What is wrong with a dataset, worst first, each one click from the player."""

from functools import partial
from html import escape
from typing import Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.markup import FILL
from robolens.app.components.verdict_notices import findings_without_button
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import counted
from robolens.findings import Finding, Findings

_FINDINGS_AT_FIRST = 6
_EPISODES = 8


class Problems(View):
    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._findings, self._episodes = ClickableHTML(), ClickableHTML()
        self._most = _FINDINGS_AT_FIRST
        self._ranked = pn.Column(self._episodes, self.status(session.ranking), **FILL)
        self._layout = pn.Column(
            self.alert,
            pn.Column(self._findings, self.status(session.findings, session.verdicts), **FILL),
            self._ranked,
            styles={"gap": "20px"},
            **FILL,
        )
        self.watch_results(self._show_episodes, session.ranking)
        self.watch_results(self._show_findings, session.findings, session.ranking, session.verdicts)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _show_findings(self) -> None:
        session = self.session
        checked = session.findings.value
        ranked = () if session.ranking.value is None else session.ranking.value.findings
        reviewed = () if session.verdicts.value is None else findings_without_button(session.verdicts.value)
        found = Findings([*(checked or ()), *ranked, *reviewed])
        parts = [markup.heading("Findings", "" if checked is None else found.tally)]
        if checked is not None and all(each.severity == "note" for each in found):
            sound = f"{markup.chip('sound', 'ok')}<p>The files, metadata and stored statistics agree.</p>"
            parts.append(f'<div class="finding">{sound}</div>')
        parts += [markup.finding(each, self._link(each)) for each in found[: self._most]]
        if len(found) > self._most:
            parts.append(
                self._findings.link_to(f"Show more ({len(found) - self._most:,} left)", self._show_more)
            )
        self._findings.show_markup("".join(parts))

    def _show_more(self) -> None:
        self._most += 100
        self._show_findings()

    def _link(self, found: Finding) -> str:
        ids = [id for id in found.episodes if id in self.session.dataset.episodes]
        if len(ids) == 1:
            return self._findings.link_to("Show", partial(self._open, ids[0], found))
        if ids:
            return self._findings.link_to(
                f"Review these {len(ids):,}", partial(self.session.review_episodes, ids)
            )
        return ""

    def _open(self, episode: int, found: Finding) -> None:
        with self.showing_errors():
            last = self.session.dataset.episodes[episode].length - 1
            frame = min(max(found.frames[0], 0), last) if found.frames else 0
            self.session.go_to(episode, frame, found.feature, found.dimension)

    def _show_episodes(self) -> None:
        ranking = self.session.ranking.value
        self._ranked.visible = self.session.dataset.has_episodes
        if ranking is None:
            self._episodes.show_markup(markup.heading("Suspicious episodes"))
            return
        flagged = ranking.flagged
        parts = [markup.heading("Suspicious episodes", f"{len(flagged):,} of {len(ranking):,} flagged")]
        for ranked in map(ranking.episode, flagged[:_EPISODES]):
            first = ranked.findings[0]
            link = self._episodes.link_to(
                f"Episode {ranked.episode}", partial(self._open, ranked.episode, first)
            )
            chips = " ".join(markup.chip(label, "warning") for label in dict.fromkeys(ranked.labels[:3]))
            parts.append(f'<div class="reason">{link}<p>{chips} {escape(first.message)}</p></div>')
        if flagged:
            text = f"Review the {counted(len(flagged), 'flagged episode')}"
            parts.append(self._episodes.link_to(text, partial(self.session.review_episodes, flagged)))
        else:
            parts.append(markup.muted("None stands out from the others."))
        self._episodes.show_markup("".join(parts))
