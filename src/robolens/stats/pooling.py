"""From the datasets that a user names to the one dataset whose statistics are computed."""

from collections.abc import Iterable, Sequence

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset, concatenate, in_dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.errors import unknown
from robolens.findings import Finding
from robolens.verdicts.selection import ReviewSource, as_review, new_task_texts, select_kept

Tasks = str | Iterable[str] | None


def pool_kept(
    datasets: Sequence[Dataset],
    episodes: Episodes,
    everything: bool,
    review: ReviewSource,
    task: Tasks = None,
) -> tuple[Dataset, list[Finding]]:
    """The kept frames of `episodes` in each dataset, concatenated, and findings on what is left out.

    With `task`, only the episodes that have one of these texts, which may be one that a verdict gives.
    """
    wanted = None if task is None else [task] if isinstance(task, str) else list(task)
    known: dict[str, None] = {}
    if isinstance(episodes, Iterable) and not isinstance(episodes, str):
        episodes = list(episodes)
    subsets, findings = [], list[Finding]()
    for dataset in datasets:
        asked = dataset.select(episodes)
        if wanted is not None:
            texts = {} if everything else new_task_texts(as_review(dataset, review), asked)
            tasks = {id: (texts[id],) if id in texts else dataset.episodes[id].tasks for id in asked.episodes}
            known |= dict.fromkeys(text for each in tasks.values() for text in each)
            if not (ids := tuple(id for id, each in tasks.items() if not set(each).isdisjoint(wanted))):
                continue
            asked = Selection(ids, asked.trims)
        selection, of_verdicts = select_kept(dataset, asked, everything=everything, review=review)
        subsets.append(Subset(dataset, selection))
        # An episode that cannot be read is in no selection, but it is missing from "all episodes".
        found = [*(dataset if episodes is None else subsets[-1]).findings, *of_verdicts]
        findings += in_dataset(found, dataset.name) if len(datasets) > 1 else found
    if wanted is not None and (absent := [text for text in wanted or [""] if text not in known]):
        raise unknown("episode with the task", absent[0], known)
    return concatenate(subsets), findings
