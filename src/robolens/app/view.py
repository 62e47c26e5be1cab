"""What every view of a session has: background work with progress, errors in place, and an end."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import partial
from html import escape
from typing import Any, TypeVar

import panel as pn
import param

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.job_status import JobStatus
from robolens.app.components.notebook_output import show_when_connected
from robolens.app.jobs import Job, Poll, SharedJob, describe_error
from robolens.app.session import Session
from robolens.app.theme import use_design
from robolens.findings import Finding

Part = TypeVar("Part", bound="View")


class View(pn.viewable.Viewer):
    """A subclass builds its layout once, returns it from `__panel__`, and updates it in place."""

    active = param.Boolean(default=True, doc="Whether it is in sight. A hidden view catches up when shown.")
    in_explorer = param.Boolean(
        doc="Whether it stands in the explorer, which tells of an unfit embodiment itself."
    )

    def __init__(self, session: Session, **params: Any) -> None:
        use_design()
        super().__init__(**params)
        self.session = session
        self.alert = markup.html(visible=False)
        self._watchers: list[Any] = []
        self._jobs: list[Job] = []
        self._polls: list[Poll] = []
        self._parts: list[View] = []
        self._adjusting = False
        self._overdue: dict[Callable[[], object], None] = {}
        self.param.watch(self._catch_up, "active")
        session.on_close(self.close)

    def watch(self, callback: Callable[[], object], *names: str, of: Any = None) -> None:
        """Call `callback()` when one of these parameters of the session, or of `of`, changes."""
        source = self.session if of is None else of
        self._watchers.append(source.param.watch(lambda *events: self._call(callback), list(names)))

    def on_input(self, callback: Callable[[], object], *widgets: Any) -> None:
        """Call `callback()` when one of these widgets gets another value, unless the view is `adjusting`."""

        def changed(event: Any) -> None:
            if not self._adjusting:
                self._call(callback)

        self._watchers += [widget.param.watch(changed, "value") for widget in widgets]

    @contextmanager
    def setting_widgets(self) -> Iterator[None]:
        """A block in which the view sets its own widgets, which is no input."""
        before, self._adjusting = self._adjusting, True
        try:
            yield
        finally:
            self._adjusting = before

    def subview(self, kind: type[Part]) -> Part:
        """A view within this one, which is hidden and closed with it."""
        view = kind(self.session, active=self.active, in_explorer=self.in_explorer)
        self._parts.append(view)
        return view

    def watch_results(self, callback: Callable[[], object], *results: SharedJob) -> None:
        """Have these results computed, and call `callback()` now and whenever one's value changes.

        A value is None while it is being computed, and when it has failed or was cancelled.
        """
        for result in results:
            self.watch(result.request, "outdated", of=result)
            self._call(result.request)
        for result in results:
            self.watch(callback, "value", of=result)
        self._call(callback)

    def on_other_dataset(self, callback: Callable[[], object]) -> None:
        """Call `callback()` when the session moves to another dataset, but not when it reopens its own."""
        root = self.session.dataset.root

        def changed() -> None:
            nonlocal root
            if root != self.session.dataset.root:
                root = self.session.dataset.root
                callback()

        self.watch(changed, "dataset")

    def job(self, label: str, *, writes: bool = False) -> Job:
        """A line of background work of this view's own. Give `writes` if it writes files."""
        self._jobs.append(self.session.job(label, writes=writes))
        return self._jobs[-1]

    def poll(self) -> Poll:
        """A repeated look at the disk of this view's own."""
        self._polls.append(self.session.poll())
        return self._polls[-1]

    def notice_banner(self) -> ClickableHTML:
        """The banner that says what has changed on disk. A page or a notebook cell shows it once."""
        banner = ClickableHTML(
            margin=(0, 0, 12, 0), styles={"position": "sticky", "top": "0", "z-index": "20"}
        )
        self.watch(partial(show_notice, banner, self.session), "notice")
        show_notice(banner, self.session)
        return banner

    def status(self, *jobs: Job) -> JobStatus:
        """A strip with these jobs' progress and a Cancel button, or their errors. Empty when all is well."""
        status = JobStatus(jobs, self.session.resolved_embodiment if self.in_explorer else None)
        for job in status.jobs:
            self.watch(status.refresh, "running", "progress", "error", "cancelled", of=job)
        return status

    def show_message(self, text: str = "", tone: str = "error", below: str = "") -> None:
        """Show `text` in `alert` over the markup `below`, or hide that. `tone` is a severity or `ok`."""
        content = markup.message(text, tone) + below if text else ""
        self.alert.param.update(object=content, visible=bool(text))

    @contextmanager
    def showing_errors(self, *, writes: bool = False) -> Iterator[None]:
        """Clear `alert`, and show there any error that the block raises. For what a user sets off."""
        self.show_message()
        try:
            yield
        except Exception as error:
            self.session.reopen_after(error)
            self.show_message(describe_error(error, writes))

    def prefill(self, finding: Finding) -> None:
        """Set the controls for `finding.action`, whose button has opened this page. It starts no write."""

    def close(self) -> None:
        """Stop watching and working. A subclass that holds decoders or files extends this."""
        while self._watchers:
            watcher = self._watchers.pop()
            watcher.inst.param.unwatch(watcher)
        self._overdue.clear()
        while self._jobs:
            self._jobs.pop().clear()
        while self._polls:
            self._polls.pop().stop()
        while self._parts:
            self._parts.pop().close()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return show_when_connected(*self._in_cell())._repr_mimebundle_(include, exclude)

    def _in_cell(self) -> list[pn.viewable.Viewable]:
        """What a notebook cell shows of this view."""
        return [self.notice_banner(), self.__panel__()]

    def _call(self, callback: Callable[[], object]) -> None:
        if not self.active:
            self._overdue[callback] = None
            return
        try:
            callback()
        except Exception as error:
            self.show_message(describe_error(error))

    def _catch_up(self, event: Any) -> None:
        for part in self._parts:
            part.active = self.active
        while self.active and self._overdue:
            callback = next(iter(self._overdue))
            del self._overdue[callback]
            self._call(callback)


def show_notice(banner: ClickableHTML, session: "Session") -> None:
    """Put the session's notice in `banner`. It can be dismissed unless the dataset cannot be shown."""
    text, tone = session.notice or ("", "")
    dismiss = (
        ""
        if session.disk.is_outdated
        else banner.link_to("Dismiss", lambda: setattr(session, "notice", None))
    )
    role = "alert" if tone == "error" else "status"
    banner.show_markup(
        f'<p class="message notice {tone}" role="{role}"><span>{escape(text)}</span>{dismiss}</p>'
    )
    banner.visible = bool(text)
