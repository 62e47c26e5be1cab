"""The settings that the stored files were made with, for the view to start from."""

from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robolens.app.pages.normalisation.request import is_meta_folder, with_relative_groups
from robolens.datasets.dataset import Dataset
from robolens.embodiments.gr00t.export import for_gr00t
from robolens.embodiments.loading import fitting_tags, load_embodiment
from robolens.embodiments.model import Embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.trainers.gr00t import fingerprints
from robolens.trainers.place import Place
from robolens.trainers.record import usable_records, valid_record

_RELATIVE_FILE = "relative_stats.json"


@dataclass(frozen=True)
class Recorded:
    """One trainer's settings.

    Attributes:
        settings: As `robolens_norm.json` has them.
        picks: The session's embodiment, keys and horizon that give the stored files.
        relative: None where the files do not tell.
    """

    trainer: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    picks: Mapping[str, Any] = field(default_factory=dict)
    relative: bool | None = None

    @property
    def detail(self) -> str | None:
        """LeRobot's excluded words or openpi's delta mask, as they are typed."""
        words = self.settings.get("exclude")
        return self.settings.get("delta_mask") if words is None else ",".join(words)


def recorded_settings(dataset: Dataset, folder: Path, trainer: str, *, latest: bool) -> Recorded:
    """Those of `trainer`'s files in `folder`; none from another dataset's files.

    With `latest`, the trainer whose files were written last takes the place of `trainer`.
    """
    found: dict[str, dict[str, Any]] = {}
    times: dict[str, float] = {}
    in_meta = is_meta_folder(dataset, folder)
    for record in usable_records(folder):
        place = Place(folder / record.file, record.section)
        is_named = dataset.name in (each.name for each in record.datasets)
        is_own = not record.other_folders([dataset]) if record.has_origins else is_named or in_meta
        if is_own and valid_record(place):
            found.setdefault(record.trainer, {}).update(record.settings)
            times[record.trainer] = place.path.stat().st_mtime
    if in_meta and (folder / _RELATIVE_FILE).is_file():
        found.setdefault("gr00t", {})
        times["gr00t"] = (folder / _RELATIVE_FILE).stat().st_mtime
    trainer = max(times, key=times.__getitem__, default=trainer) if latest else trainer
    saved = _fitting_file(dataset, folder / EMBODIMENT_FILE) if in_meta or found else None
    if not (trainer in found or saved):
        return Recorded(trainer)
    settings = found.get(trainer, {})
    picks = {name: settings.get(name) for name in ("horizon", "state_key", "action_key")} | {
        "embodiment": saved
    }
    if trainer != "gr00t":
        relative = "delta_mask" in settings or "exclude" in settings
        return Recorded(trainer, settings, picks, relative if trainer in found else None)
    made_with = next(_gr00t_picks(dataset, folder, saved), None)
    return Recorded(trainer, settings, picks | (made_with or {}), True if made_with else None)


def _fitting_file(dataset: Dataset, path: Path) -> str | None:
    try:
        load_embodiment(dataset, path)
    except RobolensError:
        return None
    return str(path)


def _gr00t_picks(dataset: Dataset, folder: Path, saved: str | None) -> Iterator[dict[str, Any]]:
    """Each embodiment and horizon whose fingerprints are those in `relative_stats.json`."""
    stored = Place(folder / _RELATIVE_FILE).entries()
    prints = fingerprints.stored_prints(stored)
    means = (stored[key].get("mean") for key in prints if isinstance(stored.get(key), dict))
    horizons = dict.fromkeys(len(each) for each in means if isinstance(each, list))
    for source in [*filter(None, [saved]), None, *fitting_tags(dataset)]:
        for horizon in [None, *horizons]:
            with suppress(RobolensError):
                embodiment = load_embodiment(dataset, source, horizon=horizon)
                if _has_prints(embodiment if source else with_relative_groups(embodiment), prints):
                    yield {"embodiment": source, "horizon": horizon}


def _has_prints(embodiment: Embodiment, prints: Mapping[str, Any]) -> bool:
    config = for_gr00t(embodiment).config
    keys = config.relative_keys if config else ()
    return bool(config and keys and all(prints.get(k) == fingerprints.of_action(config, k) for k in keys))
