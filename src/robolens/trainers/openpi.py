"""openpi's `norm_stats.json`: the state, and action windows with their steps pooled."""

import dataclasses
import re
from collections.abc import Iterable, Sequence
from itertools import groupby

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import dimension_order
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.errors import RobolensError
from robolens.files import typed_path
from robolens.formats.opening import DatasetSource
from robolens.stats.transforms import Column
from robolens.trainers import inputs
from robolens.trainers.inputs import PathLike
from robolens.trainers.place import Place
from robolens.trainers.plan import Plan, Sheet
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scaling import OPENPI
from robolens.trainers.scope import Scope
from robolens.trainers.subtraction import position_faults
from robolens.trainers.windows import Windows, horizon_steps
from robolens.verdicts.selection import ReviewSource

_FIELDS = ("mean", "std", "q01", "q99")


def norm_openpi(
    datasets: DatasetSource | Iterable[DatasetSource],
    output_dir: PathLike,
    *,
    horizon: int,
    delta_mask: str | Sequence[int] | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
    embodiment: EmbodimentSource = None,
    check: bool = False,
    kept: bool = False,
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
    accept: str | Iterable[str] = (),
    replace: bool = False,
) -> Norms:
    """Write `norm_stats.json` in `output_dir`, pooling the datasets.

    Args:
        horizon: The actions in a window.
        delta_mask: Runs of dimensions that have the state subtracted: (6, -1) is six on, one off.
            Or a flag for each dimension, as openpi's `make_bool_mask` gives.
        embodiment: Its pairs are held against the mask.
        check, kept, everything, review, allow_partial, accept, replace: As for `norm_gr00t`.
    """
    scope = Scope(check, everything, review, allow_partial, kept, accept)
    found = inputs.opened(datasets)
    return carry_out(
        plan(found, output_dir, scope, horizon, delta_mask, state_key, action_key, embodiment), check, replace
    )


def plan(
    datasets: Sequence[Dataset],
    output_dir: PathLike,
    scope: Scope,
    horizon: int,
    delta_mask: str | Sequence[int] | None = None,
    state_key: str | None = None,
    action_key: str | None = None,
    embodiment: EmbodimentSource = None,
) -> Plan:
    place = Place(typed_path(output_dir) / "norm_stats.json", "norm_stats", indent=2)
    recorded = scope.settings(place)
    mask = _as_runs(recorded.get("delta_mask", "") if delta_mask is None else delta_mask)
    first = datasets[0]
    state, action = inputs.main_keys(first, state_key, action_key)
    relative = _masked(mask, first, state, action)
    for dataset in datasets:
        dataset.require_unchanged()
        inputs.warn_unless_v2(inputs.as_lerobot(dataset, OPENPI), OPENPI, scope)
        _require_same_order(dataset, first, (state, action))
        if relative or embodiment is not None:
            resolved = load_embodiment(dataset, embodiment, state_key=state_key, action_key=action_key)
            remedy = "Turn those dimensions off in --delta-mask, or leave the mask out."
            scope.require_accepted(position_faults(dataset, resolved, state, action, relative, remedy))
            inputs.warn_of_poses(resolved, action, relative, scope)
    scope.note(
        "trainer_use",
        "openpi looks for this file in assets/CONFIG/REPO_ID. It takes its own statistics after the robot's "
        "transforms, which robolens cannot see: ALOHA's default flips joints and rescales grippers.",
        "Use this file only where your config's transforms leave the values as they are, deltas aside.",
    )
    windows = Windows(state, action, horizon_steps(horizon), relative, padded=True)
    states = inputs.feature_entry(first, state, _FIELDS, is_action=False)
    actions = inputs.feature_entry(first, action, _FIELDS, is_action=True)
    entries = (
        dataclasses.replace(states, name="state", view=Column(state, states.dims)),
        dataclasses.replace(
            actions, name="actions", view=windows, stand_in=windows.probe(), relative=bool(relative)
        ),
    )
    settings = {"horizon": horizon, **({"delta_mask": "".join(mask.split())} if relative else {})}
    settings |= inputs.key_settings(first, state_key, action_key)
    stored = place.entries()
    renewed = tuple(inputs.with_stored_fields(entry, stored) for entry in entries)
    return scope.plan(OPENPI, Sheet(place, scope.sources(OPENPI, place, datasets), renewed, settings))


def mask_of(relative: Sequence[bool]) -> str:
    """Flags as runs, as in "6,-1"."""
    return ",".join(str(len(list(run)) * (1 if on else -1)) for on, run in groupby(relative))


def _as_runs(mask: str | Sequence[int]) -> str:
    if isinstance(mask, str):
        return mask
    if all(isinstance(each, bool | np.bool_) for each in mask):
        return mask_of([bool(each) for each in mask])
    return ",".join(map(str, mask))


def _masked(mask: str, dataset: Dataset, state: str, action: str) -> tuple[int, ...]:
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
        if dimension_order(first, dataset, key) is not None:
            raise RobolensError(
                f"{first.name} and {dataset.name} have the dimensions of {key} in different orders, and "
                "openpi reads both by position. Store them in one order, or give each its own --output-dir."
            )
