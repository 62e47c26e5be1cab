"""Faults that stop `norm` until the user accepts them, and the search for doubled or stray rows."""

from collections.abc import Iterable, Iterator

from robolens.display import episodes_named
from robolens.findings import Finding
from robolens.formats.lerobot.part import REPEATED_FRAMES
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.trainers.plan import Source


def row_faults(sources: Iterable[Source], flaws: Iterable[Finding]) -> Iterator[Finding]:
    """Rows that are there twice, or that the episode table does not account for, under `check`'s names.

    Args:
        flaws: What reading the rows of `sources` met with.
    """
    explained: set[int] = set()
    for flaw in flaws:
        if flaw.check == REPEATED_FRAMES:
            message = f"Rows of {episodes_named(flaw.episodes)} repeat a frame_index, and would count twice."
            yield _fault("frame_numbers", message, flaw.episodes)
        if flaw.check == REPEATED_FRAMES or flaw.severity == "error":
            explained.update(flaw.episodes)
    for source in sources:
        dataset = source.dataset
        if not isinstance(dataset, LeRobotDataset) or not dataset.listed:
            continue
        ids, listed = [id for id in source.counted.episodes if id not in explained], dataset.listed
        if unlisted := [id for id in ids if id not in listed]:
            message = f"{dataset.name} has rows of {episodes_named(unlisted)}, which its episode table lacks."
            yield _fault("unlisted_episode", message, unlisted)
        lengths = {id: listed[id].length for id in ids if id in listed}
        if wrong := [
            id for id, length in lengths.items() if length not in (None, dataset.episodes[id].length)
        ]:
            message = f"{dataset.name} has more or fewer rows of {episodes_named(wrong)} than its table says."
            yield _fault("episode_length", message, wrong)


def _fault(check: str, message: str, episodes: Iterable[int]) -> Finding:
    remedy = "Copy the dataset again, or mark those episodes drop and use a copy from `robolens export`."
    return Finding(check, "error", message, episodes=tuple(episodes), remedy=remedy)
