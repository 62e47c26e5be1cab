"""`export_dataset`, `merge_datasets` and `split_dataset`: three ways to ask for a copy."""

import os
from collections.abc import Iterable, Sequence
from dataclasses import fields
from typing import Any, TypedDict, Unpack

from robolens.datasets.dataset import Dataset
from robolens.datasets.edited import Edits, Renames
from robolens.datasets.selection import Episodes
from robolens.embodiments.loading import EmbodimentSource
from robolens.errors import RobolensError, unknown
from robolens.export.plan import plan_export, write_export
from robolens.export.results import Exported, Merged, Split
from robolens.export.splitting import Fractions, SplitRequest
from robolens.formats.opening import (
    DatasetSource,
    DatasetSources,
    open_dataset,
    open_datasets,
    with_distinct_names,
)
from robolens.verdicts.selection import ReviewSource


class CopyOptions(TypedDict, total=False):
    """The keywords that all three take. `export_dataset` describes them."""

    format: str | None
    episodes: Episodes
    cameras: Iterable[str] | None
    everything: bool
    review: ReviewSource
    allow_partial: bool
    accept: str | Iterable[str]
    rename_tasks: Renames
    rename_features: Renames
    rename_dimensions: Renames
    drop_features: str | Iterable[str]
    drop_dimensions: str | Iterable[str]
    resample: float | None
    embodiment: EmbodimentSource


def export_dataset(
    dataset: DatasetSource, out: str | os.PathLike[str], **options: Unpack[CopyOptions]
) -> Exported:
    """Write a LeRobot copy without what the verdicts drop and trim. It appears at `out` only when complete.

    Args:
        dataset: Any dataset that has episodes, also a derived one.
        out: A new or empty folder outside the source.
        format: `v2.1` or `v3.0`. By default a LeRobot source keeps its own, and any other gets `v3.0`.
        episodes: Only these.
        cameras: Only these; `[]` for none.
        everything: Do not apply the verdicts.
        review: The file of verdicts, if not the dataset's own.
        allow_partial: Go on without the rows that cannot be read.
        accept: Checks whose errors the copy may keep, although `check` cannot see them there.
        rename_tasks: The new text of each old one. Likewise `rename_features` and `rename_dimensions`.
        drop_features: Keys to leave out.
        drop_dimensions: Names to leave out of every feature that has them, or of one as in "action:elbow".
        resample: The frames per second of an even clock.
        embodiment: For `resample`: which actions are positions, velocities and deltas. By default inferred.
    """
    exported = _copy([open_dataset(dataset)], out, None, options)
    assert isinstance(exported, Exported)
    return exported


def merge_datasets(
    datasets: Iterable[DatasetSource], out: str | os.PathLike[str], **options: Unpack[CopyOptions]
) -> Merged:
    """Write one LeRobot dataset from several, in the order given. The options are those of `export_dataset`.

    Dimensions are matched by name and tasks by text, and each source's own verdicts apply. What cannot be
    mixed is refused. Another calibration, swapped cameras and duplicates across sources must be in `accept`.
    """
    if len(opened := _open(datasets, options)) < 2:
        raise RobolensError("A merge takes two or more datasets. `export` copies one.")
    merged = _copy(opened, out, None, options)
    assert isinstance(merged, Merged)
    return merged


def split_dataset(
    dataset: DatasetSources,
    out: str | os.PathLike[str],
    fractions: Fractions,
    *,
    seed: int = 0,
    **options: Unpack[CopyOptions],
) -> Split:
    """Write a LeRobot dataset for each part, in `out`. The options are those of `export_dataset`.

    The parts are balanced by task and session, and duplicates stay on one side.

    Args:
        dataset: One, or a list of several, which are merged on the way.
        fractions: Each part's share of the episodes, as in `{"train": 0.9, "val": 0.1}`.
        seed: The same seed gives the same parts of the same episodes.
    """
    request = SplitRequest.of(fractions, seed)
    split = _copy(_open(dataset, options), out, request, options)
    assert isinstance(split, Split)
    return split


def _open(sources: DatasetSources, options: CopyOptions) -> list[Dataset]:
    datasets = with_distinct_names(open_datasets(sources, options.get("review")))
    if len(datasets) > 1 and options.get("episodes") is not None:
        raise RobolensError("Episodes can be named for only one dataset. Mark the others drop.")
    return datasets


def _copy(
    datasets: Sequence[Dataset], out: str | os.PathLike[str], split: SplitRequest | None, options: CopyOptions
) -> Exported | Merged | Split:
    if unexpected := options.keys() - CopyOptions.__optional_keys__:
        raise TypeError(str(unknown("keyword", min(unexpected), CopyOptions.__annotations__)))
    rest: dict[str, Any] = dict(options)
    edits = Edits.of(**{each.name: rest.pop(each.name) for each in fields(Edits) if each.name in rest})
    accept, allow_partial = rest.pop("accept", ()), rest.pop("allow_partial", False)
    return write_export(plan_export(datasets, out, edits, split=split, **rest), accept, allow_partial)
