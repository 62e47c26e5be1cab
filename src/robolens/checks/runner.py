"""Runs every check that applies to a dataset: robolens' own, its format's, and the users' plug-ins."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import PurePath

from robolens.checks.timestamps import join_uneven_clock
from robolens.checks.trainer_version import find_trainer
from robolens.datasets.check import Check, CheckContext, CheckResult, GroupCheck
from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import unchanged
from robolens.display import ids_argument, join_names, pluralize
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.findings import Action, Finding, Findings, fold
from robolens.formats.checking import check_contexts, checks_of_format, name_dataset
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.registry import load_failures, registered
from robolens.trainers.scaling_problems import without_scaling_side_effects

_MOST_FEATURES_APART = 3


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
    results = check_datasets([open_dataset(dataset)], deep, embodiment, trainer, {})
    return Findings(finding for result in results for finding in result.findings)


def check_datasets(
    datasets: Sequence[Dataset],
    deep: bool,
    embodiment: EmbodimentSource,
    trainer: str | None,
    options: Mapping[str, int],
) -> Iterator[CheckResult]:
    """The result for each dataset, and then for each `GroupCheck`. `options` is as in `CheckContext`."""
    chosen = None if trainer is None else find_trainer(trainer)
    groups: dict[type[GroupCheck], list[CheckResult]] = {}
    for dataset in datasets:
        findings = load_failures()
        with unchanged(dataset, every_file=True):
            contexts = list(check_contexts(dataset, deep=deep, trainer=chosen, options=options))
            for context in contexts:
                if embodiment is not None and context.dataset.episodes and dataset.has_episodes:
                    context.embodiment = load_embodiment(context.dataset, embodiment)
                findings += name_dataset(_run_all(context), context, dataset)
        stored = [context for context in contexts if context.dataset is dataset]  # none if it is derived
        yield (result := CheckResult(dataset, Findings(findings), stored[0].summary if stored else ""))
        for each in stored[0].checks if stored else ():
            if isinstance(each, GroupCheck):
                groups.setdefault(type(each), []).append(result)
    for group_check, results in groups.items():
        with unchanged(*datasets):
            result = group_check().inspect_group(results, options)
        yield result


def _run_all(context: CheckContext) -> list[Finding]:
    """The findings of all wanted checks, one for each cause."""
    checks = sorted([*registered(Check), *checks_of_format(context.dataset)], key=lambda each: each.order)
    wanted = [each for each in checks if each.is_wanted(context)]
    context.checks = [each for each in wanted if not each.trainer_name]
    findings = without_scaling_side_effects(context.findings())
    for loader in (each for each in wanted if each.trainer_name):
        findings = list(_judge_for_trainer(findings, loader, context))
    by_verdict = {name for each in wanted for name in each.mended_by_verdict}
    findings = [_offer_verdict(f, context.dataset) if f.check in by_verdict else f for f in fold(findings)]
    return list(_join_features(join_uneven_clock(findings, context.dataset.fps)))


def _offer_verdict(finding: Finding, dataset: Dataset) -> Finding:
    """`finding` with the action that trims its frames, if they are at one end, or that drops its episodes."""
    ids = finding.episodes
    if finding.action or not (ids and dataset.has_episodes and all(id in dataset.episodes for id in ids)):
        return finding
    mark = ("mark", "DATASET", ids_argument(ids))
    if finding.frames and len(ids) == 1:
        (first, last), end = finding.frames, dataset.episodes[ids[0]].length - 1
        if (first == 0) != (last >= end):
            kept = f"{last + 1}:{end}" if first == 0 else f"0:{first - 1}"
            return replace(finding, action=Action("Trim those frames", (*mark, "keep", "--trim", kept)))
    # A fault that most episodes have is one of the recorder or the converter, and dropping is no remedy.
    if finding.severity == "note" or 2 * len(ids) > len(dataset.episodes):
        return finding
    return replace(finding, action=Action(f"Drop {pluralize(len(ids), 'episode')}", (*mark, "drop")))


def _join_features(findings: Sequence[Finding]) -> Iterator[Finding]:
    """Where many features have the same fault, as when each joint is a column, the first stands for all."""
    groups: dict[object, list[Finding]] = {}
    for each in findings:
        kind = (each.check, each.severity, each.remedy, each.episodes, each.frames)
        groups.setdefault(kind if each.feature else each, []).append(each)
    for first, *others in groups.values():
        features = list(dict.fromkeys(str(each.feature) for each in others if each.feature != first.feature))
        if len(features) < _MOST_FEATURES_APART:
            yield from (first, *others)
        else:
            message = f"{first.message} Likewise in {len(features):,} more features."
            details = (f"The others are {join_names(features, most=None)}.", *first.details)
            yield replace(first, message=message, details=details)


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
