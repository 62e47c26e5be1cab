"""Copies a source's numeric columns: in an exact type, with new task ids, and with their end marks."""

import re
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from robolens.display import episodes_named
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.lerobot.copying.inventory import MAY_BE_OUTDATED, Inventory, ItemKind, ItemNotice
from robolens.formats.lerobot.copying.renumbering import KeptFrames, Renumbering
from robolens.formats.lerobot.copying.tasks import renumber_task_ids, task_id_columns

STORABLE_DTYPES = {np.dtype(code).name for code in "?bhiqBHIQefd"}

# The names of columns that mark an episode's last or first frame, or hold its final reward.
_END_FLAG = re.compile(
    r"(.*[._])?(dones?|success|failure|terminated|truncated|terminals?|timeouts?|terminate_episode"
    r"|is_last|episode_end)",
    re.IGNORECASE,
)
_START_FLAG = re.compile(r"(.*[._])?(is_first|episode_start)", re.IGNORECASE)
_END_VALUE = re.compile(r"(.*[._])?(rewards?|discount)", re.IGNORECASE)
# The names of columns whose values may count frames or episodes.
_REFERS_TO_FRAMES = re.compile(
    r"(?!.*task_i|(observation|action)\W(?!.*(time|step|progress)))"
    r".*(frame|step|time|index|idx|progress|remaining|return|to_go|start|end$|duration|length).*"
)
_REFERS_TO_EPISODES = re.compile(r"(?!.*task_i).*(episode.*|index)")
_MARK_TRIMMED = ItemNotice(
    "A trim removed the only frames of an episode in which these have another value",
    "If that value marked how the episode ended, move the trim or set the value in the copy.",
    "note",
)


class NumericColumns:
    """Makes the copy's values of one source's numeric columns, and notes what it has changed."""

    def __init__(self, renumbering: Renumbering, modality: Any, inventory: Inventory) -> None:
        self.renumbering, self.inventory = renumbering, inventory
        self._task_id_columns = task_id_columns(renumbering, modality, inventory)
        self._moved_marks: dict[str, list[int]] = {}

    @property
    def findings(self) -> Iterator[Finding]:
        """A note for each column whose end mark was moved."""
        for key, ids in self._moved_marks.items():
            where = episodes_named(ids)
            message = (
                f"A trim removed the mark in {key}, so it was moved to the nearest kept frame in {where}."
            )
            yield Finding("mark_moved", "note", message, episodes=tuple(ids), feature=key)

    def note_references(self, key: str, has_nested_numbers: bool = False) -> None:
        """Mark a column as uncertain if it may count frames or episodes that have moved."""
        moved = self.renumbering
        if (moved.moves_frames and (has_nested_numbers or _REFERS_TO_FRAMES.fullmatch(key))) or (
            moved.moves_episodes and _REFERS_TO_EPISODES.fullmatch(key)
        ):
            self.inventory.mark_uncertain(ItemKind.FEATURE, [key], MAY_BE_OUTDATED)

    def copy_values(
        self, key: str, dtype: str, kept: KeptFrames, values: np.ndarray, read_all: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """An episode's column in the copy. Raises `ValueError` if `dtype` cannot hold a value.

        Args:
            values: `[kept frames, *shape]`.
            read_all: Gives `[length, *shape]`, the values of the episode before its trim.
        """
        values = _cast_exactly(values, dtype)
        is_mark = any(each.fullmatch(key) for each in (_END_FLAG, _START_FLAG, _END_VALUE))
        if not (kept.is_trimmed and (is_mark or dtype == "bool")):
            return (
                renumber_task_ids(values, self.renumbering.tasks) if key in self._task_id_columns else values
            )
        untrimmed = _cast_exactly(read_all(), dtype)
        if is_mark and (marked := _move_end_mark(key, untrimmed, values)) is not None:
            self._moved_marks.setdefault(key, []).append(kept.episode)
            return marked
        if (values == values[0]).all() and (untrimmed != values[0]).any():
            self.inventory.mark_uncertain(ItemKind.FEATURE, [key], _MARK_TRIMMED)
        return values

    def cannot_copy(self, key: str, episode: int, cause: object) -> RobolensError:
        """The error for a column of an episode that cannot be written."""
        return RobolensError(
            f"{key} cannot be copied for episode {episode} of {self.renumbering.dataset.name}: {cause}. "
            f"Correct those rows, or leave them out with `robolens mark DATASET {episode} drop`."
        )


def _move_end_mark(key: str, untrimmed: np.ndarray, kept: np.ndarray) -> np.ndarray | None:
    """`kept` with the value of the episode's last frame in its own last frame; None if that is not needed.

    For a mark of the start, it is the first frame.
    """
    end = 0 if _START_FLAG.fullmatch(key) else -1
    # A reward that differs from frame to frame belongs to each frame, and does not mark the end.
    is_unmarked = (kept == kept[end]).mean() > 0.5 if _END_VALUE.fullmatch(key) else not kept[end].any()
    if not is_unmarked or (untrimmed[end] == kept[end]).all() or not np.isfinite(untrimmed[end]).all():
        return None
    marked = kept.copy()
    marked[end] = untrimmed[end]
    return marked


def _cast_exactly(values: np.ndarray, dtype: str) -> np.ndarray:
    """The same values in `dtype`. NaN stands for a null, and is masked in a type that has no NaN."""
    if values.dtype == dtype:
        return values
    with np.errstate(all="ignore"):
        typed, is_null = values.astype(dtype), np.isnan(values)
        if typed.dtype.kind != "f" and is_null.any() and (np.abs(values[~is_null]) >= 2**53).any():
            raise ValueError("it has nulls among whole numbers that are too large to copy exactly")
        if ((typed != values) | (typed.astype(values.dtype) != values))[~is_null].any():
            raise ValueError(f"it has values that {dtype} cannot hold")
    return np.ma.masked_array(typed, is_null) if typed.dtype.kind != "f" and is_null.any() else typed
