"""Keeps the desk in step with a session."""

from dataclasses import asdict
from typing import Any

import panel as pn
import param

from robolens.app.components.markup import FILL
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.review import commands, listing
from robolens.app.pages.review.desk import Desk
from robolens.app.pages.review.joints import JointGroup, joint_groups, whereabouts
from robolens.app.pages.review.marking import Marking
from robolens.app.pages.review.screen import Programme, Screen
from robolens.app.pages.review.worklist import Worklist
from robolens.app.session import Session
from robolens.app.view import View
from robolens.errors import RobolensError
from robolens.verdicts.marks import VerdictConflictError


class ReviewView(View):
    """The ranked episodes, the player, and verdicts by keyboard."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.desk = Desk(self._run, sizing_mode="stretch_width", styles={"flex": "1 0 440px"})
        self._screen = Screen(session, self.desk, self._draw)
        self._marking = Marking(session, on_saved=lambda: self._finish({}))
        self._groups: tuple[JointGroup, ...] = ()
        self._opening = 0  # counts the datasets opened, since an id can mean another episode in the next
        self._command: str | None = None  # the id of the one being carried out
        self._reply: dict[str, Any] = {}
        self._review: object = None
        self._chunks = pn.Column(sizing_mode="stretch_width", margin=(12, 0, 0, 0), visible=False)
        screen, saving = self._screen, self._marking.saving
        self._ranking_status = pn.Row(self.status(session.ranking), **FILL)
        self._mse_status = pn.Row(self.status(session.mse), visible=False, **FILL)
        self._layout = pn.Column(
            *(self.alert, self._ranking_status, self._mse_status, self.status(session.verdicts)),
            *(self.subview(VerdictNotices), self.desk, self._chunks),
            styles={"height": "var(--rl-view-height, 760px)", "min-height": "min-content"},
            **FILL,
        )
        self._work = Worklist(session)
        self._start_over()
        self.watch(self._list, "dataset", "selected")
        self.watch(self._show, "episode", "frame", "focus")
        self.watch(self._playhead_rested, "frame", of=self.desk)
        # Not `watch`: the browser waits for the reply even while this view is hidden.
        self._watchers.append(saving.param.watch(self._saving_failed, "error"))
        self.watch(self._report_reading, "error", of=screen.reading)
        self.watch(self._report_reading, "error", of=screen.finding_usual)
        for result in (session.resolved_embodiment, session.ranking, session.mse, session.findings):
            self.watch(self._list, "value", "error", "cancelled", "outdated", of=result)
        self.watch_results(self._take_marks, session.verdicts)
        self._call(self._list)

    def __panel__(self) -> pn.Column:
        return self._layout

    def close(self) -> None:
        self.desk.close()  # the page may be gone by now, so nothing on it is changed
        super().close()

    @property
    def _episode(self) -> int | None:
        """The session's episode, and until it has one the first in the queue."""
        return self._work.queue.beside(None) if self.session.episode is None else self.session.episode

    def _start_over(self) -> None:
        before, self._work = self._work, Worklist(self.session)
        if before.dataset.root == self._work.dataset.root:  # it was only opened again
            self._work.choices = before.choices
        self._commands = commands.Commands(self._work, self._marking)
        self._opening += 1
        self._review = None
        self._screen.clear()
        self._listed: tuple[object, ...] = ()
        self._place: tuple[Any, ...] = (None, 0, None)  # the episode, frame and focus that the player has
        self._paged: int | None = None
        self.desk.param.update(filters={}, heading={}, selection=[])
        self._show_table({})
        self._chunks.visible = "action_chunk" in self.session.dataset.features
        if self._chunks.visible and not self._chunks.objects:
            from robolens.app.pages.review.action_chunk import ChunkView

            self._chunks.append(self.subview(ChunkView))

    def _run(self, id: str, name: str, arguments: dict[str, Any]) -> None:
        """Carry out a command from the browser, and reply once all that it writes is on disk."""
        self._command = id
        outcome: dict[str, Any] = {"failed": True}
        with self.showing_errors(writes=True):
            if arguments.pop("dataset") != self._opening or self.session.dataset is not self._work.dataset:
                raise RobolensError("That was not done or saved: the dataset was opened again meanwhile.")
            if not self._marking.saving.running:
                self.session.reload_verdicts()  # another tab may have marked since
            self._commands.at_end = False
            try:
                with param.parameterized.batch_call_watchers(self.session):
                    if name in commands.NAMES:
                        getattr(self._commands, name)(**arguments)
                outcome = {"ended": self._commands.at_end}
            except VerdictConflictError as error:
                outcome = {"conflict": {"text": str(error), "marks": list(map(asdict, error.marks.values()))}}
        if not self._marking.saving.running or "ended" not in outcome:
            self._finish(outcome)

    def _saving_failed(self, event: Any) -> None:
        if error := self._marking.saving.error:
            self.show_message(error)
            self._finish({"failed": True})

    def _finish(self, outcome: dict[str, Any]) -> None:
        if self._command is None:
            return
        self._reply, self._command = {"id": self._command, **outcome}, None
        try:
            self._list()
        finally:
            self._show_table(self.desk.table)

    def _list(self) -> None:
        """Bring the queue up to date with the session's results, and then all that follows from it."""
        session = self.session
        if session.dataset is not self._work.dataset:
            self._start_over()
        if not (session.resolved_embodiment.value or session.resolved_embodiment.error):
            return
        work, ranked = self._work, session.dataset.has_episodes
        source = session.mse if work.choices.order == "mse" else session.ranking
        self._ranking_status.visible, self._mse_status.visible = ranked, source is session.mse
        for result in (session.ranking, source) if ranked else ():
            result.request()
        results = (session.resolved_embodiment, session.ranking, source, session.findings)
        inputs = (*(result.value for result in results), work.choices, session.selected)
        if inputs != self._listed:
            self._listed, self._paged = inputs, None
            self._groups = joint_groups(session.dataset, session.resolved_embodiment.value)
            work.rebuild()
            self.desk.filters = listing.filters(work)
        if self._commands.from_top and not source.running and len(work.queue):
            self._commands.start_from_top()
        self._show()

    def _take_marks(self) -> None:
        if self.session.dataset is not self._work.dataset:
            self._start_over()
        review = self.session.verdicts.value
        self._work.marks = {} if review is None else dict(review.marks_as_opened)
        self._work.published = {} if review is None else dict(review.published)
        if review is not self._review:
            self._review = review
            self._marking.forget()
            if self._work.choices.verdict:
                self._work.rebuild()
        self._show()

    def _show(self) -> None:
        session, work, chosen = self.session, self._work, self._commands
        if not self._listed or session.dataset is not work.dataset or self._command:
            return
        episode = self._episode
        if episode != self._paged:
            if session.episode is not None and self._paged is not None:
                chosen.from_top = False  # someone has picked an episode meanwhile
            if not chosen.from_top:
                work.turn_to(episode)
            self._paged = episode
        self.desk.selection = sorted(work.ticked)
        self._show_table(listing.table(work, episode))

        def programme(id: int | None) -> Programme | None:
            other = None if chosen.other == id else chosen.other
            return None if id is None else Programme(work.dataset, id, other, self._groups)

        self._screen.load(programme(episode), programme(work.queue.beside(episode)), chosen.shows_usual)
        self._draw()

    def _show_table(self, table: dict[str, Any]) -> None:
        unreadable = bool(self._screen.reading.error) and self._screen.wanted == table.get("current")
        self.desk.table = table | {"dataset": self._opening, "reply": self._reply, "unreadable": unreadable}

    def _draw(self) -> None:
        session, work, chosen, desk = self.session, self._work, self._commands, self.desk
        if not self._screen.shown or (episode := self._screen.shown.episode) != self._episode:
            return
        # While the player is moved from here, its frame is no news to the session.
        (_, frame, focus), self._place = self._place, (None, 0, None)
        before = desk.clip
        lags = session.ranking.value.lags if session.ranking.value else {}
        self._screen.draw(work.reasons.of(episode), lags, work.mark(episode).trim)
        assert desk.clip
        if (
            not before
            or before.serial != desk.clip.serial
            or (frame, focus) != (session.frame, session.focus)
        ):
            desk.go_to(session.frame, front=whereabouts(self._groups, session.focus))
        self._place = (episode, session.frame, session.focus)
        desk.heading = listing.heading(work, episode) | {
            "clip": desk.clip.serial,
            "other": chosen.other,
            "usual": chosen.shows_usual,
            "canUndo": self._marking.can_undo,
        }
        reason, chosen.reason = chosen.reason, None
        for index, band in enumerate(desk.clip.bands):
            if band.label == reason:
                desk.go_to(band.frames[0] if band.frames else session.frame, band=index)
                break

    def _playhead_rested(self) -> None:
        episode, _, focus = self._place
        if episode is not None and episode == self._episode:
            # Beside a longer episode, the playhead can pass this one's end.
            frame = min(self.desk.frame, self._work.dataset.episodes[episode].length - 1)
            self._place, self._commands.from_top = (episode, frame, focus), False
            self.session.param.update(episode=episode, frame=frame)

    def _report_reading(self) -> None:
        self._show_table(self.desk.table)
        if error := self._screen.reading.error or self._screen.finding_usual.error:
            self.show_message(error)
