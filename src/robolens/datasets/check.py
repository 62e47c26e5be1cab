"""The base class of checks, and what robolens' own checks share while they run.

It lies below `formats/`, because a format brings checks of its own. Only `Check.run` is public.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field, replace
from functools import cached_property, partial
from typing import Any, Generic, Protocol, TypeVar

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.datasets.selection import Selection
from robolens.display import join_names
from robolens.findings import Finding, Findings
from robolens.parallel import map_parts
from robolens.registry import Plugin, guarded, skipped

Item = TypeVar("Item")
NO_REMEDY = "If that is as intended, there is nothing to do."
_SAMPLES = 300


class Check(Plugin):
    """One test of whether a dataset is sound. `robolens.check` runs every registered one.

    A plug-in defines `run`. The other members are internal: see `BuiltInCheck`.

    Attributes:
        scans: What it needs from the rows. The scans of all checks share one read of the files.
        hidden_by_copy: The names of its findings that an exported copy would hide and not mend.
        mended_by_verdict: The names of its findings for which the remedy is to trim or drop the episodes.
        trainer_name: The trainer whose loader it describes. It then runs only if that trainer is chosen.
        needs_rows: False if it also runs on a dataset of which no row can be read.
        needs_episodes: Whether it is left out for a training pack, whose own checks open only some samples.
    """

    kind = "check"
    package = "robolens.checks"
    scans: Sequence[type["RowScan[Any]"]] = ()
    hidden_by_copy: Sequence[str] = ()
    mended_by_verdict: Sequence[str] = ()
    trainer_name: str | None = None
    needs_rows = True
    needs_episodes = False

    @abstractmethod
    def run(self, dataset: Dataset) -> Iterable[Finding]:
        """What is wrong with `dataset`. A finding without a remedy gets this check's."""

    def inspect(self, context: "CheckContext") -> Iterable[Finding]:
        """The findings, with the episode ids and frames of the stored dataset."""
        for each in self.run(context.subset):
            if not isinstance(each, Finding):
                raise TypeError(f"run() must yield only Findings, not {each!r:.60}")
            first = context.selection.trims.get(each.episodes[0], (0, 0))[0] if each.episodes else 0
            frames = each.frames and (each.frames[0] + first, each.frames[1] + first)
            yield replace(each, frames=frames)

    def is_wanted(self, context: "CheckContext") -> bool:
        """False for a check that is not meant for this run, such as one that needs `--deep`."""
        if self.needs_episodes and not context.dataset.has_episodes:
            return False
        return self.trainer_name in (None, context.trainer and context.trainer.name)

    def skip_reason(self, context: "CheckContext") -> str | None:
        """Why it cannot run, as in "the dataset has no cameras"; None if it can."""
        if self.needs_rows and not context.selection.episodes:
            return "the dataset has no rows"
        missing = self.missing_features(context.keys)
        return f"the dataset has no {join_names(missing)}" if missing else None

    def hidden_faults(self, context: "CheckContext") -> Iterable[Finding]:
        """What a copy of the selected frames would keep wrong, although no check could see it there."""
        return (each for each in self.inspect(context) if each.check in self.hidden_by_copy)

    def stops_trainer(self, finding: Finding, context: "CheckContext") -> bool:
        """Whether another check's warning or note is an error for the trainer that this check is about."""
        return False


class BuiltInCheck(Check):
    """A check that defines `inspect`, and so can share work with other checks through the context."""

    def run(self, dataset: Dataset) -> Iterable[Finding]:
        return CheckContext(dataset, [self]).findings()

    @abstractmethod
    def inspect(self, context: "CheckContext") -> Iterable[Finding]:
        """The findings, with the episode ids and frames of the stored dataset."""


@dataclass(frozen=True)
class CheckResult:
    """The folded findings for one dataset, or for a group of datasets if `dataset` is None.

    Attributes:
        summary: A line on what was looked at, from a check that looks at only a part.
    """

    dataset: Dataset | None
    findings: Findings
    summary: str = ""


class GroupCheck(BuiltInCheck):
    """A format's check that also tests whether several of its datasets can be trained on together."""

    @abstractmethod
    def inspect_group(self, results: Sequence[CheckResult], options: Mapping[str, int]) -> CheckResult:
        """The result for the group, given that of each of its datasets."""


class RowScan(ABC, Generic[Item]):
    """Reduces each block of rows to a few items, such as findings or a figure for each episode.

    It is sent to the workers, so it keeps only small values and not the context.

    Attributes:
        keys: The numeric features that it reads. With none, it is not run.
    """

    keys: Sequence[str]

    @abstractmethod
    def __init__(self, context: "CheckContext") -> None: ...

    @abstractmethod
    def scan(self, block: Block) -> Iterable[Item]:
        """The items of a block that has rows. Its episodes may be trimmed: see `Block.first_frames`."""


class ChosenTrainer(Protocol):
    """What checks know of a `Trainer`, whose class lies in a higher layer."""

    name: str
    label: str

    @property
    def formats(self) -> Sequence[str]:
        """The values of `Dataset.format` that it reads."""

    def recomputed_features(self, dataset: Dataset) -> list[str]:
        """The features whose stored statistics it will not reuse, and so computes when training starts."""


