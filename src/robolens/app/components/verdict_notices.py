"""Banners for what needs the user's decision about the verdicts, each with its button."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from html import escape
from typing import TYPE_CHECKING, Any

import panel as pn

from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.markup import FILL
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import counted
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.marks import Mark, marks_text

if TYPE_CHECKING:
    from robolens.verdicts.review import Review


def published_label(mark: Mark) -> str:
    """One word for a publisher's mark."""
    return mark.verdict or ("trim" if mark.trim else "note")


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
        self._lines = ClickableHTML()
        self._writing = self.job("Saving verdicts", writes=True)
        self._layout = pn.Column(self._lines, self.alert, styles={"gap": "6px", "flex": "none"}, **FILL)
        self.watch(lambda: self.show_message(self._writing.error), "error", of=self._writing)
        self.watch_results(self._show, session.verdicts)

    def __panel__(self) -> pn.Column:
        return self._layout

    def _show(self) -> None:
        review: Review | None = self.session.verdicts.value
        lines = self._notices(review) if review else []
        self._lines.show_markup("".join(lines))
        self._lines.visible = bool(lines)
        self.show_message()

    def _notices(self, review: "Review") -> list[str]:
        lines = []
        if unresolved := review.unresolved:
            text = " ".join(each.text for each in unresolved)
            if stale := {
                mark.episode: replace(mark, note="") for mark in review.stale if mark.removes_frames
            }:
                text += f" Under the old ids: {marks_text(stale)}."
            text += " Mark again what needs it, then set this aside. Until then nothing is exported."
            files = ", ".join(dict.fromkeys(str(each.path) for each in unresolved))
            lines.append(self._notice(text, "warning", "Set aside", review.clear_stale, files))
        if published := review.published:
            removals = counted(
                sum(mark.removes_frames for mark in published.values()), "drop or trim", "drops or trims"
            )
            text = f"The publisher gave verdicts on {counted(len(published), 'episode')} ({removals}). "
            lines.append(
                self._notice(f"{text}They count only once you adopt them.", "note", "Adopt", review.adopt)
            )
        for found in review.findings:
            if found.check == "public_notes":
                move = "Move the notes out"
                lines.append(self._notice(found.text, "note", move, review.move_notes, str(found.path)))
        return lines

    def _notice(self, text: str, tone: str, label: str, write: Callable[[], object], title: str = "") -> str:
        button = "" if self.session.read_only else self._lines.link_to(label, partial(self._start, write))
        words = f'<span title="{escape(title)}">{escape(text)}</span>'
        return f'<p class="message notice {tone}" role="status" style="margin-bottom:8px">{words}{button}</p>'

    def _start(self, write: Callable[[], object]) -> None:
        session, shown = self.session, self.session.verdict_snapshot
        if self._writing.running:
            return
        with self.showing_errors(writes=True), session.changing_verdicts():
            session.reload_verdicts()
            if session.verdict_snapshot != shown:
                raise RobolensError("Nothing was done, because the verdicts have just changed. Look again.")
            self._writing.start(write, then=lambda _: session.reload_verdicts())
