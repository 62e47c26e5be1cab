"""A recording's features, each made of some of its arrays, and the parts that read them."""

import math
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate, groupby

import numpy as np

from robolens.datasets import feature_names as names
from robolens.datasets.arrays import exact_column
from robolens.datasets.batching import Item, by_size
from robolens.datasets.block import Block
from robolens.datasets.features import Feature
from robolens.datasets.success import SUCCESS
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.recordings.arrays import StoredArray
from robolens.formats.recordings.episode import DAMAGED_EPISODE, StoredEpisode, cause_of, why_unreadable
from robolens.formats.recordings.roles import Roles, bare_name, dimensions_of

STATE, ACTION = "observation.state", "action"
_BLOCK_VALUES = 1 << 19
_reading = threading.Lock()


@dataclass(frozen=True)
class Column:
    """How one feature is made.

    Attributes:
        pieces: The arrays whose dimensions it has, by name. With none, its values are the `Episode`'s.
        order: For each of its dimensions, the one that it is among those of the pieces. None keeps them.
        is_next: Whether each frame has the values of the next one. The last frame keeps its own.
    """

    feature: Feature
    pieces: Mapping[str, StoredArray]
    order: tuple[int, ...] | None = None
    is_next: bool = False

    def values(self, arrays: Mapping[str, np.ndarray], length: int) -> np.ndarray:
        """`[length, *shape]`. An array may have a row more: what was observed after the last action."""
        columns = []
        for name, piece in self.pieces.items():
            if len(array := arrays[name]) not in (length, length + 1):
                raise RobolensError(f"{name} has {len(array):,} rows, and the episode {length:,}")
            columns.append(exact_column(Feature(name, piece.dtype, piece.shape), array[:length], length))
        if len(columns) > 1 or self.order or columns[0].shape[1:] != self.feature.shape:
            columns = [np.hstack([each.reshape(length, -1) for each in columns], dtype=self.feature.dtype)]
        values = columns[0] if self.order is None else columns[0][:, self.order]
        return np.concatenate([values[1:], values[-1:]]) if self.is_next else values


def build_columns(arrays: Mapping[str, StoredArray], roles: Roles) -> dict[str, Column]:
    """By key: the state, the action, the cameras and the others. Without actions, the next state is one."""
    columns = {}
    if roles["state"]:
        columns[STATE] = _joined_column(STATE, roles["state"], arrays)
    if roles["action"]:
        action = _joined_column(ACTION, roles["action"], arrays)
        columns[ACTION] = _in_order_of(columns[STATE].feature.names, action) if columns else action
    elif columns:
        columns[ACTION] = replace(_joined_column(ACTION, roles["state"], arrays), is_next=True)
    alone = [roles[role][0] for role in ("state", "action") if len(roles[role]) == 1]
    for given in (*roles["cameras"], *(name for name in roles["others"] if name not in alone)):
        array = arrays[name := bare_name(given)]
        array = replace(array, is_swapped=array.is_swapped != (name != given))
        key = names.unused_name(array.key, {STATE, ACTION, *columns})
        columns[key] = Column(Feature(key, array.dtype, array.shape, array.names), {name: array})
    return columns


def _joined_column(key: str, entries: Sequence[str], arrays: Mapping[str, StoredArray]) -> Column:
    pieces = {name: arrays[name] for name in map(bare_name, entries)}
    starts = dict(
        zip(pieces, accumulate((math.prod(a.shape) for a in pieces.values()), initial=0), strict=False)
    )
    dims = [
        starts[bare_name(each)] + at
        for each in entries
        for at in dimensions_of(each, arrays[bare_name(each)])
    ]
    return _taking(Column(_joined_feature(key, pieces), pieces), dims)


def _taking(column: Column, dims: Sequence[int]) -> Column:
    """The column with only these of its dimensions, in this order."""
    feature, order = column.feature, column.order or range(column.feature.width)
    if list(dims) == list(range(feature.width)):
        return column
    taken = replace(
        feature, shape=(len(dims),), names=tuple(feature.names[at] for at in dims if feature.names)
    )
    return Column(taken, column.pieces, tuple(order[at] for at in dims))


