"""`VerdictLog`: keeps the merged content of a dataset's verdict files up to date, and appends to them."""

import getpass
import hashlib
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE
from robolens.errors import RobolensError
from robolens.files import locked
from robolens.formats.hub_snapshot import find_hub_snapshot
from robolens.formats.outputs import refuse_dataset_file
from robolens.verdicts.identity import identify, search_twins, shares_episodes
from robolens.verdicts.location import VerdictLocation
from robolens.verdicts.marks import Mark
from robolens.verdicts.merging import MergedMark, MergedVerdicts, merge
from robolens.verdicts.notes import lies_in_dataset, store_note
from robolens.verdicts.records import (
    VerdictFile,
    VerdictRecord,
    append_lines,
    is_broken_link,
    new_id,
    read_verdict_file,
    record_fields,
)

_Stamp = tuple[int, int, int]


def current_author() -> str | None:
    """An opaque name for the user's account on this system; None if the account has no name."""
    try:
        return hashlib.sha256(f"robolens {getpass.getuser()}".encode(errors="replace")).hexdigest()[:12]
    except (OSError, KeyError):
        return None


class VerdictLog:
    """The files of one dataset's verdicts, and their content at the last `refresh`.

    Attributes:
        verdicts: The verdicts that apply.
        published: The verdicts that came with a download from the Hub. They do not apply.
        marks: The marks of `verdicts` that are not blank, by rising id. It is replaced, never changed.
        has_public_notes: Whether the shared file has notes' text, and lies in a dataset.
    """

    def __init__(self, dataset: Dataset, named: Path | None) -> None:
        self.dataset = dataset
        self.location = VerdictLocation.of(dataset, named)
        self.verdicts, self.published = MergedVerdicts(), MergedVerdicts()
        self.marks: dict[int, Mark] = {}
        self.has_public_notes = False
        self.lock = threading.RLock()
        self._stamps: dict[Path, _Stamp] | None = None
        self._files: dict[Path, tuple[_Stamp, VerdictFile | None]] = {}
        self._paths: list[Path] = []  # those that are being written
        self._is_writing = self._is_path_checked = False
        self._unsearched: set[int] = set()
        self._searcher: threading.Thread | None = None

    @property
    def stored_logs(self) -> Sequence["VerdictLog"]:
        """The logs that read the files: itself, unless its dataset is derived."""
        return [self]

    @cached_property
    def holds_notes(self) -> bool:
        """Whether notes go into the file itself: only into one that the user named outside all datasets."""
        return self.location.private is None and not self._is_public

    @property
    def adoptable(self) -> dict[int, Mark]:
        """The published marks that would add to the user's, on episodes with no decision of the user's."""
        pairs = ((e.mark, self.marks.get(id, Mark(id))) for id, e in sorted(self.published.entries.items()))
        return {
            own.episode: mark for mark, own in pairs if not any(own.decision) and own.adopting(mark) != own
        }

    def author(self, episode: int) -> str | None:
        """Whose decision the episode has."""
        entry = self.verdicts.entries.get(episode)
        return entry.record.author if entry else None

    def is_unsettled(self, episode: int) -> bool:
        """Within `writing`: whether its mark is not in the file that others read, or has several lines."""
        entry = self.verdicts.entries.get(episode)
        return entry is not None and (entry.path != self._paths[-1] or len(entry.line_ids) > 1)

    def refresh(self) -> None:
        """Read the files again if any has changed."""
        with self.lock:
            stamps = {path: stamp for path in self.location.files_to_read() if (stamp := _stamp(path))}
            if stamps == self._stamps:
                return
            for path, stamp in stamps.items():
                if path not in self._files or self._files[path][0] != stamp:
                    self._files[path] = (stamp, self._read(path))
            files = [file for path in stamps if (file := self._files[path][1])]
            own, published = self._split_off_published(files)
            self.verdicts = merge(self.dataset, self.location, own)
            self.published = merge(self.dataset, self.location, published)
            with_notes = any(file.has_notes and file.path == self.location.shared for file in own)
            self.has_public_notes = with_notes and self._is_public
            self._set_marks({id: entry.mark for id, entry in self.verdicts.entries.items()})
            self._stamps = stamps

    @contextmanager
    def writing(self, episodes: Iterable[int] = ()) -> Iterator[None]:
        """Lock out other writers and refresh, so that the marks of `episodes` can be saved."""
        paths = self._paths = self.location.files_to_write()
        try:
            with self.lock, ExitStack() as stack:
                self.refresh()
                if self.location.private is None:
                    self._require_own_file(paths[0])
                stack.callback(setattr, self, "_is_writing", self._is_writing)
                self._is_writing = True
                for path in paths:
                    path.parent.mkdir(parents=True, exist_ok=True)
                    stack.enter_context(locked(path.parent))
                self.refresh()
                yield
        except OSError as error:
            raise RobolensError(
                f"The verdict was not saved: {paths[0]} cannot be written ({error.strerror or error}). "
                "Make room there, or name another file with --review."
            ) from error

    def save(self, marks: Sequence[Mark], authors: Mapping[int, str | None]) -> None:
        """Write `marks`, within `writing`. `authors` has, by id, whose verdict and trim each one is."""
        if not marks:
            return
        episodes = [mark.episode for mark in marks]
        self.dataset.require_unchanged(episodes)
        identities = identify(self.dataset, episodes)
        self.dataset.require_unchanged(episodes)
        entries, now, note_id = self.verdicts.entries, datetime.now(UTC), cache(store_note)
        records = []
        for mark, identity in zip(marks, identities, strict=True):
            old = entries.get(mark.episode)
            record = VerdictRecord(
                *(replace(mark, note=""), identity, new_id()),
                time=max(now, old.time + timedelta(microseconds=1)) if old else now,
                replaces=old.line_ids if old else (),
                author=authors[mark.episode],
            )
            new_note = mark.note != (old.mark.note if old else "")
            if self.holds_notes and (new_note or mark.note):
                record = replace(record, mark=mark, has_note=True)
            elif new_note:
                record = replace(record, note_id=note_id(mark.note))
            records.append(record)
        self.append([record_fields(record) for record in records])

        # Updating in place keeps marking quick however long the files are.
        replaced = {id for record in records for id in record.replaces or ()}
        self.verdicts.stale = [entry for entry in self.verdicts.stale if entry.record.id not in replaced]
        for mark, record in zip(marks, records, strict=True):
            entries[mark.episode] = MergedMark(mark, record, self._paths[-1], (record.id,), record.time)
        self._set_marks(self.marks | {mark.episode: mark for mark in marks})
        self._stamps = (self._stamps or {}) | {path: stamp for path in self._paths if (stamp := _stamp(path))}
        self._search_twins_later({each.episode for each in identities if each.twins_unknown})

    def append(self, lines: Sequence[Mapping[str, Any]]) -> None:
        """Add `lines` to the files, within `writing`."""
        append_lines(self._paths[0], lines)
        for path in self._paths[1:]:
            with suppress(OSError, RobolensError):  # they are saved in the first file
                append_lines(path, lines)

    def wait(self) -> None:
        """Return once the search for twins of the episodes marked so far has finished."""
        if searcher := self._searcher:
            searcher.join()

    @cached_property
    def _is_public(self) -> bool:
        shared = self.location.shared
        return self.location.is_in_dataset or (shared is not None and lies_in_dataset(shared))

    def _require_own_file(self, path: Path) -> None:
        """Refuse a named file that belongs to the Hub cache or to a dataset, or is a broken link."""
        if find_hub_snapshot(path.parent):
            raise RobolensError(f"{path} is in the Hub cache, so nothing is written there. Omit --review.")
        if is_broken_link(path):
            raise RobolensError(f"{path} is a link to a file that is not there. Name another with --review.")
        if path.name != VERDICTS_FILE and not self._is_path_checked:  # it costs more than the write
            refuse_dataset_file(path)
            self._is_path_checked = True

    def _read(self, path: Path) -> VerdictFile | None:
        """The file's content; None for a private file that is about another dataset."""
        if path not in (self.location.shared, self.location.private):
            try:
                file = read_verdict_file(path)
            except RobolensError:
                return None
            if not shares_episodes(self.dataset, (record.identity for record in file.records)):
                return None
        elif is_broken_link(path):
            return VerdictFile(path, damaged={1: "broken link"})
        else:
            file = read_verdict_file(path, must_be_verdicts=self.location.private is None)
        if file.damaged and not self._is_writing:  # two writers could wait for each other's folder
            with suppress(OSError), locked(path.parent):  # another process may be halfway through a line
                return read_verdict_file(path)
        return file

    def _split_off_published(self, files: list[VerdictFile]) -> tuple[list[VerdictFile], list[VerdictFile]]:
        """The files that count, and the part of the shared file that is the publisher's."""
        if not files or files[0].path != self.location.shared:
            return files, []
        shared, *private = files
        if (count := self.location.published_lines(shared)) == 0:
            return files, []
        mine = {record.id for file in private for record in file.records}

        def part(published: bool) -> VerdictFile:
            def was_downloaded(line: int) -> bool:
                return count is None or line <= count

            records = [
                r for r in shared.records if (was_downloaded(r.line) and r.id not in mine) == published
            ]
            damaged = {line: id for line, id in shared.damaged.items() if was_downloaded(line) == published}
            has_notes = any(record.mark.note for record in records)
            return replace(shared, records=records, damaged=damaged, has_notes=has_notes)

        return [part(False), *private], [part(True)]

    def _set_marks(self, marks: Mapping[int, Mark]) -> None:
        self.marks = {id: marks[id] for id in sorted(marks) if not marks[id].is_blank}

    def _search_twins_later(self, episodes: set[int]) -> None:
        self._unsearched |= episodes
        if self._unsearched and self._searcher is None:
            # Not a daemon, so that a script which marks and exits still finishes the search.
            self._searcher = threading.Thread(target=self._search_twins, name="robolens-twins", daemon=False)
            self._searcher.start()

    def _search_twins(self) -> None:
        """Find the twins of episodes marked in a large dataset, and write their marks again with those."""
        while True:
            with self.lock:
                episodes, self._unsearched = self._unsearched, set()
                if not episodes:
                    self._searcher = None
                    return
            with suppress(RobolensError):  # the marks count as they are, but cannot follow a renumbering
                search_twins(self.dataset, episodes, serial=True)  # Python starts no workers while it exits
                with self.writing():
                    entries = {
                        id: entry
                        for id in sorted(episodes)
                        if (entry := self.verdicts.entries.get(id)) and entry.record.identity.twins_unknown
                    }
                    authors = {id: entry.record.author for id, entry in entries.items()}
                    self.save([entry.mark for entry in entries.values()], authors)


def _stamp(path: Path) -> _Stamp | None:
    try:
        status = path.lstat() if is_broken_link(path) else path.stat()
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise RobolensError(f"{path} cannot be read: {error.strerror}. Check its folder.") from None
    return status.st_size, status.st_mtime_ns, status.st_ctime_ns
