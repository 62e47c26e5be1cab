"""Knowing an episode again by its rows, whatever id it has been given since."""

import hashlib
import threading
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import partial
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.parallel import map_parts
from robolens.verdicts.records import Mark, Record

_RENUMBERED = ("index", "episode_index", "task_index")
# Past this size a keystroke cannot wait for a pass, so twins are sought only among the nearest ids.
_FRAMES_FOR_FULL_SEARCH = 500_000
_NEAREST = 8  # on either side


class _Ledger:
    """The digests of one open dataset's `features` so far, so that a keystroke costs the same at any size."""

    def __init__(self, dataset: Dataset, features: tuple[str, ...]) -> None:
        self.features = features
        self.frames = dataset.frames
        self.by_length: dict[int, list[int]] = defaultdict(list)
        for episode in dataset.episodes.values():
            self.by_length[episode.length].append(episode.id)
        self.digests: dict[int, str] = {}
        self.by_digest: dict[str, set[int]] = defaultdict(set)
        self._lengths_read: set[int] = set()
        self._lock = threading.Lock()

    def read(self, dataset: Dataset, episodes: Iterable[int] = (), lengths: Iterable[int] = ()) -> None:
        """Learn the digests of `episodes`, and of all episodes of `lengths`. Each is read only once."""
        with self._lock:
            lengths = set(lengths) - self._lengths_read
            named = chain(episodes, *(self.by_length[length] for length in lengths))
            wanted = {id for id in named if id not in self.digests}
            # An episode that cannot be read can still be dropped, but its verdict goes nowhere else.
            found = {id: f"unreadable:{id}" for id in wanted}
            if wanted:
                for some in map_parts(
                    partial(_digest_part, self.features), dataset.parts(wanted), "Matching verdicts"
                ):
                    found |= some
            self.digests |= found
            for id, digest in found.items():
                self.by_digest[digest].add(id)
            self._lengths_read |= lengths

    def alike(self, digest: str) -> list[int]:
        """The rising ids known to have `digest`."""
        with self._lock:
            return sorted(self.by_digest.get(digest, ()))


_ledgers: WeakKeyDictionary[Dataset, dict[tuple[str, ...], _Ledger]] = WeakKeyDictionary()


def identified(dataset: Dataset, marks: Sequence[Mark]) -> list[Record]:
    """Each mark tied to its episode as that is now."""
    ledger = _ledger(dataset)
    lengths = {mark.episode: dataset.episodes[mark.episode].length for mark in marks}
    if ledger.frames <= _FRAMES_FOR_FULL_SEARCH:
        ledger.read(dataset, lengths=lengths.values())
    else:
        near = (_nearest(ledger.by_length[length], id) for id, length in lengths.items())
        ledger.read(dataset, chain(lengths, *near))
    digests = [ledger.digests[mark.episode] for mark in marks]
    alike = {digest: ledger.alike(digest) for digest in set(digests)}
    total = len(dataset.episodes)
    return [
        Record(
            mark, digest, lengths[mark.episode], _nearest(alike[digest], mark.episode), total, ledger.features
        )
        for mark, digest in zip(marks, digests, strict=True)
    ]


def whereabouts(dataset: Dataset, records: Sequence[Record]) -> list[int | None]:
    """The id that each record's episode has now, or None where it is gone or cannot be told."""
    by_features: dict[tuple[str, ...] | None, list[Record]] = defaultdict(list)
    for record in records:
        by_features[record.features].append(record)
    found: dict[Record, int | None] = {}
    for features, some in by_features.items():
        found |= _placed(dataset, _ledger(dataset, features), some)
    return [found[record] for record in records]


def _placed(dataset: Dataset, ledger: _Ledger, records: Sequence[Record]) -> dict[Record, int | None]:
    episodes = dataset.episodes

    def stands_at(id: int, record: Record) -> bool:
        return ledger.digests.get(id) == record.digest and episodes[id].length == record.length

    ledger.read(
        dataset, (id for each in records for id in (each.mark.episode, *each.twins) if id in episodes)
    )
    ledger.read(dataset, lengths=(each.length for each in records if not stands_at(each.mark.episode, each)))

    def place(record: Record) -> int | None:
        id = record.mark.episode
        if not stands_at(id, record):
            candidates = [each for each in ledger.alike(record.digest) if stands_at(each, record)]
            return candidates[0] if len(candidates) == 1 and not record.twins else None
        if all(stands_at(twin, record) for twin in record.twins):
            return id
        # Deleting episodes moves later ones down, so a twin may have taken this id.
        deleted = record.total - len(episodes)
        return None if any(0 < twin - id <= deleted for twin in record.twins) else id

    return {record: place(record) for record in records}


def _ledger(dataset: Dataset, among: Sequence[str] | None = None) -> _Ledger:
    """Over the features that tell episodes apart, or those of them `among` these."""
    keys = (key for key in dataset.numeric_keys if key not in _RENUMBERED)
    features = tuple(sorted(key for key in keys if among is None or key in among))
    known = _ledgers.setdefault(dataset, {})
    return known.get(features) or known.setdefault(features, _Ledger(dataset, features))


def _digest_part(keys: Sequence[str], part: Part) -> dict[int, str]:
    found: dict[int, str] = {}
    for block in part.blocks(keys):
        hashes = [(id, rows, hashlib.sha256()) for id, rows in block.spans()]
        for key in keys if block.rows else ():
            # One type and one NaN, so that a tool which only widens a column changes nothing.
            values = block[key].astype("<f8", order="C")
            values[np.isnan(values)] = np.nan
            for _, rows, digest in hashes:
                digest.update(key.encode(errors="replace") + b"\0")
                digest.update(values[rows].data)
        found |= {id: digest.hexdigest()[:32] for id, _, digest in hashes}
    return found


def _nearest(ids: Sequence[int], episode: int) -> tuple[int, ...]:
    at = bisect_left(ids, episode)
    return (*ids[max(0, at - _NEAREST) : at], *ids[at + 1 : at + 1 + _NEAREST])
