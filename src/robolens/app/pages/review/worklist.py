"""One visitor's way through the episodes: the queue, the page in sight, and the rows ticked."""

from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np

from robolens.app.pages.review.queue import Choices, Queue, narrowed, ordered
from robolens.app.pages.review.reasons import Reasons
from robolens.app.session import Session
from robolens.verdicts.marks import Mark

PAGE_ROWS = 50


class Worklist:
    """It knows no widgets. The queue changes only in `rebuild`, so a verdict moves no row."""

    def __init__(self, session: Session) -> None:
        self.session, self.dataset = session, session.dataset
        self.choices = Choices(order="score" if self.dataset.has_episodes else "episode")
        self.queue = Queue(np.zeros(0, np.int64), np.zeros(0))
        self.reasons = Reasons(0, None, None)
        self.marks: dict[int, Mark] = {}
        self.published: dict[int, Mark] = {}
        self.ticked: set[int] = set()
        self.page = 0

    @property
    def pages(self) -> int:
        """How many pages the queue fills, and at least one."""
        return max(-(-len(self.queue) // PAGE_ROWS), 1)

    @property
    def rows(self) -> slice:
        """The positions on the page in sight."""
        return slice(self.page * PAGE_ROWS, (self.page + 1) * PAGE_ROWS)

    def rebuild(self) -> None:
        """Order and filter afresh, by the results that the session has now."""
        session, dataset = self.session, self.dataset
        self.reasons = Reasons(len(dataset.episodes), session.ranking.value, session.findings.value)
        everything = ordered(dataset, self.choices, session.ranking.value, session.mse.value)
        self.queue = narrowed(everything, dataset, self.choices, self.reasons, self.marks, session.selected)
        self.ticked = self.ticked and self.ticked.intersection(self.queue.ids.tolist())
        self.turn(self.page)

    def choose(self, **choices: Any) -> None:
        """Change the order or a filter. A new order starts the right way round."""
        if "order" in choices:
            choices.setdefault("reverse", False)
        self.choices, self.page = replace(self.choices, **choices), 0

    def turn(self, page: int) -> None:
        """Go to that page, or the nearest that there is."""
        self.page = max(0, min(page, self.pages - 1))

    def turn_to(self, episode: int | None) -> None:
        """Go to that episode's page, if it is in the queue."""
        if (position := self.queue.position(episode)) is not None:
            self.page = position // PAGE_ROWS

    def tick(self, episodes: Iterable[int] | None, on: bool) -> None:
        """Tick or untick these episodes, or with None all in the queue that still pass its filters."""
        queue = self.queue
        if episodes is None and on:  # a row stays in the queue when it gets another verdict
            queue = narrowed(queue, self.dataset, self.choices, self.reasons, self.marks, ())
        listed = set(queue.ids.tolist())
        changed = listed if episodes is None else listed.intersection(episodes)
        self.ticked = self.ticked | changed if on else self.ticked - changed

    def mark(self, episode: int) -> Mark:
        """What has been said of that episode, which may be nothing."""
        return self.marks.get(episode) or Mark(episode)
