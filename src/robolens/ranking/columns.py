"""The dimensions that a ranking reads, and what it needs of a dataset."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from robolens.datasets.block import Block
from robolens.datasets.dataset import Dataset
from robolens.errors import RobolensError
from robolens.findings import Finding


@dataclass(frozen=True)
class Columns:
    """Dimensions of any features, side by side. Each place is a feature's key and a flat position."""

    places: tuple[tuple[str, int], ...]
    labels: tuple[str, ...]

    @classmethod
    def of(cls, dataset: Dataset, places: Iterable[tuple[str, int]]) -> "Columns":
        listed = tuple(places)
        return cls(listed, tuple(dataset.features[key].labels[dim] for key, dim in listed))

    @property
    def keys(self) -> tuple[str, ...]:
        return tuple(dict.fromkeys(key for key, _ in self.places))

    @property
    def width(self) -> int:
        return len(self.places)

    def pieces(self, block: Block) -> list[np.ndarray]:
        """`[rows, dims]` for each run of places in one feature; not copied where it is the whole."""
        pieces = []
        for key, places in groupby(self.places, key=lambda place: place[0]):
            values, dims = block.flat(key), [dim for _, dim in places]
            pieces.append(values if dims == list(range(values.shape[1])) else values[:, dims])
        return pieces

    def __call__(self, block: Block) -> np.ndarray:
        """`[rows, width]`."""
        pieces = self.pieces(block)
        return pieces[0] if len(pieces) == 1 else np.concatenate(pieces, axis=1)


def require_episodes(dataset: Dataset) -> Dataset:
    """`dataset`, unless it is only a bag of samples."""
    if not dataset.has_episodes:
        raise RobolensError(
            f"{dataset.name} is a pack: its samples name no episode and follow no order in time, so there is "
            "nothing to rank. Rank the dataset that it was made from."
        )
    return dataset


def require_rows(dataset: Dataset, read: int, findings: Sequence[Finding]) -> None:
    """Refuse, with the causes, where nothing was `read`."""
    if not read:
        causes = [f"{f.message} {f.remedy or ''}".strip() for f in findings if f.severity == "error"]
        raise RobolensError(" ".join([f"No episode of {dataset.name} could be read.", *causes[:2]]))
