"""`Review`: the public object for reading and changing a dataset's verdicts."""

import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import replace
from pathlib import Path
from types import EllipsisType, MappingProxyType
from typing import TYPE_CHECKING, Protocol

from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes
from robolens.display import html_table, pluralize
from robolens.errors import RobolensError
from robolens.files import typed_path
from robolens.findings import Findings
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.verdicts import messages
from robolens.verdicts.derived_log import DerivedVerdictLog
from robolens.verdicts.log import VerdictLog, current_author
from robolens.verdicts.marks import (
    VERDICTS,
    Mark,
    VerdictConflictError,
    mark_columns,
    marks_csv,
    marks_table,
    marks_text,
    parse_change,
    with_narrower_trims,
)
from robolens.verdicts.notes import move_notes_out, notes_folder
from robolens.verdicts.records import record_fields, set_aside_fields

if TYPE_CHECKING:
    import pandas as pd


class Suggestion(Protocol):
    """What verdicts know of a ranked episode, whose class lies in a higher layer."""

    @property
    def episode(self) -> int: ...

    @property
    def trim(self) -> tuple[int, int] | None: ...


def open_review(dataset: DatasetSource, path: str | os.PathLike[str] | None = None) -> "Review":
    """The verdicts on a dataset: its own, or those in the file `path`. Opening writes nothing."""
    return Review(open_dataset(dataset), None if path is None else typed_path(path).absolute())


