"""GR00T N1.7."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path
from typing import Any, Unpack

from robolens.datasets.dataset import Dataset
from robolens.display import join_names
from robolens.embodiments.following import following_faults
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.loading import EmbodimentSource, fitting_tags
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.registry import register
from robolens.trainers.gr00t import configs
from robolens.trainers.gr00t.files import FEATURES_FILE, FIELDS, RELATIVE_FILE, FeaturesFile, RelativeFile
from robolens.trainers.norm import NormOptions, Norms, run_norm
from robolens.trainers.planner import SETTINGS, PathLike, Planner
from robolens.trainers.relative_actions import relative_group_faults, relative_groups
from robolens.trainers.scaling import Scaling
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, StatsFile, fields_of
from robolens.trainers.trainer import NormChoices, Trainer, TrainerOption


@register
class Gr00tTrainer(Trainer):
    """GR00T's meta/stats.json and meta/relative_stats.json."""

    name, label, formats = "gr00t", "GR00T", ("v2.0", "v2.1")
    schemes, scaling = ("q01-q99", "min-max", "mean-std"), Scaling(clips=True)
    writes_into_dataset = follows_embodiment = True
    unrecorded_files, own_key = (RELATIVE_FILE,), FINGERPRINTS
    dataset_flags = ("--dataset-path", "--dataset_path")
    options = (
        TrainerOption(
            "tag", "TAG", "Its name or its value.", spellings=("--embodiment-tag", "--embodiment_tag")
        ),
        TrainerOption(
            "config",
            "FILE",
            "A Python file that registers the tag's config. It is run.",
            Path,
            spellings=("--modality-config-path", "--modality_config_path"),
        ),
        TrainerOption("embodiment", "TAG|FILE", "A tag, a config file or a saved embodiment."),
        TrainerOption("max_episodes", "N", "Relative statistics of the first N only.", int),
    )

    def plan_files(
        self,
        planner: Planner,
        datasets: Sequence[Dataset],
        folder: Path,
        tag: str | None = None,
        config: PathLike | None = None,
        embodiment: EmbodimentSource = None,
        max_episodes: int | None = None,
    ) -> Iterator[StatsFile]:
        [dataset] = datasets
        chosen = configs.choose_embodiment(planner, dataset, tag, config, embodiment)
        yield FeaturesFile.of_dataset(dataset, FEATURES_FILE, folder).plan(planner, dataset, chosen)
        relative = RelativeFile.of_dataset(dataset, RELATIVE_FILE, folder)
        if chosen and chosen.config and chosen.config.has_action_configs:
            planned = relative.plan(planner, dataset, [chosen], max_episodes)
            planner.require_accepted(relative_group_faults(dataset, chosen, self.label))
            if subtracted := [
                each for group in chosen.actions if group.relative for each in group.dimensions
            ]:
                planner.findings += following_faults(dataset, chosen, subtracted)
            if planned.entries or not planner.check:
                # GR00T itself replaces the entries of another config when it is given a tag or a config.
                is_named = embodiment is None or configs.names_config(embodiment)
                yield replace(planned, replaces_other_configs=is_named)
        elif max_episodes is not None:
            raise RobolensError("--max-episodes limits the relative statistics. Give a tag that has some.")
        elif tag or config or embodiment:
            return
        elif guessed := relative.plan_guessed(planner, dataset):
            # GR00T would reuse the stored entries, so they are renewed together with stats.json. With no
            # config, nothing says that the network gets them, so a write reports no scaling problems.
            unused = tuple(replace(entry, inputs={}) for entry in guessed.entries)
            yield guessed if planner.check else replace(guessed, entries=unused)
        else:
            message = f"With no tag, {RELATIVE_FILE} is not {'checked' if planner.check else 'written'}."
            remedy = "For relative actions, name an embodiment tag, a config file or a saved embodiment."
            planner.report("no_tag", "warning" if relative.path.exists() else "note", message, remedy)

    def stored_files(
        self, planner: Planner, dataset: Dataset, embodiment: Embodiment | None, is_chosen: bool
    ) -> Iterator[tuple[StatsFile, JsonEntries]]:
        """Only `relative_stats.json`. `LeRobotTrainer` gives `stats.json`, whoever wrote it."""
        file = replace(RelativeFile.of_dataset(dataset, RELATIVE_FILE), action=self.norm_action())
        if not file.path.exists() or (content := file.read_or_report(planner.findings)) is None:
            return
        planned = file.plan_guessed(planner, dataset)
        if embodiment is None or embodiment.config is None:
            source = embodiment or file.path.with_name(EMBODIMENT_FILE)
            embodiment = configs.embodiment_if_stored(dataset, content, source)
        if embodiment is not None:
            with suppress(RobolensError):
                planned = file.plan(planner, dataset, [embodiment])
        compared = {entry.name for entry in planned.entries} if planned else set()
        if others := [key for key in fields_of(content, FINGERPRINTS) if key not in compared]:
            message = f"{join_names(others)} in {RELATIVE_FILE} cannot be compared without the config."
            planner.report(SETTINGS, "note", message, "Name that config as the embodiment.")
        if planned:
            yield planned, content

    def recomputed_features(self, dataset: Dataset) -> list[str]:
        fingerprints = configs.feature_fingerprints(dataset).items()
        return [key for key, each in fingerprints if not _is_reusable(dataset, FEATURES_FILE, {key: each})]

    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        embodiment = choices.embodiment
        if choices.is_named and choices.relative == any(group.relative for group in embodiment.actions):
            return {"embodiment": embodiment}
        if choices.relative and relative_groups(embodiment):
            return {"embodiment": configs.with_relative_groups(embodiment)}
        return {}

    def supports_relative(self, embodiment: Embodiment | None) -> bool:
        return embodiment is None or bool(relative_groups(embodiment))

    def find_stored_embodiment(
        self, dataset: Dataset, folder: Path, saved: str | None
    ) -> Mapping[str, Any] | None:
        stored = StatsFile(folder / RELATIVE_FILE).stored_entries()
        sources = [*filter(None, [saved]), None, *fitting_tags(dataset)]
        for source, horizon in product(sources, [None, *set(configs.stored_horizons(stored).values())]):
            if configs.embodiment_if_stored(dataset, stored, source, horizon):
                return {"embodiment": source, "horizon": horizon}
        return None


