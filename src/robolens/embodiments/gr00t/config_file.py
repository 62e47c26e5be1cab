"""Loads the GR00T config of a tag: a built-in one, or the one that a user's Python file registers."""

import json
import os
import subprocess
import sys
from dataclasses import asdict
from pathlib import Path
from typing import Any

from robolens import limits
from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality
from robolens.embodiments.gr00t.tags import BUILT_IN, NEW_EMBODIMENT, TAG_NAMES, TAGS, tag_value
from robolens.errors import RobolensError
from robolens.files import read_text, typed_path

_TAGS_LISTED = (
    f"The built-in tags are {', '.join(TAG_NAMES[tag] for tag in BUILT_IN)}. "
    f"These need a config file: {', '.join(name for name, tag in TAGS.items() if tag not in BUILT_IN)}."
)


def load_config(tag: str | None = None, path: str | os.PathLike[str] | None = None) -> Config:
    """The config of `tag` once the file at `path` has run. Without a tag, the one that the file sets.

    The file is Python and runs with the user's rights: only ever pass one that the user named.
    """
    value = None if tag is None else tag_value(tag)
    from_file = {} if path is None else _run_config_file(typed_path(path))
    value = value or (next(iter(from_file)) if len(from_file) == 1 else NEW_EMBODIMENT)
    if config := from_file.get(value) or BUILT_IN.get(value):
        _require_states(config, path)
        return config
    if path is None:
        raise RobolensError(
            f"The tag {TAG_NAMES[value]} has no built-in config. Give the config file that registers it "
            f"(--modality-config-path in `norm gr00t`, else --embodiment FILE). {_TAGS_LISTED}"
        )
    others = ", ".join(TAG_NAMES[each] for each in from_file)
    way_out = (
        f", only for {others}. Name one of those" if others else ". It must call register_modality_config"
    )
    raise RobolensError(f"{path} registers no config for the tag {TAG_NAMES[value]}{way_out}. {_TAGS_LISTED}")


def _require_states(config: Config, path: object) -> None:
    for key in config.relative_keys:
        if (state := config.action_config(key).state_key or key) not in config.state.keys:
            raise RobolensError(
                f"In {path}, the action {key!r} is relative to the state {state!r}, which is not among the "
                "state's modality_keys, and GR00T refuses that. Add it there, or give another state_key."
            )


def _run_config_file(path: Path) -> dict[str, Config]:
    if path.suffix.lower() != ".py" or not path.is_file():
        cause = "does not exist" if not path.exists() else "is not a .py file"
        raise RobolensError(
            f"The config file {path} {cause}. Give the Python file that calls register_modality_config. "
            + _TAGS_LISTED
        )
    built_in = {
        tag: {name: asdict(modality) for name, modality in config.modalities.items()}
        for tag, config in BUILT_IN.items()
    }
    location = {"path": str(path.absolute()), "folder": str(path.absolute().parent), "name": path.stem}
    request = location | {"source": read_text(path), "tags": TAGS, "built_in": built_in}
    # -B leaves no bytecode beside the file; -P keeps robolens's own modules from hiding its neighbours.
    command = [sys.executable, "-B", "-P", str(Path(__file__).with_name("stand_in.py"))]
    try:
        done = subprocess.run(
            command, input=json.dumps(request).encode(), capture_output=True, timeout=limits.CONFIG_SECONDS
        )
        answer = json.loads(done.stdout)
    except (subprocess.TimeoutExpired, OSError, ValueError) as error:
        cause = "ended its process before it had finished"
        if isinstance(error, subprocess.TimeoutExpired):
            cause = f"was still running after {limits.CONFIG_SECONDS} seconds"
        raise RobolensError(f"The config file {path} {cause}. It should only register a config.") from None
    if "error" in answer:
        raise RobolensError(_describe_failure(path, answer["error"], answer["frames"]))
    return {
        tag: Config.of(tag, {name: _modality(**each) for name, each in modalities.items()})
        for tag, modalities in answer["configs"].items()
        if tag in TAG_NAMES
    }


def _describe_failure(path: Path, error: str, frames: list[tuple[str, int]]) -> str:
    lines = [line for file, line in frames if file == str(path.absolute())]
    where = f" at line {lines[-1]}" if lines and lines[-1] else ""
    if frames and frames[-1][0] != str(path.absolute()):
        where += f", in {frames[-1][0]} at line {frames[-1][1]}"
    way_out = "Correct it there."
    if "gr00t" in error and error.startswith(("ModuleNotFoundError", "ImportError")):
        way_out = (
            "Of GR00T it can import only gr00t.configs.data.embodiment_configs, gr00t.data.embodiment_tags "
            "and gr00t.data.types."
        )
    return f"The config file {path} failed{where}: {error.rstrip('.')}. {way_out}"


def _modality(action_configs: list[list[Any]] | None, **lists: list[Any]) -> Modality:
    configs = None if action_configs is None else tuple(ActionConfig(*each) for each in action_configs)
    return Modality(**{name: tuple(each) for name, each in lists.items()}, action_configs=configs)
