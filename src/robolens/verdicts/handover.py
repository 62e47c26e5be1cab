"""Hands verdicts to other tools and commands."""

from collections.abc import Collection
from pathlib import Path

from robolens.display import command_line, episodes_text
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.format import format_of
from robolens.verdicts.marks import Mark
from robolens.verdicts.review import Review


def warn_of_lost_edits(marks: Collection[Mark]) -> list[Finding]:
    """Warnings if the marks have trims or task text, which a list of ids or a deletion cannot apply."""
    ids = tuple(mark.episode for mark in marks if mark.trim and mark.verdict != "drop")
    message = f"A list of ids has only whole episodes, so the trims of {episodes_text(ids)} are not applied."
    remedy = "An export applies them."
    findings = [Finding("trims_not_applied", "warning", message, episodes=ids, remedy=remedy)] if ids else []
    if ids := tuple(mark.episode for mark in marks if mark.task and mark.verdict != "drop"):
        message = (
            f"A list of ids changes no episode, so the new task text of {episodes_text(ids)} is not applied."
        )
        findings.append(Finding("tasks_not_applied", "warning", message, episodes=ids, remedy=remedy))
    return findings


def delete_command(review: Review) -> str:
    """The format's own command for a copy without the dropped episodes, quoted for this system's shell."""
    dataset, dropped, format = review.dataset, review.dropped, format_of(review.dataset)
    if not (words := format and format.delete_command(dataset, dropped)):
        raise RobolensError(
            f"No delete command takes the format of {dataset.name} ({dataset.format_label}). "
            "Use `robolens export`, which drops and trims episodes."
        )
    if not dropped:
        raise RobolensError(f"No episode of {dataset.name} is marked drop, so there is nothing to delete.")
    return command_line(words)


def review_flags(file: Path | None) -> list[str]:
    """The flags that make a command use the verdicts in `file`. Until it exists, there are none to use."""
    if file is None:
        return []
    return ["--review", str(file)] if file.exists() else ["--all"]
