"""The episode table's ids and lengths, against the rows."""

from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from robolens.datasets.check import CheckContext
from robolens.files import as_int
from robolens.findings import Fault, Finding
from robolens.formats.lerobot.checks import LeRobotCheck, lerobot_dataset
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
    "If rows were lost, copy the dataset again. If only the table is wrong, an export corrects it.",
    explained_by=("frame_numbers",),
)
_EMPTY = Fault(
    "empty_episode", "warning", "The episode table lists {} with no frames", "Remove such entries."
)


class EpisodeTableCheck(LeRobotCheck):
    name, label, order = "episode_table", "Episode table", 22
    hidden_by_copy = ("unlisted_episode", "episode_length")

    def check(self, dataset: LeRobotDataset, context: CheckContext) -> Iterator[Finding]:
        if not dataset.listed and any("meta/episodes" in (each.path or "") for each in dataset.findings):
            return  # the loss of the table is reported by itself
        for id in context.selection.episodes:
            rows = dataset.episodes[id].length
            if (entry := dataset.listed.get(id)) is None:
                yield _UNLISTED.at((id,), path=dataset.index.pieces[id][0].file)
            elif entry.length != rows:
                figures = f"{'none' if entry.length is None else entry.length} declared, {rows} rows"
                yield _LENGTH.at((id,), figures, size=abs((entry.length or 0) - rows))
        for id, entry in dataset.listed.items():
            if entry.length == 0 and id not in dataset.episodes:
                yield _EMPTY.at((id,))

    def hidden_faults(self, context: CheckContext) -> Iterator[Finding]:
        """Unlisted episodes may have been removed on purpose. A copy mends a length, unless rows are lost."""
        dataset = lerobot_dataset(context)
        listed_frames = sum(entry.length or 0 for entry in dataset.listed.values())
        total_agrees = as_int(dataset.info.get("total_frames")) == listed_frames
        following = dict(pairwise(dataset.episodes))
        for finding in super().hidden_faults(context):
            [id] = finding.episodes
            if finding.check == "unlisted_episode":
                yield finding
            elif (dataset.listed[id].length or 0) > dataset.episodes[id].length and (
                total_agrees or _numbers_show_lost_rows(dataset, id, following.get(id))
            ):
                remedy = "The other counts agree with the table, so rows were lost. Restore or drop them."
                yield replace(finding, remedy=remedy)


def _numbers_show_lost_rows(dataset: LeRobotDataset, episode: int, following: int | None) -> bool:
    """Whether `frame_index` starts late, or `index` leaves as much room for `episode` as the table lists."""

    def first(key: str, id: int) -> float:
        return float(dataset.read(id, [key])[key].flat[0])

    if "frame_index" in dataset.numeric_keys and first("frame_index", episode) != 0:
        return True
    if following is None or "index" not in dataset.numeric_keys:
        return False
    return first("index", following) - first("index", episode) == dataset.listed[episode].length
