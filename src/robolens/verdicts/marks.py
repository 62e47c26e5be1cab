"""What a caller asks to change in some episodes' marks, checked before anything is written."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from operator import index
from typing import Any

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.display import id_ranges, trim_text
from robolens.errors import RobolensError, unknown

VERDICTS = ("keep", "drop", "unsure")
_MOST_MARKS_NAMED = 5


@dataclass(frozen=True)
class Mark:
    """What a person has said of an episode. `trim` is the first and last frame kept, counted from 0."""

    episode: int
    verdict: str | None = None
    trim: tuple[int, int] | None = None
    note: str = ""

    @property
    def is_blank(self) -> bool:
        """Whether it says nothing."""
        return not (self.verdict or self.trim or self.note)

    @property
    def decision(self) -> tuple[str | None, tuple[int, int] | None]:
        """The verdict and the trim: the part that colleagues share."""
        return self.verdict, self.trim

    @property
    def removes_frames(self) -> bool:
        """Whether it is a drop or has a trim."""
        return self.verdict == "drop" or self.trim is not None


def marks_text(marks: Mapping[int, Mark], most: int | None = _MOST_MARKS_NAMED) -> str:
    """As in `episode 3: drop, note "slipped"; episodes 4-5: keep, trim 2:9`."""
    alike: dict[str, list[int]] = {}
    for id, mark in marks.items():
        parts = [
            mark.verdict,
            mark.trim and f"trim {trim_text(mark.trim)}",
            mark.note and f'note "{mark.note}"',
        ]
        alike.setdefault(", ".join(filter(None, parts)) or "cleared", []).append(id)
    texts = [f"episode{'s' * (len(ids) > 1)} {id_ranges(ids)}: {text}" for text, ids in alike.items()]
    more = sum(map(len, list(alike.values())[most:])) if most else 0
    return "; ".join([*texts[:most], *([f"and {more:,} more"] if more else [])])


def parse_change(
    dataset: Dataset, episodes: Episodes, verdict: Any, trim: Any, note: Any
) -> tuple[tuple[int, ...], dict[str, Any]]:
    """The ids, and the fields of `Mark` to replace. What is given as `...` stays as it was."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"The samples of {dataset.name} name no episodes. Mark the dataset that it was made from."
        )
    if episodes is None:
        raise RobolensError("Name the episodes to mark, as in 3 or 0-9,12.")
    ids = dataset.select(episodes).episodes
    changes: dict[str, Any] = {}
    if verdict is not ...:
        verdict = verdict.strip().lower() if isinstance(verdict, str) else verdict
        if verdict not in (*VERDICTS, "clear", None):
            raise unknown("verdict", verdict, [*VERDICTS, "clear"])
        changes = {"verdict": None, "trim": None, "note": ""} if verdict == "clear" else {"verdict": verdict}
    if trim is not ... and trim is not None:
        try:
            first, last = map(index, trim)
        except (TypeError, ValueError):
            raise RobolensError(
                f"A trim is the first and last frame kept, as in (10, 200), not {trim!r}."
            ) from None
        trim = (first, last)
        dataset.select(Selection(ids, dict.fromkeys(ids, trim)))
    if trim is not ...:
        changes["trim"] = trim
    if note is not ...:
        changes["note"] = "" if note is None else str(note)
        if len(changes["note"]) > limits.NOTE_CHARACTERS:
            raise RobolensError(
                f"The note is past the limit of {limits.NOTE_CHARACTERS:,} characters. Shorten it."
            )
    return ids, changes


def parse_marks(dataset: Dataset, marks: Iterable[Mark]) -> dict[int, Mark]:
    """Whole marks by id, each checked as a change is."""
    checked = {}
    for mark in marks:
        [id], fields = parse_change(dataset, [mark.episode], mark.verdict, mark.trim, mark.note)
        checked[id] = Mark(id, **fields)
    return checked


class UnresolvedVerdictsError(RobolensError):
    """A drop or trim is stale or cannot be read, so nobody can tell which frames are kept."""


class VerdictConflictError(RobolensError):
    """A change would replace marks that its author has not seen. Nothing was written.

    Attributes:
        marks: The present mark of each episode in conflict, by id. A blank one was cleared.
    """

    def __init__(self, message: str, marks: Mapping[int, Mark] | None = None) -> None:
        super().__init__(message)
        self.marks = dict(marks or {})
