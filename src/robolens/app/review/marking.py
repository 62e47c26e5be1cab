"""Saving what the visitor says of episodes, and taking it back."""

from collections.abc import Callable, Mapping, Sequence
from functools import partial
from typing import TYPE_CHECKING, Any

from robolens.app.session import Session
from robolens.errors import RobolensError

if TYPE_CHECKING:
    from robolens.verdicts.store import Review

Change = tuple[Sequence[int], Mapping[str, Any]]  # episodes, and the arguments of `Review.mark`

_MOST_AT_ONCE = 8  # marking reads each episode's rows, so more are marked in the background


class Marking:
    """Each `save` is one step to undo, however many changes it makes."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self.saving = session.job("Saving verdicts")
        self._steps: list[tuple[int, int]] = []  # how many changes were made, and to how many episodes

    @property
    def can_undo(self) -> bool:
        """Whether there is a step to take back."""
        return bool(self._steps)

    def save(self, changes: Sequence[Change]) -> None:
        """Make these changes. The session hears of them once they are on disk."""
        self._run(partial(self._save, changes), sum(len(ids) for ids, _ in changes))

    def undo(self) -> Sequence[int]:
        """Take back the last step. Where that is done at once, it gives the episodes restored."""
        return self._run(self._undo, self._steps[-1][1]) if self._steps else ()

    def forget(self) -> None:
        """Leave the steps so far as they are, for another dataset is open."""
        self._steps = []

    def _run(self, work: Callable[["Review"], Sequence[int]], episodes: int) -> Sequence[int]:
        if self.saving.running:
            raise RobolensError("That was not saved: the last verdicts are still being saved. Try again.")
        self.saving.clear()
        with self._session.changing_verdicts() as review:
            if episodes <= _MOST_AT_ONCE:
                return work(review)
        self.saving.start(partial(work, review))
        return ()

    def _save(self, changes: Sequence[Change], review: "Review") -> Sequence[int]:
        made, steps = 0, self._steps
        episodes = [id for ids, _ in changes for id in ids]
        try:
            for ids, change in changes:
                before = review.marks
                review.mark(ids, **change)
                after = review.marks
                made += any(before.get(id) != after.get(id) for id in ids)
        finally:
            if made:
                steps.append((made, len(episodes)))
        return episodes

    def _undo(self, review: "Review") -> Sequence[int]:
        restored = [id for _ in range(self._steps[-1][0]) for id in review.undo()]
        self._steps.pop()
        return restored
