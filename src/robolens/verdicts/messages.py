"""What a review tells its user: findings and refusals."""

from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.display import command_line, counted, id_ranges
from robolens.findings import Finding
from robolens.verdicts.marks import Mark, marks_text
from robolens.verdicts.merging import MergedMark, MergedVerdicts
from robolens.verdicts.records import is_broken_link

_CLEAR_STALE = "Mark again what still needs it, then run `robolens marks DATASET --clear-stale`."


def unresolved(verdicts: MergedVerdicts) -> Iterator[Finding]:
    """A finding for the stale drops and trims, and one for each file with unreadable lines."""
    if stale := [entry for entry in verdicts.stale if entry.mark.removes_frames]:
        yield _stale(stale, "drop or trim", "drops or trims")
    for path, damaged in verdicts.damaged.items():
        lines = f"Line{'s' * (len(damaged) > 1)} {id_ranges(damaged, 6)}"
        message = f"{lines} of {path.name[-60:]} cannot be read, and may hold a drop or a trim."
        remedy = f"Repair {path} in an editor. Or: {_CLEAR_STALE}"
        if is_broken_link(path):
            message = (
                f"{path.name[-60:]} is a link to a file that is not there, which may hold drops or trims."
            )
            remedy = f"Fetch or mount that file. Or: {_CLEAR_STALE}"
        yield Finding("review_line", "warning", message, path=str(path), remedy=remedy)


def stale_without_effect(verdicts: MergedVerdicts) -> list[Finding]:
    """A finding for the stale marks that would leave nothing out."""
    stale = [entry for entry in verdicts.stale if not entry.mark.removes_frames]
    return [_stale(stale, "verdict or note", "verdicts or notes")] if stale else []


def not_adopted(marks: Mapping[int, Mark], published: MergedVerdicts, path: Path) -> Iterator[Finding]:
    """A finding for the publisher's `marks`, and one for the publisher's lines that cannot be read."""
    if marks:
        cuts = sum(mark.removes_frames for mark in marks.values())
        message = (
            f"The download came with the publisher's verdicts on {counted(len(marks), 'episode')} "
            f"({counted(cuts, 'drop or trim', 'drops or trims')}), which are not applied."
        )
        remedy = "`robolens marks DATASET` shows them, and --adopt makes them yours."
        yield Finding(
            "published_verdicts", "note", message, episodes=tuple(marks), path=str(path), remedy=remedy
        )
    if damaged := published.damaged.get(path):
        message = f"{counted(len(damaged), 'line')} of the publisher's verdicts cannot be read or adopted."
        yield Finding("published_line", "warning", message, path=str(path), remedy="Tell the publisher.")


def public_notes(path: Path | None) -> list[Finding]:
    """A finding for the notes in `path`, a file within a dataset."""
    if path is None:
        return []
    message = f"{path.name[-60:]} holds notes and lies in a dataset, so uploading the dataset publishes them."
    remedy = "`robolens marks DATASET --move-notes` moves them to your data folder."
    return [Finding("public_notes", "note", message, path=str(path), remedy=remedy)]


def refusal(dataset: Dataset, named_file: Path | None, causes: Sequence[Finding], other_way_out: str) -> str:
    """Why it is unknown which frames are kept, and the command that resolves it."""
    words = ["robolens", "marks", str(dataset.root), *(["--review", str(named_file)] if named_file else [])]
    files = " and ".join(dict.fromkeys(str(each.path) for each in causes))
    return (
        f"It is unknown which frames of {dataset.name} are kept. {' '.join(each.message for each in causes)} "
        f"Look at {files}, mark again what still needs it, then run "
        f"`{command_line([*words, '--clear-stale'])}`. {other_way_out}"
    ).strip()


def conflict(marks: Mapping[int, Mark]) -> str:
    """The refusal to replace `marks`, which the caller has not seen."""
    return (
        f"Nothing was marked, because of changes that you have not seen: {marks_text(marks)}. "
        "Repeat it to replace them."
    )


def undo_conflict(marks: Mapping[int, Mark]) -> str:
    """The refusal to undo a change that `marks` have followed."""
    return (
        f"Nothing was undone, because of changes since: {marks_text(marks)}. "
        "The next undo takes back the change before this one."
    )


def _stale(entries: Sequence[MergedMark], noun: str, plural: str) -> Finding:
    # The ids are of the past, so they do not go into `episodes`.
    ids = id_ranges((entry.mark.episode for entry in entries), 3)
    many = len(entries) > 1
    message = (
        f"{counted(len(entries), noun, plural)}, on what was episode{'s' * many} {ids}, "
        f"{'are' if many else 'is'} stale: the rows changed, are gone or cannot be told from a copy, "
        "or another verdict may be later."
    )
    return Finding("stale_verdict", "warning", message, path=str(entries[0].path), remedy=_CLEAR_STALE)
