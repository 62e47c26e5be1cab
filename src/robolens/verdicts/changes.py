"""What a caller asks to change in some episodes' marks, checked before anything is written."""

from collections.abc import Iterable
from operator import index
from typing import Any

from robolens import limits
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.errors import RobolensError, unknown
from robolens.verdicts.records import VERDICTS, Mark


def checked_change(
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


def checked_marks(dataset: Dataset, marks: Iterable[Mark]) -> dict[int, Mark]:
    """Whole marks by id, each checked as a change is."""
    checked = {}
    for mark in marks:
        [id], fields = checked_change(dataset, [mark.episode], mark.verdict, mark.trim, mark.note)
        checked[id] = Mark(id, **fields)
    return checked
