"""Verdicts in the forms that other tools take."""

import csv
import io
import json
import re
from collections.abc import Iterable
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.display import command_line, episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.verdicts.location import cached_repo
from robolens.verdicts.marks import Mark
from robolens.verdicts.review import Review

# A spreadsheet may start a cell after any separator, whatever the quotes, and skip spaces there.
_FORMULA_START = re.compile(r"""(?:^|(?<=[^\S ]|[,;|:"]))(?= *[-=+@＝＋－＠])|^(?=\t)""")
# It may split on spaces too. Prose has dashes, plain numbers and names after an @, which are left alone.
_FORMULA_WORD = re.compile(r"(?<= )(?=[-=+＝＋－])(?![-+][0-9.]*(?: |$))")


def marks_csv(marks: Iterable[Mark]) -> str:
    """One line for each mark. Whatever a spreadsheet might run gets an apostrophe in front."""
    text = io.StringIO()
    writer = csv.writer(text, lineterminator="\n")
    writer.writerow(["episode", "verdict", "trim_first", "trim_last", "note"])
    for mark in marks:
        note = re.sub(r"\r\n?", "\n", mark.note)
        note = re.sub("[\x00-\x08\x0b-\x1f\x7f-\x9f\ud800-\udfff]", "\ufffd", note)
        note = _FORMULA_WORD.sub("'", _FORMULA_START.sub("'", note))
        writer.writerow([mark.episode, mark.verdict, *(mark.trim or ("", "")), note])
    return text.getvalue()


def warn_of_lost_trims(marks: Iterable[Mark]) -> list[Finding]:
    """A warning where a list of ids, or a deletion, would not carry out all that the marks say."""
    ids = tuple(mark.episode for mark in marks if mark.trim and mark.verdict != "drop")
    message = f"Lists of ids go by whole episodes, so the trims of {episodes_named(ids)} are not applied."
    remedy = "An export applies them."
    return [Finding("trims_not_applied", "warning", message, episodes=ids, remedy=remedy)] if ids else []


def delete_command(review: Review) -> str:
    """LeRobot's command for writing a copy without the dropped episodes, quoted for this system's shell."""
    dataset, dropped = review.dataset, review.dropped
    use_export = "Use `robolens export`, which drops and trims episodes."
    if dataset.format != "v3.0":
        raise RobolensError(
            f"LeRobot's delete command takes only v3.0 datasets, and {dataset.name} is {dataset.format}. "
            + use_export
        )
    if not dropped:
        raise RobolensError(f"No episode of {dataset.name} is marked drop, so there is nothing to delete.")
    # Where LeRobot misses a file in `--root`, it downloads the repo's newest files over that folder.
    if cached_repo(dataset.root):
        raise RobolensError(
            f"{dataset.name} is in the Hub cache. LeRobot's delete command could download other data over "
            f"it, and delete episodes that nobody reviewed. {use_export}"
        )
    if _lacks_files(dataset):
        raise RobolensError(
            f"Some rows or videos of {dataset.name} are missing or unreadable, so LeRobot's delete command "
            f"would download other data over it. `robolens check` names them. {use_export}"
        )
    root = dataset.root.absolute()
    out = root.with_name(f"{root.name}_pruned")
    return command_line(
        [
            "lerobot-edit-dataset",
            # A name with no owner, so that no repo of the same name is fetched if a file goes missing later.
            *("--repo_id", root.name.lstrip("-") or "dataset"),
            *("--root", str(root), "--new_root", str(out)),
            *("--operation.type", "delete_episodes"),
            *("--operation.episode_indices", json.dumps(dropped)),
        ]
    )


def _lacks_files(dataset: Dataset) -> bool:
    if not dataset.findings.ok or not isinstance(dataset, LeRobotDataset):
        return True
    videos = [key for key in dataset.cameras if dataset.features[key].dtype == "video"]
    windows = (dataset.video_window(id, key) for id in dataset.episodes for key in videos)
    return not all(path and path.is_file() for path in {window and window.path for window in windows})


def review_flags(file: Path | None) -> list[str]:
    """What makes a command go by the verdicts in `file`, of which there are none until it exists."""
    if file is None:
        return []
    return ["--review", str(file)] if file.exists() else ["--all"]
