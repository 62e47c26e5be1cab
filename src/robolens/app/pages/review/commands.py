"""What each key and button of the Review page does."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from robolens.app.pages.review.episode_table import TASK_SEPARATOR, EpisodeTable
from robolens.app.pages.review.verdict_writer import MarkTarget, VerdictWriter
from robolens.display import episodes_text
from robolens.errors import RobolensError
from robolens.files import as_int
from robolens.verdicts.marks import Mark

_READING = (
    "open",
    "step",
    "sort",
    "start_over",
    "show_page",
    "select",
    "show_all",
    "compare",
    "show_usual_path",
)
COMMAND_NAMES = frozenset(
    [*_READING, "set_verdict", "set_note", "set_task", "set_trim", "accept_trim", "undo"]
)


class ReviewCommands:
    """A method for each of `COMMAND_NAMES`. `target` holds the arguments of `MarkTarget.from_browser`.

    Attributes:
        at_end: Whether the last verdict or step found no episode to move on to.
        start_from_top: Whether to open the queue's first episode once the queue is in its final order.
        reason: The label of the finding to jump to once its episode is in the player.
    """

    def __init__(self, table: EpisodeTable, writer: VerdictWriter) -> None:
        self._table, self._writer, self._session = table, writer, table.session
        self.at_end = False
        self.start_from_top = self._session.episode is None
        self.reason: str | None = None

    def open(self, episode: Any, reason: str | None = None) -> None:
        """Show an episode, at the finding that has the label `reason`."""
        if (id := as_int(episode)) is None:
            raise RobolensError(f"{episode!r} is not an episode's id. Give a whole number.")
        self._table.dataset.select([id])
        self.reason = reason
        self.move_to(id)

    def step(self, episode: int | None, by: int) -> None:
        """Show the episode `by` rows after this one, or the one at that end of the queue."""
        if (position := self._table.position(episode)) is not None:
            reached = max(0, min(position + by, len(self._table) - 1))
            self.at_end, by = reached != position + by, reached - position
        self.move_to(self._table.episode_after(episode, by))

    def sort(self, order: str, reverse: bool) -> None:
        """Order the queue, and start from its top."""
        self._table.options.param.update(order=str(order), reverse=bool(reverse))
        self.start_over()

    def start_over(self, new_order: bool = False) -> None:
        """Start from the top of the queue, after the user has changed a filter or picked a `new_order`."""
        if new_order:
            self._table.options.reverse = False
        self._table.page, self.start_from_top = 0, True

    def show_page(self, page: int) -> None:
        """Show another page of the table."""
        self._table.show_page(page)

    def select(self, episodes: Sequence[int] | None, on: bool) -> None:
        """Select or unselect episodes. None stands for the whole queue."""
        self._table.select(episodes, on)

    def show_all(self) -> None:
        """List all episodes again, after another page has narrowed the queue."""
        self._session.selected = ()

    def compare(self, episode: int | None) -> None:
        """Play this episode beside each other one. None ends the comparison."""
        self._table.options.compare = episode

    def show_usual_path(self, on: bool) -> None:
        """Show or hide the range of the other episodes."""
        self._table.options.usual_path = bool(on)

    def set_verdict(self, verdict: str | None, **target: Any) -> None:
        """Give a verdict to the selection, or give it to one episode and move on."""
        chosen = MarkTarget.from_browser(**target)

        def move_on() -> None:
            if chosen.is_selection:
                self._table.select(None, False)
                return
            following = self._table.episode_after(chosen.episodes[0]) if verdict else chosen.episodes[0]
            self.at_end = following is None
            self.move_to(chosen.episodes[0] if following is None else following)

        self._writer.save(chosen, "verdict", lambda mark: verdict, move_on)

    def set_note(self, text: str, **target: Any) -> None:
        """Put a note on the episodes."""
        self._writer.save(MarkTarget.from_browser(**target), "note", lambda mark: text)

    def set_task(self, text: str, **target: Any) -> None:
        """Give the episodes a new task text. An empty one restores the recorded text."""
        episodes, new = self._table.dataset.episodes, text.strip()

        def value_for(mark: Mark) -> str:
            return "" if TASK_SEPARATOR.join(episodes[mark.episode].tasks) == new else new

        self._writer.save(MarkTarget.from_browser(**target), "task", value_for)

    def set_trim(self, first: int | None = None, last: int | None = None, **target: Any) -> None:
        """Move one end of each episode's trim. With neither end, remove the trim."""
        chosen, episodes = MarkTarget.from_browser(**target), self._table.dataset.episodes
        if short := [id for id in chosen.episodes if (first or 0) >= episodes[id].length]:
            raise RobolensError(f"No trim was set: there is no frame {first} in {episodes_text(short)}.")
        self._writer.save(chosen, "trim", lambda mark: self._new_trim(mark, first, last))

    def accept_trim(self, **target: Any) -> None:
        """Give each episode its suggested trim, if it has one."""
        chosen, trims = MarkTarget.from_browser(**target), self._table.findings.suggested_trims
        if not (ids := tuple(id for id in chosen.episodes if id in trims)):
            raise RobolensError("No trim is suggested there. Set one in the player with I and O.")
        self._writer.save(replace(chosen, episodes=ids), "trim", lambda mark: trims[mark.episode])

    def undo(self) -> None:
        """Take back the last change, and show its episode."""
        self._writer.undo(lambda restored: self.move_to(restored[0] if len(restored) == 1 else None))

    def move_to(self, episode: int | None) -> None:
        """Make this the session's episode. None changes nothing."""
        if episode is not None:
            self.start_from_top = False
            if episode != self._session.episode:
                self._session.param.update(episode=episode, frame=0, focus=None)

    def _new_trim(self, mark: Mark, first: int | None, last: int | None) -> tuple[int, int] | None:
        end = self._table.dataset.episodes[mark.episode].length - 1
        before = mark.trim or (0, end)
        # An end that is moved past the other one starts a new trim.
        if first is not None:
            return first, before[1] if first <= before[1] else end
        return None if last is None else (before[0] if before[0] <= last else 0, min(last, end))
