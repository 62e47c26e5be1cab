"""Knowing an episode again by its rows, whatever id it has been given since."""

import hashlib
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from functools import partial
from weakref import WeakKeyDictionary

import numpy as np

from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.parallel import map_parts
from robolens.review.records import Mark, Record

_RENUMBERED = ("index", "episode_index", "task_index")
# Past this size a keystroke cannot wait for a pass, so twins are sought only among the nearest ids.
_FRAMES_FOR_FULL_SEARCH = 2_000_000
_NEAREST = 8  # on either side

_known: WeakKeyDictionary[Dataset, dict[int, str]] = WeakKeyDictionary()


def digests(dataset: Dataset, episodes: Collection[int]) -> dict[int, str]:
    """The digest of each episode's numbers. Each is read at most once for an open dataset."""
    known = _known.setdefault(dataset, {})
    if wanted := {id for id in episodes if id not in known}:
        keys = sorted(key for key in dataset.numeric_keys if key not in _RENUMBERED)
        for found in map_parts(partial(_digest_part, keys), dataset.parts(wanted), "Matching verdicts"):
            known.update(found)
    # An episode that cannot be read can still be dropped, but its verdict goes nowhere else.
    return {id: known.get(id, f"unreadable:{id}") for id in episodes}


def identified(dataset: Dataset, marks: Sequence[Mark]) -> list[Record]:
    """Each mark tied to its episode as that is now."""
    lengths = {mark.episode: dataset.episodes[mark.episode].length for mark in marks}
    searched = set(lengths)
    for length, ids in _by_length(dataset, lengths.values()).items():
        if dataset.frames > _FRAMES_FOR_FULL_SEARCH:
            marked = np.flatnonzero([lengths.get(id) == length for id in ids])
            near = np.unique(marked[:, None] + np.arange(-_NEAREST, _NEAREST + 1))
            ids = [ids[at] for at in near if 0 <= at < len(ids)]
        searched.update(ids)
    found = digests(dataset, searched)
    alike = _by_digest(found)
    return [
        Record(
            mark,
            found[mark.episode],
            lengths[mark.episode],
            _nearest(alike[found[mark.episode]], mark.episode),
            len(dataset.episodes),
        )
        for mark in marks
    ]


def whereabouts(dataset: Dataset, records: Sequence[Record]) -> list[int | None]:
    """The id that each record's episode has now, or None where it is gone or cannot be told."""
    episodes = dataset.episodes
    named = {id for record in records for id in (record.mark.episode, *record.twins) if id in episodes}
    found = digests(dataset, named)

    def stands_at(id: int, record: Record) -> bool:
        return found.get(id) == record.digest and episodes[id].length == record.length

    moved = {record.length for record in records if not stands_at(record.mark.episode, record)}
    found |= digests(dataset, [id for ids in _by_length(dataset, moved).values() for id in ids])
    alike = _by_digest(found)

    def place(record: Record) -> int | None:
        id = record.mark.episode
        if not stands_at(id, record):
            candidates = [each for each in alike.get(record.digest, ()) if stands_at(each, record)]
            return candidates[0] if len(candidates) == 1 and not record.twins else None
        if all(stands_at(twin, record) for twin in record.twins):
            return id
        # Deleting episodes moves later ones down, so a twin may have taken this id.
        deleted = record.total - len(episodes)
        return None if any(0 < twin - id <= deleted for twin in record.twins) else id

    return [place(record) for record in records]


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


def _by_length(dataset: Dataset, lengths: Iterable[int]) -> dict[int, list[int]]:
    groups: dict[int, list[int]] = {length: [] for length in lengths}
    for episode in dataset.episodes.values() if groups else ():
        if episode.length in groups:
            groups[episode.length].append(episode.id)
    return groups


def _by_digest(found: dict[int, str]) -> dict[str, list[int]]:
    groups = defaultdict(list)
    for id in sorted(found):
        groups[found[id]].append(id)
    return groups
