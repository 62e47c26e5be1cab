"""Datasets that are made from others. They copy nothing, and know where each episode came from.

Their rows keep the source's values, also in the timestamp and index columns: a writer numbers those
afresh. A finding on their rows is about the stored dataset, and gives its ids and frames.
"""

import hashlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset, Episode, Origin
from robolens.datasets.features import Feature, StoredFeature
from robolens.datasets.selection import Episodes, Selection
from robolens.display import join_names
from robolens.errors import RobolensError, unknown
from robolens.findings import Finding, Findings
from robolens.video.pictures import ChosenPictures, Pictures, VideoWindow


class DerivedDataset(Dataset):
    """A dataset that has no files of its own, and reads those of its `sources`."""

    format = format_label = "derived"

    def __init__(self, sources: Sequence[Dataset]) -> None:
        first = sources[0]
        self.sources = tuple(sources)
        self.name, self.fps, self.robot_type = first.name, first.fps, first.robot_type
        self.has_episodes = all(each.has_episodes for each in sources)
        self.is_normalized = any(each.is_normalized for each in sources)

    @property
    def stored_datasets(self) -> Sequence[Dataset]:
        return list(dict.fromkeys(each for source in self.sources for each in source.stored_datasets))

    @cached_property
    def cache_key(self) -> str:
        content = type(self).__name__, [each.cache_key for each in self.sources], self._settings()
        return hashlib.sha256(ascii(content).encode()).hexdigest()

    @property
    def findings(self) -> Findings:
        return self.sources[0].findings

    def origin(self, episode: int) -> Origin:
        source, id = self._in_source(episode)
        return source.origin(id)

    def stored_feature(self, episode: int, key: str) -> StoredFeature:
        source, id = self._in_source(episode)
        return source.stored_feature(id, key)

    def require_unchanged(self, episodes: Iterable[int] | None = None) -> None:
        origins = [] if episodes is None else [self.origin(id) for id in episodes]
        for stored in self.stored_datasets:
            own = [origin.episode for origin in origins if origin.dataset is stored]
            stored.require_unchanged(None if episodes is None else own)

    def pictures(self, episode: int, camera: str) -> Pictures:
        self.require_camera(camera)
        source, id = self._in_source(self.select([episode]).episodes[0])
        return source.pictures(id, self._source_key(camera))

    def video_window(self, episode: int, camera: str) -> VideoWindow | None:
        source, id = self._in_source(episode)
        return source.video_window(id, self._source_key(camera))

    def has_pictures_on_disk(self, episode: int, camera: str) -> bool:
        source, id = self._in_source(episode)
        return source.has_pictures_on_disk(id, self._source_key(camera))

    def picture_key(self, episode: int, camera: str, *, download: bool = False) -> str:
        source, id = self._in_source(episode)
        return source.picture_key(id, self._source_key(camera), download=download)

    def _in_source(self, episode: int) -> tuple[Dataset, int]:
        """The one of its `sources` that has an episode, and the episode's id there."""
        return self.sources[0], episode

    def _source_key(self, key: str) -> str:
        """The key that a feature has in its `sources`."""
        return key

    def _settings(self) -> object:
        """What tells it from another of its class with the same `sources`, by its repr."""
        return None


class Subset(DerivedDataset):
    """Some episodes of a dataset, under their own ids, with their trims and with some of its features.

    Attributes:
        selection: The episodes, and the frames of `source` that are kept of those that are trimmed.
    """

    def __init__(self, source: Dataset, episodes: Episodes = None, keys: Iterable[str] | None = None) -> None:
        super().__init__([source])
        self.source, self.selection, self.tasks = source, source.select(episodes), source.tasks
        self._is_whole = episodes is None
        wanted = dict.fromkeys(source.features if keys is None else keys)
        if absent := [key for key in wanted if key not in source.features]:
            raise unknown("feature", absent[0], source.features, source.name)
        self.features = {key: feature for key, feature in source.features.items() if key in wanted}

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        episodes = {id: self.source.episodes[id] for id in self.selection.episodes}
        trims = self.selection.trims.items()
        return episodes | {id: replace(episodes[id], length=last - first + 1) for id, (first, last) in trims}

    @cached_property
    def findings(self) -> Findings:
        """The source's, without those that are only about other episodes, if episodes were named."""
        return Findings(
            each
            for each in self.source.findings
            if self._is_whole or not each.episodes or not self.episodes.keys().isdisjoint(each.episodes)
        )

    def origin(self, episode: int) -> Origin:
        origin = self.source.origin(episode)
        return origin._replace(first_frame=origin.first_frame + self.selection.trims.get(episode, (0, 0))[0])

    def pictures(self, episode: int, camera: str) -> Pictures:
        pictures, trim = super().pictures(episode, camera), self.selection.trims.get(episode)
        return ChosenPictures(pictures, range(trim[0], trim[1] + 1)) if trim else pictures

    def video_window(self, episode: int, camera: str) -> VideoWindow | None:
        return None if episode in self.selection.trims else super().video_window(episode, camera)

    def stored_trim(self, episode: int) -> tuple[int, int] | None:
        """The first and last of the stored episode's frames that it has; None if it has all."""
        (stored, id, first), length = self.origin(episode), self.episodes[episode].length
        return (first, first + length - 1) if length < stored.episodes[id].length else None

    def _settings(self) -> object:
        return list(self.features), self.selection.episodes, sorted(self.selection.trims.items())

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        return self.source.parts(Selection(tuple(episodes), self.selection.trims))


