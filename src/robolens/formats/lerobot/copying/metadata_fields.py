"""Copies a LeRobot source's own fields of `info.json` and the episode table, with new ids and frames."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from typing import Any

from robolens.datasets.modality import MODALITY_FILE
from robolens.errors import RobolensError
from robolens.files import read_json
from robolens.formats.lerobot.copying.annotations import move_span_lists, move_span_objects
from robolens.formats.lerobot.copying.inventory import (
    KEEP_SOURCE,
    MAY_BE_OUTDATED,
    Inventory,
    ItemKind,
    ItemNotice,
)
from robolens.formats.lerobot.copying.renumbering import KeptFrames, Renumbering
from robolens.formats.lerobot.copying.side_files import SideFiles
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec
from robolens.formats.lerobot.writing.metadata_writer import fields_stored_as_text

_EPISODE_LIST = re.compile(
    "(discarded|excluded|bad|failed|train|val|valid|validation|eval|test|held_?out)_episode(s|_ids|_indices)"
)
_REFERS_TO_ROWS = re.compile("episode|split|frame|index|range")
_REFERS_TO_EPISODES = re.compile(r"episode|index|\bep_?\d|_of |parent|prev|next|duplicate|retry")
_RANGE = re.compile(r"\s*(\d{0,18})\s*:\s*(\d{0,18})\s*")
_UNREADABLE_SPLIT = ItemNotice(
    "Left behind, because they are neither ranges nor lists of episodes", KEEP_SOURCE
)
_AS_TEXT = ItemNotice("Copied as text, because the copy's format has no type for their values")
_NO_FILES = ItemNotice("Left behind with the files that they describe", KEEP_SOURCE)


def copy_info(
    dataset: LeRobotDataset, renumbering: Renumbering, files: SideFiles, inventory: Inventory
) -> dict[str, Any]:
    """The fields of `info.json` that the writer does not make."""
    inventory.leave_behind(ItemKind.INFO_FIELD, files.dropped_templates, _NO_FILES)
    info = {name: dataset.info[name] for name in inventory.pending(ItemKind.INFO_FIELD)}
    inventory.mark_copied(ItemKind.INFO_FIELD, info)
    for name, value in dict(info).items():
        if name == "splits" and isinstance(value, dict):
            info[name] = _move_splits(value, renumbering, inventory)
        elif _EPISODE_LIST.fullmatch(name) and _is_id_list(value):
            info[name] = _renumber_ids(value, renumbering)
        elif renumbering.moves_anything and _may_refer(value, in_text=bool(_REFERS_TO_ROWS.search(name))):
            inventory.mark_uncertain(ItemKind.INFO_FIELD, [name], MAY_BE_OUTDATED)
    return info


def copy_episode_fields(
    dataset: LeRobotDataset, renumbering: Renumbering, files: SideFiles, inventory: Inventory
) -> list[dict[str, Any]]:
    """For each kept episode, the fields of the episode table that the writer does not make."""
    names = inventory.pending(ItemKind.EPISODE_FIELD)
    inventory.mark_copied(ItemKind.EPISODE_FIELD, names)
    pointers = tuple(f"{str(dataset.info[name]).partition('/')[0]}/" for name in files.dropped_templates)
    inventory.leave_behind(
        ItemKind.EPISODE_FIELD, (name for name in names if name.startswith(pointers)), _NO_FILES
    )
    own = {name for name in names if not name.startswith(pointers)}
    entries = {
        id: {name: value for name, value in listed.fields.items() if name in own}
        for id, listed in dataset.listed.items()
        if id in dataset.episodes
    }
    per_frame = {name for name in own if _has_value_per_frame(name, entries, dataset)}
    return [
        _move_fields(
            entries.get(id, {}), renumbering, renumbering.kept_frames(id), per_frame, files, inventory
        )
        for id in renumbering.episodes
    ]


def note_fields_stored_as_text(spec: DatasetSpec, inventory: Inventory) -> None:
    """Name the fields whose values the copy's format can hold only as text."""
    for kind, entries in (
        (ItemKind.EPISODE_FIELD, spec.episode_fields),
        (ItemKind.TASK_FIELD, spec.task_fields),
    ):
        inventory.mark_uncertain(kind, fields_stored_as_text(spec, entries), _AS_TEXT)


def read_modality(dataset: LeRobotDataset) -> Any:
    """The content of GR00T's `modality.json`, or None if there is none."""
    path = dataset.metadata_folder / MODALITY_FILE
    try:
        return read_json(path) if path.exists() else None
    except RobolensError as error:
        raise RobolensError(f"{error} Or move it away, to export without it.") from None


