"""The copy's tasks, counted from 0 as LeRobot needs them, and the columns that hold task ids."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.formats.lerobot.copying.inventory import Inventory, ItemKind, ItemNotice
from robolens.formats.lerobot.copying.renumbering import KeptFrames, Renumbering
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts

UNKNOWN_TASK = "unknown task"

_TEXT_ANNOTATION = re.compile(
    r"annotation\.(?!.*sub_?task).*(task|valid|language|instruction|description|action).*"
)
_MAY_HOLD_TASKS = re.compile(r"annotation\..*|.*(task|instruction|language).*")
_MAY_BE_TASK_IDS = ItemNotice(
    "Copied unchanged, though they may hold task ids, and the tasks have new ids",
    "If they do, list them under annotation in meta/modality.json, and export again.",
)


class TaskTable:
    """The copy's tasks.

    Attributes:
        texts: The text of each task id. It grows when rows have a task that their source does not list.
    """

    def __init__(self) -> None:
        self.texts: list[str] = []
        self._ids: dict[str, int] = {}

    def add_tasks(self, dataset: Dataset, merge_by_text: bool) -> dict[int, int]:
        """Add a source's tasks in the order of their ids, and return the new id of each."""
        add = self._id_of if merge_by_text else self._append
        is_lerobot = isinstance(
            dataset, LeRobotDataset
        )  # elsewhere, an empty text means that there is no task
        return {id: add(text) for id, text in sorted(dataset.tasks.items()) if text or is_lerobot}

    def episode_tasks(
        self, kept: KeptFrames, ids: np.ndarray, new_ids: Mapping[int, int]
    ) -> tuple[np.ndarray, tuple[str, ...]]:
        """The new task id of each kept frame, and the texts that the copy's episode table lists.

        Args:
            ids: `[length]`, the task id of each of the source's frames; -1 where it has none.
            new_ids: The new id of each of the source's.
        """
        dataset, episode = kept.dataset, kept.dataset.episodes[kept.episode]
        distinct, first_rows, rows = np.unique(ids[kept.rows], return_index=True, return_inverse=True)
        if isinstance(dataset, LeRobotDataset):
            listed = dataset.listed[episode.id].tasks if episode.id in dataset.listed else ()
            own_text = episode.tasks[0] if len(episode.tasks) == 1 else ""
        else:
            listed = tuple(filter(None, episode.tasks))
            own_text = next(iter(listed), "")
        new = np.array(
            [
                new_ids[id]
                if id in new_ids
                else self._id_of(own_text or (UNKNOWN_TASK if id < 0 else f"{UNKNOWN_TASK} {id}"))
                for id in distinct.tolist()
            ]
        )
        used = [self.texts[id] for id in new[np.argsort(first_rows)]]
        trimmed_away = {dataset.tasks.get(id) for id in np.unique(ids).tolist()} - set(used)
        return new[rows], tuple([_valid_unicode(text) for text in listed if text not in trimmed_away] or used)

    def _append(self, text: str) -> int:
        self.texts.append(text := _valid_unicode(text))
        self._ids.setdefault(text, len(self.texts) - 1)
        return len(self.texts) - 1

    def _id_of(self, text: str) -> int:
        known = self._ids.get(_valid_unicode(text))
        return self._append(text) if known is None else known


def renumber_task_ids(values: np.ndarray, new_ids: Mapping[int, int]) -> np.ndarray:
    """A copy of a column of task ids, with the new ids."""
    renumbered = values.copy()
    for id in new_ids.keys() & set(np.unique(np.ma.compressed(values)).tolist()):
        renumbered[values == id] = new_ids[id]
    return renumbered


def task_id_columns(renumbering: Renumbering, modality: Any, inventory: Inventory) -> set[str]:
    """The columns besides `task_index` whose task ids must be renumbered, such as GR00T's annotations.

    Args:
        modality: The content of the source's `modality.json`, or None.
    """
    dataset = renumbering.dataset
    if not renumbering.moves_tasks:
        return set()
    section = modality.get("annotation") if isinstance(modality, dict) else None
    keys = {
        str(entry.get("original_key") or f"annotation.{name}")
        for name, entry in (section if isinstance(section, dict) else {}).items()
        if isinstance(entry, dict)
    }
    integers = [k for k in dataset.numeric_keys if "int" in dataset.features[k].dtype and k != "task_index"]
    if likely := [key for key in integers if key not in keys and _TEXT_ANNOTATION.fullmatch(key)]:
        work = partial(_keys_with_other_values, likely, dataset.tasks)
        keys |= set(likely).difference(
            *map_parts(work, dataset.parts(renumbering.selection), "Reading annotations")
        )
    uncertain = (key for key in integers if key not in keys and _MAY_HOLD_TASKS.fullmatch(key))
    inventory.mark_uncertain(ItemKind.FEATURE, uncertain, _MAY_BE_TASK_IDS)
    return keys.intersection(integers)


def _keys_with_other_values(keys: list[str], tasks: Mapping[int, str], part: Part) -> set[str]:
    """Those of `keys` that have a value which is no task's id."""
    blocks = (block for block in part.blocks(keys) if block.rows)
    return {key for block in blocks for key in keys if not np.isin(block[key], list(tasks)).all()}


def _valid_unicode(text: str) -> str:
    """JSON can hold half of a surrogate pair, and parquet cannot."""
    return text.encode(errors="replace").decode()
