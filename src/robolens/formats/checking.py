"""Runs chosen checks on any dataset, together with the checks that its format brings."""

from collections.abc import Collection, Iterable, Iterator
from typing import Any

from robolens.datasets.check import Check, CheckContext
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import in_dataset
from robolens.datasets.selection import Selection
from robolens.findings import Finding
from robolens.formats.format import format_of


def run_checks(
    dataset: Dataset, checks: Iterable[type[Check]] = (), format_checks: Collection[str] = ()
) -> list[Finding]:
    """The findings of some checks, not folded, with the episode ids and frames of the stored dataset.

    Args:
        dataset: Any dataset. Of a derived one, only its own episodes, frames and features are checked.
        checks: General checks.
        format_checks: The names of checks that formats bring. Each runs if the dataset's format has it.
    """
    general = [check() for check in checks]
    findings: list[Finding] = []
    for context in check_contexts(dataset):
        own = [check for check in checks_of_format(context.dataset) if check.name in format_checks]
        context.checks = [*general, *own]
        findings += name_dataset(context.findings(), context, dataset)
    return findings


def checks_of_format(dataset: Dataset) -> list[Check]:
    """The checks that a stored dataset's format brings."""
    format = format_of(dataset)
    checks = [check() for check in format.checks] if format else []
    for check in checks:  # they are not registered, which would have settled these two
        check.name = getattr(check, "name", type(check).__name__)
        check.needs = (check.needs,) if isinstance(check.needs, str) else check.needs
    return checks


def check_contexts(dataset: Dataset, **options: Any) -> Iterator[CheckContext]:
    """A context, as yet without checks, for each stored dataset that `dataset` reads."""
    if dataset.stored_datasets == [dataset]:
        yield CheckContext(dataset, (), **options)
        return
    # An episode that is used with two different trims needs a second context.
    groups: dict[Dataset, list[dict[int, tuple[int, int]]]] = {}
    for episode in dataset.episodes.values():
        stored, id, first = dataset.origin(episode.id)
        frames, its_groups = (first, first + episode.length - 1), groups.setdefault(stored, [])
        if (group := next((each for each in its_groups if each.get(id, frames) == frames), None)) is None:
            its_groups.append(group := {})
        group[id] = frames
    for stored, its_groups in groups.items():
        for group in its_groups:
            trims = {id: ends for id, ends in group.items() if ends != (0, stored.episodes[id].length - 1)}
            is_whole = not trims and len(group) == len(stored.episodes)
            selection = None if is_whole else Selection(tuple(sorted(group)), trims)
            yield CheckContext(stored, (), selection, dataset.features, **options)


def name_dataset(findings: Iterable[Finding], context: CheckContext, dataset: Dataset) -> Iterable[Finding]:
    """The findings of one context, which name its stored dataset if `dataset` reads several."""
    return in_dataset(findings, context.dataset.name) if len(dataset.stored_datasets) > 1 else findings
