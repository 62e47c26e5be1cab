"""A program that runs a config file against stand-ins for the GR00T modules that it imports.

It runs in a process of its own, so that nothing the file imports, prints or changes reaches robolens.
It reads `{path, folder, name, source, tags, built_in}` as JSON from stdin, and answers on stdout with the
`{configs}` that the file set, or `{error, frames}`.
"""

import enum
import json
import operator
import os
import sys
from dataclasses import dataclass
from types import ModuleType
from typing import Any


class ActionRepresentation(enum.Enum):
    RELATIVE = "relative"
    DELTA = "delta"
    ABSOLUTE = "absolute"


class ActionType(enum.Enum):
    EEF = "eef"
    NON_EEF = "non_eef"


class ActionFormat(enum.Enum):
    DEFAULT = "default"
    XYZ_ROT6D = "xyz+rot6d"
    XYZ_ROTVEC = "xyz+rotvec"


_KINDS: dict[str, type[enum.Enum]] = {"rep": ActionRepresentation, "type": ActionType, "format": ActionFormat}


@dataclass
class ActionConfig:
    rep: Any
    type: Any
    format: Any
    state_key: Any = None

    def __post_init__(self) -> None:
        if not isinstance(self.state_key, str | None):
            raise TypeError(f"state_key must be text or None, not {self.state_key!r}")
        _action_to_json(self)  # so that a mistake is reported at its own line


@dataclass
class ModalityConfig:
    delta_indices: Any
    modality_keys: Any
    sin_cos_embedding_keys: Any = None
    mean_std_embedding_keys: Any = None
    action_configs: Any = None

    def __post_init__(self) -> None:
        _require_lists(self.delta_indices, self.modality_keys)
        if self.action_configs is not None:
            self.action_configs = list(map(_action_config, self.action_configs))
        _modality_to_json(self)  # so that a mistake is reported at its own line


def _require_lists(steps: Any, keys: Any) -> None:
    if not isinstance(steps, list):
        raise ValueError(f"GR00T takes only a list as delta_indices, not {steps!r:.60}. Put list() around it")
    if not isinstance(keys, list) or not keys:
        raise ValueError(f"modality_keys must be a list of names, with at least one, not {keys!r:.60}")


def _member(kind: type[enum.Enum], name: Any) -> enum.Enum:
    if isinstance(name, str) and name in kind.__members__:
        return kind[name]
    raise ValueError(
        f"{name!r} is not the name of an {kind.__name__}; those are {', '.join(kind.__members__)}"
    )


def _action_config(value: Any) -> ActionConfig:
    """GR00T turns names into its enums in a dict, and nowhere else."""
    if not isinstance(value, dict):
        return value
    return ActionConfig(**value | {field: _member(kind, value[field]) for field, kind in _KINDS.items()})


def _action_to_json(config: ActionConfig) -> list[Any]:
    """The names of its enums, then its state key. Text is let through only where it does no harm."""
    given = {field: getattr(config, field) for field in _KINDS}
    members = {
        field: value if isinstance(value, _KINDS[field]) else _member(_KINDS[field], _as_name(value))
        for field, value in given.items()
    }
    for field, member in members.items():
        if members["rep"] is ActionRepresentation.RELATIVE and given[field] is not member:
            effect = "learns the action as absolute" if field == "rep" else "fails"
            raise ValueError(
                f"with the text {field}={given[field]!r}, GR00T {effect}. "
                f"Write {field}={type(member).__name__}.{member.name}"
            )
    return [*(member.name for member in members.values()), config.state_key]


def _as_name(value: Any) -> Any:
    return value.upper().replace("+", "_") if isinstance(value, str) else value


def _names(value: Any, field: str) -> list[str]:
    if isinstance(value, str) or not all(isinstance(each, str) for each in value or ()):
        raise TypeError(f"{field} must be a list of names, not {value!r}")
    return list(value or ())


def _modality_to_json(modality: Any) -> dict[str, Any]:
    if not isinstance(modality, ModalityConfig):
        raise TypeError(f"each modality must be a ModalityConfig, not {modality!r}")
    keys, configs = _names(modality.modality_keys, "modality_keys"), None
    if modality.action_configs is not None:
        if not all(isinstance(each, ActionConfig) for each in modality.action_configs):
            raise TypeError("each of action_configs must be an ActionConfig")
        configs = list(map(_action_to_json, modality.action_configs))
        if len(configs) != len(keys):
            raise ValueError(f"there are {len(configs)} action_configs for {len(keys)} modality_keys")
    return {
        "steps": [operator.index(step) for step in modality.delta_indices],
        "keys": keys,
        "sin_cos_keys": _names(modality.sin_cos_embedding_keys, "sin_cos_embedding_keys"),
        "mean_std_keys": _names(modality.mean_std_embedding_keys, "mean_std_embedding_keys"),
        "action_configs": configs,
    }


