"""An embodiment as the two files that GR00T needs: `modality.json` and a config file."""

import json
import math
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.embodiments.gr00t.binding import POSES
from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality
from robolens.embodiments.gr00t.tags import BUILT_IN, NEW_EMBODIMENT, TAG_NAMES
from robolens.embodiments.modality import DEFAULT_KEYS, ModalityFile
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.embodiments.names import unused
from robolens.embodiments.slices import in_slices
from robolens.errors import RobolensError

_FORMATS = {pose: format for format, pose in POSES.items()}
_TASK = {"human.task_description": {"original_key": "task_index"}}
_IMPORTS = """\
from gr00t.configs.data.embodiment_configs import {registry}
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.types import ActionConfig, ActionFormat, ActionRepresentation, ActionType, ModalityConfig
"""


def for_gr00t(embodiment: Embodiment) -> Embodiment:
    """`embodiment` in plain slices, with the config that says the same to GR00T."""
    if embodiment.config is not None:
        return embodiment
    sliced = in_slices(embodiment)
    configs = tuple(map(_action_config, sliced.actions))
    state = _modality(sliced.state_steps, sliced.states)
    action = replace(_modality(sliced.action_steps, sliced.actions), action_configs=configs)
    return replace(sliced, inferred=False, config=Config(NEW_EMBODIMENT, state, action))


def modality_text(dataset: Dataset, embodiment: Embodiment) -> str:
    """`meta/modality.json`. What the dataset's present one says of anything else is carried over."""
    return json.dumps(_modality_file(dataset, embodiment), indent=4, ensure_ascii=False) + "\n"


def config_text(dataset: Dataset, embodiment: Embodiment) -> str:
    """The config file that goes with `modality_text`."""
    config, file = for_gr00t(embodiment).config, _modality_file(dataset, embodiment)
    assert config is not None
    language = tuple(f"annotation.{name}" for name in file["annotation"])[:1]
    modalities = {
        "video": config.video if config.video.keys else Modality(keys=tuple(file["video"])),
        "state": config.state,
        "action": config.action,
        "language": config.language if config.language.keys else Modality(keys=language),
    }
    tag = f"EmbodimentTag.{TAG_NAMES[config.tag]}"
    # GR00T refuses to register a tag that it has built in.
    registry, ending = (
        ("MODALITY_CONFIGS", f"MODALITY_CONFIGS[{tag}.value] = config")
        if config.tag in BUILT_IN
        else ("register_modality_config", f"register_modality_config(config, embodiment_tag={tag})")
    )
    lines = [
        '"""A GR00T modality config, exported by robolens. It goes with meta/modality.json."""\n',
        _IMPORTS.format(registry=registry),
        "config = {",
        *(line for name, each in modalities.items() if each.keys for line in _modality_lines(name, each)),
        "}\n",
        ending,
    ]
    return "\n".join(lines) + "\n"


def _modality(steps: tuple[int, ...], groups: Sequence[Group]) -> Modality:
    return Modality(
        steps,
        tuple(group.name for group in groups),
        sin_cos_keys=tuple(group.name for group in groups if group.encoding == "sin_cos"),
        mean_std_keys=tuple(group.name for group in groups if group.encoding == "mean_std"),
    )


def _action_config(group: ActionGroup) -> ActionConfig:
    if group.relative and group.pose and group.pose not in _FORMATS:
        raise RobolensError(
            f"GR00T cannot take the pose {group.name!r} as relative: it is written as {group.pose}, and "
            f"GR00T composes only {', '.join(_FORMATS)}. Make the group absolute, or convert the dataset."
        )
    format = _FORMATS.get(group.pose) if group.pose else None
    return ActionConfig(
        "RELATIVE" if group.relative else "ABSOLUTE",
        "EEF" if format else "NON_EEF",
        format or "DEFAULT",
        None if group.state == group.name else group.state,
    )


def _modality_file(dataset: Dataset, embodiment: Embodiment) -> dict[str, Any]:
    present: Mapping[str, Any] = {}
    with suppress(RobolensError):
        present = ModalityFile.read(dataset).content
    sections = {name: section for name, section in present.items() if isinstance(section, dict) and section}
    content: dict[str, Any] = {}
    sliced = in_slices(embodiment)
    for side, groups in (("state", sliced.states), ("action", sliced.actions)):
        content[side] = {g.name: _entry(dataset, side, g, sections.get(side, {}).get(g.name)) for g in groups}
        if embodiment.config:  # it took only some of the file's groups, and changed none
            content[side] = sections.get(side, {}) | content[side]
    cameras: dict[str, Any] = {}
    for key in dataset.cameras:
        cameras[unused(key.rpartition(".")[2], cameras)] = {"original_key": key}
    content |= {"video": sections.get("video", cameras), "annotation": sections.get("annotation", _TASK)}
    return content | {name: value for name, value in present.items() if name not in content}


def _entry(dataset: Dataset, side: str, group: Group, present: object) -> dict[str, Any]:
    inner = math.prod(dataset.features[group.feature].shape[1:])
    start, end = group.dims[0], group.dims[-1] + 1
    if start % inner or end % inner:
        raise RobolensError(
            f"GR00T slices {group.feature} in rows of {inner} dimensions, and the group {group.name!r} takes "
            "part of a row. Give it whole rows."
        )
    entry: dict[str, Any] = {"start": start // inner, "end": end // inner}
    if group.feature != DEFAULT_KEYS[side]:
        entry["original_key"] = group.feature
    if isinstance(present, dict) and (present.get("original_key") or DEFAULT_KEYS[side]) == group.feature:
        return present if entry.items() <= present.items() else entry
    return entry


def _modality_lines(name: str, modality: Modality) -> Iterator[str]:
    steps = list(modality.steps)
    counts_up = len(steps) > 2 and steps == list(range(steps[0], steps[-1] + 1))
    yield f'    "{name}": ModalityConfig('
    yield f"        delta_indices={f'list(range({steps[0]}, {steps[-1] + 1}))' if counts_up else steps},"
    for field, keys in (
        ("modality_keys", modality.keys),
        ("sin_cos_embedding_keys", modality.sin_cos_keys),
        ("mean_std_embedding_keys", modality.mean_std_keys),
    ):
        if keys:
            yield f"        {field}=[{', '.join(map(_literal, keys))}],"
    if modality.action_configs is not None:
        yield "        action_configs=["
        for key, each in zip(modality.keys, modality.action_configs, strict=True):
            yield f"            ActionConfig(  # {_literal(key)}"
            yield f"                rep=ActionRepresentation.{each.rep},"
            yield f"                type=ActionType.{each.type},"
            yield f"                format=ActionFormat.{each.format},"
            if each.state_key is not None:
                yield f"                state_key={_literal(each.state_key)},"
            yield "            ),"
        yield "        ],"
    yield "    ),"


def _literal(text: str) -> str:
    """Python for `text`, on one line. Names come from datasets, and this file will be run."""
    return f'"{text}"' if text.isidentifier() else repr(text)
