"""What each of the desk's keys and buttons does to the session."""

from collections.abc import Sequence
from typing import Any

from robolens.app.review.marking import Marking
from robolens.app.review.worklist import Worklist
from robolens.errors import RobolensError
from robolens.files import as_int

_LOOKING = ("open", "step", "choose", "turn", "tick", "widen", "compare", "usual")
NAMES = frozenset([*_LOOKING, "judge", "note", "trim", "accept_trim", "undo"])


class Commands:
    """A method for each of `NAMES`. `seen` is the episode that the browser was showing.

    Attributes:
        from_top: Whether to go to the queue's first episode, once the queue is as it was asked for.
        other: The episode that the others are compared with.
        shows_usual: Whether the usual path is drawn.
        reason: The label of the finding to choose once its episode is in the player.
    """

    def __init__(self, work: Worklist, marking: Marking) -> None:
        self._work, self._marking, self._session = work, marking, work.session
        self.from_top = self._session.episode is None
        self.other: int | None = None
        self.shows_usual = False
        self.reason: str | None = None
        self._led_to: int | None = None

    def open(self, episode: Any, reason: str | None = None) -> None:
        """Show an episode, at the finding that has the label `reason`."""
        if (id := as_int(episode)) is None:
            raise RobolensError(f"{episode!r} is not an episode's id. Give a whole number.")
        self._work.dataset.select([id])
        self.reason = reason
        self._lead(id)

    def step(self, seen: int, by: int) -> None:
        """Show the next or the previous episode."""
        self._lead(self._work.queue.beside(self._meant(seen), by))

    def choose(self, **choices: Any) -> None:
        """Order or filter the queue, and start from its top."""
        self._work.choose(**choices)
        self.from_top = True

    def turn(self, page: int) -> None:
        """Show another page of the table."""
        self._work.turn(page)

    def tick(self, episodes: Sequence[int] | None, on: bool) -> None:
        """Select or unselect episodes, or with None the whole queue."""
        self._work.tick(episodes, on)

    def widen(self) -> None:
        """Leave the episodes that another view narrowed the queue to."""
        self._session.selected = ()

    def compare(self, episode: int | None) -> None:
        """Play that episode beside each other one, or with None stop doing so."""
        self.other = None if episode is None else self._work.dataset.select([episode]).episodes[0]

    def usual(self, on: bool) -> None:
        """Draw the usual path, or don't."""
        self.shows_usual = bool(on)

    def judge(self, seen: int, verdict: str | None) -> None:
        """Give the selection a verdict, or else this episode and move on."""
        work, episode = self._work, self._meant(seen)
        ticked = sorted(work.ticked)
        self._marking.save([(ticked or [episode], {"verdict": verdict})])
        work.ticked = set()
        following = work.queue.beside(episode) if verdict and not ticked else None
        self._lead(episode if following is None else following)

    def note(self, seen: int, text: str, ahead: bool = False) -> None:
        """Put a note on the selection, or else on this episode; if typed `ahead` of the page, on the next."""
        episode = self._meant(seen) if ahead else seen
        self._marking.save([(sorted(self._work.ticked) or [episode], {"note": text})])

    def trim(self, seen: int, first: int | None = None, last: int | None = None) -> None:
        """Move one end of this episode's trim, or of each selected one's. With neither, remove it."""
        if self._meant(seen) != seen:  # the playhead was still that of the episode just left
            raise RobolensError("No trim was set: this episode was not in sight yet. Set it again.")
        by_trim: dict[tuple[int, int] | None, list[int]] = {}
        for id in sorted(self._work.ticked) or [seen]:
            by_trim.setdefault(self._moved_trim(id, first, last), []).append(id)
        self._marking.save([(ids, {"trim": trim}) for trim, ids in by_trim.items()])

    def accept_trim(self, seen: int) -> None:
        """Trim away the idle start and end of this episode, or of each selected one."""
        trims = self._work.reasons.trims
        if not (ids := [id for id in sorted(self._work.ticked) or [self._meant(seen)] if id in trims]):
            raise RobolensError("No idle start or end was found to trim. Set a trim with I and O.")
        self._marking.save([([id], {"trim": trims[id]}) for id in ids])

    def undo(self) -> None:
        """Take back the last change, and show its episode."""
        if len(restored := self._marking.undo()) == 1:
            self._lead(restored[0])

    def start_from_top(self) -> None:
        """Show the queue's first episode. No key led there, so one on its way still means the last."""
        self._lead(self._work.queue.beside(None))
        self._led_to = None

    def _moved_trim(self, id: int, first: int | None, last: int | None) -> tuple[int, int] | None:
        end = self._work.dataset.episodes[id].length - 1
        before = self._work.mark(id).trim or (0, end)
        # An end that is moved past the other starts a new trim.
        if first is not None:
            return first, before[1] if first <= before[1] else end
        return None if last is None else (before[0] if before[0] <= last else 0, min(last, end))

    def _meant(self, seen: int) -> int:
        """Keys pressed ahead of the page mean the episode that the keys before them have led to."""
        return self._led_to if self._led_to is not None and self._led_to == self._session.episode else seen

    def _lead(self, episode: int | None) -> None:
        if episode is not None:
            self.from_top, self._led_to = False, episode
            if episode != self._session.episode:
                self._session.param.update(episode=episode, frame=0, focus=None)