def norm_gr00t(
    dataset: DatasetSource,
    tag: str | None = None,
    *,
    config: PathLike | None = None,
    embodiment: EmbodimentSource = None,
    max_episodes: int | None = None,
    output_dir: PathLike | None = None,
    **shared: Unpack[NormOptions],
) -> Norms:
    """Compute and write `meta/stats.json` and `meta/relative_stats.json`, so that GR00T reuses them.

    Args:
        tag: The embodiment tag's name or value. With no tag, config or embodiment, `stats.json` and
            the relative entries that are stored already.
        config: A Python file that registers the tag's modality config. It is run.
        embodiment: In place of those two, a saved or loaded embodiment.
        max_episodes: Take the relative statistics from only this many episodes, the first ones.
        output_dir: Write here instead of in the dataset. Needed for a dataset that has no `meta/`.
        shared: `check`, `kept`, `everything`, `review`, `allow_partial`, `accept` and `replace`.
    """
    options = {"tag": tag, "config": config, "embodiment": embodiment, "max_episodes": max_episodes}
    return run_norm(Gr00tTrainer(), dataset, output_dir, **options, **shared)


def gr00t_stats_valid(
    dataset: DatasetSource,
    features: Iterable[str] | None = None,
    *,
    tag: str | None = None,
    config: PathLike | None = None,
) -> bool:
    """Whether GR00T would reuse what is stored for `features`, by default every float one.

    With a tag or a config, that goes for the relative statistics too. Like GR00T, this reads no rows.
    `norm_gr00t(check=True)` says whether the numbers are true.
    """
    opened = open_dataset(dataset)
    opened.require_unchanged([])
    floats = configs.feature_fingerprints(opened)
    keys = floats if features is None else [features] if isinstance(features, str) else features
    relative = configs.relative_fingerprints(load_config(tag, config)) if tag or config else {}
    if relative and not _is_reusable(opened, RELATIVE_FILE, relative):
        return False
    return _is_reusable(opened, FEATURES_FILE, {key: floats.get(key) for key in keys})


def _is_reusable(dataset: Dataset, name: str, fingerprints: Mapping[str, str | None]) -> bool:
    try:  # as GR00T reads it: only plain UTF-8
        stored = json.loads(StatsFile.of_dataset(dataset, name).path.read_bytes().decode())
    except (OSError, ValueError, RecursionError):
        return False
    return (isinstance(stored, dict) and bool(stored)) and all(
        fields_of(stored, key).keys() >= set(FIELDS)
        and fingerprint is not None
        and fields_of(stored, FINGERPRINTS).get(key) == fingerprint
        for key, fingerprint in fingerprints.items()
    )
