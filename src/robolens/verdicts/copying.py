"""Copies the verdicts on the exported episodes into the exported dataset."""

from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.writer import CopySource
from robolens.verdicts.identity import search_twins
from robolens.verdicts.log import VerdictLog
from robolens.verdicts.marks import Mark
from robolens.verdicts.notes import notes_folder, require_notes_folder
from robolens.verdicts.records import set_aside_fields


def copy_verdicts(own: VerdictLog, source: CopySource, copy: Dataset) -> list[Finding]:
    """Give `copy` the marks that `own`, the log of `source`, has. Returns notes on what is not copied.

    The copy may be moved afterwards. Notes stay in the user's data folder, and show on the copy.
    """
    with own.lock:
        own.refresh()
        published, verdicts = own.adoptable, own.verdicts
        entries = {new: verdicts.entries[old] for old, new in source.new_ids.items() if old in own.marks}
    marks = [_in_copy(entry.mark, source) for entry in entries.values()]
    findings = []

    def add_note(check: str, message: str, episodes: tuple[int, ...] = (), remedy: str | None = None) -> None:
        findings.append(Finding(check, "note", message, episodes=episodes, remedy=remedy))

    if noted := tuple(mark.episode for mark in marks if mark.note):
        notes = f"The notes on {pluralize(len(noted), 'episode')} are not in the copy"
        try:
            require_notes_folder()
        except RobolensError as error:
            marks = [replace(mark, note="") for mark in marks]
            add_note("notes_left_behind", f"{notes}, and stay with the source.", noted, str(error))
        else:
            message = f"{notes}: robolens shows them on it to you, and to nobody else."
            add_note("notes_left_behind", message, noted, f"They are kept in {notes_folder()}.")
    log = VerdictLog(copy, copy.metadata_folder and copy.metadata_folder / VERDICTS_FILE)
    if marks := [mark for mark in marks if not mark.is_blank]:
        search_twins(copy, (mark.episode for mark in marks))
        with log.writing():
            log.save(marks, {new: entry.record.author for new, entry in entries.items()})
    # The user's private lines also match the copy, by its content, and those on twins would be stale there.
    if on_twins := [
        entry.record.id
        for entry in verdicts.entries.values()
        if entry.path != own.location.shared
        and (entry.record.identity.twins or entry.record.identity.twins_unknown)
    ]:
        with log.writing():
            log.append([set_aside_fields(on_twins)])
    if cuts := tuple(mark.episode for mark in marks if mark.changes_copy):
        count = pluralize(len(cuts), "episode")
        message = (
            f"The drops, trims and task text on {count} were not applied, and are in the copy as verdicts."
        )
        add_note("verdicts_copied", message, cuts, "`robolens mark COPY EPISODES clear` removes them.")
    if ids := tuple(new for old, new in source.new_ids.items() if old in published):
        message = f"The publisher's verdicts on {pluralize(len(ids), 'episode')} are not in the copy."
        add_note(
            "verdicts_left_behind", message, ids, "`robolens marks DATASET --adopt` makes them yours first."
        )
    if lost := len(verdicts.stale) + sum(map(len, verdicts.damaged.values())):
        add_note(
            "verdicts_left_behind",
            f"The copy lacks {pluralize(lost, 'stale or unreadable verdict')} of the source.",
        )
    return findings


def _in_copy(mark: Mark, source: CopySource) -> Mark:
    """With the copy's id and frames, and without the task text that the copy has."""
    old = mark.episode
    first, last = source.selection.trims.get(old, (0, source.dataset.episodes[old].length - 1))
    moved = mark.in_excerpt(source.new_ids[old], first, last - first + 1)
    if moved.trim and source.resampled:
        nearest = source.resampled.clock(old).nearest
        trim = int(nearest.searchsorted(moved.trim[0])), int(nearest.searchsorted(moved.trim[1] + 1)) - 1
        moved = replace(moved, trim=trim).in_excerpt(moved.episode, 0, len(nearest))
    return replace(moved, task="") if source.edited.episode_tasks.get(old) == mark.task else moved
