"""GR00T N1.7."""

import json
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.display import names_listed
from robolens.embodiments.gr00t.config_file import load_config
from robolens.embodiments.loading import EmbodimentSource
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.registry import register
from robolens.trainers.compare import unreadable_finding
from robolens.trainers.gr00t import config_choice, files
from robolens.trainers.gr00t.files import FEATURES_FILE, RELATIVE_FILE
from robolens.trainers.gr00t.fingerprints import action_fingerprint, feature_fingerprints
from robolens.trainers.norm import Norms, run_norm
from robolens.trainers.planner import SETTINGS, PathLike, Planner
from robolens.trainers.scaling import Scaling
from robolens.trainers.stats_file import FINGERPRINTS, RUN_NORM, StatsEntry, StatsFile, StoredFile, fields_of
from robolens.trainers.subtraction import relative_group_faults, relative_groups
from robolens.trainers.trainer import NormChoices, Trainer, TrainerOption
from robolens.verdicts.selection import ReviewSource


@register
class Gr00tTrainer(Trainer):
    """GR00T's meta/stats.json and meta/relative_stats.json."""

    name, label, formats = "gr00t", "GR00T", ("v2.0", "v2.1")
    schemes, scaling = ("q01-q99", "min-max", "mean-std"), Scaling(clips=True)
    writes_into_dataset = follows_embodiment = True
    unrecorded_files = (RELATIVE_FILE,)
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
        features, relative = (
            StatsFile.of_dataset(dataset, n, folder) for n in (FEATURES_FILE, RELATIVE_FILE)
        )
        chosen = config_choice.choose_embodiment(planner, dataset, tag, config, embodiment)
        yield files.plan_features_file(planner, features, dataset, chosen)
        if chosen and chosen.config and chosen.config.has_action_configs:
            relative = files.plan_relative_file(planner, relative, dataset, [chosen], max_episodes)
            planner.require_accepted(relative_group_faults(dataset, chosen, self.label))
            if relative.entries or not planner.check:
                # GR00T itself replaces the entries of another config when it is given a tag or a config.
                is_named = embodiment is None or config_choice.names_config(embodiment)
                yield replace(relative, replaces_other_configs=is_named)
        elif max_episodes is not None:
            raise RobolensError("--max-episodes limits the relative statistics. Give a tag that has some.")
        elif tag or config or embodiment:
            return
        elif guessed := files.plan_guessed_relative_file(planner, relative, dataset):
            # GR00T would reuse the stored entries, so they are renewed together with stats.json. With no
            # config, nothing says that the network gets them, so a write reports no scaling problems.
            unused = tuple(replace(entry, inputs={}) for entry in guessed.entries)
            yield guessed if planner.check else replace(guessed, entries=unused)
        else:
            planner.report(
                "no_tag",
                "warning" if relative.path.exists() else "note",
                f"With no tag, {RELATIVE_FILE} is not {'checked' if planner.check else 'written'}.",
                "For relative actions, give --embodiment-tag, --modality-config-path or --embodiment.",
            )

    def stored_files(
        self, planner: Planner, dataset: Dataset, embodiment: Embodiment | None
    ) -> Iterator[StoredFile]:
        """Only `relative_stats.json`. `LeRobotTrainer` gives `stats.json`, whoever wrote it."""
        file = StatsFile.of_dataset(dataset, RELATIVE_FILE)
        if not file.path.exists():
            return
        try:
            content = file.read()
        except RobolensError as error:
            planner.findings.append(unreadable_finding(file, error, "warning", RUN_NORM))
            return
        planned = files.plan_guessed_relative_file(planner, file, dataset)
        if embodiment is None or embodiment.config is None:
            source = embodiment or file.path.with_name(EMBODIMENT_FILE)
            embodiment = config_choice.embodiment_if_stored(dataset, source, content)
        if embodiment is not None:
            with suppress(RobolensError):
                planned = files.plan_relative_file(planner, file, dataset, [embodiment])
        compared = {entry.name for entry in planned.entries} if planned else set()
        if others := [key for key in fields_of(content, FINGERPRINTS) if key not in compared]:
            message = f"{names_listed(others)} in {RELATIVE_FILE} cannot be compared without the config."
            planner.report(SETTINGS, "note", message, "Name it with --embodiment.")
        if planned:
            yield StoredFile(planned, content)

    def has_written(self, stored: StoredFile) -> bool:
        return FINGERPRINTS in stored.content

    def recomputed_features(self, dataset: Dataset) -> list[str]:
        return [key for key in feature_fingerprints(dataset) if not gr00t_stats_valid(dataset, [key])]

    def with_network_inputs(self, entry: StatsEntry, embodiment: Embodiment) -> StatsEntry:
        return files.with_used_dims(entry, embodiment)

    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        embodiment = choices.embodiment
        if choices.is_named and choices.relative == any(group.relative for group in embodiment.actions):
            return {"embodiment": embodiment}
        if choices.relative and relative_groups(embodiment):
            return {"embodiment": config_choice.with_relative_groups(embodiment)}
        return {}

    def supports_relative(self, embodiment: Embodiment | None) -> bool:
        return embodiment is None or bool(relative_groups(embodiment))

    def find_stored_embodiment(
        self, dataset: Dataset, folder: Path, saved: str | None
    ) -> Mapping[str, Any] | None:
        stored = StatsFile(folder / RELATIVE_FILE).stored_entries()
        return next(config_choice.matching_embodiments(dataset, stored, saved), None)


