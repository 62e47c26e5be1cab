"""The findings of `check`, as they count for a chosen trainer."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import replace
from pathlib import PurePath

from robolens.datasets.dataset import Dataset
from robolens.findings import Finding, Severity
from robolens.formats.lerobot.checks.columns import read_schemas
from robolens.formats.lerobot.checks.version import INFO
from robolens.formats.lerobot.loaders.gr00t import GR00T
from robolens.formats.lerobot.loaders.lerobot import LEROBOT
from robolens.formats.lerobot.loaders.openpi import OPENPI
from robolens.formats.lerobot.loaders.trainer import Trainer
from robolens.formats.lerobot.reader import LeRobotDataset

TRAINERS: Mapping[str, Trainer] = {"lerobot": LEROBOT, "gr00t": GR00T, "openpi": OPENPI}


def for_trainer(dataset: Dataset, name: str | None, findings: Iterable[Finding]) -> list[Finding]:
    """`findings` with what stops that trainer as errors, and its own checks' findings added.

    No error becomes milder: a damaged dataset is damaged also where a trainer doesn't notice.
    """
    if name is None:
        return [*findings, *_version_note(dataset)]
    trainer = TRAINERS[name]
    if not isinstance(dataset, LeRobotDataset):
        message = f"{trainer.label} reads LeRobot datasets, and this is not one."
        remedy = "Convert it, and compare the result with `robolens verify`."
        return [*findings, Finding("trainer_version", "error", message, remedy=remedy)]
    general = [replace(f, severity="error") if trainer.is_stopped_by(f, dataset) else f for f in findings]
    if dataset.format not in trainer.formats:
        return [*general, _other_version(dataset, trainer.label, trainer.formats[-1], "error")]
    reported = {_subject(each) for each in general if each.severity == "error"}
    own = [each for each in trainer.check(dataset, read_schemas(dataset)) if _subject(each) not in reported]
    replaced = set(map(_subject, own))
    return [*(each for each in general if _subject(each) not in replaced), *own]


def _subject(finding: Finding) -> tuple[str, str | None, str]:
    """Two findings with one subject tell of the same thing."""
    return finding.check, finding.feature, PurePath(finding.path or "").name


def _version_note(dataset: Dataset) -> Iterator[Finding]:
    if dataset.format in LEROBOT.formats:
        yield _other_version(dataset, "GR00T and openpi", GR00T.formats[-1])
    elif dataset.format in GR00T.formats:
        yield _other_version(dataset, "current LeRobot", LEROBOT.formats[-1])


def _other_version(dataset: Dataset, who: str, wanted: str, severity: Severity = "note") -> Finding:
    message = f"This is a {dataset.format} dataset, which {who} will refuse."
    remedy = f"To train there, write a copy with `robolens export --format {wanted}`."
    return Finding("trainer_version", severity, message, path=INFO, remedy=remedy)
