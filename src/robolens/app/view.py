"""`View`, the base class of every page's content, and the progress strip for its jobs."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from html import escape
from typing import Any, TypeVar

import panel as pn
import param

from robolens.app.catalog import dataset_id
from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.app.event_loop import show_when_connected
from robolens.app.jobs import Job, Poll, SharedJob, describe_error
from robolens.app.session import Session
from robolens.app.theme import use_design
from robolens.findings import Finding

Subview = TypeVar("Subview", bound="View")


class JobStatus(pn.viewable.Viewer):
    """Progress and a Cancel button while a job, or one that it depends on, runs. Afterwards its error.

    The error of the job `shown_elsewhere` is not repeated for the jobs that fail because of it.
    """

    def __init__(self, jobs: Sequence[Job], shown_elsewhere: Job | None = None) -> None:
        super().__init__()
        self._own, self._shown_elsewhere = jobs, shown_elsewhere
        dependencies = [job.depends_on for job in jobs if isinstance(job, SharedJob) and job.depends_on]
        self.jobs = list(dict.fromkeys([*jobs, *dependencies]))
        self._text = markup.html(align="center")
        self._button = pn.widgets.Button(margin=0, align="center", color="light", on_click=self._on_click)
        self._row = pn.Row(self._text, self._button, margin=(4, 0), sizing_mode="stretch_width")
        self.refresh()

    def __panel__(self) -> pn.Row:
        return self._row

    def refresh(self) -> None:
        """Show the jobs as they are now."""
        running = [job for job in self.jobs if job.running]
        cancelled = [job for job in self.jobs if job.cancelled]
        known = self._shown_elsewhere and self._shown_elsewhere.error
        errors = dict.fromkeys(job.error for job in self._own if job.error and job.error != known)
        lines = list(map(markup.message, errors))
        if running:
            done, total = running[0].progress
            amount = f' value="{done}" max="{total}"' if total else ""
            lines.append(f'<p class="muted"><progress{amount}></progress>{escape(running[0].label)}…</p>')
        elif cancelled:
            lines.append(markup.muted(f"{cancelled[0].label} was cancelled."))
        self._text.object = "".join(lines)
        has_button = bool(running or self._interrupted_jobs())
        self._button.param.update(label="Cancel" if running else "Run again", visible=has_button)
        self._row.visible = bool(lines)

    def _on_click(self, event: Any) -> None:
        if any(job.running for job in self.jobs):
            for job in self.jobs:
                job.cancel()
            return
        for result in self._interrupted_jobs():
            result.invalidate()

    def _interrupted_jobs(self) -> list[SharedJob]:
        results = (job for job in self.jobs if isinstance(job, SharedJob))
        return [each for each in results if each.cancelled or (each.error and each.files_changed)]


class View(pn.viewable.Viewer):
    """A subclass builds its `_layout` once, and updates it in place.

    Attributes:
        alert: The pane for `show_message`. The subclass puts it in its layout.
    """

    _layout: Any

    active = param.Boolean(default=True, doc="Whether it is shown. A hidden view is updated later.")
    in_explorer = param.Boolean(doc="Whether it is in the explorer, which has tabs and shows shared errors.")

    def __init__(self, session: Session, **params: Any) -> None:
        use_design()
        super().__init__(**params)
        self.session = session
        self.alert = markup.html(visible=False)
        self._watchers: list[Any] = []
        self._jobs: list[Job] = []
        self._polls: list[Poll] = []
        self._subviews: list[View] = []
        self._setting_widgets = False
        self._deferred: dict[Callable[[], object], None] = {}
        self.param.watch(self._run_deferred, "active")
        session.on_close(self.close)

    def __panel__(self) -> Any:
        return self._layout

    def watch(self, callback: Callable[[], object], *names: str, of: Any = None) -> None:
        """Call `callback()` when one of these parameters of the session, or of `of`, changes."""
        source = self.session if of is None else of
        self._watchers.append(source.param.watch(lambda *events: self._call(callback), list(names)))

    def on_input(self, callback: Callable[[], object], *widgets: Any) -> None:
        """Call `callback()` when one of these widgets gets another value, except in `setting_widgets`."""

        def changed(event: Any) -> None:
            if not self._setting_widgets:
                self._call(callback)

        self._watchers += [widget.param.watch(changed, "value") for widget in widgets]

    @contextmanager
    def setting_widgets(self) -> Iterator[None]:
        """A block in which the view sets its own widgets, without calling the `on_input` callbacks."""
        before, self._setting_widgets = self._setting_widgets, True
        try:
            yield
        finally:
            self._setting_widgets = before

    def subview(self, kind: type[Subview]) -> Subview:
        """A view within this one, which is hidden and closed with it."""
        view = kind(self.session, active=self.active, in_explorer=self.in_explorer)
        self._subviews.append(view)
        return view

    def watch_results(self, callback: Callable[[], object], *results: SharedJob) -> None:
        """Request these jobs, and call `callback()` now and whenever the value of one changes.

        A value is None while it is being computed, and if the job failed or was cancelled.
        """
        for result in results:
            self.watch(result.request, "outdated", of=result)
            self._call(result.request)
        for result in results:
            self.watch(callback, "value", of=result)
        self._call(callback)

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

    def notice_banner(self) -> ClickableHTML:
        """The banner that says what has changed on disk. A page or a notebook cell shows it once."""
        session, sticky = self.session, {"position": "sticky", "top": "0", "z-index": "20"}
        banner = ClickableHTML(margin=(0, 0, 12, 0), styles=sticky)

        def show() -> None:
            text, tone = session.notice or ("", "")
            dismiss = banner.link_to("Dismiss", partial(session.param.update, notice=None))
            role = "alert" if tone == "error" else "status"
            content = f"<span>{escape(text)}</span>{'' if session.disk.is_outdated else dismiss}"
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

    @contextmanager
    def showing_errors(self, *, writes: bool = False) -> Iterator[None]:
        """Clear `alert`, and show there any error that the block raises. Use it around a user's action."""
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
        self._deferred.clear()
        while self._jobs:
            self._jobs.pop().clear()
        while self._polls:
            self._polls.pop().stop()
        while self._subviews:
            self._subviews.pop().close()

    def _repr_mimebundle_(self, include: Any = None, exclude: Any = None) -> Any:
        return show_when_connected(*self._cell_content())._repr_mimebundle_(include, exclude)

    def _cell_content(self) -> list[pn.viewable.Viewable]:
        """What a notebook cell shows of this view."""
        return [self.notice_banner(), self.__panel__()]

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
