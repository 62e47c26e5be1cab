"""Finds a marked episode again by its state and action rows, even if its id has changed.

Episodes with equal rows are *twins*. Their videos may differ, so a verdict never moves from one to another.
"""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from itertools import chain

from robolens.datasets.dataset import Dataset
from robolens.datasets.features import BOOKKEEPING
from robolens.verdicts.digests import DigestIndex, digest_index, identifying_features
from robolens.verdicts.records import EpisodeIdentity

_RENUMBERED = ("index", "episode_index", "task_index")
# In a larger dataset, reading all episodes of one length would delay the key press that marks one.
_FRAMES_FOR_FULL_SEARCH = 500_000
_NEAREST = 8  # on either side
_PROBES = 4


def identify(dataset: Dataset, episodes: Sequence[int]) -> list[EpisodeIdentity]:
    """The identity of each episode as it is now. It is quick at any size, and may leave `twins_unknown`."""
    index = digest_index(dataset, identifying_features(dataset))
    lengths = {dataset.episodes[id].length for id in episodes}
    if index.frames > _FRAMES_FOR_FULL_SEARCH:
        lengths = {length for length in lengths if len(index.by_length[length]) <= 2 * _NEAREST}
    neighbours = {id: _neighbours(index, id) for id in episodes}
    index.read(dataset, [*episodes, *(id for id in chain(*neighbours.values()) if id is not None)], lengths)
    searched = set(index.lengths_read)
    same_digest = {
        digest: index.episodes_with(digest) for digest in {index.digests[id].whole for id in episodes}
    }

    def identity(id: int) -> EpisodeIdentity:
        digests, length = index.digests[id], dataset.episodes[id].length
        before, after = (() if each is None else index.digests[each].columns for each in neighbours[id])
        # Whichever twin is deleted, the last one's id changes.
        twins = {*_nearest(same_digest[digests.whole], id), same_digest[digests.whole][-1]} - {id}
        return EpisodeIdentity(
            *(id, length, digests.whole, index.features, digests.columns, before, after),
            twins=tuple(sorted(twins)),
            twins_unknown=length not in searched,
            total=len(index.ids),
        )

    return [identity(id) for id in episodes]


def search_twins(dataset: Dataset, episodes: Iterable[int], *, serial: bool = False) -> None:
    """Read all episodes that could be twins of `episodes`, so that `identify` leaves none unknown."""
    lengths = {dataset.episodes[id].length for id in episodes}
    digest_index(dataset, identifying_features(dataset)).read(dataset, lengths=lengths, serial=serial)


def locate(dataset: Dataset, identities: Collection[EpisodeIdentity]) -> dict[EpisodeIdentity, int | None]:
    """The id that each episode has now; None if it changed, is gone, or may be confused with a twin."""
    with_twins = {each.digest for each in identities if each.twins}
    found: dict[EpisodeIdentity, int | None] = {}
    for matcher, batch in _group_by_matcher(dataset, identities):
        matcher.read(id for each in batch for id in (each.episode, *each.twins))
        moved = {each for each in batch if not matcher.is_at(each.episode, each)}
        # Lines without `columns` were written with no full search for twins where the dataset was large.
        large = matcher.index.frames + sum(each.length for each in moved) > _FRAMES_FOR_FULL_SEARCH
        movable = {
            each
            for each in moved
            if not (each.twins_unknown or each.digest in with_twins)
            and (each.columns or not large or len(matcher.index.by_length[each.length]) <= _NEAREST)
        }
        matcher.index.read(dataset, lengths=(each.length for each in movable))
        for each in batch:
            if each not in moved:
                found[each] = None if matcher.may_be_twin(each) else each.episode
            else:
                candidates = matcher.candidates(each) if each in movable else []
                found[each] = candidates[0] if len(candidates) == 1 else None
    return found


