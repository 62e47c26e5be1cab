"""Banners for what needs the user's decision about the verdicts, each with its button."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

import panel as pn
import param

from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.marks import Mark, marks_text

if TYPE_CHECKING:
    from robolens.verdicts.review import Review


def published_label(mark: Mark) -> str:
    """One word for a publisher's mark."""
    return mark.verdict or ("trim" if mark.trim else "task" if mark.task else "note")


def findings_without_notice(session: Session) -> list[Finding]:
    """The findings on the session's verdicts that `VerdictNotices` does not show."""
    review: Review | None = session.verdicts.value
    if review is None:
        return []
    unresolved, with_button = list(review.unresolved), ("published_verdicts", "public_notes")
    return [each for each in review.findings if each not in unresolved and each.check not in with_button]


class VerdictNotices(View):
    """Stale drops, unreadable lines, the publisher's verdicts, and notes that are stored in the dataset.

    It takes no room while there are none.
    """

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._findings = FindingList(self)
        self._writing = self.job("Saving verdicts", writes=True)
        self._layout = pn.Column(self._findings, self.alert, styles={"gap": "6px", "flex": "none"}, **FILL)
        self.watch(lambda: self.show_message(self._writing.error), "error", of=self._writing)
        self.follow(self._show)

    @param.depends("session.verdicts.value")
    def _show(self) -> None:
        review: Review | None = self.session.verdicts.value
        buttons = dict(_findings_with_buttons(review)) if review else {}

        def button(finding: Finding) -> str:
            label, write = buttons[finding]
            return (
                "" if self.session.read_only else self._findings.link_to(label, partial(self._start, write))
            )

        tone = "note" if all(each.severity == "note" for each in buttons) else "warning"
        box = f'<div class="message verdict-notices {tone}" role="status">' if buttons else ""
        self._findings.show_findings(list(buttons), above=box, below=box and "</div>", links=button)
        self.show_message()

    def _start(self, write: Callable[[], object]) -> None:
        session, shown = self.session, self.session.verdict_snapshot
        if self._writing.running:
            return
        with self.showing_errors(writes=True), session.changing_verdicts():
            session.reload_verdicts()
            if session.verdict_snapshot != shown:
                raise RobolensError("Nothing was done, because the verdicts have just changed. Look again.")
            self._writing.start(write, then=lambda _: session.reload_verdicts())


def _findings_with_buttons(review: "Review") -> Iterator[tuple[Finding, tuple[str, Callable[[], object]]]]:
    """Each finding that needs a decision, with the label of its button and the write that it starts."""
    if unresolved := review.unresolved:
        first, *others = unresolved
        details = [*first.details, *(each.text for each in others)]
        if stale := {mark.episode: replace(mark, note="") for mark in review.stale if mark.changes_copy}:
            details.append(f"Under the old ids: {marks_text(stale)}.")
        details += dict.fromkeys(f"In {each.path}." for each in unresolved)
        remedy = "Mark again what needs it, then set this aside. Until then nothing is exported."
        finding = replace(first, details=tuple(details), remedy=remedy, action=None)
        yield finding, ("Set aside", review.clear_stale)
    if published := review.published:
        removals = pluralize(
            sum(m.removes_frames for m in published.values()), "drop or trim", "drops or trims"
        )
        text = f"The publisher gave verdicts on {pluralize(len(published), 'episode')} ({removals})."
        text += " They count only once you adopt them."
        yield Finding("published_verdicts", "note", text), ("Adopt", review.adopt)
    for finding in review.findings:
        if finding.check == "public_notes":
            yield replace(finding, remedy=None, action=None), ("Move the notes out", review.move_notes)
