"""The settings that the stored files were made with, for the page to start from."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from robolens.datasets.dataset import Dataset
from robolens.embodiments.loading import load_embodiment
from robolens.embodiments.saved import EMBODIMENT_FILE
from robolens.errors import RobolensError
from robolens.registry import built_in, find
from robolens.trainers.record import usable_records, valid_record
from robolens.trainers.stats_file import StatsFile
from robolens.trainers.trainer import Trainer


@dataclass(frozen=True)
class StoredSettings:
    """One trainer's settings.

    Attributes:
        trainer: Its name. It is empty where no trainer was named and none has files.
        settings: As `robolens_norm.json` has them.
        session_values: The session's embodiment, keys and horizon that give the stored files.
        relative: None where the files do not show it.
        relative_dims: The trainer's `relative_dims_option`, as it is typed.
    """

    trainer: str
    settings: Mapping[str, Any] = field(default_factory=dict)
    session_values: Mapping[str, Any] = field(default_factory=dict)
    relative: bool | None = None
    relative_dims: str | None = None


def read_stored_settings(dataset: Dataset, name: str | None) -> StoredSettings:
    """Those of the trainer `name` in the metadata folder; none from another dataset's files.

    Without a `name`, those of the trainer whose files were written last.
    """
    by_trainer: dict[str, dict[str, Any]] = {}
    times: dict[str, float] = {}
    if (folder := dataset.metadata_folder) is None:
        return StoredSettings(name or "")
    for record in usable_records(folder):
        file = StatsFile(folder / record.file, record.section)
        is_own = not (record.has_identities and record.other_datasets([dataset]))
        if is_own and valid_record(file):
            by_trainer.setdefault(record.trainer, {}).update(record.settings)
            times[record.trainer] = file.path.stat().st_mtime
    for trainer in built_in(Trainer):
        for path in filter(Path.is_file, (folder / each for each in trainer.unrecorded_files)):
            by_trainer.setdefault(trainer.name, {})
            times[trainer.name] = path.stat().st_mtime
    name = name or max(times, key=times.__getitem__, default="")
    saved = _path_if_it_fits(dataset, folder / EMBODIMENT_FILE)
    if not (name and (name in by_trainer or saved)):
        return StoredSettings(name, session_values={"embodiment": saved})
    trainer, settings = find(Trainer, name), by_trainer.get(name, {})
    values = {key: settings.get(key) for key in ("horizon", "state_key", "action_key")} | {
        "embodiment": saved
    }
    if trainer.follows_embodiment:
        found = trainer.find_stored_embodiment(dataset, folder, saved)
        return StoredSettings(name, settings, values | dict(found or {}), True if found else None)
    dims = settings.get(trainer.relative_dims_option) if trainer.relative_dims_option else None
    relative = dims is not None if name in by_trainer else None
    return StoredSettings(
        name, settings, values, relative, ",".join(dims) if isinstance(dims, list) else dims
    )


def _path_if_it_fits(dataset: Dataset, embodiment_file: Path) -> str | None:
    try:
        load_embodiment(dataset, embodiment_file)
    except RobolensError:
        return None
    return str(embodiment_file)
