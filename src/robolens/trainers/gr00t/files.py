"""GR00T's two files: `stats.json` for every float feature, and `relative_stats.json` for relative actions."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial

from robolens.datasets.dataset import Dataset
from robolens.display import names_listed
from robolens.embodiments.model import ActionGroup, Embodiment
from robolens.errors import RobolensError
from robolens.stats.relative import relative_transforms, require_window
from robolens.stats.windows import window_frames
from robolens.trainers.entries import declared_entries, declared_features, input_keys, with_stored_fields
from robolens.trainers.gr00t.fingerprints import action_fingerprint, feature_fingerprints, guess_embodiments
from robolens.trainers.planner import ROWS, Planner
from robolens.trainers.scaling import Scheme
from robolens.trainers.stats_file import (
    FINGERPRINTS,
    JsonEntries,
    OutlierProbe,
    StatsEntry,
    StatsFile,
    fields_of,
    merge_entries,
)

FEATURES_FILE, RELATIVE_FILE = "stats.json", "relative_stats.json"
FIELDS = ("mean", "std", "min", "max", "q01", "q99")
_RELATIVE_FIELDS = ("max", "min", "q01", "q99", "mean", "std")  # in the order that GR00T writes them


def plan_features_file(
    planner: Planner, file: StatsFile, dataset: Dataset, embodiment: Embodiment | None
) -> StatsFile:
    """`stats.json`, with six statistics of each float feature."""
    fingerprints, stored = feature_fingerprints(dataset), file.stored_entries()
    floats = [dataset.features[key] for key in fingerprints if key in dataset.features]
    text = [feature.key for feature in floats if feature.dtype == "string"]
    if text and not (planner.check or planner.allow_partial):
        raise RobolensError(
            f"meta/info.json of {dataset.name} declares {names_listed(text)} as floats, but the rows hold no "
            "numbers there. Write them again as numbers, or give --allow-partial to go without."
        )
    entries = [
        replace(
            with_used_dims(entry, embodiment) if embodiment else entry, fingerprint=fingerprints[entry.name]
        )
        for entry in with_stored_fields(declared_entries(dataset, FIELDS, "float32"), stored)
        if entry.name in fingerprints
    ]
    for key in (key for key in input_keys(dataset, embodiment) if key not in fingerprints):
        message = f"The dataset doesn't declare {key} as floats, so it gets no statistics. GR00T needs them."
        planner.report("trainer_format", "warning", message, "Store it as float32, and declare it so.")
    if not planner.check and FINGERPRINTS not in stored and _is_from_lerobot(stored):
        message = f"LeRobot wrote {file.path.name}, and its trainer cannot load GR00T's fingerprints."
        remedy = "Run `robolens norm lerobot` before going back to LeRobot."
        planner.report("trainer_use", "warning", message, remedy)
    # GR00T computes everything again at every start unless a feature with no dimensions has an entry too.
    empty = [feature.key for feature in floats if not feature.width]
    merge = partial(_merge_features, declared_features(dataset), fingerprints, empty)
    return replace(planner.select_frames(file, [dataset]), entries=tuple(entries), merge=merge)


def with_used_dims(entry: StatsEntry, embodiment: Embodiment) -> StatsEntry:
    """A feature's `entry`, with the dimensions that reach the network through `stats.json` as its inputs.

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