@dataclass
class CheckContext:
    """One run of some checks on one stored dataset.

    Attributes:
        part_of_dataset: The episodes and trims to check; None for all. Checks read `selection`.
        feature_keys: The features to check; None for all. Checks read `keys`.
        deep: Whether every picture is to be decoded.
        embodiment: The `Embodiment` that the user named, if any.
        options: The flags that only some formats' checks read, such as `batches`.
        summary: A check may set it. See `CheckResult`.
        resources: Closed when the run ends.
    """

    dataset: Dataset
    checks: Sequence[Check]
    part_of_dataset: Selection | None = None
    feature_keys: Collection[str] | None = None
    deep: bool = False
    trainer: ChosenTrainer | None = None
    embodiment: Any = None
    options: Mapping[str, int] = field(default_factory=dict)
    summary: str = ""
    resources: ExitStack = field(default_factory=ExitStack)
    _results: dict[object, Any] = field(default_factory=dict)
    _read_findings: list[Finding] = field(default_factory=list)

    @cached_property
    def selection(self) -> Selection:
        """The episodes to check, and their trims. It is empty if the dataset has no rows."""
        return self.part_of_dataset or Selection(tuple(self.dataset.episodes))

    @cached_property
    def keys(self) -> list[str]:
        """The keys of the features to check."""
        return [key for key in self.dataset.features if self.feature_keys is None or key in self.feature_keys]

    @cached_property
    def subset(self) -> Dataset:
        """The selected frames and features as a dataset: `dataset` itself, if all are selected."""
        if self.part_of_dataset is None and self.keys == list(self.dataset.features):
            return self.dataset
        return Subset(self.dataset, self.part_of_dataset, self.keys)

    @property
    def samples(self) -> int:
        """How many samples of a training pack to open; 0 for all."""
        return self.options.get("samples", 0 if self.deep else _SAMPLES)

    def scalar_keys(self, *keys: str) -> list[str]:
        """Those of `keys` that are selected and hold one number for each frame."""
        return [
            key for key in keys if key in self.subset.numeric_keys and self.subset.features[key].width == 1
        ]

    def shared(self, compute: Callable[["CheckContext"], Item]) -> Item:
        """`compute(self)`, which is called only once however many checks ask for it."""
        if compute not in self._results:
            self._results[compute] = compute(self)
        return self._results[compute]

    def scanned(self, scan: type[RowScan[Item]]) -> list[Item]:
        """The items of `scan` for all selected rows. The first call does the scans of all checks."""
        if scan not in self._results:
            self._scan_rows([scan])
        return self._results[scan]

    def read_findings(self) -> list[Finding]:
        """What went wrong while the rows were read for the scans, such as a damaged file."""
        self._scan_rows([])
        return self._read_findings

    def findings(self) -> list[Finding]:
        """Run the checks. The findings are not folded. They end with a note for each reason to skip."""
        by_reason: dict[str, list[Check]] = {}
        with self.resources:
            found = [each for check in self._runnable for each in self.findings_of(check, check.inspect)]
        for check in self.checks:
            if reason := check.skip_reason(self):
                by_reason.setdefault(reason, []).append(check)
        return found + [replace(skipped(checks, why), remedy=NO_REMEDY) for why, checks in by_reason.items()]

    def hidden_faults(self) -> list[Finding]:
        """The `hidden_faults` of the checks, not folded. None explains another: each needs accepting."""
        self.checks = [check for check in self.checks if check.hidden_by_copy]
        with self.resources:
            found = [
                each for check in self._runnable for each in self.findings_of(check, check.hidden_faults)
            ]
        return [replace(each, explained_by=()) for each in found]

    def findings_of(
        self, check: Check, method: Callable[["CheckContext"], Iterable[Finding]]
    ) -> Iterator[Finding]:
        """What one of a check's methods finds in the selected frames and features."""
        for each in guarded(check, partial(method, self)):
            if selected := self._within_selection(each):
                yield selected if selected.remedy else replace(selected, remedy=check.remedy)

    @cached_property
    def _runnable(self) -> list[Check]:
        return [check for check in self.checks if not check.skip_reason(self)]

    @cached_property
    def _selected_ids(self) -> set[int]:
        return set(self.selection.episodes)

    def _within_selection(self, finding: Finding) -> Finding | None:
        if finding.feature in self.dataset.features and finding.feature not in self.subset.features:
            return None
        if self.part_of_dataset is None or not finding.episodes:
            return finding
        ids = tuple(id for id in finding.episodes if id in self._selected_ids)
        trim = self.selection.trims.get(ids[0]) if len(ids) == 1 else None
        if trim and finding.frames and (finding.frames[1] < trim[0] or finding.frames[0] > trim[1]):
            return None
        return replace(finding, episodes=ids) if ids else None

    def _scan_rows(self, also: Sequence[type[RowScan[Any]]]) -> None:
        wanted = [*(scan for check in self._runnable for scan in check.scans), *also]
        new = [scan(self) for scan in dict.fromkeys(wanted) if scan not in self._results]
        results: dict[object, list[Any]] = {type(scan): [] for scan in new}
        if (scans := [scan for scan in new if scan.keys]) and self.selection.episodes:
            parts = self.dataset.parts(self.selection)
            for findings, items in map_parts(partial(_scan_part, scans), parts, "Checking rows"):
                self._read_findings += findings
                for scan, its_items in items.items():
                    results[scan] += its_items
        self._results |= results


def _scan_part(scans: Sequence[RowScan[Any]], part: Part) -> tuple[list[Finding], Mapping[type, list[Any]]]:
    findings: list[Finding] = []
    items: dict[type, list[Any]] = {type(scan): [] for scan in scans}
    for block in part.blocks(list(dict.fromkeys(key for scan in scans for key in scan.keys))):
        findings += block.findings
        for scan in scans if block.rows else ():
            with np.errstate(all="ignore"):  # a damaged column can hold any value
                items[type(scan)] += scan.scan(block)
    return findings, items
