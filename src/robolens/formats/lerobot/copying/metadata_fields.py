"""Copies LeRobot sources' own fields of `info.json` and its tables, with new ids and frames."""

import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from robolens.datasets.modality import DEFAULT_KEYS, move_modality
from robolens.formats.lerobot.copying.annotations import move_span_lists, move_span_objects
from robolens.formats.lerobot.copying.inventory import MAY_BE_OUTDATED, Notice
from robolens.formats.lerobot.copying.lerobot_source import MODALITY_PATH, LeRobotSource
from robolens.formats.lerobot.copying.renumbering import KeptFrames
from robolens.formats.lerobot.copying.side_files import SideFiles
from robolens.formats.lerobot.copying.source import SourceCopy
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
_DIFFERS = Notice("Left behind, because another dataset lacks them or has other values")
_NO_SLICE = Notice(
    "Left behind, because their dimensions are dropped or no longer lie together", None, "note"
)
_NO_FILES = Notice("Left behind with the files that they describe")


def copy_fields(
    sources: Sequence[SourceCopy], files: Mapping[SourceCopy, SideFiles], spec: DatasetSpec
) -> None:
    """Give `spec` the fields of `info.json` and of the tables that the writer does not make itself."""
    lerobot = [each for each in sources if isinstance(each, LeRobotSource)]
    spec.info = _join_info(
        {s: _copy_info(s, files[s]) if isinstance(s, LeRobotSource) else _plain_info(s) for s in sources}
    )
    fields = {id: own for each in lerobot for id, own in _copy_episode_fields(each, files[each]).items()}
    spec.episode_fields = {id: fields.get(id, {}) for id in range(len(spec.source_ids))}
    task_fields: dict[int, dict[str, Any]] = {}
    for source in lerobot:
        items = source.inventory.task_fields
        for old, new in source.new_task_ids.items():
            for name, value in source.dataset.task_fields.get(old, {}).items():
                if task_fields.setdefault(new, {}).setdefault(name, value) not in (value, None):
                    items.leave_behind(_DIFFERS, name)
                items.mark_copied(name)
    spec.task_fields = {id: task_fields.get(id, {}) for id in range(len(spec.tasks))}
    types = [(name, type) for source in lerobot for name, type in source.field_types.items()]
    spec.field_types = {name: type for name, type in types if all(t == type for n, t in types if n == name)}
    episode_texts, task_texts = (
        [*fields_stored_as_text(spec, f)] for f in (spec.episode_fields, spec.task_fields)
    )
    for source in lerobot[:1]:
        source.inventory.episode_fields.mark_uncertain(_AS_TEXT, *episode_texts)
        source.inventory.task_fields.mark_uncertain(_AS_TEXT, *task_texts)


def copy_modality(sources: Sequence[SourceCopy], info: Mapping[str, Any]) -> Any:
    """The first `modality.json` among the sources, for the features and masks that the copy has; or None."""
    moved = {s: move_modality(s.modality, s.dataset, s.features) for s in sources if s.modality is not None}
    first = next(iter(moved.values()), None)
    for source, content in moved.items():
        if content != first:
            source.inventory.files.leave_behind(_DIFFERS, MODALITY_PATH)
        for side in (
            side for side in DEFAULT_KEYS if isinstance(content, dict) and isinstance(content.get(side), dict)
        ):
            lost = (
                f"the {side} group {name} of {MODALITY_PATH}"
                for name in source.modality[side].keys() - content[side].keys()
            )
            source.inventory.files.leave_behind(_NO_SLICE, *sorted(lost))
    had_masks = any(isinstance(s, LeRobotSource) and "mask_path" in s.dataset.info for s in moved)
    if isinstance(first, dict) and had_masks and "mask_path" not in info:
        first.pop("mask", None)
    return first


def _plain_info(source: SourceCopy) -> dict[str, Any]:
    """The fields for a source that is not LeRobot."""
    kept = [source.dataset.episodes[id] for id in source.new_ids]
    has_splits = any(each.splits for each in kept)
    spans: dict[str, list[str]] = {}
    for episode, id in zip(kept, source.new_ids.values(), strict=True):
        for name in episode.splits or (() if has_splits else ("train",)):
            spans.setdefault(name, []).append(f"{id}:{id + 1}")
    splits = {name: _join_splits(own) for name, own in spans.items()}
    return {"robot_type": source.dataset.robot_type, "splits": splits}


