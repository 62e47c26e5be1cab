"""A source's tasks, counted from 0 as LeRobot needs them."""

from collections.abc import Mapping

import numpy as np
import pyarrow as pa

from robolens.datasets.dataset import Dataset
from robolens.display import episodes_named
from robolens.export.rows import Rows
from robolens.findings import Finding


class TaskTable:
    """Every task of the source, in the order of its ids. `texts` grows where rows name one that it lacks."""

    def __init__(self, dataset: Dataset) -> None:
        self._dataset = dataset
        self._positions = {id: position for position, id in enumerate(sorted(dataset.tasks))}
        self.texts = [_storable(dataset.tasks[id]) for id in self._positions]
        self._unnamed: list[int] = []

    @property
    def findings(self) -> list[Finding]:
        """The episodes whose rows name a task that the source's table lacks."""
        message = (
            f"The task table has no text for the task_index of {episodes_named(self._unnamed)}. The copy has "
            "the episode table's text where that names one task, and else “unknown task” and the id."
        )
        remedy = "Add the text to the source's task table, and export again."
        unnamed = Finding("unknown_task", "warning", message, episodes=tuple(self._unnamed), remedy=remedy)
        return [unnamed] if self._unnamed else []

    def applied(
        self, episode: int, columns: Mapping[str, np.ndarray | pa.ChunkedArray], ids: np.ndarray
    ) -> Rows:
        """The episode with its task ids `[frames]` renumbered, and likewise those of its annotations."""
        distinct, first_rows, rows = np.unique(ids, return_index=True, return_inverse=True)
        positions = np.array([self._position(episode, id) for id in distinct.tolist()])
        tasks = [self.texts[position] for position in positions[np.argsort(first_rows)]]
        renumbered = dict(columns)
        for key, column in columns.items():
            # GR00T's annotation columns hold task ids too.
            if key.startswith("annotation.") and isinstance(column, np.ndarray) and column.dtype.kind == "i":
                renumbered[key] = copy = column.copy()
                for id in self._positions.keys() & set(np.unique(np.ma.compressed(column)).tolist()):
                    copy[column == id] = self._positions[id]
                    if self._dataset.tasks[id] in self._dataset.episodes[episode].tasks:
                        tasks.append(self.texts[self._positions[id]])
        return Rows(renumbered, positions[rows], tuple(dict.fromkeys(tasks)))

    def _position(self, episode: int, id: int) -> int:
        if id in self._positions:
            return self._positions[id]
        listed = self._dataset.episodes[episode].tasks
        if (len(listed) != 1 or id >= 0) and episode not in self._unnamed[-1:]:
            self._unnamed.append(episode)
        text = (
            _storable(listed[0]) if len(listed) == 1 else "unknown task" if id < 0 else f"unknown task {id}"
        )
        if text not in self.texts:
            self.texts.append(text)
        return self.texts.index(text)


def _storable(text: str) -> str:
    """JSON can spell half a surrogate pair, which parquet cannot hold."""
    return text.encode(errors="replace").decode()