def _config_to_json(config: Any) -> dict[str, Any]:
    if not isinstance(config, dict):
        raise TypeError(f"a config must be a dict of ModalityConfig by modality, not {type(config).__name__}")
    plain = {str(name): _modality_to_json(modality) for name, modality in config.items()}
    if any(each[0] == "RELATIVE" for each in plain.get("action", {}).get("action_configs") or ()):
        # For relative statistics GR00T builds these two again, so a value set afterwards is checked too.
        for modality in (config[name] for name in ("state", "action") if name in config):
            _require_lists(modality.delta_indices, list(modality.modality_keys))
    return plain


def _built_in(plain: dict[str, Any]) -> ModalityConfig:
    encoded = plain["sin_cos_keys"] or None, plain["mean_std_keys"] or None
    return ModalityConfig(plain["steps"], plain["keys"], *encoded, action_configs=plain["action_configs"])


def _install(name: str, **members: Any) -> None:
    module = sys.modules.setdefault(name, ModuleType(name))
    vars(module).update(members, __path__=[])
    if "." in name:
        parent, _, child = name.rpartition(".")
        _install(parent, **{child: module})


def _run(request: dict[str, Any]) -> dict[str, Any]:
    make_enum: Any = enum.Enum
    tags = make_enum("EmbodimentTag", request["tags"])
    configs = {
        tag: {name: _built_in(plain) for name, plain in config.items()}
        for tag, config in request["built_in"].items()
    }
    built_in, before = dict(configs), {tag: _config_to_json(config) for tag, config in configs.items()}

    def register_modality_config(config: Any, embodiment_tag: Any = tags.NEW_EMBODIMENT) -> None:
        _config_to_json(config)
        if not isinstance(embodiment_tag, tags):
            raise TypeError(
                f"GR00T takes only an EmbodimentTag, such as {tags.NEW_EMBODIMENT}, not {embodiment_tag!r}"
            )
        if embodiment_tag.value in configs:
            raise ValueError(
                f"{embodiment_tag.name} already has a config, and GR00T refuses a second one. To replace it, "
                f"write MODALITY_CONFIGS[{embodiment_tag}.value] = config"
            )
        configs[embodiment_tag.value] = config

    classes = (ActionConfig, ActionFormat, ActionRepresentation, ActionType, ModalityConfig)
    types = {each.__name__: each for each in classes} | {"EmbodimentTag": tags}
    _install("gr00t.data.types", **types)
    _install("gr00t.data.embodiment_tags", EmbodimentTag=tags)
    _install(
        "gr00t.configs.data.embodiment_configs",
        MODALITY_CONFIGS=configs,
        register_modality_config=register_modality_config,
        **types,
    )
    module = ModuleType(request["name"])
    module.__file__ = request["path"]
    sys.modules.setdefault(request["name"], module)
    sys.path.append(request["folder"])
    exec(compile(request["source"], request["path"], "exec", dont_inherit=True), vars(module))
    if wrong := [tag for tag in configs if isinstance(tag, tags) or tag in tags.__members__]:
        raise ValueError(f"GR00T looks in MODALITY_CONFIGS by a tag's .value, and would ignore {wrong[0]}")
    after = {str(tag): _config_to_json(config) for tag, config in configs.items()}
    return {
        tag: config
        for tag, config in after.items()
        if configs.get(tag) is not built_in.get(tag) or config != before.get(tag)
    }


def _failure(error: BaseException, path: str, folder: str) -> dict[str, Any]:
    """The error, with its lines in the config file and its neighbours, outermost first."""
    import traceback

    frames = [(frame.filename, frame.lineno) for frame in traceback.extract_tb(error.__traceback__)]
    if isinstance(error, SyntaxError):
        frames.append((error.filename or path, error.lineno))
    own = [
        frame
        for frame in frames
        if frame[0] != __file__ and frame[0].startswith(folder) and "-packages" not in frame[0]
    ]
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return {"error": f"{type(error).__name__}: {text}".removesuffix(": "), "frames": own}


if __name__ == "__main__":
    asked = json.load(sys.stdin)
    with os.fdopen(os.dup(1), "w") as answer:
        os.dup2(2, 1)  # what the file prints must not mix with the answer
        try:
            result = {"configs": _run(asked)}
        except BaseException as raised:
            result = _failure(raised, asked["path"], asked["folder"])
        json.dump(result, answer)
