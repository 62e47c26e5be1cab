"""Trims for all episodes at once. They are verdicts: stored, shown in Review, and undone like any other."""

from collections.abc import Callable
from functools import partial
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.fields import Field, button
from robolens.app.options import Options
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import episodes_text, pluralize
from robolens.errors import RobolensError
from robolens.verdicts.marks import with_narrower_trims
from robolens.verdicts.review import Review


class _Ends(Options):
    first = param.Integer(None, label="Cut first")
    last = param.Integer(None, label="Cut last")


class TrimForm(View):
    """Each trim only narrows an earlier one, and leaves a dropped episode alone."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.ends, self._saving = _Ends(), self.job("Saving trims", writes=True)
        self._changed: tuple[int, ...] = ()
        beside = {"margin": (20, 0, 0, 0)}
        self.trim_all = button("Trim all", self._trim_all, **beside)
        self.suggested = button("No trims suggested", self._accept_suggested, **beside)
        self.undo = button(
            "Undo", partial(self._start, Review.undo, "Took back the trims of"), color="light", **beside
        )
        fields = (
            Field(each, layout={"width": 90}, placeholder="frames")
            for each in map(self.ends.param.__getitem__, _Ends.names())
        )
        controls = markup.row(
            *fields, self.trim_all, self.suggested, self.undo, gap=8, styles={"flex-wrap": "wrap"}
        )
        heading = markup.html(markup.heading("Trim every episode", "Stored as verdicts"))
        self._layout = markup.column(heading, controls, self.status(self._saving), self.alert, gap=6)
        self.watch(self._show, "running", of=self._saving)
        self.follow(self._show)

    @param.depends("session.verdicts.value", "session.ranking.value")
    def _show(self) -> None:
        session, review = self.session, self.session.verdicts.value
        self._layout.visible = session.dataset.has_episodes and not session.read_only
        trims = {each.episode: each.trim for each in session.ranking.value or () if each.trim}
        count = len(with_narrower_trims(review.marks_as_opened, trims)) if review else 0
        is_busy = review is None or self._saving.running
        self.trim_all.disabled = self.undo.disabled = is_busy
        self.suggested.param.update(
            label=f"Accept {pluralize(count, 'suggested trim')}", visible=bool(count), disabled=is_busy
        )
        self.undo.visible = bool(review and self._changed and review.last_changed == self._changed)

    def _trim_all(self) -> None:
        first, last = self.ends.first or 0, self.ends.last or 0
        if min(first, last) < 0 or not (first or last):
            self.show_message("Give the number of frames to cut from the start, from the end, or both.")
        else:
            self._start(partial(_trim_kept, first, last), "Trimmed")

    def _accept_suggested(self) -> None:
        self._start(partial(Review.accept_trims, ranking=self.session.ranking.value or ()), "Trimmed")

    def _start(self, change: Callable[[Review], tuple[int, ...]], verb: str) -> None:
        def finish(ids: tuple[int, ...]) -> None:
            self._changed = () if change is Review.undo else ids
            self.session.reload_verdicts()
            self._show()
            self.show_message(f"{verb} {pluralize(len(ids), 'episode')}.", "ok")

        if not self._saving.running:
            with self.showing_errors(writes=True), self.session.changing_verdicts() as review:
                self._saving.start(partial(change, review), then=finish)


def _trim_kept(first: int, last: int, review: Review) -> tuple[int, ...]:
    episodes = review.dataset.episodes
    trims = {id: (first, episodes[id].length - 1 - last) for id in review.kept}
    if short := [id for id, (start, end) in trims.items() if start >= end]:
        raise RobolensError(f"Nothing would be left of {episodes_text(short)}. Cut less, or mark them drop.")
    return review.narrow_trims(trims)
