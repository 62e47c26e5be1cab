"""The embodiment file: versioned JSON that every command takes with `--embodiment`."""

import json
import os
import re
from collections.abc import Mapping
from dataclasses import asdict, dataclass, is_dataclass, replace
from pathlib import Path
from types import NoneType
from typing import Any, Literal, get_args, get_origin, get_type_hints

from robolens import limits
from robolens.embodiments.gr00t.binding import with_matching_config
from robolens.embodiments.gr00t.config import Config, Modality
from robolens.embodiments.gr00t.tags import NEW_EMBODIMENT, TAG_NAMES, tag_value
from robolens.embodiments.model import ActionGroup, Embodiment, Group, RateControl
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json, typed_path
from robolens.formats.outputs import write_output

FORMAT = "robolens-embodiment"
VERSION = 1
EMBODIMENT_FILE = "robolens_embodiment.json"  # where one is saved beside the statistics made with it
_OMITTED_IF_EMPTY = {"encoding", "rate_controls", "gr00t", "sin_cos_keys", "mean_std_keys", "action_configs"}


@dataclass(frozen=True)
class _SavedConfig:
    """A GR00T config. Without a `tag`, it is only the embodiment's base config."""

    tag: str | None
    modalities: dict[str, Modality]


@dataclass(frozen=True)
class _SavedFile:
    """The fields after `format` and `version`. They and those of their classes are the stored format."""

    name: str
    action_steps: tuple[int, ...]
    state_steps: tuple[int, ...]
    states: tuple[Group, ...]
    actions: tuple[ActionGroup, ...]
    rate_controls: tuple[RateControl, ...] | None
    gr00t: _SavedConfig | None


def save_embodiment(embodiment: Embodiment, path: str | os.PathLike[str]) -> Path:
    """Write `embodiment` as JSON. A file that it replaces is kept as a backup.

    It refuses a dataset's own files, and a file from a newer robolens.
    """
    refuse_newer_embodiment(path := typed_path(path))
    write_output(path, to_text(embodiment))
    return path


def refuse_newer_embodiment(path: Path) -> None:
    """Raise if `path` holds an embodiment that a newer robolens saved."""
    try:
        existing = read_json(path)
    except RobolensError:
        return
    if is_saved(existing):
        _refuse_newer(existing, str(path))


def to_text(embodiment: Embodiment) -> str:
    """The file's content, with each list of numbers on one line."""
    embodiment, section = with_matching_config(embodiment), None
    if config := embodiment.config or embodiment.base_config:
        section = _SavedConfig(TAG_NAMES[config.tag] if embodiment.config else None, config.modalities)
    shared = {name: value for name, value in vars(embodiment).items() if name in _SavedFile.__annotations__}
    document = asdict(_SavedFile(**shared, gr00t=section), dict_factory=_without_empty)
    text = json.dumps({"format": FORMAT, "version": VERSION, **document}, indent=2, ensure_ascii=False)
    return re.sub(r"\[\n[-\d,\s]+\]", lambda numbers: json.dumps(json.loads(numbers[0])), text) + "\n"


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
        fields = {name: value for name, value in document.items() if name not in ("format", "version")}
        file = _parse_object(_SavedFile, fields, "the file")
        embodiment = Embodiment(file.name, file.states, file.actions, file.action_steps, file.state_steps)
        embodiment = replace(embodiment, rate_controls=file.rate_controls or ())
        return _with_config(embodiment, file.gr00t) if file.gr00t else embodiment
    except RobolensError as error:
        raise RobolensError(f"The embodiment in {source} cannot be read. {error}") from None


def _refuse_newer(document: Mapping[str, Any], source: str) -> None:
    version = as_int(document.get("version")) or 0
    if version > VERSION and document.get("format") == FORMAT:
        raise RobolensError(
            f"{source} has version {version} of the embodiment format, from a newer robolens; this one reads "
            f"up to version {VERSION}. Upgrade robolens. The file is left as it is."
        )


def _without_empty(fields: list[tuple[str, Any]]) -> dict[str, Any]:
    return {name: value for name, value in fields if value or name not in _OMITTED_IF_EMPTY}


def _with_config(embodiment: Embodiment, saved: _SavedConfig) -> Embodiment:
    for name, each in saved.modalities.items():
        if each.action_configs is not None and len(each.action_configs) != len(each.keys):
            raise RobolensError(f'In {name!r}, "action_configs" must have one entry for each key.')
    config = Config.of(NEW_EMBODIMENT if saved.tag is None else tag_value(saved.tag), saved.modalities)
    return replace(embodiment, config=config if saved.tag else None, base_config=config)


def _parse_object(kind: Any, values: dict[str, Any], where: str) -> Any:
    """The dataclass `kind`. An unknown field is refused, or a misspelt "relative" would mean absolute."""
    types = get_type_hints(kind)
    if others := [field for field in values if field not in types]:
        raise unknown("field", others[0], types, where)
    return kind(**{field: _parse(each, values.get(field), field, where) for field, each in types.items()})


def _parse(kind: Any, value: Any, field: str, where: str) -> Any:
    """The `value` of a `field` as the type `kind`. An absent field's value is None."""

    def require(is_valid: bool, wanted: str) -> None:
        if not is_valid:
            raise RobolensError(f'In {where}, "{field}" must be {wanted}, not {value!r:.60}.')

    origin, arguments = get_origin(kind), get_args(kind)
    if NoneType in arguments:
        return None if value is None else _parse(arguments[0], value, field, where)
    if kind is bool:
        require((text := str(value or False).strip().lower()) in ("true", "false"), "true or false")
        return text == "true"
    if kind is str or origin is Literal:
        require(isinstance(value, str), "text")
        choices = [each for each in arguments if each.lower() == value.strip().lower()]
        if arguments and not choices:
            raise unknown(field, value, arguments, where)
        return choices[0] if choices else value
    if kind == tuple[int, ...]:
        is_list = isinstance(value, list) and len(value) <= limits.DIMENSIONS
        wanted = f"a list of up to {limits.DIMENSIONS:,} whole numbers"
        require(is_list and None not in map(as_int, value), wanted)
        return tuple(map(as_int, value))
    if kind == tuple[str, ...]:
        names = [] if value is None else value
        require(isinstance(names, list) and all(isinstance(each, str) for each in names), "a list of names")
        return tuple(names)
    if origin is tuple:
        require(isinstance(value, list), "a list of objects")
        return tuple(_parse(arguments[0], each, field, where) for each in value)
    require(isinstance(value, dict), "an object")
    if is_dataclass(kind):
        return _parse_object(kind, value, f"the group {value['name']!r}" if "name" in value else f'"{field}"')
    return {name: _parse(arguments[1], each, name, f'"{field}"') for name, each in value.items()}
