"""What Review and the Gallery share: the queue of episodes, and the commands that the browser sends."""

from typing import Any

import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.picture_status import LINE_CSS, PictureStatus
from robolens.app.components.verdict_notices import VerdictNotices
from robolens.app.pages.review.commands import COMMAND_NAMES, ReviewCommands
from robolens.app.pages.review.episode_table import EpisodeTable
from robolens.app.pages.review.filters import QueueFilters
from robolens.app.pages.review.options import FILTERS, QUEUE_OPTIONS, ReviewOptions
from robolens.app.pages.review.verdict_writer import VerdictWriter
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.verdicts.marks import VerdictConflictError, task_texts_in


class QueueView(View):
    """A subclass builds its layout with `_filters` and `_notices`, and then calls `_start`.

    Attributes:
        queue: The session's order, filters and selection, which all such views share.
    """

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.queue = session.options_of(ReviewOptions)
        self._filters = QueueFilters(self.queue)
        self._writer = VerdictWriter(session, on_saved=lambda: self._finish_command({}))
        self._dataset_serial = 0  # counts the datasets opened, since an id can be another episode in the next
        self._command_id: str | None = None  # of the command that is running
        self._reply: dict[str, Any] = {}
        self._review: object = None
        self._ranking_status = markup.row(self.status(session.ranking))
        self._mse_status = markup.row(self.status(session.mse), visible=False)
        self._newer_order = ClickableHTML(stylesheets=[LINE_CSS], visible=False, styles={"flex": "none"})
        self._notices = [
            *(self.alert, self._ranking_status, self._mse_status, self.status(session.verdicts)),
            self.subview(VerdictNotices),
        ]
        # These come and go while the user works, so they lie below the rows and move none.
        self._footer = [self._newer_order, self.subview(PictureStatus)]

    def _start(self) -> None:
        session = self.session
        self._reset()
        # Not `self.watch`, or a hidden view would later undo what was selected since.
        self._watchers.append(session.param.watch(self._on_sent_to_review, "sent_to_review"))
        self._watchers.append(session.param.watch(lambda event: self._clear_selection(), "dataset"))
        # Not `self.watch`: the browser waits for the reply even while this view is hidden.
        self._watchers.append(self._writer.saving.param.watch(self._on_save_error, "error"))
        sources = (session.ranking, session.mse, session.findings, session.plugin_checks, session.success)
        for job in (session.resolved_embodiment, *sources):
            self.watch(self._update_queue, "value", "error", "running", "outdated", of=job)
        self.follow(self._update_marks, self._update_queue, self._on_selection_changed)

    def _show_queue(self) -> None:
        """Send the rows to the browser."""
        raise NotImplementedError

    def _send_reply(self) -> None:
        """Send `_command_state` to the browser, whatever else has failed."""
        raise NotImplementedError

    def _on_rebuilt(self) -> None:
        """The queue has new rows or findings."""

    @property
    def _command_state(self) -> dict[str, Any]:
        return {"dataset": self._dataset_serial, "reply": self._reply}

    @property
    def _is_ready(self) -> bool:
        return (
            bool(self._queue_inputs) and self.session.dataset is self._table.dataset and not self._command_id
        )

    def _reset(self) -> None:
        """Start again on the session's dataset."""
        self._table = EpisodeTable(self.session)
        self._commands = ReviewCommands(self._table, self._writer)
        self._dataset_serial += 1
        self._review = None
        self._queue_inputs: tuple[object, ...] = ()

    def _clear_selection(self) -> None:
        self.queue.ticked = frozenset()

    def _on_sent_to_review(self, event: Any) -> None:
        """What another page has picked must be listed with its reasons, and be what the next key acts on."""
        self._clear_selection()
        self.queue.take_latest_ranking()
        if self.session.selected:
            self.queue.restore({}, FILTERS)

    def _run_command(self, id: str, name: str, arguments: dict[str, Any]) -> None:
        """Run a command from the browser, and reply once all that it writes is on disk."""
        self._command_id = id
        outcome: dict[str, Any] = {"failed": True}
        with self.showing_errors(writes=True):
            is_same_dataset = self.session.dataset is self._table.dataset
            if arguments.pop("dataset") != self._dataset_serial or not is_same_dataset:
                raise RobolensError("That was not done or saved: the dataset was opened again meanwhile.")
            if not self._writer.saving.running:
                self.session.reload_verdicts()  # another tab may have given a verdict
            self._commands.at_end = False
            try:
                with param.parameterized.batch_call_watchers(self.session):
                    self._carry_out(name, arguments)
                outcome = {"ended": self._commands.at_end}
            except VerdictConflictError as error:
                outcome = {
                    "conflict": {"text": str(error), "marks": [m.to_dict() for m in error.marks.values()]}
                }
        if not self._writer.saving.running or "ended" not in outcome:
            self._finish_command(outcome)

    def _carry_out(self, name: str, arguments: dict[str, Any]) -> None:
        if name in COMMAND_NAMES:
            getattr(self._commands, name)(**arguments)

    def _on_save_error(self, event: Any) -> None:
        if error := self._writer.saving.error:
            self.show_message(error)
            self._finish_command({"failed": True})

    def _finish_command(self, outcome: dict[str, Any]) -> None:
        if self._command_id is None:
            return
        self._reply, self._command_id = {"id": self._command_id, **outcome}, None
        try:
            if self.active:
                self._update_queue()
        finally:
            self._send_reply()

    @param.depends(
        "session.dataset",
        "session.selected",
        *(f"queue.{name}" for name in (*QUEUE_OPTIONS, "shown_ranking")),
    )
    def _update_queue(self) -> None:
        """Bring the queue up to date with the session's results, and then the browser."""
        session = self.session
        if session.dataset is not self._table.dataset:
            self._reset()
        if not session.resolved_embodiment.is_done:
            return
        table, is_ranked = self._table, session.dataset.has_episodes
        source = session.mse if self.queue.order == "mse" else session.ranking
        self._ranking_status.visible, self._mse_status.visible = is_ranked, source is session.mse
        for job in (session.ranking, source, session.plugin_checks, session.success) if is_ranked else ():
            job.request()
        if not session.ranking.running:  # the queue needs the ranking first
            session.findings.request()
        jobs = [session.resolved_embodiment, session.ranking, source]
        jobs += [session.findings, session.plugin_checks, session.success]
        self._hold_ranking()
        pictures = session.pictures
        awaits_pictures = (
            pictures.is_wanted and session.dataset.cameras and not (table.ranking and table.ranking.pictures)
        )
        is_final = not any(job.running for job in jobs) and not awaits_pictures
        results = (table.ranking if job is session.ranking else job.value for job in jobs)
        inputs = (
            *results,
            is_final,
            *(getattr(self.queue, name) for name in QUEUE_OPTIONS),
            session.selected,
        )
        if inputs != self._queue_inputs:
            self._queue_inputs = inputs
            table.rebuild()
            self._filters.offer(table, is_final=is_final)
            self._on_rebuilt()
        self._show_queue()

    def _hold_ranking(self) -> None:
        """Keep the rows where they are when the pictures' reasons come, and offer the new order."""
        latest, shown, line = self.session.ranking.value, self.queue.shown_ranking, self._newer_order
        is_held = (
            latest and shown and latest is not shown and latest.by_numbers is (shown.by_numbers or shown)
        )
        is_held = (
            is_held and self.session.dispatch is not None and not self.queue.needs_pictures_of(shown, latest)
        )
        if not is_held:
            with param.parameterized.discard_events(self.queue):
                self.queue.shown_ranking = latest
            line.visible = False
            return
        more = len(set(latest.flagged) - set(shown.flagged))
        text = (
            f"The pictures flag {pluralize(more, 'more episode')}."
            if more
            else "The pictures flag no more episodes."
        )
        tone = "warning" if more else "note"
        link = line.link_to("Sort with the pictures", self.queue.take_latest_ranking, "sort")
        line.show_markup(f'<div class="line message {tone}" role="status"><span>{text}</span>{link}</div>')
        line.visible = True

    @param.depends("queue.ticked")
    def _on_selection_changed(self) -> None:
        self._show_queue()

    @param.depends("session.verdicts.value")
    def _update_marks(self) -> None:
        if self.session.dataset is not self._table.dataset:
            self._reset()
        review = self.session.verdicts.value
        texts_before = task_texts_in(self._table.marks)
        self._table.marks = {} if review is None else dict(review.marks_as_opened)
        self._table.published = {} if review is None else dict(review.published)
        if is_new := review is not self._review:
            self._review = review
            self._writer.forget_own_changes()
            if self.queue.verdict:
                self._table.rebuild()
        if self._queue_inputs and texts_before != task_texts_in(self._table.marks):
            self._filters.offer(self._table, is_final=False)
            if is_new and (self.queue.task or self.queue.task_contains):
                self._table.rebuild()
        self._on_marks_changed()
        self._show_queue()

    def _on_marks_changed(self) -> None:
        """The verdicts have changed."""
