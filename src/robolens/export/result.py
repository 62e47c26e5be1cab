"""What an export did."""

from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.display import counted, html_table, trim_text
from robolens.findings import Findings

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True, repr=False)
class Exported:
    """A copy that has been written.

    Attributes:
        episodes: The new id of each old one.
        trims: By old id, the first and last frame kept of the episodes that aren't whole.
    """

    path: Path
    format: str
    episodes: Mapping[int, int]
    trims: Mapping[int, tuple[int, int]]
    frames: int
    findings: Findings

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, by its old id."""
        import pandas as pd

        return pd.DataFrame(self._rows(), columns=["episode", "new_episode", "trim"]).set_index("episode")

    def __str__(self) -> str:
        size = f"{counted(len(self.episodes), 'episode')}, {counted(self.frames, 'frame')}"
        return f"{self.path} ({self.format}, {size})"

    def __repr__(self) -> str:
        return f"<Exported {self}>"

    def _repr_html_(self) -> str:
        rows = ([old, new, trim_text(trim)] for old, new, trim in self._rows())
        table = html_table(f"Exported {self}", ["episode", "new episode", "trim"], rows)
        return table + (self.findings._repr_html_() if self.findings else "")

    def _rows(self) -> list[tuple[Any, ...]]:
        return [(old, new, self.trims.get(old)) for old, new in self.episodes.items()]
