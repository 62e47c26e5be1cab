"""GR00T's `relative_stats.json`: six statistics at each step of every relative action group."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.embodiments.model import Embodiment
from robolens.errors import RobolensError
from robolens.stats.relative import relative_transforms, require_windows
from robolens.stats.windows import window_frames
from robolens.trainers.gr00t import fingerprints
from robolens.trainers.merging import merged
from robolens.trainers.place import FINGERPRINTS, Place
from robolens.trainers.plan import Entry, Probe, Sheet
from robolens.trainers.scaling import GR00T
from robolens.trainers.scope import ROWS, Scope

FIELDS = ("max", "min", "q01", "q99", "mean", "std")


def relative_sheet(
    dataset: Dataset,
    embodiments: Sequence[Embodiment],
    place: Place,
    scope: Scope,
    max_episodes: int | None = None,
) -> Sheet:
    """The relative groups of `embodiments`, each of which has its GR00T config."""
    if max_episodes is None:
        max_episodes = scope.settings(place).get("max_episodes")
    if max_episodes is not None and max_episodes < 1:
        raise RobolensError(f"--max-episodes must be at least 1, not {max_episodes}. Leave it out for all.")
    source = replace(scope.sources(GR00T, place, [dataset])[0], most=max_episodes)
    entries: list[Entry] = []
    for embodiment in embodiments:
        if own := list(_entries(dataset, embodiment)):
            require_windows([(dataset, source.counted)], embodiment)
            entries += own
    entries.sort(key=lambda entry: entry.name)
    if entries and len(source.counted.episodes) < (total := len(source.selection.episodes)):
        message = f"{place.path.name} describes only the first {max_episodes:,} of {total:,} episodes."
        scope.warn(ROWS, message, "GR00T reads them all. Run `robolens norm gr00t` without --max-episodes.")
    settings = {} if max_episodes is None else {"max_episodes": max_episodes}
    merge = partial(_merged, {entry.name: entry.fingerprint for entry in entries})
    return Sheet(place, (source,), tuple(entries), settings, merge)


def recognised_sheet(dataset: Dataset, place: Place, scope: Scope) -> Iterator[Sheet]:
    """What can be checked of a stored file with no config at hand."""
    with suppress(RobolensError):
        if found := list(fingerprints.recognised(dataset, place.read())):
            yield relative_sheet(dataset, found, place, scope)


def _entries(dataset: Dataset, embodiment: Embodiment) -> Iterator[Entry]:
    assert embodiment.config is not None
    for name, view in relative_transforms(dataset, embodiment).items():
        ends = tuple(dict.fromkeys([view.steps[0], view.steps[-1]]))
        yield Entry(
            name,
            view,
            FIELDS,
            dataset.features[view.action.feature],
            view.action.dims,
            # A matrix's last row is the same in every pose, which is nobody's fault.
            dict.fromkeys(
                range(12 if view.action.pose == "matrix" else len(view.action.dims)),
                "mean-std" if view.action.encoding == "mean_std" else "min-max",
            ),
            is_action=True,
            steps=view.steps,
            relative=True,
            stand_in=Probe(replace(view, steps=ends), ends, window_frames(ends) - 1),
            fingerprint=fingerprints.of_action(embodiment.config, name),
        )


def _merged(prints: Mapping[str, Any], stored: dict[str, Any], fresh: dict[str, Any]) -> dict[str, Any]:
    """Other tags' entries stay."""
    known = {FINGERPRINTS: fingerprints.stored_prints(stored) | dict(prints)}
    return known | merged(stored, fresh) | known
