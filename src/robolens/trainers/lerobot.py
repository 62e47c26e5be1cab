"""LeRobot's `meta/stats.json`: every numeric feature and camera, and actions made relative if asked."""

import dataclasses
from collections.abc import Iterable, Sequence
from typing import Any, cast

import numpy as np

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import Feature
from robolens.display import counted
from robolens.embodiments.loading import EmbodimentSource, load_embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.trainers import cameras, inputs
from robolens.trainers.episode_stats import episode_stats_findings
from robolens.trainers.inputs import PathLike
from robolens.trainers.merging import merged
from robolens.trainers.place import FINGERPRINTS, Place, numbers
from robolens.trainers.plan import Entry, Plan, Sheet, Source
from robolens.trainers.record import starting_entries
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scaling import LEROBOT
from robolens.trainers.scope import Scope
from robolens.trainers.subtraction import position_faults
from robolens.trainers.windows import Windows, horizon_steps
from robolens.verdicts.selection import ReviewSource

EXCLUDED = ("gripper",)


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
    """Write `meta/stats.json` for LeRobot's trainer.

    Args:
        relative: Describe the action as windows of `horizon` steps less their first state.
        exclude: Dimensions whose names hold one of these words stay absolute. The default is "gripper".
        embodiment: Its pairs must be by position for `relative`.
        output_dir, check, kept, everything, review, allow_partial, accept, replace: As for `norm_gr00t`.
    """
    scope = Scope(check, everything, review, allow_partial, kept, accept)
    return carry_out(
        plan(open_dataset(dataset), scope, relative, horizon, exclude, embodiment, output_dir), check, replace
    )


def plan(
    dataset: Dataset,
    scope: Scope,
    relative: bool = False,
    horizon: int | None = None,
    exclude: str | Sequence[str] | None = None,
    embodiment: EmbodimentSource = None,
    output_dir: PathLike | None = None,
) -> Plan:
    dataset.require_unchanged()
    declared = inputs.declared(inputs.as_lerobot(dataset, LEROBOT))
    place = inputs.meta_place(dataset, "stats.json", output_dir)
    recorded = scope.settings(place)
    relative = relative or "horizon" in recorded
    if not relative and (horizon is not None or exclude is not None):
        raise RobolensError("--horizon and --exclude describe relative actions. Give --relative too.")
    [source] = scope.sources(LEROBOT, place, [dataset])
    roles = inputs.roles(dataset)
    entries = {
        key: inputs.as_lerobot_stores(inputs.feature_entry(dataset, key, cameras.FIELDS, roles.get(key)))
        for key in dataset.numeric_keys
        if key in declared
    }
    settings: dict[str, Any] = {}
    if relative:
        words = recorded.get("exclude", EXCLUDED) if exclude is None else _words(exclude)
        settings = {
            "horizon": recorded.get("horizon") if horizon is None else horizon,
            "exclude": list(words),
        }
        entry = _checked_relative(source, settings, embodiment, scope)
        entries[entry.name] = entry
    elif embodiment is not None:
        load_embodiment(dataset, embodiment)
    stored = starting_entries(place, [dataset])
    unsampled = tuple(key for key in dataset.cameras if not _is_camera_entry(stored.get(key)))
    if scope.check:
        _check_other_entries(place, source, unsampled, scope)
    else:
        unsampled += tuple(key for key in _outdated_cameras(source, stored) if key not in unsampled)
    _tell_what_the_trainer_reads(dataset, scope)
    renewed = tuple(inputs.with_stored_fields(entry, stored) for entry in entries.values())
    return scope.plan(LEROBOT, Sheet(place, (source,), renewed, settings, _merged, unsampled))


def relative_entry(dataset: Dataset, horizon: int, words: Sequence[str]) -> Entry:
    """The action's entry as the trainer would compute it."""
    state, action = inputs.main_keys(dataset, None, None)
    entry = inputs.feature_entry(dataset, action, cameras.FIELDS, is_action=True)
    names = _names_as_matched(entry.feature)
    if words and names is None:
        raise RobolensError(
            f"LeRobot matches --exclude {','.join(words)} against a flat list of names, or an object of such "
            f'lists, and {action} in meta/info.json has neither. Give its "names" as a flat list with one '
            'for each dimension. If no dimension is to stay absolute, give --exclude "".'
        )
    dims = [d for d in entry.dims if not (names and any(word.lower() in names[d].lower() for word in words))]
    if not dims:
        raise RobolensError(f"--exclude {','.join(words)} leaves no dimension of {action} to be relative.")
    if dims[-1] >= (width := dataset.features[state].width):
        raise RobolensError(
            f"LeRobot subtracts the state by position, but {entry.labels[dims[-1]]} is at position "
            f"{dims[-1]} of {action}, and {state} has {counted(width, 'dimension')}. Name it in --exclude, "
            "or train without --relative."
        )
    windows = Windows(state, action, horizon_steps(horizon), tuple(dims), padded=False)
    return dataclasses.replace(entry, view=windows, stand_in=windows.probe(), relative=True)


