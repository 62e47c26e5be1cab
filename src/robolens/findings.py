"""The one type in which readers, checks, the ranking and the verifier report what they see."""

from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from robolens.display import counted, html_table, id_ranges

if TYPE_CHECKING:
    import pandas as pd

Severity = Literal["error", "warning", "note"]
SEVERITIES: tuple[Severity, ...] = ("error", "warning", "note")


@dataclass(frozen=True)
class Finding:
    """Something worth a person's attention, and where it is.

    Attributes:
        check: What found it, in snake case, such as `missing_video`.
        message: A whole sentence that stands alone.
        episode: The episode's id, where it is about exactly one.
        frames: The first and last frame, counted from 0, both included.
        dimension: The position within `feature`, flattened. The message gives its name.
        episodes: Every episode that it is about.
        path: The file that it is about.
        remedy: What to do about it.
    """

    check: str
    severity: Severity
    message: str
    episode: int | None = None
    frames: tuple[int, int] | None = None
    feature: str | None = None
    dimension: int | None = None
    episodes: tuple[int, ...] = ()
    path: str | None = None
    remedy: str | None = None

    def __post_init__(self) -> None:
        # NumPy's integers are welcome, but JSON takes only Python's.
        episodes = tuple(map(int, self.episodes or ([] if self.episode is None else [self.episode])))
        object.__setattr__(self, "episodes", episodes)
        object.__setattr__(self, "episode", episodes[0] if len(episodes) == 1 else None)
        if self.frames is not None:
            object.__setattr__(self, "frames", (int(self.frames[0]), int(self.frames[1])))
        if self.dimension is not None:
            object.__setattr__(self, "dimension", int(self.dimension))

    def to_dict(self) -> dict[str, Any]:
        """The fields that are known, ready for JSON."""
        known = {field.name: getattr(self, field.name) for field in fields(self)}
        return {
            name: list(value) if isinstance(value, tuple) else value
            for name, value in known.items()
            if value is not None and value != ()
        }


class Findings(tuple[Finding, ...]):
    """Findings without repeats, worst first, and otherwise in the order given."""

    def __new__(cls, findings: Iterable[Finding] = ()) -> "Findings":
        distinct = dict.fromkeys(findings)
        return super().__new__(cls, sorted(distinct, key=lambda each: SEVERITIES.index(each.severity)))

    @property
    def ok(self) -> bool:
        """Whether none is an error."""
        return all(each.severity != "error" for each in self)

    @property
    def tally(self) -> str:
        """As in "2 errors, 1 note", or "No errors, 1 note"."""
        counts = Counter(each.severity for each in self)
        told = [counted(counts[severity], severity) for severity in SEVERITIES if counts[severity]]
        return ", ".join(["No errors", *told] if self.ok else told)

    def to_frame(self) -> "pd.DataFrame":
        """One row for each finding."""
        import pandas as pd

        names = [field.name for field in fields(Finding)]
        frame = pd.DataFrame([[getattr(each, name) for name in names] for each in self], columns=names)
        return frame.astype({"episode": "Int64", "dimension": "Int64"})

    def _repr_html_(self) -> str:
        return html_table(
            counted(len(self), "finding"),
            ["severity", "check", "episodes", "message", "what to do"],
            ([f.severity, f.check, id_ranges(f.episodes), f.message, f.remedy] for f in self),
        )


def backup_notes(written: Mapping[Path, Path | None]) -> list[Finding]:
    """A note for each file that a write replaced, given what `write_together` returned."""
    return [
        Finding(
            "file_replaced",
            "note",
            f"The earlier {path.name} was replaced.",
            path=str(backup),
            remedy=f"To have it back, copy it from {backup}",
        )
        for path, backup in written.items()
        if backup
    ]
