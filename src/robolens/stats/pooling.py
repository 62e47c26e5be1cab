"""Several datasets, less what their verdicts leave out, as one list of parts with matching dimensions."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.derived import dimension_order
from robolens.datasets.selection import Episodes, Selection
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.formats.opening import DatasetSource, open_dataset
from robolens.verdicts.selection import select_kept

Sources = DatasetSource | Iterable[DatasetSource]


@dataclass(frozen=True)
class Pool:
    """The selected frames of `datasets`. The findings tell what is left out, by choice or by damage."""

    datasets: Sequence[Dataset]
    selections: Sequence[Selection]
    findings: Sequence[Finding]

    def parts(self, keys: Iterable[str]) -> list[Part]:
        """All parts, with the dimensions of the features `keys` in the first dataset's order."""
        keys, parts = list(keys), list[Part]()
        for dataset, selection in zip(self.datasets, self.selections, strict=True):
            orders = {
                key: order for key in keys if (order := dimension_order(self.datasets[0], dataset, key))
            }
            parts += [_Reordered(part, orders) if orders else part for part in dataset.parts(selection)]
        return parts


@dataclass(frozen=True)
class _Reordered:
    """A part with the flat dimensions of some features in another order."""

    part: Part
    orders: Mapping[str, tuple[int, ...]]

    @property
    def rows(self) -> int:
        return self.part.rows

    def blocks(self, keys: Sequence[str]) -> Iterator[Block]:
        for block in self.part.blocks(keys):
            moved = {
                key: block.flat(key)[:, self.orders[key]].reshape(block[key].shape)
                for key in keys
                if key in self.orders and block.rows
            }
            yield replace(block, columns={**block.columns, **moved})


def pool(
    sources: Sources, episodes: Episodes, everything: bool, review: str | os.PathLike[str] | None
) -> Pool:
    """Open `sources` and select `episodes` in each."""
    listed = [sources] if isinstance(sources, Dataset | str | os.PathLike) else sources
    datasets = [open_dataset(source) for source in listed]
    if not datasets:
        raise RobolensError("No dataset is named. Give a folder or a repo id.")
    if review is not None and len(datasets) > 1:
        raise RobolensError("A review file belongs to one dataset. Leave it out to use each one's own.")
    if isinstance(episodes, Iterable) and not isinstance(episodes, str):
        episodes = list(episodes)
    selections: list[Selection] = []
    findings: list[Finding] = []
    for dataset in datasets:
        selection, verdicts = select_kept(dataset, episodes, everything=everything, review=review)
        selections.append(selection)
        chosen = None if episodes is None else set(selection.episodes)
        found = [f for f in dataset.findings if chosen is None or not f.episodes or chosen & set(f.episodes)]
        prefix = f"{dataset.name}: " if len(datasets) > 1 else ""
        findings += [replace(each, message=prefix + each.message) for each in (*found, *verdicts)]
    return Pool(datasets, selections, findings)
