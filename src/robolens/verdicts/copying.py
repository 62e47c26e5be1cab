"""Copies the verdicts on the exported episodes into the exported dataset."""

from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.datasets.selection import Selection
from robolens.display import pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.identity import search_twins
from robolens.verdicts.log import VerdictLog
from robolens.verdicts.notes import notes_folder, require_notes_folder
from robolens.verdicts.records import set_aside_fields
from robolens.verdicts.review import Review


def copy_verdicts(review: Review, selection: Selection, copy: Dataset) -> list[Finding]:
    """Mark `copy`, whose episode k is the k-th of `selection`, and return notes on what is not copied.

    The copy may be moved afterwards. Notes stay in the user's data folder, and show on the copy.
    """
    with review.log.lock:
        published, verdicts = review.published, review.log.verdicts
        entries = {
            new: verdicts.entries[old]
            for new, old in enumerate(selection.episodes)
            if old in review.log.marks
        }
    lengths = review.dataset.lengths(selection)
    marks = [
        entry.mark.in_excerpt(new, selection.trims.get(entry.mark.episode, (0, 0))[0], lengths[new])
        for new, entry in entries.items()
    ]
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
        with log.writing() as paths:
            log.save(paths, marks, {new: entry.record.author for new, entry in entries.items()})
    # The user's private lines also match the copy, by its content, and those on twins would be stale there.
    if on_twins := [
        entry.record.id
        for source in review.log.stored_logs
        for entry in source.verdicts.entries.values()
        if entry.path != source.location.shared
        and (entry.record.identity.twins or entry.record.identity.twins_unknown)
    ]:
        with log.writing() as paths:
            log.append(paths, [set_aside_fields(on_twins)])
    if cuts := tuple(mark.episode for mark in marks if mark.removes_frames):
        count = pluralize(len(cuts), "episode")
        message = f"The drops and trims on {count} were not applied, and are in the copy as verdicts."
        add_note("verdicts_copied", message, cuts, "`robolens mark COPY EPISODES clear` removes them.")
    if ids := tuple(new for new, old in enumerate(selection.episodes) if old in published):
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
