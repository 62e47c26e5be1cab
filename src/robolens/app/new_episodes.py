"""Tells a dataset that has only gained episodes from one that has changed otherwise."""

import time

from robolens.datasets.dataset import Dataset
from robolens.errors import CancelledError, RobolensError
from robolens.formats.opening import reopen_dataset

_TRIES, _SECONDS_BETWEEN_TRIES = 3, 0.5  # a recorder writes an episode's files one after another


def open_if_grown(dataset: Dataset) -> Dataset | bool:
    """The dataset as it is on disk, if it has more episodes and its own are untouched. Otherwise False."""
    for _ in range(_TRIES):
        try:
            opened = reopen_dataset(dataset)
            has_grown = len(opened.episodes) > len(dataset.episodes) and _holds(opened, dataset)
            opened.require_unchanged()
        except CancelledError:
            raise
        except RobolensError:
            time.sleep(_SECONDS_BETWEEN_TRIES)
        else:
            return has_grown and opened
    return False


def _holds(opened: Dataset, dataset: Dataset) -> bool:
    """Whether `opened` has every episode of `dataset`, under the same id and in the same, unchanged file."""
    if (opened.features, opened.fps) != (dataset.features, dataset.fps):
        return False
    if any(opened.episodes.get(id) != episode for id, episode in dataset.episodes.items()):
        return False
    files = dataset.row_files()
    return bool(files) and files <= opened.row_files() and not dataset.fingerprint.first_change(files)
