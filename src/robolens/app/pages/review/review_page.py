"""The Review page's view."""

from dataclasses import asdict
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.components.verdict_notices import VerdictNotices, findings_without_notice
from robolens.app.pages.review.commands import COMMAND_NAMES, ReviewCommands
from robolens.app.pages.review.episode_loader import EpisodeLoader, EpisodeRequest
from robolens.app.pages.review.episode_table import EpisodeTable
from robolens.app.pages.review.filters import QueueFilters
from robolens.app.pages.review.options import FILTERS, QUEUE_OPTIONS, ReviewOptions
from robolens.app.pages.review.plot_groups import PlotGroup, find_joint, group_joints
from robolens.app.pages.review.review_desk import ReviewDesk
from robolens.app.pages.review.verdict_writer import VerdictWriter
from robolens.app.player.player import Player
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.verdicts.marks import VerdictConflictError

_NO_POSITION = (None, 0, None)


class ReviewView(View):
    """The ranked episodes beside the player, with verdicts by keyboard."""

    options_class = ReviewOptions
    options: ReviewOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.player = Player(sizing_mode="stretch_width", styles={"flex": "1 1 0", "min-height": "0"})
        self._filters = QueueFilters(self.options)
        self.desk = ReviewDesk(
            self._run_command,
            player=self.player,
            filters=pn.panel(self._filters),
            styles={"flex": "1 0 440px"},
            **FILL,
        )
        self._loader = EpisodeLoader(session, self.player, self._draw)
        self._writer = VerdictWriter(session, on_saved=lambda: self._finish_command({}))
        self._groups: tuple[PlotGroup, ...] = ()
        self._dataset_serial = 0  # counts the datasets opened, since an id can be another episode in the next
        self._command_id: str | None = None  # of the command that is running
        self._reply: dict[str, Any] = {}
        self._review: object = None
        self._action_chunk = pn.Column(sizing_mode="stretch_width", margin=(12, 0, 0, 0), visible=False)
        self._dataset_findings = FindingList(self, margin=(6, 0, 0, 0), styles={"flex": "none"})
        self._ranking_status = markup.row(self.status(session.ranking))
        self._mse_status = markup.row(self.status(session.mse), visible=False)
        self._layout = pn.Column(
            *(self.alert, self._ranking_status, self._mse_status, self.status(session.verdicts)),
            *(self.subview(VerdictNotices), self.desk, self._action_chunk, self._dataset_findings),
            styles={"height": "var(--rl-view-height, 760px)", "min-height": "min-content"},
            **FILL,
        )
        self._reset()
        self.watch(self._on_sent_here, "sent_to_review")
        # Not `self.watch`: the browser waits for the reply even while this view is hidden.
        self._watchers.append(self._writer.saving.param.watch(self._on_save_error, "error"))
        for job in (self._loader.reading, self._loader.finding_usual_path):
            self.watch(self._show_read_error, "error", of=job)
        for job in (session.resolved_embodiment, *self._queue_sources):
            self.watch(self._update_queue, "value", "error", "running", "outdated", of=job)
        self.follow(self._update_marks, self._update_queue, self._show_episode, self._on_playhead_moved)

    def prefill(self, finding: Finding) -> None:
        if ids := [id for id in finding.episodes if id in self.session.dataset.episodes]:
            self.session.review_episodes(ids)
            if len(ids) == 1:
                self.session.go_to_finding(ids[0], finding)
            else:  # so that one key gives the verdict to all of them
                self._table.select(ids, True)
                self._show_episode()

    def close(self) -> None:
        self.player.close()  # the browser tab may be closed by now, so no parameter is changed
        super().close()

    @property
    def _queue_sources(self) -> list[Any]:
        session = self.session
        return [session.ranking, session.mse, session.findings, session.plugin_checks]

    @property
    def _episode(self) -> int | None:
        """The session's episode, or the first in the queue while the session has none."""
        return self._table.episode_after(None) if self.session.episode is None else self.session.episode

    def _reset(self) -> None:
        """Start again on the session's dataset."""
        self._table = EpisodeTable(self.session)
        self._commands = ReviewCommands(self._table, self._writer)
        self._dataset_serial += 1
        self._review = None
        self._loader.clear()
        self._queue_inputs: tuple[object, ...] = ()
        self._position: tuple[Any, ...] = _NO_POSITION  # the episode, frame and focus that the player has
        self._paged_to: int | None = None
        self.desk.param.update(heading={}, selection=[])
        self._send_table({})
        self._action_chunk.visible = "action_chunk" in self.session.dataset.features
        if self._action_chunk.visible and not self._action_chunk.objects:
            from robolens.app.pages.review.action_chunk import ActionChunkView

            self._action_chunk.append(self.subview(ActionChunkView))

    def _on_sent_here(self) -> None:
        """What another page has picked must be listed, and must be what the next key acts on."""
        self._table.selection = set()
        if self.session.selected:
            self.options.restore({}, FILTERS)
        self._show_episode()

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
                    if name in COMMAND_NAMES:
                        getattr(self._commands, name)(**arguments)
                outcome = {"ended": self._commands.at_end}
            except VerdictConflictError as error:
                outcome = {"conflict": {"text": str(error), "marks": list(map(asdict, error.marks.values()))}}
        if not self._writer.saving.running or "ended" not in outcome:
            self._finish_command(outcome)

    def _on_save_error(self, event: Any) -> None:
        if error := self._writer.saving.error:
            self.show_message(error)
            self._finish_command({"failed": True})

    def _finish_command(self, outcome: dict[str, Any]) -> None:
        if self._command_id is None:
            return
        self._reply, self._command_id = {"id": self._command_id, **outcome}, None
        try:
            self._update_queue()
        finally:
            self._send_table(self.desk.table)

    @param.depends("session.dataset", "session.selected", *(f"options.{name}" for name in QUEUE_OPTIONS))
    def _update_queue(self) -> None:
        """Bring the queue up to date with the session's results, and then the table and the player."""
        session = self.session
        if session.dataset is not self._table.dataset:
            self._reset()
        if not session.resolved_embodiment.is_done:
            return
        table, is_ranked = self._table, session.dataset.has_episodes
        source = session.mse if table.options.order == "mse" else session.ranking
        self._ranking_status.visible, self._mse_status.visible = is_ranked, source is session.mse
        for job in (session.ranking, source, session.plugin_checks) if is_ranked else ():
            job.request()
        if not session.ranking.running:  # the queue needs the ranking first
            session.findings.request()
        jobs = (session.resolved_embodiment, session.ranking, source, session.findings, session.plugin_checks)
        is_final = not any(job.running for job in jobs)
        chosen = (getattr(self.options, name) for name in QUEUE_OPTIONS)
        inputs = (*(job.value for job in jobs), is_final, *chosen, session.selected)
        if inputs != self._queue_inputs:
            self._queue_inputs, self._paged_to = inputs, None
            self._groups = group_joints(session.dataset, session.resolved_embodiment.value)
            table.rebuild()
            self._filters.offer(table, is_final=is_final)
            self._show_dataset_findings()
        if self._commands.start_from_top and not source.running:
            self._commands.move_to(table.episode_after(None))
        self._show_episode()

    @param.depends("session.verdicts.value")
    def _update_marks(self) -> None:
        if self.session.dataset is not self._table.dataset:
            self._reset()
        review = self.session.verdicts.value
        self._table.marks = {} if review is None else dict(review.marks_as_opened)
        self._table.published = {} if review is None else dict(review.published)
        if review is not self._review:
            self._review = review
            self._writer.forget_own_changes()
            if self._table.options.verdict:
                self._table.rebuild()
        self._show_dataset_findings()
        self._show_episode()

    def _show_dataset_findings(self) -> None:
        """The findings that belong to no row of the queue, folded below the player."""
        session = self.session
        ranking, plugin_checks = session.ranking.value, session.plugin_checks.value
        findings = Findings(
            [
                *findings_without_notice(session),
                *(() if ranking is None else ranking.findings),
                *(each for each in (plugin_checks.findings if plugin_checks else ()) if not each.episodes),
            ]
        )
        if not findings:
            self._dataset_findings.show_findings([])
            return
        title = f"{pluralize(len(findings), 'finding')} on the whole dataset"
        summary = (
            f'<details class="folded-findings"><summary class="{findings[0].severity}">{title}</summary>'
        )
        self._dataset_findings.show_findings(findings, above=summary, below="</details>")

    @param.depends(
        "session.episode", "session.frame", "session.focus", "options.compare", "options.usual_path"
    )
    def _show_episode(self) -> None:
        session, table, commands = self.session, self._table, self._commands
        if not self._queue_inputs or session.dataset is not table.dataset or self._command_id:
            return
        if (compared := self.options.compare) is not None and compared not in table.dataset.episodes:
            self.options.compare = None
            self.options.report("compare", f"There is no episode {compared} to compare with.")
        episode = self._episode
        if episode != self._paged_to:
            if session.episode is not None and self._paged_to is not None:
                commands.start_from_top = False  # an episode was picked in the meantime
            if not commands.start_from_top:
                table.show_page_of(episode)
            self._paged_to = episode
        self.desk.selection = sorted(table.selection)
        self._send_table(table.describe_page(episode))

        def request(id: int | None) -> EpisodeRequest | None:
            other = None if self.options.compare == id else self.options.compare
            return (
                None
                if id is None
                else EpisodeRequest(table.dataset, session.disk.latest, id, other, self._groups)
            )

        self._loader.load(request(episode), request(table.episode_after(episode)), self.options.usual_path)
        self._draw()

    def _send_table(self, table: dict[str, Any]) -> None:
        failed = self._loader.reading.error and self._loader.request
        unreadable = bool(failed and failed.episode == table.get("current"))
        state = {"dataset": self._dataset_serial, "reply": self._reply, "unreadable": unreadable}
        self.desk.table = table | state

    def _draw(self) -> None:
        session, table, commands, player = self.session, self._table, self._commands, self.player
        if (episode := self._loader.loaded_episode) is None or episode != self._episode:
            return
        # While this method moves the player, its frame must not be copied back to the session.
        (_, frame, focus), self._position = self._position, _NO_POSITION
        serial_before = player.clip and player.clip.serial
        lags = session.ranking.value.lags if session.ranking.value else {}
        self._loader.draw(table.findings.of_episode(episode), lags, table.mark(episode).trim)
        assert player.clip
        if (serial_before, frame, focus) != (player.clip.serial, session.frame, session.focus):
            player.go_to(session.frame, front=find_joint(self._groups, session.focus))
        self._position = (episode, session.frame, session.focus)
        state = {"clip": player.clip.serial, "canUndo": self._writer.can_undo}
        self.desk.heading = table.describe_episode(episode) | state
        reason, commands.reason = commands.reason, None
        for index, band in enumerate(player.clip.bands):
            if band.label == reason:
                player.go_to(band.frames[0] if band.frames else session.frame, band=index)
                break

    @param.depends("player.frame")
    def _on_playhead_moved(self) -> None:
        episode, _, focus = self._position
        if episode is not None and episode == self._episode:
            # Beside a longer episode, the playhead can pass the end of this one.
            frame = min(self.player.frame, self._table.dataset.episodes[episode].length - 1)
            self._position, self._commands.start_from_top = (episode, frame, focus), False
            self.session.param.update(episode=episode, frame=frame)

    def _show_read_error(self) -> None:
        self._send_table(self.desk.table)
        if error := self._loader.reading.error or self._loader.finding_usual_path.error:
            self.show_message(error)
