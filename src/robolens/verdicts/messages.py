"""The findings about a dataset's verdicts, and the refusal while some are unresolved."""

from collections.abc import Iterator, Mapping, Sequence

from robolens.display import id_ranges, pluralize
from robolens.findings import Action, Finding
from robolens.verdicts.log import VerdictLog
from robolens.verdicts.marks import Mark, UnresolvedVerdictsError
from robolens.verdicts.merging import MergedMark
from robolens.verdicts.records import is_broken_link

_MARK_AGAIN = "mark again what still needs it, then set the rest aside."


def unresolved_findings(log: VerdictLog) -> Iterator[Finding]:
    """A finding for the stale drops, trims and task text, and one for each file with unreadable lines."""
    if stale := [entry for entry in log.verdicts.stale if entry.mark.removes_frames]:
        yield _stale_finding(log, stale, "drop or trim", "drops or trims")
    if stale := [each for each in log.verdicts.stale if each.mark.task and not each.mark.removes_frames]:
        yield _stale_finding(log, stale, "task text", "task texts")
    for path, damaged in log.verdicts.damaged.items():
        lines, name = f"Line{'s' * (len(damaged) > 1)} {id_ranges(damaged, 6)}", path.name[-60:]
        message = f"{lines} of {name} cannot be read, and may hold a drop or a trim."
        remedy = f"Repair {path} in an editor. Or {_MARK_AGAIN}"
        if is_broken_link(path):
            message = f"{name} is a link to a file that is not there, which may hold drops or trims."
            remedy = f"Fetch or mount that file. Or {_MARK_AGAIN}"
        yield Finding(
            "review_line", "warning", message, path=str(path), remedy=remedy, action=_clear_stale(log)
        )


def other_findings(log: VerdictLog, published: Mapping[int, Mark]) -> Iterator[Finding]:
    """The findings that block nothing: other stale marks, the `published` marks, and public notes."""
    if stale := [entry for entry in log.verdicts.stale if not entry.mark.changes_copy]:
        yield _stale_finding(log, stale, "verdict or note", "verdicts or notes")
    if published:
        cuts = sum(mark.removes_frames for mark in published.values())
        yield Finding(
            "published_verdicts",
            "note",
            f"The download came with the publisher's verdicts on {pluralize(len(published), 'episode')} "
            f"({pluralize(cuts, 'drop or trim', 'drops or trims')}), which are not applied.",
            episodes=tuple(published),
            path=str(log.published.entries[min(published)].path),
            remedy="`robolens marks DATASET` shows them. Adopt them to apply them.",
            action=_marks_action(log, "Adopt them", "--adopt"),
        )
    for path, damaged in log.published.damaged.items():
        message = f"{pluralize(len(damaged), 'line')} of the publisher's verdicts cannot be read or adopted."
        yield Finding("published_line", "warning", message, path=str(path), remedy="Tell the publisher.")
    if log.has_public_notes and (shared := log.location.shared):
        yield Finding(
            "public_notes",
            "note",
            f"{shared.name[-60:]} holds notes and lies in a dataset, so an upload would publish them.",
            path=str(shared),
            remedy="Move them to your data folder.",
            action=_marks_action(log, "Move the notes", "--move-notes"),
        )


def require_resolved(log: VerdictLog, other_way_out: str) -> None:
    """Raise `UnresolvedVerdictsError` if the log of a stored dataset has `unresolved_findings`."""
    if causes := list(unresolved_findings(log)):
        root, files = log.dataset.root, " and ".join(dict.fromkeys(str(each.path) for each in causes))
        command = _clear_stale(log).command(str(root)) if root else "review.clear_stale()"
        raise UnresolvedVerdictsError(
            f"It is unknown which frames of {log.dataset.name} are kept. "
            f"{' '.join(each.text for each in causes)} "
            f"Look at {files}, mark again what still needs it, then run `{command}`. {other_way_out}".strip()
        )


def _stale_finding(log: VerdictLog, entries: Sequence[MergedMark], noun: str, plural: str) -> Finding:
    # These ids may belong to other episodes today, so they do not go into `episodes`.
    ids, many = id_ranges((entry.mark.episode for entry in entries), 3), len(entries) > 1
    return Finding(
        "stale_verdict",
        "warning",
        f"{pluralize(len(entries), noun, plural)}, on what was episode{'s' * many} {ids}, "
        f"{'are' if many else 'is'} stale.",
        details=(
            "The rows changed, are gone or equal another episode's, or another verdict may be later.",
            *["If you reviewed with another --fps or --use, give those."] * bool(log.dataset.roles),
        ),
        path=str(entries[0].path),
        remedy=_MARK_AGAIN.capitalize(),
        action=_clear_stale(log),
    )


def _clear_stale(log: VerdictLog) -> Action:
    return _marks_action(log, "Set them aside", "--clear-stale")


def _marks_action(log: VerdictLog, label: str, flag: str) -> Action:
    named = () if log.location.private else ("--review", str(log.location.shared))
    return Action(label, ("marks", "DATASET", *named, flag))
