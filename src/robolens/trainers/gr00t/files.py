"""GR00T's two files: `stats.json` for every float feature, and `relative_stats.json` for relative actions."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace

from robolens.datasets.dataset import Dataset
from robolens.display import join_names
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.stats.relative import relative_transforms, require_window
from robolens.stats.windows import window_frames
from robolens.trainers.entries import (
    OutlierProbe,
    StatsEntry,
    declared_entries,
    declared_features,
    input_keys,
)
from robolens.trainers.gr00t.configs import feature_fingerprints, guess_embodiments, relative_fingerprints
from robolens.trainers.planner import ROWS, Planner
from robolens.trainers.stats_file import FINGERPRINTS, JsonEntries, StatsFile, fields_of

FEATURES_FILE, RELATIVE_FILE = "stats.json", "relative_stats.json"
FIELDS = ("mean", "std", "min", "max", "q01", "q99")
_RELATIVE_FIELDS = ("max", "min", "q01", "q99", "mean", "std")  # in the order that GR00T writes them


class FeaturesFile(StatsFile):
    """`stats.json`, with six statistics of each float feature."""

    def plan(self, planner: Planner, dataset: Dataset, embodiment: Embodiment | None) -> StatsFile:
        fingerprints, stored = feature_fingerprints(dataset), self.stored_entries()
        text = [key for key, f in dataset.features.items() if key in fingerprints and f.dtype == "string"]
        if text and not (planner.check or planner.allow_partial):
            raise RobolensError(
                f"meta/info.json of {dataset.name} declares {join_names(text)} as floats, "
                "but the rows hold "
                "no numbers there. Write them again as numbers, or give --allow-partial to go without."
            )
        entries = tuple(
            replace(entry.used_by(embodiment) if embodiment else entry, fingerprint=fingerprints[entry.name])
            for entry in declared_entries(dataset, FIELDS, "float32")
            if entry.name in fingerprints
        )
        for key in (key for key in input_keys(dataset, embodiment) if key not in fingerprints):
            message = f"The dataset doesn't declare {key} as floats, so it gets no statistics for GR00T."
            planner.report("trainer_format", "warning", message, "Store it as float32, and declare it so.")
        if not planner.check and FINGERPRINTS not in stored and _is_from_lerobot(stored):
            message = f"LeRobot wrote {self.path.name}, and its trainer cannot load GR00T's fingerprints."
            remedy = "Run `robolens norm lerobot` before going back to LeRobot."
            planner.report("trainer_use", "warning", message, remedy)
        return replace(planner.select_frames(self, [dataset]), entries=entries)

    def merge(self, stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
        """An entry with a fingerprint is GR00T's own, and goes with its feature. Other entries stay."""
        [dataset] = self.datasets
        declared, fingerprints = declared_features(dataset), feature_fingerprints(dataset)
        # GR00T computes everything again at every start unless a feature with no dimensions has an entry too.
        empty = [key for key in fingerprints if key in dataset.features and not dataset.features[key].width]
        fresh = fresh | {key: {name: [] for name in FIELDS} for key in empty}
        obsolete = {FINGERPRINTS, *(key for key in fields_of(stored, FINGERPRINTS) if key not in declared)}
        entries = {
            key: _as_lists(entry) if key in declared and isinstance(entry, dict) else entry
            for key, entry in stored.items()
            if key not in obsolete and (key in fresh or key not in fingerprints)
        }
        own = {key: fingerprint for key, fingerprint in fingerprints.items() if key in fresh}
        return super().merge(entries, fresh) | {FINGERPRINTS: own}


class RelativeFile(StatsFile):
    """`relative_stats.json`, with six statistics at each step of each relative action group."""

    def plan(
        self, planner: Planner, dataset: Dataset, embodiments: Sequence[Embodiment], most: int | None = None
    ) -> StatsFile:
        """For the relative groups of `embodiments`, from at `most` that many episodes."""
        file = planner.select_frames(self, [dataset])
        most = file.settings.get("max_episodes") if most is None else most
        if most is not None and most < 1:
            raise RobolensError(f"--max-episodes must be at least 1, not {most}. Leave it out for all.")
        file = replace(file, max_episodes=most, settings={"max_episodes": most} if most else {})
        entries: list[StatsEntry] = []
        for embodiment in embodiments:
            if its_entries := list(_relative_entries(dataset, embodiment)):
                require_window([file.pooled], embodiment)
                entries += its_entries
        if entries and len(file.pooled.episodes) < (total := len(file.subsets[0].episodes)):
            message = f"{file.path.name} describes only the first {most:,} of {total:,} episodes."
            planner.report(
                ROWS, "warning", message, "GR00T reads them all. Write it for all.", action=file.action
            )
        return replace(file, entries=tuple(sorted(entries, key=lambda entry: entry.name)))

    def plan_guessed(self, planner: Planner, dataset: Dataset) -> StatsFile | None:
        """For those stored entries that can be computed with no config at hand, if there are any."""
        with suppress(RobolensError):
            if embodiments := list(guess_embodiments(dataset, self.read())):
                return self.plan(planner, dataset, embodiments)
        return None

    def merge(self, stored: JsonEntries, fresh: JsonEntries) -> JsonEntries:
        """Other tags' entries stay. The fingerprints stand first in the file."""
        own = {entry.name: entry.fingerprint for entry in self.entries}
        fingerprints = {FINGERPRINTS: fields_of(stored, FINGERPRINTS) | own}
        return fingerprints | super().merge(stored, fresh) | fingerprints


def _relative_entries(dataset: Dataset, embodiment: Embodiment) -> Iterator[StatsEntry]:
    fingerprints = relative_fingerprints(embodiment.config)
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
            fingerprint=fingerprints[name],
        )


def _is_from_lerobot(stored: JsonEntries) -> bool:
    """LeRobot's files count their rows or, in v2.0, have no quantiles."""
    entries = (fields_of(stored, key) for key in stored)
    return any("count" in entry or ("mean" in entry and "q01" not in entry) for entry in entries)


def _as_lists(entry: JsonEntries) -> JsonEntries:
    """GR00T slices every field, so a single number becomes a list, and what is neither is removed."""
    usable = {name: value for name, value in entry.items() if isinstance(value, list | int | float)}
    return {name: value if isinstance(value, list) else [value] for name, value in usable.items()}
