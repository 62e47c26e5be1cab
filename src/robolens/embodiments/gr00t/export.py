"""An embodiment as the two files that GR00T needs: `modality.json` and a config file."""

import json
import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.feature_names import unused_name
from robolens.datasets.modality import DEFAULT_KEYS, modality_path
from robolens.embodiments.editing import split_into_slices
from robolens.embodiments.gr00t.binding import POSES, is_learned_as, with_matching_config
from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality
from robolens.embodiments.gr00t.tags import BUILT_IN, NEW_EMBODIMENT, TAG_NAMES
from robolens.embodiments.model import ActionGroup, Embodiment, Group
from robolens.errors import RobolensError
from robolens.files import as_int, read_json

_FORMATS = {pose: format for format, pose in POSES.items()}
_ANNOTATION = "annotation."
_TASK = {"human.task_description": {"original_key": "task_index"}}
_NAMES_A_TASK = re.compile("task|instruction|description|language")
_IMPORTS = """\
from gr00t.configs.data.embodiment_configs import {registry}
from gr00t.data.embodiment_tags import EmbodimentTag
from gr00t.data.types import ActionConfig, ActionFormat, ActionRepresentation, ActionType, ModalityConfig
"""


def for_gr00t(embodiment: Embodiment) -> Embodiment:
    """`embodiment` in plain slices, with the equivalent GR00T config.

    An edited one is for NEW_EMBODIMENT, and keeps from its base config all that the edits did not touch.
    """
    embodiment = with_matching_config(embodiment)
    if embodiment.config is not None:
        return embodiment
    sliced, base = split_into_slices(embodiment), embodiment.base_config or Config(NEW_EMBODIMENT)
    configs = tuple(_action_config(group, base) for group in sliced.actions)
    state = _modality(sliced.state_steps, sliced.states, base.state)
    action = replace(_modality(sliced.action_steps, sliced.actions, base.action), action_configs=configs)
    config = replace(base, tag=NEW_EMBODIMENT, state=state, action=action)
    return replace(sliced, inferred=False, config=config)


def modality_text(dataset: Dataset, embodiment: Embodiment) -> str:
    """`meta/modality.json`. It keeps the other sections and fields of the dataset's existing one."""
    return json.dumps(_modality_file(dataset, embodiment), indent=4, ensure_ascii=False) + "\n"


def config_text(dataset: Dataset, embodiment: Embodiment) -> str:
    """The config file that goes with `modality_text`."""
    config, file = for_gr00t(embodiment).config, _modality_file(dataset, embodiment)
    assert config is not None
    if not config.video.keys:
        config = replace(config, video=Modality(keys=tuple(file["video"])))
    if not config.language.keys:
        name = min(file["annotation"], key=lambda name: not _NAMES_A_TASK.search(name))
        config = replace(config, language=Modality(keys=(_ANNOTATION + name,)))
    tag = f"EmbodimentTag.{TAG_NAMES[config.tag]}"
    registry, ending = "register_modality_config", f"register_modality_config(config, embodiment_tag={tag})"
    if config.tag in BUILT_IN:  # GR00T refuses to register a tag that it has built in
        registry, ending = "MODALITY_CONFIGS", f"MODALITY_CONFIGS[{tag}.value] = config"
    lines = [
        '"""A GR00T modality config, exported by robolens. It goes with meta/modality.json."""\n',
        _IMPORTS.format(registry=registry),
        "config = {",
        *(line for name, each in config.modalities.items() for line in _modality_lines(name, each)),
        "}\n",
        ending,
    ]
    return "\n".join(lines) + "\n"


def _modality(steps: tuple[int, ...], groups: Sequence[Group], base: Modality) -> Modality:
    # A key in both lists is normalised by mean and std in a model that has sin/cos encoding turned off.
    both = {group.name for group in groups if group.encoding == "sin_cos"} & set(base.mean_std_keys)
    return Modality(
        steps,
        tuple(group.name for group in groups),
        sin_cos_keys=tuple(group.name for group in groups if group.encoding == "sin_cos"),
        mean_std_keys=tuple(g.name for g in groups if g.encoding == "mean_std" or g.name in both),
    )


def _action_config(group: ActionGroup, base: Config) -> ActionConfig:
    if group.name in base.action.keys and is_learned_as(group, base.action_config(group.name)):
        return base.action_config(group.name)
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
    existing: Any = {}
    with suppress(RobolensError):  # a damaged file is repaired by exporting a new one
        existing = read_json(path) if (path := modality_path(dataset)) else {}
    existing = existing if isinstance(existing, dict) else {}
    sections = {name: section for name, section in existing.items() if isinstance(section, dict) and section}
    content: dict[str, Any] = {}
    sliced, base = split_into_slices(embodiment), embodiment.base_config or embodiment.config
    for side, groups in (("state", sliced.states), ("action", sliced.actions)):
        old = sections.get(side, {})
        content[side] = {group.name: _entry(dataset, side, group, old) for group in groups}
        if base:  # it took only some of the file's groups, and another config may need the rest
            removed = set(getattr(base, side).keys) - set(content[side])
            content[side] = {name: old[name] for name in old if name not in removed} | content[side]
    cameras: dict[str, Any] = {}
    for key in dataset.cameras:
        cameras[unused_name(key.rpartition(".")[2], cameras)] = {"original_key": key}
    annotations = dict(sections.get("annotation", {}))
    for key in base.language.keys if base else ():
        if key.startswith(_ANNOTATION):  # GR00T stops where its entry is missing
            column = key if key in dataset.features else "task_index"
            annotations.setdefault(key.removeprefix(_ANNOTATION), {"original_key": column})
    content |= {"video": sections.get("video", cameras), "annotation": annotations or _TASK}
    return content | {name: value for name, value in existing.items() if name not in content}


def _entry(dataset: Dataset, side: str, group: Group, existing: Mapping[str, Any]) -> dict[str, Any]:
    """The group's slice, with the other fields of the `existing` entry of that name, else of that slice."""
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
    same_feature = {
        name: old
        for name, old in existing.items()
        if isinstance(old, dict) and (old.get("original_key") or DEFAULT_KEYS[side]) == group.feature
    }
    bounds = [entry["start"], entry["end"]]
    same_slice = (
        e for e in same_feature.values() if [as_int(e.get("start")), as_int(e.get("end"))] == bounds
    )
    old = same_feature.get(group.name) or next(same_slice, {})
    # GR00T takes a null "original_key" for the name of a column.
    return {field: value for field, value in old.items() if value or field != "original_key"} | entry


def _modality_lines(name: str, modality: Modality) -> Iterator[str]:
    steps = list(modality.steps)
    counts_up = len(steps) > 2 and steps == list(range(steps[0], steps[-1] + 1))
    yield f"    {_literal(name)}: ModalityConfig("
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
