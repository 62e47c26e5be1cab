"""The strip that says how background work is going."""

from collections.abc import Sequence
from html import escape
from typing import Any

import panel as pn

from robolens.app.components import markup
from robolens.app.jobs import Job, SharedJob


class JobStatus(pn.viewable.Viewer):
    """Progress and a Cancel button while a job, or one that it awaits, runs. Afterwards its error, if any.

    The error of `told` stands elsewhere on the page, and is not repeated for the jobs that fail by it.
    """

    def __init__(self, jobs: Sequence[Job], told: Job | None = None) -> None:
        super().__init__()
        self._own, self._told = jobs, told
        awaited = [job.awaits for job in jobs if isinstance(job, SharedJob) and job.awaits]
        self.jobs = list(dict.fromkeys([*jobs, *awaited]))
        self._text = markup.html(align="center")
        self._button = pn.widgets.Button(margin=0, align="center", color="light", on_click=self._press)
        self._row = pn.Row(self._text, self._button, margin=(4, 0), sizing_mode="stretch_width")
        self.refresh()

    def __panel__(self) -> pn.Row:
        return self._row

    def refresh(self) -> None:
        """Show the jobs as they are now."""
        running = [job for job in self.jobs if job.running]
        cancelled = [job for job in self.jobs if job.cancelled]
        errors = dict.fromkeys(job.error for job in self._own if job.error)
        lines = [markup.message(error) for error in errors if not (self._told and error == self._told.error)]
        if running:
            done, total = running[0].progress
            amount = f' value="{done}" max="{total}"' if total else ""
            lines.append(f'<p class="muted"><progress{amount}></progress>{escape(running[0].label)}…</p>')
        elif cancelled:
            lines.append(markup.muted(f"{cancelled[0].label} was cancelled."))
        resumable = bool(self._interrupted())
        self._text.object = "".join(lines)
        self._button.param.update(
            label="Cancel" if running else "Run again", visible=bool(running) or resumable
        )
        self._row.visible = bool(lines)

    def _press(self, event: Any) -> None:
        if any(job.running for job in self.jobs):
            for job in self.jobs:
                job.cancel()
            return
        for result in self._interrupted():
            result.invalidate()

    def _interrupted(self) -> list[SharedJob]:
        results = (job for job in self.jobs if isinstance(job, SharedJob))
        return [each for each in results if each.cancelled or (each.error and each.files_changed)]
