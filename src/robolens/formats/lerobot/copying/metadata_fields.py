"""The source's own fields in `info.json` and the episode table, moved with what they refer to."""

import json
import re
from bisect import bisect_left
from collections.abc import Collection, Mapping
from typing import Any

from robolens.datasets.modality import MODALITY_FILE
from robolens.errors import RobolensError
from robolens.files import parse_json, read_text
from robolens.formats.lerobot.copying.annotations import move_span_lists, move_span_objects
from robolens.formats.lerobot.copying.inventory import KEEP_SOURCE, MAY_BE_OLD, Inventory, Kind, Reason
from robolens.formats.lerobot.copying.renumbering import Cut, Renumbering
from robolens.formats.lerobot.copying.side_files import SideFiles
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.lerobot.writing.dataset_spec import Blueprint
from robolens.formats.lerobot.writing.metadata_writer import fields_stored_as_text

_WRITTEN_INFO = re.compile(
    "codebase_version|fps|features|chunks_size|storage_format|(data|video)_path"
    "|total_(episodes|frames|tasks|videos|chunks)|(data|video)_files_size_in_mb"
)
_WRITTEN_FIELDS = re.compile(
    r"episode_index|tasks|length|dataset_(from|to)_index|__index_level_\d+__"
    "|(data|meta/episodes|videos/.*)/(chunk|file)_index|stats(/.*)?|videos/.*/(from|to)_timestamp"
)
_EPISODE_LIST = re.compile(
    "(discarded|excluded|bad|failed|train|val|valid|validation|eval|test|held_?out)_episode(s|_ids|_indices)"
)
_OF_ROWS = re.compile("episode|split|frame|index|range")
_OF_EPISODES = re.compile(r"episode|index|\bep_?\d|_of |parent|prev|next|duplicate|retry")
_RANGE = re.compile(r"\s*(\d{0,18})\s*:\s*(\d{0,18})\s*")
_UNREADABLE_SPLIT = Reason("Left behind, since they are neither ranges nor lists of episodes", KEEP_SOURCE)
_AS_TEXT = Reason("Copied as text, since the copy's format has no type for their values")
_NO_FILES = Reason("Left behind with the files that they describe", KEEP_SOURCE)


def copy_info(
    dataset: LeRobotDataset, renumbering: Renumbering, files: SideFiles, inventory: Inventory
) -> dict[str, Any]:
    """The fields of `info.json` that the writer does not make."""
    inventory.carry(Kind.INFO_FIELD, filter(_WRITTEN_INFO.fullmatch, dataset.info))
    inventory.leave(Kind.INFO_FIELD, files.templates_left, _NO_FILES)
    info = {name: dataset.info[name] for name in inventory.pending(Kind.INFO_FIELD)}
    inventory.carry(Kind.INFO_FIELD, info)
    for name, value in dict(info).items():
        if name == "splits" and isinstance(value, dict):
            info[name] = _moved_splits(value, renumbering, inventory)
        elif _EPISODE_LIST.fullmatch(name) and _is_id_list(value):
            info[name] = _moved_ids(value, renumbering)
        elif renumbering.moves_anything and _may_refer(value, in_text=bool(_OF_ROWS.search(name))):
            inventory.doubt(Kind.INFO_FIELD, [name], MAY_BE_OLD)
    return info


def copy_episode_fields(
    dataset: LeRobotDataset, renumbering: Renumbering, files: SideFiles, inventory: Inventory
) -> list[dict[str, Any]]:
    """For each kept episode, the fields of the episode table that the writer does not make."""
    names = inventory.pending(Kind.EPISODE_FIELD)
    inventory.carry(Kind.EPISODE_FIELD, names)
    pointers = tuple(f"{str(dataset.info[name]).partition('/')[0]}/" for name in files.templates_left)
    inventory.leave(Kind.EPISODE_FIELD, (name for name in names if name.startswith(pointers)), _NO_FILES)
    own = {name for name in names if not (_WRITTEN_FIELDS.fullmatch(name) or name.startswith(pointers))}
    entries = {
        id: {name: value for name, value in listed.fields.items() if name in own}
        for id, listed in dataset.listed.items()
        if id in dataset.episodes
    }
    per_frame = {name for name in own if _has_value_per_frame(name, entries, dataset)}
    return [
        _moved_fields(entries.get(id, {}), renumbering, renumbering.cut(id), per_frame, files, inventory)
        for id in renumbering.episodes
    ]


