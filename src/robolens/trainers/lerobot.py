"""LeRobot's `meta/stats.json`: every numeric feature and camera, and actions made relative if asked."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any, cast

from robolens.datasets.dataset import Dataset
from robolens.datasets.opening import DatasetSource, open_dataset
from robolens.display import counted, names_listed
from robolens.embodiments.resolve import EmbodimentSource, load_embodiment
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.trainers import cameras, inputs
from robolens.trainers.inputs import PathLike
from robolens.trainers.place import FINGERPRINTS, Place, numbers
from robolens.trainers.plan import Entry, Plan, Sheet, Source
from robolens.trainers.result import Norms, carry_out
from robolens.trainers.scaling import LEROBOT
from robolens.trainers.scope import Scope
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
    everything: bool = False,
    review: ReviewSource = None,
    allow_partial: bool = False,
) -> Norms:
    """Write `meta/stats.json` for LeRobot's trainer.

    Args:
        relative: Describe the action as windows of `horizon` steps less their first state.
        exclude: Dimensions whose names hold one of these words stay absolute. The default is "gripper".
        embodiment: Its pairs must be by position for `relative`.
        output_dir, check, everything, review, allow_partial: As for `norm_gr00t`.
    """
    scope = Scope(check, everything, review, allow_partial)
    return carry_out(
        plan(open_dataset(dataset), scope, relative, horizon, exclude, embodiment, output_dir), check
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
    declared = inputs.declared(inputs.as_lerobot(dataset, LEROBOT))
    place = inputs.meta_place(dataset, "stats.json", output_dir)
    recorded = scope.settings(place)
    relative = relative or "horizon" in recorded
    if not relative and (horizon is not None or exclude is not None):
        raise RobolensError("--horizon and --exclude describe relative actions. Give --relative too.")
    [source] = scope.sources(place, [dataset])
    roles = inputs.roles(dataset)
    entries = {
        key: inputs.feature_entry(dataset, key, cameras.FIELDS, roles.get(key))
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
    stored = place.entries()
    unsampled = tuple(key for key in dataset.cameras if not _is_camera_entry(stored.get(key)))
    if scope.check:
        _check_other_entries(place, source, unsampled, scope)
    _tell_what_the_trainer_reads(dataset, scope)
    merge = partial(_merged, [key for key in declared if key not in unsampled])
    return scope.plan(LEROBOT, Sheet(place, (source,), tuple(entries.values()), settings, merge, unsampled))


def relative_entry(dataset: Dataset, horizon: int, words: Sequence[str]) -> Entry:
    """The action's entry as the trainer would compute it."""
    state, action = inputs.main_keys(dataset, None, None)
    entry = inputs.feature_entry(dataset, action, cameras.FIELDS, is_action=True)
    names = entry.feature.declared.get("names")
    is_flat = (
        isinstance(names, list) and len(names) == len(entry.dims) and all(isinstance(n, str) for n in names)
    )
    if words and not is_flat:
        raise RobolensError(
            f"LeRobot matches --exclude {','.join(words)} only against a flat list of names, one for each "
            f'dimension, and {action} in meta/info.json has no such list. Mend its "names", or give '
            '--exclude "" to make every dimension relative.'
        )
    dims = [
        d for d in entry.dims if not any(word.lower() in entry.feature.names[d].lower() for word in words)
    ]
    if not dims:
        raise RobolensError(f"--exclude {','.join(words)} leaves no dimension of {action} to be relative.")
    if dims[-1] >= (width := dataset.features[state].width):
        raise RobolensError(
            f"LeRobot subtracts the state by position, but {entry.labels[dims[-1]]} is at position "
            f"{dims[-1]} of {action}, and {state} has {counted(width, 'dimension')}. Name it in --exclude, "
            "or train without --relative."
        )
    windows = Windows(state, action, horizon_steps(horizon), tuple(dims), padded=False)
    return replace(entry, view=windows, stand_in=windows.probe(), relative=True)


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
    elsewhere, unpaired = inputs.misplaced(dataset, resolved, windows.state, windows.action, windows.relative)
    if elsewhere or len(unpaired) == len(windows.relative):
        cause = (
            names_listed(elsewhere)
            or f"no dimension of {windows.action} is paired with one of {windows.state}"
        )
        raise RobolensError(
            f"LeRobot subtracts the state by position, but in {dataset.name} {cause}. Train without "
            "--relative, keep those dimensions absolute with --exclude, or give an --embodiment that pairs "
            "them by position."
        )
    inputs.warn_of_poses(resolved, windows.action, windows.relative, scope)
    if unpaired:
        message = f"The state is subtracted from {names_listed(unpaired)} too, which no state is paired with."
        scope.warn("pairs_not_by_position", message, "Name them in --exclude, here and in training.")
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


def _merged(keepable: Sequence[str], stored: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """The trainer makes a tensor of all that it finds, so only features' entries may stay."""
    kept = {key: entry for key, entry in stored.items() if key in keepable and isinstance(entry, dict)}
    return kept | fresh


def _check_other_entries(place: Place, source: Source, unsampled: Sequence[str], scope: Scope) -> None:
    stored, path, remedy = place.entries(), str(place.path), "Run `robolens norm lerobot` without --check."
    if FINGERPRINTS in stored:
        message = f"{place.path.name} has GR00T's {FINGERPRINTS}, which LeRobot's trainer cannot load."
        scope.findings.append(Finding("stats_stale", "error", message, path=path, remedy=remedy))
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
    if (dataset.root / ".cache" / "huggingface" / "download").is_dir():
        scope.warn(
            "trainer_use",
            "This folder holds .cache/huggingface/download, so LeRobot's trainer passes over it, and over "
            "this file, unless it is named.",
            f"Train with --dataset.root set to {dataset.root}.",
        )
