"""What each of the desk's keys and buttons does to the session."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from robolens.app.pages.review.marking import Marking, Target
from robolens.app.pages.review.worklist import Worklist
from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.files import as_int
from robolens.verdicts.marks import Mark

_LOOKING = ("open", "step", "choose", "turn", "tick", "widen", "compare", "usual")
NAMES = frozenset([*_LOOKING, "judge", "note", "trim", "accept_trim", "undo"])


class Commands:
    """A method for each of `NAMES`. The browser names the episodes; `target` is as in `Target.from_browser`.

    Attributes:
        at_end: Whether the last verdict or step found no episode to move on to.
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
        self.at_end = False

    def open(self, episode: Any, reason: str | None = None) -> None:
        """Show an episode, at the finding that has the label `reason`."""
        if (id := as_int(episode)) is None:
            raise RobolensError(f"{episode!r} is not an episode's id. Give a whole number.")
        self._work.dataset.select([id])
        self.reason = reason
        self._lead(id)

    def step(self, episode: int | None, by: int) -> None:
        """Show the episode so many places after this one in the queue, or the nearest that there is."""
        queue = self._work.queue
        if (position := queue.position(episode)) is not None:
            place = max(0, min(position + by, len(queue) - 1))
            self.at_end, by = place != position + by, place - position
        self._lead(queue.beside(episode, by))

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

    def judge(self, verdict: str | None, **target: Any) -> None:
        """Give the selection a verdict, or else one episode and move on."""
        work, meant = self._work, Target.from_browser(**target)

        def move_on() -> None:
            if meant.selected:
                work.ticked = set()
                return
            following = work.queue.beside(meant.episodes[0]) if verdict else meant.episodes[0]
            self.at_end = following is None
            self._lead(meant.episodes[0] if following is None else following)

        self._marking.save(meant, "verdict", lambda mark: verdict, move_on)

    def note(self, text: str, **target: Any) -> None:
        """Put a note on the episodes."""
        self._marking.save(Target.from_browser(**target), "note", lambda mark: text)

    def trim(self, first: int | None = None, last: int | None = None, **target: Any) -> None:
        """Move one end of each episode's trim. With neither, remove it."""
        meant, episodes = Target.from_browser(**target), self._work.dataset.episodes
        if short := [id for id in meant.episodes if (first or 0) >= episodes[id].length]:
            raise RobolensError(f"No trim was set: there is no frame {first} in {episodes_named(short)}.")
        self._marking.save(meant, "trim", lambda mark: self._moved_trim(mark, first, last))

    def accept_trim(self, **target: Any) -> None:
        """Trim away the idle start and end of each episode that has one."""
        meant, trims = Target.from_browser(**target), self._work.reasons.trims
        if not (ids := tuple(id for id in meant.episodes if id in trims)):
            raise RobolensError("No idle start or end was found to trim. Set a trim with I and O.")
        self._marking.save(replace(meant, episodes=ids), "trim", lambda mark: trims[mark.episode])

    def undo(self) -> None:
        """Take back the last change, and show its episode."""
        self._marking.undo(lambda restored: self._lead(restored[0] if len(restored) == 1 else None))

    def start_from_top(self) -> None:
        """Show the queue's first episode."""
        self._lead(self._work.queue.beside(None))

    def _moved_trim(self, mark: Mark, first: int | None, last: int | None) -> tuple[int, int] | None:
        end = self._work.dataset.episodes[mark.episode].length - 1
        before = mark.trim or (0, end)
        # An end that is moved past the other starts a new trim.
        if first is not None:
            return first, before[1] if first <= before[1] else end
        return None if last is None else (before[0] if before[0] <= last else 0, min(last, end))

    def _lead(self, episode: int | None) -> None:
        if episode is not None:
            self.from_top = False
            if episode != self._session.episode:
                self._session.param.update(episode=episode, frame=0, focus=None)