class Review:
    """The verdicts on one dataset, kept up to date with what other tabs and processes write.

    A derived dataset shows the verdicts of its stored datasets, under its own ids. A change goes to the
    dataset that stores the episode.

    Attributes:
        named_file: The file that was named in place of the dataset's own, if any.
        log: The verdict files, for internal use. Marks that are read from it do not count as seen.
    """

    def __init__(self, dataset: Dataset, named_file: Path | None = None) -> None:
        self.dataset = dataset
        self.named_file = named_file
        is_stored = list(dataset.stored_datasets) == [dataset]
        self.log = (VerdictLog if is_stored else DerivedVerdictLog)(dataset, named_file)
        self.log.refresh()
        self._shown: Mapping[int, Mark] = self.log.marks
        self._history: list[list[tuple[Mark, str | None, Mark]]] = []  # before, its author, and after

    def continued_on(self, grown: Dataset) -> "Review":
        """A review of `grown`, which is this dataset with more episodes. It shares the steps to undo."""
        review = Review(grown, self.named_file)
        review._history = self._history
        return review

    @property
    def path(self) -> Path:
        """The file that verdicts and trims go to."""
        return self.log.location.files_to_write()[-1]

    @property
    def notes_path(self) -> Path:
        """The file or folder that notes go to."""
        return self.path if self.log.holds_notes else notes_folder()

    @property
    def marks(self) -> Mapping[int, Mark]:
        """The mark of each marked episode, by rising id. It refuses once the ids may have changed."""
        self.dataset.require_unchanged([])
        return self.marks_as_opened

    @property
    def marks_as_opened(self) -> Mapping[int, Mark]:
        """`marks` under the open dataset's ids, even if its files have changed. Use it only for display."""
        with self.log.lock:
            self.log.refresh()
            self._shown = self.log.marks
            return MappingProxyType(self._shown)

    @property
    def published(self) -> Mapping[int, Mark]:
        """The marks that came with a Hub download, on episodes with no verdict or trim of yours.

        They count only after `adopt`.
        """
        with self.log.lock:
            self.log.refresh()
            return MappingProxyType(self.log.adoptable)

    @property
    def stale(self) -> tuple[Mark, ...]:
        """The marks that match no episode now, under the ids that they had. They don't count."""
        self.log.refresh()
        return tuple(entry.mark for entry in self.log.verdicts.stale)

    @property
    def unresolved(self) -> Findings:
        """Stale drops and trims, and unreadable lines. While there are any, it is unknown what is kept."""
        self.log.refresh()
        return Findings(messages.unresolved_findings(self.log))

    @property
    def findings(self) -> Findings:
        """`unresolved`, other stale marks, the publisher's marks, and notes that lie in the dataset."""
        with self.log.lock:
            return Findings([*self.unresolved, *messages.other_findings(self.log, self.published)])

    @property
    def kept(self) -> list[int]:
        """The ids of all episodes but those marked `drop`. It refuses as `dropped` does."""
        dropped = set(self.dropped)
        return [id for id in self.dataset.episodes if id not in dropped]

    @property
    def dropped(self) -> list[int]:
        """The ids of the episodes marked `drop`. It refuses as `resolved_marks` does."""
        self.dataset.require_unchanged()
        return [id for id, mark in self.resolved_marks().items() if mark.verdict == "drop"]

    def resolved_marks(self, other_way_out: str = "") -> Mapping[int, Mark]:
        """The marks, to act on. It raises `UnresolvedVerdictsError` while anything is `unresolved`."""
        with self.log.lock:
            self.log.refresh()
            for log in self.log.stored_logs:
                messages.require_resolved(log, other_way_out)
            return MappingProxyType(self.log.marks)

    def marked_by_others(self) -> set[int]:
        """The ids of the episodes whose verdict or trim was given from another account."""
        with self.log.lock:
            self.log.refresh()
            mine = (None, current_author())
            return {
                id
                for id, mark in self.log.marks.items()
                if any(mark.decision) and self.log.author(id) not in mine
            }

    def mark(
        self,
        episodes: Episodes,
        verdict: str | EllipsisType | None = ...,
        *,
        trim: tuple[int | None, int | None] | EllipsisType | None = ...,
        note: str | EllipsisType | None = ...,
        task: str | EllipsisType | None = ...,
        seen: Mapping[int, Mark] | None = None,
    ) -> None:
        """Change some episodes' marks. All are on disk when this returns, or none is and an error says why.

        An argument that is left out keeps its value, and None removes it.

        Args:
            episodes: An id, ids, or text as in "0-9,12" or "all".
            verdict: `keep`, `drop` or `unsure`; or `clear`, which removes all the rest too.
            trim: The first and last frame to keep, counted from 0. A last of -5 leaves out the last five.
                With None for one end, it only narrows an earlier trim.
            task: The text that a copy gets in place of the episodes' tasks.
            seen: The marks that the author saw; an absent id stands for a blank one. Where a current mark
                differs, it raises `VerdictConflictError`. Without `seen`, it raises that only where it would
                replace something that this object has not shown yet. The error shows it.
        """
        self._change(*parse_change(self.dataset, episodes, verdict, trim, note, task), seen)

    def save(self, marks: Iterable[Mark], seen: Mapping[int, Mark] | None = None) -> None:
        """As `mark`, but with a whole mark of its own for each episode. It is one step to undo."""
        by_id = {}
        for mark in marks:
            [id], change = parse_change(
                self.dataset, [mark.episode], mark.verdict, mark.trim, mark.note, mark.task
            )
            by_id[id] = change(Mark(id))
        self._change(list(by_id), lambda mark: by_id[mark.episode], seen)

    def accept_trims(self, ranking: Iterable[Suggestion]) -> tuple[int, ...]:
        """Give each episode the trim that a `rank` of this dataset suggests, and return the ids that changed.

        A trim only narrows an earlier one, and a dropped episode gets none. It is one step to undo.
        """
        return self.narrow_trims({each.episode: each.trim for each in ranking if each.trim})

    def narrow_trims(self, trims: Mapping[int, tuple[int, int]]) -> tuple[int, ...]:
        """As `accept_trims`, with the first and last frame to keep of each episode."""
        marks = self.marks
        changed = with_narrower_trims(marks, trims)
        self.save(changed, seen=marks)
        return tuple(mark.episode for mark in changed)

    @property
    def last_changed(self) -> tuple[int, ...]:
        """The ids of the change that `undo` would take back; none if there is no change."""
        return tuple(old.episode for step in self._history[-1:] for old, *_ in step)

    def undo(self) -> tuple[int, ...]:
        """Take back the last change made through this object, and return its ids; none if none is left.

        If someone has marked one of them since, it restores none and raises `VerdictConflictError`. The next
        call then takes back the change before.
        """
        with self.log.lock:
            if not self._history:
                return ()
            with self.log.writing(self.last_changed):
                change = self._history[-1]
                since = {
                    new.episode: now for *_, new in change if (now := self._current_mark(new.episode)) != new
                }
                if since:
                    self._history.pop()
                    raise VerdictConflictError(
                        f"Nothing was undone, because of changes since: {marks_text(since)}. "
                        "The next undo takes back the change before this one.",
                        since,
                    )
                self._write([old for old, *_ in change], {old.episode: who for old, who, _ in change})
                self._history.pop()
        return tuple(old.episode for old, *_ in change)

    def adopt(self) -> tuple[int, ...]:
        """Make the `published` marks your own, and return their ids. Stale drops and trims come too."""
        self.log.refresh()
        if not (self.log.published.entries or self.log.published.stale):
            raise RobolensError(
                f"No verdicts came with a download of {self.dataset.name}, so none can be adopted."
            )
        with ExitStack() as stack:
            for log in self.log.stored_logs:
                stack.enter_context(log.writing())
                # The id is derived, so that adopting twice neither doubles them nor undoes `clear_stale`.
                stale = [
                    replace(entry.record, id=f"{entry.record.id}+", replaces=(), has_note=False, author=None)
                    for entry in log.published.stale
                    if entry.mark.changes_copy
                ]
                if stale:
                    log.append([record_fields(record) for record in stale])
            published = self.published
            self._change(list(published), lambda own: own.adopting(published[own.episode]), self.log.marks)
        return tuple(published)

    def clear_stale(self) -> None:
        """Set aside the stale marks and the unreadable lines, so that they block nothing.

        Their lines stay in the file, and a mark counts again if its episode comes back.
        """
        self.log.refresh()
        for log in self.log.stored_logs:
            verdicts = log.verdicts  # what goes stale or is damaged from here on has not been seen
            ids = [entry.record.id for entry in verdicts.stale]
            if ids := ids + [id for damaged in verdicts.damaged.values() for id in damaged.values()]:
                with log.writing():
                    self.dataset.require_unchanged()
                    log.append([set_aside_fields(ids)])

    def move_notes(self) -> Path | None:
        """Move the notes that lie in the dataset to your data folder, and return the file's backup."""
        self.log.refresh()
        backup = None
        for log in (log for log in self.log.stored_logs if log.has_public_notes):
            with log.writing():
                if (shared := log.location.shared) is None or shared not in log.location.files_to_write():
                    raise RobolensError(f"{shared} is read-only, so its notes stay. Make it writable first.")
                backup = move_notes_out(shared)
        return backup

    def to_csv(self) -> str:
        """The marks as CSV, safe to open in a spreadsheet. It refuses as `dropped` does."""
        self.dataset.require_unchanged()
        self._shown = self.resolved_marks()
        return marks_csv(self._shown.values())

    def to_frame(self) -> "pd.DataFrame":
        """One row for each marked episode."""
        import pandas as pd

        marks = self.marks.values()
        return pd.DataFrame(list(map(vars, marks)), columns=mark_columns(marks)).set_index("episode")

    def __repr__(self) -> str:
        self.log.refresh()
        verdicts = [mark.verdict for mark in self.log.marks.values()]
        tally = ", ".join(f"{verdicts.count(verdict):,} {verdict}" for verdict in VERDICTS)
        return (
            f"<Review of {self.dataset.name}: {tally} of {pluralize(len(self.dataset.episodes), 'episode')}>"
        )

    def _repr_html_(self) -> str:
        return html_table(repr(self)[1:-1], *marks_table(self.marks.values())) + (
            self.findings._repr_html_() if self.findings else ""
        )

    def _change(
        self, ids: Sequence[int], change: Callable[[Mark], Mark], seen: Mapping[int, Mark] | None
    ) -> None:
        with self.log.writing(ids):
            pairs = [(old, self._without_full_trim(change(old))) for old in map(self._current_mark, ids)]
            if unseen := {old.episode: old for old, new in pairs if self._is_unseen(old, new, seen)}:
                self._shown = {**self._shown, **unseen}
                raise VerdictConflictError(
                    f"Nothing was marked, because of changes that you have not seen: {marks_text(unseen)}. "
                    "Repeat it to replace them.",
                    unseen,
                )
            me = current_author()
            step = [(old, self.log.author(old.episode), new) for old, new in pairs if old != new]
            authors = {
                new.episode: self.log.author(new.episode) if new.decision == old.decision else me
                for old, new in pairs
            }
            # Repeating a mark brings it to the file that colleagues read, and resolves lines that disagree.
            self._write(
                [new for old, new in pairs if old != new or self.log.is_unsettled(new.episode)], authors
            )
            self._history += [step] if step else []

    def _write(self, marks: Sequence[Mark], authors: Mapping[int, str | None]) -> None:
        before = self.log.marks
        self.log.save(marks, authors)
        # Only what the caller set counts as shown. The rest of a mark may be a colleague's.
        shown = dict(self._shown)
        for mark in marks:
            old = vars(before.get(mark.episode, Mark(mark.episode)))
            changed = {name: value for name, value in vars(mark).items() if value != old[name]}
            shown[mark.episode] = replace(shown.get(mark.episode, Mark(mark.episode)), **changed)
        self._shown = shown

    def _is_unseen(self, old: Mark, new: Mark, seen: Mapping[int, Mark] | None) -> bool:
        if seen is not None:
            return old != seen.get(old.episode, Mark(old.episode))
        shown = vars(self._shown.get(old.episode, Mark(old.episode)))
        return any(value and value not in (shown[name], vars(new)[name]) for name, value in vars(old).items())

    def _current_mark(self, id: int) -> Mark:
        return self.log.marks.get(id, Mark(id))

    def _without_full_trim(self, mark: Mark) -> Mark:
        whole = (0, self.dataset.episodes[mark.episode].length - 1)
        return replace(mark, trim=None) if mark.trim == whole else mark
