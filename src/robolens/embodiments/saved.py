"""The embodiment file: versioned JSON that every command takes with `--embodiment`."""

import json
import os
import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any, get_args

from robolens import limits
from robolens.embodiments.gr00t.binding import with_matching_config
from robolens.embodiments.gr00t.config import ACTION_CHOICES, ActionConfig, Config, Modality
from robolens.embodiments.gr00t.tags import NEW_EMBODIMENT, TAG_NAMES, tag_value
from robolens.embodiments.model import (
    POSE_WIDTHS,
    ActionGroup,
    Embodiment,
    Encoding,
    Group,
    Rate,
    RateControl,
)
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json, typed_path
from robolens.formats.outputs import write_output

FORMAT = "robolens-embodiment"
VERSION = 1

_GROUP_FIELDS = ("name", "feature", "dims", "encoding")
_ACTION_FIELDS = (*_GROUP_FIELDS, "state", "relative", "pose")
_FIELDS = (
    "format",
    "version",
    "name",
    "action_steps",
    "state_steps",
    "states",
    "actions",
    "rate_controls",
    "gr00t",
)
_RATE_FIELDS = ("control", "action_feature", "action_dims", "state_feature", "state_dims")
_KEY_LISTS = ("keys", "sin_cos_keys", "mean_std_keys")
EMBODIMENT_FILE = "robolens_embodiment.json"  # where one is saved beside the statistics made with it


def save_embodiment(embodiment: Embodiment, path: str | os.PathLike[str]) -> Path:
    """Write `embodiment` as JSON. A file that it replaces is kept as a backup.

    It refuses a dataset's own files, and a file from a newer robolens.
    """
    path = typed_path(path)
    try:
        existing = read_json(path)
    except RobolensError:
        existing = None
    if is_saved(existing):
        _refuse_newer(existing, str(path))
    write_output(path, to_text(embodiment))
    return path


