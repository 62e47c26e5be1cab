"""The list of verdicts, and the forms in which other tools read them."""

import json
from dataclasses import replace
from functools import partial
from io import BytesIO
from typing import TYPE_CHECKING, Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.fields import download_button
from robolens.app.components.findings import FindingList
from robolens.app.components.markup import VERDICT_TONES
from robolens.app.components.tables import Table
from robolens.app.components.verdict_notices import VerdictNotices, findings_without_notice, published_label
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.handover import delete_command, warn_of_lost_edits
from robolens.verdicts.review import Review

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["episode", "verdict", "frames kept", "note", "new task"]
_MAX_IDS_SHOWN = 300


class VerdictList(View):
    """A click on a tile or a row opens its episode in the player."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._tiles = ClickableHTML()
        self.table = Table(10)
        self.csv = download_button("Verdicts as CSV", self._csv, filename="verdicts.csv")
        self.ids = download_button("Kept ids as JSON", self._ids, filename="kept.json")
        self._findings, self._kept_episodes = FindingList(self), FindingList(self)
        self._notes_location = markup.html()
        self._listing = self.job("Listing the kept episodes")
        self._none = markup.html(markup.muted("None yet. Keep, drop and trim episodes in Review."))
        self._downloads = markup.row(self.csv, self.ids, gap=8)
        self._layout = markup.column(
            self._findings,
            self.alert,
            self.status(session.verdicts),
            self.subview(VerdictNotices),
            self._none,
            self._tiles,
            self.table,
            self._notes_location,
            self._kept_episodes,
            self._downloads,
            gap=12,
        )
        self.watch(self._show_kept_episodes, "value", "error", of=self._listing)
        self.follow(self._show)

    @param.depends("session.verdicts.value")
    def _show(self) -> None:
        review: Review | None = self.session.verdicts.value
        marks, published = (review.marks_as_opened, review.published) if review else ({}, {})
        frame = _verdicts_frame(review)
        self.table.show_rows(frame, lambda row: self._open(int(frame.episode[row])), selectable=False)
        self._show_tiles(review)
        resolved = bool(review and not review.unresolved)
        self.csv.visible, self.ids.visible = resolved and bool(marks), resolved
        heading = markup.heading("Verdicts", f"on {pluralize(len(marks), 'episode')}" if marks else "")
        self._none.visible = bool(review and not marks and not published)
        self._findings.show_findings(findings_without_notice(self.session), above=heading)
        self._notes_location.visible = any(mark.note for mark in marks.values())
        self._notes_location.object = markup.muted(f"Notes are kept in {review.notes_path}") if review else ""
        self._list_kept_episodes()

    def _list_kept_episodes(self) -> None:
        """This runs in the background, because the ids are given only after every file has been checked."""
        review = self.session.verdicts.value
        if review and not review.unresolved:
            self._listing.start(partial(_describe_kept_episodes, review))
        else:
            self._listing.clear()

    def _show_kept_episodes(self) -> None:
        sections, findings = self._listing.value or ([], [])
        if self._listing.error:
            sections = [markup.message(self._listing.error)]
        style = "display:grid;gap:6px;margin:12px 0"
        html = "".join(f'<section style="{style}">{each}</section>' for each in sections)
        self._kept_episodes.show_findings([replace(each, action=None) for each in findings], above=html)

    def _show_tiles(self, review: Review | None) -> None:
        """A tile for every episode in the colour of its verdict, unless there are too many."""
        ids = self.session.dataset.episodes if review and review.dataset.has_episodes else {}
        marks, tiles = review.marks_as_opened if review else {}, []
        for id in ids if len(ids) <= _MAX_IDS_SHOWN else ():
            verdict = marks[id].verdict if id in marks else None
            link = self._tiles.link_to(str(id), partial(self._open, id), (self.session.dataset.cache_key, id))
            tiles.append(
                f'<span class="{VERDICT_TONES.get(verdict, "")}" '
                f'title="{verdict or "undecided"}">{link}</span>'
            )
        self._tiles.visible = bool(tiles)
        self._tiles.show_markup(f'<div class="tiles">{"".join(tiles)}</div>')

    def _open(self, episode: int) -> None:
        with self.showing_errors():
            self.session.go_to(episode)

    def _csv(self) -> BytesIO:
        # The byte-order mark tells Excel that it is UTF-8.
        return BytesIO(self.session.verdicts.wait().to_csv().encode("utf-8-sig"))

    def _ids(self) -> BytesIO:
        return BytesIO(json.dumps(self.session.verdicts.wait().kept).encode())


def _verdicts_frame(review: Review | None) -> "pd.DataFrame":
    import pandas as pd

    own = [(mark, mark.verdict or "") for mark in review.marks_as_opened.values()] if review else []
    published = [(m, f"publisher: {published_label(m)}") for m in review.published.values()] if review else []
    rows = [
        (m.episode, verdict, f"{m.trim[0]} to {m.trim[1]}" if m.trim else "", m.note, m.task)
        for m, verdict in own + published
    ]
    frame = pd.DataFrame(rows, columns=_COLUMNS).astype({"episode": int})
    return frame if any(row[-1] for row in rows) else frame.iloc[:, :-1]


def _describe_kept_episodes(review: Review) -> tuple[list[str], list[Finding]]:
    """HTML sections with the kept ids and the delete command, and a warning if they lose trims."""
    kept = review.kept
    shown = (
        markup.command(str(kept))
        if len(kept) <= _MAX_IDS_SHOWN
        else markup.muted("Too many to show: download them below.")
    )
    parts = [markup.heading("Kept episodes", "for a trainer's list of episodes") + shown]
    if len(kept) < len(review.dataset.episodes):
        try:
            command = markup.command(delete_command(review))
            command += markup.muted("It rebuilds stats.json its own way, so run robolens norm on its output.")
        except RobolensError as error:
            command = markup.muted(str(error))
        parts.append(markup.heading("Delete with LeRobot") + command)
    return parts, warn_of_lost_edits(review.marks_as_opened.values())
