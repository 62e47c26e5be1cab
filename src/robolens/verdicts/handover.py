"""Verdicts in the forms that other tools take."""

import csv
import io
import json
import re
from collections.abc import Iterable, Sequence
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.display import command_line, episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.records import Mark

_FORMULA_STARTS = ("=", "+", "-", "@")


def marks_csv(marks: Iterable[Mark]) -> str:
    """One line for each mark. A note that a spreadsheet would run gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["episode", "verdict", "trim_first", "trim_last", "note"])
    for mark in marks:
        note = re.sub(r"\r\n?", "\n", mark.note)
        note = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", note)
        note = f"'{note}" if note.lstrip().startswith(_FORMULA_STARTS) or note.startswith("\t") else note
        writer.writerow([mark.episode, mark.verdict, *(mark.trim or ("", "")), note])
    return text.getvalue()


def trims_lost(marks: Iterable[Mark]) -> list[Finding]:
    """A warning where a list of ids, or a deletion, would not carry out all that the marks say."""
    ids = tuple(mark.episode for mark in marks if mark.trim and mark.verdict != "drop")
    message = f"Lists of ids go by whole episodes, so the trims of {episodes_named(ids)} are not applied."
    remedy = "An export applies them."
    return [Finding("trims_not_applied", "warning", message, episodes=ids, remedy=remedy)] if ids else []


def delete_command(dataset: Dataset, dropped: Sequence[int]) -> str:
    """LeRobot's command for writing a copy of `dataset` without `dropped`, quoted for this system's shell."""
    if dataset.format != "v3.0":
        raise RobolensError(
            f"LeRobot's delete command takes only v3.0 datasets, and {dataset.name} is {dataset.format}. "
            "Use `robolens export`, which drops and trims episodes."
        )
    if not dropped:
        raise RobolensError(f"No episode of {dataset.name} is marked drop, so there is nothing to delete.")
    root = dataset.root.absolute()
    # Beside a Hub snapshot is inside the cache, where nothing of the user's belongs.
    beside = root.parent.name != "snapshots"
    out = root.with_name(f"{root.name}_pruned") if beside else f"{dataset.name.rpartition('/')[2]}_pruned"
    return command_line(
        [
            "lerobot-edit-dataset",
            *("--repo_id", dataset.name.lstrip("-") or "dataset"),
            *("--root", str(root), "--new_root", str(out)),
            *("--operation.type", "delete_episodes"),
            *("--operation.episode_indices", json.dumps(list(dropped))),
        ]
    )


def review_flags(file: Path | None) -> list[str]:
    """What makes a command go by the verdicts in `file`, of which there are none until it exists."""
    if file is None:
        return []
    return ["--review", str(file)] if file.exists() else ["--all"]
