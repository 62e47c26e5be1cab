"""Digests of episodes' states and actions, each read once for an open dataset."""

import hashlib
import re
import threading
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import chain
from weakref import WeakKeyDictionary

import numpy as np

from robolens import limits
from robolens.datasets.block import Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.parallel import map_parts

# For the state and for the action: the keys of a feature that holds all of it, and the words of one that
# holds a piece. They decide what stored digests cover, so they must not follow changes to datasets/keys.py.
_SIDES = (
    ({"observation.state", "state"}, {"state", "states", "proprio", "qpos", "joint", "joints"}),
    ({"action", "actions"}, {"action", "actions", "command", "commands", "cmd", "ctrl"}),
)
_UNRELATED = {
    "annotation",
    "language",
    "next",
    "environment",
    "env",
    "mask",
    "pad",
    "timestamp",
    "timestamps",
}
_VALUES_AT_ONCE = 1 << 22


@dataclass(frozen=True)
class EpisodeDigests:
    """The digests of one episode.

    Attributes:
        whole: One digest of all features' names and values.
        columns: A digest of each feature's values.
        distinctive: The digests of values that change over time. Constant ones may be equal by chance.
    """

    whole: str
    columns: tuple[str, ...]
    distinctive: frozenset[str] = frozenset()


class DigestIndex:
    """The digests of some `features` of one open dataset, as far as they have been read."""

    def __init__(self, dataset: Dataset, features: tuple[str, ...]) -> None:
        self.features = features
        self.frames = dataset.frames
        self.ids = list(dataset.episodes)
        self.by_length: dict[int, list[int]] = defaultdict(list)
        for episode in dataset.episodes.values():
            self.by_length[episode.length].append(episode.id)
        self.digests: dict[int, EpisodeDigests] = {}
        self.lengths_read: set[int] = set()
        self._by_digest: dict[str, set[int]] = defaultdict(set)
        self._lock = threading.Lock()

    def read(
        self,
        dataset: Dataset,
        episodes: Iterable[int] = (),
        lengths: Iterable[int] = (),
        serial: bool = False,
    ) -> None:
        """Read the digests of `episodes` and of all episodes of `lengths`; if `serial`, with no workers."""
        lengths = set(lengths) - self.lengths_read
        named = chain(episodes, *(self.by_length[length] for length in lengths))
        wanted = {id for id in named if id not in self.digests}
        # An episode that cannot be read can still be dropped, but its verdict never moves to another id.
        found = {id: EpisodeDigests(f"unreadable:{id}", ()) for id in wanted}
        width = sum(dataset.features[key].width for key in self.features)
        if readable := [id for id in wanted if dataset.episodes[id].length * width <= limits.EPISODE_VALUES]:
            work, parts = partial(_digest_part, self.features), dataset.parts(readable)
            for some in map(work, parts) if serial else map_parts(work, parts, "Matching verdicts"):
                found |= some
            dataset.require_unchanged(readable)
        with self._lock:
            self.digests |= found
            for id, digests in found.items():
                for digest in (digests.whole, *digests.columns):
                    self._by_digest[digest].add(id)
            self.lengths_read |= lengths

    def episodes_with(self, *digests: str) -> list[int]:
        """The rising ids of the episodes read so far that have all of `digests`."""
        with self._lock:
            return sorted(set.intersection(*(self._by_digest.get(digest, set()) for digest in digests)))


_indexes: WeakKeyDictionary[Dataset, dict[tuple[str, ...], DigestIndex]] = WeakKeyDictionary()


def digest_index(dataset: Dataset, features: Iterable[str]) -> DigestIndex:
    """The index of these features of `dataset`, which all callers share."""
    keys, known = tuple(sorted(features)), _indexes.setdefault(dataset, {})
    return known.get(keys) or known.setdefault(keys, DigestIndex(dataset, keys))


def identifying_features(dataset: Dataset) -> list[str]:
    """The keys of the state and the action; where no key looks like either, of all recorded numbers."""
    if dataset.roles.get("action") and not dataset.has_made_clock:
        return ["action"]  # a verdict holds if the user then makes the state of other arrays
    recorded = [key for key in dataset.numeric_keys if key not in BOOKKEEPING]
    words = {key: set(re.findall("[a-z]+", key.lower())) for key in recorded}
    found: set[str] = set()
    for whole, piece in _SIDES:
        pieces = {key for key in recorded if words[key] & piece and not words[key] & _UNRELATED}
        found |= whole.intersection(recorded) or pieces
    return sorted(found) or recorded or [key for key in dataset.numeric_keys if key == "timestamp"]


def content_digest(dataset: Dataset) -> str:
    """16 hex digits from the first episode's values and all lengths, to name a dataset that has no path."""
    index = digest_index(dataset, identifying_features(dataset))
    index.read(dataset, index.ids[:1])
    content = [index.digests[id].whole for id in index.ids[:1]], [e.length for e in dataset.episodes.values()]
    return hashlib.sha256(ascii(content).encode()).hexdigest()[:16]


def _digest_part(keys: Sequence[str], part: Part) -> dict[int, EpisodeDigests]:
    return {
        id: _digest_episode({key: block.flat(key)[rows] for key in keys})
        for block in part.blocks(keys)
        for id, rows in block.spans()
    }


def _digest_episode(columns: dict[str, np.ndarray]) -> EpisodeDigests:
    """`columns` are `[frames, dims]`."""
    together, digests, distinctive = hashlib.sha256(), [], set()
    for key, column in columns.items():
        together.update(key.encode(errors="replace") + b"\0")
        alone, moves = hashlib.sha256(), False
        step = max(_VALUES_AT_ONCE // column.shape[1], 2)
        for start in range(0, len(column), step):
            # One type and one NaN, so that a tool which only widens a column changes nothing.
            values = column[start : start + step].astype("<f8", order="C")
            values[np.isnan(values)] = np.nan
            together.update(values.data)
            alone.update(values.data)
            moves = moves or bool((values[1:] > values[:-1]).any() or (values[1:] < values[:-1]).any())
        digests.append(alone.hexdigest()[:16])
        if moves and key not in BOOKKEEPING:
            distinctive.add(digests[-1])
    whole = together.hexdigest()[:32]
    return EpisodeDigests(whole, tuple(digests), frozenset([whole, *distinctive] if distinctive else ()))
