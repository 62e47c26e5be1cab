"""Copies a LeRobot source's own fields of `info.json` and its tables, with new ids and frames."""

import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from typing import Any

from robolens.formats.lerobot.copying.annotations import move_span_lists, move_span_objects
from robolens.formats.lerobot.copying.inventory import MAY_BE_OUTDATED, Notice
from robolens.formats.lerobot.copying.lerobot_source import LeRobotSource
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.side_files import SideFiles
from robolens.formats.lerobot.writing.dataset_spec import DatasetSpec
from robolens.formats.lerobot.writing.metadata_writer import fields_stored_as_text

_EPISODE_LIST = re.compile(
    "(discarded|excluded|bad|failed|train|val|valid|validation|eval|test|held_?out)_episode(s|_ids|_indices)"
)
_REFERS_TO_ROWS = re.compile("episode|split|frame|index|range")
_REFERS_TO_EPISODES = re.compile(r"episode|index|\bep_?\d|_of |parent|prev|next|duplicate|retry")
_RANGE = re.compile(r"\s*(\d{0,18})\s*:\s*(\d{0,18})\s*")
_UNREADABLE_SPLIT = Notice("Left behind, because they are neither ranges nor lists of episodes")
_AS_TEXT = Notice("Copied as text, because the copy's format has no type for their values", None)
_NO_FILES = Notice("Left behind with the files that they describe")


def copy_fields(source: LeRobotSource, files: SideFiles, spec: DatasetSpec) -> None:
    """Give `spec` the fields of `info.json` and of the tables that the writer does not make itself."""
    inventory, task_fields = source.inventory, source.dataset.task_fields
    spec.info, spec.episode_fields = _copy_info(source, files), _copy_episode_fields(source, files)
    spec.task_fields = {new: task_fields.get(old, {}) for old, new in source.new_task_ids.items()}
    spec.field_types = source.field_types
    inventory.task_fields.mark_copied(*(name for fields in spec.task_fields.values() for name in fields))
    inventory.episode_fields.mark_uncertain(_AS_TEXT, *fields_stored_as_text(spec, spec.episode_fields))
    inventory.task_fields.mark_uncertain(_AS_TEXT, *fields_stored_as_text(spec, spec.task_fields))


def copy_modality(source: LeRobotSource, files: SideFiles, cameras: Collection[str]) -> Any:
    """The content of `modality.json` without the cameras and masks that the copy does not have."""
    if not isinstance(source.modality, dict):
        return source.modality
    copy = dict(source.modality)
    if "mask_path" in files.dropped_templates:
        copy.pop("mask", None)
    if isinstance(videos := copy.get("video"), dict):
        left_out = [key for key in source.dataset.cameras if key not in cameras]
        copy["video"] = {name: e for name, e in videos.items() if _camera_key(name, e) not in left_out}
    return copy


def _copy_info(source: LeRobotSource, files: SideFiles) -> dict[str, Any]:
    items = source.inventory.info_fields
    items.leave_behind(_NO_FILES, *files.dropped_templates)
    info = {name: source.dataset.info[name] for name in items.pending}
    items.mark_copied(*info)
    for name, value in info.items():
        if name == "splits" and isinstance(value, dict):
            info[name] = _move_splits(value, source)
        elif _EPISODE_LIST.fullmatch(name) and _is_id_list(value):
            info[name] = _renumber_ids(value, source)
        elif source.moves_anything and _may_refer(value, in_text=bool(_REFERS_TO_ROWS.search(name))):
            items.mark_uncertain(MAY_BE_OUTDATED, name)
    return info


def _move_splits(splits: Mapping[str, Any], source: LeRobotSource) -> dict[str, Any]:
    """Each kept episode stays in its split, or in none. A split with no kept episode is removed."""
    moved: dict[str, Any] = {}
    kept = source.selection.episodes
    for name, split in splits.items():
        ranges = [_RANGE.fullmatch(each) for each in split.split(",")] if isinstance(split, str) else [None]
        if all(ranges):
            ends = [
                (bisect_left(kept, int(each[1] or 0)), bisect_left(kept, int(each[2] or kept[-1] + 1)))
                for each in filter(None, ranges)
            ]
            moved[name] = ",".join(f"{start}:{stop}" for start, stop in ends if start < stop)
        elif _is_id_list(split):
            moved[name] = _renumber_ids(split, source)
        elif source.moves_episodes:
            source.inventory.splits.leave_behind(_UNREADABLE_SPLIT, name)
        else:
            moved[name] = split
    return {name: split for name, split in moved.items() if split not in ("", [])}


def _copy_episode_fields(source: LeRobotSource, files: SideFiles) -> dict[int, dict[str, Any]]:
    dataset, items = source.dataset, source.inventory.episode_fields
    pointers = tuple(f"{str(dataset.info[name]).partition('/')[0]}/" for name in files.dropped_templates)
    items.leave_behind(_NO_FILES, *(name for name in items.pending if name.startswith(pointers)))
    items.mark_copied(*(names := set(items.pending)))
    entries = {
        id: {name: value for name, value in listed.fields.items() if name in names}
        for id, listed in dataset.listed.items()
        if id in dataset.episodes
    }
    per_frame = names - {
        name
        for id, fields in entries.items()
        for name, value in fields.items()
        if not (value is None or (isinstance(value, list) and len(value) == dataset.episodes[id].length))
    }
    return {
        new: _move_fields(entries.get(old, {}), source.kept_frames(old), per_frame, source, files)
        for old, new in source.new_ids.items()
    }


def _move_fields(
    fields: Mapping[str, Any], kept: KeptFrames, per_frame: set[str], source: LeRobotSource, files: SideFiles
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
        elif name == "task_index" and type(value) is int and value in source.new_task_ids:
            value = source.new_task_ids[value]
        elif kept.moves_times and (spans := move_span_objects(name, value, kept)):
            value, unchanged = spans
        elif name in per_frame and value is not None:
            value = value[kept.rows]
        else:
            unchanged = value
        if _may_refer(unchanged, in_text=True) and _has_moved(f"{name} {unchanged}".lower(), source, kept):
            source.inventory.episode_fields.mark_uncertain(MAY_BE_OUTDATED, name)
        moved[name] = value
    return moved


def _has_moved(field: str, source: LeRobotSource, kept: KeptFrames) -> bool:
    """Whether something has moved to which a field, given as its name and value, could refer."""
    return bool(
        kept.is_trimmed
        or kept.is_offset
        or (kept.is_irregular and re.search("time|sec", field))
        or (source.moves_episodes and _REFERS_TO_EPISODES.search(field))
        or (source.moves_tasks and "task" in field)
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


def _renumber_ids(ids: list[int], source: LeRobotSource) -> list[int]:
    return [source.new_ids[id] for id in ids if id in source.new_ids]


def _camera_key(name: str, entry: Any) -> Any:
    return (entry.get("original_key") if isinstance(entry, dict) else None) or f"observation.images.{name}"
