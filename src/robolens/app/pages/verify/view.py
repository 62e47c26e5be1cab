"""The Verify view: what differs from the source and why, and each episode beside its source."""

from functools import partial
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.jobs import Work
from robolens.app.pages.verify.comparison_clip import comparison_clip
from robolens.app.pages.verify.form import VerifyForm, introduction_html
from robolens.app.pages.verify.table import content_width, failures_first, outcome_table
from robolens.app.player.clip import Clip
from robolens.app.player.player import Player
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint
from robolens.demo import cached_recording, is_cached_demo
from robolens.formats.opening import reopen_dataset
from robolens.verification.conversion import short_name
from robolens.verification.result import EpisodeOutcome, Verification
from robolens.verification.verify import open_source, verify, why_not_converted

_DiskState = tuple[bool, Fingerprint]

# The fade shows that more findings lie below.
_SCROLLING = {
    "max-height": "218px",
    "overflow-y": "auto",
    "scrollbar-width": "thin",
    "padding-bottom": "20px",
    "mask-image": "linear-gradient(to top, transparent, black 20px)",
}


class VerifyView(View):
    """Compares the session's dataset with its source: the path `raw`, or the one typed in the page.

    Each press of the button opens both again. When either changes on disk, they are compared again.

    Attributes:
        shown: The episode in the player.
    """

    def __init__(self, session: Session, raw: str | Path | None = None, **params: Any) -> None:
        super().__init__(session, **params)
        self.form = VerifyForm(self._start)
        self.player = Player(sizing_mode="stretch_width", styles={"flex": "1 0 440px"})
        self.result: Verification | None = None
        self.shown: EpisodeOutcome | None = None
        self._request: tuple[Path | None, dict[str, Any]] | None = None  # the source's path and the options
        self._verifying = session.shared_job("Verifying", self._plan)
        self._loading, self._source_poll = self.job("Reading the episode"), self.poll()
        self._introduction = ClickableHTML()
        self._findings = FindingList(self, styles=_SCROLLING)
        self._table = pn.Column(**FILL)
        self._title = markup.html(align="center")
        self._camera = pn.widgets.RadioButtonGroup(margin=0)
        self._report = pn.Row(
            pn.Column(self._findings, styles={"flex": "1 1 0", "min-width": "320px"}, **FILL),
            self._table,
            styles={"gap": "24px", "flex": "none"},
            **FILL,
        )
        self._player_area = pn.Column(
            pn.Row(self._title, self._camera, styles={"flex": "none"}, **FILL),
            self.player,
            styles={"gap": "6px", "flex": "1 0 auto"},
            **FILL,
        )
        self._layout = pn.Column(
            self.form,
            self.alert,
            self.status(self._verifying, self._loading),
            self._introduction,
            self._report,
            self._player_area,
            styles={"gap": "10px", "height": "var(--rl-view-height, 760px)", "min-height": "min-content"},
            **FILL,
        )
        self.on_other_dataset(self._forget_request)
        self.watch(self._verifying.invalidate, "dataset")
        self.on_input(self._on_camera, self._camera)
        self.watch_results(self._show_result, self._verifying)
        self.watch(self._show_introduction, "dataset")
        self._show_introduction()
        if raw is not None:
            self.form.folder.value = str(raw)
            self._start()

    def __panel__(self) -> pn.Column:
        return self._layout

    def choose(self, outcome: EpisodeOutcome) -> None:
        """Open that episode in the player, at its first bad frame and on a camera that is at fault."""
        assert self.result
        self.shown = None  # so that choosing the camera loads nothing yet
        cameras = {key: source_key for source_key, key in self.result.conversion.cameras.items()}
        if faulty := [cameras[each.column] for each in outcome.mismatches if each.column in cameras]:
            self._camera.value = faulty[0]
        self.shown = outcome
        self._load(outcome.first_bad_frame or 0)

    def close(self) -> None:
        self.player.close()
        super().close()
        self._verifying.clear()

    def _forget_request(self) -> None:
        self._request = None
        self.show_message()

    def _show_introduction(self) -> None:
        dataset, link = self.session.dataset, ""
        refusal = why_not_converted(dataset)
        self.form.button.disabled = self.form.folder.disabled = refusal is not None
        if dataset.root and is_cached_demo(dataset.root):
            link = self._introduction.link_to(
                "Try it on the demo's recording", partial(self._start, demo=True)
            )
        command = self.session.command_line(["verify", "RAW", "DATASET"])
        html = markup.muted(refusal) if refusal else introduction_html(command, link)
        self._introduction.show_markup(html)

    def _start(self, demo: bool = False) -> None:
        with self.showing_errors():
            self._request = None
            self._verifying.clear()
            folder = None if demo else self.session.access.readable(self.form.folder.value or "")
            keys = {"state_key": self.session.state_key, "action_key": self.session.action_key}
            self._request = folder, self.form.options() | keys
            self._verifying.invalidate()

    def _plan(self) -> Work | None:
        request, dataset = self._request, self.session.dataset
        return request and partial(self._verify, dataset, *request)

    def _verify(
        self, dataset: Dataset, path: Path | None, options: dict[str, Any]
    ) -> tuple[Verification, _DiskState]:
        """The result, and the state of the source that it is about. Without a `path`, that is the demo's."""
        dataset.require_unchanged()
        converted = reopen_dataset(dataset)  # an open dataset remembers where its videos were
        source = open_source(path or cached_recording())
        if path and source.root:
            self.session.access.readable(source.root)  # it may have been found beside the typed path
        state = _disk_state(source)
        return verify(source, converted, **options), state

    def _show_result(self) -> None:
        result, state = self._verifying.value or (None, None)
        self._loading.clear()
        self._source_poll.stop()
        self.result, self.shown = result, None
        self.player.load(None)
        self._introduction.visible, self._report.visible = result is None, result is not None
        self._player_area.visible = False
        if result is None:
            return
        self._source_poll.start(partial(_disk_state, result.raw), self._on_source_changed, seen=state)
        summary = markup.message(result.summary, "ok" if result.ok else "error")
        self._findings.show_findings(result.findings, above=summary, links=lambda finding: "")
        cameras = {short_name(key): key for key in result.conversion.cameras}
        self._camera.param.update(
            options=cameras, value=next(iter(cameras.values()), None), visible=len(cameras) > 1
        )
        table = outcome_table(result, self.showing_errors()(self.choose))
        styles = {"flex": f"0 1 {content_width(table)}px", "min-width": "0"}
        self._table.param.update(objects=[table], styles=styles)
        for row, outcome in enumerate(failures_first(result)):
            if outcome.episode is not None and outcome.source:
                table.selection = [row]
                self.choose(outcome)
                break

    def _on_source_changed(self) -> None:
        name = self.result.raw.format_label if self.result and self.result.raw.is_recording else "source"
        self.session.notice = f"The {name} changed on disk, so it is compared again.", "note"
        self._verifying.invalidate()

    def _on_camera(self) -> None:
        if self.shown:
            self._load(self.player.frame)

    def _load(self, frame: int) -> None:
        assert self.result and self.shown
        episode, folder = self.shown.episode, self.shown.folder
        self._player_area.visible = True
        self.player.visible = episode is not None and folder is not None
        if folder is None or episode is None:
            self._loading.clear()
            self.player.load(None)
            title = f"Episode {episode} has no source" if folder is None else f"No episode holds {folder}"
            self._title.object = markup.heading(title, "so there is nothing to compare")
            return
        first = self.shown.first_bad_frame
        aside = f"against {folder} of the source" + ("" if first is None else f", first bad at frame {first}")

        def play(clip: Clip) -> None:
            self._title.object = markup.heading(f"Episode {episode}", aside)
            self.player.load(clip, frame=frame)

        self._loading.start(partial(comparison_clip, self.result, self.shown, self._camera.value), play)


def _disk_state(source: Dataset) -> _DiskState:
    """Whether the source's rows or metadata have changed, and the present state of its pictures."""
    return source.has_changed(), Fingerprint.take(source.fingerprint.root, source.other_files())
