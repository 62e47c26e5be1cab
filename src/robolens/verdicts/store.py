"""A dataset's verdicts, to read and to change."""

import os
import threading
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from types import EllipsisType, MappingProxyType
from typing import TYPE_CHECKING

from robolens.datasets.dataset import Dataset
from robolens.datasets.opening import DatasetSource, open_dataset
from robolens.datasets.selection import Episodes
from robolens.display import counted, episodes_named, html_table, trim_text
from robolens.errors import RobolensError
from robolens.files import locked, typed_path
from robolens.findings import Finding, Findings
from robolens.verdicts.changes import checked_change
from robolens.verdicts.errors import VerdictConflictError
from robolens.verdicts.identity import identified, whereabouts
from robolens.verdicts.location import review_files
from robolens.verdicts.records import VERDICTS, Mark, Record, append_records, read_records

if TYPE_CHECKING:
    import pandas as pd

_COLUMNS = ["episode", "verdict", "trim", "note"]


def open_review(dataset: DatasetSource, path: str | os.PathLike[str] | None = None) -> "Review":
    """The verdicts on a dataset: its own, or those in the file `path`. Opening writes nothing."""
    opened = open_dataset(dataset)
    return Review(opened, review_files(opened) if path is None else (typed_path(path).absolute(),))


