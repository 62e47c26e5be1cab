"""LeRobot's trainer. Its one file describes every numeric feature and camera."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import Subset
from robolens.display import pluralize
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.formats.opening import DatasetSource
from robolens.registry import register
from robolens.trainers.compare import compare_briefly
from robolens.trainers.compute import compute_statistics
from robolens.trainers.entries import BASIC_FIELDS, StatsEntry, declared_entries, feature_entry, input_keys
from robolens.trainers.lerobot import cameras, files
from robolens.trainers.lerobot.files import FIELDS, STATS_FILE, EpisodeStatsFile, LeRobotFile
from robolens.trainers.norm import NormOptions, Norms, run_norm
from robolens.trainers.planner import NormPlan, PathLike, Planner
from robolens.trainers.relative_actions import check_subtraction_by_position
from robolens.trainers.scaling import Scaling
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, StatsFile
from robolens.trainers.trainer import EMBODIMENT_OPTION, NormChoices, Trainer, TrainerOption

_EXCLUDE = "gripper"
_HAS_FINGERPRINTS = f"{STATS_FILE} has GR00T's {FINGERPRINTS}, which LeRobot's trainer cannot load."


@register
class LeRobotTrainer(Trainer):
    """LeRobot's meta/stats.json."""

    name, label, formats = "lerobot", "LeRobot", ("v3.0",)
    schemes = ("mean-std", "min-max", "q01-q99", "q10-q90")
    scaling = Scaling(std_epsilon=1e-8, zero_divisor=1e-8)
    writes_into_dataset = True
    relative_dims_option = "exclude"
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
        file = planner.select_frames(LeRobotFile.of_dataset(dataset, STATS_FILE, folder), datasets)
        entries = {entry.name: files.pool_leading_axes(entry) for entry in declared_entries(dataset, FIELDS)}
        if relative or "horizon" in file.settings:
            words = _split_words(file.settings.get("exclude", _EXCLUDE) if exclude is None else exclude)
            horizon = file.settings.get("horizon") if horizon is None else horizon
            entry, horizon = _plan_relative_entry(planner, file.subsets[0], horizon, words, embodiment)
            entries[entry.name], file = entry, replace(file, settings={"horizon": horizon, "exclude": words})
        elif horizon is not None or exclude is not None:
            raise RobolensError("--horizon and --exclude describe relative actions. Give --relative too.")
        elif embodiment is not None:  # it changes nothing here, but a mistyped one is refused
            load_embodiment(dataset, embodiment)
        if planner.check:
            if FINGERPRINTS in file.stored_entries():
                planner.findings.append(file.fault("stats_stale", "error", _HAS_FINGERPRINTS))
            planner.findings += cameras.missing_entry_findings(file)
            self._check_episode_stats(planner, dataset)
        if dataset.root and (dataset.root / ".cache" / "huggingface" / "download").is_dir():
            message = (
                "LeRobot's trainer ignores a folder with .cache/huggingface/download, unless it is named."
            )
            remedy = f"Train with --dataset.root set to {dataset.root}."
            planner.report("trainer_use", "warning", message, remedy)
        return [replace(file, entries=tuple(entries.values()))]

    def stored_files(
        self, planner: Planner, dataset: Dataset, embodiment: Embodiment | None, is_chosen: bool
    ) -> Iterator[tuple[StatsFile, JsonEntries]]:
        inputs, findings = input_keys(dataset, embodiment), planner.findings
        file = planner.select_frames(StatsFile.of_dataset(dataset, STATS_FILE), [dataset])
        file = replace(file, action=self.norm_action(file.settings) if "horizon" in file.settings else None)
        is_needed = dataset.declared_features is not None and dataset.episode_stats_path is None
        if (is_needed or file.path.exists()) and (content := file.read_or_report(findings)) is not None:
            if is_chosen and FINGERPRINTS in content:
                findings.append(file.fault("stats_stale", "error", _HAS_FINGERPRINTS))
            if keys := [k for k in inputs if isinstance(content.get(k), dict) and "q99" not in content[k]]:
                message = (
                    f"{STATS_FILE} has no quantiles of {' and '.join(keys)}, which many policies scale by."
                )
                findings.append(file.fault("stats_missing", "note", message))
            try:
                yield files.plan_comparison(file, content, inputs), content
            except RobolensError as error:  # the recorded settings no longer fit the dataset
                findings.append(file.fault("stats_unreadable", "warning", str(error)))
        if (older := EpisodeStatsFile.of(dataset)) and (
            content := older.read_or_report(findings)
        ) is not None:
            yield files.plan_comparison(older, content, inputs), content

    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        if not choices.relative:
            return {}
        embodiment, exclude = choices.embodiment, choices.relative_dims
        options = {"embodiment": embodiment, "relative": True, "horizon": embodiment.horizon}
        return options if exclude == _EXCLUDE else options | {"exclude": exclude}

    def default_relative_dims(self, dataset: Dataset, embodiment: Embodiment | None) -> str:
        return _EXCLUDE

    def _check_episode_stats(self, planner: Planner, dataset: Dataset) -> None:
        """Report where the statistics for each episode, if any, are wrong about the state or the action."""
        file, inputs = EpisodeStatsFile.of(dataset), input_keys(dataset)
        if (
            not (file and file.path.exists())
            or (content := file.read_or_report(planner.findings, "error")) is None
        ):
            return
        file = replace(
            file, entries=tuple(feature_entry(dataset.features[key], BASIC_FIELDS) for key in inputs)
        )
        computed = compute_statistics(NormPlan(self, [file]))
        if computed.read_findings.ok:
            planner.findings += compare_briefly(computed, file, content, inputs)


