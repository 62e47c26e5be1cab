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
        file = _JsonObject(document, "the file", _FIELDS)
        embodiment = Embodiment(
            file.text("name"),
            tuple(_parse_state(each) for each in file.objects("states", "a state group", _GROUP_FIELDS)),
            tuple(_parse_action(each) for each in file.objects("actions", "an action group", _ACTION_FIELDS)),
            file.numbers("action_steps"),
            file.numbers("state_steps"),
            rate_controls=_parse_rate_controls(file) if file.has("rate_controls") else (),
        )
        return _with_config(embodiment, document["gr00t"]) if file.has("gr00t") else embodiment
    except RobolensError as error:
        raise RobolensError(f"The embodiment in {source} cannot be read. {error}") from None


def _refuse_newer(document: Mapping[str, Any], source: str) -> None:
    version = as_int(document.get("version")) or 0
    if version > VERSION and document.get("format") == FORMAT:
        raise RobolensError(
            f"{source} has version {version} of the embodiment format, from a newer robolens; this one reads "
            f"up to version {VERSION}. Upgrade robolens. The file is left as it is."
        )


def _modality_entry(modality: Modality) -> dict[str, Any]:
    entry: dict[str, Any] = {"steps": list(modality.steps)}
    entry |= {field: list(keys) for field in _KEY_LISTS if (keys := getattr(modality, field))}
    if modality.action_configs is not None:
        entry["action_configs"] = [dict(vars(each)) for each in modality.action_configs]
    return entry


class _JsonObject:
    """A JSON object whose fields are checked as they are read. An error says `where` the object is.

    A field outside `fields` is refused, so that a misspelt "relative" cannot make a group absolute.
    """

    def __init__(self, value: object, where: str, fields: Collection[str] | None = None) -> None:
        if not isinstance(value, dict):
            raise RobolensError(f"The value of {where} must be an object, not {value!r:.60}.")
        self.values: dict[str, Any] = value
        self.where = f"the group {value['name']!r}" if where.endswith("group") and "name" in value else where
        if fields and (others := [field for field in value if field not in fields]):
            raise unknown("field", others[0], fields, self.where)

    def has(self, field: str) -> bool:
        return self.values.get(field) is not None

    def text(self, field: str) -> str:
        return self._require(field, isinstance(self.values.get(field), str), "text")

    def choice(self, field: str, known: Collection[str]) -> Any:
        """The one of `known` that the field spells, in any case."""
        if spelled := [each for each in known if each.lower() == self.text(field).strip().lower()]:
            return spelled[0]
        raise unknown(field, self.values[field], known, self.where)

    def flag(self, field: str) -> bool:
        value = str(self.values.get(field) or False).strip().lower()
        self._require(field, value in ("true", "false"), "true or false")
        return value == "true"

    def names(self, field: str) -> tuple[str, ...]:
        """An absent field is an empty list."""
        names = self.values.get(field, [])
        self._require(
            field, isinstance(names, list) and all(type(n) is str for n in names), "a list of names"
        )
        return tuple(names)

    def numbers(self, field: str) -> tuple[int, ...]:
        listed, wanted = self.values.get(field), f"a list of up to {limits.DIMENSIONS:,} whole numbers"
        listed = self._require(field, isinstance(listed, list) and len(listed) <= limits.DIMENSIONS, wanted)
        numbers = tuple(number for number in map(as_int, listed) if number is not None)
        self._require(field, len(numbers) == len(listed), wanted)
        return numbers

    def objects(self, field: str, where: str, fields: Collection[str]) -> list["_JsonObject"]:
        listed = self._require(field, isinstance(self.values.get(field), list), f"a list, each entry {where}")
        return [_JsonObject(each, where, fields) for each in listed]

    def _require(self, field: str, is_valid: bool, wanted: str) -> Any:
        if not is_valid:
            raise RobolensError(
                f'In {self.where}, "{field}" must be {wanted}, not {self.values.get(field)!r:.60}.'
            )
        return self.values.get(field)


def _parse_state(entry: _JsonObject) -> Group:
    encoding = entry.choice("encoding", get_args(Encoding)) if entry.has("encoding") else None
    return Group(entry.text("name"), entry.text("feature"), entry.numbers("dims"), encoding=encoding)


def _parse_action(entry: _JsonObject) -> ActionGroup:
    state = entry.text("state") if entry.has("state") else None
    pose = entry.choice("pose", POSE_WIDTHS) if entry.has("pose") else None
    return ActionGroup(**vars(_parse_state(entry)), state=state, relative=entry.flag("relative"), pose=pose)


def _parse_rate_controls(file: _JsonObject) -> tuple[RateControl, ...]:
    return tuple(
        RateControl(
            each.choice("control", get_args(Rate)),
            *(each.text("action_feature"), each.numbers("action_dims")),
            *(each.text("state_feature"), each.numbers("state_dims")),
        )
        for each in file.objects("rate_controls", "a rate control", _RATE_FIELDS)
    )


def _with_config(embodiment: Embodiment, value: object) -> Embodiment:
    """Add the config in the file's "gr00t" field. Without a tag, it is only the base config."""
    section = _JsonObject(value, '"gr00t"', ("tag", "modalities"))
    tag = tag_value(section.text("tag")) if section.has("tag") else None
    entries = _JsonObject(section.values.get("modalities"), '"modalities"').values
    config = Config.of(
        tag or NEW_EMBODIMENT, {name: _parse_modality(name, entries[name]) for name in entries}
    )
    return replace(embodiment, config=config if tag else None, base_config=config)


def _parse_modality(name: str, value: object) -> Modality:
    entry = _JsonObject(value, f"the modality {name!r}", ("steps", *_KEY_LISTS, "action_configs"))
    keys, sin_cos_keys, mean_std_keys = map(entry.names, _KEY_LISTS)
    configs = None
    if entry.has("action_configs"):
        listed = entry.objects("action_configs", "an action config", (*ACTION_CHOICES, "state_key"))
        if len(listed) != len(keys):
            raise RobolensError(f'In {entry.where}, "action_configs" must have one entry for each key.')
        configs = tuple(map(_parse_action_config, listed))
    return Modality(entry.numbers("steps"), keys, sin_cos_keys, mean_std_keys, configs)


def _parse_action_config(entry: _JsonObject) -> ActionConfig:
    choices = {field: entry.choice(field, known) for field, known in ACTION_CHOICES.items()}
    return ActionConfig(**choices, state_key=entry.text("state_key") if entry.has("state_key") else None)
