"""LeRobot's trainer. Its one file describes every numeric feature and camera."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.display import counted
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.findings import Action, Finding
from robolens.formats.opening import DatasetSource
from robolens.registry import register
from robolens.trainers.compare import compare_briefly, unreadable_finding
from robolens.trainers.compute import compute_statistics
from robolens.trainers.entries import (
    BASIC_FIELDS,
    declared_entries,
    feature_entry,
    input_keys,
    with_stored_fields,
)
from robolens.trainers.lerobot import cameras
from robolens.trainers.lerobot.entries import (
    entries_to_compare,
    pool_leading_axes,
    read_episode_stats,
    relative_windows,
)
from robolens.trainers.norm import Norms, run_norm
from robolens.trainers.planner import NormPlan, PathLike, Planner
from robolens.trainers.record import entries_to_extend
from robolens.trainers.scaling import Scaling
from robolens.trainers.stats_file import (
    FINGERPRINTS,
    RUN_NORM,
    JsonEntries,
    StatsEntry,
    StatsFile,
    StoredFile,
    fields_of,
    merge_entries,
)
from robolens.trainers.subtraction import check_subtraction_by_position
from robolens.trainers.trainer import EMBODIMENT_OPTION, NormChoices, Trainer, TrainerOption
from robolens.verdicts.selection import ReviewSource

_FILE = "stats.json"
_FIELDS = ("min", "max", "mean", "std", "count", "q01", "q10", "q50", "q90", "q99")
_EXCLUDE = "gripper"
_EPISODE_STATS_REMEDY = "Write a copy with `robolens export`, which computes them anew."


@register
class LeRobotTrainer(Trainer):
    """LeRobot's meta/stats.json."""

    name, label, formats = "lerobot", "LeRobot", ("v3.0",)
    schemes = ("mean-std", "min-max", "q01-q99", "q10-q90")
    scaling = Scaling(std_epsilon=1e-8, zero_divisor=1e-8)
    writes_into_dataset = True
    relative_dims_option = ("exclude", "Exclude names with")
    skip_remedy = "Train with --dataset.exclude_episodes='{dropped}'"
    options = (
        TrainerOption("relative", None, "Describe action windows less their first state.", bool),
        TrainerOption("horizon", "N", "The policy's chunk_size, for --relative.", int),
        TrainerOption(
            "exclude",
            "WORDS",
            f'Dimensions whose names hold one of these stay absolute; "" for none.  [default: {_EXCLUDE}]',
            multiple=True,
        ),
        EMBODIMENT_OPTION,
    )

    def plan_files(
        self,
        planner: Planner,
        datasets: Sequence[Dataset],
        folder: Path,
        relative: bool = False,
        horizon: int | None = None,
        exclude: str | Sequence[str] | None = None,
        embodiment: EmbodimentSource = None,
    ) -> list[StatsFile]:
        [dataset] = datasets
        file = StatsFile.of_dataset(dataset, _FILE, folder)
        recorded = planner.recorded_settings(file)
        relative = relative or "horizon" in recorded
        if not relative and (horizon is not None or exclude is not None):
            raise RobolensError("--horizon and --exclude describe relative actions. Give --relative too.")
        file = planner.select_frames(file, datasets)
        [subset] = file.subsets
        entries = {entry.name: pool_leading_axes(entry) for entry in declared_entries(dataset, _FIELDS)}
        if relative:
            words = _split_words(recorded.get("exclude", _EXCLUDE) if exclude is None else exclude)
            horizon = recorded.get("horizon") if horizon is None else horizon
            entry, horizon = _plan_relative_entry(planner, subset, horizon, words, embodiment)
            entries[entry.name], file = entry, replace(file, settings={"horizon": horizon, "exclude": words})
        elif embodiment is not None:  # it changes nothing here, but a mistyped one is refused
            load_embodiment(dataset, embodiment)
        stored = entries_to_extend(file, datasets)
        to_sample = cameras.cameras_without_entry(dataset, stored)
        if planner.check:
            planner.findings += self._check_other_entries(file, to_sample)
            planner.findings += self._check_episode_stats(dataset)
        else:
            to_sample += [key for key in cameras.outdated_cameras(subset, stored) if key not in to_sample]
        if dataset.root and (dataset.root / ".cache" / "huggingface" / "download").is_dir():
            message = (
                "This folder holds .cache/huggingface/download, so LeRobot's trainer passes over it, and "
                "over this file, unless it is named."
            )
            planner.report(
                "trainer_use", "warning", message, f"Train with --dataset.root set to {dataset.root}."
            )
        sample = partial(cameras.sample_cameras, subset, to_sample, _FIELDS)
        planned = with_stored_fields(entries.values(), stored)
        return [replace(file, entries=planned, merge=_merge_numbers, sample_cameras=sample)]

    def format_warning(self, dataset: Dataset) -> Finding | None:
        warning, path = super().format_warning(dataset), dataset.episode_stats_path
        if warning is None or path is None:
            return warning
        message = (
            f"On a {dataset.format} dataset LeRobot reads {path.parent.name}/{path.name}, not this file."
        )
        return replace(warning, message=message, remedy="Convert it, and train on the copy.")

    def stored_files(
        self, planner: Planner, dataset: Dataset, embodiment: Embodiment | None
    ) -> Iterator[StoredFile]:
        file, inputs = StatsFile.of_dataset(dataset, _FILE), input_keys(dataset, embodiment)
        file, settings = planner.select_frames(file, [dataset]), planner.recorded_settings(file)
        is_older = dataset.format not in self.formats
        is_needed = dataset.declared_features is not None and dataset.episode_stats_path is None
        if is_needed or file.path.exists():
            try:
                content = file.read()
                entries = entries_to_compare(dataset, content, inputs, is_older)
                if "horizon" in settings:
                    windows = relative_windows(dataset, settings["horizon"], settings.get("exclude", ()))
                    action = feature_entry(dataset.features[windows.action], _FIELDS)
                    entries[action.name] = windows.apply_to(action)
            except RobolensError as error:
                planner.findings.append(unreadable_finding(file, error, "warning", RUN_NORM))
            else:
                yield StoredFile(replace(file, entries=tuple(entries.values())), content)
                if keys := [
                    k for k in inputs if isinstance(content.get(k), dict) and "q99" not in content[k]
                ]:
                    message = (
                        f"{_FILE} has no quantiles of {' and '.join(keys)}, which many policies scale by."
                    )
                    planner.report("stats_missing", "note", message, RUN_NORM, path=str(file.path))
        if dataset.episode_stats_path:
            file = StatsFile(dataset.episode_stats_path, subsets=(Subset(dataset),))
            try:
                content = read_episode_stats(file.path, dataset)
            except RobolensError as error:
                planner.findings.append(unreadable_finding(file, error, "warning", _EPISODE_STATS_REMEDY))
            else:
                entries = entries_to_compare(dataset, content, inputs, is_older)
                yield StoredFile(
                    replace(file, entries=tuple(entries.values())), content, _EPISODE_STATS_REMEDY
                )

    def loading_errors(self, stored: StoredFile) -> Iterator[Finding]:
        if stored.file.path.name == _FILE and FINGERPRINTS in stored.content:
            yield Finding(
                "stats_stale",
                "error",
                f"{_FILE} has GR00T's {FINGERPRINTS}, which LeRobot's trainer cannot load.",
                path=str(stored.file.path),
                remedy="Write the file again for LeRobot.",
                action=Action("Write LeRobot's statistics", ("norm", self.name, "DATASET")),
            )

    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        if not choices.relative:
            return {}
        embodiment, exclude = choices.embodiment, choices.relative_dims
        options = {"embodiment": embodiment, "relative": True, "horizon": embodiment.horizon}
        return options if exclude == _EXCLUDE else options | {"exclude": exclude}

    def default_relative_dims(self, dataset: Dataset, embodiment: Embodiment | None) -> str:
        return _EXCLUDE

    def _check_other_entries(
        self, file: StatsFile, cameras_without_entry: Sequence[str]
    ) -> Iterator[Finding]:
        """What is wrong in the stored file apart from the numeric features."""
        stored, remedy = file.stored_entries(), "Run `robolens norm lerobot` without --check."
        # The action would write into the dataset, with no options.
        yield from (
            replace(f, remedy=remedy, action=None) for f in self.loading_errors(StoredFile(file, stored))
        )
        for camera in cameras_without_entry if stored else ():
            if cameras.has_pictures(file.pooled, camera):
                message = f"{camera} in {_FILE} is missing, or isn't finite numbers."
                yield Finding(
                    "stats_missing", "error", message, feature=camera, path=str(file.path), remedy=remedy
                )
            else:
                yield cameras.no_pictures_warning(camera)

    def _check_episode_stats(self, dataset: Dataset) -> Iterable[Finding]:
        """Where the statistics for each episode, if any, are wrong about the state or the action."""
        path, inputs = dataset.episode_stats_path, input_keys(dataset)
        if path is None or not path.exists():
            return ()
        entries = tuple(feature_entry(dataset.features[key], BASIC_FIELDS) for key in inputs)
        file = StatsFile(path, subsets=(Subset(dataset),), entries=entries)
        try:
            stored = StoredFile(file, read_episode_stats(path, dataset), _EPISODE_STATS_REMEDY)
        except RobolensError as error:
            return [unreadable_finding(file, error, "error", _EPISODE_STATS_REMEDY)]
        computed = compute_statistics(NormPlan(self, (file,)))
        return compare_briefly(computed, stored, inputs) if computed.read_findings.ok else ()


