"""The totals and splits in `info.json`, against a count."""

import re
from collections.abc import Iterator

from robolens.files import as_int
from robolens.findings import Finding, Severity
from robolens.formats.lerobot.checks.version import INFO
from robolens.formats.lerobot.reader import LeRobotDataset


def check_totals(dataset: LeRobotDataset) -> Iterator[Finding]:
    # What a lost file held is reported with that file, and is no reason to doubt the totals too.
    lost = [listed.length or 0 for id, listed in dataset.listed.items() if id not in dataset.episodes]
    episodes, frames = len(dataset.episodes), dataset.frames
    counts: list[tuple[str, Severity, int, int, str]] = [
        ("total_episodes", "error", episodes, episodes + len(lost), "the rows have"),
        ("total_frames", "error", frames, frames + sum(lost), "the rows have"),
    ]
    if tasks := len(dataset.tasks):
        counts.append(("total_tasks", "warning", tasks, tasks, "the task table has"))
    for key, severity, found, with_lost, source in counts:
        declared = as_int(dataset.info.get(key))
        if declared not in (found, with_lost):
            said = f"gives no number for {key}" if declared is None else f"declares {key} {declared}"
            message = f"{INFO} {said}, but {source} {found}."
            yield Finding("wrong_total", severity, message, path=INFO, remedy=f'Set "{key}" to {found}.')


def check_splits(dataset: LeRobotDataset) -> Iterator[Finding]:
    splits = dataset.info.get("splits")
    end = max([*dataset.episodes, *dataset.listed], default=-1) + 1
    for name, span in splits.items() if isinstance(splits, dict) else ():
        if (match := re.fullmatch(r"[0-9]+:([0-9]{1,18})", str(span))) and int(match[1]) > end:
            yield Finding(
                "split_range",
                "note",
                f"The split {name!r} in {INFO} is {span}, but the episodes end at {end - 1}.",
                path=INFO,
                remedy=f"Make it end at {end}, if your trainer goes by splits.",
            )