def _joined_feature(key: str, pieces: Mapping[str, StoredArray]) -> Feature:
    """A dimension without a name of its own is named after its array, if there are several."""
    own = [label for piece in pieces.values() for label in piece.names]
    labels: list[str] = []
    for name, piece in pieces.items() if own or len(pieces) > 1 else ():
        stem, width = _stem(name, list(pieces)), math.prod(piece.shape)
        if piece.names:
            labels += piece.names if len(set(own)) == len(own) else (f"{stem}_{each}" for each in piece.names)
        else:
            labels += [stem] if width == 1 else (f"{stem}_{at}" for at in range(width))
    dtype = np.result_type(*(piece.dtype for piece in pieces.values()))
    return Feature(key, dtype.name, (sum(math.prod(each.shape) for each in pieces.values()),), tuple(labels))


def _stem(name: str, all_names: Sequence[str]) -> str:
    """The parts of an array's path that not all of `all_names` have."""
    path = name.strip("/").split("/")
    return "_".join(each for each in path if not all(each in n.split("/") for n in all_names)) or path[-1]


def _in_order_of(state_names: Sequence[str], action: Column) -> Column:
    """The action with its joints in the state's order, if the state has them all."""
    feature = action.feature
    if not (feature.names and set(feature.names) <= set(state_names)):
        return action
    return _taking(action, sorted(range(feature.width), key=lambda at: state_names.index(feature.names[at])))


@dataclass(frozen=True)
class RecordedPart:
    """Some episodes. `task_ids` is empty unless a task changes within one."""

    episodes: Sequence[StoredEpisode]
    columns: Mapping[str, Column]
    task_ids: Mapping[str, int]

    @property
    def rows(self) -> int:
        return sum(each.episode.length for each in self.episodes)

    @property
    def reads_in_turn(self) -> bool:
        return not self.episodes[0].decodes_in_parallel

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        width = sum(self.columns[key].feature.width for key in keys)

        def size(loaded: tuple[StoredEpisode, object]) -> int:
            return loaded[0].episode.length * width

        batches = by_size(self._load(keys), size, _BLOCK_VALUES)
        for batch in _in_turn(batches) if self.reads_in_turn else batches:
            read = [(each.episode, values) for each, values in batch if not isinstance(values, Finding)]
            ids = np.array([episode.id for episode, _ in read], np.int64)
            bounds = np.cumsum([0, *(episode.length for episode, _ in read)])
            columns = {key: np.concatenate([values[key] for _, values in read]) for key in keys if read}
            findings = tuple(values for _, values in batch if isinstance(values, Finding))
            yield Block(ids, bounds, np.zeros_like(ids), columns, findings)

    def _load(self, keys: Sequence[str]) -> Iterator[tuple[StoredEpisode, dict[str, np.ndarray] | Finding]]:
        wanted = list(dict.fromkeys(name for key in keys for name in self.columns[key].pieces))
        for path, group in groupby(self.episodes, lambda each: each.path):
            waiting = list(group)[::-1]
            if not wanted:
                yield from ((each, self._values(each, keys, {})) for each in reversed(waiting))
                continue
            try:
                with type(waiting[0]).reader(waiting[::-1], wanted) as read:
                    while waiting:
                        each, values = waiting.pop(), dict[str, np.ndarray]()
                        try:
                            values = self._values(each, keys, read(each))
                        except Exception as error:  # each library has its own errors for a damaged file
                            yield each, _unreadable(each, cause_of(error))
                        else:
                            yield each, values
            except Exception as error:
                yield from ((each, _unreadable(each, why_unreadable(path, error))) for each in waiting[::-1])

    def _values(
        self, stored: StoredEpisode, keys: Sequence[str], arrays: Mapping[str, np.ndarray]
    ) -> dict[str, np.ndarray]:
        episode, values = stored.episode, {}
        for key in keys:
            if self.columns[key].pieces:
                values[key] = self.columns[key].values(arrays, episode.length)
            elif key == SUCCESS:
                values[key] = np.full((episode.length, 1), episode.success)
            else:
                texts = stored.frame_tasks() if len(episode.tasks) > 1 else episode.tasks or [""]
                values[key] = np.resize([self.task_ids.get(text, -1) for text in texts], (episode.length, 1))
        return values


def _in_turn(batches: Iterator[list[Item]]) -> Iterator[list[Item]]:
    """`batches`, each read while no other thread reads one."""
    while True:
        with _reading:
            batch = next(batches, None)
        if batch is None:
            return
        yield batch


def _unreadable(stored: StoredEpisode, cause: str) -> Finding:
    return DAMAGED_EPISODE.at([stored.episode.id], cause, path=stored.path.name)
