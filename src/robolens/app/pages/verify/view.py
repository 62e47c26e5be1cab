"""The Verify view: what differs and why, and each episode beside its take."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import panel as pn

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.markup import FILL
from robolens.app.jobs import Work
from robolens.app.pages.verify.clips import compared_clip
from robolens.app.pages.verify.form import VerifyForm
from robolens.app.pages.verify.introduction import REFUSALS, introduction
from robolens.app.pages.verify.table import in_order, natural_width, outcome_table
from robolens.app.player.clip import Clip
from robolens.app.player.player import Player
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint
from robolens.demo import cached_recording, is_cached_demo
from robolens.formats.opening import reopen_dataset
from robolens.formats.yam import layout
from robolens.formats.yam.take import Take
from robolens.verification.result import EpisodeOutcome, Verification
from robolens.verification.verify import open_recording, verify

# The fade shows that more findings lie below.
_SCROLLING = {
    "max-height": "218px",
    "overflow-y": "auto",
    "scrollbar-width": "thin",
    "padding-bottom": "20px",
    "mask-image": "linear-gradient(to top, transparent, black 20px)",
}


@dataclass(frozen=True)
class _Verified:
    """A result, with both sides as they were opened for it."""

    result: Verification
    converted: Dataset
    takes: list[Take]
    recording_files: Fingerprint


class VerifyView(View):
    """Compares the session's dataset with a raw recording: `raw`, or the one typed in the page.

    Each press reads both afresh. When either changes on disk, the result goes and they are compared again.
    """

    def __init__(self, session: Session, raw: str | Path | None = None, **params: Any) -> None:
        super().__init__(session, **params)
        self.form = VerifyForm(self._start)
        self.player = Player(sizing_mode="stretch_width", styles={"flex": "1 0 440px"})
        self.result: Verification | None = None
        self.shown: EpisodeOutcome | None = None
        self._takes: dict[str, Take] = {}
        self._request: tuple[Path | None, dict[str, Any]] | None = None  # the last press: folder and options
        self._converted = session.dataset  # as it was opened for `result`
        self._verifying = session.shared_job("Verifying", self._plan)
        self._loading, self._recording_poll = self.job("Reading the episode"), self.poll()
        self._hint = ClickableHTML()
        self._findings = markup.html(styles=_SCROLLING)
        self._table = pn.Column(**FILL)
        self._title = markup.html(align="center")
        self._camera = pn.widgets.RadioButtonGroup(margin=0)
        self._report = pn.Row(
            pn.Column(self._findings, styles={"flex": "1 1 0", "min-width": "320px"}, **FILL),
            self._table,
            styles={"gap": "24px", "flex": "none"},
            **FILL,
        )
        self._stage = pn.Column(
            pn.Row(self._title, self._camera, styles={"flex": "none"}, **FILL),
            self.player,
            styles={"gap": "6px", "flex": "1 0 auto"},
            **FILL,
        )
        self._layout = pn.Column(
            self.form,
            self.alert,
            self.status(self._verifying, self._loading),
            self._hint,
            self._report,
            self._stage,
            styles={"gap": "10px", "height": "var(--rl-view-height, 760px)", "min-height": "min-content"},
            **FILL,
        )
        self.on_other_dataset(self._forget_request)
        self.watch(self._verifying.invalidate, "dataset")
        self.on_input(self._camera_chosen, self._camera)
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
        names = {key: name for name, key in self.result.conversion.cameras.items()}
        if faulty := [names[each.column] for each in outcome.mismatches if each.column in names]:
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
        self.form.button.disabled = self.form.folder.disabled = dataset.format in REFUSALS
        if is_cached_demo(dataset.root):
            link = self._hint.link_to("Try it on the demo's recording", partial(self._start, demo=True))
        self._hint.show_markup(introduction(dataset, link))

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

    def _verify(self, dataset: Dataset, folder: Path | None, options: dict[str, Any]) -> _Verified:
        """With no `folder`, against the demo's own recording."""
        dataset.require_unchanged()
        converted = reopen_dataset(dataset)  # an open dataset remembers where its videos were
        recording = open_recording(folder or cached_recording())
        if folder:
            self.session.access.readable(recording.root)  # it may have been found beside what was typed
        files = _recording_files(recording.root)
        return _Verified(verify(recording, converted, **options), converted, recording.takes, files)

    def _show_result(self) -> None:
        done: _Verified | None = self._verifying.value
        self._loading.clear()
        self._recording_poll.stop()
        self.result = self.shown = None
        self.player.load(None)
        self._hint.visible, self._report.visible, self._stage.visible = done is None, done is not None, False
        if done is None:
            return
        result = self.result = done.result
        self._converted, self._takes = done.converted, {take.folder.name: take for take in done.takes}
        look = partial(_recording_files, done.recording_files.root)
        self._recording_poll.start(look, self._recording_changed, seen=done.recording_files)
        summary = markup.message(result.summary, "ok" if result.ok else "error")
        self._findings.object = summary + "".join(map(markup.finding, result.findings))
        cameras = list(result.conversion.cameras)
        self._camera.param.update(options=cameras, value=next(iter(cameras), None), visible=len(cameras) > 1)
        table = outcome_table(result, self._row_chosen)
        room = {"flex": f"0 1 {natural_width(table)}px", "min-width": "0"}
        self._table.param.update(objects=[table], styles=room)
        paired = [(at, e) for at, e in enumerate(in_order(result)) if e.episode is not None and e.folder]
        if paired:
            table.selection = [paired[0][0]]
            self.choose(paired[0][1])

    def _recording_changed(self) -> None:
        self.session.notice = "The raw recording changed on disk, so it is compared again.", "note"
        self._verifying.invalidate()

    def _row_chosen(self, outcome: EpisodeOutcome) -> None:
        with self.showing_errors():
            self.choose(outcome)

    def _camera_chosen(self) -> None:
        if self.shown:
            self._load(self.player.frame)

    def _load(self, frame: int) -> None:
        assert self.result and self.shown
        episode, folder = self.shown.episode, self.shown.folder
        self._stage.visible = True
        self.player.visible = episode is not None and folder is not None
        if folder is None or episode is None:
            self._loading.clear()
            self.player.load(None)
            alone = f"No folder holds episode {episode}" if folder is None else f"No episode holds {folder}"
            self._title.object = markup.heading(alone, "so there is nothing to lay side by side")
            return
        first = self.shown.first_bad_frame
        aside = f"against folder {folder}" + ("" if first is None else f", first bad at frame {first}")

        def play(clip: Clip) -> None:
            self._title.object = markup.heading(f"Episode {episode}", aside)
            self.player.load(clip, frame=frame)

        sides = (self._converted, self.shown, self._takes[folder])
        self._loading.start(partial(compared_clip, *sides, self.result.conversion, self._camera.value), play)


def _recording_files(root: Path) -> Fingerprint:
    """The present state of every take, with its pictures."""
    return Fingerprint.take(root, layout.take_names(root))