class Concatenation(DerivedDataset):
    """Datasets one after another, with their episodes counted from 0.

    It has the features that all of them have, with the dimensions in the first one's order. Reading a
    feature whose dimensions cannot be matched by name is refused.
    """

    def __init__(self, sources: Sequence[Dataset]) -> None:
        super().__init__(sources)
        self.name = join_names([each.name for each in sources])
        self.format_label = f"{len(sources):,} datasets as one"
        self.tasks = dict(enumerate(dict.fromkeys(text for each in sources for text in each.tasks.values())))
        kinds = [{key: feature.is_numeric for key, feature in each.features.items()} for each in sources]
        first = sources[0].features.items()
        self.features = {key: f for key, f in first if all(each.get(key) == f.is_numeric for each in kinds)}
        self._places = [(at, id) for at, source in enumerate(sources) for id in source.select().episodes]

    @cached_property
    def episodes(self) -> Mapping[int, Episode]:
        episodes = (self.sources[at].episodes[id] for at, id in self._places)
        return {new: replace(each, id=new) for new, each in enumerate(episodes)}

    @cached_property
    def findings(self) -> Findings:
        return Findings(each for source in self.sources for each in in_dataset(source.findings, source.name))

    def stored_feature(self, episode: int, key: str) -> StoredFeature:
        source, id = self._in_source(episode)
        order = order_in(self.sources[0], source, key) if self.features[key].is_numeric else None
        return source.stored_feature(id, key).selecting(order)

    def _in_source(self, episode: int) -> tuple[Dataset, int]:
        at, id = self._places[episode]
        return self.sources[at], id

    def _parts(self, episodes: Sequence[int]) -> Sequence[Part]:
        parts: list[Part] = []
        for at, source in enumerate(self.sources):
            if new_ids := {self._places[new][1]: new for new in episodes if self._places[new][0] == at}:
                orders = {key: self._dimension_order(source, key) for key in self.numeric_keys}
                ids = np.array([list(new_ids), list(new_ids.values())])
                parts += [_JoinedPart(part, source.name, ids, orders) for part in source.parts(new_ids)]
        return parts

    def _dimension_order(self, source: Dataset, key: str) -> tuple[int, ...] | RobolensError | None:
        try:
            return order_in(self.sources[0], source, key)
        except RobolensError as error:
            return error


def concatenate(datasets: Sequence[Dataset]) -> Dataset:
    """The `Concatenation` of several datasets, or the one dataset itself."""
    return datasets[0] if len(datasets) == 1 else Concatenation(datasets)


def require_poolable(datasets: Sequence[Dataset], keys: Iterable[str]) -> None:
    """Raise, before any row is read, unless all datasets have `keys` with dimensions that match by name."""
    for key in keys:
        for dataset in datasets:
            order_in(datasets[0], dataset, key)


def in_dataset(findings: Iterable[Finding], name: str) -> tuple[Finding, ...]:
    """The findings, naming their dataset where they name none yet."""
    return tuple(each if each.dataset else replace(each, dataset=name) for each in findings)


@dataclass(frozen=True)
class _JoinedPart:
    """A source's part, with the episode ids and the order of dimensions of a `Concatenation`.

    Attributes:
        ids: `[2, episodes]`: the source's rising ids, and the new ones.
        orders: For each feature, what `dimension_order` gave or raised.
    """

    part: Part
    name: str
    ids: np.ndarray
    orders: Mapping[str, tuple[int, ...] | RobolensError | None]

    @property
    def rows(self) -> int:
        return self.part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        orders = {}
        for key in keys:
            if isinstance(order := self.orders[key], RobolensError):
                raise order
            orders[key] = order
        for block in self.part.blocks(keys):
            moved = {
                key: StoredFeature(key, order).values(block[key])
                for key, order in orders.items()
                if block.rows
            }
            yield replace(
                block,
                episodes=self.ids[1, np.searchsorted(self.ids[0], block.episodes)],
                columns={**block.columns, **moved},
                findings=in_dataset(block.findings, self.name),
                dataset=block.dataset or self.name,
                source_episodes=block.stored_episodes,
            )


def order_in(first: Dataset, other: Dataset, key: str) -> tuple[int, ...] | None:
    """The `dimension_order` of a numeric feature that both datasets must have."""
    return dimension_order(first.numeric_feature(key), other.numeric_feature(key), (first.name, other.name))


def dimension_order(ours: Feature, theirs: Feature, datasets: tuple[str, str]) -> tuple[int, ...] | None:
    """For each dimension of `ours`, the position of its namesake in `theirs`. Errors name the `datasets`.

    None where they stand in the same order, or where neither has names. Raises where the dimensions cannot
    be matched by name.
    """
    first, other = datasets
    way_out = "Take the datasets one at a time, or see `robolens compare` for the edits that match them."
    if ours.shape != theirs.shape:
        cause = f"has shape {list(ours.shape)} in {first} but {list(theirs.shape)} in {other}"
        way_out = "Take them one at a time or other features, or see `robolens compare` for the edits."
    elif ours.names == theirs.names or (ours.width == 1 and not (ours.names and theirs.names)):
        return None
    elif not (ours.names and theirs.names):
        named, unnamed = (first, other) if ours.names else (other, first)
        cause = f"has names for its dimensions in {named} but none in {unnamed}"
    elif lacking := [name for name in ours.names if name not in theirs.names]:
        cause = f"has {join_names(lacking)} in {first} but not in {other}"
    elif len(set(ours.names)) < ours.width:
        cause = f"repeats a name in {first}, and has its names in another order in {other}"
    else:
        positions = {name: at for at, name in enumerate(theirs.names)}
        return tuple(positions[name] for name in ours.names)
    raise RobolensError(f"{ours.key} {cause}, so they cannot be pooled. {way_out}")
