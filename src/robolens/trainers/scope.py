"""Which frames and settings a run goes by: today's when it writes, the recorded ones when it checks."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.display import counted, episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.trainers.place import Place
from robolens.trainers.plan import Plan, Sheet, Source
from robolens.trainers.record import NAME, NewerRecordError, Record, read_records
from robolens.trainers.scaling import Trainer
from robolens.verdicts.selection import ReviewSource, kept

SETTINGS = "stats_settings"
ONE_REVIEW = "A review file belongs to one dataset. Leave it out to use each one's own."


@dataclass
class Scope:
    """What all four trainers are told alike. It gathers the findings of one plan, so use it once.

    Attributes:
        check: Whether the stored files are to be compared rather than written.
        everything: Whether to pass over the verdicts.
    """

    check: bool = False
    everything: bool = False
    review: ReviewSource = None
    allow_partial: bool = False
    findings: list[Finding] = field(default_factory=list)

    def settings(self, place: Place) -> Mapping[str, Any]:
        """The settings to fall back on: in a check, those that the stored entries were made with."""
        record = self._record(place)
        return record.settings if record else {}

    def sources(self, place: Place, datasets: Sequence[Dataset]) -> tuple[Source, ...]:
        """The frames that the entries at `place` are about."""
        if self.review is not None and len(datasets) > 1:
            raise RobolensError(ONE_REVIEW)
        record = self._record(place)
        if not self.check or self.everything or self.review is not None:
            return tuple(self._by_verdicts(dataset) for dataset in datasets)
        selections = record.selections(datasets) if record else [each.select() for each in datasets]
        sources = tuple(map(Source, datasets, selections))
        for source in sources:
            self._compare_verdicts(place, source)
        return sources

    def warn(self, check: str, message: str, remedy: str | None = None) -> None:
        self.findings.append(Finding(check, "warning", message, remedy=remedy))

    def note(self, check: str, message: str, remedy: str | None = None) -> None:
        self.findings.append(Finding(check, "note", message, remedy=remedy))

    def plan(self, trainer: Trainer, *sheets: Sheet) -> Plan:
        return Plan(trainer, sheets, tuple(self.findings), self.allow_partial)

    def _by_verdicts(self, dataset: Dataset) -> Source:
        selection, findings = kept(dataset, everything=self.everything, review=self.review)
        self.findings += findings
        if selection.trims or len(selection.episodes) < len(dataset.episodes):
            self.warn(
                "verdicts_unseen",
                f"The trainer knows nothing of your verdicts on {dataset.name}: it must skip the dropped "
                "episodes and trimmed frames too, or these statistics won't fit what it reads.",
                "Give it the kept episodes (`robolens marks`), or a cleaned copy (`robolens export`).",
            )
        return Source(dataset, selection)

    def _compare_verdicts(self, place: Place, source: Source) -> None:
        dataset = source.dataset
        try:
            unchanged = kept(dataset)[0] == source.selection
        except RobolensError:
            unchanged = False
        if not unchanged and place.path.exists():
            self.warn(
                SETTINGS,
                f"{place.path.name} was not made under the verdicts that {dataset.name} has now.",
                "Run `robolens norm` again if the trainer is to go by them.",
            )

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
        if record is None or not self.check:
            return None
        if not record.describes(place.entries()):
            self.warn(
                SETTINGS,
                f"{place.path.name} has been replaced since `robolens norm {record.trainer}` wrote it "
                f"{_told(record)}, so {NAME} no longer applies to it.",
                f"Run `robolens norm {record.trainer}` again.",
            )
            return None
        self.allow_partial |= record.settings.get("allow_partial", False)
        self.note(SETTINGS, f"{NAME} says that {place.path.name} was made {_told(record)}.")
        return record


def _told(record: Record) -> str:
    """As in "with horizon 16, without episode 3"."""
    given = [
        name.replace("_", " ") + ("" if value is True else f" {_spelt(value)}")
        for name, value in record.settings.items()
    ]
    told = [f"with {' and '.join(given)}"] if given else []
    for each in record.datasets:
        of = f" of {each.name}" if len(record.datasets) > 1 else ""
        told += [f"without {episodes_named(sorted(each.dropped))}{of}"] if each.dropped else []
        told += [f"with {counted(len(each.trims), 'episode')}{of} trimmed"] if each.trims else []
    return ", ".join(told)


def _spelt(value: Any) -> str:
    return (",".join(value) or "nothing") if isinstance(value, list) else str(value)
