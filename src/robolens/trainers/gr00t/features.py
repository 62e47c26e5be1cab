"""GR00T's `stats.json`: six statistics of every float feature."""

from collections.abc import Collection, Mapping
from dataclasses import replace
from functools import partial
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.display import names_listed
from robolens.embodiments.model import ActionGroup, Embodiment
from robolens.errors import RobolensError
from robolens.trainers import inputs
from robolens.trainers.gr00t import fingerprints
from robolens.trainers.merging import merged
from robolens.trainers.place import FINGERPRINTS, Place
from robolens.trainers.plan import Entry, Sheet
from robolens.trainers.scaling import GR00T, Scheme
from robolens.trainers.scope import Scope

FIELDS = ("mean", "std", "min", "max", "q01", "q99")


def float_prints(dataset: Dataset) -> dict[str, str]:
    """The fingerprint of each feature that GR00T wants statistics of."""
    declared = inputs.declared(inputs.as_lerobot(dataset, GR00T))
    floats = {key: entry for key, entry in declared.items() if "float" in str(entry.get("dtype"))}
    return {key: fingerprints.of_feature(key, entry) for key, entry in floats.items()}


def features_sheet(dataset: Dataset, embodiment: Embodiment | None, place: Place, scope: Scope) -> Sheet:
    declared, prints = inputs.declared(inputs.as_lerobot(dataset, GR00T)), float_prints(dataset)
    stored, roles = place.entries(), inputs.roles(dataset) if embodiment is None else {}
    text = [key for key in prints if key in dataset.features and dataset.features[key].dtype == "string"]
    if text and not (scope.check or scope.allow_partial):
        raise RobolensError(
            f"meta/info.json of {dataset.name} declares {names_listed(text)} as floats, but the rows hold no "
            "numbers there. Write them again as numbers, or give --allow-partial to go without."
        )
    entries = []
    for key in (key for key in prints if key in dataset.numeric_keys):
        entry = inputs.feature_entry(dataset, key, FIELDS, roles.get(key), dtype="float32")
        entry = inputs.with_stored_fields(entry, stored)
        entries.append(replace(as_used(entry, embodiment) if embodiment else entry, fingerprint=prints[key]))
    used = [group.feature for group in (*embodiment.states, *embodiment.actions)] if embodiment else roles
    for key in dict.fromkeys(key for key in used if key not in prints):
        scope.warn(
            "trainer_format",
            f"GR00T needs its states and actions to be floats, and meta/info.json doesn't declare {key} so. "
            "It gets no statistics.",
            "Store it as float32.",
        )
    if not scope.check and FINGERPRINTS not in stored and _is_lerobots(stored):
        scope.warn(
            "trainer_use",
            f"LeRobot wrote {place.path.name}, and its trainer cannot load GR00T's fingerprints.",
            "Run `robolens norm lerobot` before going back to LeRobot.",
        )
    # GR00T computes again at every start unless a feature with no dimensions has an entry too.
    empty = [key for key in prints if key in dataset.features and not dataset.features[key].width]
    merge = partial(_merged, declared, prints, empty)
    return Sheet(place, scope.sources(GR00T, place, [dataset]), tuple(entries), merge=merge)


def as_used(entry: Entry, embodiment: Embodiment) -> Entry:
    """`entry` with the dimensions that reach the network through this file.

    Those marked for sin and cos count too: GR00T scales them unless the model turns that encoding on.
    """
    used: dict[int, Scheme | None] = {}
    is_action = False
    for group in (*embodiment.states, *embodiment.actions):
        relative = isinstance(group, ActionGroup) and group.relative
        if group.feature == entry.name and not relative:
            used |= dict.fromkeys(group.dims, "mean-std" if group.encoding == "mean_std" else None)
            is_action |= isinstance(group, ActionGroup)
    return replace(entry, inputs=dict(sorted(used.items())), is_action=is_action)


def _is_lerobots(stored: Mapping[str, Any]) -> bool:
    """LeRobot's files count their rows or, in v2.0, have no quantiles."""
    entries = [entry for entry in stored.values() if isinstance(entry, dict)]
    return any("count" in entry or ("mean" in entry and "q01" not in entry) for entry in entries)


def _merged(
    declared: Collection[str],
    prints: Mapping[str, str],
    empty: Collection[str],
    stored: dict[str, Any],
    fresh: dict[str, Any],
) -> dict[str, Any]:
    """An entry with a fingerprint is GR00T's own, and goes with its feature. Other writers' entries stay."""
    fresh = fresh | {key: {name: [] for name in FIELDS} for key in empty}
    spent = {FINGERPRINTS, *(key for key in fingerprints.stored_prints(stored) if key not in declared)}
    entries = {
        key: _sliceable(entry) if key in declared and isinstance(entry, dict) else entry
        for key, entry in stored.items()
        if key not in spent and (key in fresh or key not in prints)
    }
    return merged(entries, fresh) | {FINGERPRINTS: {key: prints[key] for key in prints if key in fresh}}


def _sliceable(entry: Mapping[str, Any]) -> dict[str, Any]:
    """GR00T slices every field, so a lone number becomes a list, and what is neither has to go."""
    kept = {name: value for name, value in entry.items() if isinstance(value, list | int | float)}
    return {name: value if isinstance(value, list) else [value] for name, value in kept.items()}
