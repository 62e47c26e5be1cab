"""`Change`: one difference between sessions, as a finding."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.display import id_ranges, pluralize
from robolens.findings import Finding

VIEW_CHANGE = "session_view"

_MOST_APART = 3


@dataclass(frozen=True)
class Change:
    """Something that differs between two groups of episodes.

    Attributes:
        label: A few words for it, such as "front moved".
        finding: Its episodes are those of the later session, or of the smaller group if the two are mixed.
        groups: The ids of each group that differs from the rest. There are several only if it changes often.
    """

    label: str
    finding: Finding
    groups: tuple[tuple[int, ...], ...]

    @classmethod
    def of(cls, check: str, label: str, ids: np.ndarray, what: str, remedy: str, **fields: Any) -> "Change":
        """`what` goes on from "In episodes 3-9,"."""
        listed = tuple(ids.tolist())
        message = f"In episode{'s' * (len(listed) > 1)} {id_ranges(listed, 5)}, {what}."
        return cls(
            label, Finding(check, "warning", message, episodes=listed, remedy=remedy, **fields), (listed,)
        )


def tasks_say_nothing(dataset: Dataset, ids: Sequence[int]) -> bool:
    """Whether nearly every one of these episodes has a wording of its own."""
    return len({dataset.episodes[id].tasks for id in ids}) > len(ids) / 3


def changes_from_first(
    dataset: Dataset, ids: np.ndarray, sessions: np.ndarray, describe: Callable[[int], Change]
) -> Iterator[Change]:
    """`describe(session)` for each but the first of the `[episodes]` sessions, or one change for many.

    A session with tasks of its own is expected to look different, and is left out.
    """
    tasks: dict[int, set[object]] = {}
    for id, session in zip(ids.tolist(), sessions.tolist(), strict=True):
        tasks.setdefault(session, set()).add(dataset.episodes[id].tasks)
    has_tasks = not tasks_say_nothing(dataset, ids.tolist())
    earlier: set[object] = set()
    later = []
    for session, own in tasks.items():
        later += [session] if earlier and (own & earlier or not has_tasks) else []
        earlier |= own
    if len(later) <= _MOST_APART:
        yield from map(describe, later)
        return
    first, groups = describe(later[0]), tuple(tuple(ids[sessions == each].tolist()) for each in later)
    finding = first.finding
    message = f"{finding.message} It changes in {pluralize(len(later) - 1, 'more session')}."
    details = (f"They start at episodes {id_ranges(group[0] for group in groups)}.",)
    episodes = tuple(sorted(id for group in groups for id in group))
    fields = {"feature": finding.feature, "remedy": finding.remedy, "details": details}
    yield Change(first.label, Finding(finding.check, "warning", message, episodes=episodes, **fields), groups)  # type: ignore[arg-type]


def sessions_of(ids: Sequence[int], changes: Sequence[Change]) -> tuple[tuple[int, ...], ...]:
    """The episodes `ids` in groups that no change divides, by their first id."""
    marks: dict[int, tuple[object, ...]] = dict.fromkeys(sorted(ids), ())
    for at, group in enumerate(group for change in changes for group in change.groups):
        marks |= {id: (*marks[id], at) for id in group if id in marks}
    sessions: dict[object, list[int]] = {}
    for id, mark in marks.items():
        sessions.setdefault(mark, []).append(id)
    return tuple(map(tuple, sessions.values()))
