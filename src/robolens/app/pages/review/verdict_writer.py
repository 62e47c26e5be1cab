"""Saves and undoes changes to marks. It never replaces a value that the user has not seen."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Any

from robolens.app.session import Session
from robolens.errors import RobolensError
from robolens.verdicts.marks import Mark, VerdictConflictError

if TYPE_CHECKING:
    from robolens.verdicts.review import Review

_MAX_WITHOUT_JOB = 8  # marking reads each episode's rows, so more episodes are marked in the background


@dataclass(frozen=True)
class MarkTarget:
    """The episodes that a key or a click was meant for.

    Attributes:
        seen: Their marks as the browser showed them. An absent id stands for a blank mark.
        is_selection: Whether they are the selected rows, and not the episode in the player.
    """

    episodes: tuple[int, ...]
    seen: Mapping[int, Mark]
    is_selection: bool = False

    @classmethod
    def from_browser(
        cls, episodes: Iterable[int], seen: Iterable[dict[str, Any]], selected: bool = False
    ) -> "MarkTarget":
        """The target that these arguments of a command describe."""
        marks = (
            Mark(
                each["episode"],
                each.get("verdict"),
                tuple(each.get("trim") or ()) or None,
                each.get("note", ""),
                each.get("task", ""),
            )
            for each in seen
        )
        return cls(tuple(episodes), {mark.episode: mark for mark in marks}, selected)


class VerdictWriter:
    """Each `save` changes all of its episodes or none, and is one step to undo.

    Attributes:
        saving: The job that writes a change to many episodes. `on_saved` is called when it has finished.
    """

    def __init__(self, session: Session, on_saved: Callable[[], object]) -> None:
        self._session, self._on_saved = session, on_saved
        self.saving = session.job("Saving verdicts", writes=True)
        self._own_changes: dict[str, dict[int, Any]] = {}

    @property
    def can_undo(self) -> bool:
        """Whether there is a step to take back."""
        review = self._session.verdicts.value
        return bool(review and review.last_changed)

    def save(
        self,
        target: MarkTarget,
        field: str,
        value_for: Callable[[Mark], Any],
        then: Callable[[], object] = lambda: None,
    ) -> None:
        """Set one `field` of each mark to `value_for(that mark)`, and call `then` once it is on disk.

        It raises `VerdictConflictError` where that would replace a value that the visitor has not seen.
        """
        self._require_idle()
        with self._session.changing_verdicts() as review:
            marks = review.marks_as_opened
            before = {id: marks.get(id, Mark(id)) for id in target.episodes}
            after = [replace(mark, **{field: value_for(mark)}) for mark in before.values()]
            self._require_seen(
                target, field, [before[new.episode] for new in after if new != before[new.episode]]
            )

            def finish(_: None) -> None:
                self._remember_own(field, after)
                then()

            self._write(partial(review.save, after, seen=before), len(after), finish)

    def undo(self, then: Callable[[Sequence[int]], object]) -> None:
        """Take back the last step, and call `then` with the episodes restored."""
        self._require_idle()
        with self._session.changing_verdicts() as review:
            if not (ids := review.last_changed):
                raise RobolensError("There is nothing to undo since this page opened the dataset.")
            before = review.marks_as_opened

            def finish(restored: Sequence[int]) -> None:
                marks = review.marks_as_opened
                pairs = [(before.get(id, Mark(id)), marks.get(id, Mark(id))) for id in restored]
                self._remember_own("verdict", [new for old, new in pairs if new.verdict != old.verdict])
                self._remember_own("trim", [new for old, new in pairs if new.trim != old.trim])
                then(restored)

            self._write(partial(_undo, review), len(ids), finish)

    def forget_own_changes(self) -> None:
        """Forget the user's last changes. Call it when the verdicts have been opened again."""
        self._own_changes = {}

    def _require_idle(self) -> None:
        if self.saving.running:
            raise RobolensError("That was not saved: the last verdicts are still being saved. Try again.")
        self.saving.clear()

    def _require_seen(self, target: MarkTarget, field: str, replaced: Sequence[Mark]) -> None:
        own = self._own_changes.get(field, {})
        own = own if own.keys() == set(target.episodes) else {}

        def is_unseen(mark: Mark) -> bool:
            value, seen = getattr(mark, field), target.seen.get(mark.episode, Mark(mark.episode))
            return bool(value) and value not in (getattr(seen, field), own.get(mark.episode))

        if unseen := {mark.episode: mark for mark in replaced if is_unseen(mark)}:
            if len(target.episodes) == 1:
                text = f"This would replace a {field} that you have not seen."
            else:
                text = f"This would replace a {field} that you have not seen, on {len(unseen):,} of the "
                text += f"{len(target.episodes):,} selected episodes."
            raise VerdictConflictError(text, unseen)

    def _remember_own(self, field: str, marks: Sequence[Mark]) -> None:
        """Count the user's last verdict or trim as seen: the next key may come before it is on screen."""
        if field not in ("note", "task"):  # these are typed over the text in a field, which the browser knows
            self._own_changes[field] = {mark.episode: getattr(mark, field) for mark in marks}

    def _write(self, work: Callable[[], Any], episodes: int, then: Callable[[Any], object]) -> None:
        def finish(value: Any) -> None:
            then(value)
            self._session.reload_verdicts()
            self._on_saved()

        if episodes <= _MAX_WITHOUT_JOB:
            then(work())
        else:
            self.saving.start(work, finish)


def _undo(review: "Review") -> Sequence[int]:
    try:
        return review.undo()
    except VerdictConflictError as error:  # there is nothing to ask: the step is gone
        raise RobolensError(str(error)) from error
