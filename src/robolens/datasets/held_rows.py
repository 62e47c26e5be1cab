"""Keeps a dataset's decoded rows in memory, so that several passes over it share one read of its files."""

import threading
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from robolens.datasets.block import Block, Part
from robolens.parallel import settings

if TYPE_CHECKING:
    from robolens.datasets.dataset import Dataset

_SHARE_OF_BUDGET = 0.25

_held: WeakKeyDictionary["Dataset", Sequence[Part]] = WeakKeyDictionary()
_choosing = threading.Lock()


def hold_rows(dataset: "Dataset") -> None:
    """From now on, keep its rows once they are read, in place of those of any dataset before.

    Rows that would take more than a quarter of the memory budget are streamed for each pass instead.
    """
    stored = dataset.stored_datasets
    with _choosing:
        if all(each in _held for each in stored):
            return
        _held.clear()
        if dataset.has_episodes and sum(map(_bytes, stored)) <= _SHARE_OF_BUDGET * settings().memory:
            for each in (each for each in stored if each.episodes):
                _held[each] = [_HeldPart(part, each.numeric_keys) for part in each.parts()]


def held_parts(dataset: "Dataset") -> Sequence[Part] | None:
    """The parts of all its episodes, if its rows are held."""
    return _held.get(dataset) if settings().client is None else None


def _bytes(dataset: "Dataset") -> int:
    features = (dataset.features[key] for key in dataset.numeric_keys)
    return dataset.frames * sum(each.width * (8 if "64" in each.dtype else 4) for each in features)


class _HeldPart:
    """A part that is read, with all numeric `keys`, by the first pass that needs it."""

    def __init__(self, part: Part, keys: Sequence[str]) -> None:
        self._part, self._keys, self._lock = part, keys, threading.Lock()
        self._blocks: list[Block] | None = None

    @property
    def rows(self) -> int:
        return self._part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        """A damaged part is read again for each pass, since the damage may spare that one's columns."""
        with self._lock:
            if self._blocks is None:
                blocks = list(self._part.blocks(self._keys))
                self._blocks = [] if any(each.findings for each in blocks) else blocks
        if not self._blocks:
            return self._part.blocks(keys)
        # Copies, since a plug-in may write into its block.
        return (replace(each, columns={key: each[key].copy() for key in keys}) for each in self._blocks)
