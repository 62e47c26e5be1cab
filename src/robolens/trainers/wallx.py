"""wall-x's two files: whole features in `NAME_norm_stats.json`, and named slices in a file for all robots."""

import re
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any, Unpack

from robolens.datasets.dataset import Dataset
from robolens.datasets.keys import find_keys
from robolens.display import join_names
from robolens.embodiments.editing import split_into_slices
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError, unknown
from robolens.files import as_int, read_json, typed_path
from robolens.formats.opening import DatasetSources
from robolens.registry import register
from robolens.trainers.entries import StatsEntry, feature_entry, key_settings, require_keys, slice_entry
from robolens.trainers.norm import NormOptions, Norms, run_norm
from robolens.trainers.planner import PathLike, Planner
from robolens.trainers.record import entries_to_extend
from robolens.trainers.scaling import Scaling
from robolens.trainers.stats_file import WRITE_AGAIN, StatsFile
from robolens.trainers.trainer import EMBODIMENT_OPTION, KEY_OPTIONS, NormChoices, Trainer, TrainerOption

Keys = PathLike | Mapping[str, Mapping[str, Sequence[int]]] | None
_SLICES_FILE = "all_robots_action_stats.json"
_SLICE_FIELDS = ("min", "q01", "q99", "max", "delta", "delta_q99_q01")
_FEATURE_FIELDS = ("mean", "std", "q01", "q99")
_KEYS_LAYOUT = '{"propri": {NAME: [START, END]}, "action": {NAME: [START, END]}}'


@register
class WallXTrainer(Trainer):
    """wall-x's NAME_norm_stats.json and all_robots_action_stats.json, for each DATASET."""

    name, label = "wallx", "wall-x"
    schemes, scaling = ("min-max", "q01-q99"), Scaling(clips=True, zero_divisor=1.0)
    takes_several = True
    skip_remedy = "Set data.lerobot_config.episodes to the list that `robolens marks --kept` prints."
    options = (
        TrainerOption("keys", "FILE", "The slices, else the embodiment's groups.", Path),
        TrainerOption("repo_id", "NAME", "The name to store one dataset under, if not its own."),
        *KEY_OPTIONS,
        EMBODIMENT_OPTION,
    )

    def plan_files(
        self,
        planner: Planner,
        datasets: Sequence[Dataset],
        folder: Path,
        keys: Keys = None,
        repo_id: str | None = None,
        state_key: str | None = None,
        action_key: str | None = None,
        embodiment: EmbodimentSource = None,
    ) -> Iterator[StatsFile]:
        if repo_id is not None and (len(datasets) > 1 or not repo_id.strip()):
            raise RobolensError(
                "--repo-id takes a name, for one dataset only. Run once for each: entries add up."
            )
        if keys is not None and embodiment is not None:
            raise RobolensError("--keys and --embodiment both name the slices. Give one of them.")
        names = [repo_id or dataset.name for dataset in datasets]
        paths = [folder / (re.sub(r"[^\w.-]", "_", name) + "_norm_stats.json") for name in names]
        for name, path, dataset in zip(names, paths, datasets, strict=True):
            if paths.count(path) > 1:
                raise RobolensError(
                    f"Two datasets are called {name!r}. Run once for each, with its own --repo-id."
                )
            if keys is None:
                loaded = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
                entries = tuple(_entries_from_groups(dataset, loaded))
            else:
                entries = tuple(
                    _entries_from_keys(dataset, keys, require_keys(dataset, state_key, action_key))
                )
            slices = StatsFile(folder / _SLICES_FILE, name, shared=True, indent=2, tidy=True)
            slices = planner.select_frames(slices, [dataset])
            slices = replace(slices, entries=entries, settings=key_settings(dataset, state_key, action_key))
            _explain_files(planner, path, slices)
            yield slices
            if planner.check and slices.path.exists() and not path.exists():  # a config names only one file
                planner.report("stats_missing", "warning", f"There is no {path.name}.", WRITE_AGAIN)
                continue
            usual = find_keys(dataset)
            whole = dict.fromkeys(
                [state_key or usual[0], action_key or usual[1], *(e.feature.key for e in entries)]
            )
            # These entries have no inputs, because the slices already report the scaling problems.
            entries = tuple(feature_entry(dataset.features[key], _FEATURE_FIELDS) for key in whole if key)
            yield planner.select_frames(
                StatsFile(path, "norm_stats", indent=2, tidy=True, entries=entries), [dataset]
            )

    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        dataset = choices.dataset
        is_folder_name = dataset.root is None or dataset.name == dataset.root.name
        return {"embodiment": choices.embodiment, "repo_id": None if is_folder_name else dataset.name}


