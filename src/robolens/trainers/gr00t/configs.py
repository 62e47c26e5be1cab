"""Which GR00T config a run is for: the one that the user names, or one that the stored fingerprints show."""

import hashlib
import json
import os
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import replace
from itertools import product
from typing import Any, Literal

from robolens.datasets.dataset import Dataset
from robolens.datasets.modality import ModalityFile, has_modality_file
from robolens.embodiments.gr00t.binding import POSES, from_config
from robolens.embodiments.gr00t.config import ActionConfig, Config, Modality
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.gr00t.export import for_gr00t
from robolens.embodiments.gr00t.tags import TAG_NAMES, find_tag
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment, Group
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.trainers.entries import declared_features
from robolens.trainers.planner import PathLike, Planner
from robolens.trainers.relative_actions import relative_groups
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, fields_of

_EXPORT_MODALITY = "Save modality.json and the config on the explorer's Embodiment page before training."
_ACTION_TYPES: tuple[Literal["NON_EEF", "EEF"], ...] = ("NON_EEF", "EEF")


def choose_embodiment(
    planner: Planner, dataset: Dataset, tag: str | None, config: PathLike | None, source: EmbodimentSource
) -> Embodiment | None:
    """The groups that GR00T will train on, with their config; None where nothing names them."""
    if source is not None:
        if config is not None or (tag is not None and find_tag(tag) != "new_embodiment"):
            raise RobolensError(
                "--embodiment takes the place of a tag and its config file. Give one or the other."
            )
        if isinstance(source, str) and find_tag(source):
            tag = source
        elif not isinstance(source, Embodiment) and names_config(source):
            config = source
        else:
            embodiment = for_gr00t(load_embodiment(dataset, source))
            _compare_with_modality_file(planner, dataset, embodiment)
            if tag is not None and embodiment.config and embodiment.config.tag != find_tag(tag):
                raise RobolensError(
                    f"That embodiment has the tag {embodiment.config.tag}. Leave out --embodiment-tag."
                )
            return embodiment
    if tag is None and config is None:
        return None
    loaded = load_config(tag, config)
    if loaded.relative_keys or has_modality_file(dataset):
        return from_config(dataset, loaded)
    message = "There is no meta/modality.json, which GR00T needs."
    planner.report("trainer_use", "warning", message, _EXPORT_MODALITY)
    return None


def names_config(source: PathLike | Embodiment) -> bool:
    """Whether it names one of GR00T's own configs, as a tag or a Python file."""
    if isinstance(source, Embodiment):
        return False
    return os.fspath(source).lower().endswith(".py") or (isinstance(source, str) and bool(find_tag(source)))


def with_relative_groups(embodiment: Embodiment) -> Embodiment:
    """`embodiment` with its `relative_groups` marked relative. It keeps its tag if they are so already."""
    names = relative_groups(embodiment)
    actions = tuple(replace(group, relative=group.name in names) for group in embodiment.actions)
    config = embodiment.config if actions == embodiment.actions else None
    return replace(embodiment, actions=actions, inferred=False, config=config)


def feature_fingerprints(dataset: Dataset) -> dict[str, str]:
    """The fingerprint of each feature that GR00T needs statistics of: those declared as floats."""
    return {
        key: _hash({"feature": key, "dtype": entry.get("dtype"), "shape": entry.get("shape")})
        for key, entry in declared_features(dataset).items()
        if "float" in str(entry.get("dtype"))
    }


def relative_fingerprints(config: Config | None) -> dict[str, str]:
    """The fingerprint of each relative action group."""
    return {key: _hash(config.fingerprint_fields(key)) for key in config.relative_keys} if config else {}


def embodiment_if_stored(
    dataset: Dataset, stored: JsonEntries, source: EmbodimentSource, horizon: int | None = None
) -> Embodiment | None:
    """The embodiment with its GR00T config, if `stored` has the fingerprints of its relative groups."""
    with suppress(RobolensError):
        loaded = load_embodiment(dataset, source, horizon=horizon)
        embodiment = for_gr00t(loaded if source else with_relative_groups(loaded))
        fingerprints = relative_fingerprints(embodiment.config)
        if fingerprints and fingerprints.items() <= fields_of(stored, FINGERPRINTS).items():
            return embodiment
    return None


def stored_horizons(stored: JsonEntries) -> dict[str, int]:
    """The number of steps of each entry of `relative_stats.json`."""
    means = {key: fields_of(stored, key).get("mean") for key in fields_of(stored, FINGERPRINTS)}
    return {key: len(mean) for key, mean in means.items() if isinstance(mean, list)}


def guess_embodiments(dataset: Dataset, stored: JsonEntries) -> Iterator[Embodiment]:
    """For each entry of `relative_stats.json` whose fingerprint can be guessed, an embodiment of its group.

    With those the file can be checked without running a config. Only steps 0, 1, 2 and so on are tried.
    """
    for key, horizon in stored_horizons(stored).items():
        with suppress(RobolensError):
            states = [None, *ModalityFile.read(dataset).entries("state")]
            for tag, kind, format, state in product(TAG_NAMES, _ACTION_TYPES, POSES, states):
                how = ActionConfig("RELATIVE", kind, format, state)
                config = Config(tag, action=Modality(tuple(range(horizon)), (key,), action_configs=(how,)))
                if _hash(config.fingerprint_fields(key)) == stored[FINGERPRINTS][key]:
                    yield from_config(dataset, config)
                    break


def _hash(values: Mapping[str, Any]) -> str:
    text = json.dumps(values, sort_keys=True, separators=(",", ":"))
    return f"sha256:{hashlib.sha256(text.encode()).hexdigest()}"


def _compare_with_modality_file(planner: Planner, dataset: Dataset, embodiment: Embodiment) -> None:
    """GR00T slices by that file, and no fingerprint shows it whether the statistics were sliced the same."""

    def is_same(side: str, group: Group) -> bool | None:
        try:
            return (group.feature, group.dims) == ModalityFile.read(dataset).locate(side, group.name)
        except RobolensError:  # GR00T stops at a missing file or group by itself
            return None

    states = {group.name: is_same("state", group) for group in embodiment.states}
    actions = {group.name: is_same("action", group) for group in embodiment.actions}
    pairs = {g.name: {actions[g.name], states[g.state]} for g in embodiment.actions if g.relative and g.state}
    message = "GR00T slices by meta/modality.json, which has other dimensions for {}."
    planner.require_accepted(
        Finding("modality_differs", "error", message.format(name), remedy=_EXPORT_MODALITY)
        for name, same in pairs.items()
        if False in same and None not in same
    )
    if not all([*states.values(), *actions.values()]):
        message = "GR00T slices by meta/modality.json, and that doesn't hold this embodiment's groups."
        planner.report("trainer_use", "warning", message, _EXPORT_MODALITY)
