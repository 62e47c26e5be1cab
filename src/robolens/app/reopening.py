"""Opening a dataset again after its files have changed, and finding the user's episodes in it."""

import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from robolens.datasets.dataset import Dataset
from robolens.datasets.fingerprint import VERDICTS_FILE, Fingerprint
from robolens.errors import DatasetChangedError, RobolensError
from robolens.formats.lerobot.reader import LeRobotDataset
from robolens.formats.opening import open_dataset
from robolens.verdicts.identity import identify, locate
from robolens.verdicts.records import EpisodeIdentity

SECONDS_AT_REST = 0.7


@dataclass(frozen=True)
class Reopened:
    """The dataset as it is on disk.

    Attributes:
        ids: The present id of each episode that was found again, by the id that it had.
    """

    dataset: Dataset
    ids: Mapping[int, int]


def open_again(dataset: Dataset) -> Dataset:
    """A new `Dataset` of the same folder, with the same name and options. Nothing is downloaded."""
    if not dataset.root.exists():
        raise RobolensError(f"The folder {dataset.root} is gone.")
    if isinstance(dataset, LeRobotDataset) and (dataset.root / "meta" / "info.json").exists():
        return LeRobotDataset(dataset.root, dataset.name, dataset._fetch, dataset.list_remote)
    opened = open_dataset(dataset.root, fps=dataset.fps)
    if opened.root != dataset.root:  # opening also looks around the folder that it is given
        raise RobolensError(f"{dataset.root} is not a dataset any more.")
    return opened


def identify_episodes(dataset: Dataset, ids: Sequence[int]) -> dict[int, EpisodeIdentity]:
    """What `reopen` needs to find these episodes again. It has to be read before the files change."""
    identities = identify(dataset, ids)
    dataset.require_unchanged(ids)
    return dict(zip(ids, identities, strict=True))


def reopen(dataset: Dataset, ids: Sequence[int], identities: Mapping[int, EpisodeIdentity]) -> Reopened:
    """Open `dataset` again, and find the episodes `ids` in it by their `identities`.

    It is refused while the files go on changing.
    """
    opened = open_again(dataset)
    if opened.fingerprint == dataset.fingerprint:
        opened.episodes  # noqa: B018 - reads the index here, and not on the event loop
        return Reopened(opened, {id: id for id in ids})
    time.sleep(SECONDS_AT_REST)
    known = [identities[id] for id in ids if id in identities]
    try:
        opened.require_unchanged()
        found = locate(opened, known) if opened.episodes and known else {}
        opened.require_unchanged()
    except DatasetChangedError:
        raise RobolensError("Another program is still writing to it.") from None
    return Reopened(opened, {each.episode: id for each, id in found.items() if id is not None})


def media_fingerprint(dataset: Dataset) -> Fingerprint:
    """The present state of its videos and picture files."""
    has_stills = any(feature.dtype == "image" for feature in dataset.features.values())
    # While LeRobot records videos, it keeps each frame in images/ for a moment.
    ignored = {"meta"} if has_stills else {"meta", "images"}
    return Fingerprint.take(dataset.root, [path for path in dataset.other_files() if path not in ignored])


def settings_fingerprint(
    dataset: Dataset, embodiment_file: Path | None, review_file: Path | None
) -> Fingerprint:
    """The present state of the files in `meta/` but the verdicts, and of the embodiment's file."""
    paths = [] if embodiment_file is None else [embodiment_file]
    with suppress(OSError):
        in_meta = (dataset.root / "meta").iterdir()
        verdicts = {VERDICTS_FILE, review_file and review_file.name}
        paths += [p for p in in_meta if p.name not in verdicts and not p.name.startswith(".") and p.is_file()]
    return files_fingerprint(paths)


def files_fingerprint(paths: Sequence[Path]) -> Fingerprint:
    """The present state of files that may lie anywhere. Its stamps go by their absolute paths."""
    stamps = {str(p.absolute()): Fingerprint.take(p.parent, [p.name]).stamps[p.name] for p in paths}
    return Fingerprint(Path(), stamps)