def norm_lerobot(
    dataset: DatasetSource,
    *,
    relative: bool = False,
    horizon: int | None = None,
    exclude: str | Sequence[str] | None = None,
    embodiment: EmbodimentSource = None,
    output_dir: PathLike | None = None,
    **shared: Unpack[NormOptions],
) -> Norms:
    """Compute and write `meta/stats.json` for LeRobot's trainer.

    Args:
        relative: Describe the action as windows of `horizon` steps, minus the state at their start.
        exclude: Dimensions whose names hold one of these words stay absolute. The default is "gripper".
        embodiment: For `relative`, its states and actions must pair by position.
        output_dir: Write here instead of in the dataset. Needed for a dataset that has no `meta/`.
        shared: `check`, `kept`, `everything`, `review`, `allow_partial`, `accept` and `replace`.
    """
    options = {"relative": relative, "horizon": horizon, "exclude": exclude, "embodiment": embodiment}
    return run_norm(LeRobotTrainer(), dataset, output_dir, **options, **shared)


def _plan_relative_entry(
    planner: Planner, subset: Subset, horizon: int | None, exclude: Sequence[str], source: EmbodimentSource
) -> tuple[StatsEntry, int]:
    """The relative action's entry and its horizon, once the subtraction is known to make sense."""
    dataset = subset.source
    embodiment = load_embodiment(dataset, source)
    if horizon is None and source is None:
        raise RobolensError("--relative needs --horizon N, where N is the policy's chunk_size.")
    horizon = embodiment.horizon if horizon is None else horizon
    windows = files.relative_windows(dataset, horizon, exclude)
    remedy = "Exclude those dimensions so that they stay absolute, or train on absolute actions."
    check_subtraction_by_position(planner, dataset, embodiment, windows, remedy)
    entry = windows.apply_to(feature_entry(dataset.features[windows.action], FIELDS, is_action=True))
    if unused := [word for word in exclude if not any(word.lower() in name.lower() for name in entry.labels)]:
        message = f"No name in {entry.name} holds {' or '.join(map(repr, unused))}."
        planner.report("nothing_excluded", "note", message)
    if (longest := max(episode.length for episode in subset.episodes.values())) < horizon:
        raise RobolensError(
            f"No episode of {dataset.name} is long enough for a horizon of {horizon}: the longest has "
            f"{pluralize(longest, 'frame')}. Give a shorter --horizon."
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