def _join_info(infos: Mapping[SourceCopy, dict[str, Any]]) -> dict[str, Any]:
    """Splits and lists of episodes are joined. Any other field stays if it is true of all sources."""
    if len(infos) == 1:
        return next(iter(infos.values()))
    joined: dict[str, Any] = {}
    for name in dict.fromkeys(name for info in infos.values() for name in info):
        owners = {source: info[name] for source, info in infos.items() if info.get(name) is not None}
        values = list(owners.values())
        if name == "splits" and all(isinstance(each, dict) for each in values):
            names = dict.fromkeys(split for each in values for split in each)
            joined[name] = {
                split: _join_splits([each[split] for each in values if split in each]) for split in names
            }
        elif _EPISODE_LIST.fullmatch(name) and all(map(_is_id_list, values)):
            joined[name] = [id for each in values for id in each]
        else:
            is_shared = len(owners) == len(infos) and all(each == values[0] for each in values)
            if values and (is_shared or name == "robot_type"):
                joined[name] = values[0]
            for source in (source for source, value in owners.items() if value != joined.get(name)):
                source.inventory.info_fields.leave_behind(_DIFFERS, name)
    return joined


def _join_splits(splits: Sequence[str | list[int]]) -> str | list[int]:
    """One split of several sources: as ranges if all have those, and otherwise as a list of ids."""
    spans: list[list[int]] = []
    for split in splits:
        listed = (
            [[*map(int, each.split(":"))] for each in split.split(",")]
            if isinstance(split, str)
            else [[id, id + 1] for id in split]
        )
        for start, stop in listed:
            if spans and spans[-1][1] == start:
                spans[-1][1] = stop
            else:
                spans.append([start, stop])
    if all(isinstance(each, str) for each in splits):
        return ",".join(f"{start}:{stop}" for start, stop in spans)
    return [id for span in spans for id in range(*span)]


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
    kept, first = source.selection.episodes, min(source.new_ids.values())
    for name, split in splits.items():
        ranges = [_RANGE.fullmatch(each) for each in split.split(",")] if isinstance(split, str) else [None]
        if all(ranges):
            ends = [
                (bisect_left(kept, int(each[1] or 0)), bisect_left(kept, int(each[2] or kept[-1] + 1)))
                for each in filter(None, ranges)
            ]
            moved[name] = ",".join(f"{first + start}:{first + stop}" for start, stop in ends if start < stop)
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
    moved, tasks = {}, source.new_texts(kept.episode)
    for name, value in fields.items():
        unchanged = None  # what is copied without knowing what it refers to
        if kept.is_offset and _REFERS_TO_ROWS.search(f"{name} {value}"):
            unchanged = value
        elif name in lists:
            value = lists[name]
        elif isinstance(value, str) and value in files.new_paths:
            value = files.new_paths[value]
        elif isinstance(value, str) and value in tasks:
            value = tasks[value]
        elif name == "task_index" and (own := source.new_task_id_of(kept.episode)) is not None:
            value = own
        elif name == "task_index" and type(value) is int and value in source.new_task_ids:
            value = source.new_task_ids[value]
        elif kept.moves_times and (spans := move_span_objects(name, value, kept)):
            value, unchanged = spans
        elif name in per_frame and value is not None:
            value = [value[at] for at in np.arange(kept.length)[kept.rows]]
        else:
            unchanged = value
        if _may_refer(unchanged, in_text=True) and _has_moved(f"{name} {unchanged}".lower(), source, kept):
            source.inventory.episode_fields.mark_uncertain(MAY_BE_OUTDATED, name)
        moved[name] = value
    return moved


def _has_moved(field: str, source: LeRobotSource, kept: KeptFrames) -> bool:
    """Whether something has moved to which a field, given as its name and value, could refer."""
    return bool(
        kept.moves_frames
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
