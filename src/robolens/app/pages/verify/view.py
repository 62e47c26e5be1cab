"""The Verify view: what differs from the source and why, and each episode beside its source."""

from functools import partial
from pathlib import Path
from typing import Any

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.fields import buttons_field
from robolens.app.components.findings import FindingList
from robolens.app.components.markup import FILL
from robolens.app.components.tables import least_widths
from robolens.app.jobs import Work
from robolens.app.pages.verify.comparison_clip import comparison_clip
from robolens.app.pages.verify.form import VerifyForm, VerifyOptions, introduction_html
from robolens.app.pages.verify.table import failures_first, outcome_table
from robolens.app.player.clip import Clip
from robolens.app.player.player import Player
from robolens.app.session import Session
from robolens.app.view import View
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import Fingerprint
from robolens.demo import cached_recording, is_cached_demo
from robolens.errors import RobolensError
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
    """Compares the session's dataset with its source.

    Each press of the button opens both again. When either changes on disk, they are compared again.

    Attributes:
        shown: The episode in the player.
    """

    options_class = VerifyOptions
    options: VerifyOptions

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.form = VerifyForm(self.options, self._submit)
        self.player = Player(sizing_mode="stretch_width", styles={"flex": "1 0 440px"})
        self.result: Verification | None = None
        self.shown: EpisodeOutcome | None = None
        self._loaded: tuple[object, ...] = ()
        self._verifying = session.shared_job("Verifying", self._plan)
        self._loading, self._source_poll = self.job("Reading the episode"), self.poll()
        self._introduction = ClickableHTML()
        self._findings = FindingList(self, styles=_SCROLLING)
        self._table = pn.Column(**FILL)
        self._title = markup.html(align="center")
        self._camera = buttons_field(self.options.param.camera, show_label=False)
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
        self.follow(self._show_introduction, self._compare_again, self._show_result, self._show_episode)

    def close(self) -> None:
        self.player.close()
        super().close()
        self._verifying.clear()

    @param.depends("session.dataset")
    def _show_introduction(self) -> None:
        dataset, link = self.session.dataset, ""
        refusal = why_not_converted(dataset)
        self.form.button.disabled = self.form.source.widget.disabled = refusal is not None
        if dataset.root and is_cached_demo(dataset.root):
            link = self._introduction.link_to(
                "Try it on the demo's recording",
                partial(self.options.param.update, source="", demo_recording=True),
            )
        command = self.session.command_line(["verify", "RAW", "DATASET"])
        html = markup.muted(refusal) if refusal else introduction_html(command, link)
        self._introduction.show_markup(html)

    def _submit(self) -> None:
        if not (self.options.source.strip() or self.options.demo_recording):
            self.options.report("source", "No path is given. Type one.")
        elif not self._verifying.running:  # a typed path has just started it
            self._compare_again()

    @param.depends(
        *(
            "session.dataset",
            "session.state_key",
            "session.action_key",
            "options.source",
            "options.demo_recording",
        ),
        *("options.array", "options.action_shift", "options.tolerance", "options.samples", "options.cameras"),
    )
    def _compare_again(self) -> None:
        self._verifying.invalidate()

    def _plan(self) -> Work | None:
        session, options, typed = self.session, self.options, self.options.source.strip()
        is_demo = options.demo_recording and session.dataset.root and is_cached_demo(session.dataset.root)
        try:
            path = session.access.readable(typed) if typed else None
        except RobolensError as error:
            options.report("source", str(error))
            return None
        if (arguments := options.arguments()) is None or not (path or is_demo):
            return None
        keys = {"state_key": session.state_key, "action_key": session.action_key}
        return partial(self._verify, session.dataset, path, arguments | keys)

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

    @param.depends("_verifying.value")
    def _show_result(self) -> None:
        result, state = self._verifying.value or (None, None)
        self._loading.clear()
        self._source_poll.stop()
        self.result, self.shown, self._loaded = result, None, ()
        self.player.load(None)
        self._introduction.visible, self._report.visible = result is None, result is not None
        self._player_area.visible = False
        if result is None:
            return
        self._source_poll.start(partial(_disk_state, result.raw), self._on_source_changed, seen=state)
        summary = markup.message(result.summary, "ok" if result.ok else "error")
        self._findings.show_findings(result.findings, above=summary, links=lambda finding: "")
        table = self._rows = outcome_table(result, self._choose)
        width = sum(least_widths(table.value, table.titles).values())
        styles = {"flex": f"0 1 {width + 4}px", "min-width": "0"}
        self._table.param.update(objects=[table], styles=styles)
        self._show_episode()

    def _choose(self, outcome: EpisodeOutcome) -> None:
        if outcome.episode is not None and outcome.source:
            self._loaded = ()
            self.options.restore({"episode": outcome.episode}, ["episode", "camera"])
            self._show_episode()
        else:
            self._show_unmatched(outcome)

    @param.depends("options.episode", "options.camera")
    def _show_episode(self) -> None:
        """At its first bad frame, and on a camera that is at fault."""
        if (result := self.result) is None:
            return
        options, rows = self.options, failures_first(result)
        matched: dict[int | None, EpisodeOutcome] = {
            each.episode: each for each in rows if each.episode is not None and each.source
        }
        is_wrong = options.episode is not None and options.episode not in matched
        options.report("episode", f"Episode {options.episode} has no source to compare with." * is_wrong)
        if not (outcome := matched.get(options.episode) or next(iter(matched.values()), None)):
            return
        cameras = result.conversion.cameras
        faulty = [key for each in outcome.mismatches for key in cameras if cameras[key] == each.column]
        options.offer(
            "camera", {short_name(key): key for key in cameras}, next(iter([*faulty, *cameras]), None)
        )
        before, self._loaded = self._loaded, (outcome.episode, options.camera)
        if before != self._loaded:
            self._camera.visible, self._rows.selection = len(cameras) > 1, [rows.index(outcome)]
            self._load(
                outcome, self.player.frame if before[:1] == self._loaded[:1] else outcome.first_bad_frame or 0
            )

    def _on_source_changed(self) -> None:
        name = self.result.raw.format_label if self.result and self.result.raw.is_recording else "source"
        self.session.notice = f"The {name} changed on disk, so it is compared again.", "note"
        self._verifying.invalidate()

    def _show_unmatched(self, outcome: EpisodeOutcome) -> None:
        episode, folder = outcome.episode, outcome.folder
        self.shown, self._loaded = outcome, ()
        self._loading.clear()
        self.player.load(None)
        self._player_area.visible, self.player.visible = True, False
        title = f"Episode {episode} has no source" if folder is None else f"No episode holds {folder}"
        self._title.object = markup.heading(title, "so there is nothing to compare")

    def _load(self, outcome: EpisodeOutcome, frame: int) -> None:
        assert self.result
        self.shown, first = outcome, outcome.first_bad_frame
        self._player_area.visible = self.player.visible = True
        aside = f"against {outcome.folder} of the source" + (
            "" if first is None else f", first bad at frame {first}"
        )

        def play(clip: Clip) -> None:
            self._title.object = markup.heading(f"Episode {outcome.episode}", aside)
            self.player.load(clip, frame=frame)

        self._loading.start(partial(comparison_clip, self.result, outcome, self.options.camera), play)


def _disk_state(source: Dataset) -> _DiskState:
    """Whether the source's rows or metadata have changed, and the present state of its pictures."""
    return source.has_changed(), Fingerprint.take(source.fingerprint.root, source.other_files())
