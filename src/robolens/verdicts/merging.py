"""Merges the lines of several verdict files into one mark for each episode."""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.verdicts.identity import locate, may_be_present, seems_present
from robolens.verdicts.location import VerdictLocation
from robolens.verdicts.marks import Mark
from robolens.verdicts.notes import read_note
from robolens.verdicts.records import EARLIEST, VerdictFile, VerdictRecord


@dataclass(frozen=True)
class MergedMark:
    """An episode's current mark, and the line that it comes from.

    Attributes:
        path: The file of that line.
        line_ids: The ids of all the lines that the next change replaces.
        time: The latest time of those lines.
    """

    mark: Mark
    record: VerdictRecord
    path: Path
    line_ids: tuple[str, ...]
    time: datetime


@dataclass
class MergedVerdicts:
    """The marks that some verdict files give a dataset.

    Attributes:
        entries: By the episode's current id. A mark that was cleared is blank.
        stale: Marks that apply to no episode, under the ids that they had.
        damaged: For each file, the ids of its unreadable lines by line number.
    """

    entries: dict[int, MergedMark] = field(default_factory=dict)
    stale: list[MergedMark] = field(default_factory=list)
    damaged: dict[Path, dict[int, str]] = field(default_factory=dict)


@dataclass(frozen=True, eq=False)
class _Line:
    """`time` is never before that of the line above, even if a writer's clock was wrong."""

    record: VerdictRecord
    file: VerdictFile
    time: datetime


def merge(dataset: Dataset, location: VerdictLocation, files: Sequence[VerdictFile]) -> MergedVerdicts:
    """The latest mark on each episode, from whichever of `files`."""
    lines = _sort_lines(files)
    ids = locate(dataset, {line.record.identity for line in lines})
    last_unmoved: dict[Path, int] = defaultdict(int)
    for line in lines:
        if ids[line.record.identity] == line.record.mark.episode:
            last_unmoved[line.file.path] = max(last_unmoved[line.file.path], line.record.mark.episode)

    def belongs(line: _Line) -> bool:
        """Private files are not moved or deleted with a dataset, so they also have other datasets' lines."""
        identity, path = line.record.identity, line.file.path
        if ids[identity] is not None or path == location.shared:
            return True
        if path == location.private:
            return may_be_present(dataset, identity)
        # Where a later episode has kept its id, this one was not deleted.
        episode = dataset.episodes.get(identity.episode)
        if episode and episode.length == identity.length and episode.id < last_unmoved[path]:
            return True
        return seems_present(dataset, identity)

    lines = [line for line in lines if belongs(line)]
    successors = _successors(lines)
    histories: dict[Hashable, list[_Line]] = defaultdict(list)
    for line in lines:
        identity = _final_successor(line, successors).record.identity
        # Lines without `columns` do not name those that they replace, and may differ in the id alone.
        stale_key = (identity.digest, identity.episode if identity.columns or identity.twins else None)
        histories[stale_key if ids[identity] is None else ids[identity]].append(line)

    merged, set_aside = MergedVerdicts(), {id for file in files for id in file.set_aside}
    for key, history in histories.items():
        current = [line for line in history if line not in successors]
        latest, overruled = _winning_line(current, location)
        entry = _merged_mark(latest, current, _latest_note(history))
        if isinstance(key, int):
            merged.entries[key] = replace(entry, mark=replace(entry.mark, episode=key))
            merged.stale += [_merged_mark(overruled, [overruled], "")] if overruled else []
        elif not entry.mark.is_blank:
            merged.stale.append(entry)
    merged.stale = [entry for entry in merged.stale if entry.record.id not in set_aside]
    for file in files:
        if damaged := {number: id for number, id in file.damaged.items() if id not in set_aside}:
            merged.damaged[file.path] = damaged
    return merged


def _sort_lines(files: Iterable[VerdictFile]) -> list[_Line]:
    """The oldest first. Where times are equal, the file that was written last comes last."""
    lines: dict[Hashable, _Line] = {}
    for file in files:
        time = EARLIEST
        for record in file.records:
            time = max(time, record.time)
            # A line with an id of its own may be in two files.
            key = (file.path, record.line) if record.replaces is None else (record.id, record.mark.episode)
            if key not in lines or lines[key].file is file:
                lines[key] = _Line(record, file, time)
    return sorted(lines.values(), key=lambda line: (line.time, line.file.modified, line.record.line))


def _successors(lines: Sequence[_Line]) -> dict[_Line, _Line]:
    """For each line that was replaced, a line that replaced it."""
    by_id: dict[str, list[_Line]] = defaultdict(list)
    for line in lines:
        by_id[line.record.id].append(line)
    successors: dict[_Line, _Line] = {}
    previous: dict[tuple[str, int], _Line] = {}
    for line in lines:
        record = line.record
        key = (record.identity.digest, record.identity.episode)
        if record.replaces is None:
            replaced = [previous[key]] if key in previous else []
        else:
            replaced = [each for id in record.replaces for each in by_id.get(id, ())]
        for each in replaced:
            # After a manual edit, a line may name one below it, or lines may name each other.
            is_below = each.file is line.file and each.record.line > record.line
            if not is_below and each not in successors and _final_successor(line, successors) is not each:
                successors[each] = line
        previous[key] = line
    return successors


def _final_successor(line: _Line, successors: dict[_Line, _Line]) -> _Line:
    while line in successors:
        following = successors[line]
        successors[line] = successors.get(following, following)  # shortens the next walk
        line = following
    return line


def _winning_line(current: Sequence[_Line], location: VerdictLocation) -> tuple[_Line, _Line | None]:
    """The line that counts among those that nothing replaced, and a drop or trim that may be later."""
    latest = current[-1]
    shared = [line for line in current if line.file.path == location.shared]
    if not (shared and latest.file.path == location.private and latest.record.replaces is not None):
        return latest, None
    # The shared line came after the private one, or that would name it. Yet its time is earlier: either a
    # clock was wrong, or the line was copied here late.
    mark = latest.record.mark
    disputed = mark.changes_copy and mark.decision != shared[-1].record.mark.decision
    return shared[-1], latest if disputed else None


def _latest_note(history: Sequence[_Line]) -> str:
    """The last note that this user can read. Lines of others do not erase one in the data folder."""
    erased = False
    for record in (line.record for line in reversed(history)):
        if record.note_id and (text := read_note(record.note_id)) is not None:
            return text
        if record.mark.note:
            return "" if erased else record.mark.note
        if record.has_note and record.replaces is not None:
            return ""
        erased |= record.has_note
    return ""


def _merged_mark(line: _Line, current: Sequence[_Line], note: str) -> MergedMark:
    ids = tuple(dict.fromkeys(each.record.id for each in current))
    time = max(each.time for each in current)
    return MergedMark(replace(line.record.mark, note=note), line.record, line.file.path, ids, time)
