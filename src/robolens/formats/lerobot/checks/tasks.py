"""The task ids in the rows, against the task table and the episode table."""

from collections.abc import Iterator, Mapping

from robolens.display import id_ranges
from robolens.findings import Fault, Finding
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
    "Watch the episode and correct whichever is wrong. Trainers go by the rows.",
)
_BLANK = Fault(
    "blank_task",
    "warning",
    "The task of {} has no text",
    "Write the instruction into the task table, if the policy is to follow language.",
)


def check_tasks(dataset: LeRobotDataset, used: Mapping[int, tuple[int, ...]]) -> Iterator[Finding]:
    if not dataset.tasks and any("meta/tasks" in (each.path or "") for each in dataset.findings):
        return  # the table itself is reported
    table = "meta/tasks.parquet" if dataset.format == "v3.0" else "meta/tasks.jsonl"
    for episode, ids in used.items():
        if unknown := [id for id in ids if id not in dataset.tasks]:
            detail = f"task_index {id_ranges(unknown)} is not in {table}"
            yield _UNKNOWN.at((episode,), detail, path=table)
            continue
        listed = dataset.listed[episode].tasks if episode in dataset.listed else ()
        texts = [dataset.tasks[id] for id in ids]
        if not all(text.strip() for text in texts):
            yield _BLANK.at((episode,), path=table)
        elif listed and (other := [text for text in texts if text.strip() not in map(str.strip, listed)]):
            yield _DIFFERS.at((episode,), f"{listed[0][:80]!r} listed, {other[0][:80]!r} in the rows")
