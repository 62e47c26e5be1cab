"""Copies a source's numeric columns: in an exact type, with new task ids, and with their end marks."""

import re
from collections.abc import Callable, Mapping
from functools import partial

import numpy as np

from robolens.datasets.block import Part
from robolens.formats.lerobot.copying.inventory import MAY_BE_OUTDATED, Notice
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.source import DESCRIBES_TASK, SourceCopy
from robolens.parallel import map_parts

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
# The names of columns that are likely to hold task ids, and of those that may.
_TEXT_ANNOTATION = re.compile(
    r"annotation\.(?!.*sub_?task).*(task|valid|language|instruction|description|action).*"
)
_MAY_HOLD_TASKS = re.compile(r"annotation\..*|.*(task|instruction|language).*")

_MARK_TRIMMED = Notice(
    "A trim or the new clock removed the only frames of an episode in which these have another value",
    "If that value marked how the episode ended, move the trim or set the value in the copy.",
    "note",
)
_MAY_BE_TASK_IDS = Notice(
    "Copied unchanged, though they may hold task ids, and the tasks have new ids",
    "If they do, list them under annotation in meta/modality.json, and export again.",
)


class NumericColumns:
    """Makes the copy's values of one source's numeric columns, and notes what it has changed."""

    def __init__(self, source: SourceCopy) -> None:
        self._source, self._features = source, source.inventory.features
        self._task_id_keys = _task_id_keys(source) if source.moves_tasks or source.episode_tasks else set()

    def note_references(self, key: str, has_nested_numbers: bool = False) -> None:
        """Mark a column as uncertain if it may count frames or episodes that have moved."""
        counts_frames = self._source.moves_frames and (has_nested_numbers or _REFERS_TO_FRAMES.fullmatch(key))
        if counts_frames or (self._source.moves_episodes and _REFERS_TO_EPISODES.fullmatch(key)):
            self._features.mark_uncertain(MAY_BE_OUTDATED, key)

    def copy_values(
        self, key: str, dtype: str, kept: KeptFrames, values: np.ndarray, read_all: Callable[[], np.ndarray]
    ) -> np.ndarray:
        """An episode's column in the copy. Raises `ValueError` if `dtype` cannot hold a value.

        Args:
            values: `[kept frames, *shape]`.
            read_all: Gives `[length, *shape]`, the values of the episode before its trim.
        """
        values = cast_exactly(values, dtype)
        is_mark = any(each.fullmatch(key) for each in (_END_FLAG, _START_FLAG, _END_VALUE))
        if key in self._task_id_keys:
            return _renumbered(values, self._new_task_ids(key, kept.episode, values))
        if not (kept.moves_frames and (is_mark or dtype == "bool")):
            return values
        untrimmed = cast_exactly(read_all(), dtype)
        if is_mark and (marked := _move_end_mark(key, untrimmed, values)) is not None:
            self._source.moved_marks.setdefault(key, []).append(kept.episode)
            return marked
        if (values == values[0]).all() and (untrimmed != values[0]).any():
            self._features.mark_uncertain(_MARK_TRIMMED, key)
        return values

    def _new_task_ids(self, key: str, episode: int, values: np.ndarray) -> Mapping[int, int]:
        """An episode's new text takes the place of its tasks, and of what a column describes it as."""
        source = self._source
        if (own := source.new_task_id_of(episode)) is None or "valid" in key:
            return source.new_task_ids
        texts, is_description = source.replaced_texts[episode], DESCRIBES_TASK.fullmatch(key)
        used = np.unique(np.ma.compressed(values)).tolist()
        replaced = (id for id in used if is_description or source.dataset.tasks.get(id) in texts)
        return source.new_task_ids | dict.fromkeys(replaced, own)


def _task_id_keys(source: SourceCopy) -> set[str]:
    """The columns besides `task_index` that hold task ids, such as GR00T's annotations."""
    dataset = source.dataset
    section = source.modality.get("annotation") if isinstance(source.modality, dict) else None
    entries = section.items() if isinstance(section, dict) else ()
    keys = {str(e.get("original_key") or f"annotation.{name}") for name, e in entries if isinstance(e, dict)}
    integers = [k for k in dataset.numeric_keys if "int" in dataset.features[k].dtype and k != "task_index"]
    if likely := [key for key in integers if key not in keys and _TEXT_ANNOTATION.fullmatch(key)]:
        work, parts = partial(_keys_with_other_values, likely, dataset.tasks), dataset.parts(source.selection)
        keys |= set(likely).difference(*map_parts(work, parts, "Reading annotations"))
    uncertain = (key for key in integers if key not in keys and _MAY_HOLD_TASKS.fullmatch(key))
    source.inventory.features.mark_uncertain(_MAY_BE_TASK_IDS, *uncertain)
    return keys.intersection(integers)


def _keys_with_other_values(keys: list[str], tasks: Mapping[int, str], part: Part) -> set[str]:
    """Those of `keys` that have a value which is no task's id."""
    blocks = (block for block in part.blocks(keys) if block.rows)
    return {key for block in blocks for key in keys if not np.isin(block[key], list(tasks)).all()}


def _renumbered(ids: np.ndarray, new_ids: Mapping[int, int]) -> np.ndarray:
    renumbered = ids.copy()
    for id in new_ids.keys() & set(np.unique(np.ma.compressed(ids)).tolist()):
        renumbered[ids == id] = new_ids[id]
    return renumbered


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


def cast_exactly(values: np.ndarray, dtype: str) -> np.ndarray:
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
