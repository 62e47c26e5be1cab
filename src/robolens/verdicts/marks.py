"""`Mark`, one episode's verdict, trim and note: its checks, its text forms, and the errors about it."""

import csv
import io
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from operator import index
from typing import Any

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.display import id_ranges, trim_text
from robolens.errors import RobolensError, unknown

VERDICTS = ("keep", "drop", "unsure")
_MOST_MARKS_NAMED = 5
# A spreadsheet may start a cell after any separator, whatever the quotes, and skip spaces there.
_FORMULA_START = re.compile(r"""(?:^|(?<=[^\S ]|[,;|:"]))(?= *[-=+@＝＋－＠])|^(?=\t)""")
# It may split on spaces too. Prose has dashes, plain numbers and names after an @, which are left alone.
_FORMULA_WORD = re.compile(r"(?<= )(?=[-=+＝＋－])(?![-+][0-9.]*(?: |$))")


@dataclass(frozen=True)
class Mark:
    """A person's decision on an episode. `trim` is the first and last frame kept, counted from 0."""

    episode: int
    verdict: str | None = None
    trim: tuple[int, int] | None = None
    note: str = ""

    @property
    def is_blank(self) -> bool:
        """Whether it has no verdict, trim or note."""
        return not (self.verdict or self.trim or self.note)

    @property
    def decision(self) -> tuple[str | None, tuple[int, int] | None]:
        """The verdict and the trim: the part that colleagues share."""
        return self.verdict, self.trim

    @property
    def removes_frames(self) -> bool:
        """Whether it is a drop or has a trim."""
        return self.verdict == "drop" or self.trim is not None

    def in_excerpt(self, episode: int, first: int, length: int) -> "Mark":
        """The mark for `length` frames of its episode from frame `first`, which have the id `episode`.

        The trim is counted from `first`. If it keeps none of these frames, the mark becomes a drop.
        """
        if self.trim is None:
            return replace(self, episode=episode)
        start, end = max(self.trim[0] - first, 0), min(self.trim[1] - first, length - 1)
        if start > end:
            return replace(self, episode=episode, verdict="drop", trim=None)
        return replace(self, episode=episode, trim=None if end - start + 1 == length else (start, end))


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


def marks_csv(marks: Iterable[Mark]) -> str:
    """CSV with a line for each mark. Text that a spreadsheet might run gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["episode", "verdict", "trim_first", "trim_last", "note"])
    for mark in marks:
        note = re.sub(r"\r\n?", "\n", mark.note)
        note = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", note)
        note = _FORMULA_WORD.sub("'", _FORMULA_START.sub("'", note))
        writer.writerow([mark.episode, mark.verdict, *(mark.trim or ("", "")), note])
    return text.getvalue()


def parse_change(
    dataset: Dataset, episodes: Episodes, verdict: Any, trim: Any, note: Any
) -> tuple[tuple[int, ...], dict[str, Any]]:
    """Check a change, and return the ids and the fields of `Mark` to replace. `...` leaves a field out."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"The samples of {dataset.name} belong to no episodes. Mark the dataset that it was made from."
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


class UnresolvedVerdictsError(RobolensError):
    """A drop or trim is stale or cannot be read, so nobody can tell which frames are kept."""


class VerdictConflictError(RobolensError):
    """A change would replace marks that its author has not seen. Nothing was written.

    Attributes:
        marks: The current mark of each episode in conflict, by id. A blank one was cleared.
    """

    def __init__(self, message: str, marks: Mapping[int, Mark] | None = None) -> None:
        super().__init__(message)
        self.marks = dict(marks or {})