def norm_gr00t(
    dataset: DatasetSource,
    tag: str | None = None,
    *,
    config: PathLike | None = None,
    embodiment: EmbodimentSource = None,
    max_episodes: int | None = None,
    output_dir: PathLike | None = None,
    check: bool = False,
    kept: bool = False,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
    replace: bool = False,
) -> Norms:
    """Compute and write `meta/stats.json` and `meta/relative_stats.json`, so that GR00T reuses them.

    Args:
        tag: The embodiment tag's name or value. With no tag, config or embodiment, `stats.json` and
            the relative entries that are stored already.
        config: A Python file that registers the tag's modality config. It is run.
        embodiment: In place of those two, a saved or loaded embodiment.
        max_episodes: Take the relative statistics from only this many episodes, the first ones.
        output_dir: Write here instead of in the dataset. Needed for a dataset that has no `meta/`.
        check: Write nothing, and compare the stored files with the frames.
        kept: Leave out the episodes marked drop, for a trainer that is told to skip them. Trims do not count.
        everything: Take every row, as is the default, and read no verdict. A check then ignores which rows
            the stored files were made from.
        review: The verdicts to use, if not the dataset's own.
        allow_partial: Leave out unreadable files, NaN and infinity rather than refuse.
        accept: The checks to go on in spite of, such as "frame_numbers" for doubled rows.
        replace: Write over statistics of other settings or of another dataset rather than refuse.
    """
    planner = Planner(Gr00tTrainer(), check, kept, everything, review, allow_partial, accept)
    options = {"tag": tag, "config": config, "embodiment": embodiment, "max_episodes": max_episodes}
    return run_norm(planner, dataset, output_dir, replace, **options)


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
    floats = feature_fingerprints(opened)
    keys = floats if features is None else [features] if isinstance(features, str) else features
    wanted = {FEATURES_FILE: {key: floats.get(key) for key in keys}}
    if (tag or config) and (loaded := load_config(tag, config)).relative_keys:
        wanted[RELATIVE_FILE] = {key: action_fingerprint(loaded, key) for key in loaded.relative_keys}
    return all(_is_reusable(StatsFile.of_dataset(opened, name).path, each) for name, each in wanted.items())


def _is_reusable(path: Path, fingerprints: Mapping[str, str | None]) -> bool:
    try:
        stored = json.loads(path.read_bytes().decode())  # as GR00T reads it: only plain UTF-8
    except (OSError, ValueError, RecursionError):
        return False
    return (isinstance(stored, dict) and bool(stored)) and all(
        fields_of(stored, key).keys() >= set(files.FIELDS)
        and fingerprint is not None
        and fields_of(stored, FINGERPRINTS).get(key) == fingerprint
        for key, fingerprint in fingerprints.items()
    )