def _checked_relative(
    source: Source, settings: dict[str, Any], embodiment: EmbodimentSource, scope: Scope
) -> Entry:
    dataset, words = source.dataset, settings["exclude"]
    resolved = load_embodiment(dataset, embodiment)
    if settings["horizon"] is None:
        if embodiment is None:
            raise RobolensError("--relative needs --horizon N, where N is the policy's chunk_size.")
        settings["horizon"] = resolved.horizon
    entry = relative_entry(dataset, horizon := settings["horizon"], words)
    windows = cast(Windows, entry.view)
    remedy = "Keep those dimensions absolute with --exclude, or train without --relative."
    scope.require_accepted(
        position_faults(dataset, resolved, windows.state, windows.action, windows.relative, remedy)
    )
    inputs.warn_of_poses(resolved, windows.action, windows.relative, scope)
    if idle := [word for word in words if not any(word.lower() in name.lower() for name in entry.labels)]:
        scope.note("nothing_excluded", f"No name in {entry.name} holds {' or '.join(map(repr, idle))}.")
    if (longest := source.longest) < horizon:
        raise RobolensError(
            f"No episode of {dataset.name} is long enough for a horizon of {horizon}: the longest has "
            f"{counted(longest, 'frame')}. Give a shorter --horizon."
        )
    scope.note(
        "trainer_use",
        f"{entry.name} is described relative to the state: train with use_relative_actions=true and "
        f"chunk_size={horizon}, excluding {' and '.join(words) or 'nothing'}.",
    )
    return entry


def _words(exclude: str | Sequence[str]) -> list[str]:
    given = [exclude] if isinstance(exclude, str) else exclude
    return list(dict.fromkeys(word.strip() for text in given for word in text.split(",") if word.strip()))


def _is_camera_entry(entry: Any) -> bool:
    if not isinstance(entry, dict) or not {"mean", "std"} <= entry.keys():
        return False
    fields = [numbers(value) for value in entry.values()]
    return all(values is not None and (abs(values) < float("inf")).all() for values in fields)


def _outdated_cameras(source: Source, stored: dict[str, Any]) -> list[str]:
    """Those with pictures whose entry counts the frames that the dataset once had, as its numbers do.

    A count that is no numeric feature's is of a sample, and tells nothing.
    """
    dataset = source.dataset
    counts = {key: entry.get("count") for key, entry in stored.items() if isinstance(entry, dict)}
    present = (None, [dataset.frames], [sum(dataset.lengths(source.selection))])
    earlier = [count for key in dataset.numeric_keys if (count := counts.get(key)) not in present]
    return [
        key for key in dataset.cameras if counts.get(key) in earlier and cameras.has_pictures(source, key)
    ]


def _names_as_matched(feature: Feature) -> list[str] | None:
    """The names that LeRobot's policies search for excluded words, where each dimension has one."""
    names = feature.declared.get("names")
    if isinstance(names, dict):
        is_grouped = all(isinstance(group, list) for group in names.values())
        names = [name for group in names.values() for name in group] if is_grouped else list(names)
    is_flat = isinstance(names, list) and all(isinstance(name, str) for name in names)
    return names if isinstance(names, list) and is_flat and len(names) == feature.width else None


def _merged(stored: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """The trainer makes a tensor of every field of every entry, so only numbers can stay."""
    entries = {
        key: {name: value for name, value in entry.items() if _is_numbers(value)}
        for key, entry in stored.items()
        if isinstance(entry, dict) and key != FINGERPRINTS
    }
    return merged({key: entry for key, entry in entries.items() if entry}, fresh)


def _is_numbers(value: Any) -> bool:
    try:
        return np.array(value).dtype.kind in "biuf"
    except ValueError:  # lists of unequal lengths
        return False


def fingerprints_fault(place: Place) -> Finding:
    """The error for a `stats.json` that has GR00T's fingerprints in it."""
    message = f"{place.path.name} has GR00T's {FINGERPRINTS}, which LeRobot's trainer cannot load."
    return Finding(
        "stats_stale", "error", message, path=str(place.path), remedy="Run `robolens norm lerobot`."
    )


def _check_other_entries(place: Place, source: Source, unsampled: Sequence[str], scope: Scope) -> None:
    stored, path, remedy = place.entries(), str(place.path), "Run `robolens norm lerobot` without --check."
    if FINGERPRINTS in stored:
        scope.findings.append(fingerprints_fault(place))
    for camera in unsampled if stored else ():
        message = f"{camera} in {place.path.name} is missing, or isn't finite numbers."
        missing = Finding("stats_missing", "error", message, feature=camera, path=path, remedy=remedy)
        scope.findings.append(
            missing if cameras.has_pictures(source, camera) else cameras.without_pictures(camera)
        )


def _tell_what_the_trainer_reads(dataset: Dataset, scope: Scope) -> None:
    if dataset.format == "v2.1":
        scope.warn(
            "trainer_format",
            "On a v2.1 dataset LeRobot reads meta/episodes_stats.jsonl, not this file.",
            "Convert it with `robolens export DATASET OUT --format v3.0`, and train on the copy.",
        )
        scope.findings += episode_stats_findings(dataset) if scope.check else ()
    if (dataset.root / ".cache" / "huggingface" / "download").is_dir():
        scope.warn(
            "trainer_use",
            "This folder holds .cache/huggingface/download, so LeRobot's trainer passes over it, and over "
            "this file, unless it is named.",
            f"Train with --dataset.root set to {dataset.root}.",
        )
