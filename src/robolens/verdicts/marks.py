"""`Mark`, one episode's verdict, trim, note and task text: its checks, text forms and errors."""

import csv
import io
import re
from collections.abc import Callable, Collection, Mapping, Sequence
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
    """A person's decision on an episode.

    Attributes:
        trim: The first and last frame kept, counted from 0.
        task: The text that a copy gets in place of the episode's task.
    """

    episode: int
    verdict: str | None = None
    trim: tuple[int, int] | None = None
    note: str = ""
    task: str = ""

    @property
    def is_blank(self) -> bool:
        """Whether it has no verdict, trim, note or task text."""
        return not (self.note or any(self.decision))

    @property
    def decision(self) -> tuple[str | None, tuple[int, int] | None, str]:
        """The verdict, the trim and the task text: the part that colleagues share."""
        return self.verdict, self.trim, self.task

    @property
    def removes_frames(self) -> bool:
        """Whether it is a drop or has a trim."""
        return self.verdict == "drop" or self.trim is not None

    @property
    def changes_copy(self) -> bool:
        """Whether it removes frames or has a task text."""
        return self.removes_frames or bool(self.task)

    def to_dict(self) -> dict[str, Any]:
        """Its fields, with `task` only if it has one."""
        return {name: value for name, value in vars(self).items() if value or name != "task"}

    def adopting(self, published: "Mark") -> "Mark":
        """The publisher's mark, with this one's note if it has one."""
        return replace(published, note=self.note or published.note)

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
            mark.task and f'task "{mark.task}"',
            mark.note and f'note "{mark.note}"',
        ]
        alike.setdefault(", ".join(filter(None, parts)) or "cleared", []).append(id)
    texts = [f"episode{'s' * (len(ids) > 1)} {id_ranges(ids)}: {text}" for text, ids in alike.items()]
    more = sum(map(len, list(alike.values())[most:])) if most else 0
    return "; ".join([*texts[:most], *([f"and {more:,} more"] if more else [])])


def task_texts_in(marks: Mapping[int, Mark]) -> dict[int, str]:
    """The new task text of each episode that has one."""
    return {id: mark.task for id, mark in marks.items() if mark.task}


def mark_columns(marks: Collection[Mark]) -> list[str]:
    """The fields that a table of these marks shows. It has the task only if one of them has."""
    return ["episode", "verdict", "trim", "note", *["task"] * any(mark.task for mark in marks)]


def marks_table(marks: Collection[Mark]) -> tuple[list[str], Sequence[Sequence[object]]]:
    """The header and the rows of a table to read."""
    header = mark_columns(marks)
    return header, [[m.episode, m.verdict, trim_text(m.trim), m.note, m.task][: len(header)] for m in marks]


def marks_csv(marks: Collection[Mark]) -> str:
    """CSV with a line for each mark, and a column for the task if any has one."""
    text, texts = io.StringIO(), mark_columns(marks)[3:]
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["episode", "verdict", "trim_first", "trim_last", *texts])
    for mark in marks:
        cells = (_spreadsheet_text(getattr(mark, name)) for name in texts)
        writer.writerow([mark.episode, mark.verdict, *(mark.trim or ("", "")), *cells])
    return text.getvalue()


def _spreadsheet_text(text: str) -> str:
    """What a spreadsheet might run gets an apostrophe in front."""
    text = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", re.sub(r"\r\n?", "\n", text))
    return _FORMULA_WORD.sub("'", _FORMULA_START.sub("'", text))


def parse_change(
    dataset: Dataset,
    episodes: Episodes,
    verdict: Any = ...,
    trim: Any = ...,
    note: Any = ...,
    task: Any = ...,
) -> tuple[tuple[int, ...], Callable[[Mark], Mark]]:
    """Check a change, and return the ids and what it makes of a mark. `...` leaves a field as it is."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"The samples of {dataset.name} belong to no episodes. Mark the dataset that it was made from."
        )
    if episodes is None:
        raise RobolensError("Name the episodes to mark, as in 3, 0-9,12 or all.")
    ids = dataset.select(episodes).episodes
    changes: dict[str, Any] = {}
    if verdict is not ...:
        verdict = verdict.strip().lower() if isinstance(verdict, str) else verdict
        if verdict not in (*VERDICTS, "clear", None):
            raise unknown("verdict", verdict, [*VERDICTS, "clear"])
        changes = (
            {"verdict": None, "trim": None, "note": "", "task": ""}
            if verdict == "clear"
            else {"verdict": verdict}
        )
    for name, text in (("note", note), ("task", task.strip() if isinstance(task, str) else task)):
        if text is not ...:
            changes[name] = "" if text is None else str(text)
            if len(changes[name]) > limits.NOTE_CHARACTERS:
                raise RobolensError(
                    f"The {name} is past the limit of {limits.NOTE_CHARACTERS:,} characters. Shorten it."
                )
    if trim is None:
        changes["trim"] = None
    elif trim is not ...:
        try:
            first, last = (None if end is None else index(end) for end in trim)
        except (TypeError, ValueError):
            raise RobolensError(
                f"A trim is the first and last frame kept, as in (10, 200), not {trim!r}."
            ) from None
        for id in ids:
            _with_trim(dataset, Mark(id), first, last)
        return ids, lambda mark: _with_trim(dataset, replace(mark, **changes), first, last)
    return ids, lambda mark: replace(mark, **changes)


def _with_trim(dataset: Dataset, mark: Mark, first: int | None, last: int | None) -> Mark:
    """A `last` of -5 leaves out the last five frames. A trim with an open end only narrows the mark's."""
    id, end = mark.episode, dataset.episodes[mark.episode].length - 1
    is_open, last = last is None or last < 0, end + last if last is not None and last < 0 else last
    if is_open and (end if last is None else last) < (first or 0):
        raise RobolensError(
            f"Nothing would be left of episode {id} of {dataset.name}, which has {end + 1:,} frames. "
            "Trim less, or mark it drop."
        )
    if first is None or last is None:
        earlier = mark.trim or (0, end)
        first = earlier[0] if first is None else first if first < 0 else max(first, earlier[0])
        last = earlier[1] if last is None else min(last, earlier[1])
    dataset.select(Selection((id,), {id: (first, last)}))
    return replace(mark, trim=(first, last))


def with_narrower_trims(marks: Mapping[int, Mark], trims: Mapping[int, tuple[int, int]]) -> list[Mark]:
    """The marks that `trims` change. They only narrow an earlier trim, and leave a dropped episode alone."""
    changed = []
    for id, trim in sorted(trims.items()):
        mark = marks.get(id, Mark(id))
        first, last = max(trim[0], (mark.trim or trim)[0]), min(trim[1], (mark.trim or trim)[1])
        if mark.verdict != "drop" and first < last and (first, last) != mark.trim:
            changed.append(replace(mark, trim=(first, last)))
    return changed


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
