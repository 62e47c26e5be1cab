"""What the ranking found about many episodes at once, with the sessions on a strip."""

from collections.abc import Sequence
from functools import partial
from html import escape
from itertools import groupby
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.components.findings import FindingList
from robolens.app.session import Session
from robolens.app.theme import css
from robolens.app.view import View
from robolens.display import episodes_text, id_ranges, pluralize
from robolens.findings import Finding

if TYPE_CHECKING:
    from robolens.ranking.result import Ranking

_FINDINGS_AT_FIRST = 4
_MAX_STRETCHES = 200
_COLOURS = ("var(--rl-muted)", "var(--rl-warning)", "var(--rl-accent)", "var(--rl-ok)", "#a064d2")


def findings_beyond_checks(session: Session) -> list[Finding]:
    """The ranking's findings on the dataset, without those that the checks make too."""
    ranking, checked = session.ranking.value, {each.check for each in session.findings.value or ()}
    own = (each for each in (ranking.findings if ranking else ()) if each not in session.dataset.findings)
    return [each for each in own if each.severity == "warning" and each.check not in checked]


class Sessions(View):
    """A click on the strip narrows Review to that session. It is hidden where nothing was found."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._list = FindingList(self, _FINDINGS_AT_FIRST, stylesheets=[css("strip")])
        self._layout = markup.column(self._list, self.alert, visible=False)
        self.follow(self._show)

    @param.depends("session.ranking.value", "session.findings.value", "session.verdicts.value")
    def _show(self) -> None:
        ranking, findings = self.session.ranking.value, findings_beyond_checks(self.session)
        self._layout.visible = bool(findings)
        if not findings:
            return
        count = len(ranking.sessions)
        heading = markup.heading("Across the episodes", pluralize(count, "session") if count > 1 else "")
        self._list.show_findings(findings, above=heading + (self._strip(ranking) if count > 1 else ""))

    def _strip(self, ranking: "Ranking") -> str:
        """A button for each stretch of one session, by episode id. Finely mixed sessions get one each."""
        sessions = ranking.sessions
        owners = {id: at for at, ids in enumerate(sessions) for id in ids}
        stretches = [(at, list(ids)) for at, ids in groupby(sorted(owners), owners.__getitem__)]
        if len(stretches) > _MAX_STRETCHES:
            stretches = [(at, list(ids)) for at, ids in enumerate(sessions[:_MAX_STRETCHES])]
        labels = {at: _label(ranking, sessions[at]) for at, _ in stretches}
        buttons = []
        for at, ids in stretches:
            review = self.showing_errors()(partial(self.session.review_episodes, sessions[at]))
            link = self._list.link_attribute(
                review, (self.session.dataset.cache_key, sessions[at][0], len(sessions[at]), ids[0])
            )
            style = f"flex: {len(ids)} 1 0; --session: {_COLOURS[at and 1 + (at - 1) % (len(_COLOURS) - 1)]}"
            text = " · ".join(filter(None, [id_ranges(ids, 2), labels[at]]))
            title = f"Session {at + 1}: {episodes_text(sessions[at])}. {labels[at]}".strip()
            buttons.append(f'<button style="{style}" title="{escape(title)}" {link}>{escape(text)}</button>')
        return f'<div class="strip" role="group" aria-label="Sessions">{"".join(buttons)}</div>'


def _label(ranking: "Ranking", ids: Sequence[int]) -> str:
    return ", ".join(change.label for change in ranking.changes if ids[0] in change.finding.episodes)