class Review:
    """The verdicts on one dataset, kept up to date with what other tabs and processes write.

    Attributes:
        path: The file that changes go to.
    """

    def __init__(self, dataset: Dataset, files: Sequence[Path]) -> None:
        self.dataset = dataset
        self.path = files[-1]
        self._files = files
        self._lock = threading.RLock()
        self._stamp: object = None
        self._marks: dict[int, Mark] = {}
        self._stale: list[Record] = []
        self._bad_lines: list[Finding] = []
        self._history: list[list[tuple[Mark, Mark]]] = []
        self._refresh()

    @property
    def marks(self) -> Mapping[int, Mark]:
        """What has been said of each episode, by its present id, rising."""
        self._refresh()
        return MappingProxyType(self._marks)

    @property
    def published(self) -> Mapping[int, Mark]:
        """The marks that came with a download from the Hub. They count only after `adopt`."""
        return MappingProxyType({})

    def adopt(self) -> tuple[int, ...]:
        """Make the publisher's marks your own, and return their ids."""
        return tuple(self.published)

    @property
    def stale(self) -> tuple[Mark, ...]:
        """The marks that match no episode now, under the ids that they had. They don't count."""
        self._refresh()
        return tuple(record.mark for record in self._stale)

    @property
    def findings(self) -> Findings:
        """Stale verdicts, and lines that cannot be read."""
        if not (ids := [mark.episode for mark in self.stale]):
            return Findings(self._bad_lines)
        message = (
            f"{counted(len(ids), 'verdict')}, given to what was then {episodes_named(ids)}, "
            f"{'is' if len(ids) == 1 else 'are'} stale and not applied: those rows have changed, are gone, "
            "or cannot be told from a copy."
        )
        remedy = "Mark again what still needs it, then run `robolens marks DATASET --clear-stale`."
        stale = Finding("stale_verdict", "warning", message, path=str(self.path), remedy=remedy)
        return Findings([stale, *self._bad_lines])

    @property
    def kept(self) -> list[int]:
        """The ids of all episodes but those marked `drop`."""
        dropped = set(self.dropped)
        return [id for id in self.dataset.episodes if id not in dropped]

    @property
    def dropped(self) -> list[int]:
        """The ids of the episodes marked `drop`."""
        return [id for id, mark in self.marks.items() if mark.verdict == "drop"]

    def mark(
        self,
        episodes: Episodes,
        verdict: str | EllipsisType | None = ...,
        *,
        trim: tuple[int, int] | EllipsisType | None = ...,
        note: str | EllipsisType | None = ...,
        seen: Mapping[int, Mark] | None = None,
    ) -> None:
        """Change some episodes' marks. They are on disk when this returns, or an error says why not.

        What is left out stays as it was, and None removes it.

        Args:
            episodes: An id, ids, or text as in "0-9,12".
            verdict: `keep`, `drop` or `unsure`; or `clear`, which removes the trim and the note too.
            trim: The first and last frame to keep, counted from 0.
        """
        ids, changes = checked_change(self.dataset, episodes, verdict, trim, note)
        with self._writing():
            before = [self._marks.get(id, Mark(id)) for id in ids]
            if seen is not None:
                self._require_seen(ids, seen)
            after = [self._whole_untrimmed(replace(mark, **changes)) for mark in before]
            if changed := [(old, new) for old, new in zip(before, after, strict=True) if old != new]:
                self._save([new for _, new in changed])
                self._history.append(changed)

    def undo(self) -> tuple[int, ...]:
        """Take back the last change made through this object, and return the ids that it restored.

        It raises `VerdictConflictError`, and restores none, where someone else has marked one since.
        """
        if not self._history:
            return ()
        with self._writing():
            change = self._history[-1] if self._history else []
            self._require_seen([new.episode for _, new in change], {new.episode: new for _, new in change})
            restored = [old for old, _ in change]
            self._save(restored)
            del self._history[-1:]
        return tuple(mark.episode for mark in restored)

    def clear_stale(self) -> None:
        """Withdraw the stale verdicts. Their lines stay in the file."""
        if self.stale:
            with self._writing():
                append_records(self.path, [replace(r, mark=Mark(r.mark.episode)) for r in self._stale])

    def to_csv(self) -> str:
        """The marks as CSV, safe to open in a spreadsheet."""
        from robolens.verdicts.handover import marks_csv

        return marks_csv(self.marks.values())

    def to_frame(self) -> "pd.DataFrame":
        """One row for each marked episode."""
        import pandas as pd

        return pd.DataFrame([vars(m) for m in self.marks.values()], columns=_COLUMNS).set_index("episode")

    def __repr__(self) -> str:
        verdicts = [mark.verdict for mark in self.marks.values()]
        tally = ", ".join(f"{verdicts.count(verdict):,} {verdict}" for verdict in VERDICTS)
        return f"<Review of {self.dataset.name}: {tally} of {counted(len(self.dataset.episodes), 'episode')}>"

    def _repr_html_(self) -> str:
        rows = ([m.episode, m.verdict, trim_text(m.trim), m.note] for m in self.marks.values())
        return html_table(repr(self)[1:-1], _COLUMNS, rows) + (
            self.findings._repr_html_() if self.findings else ""
        )

    def _require_seen(self, ids: Sequence[int], seen: Mapping[int, Mark]) -> None:
        present = {id: self._marks.get(id, Mark(id)) for id in ids}
        if unseen := {id: mark for id, mark in present.items() if mark != seen.get(id, Mark(id))}:
            raise VerdictConflictError(f"Someone else has marked {episodes_named(list(unseen))}.", unseen)

    def _whole_untrimmed(self, mark: Mark) -> Mark:
        whole = (0, self.dataset.episodes[mark.episode].length - 1)
        return replace(mark, trim=None) if mark.trim == whole else mark

    @contextmanager
    def _writing(self) -> Iterator[None]:
        try:
            self.path.parent.mkdir(parents=True, exist_ok=True)
            with self._lock, locked(self.path.parent):
                self._refresh()
                yield
        except OSError as error:
            raise RobolensError(
                f"The verdict was not saved: {self.path} cannot be written ({error.strerror or error}). "
                "Make room there, or name another file with --review."
            ) from error

    def _save(self, marks: Sequence[Mark]) -> None:
        if marks:
            append_records(self.path, identified(self.dataset, marks))
            self._keep(self._marks | {mark.episode: mark for mark in marks})
            self._stamp = self._stamps()

    def _refresh(self) -> None:
        with self._lock:
            if (stamps := self._stamps()) == self._stamp:
                return
            latest: dict[tuple[str, int], Record] = {}
            bad_lines = []
            for path in stamps:
                records, findings = read_records(path)
                bad_lines += findings
                for record in records:
                    latest.pop(key := (record.digest, record.mark.episode), None)  # later lines come last
                    latest[key] = record
            records = list(latest.values())
            placed = list(zip(whereabouts(self.dataset, records), records, strict=True)) if records else []
            self._keep({id: replace(record.mark, episode=id) for id, record in placed if id is not None})
            self._stale = [record for id, record in placed if id is None and not record.mark.is_blank]
            self._bad_lines, self._stamp = bad_lines, stamps

    def _keep(self, marks: Mapping[int, Mark]) -> None:
        self._marks = {id: marks[id] for id in sorted(marks) if not marks[id].is_blank}

    def _stamps(self) -> dict[Path, tuple[int, int]]:
        stamps = {}
        for path in self._files:
            with suppress(FileNotFoundError, NotADirectoryError):
                try:
                    status = path.stat()
                except PermissionError:
                    raise RobolensError(f"{path} cannot be read. Check its folder's permissions.") from None
                stamps[path] = (status.st_size, status.st_mtime_ns)
        return stamps
