"""The size of the copy, in a component that knows which numbers the browser is showing."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from robolens.app.components import markup
from robolens.app.components.clickable import ClickableHTML
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.display import duration, episodes_text, pluralize

if TYPE_CHECKING:
    from robolens.export.content import CopyContent


@dataclass(frozen=True)
class CopyFigures:
    """What the files and the verdicts give a copy. The tuples have an item for each source.

    Attributes:
        files: Each one's `cache_key`.
        texts: The new task text of each stored episode that has one.
        whole: The episodes and the frames of the sources. It has no frames if the copy is resampled.
    """

    files: tuple[str, ...]
    selections: tuple[Selection, ...]
    texts: tuple[Mapping[int, str], ...]
    names: tuple[str, ...] = field(compare=False)
    frames: int = field(compare=False)
    fps: float = field(compare=False)
    whole: tuple[int, int] = field(compare=False)

    @classmethod
    def of(cls, datasets: Sequence[Dataset], content: "CopyContent") -> "CopyFigures":
        """Those of the `content` that is taken from `datasets`."""
        frames = sum(each.frames for each in datasets)
        return cls(
            tuple(each.cache_key for each in datasets),
            tuple(content.selections),
            tuple(each.edited.episode_tasks for each in content.sources),
            tuple(each.name for each in datasets),
            content.dataset.frames,
            content.dataset.fps,
            (sum(len(each.episodes) for each in datasets), 0 if content.edits.resample else frames),
        )

    @property
    def episodes(self) -> int:
        return sum(len(each.episodes) for each in self.selections)

    def __str__(self) -> str:
        return f"{pluralize(self.episodes, 'episode')} with {pluralize(self.frames, 'frame')}"

    def changes_since(self, shown: "CopyFigures | None") -> str:
        """Sentences on how it differs from what the page showed."""
        if shown is None:
            return f"The page showed no figures. The copy would have {self}."
        sizes = f"The page showed {shown}, and the copy would have {self}."
        if shown.files != self.files:
            return f"The dataset has changed on disk. {sizes}" if shown.names == self.names else sizes
        listed = []
        for name, before, after in zip(self.names, shown.selections, self.selections, strict=True):
            kept_before, kept_after = set(before.episodes), set(after.episodes)
            both, of = kept_before & kept_after, f" of {name}" * (len(self.names) > 1)
            changes = {
                "Left out": kept_before - kept_after,
                "Taken back": kept_after - kept_before,
                "Trimmed otherwise": {id for id in both if before.trims.get(id) != after.trims.get(id)},
            }
            listed += [
                f"{change}: {episodes_text(sorted(ids))}{of}." for change, ids in changes.items() if ids
            ]
        return " ".join(["The verdicts have changed.", sizes, *(listed or ["A task text is another."])])


class CopySize(ClickableHTML):
    """The browser reports each size that it shows, on the same connection as its clicks.

    When a click arrives, `on_screen` is therefore what the user saw, however slow the connection is.
    """

    def __init__(self) -> None:
        super().__init__()
        self._sent: dict[int, CopyFigures] = {}
        self._reported: int | None = None

    @property
    def on_screen(self) -> CopyFigures | None:
        """The last figures that the browser has shown, or with no browser, the last that were sent."""
        return self._sent.get(max(self._sent, default=0) if self._reported is None else self._reported)

    def show_figures(self, figures: CopyFigures | None) -> None:
        """Show the size of a copy, or nothing if there can be none."""
        if figures is None:
            self.show_markup("")
            return
        serial = max(self._sent, default=0)
        if figures != self._sent.get(serial):
            self._sent[serial := serial + 1] = figures
        named = {
            "Episodes": f"{figures.episodes:,} of {figures.whole[0]:,}",
            "Frames": f"{figures.frames:,}" + f" of {figures.whole[1]:,}" * bool(figures.whole[1]),
            "Duration": duration(figures.frames / figures.fps),
        }
        self.show_markup(f'<div data-receipt="{serial}">{markup.figures(named)}</div>')

    def _handle_msg(self, data: Any) -> None:
        if isinstance(data, int) and data in self._sent:
            self._reported = data
            self._sent = {serial: each for serial, each in self._sent.items() if serial >= data}
