"""The Review page's view."""

from typing import Any

import panel as pn
import param

from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.components.verdict_notices import findings_without_notice
from robolens.app.pages.review.episode_loader import EpisodeLoader, EpisodeRequest, usual_pictures
from robolens.app.pages.review.options import ReviewOptions
from robolens.app.pages.review.plot_groups import PlotGroup, find_joint, group_joints
from robolens.app.pages.review.queue_view import QueueView
from robolens.app.pages.review.review_desk import ReviewDesk
from robolens.app.player.player import Player
from robolens.app.session import Session
from robolens.display import pluralize
from robolens.findings import Finding, Findings

_NO_POSITION = (None, 0, None)


class ReviewView(QueueView):
    """The ranked episodes beside the player, with verdicts by keyboard."""

    options_class = ReviewOptions
    options: ReviewOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.player = Player(sizing_mode="stretch_width", styles={"flex": "1 1 0", "min-height": "0"})
        self.desk = ReviewDesk(
            self._run_command,
            player=self.player,
            filters=pn.panel(self._filters),
            styles={"flex": "1 0 440px"},
            **FILL,
        )
        self._loader = EpisodeLoader(session, self.player, self._draw)
        self._groups: tuple[PlotGroup, ...] = ()
        self._action_chunk = pn.Column(sizing_mode="stretch_width", margin=(12, 0, 0, 0), visible=False)
        self._dataset_findings = FindingList(self, margin=(6, 0, 0, 0), styles={"flex": "none"})
        self._layout = pn.Column(
            *(*self._notices, self.desk, self._action_chunk, self._dataset_findings, *self._footer),
            styles={"height": "var(--rl-view-height, 760px)", "min-height": "min-content"},
            **FILL,
        )
        for job in (self._loader.reading, self._loader.finding_usual_path):
            self.watch(self._show_read_error, "error", of=job)
        self._start()
        self.follow(self._show_episode, self._on_playhead_moved)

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
    def _episode(self) -> int | None:
        """The session's episode, or the first in the queue while the session has none."""
        return self._table.episode_after(None) if self.session.episode is None else self.session.episode

    def _reset(self) -> None:
        super()._reset()
        self._loader.clear()
        self._position: tuple[Any, ...] = _NO_POSITION  # the episode, frame and focus that the player has
        self._paged_to: int | None = None
        self.desk.param.update(heading={}, selection=[])
        self._send_table({})
        self._action_chunk.visible = "action_chunk" in self.session.dataset.features
        if self._action_chunk.visible and not self._action_chunk.objects:
            from robolens.app.pages.review.action_chunk import ActionChunkView

            self._action_chunk.append(self.subview(ActionChunkView))

    def _send_reply(self) -> None:
        self._send_table(self.desk.table)

    def _on_rebuilt(self) -> None:
        self._paged_to = None
        self._groups = group_joints(self.session.dataset, self.session.resolved_embodiment.value)
        self._show_dataset_findings()

    def _on_marks_changed(self) -> None:
        self._show_dataset_findings()

    def _show_queue(self) -> None:
        source = self.session.mse if self.options.order == "mse" else self.session.ranking
        if self._queue_inputs and self._commands.start_from_top and not source.running:
            self._commands.move_to(self._table.episode_after(None))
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
        if not self._is_ready:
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
            if id is None:
                return None
            usual = usual_pictures(table.findings.of_episode(id)) if other is None else ()
            return EpisodeRequest(table.dataset, session.disk.latest, id, other, self._groups, usual)

        self._loader.load(request(episode), request(table.episode_after(episode)), self.options.usual_path)
        self._draw()

    def _send_table(self, table: dict[str, Any]) -> None:
        failed = self._loader.reading.error and self._loader.request
        unreadable = bool(failed and failed.episode == table.get("current"))
        self.desk.table = table | self._command_state | {"unreadable": unreadable}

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
