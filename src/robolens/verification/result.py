"""What verify gives back."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from robolens.display import counted, html_table
from robolens.findings import Findings
from robolens.verification.conversion import Conversion
from robolens.verification.mismatch import FRAMES, TASK, Mismatch

if TYPE_CHECKING:
    import pandas as pd

SOURCE = "source"
OK, NOT_CHECKED = "ok", "not checked"


@dataclass(frozen=True)
class EpisodeOutcome:
    """One episode, and the raw folder that it came from. Either is None where only the other exists.

    Attributes:
        outcomes: For each check, `ok`, `not checked`, or a few words for what is wrong.
    """

    episode: int | None
    folder: str | None
    outcomes: Mapping[str, str]
    mismatches: tuple[Mismatch, ...] = field(default=(), repr=False)

    @property
    def ok(self) -> bool:
        """Whether its numbers were compared, and no check has anything to report."""
        return self.outcomes[FRAMES] == OK and set(self.outcomes.values()) <= {OK, NOT_CHECKED}

    @property
    def first_bad_frame(self) -> int | None:
        return min((each.frames[0] for each in self.mismatches if each.frames), default=None)

    def to_dict(self) -> dict[str, Any]:
        """Ready for JSON."""
        mismatches = [
            {
                "check": each.cause.check,
                "feature": each.column,
                "frames": each.frames,
                "bad_frames": each.bad or None,
                "largest_difference": each.largest,
            }
            for each in self.mismatches
        ]
        where = {"episode": self.episode, "folder": self.folder}
        return where | {"ok": self.ok, "checks": dict(self.outcomes), "mismatches": mismatches}


@dataclass(frozen=True, repr=False)
class Verification:
    """A dataset against its raw recording.

    Attributes:
        findings: What is wrong, the likely cause first.
        episodes: Each episode's outcome by check.
        frames, pictures: How many were compared.
    """

    name: str
    raw: Path
    findings: Findings
    episodes: tuple[EpisodeOutcome, ...]
    frames: int
    pictures: int
    conversion: Conversion

    @property
    def ok(self) -> bool:
        """Whether no finding is an error."""
        return self.findings.ok

    @property
    def checks(self) -> list[str]:
        """The keys of each episode's `outcomes`."""
        return check_names(self.conversion)

    @property
    def headings(self) -> list[str]:
        """`checks`, shortened for a table."""
        return [each.removeprefix("observation.").removeprefix("images.") for each in self.checks]

    @property
    def summary(self) -> str:
        """The outcome in one sentence."""
        paired = [each for each in self.episodes if each.episode is not None]
        pictures = counted(self.pictures, "picture") if self.pictures else "no pictures"
        compared = f"{counted(self.frames, 'frame')} and {pictures} compared"
        if self.ok:
            return f"{self.name} matches its recording: {counted(len(paired), 'episode')}, {compared}."
        good = sum(each.ok for each in paired)
        return (
            f"{self.name} does not match its recording: "
            f"{good:,} of {counted(len(paired), 'episode')} pass, {compared}."
        )

    def to_frame(self) -> "pd.DataFrame":
        """One row for each episode, and one column for each check."""
        import pandas as pd

        frame = pd.DataFrame(self._rows(), columns=self._header())
        return frame.astype({"episode": "Int64", "first_bad_frame": "Int64"})

    def __repr__(self) -> str:
        return f"<Verification: {self.summary[:-1]}>"

    def _repr_html_(self) -> str:
        table = html_table(self.summary, self._header(), self._rows())
        return (self.findings._repr_html_() if self.findings else "") + table

    def _header(self) -> list[str]:
        return ["episode", "folder", *self.checks, "first_bad_frame"]

    def _rows(self) -> list[list[object]]:
        return [[e.episode, e.folder, *e.outcomes.values(), e.first_bad_frame] for e in self.episodes]


def check_names(conversion: Conversion) -> list[str]:
    """`source` is whether the episode stands in its place, and its raw files can be read."""
    return [SOURCE, FRAMES, *conversion.offsets, TASK, *dict.fromkeys(conversion.cameras.values())]
