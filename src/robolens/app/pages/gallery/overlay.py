"""The Gallery's episodes on top of each other."""

from collections.abc import Callable
from functools import partial
from html import escape
from typing import Any

import param

from robolens.app.components import markup
from robolens.app.jobs import Work
from robolens.app.session import Session
from robolens.app.theme import css
from robolens.app.view import View
from robolens.display import episodes_text, pluralize
from robolens.report.contact_sheet import Overlay
from robolens.report.evidence import data_url
from robolens.report.thumbnails import Thumbnails
from robolens.video.sampling import encode_jpeg

Inputs = tuple[Thumbnails, tuple[int, ...], int, float]
"""The pictures, the episodes with one view, the number of listed episodes, and the moment."""


class OverlayView(View):
    """`inputs` gives None while the overlay is not shown."""

    def __init__(self, session: Session, inputs: Callable[[], Inputs | None], **params: Any) -> None:
        super().__init__(session, **params)
        self._inputs, self._drawn = inputs, None
        self._job = session.shared_job("Laying the pictures on top of each other", self._plan)
        self._figures = markup.html(stylesheets=[css("overlay")])
        self._layout = markup.column(self.status(self._job), self._figures, visible=False)
        self.follow(self._show)

    def refresh(self) -> None:
        """Draw it again if its inputs have changed."""
        inputs = self._inputs()
        self._layout.visible = inputs is not None
        if inputs != self._drawn:
            self._drawn = inputs  # type: ignore[assignment]
            self._job.invalidate()

    def _plan(self) -> Work | None:
        return self._drawn and partial(_figures_html, *self._drawn)

    @param.depends("_job.value")
    def _show(self) -> None:
        self._figures.object = self._job.value or ""


def _figures_html(thumbnails: Thumbnails, ids: tuple[int, ...], listed: int, moment: float) -> str:
    overlay = Overlay.of(thumbnails, ids, moment)
    count = f"{overlay.episodes:,} of " * (overlay.episodes < listed) + pluralize(listed, "episode")
    moved = f" The camera moved, so these are {episodes_text(ids)}." * (len(ids) < listed)
    halves = [
        (
            "What was there",
            count,
            overlay.objects,
            f"All that differs from the usual picture, in its own colours.{moved}",
        ),
        (
            "How often",
            "",
            overlay.heat,
            f'Grey: always the same. 1<i class="scale"></i>{overlay.most:,} episodes or more.',
        ),
    ]
    figures = (
        f"<figure>{markup.heading(title, aside)}"
        f'<img alt="{escape(title)}" src="{data_url(encode_jpeg(picture, 90))}">'
        f'<p class="muted">{legend}</p></figure>'
        for title, aside, picture, legend in halves
    )
    return f'<div class="halves">{"".join(figures)}</div>'
