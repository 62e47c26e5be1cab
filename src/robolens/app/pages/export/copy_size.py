"""The size of the copy, in a component that knows which numbers the browser is showing."""

from dataclasses import dataclass, field
from typing import Any

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.display import duration, pluralize


@dataclass(frozen=True)
class CopyContent:
    """The frames that a copy is to have. `files` is the source's `cache_key`."""

    files: str
    selection: Selection
    frames: int = field(compare=False)

    @classmethod
    def of(cls, dataset: Dataset, selection: Selection) -> "CopyContent":
        """What `selection` takes of `dataset`."""
        return cls(dataset.cache_key, selection, sum(dataset.lengths(selection)))

    def __str__(self) -> str:
        return f"{pluralize(len(self.selection.episodes), 'episode')} with {pluralize(self.frames, 'frame')}"


class CopySize(ClickableHTML):
    """The browser reports each size that it shows, on the same connection as its clicks.

    When a click arrives, `on_screen` is therefore what the user saw, however slow the connection is.
    """

    def __init__(self) -> None:
        super().__init__()
        self._sent: dict[int, CopyContent] = {}
        self._reported: int | None = None

    @property
    def on_screen(self) -> CopyContent | None:
        """The last figures that the browser has shown, or with no browser, the last that were sent."""
        return self._sent.get(max(self._sent, default=0) if self._reported is None else self._reported)

    def show_content(self, dataset: Dataset, selection: Selection | None) -> None:
        """Show the size of a copy of `selection`, or nothing while that is not known."""
        if selection is None:
            self.show_markup("")
            return
        content, serial = CopyContent.of(dataset, selection), max(self._sent, default=0)
        if content != self._sent.get(serial):
            self._sent[serial := serial + 1] = content
        self.show_markup(f'<div data-receipt="{serial}">{_size_html(dataset, content)}</div>')

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, int) and data in self._sent:
            self._reported = data
            self._sent = {serial: each for serial, each in self._sent.items() if serial >= data}


def _size_html(dataset: Dataset, content: CopyContent) -> str:
    return markup.figures(
        {
            "Episodes": f"{len(content.selection.episodes):,} of {len(dataset.episodes):,}",
            "Frames": f"{content.frames:,} of {dataset.frames:,}",
            "Duration": duration(content.frames / dataset.fps),
        }
    )
