"""`View`, the base class of every page's content."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from functools import cached_property, partial
from html import escape
from typing import Any, ClassVar, TypeVar

import panel as pn
import param

from robolens.app.catalog import dataset_id
from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.components.job_status import JobStatus
from robolens.app.event_loop import show_when_connected
from robolens.app.jobs import Job, Poll, SharedJob, describe_error
from robolens.app.options import Options
from robolens.app.session import EMBODIMENT_OPTIONS, Session
from robolens.app.theme import use_design
from robolens.findings import Finding

Subview = TypeVar("Subview", bound="View")


class View(pn.viewable.Viewer):
    """A subclass builds its `_layout` once, and updates it in the methods that it gives to `follow`.

    Attributes:
        options: The session's instance of `options_class`.
        alert: The pane for `show_message`. The subclass puts it in its layout.
    """

    options_class: ClassVar[type[Options]] = Options
    _layout: Any

    active = param.Boolean(default=True, doc="Whether it is shown. A hidden view is updated later.")
    embedded = param.Boolean(doc="Whether it is a part of another view.")
    in_explorer = param.Boolean(doc="Whether it is in the explorer, which has tabs and shows shared errors.")

    def __init__(self, session: Session, **params: Any) -> None:
        use_design()
        super().__init__(**params)
        self.session = session
        self.options: Any = session.options_of(self.options_class)
        self.alert = markup.html(visible=False, styles=markup.IN_SIGHT)
        self._watchers: list[Any] = []
        self._jobs: list[Job] = []
        self._polls: list[Poll] = []
        self._subviews: list[View] = []
        self._deferred: dict[Callable[[], object], None] = {}
        self.param.watch(self._run_deferred, "active")
        self.watch(self.clear_messages, *self.options.names(), of=self.options)
        self.watch(self.clear_messages, *EMBODIMENT_OPTIONS, "trainer")
        self.on_other_dataset(self.clear_messages)
        session.on_close(self.close)

    def __panel__(self) -> Any:
        return self._layout if self.embedded else show_when_connected(self.notice_banner, self._layout)

    def follow(self, *methods: Callable[[], object]) -> None:
        """Call each method now, and whenever a parameter that it `param.depends` on changes.

        To depend on the `value` of a `SharedJob` is to request it. A value is None while it is being
        computed, and if the job failed or was cancelled. A hidden view requests nothing.
        """
        for method in methods:
            names: dict[Any, list[str]] = {}
            for each in self.param.method_dependencies(method.__name__):
                names.setdefault(each.inst, []).append(each.name)
            for job in (each for each in names if isinstance(each, SharedJob) and "value" in names[each]):
                self.watch(job.request, "outdated", of=job)
                self._call(job.request)
            for owner in names:
                self.watch(method, *names[owner], of=owner)
            self._call(method)

    def watch(self, callback: Callable[[], object], *names: str, of: Any = None) -> None:
        """Call `callback()` when one of these parameters of the session, or of `of`, changes."""
        source = self.session if of is None else of
        # The precedence lets the session and the widgets see a change first.
        watcher = source.param.watch(lambda *events: self._call(callback), list(names), precedence=2)
        self._watchers.append(watcher)

    def subview(self, kind: type[Subview], *arguments: Any) -> Subview:
        """A view within this one, which is hidden and closed with it."""
        view = kind(self.session, *arguments, active=self.active, embedded=True, in_explorer=self.in_explorer)
        self._subviews.append(view)
        return view

    def on_other_dataset(self, callback: Callable[[], object]) -> None:
        """Call `callback()` when the session moves to another dataset, but not when it reopens its own."""
        last = dataset_id(self.session.dataset)

        def changed() -> None:
            nonlocal last
            if last != dataset_id(self.session.dataset):
                last = dataset_id(self.session.dataset)
                callback()

        self.watch(changed, "dataset")

    def job(self, label: str, *, writes: bool = False) -> Job:
        """A new `Job`, which stops when this view closes. Give `writes` if it writes files."""
        self._jobs.append(self.session.job(label, writes=writes))
        return self._jobs[-1]

    def poll(self) -> Poll:
        """A new `Poll`, which stops when this view closes."""
        self._polls.append(self.session.poll())
        return self._polls[-1]

    @cached_property
    def notice_banner(self) -> ClickableHTML:
        """The banner that says what has changed on disk. A page or a notebook cell shows it once."""
        session, sticky = self.session, {"position": "sticky", "top": "0", "z-index": "20"}
        banner = ClickableHTML(margin=(0, 0, 12, 0), styles=sticky)

        def show() -> None:
            text, tone = session.notice or ("", "")
            if session.disk.has_new_episodes:
                link = banner.link_to("Load them", session.reopen, key="load")
            else:
                link = banner.link_to("Dismiss", partial(session.param.update, notice=None))
            role = "alert" if tone == "error" else "status"
            content = f"<span>{escape(text)}</span>{'' if session.disk.is_outdated else link}"
            banner.show_markup(f'<p class="message notice {tone}" role="{role}">{content}</p>')
            banner.visible = bool(text)

        self.watch(show, "notice")
        show()
        return banner

    def status(self, *jobs: Job) -> JobStatus:
        """A strip with these jobs' progress and a Cancel button, or their errors. Otherwise it is hidden."""
        status = JobStatus(jobs, self.session.resolved_embodiment if self.in_explorer else None)
        for job in status.jobs:
            self.watch(status.refresh, "running", "progress", "error", "cancelled", of=job)
        return status

    def show_message(self, text: str = "", tone: str = "error", below: str = "") -> None:
        """Show `text` in `alert` over the markup `below`, or hide that. `tone` is a severity or `ok`."""
        markup.set_html(self.alert, markup.message(text, tone) + below if text else "")

    def clear_messages(self) -> None:
        """Remove what was said about the last action. It is called when an option changes."""
        self.show_message()
        for job in self._jobs:
            if job.writes and (job.error or job.cancelled):
                job.clear()

    @contextmanager
    def showing_errors(self, *, writes: bool = False) -> Iterator[None]:
        """Clear the messages, and show any error that the block raises. Use it around a user's action."""
        self.clear_messages()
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
        self._deferred.clear()
        while self._jobs:
            self._jobs.pop().clear()
        while self._polls:
            self._polls.pop().stop()
        while self._subviews:
            self._subviews.pop().close()

    def _call(self, callback: Callable[[], object]) -> None:
        if not self.active:
            self._deferred[callback] = None
            return
        try:
            callback()
        except Exception as error:
            self.show_message(describe_error(error))

    def _run_deferred(self, event: Any) -> None:
        for subview in self._subviews:
            subview.active = self.active
        while self.active and self._deferred:
            callback = next(iter(self._deferred))
            del self._deferred[callback]
            self._call(callback)
