"""A plot of the action chunk of the sample at which the player is paused."""

from functools import partial
from typing import Any

import numpy as np
import param

from robolens.app.components import markup
from robolens.app.components.plot_pane import PlotPane
from robolens.app.session import Session
from robolens.app.view import View
from robolens.display import pluralize

CHUNK, PAD, TASK = "action_chunk", "action_is_pad", "task_index"


class ActionChunkView(View):
    """One line for each action dimension over the chunk's steps, with the padding shaded."""

    def __init__(self, session: Session, **params: Any) -> None:
        super().__init__(session, **params)
        self.title, self.plot = markup.html(), PlotPane()
        self._reading = self.job("Reading action chunks")
        self._layout = markup.column(self.alert, self.status(self._reading), self.title, self.plot)
        self.follow(self._read, self._draw)

    @param.depends("session.dataset", "session.episode")
    def _read(self) -> None:
        dataset, episode = self.session.dataset, self.session.episode
        if episode is None or CHUNK not in dataset.numeric_keys:
            self._reading.clear()
        else:
            keys = [key for key in (CHUNK, PAD, TASK) if key in dataset.numeric_keys]
            self._reading.start(partial(dataset.read, episode, keys))

    @param.depends("session.frame", "_reading.value")
    def _draw(self) -> None:
        from robolens.plots.chunks import plot_chunk

        columns, frame = self._reading.value, self.session.frame
        if columns is None or frame >= len(columns[CHUNK]):
            return
        chunk = columns[CHUNK][frame].reshape(columns[CHUNK].shape[1], -1)
        padded = np.flatnonzero(columns[PAD][frame]).tolist() if PAD in columns else []
        self.plot.draw(plot_chunk(chunk, min(padded, default=None)))
        facts = [
            f"sample {frame}",
            pluralize(len(chunk), "step") + (f", {len(padded)} padded" * bool(padded)),
        ]
        if TASK in columns and (task := self.session.dataset.tasks.get(columns[TASK][frame].item())):
            facts.append(task)
        self.title.object = markup.heading("Action chunk", " · ".join(facts))
