"""The line that says how far the look at the pictures is, and asks before anything is downloaded."""

from functools import partial
from html import escape
from typing import Any

import param

from robolens.app.components.clickable import ClickableHTML
from robolens.app.session import Session
from robolens.app.view import View
from robolens.embeddings.encoder import DEFAULT_MODEL, DEFAULT_MODEL_SIZE

LINE_CSS = """
.line { display: flex; flex-wrap: wrap; gap: 2px 12px; align-items: baseline; font-size: 12px; }
.line > .link:last-child { margin-top: 0; }
progress { width: 64px; margin-right: 8px; }
"""


class PictureStatus(View):
    """Showing it starts the look. It is hidden where there is nothing to say."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self._pass, self._job = session.pictures, session.pictures.job
        self._layout = ClickableHTML(stylesheets=[LINE_CSS], visible=False, styles={"flex": "none"})
        self.follow(self._show)

    @param.depends(
        *(f"_job.{name}" for name in ("value", "running", "progress", "error", "cancelled", "outdated"))
    )
    def _show(self) -> None:
        line, job, dataset = self._layout, self._job, self.session.dataset
        parts = []

        def offer(text: str, label: str, **values: bool) -> None:
            action = partial(self._pass.param.update, **values) if values else job.invalidate
            parts.append(f'<span class="muted">{escape(text)}</span>{line.link_to(label, action, label)}')

        if job.running:
            done, total = job.progress
            amount = f' value="{done}" max="{total}"' if total else ""
            parts.append(f'<span class="muted"><progress{amount}></progress>{escape(job.label)}…</span>')
            parts.append(line.link_to("Stop", job.cancel, "stop"))
        elif job.error or job.cancelled:
            offer(f"The pictures were not looked at. {job.error}", "Look again")
        elif dataset.cameras and dataset.has_episodes and not self._pass.is_wanted:
            offer("The pictures were not looked at.", "Look now", is_wanted=True)
        elif job.value and not self.session.read_only:
            if model := job.value.missing_model:
                size = f" ({DEFAULT_MODEL_SIZE})" * (model == DEFAULT_MODEL)
                text = "The pictures were compared by colour alone. A pretrained encoder sees more."
                if self._pass.may_download_model:
                    offer("The encoder could not be downloaded, so colour alone was used.", "Try again")
                else:
                    offer(text, f"Download {model}{size}", may_download_model=True)
            if job.value.ranking.pictures.lacks_downloads and not self._pass.may_download_videos:
                offer("Some videos are still on the Hub.", "Download the videos", may_download_videos=True)
        line.show_markup(f'<div class="line" role="status">{"".join(parts)}</div>' if parts else "")
        line.visible = bool(parts)
