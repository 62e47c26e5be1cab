"""`DerivedVerdictLog`: a derived dataset's verdicts, which lie with the datasets that store its episodes."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.verdicts.log import VerdictLog
from robolens.verdicts.marks import Mark
from robolens.verdicts.merging import MergedVerdicts


class DerivedVerdictLog(VerdictLog):
    """It has its own dataset's ids and frames. A change goes to each episode's stored dataset."""

    def __init__(self, dataset: Dataset, named: Path | None) -> None:
        super().__init__(dataset.stored_datasets[0], named)  # for a `location` to show
        self.dataset = dataset
        self._logs = {stored: VerdictLog(stored, named) for stored in dataset.stored_datasets}
        self._seen: list[object] = []

    @property
    def stored_logs(self) -> Sequence[VerdictLog]:
        return list(self._logs.values())

    def refresh(self) -> None:
        with self.lock:
            for log in self.stored_logs:
                log.refresh()
            if (stamps := [log._stamps for log in self.stored_logs]) != self._seen:
                self.verdicts = self._by_own_ids({each: log.verdicts for each, log in self._logs.items()})
                self.published = self._by_own_ids({each: log.published for each, log in self._logs.items()})
                self._set_marks({id: entry.mark for id, entry in self.verdicts.entries.items()})
                with_notes = [log for log in self.stored_logs if log.has_public_notes]
                self.has_public_notes, self.location = (
                    bool(with_notes),
                    (with_notes or self.stored_logs)[0].location,
                )
                self._seen = list(stamps)

    @contextmanager
    def writing(self, episodes: Iterable[int] = ()) -> Iterator[None]:
        logs = set()
        for id in episodes:
            stored, own, _ = self.dataset.origin(id)
            if stored.episodes[own].length != self.dataset.episodes[id].length:
                raise RobolensError(
                    f"Episode {id} is only a part of episode {own} of {stored.name}. Mark it on that dataset."
                )
            logs.add(self._logs[stored])
        with self.lock, ExitStack() as stack:
            # In one order for all writers, so that no two wait for each other.
            for log in sorted(logs, key=lambda log: log.location.files_to_write()):
                stack.enter_context(log.writing())
            self.refresh()
            yield

    def is_unsettled(self, episode: int) -> bool:
        stored, own, _ = self.dataset.origin(episode)
        return self._logs[stored].is_unsettled(own)

    def save(self, marks: Sequence[Mark], authors: Mapping[int, str | None]) -> None:
        """If one dataset cannot be written, those before it get their earlier marks back."""
        by_log: dict[VerdictLog, dict[Mark, str | None]] = {}
        for mark in marks:
            stored, own, _ = self.dataset.origin(mark.episode)
            by_log.setdefault(self._logs[stored], {})[replace(mark, episode=own)] = authors[mark.episode]
        with ExitStack() as undo:
            undo.callback(self.refresh)
            for log, own_marks in by_log.items():
                ids = [mark.episode for mark in own_marks]
                earlier = [log.marks.get(id, Mark(id)) for id in ids], {id: log.author(id) for id in ids}
                with log.writing():  # again, so that an error names this dataset's file
                    log.save(list(own_marks), dict(zip(ids, own_marks.values(), strict=True)))
                undo.callback(log.save, *earlier)
            undo.pop_all()
        self.refresh()

    def wait(self) -> None:
        for log in self.stored_logs:
            log.wait()

    def _by_own_ids(self, stored: Mapping[Dataset, MergedVerdicts]) -> MergedVerdicts:
        merged = MergedVerdicts()
        for each in stored.values():
            merged.stale += each.stale
            merged.damaged |= each.damaged
        for id, episode in self.dataset.episodes.items():
            origin = self.dataset.origin(id)
            if entry := stored[origin.dataset].entries.get(origin.episode):
                mark = entry.mark.in_excerpt(id, origin.first_frame, episode.length)
                merged.entries[id] = replace(entry, mark=mark)
        return merged