def norm_wallx(
    datasets: DatasetSources,
    output_dir: PathLike,
    *,
    keys: Keys = None,
    repo_id: str | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
    embodiment: EmbodimentSource = None,
    **shared: Unpack[NormOptions],
) -> Norms:
    """Write each dataset's `NAME_norm_stats.json`, and its entry of `all_robots_action_stats.json`.

    Args:
        keys: The slices, as a file or as its content. Without them, the groups of `embodiment`.
        repo_id: The name to store one dataset under, if not its own.
        shared: `check`, `kept`, `everything`, `review`, `allow_partial`, `accept` and `replace`.
    """
    options = {"state_key": state_key, "action_key": action_key, "embodiment": embodiment, **shared}
    return run_norm(WallXTrainer(), datasets, output_dir, keys=keys, repo_id=repo_id, **options)


def _explain_files(planner: Planner, features_path: Path, slices: StatsFile) -> None:
    """Say where each file goes in wall-x's config, and which stored slices are not computed again."""
    planner.report(
        "trainer_use",
        "note",
        f"{features_path.name} is for data.norm_stats_path in wall-x's training config.",
        "It describes absolute actions, so it does not fit a dof_config with _relative in a name.",
    )
    states, actions = (
        ", ".join(f"{e.name}: {len(e.dims)}" for e in slices.entries if e.is_action == side)
        for side in (False, True)
    )
    planner.report(
        "trainer_use",
        "note",
        f"{slices.path.name} is for customized_action_statistic_dof, where wall-x scales by 0 and 1, "
        "with no error, any name that the file lacks.",
        f"Use dof_config {{{actions}}} and agent_pos_config {{{states}}}. wall-x's example calls its actions "
        "follow_*: rename them there, or give your own names with --keys.",
    )
    stored = {} if planner.check else entries_to_extend(slices)  # this refuses a damaged file before the work
    if others := [name for name in stored if name not in {entry.name for entry in slices.entries}]:
        message = f"{join_names(others, 3)} of {slices.section} stayed as stored, and may be stale."
        planner.report("stats_stale", "warning", message, "Name them in --keys to compute them again.")


def _entries_from_groups(dataset: Dataset, embodiment: Embodiment) -> Iterator[StatsEntry]:
    """The slices of the keys file that is exported from `embodiment`."""
    sliced = split_into_slices(embodiment)
    for prefix, groups, is_action in (("follow_", sliced.states, False), ("master_", sliced.actions, True)):
        for group in groups:
            feature = dataset.features[group.feature]
            yield slice_entry(prefix + group.name, feature, group.dims, _SLICE_FIELDS, is_action)


def _entries_from_keys(dataset: Dataset, keys: Any, features: tuple[str, str]) -> Iterator[StatsEntry]:
    where = "the keys" if isinstance(keys, Mapping) else str(keys)
    slices = keys if isinstance(keys, Mapping) else read_json(typed_path(keys))
    if not isinstance(slices, Mapping):
        raise RobolensError(f"{where} should be {_KEYS_LAYOUT}.")
    for side, value in slices.items():
        if side not in ("propri", "action") and isinstance(value, Mapping):  # a comment does no harm
            raise unknown("group of slices", side, ["propri", "action"], "wall-x's keys")
    states, actions = slices.get("propri", {}), slices.get("action", {})
    if not isinstance(states, Mapping) or not isinstance(actions, Mapping) or not (states or actions):
        raise RobolensError(f"{where} names no slices. It should be {_KEYS_LAYOUT}.")
    if both := [name for name in states if name in actions]:
        raise RobolensError(
            f'{both[0]!r} stands under both "propri" and "action" in {where}, which would pool state and '
            f"action. Give it two names, such as follow_{both[0]} and master_{both[0]}."
        )
    for is_action, named in enumerate([states, actions]):
        key, width = features[is_action], dataset.features[features[is_action]].width
        for name, given in named.items():
            ends = [as_int(end) for end in given] if isinstance(given, list | tuple) else []
            if len(ends) != 2 or ends[0] is None or ends[1] is None:
                raise RobolensError(f"{name!r} in {where} should be [START, END], not {given!r:.80}.")
            if not 0 <= ends[0] < ends[1] <= width:
                raise RobolensError(
                    f"{name!r} in {where} is the slice {ends}, but {key} of {dataset.name} has {width} "
                    f"dimensions. It needs 0 <= START < END <= {width}."
                )
            yield slice_entry(
                name, dataset.features[key], range(ends[0], ends[1]), _SLICE_FIELDS, bool(is_action)
            )
