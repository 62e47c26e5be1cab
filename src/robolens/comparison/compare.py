"""`compare`: two datasets, or the tasks or the sessions of one."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Literal

from robolens import limits
from robolens.comparison.pairs import Reference
from robolens.comparison.result import Comparison, Pair
from robolens.comparison.structure import common_edits, find_mismatches, mending_edits
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, in_dataset
from robolens.datasets.edited import Edited, Edits
from robolens.datasets.fingerprint import unchanged
from robolens.display import id_ranges, pluralize
from robolens.embodiments.loading import EmbodimentSource, embodiment_or_none
from robolens.errors import RobolensError, unknown
from robolens.findings import Finding, Findings
from robolens.formats.opening import DatasetSource, open_datasets, with_distinct_names
from robolens.ranking.rank import find_sessions
from robolens.verdicts.selection import ReviewSource, as_review, new_task_texts, select_kept

GROUPINGS = ("task", "session")
_TASK_CHARACTERS = 40


def compare(
    dataset: DatasetSource,
    other: DatasetSource | None = None,
    *,
    by: Literal["task", "session"] | None = None,
    embodiment: EmbodimentSource = None,
    pictures: bool = True,
    everything: bool = False,
    review: ReviewSource = None,
    save: bool = True,
) -> Comparison:
    """What keeps `other` from being mixed with `dataset`, and how it differs, worst first.

    Args:
        by: In place of `other`: compare each task with the largest, or each session with the first.
        embodiment: That of `dataset`; inferred if not given.
        pictures: Also look at a few pictures of each camera. Nothing is downloaded.
        everything: Take dropped episodes and trimmed frames too.
        review: The file of verdicts on `dataset`, if not its own.
        save: Whether to keep what was seen in the pictures in the cache.
    """
    if (other is None) == (by is None):
        raise RobolensError("Name a second dataset, or give --by task or --by session. Not both.")
    if by is not None and by not in GROUPINGS:
        raise unknown("grouping", by, GROUPINGS)
    datasets = with_distinct_names(open_datasets([dataset, *([] if other is None else [other])]))
    with unchanged(*datasets):
        kept, notes = zip(*map(partial(_kept, everything), datasets, (review, None)), strict=True)
        options: dict[str, Any] = {"pictures": pictures, "save": save}
        if by is not None:
            comparison = _compare_groups(kept[0], by, embodiment, options)
            return replace(comparison, findings=Findings([*comparison.findings, *notes[0]]))
        comparison = _compare_two(kept[0], kept[1], embodiment, options)
        named = (
            each for found, of in zip(notes, datasets, strict=True) for each in in_dataset(found, of.name)
        )
        return replace(comparison, findings=Findings([*comparison.findings, *named]))


def _kept(everything: bool, dataset: Dataset, review: ReviewSource) -> tuple[Dataset, list[Finding]]:
    """The dataset as the verdicts leave it, and findings on what is left out or cannot be read."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"{dataset.name} ({dataset.format_label}) has no episodes, so it cannot be compared. "
            "Compare the dataset that it was made from."
        )
    selection, findings = select_kept(dataset, everything=everything, review=review)
    texts = {} if everything else new_task_texts(as_review(dataset, review), selection)
    unreadable = (replace(each, severity="warning") for each in dataset.findings if each.severity == "error")
    return Edited(Subset(dataset, selection), Edits(), texts), [*unreadable, *findings]


def _compare_two(
    first: Dataset, other: Dataset, embodiment: EmbodimentSource, options: dict[str, Any]
) -> Comparison:
    mismatches = find_mismatches(first, other)
    edits = common_edits(mismatches)
    ours, theirs = Edited(first, edits), Edited(other, edits)
    loaded = embodiment_or_none(first, embodiment)  # a wrong one is refused, even if it is not used
    if [ours.features.get(key) for key in first.numeric_keys] != [
        first.features[k] for k in first.numeric_keys
    ]:
        loaded = embodiment_or_none(ours)
    pair = Reference(first.name, ours, loaded, **options).compare(other.name, theirs)
    pair = replace(pair, findings=Findings([*(each.finding for each in mismatches), *pair.findings]))
    return Comparison(Findings(in_dataset(pair.findings, other.name)), [pair], mending_edits(mismatches))


def _compare_groups(
    dataset: Dataset, by: str, embodiment: EmbodimentSource, options: dict[str, Any]
) -> Comparison:
    loaded = embodiment_or_none(dataset, embodiment)
    if by == "task":
        groups = _by_task(dataset)
    else:
        sessions = find_sessions(dataset, loaded, **options)
        groups = {f"session {at} ({id_ranges(ids, 2)})": ids for at, ids in enumerate(sessions, 1)}
    if len(groups) == 1:
        why = "all its episodes have one task" if by == "task" else "nothing changes between its episodes"
        return Comparison(
            Findings([Finding(f"one_{by}", "note", f"{dataset.name} has one {by}: {why}.")]), []
        )
    (name, ids), *others = list(groups.items())[: limits.COMPARED_GROUPS]
    reference = Reference(name, Subset(dataset, ids), loaded, **options)
    pairs = [reference.compare(name, Subset(dataset, ids)) for name, ids in others]
    findings = [finding for pair in pairs for finding in _about_group(pair)]
    if (rest := len(groups) - limits.COMPARED_GROUPS) > 0:
        message = f"{pluralize(rest, f'more {by}')} were not compared: the limit is {limits.COMPARED_GROUPS}."
        findings.append(Finding("not_compared", "note", message, remedy="Export some, and compare those."))
    return Comparison(Findings(findings), pairs)


def _by_task(dataset: Dataset) -> dict[str, Sequence[int]]:
    """The ids of each task by a short name, the largest first."""
    tasks: dict[tuple[str, ...], list[int]] = {}
    for episode in dataset.episodes.values():
        tasks.setdefault(episode.tasks[:1], []).append(episode.id)
    largest = sorted(tasks, key=lambda task: -len(tasks[task]))
    return dict(
        zip(
            _short_names(each[0] if each else "" for each in largest),
            map(tasks.__getitem__, largest),
            strict=True,
        )
    )


def _short_names(texts: Iterable[str]) -> list[str]:
    """The texts in quotes. A long one is cut in the middle, unless two would then be the same."""
    listed, half = list(texts), _TASK_CHARACTERS // 2
    cut = [text if len(text) <= _TASK_CHARACTERS else f"{text[:half]}…{text[-half:]}" for text in listed]
    return [f"“{text}”" for text in (cut if len(set(cut)) == len(cut) else listed)]


def _about_group(pair: Pair) -> Iterator[Finding]:
    name = pair.other.name[0].upper() + pair.other.name[1:]
    ids = tuple(pair.other.dataset.episodes)
    return (replace(each, message=f"{name}: {each.message}", episodes=ids) for each in pair.findings)
