"""Recognising the dataset that stored statistics were made from, also after it grew or moved."""

import hashlib
import os
from dataclasses import dataclass
from itertools import islice

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.datasets.keys import find_keys

_EPISODES = 8


@dataclass(frozen=True)
class Origin:
    """Where a dataset was, and digests of the state and action of its first episodes."""

    folder: str
    episodes: tuple[str, ...]


def origin_of(dataset: Dataset) -> Origin:
    keys = [key for key in find_keys(dataset) if key]
    keys = keys or [key for key in dataset.numeric_keys if key not in BOOKKEEPING]
    digests = [
        hashlib.sha256(b"".join(block[key][rows].astype("<f8").tobytes() for key in keys)).hexdigest()[:16]
        for part in dataset.parts(list(islice(dataset.episodes, _EPISODES)))
        for block in part.blocks(keys)
        for _, rows in block.spans()
    ]
    return Origin(os.path.realpath(dataset.root), tuple(digests))


def is_same_dataset(name: str, origin: Origin, dataset: Dataset) -> bool:
    """Whether `dataset` is the one that was recorded under `name`.

    It is, if it has the same folder or repo id, or if the old folder is gone and they share an episode.
    """
    if origin.folder == os.path.realpath(dataset.root) or ("/" in name and name == dataset.name):
        return True
    return not os.path.isdir(origin.folder) and not set(origin.episodes).isdisjoint(  # noqa: PTH112
        origin_of(dataset).episodes
    )
