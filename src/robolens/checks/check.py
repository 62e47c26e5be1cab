"""Runs every check that applies to a dataset: robolens' own, its format's, and the users' plug-ins."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath

from robolens.checks.packs import check_packs
from robolens.checks.trainer_version import TrainerVersionCheck, find_trainer
from robolens.datasets.check import Check, CheckContext, PackOptions
from robolens.datasets.fingerprint import unchanged
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.findings import Finding, Findings, fold
from robolens.formats.checking import check_contexts, checks_of_format, name_dataset
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.registry import load_failures, registered


def check(
    dataset: DatasetSource,
    *,
    deep: bool = False,
    embodiment: EmbodimentSource = None,
    trainer: str | None = None,
) -> Findings:
    """Is the dataset sound? Compares what it declares with what its files hold, and changes nothing.

    Args:
        dataset: Any dataset: open, or as a path or repo id.
        deep: Also decode every picture. Of a training pack, open every sample.
        embodiment: A GR00T tag, a config file or a saved embodiment. Without it, one is inferred.
        trainer: "lerobot", "gr00t" or "openpi": what that trainer will refuse counts as an error.

    Returns:
        The findings, worst first. Their `ok` says that none is an error.
    """
    chosen = None if trainer is None else find_trainer(trainer)
    dataset = open_dataset(dataset)
    findings = load_failures()
    if not dataset.has_episodes:
        findings += check_packs([dataset], PackOptions(samples=0) if deep else PackOptions()).findings
        findings += CheckContext(dataset, [TrainerVersionCheck()], trainer=chosen).findings()
        return Findings(findings)
    with unchanged(dataset, every_file=True):
        for context in check_contexts(dataset, deep=deep, trainer=chosen):
            if embodiment is not None and context.dataset.episodes:
                context.embodiment = load_embodiment(context.dataset, embodiment)
            findings += name_dataset(_run_all(context), context, dataset)
    return fold(findings)


def _run_all(context: CheckContext) -> list[Finding]:
    checks = sorted([*registered(Check), *checks_of_format(context.dataset)], key=lambda each: each.order)
    wanted = [each for each in checks if each.is_wanted(context)]
    context.checks = [each for each in wanted if not each.trainer_name]
    findings = context.findings()
    for loader in (each for each in wanted if each.trainer_name):
        findings = list(_judge_for_trainer(findings, loader, context))
    return findings


def _judge_for_trainer(
    findings: Sequence[Finding], loader: Check, context: CheckContext
) -> Iterator[Finding]:
    """`findings` with what stops the trainer as errors, and with the findings of its `loader` check.

    No error becomes milder: a damaged dataset is damaged even if the trainer does not notice.
    """
    general = [
        replace(each, severity="error", explained_by=()) if loader.stops_trainer(each, context) else each
        for each in findings
    ]
    errors = {_subject(each) for each in general if each.severity == "error"}
    own = [each for each in context.findings_of(loader, loader.inspect) if _subject(each) not in errors]
    replaced = set(map(_subject, own))
    yield from (each for each in general if _subject(each) not in replaced)
    yield from own


def _subject(finding: Finding) -> tuple[str, str | None, str]:
    """Two findings with the same subject report the same fault."""
    return finding.check, finding.feature, PurePath(finding.path or "").name