def to_text(embodiment: Embodiment) -> str:
    """The file's content, with each list of numbers on one line."""
    text = json.dumps(_to_document(embodiment), indent=2, ensure_ascii=False)
    return re.sub(r"\[\n[-\d,\s]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), text) + "\n"


def _to_document(embodiment: Embodiment) -> dict[str, Any]:
    embodiment = with_matching_config(embodiment)

    def entry(group: Group, fields: Collection[str]) -> dict[str, Any]:
        return {field: getattr(group, field) for field in fields if field != "encoding" or group.encoding}

    document = {
        "format": FORMAT,
        "version": VERSION,
        "name": embodiment.name,
        "action_steps": list(embodiment.action_steps),
        "state_steps": list(embodiment.state_steps),
        "states": [entry(group, _GROUP_FIELDS) for group in embodiment.states],
        "actions": [entry(group, _ACTION_FIELDS) for group in embodiment.actions],
    }
    if embodiment.rate_controls:
        document["rate_controls"] = [vars(each) for each in embodiment.rate_controls]
    if config := embodiment.config or embodiment.base_config:
        document["gr00t"] = {
            "tag": TAG_NAMES[config.tag] if embodiment.config else None,
            "modalities": {name: _modality_entry(each) for name, each in config.modalities.items()},
        }
    return document


def is_saved(document: object) -> bool:
    """Whether `document` is meant as a saved embodiment, and not as a modality file."""
    return isinstance(document, dict) and not {"format", "version", "states", "actions"}.isdisjoint(document)


def from_document(document: object, source: str) -> Embodiment:
    """The embodiment in `document`, which came from `source`. It is not yet checked against a dataset."""
    if not isinstance(document, dict) or document.get("format") != FORMAT:
        raise RobolensError(
            f'{source} is not a saved embodiment, which has "format": "{FORMAT}". '
            "Save one from the explorer's Embodiment view."
        )
    _refuse_newer(document, source)
    try:
        if as_int(document.get("version")) != VERSION:
            raise RobolensError(f'"version" must be {VERSION}, not {document.get("version")!r}.')
        _refuse_unknown_fields(document, _FIELDS, "the file")
        embodiment = Embodiment(
            _text(document, "name", "the file"),
            tuple(Group(**_parse_group(each, _GROUP_FIELDS)) for each in _group_entries(document, "states")),
            tuple(_parse_action(each) for each in _group_entries(document, "actions")),
            _numbers(document, "action_steps", "the file"),
            _numbers(document, "state_steps", "the file"),
            rate_controls=_parse_rate_controls(document.get("rate_controls") or []),
        )
        return embodiment if document.get("gr00t") is None else _with_config(embodiment, document["gr00t"])
    except RobolensError as error:
        raise RobolensError(f"The embodiment in {source} cannot be read. {error}") from None


def _parse_rate_controls(entries: object) -> tuple[RateControl, ...]:
    where, controls = '"rate_controls"', []
    if not isinstance(entries, list):
        raise RobolensError(f"{where} must be a list, not {entries!r:.60}.")
    for entry in (_object(each, _RATE_FIELDS, where) for each in entries):
        _text(entry, "control", where)  # it is required
        action = _text(entry, "action_feature", where), _numbers(entry, "action_dims", where)
        state = _text(entry, "state_feature", where), _numbers(entry, "state_dims", where)
        controls.append(RateControl(_choice(entry, "control", get_args(Rate), where), *action, *state))
    return tuple(controls)


def _modality_entry(modality: Modality) -> dict[str, Any]:
    entry: dict[str, Any] = {"steps": list(modality.steps)}
    entry |= {field: list(keys) for field in _KEY_LISTS if (keys := getattr(modality, field))}
    if modality.action_configs is not None:
        entry["action_configs"] = [dict(vars(each)) for each in modality.action_configs]
    return entry


def _with_config(embodiment: Embodiment, section: object) -> Embodiment:
    """Add the config in the file's "gr00t" field. Without a tag, it is only the base config."""
    section = _object(section, ("tag", "modalities"), '"gr00t"')
    tag = None if section.get("tag") is None else tag_value(_text(section, "tag", '"gr00t"'))
    entries = _object(section.get("modalities"), None, '"modalities"')
    config = Config.of(
        tag or NEW_EMBODIMENT, {name: _parse_modality(name, each) for name, each in entries.items()}
    )
    return replace(embodiment, config=config if tag else None, base_config=config)


def _parse_modality(name: str, entry: object) -> Modality:
    where = f"the modality {name!r}"
    entry = _object(entry, ("steps", *_KEY_LISTS, "action_configs"), where)
    keys, sin_cos_keys, mean_std_keys = (_texts(entry, field, where) for field in _KEY_LISTS)
    configs = entry.get("action_configs")
    if configs is not None:
        if not isinstance(configs, list) or len(configs) != len(keys):
            raise RobolensError(f'In {where}, "action_configs" must be a list with one entry for each key.')
        configs = tuple(_parse_action_config(each, f"an action config of {where}") for each in configs)
    return Modality(_numbers(entry, "steps", where), keys, sin_cos_keys, mean_std_keys, configs)


def _parse_action_config(entry: object, where: str) -> ActionConfig:
    entry = _object(entry, (*ACTION_CHOICES, "state_key"), where)
    for field, known in ACTION_CHOICES.items():
        if _text(entry, field, where) not in known:
            raise unknown(field, entry[field], known, where)
    state_key = None if entry.get("state_key") is None else _text(entry, "state_key", where)
    return ActionConfig(entry["rep"], entry["type"], entry["format"], state_key)


def _object(value: object, fields: Collection[str] | None, where: str) -> dict[str, Any]:
    """`value`, checked to be a JSON object with only these `fields`; for None, with any fields."""
    if not isinstance(value, dict):
        raise RobolensError(f"The value of {where} must be an object, not {value!r:.60}.")
    _refuse_unknown_fields(value, value if fields is None else fields, where)
    return value


def _texts(entry: Mapping[str, Any], field: str, where: str) -> tuple[str, ...]:
    listed = entry.get(field, [])
    if not isinstance(listed, list) or not all(isinstance(each, str) for each in listed):
        raise RobolensError(f'In {where}, "{field}" must be a list of names, not {listed!r:.60}.')
    return tuple(listed)


def _refuse_newer(document: Mapping[str, Any], source: str) -> None:
    version = as_int(document.get("version")) or 0
    if version > VERSION and document.get("format") == FORMAT:
        raise RobolensError(
            f"{source} has version {version} of the embodiment format, from a newer robolens; this one reads "
            f"up to version {VERSION}. Upgrade robolens. The file is left as it is."
        )


def _refuse_unknown_fields(entry: Mapping[str, Any], fields: Collection[str], where: str) -> None:
    """A misspelt "relative" must not silently make a group absolute."""
    for field in entry:
        if field not in fields:
            raise unknown("field", field, fields, where)


def _group_entries(document: Mapping[str, Any], field: str) -> list[dict[str, Any]]:
    entries = document.get(field)
    if not isinstance(entries, list) or not all(isinstance(each, dict) for each in entries):
        raise RobolensError(f'"{field}" must be a list of groups, each with "name", "feature" and "dims".')
    return entries


def _parse_group(entry: Mapping[str, Any], fields: Collection[str]) -> dict[str, Any]:
    name = _text(entry, "name", "each group")
    where = f"the group {name!r}"
    _refuse_unknown_fields(entry, fields, where)
    return {
        "name": name,
        "feature": _text(entry, "feature", where),
        "dims": _numbers(entry, "dims", where),
        "encoding": _choice(entry, "encoding", get_args(Encoding), where),
    }


def _parse_action(entry: Mapping[str, Any]) -> ActionGroup:
    group = _parse_group(entry, _ACTION_FIELDS)
    where = f"the group {group['name']!r}"
    relative = str(entry.get("relative") or False).strip().lower()
    if relative not in ("true", "false"):
        raise RobolensError(f'In {where}, "relative" must be true or false, not {entry["relative"]!r}.')
    state = None if entry.get("state") is None else _text(entry, "state", where)
    pose = _choice(entry, "pose", POSE_WIDTHS, where)
    return ActionGroup(**group, state=state, relative=relative == "true", pose=pose)


def _text(entry: Mapping[str, Any], field: str, where: str) -> str:
    value = entry.get(field)
    if not isinstance(value, str):
        raise RobolensError(f'In {where}, "{field}" must be text, not {value!r:.60}.')
    return value


def _choice(entry: Mapping[str, Any], field: str, known: Collection[str], where: str) -> Any:
    if entry.get(field) is None:
        return None
    value = _text(entry, field, where).strip().lower()
    if value not in known:
        raise unknown(field, entry[field], known, where)
    return value


def _numbers(entry: Mapping[str, Any], field: str, where: str) -> tuple[int, ...]:
    listed = entry.get(field)
    if isinstance(listed, list) and len(listed) <= limits.DIMENSIONS:
        numbers = [number for number in map(as_int, listed) if number is not None]
        if len(numbers) == len(listed):
            return tuple(numbers)
    raise RobolensError(
        f'In {where}, "{field}" must be a list of up to {limits.DIMENSIONS:,} whole numbers, '
        f"not {listed!r:.60}."
    )