def copy_modality(modality: Any, dataset: LeRobotDataset, cameras: Collection[str], files: SideFiles) -> Any:
    """The content of `modality.json` without the cameras and masks that the copy does not have."""
    if not isinstance(modality, dict):
        return modality
    copy = {
        n: each for n, each in modality.items() if n != "mask" or "mask_path" not in files.dropped_templates
    }
    if isinstance(videos := copy.get("video"), dict):
        left_out = [key for key in dataset.cameras if key not in cameras]
        copy["video"] = {
            name: each for name, each in videos.items() if _camera_key(name, each) not in left_out
        }
    return copy


def _move_splits(splits: Mapping[str, Any], renumbering: Renumbering, inventory: Inventory) -> dict[str, Any]:
    """Each kept episode stays in its split, or in none. A split with no kept episode is removed."""
    moved: dict[str, Any] = {}
    kept = renumbering.selection.episodes
    for name, split in splits.items():
        ranges = [_RANGE.fullmatch(each) for each in split.split(",")] if isinstance(split, str) else [None]
        if all(ranges):
            ends = [
                (bisect_left(kept, int(each[1] or 0)), bisect_left(kept, int(each[2] or kept[-1] + 1)))
                for each in filter(None, ranges)
            ]
            moved[name] = ",".join(f"{start}:{stop}" for start, stop in ends if start < stop)
        elif _is_id_list(split):
            moved[name] = _renumber_ids(split, renumbering)
        elif renumbering.moves_episodes:
            inventory.leave_behind(ItemKind.SPLIT, [name], _UNREADABLE_SPLIT)
        else:
            moved[name] = split
    return {name: split for name, split in moved.items() if split not in ("", [])}


def _move_fields(
    fields: Mapping[str, Any],
    renumbering: Renumbering,
    kept: KeptFrames,
    per_frame: Collection[str],
    files: SideFiles,
    inventory: Inventory,
) -> dict[str, Any]:
    """One episode's fields as the copy has them. `per_frame` names those with a value for each frame."""
    lists = move_span_lists(fields, kept) if kept.moves_times else {}
    moved = {}
    for name, value in fields.items():
        unchanged = None  # what is copied without knowing what it refers to
        if kept.is_offset and _REFERS_TO_ROWS.search(f"{name} {value}"):
            unchanged = value
        elif name in lists:
            value = lists[name]
        elif isinstance(value, str) and value in files.new_paths:
            value = files.new_paths[value]
        elif name == "task_index" and type(value) is int and value in renumbering.tasks:
            value = renumbering.tasks[value]
        elif kept.moves_times and (spans := move_span_objects(name, value, kept)):
            value, unchanged = spans
        elif name in per_frame and value is not None:
            value = value[kept.rows]
        else:
            unchanged = value
        if _may_refer(unchanged, in_text=True) and _has_moved(
            f"{name} {unchanged}".lower(), renumbering, kept
        ):
            inventory.mark_uncertain(ItemKind.EPISODE_FIELD, [name], MAY_BE_OUTDATED)
        moved[name] = value
    return moved


def _has_value_per_frame(
    name: str, entries: Mapping[int, Mapping[str, Any]], dataset: LeRobotDataset
) -> bool:
    values = ((entry.get(name), dataset.episodes[id].length) for id, entry in entries.items())
    return all(value is None or (isinstance(value, list) and len(value) == n) for value, n in values)


def _has_moved(field: str, renumbering: Renumbering, kept: KeptFrames) -> bool:
    """Whether something has moved to which a field, given as its name and value, could refer."""
    return bool(
        kept.is_trimmed
        or kept.is_offset
        or (kept.is_irregular and re.search("time|sec", field))
        or (renumbering.moves_episodes and _REFERS_TO_EPISODES.search(field))
        or (renumbering.moves_tasks and "task" in field)
    )


def _may_refer(value: Any, in_text: bool) -> bool:
    """Whether it has a number, or a list that could have an item for each frame or episode."""
    if isinstance(value, dict):
        return any(_may_refer(key, True) or _may_refer(each, in_text) for key, each in value.items())
    if isinstance(value, list | tuple):
        return len(value) > 1 or any(_may_refer(each, in_text) for each in value)
    if isinstance(value, str):
        return in_text and bool(re.search(r"\d", value))
    return value is not None and not isinstance(value, bool)


def _is_id_list(value: Any) -> bool:
    return isinstance(value, list) and all(type(each) is int for each in value)


def _renumber_ids(ids: list[int], renumbering: Renumbering) -> list[int]:
    return [renumbering.episodes[id] for id in ids if id in renumbering.episodes]


def _camera_key(name: str, entry: Any) -> Any:
    return (entry.get("original_key") if isinstance(entry, dict) else None) or f"observation.images.{name}"
