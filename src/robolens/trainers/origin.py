"""Recognising the dataset that stored statistics were made from, also after it grew or moved."""

import hashlib
import os
from dataclasses import dataclass
from itertools import islice

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.embodiments.keys import find_keys

_EPISODES_READ = 8


@dataclass(frozen=True)
class Origin:
    """A dataset as it was. It is shared with the trainer's files, so it holds no path.

    Attributes:
        folder: A hash of the dataset's path.
        episodes: How many it had.
        digest: Of their lengths, and of the state and action of a few, from the first to the last.
    """

    folder: str
    episodes: int
    digest: str


def origin_of(dataset: Dataset) -> Origin:
    count = len(dataset.episodes)
    return Origin(_folder_hash(dataset), count, _episodes_digest(dataset, count))


def is_same_dataset(name: str, origin: Origin, dataset: Dataset) -> bool:
    """Whether `dataset` is the one that was recorded under `name`.

    It is, if it has the same folder or repo id, or if it begins with all the recorded episodes.
    """
    if origin.folder == _folder_hash(dataset) or ("/" in name and name == dataset.name):
        return True
    return origin.digest == _episodes_digest(dataset, origin.episodes)


def _folder_hash(dataset: Dataset) -> str:
    return hashlib.sha256(os.fsencode(os.path.realpath(dataset.root))).hexdigest()[:16]


def _episodes_digest(dataset: Dataset, count: int) -> str:
    """Of the first `count` episodes."""
    keys = [key for key in find_keys(dataset) if key]
    keys = keys or [key for key in dataset.numeric_keys if key not in BOOKKEEPING]
    ids = list(islice(dataset.episodes, count))
    sample = {ids[at * (len(ids) - 1) // (_EPISODES_READ - 1)] for at in range(_EPISODES_READ) if ids}
    rows = sorted(
        (id, hashlib.sha256(b"".join(block[key][span].astype("<f8").tobytes() for key in keys)).hexdigest())
        for part in dataset.parts(sorted(sample))
        for block in part.blocks(keys)
        for id, span in block.spans()
    )
    lengths = [dataset.episodes[id].length for id in ids]
    text = " ".join([*map(str, lengths), *(digest for _, digest in rows)])
    return hashlib.sha256(text.encode()).hexdigest()[:16]
