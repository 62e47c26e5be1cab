"""Which frames and settings a run goes by: the given ones when it writes, the recorded when it checks."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from robolens.acceptance import require_accepted
from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Selection
from robolens.display import counted, episodes_named
from robolens.errors import CancelledError, DatasetChangedError, RobolensError
from robolens.findings import Finding
from robolens.trainers.place import Place
from robolens.trainers.plan import Plan, Sheet, Source
from robolens.trainers.record import NAME, NewerRecordError, Record, read_records, settings_text
from robolens.trainers.scaling import TRAINERS
from robolens.trainers.trainer import Trainer
from robolens.verdicts.selection import ReviewSource, as_review, select_kept

SETTINGS = "stats_settings"
ROWS = "stats_rows"
ONE_REVIEW = "A review file belongs to one dataset. Leave it out to use each one's own."
_EXPORT = "write a copy with `robolens export`, and run `robolens norm` on the copy"


@dataclass
class Scope:
    """What all four trainers are told alike. It gathers the findings of one plan, so use it once.

    Attributes:
        check: Whether the stored files are to be compared rather than written.
        everything: Whether all rows are asked for by name: no verdict is read, and no recorded one counts.
        kept: Whether to leave out the episodes that are marked drop.
        accept: The checks whose faults do not stop the run.
    """

    check: bool = False
    everything: bool = False
    review: ReviewSource = None
    allow_partial: bool = False
    kept: bool = False
    accept: str | Iterable[str] = ()
    findings: list[Finding] = field(default_factory=list)

    def __post_init__(self) -> None:
        if self.everything and self.kept:
            raise RobolensError("--all takes every row, and --kept leaves out dropped episodes. Give one.")
        self._accept = {self.accept} if isinstance(self.accept, str) else set(self.accept)
        self._accepted: set[str] = set()

    def settings(self, place: Place) -> Mapping[str, Any]:
        """The settings to fall back on: in a check, those that the stored entries were made with."""
        record = self._record(place)
        return record.settings if record else {}

    def sources(self, trainer: Trainer, place: Place, datasets: Sequence[Dataset]) -> tuple[Source, ...]:
        """The frames that the entries at `place` are about."""
        if self.review is not None and len(datasets) > 1:
            raise RobolensError(ONE_REVIEW)
        record = self._record(place)
        if self.kept:
            return tuple(self._kept_episodes(trainer, dataset) for dataset in datasets)
        if record and not self.everything:
            sources = tuple(map(Source, datasets, record.selections(datasets)))
            for source in sources:
                self._tell_recorded_rows(record, place, source)
            return sources
        if not (self.check or self.everything):
            for dataset in datasets:
                self._tell_verdicts_not_applied(dataset)
        return tuple(Source(dataset, dataset.select()) for dataset in datasets)

    def require_accepted(self, faults: Iterable[Finding]) -> None:
        """Refuse, unless the user has accepted each of `faults`. Those become warnings, and are recorded."""
        warnings = require_accepted(faults, self._accept)
        self.findings += warnings
        self._accepted.update(each.check for each in warnings)

    def warn(self, check: str, message: str, remedy: str | None = None) -> None:
        self.findings.append(Finding(check, "warning", message, remedy=remedy))

    def note(self, check: str, message: str, remedy: str | None = None) -> None:
        self.findings.append(Finding(check, "note", message, remedy=remedy))

    def plan(self, trainer: Trainer, *sheets: Sheet) -> Plan:
        accept, accepted = frozenset(self._accept), frozenset(self._accepted)
        return Plan(trainer, sheets, tuple(self.findings), self.allow_partial, accept, accepted)

    def _kept_episodes(self, trainer: Trainer, dataset: Dataset) -> Source:
        selection, findings = select_kept(dataset, review=self.review)
        self.findings += [each for each in findings if each.check != "verdicts"]
        source = Source(dataset, Selection(selection.episodes))
        if source.dropped:
            self._tell_to_skip(trainer, source)
        if trimmed := tuple(sorted(selection.trims)):
            message = f"The trims of {episodes_named(trimmed)} do not count, since no trainer skips frames."
            remedy = f"To apply them, {_EXPORT}."
            self.findings.append(
                Finding("trims_not_applied", "note", message, episodes=trimmed, remedy=remedy)
            )
        return source

    def _tell_to_skip(self, trainer: Trainer, source: Source) -> None:
        message = (
            f"The statistics leave out {episodes_named(source.dropped)} of {source.dataset.name}, and fit "
            "only a trainer that skips the same."
        )
        remedy = f"{trainer.label} has no option to skip episodes: {_EXPORT}."
        if trainer.skip_episodes:
            remedy = trainer.skip_episodes.format(dropped=json.dumps(source.dropped))
        self.findings.append(Finding(ROWS, "warning", message, episodes=source.dropped, remedy=remedy))

    def _tell_recorded_rows(self, record: Record, place: Place, source: Source) -> None:
        if not (ids := tuple(sorted({*source.dropped, *source.selection.trims}))):
            return
        if not record.settings.get("kept"):  # version 1 of the record left rows out without being asked
            message = (
                f"{place.path.name} leaves out rows of {episodes_named(ids)} of {source.dataset.name}, "
                "which the trainer reads."
            )
            remedy = f"Run `robolens norm {record.trainer}` again. To train without those rows, {_EXPORT}."
            path = str(place.path)
            self.findings.append(Finding(ROWS, "error", message, episodes=ids, path=path, remedy=remedy))
            return
        self._tell_to_skip(TRAINERS[record.trainer], source)
        if (now := self._left_out_by_verdicts(source.dataset)) is None or now[0] != source.dropped:
            self.warn(
                SETTINGS,
                f"{place.path.name} was not made under the verdicts that {source.dataset.name} has now.",
                f"Run `robolens norm {record.trainer}` again.",
            )

    def _tell_verdicts_not_applied(self, dataset: Dataset) -> None:
        if isinstance(self.review, str) or hasattr(self.review, "__fspath__"):
            as_review(dataset, self.review)  # a mistyped name is refused
        if (left_out := self._left_out_by_verdicts(dataset)) is None:
            message = f"The statistics are of every row of {dataset.name}, whatever its verdicts say."
        elif any(left_out):
            kinds = zip(left_out, ("dropped episode", "trimmed episode"), strict=True)
            marked = " and ".join(counted(len(ids), noun) for ids, noun in kinds if ids)
            message = f"The statistics include all rows of {marked} of {dataset.name}, as the trainer does."
        else:
            return
        remedy = f"To train without them, {_EXPORT}. `--kept` is for a trainer told to skip episodes."
        self.note("verdicts", message, remedy)

    def _left_out_by_verdicts(self, dataset: Dataset) -> tuple[tuple[int, ...], tuple[int, ...]] | None:
        """The dropped and the trimmed episodes; None where the verdicts are stale or cannot be read."""
        try:
            selection = select_kept(dataset, review=self.review)[0]
        except (CancelledError, DatasetChangedError):
            raise
        except RobolensError:
            return None
        return Source(dataset, selection).dropped, tuple(selection.trims)

    def _record(self, place: Place) -> Record | None:
        try:
            records = read_records(place.path.parent)
        except NewerRecordError:
            raise
        except RobolensError as error:
            sequel = "The comparison is with all frames as they are." if self.check else "It is made anew."
            self.warn(SETTINGS, f"{error} {sequel}")
            return None
        record = next((each for each in records if each.is_for(place)), None)
        if record is None or not self.check or not (told := _told(record)):
            return None
        if not record.describes(place.entries()):
            self.warn(
                SETTINGS,
                f"{place.path.name} has been replaced since `robolens norm {record.trainer}` wrote it "
                f"{told}, so {NAME} no longer applies to it.",
                f"Run `robolens norm {record.trainer}` again.",
            )
            return None
        self.allow_partial |= record.settings.get("allow_partial", False)
        self._accept.update(record.settings.get("accept", ()))
        self.note(SETTINGS, f"{NAME} says that {place.path.name} was made {told}.")
        return record


def _told(record: Record) -> str:
    """As in "with horizon 16, without episode 3". Empty for all rows as they are."""
    given = settings_text({name: value for name, value in record.settings.items() if name != "kept"})
    told = [f"with {given}"] if given else []
    for each in record.datasets:
        of = f" of {each.name}" if len(record.datasets) > 1 else ""
        told += [f"without {episodes_named(sorted(each.dropped))}{of}"] if each.dropped else []
        told += [f"with {counted(len(each.trims), 'episode')}{of} trimmed"] if each.trims else []
    return ", ".join(told)
