"""Several datasets, less what their verdicts leave out, as one list of parts with matching dimensions."""

import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from robolens.datasets.block import Block, Part
from robolens.datasets.dataset import Dataset
from robolens.datasets.opening import DatasetSource, open_dataset
from robolens.datasets.selection import Episodes, Selection
from robolens.display import names_listed
from robolens.errors import RobolensError
from robolens.findings import Finding
from robolens.verdicts.selection import kept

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


def dimension_order(first: Dataset, other: Dataset, key: str) -> tuple[int, ...] | None:
    """For each dimension of `key` in `first`, the position of its namesake in `other`.

    None where they stand in the same order, or where neither dataset has names. Raises where the
    dimensions cannot be matched by name.
    """
    ours, theirs = first.numeric_feature(key), other.numeric_feature(key)
    way_out = "Take the datasets one at a time, or give the same dimensions the same names in meta/info.json."
    if ours.shape != theirs.shape:
        cause = f"has shape {list(ours.shape)} in {first.name} but {list(theirs.shape)} in {other.name}"
        way_out = "Take them one at a time, or other features."
    elif ours.names == theirs.names or (ours.width == 1 and not (ours.names and theirs.names)):
        return None
    elif not (ours.names and theirs.names):
        named, unnamed = (first, other) if ours.names else (other, first)
        cause = f"has names for its dimensions in {named.name} but none in {unnamed.name}"
    elif lacking := [name for name in ours.names if name not in theirs.names]:
        cause = f"has {names_listed(lacking)} in {first.name} but not in {other.name}"
    elif len(set(ours.names)) < ours.width:
        cause = f"repeats a name in {first.name}, and has its names in another order in {other.name}"
    else:
        positions = {name: at for at, name in enumerate(theirs.names)}
        return tuple(positions[name] for name in ours.names)
    raise RobolensError(f"{key} {cause}, so they cannot be pooled. {way_out}")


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
        selection, verdicts = kept(dataset, episodes, everything=everything, review=review)
        selections.append(selection)
        chosen = None if episodes is None else set(selection.episodes)
        found = [f for f in dataset.findings if chosen is None or not f.episodes or chosen & set(f.episodes)]
        prefix = f"{dataset.name}: " if len(datasets) > 1 else ""
        findings += [replace(each, message=prefix + each.message) for each in (*found, *verdicts)]
    return Pool(datasets, selections, findings)
