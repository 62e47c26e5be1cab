"""What went wrong while the dataset was opened and its rows were read, and NaN or infinity in the rows."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

from robolens.datasets.block import Block
from robolens.datasets.check import NO_REMEDY, BuiltInCheck, CheckContext, RowScan
from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.findings import Finding
from robolens.registry import register
from robolens.stats.nonfinite import locate_non_finite

# robolens can go on after these, so they are warnings in other commands. A trainer cannot.
_ERRORS_IN_TRAINING = ("damaged_metadata", "declared_feature", "non_finite")


class NonFiniteScan(RowScan[Finding]):
    """NaN and infinity in the features that no other check reads. A pack's own check reads all of its."""

    def __init__(self, context: CheckContext) -> None:
        dataset = context.subset
        others: list[str | None] = [*context.scalar_keys("timestamp", "frame_index", "index", "task_index")]
        if context.embodiment is None and any(check.name == "statistics" for check in context.checks):
            others += find_keys(dataset)
        self.keys = [key for key in dataset.numeric_keys if key not in others and dataset.has_episodes]

    def scan(self, block: Block) -> Iterable[Finding]:
        return (finding for key in self.keys for finding in locate_non_finite(block, key))


@register
class ReadingCheck(BuiltInCheck):
    name, label, order = "reading", "Files and values", 10
    remedy, needs_rows = NO_REMEDY, False
    scans = (NonFiniteScan,)
    mended_by_verdict = ("non_finite",)

    def inspect(self, context: CheckContext) -> Iterator[Finding]:
        dataset = context.dataset
        yield from context.shared(reading_findings)
        if not dataset.episodes and dataset.findings.ok:
            remedy = "Copy or download it again, with its rows."
            yield Finding("no_rows", "error", f"{dataset.name} has no rows.", remedy=remedy)


def reading_findings(context: CheckContext) -> list[Finding]:
    """The findings from opening the dataset and from scanning its rows."""
    findings = [*context.dataset.findings, *context.scanned(NonFiniteScan), *context.read_findings()]
    return [judge_for_training(each, context.dataset) for each in findings]


def judge_for_training(finding: Finding, dataset: Dataset) -> Finding:
    """A reader's finding, with the severity that it has for training."""
    if finding.check == "repeated_frames":  # that check also gives the frames
        return replace(finding, explained_by=("frame_numbers",))
    is_lost = finding.check in ("missing_file", "damaged_file")
    folder = dataset.metadata_folder
    in_metadata = folder is not None and (finding.path or "").startswith(f"{folder.name}/")
    is_error = finding.check in _ERRORS_IN_TRAINING or (is_lost and in_metadata)
    return replace(finding, severity="error") if is_error else finding