def shares_episodes(dataset: Dataset, identities: Iterable[EpisodeIdentity]) -> bool:
    """Whether these were taken from `dataset` or a copy of it. Only a few episodes are read."""
    lengths = {episode.length for episode in dataset.episodes.values()}
    possible = sorted(
        {each for each in identities if each.length in lengths or each.total == len(dataset.episodes)},
        key=lambda each: (each.episode, each.digest),
    )
    # Deleting episodes moves the lowest ids least.
    probes = [*possible[:_PROBES], *possible[:: len(possible) // _PROBES + 1]]
    for matcher, batch in _group_by_matcher(dataset, probes):
        index = matcher.index
        for each in batch:
            near = _nearest(index.by_length[each.length], each.episode, 2 * _NEAREST)
            for ids in ([each.episode], [*_neighbours(index, each.episode), *near]):
                matcher.read(ids)
                for digest in (each.digest, *each.columns, *each.before, *each.after):
                    if any(digest in index.digests[id].distinctive for id in index.episodes_with(digest)[:1]):
                        return True
    return False


def seems_present(dataset: Dataset, identity: EpisodeIdentity) -> bool:
    """Whether an episode that `locate` does not find seems to be there, with other rows or as a twin.

    It is False for a copy that was made without the episode, or in which it is trimmed.
    """
    [(matcher, _)] = _group_by_matcher(dataset, [identity])
    if identity.twins or identity.twins_unknown:
        matcher.index.read(dataset, lengths=[identity.length])
        if matcher.candidates(identity):
            return True
    episode = dataset.episodes.get(identity.episode)
    if episode is None or episode.length != identity.length:
        return False
    has_neighbours = bool(identity.before or identity.after) and matcher.has_neighbours(identity)
    return has_neighbours or identity.total == len(dataset.episodes)


def may_be_present(dataset: Dataset, identity: EpisodeIdentity) -> bool:
    """False only if `dataset` has nothing in common with the one that `identity` was taken from."""
    if identity.total in (0, len(dataset.episodes)) or shares_episodes(dataset, [identity]):
        return True
    lowest = identity.episode - max(identity.total - len(dataset.episodes), 0)
    episodes = dataset.episodes.values()
    return any(lowest <= each.id <= identity.episode and each.length == identity.length for each in episodes)


class _EpisodeMatcher:
    """Compares a dataset's episodes with identities that were taken over the same `features`."""

    def __init__(self, dataset: Dataset, features: tuple[str, ...] | None, by_column: bool) -> None:
        self._dataset = dataset
        numeric = [key for key in dataset.numeric_keys if key not in _RENUMBERED]
        keys = [key for key in numeric if features is None or key in features]
        if by_column and len(keys) < len(features or ()):  # a feature may have been renamed
            keys += [key for key in numeric if key not in keys and key not in BOOKKEEPING]
        self.index = digest_index(dataset, keys)
        self._positions = {key: position for position, key in enumerate(self.index.features)}

    def read(self, episodes: Iterable[int | None]) -> None:
        present = self._dataset.episodes
        self.index.read(self._dataset, (id for id in episodes if id is not None and id in present))

    def is_at(self, id: int, identity: EpisodeIdentity) -> bool:
        """Whether episode `id`, which has been read, has the rows of `identity`."""
        if id not in self.index.digests or self._dataset.episodes[id].length != identity.length:
            return False
        if identity.columns:
            return self._has_columns(id, identity, identity.columns)
        return self.index.digests[id].whole == identity.digest

    def candidates(self, identity: EpisodeIdentity) -> list[int]:
        """The episodes read so far that have the rows of `identity`."""
        ids = self.index.episodes_with(*identity.columns or [identity.digest])
        return [id for id in ids if self.is_at(id, identity)]

    def may_be_twin(self, identity: EpisodeIdentity) -> bool:
        """Whether the episode with this id and these rows could be a twin that has taken the id."""
        deleted = identity.total - len(self.index.ids)
        if identity.twins_unknown:
            return deleted > 0 or not self.has_neighbours(identity)
        if all(self.is_at(twin, identity) for twin in identity.twins):
            return False
        # Deleting episodes moves later ones down. Adding others hides that from the count.
        has_shifted = any(0 < twin - identity.episode <= deleted for twin in identity.twins)
        return has_shifted or not self.has_neighbours(identity)

    def has_neighbours(self, identity: EpisodeIdentity) -> bool:
        """Whether the episodes on either side of its id are the ones that were there."""
        neighbours = _neighbours(self.index, identity.episode)
        self.read(neighbours)
        return all(
            not columns or (id is not None and self._has_columns(id, identity, columns))
            for id, columns in zip(neighbours, (identity.before, identity.after), strict=True)
        )

    def _has_columns(self, id: int, identity: EpisodeIdentity, columns: Sequence[str]) -> bool:
        present = self.index.digests[id].columns
        return bool(present) and all(
            present[self._positions[key]] == digest if key in self._positions else digest in present
            for key, digest in zip(identity.features or (), columns, strict=True)
        )


def _group_by_matcher(
    dataset: Dataset, identities: Iterable[EpisodeIdentity]
) -> list[tuple[_EpisodeMatcher, list[EpisodeIdentity]]]:
    groups: dict[tuple[tuple[str, ...] | None, bool], list[EpisodeIdentity]] = defaultdict(list)
    for each in identities:
        groups[each.features, bool(each.columns)].append(each)
    return [(_EpisodeMatcher(dataset, *key), batch) for key, batch in groups.items()]


def _neighbours(index: DigestIndex, episode: int) -> tuple[int | None, int | None]:
    ids, at = index.ids, bisect_left(index.ids, episode)
    following = at + (ids[at : at + 1] == [episode])
    return (ids[at - 1] if at else None), (ids[following] if following < len(ids) else None)


def _nearest(ids: Sequence[int], episode: int, count: int = _NEAREST) -> Sequence[int]:
    at = bisect_left(ids, episode)
    return ids[max(0, at - count) : at + 1 + count]
