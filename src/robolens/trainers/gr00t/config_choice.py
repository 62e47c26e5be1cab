"""Which GR00T config a run is for: from a tag, a config file or an embodiment, or from the stored files."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.datasets.modality import ModalityFile, has_modality_file
from robolens.embodiments.gr00t.binding import from_config
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.gr00t.export import for_gr00t
from robolens.embodiments.gr00t.tags import find_tag
from robolens.embodiments.loading import EmbodimentSource, fitting_tags, load_embodiment
from robolens.embodiments.model import Embodiment, Group
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.trainers.gr00t.fingerprints import has_fingerprints_of
from robolens.trainers.planner import PathLike, Planner
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, fields_of
from robolens.trainers.subtraction import relative_groups

_EXPORT_MODALITY = "Export modality.json and the config from the explorer's Embodiment view before training."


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
    """`embodiment` with its `relative_groups` marked relative, and without a tag."""
    names = relative_groups(embodiment)
    actions = tuple(replace(group, relative=group.name in names) for group in embodiment.actions)
    return replace(embodiment, actions=actions, inferred=False, config=None)


def embodiment_if_stored(
    dataset: Dataset, source: Embodiment | Path, stored: JsonEntries
) -> Embodiment | None:
    """That embodiment with its GR00T config, if the fingerprints in `stored` are its own."""
    with suppress(RobolensError):
        embodiment = for_gr00t(load_embodiment(dataset, source))
        return embodiment if has_fingerprints_of(stored, embodiment.config) else None
    return None


def matching_embodiments(
    dataset: Dataset, stored: JsonEntries, saved: str | None
) -> Iterator[dict[str, Any]]:
    """Each `embodiment` and `horizon` whose fingerprints are those in `relative_stats.json`."""
    means = (fields_of(stored, key).get("mean") for key in fields_of(stored, FINGERPRINTS))
    horizons = dict.fromkeys(len(each) for each in means if isinstance(each, list))
    for source in [*filter(None, [saved]), None, *fitting_tags(dataset)]:
        for horizon in [None, *horizons]:
            with suppress(RobolensError):
                loaded = load_embodiment(dataset, source, horizon=horizon)
                if has_fingerprints_of(
                    stored, for_gr00t(loaded if source else with_relative_groups(loaded)).config
                ):
                    yield {"embodiment": source, "horizon": horizon}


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
    planner.require_accepted(
        Finding(
            "modality_differs",
            "error",
            f"GR00T slices by meta/modality.json, which has other dimensions for {name}.",
            remedy="First export modality.json from the explorer's Embodiment view.",
        )
        for name, same in pairs.items()
        if False in same and None not in same
    )
    if not all([*states.values(), *actions.values()]):
        message = "GR00T slices by meta/modality.json, and that doesn't hold this embodiment's groups."
        planner.report("trainer_use", "warning", message, _EXPORT_MODALITY)
