"""The strip that shows the progress and the errors of jobs."""

from collections.abc import Sequence
from html import escape

import panel as pn

from robolens.app.components import markup
from robolens.app.components.fields import button
from robolens.app.jobs import Job, SharedJob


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
        self._button = button("", self._on_click, align="center", color="light")
        self._row = pn.Row(self._text, self._button, styles=markup.IN_SIGHT, **markup.FILL)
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

    def _on_click(self) -> None:
        if any(job.running for job in self.jobs):
            for job in self.jobs:
                job.cancel()
            return
        for result in self._interrupted_jobs():
            result.invalidate()

    def _interrupted_jobs(self) -> list[SharedJob]:
        results = (job for job in self.jobs if isinstance(job, SharedJob))
        return [each for each in results if each.cancelled or (each.error and each.files_changed)]