def norm_lerobot(
    dataset: DatasetSource,
    *,
    relative: bool = False,
    horizon: int | None = None,
    exclude: str | Sequence[str] | None = None,
    embodiment: EmbodimentSource = None,
    output_dir: PathLike | None = None,
    check: bool = False,
    kept: bool = False,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
    replace: bool = False,
) -> Norms:
    """Compute and write `meta/stats.json` for LeRobot's trainer.

    Args:
        relative: Describe the action as windows of `horizon` steps, minus the state at their start.
        exclude: Dimensions whose names hold one of these words stay absolute. The default is "gripper".
        embodiment: For `relative`, its states and actions must pair by position.
        output_dir, check, kept, everything, review, allow_partial, accept, replace: As for `norm_gr00t`.
    """
    planner = Planner(LeRobotTrainer(), check, kept, everything, review, allow_partial, accept)
    options = {"relative": relative, "horizon": horizon, "exclude": exclude, "embodiment": embodiment}
    return run_norm(planner, dataset, output_dir, replace, **options)


def _plan_relative_entry(
    planner: Planner, subset: Subset, horizon: int | None, exclude: Sequence[str], source: EmbodimentSource
) -> tuple[StatsEntry, int]:
    """The relative action's entry and its horizon, once the subtraction is known to make sense."""
    dataset = subset.source
    embodiment = load_embodiment(dataset, source)
    if horizon is None and source is None:
        raise RobolensError("--relative needs --horizon N, where N is the policy's chunk_size.")
    horizon = embodiment.horizon if horizon is None else horizon
    windows = relative_windows(dataset, horizon, exclude)
    remedy = "Keep those dimensions absolute with --exclude, or train without --relative."
    check_subtraction_by_position(planner, dataset, embodiment, windows, remedy)
    entry = windows.apply_to(feature_entry(dataset.features[windows.action], _FIELDS, is_action=True))
    if unused := [word for word in exclude if not any(word.lower() in name.lower() for name in entry.labels)]:
        message = f"No name in {entry.name} holds {' or '.join(map(repr, unused))}."
        planner.report("nothing_excluded", "note", message)
    if (longest := max(episode.length for episode in subset.episodes.values())) < horizon:
        raise RobolensError(
            f"No episode of {dataset.name} is long enough for a horizon of {horizon}: the longest has "
            f"{counted(longest, 'frame')}. Give a shorter --horizon."
        )
    message = (
        f"{entry.name} is described relative to the state: train with use_relative_actions=true and "
        f"chunk_size={horizon}, excluding {' and '.join(exclude) or 'nothing'}."
    )
    planner.report("trainer_use", "note", message)
    return entry, horizon


def _split_words(exclude: str | Sequence[str]) -> list[str]:
    given = [exclude] if isinstance(exclude, str) else exclude
    return list(dict.fromkeys(word.strip() for text in given for word in text.split(",") if word.strip()))


def _merge_numbers(stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
    """The trainer makes a tensor of every field of every entry, so only numbers can stay."""
    entries = {
        key: {name: value for name, value in fields_of(stored, key).items() if _is_numbers(value)}
        for key in stored
        if key != FINGERPRINTS
    }
    return merge_entries({key: entry for key, entry in entries.items() if entry}, fresh)


def _is_numbers(value: Any) -> bool:
    try:
        return np.array(value).dtype.kind in "biuf"
    except ValueError:  # lists of unequal lengths
        return False