def note_converted_fields(blueprint: Blueprint, inventory: Inventory) -> None:
    """Name the fields whose values the copy's format can hold only as text."""
    for kind, entries in (
        (Kind.EPISODE_FIELD, blueprint.episode_fields),
        (Kind.TASK_FIELD, blueprint.task_fields),
    ):
        inventory.doubt(kind, fields_stored_as_text(blueprint, entries), _AS_TEXT)


def read_modality(dataset: LeRobotDataset) -> Any:
    """The value of GR00T's `modality.json`, or None if there is none."""
    if not (path := dataset.metadata_folder / MODALITY_FILE).exists():
        return None
    try:
        return parse_json(read_text(path), str(path))
    except RobolensError as error:
        raise RobolensError(f"{error} Or move it away, to export without it.") from None


def copy_modality(dataset: LeRobotDataset, cameras: Collection[str], files: SideFiles) -> str | None:
    """`modality.json` as text, less the cameras and masks that the copy does not have."""
    if (modality := read_modality(dataset)) is None:
        return None
    kept = modality
    if isinstance(modality, dict) and isinstance(videos := modality.get("video"), dict):
        gone = [key for key in dataset.cameras if key not in cameras]
        kept = kept | {"video": {n: each for n, each in videos.items() if _camera_of(n, each) not in gone}}
    if isinstance(modality, dict) and "mask_path" in files.templates_left:
        kept = {name: section for name, section in kept.items() if name != "mask"}
    return (
        read_text(dataset.metadata_folder / MODALITY_FILE)
        if kept == modality
        else json.dumps(kept, indent=4) + "\n"
    )


def _moved_splits(
    splits: Mapping[str, Any], renumbering: Renumbering, inventory: Inventory
) -> dict[str, Any]:
    """Each kept episode stays in its split, or in none. A split with no kept episode goes."""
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
            moved[name] = _moved_ids(split, renumbering)
        elif renumbering.moves_episodes:
            inventory.leave(Kind.SPLIT, [name], _UNREADABLE_SPLIT)
        else:
            moved[name] = split
    return {name: split for name, split in moved.items() if split not in ("", [])}


def _moved_fields(
    fields: Mapping[str, Any],
    renumbering: Renumbering,
    cut: Cut,
    per_frame: Collection[str],
    files: SideFiles,
    inventory: Inventory,
) -> dict[str, Any]:
    lists = move_span_lists(fields, cut) if cut.moves_times else {}
    moved = {}
    for name, value in fields.items():
        unplaced = None  # what is copied without knowing what it refers to
        if cut.is_offset and _OF_ROWS.search(f"{name} {value}"):
            unplaced = value
        elif name in lists:
            value = lists[name]
        elif isinstance(value, str) and value in files.moves:
            value = files.moves[value]
        elif name == "task_index" and type(value) is int and value in renumbering.tasks:
            value = renumbering.tasks[value]
        elif cut.moves_times and (spans := move_span_objects(name, value, cut)):
            value, unplaced = spans
        elif name in per_frame and value is not None:
            value = value[cut.first : cut.last + 1]
        else:
            unplaced = value
        if _may_refer(unplaced, in_text=True) and _has_moved(f"{name} {unplaced}".lower(), renumbering, cut):
            inventory.doubt(Kind.EPISODE_FIELD, [name], MAY_BE_OLD)
        moved[name] = value
    return moved


def _has_value_per_frame(
    name: str, entries: Mapping[int, Mapping[str, Any]], dataset: LeRobotDataset
) -> bool:
    values = ((entry.get(name), dataset.episodes[id].length) for id, entry in entries.items())
    return all(value is None or (isinstance(value, list) and len(value) == n) for value, n in values)


def _has_moved(field: str, renumbering: Renumbering, cut: Cut) -> bool:
    """Whether something has moved to which a field, given as its name and value, could refer."""
    return bool(
        cut.is_trimmed
        or cut.is_offset
        or (cut.is_irregular and re.search("time|sec", field))
        or (renumbering.moves_episodes and _OF_EPISODES.search(field))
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


def _moved_ids(ids: list[int], renumbering: Renumbering) -> list[int]:
    return [renumbering.episodes[id] for id in ids if id in renumbering.episodes]


def _camera_of(name: str, entry: Any) -> Any:
    return (entry.get("original_key") if isinstance(entry, dict) else None) or f"observation.images.{name}"
