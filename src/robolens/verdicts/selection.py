"""`select_kept`: the one function that applies verdicts to a selection of episodes."""

import os
from collections.abc import Collection

from robolens.datasets.dataset import Dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.display import episodes_text, id_ranges, pluralize
from robolens.errors import RobolensError
from robolens.findings import Finding, Findings
from robolens.verdicts.review import Review, open_review

ReviewSource = Review | str | os.PathLike[str] | None
"""How a caller names verdicts: an open review, a file, or None for the dataset's own."""


def select_kept(
    dataset: Dataset, episodes: Episodes = None, *, everything: bool = False, review: ReviewSource = None
) -> tuple[Selection, Findings]:
    """`episodes` without those marked `drop` and the frames trimmed away, and findings that say so.

    One note, `verdicts`, lists what was left out. With `everything`, no verdict is read. Otherwise it
    raises `UnresolvedVerdictsError` while a drop or trim is stale, or a line of verdicts cannot be read.
    """
    asked = dataset.select(episodes)
    if everything or not any(each.has_episodes for each in dataset.stored_datasets):
        return asked, Findings()
    opened = as_review(dataset, review)
    marks = opened.resolved_marks("With --all, no verdict is applied.")
    findings = [finding for finding in opened.findings if finding.check != "public_notes"]
    if not marks:
        return asked, Findings(findings)

    dropped, trims, trimmed, cut = set(), dict(asked.trims), [], 0
    for id in (id for id in asked.episodes if id in marks):
        first, last = asked.trims.get(id, (0, dataset.episodes[id].length - 1))
        start, end = marks[id].trim or (first, last)
        start, end = max(start, first), min(end, last)
        if marks[id].verdict == "drop" or start > end:
            dropped.add(id)
            trims.pop(id, None)
        elif (start, end) != (first, last):
            trims[id] = (start, end)
            trimmed.append(id)
            cut += (last - first) - (end - start)
    if len(dropped) == len(asked.episodes):
        raise RobolensError(
            f"Nothing is left of {dataset.name}: all that was asked for ({episodes_text(asked.episodes)}) "
            "is marked drop. Give --all to take it anyway, or clear a verdict."
        )
    if dropped or trimmed:
        short, full = (_describe_left_out(dropped, trimmed, cut, runs) for runs in (3, 12))
        findings.append(
            Finding(
                "verdicts",
                "note",
                f"Left out by your verdicts: {short}.",
                details=() if full == short else (f"In more detail: {full}.",),
                episodes=tuple(sorted([*dropped, *trimmed])),
                remedy="--all takes everything.",
            )
        )
    return Selection(tuple(id for id in asked.episodes if id not in dropped), trims), Findings(findings)


def new_task_texts(review: Review, selection: Selection) -> dict[int, str]:
    """The text that the verdicts give each selected episode, where that is not its own."""
    marks, episodes = review.resolved_marks(), review.dataset.episodes
    texts = ((id, marks[id].task) for id in selection.episodes if id in marks)
    return {id: text for id, text in texts if text and (text,) != episodes[id].tasks}


def _describe_left_out(dropped: Collection[int], trimmed: Collection[int], frames: int, runs: int) -> str:
    """A phrase that lists up to `runs` ranges of each kind of ids."""
    drops, trims = (f"episode{'s' * (len(ids) > 1)} {id_ranges(ids, runs)}" for ids in (dropped, trimmed))
    parts = [f"{drops} (marked drop)"] if dropped else []
    parts += [f"{pluralize(frames, 'frame')} trimmed from {trims}"] if trimmed else []
    return " and ".join(parts)


def as_review(dataset: Dataset, review: ReviewSource) -> Review:
    """The verdicts that `review` names, as they apply to `dataset`.

    A file that is named must exist, or a typo in its name would bring the dropped episodes back.
    """
    if isinstance(review, Review):
        return review if review.dataset is dataset else Review(dataset, review.named_file)
    opened = open_review(dataset, review)
    if review is not None and not opened.path.exists():
        raise RobolensError(
            f"There is no file {opened.path}. Check the path; `robolens mark` starts a new one."
        )
    return opened
