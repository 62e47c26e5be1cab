"""Whether each episode ended well, where the dataset records that."""

from functools import partial

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.parallel import map_parts

SUCCESS = "success"
_KEYS = (SUCCESS, "next.success", "is_success", "next.is_success", "task_success", "is_episode_successful")


def recorded_success(dataset: Dataset) -> dict[int, bool]:
    """By episode, as its metadata says, or else whether a column of success is ever set in it.

    A column that is never set in any episode counts as not recorded: some converters fill it with zeros.
    """
    if known := {id: each.success for id, each in dataset.episodes.items() if each.success is not None}:
        return known
    keys = [key for key in _KEYS if key in dataset.numeric_keys and dataset.features[key].width == 1]
    if not (keys and dataset.episodes):
        return {}
    for some in map_parts(partial(_ever_set, keys[0]), dataset.parts(), "Reading success"):
        known |= some
    return known if any(known.values()) else {}


def _ever_set(key: str, part: Part) -> dict[int, bool]:
    blocks = part.blocks([key])
    return {id: bool((block[key][rows] > 0).any()) for block in blocks for id, rows in block.spans()}
