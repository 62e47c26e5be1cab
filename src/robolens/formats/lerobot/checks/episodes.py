"""The episode table's ids and lengths, against the rows."""

from collections.abc import Iterator

from robolens.findings import Fault, Finding
from robolens.formats.lerobot.reader import LeRobotDataset

_UNLISTED = Fault(
    "unlisted_episode",
    "error",
    "The episode table leaves out {}, whose rows are there",
    "List them if they belong, else remove their rows. A trainer skips them or takes them for others.",
)
_LENGTH = Fault(
    "episode_length",
    "error",
    "The episode table has the wrong length for {}",
    "If rows were lost, copy the dataset again. If only the table is wrong, `robolens export` corrects it.",
)
_EMPTY = Fault(
    "empty_episode", "warning", "The episode table lists {} with no frames", "Remove such entries."
)


def check_episodes(dataset: LeRobotDataset) -> Iterator[Finding]:
    if not dataset.listed and any("meta/episodes" in (each.path or "") for each in dataset.findings):
        return  # the table itself is reported
    for id, episode in dataset.episodes.items():
        if (listed := dataset.listed.get(id)) is None:
            yield _UNLISTED.at((id,), path=dataset.index.pieces[id][0].file)
        elif listed.length != episode.length:
            declared = "none" if listed.length is None else listed.length
            difference = abs((listed.length or 0) - episode.length)
            yield _LENGTH.at((id,), f"{declared} declared, {episode.length} rows", size=difference)
    for id, listed in dataset.listed.items():
        if listed.length == 0 and id not in dataset.episodes:
            yield _EMPTY.at((id,))
