"""The task ids in the rows, against the task table and the episode table."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.check import CheckContext, RowScan
from robolens.display import id_ranges, quote_difference
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.checks import LeRobotCheck
from robolens.formats.lerobot.reader import LeRobotDataset

_UNKNOWN = Fault(
    "unknown_task",
    "error",
    "The rows of {} name a task that the task table does not have",
    "Add the task to the table, or correct task_index.",
)
_DIFFERS = Fault(
    "task_mismatch",
    "warning",
    "The episode table and the rows give different tasks for {}",
    "Watch the episode and correct whichever is wrong. Trainers use the rows.",
)
_BLANK = Fault(
    "blank_task",
    "warning",
    "The task of {} has no text",
    "Write the instruction into the task table, if the policy is to follow language.",
)
_NO_TABLE = Fault("unknown_task", "error", "There is no text for the task of {}", "Restore the task table.")


class TaskIdScan(RowScan[tuple[int, tuple[int, ...]]]):
    """Each episode, with its `task_ids`."""

    def __init__(self, context: CheckContext) -> None:
        self.keys = context.scalar_keys("task_index")

    def scan(self, block: Block) -> Iterable[tuple[int, tuple[int, ...]]]:
        return task_ids(block).items()


class TaskCheck(LeRobotCheck):
    name, label = "tasks", "Tasks"
    scans = (TaskIdScan,)
    hidden_by_copy = ("unknown_task",)

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        return _check_tasks(dataset, dict(context.scanned(TaskIdScan)))

    def hidden_faults(self, context: CheckContext) -> Iterable[Finding]:
        """Without a task table, a copy can still take an episode's only task from the episode table."""
        if context.dataset.tasks:
            return super().hidden_faults(context)
        episodes = context.dataset.episodes
        return (_NO_TABLE.at((id,)) for id, _ in context.scanned(TaskIdScan) if len(episodes[id].tasks) != 1)


def task_ids(block: Block) -> Mapping[int, tuple[int, ...]]:
    """The distinct values of `task_index` in each episode, as `whole_numbers`."""
    ids = whole_numbers(block["task_index"].reshape(-1))
    lows, highs = (extreme.reduceat(ids, block.bounds[:-1]).tolist() for extreme in (np.minimum, np.maximum))
    return {
        episode: (low,) if low == high else tuple(np.unique(ids[rows]).tolist())
        for (episode, rows), low, high in zip(block.spans(), lows, highs, strict=True)
    }


def whole_numbers(values: np.ndarray) -> np.ndarray:
    """`values` as int64, with -1 for each that is not a whole number."""
    if values.dtype.kind == "f":
        values = np.where((np.abs(values) < 2.0**62) & (values == np.floor(values)), values, -1)
    return values.astype(np.int64)


def _check_tasks(dataset: LeRobotDataset, used: Mapping[int, tuple[int, ...]]) -> Iterator[Finding]:
    if not dataset.tasks and any("meta/tasks" in (each.path or "") for each in dataset.findings):
        return  # the loss of the table is reported by itself
    table = "meta/tasks.parquet" if dataset.format == "v3.0" else "meta/tasks.jsonl"
    for episode, ids in used.items():
        if unknown := [id for id in ids if id not in dataset.tasks]:
            figures = f"task_index {id_ranges(unknown)} is not in {table}"
            yield _UNKNOWN.at((episode,), figures, path=table)
            continue
        listed = dataset.listed[episode].tasks if episode in dataset.listed else ()
        texts = [dataset.tasks[id] for id in ids]
        if not all(text.strip() for text in texts):
            yield _BLANK.at((episode,), path=table)
        elif listed and (other := [text for text in texts if text.strip() not in map(str.strip, listed)]):
            yield _DIFFERS.at(
                (episode,), "{} listed, {} in the rows".format(*quote_difference(listed[0], other[0]))
            )
