"""A source's tasks, counted from 0 as LeRobot needs them."""

import re
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from robolens.datasets.block import Part
from robolens.formats.lerobot.copying.inventory import Inventory, Kind, Reason
from robolens.formats.lerobot.copying.renumbering import Renumbering
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.parallel import map_parts

_TEXT_ANNOTATION = re.compile(
    r"annotation\.(?!.*sub_?task).*(task|valid|language|instruction|description|action).*"
)
_MAY_HOLD_TASKS = re.compile(r"annotation\..*|.*(task|instruction|language).*")
_MAY_BE_IDS = Reason(
    "Copied unchanged, though they may hold task ids, and the tasks have new ids",
    "If they do, list them under annotation in meta/modality.json, and export again.",
)


class TaskTable:
    """Every task of the source, in the order of its ids. `texts` grows where rows name one that it lacks.

    Attributes:
        fields: The source's further fields of each task.
    """

    def __init__(
        self, dataset: LeRobotDataset, renumbering: Renumbering, modality: Any, inventory: Inventory
    ) -> None:
        self._dataset, self._new_ids = dataset, renumbering.tasks
        self.texts = [_storable(dataset.tasks[id]) for id in self._new_ids]
        self.fields = [dataset.task_fields.get(id, {}) for id in self._new_ids]
        inventory.carry(Kind.TASK_FIELD, (name for fields in self.fields for name in fields))
        self._id_columns = _id_columns(dataset, renumbering, modality, inventory)

    def renumbered(self, key: str, values: np.ndarray) -> np.ndarray:
        """A column with the new task ids, if it holds task ids."""
        if key not in self._id_columns:
            return values
        copy = values.copy()
        for id in self._new_ids.keys() & set(np.unique(np.ma.compressed(values)).tolist()):
            copy[values == id] = self._new_ids[id]
        return copy

    def of_episode(self, episode: int, ids: np.ndarray, kept: slice) -> tuple[np.ndarray, tuple[str, ...]]:
        """The new task ids of the kept frames, and the texts that the copy's episode table lists.

        Args:
            ids: `[length]`, the task id of each of the source's frames; -1 where it has none.
        """
        distinct, first_rows, rows = np.unique(ids[kept], return_index=True, return_inverse=True)
        new_ids = np.array([self._new_id(episode, id) for id in distinct.tolist()])
        used = [self.texts[id] for id in new_ids[np.argsort(first_rows)]]
        cut_away = {self._dataset.tasks.get(id) for id in np.unique(ids).tolist()} - set(used)
        listed = self._dataset.listed[episode].tasks if episode in self._dataset.listed else ()
        return new_ids[rows], tuple([_storable(text) for text in listed if text not in cut_away] or used)

    def _new_id(self, episode: int, id: int) -> int:
        if id in self._new_ids:
            return self._new_ids[id]
        listed = self._dataset.episodes[episode].tasks
        text = (
            _storable(listed[0]) if len(listed) == 1 else "unknown task" if id < 0 else f"unknown task {id}"
        )
        if text not in self.texts:
            self.texts.append(text)
        return self.texts.index(text)


def _id_columns(
    dataset: LeRobotDataset, renumbering: Renumbering, modality: Any, inventory: Inventory
) -> set[str]:
    """The columns besides `task_index` that hold task ids, as GR00T's annotations do."""
    if not renumbering.moves_tasks:
        return set()
    section = modality.get("annotation") if isinstance(modality, dict) else None
    declared = {
        str(entry.get("original_key") or f"annotation.{name}")
        for name, entry in (section if isinstance(section, dict) else {}).items()
        if isinstance(entry, dict)
    }
    integers = [k for k in dataset.numeric_keys if "int" in dataset.features[k].dtype and k != "task_index"]
    likely = [key for key in integers if key not in declared and _TEXT_ANNOTATION.fullmatch(key)]
    if likely:
        parts = dataset.parts(renumbering.selection)
        others = map_parts(partial(_with_other_values, likely, dataset.tasks), parts, "Reading annotations")
        declared |= set(likely).difference(*others)
    unsure = (key for key in integers if key not in declared and _MAY_HOLD_TASKS.fullmatch(key))
    inventory.doubt(Kind.FEATURE, unsure, _MAY_BE_IDS)
    return declared.intersection(integers)


def _with_other_values(keys: list[str], tasks: Mapping[int, str], part: Part) -> set[str]:
    """Those of `keys` that have a value which is no task's id."""
    blocks = (block for block in part.blocks(keys) if block.rows)
    return {key for block in blocks for key in keys if not np.isin(block[key], list(tasks)).all()}


def _storable(text: str) -> str:
    """JSON can spell half a surrogate pair, which parquet cannot hold."""
    return text.encode(errors="replace").decode()