def plan_relative_file(
    planner: Planner,
    file: StatsFile,
    dataset: Dataset,
    embodiments: Sequence[Embodiment],
    max_episodes: int | None = None,
) -> StatsFile:
    """`relative_stats.json`, with six statistics at each step of the relative groups of `embodiments`."""
    if max_episodes is None:
        max_episodes = planner.recorded_settings(file).get("max_episodes")
    if max_episodes is not None and max_episodes < 1:
        raise RobolensError(f"--max-episodes must be at least 1, not {max_episodes}. Leave it out for all.")
    file = replace(planner.select_frames(file, [dataset]), max_episodes=max_episodes)
    entries: list[StatsEntry] = []
    for embodiment in embodiments:
        if its_entries := list(_relative_entries(dataset, embodiment)):
            require_window([file.pooled], embodiment)
            entries += its_entries
    entries.sort(key=lambda entry: entry.name)
    if entries and len(file.pooled.episodes) < (total := len(file.subsets[0].episodes)):
        message = f"{file.path.name} describes only the first {max_episodes:,} of {total:,} episodes."
        remedy = "GR00T reads them all. Run `robolens norm gr00t` without --max-episodes."
        planner.report(ROWS, "warning", message, remedy)
    return replace(
        file,
        entries=tuple(entries),
        settings={} if max_episodes is None else {"max_episodes": max_episodes},
        merge=partial(_merge_relative, {entry.name: entry.fingerprint for entry in entries}),
    )


def plan_guessed_relative_file(planner: Planner, file: StatsFile, dataset: Dataset) -> StatsFile | None:
    """The entries of a stored `relative_stats.json` that can be computed with no config at hand, if any."""
    with suppress(RobolensError):
        if embodiments := list(guess_embodiments(dataset, file.read())):
            return plan_relative_file(planner, file, dataset, embodiments)
    return None


def _relative_entries(dataset: Dataset, embodiment: Embodiment) -> Iterator[StatsEntry]:
    assert embodiment.config is not None
    for name, transform in relative_transforms(dataset, embodiment).items():
        group, ends = transform.action, tuple(dict.fromkeys([transform.steps[0], transform.steps[-1]]))
        # A matrix's last row is the same in every pose, which is not a problem to report.
        inputs = range(12 if group.pose == "matrix" else len(group.dims))
        yield StatsEntry(
            name,
            transform,
            _RELATIVE_FIELDS,
            dataset.features[group.feature],
            group.dims,
            dict.fromkeys(inputs, "mean-std" if group.encoding == "mean_std" else "min-max"),
            is_action=True,
            steps=transform.steps,
            relative=True,
            probe=OutlierProbe(replace(transform, steps=ends), ends, window_frames(ends) - 1),
            fingerprint=action_fingerprint(embodiment.config, name),
        )


def _is_from_lerobot(stored: JsonEntries) -> bool:
    """LeRobot's files count their rows or, in v2.0, have no quantiles."""
    entries = (fields_of(stored, key) for key in stored)
    return any("count" in entry or ("mean" in entry and "q01" not in entry) for entry in entries)


def _merge_features(
    declared: Collection[str],
    fingerprints: Mapping[str, str],
    empty: Collection[str],
    stored: JsonEntries,
    fresh: JsonEntries,
) -> JsonEntries:
    """An entry with a fingerprint is GR00T's own, and goes with its feature. Other writers' entries stay."""
    fresh = fresh | {key: {name: [] for name in FIELDS} for key in empty}
    obsolete = {FINGERPRINTS, *(key for key in fields_of(stored, FINGERPRINTS) if key not in declared)}
    entries = {
        key: _as_lists(entry) if key in declared and isinstance(entry, dict) else entry
        for key, entry in stored.items()
        if key not in obsolete and (key in fresh or key not in fingerprints)
    }
    own = {key: fingerprint for key, fingerprint in fingerprints.items() if key in fresh}
    return merge_entries(entries, fresh) | {FINGERPRINTS: own}


def _as_lists(entry: JsonEntries) -> JsonEntries:
    """GR00T slices every field, so a single number becomes a list, and what is neither is removed."""
    usable = {name: value for name, value in entry.items() if isinstance(value, list | int | float)}
    return {name: value if isinstance(value, list) else [value] for name, value in usable.items()}


def _merge_relative(fingerprints: JsonEntries, stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
    """Other tags' entries stay. The fingerprints stand first in the file."""
    merged_fingerprints = {FINGERPRINTS: fields_of(stored, FINGERPRINTS) | fingerprints}
    return merged_fingerprints | merge_entries(stored, fresh) | merged_fingerprints
