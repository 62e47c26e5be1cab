"""openpi's `norm_stats.json`: the state, and action windows with their steps pooled."""

import re
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any, Unpack

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import order_in
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.formats.opening import DatasetSources
from robolens.registry import register
from robolens.trainers.entries import feature_entry, key_settings, require_keys, slice_entry
from robolens.trainers.norm import NormOptions, Norms, run_norm
from robolens.trainers.planner import PathLike, Planner
from robolens.trainers.relative_actions import (
    ActionWindows,
    check_subtraction_by_position,
    horizon_steps,
    relative_groups,
)
from robolens.trainers.scaling import Scaling
from robolens.trainers.stats_file import StatsFile
from robolens.trainers.trainer import EMBODIMENT_OPTION, KEY_OPTIONS, NormChoices, Trainer, TrainerOption

_FIELDS = ("mean", "std", "q01", "q99")


@register
class OpenPiTrainer(Trainer):
    """openpi's norm_stats.json, pooled over every DATASET."""

    name, label, formats = "openpi", "openpi", ("v2.0", "v2.1")
    schemes, scaling = ("q01-q99", "mean-std"), Scaling(epsilon=1e-6)
    takes_several = True
    relative_dims_option = "delta_mask"
    options = (
        TrainerOption("horizon", "N", "The actions in a window.", int, required=True),
        TrainerOption("delta_mask", "RUNS", "Subtract the state: 6,-1 is six dimensions on, one off."),
        *KEY_OPTIONS,
        EMBODIMENT_OPTION,
    )

    def plan_files(
        self,
        planner: Planner,
        datasets: Sequence[Dataset],
        folder: Path,
        horizon: int,
        delta_mask: str | Sequence[int] | None = None,
        state_key: str | None = None,
        action_key: str | None = None,
        embodiment: EmbodimentSource = None,
    ) -> list[StatsFile]:
        file = planner.select_frames(StatsFile(folder / "norm_stats.json", "norm_stats", indent=2), datasets)
        first = datasets[0]
        mask = _mask_text(file.settings.get("delta_mask", "") if delta_mask is None else delta_mask)
        state, action = require_keys(first, state_key, action_key)
        relative = _parse_mask(mask, first, state, action)
        windows = ActionWindows(state, action, horizon_steps(horizon), relative, padded=True)
        for dataset in datasets:
            _require_same_order(dataset, first, (state, action))
            if relative or embodiment is not None:
                loaded = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
                remedy = "Turn those dimensions off in the delta mask, or leave the mask out."
                check_subtraction_by_position(planner, dataset, loaded, windows, remedy)
        planner.report(
            "trainer_use",
            "note",
            "openpi looks for this file in assets/CONFIG/REPO_ID.",
            "Use this file only where your config's transforms leave the values as they are, deltas aside.",
            details=(
                "It takes its own statistics after the robot's transforms, which robolens cannot see: "
                "ALOHA's default flips joints and rescales grippers.",
            ),
        )
        states = slice_entry(
            "state", first.features[state], range(first.features[state].width), _FIELDS, False
        )
        actions = windows.apply_to(feature_entry(first.features[action], _FIELDS, is_action=True))
        settings = {"horizon": horizon, **({"delta_mask": "".join(mask.split())} if relative else {})}
        settings |= key_settings(first, state_key, action_key)
        return [replace(file, entries=(states, replace(actions, name="actions")), settings=settings)]

    def options_for(self, choices: NormChoices) -> dict[str, Any]:
        embodiment, mask = choices.embodiment, choices.relative_dims
        if not choices.relative:
            return {"horizon": embodiment.horizon}
        if not mask:
            raise RobolensError("Type a delta mask, as in 6,-1 for six dimensions on and one off.")
        return {"embodiment": embodiment, "horizon": embodiment.horizon, "delta_mask": mask}

    def default_relative_dims(self, dataset: Dataset, embodiment: Embodiment | None) -> str:
        """The mask for the relative joints that pair by position. Poses stay absolute."""
        if embodiment is None:
            return ""
        groups = [name for name in relative_groups(embodiment) if not embodiment.action(name).pose]
        pairs = [(j.action, j.state) for j in embodiment.joints if j.group in groups and j.action and j.state]
        key = pairs[0][0][0] if pairs else ""
        dims = {dim for (its_key, dim), (_, partner) in pairs if its_key == key and dim == partner}
        return _mask_text([dim in dims for dim in range(dataset.features[key].width)]) if dims else ""


def norm_openpi(
    datasets: DatasetSources,
    output_dir: PathLike,
    *,
    horizon: int,
    delta_mask: str | Sequence[int] | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
    embodiment: EmbodimentSource = None,
    **shared: Unpack[NormOptions],
) -> Norms:
    """Compute and write `norm_stats.json` in `output_dir`, pooling the datasets.

    Args:
        horizon: The actions in a window.
        delta_mask: Runs of dimensions that have the state subtracted: (6, -1) is six on, one off.
            Or a flag for each dimension, as openpi's `make_bool_mask` gives.
        embodiment: Its pairs of state and action are compared with the mask.
        shared: `check`, `kept`, `everything`, `review`, `allow_partial`, `accept` and `replace`.
    """
    options = {"state_key": state_key, "action_key": action_key, "embodiment": embodiment, **shared}
    return run_norm(OpenPiTrainer(), datasets, output_dir, horizon=horizon, delta_mask=delta_mask, **options)


def _mask_text(mask: str | Sequence[int]) -> str:
    """Runs, or a flag for each dimension, as in "6,-1"."""
    if isinstance(mask, str):
        return mask
    if all(isinstance(each, bool | np.bool_) for each in mask):
        mask = [len(list(run)) * (1 if on else -1) for on, run in groupby(mask)]
    return ",".join(map(str, mask))


def _parse_mask(mask: str, dataset: Dataset, state: str, action: str) -> tuple[int, ...]:
    """The dimensions that the runs of `mask` turn on."""
    runs = mask.strip("[]() ").replace(",", " ").split()
    if not all(re.fullmatch(r"[-+]?0*[1-9][0-9]{0,8}", run) for run in runs):
        raise RobolensError(f"{mask!r} is not a delta mask. Write runs, as in 6,-1 for six on and one off.")
    dims: list[int] = []
    end = 0
    for run in map(int, runs):
        start, end = end, end + abs(run)
        for key in (action, state) if run > 0 else (action,):
            if end > (width := dataset.features[key].width):
                raise RobolensError(
                    f"The delta mask {mask} reaches dimension {end}, but {key} has {width}. Shorten it."
                )
        dims += range(start, end) if run > 0 else []
    return tuple(dims)


def _require_same_order(dataset: Dataset, first: Dataset, keys: Sequence[str]) -> None:
    """Matching by name would not help here: openpi applies one file to every dataset by position."""
    for key in keys:
        if order_in(first, dataset, key) is not None:
            raise RobolensError(
                f"{first.name} and {dataset.name} have the dimensions of {key} in different orders, and "
                "openpi reads both by position. Store them in one order, or give each its own --output-dir."
            )
